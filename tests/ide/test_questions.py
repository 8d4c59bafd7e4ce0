import pytest

from aporia.execute.executor import keep_going
from aporia.frontends.ap.semantics.compile import compile_source
from aporia.ide.bounds import Range, find_bounds
from aporia.ide.completion import complete, signature
from aporia.ide.hover import hover
from aporia.ide.navigation import RenameError, rename, symbol_at
from aporia.ide.outline import folds, outline, words
from aporia.ide.relocation import Relocation
from aporia.ide.snapshot import Snapshot
from aporia.source.edits import apply_edits
from tests.ide.helpers import cursor, model, selection, under

LOOP = "state s = 0\n  loop 3 {\n    let step = 1\n    advance s = s + step\n    watch s\n  }\n  "


@pytest.mark.parametrize(
    ("body", "offered", "withheld"),
    [
        ("‸", "let input require", "advance model v sqrt"),
        ("req‸", "require", "v"),
        ("let a = 1; ‸", "let", "v"),
        ("loop 3 {\n ‸\n }", "advance watch let", "input state"),
        ("let a = 1\n let b = ‸\n let c = 2", "a v sqrt pi if", "b c let km"),
        ("let a = v *\n ‸", "t", "let"),
        ("let a = v ‸", "to and", "v then"),
        ("let a = if v > 1 ‸", "then", "else"),
        ("let a = 2 [k‸]", "km kg", "v sqrt"),
        ("let a = v to km/‸", "h", "v"),
        ("let a = (v to km/h) * ‸", "t", "km"),
        ("input w : ‸", "Pa", "v"),
        ("input w : m ‸", "in", "to"),
        ("input w in [1, 2] ‸", "log", "in"),
        ("input w in [0, ‸", "pi", "v km"),
        ("fn f(x) = ‸x", "x", "f"),
        ("check ‸", "monotone_up accurate", "v"),
        ("let a = v\n check monotone_up(‸", "a", "v sqrt"),
        ("let a = v\n check monotone_up(a wrt ‸", "v t", "a"),
        ("let a = v\n check symmetric(a wrt (v, ‸", "t", "a"),
        (LOOP + "let a = ‸", "s", "step"),
        ("state s = 0\n loop 3 { advance ‸ }", "s", "v"),
    ],
)
def test_completion_goes_by_context(body, offered, withheld):
    labels = {completion.label for completion in complete(*cursor(model(body)))}
    assert labels >= set(offered.split())
    assert not labels & set(withheld.split())


@pytest.mark.parametrize("body", ["# le‸", "let ‸", 'require v > 0 "a ‸"', "let a = 1‸", "/* a\n ‸ */"])
def test_nothing_is_offered_for_prose_numbers_or_a_new_name(body):
    assert complete(*cursor(model(body))) == []


def test_a_relation_completes_to_its_required_arguments():
    snippets = {each.label: each.snippet for each in complete(*cursor(model("check ‸")))}
    assert snippets["accurate"] == "accurate(${1:y}, ${2:rel})"
    assert snippets["symmetric"] == "symmetric(${1:y} wrt (${2:a}, ${3:b}))"


@pytest.mark.parametrize(
    ("body", "label", "active"),
    [
        ("let a = clamp(max(v, 1), ‸", "clamp(x, lo, hi)", "lo"),
        ("let a = atan2((v + ‸), v)", "atan2(y, x)", "y"),
        ("fn f(p, q) = p * q\n let a = f(1, ‸)", "f(p, q)", "q"),
        ("check scales_as(a wrt v, ‸", "scales_as(y wrt x, p)", "p"),
        ("check symmetric(a wrt (v, ‸", "symmetric(y wrt (a, b))", "b"),
    ],
)
def test_signature_help_follows_the_argument(body, label, active):
    found = signature(*cursor(model(body)))
    assert (found.label, found.label[slice(*found.parameters[found.active])]) == (label, active)


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("let d‸ = v * t", "let d : m\n```\n\nA length, over all inputs `∈ [0, 20]`"),
        ("let d = ‸v * t", "input v : m/s in [0, 10]"),
        ("let d = sq‸rt(v)", "The square root"),
        ("let d = 2 [k‸m]", "kilometer: a length, 1000 m"),
        ("let d = 2 * p‸i", "3.14159"),
        ("ass‸ume v > 1", "Rules points out"),
        ("let d = v\n check mono‸tone_up(d wrt v)", "never falls"),
    ],
)
def test_hover(body, shown):
    snapshot, place = cursor(model(body))
    assert shown in hover(snapshot, place, find_bounds(compile_source(snapshot.text).model, keep_going), None)[1]


def test_a_range_is_rounded_outwards():
    assert str(Range(-0.12341, 0.12341, True)) == "∈ [-0.124, 0.124], may be NaN"
    assert str(Range(0.1, 0.3, False)) == "∈ [0.1, 0.3]"


def test_an_operation_that_may_leave_its_domain_is_a_hint():
    snapshot = Snapshot(model("let a = sqrt(v - 1)\n  let b = v / t\n  let c = t / v"))
    hazards = find_bounds(compile_source(snapshot.text).model, keep_going).hazards
    assert [(under(snapshot, each.span), each.severity) for each in hazards] == [
        ("sqrt(v - 1)", "hint"),
        ("t / v", "hint"),
    ]


def renamed(marked, name):
    snapshot, place = cursor(marked)
    return apply_edits(snapshot.text, rename(snapshot, symbol_at(snapshot, place), name))


def test_rename_leaves_units_and_parameters_of_that_name():
    before = "let m‸ = 2 [m]\n fn f(m) = m\n let a = f(m) # m"
    assert renamed(model(before), "ρ") == model("let ρ = 2 [m]\n fn f(m) = m\n let a = f(ρ) # m")


def test_rename_takes_the_trace_along():
    after = LOOP.replace("state s", "state q").replace("s = s ", "q = q ").replace("watch s", "watch q")
    assert renamed(model(LOOP + "check conserved(‸s)"), "q") == model(after + "check conserved(q)")


@pytest.mark.parametrize("name", ["v", "pi", "x", "let", "2a", "a b", ""])
def test_rename_refuses_what_would_change_the_meaning(name):
    with pytest.raises(RenameError):
        renamed(model("let k‸ = 2\n fn f(x) = k * x\n let a = f(v) * pi"), name)


def test_outline_folds_and_words():
    snapshot = Snapshot(model("# one\n  # two\n  " + LOOP + "require s > 0"))
    (whole,) = outline(snapshot)
    assert [entry.name for entry in whole.children] == ["v", "t", "s", "loop 3", "require s > 0"]
    assert [entry.name for entry in whole.children[3].children] == ["step", "watch s"]
    folded = [(snapshot.lines[line - 1].strip(), snapshot.lines[end - 1].strip()) for line, end, _ in folds(snapshot)]
    assert folded == [("model m {", "require s > 0"), ("# one", "# two"), ("loop 3 {", "watch s")]
    named_s = [word.kind for word in words(snapshot) if under(snapshot, word.span) == "s"]
    assert named_s == ["unit", "unit", *["state"] * 5]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a\nb = «x + y»\nc", "# note\n\na\nb = «x + y»\nc"),
        ("b = «x+y»*2", "  b = «x + y» * 2  # why"),
        ("b = «x + y»\nc = 1\nd = 2", "c = 1\nd = 2\n    b = «x + y»"),
        ("b = «x + y»", "b = «x +\n  y»"),
        ("b = «x + y»\r\nc = x + y", "b = x - y\r\nc = x + y"),
        ("a = x + y\nb = «x + y»", "a = x + y"),
        ("b = «x + y»", "b = x + z + y"),
        ("b = «x + y»", "# b = x + y"),
        ("b = «»x + y", "\nb  = «»x + y # z"),
    ],
)
def test_a_span_follows_its_words_or_is_lost(old, new):
    (old_text, before), (new_text, after) = selection(old), selection(new)
    assert Relocation(old_text, new_text).span(before) == after


BODY = """let u = [v * i for i in 0..2]
  fn f(w, g) {
    state s = 0
    loop len(w) as k { advance s = s + g(w[k]) }
    return s
  }
  fn h(s) = s
  let k = f(u, h) + u[1]"""


@pytest.mark.parametrize(
    ("marked", "changes"),
    [
        ("for ‸i", {"v * i for i": "v * z for z"}),
        ("w[‸k]", {"as k": "as z", "w[k]": "w[z]"}),
        ("return ‸s", {"state s": "state z", "s = s +": "z = z +", "return s": "return z"}),
        ("+ ‸g(", {"w, g": "w, z", "g(w": "z(w"}),
        ("u, ‸h", {"fn h": "fn z", "u, h": "u, z"}),
    ],
)
def test_rename_follows_scopes_indices_and_passed_functions(marked, changes):
    expected = BODY
    for old, new in changes.items():
        expected = expected.replace(old, new)
    assert renamed(model(BODY.replace(marked.replace("‸", ""), marked)), "z") == model(expected)


@pytest.mark.parametrize(
    ("body", "offered", "withheld"),
    [
        ("let u = [v, v]\nlet y = u[‸", "t u", "km"),
        ("unit USD\nlet y = v[‸", "km USD", "t"),
        ("let y = [v ‸", "for", "as"),
        ("let y = sum(v for j in 0..2 if ‸", "j dot len", "_horner"),
        ("fn f(a) {\nlet b = a\n‸\n}", "return let", "input watch"),
        ("fn f(a) {\nlet b = a\nreturn ‸\n}", "a b v rk4", "f"),
        ("fn f(a) {\nlet b = a\nreturn b\n}\nlet y = ‸", "f", "a b"),
    ],
)
def test_completion_knows_arrays_and_bodies(body, offered, withheld):
    labels = {each.label for each in complete(*cursor(model(body)))}
    assert labels >= set(offered.split()) and not labels & set(withheld.split())


def test_hover_and_signatures_give_shapes_and_the_standard_functions():
    assert "let u[3] : m/s" in hover(*cursor(model(BODY.replace("u[1]", "‸u[1]"))), None, None)[1]
    assert "cross product" in hover(*cursor(model("let y = cr‸oss([v, v, v], [t, t, t])")), None, None)[1]
    assert signature(*cursor(model("let y = interp(t, ‸"))).label == "interp(x, xs, ys)"

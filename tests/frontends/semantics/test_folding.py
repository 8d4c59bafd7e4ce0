"""A keystroke's check of a folded text tells what a fresh compilation of the whole text does."""

import random

import pytest

from aporia.frontends.ap.caches import clear_memos
from aporia.frontends.ap.semantics import builder, states
from aporia.frontends.ap.semantics.compile import check_source, compile_source
from aporia.frontends.ap.syntax import chunks
from aporia.ide.snapshot import Snapshot

LIBRARY = "let tare = 2 [m]\nfn twice(x) = 2 * x"
MODEL = """use "shared.ap" (tare, twice)
model folded {
  let n = 2
  let m = n + 1
  let idle = 7
  input u[m] : m in [1, 2]
  input t : s in [1, 2]
  fn blend(a, b) {
    let p = a + b
    let q = p / 2
    require q > 0 * q
    return q
  }
  let a = sum(u) + tare
  let b = a / t
  let c = twice(b) * t
  require c > 0 [m]
  fn half(w) = w / 2
  fn again(f, w) = f(f(w))
  assume t > 1 [s]
  fn longer(w) = w + a
  let d = blend(a, again(half, longer(c)))
  let e = norm(u) + d
  let f = e / a
  state s = 0
  loop 3 as k {
    let g = f * k
    let h = g * b
    let flag = h > b
    let i = h * t
    advance s = s + i
  }
  let x = s + a
  let y = x * x
  let z = y / e
  check monotone_up(z wrt t)
}"""
TYPED = [" *", " + t", " + nope", " + z", " + g", " [km]", " {", " }", " /*", " */", "; let b = 1", "\n", " ?"]
LINES = [
    *MODEL.splitlines(),
    "if a > 0 {",
    "} else {",
    "let tare = 1",
    "let k = 1",
    "precision f32",
    "advance b = 1",
    "e = 2",
    "",
]


def edit(lines, chance):
    row = chance.randrange(len(lines))
    match chance.choice(["type", "type", "insert", "insert", "delete", "move"]):
        case "type":
            lines[row] += chance.choice(TYPED)
        case "insert":
            lines.insert(row, chance.choice(LINES))
        case "delete":
            del lines[row]
        case "move":
            lines.insert(chance.randrange(len(lines)), lines.pop(row))


def read(_file):
    return LIBRARY


@pytest.mark.parametrize("chunk_lines", [2, 5, 10**9])
def test_after_any_edits_a_check_tells_what_a_fresh_compilation_does(monkeypatch, chunk_lines):
    chance, checked = random.Random(chunk_lines), {}
    monkeypatch.setattr(chunks, "CHUNK_LINES", chunk_lines)
    for _ in range(30):
        lines = MODEL.splitlines()
        for _ in range(4):
            edit(lines, chance)
            checked["\n".join(lines)] = check_source("\n".join(lines), read)
    monkeypatch.setattr(chunks, "CHUNK_LINES", 10**9)
    for text, incremental in checked.items():
        clear_memos()
        fresh = compile_source(text, read, sketch=True)
        assert incremental.diagnostics == fresh.diagnostics, text
        assert incremental.library_texts == fresh.library_texts


def test_sections_of_sections_tell_the_same(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_LINES", 3)
    chance = random.Random(1)
    chain = [f"let y{index + 1} = y{index} + e / {index + 2}" for index in range(40)]
    strays = ["let y7 = 1", "let y30 = t", "let early = y35", "let spare = 1", "let late = spare * y2", "loop 2 {", "}"]
    strays += ["fn lone(w) = w + y3", "fn half(w) = w", "let wrong = longer(t)", "assume y1 > e", "let y9 = nope"]
    strays += ["fn y4(w) = w", "let both = y4(y4)", "let passed = again(y4, e)"]
    for _ in range(40):
        lines = list(chain)
        for stray in chance.sample(strays, 2):
            lines.insert(chance.randrange(len(lines)), stray)
        text = MODEL.replace("  state s", "\n".join(["let y0 = e", *lines, "state s"]))
        text = text.replace("s + i", chance.choice(["s + i", "s + y40", "s + half(y20) / t"]))
        folded, whole = Snapshot(text, read=read), compile_source(text, read)
        assert folded.checked.diagnostics == whole.diagnostics, text
        words = [token.text for token in whole.document.tokens]
        assert folded.wording.replace("u[", "u [").split()[: len(words)] == words


def test_an_edit_in_a_long_model_looks_at_few_statements(monkeypatch):
    body = [f"let y{index + 1} = y{index} + x / {index + 2}" for index in range(1000)]
    check_source("\n".join(["model long {", "input x in [1, 2]", "let y0 = x", *body, "}"]), read)
    looked_at, check_statement = [], builder.check_statement
    monkeypatch.setattr(builder, "check_statement", lambda *given: looked_at.append(given) or check_statement(*given))
    text = "\n".join(["model long {", "", "input x in [1, 2]", "let y0 = x * x", *body, "let idle = 1", "}"])
    (hint,) = check_source(text, read).diagnostics
    assert (hint.code, hint.span.line) == ("unused", text.count("\n"))
    assert len(looked_at) < 4 * chunks.CHUNK_LINES


def test_an_edit_looks_at_few_statements_among_functions_and_assumptions_that_a_state_depends_on(monkeypatch):
    body = [f"fn f{n}(a) = a / {n + 2}\nlet y{n + 1} = f{n}(y{n})\nassume y{n} > 0" for n in range(1000)]
    end = ["state s = 0", "loop 2 { advance s = s + y1000 }", "require s < 1 [s]", "}"]
    text = "\n".join(["model long {", "input x : m in [1, 2]", "let y0 = x", *body, *end])
    check_source(text, read)
    looked_at, check_statement = [], builder.check_statement
    for module in (builder, states):
        monkeypatch.setattr(module, "check_statement", lambda *each: looked_at.append(each) or check_statement(*each))
    (error,) = check_source(text.replace("= f500(y500)", "= f500(y500) * 2"), read).diagnostics
    assert (error.code, error.span.line) == ("unit-mismatch", text.count("\n"))
    assert len(looked_at) < 12 * chunks.CHUNK_LINES

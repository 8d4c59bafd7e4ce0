import numpy as np
import pytest

import aporia
from aporia.frontends.ap.semantics.compile import compile_source
from aporia.frontends.ap.syntax.formatter import format_source
from tests.frontends.syntax.helpers import check_mistake
from tests.helpers import codes, loaded, run

V, W = np.array([3.0, -1.5, 0.25]), np.array([0.5, 2.0, -4.0])
A = np.array([[1e-3, 2.0, 3.0], [4.0, 5.0, 6.5], [7.0, -8.0, 1.0]])
B = np.random.default_rng(1).normal(size=(5, 5))
INPUTS = "input v[3] in [-9, 9]; input w[3] in [-9, 9]; input a[3, 3] in [-9, 9]; input b[5, 5] in [-9, 9]\n"


def y_of(body, **more):
    return aporia.evaluate(loaded(INPUTS + body), {"v": V, "w": W, "a": A, "b": B, **more})["y"][0]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("v * w + 1", V * W + 1),
        ("-max(v, 0)^2", -(np.maximum(V, 0) ** 2)),
        ("if v > 0 then sqrt(v) else w / sum(w)", np.where(V > 0, np.sqrt(abs(V)), W / W.sum())),
        ("if v[0] > 0 then v else 2", V),
        ("if v > 0 then (if w[0] > 0 then w * 2 else v) else 0", np.where(V > 0, W * 2, 0)),
        ("[v[1..2], a[2, 0..1], a[0..1, 1], a[1][1..2],]", [V[1:], A[2, :2], A[:2, 1], A[1, 1:]]),
        ("[i * j for i in 1..3 for j in 1..i if j != 2]", [1, 2, 3, 9]),
        ("[each^2 for each in v]", V**2),
        ("[0..3] / 2", [0, 0.5, 1, 1.5]),
        ("[if i > 0 and v[i - 1] > 0 then 1 else 0 for i in 0..2]", [0, 1, 0]),
        ("[sum(v[j] for j in 0..i - 1) for i in 0..2]", [0, 3, 1.5]),
        ("sum(v[0]^k / factorial(k) for k in 0..40)", np.exp(3)),
        ("[prod(v), mean(v), mean(a), min(a), max(v), len(b)]", [V.prod(), V.mean(), A.mean(), -8, 3, 5]),
        ("[if all(v < 4) then 1 else 0, if any(a > 7) then 1 else 0]", [1, 0]),
        ("[dot(v, w), v @ w, norm(v), norm(a)]", [V @ W, V @ W, np.linalg.norm(V), np.linalg.norm(A)]),
        ("[cross(v, w), a @ v, v @ a, solve(a, v)]", [np.cross(V, W), A @ V, V @ A, np.linalg.solve(A, V)]),
        ("a[0..1] @ transpose(a)", A[:2] @ A.T),
        ("solve(b, b[0..4, 0..1] + 1)", np.linalg.solve(B, B[:, :2] + 1)),
        ("solve([[0, 1], [1, 0]], [2, 3])", [3, 2]),
        ("[det(a), det(b), det(a[0..1, 0..1]), det(b * 0)]", [*map(np.linalg.det, (A, B, A[:2, :2])), 0]),
        ("polyval(w, v)", np.polyval(W, V)),
        ("interp(v, [-1, 0, 2], w)", np.interp(V, [-1, 0, 2], W)),
        ("a[v[0] - 1, w[1] - 1]", A[2, 1]),
        ("a[0..1, w[1]]", A[:2, 2]),
        ("if len(v) > 3 then v[3] else v[2]", V[2]),
    ],
)
def test_an_expression_gives_what_numpy_gives(expression, expected):
    np.testing.assert_allclose(y_of(f"let y = {expression}"), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("let n = 2\nlet y = if n > 2 then v[n + 1] else v[n]", V[2]),
        ("state y = v\nloop 2 { advance y = [y[2], y[0], y[1]] }", np.roll(V, 2)),
        ("state y = v\nloop 1 { let old = y; advance y = 0; advance y[1..2] = old[0..1] }", [0, 3, -1.5]),
        ("state y = 0 * v\nloop 3 as k { advance y[k] = w[2 - k] + k }", W[::-1] + np.arange(3)),
        ("state x, y = 1, 2\nloop 3 { advance x, y = y, x + y }", 8),
        ("state y = 0\nloop 9 as k until k == 3 { advance y = y + k }\nloop 2 as k { advance y = y + k }", 7),
        ("let p, y, r = v", V[1]),
        ("fn f(x) { let v = x + 1; return v, w[0] }\nlet p, q = f(2)\nlet y = [p, q]", [3, 0.5]),
        ("state y = 1\nfn f() = 2 * y\nloop 3 { advance y = f() }", 8),
        ("fn twice(f, x) = f(f(x))\nfn g(h, x) = twice(h, x)\nlet y = g(sin, v)", np.sin(np.sin(V))),
        (
            "fn f(n) {\nstate p, q = 0, 1\nloop n { let r = p; advance p = q; advance q = q + r }\nreturn p\n"
            "}\nlet y = f(10)",
            55,
        ),
        (
            "fn f(x) {\nstate s = x\nloop 3 { loop 2 as k { advance s[k] = s[k] + s[k + 1] } }\nreturn s\n}\n"
            "let y = f(v)",
            [-0.75, -0.75, 0.25],
        ),
        (
            "fn f(t, u) = [u[1], -u[0]]\nstate y = [0, 1]\nloop 1000 { advance y = rk4(f, 0, y, 0.001) }",
            [np.sin(1), np.cos(1)],
        ),
        ("fn f(x) = x^2 - v[0]\nfn g(x) = 2 * x\nlet y = [newton(f, g, 1, 1e-14), bisect(f, 0, 5, 0)]", [3**0.5] * 2),
        ("fn f(x) = x^3 + 1\nlet y = simpson(f, 1, 2, 3)", 4.75),
        ("fn g(x) = -2\nstate y, u = 0, 3\nloop 4 { advance y, u = verlet(g, y, u, 0.5) }", 2),
    ],
)
def test_statements_and_functions(body, expected):
    np.testing.assert_allclose(y_of(body), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("body", "unit"),
    [
        ("let y = [1, 2] [m]", "m"),
        ("let m = 1\nlet y = [1, 2] [m]", "m"),
        ("let m = 1\nlet y = ([1, 2] [s])[m]", "s"),
        ("let y = [(if i == 0 then 0 else p[i - 1]) * t for i in 0..2]", "m*s"),
        ("state y = [0, 0, 0]\nloop 2 { advance y = [y[i] + p[i] / t for i in 0..len(y) - 1] }", "m/s"),
        (
            "fn f(x) {\nstate s, u = 0, 0\nloop 3 { advance s = s + u * t; advance u = u + x }\nreturn s\n}\n"
            "let y = f(p[0])",
            "m*s",
        ),
        ("let y = solve([p, p, p], p * t)", "s"),
        ("let y = det([[p[0] for j in 0..3] for i in 0..3])", "m^4"),
        ("let y = interp(t, [0, 1], [3, 4] [degC])", "degC"),
        ("fn f(x) = t\nlet y = simpson(f, p[0], p[1], 4)", "m*s"),
        ("unit USD\nunit bbl = 158.987 [L]\nlet y = 70 [USD/bbl] * (2 [L] to bbl)", "USD"),
    ],
)
def test_units_pass_through(body, unit):
    model = loaded(f"input p[3] : m in [1, 2]; input t : s in [1, 2]\n{body}").model
    assert {model.units[each.register] for each in model.results if each.name[0] == "y"} == {unit}


@pytest.mark.parametrize(
    ("body", "code", "message"),
    [
        ("let y = «[1, 2] + [1, 2, 3]»", "shape", "shape [2] and an array of shape [3]"),
        ("let y = «[[1, 2], 3]»", "shape", "shape [2] and a single value"),
        ("let y = «[d, t]»", "unit-mismatch", "in one array"),
        ("let u = [1, 2]\nlet y = u[«2»]", "index", "from 0 to 1"),
        ("let u = [1, 2]\nlet y = [u[«i + 1»] for i in 0..1]", "index", "index 2 is out of range"),
        ("let u = [1, 2]\nlet y = u[«0.5»]", "index", "whole"),
        ("let u = [1, 2]\nlet y = «u»[0, 1]", "shape", "one index"),
        ("let u = [1, 2]\nlet y = u[«j»]", "unknown-name", "`j`"),
        ("let y = «x»[0]", "shape", "no index"),
        ("let y = [i for i in 0..«x»]", "not-constant", "constant"),
        ("let y = [if i < 9 then 1 else «z» for i in 0..2]", "unknown-name", "`z`"),
        ("let y = [i for i in «0..1e9»]", "limit", "10,000"),
        (
            "let y = «cross([1, 2], [1, 2, 3])»",
            "shape",
            "`a` is an array of shape [2] and `b` is an array of shape [3]",
        ),
        ("let y = «[[1, 2]] @ [1, 2, 3]»", "shape", "shape [1, 2]"),
        ("state s = [1, 2]\nloop 2 { advance s = «[1, 2, 3]» }", "shape", "[2], but this is an array of shape [3]"),
        ("state s = [1, 2]\nloop 2 until «s > 1» { }", "shape", "single value"),
        ("fn f(a) { return a, a }\nlet y = «f(1)»", "shape", "2 values, for 1 name"),
        ("fn «f»(a) { let b = a }\nlet y = f(1)", "misplaced", "must end with `return`"),
        ("state s = 0\nfn f(a) {\nadvance «s» = a\nreturn a\n}\nlet y = f(1)", "misplaced", "its own states"),
        ("fn f(a) {\nlet b = a\nreturn «f»(b)\n}", "unknown-name", "cannot call itself"),
        ("fn f(a) {\nlet b = a\nreturn b\n}\nlet y = f(1) + «b»", "unknown-name", "not declared"),
        ("fn f(g) = g(1)\nlet y = «f(2)»", "type-mismatch", "not a `fn`"),
        ("fn f(a) { require a > 0; return a }\nlet y = if [x] > 0 then «f([x])» else 0", "misplaced", "an arm"),
        ("unit USD\nlet y = «1 [USD] + d»", "unit-mismatch", "USD"),
        ("«input big[40, 40] in [0, 1]»", "limit", "1,000 inputs"),
    ],
)
def test_one_mistake_gives_one_error(body, code, message):
    check_mistake(body, code, None)
    text = "model m {\ninput x in [1, 2]; input d : m in [1, 2]; input t : s in [1, 2]\n"
    text += body.replace("«", "").replace("»", "") + "\n}"
    for sketch in (False, True):
        (found,) = [each for each in compile_source(text, sketch=sketch).diagnostics if each.severity == "error"]
        assert message in found.message


def test_released_models_may_use_the_new_words_as_names():
    body = """input for in [1, 2]; input m : kg in [1, 2]
    fn dot(as, unit) = as -
      unit
    let use = 2; let return = 3; let sum = for[m]; let s = 4
    let y = dot(for, use) * return * value(sum) + value(for [s])"""
    model = loaded(body)
    assert aporia.evaluate(model, {"for": 1.5, "m": 1})["y"].tolist() == [-0.5 * 3 * 1.5 + 1.5]
    assert [each.name for each in model.model.results] == ["s", "y"]


@pytest.mark.parametrize("index", ["x", "floor(x) + 1", "floor(x) - 1"])
def test_an_index_that_varies_raises_where_it_picks_no_element(index):
    assert codes(run(f"input x in [0, 2]\nlet y = [1, 2, 4][({index})]")) == ["raised"]


def test_a_rule_in_a_fn_is_one_rule_for_all_calls_and_elements():
    model = loaded("input v[3] in [0, 1]\nfn f(x) { require x >= 0; return x }\nlet y = f(v) + f(v[0])").model
    assert [rule.text for rule in model.rules] == ["x >= 0"]


def test_a_check_may_be_about_an_expression_or_an_array():
    model = loaded("""input v[2] : m in [0, 1]
    state u = v
    loop 3 { advance u = [u[1], u[0]] }
    check conserved(sum(u))
    check monotone_up(2 * u wrt v[1], 1e-3 [m])
    check lipschitz(u[0] wrt v, 2)""").model
    assert [trace.name for trace in model.traces] == ["sum(u)"]
    found = [(model.results[each.subject].name, each.inputs, each.parameters) for each in model.relations[1:]]
    assert found == [
        ("(2 * u)[0]", (1,), (1e-3,)),
        ("(2 * u)[1]", (1,), (1e-3,)),
        ("u[0]", (0,), (2,)),
        ("u[0]", (1,), (2,)),
    ]


@pytest.mark.parametrize(
    ("body", "holds"),
    [
        ("require x ~ x + 1e-7 within 1e-9, 1e-6", True),
        ("require x ~ x + 1e-5 within 1e-9, 1e-6", False),
        ("require x * 1e-7 ~ 0 within 0, 1e-6", True),
        ("precision f32\nrequire x / 3 * 3.000001 ~ x", True),
        ("precision f32\nrequire x * 1.001 ~ x", False),
    ],
)
def test_tolerances(body, holds):
    assert (not run(f"input x in [1, 2]\n{body}", budget=64).findings) == holds


def test_a_sketch_checks_the_ends_and_the_whole_compilation_the_rest():
    text = "model m {\ninput u[50] in [0, 1]\nlet y = [if i == 25 then u[50] else u[i] for i in 0..49]\n}"
    sketch = compile_source(text, sketch=True)
    assert not sketch.has_errors and sketch.model is None
    assert [each.code for each in compile_source(text).diagnostics] == ["index"]


def test_the_new_syntax_has_one_layout():
    tidy = """use "a.ap" (f, g)
model m {
  input v[2, 3] : m in [0, 1]
  fn f(x) {
    state s, t = [1, 2] [m], x [m]
    loop 2 as k { advance s[k], t = -s[0..k][0], x[k] @ v[k + 1] }
    return (s), sum(i for i in 0..2 if i > 0)
  }
}
"""
    untidy = tidy.replace(", ", " , ").replace("..", " .. ").replace("v[", "v [").replace(" @ ", "@").replace("  ", "")
    assert format_source(tidy) == format_source(untidy) == tidy

import random

import numpy as np
import pytest

from aporia.analysis.load import load_text
from aporia.execute.exact.reference import ExactReference
from tests.repair.helpers import proposed

INPUTS = "input x in [0.01, 0.9]; input a in [1, 2]; input b in [5, 9]; input s in [-9, 9]"


def model(body):
    return f"model m {{ {INPUTS}; {body} }}"


def texts(text):
    return [after for _, after in proposed(text)]


def exact_y(text, points):
    compiled = load_text(text).model
    return ExactReference(compiled).evaluate(points).value[:, [each.name for each in compiled.results].index("y")]


POINTS = np.random.default_rng(1).uniform([0.01, 1, 5, -9], [0.9, 2, 9, 9], (6, 4))

FORMS = {
    "exp(x) - 1": "expm1(x)",
    "(1 - e^(-a*x)) / a": "-expm1(-a*x) / a",
    "b - b * exp(-x)": "-b * expm1(-x)",
    "exp(a + x) - exp(a)": "exp(a) * expm1(x)",
    "exp(x) - exp(-x)": "2 * sinh(x)",
    "a^x - 1": "expm1(x * ln(a))",
    "ln(1 + x)": "log1p(x)",
    "log10(1 - x)": "log1p(-x) / ln(10)",
    "ln(b + x) - ln(b)": "log1p(x / b)",
    "ln((1 + x) / (1 - x))": "log1p(2 * x / (1 - x))",
    "pow(1 + x, b) - 1": "expm1(b * log1p(x))",
    "(1 + 1/b)^b": "exp(b * log1p(1/b))",
    "sqrt(b + 1) - sqrt(b)": "1 / (sqrt(b) + sqrt(b + 1))",
    "(-b + sqrt(b*b - 4*a*x)) / (2*a)": "-2 * x / (b + sqrt(b*b - 4*a*x))",
    "sqrt(s^2 + x) - s": "if s > 0 then x / (s + sqrt(s^2 + x)) else sqrt(s^2 + x) - s",
    "-s - sqrt(s^2 + x)": "if s < 0 then -x / (sqrt(s^2 + x) - s) else -s - sqrt(s^2 + x)",
    "1 / sqrt(1 - x^2) - 1": "x^2 / (sqrt(1 - x^2) * (1 + sqrt(1 - x^2)))",
    "1 - cos(x)": "2 * sin(x / 2)^2",
    "b / (cosh(x) - 1)": "b / (2 * sinh(x / 2)^2)",
    "1 - cos(x)^2": "sin(x)^2",
    "1 - erf(b)": "erfc(b)",
    "1 - tanh(b)": "2 / (exp(2 * b) + 1)",
    "1 + erf(s)": "erfc(-s)",
    "1 + tanh(s)": "2 / (exp(-2 * s) + 1)",
    "1 + cos(a)": "2 * cos(a / 2)^2",
    "1 - 0.5 * (1 + erf(b))": "erfc(b) / 2",
    "a^2 + b*b - 2*a*b*cos(x)": "(a - b)^2 + 4 * a * b * sin(x / 2)^2",
    "1/b - 1/(b + 1)": "1 / (b * (b + 1))",
    "a^2 - b^2": "(a - b) * (a + b)",
    "(b + x) - b": "x",
    "sqrt(a^2 + b*b + 1)": "hypot(hypot(a, b), 1)",
    "ln(1 + exp(s))": "max(s, 0) + log1p(exp(-abs(s)))",
    "ln(exp(s) + exp(b))": "max(s, b) + log1p(exp(-abs(s - b)))",
    "log2(1 + exp(-s))": "(max(-s, 0) + log1p(exp(-abs(s)))) / ln(2)",
    "ln(1 / (1 + exp(s)))": "-(max(s, 0) + log1p(exp(-abs(s))))",
    "ln(exp(s) + exp(a) + 1)": "max(max(s, a), 0) + ln({})".format(
        "exp(s - max(max(s, a), 0)) + exp(a - max(max(s, a), 0)) + exp(-max(max(s, a), 0))"
    ),
    "exp(s) / (b + a * (exp(s) - 1))": "1 / (b * exp(-s) - a * expm1(-s))",
    "exp(s) / (1 + exp(s))": "1 / (exp(-s) + 1)",
    "exp(s) / (exp(s) + exp(b))": "1 / (1 + exp(b - s))",
    "(exp(2*s) - 1) / (exp(2*s) + 1)": "tanh(s)",
    "a * sinh(s) / cosh(s)": "a * tanh(s)",
    "ln(s + sqrt(s^2 + 1))": "asinh(s)",
    "ln(gamma(b))": "lgamma(b)",
    "gamma(a + b) / gamma(b)": "exp(lgamma(a + b) - lgamma(b))",
    "acos(x)": "acos(clamp(x, -1, 1))",
    "sin(x) / x": "if abs(x) < 0.1 then 1 - x^2 / 6 + x^4 / 120 - x^6 / 5040 + x^8 / 362880 else sin(x) / x",
}


@pytest.mark.parametrize(("old", "new"), FORMS.items())
def test_a_formula_gets_its_stable_form(old, new):
    assert model(f"let y = {new}") in texts(model(f"let y = {old}"))


def random_formula(chance, depth):
    if not depth:
        return chance.choice(["x", "x", "a", "b", "1", "1", "2", "g"])
    p, q = random_formula(chance, depth - 1), random_formula(chance, chance.randrange(depth))
    f = chance.choice(["exp", "ln", "sqrt", "cos", "sin", "tan", "atan", "cosh", "sinh", "tanh", "cbrt", "erf", "f"])
    forms = [f"({p} + {q})", f"({p} - {q})", f"{p} * {q}", f"{p} / {q}", f"(-{p})", f"({p})^2", f"({p})^a", f"{f}({p})"]
    return chance.choice([*forms, f"({f}({p}) - 1)", f"({f}({p} + {q}) - {f}({p}))", f"(exp({p}) + {q})"])


def test_every_identity_is_one_and_compiles():
    chance, compared = random.Random(1), 0
    for formula in [*FORMS, *(random_formula(chance, 2) for _ in range(60))]:
        text = model(f"let g = exp(-x); fn f(t) = 1 + t; let y = {formula}")
        before = exact_y(text, POINTS)
        for proposal, after in proposed(text):
            values = exact_y(after, POINTS)
            both = np.isfinite(before) & np.isfinite(values)
            if proposal.kind != "clamp":
                assert np.allclose(values[both], before[both], rtol=1e-13, atol=1e-300), after
                compared += both.any()
    assert compared > 100


def test_it_sees_through_lets_and_takes_away_those_left_unread():
    assert model("let y = -expm1(-x)") in texts(model("let u = exp(-x); let v = u; let y = 1 - v"))
    kept = model("let u = exp(x); let y = u - 1; check monotone_up(u wrt x)")
    assert kept.replace("u - 1", "expm1(x)") in texts(kept)


def test_it_sees_through_functions_and_into_them():
    squares = "fn sq(t) = t * t; let y = "
    assert model(squares + "hypot(a, b)") in texts(model(squares + "sqrt(sq(a) + sq(b))"))
    assert model("fn f(t) = expm1(t); let y = f(x)") in texts(model("fn f(t) = exp(t) - 1; let y = f(x)"))
    loss = "fn loss(t) = -ln(t); let y = "
    assert model(loss + "-log1p(-x)") in texts(model(loss + "loss(1 - x)"))


def test_a_parameter_hides_the_name_that_a_let_reads():
    # Only at the call does `k` mean what `u` read.
    text = model("let k = 1e-9; let u = exp(k); fn f(k) = k * (u - 1); let y = f(x)")
    assert texts(text) == [text.replace("f(x)", "x * expm1(k)")]


@pytest.mark.parametrize(
    ("body", "is_seen"),
    [
        ("loop 3 { let u = exp(q); let y = u - 1; advance q = y }", True),
        ("loop 3 { let u = exp(q); advance q = q / 2; let y = u - 1 }", False),
        ("let u = exp(q); loop 3 { let y = u - 1; advance q = y }", False),
        ("let u = exp(q); loop 3 { loop 2 { advance q = q / 2 } }; let y = u - 1", False),
    ],
)
def test_a_state_is_never_read_after_it_has_moved_on(body, is_seen):
    assert any("expm1(q)" in text for text in texts(model(f"state q = x; {body}"))) == is_seen


def test_a_bare_number_keeps_the_unit_that_it_had():
    text = "model m { input h : km/h in [1, 9]; let y = sqrt(h + 1) - sqrt(h) }"
    assert text.replace("sqrt(h + 1) - sqrt(h)", "1 [km/h] / (sqrt(h) + sqrt(h + 1))") in texts(text)


def test_spelling_units_comments_and_line_endings_stay():
    before = """model m {
  input Δt : ms in [1, 9]
  let u = exp(-1.50e-3 [1/s]*(Δt to s))  # survivors
  let y = 100 * (1 - # of all
    u)  // in percent
}""".replace("\n", "\r\n")
    after = """model m {
  input Δt : ms in [1, 9]
  # survivors
  # of all
  let y = 100 * -expm1(-1.50e-3 [1/s]*(Δt to s))  // in percent
}""".replace("\n", "\r\n")
    assert texts(before)[0] == after

import random

import mpmath
import pytest

from aporia.repair.algebra.identities import ALWAYS, FOR_ACCURACY, SCALINGS, SHIFTS, Identity, parse
from tests.repair.helpers import accurate_forms, true_value


def agreements(identity):
    """At each point where both sides have a value, whether it is the same."""
    chance, found = random.Random(1), []
    for _ in range(40):
        size = chance.choice([1, 1, 1, 4, 1e5 if "lgamma(b)" in identity.text else 30])
        point = {each: size * chance.uniform(-0.7, 1) for each in "abcds"} | {"n": chance.randrange(3)}
        try:
            with mpmath.workdps(60):
                if identity.condition is None or true_value(identity.condition, point):
                    left, right = (true_value(side, point) for side in (identity.left, identity.right))
                    found.append(abs(left - right) <= 1e-15 * abs(left) + 1e-30)
        except ArithmeticError:
            continue
        if len(found) == 8:
            break
    return found


def test_every_identity_holds_wherever_both_sides_have_a_value():
    results = {each.text: agreements(each) for each in (*ALWAYS, *FOR_ACCURACY, *SCALINGS, *SHIFTS.values())}
    assert [text for text, found in results.items() if not all(found) or len(found) < 3] == []


def test_that_check_catches_a_wrong_sign():
    assert not all(agreements(Identity("", "", parse("sqrt(a**2)"), parse("a"), None)))


FORMS = [
    ("exp(x) - 1", {"x": 1.1e-9}, "expm1(x)"),
    ("(1 - exp(-a * x)) / a", {"a": 1.3, "x": 1.1e-9}, "-expm1(-a * x) / a"),
    ("b - b * exp(-x)", {"b": 1.3, "x": 1.1e-9}, "-b * expm1(-x)"),
    ("exp(a + x) - exp(a)", {"a": 1.3, "x": 1.1e-9}, "exp(a) * expm1(x)"),
    ("exp(x) - exp(-x)", {"x": 1.1e-9}, "2 * sinh(x)"),
    ("a**x - 1", {"a": 1.3, "x": 1.1e-9}, "expm1(x * ln(a))"),
    ("ln(1 + x)", {"x": 1.1e-9}, "log1p(x)"),
    ("log10(1 - x)", {"x": 1.1e-9}, "log1p(-x) / ln(10)"),
    ("ln(b + x) - ln(b)", {"b": 1.3, "x": 1.1e-9}, "log1p(x / b)"),
    ("ln((1 + x) / (1 - x))", {"x": 1.1e-9}, "2 * atanh(x)"),
    ("(1 + x)**b - 1", {"b": 5.3, "x": 1.1e-9}, "expm1(b * log1p(x))"),
    ("(1 + 1 / b)**b", {"b": 1.1e9}, "exp(b * log1p(1 / b))"),
    ("sqrt(b + 1) - sqrt(b)", {"b": 1.1e9}, "1 / (sqrt(b + 1) + sqrt(b))"),
    (
        "(-b + sqrt(b * b - 4 * a * c)) / (2 * a)",
        {"a": 1.3, "b": 1.1e6, "c": 0.7},
        "-2 * c / (b + sqrt(b * b - 4 * a * c))",
    ),
    ("1 / sqrt(1 - x**2) - 1", {"x": 1.1e-5}, "x^2 / ((1 + sqrt(1 - x^2)) * sqrt(1 - x^2))"),
    ("1 - cos(x)", {"x": 1.1e-5}, "2 * sin(x / 2)^2"),
    ("b / (cosh(x) - 1)", {"b": 1.3, "x": 1.1e-5}, "b / (2 * sinh(x / 2)^2)"),
    ("1 - cos(x)**2", {"x": 1.1e-5}, "sin(x)^2"),
    ("1 - erf(b)", {"b": 5.3}, "erfc(b)"),
    ("1 - tanh(b)", {"b": 9.3}, "2 / (exp(2 * b) + 1)"),
    ("1 + erf(s)", {"s": -5.3}, "erfc(-s)"),
    ("1 + cos(a)", {"a": 3.1415}, "2 * cos(a / 2)^2"),
    ("1 - 0.5 * (1 + erf(b))", {"b": 5.3}, "erfc(b) / 2"),
    ("a**2 + b * b - 2 * a * b * cos(x)", {"a": 1.3, "b": 1.30001, "x": 1e-5}, "(a - b)^2 + 4 * a * b * sin(x / 2)^2"),
    ("1 / b - 1 / (b + 1)", {"b": 1.1e9}, "1 / (b * (b + 1))"),
    ("a**2 - b**2", {"a": 1.3, "b": 1.30001}, "(a - b) * (a + b)"),
    ("b + x - b", {"b": 1.3, "x": 1.1e-9}, "x"),
    ("sqrt(a**2 + b * b)", {"a": 1e200, "b": 3e200}, "hypot(a, b)"),
    ("ln(1 + exp(s))", {"s": 801.3}, "max(s, 0) + log1p(exp(-abs(s)))"),
    ("ln(exp(s) + exp(b))", {"s": 801.3, "b": 800}, "max(s, b) + log1p(exp(-abs(s - b)))"),
    ("exp(s) / (1 + exp(s))", {"s": 801.3}, "1 / (exp(-s) + 1)"),
    ("exp(s) / (exp(s) + exp(b))", {"s": 801.3, "b": 800}, "1 / (1 + exp(b - s))"),
    ("(exp(2 * s) - 1) / (exp(2 * s) + 1)", {"s": 801.3}, "tanh(s)"),
    ("a * sinh(s) / cosh(s)", {"a": 1.3, "s": 801.3}, "a * tanh(s)"),
    ("ln(s + sqrt(s**2 + 1))", {"s": -1.1e6}, "asinh(s)"),
    ("ln(gamma(b))", {"b": 200.3}, "lgamma(b)"),
    ("x - sin(x)", {"x": 1.1e-4}, "if abs(x) < 0.01 then x^3 / 6 - x^5 / 120 + x^7 / 5040 else x - sin(x)"),
    ("1 / (x + 1) - 2 / x + 1 / (x - 1)", {"x": 1.1e6}, "2 / (x * (x - 1) * (x + 1))"),
    ("(x + h)**3 - x**3", {"x": 1.3, "h": 1.1e-9}, "h * (3 * x * (x + h) + h^2)"),
    ("2 - (a + b)", {"a": 1 - 1.1e-9, "b": 1 + 0.7e-9}, "1 - b - (a - 1)"),
    ("1 - c * exp(-x)", {"c": 1 - 1.1e-9, "x": 1.3e-9}, "1 - c - c * expm1(-x)"),
    ("a * b / c", {"a": 1e200, "b": 3e200, "c": 7e200}, "a / c * b"),
    ("exp(x**2) * erfc(x)", {"x": 30.1}, "erfcx(x)"),
]


@pytest.mark.parametrize(("text", "point", "form"), FORMS, ids=[each[0] for each in FORMS])
def test_a_formula_gets_its_stable_form(text, point, form):
    assert form in accurate_forms(text, **point)


@pytest.mark.parametrize(
    ("text", "x", "start"),
    [
        ("ln(sin(x) / x)", 1.1e-6, "then -x^2 / 6 - x^4 / 180"),
        ("1 / sin(x) - 1 / x", 1.1e-6, "then x / 6 + 7 * x^3 / 360"),
        ("exp(1 + x) - exp(1) * (1 + x)", 1.1e-7, "then exp(1) * (x^2 / 2 + x^3 / 6"),
        ("(1 + x)**x - 1 - x * x", 1.1e-6, "then -x^3 / 2 + 5 * x^4 / 6"),
        ("x * ln(1 + 1 / x) - 1", 1.1e8, "then -1 / (2 * x) + 1 / (3 * x^2)"),
    ],
)
def test_a_series_goes_through_logarithms_powers_and_quotients(text, x, start):
    assert any(start in form for form in accurate_forms(text, x=x))

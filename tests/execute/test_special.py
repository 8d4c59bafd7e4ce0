"""The functions that SciPy computes, and the sign of a zero."""

import math

import mpmath
import numpy as np
import pytest

import aporia
from aporia.execute.exact.reference import ExactReference
from aporia.ir.operators import OPERATORS
from aporia.ir.special import SPECIAL
from tests.execute.helpers import ENGINES, model_of, one_operation, run
from tests.execute.oracle import FUNCTIONS

BESSEL = ("besselj", "bessely", "besseli", "besselk", "besselie", "besselke")


def exact(name, *point):
    return ExactReference(one_operation(name)).evaluate(np.array([point], float)).value[0, 0]


@pytest.mark.parametrize("name", [*BESSEL, "gammainc"])
def test_a_function_of_an_order_agrees_with_mpmath(name):
    points = [[1, 0.75], [2, 40], [0.5, 3]] + [[3, -2], [0, -2]] * (name in ("besselj", "besseli", "besselie"))
    wanted = [float(FUNCTIONS[name](*map(mpmath.mpf, point))) for point in points]
    assert [exact(name, *point) for point in points] == pytest.approx(wanted, rel=1e-15, abs=0)
    for engine in ENGINES:
        assert run(one_operation(name), engine, points).results[:, 0] == pytest.approx(wanted, rel=1e-12, abs=0)


@pytest.mark.parametrize("name", SPECIAL)
def test_a_special_function_agrees_with_mpmath(name):
    model, arity = one_operation(name), OPERATORS[name].arity
    points = np.random.default_rng(0).uniform(0.1, 0.95, (4, arity))
    points[:, 0] += {"zeta": 1, "lognorminv": -2, "expn": 2}.get(name, 0)
    if arity > 1 and OPERATORS[name].argument:
        points[2:, 0] *= 7
    with mpmath.workprec(90):
        wanted = [float(FUNCTIONS[name](*map(mpmath.mpf, point))) for point in points]
    assert ExactReference(model).evaluate(points).value[:, 0] == pytest.approx(wanted, rel=1e-15, abs=0)
    for engine in ENGINES if arity > 2 else ["batch"]:
        assert run(model, engine, points).results[:, 0] == pytest.approx(wanted, rel=1e-7, abs=0)


def test_far_tails_have_exact_values():
    assert exact("gammaincc", 1, 500) == pytest.approx(math.exp(-500), rel=1e-15, abs=0)
    assert exact("gammainccinv", 1, 1e-200) == pytest.approx(-math.log(1e-200), rel=1e-15)
    assert exact("betaincc", 1, 50, 0.5) == 2.0**-50
    assert exact("stdtr", 1, -1e100) == pytest.approx(1e-100 / math.pi, rel=1e-15, abs=0)
    assert exact("lognormcdf", -1e100) == pytest.approx(-5e199, rel=1e-15)


def test_large_operands_have_exact_values():
    assert exact("gammainc", 9000, 9000) == pytest.approx(0.5014017411550684, rel=1e-15)
    assert exact("erfcx", 1e200) == pytest.approx(1e-200 / math.sqrt(math.pi), rel=1e-15, abs=0)


@pytest.mark.parametrize("y", [0.0, -0.0])
@pytest.mark.parametrize("x", [-1.0, -0.0, 0.0, 1.0])
def test_the_exact_angle_follows_the_sign_of_a_zero(y, x):
    assert exact("atan2", y, x) == math.atan2(y, x)


def test_a_model_may_use_the_names_for_its_own_ends():
    model = model_of("input x in [0, 1]", "fn factorial(n) = n + 1", "let f32 = 3", "let y = factorial(x) * f32")
    assert run(model, "scalar", [[1]]).results[0, -1] == 6


@pytest.mark.parametrize(
    ("bounds", "formula", "reason"),
    [
        ("[-1, 1]", "lambertw(x)", "lambertw of a number below -0.3679"),
        ("[0, 2]", "ellipe(x)", "ellipe of a number above 1"),
        ("[0, 1]", "besselk(2, x)", "besselk of 0"),
        ("[0, 900]", "besseli(0, x)", "besseli overflows"),
        ("[-1, 1]", "besselj(0.5, x)", "besselj gives no value"),
    ],
)
def test_a_campaign_names_what_went_wrong(tmp_path, bounds, formula, reason):
    (path := tmp_path / "m.ap").write_text(f"model m {{\n input x in {bounds}\n let y = {formula}\n}}")
    assert any(reason in finding.message for finding in aporia.run(path, budget=300).findings)


@pytest.mark.parametrize(("formula", "proved"), [("normcdf(x) + ellipk(x / 9) + digamma(x)", 1), ("besselj(0, x)", 0)])
def test_only_a_function_with_a_known_bound_is_proved(tmp_path, formula, proved):
    (path := tmp_path / "m.ap").write_text(f"model m {{\n input x in [2, 5]\n let y = {formula}\n}}")
    report = aporia.run(path, budget=300)
    assert not report.findings and report.to_dict()["volume"]["proved"] == proved

"""What the table says of each operation, against mpmath and against real runs."""

import math

import mpmath
import numpy as np
import pytest

from aporia.ir.formulas import evaluate, formula
from aporia.ir.operators import OPERATORS
from tests.execute.helpers import awkward_numbers, one_operation, run
from tests.execute.oracle import FUNCTIONS

_EXACTLY = FUNCTIONS | {
    "le": lambda a, b: a <= b,
    "select": lambda truth, a, b: a if truth else b,
    "round": mpmath.nint,
    "mod": lambda a, b: a % abs(b),
}
SMOOTH = [name for name in (*FUNCTIONS, "mod") if not OPERATORS[name].rounds_to]


def exactly(text, name, operands):
    names = OPERATORS[name].names(operands, _EXACTLY[name](*operands))
    return evaluate(formula(text), names, lambda operator, *values: _EXACTLY[operator](*values), mpmath.mpf)


def ordinary_points(name):
    points = np.random.default_rng(0).uniform(-1, 1, (120, OPERATORS[name].arity)) * np.tile([1, 4], 60)[:, None]
    points = points[np.isfinite(run(one_operation(name), "batch", points).results[:, 0])][:8]
    assert len(points) >= 4
    return [[mpmath.mpf(number) for number in point] for point in points]


@pytest.mark.parametrize("name", SMOOTH)
def test_a_slope_is_the_derivative(name):
    for point in ordinary_points(name):
        for position, derivative in enumerate(OPERATORS[name].derivatives):
            if derivative:
                orders = [int(index == position) for index in range(len(point))]
                wanted = mpmath.diff(_EXACTLY[name], point, orders)
                assert float(exactly(derivative, name, point)) == pytest.approx(float(wanted), rel=1e-9)


@pytest.mark.parametrize("name", [name for name in SMOOTH if OPERATORS[name].arity == 1])
def test_domain_poles_range_and_trend_are_those_of_real_runs(name):
    facts = OPERATORS[name]
    x = np.unique(awkward_numbers("f64", np.random.default_rng(1), 1500))
    x = x[np.isfinite(x)]
    if name == "lognorminv":  # SciPy 1.13 takes the smallest subnormal for 0, and gives infinity
        x = x[x != 5e-324]
    y = run(one_operation(name), "scalar", x[:, None]).results[:, 0]
    inside, pole = (facts.domain[0] <= x) & (x <= facts.domain[1]), facts.poles.within(x, x) | np.zeros(len(x), bool)
    assert np.isnan(y[~inside]).all() and not np.isnan(y[inside & ~pole]).any()
    assert not np.isfinite(y[pole]).any()
    assert np.isfinite(y[inside & ~pole & (np.abs(x) > 1e-300) & (np.abs(x) < 20)]).all()
    assert not ((y < facts.range[0]) | (y > facts.range[1])).any()
    if facts.anchor:
        assert y[x == facts.anchor[0]] == facts.anchor[1]
    if facts.trend and not facts.poles.repeat:
        values = facts.trend * y[inside & np.isfinite(y) & ((x >= 0) | (not facts.even))]
        assert (values[:-1] - values[1:] <= 1e-13 * np.abs(values[1:])).all()
    if facts.growth:
        far = mpmath.mpf(-26 if facts.trend < 0 else 700)
        size = mpmath.log(abs(FUNCTIONS[name](far)))
        assert exactly(facts.growth, name, [far]) == pytest.approx(size, abs=1)


def test_poles_that_repeat_are_found_between_any_two_numbers():
    poles = OPERATORS["gamma"].poles
    assert poles.within(-2.5, -1.5) and poles.within(-math.inf, -7.5) and poles.within(-1e-300, 3.0)
    assert not (poles.within(-1.9, -1.1) or poles.within(1e-300, math.inf) or poles.within(math.nan, math.nan))

import math

import numpy as np
import pytest

from aporia.evidence.instrument import instrument
from aporia.evidence.margins import MarginKind
from aporia.execute.exact.reference import ExactReference
from aporia.execute.floats.batch import BatchExecutor
from aporia.ir.operators import OPERATORS
from aporia.ir.verify import verify
from tests.helpers import loaded

BUSY = """
input x in [-2, 2]
input n : count in [0, 6]
assume x < 1.9
state total = x
loop n until total > 3 {
  advance total = if total > 0 then total * 1.5 else sqrt(-total) + 1 / x
  watch total
  require if x > 0 then total > 0 else total < 2 and finite(total)
}
check conserved(total)
"""


def margins_at(body, *point):
    instrumented = instrument(loaded(body).model)
    gauges = BatchExecutor(instrumented.model).execute(np.array([point], float)).gauges[0]
    return [(margin.kind, gauges[column]) for column, margin in enumerate(instrumented.margins)]


def test_instrumenting_changes_nothing_that_the_model_computes():
    model = loaded(BUSY).model
    instrumented = instrument(model).model
    verify(instrumented)
    rng = np.random.default_rng(1)
    points = np.column_stack([rng.uniform(-2, 2, 200), rng.integers(0, 7, 200)])
    plain, gauged = (BatchExecutor(each).execute(points, 8) for each in (model, instrumented))
    for field in ("results", "flags", "steps", "broken_at", "unconverged", "traces"):
        np.testing.assert_array_equal(getattr(plain, field), getattr(gauged, field))


def test_each_side_of_a_range_rule_has_its_own_margin():
    found = margins_at("input x in [0, 10]\nrequire x in [1, 7]", 3)
    assert found == [(MarginKind.RULE, 2), (MarginKind.RULE, 4)]


def test_a_rule_in_a_loop_reports_its_worst_pass():
    body = "input x in [0, 10]\nstate s = x\nloop 3 {\nadvance s = s / 2\nrequire s > 0.5\n}"
    assert (MarginKind.RULE, 0.5) in margins_at(body, 8)


def test_a_branch_that_is_not_taken_reports_no_hazard():
    found = margins_at("input x in [-1, 1]\nlet y = if x > 0 then sqrt(x) else 0", -0.25)
    assert found == [(MarginKind.SEAM, -0.25), (MarginKind.DOMAIN, math.inf)]


NUMERIC = [name for name, operator in OPERATORS.items() if not operator.gives_truth and not operator.internal]


@pytest.mark.parametrize("name", NUMERIC)
def test_the_rounding_estimate_covers_the_real_error(name):
    """Each operand has lost eight digits, so the error is that loss times the operation's slope."""
    operator = OPERATORS[name]
    operands = ["a", "b", "a", "b"][: operator.arity]
    call = f" {operator.symbol} ".join(operands) if operator.symbol else f"{name}({', '.join(operands)})"
    lo = 1.1 if name in ("acosh", "zeta") else -0.9 if name == "lognorminv" else 0.1
    body = f"""input x in [{lo}, {lo + 0.8}]
    let a = x + 1e8 - 1e8
    let b = x * 0.37 + 3e8 - 3e8
    let y = {"-a" if name == "neg" else call}"""
    model = loaded(body).model
    instrumented, points = instrument(model), np.linspace(lo, lo + 0.8, 40)[:, None]
    estimate = 2.0**-53 * BatchExecutor(instrumented.model).execute(points).gauges[:, instrumented.estimates][:, -1]
    exact = ExactReference(model).evaluate(points)
    error = np.abs(exact.got - exact.value - exact.remainder)[:, -1]
    assert (error <= 16 * estimate).all()
    assert estimate.max() <= 100 * error.max()


def test_the_estimate_does_not_blow_up_on_a_stable_oscillator():
    body = """input dt in [0.1, 0.3]
    state x = 1
    state v = 0
    loop 2000 { advance v = v - x * dt; advance x = x + v * dt }"""
    instrumented = instrument(loaded(body).model)
    gauges = BatchExecutor(instrumented.model).execute(np.array([[0.25]])).gauges
    assert 0 < 2.0**-53 * np.abs(gauges[0, instrumented.estimates]).max() < 1e-11

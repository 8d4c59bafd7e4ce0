import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest

from aporia.execute.exact.reference import ExactReference
from aporia.ir.operators import LIBRARY, OPERATORS
from tests.execute.helpers import (
    PRECISIONS,
    awkward_numbers,
    awkward_points,
    compiled,
    model_of,
    one_operation,
    run,
    same_bits,
)
from tests.execute.oracle import NoValue, exact_results
from tests.execute.wild_models import NUMERIC, tangled_model, wild_source

pytestmark = pytest.mark.filterwarnings("error")


def evaluate(model, *points, shifts=None):
    return ExactReference(model).evaluate(np.array(points, float), shifts)


def compare_with_mpmath(model, points):
    """How many results both could give, and how many only mpmath."""
    runs, both, undecided = ExactReference(model, "scalar").evaluate(points), 0, 0
    with mpmath.workprec(1500):
        for point, values, remainders, decided in zip(points, runs.value, runs.remainder, runs.decided, strict=True):
            try:
                expected = exact_results(model, point)
            except NoValue:
                continue
            undecided += (~decided).sum()
            for index in np.flatnonzero(decided):
                error = abs(mpmath.mpf(values[index]) + remainders[index] - expected[index])
                assert error <= abs(expected[index]) * 2.0**-69 + 1e-323, (point, index)
                both += 1
    return both, undecided


@pytest.mark.parametrize("name", NUMERIC)
def test_each_operation_agrees_with_mpmath_and_never_hangs(name):
    points = awkward_numbers("f64", np.random.default_rng(4), 60 * OPERATORS[name].arity).reshape(60, -1)
    if name in LIBRARY and LIBRARY[name].ulps == math.inf:
        # mpmath takes seconds over a whole order, and over extreme operands.
        assert evaluate(one_operation(name), *points).decided.sum() >= 5
        points = np.random.default_rng(4).uniform(0.1, 9, (12, 2))
    both, undecided = compare_with_mpmath(one_operation(name), points)
    assert both >= 10 and not undecided


def test_generated_models_agree_with_mpmath():
    both = undecided = 0
    for seed in range(40):
        model = compiled(wild_source(seed, precision=PRECISIONS[seed % 4]))
        points = awkward_points(model, np.random.default_rng(seed), 6)
        counts = compare_with_mpmath(model, points[run(model, "scalar", points).flags != 1])
        both, undecided = both + counts[0], undecided + counts[1]
    assert both > 100 and undecided < both / 20


@pytest.mark.parametrize("backend", ["batch", "scalar"])
def test_the_floats_are_those_of_the_named_back_end(backend):
    for seed in range(80):
        precision = PRECISIONS[seed % 4]
        model = (
            compiled(wild_source(seed, precision=precision)) if seed < 40 else tangled_model(seed, NUMERIC, precision)
        )
        points = awkward_points(model, np.random.default_rng(seed), 4)
        exact, runs = ExactReference(model, backend).evaluate(points), run(model, backend, points)
        assert same_bits(exact.got, runs.results).all() and (exact.steps == runs.steps).all(), seed


def test_cancellation_across_the_whole_range_is_decided():
    runs = evaluate(model_of("input x in [1, 1e308]", "let y = (x + 1e-300) - x", "let z = x / 3 * 3 - x"), [1e308])
    assert runs.got[0, 0] == 0
    assert runs.decided.all() and runs.value.tolist() == [[1e-300, 0]]


def test_the_run_decides_branches_and_whole_numbers():
    model = model_of(
        "input x in [0, 1]", "let a = if x + 1 > 1 then 1 else 2", "let b = ceil(x + 1)", "let c = (3 - x) % 3"
    )
    assert evaluate(model, [1e-30]).value.tolist() == [[2, 1, -1e-30]]


def test_a_domain_error_leaves_only_its_own_result_undecided():
    runs = evaluate(model_of("input x in [-1, 1]", "let a = sqrt(x)", "let b = 1 / (x + 1)", "let c = x / 3"), [-1])
    assert runs.decided.tolist() == [[False, False, True]]
    assert abs(Fraction(runs.value[0, 2]) + Fraction(runs.remainder[0, 2]) + Fraction(1, 3)) < 2**-100


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("exp(x)", math.inf),
        ("1 / (1 + exp(x))", 0),
        ("ln(exp(x))", 1e300),
        ("x^x", math.inf),
        ("sin(exp(x))", None),
        ("gamma(exp(exp(x)))", None),
    ],
)
def test_enormous_values(formula, value):
    runs = evaluate(model_of("input x in [1, 1e300]", f"let y = {formula}"), [1e300])
    assert runs.value[0, 0] == value if value is not None else not runs.decided[0, 0]


def test_shifts_move_only_the_exact_inputs():
    runs = evaluate(model_of("input x in [0, 2]", "let y = x - 1"), [1], shifts=np.array([[1e-200]]))
    assert (runs.got[0, 0], runs.value[0, 0]) == (0, 1e-200)


def test_a_chaotic_iteration_is_decided():
    model = model_of("input a in [0, 1]", "state x = a", "loop 1000 { advance x = 3.9 * x * (1 - x) }")
    assert compare_with_mpmath(model, np.array([[0.3]])) == (1, 0)


def test_drift_is_exact():
    model = model_of(
        "input a in [0, 1]",
        "state x = a",
        "state y = 1",
        "loop 50 { advance x = x + 0.1; advance y = y - 0.1; watch total = x + y; watch x; watch z = y - 0.9 }",
        "check conserved(total)",
    )
    assert evaluate(model, [0.3]).trace_drift[0, :2] == pytest.approx([0, 4.9 / 0.4], abs=1e-30, rel=1e-9)


def test_unfinished_runs_are_not_decided():
    model = model_of("input n in [0, 1e99]", "assume n > 1", "state s = 0", "loop n { advance s = s + 1 }")
    assert evaluate(model, [0], [1e99], [2]).decided.tolist() == [[False], [False], [True]]

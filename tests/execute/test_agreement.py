"""The back ends against each other, and the library functions against mpmath."""

import mpmath
import numpy as np
import pytest

from aporia.evidence.instrument import instrument
from aporia.execute.enclosure.boxes import INTERVAL_TABLE
from aporia.execute.exact.balls import BALL_TABLE
from aporia.execute.executor import Flag
from aporia.execute.floats.lanes import lane_table
from aporia.execute.floats.numbers import number_table
from aporia.execute.native.emitter import VECTOR_TABLE
from aporia.ir.operators import LIBRARY, OPERATORS
from aporia.ir.text import from_text, to_text
from tests.execute.helpers import (
    ENGINES,
    PRECISIONS,
    assert_same_runs,
    awkward_numbers,
    awkward_points,
    compiled,
    model_of,
    one_operation,
    run,
    same_bits,
)
from tests.execute.oracle import FUNCTIONS
from tests.execute.wild_models import NUMERIC, tangled_model, wild_source

pytestmark = pytest.mark.filterwarnings("error")

CORRECTLY_ROUNDED = [name for name in NUMERIC if name not in LIBRARY]


def test_every_table_is_complete():
    for table in (number_table(np.float64), lane_table(np.float32), INTERVAL_TABLE, VECTOR_TABLE):
        assert table.keys() == OPERATORS.keys()
    assert {*BALL_TABLE, "mod", "copysign", "select"} == {
        name for name, facts in OPERATORS.items() if not (facts.whole or facts.gives_truth)
    }
    for name in NUMERIC:
        facts = OPERATORS[name]
        assert all(facts.rough_derivative(position) is not None for position in range(facts.arity)), name


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", CORRECTLY_ROUNDED)
def test_an_operation_outside_the_library_has_the_same_bits_everywhere(name, precision):
    rng, model = np.random.default_rng(1), one_operation(name, precision)
    points = awkward_numbers(precision, rng, 600 * OPERATORS[name].arity).reshape(600, -1)
    points[rng.random(points.shape) < 0.03] = np.nan
    for engine in ("batch", "native"):
        assert_same_runs(run(model, "scalar", points), run(model, engine, points), engine)


@pytest.mark.parametrize("name", [name for name, library in LIBRARY.items() if library.ulps < np.inf])
def test_a_library_function_is_within_half_its_stated_bound(name):
    model = one_operation(name)
    points = awkward_numbers("f64", np.random.default_rng(2), 250 * OPERATORS[name].arity).reshape(250, -1)
    scalar, batch, native = (run(model, engine, points).results[:, 0] for engine in ENGINES)
    assert same_bits(scalar, native).all()
    assert same_bits(scalar, batch)[~np.isfinite(scalar) | ~np.isfinite(batch)].all()
    ordinary = np.isfinite(scalar) & (np.abs(points) < 1e18).all(axis=1) & (points != 0).all(axis=1)
    ordinary &= points[:, 0] >= LIBRARY[name].trusted_from
    assert ordinary.sum() > 30
    with mpmath.workprec(200):
        for point, *values in zip(points[ordinary], scalar[ordinary], batch[ordinary], strict=True):
            exact = FUNCTIONS[name](*map(mpmath.mpf, point))
            unit = max(max(abs(exact), LIBRARY[name].floor) * 2.0**-52, 5e-324)
            assert all(abs(value - exact) <= LIBRARY[name].ulps / 2 * unit for value in values), point


@pytest.mark.parametrize("name", LIBRARY)
def test_one_lane_gets_the_bits_that_it_gets_among_many(name):
    model = one_operation(name)
    points = awkward_numbers("f64", np.random.default_rng(3), 40 * OPERATORS[name].arity).reshape(40, -1)
    alone = np.concatenate([run(model, "batch", [point]).results for point in points])
    assert same_bits(alone, run(model, "batch", points).results).all()


@pytest.mark.parametrize("seed", range(60))
def test_back_ends_agree_on_generated_models(seed):
    source = wild_source(seed, CORRECTLY_ROUNDED, PRECISIONS[seed % 4])
    model = compiled(source)
    points = awkward_points(model, np.random.default_rng(seed), 21)
    defined = run(model, "scalar", points, 5)
    for engine in ("batch", "native") if seed < 30 else ("batch",):
        assert_same_runs(defined, run(model, engine, points, 5), source)


def test_back_ends_agree_on_guards_and_on_statements_in_arms():
    flags = set()
    for seed in range(150):
        model = tangled_model(seed, CORRECTLY_ROUNDED, PRECISIONS[seed % 4])
        points = awkward_points(model, np.random.default_rng(seed), 21)
        defined = run(model, "scalar", points, 5)
        flags.update(defined.flags.tolist())
        for engine in ("batch", "native") if seed < 20 else ("batch",):
            assert_same_runs(defined, run(model, engine, points, 5), to_text(model))
    assert {0, Flag.RAISED, Flag.RAISED | Flag.RULE_BROKEN, Flag.UNCONVERGED, Flag.EXCLUDED} <= flags


@pytest.mark.parametrize("seed", range(20))
def test_generated_models_round_trip_as_text(seed):
    for model in (compiled(wild_source(seed, precision=PRECISIONS[seed % 4])), tangled_model(seed)):
        assert repr(from_text(to_text(model))) == repr(model)


@pytest.mark.parametrize("seed", range(100, 112))
def test_instrumenting_changes_no_run_and_its_gauges_agree(seed):
    source = wild_source(seed, CORRECTLY_ROUNDED, PRECISIONS[seed % 4])
    plain = compiled(source)
    model, points = instrument(plain).model, awkward_points(plain, np.random.default_rng(seed), 13)
    defined, bare = run(model, "scalar", points), run(plain, "scalar", points)
    assert same_bits(defined.results, bare.results).all()
    assert (defined.steps == bare.steps).all() and (defined.flags == bare.flags).all()
    for engine in ("batch", "native"):
        assert_same_runs(defined, run(model, engine, points), source)


@pytest.mark.parametrize("engine", ENGINES)
def test_moving_an_assumption_forward_keeps_the_gauges_of_its_branches(engine):
    choice = "let y = if x > 1.5 then sqrt(x - 1.25) else 2"

    def gauges(last):
        gauged = instrument(model_of("input x in [1, 2]", choice, "require y > 0", last))
        return run(gauged.model, engine, [[1.25], [1.75]]).gauges[:, : gauged.drifts.stop]

    assuming, requiring = gauges("assume y > 0"), gauges("require y > 0")
    assert 0.5 in assuming[1]  # the margin of the square root
    assert same_bits(assuming, requiring).all()


@pytest.mark.parametrize("seed", range(200, 212))
def test_native_has_the_scalar_bits_even_with_library_functions(seed):
    source = wild_source(seed, precision=PRECISIONS[seed % 4])
    model = compiled(source)
    points = awkward_points(model, np.random.default_rng(seed), 19)
    assert_same_runs(run(model, "scalar", points, 3), run(model, "native", points, 3), source)

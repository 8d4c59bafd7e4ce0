"""A long model holds few values at a time, and gives the same runs for it."""

import tracemalloc
import weakref

import numpy as np
import pytest

from aporia.evidence.instrument import instrument
from aporia.execute.backends import BackendUnavailable, build_executor
from aporia.execute.enclosure.encloser import Enclosure
from aporia.garbage import collector_paused
from tests.execute.helpers import assert_same_runs, awkward_points, compiled, model_of, run
from tests.execute.wild_models import ARITHMETIC, wild_source

X = "input x in [1, 2]"
SUM = " + ".join(["x"] * 3000)


@pytest.mark.parametrize(
    "lines",
    [
        [f"let y = {SUM}"],
        [f"let y = if x > 1.5 then {SUM} else 0"],
        ["state y = 0", f"loop 2 {{ advance y = {SUM} }}"],
    ],
)
def test_batch_holds_only_the_values_that_are_still_needed(lines):
    executor, points = build_executor(model_of(X, *lines), "batch"), np.linspace(1, 2, 2000)[:, None]
    tracemalloc.start()
    try:
        results = executor.execute(points).results
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert results[-1, 0] == 6000
    assert peak < 3000 * points.nbytes / 5


@pytest.mark.parametrize("seed", range(300, 330))
def test_dropping_values_and_lanes_changes_no_run(seed, monkeypatch):
    monkeypatch.setattr("aporia.execute.floats.batch._FEW_REGISTERS", 0)
    monkeypatch.setattr("aporia.execute.floats.batch._MOST_BYTES", 4000)
    monkeypatch.setattr("aporia.execute.walk.walker._STRETCH", 1 + seed % 3)
    source = wild_source(seed, ARITHMETIC)
    model = instrument(compiled(source)).model
    points = awkward_points(model, np.random.default_rng(seed), 21)
    assert_same_runs(run(model, "scalar", points, 3), run(model, "batch", points, 3), source)


def test_boxes_enclosed_a_few_at_a_time_keep_their_order(monkeypatch):
    monkeypatch.setattr("aporia.execute.enclosure.encloser._MOST_INTERVALS", 8)
    lo = np.linspace(1, 1.8, 5)[:, None]
    verdicts = Enclosure(model_of(X, "require x < 1.5")).enclose(lo, lo + 0.2)
    assert verdicts.holds.tolist() == [True, True, False, False, False]
    assert verdicts.fails.tolist() == [False, False, False, True, True]


def test_native_refuses_what_it_could_not_compile_in_time(monkeypatch):
    monkeypatch.setattr("aporia.execute.native.executor._MOST_REGISTERS", 1000)
    with pytest.raises(BackendUnavailable, match="over 1,000 instructions"):
        build_executor(model_of(X, f"let y = {SUM}"), "native")


@pytest.mark.parametrize("engine", ["scalar", "batch"])
def test_an_executor_is_freed_without_the_collector(engine):
    model = model_of(X, "state y = 0", "loop 2 { advance y = if x > 1.5 then y + x else 0 }", "require y < 9")
    with collector_paused():
        executor = build_executor(model, engine)
        executor.execute(np.array([[1.0], [2.0]]))
        plan = weakref.ref(executor._plan)
        del executor
        assert plan() is None

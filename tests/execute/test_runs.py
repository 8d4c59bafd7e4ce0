"""What a run means, on every back end."""

import math
from dataclasses import replace

import numpy as np
import pytest

from aporia.execute.backends import build_executor
from aporia.execute.executor import Cancelled, Flag
from aporia.ir.limits import STEP_LIMIT
from tests.execute.helpers import ENGINES, assert_same_runs, model_of, one_operation, run, same_bits

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.parametrize("engine", ENGINES)]

NAN = math.nan


@pytest.mark.parametrize(
    ("name", "cases"),
    [
        ("mod", [(-1, 3, 2), (-1, -3, 2), (7, -3, 1), (1, 0, NAN)]),
        ("round", [(0.5, 1), (-2.5, -3), (0.49999999999999994, 0), (2.0**52 + 1, 2.0**52 + 1)]),
        ("min", [(NAN, 1, NAN), (1, NAN, NAN), (-0.0, 0.0, 0.0)]),
        ("sign", [(-0.0, 0), (NAN, NAN), (-3, -1)]),
        ("fma", [(0.1, 10, -1, 2.0**-54)]),
        ("pow", [(-8, 1 / 3, NAN), (-2, 3, -8), (-math.inf, 0.5, math.inf)]),
    ],
)
def test_edge_values(engine, name, cases):
    cases = np.array(cases)
    assert same_bits(run(one_operation(name), engine, cases[:, :-1]).results[:, 0], cases[:, -1]).all()


def test_every_comparison_fails_on_nan(engine):
    rules = [f"require not (sqrt(x) {symbol} 1)" for symbol in ("<", "<=", ">", ">=", "==", "!=", "~")]
    assert not run(model_of("input x in [-1, 1]", *rules), engine, [[-1]]).broken_at.any()


def test_lanes_keep_their_own_passes_traces_and_first_failures(engine):
    model = model_of(
        "input n in [-1, 9]", "state s = 0", "loop n {", "advance s = s + 1", "watch s", "require s < 3", "}"
    )
    runs = run(model, engine, [[4.9], [-1], [2], [NAN], [3]], trace_length=3)
    assert runs.results[:, 0].tolist() == runs.passes[:, 0].tolist() == [4, 0, 2, 0, 3]
    assert runs.trace_lengths[:, 0].tolist() == [4, 0, 2, 0, 3]
    assert runs.broken_at[:, 0].tolist() == [3, 0, 0, 0, 3]
    assert runs.flags.tolist() == [Flag.RULE_BROKEN, 0, 0, 0, Flag.RULE_BROKEN]
    assert same_bits(runs.traces[:3, 0], np.array([[1, 2, 3], [NAN] * 3, [1, 2, NAN]])).all()


def test_until_on_the_last_pass_converges(engine):
    model = model_of("input x in [0, 9]", "state s = 0", "loop 3 until s >= x {", "advance s = s + 1", "}")
    runs = run(model, engine, [[0], [3], [3.5]])
    assert runs.passes[:, 0].tolist() == [1, 3, 3]
    assert runs.flags.tolist() == [0, 0, Flag.UNCONVERGED]


def test_the_arm_not_taken_costs_and_flags_nothing(engine):
    runs = run(model_of("input x in [-1, 1]", "let y = if x > 0 then sqrt(sqrt(x)) else x"), engine, [[-1], [1]])
    assert runs.flags.tolist() == [0, 0]
    assert runs.steps[1] - runs.steps[0] == 2


def test_a_hopeless_loop_is_flagged_on_entry(engine):
    model = model_of(
        "input n in [1, 1e300]", "state s = 0", "loop n { loop 1000 { advance s = s + 1 } }", "require s < 0"
    )
    runs = run(model, engine, [[1e300], [2], [STEP_LIMIT / 1000]])
    assert runs.flags.tolist() == [Flag.STEP_LIMIT, Flag.RULE_BROKEN, Flag.STEP_LIMIT]
    assert same_bits(runs.results[:, 0], np.array([NAN, 2000, NAN])).all()
    assert runs.steps[0] < 20


def test_the_step_limit_cuts_the_same_pass_everywhere(engine, monkeypatch):
    for module in ("floats.scalar", "walk.loops", "native.kernel"):
        monkeypatch.setattr(f"aporia.execute.{module}.STEP_LIMIT", 500)
    model = model_of(
        "input n in [1, 200]",
        "state s = 0",
        "loop 30 until s < 0 {",
        "loop n until s < 0 { advance s = if s > n then s + 1 + n else s + 2 }",
        "loop n / 20 { watch s }",
        "require s < 40",
        "}",
        "assume s > 1",
    )
    points = np.linspace(0, 200, 41)[:, None]
    runs = run(model, engine, points, 4)
    assert (runs.flags[1:] & Flag.STEP_LIMIT).all() and (runs.steps < 520).all() and runs.steps.max() > 490
    assert_same_runs(run(model, "scalar", points, 4), runs)


def test_an_excluded_point_runs_no_loop_wherever_the_assumption_stands(engine):
    model = model_of(
        "input n in [1, 1e9]", "state s = 0", "loop n { advance s = s + 1 }", "assume 2 * n < 10", "require s > 9"
    )
    runs = run(model, engine, [[1e9], [1e6], [3]])
    assert runs.flags.tolist() == [Flag.EXCLUDED, Flag.EXCLUDED, Flag.RULE_BROKEN]
    assert runs.passes[:, 0].tolist() == [0, 0, 3]


def test_lower_precision_rounds_constants_and_points(engine):
    model = replace(model_of("input x in [0, 1]", "let y = x * 0.1", "let z = x + 1e300"), precision="f32")
    runs = run(model, engine, [[0.3]])
    assert runs.results.tolist() == [[np.float32(0.3) * np.float32(0.1), math.inf]]
    assert runs.flags.tolist() == [Flag.NON_FINITE]


def test_no_inputs_no_results_and_no_points(engine):
    assert run(model_of("let y = sqrt(4)"), engine, np.empty((3, 0))).results.tolist() == [[2]] * 3
    model = model_of("input x in [0, 1]", "require x > 0")
    assert run(model, engine, [[0], [1]]).flags.tolist() == [Flag.RULE_BROKEN, 0]
    assert run(model, engine, np.empty((0, 1))).broken_at.shape == (0, 1)
    with pytest.raises(ValueError, match="points of 1 numbers"):
        run(model, engine, [[0, 1]])


def test_more_points_than_one_batch_or_thread_takes(engine):
    model = model_of("input n in [0, 3]", "state s = 0", "loop n { advance s = s + 1; watch s }")
    counts = np.arange(5003) % 4
    runs = run(model, engine, counts[:, None], 2)
    assert (runs.results[:, 0] == counts).all()
    assert (np.nansum(runs.traces, axis=(1, 2)) == np.array([0, 1, 3, 3])[counts]).all()


def test_a_long_run_can_be_cancelled_and_the_executor_used_again(engine):
    model = model_of("input n in [1, 1e6]", "state s = 1", "loop n { advance s = sin(s) }")
    calls = []

    def checkpoint():
        calls.append(None)
        if len(calls) == 3:
            raise Cancelled

    executor = build_executor(model, engine, checkpoint)
    with pytest.raises(Cancelled):
        executor.execute(np.full((400, 1), 1e6))
    assert executor.execute(np.array([[1.0]])).results[0, 0] == pytest.approx(math.sin(1))

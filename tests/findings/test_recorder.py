import gc
import math

import numpy as np
import pytest

from aporia.analysis.evaluate import evaluate
from aporia.execute.backends import build_executor
from aporia.findings.blame.recorder import REMEMBERED_STEPS, TRACE_VALUES, Recorder, thinned_traces, watched_in
from aporia.findings.blame.step import Step
from aporia.findings.finding import TraceValues
from aporia.render.traces import plot
from tests.findings.helpers import model


@pytest.mark.parametrize("backend", ["batch", "scalar"])
@pytest.mark.parametrize("precision", ["f64", "f32"])
def test_the_floats_are_those_of_the_back_end(backend, precision):
    loaded = model(f"""precision {precision}
        input x in [0.1, 9]
        state s = x
        state n = 5
        loop n until s > 3 {{ advance s = if s < 1 then exp(s) else cbrt(s) + tanh(s)^2; advance n = n - 1 }}
        let y = sinh(s) / ln(x + 1)""")
    points = np.random.default_rng(1).uniform(0.1, 9, (20, 1))
    recorder = Recorder(loaded.model, backend)
    for point, results in zip(points, build_executor(loaded.model, backend).execute(points).results, strict=True):
        recording = recorder.record(point)
        assert [recording.result(index).value for index in range(len(results))] == results.tolist()


def test_exact_values_come_with_the_floats():
    values = Recorder(model("input x in [0, 1]\nlet a = 1 + x\nlet y = a - 1").model, "batch").record([1e-20]).values()
    assert [(value.name, value.value, value.exact) for value in values] == [("a", 1, 1), ("y", 0, 1e-20)]


def test_a_long_loop_keeps_few_steps_and_a_thinned_trace():
    loaded = model("input x in [0, 1]\nstate s = x\nloop 25000 { advance s = s + 1; watch s }")
    gc.collect()
    before = sum(isinstance(each, Step) for each in gc.get_objects())
    recording = Recorder(loaded.model, "batch").record([0])
    gc.collect()
    assert sum(isinstance(each, Step) for each in gc.get_objects()) - before < 2 * REMEMBERED_STEPS
    (trace,) = thinned_traces(loaded.model, watched_in(recording))
    assert trace.stride == math.ceil(25000 / TRACE_VALUES)
    assert trace.values == tuple(range(1, 25001, trace.stride))


def test_a_run_too_long_to_record_has_its_whole_trace():
    loaded = model("input x in [0, 1]\nstate s = x\nloop 300001 { advance s = s * 1 + 1; watch s }")
    evaluation = evaluate(loaded, {"x": 0})
    (trace,) = evaluation.traces
    assert not evaluation.operations
    assert trace.values == tuple(range(1, 300002, trace.stride))
    assert plot([trace], 10).title == "s over 300,001 passes"


def test_a_trace_that_was_cut_short_says_so():
    trace = TraceValues("s", "", (1.0,) * 10_000, stride=10, passes=300_000)
    assert plot([trace], 10).title == "s over the first 100,000 of 300,000 passes"


@pytest.mark.parametrize(
    ("precision", "typed"), [("f64", "1550.5"), ("f64", "1550.5125"), ("f32", "1550.3"), ("f64", "273.15")]
)
def test_a_typed_number_keeps_its_digits(precision, typed):
    loaded = model(f"precision {precision}\ninput f in [200, 1551]\nlet y = f - {typed}")
    (operation,) = evaluate(loaded, {"f": float(typed)}).operations
    assert operation.computed == f"{typed} - {typed}"

"""Outside code beside an exact twin of it, which stands in for the exact reference."""

from dataclasses import replace

import numpy as np

from aporia.execute.exact.reference import ExactRuns
from aporia.execute.executor import Checkpoint, Executor, Flag, Floats, Runs
from aporia.ir.formats import FORMATS
from aporia.ir.model import Model
from aporia.outside.answers import Simulator


class Twinned:
    """Both an executor and a reference. The twin answers two floats for each output, whose sum is its value.

    Nothing is known of how outside code rounds, so the gauges that would estimate its errors are given the true ones.
    """

    name = "external"
    extra_steps = 0

    def __init__(
        self, model: Model, outside: Executor, twin: Simulator, estimates: slice, checkpoint: Checkpoint
    ) -> None:
        self._model = model
        self._outside = outside
        self._twin = twin
        self._estimates = estimates
        self._checkpoint = checkpoint
        registers = [result.register for result in model.results]
        self._columns = [registers.index(output.register) for output in model.outputs]
        self._got: dict[bytes, Floats] = {}
        self._exact: dict[bytes, tuple[float, ...]] = {}

    def execute(self, points: Floats, trace_length: int = 0) -> Runs:
        runs = self._outside.execute(points, trace_length)
        self._got.update(zip(map(np.ndarray.tobytes, points), runs.results, strict=True))
        asked = np.flatnonzero(runs.flags & (Flag.EXCLUDED | Flag.RAISED) == 0)
        value, remainder = self._exactly(points[asked])
        gauges, unit = runs.gauges.copy(), FORMATS[self._model.precision].unit
        with np.errstate(all="ignore"):
            errors = np.abs(runs.results[asked] - value - remainder) / unit + np.abs(value)
        estimates = gauges[:, self._estimates]
        estimates[asked[:, None], self._columns] = errors[:, self._columns]
        return replace(runs, gauges=gauges)

    def evaluate(self, points: Floats, shifts: Floats | None = None) -> ExactRuns:
        if new := [row for row, point in enumerate(points) if point.tobytes() not in self._got]:
            self.execute(points[new])
        value, remainder = self._exactly(points if shifts is None else points + shifts)
        got = np.full(value.shape, np.nan)  # which leaves the model's own `let`s unjudged
        got[:, self._columns] = np.array([self._got[point.tobytes()] for point in points])[:, self._columns]
        drifts = np.full((len(points), len(self._model.traces)), np.nan)
        return ExactRuns(got, value, remainder, ~np.isnan(value), drifts, np.ones(len(points), np.int64))

    def _exactly(self, points: Floats) -> tuple[Floats, Floats]:
        if new := [point for point in points if point.tobytes() not in self._exact]:
            for point, answer in zip(new, self._twin.evaluate(np.array(new).tolist(), self._checkpoint), strict=True):
                self._exact[point.tobytes()] = answer.values or (np.nan,) * (2 * len(self._columns))
        pairs = np.reshape([self._exact[point.tobytes()] for point in points], (len(points), len(self._columns), 2))
        value, remainder = np.full((2, len(points), len(self._model.results)), np.nan)
        value[:, self._columns], remainder[:, self._columns] = pairs[..., 0], pairs[..., 1]
        return value, remainder

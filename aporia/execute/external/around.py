"""Runs a function that was lifted around its compiled calls, as `frontends.real.Around` lays it out.

The floats are always the real function's. Where the model gives those very bits from what the calls returned, it is
followed, and has exact values and blame. At any other point it only hands on the real result.
"""

from collections.abc import Callable, Sequence

import numpy as np

from aporia.execute.exact.reference import ExactReference, ExactRuns
from aporia.execute.executor import Checkpoint, Executor, Floats, Runs
from aporia.ir.model import Model


class AroundReference:
    """Exact values, which take the numbers from the compiled calls as given. `executor` runs the campaign's points."""

    def __init__(
        self,
        model: Model,
        columns: Sequence[int],
        inner: Executor,
        outside: Callable[[Executor], Executor],
        checkpoint: Checkpoint,
    ) -> None:
        """`columns` are those of the function's own results. `outside` adds the outputs to each row for `inner`."""
        self._model = model
        self._following = _Following(model, list(columns), inner)
        self._exact = ExactReference(model, inner.name, checkpoint)
        self.executor = outside(self._following)
        self.backend = inner.name

    @property
    def extra_steps(self) -> int:
        return self._exact.extra_steps

    def rows(self, points: Floats) -> Floats:
        """The points with their outputs."""
        known = self._following.rows
        if new := [point for point in points if point.tobytes() not in known]:
            self.executor.execute(np.array(new))
        return np.array([known[point.tobytes()] for point in points])

    def evaluate(self, points: Floats, shifts: Floats | None = None) -> ExactRuns:
        """What a call returns is moved too, as it is no more exact than an input."""
        rows = self.rows(points)
        if shifts is None:
            return self._exact.evaluate(rows)
        moves = np.zeros_like(rows)
        first = self._following.flag + 1
        moves[:, : points.shape[1]] = shifts
        # Unlike steps, so that two moves do not cancel.
        moves[:, first:] = np.spacing(rows[:, first:]) * (1 + np.arange(rows.shape[1] - first) % 3)
        return self._exact.evaluate(rows, np.nan_to_num(moves))


class _Following:
    def __init__(self, model: Model, columns: list[int], inner: Executor) -> None:
        self._inputs, self._columns, self._inner = len(model.inputs), columns, inner
        self.name = inner.name
        self.flag = self._inputs + len(columns)
        self.rows: dict[bytes, Floats] = {}  # by point

    def execute(self, points: Floats, trace_length: int = 0) -> Runs:
        rows = points.copy()
        rows[:, self.flag] = 1.0
        trial = self._inner.execute(rows)
        rows[:, self.flag] = is_followed(trial, self._columns, rows[:, self._inputs : self.flag])
        self.rows.update((row[: self._inputs].tobytes(), row) for row in rows)
        return self._inner.execute(rows, trace_length)


def is_followed(runs: Runs, columns: Sequence[int], returned: Floats) -> Floats:
    """1 where the model gives the real function's results, and nothing else that is not finite unless those are."""
    got = runs.results[:, columns]
    is_same = ((got == returned) | (np.isnan(got) & np.isnan(returned))).all(axis=1)
    is_sound = np.isfinite(runs.results).all(axis=1) | ~np.isfinite(returned).all(axis=1)
    followed: Floats = (is_same & is_sound & (runs.raised < 0)).astype(float)
    return followed

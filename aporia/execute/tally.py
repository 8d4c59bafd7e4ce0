"""What an executor writes down as it runs, and how that becomes `Runs`."""

import numpy as np

from aporia.execute.arrays import filled, stored
from aporia.execute.executor import Flag, Floats, Runs
from aporia.execute.plan import Plan

# A field of `Tally` and a column of it.
TallyRow = tuple[str, int]


class Tally:
    """The first index of every array is the point."""

    def __init__(self, plan: Plan, count: int, trace_length: int) -> None:
        model = plan.model
        self._result_count = len(model.results)
        self._errors = model.errors
        self.values = np.empty((count, len(model.results) + len(model.gauges)))
        self.excluded = np.zeros(count, np.bool_)
        self.halted = np.zeros(count, np.bool_)
        self.raised = filled(count, -1, np.int64)
        self.steps = np.zeros(count, np.int64)
        self.broken_at = np.zeros((count, len(model.rules)), np.int64)
        self.unconverged = np.zeros((count, len(plan.loops)), np.bool_)
        self.passes = np.zeros((count, len(plan.loops)), np.int64)
        self.traces = filled((count, len(model.traces), trace_length), np.nan)
        self.trace_lengths = np.zeros((count, len(model.traces)), np.int64)

    def fill(self, points: slice, values: np.ndarray, counters: list[TallyRow], counts: np.ndarray) -> None:
        """From what a kernel wrote: `values` and `counts` are [row, point]."""
        self.values[points] = values.T
        for (field, column), row in zip(counters, counts, strict=True):
            array = getattr(self, field)
            (array if array.ndim == 1 else array[:, column])[points] = row

    def runs(self) -> Runs:
        """A run that was cut short keeps no numbers, and an excluded one no other flag."""
        results, gauges = self.values[:, : self._result_count], self.values[:, self._result_count :]
        flags = np.zeros(len(results), np.int64)
        if np.count_nonzero(is_finite := np.isfinite(results)) < is_finite.size:
            flags[~is_finite.all(axis=1)] = Flag.NON_FINITE.value
        if np.count_nonzero(halted := self.halted):
            flags[halted] = np.where(self.raised[halted] < 0, Flag.STEP_LIMIT.value, Flag.RAISED.value)
            self.values[halted] = self.traces[halted] = np.nan
            self.trace_lengths[halted] = 0
        if np.count_nonzero(self.broken_at):
            flags[self.broken_at.any(axis=1)] |= Flag.RULE_BROKEN.value
        if np.count_nonzero(self.unconverged):
            flags[self.unconverged.any(axis=1)] |= Flag.UNCONVERGED.value
        if np.count_nonzero(excluded := self.excluded):
            flags[excluded] = Flag.EXCLUDED.value
            self.broken_at[excluded] = self.unconverged[excluded] = 0
        errors: tuple[str, ...] = ()
        if self._errors and self.raised.max(initial=-1) >= 0:
            errors = tuple(self._errors[error].text if error >= 0 else "" for error in self.raised.tolist())
        counts = self.steps, self.broken_at, self.unconverged, self.passes
        return Runs(results, gauges, flags, *counts, self.traces, self.trace_lengths, self.raised, errors)


def tally_rows(plan: Plan) -> list[TallyRow]:
    """What a kernel counts for each point."""
    columns = {
        **dict.fromkeys(("steps", "excluded", "halted", "raised"), 1),
        "broken_at": len(plan.model.rules),
        "unconverged": len(plan.loops),
        "passes": len(plan.loops),
        "trace_lengths": len(plan.model.traces),
    }
    return [(field, at) for field, count in columns.items() for at in range(count)]


def returned_registers(plan: Plan) -> list[int]:
    """The registers that fill `Tally.values`."""
    return [*(result.register for result in plan.model.results), *plan.model.gauges]


def checked_points(plan: Plan, points: Floats) -> Floats:
    points = np.asarray(points, np.float64)
    if points.ndim != 2 or points.shape[1] != plan.columns:
        raise ValueError(f"expected points of {plan.columns} numbers each, got an array of shape {points.shape}")
    return stored(points, plan.format) if plan.format.is_emulated else points

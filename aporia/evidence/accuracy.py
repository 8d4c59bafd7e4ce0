"""The differential channel's absolute fact: a result that is further from its exact value than it may be."""

from dataclasses import dataclass

import numpy as np

from aporia.evidence.ledger import Ledger
from aporia.evidence.observations import Judged
from aporia.evidence.policy import Policy, coarsest_precision
from aporia.evidence.residuals import find_residuals
from aporia.execute.arrays import spacings
from aporia.execute.exact.reference import ExactRuns
from aporia.execute.executor import Bools, Floats, Ints
from aporia.ir.dataflow import Dataflow
from aporia.ir.formats import FORMATS
from aporia.ir.model import Model

_GULF = 1e6  # between neighbours in a sorted sample: the sizes fall into two groups


def median_size(values: Floats) -> float:
    """If about half of the values are tiny, it is one of those: chance must not call them negligible."""
    sizes = np.sort(np.abs(values))
    middle = (len(sizes) - 1) // 2
    least = int((len(sizes) - 1) * max(0.5 - len(sizes) ** -0.5, 0.4))  # the rank that the true median may have
    gulfs = np.flatnonzero(sizes[least:middle] < sizes[least + 1 : middle + 1] / _GULF)
    return float(sizes[least + gulfs[0] if len(gulfs) else middle])


@dataclass(frozen=True)
class AccuracyVerdicts:
    inaccurate: Bools  # [point, result]
    unjudged: Bools  # [point]


class AccuracyJudge:
    def __init__(self, model: Model, flow: Dataflow, policy: Policy) -> None:
        self._inputs = model.inputs
        self._policy = policy
        self._format = FORMATS[coarsest_precision(model)]
        count = len(model.results)
        residuals = find_residuals(model, flow)
        self._relative = np.full(count, np.inf)
        self._absolute = np.full(count, np.inf)
        for relation in model.relations:
            if relation.kind == "accurate":
                subject, (relative, absolute) = relation.subject, relation.parameters
                self._relative[subject] = min(self._relative[subject], relative)
                self._absolute[subject] = min(self._absolute[subject], absolute)
        self.declared = np.isfinite(self._relative)
        self._relative[~self.declared] = policy.relative_error
        self._absolute[~self.declared] = FORMATS[model.precision].smallest_normal
        self._stopping = np.array([residuals.tolerances.get(index, 0.0) for index in range(count)])
        self.judged = self.declared | ~np.isin(np.arange(count), list(residuals.spared))
        self._spared_if_zero = ~self.declared & np.isin(np.arange(count), list(residuals.mutual))
        feeding = flow.inputs_of(*(result.register for result in model.results))
        self._real_inputs = [index for index in feeding if model.inputs[index].kind == "real"]

    def limit(self, values: Floats, sizes: Floats) -> Floats:
        """The error that each value may have, before conditioning is allowed for."""
        vanishing = np.where(sizes < self._stopping, self._policy.relative_error * self._stopping, 0.0)
        floor = np.where(self.declared, 0.0, np.maximum(self._policy.negligible_error * sizes, vanishing))
        limit: Floats = np.maximum(self._relative * np.abs(values), np.maximum(self._absolute, floor))
        return limit

    def doubtful(self, results: Floats, estimates: Floats, sizes: Floats) -> Bools:
        """Where the rounding estimate does not rule an inaccuracy out. A NaN estimate rules nothing out."""
        cleared = self._policy.estimate_safety * estimates <= self.limit(results, sizes)
        doubtful: Bools = self.judged & np.isfinite(results) & ~cleared
        return doubtful

    def judge(self, batch: Judged, rows: Ints, sizes: Floats, ledger: Ledger) -> AccuracyVerdicts:
        """Ask the exact reference about these rows, as far as it can be paid for."""
        inaccurate = np.zeros((len(rows), len(self.judged)), bool)
        unjudged = np.ones(len(rows), bool)
        paid = min(len(rows), ledger.exact_runs_left(float(batch.steps[rows].mean())))
        if not paid:
            return AccuracyVerdicts(inaccurate, unjudged)
        points = batch.points[rows[:paid]]
        exact = ledger.execute_exactly(points)
        self.judged &= ~(self._spared_if_zero & (exact.decided & (exact.value == 0) & (exact.got != 0)).any(axis=0))
        asked = self.judged & np.isfinite(exact.got)
        error = np.abs(exact.got - exact.value - exact.remainder)
        excess = np.where(np.isinf(exact.value), np.inf, error / self.limit(exact.value, sizes))
        # An exact value just past the largest float is not far from one just under it.
        decided = exact.decided & ~(np.isinf(exact.value) & (exact.got * np.sign(exact.value) > 1e308))
        excess = np.where(asked & decided, np.nan_to_num(excess, nan=0.0), 0.0)

        unstable, unsettled = self._unstable(points, exact, error, (excess > 1) & ~self.declared, ledger)
        inaccurate[:paid] = np.where(self.declared, excess > 1, unstable)
        marginal = (excess > self._policy.marginal_error) & (excess <= 1) & ~self.declared
        unjudged[:paid] = ((asked & ~decided) | marginal | unsettled).any(axis=1)
        return AccuracyVerdicts(inaccurate, unjudged)

    def _unstable(
        self, points: Floats, exact: ExactRuns, error: Floats, suspect: Bools, ledger: Ledger
    ) -> tuple[Bools, Bools]:
        """Which errors the problem's own conditioning does not explain, and which could not be settled."""
        suspect = suspect.copy()
        unsettled = np.zeros_like(suspect)
        effect = np.zeros_like(error)
        for index in self._real_inputs:
            rows = np.flatnonzero(suspect.any(axis=1))
            unpaid = rows[ledger.exact_runs_left(0, overdraw=True) :]
            unsettled[unpaid] |= suspect[unpaid]
            suspect[unpaid] = False
            if not len(rows := rows[: len(rows) - len(unpaid)]):
                break
            shifts = np.zeros((len(rows), len(self._inputs)))
            shifts[:, index] = self._last_place(index, points[rows, index])
            moved = ledger.execute_exactly(points[rows], shifts)
            change = np.abs((moved.value - exact.value[rows]) + (moved.remainder - exact.remainder[rows]))
            effect[rows] += np.where(np.isinf(exact.value[rows]), 0.0, change)
            unsettled[rows] |= suspect[rows] & ~moved.decided
            suspect[rows] &= moved.decided & (error[rows] > self._policy.conditioning_factor * effect[rows])
        return suspect, unsettled

    def _last_place(self, index: int, values: Floats) -> Floats:
        """One unit in the last place, pointing into the range so that the move stays inside the model's domain."""
        spec = self._inputs[index]
        size = spacings(values + spec.zero_offset, self._format)
        return np.where(values >= spec.hi, -size, size)

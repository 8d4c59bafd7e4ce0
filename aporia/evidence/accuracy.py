"""The differential channel's absolute fact: a result that is further from its exact value than it may be."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from aporia.evidence.ledger import Instruments, Ledger
from aporia.evidence.moduli import Moduli
from aporia.evidence.observations import Judged
from aporia.evidence.pilot import PilotSample
from aporia.evidence.policy import Policy
from aporia.evidence.residuals import find_residuals
from aporia.execute.arrays import spacings
from aporia.execute.exact.reference import ExactReference, ExactRuns
from aporia.execute.executor import Bools, Floats, Ints
from aporia.ir.builder import Builder
from aporia.ir.dataflow import Dataflow
from aporia.ir.decisions import Decisions, coarsest_precision
from aporia.ir.formats import FORMATS
from aporia.ir.model import Constant, Instruction, Model
from aporia.records import record

_GULF = 1e6  # between neighbours in a sorted sample: the sizes fall into two groups
# Shares of the domain on which a residual may lose its digits: where it crosses zero, or where a fit is at its best.
_CROSSING_SHARE, _FITTED_SHARE = 0.05, 0.5
# With more inputs than this, their effects are measured in this many groups, so that an array costs few exact runs.
_MOST_MOVED = 32
_FEWEST_COMPARED = 16  # exact runs, before they may vouch for points that cannot be paid for
# Of the pilot's doubtful points, the worst few are run exactly, and then some that stand for the others.
_WORST_TRIED, _OTHERS_TRIED, _PILOT_EXACT_RUNS = 8, 40, 400


def median_size(values: Floats) -> float:
    """If about half of the values are tiny, it is one of those: chance must not call them negligible."""
    sizes = np.sort(np.abs(values))
    middle = (len(sizes) - 1) // 2
    least = int((len(sizes) - 1) * max(0.5 - len(sizes) ** -0.5, 0.4))  # the rank that the true median may have
    gulfs = np.flatnonzero(sizes[least:middle] < sizes[least + 1 : middle + 1] / _GULF)
    return float(sizes[least + gulfs[0] if len(gulfs) else middle])


@record
class AccuracyVerdicts:
    inaccurate: Bools  # [point, result]
    unjudged: Bools  # [point]
    provisional: Bools  # [point, result]
    exact: Floats  # [point, result]; NaN where it is not known


class AccuracyJudge:
    def __init__(self, model: Model, flow: Dataflow, policy: Policy) -> None:
        self._model, self._inputs = model, model.inputs
        self._policy = policy
        self._format = FORMATS[coarsest_precision(model)]
        count = len(model.results)
        self.moduli = Moduli(model)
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
        self._absolute[~self.declared] = max(FORMATS[model.precision].smallest_normal, model.negligible_error)
        self._stopping = np.array([residuals.tolerances.get(index, 0.0) for index in range(count)])
        self.judged = self.declared | ~_mask(count, residuals.spared)
        self.proved = np.zeros(count, bool)  # within its limit over the whole domain, so that no exact run is needed
        self.has_tail = np.zeros(count, bool)  # it loses its digits on more than a sliver, so no error is negligible
        self._floors = b"", self._absolute  # the least limits, with the sizes and tails that they were worked out for
        self.trusts_estimate = np.ones(count, bool)  # to say that an exact run is not needed
        self._held = self.judged & ~self.declared & _mask(count, residuals.held)
        self._lossy_share = np.where(_mask(count, residuals.fits), _FITTED_SHARE, _CROSSING_SHARE)
        # By result: how many doubtful estimates were set against the true error, and the largest of them.
        self._compared, self._most_doubtful = np.zeros(count, np.int64), np.zeros(count)
        self._spared_if_zero = ~self.declared & _mask(count, residuals.mutual)
        feeding = flow.inputs_of(*(result.register for result in model.results))
        real = [index for index in feeding if model.inputs[index].kind == "real"]
        self._moved = [real[start::_MOST_MOVED] for start in range(min(len(real), _MOST_MOVED))]

    def settle_residuals(self, values: Floats, estimates: Floats) -> None:
        """Spare those of the results that a rule holds near zero which, at evenly spread points, behave like residuals.

        The residual of an identity is never more than rounding. The error of a fit loses its digits only where it
        is least. Any other is a small quantity in its own right, and a true rule about it must not hide its loss.
        """
        is_noise = ~(np.abs(values) > self._policy.estimate_safety * estimates).any(axis=0)
        lossy = (estimates > self._policy.relative_error * np.abs(values)).sum(axis=0)
        self.judged &= ~(self._held & (is_noise | (lossy <= self._lossy_share * np.isfinite(values).sum(axis=0))))

    def find_tails(self, pilot: PilotSample, tools: Instruments) -> None:
        """Mark the results that lose their digits on more than a sliver, where the problem is well conditioned."""
        allowed = self._policy.relative_error * self.moduli(pilot.results) + self._absolute
        doubts = self._policy.estimate_safety * pilot.estimates / allowed
        if (doubts <= 1).all():
            return
        doubts = np.nan_to_num(doubts, nan=np.inf)
        doubts = np.where(np.isfinite(pilot.results) & self.judged & ~self.declared, doubts, 0.0)
        needed = self._policy.sliver * len(pilot.points)
        is_open = (doubts > 1).sum(axis=0) >= max(needed, 1)
        worst = doubts[:, is_open].max(axis=1, initial=0)
        rows = np.argsort(-worst, kind="stable")[: np.count_nonzero(worst > 1)]
        ledger, losses = Ledger(tools, _PILOT_EXACT_RUNS), np.zeros(len(is_open))
        for group, most in ((rows[:_WORST_TRIED], _WORST_TRIED), (rows[_WORST_TRIED:], _OTHERS_TRIED)):
            if not len(group) or self.has_tail[is_open].all():
                break
            if count := min(len(group), most, ledger.exact_runs_left(4 * float(pilot.steps[group].mean()))):
                points = pilot.points[group[np.arange(count) * len(group) // count]]
                exact = ledger.execute_exactly(points)
                error = np.abs(exact.got - exact.value - exact.remainder)
                # Zero has no digits to lose, and nor has a number that is too small to store.
                size = self.moduli(exact.value)
                is_lost = (error > self._relative * size) & (size >= self._absolute)
                unstable, _ = self.unstable(points, exact, error, is_lost & is_open & ~self.has_tail, ledger)
                if unstable.any() and not self._model.outputs:
                    # Nor has a zero that only the rounding of constants hides, such as 0.1 + 0.2 - 0.3.
                    moved = ExactReference(_with_constants_moved(self._model), checkpoint=tools.checkpoint)
                    unstable &= ~(np.abs(exact.value) < 2 * np.abs(moved.evaluate(points).value - exact.value))
                losses += unstable.sum(axis=0) * len(group) / count
                self.has_tail |= losses >= max(needed, 1)

    def sides(self, batch: Judged, result: int, sizes: Floats) -> Floats:
        """How much of its limit the error leaves, the value, and the exact value."""
        got, exact = batch.results[:, result], batch.exact[:, result]
        return np.array([1 - np.abs(got - exact) / self.limit(batch.exact, sizes)[:, result], got, exact])

    def limit(self, values: Floats, sizes: Floats) -> Floats:
        """The error that each value may have, before conditioning is allowed for."""
        if (key := sizes.tobytes() + self.has_tail.tobytes()) != self._floors[0]:
            vanishing = np.where(sizes < self._stopping, self._policy.relative_error * self._stopping, 0.0)
            negligible = np.where(self.has_tail, 0.0, self._policy.negligible_error * sizes)
            floor = np.where(self.declared, 0.0, np.maximum(negligible, vanishing))
            self._floors = key, np.maximum(self._absolute, floor)
        limit: Floats = np.maximum(self._relative * self.moduli(values), self._floors[1])
        return limit

    def limits(self, sizes: Floats) -> list[tuple[float, float] | None]:
        """Of each result that is judged: the relative error that it may have, and the absolute error."""
        floors = self.limit(np.zeros(len(sizes)), sizes).tolist()
        return [
            each if is_judged else None
            for each, is_judged in zip(zip(self._relative.tolist(), floors, strict=True), self.judged, strict=True)
        ]

    def doubtful(self, results: Floats, estimates: Floats, limits: Floats) -> Bools:
        """Where the rounding estimate does not rule an inaccuracy out. A NaN estimate rules nothing out."""
        cleared = self.trusts_estimate & (self._policy.estimate_safety * estimates <= limits)
        doubtful: Bools = self.judged & ~self.proved & np.isfinite(results) & ~cleared
        return doubtful

    def judge(self, batch: Judged, estimates: Floats, rows: Ints, sizes: Floats, ledger: Ledger) -> AccuracyVerdicts:
        """Ask the exact reference about these rows, as far as it can be paid for."""
        paid = min(len(rows), ledger.exact_runs_left(float(batch.steps[rows].mean())))
        flags = np.zeros((2, len(rows), len(self.judged)), bool)
        verdicts = AccuracyVerdicts(flags[0], np.ones(len(rows), bool), flags[1], np.full(flags[0].shape, np.nan))
        doubts = estimates[rows] / self.limit(batch.results[rows], sizes)
        if paid:
            self._ask(batch.points[rows[:paid]], doubts[:paid], sizes, ledger, verdicts)
        # The rest pass for now if many have been asked about, and one of those was more doubtful still.
        if paid < len(rows):
            unpaid = batch.results[rows[paid:]]
            is_doubtful = self.doubtful(unpaid, estimates[rows[paid:]], self.limit(unpaid, sizes))
            is_vouched = (self._compared >= _FEWEST_COMPARED) & (doubts[paid:] <= self._most_doubtful)
            verdicts.unjudged[paid:] = (is_doubtful & ~is_vouched).any(axis=1)
            verdicts.provisional[paid:] = is_doubtful
        return verdicts

    def _ask(self, points: Floats, doubts: Floats, sizes: Floats, ledger: Ledger, verdicts: AccuracyVerdicts) -> None:
        """Fill in the first rows of the verdicts. `doubts` are the estimates over the limits."""
        paid = len(points)
        exact = ledger.execute_exactly(points)
        self.judged &= ~(self._spared_if_zero & (exact.decided & (exact.value == 0) & (exact.got != 0)).any(axis=0))
        asked = self.judged & np.isfinite(exact.got)
        error = np.abs(exact.got - exact.value - exact.remainder)
        excess = np.where(np.isinf(exact.value), np.inf, error / self.limit(exact.value, sizes))
        # An exact value just past the largest float is not far from one just under it.
        decided = exact.decided & ~(np.isinf(exact.value) & (exact.got * np.sign(exact.value) > 1e308))
        excess = np.where(asked & decided & ~np.isnan(excess), excess, 0.0)

        unstable, unsettled = self.unstable(points, exact, error, (excess > 1) & ~self.declared, ledger)
        verdicts.inaccurate[:paid] = np.where(self.declared, excess > 1, unstable)
        verdicts.provisional[:paid] = (excess > self._policy.marginal_error) & (excess <= 1) & ~self.declared
        verdicts.unjudged[:paid] = ((asked & ~decided) | unsettled).any(axis=1)
        verdicts.exact[:paid] = np.where(decided, exact.value, np.nan)
        is_compared = asked & decided & (self._policy.estimate_safety * doubts > 1) & np.isfinite(doubts)
        self._compared += is_compared.sum(axis=0)
        self._most_doubtful = np.maximum(self._most_doubtful, np.where(is_compared, doubts, 0.0).max(axis=0))

    def unstable(
        self, points: Floats, exact: ExactRuns, error: Floats, suspect: Bools, ledger: Ledger
    ) -> tuple[Bools, Bools]:
        """Which errors the problem's own conditioning does not explain, and which could not be settled."""
        suspect = suspect.copy()
        unsettled = np.zeros_like(suspect)
        effect = np.zeros_like(error)
        for group in self._moved:
            rows = np.flatnonzero(suspect.any(axis=1))
            unpaid = rows[ledger.exact_runs_left(0, overdraw=True) :]
            unsettled[unpaid] |= suspect[unpaid]
            suspect[unpaid] = False
            if not len(rows := rows[: len(rows) - len(unpaid)]):
                break
            shifts = np.zeros((len(rows), len(self._inputs)))
            for index in group:
                shifts[:, index] = self._last_place(index, points[rows, index])
            # Half the way, since the next float may be a pole or a 0/0.
            moved = ledger.execute_exactly(points[rows], shifts / 2)
            change = 2 * self.moduli((moved.value - exact.value[rows]) + (moved.remainder - exact.remainder[rows]))
            effect[rows] += np.where(np.isinf(exact.value[rows]), 0.0, change * len(group) ** 0.5)
            unsettled[rows] |= suspect[rows] & ~moved.decided
            suspect[rows] &= moved.decided & (error[rows] > self._policy.conditioning_factor * effect[rows])
        return suspect, unsettled

    def _last_place(self, index: int, values: Floats) -> Floats:
        """One unit in the last place, pointing into the range so that the move stays inside the model's domain."""
        spec = self._inputs[index]
        size = spacings(values + spec.zero_offset, self._format)
        return np.where(values >= spec.hi, -size, size)


def _mask(count: int, chosen: Iterable[int]) -> Bools:
    mask = np.zeros(count, bool)
    mask[list(chosen)] = True
    return mask


def _with_constants_moved(model: Model) -> Model:
    """Each rounded constant moves by 8 to 24 units in its last place, so that the moves of two seldom cancel."""
    build, decisions = Builder(model.precision, model.units), Decisions(model)

    def write(instruction: Instruction) -> None:
        if isinstance(instruction, Constant) and (
            last_place := decisions.last_place_of_constant(float(instruction.value))
        ):
            units = 8 + hash(abs(instruction.value)) % 17
            instruction = replace(
                instruction, value=instruction.value - math.copysign(units * last_place, instruction.value)
            )
        build.block.append(instruction)

    build.rewrite(model.body, write)
    return build.finish(model)

"""Single points at the places where formulas break: near zero, far out, at the other sign, and where two values meet.

A campaign spreads its points over a box, and in a box that holds all these places nearly every point is absurd. So the
probes start from one ordinary call and move one or two inputs at a time, through numbers that a person might type. The
box is then grown just enough to hold the failures that matter, and the campaign confirms and explains them.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from aporia.analysis.poles import ExactFormula
from aporia.evidence.accuracy import AccuracyJudge
from aporia.evidence.ledger import Instruments, Ledger
from aporia.evidence.policy import POLICIES
from aporia.execute.executor import Bools, Floats, Ints, Runs
from aporia.findings.model_text import right_digits
from aporia.frontends.seam import Corner
from aporia.records import record
from aporia.scan.merit import LIMIT, Extremes, Merit, is_glaring
from aporia.scan.places import along_lines, base_of, in_pairs, scattered, special_arrays
from aporia.scan.ranges import Guess
from aporia.scan.removable import limit_at, step_sizes
from aporia.scan.roots import beside_roots
from aporia.scan.runner import Runner, is_iteration

# The exact reference is asked about so many probes at a time, in order of merit, and so many times.
_BATCH, _BATCHES = 8, 6
# So many failures are tested for whether the function works a step of this share to either side.
_MOST_ISOLATED, _TO_NEIGHBOUR = 256, 1e-3
# A failure that costs more than this is not worth even a line among the spared losses.
_MOST_COST = 6 * LIMIT


@record
class Failure:
    point: Corner
    cost: float  # see `merit`
    error: int  # index into `Model.errors`, or -1
    result: int
    got: float
    exact: float  # NaN for a mistake in the code
    limit: tuple[float, ...] = ()  # of each result, if the formula has no value there but tends to one


class Prober:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._model = runner, runner.model
        self.tried = np.zeros((0, len(runner.model.inputs)))
        self.steps = 0.0  # of the runs that work, on average
        self.without_value: tuple[Floats, Ints] = self.tried, np.zeros(0, np.int64)  # with what each raises

    def merit(self, guesses: Sequence[Guess]) -> Merit:
        usual = self._runner.run(base_of(guesses)[None])
        return Merit(guesses, usual.results[0].tolist(), Extremes.of(self._model, guesses))

    def failures(self, guesses: Sequence[Guess], merit: Merit) -> list[Failure]:
        """Those that rounding or a mistake in the code causes, the one most worth a report first."""
        lines = list(along_lines(guesses, list(self._runner.lines(guesses))))
        others = in_pairs(guesses), scattered(guesses), special_arrays(guesses)
        points = np.vstack([*lines, *others, *beside_roots(self._runner, guesses, lines)])
        points = np.unique(self._runner.stored(points), axis=0)
        self.tried = points = points[merit.oddness(points, True) <= _MOST_COST]
        runs = self._runner.run(points)
        works = self._runner.works(runs)
        self.steps = float(runs.steps[works].sum() / max(works.sum(), 1))
        has_failed = ~works & self._runner.has_ended(runs) & ~self._runner.is_gap[runs.raised]
        self.without_value = points[has_failed], runs.raised[has_failed]
        losses = list(self._losses(points, runs, merit))
        removable = self._removable(points, runs, guesses, merit)
        # Digits are lost beside most quotients 0/0 that have a limit, and that loss is then the fault to mend.
        if removable and not (removable.exact and any(each.cost <= LIMIT for each in losses)):
            losses.append(removable)
        return sorted([*self._mistakes(points, runs, merit), *losses], key=lambda each: each.cost)

    def failing_within(self, guesses: Sequence[Guess]) -> dict[int, Corner]:
        """One probe inside the ranges for each error, and under -1 one that is not finite."""
        points, raised = self.without_value
        lo, hi = np.array([(guess.lo, guess.hi) for guess in guesses]).T
        is_inside = ((lo <= points) & (points <= hi)).all(axis=1)
        errors, firsts = np.unique(raised[is_inside], return_index=True)
        return dict(zip(errors.tolist(), map(tuple, points[is_inside][firsts].tolist()), strict=True))

    @cached_property
    def _formula(self) -> ExactFormula:
        return ExactFormula(self._model, self._runner.checkpoint)

    def _mistakes(self, points: Floats, runs: Runs, merit: Merit) -> Iterator[Failure]:
        """The most ordinary point for each exception that no range explains."""
        is_mistake = (self._runner.is_mistake & ~self._runner.is_refusal & ~self._runner.is_gap)[runs.raised]
        costs = merit.oddness(points, True)
        for error in np.unique(runs.raised[is_mistake]).tolist():
            row = np.where(runs.raised == error, costs, np.inf).argmin()
            yield Failure(tuple(points[row].tolist()), float(costs[row]), error, 0, math.nan, math.nan)

    def _removable(self, points: Floats, runs: Runs, guesses: Sequence[Guess], merit: Merit) -> Failure | None:
        """The most ordinary point with no value at which the formula has a limit. The ends of a domain are left out."""
        has_failed = ~self._runner.works(runs) & self._runner.is_up_to_arithmetic(runs)
        lo, hi = np.array([guess.kind.limits for guess in guesses]).T
        is_open = has_failed & ((lo < points) & (points < hi)).all(axis=1)
        points, raised = points[is_open], runs.raised[is_open]
        if not len(points):
            return None
        costs = merit.removable_costs(points)
        rows = np.argsort(costs, kind="stable")[:_MOST_ISOLATED]
        # Most such points lie outside the function's domain, and so do their neighbours.
        steps = step_sizes(self._model, points[rows]) * np.random.default_rng(0).normal(size=len(guesses))
        beside = np.vstack([points[rows] + side * _TO_NEIGHBOUR * steps for side in (1, -1)])
        is_isolated = self._runner.works(self._runner.run(beside)).reshape(2, -1).all(axis=0)
        for row in rows[is_isolated & (costs[rows] <= LIMIT)][:_BATCH].tolist():
            point = points[row].tolist()
            limit = limit_at(self._formula, point)
            if limit is not None and not self._needs_the_base(points[row], merit.base):
                column, values, error = int(np.abs(limit).argmax()), tuple(limit.tolist()), int(raised[row])
                return Failure(tuple(point), float(costs[row]), error, column, math.nan, values[column], values)
        return None

    def _needs_the_base(self, point: Floats, base: Floats) -> bool:
        """Whether it has a limit only by luck of the inputs that were not moved, as a whole turn about no axis has."""
        other = point + np.where(point == base, _TO_NEIGHBOUR, 0.0) * step_sizes(self._model, point) * (point != 0)
        still_fails = not self._runner.works(self._runner.run(other[None]))[0]
        return still_fails and limit_at(self._formula, other.tolist()) is None

    def _losses(self, points: Floats, runs: Runs, merit: Merit) -> Iterator[Failure]:
        """Rounding estimates put the probes in order, and the exact reference judges the first few."""
        policy = POLICIES[self._model.precision]
        estimates = self._runner.format.unit * np.abs(runs.gauges[:, self._runner.instrumented.estimates])
        is_judged, has_value = self._runner.is_up_to_arithmetic(runs), self._runner.works(runs)
        shares = np.nan_to_num(np.where(estimates == 0, 0.0, estimates / np.abs(runs.results)), nan=1.0).clip(1e-17, 1)
        glares = is_glaring(np.nan_to_num(estimates, nan=np.inf), merit.usual_sizes).any(axis=1) | ~has_value
        digits = np.where(has_value, np.floor(-np.log10(shares.max(axis=1))), 0)
        may_overflow = self._runner.may_overflow[runs.raised]
        costs = merit.costs(points, digits, glares) + np.where(has_value, 0.0, merit.no_value(points, may_overflow))
        is_open = is_judged & (costs <= _MOST_COST) & (10.0**-digits > policy.relative_error)
        judge = AccuracyJudge(self._model, self._runner.flow, policy)
        # Most points with no value lie outside the function's domain, and must not crowd out the others.
        is_off_zero = ((points != 0) | (merit.base == 0)).all(axis=1)
        has_run_away = may_overflow & (runs.raised >= 0) & is_iteration(self._model)
        for group in (has_value, ~has_value & is_off_zero & ~has_run_away):
            rows = np.flatnonzero(is_open & group)
            if not len(rows):
                continue
            rows = _varied(rows[np.argsort(costs[rows], kind="stable")], points != merit.base, runs.raised)
            ledger = Ledger(Instruments(self._runner.executor, self._formula.reference), 10_000)
            for start in range(0, min(len(rows), _BATCH * _BATCHES), _BATCH):
                batch = rows[start : start + _BATCH]
                found = list(self._confirmed(points[batch], runs.raised[batch], judge, ledger, merit))
                yield from found
                later = costs[rows[start + _BATCH :]]
                if any(each.cost <= max(LIMIT, later.min(initial=0)) for each in found):
                    break

    def _confirmed(
        self, points: Floats, raised: Ints, judge: AccuracyJudge, ledger: Ledger, merit: Merit
    ) -> Iterator[Failure]:
        exact, policy = ledger.execute_exactly(points), POLICIES[self._model.precision]
        got = np.where(raised[:, None] >= 0, np.nan, exact.got)
        has_value = np.asarray(np.isfinite(got).all(axis=1))
        error = np.nan_to_num(np.abs(got - exact.value - exact.remainder), nan=np.inf, posinf=np.inf)
        size = np.abs(exact.value)
        is_judged = exact.decided & judge.judged & (size <= self._runner.format.largest)
        is_lost = is_judged & (error > policy.relative_error * size)
        # Zero has no digits to lose, and nor has a number that is too small to store.
        is_lost &= (size >= self._runner.format.smallest_normal) | ~np.isfinite(got)
        is_unstable, _ = judge.unstable(points, exact, error, is_lost & has_value[:, None], ledger)
        least = math.inf  # of the costs of those that leave no number
        for row in np.flatnonzero(np.where(has_value[:, None], is_unstable, is_lost).any(axis=1)).tolist():
            point, column = points[row].tolist(), int((is_unstable if has_value[row] else is_lost)[row].argmax())
            value, wanted = float(got[row, column]), float(exact.value[row, column])
            if has_value[row]:
                digits = right_digits(value, wanted, self._model.precision)
                cost = merit.of_loss(points[row, None], digits, float(error[row, column]), wanted, column)
            else:
                cost = merit.of_no_value(points[row, None], self._runner.may_overflow[raised[row]], wanted, column)
                # Each takes many exact runs to confirm, so it must be better than the last.
                if cost >= least or not self._formula.is_steady(point):
                    continue
                least = cost
            yield Failure(tuple(point), cost, int(raised[row]), column, value, wanted)


def _varied(rows: Ints, is_moved: Bools, raised: Ints) -> Ints:
    """Keeps their order, but for putting last all but the first few that move the same inputs and end alike."""
    counts: dict[tuple[bytes, int], int] = {}
    rounds = []
    for row in rows.tolist():
        key = is_moved[row].tobytes(), int(raised[row])
        counts[key] = counts.get(key, 0) + 1
        rounds.append(counts[key] // _BATCH)
    return rows[np.argsort(rounds, kind="stable")]

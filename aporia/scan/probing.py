"""Single points at the places where formulas break: near zero, far out, at the other sign, and where two values meet.

A campaign spreads its points over a box, and in a box that holds all these places nearly every point is absurd. So the
probes start from one ordinary call and move one or two inputs at a time, through numbers that a person might type. The
box is then grown just enough to hold the failures that matter, and the campaign confirms and explains them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from aporia.analysis.poles import ExactFormula
from aporia.analysis.real.arms import with_pass_limit
from aporia.evidence.accuracy import AccuracyJudge
from aporia.evidence.instrument import instrument
from aporia.evidence.ledger import Instruments, Ledger
from aporia.evidence.margins import MarginKind
from aporia.evidence.policy import POLICIES
from aporia.execute.executor import Bools, Checkpoint, Flag, Floats, Ints, Runs
from aporia.execute.floats.batch import BatchExecutor
from aporia.findings.model_text import right_digits
from aporia.frontends.python.guest.meanings import Kind
from aporia.frontends.real import NO_RESULT, NOT_LIFTED
from aporia.frontends.seam import Corner
from aporia.ir import model as ir
from aporia.ir.dataflow import Dataflow
from aporia.ir.formats import FORMATS
from aporia.records import record
from aporia.scan.merit import LIMIT, NEAR_ONE, Extremes, Merit, is_glaring, is_short
from aporia.scan.places import along_lines, base_of, in_pairs, scattered, special_arrays, spread
from aporia.scan.ranges import Guess
from aporia.scan.removable import limit_at, step_sizes
from aporia.source.spans import NOWHERE

_DECADES = (*range(-17, 0), *range(1, 18))
_COUNTS = (0, 1, 2, 3, 4, 5, 10, 20, 30, 50, 100, 200, 500, 1000)
# So many random points are tried in search of one at which the function works.
_TRIED_AT_RANDOM = 1024
# A probe whose loop makes this many passes is given up.
_MOST_PASSES = 400
# A bracket is cut into so many parts, so many times, and then interpolated. That leaves an error near the last digit.
_PARTS, _CUTS, _MOST_ROOTS = 16, 3, 24
_BESIDE_ROOT = (-3, -2, -1, 0, 1, 2, 3)  # in floats
# The exact reference is asked about so many probes at a time, in order of merit, and so many times.
_BATCH, _BATCHES = 8, 6
# So many failures are tested for whether the function works a step of this share to either side.
_MOST_ISOLATED, _TO_NEIGHBOUR = 256, 1e-3
# A failure that costs more than this is not worth even a line among the spared losses.
_MOST_COST = 6 * LIMIT
# A comparison with a constant within this factor of the ordinary range draws the range over it.
_NEARBY = 100
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_GUARD = "its own tests"
# What is raised for a number out of range. Any other exception may be a mistake in the code.
RANGE_ERRORS = ("ZeroDivisionError", "ValueError", "OverflowError", "FloatingPointError", "ComplexResult")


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
    """`model` is the function as it was lifted. Its own ranges are not used."""

    def __init__(self, model: ir.Model, checkpoint: Checkpoint) -> None:
        format = FORMATS[model.precision]
        inputs = tuple(replace(spec, lo=-format.largest, hi=format.largest, log=False) for spec in model.inputs)
        model = replace(model, inputs=inputs)
        self._model = with_pass_limit(model, _MOST_PASSES) if model.loops else model
        self._checkpoint, self._format, self._flow = checkpoint, format, Dataflow(self._model)
        self._instrumented = instrument(self._model, ranks=False)
        self._executor = BatchExecutor(self._instrumented.model, checkpoint)
        # One more of each, for the index -1 of a run that raises nothing.
        self._is_refusal = np.array([*map(is_refusal, model.errors), False])
        self._is_gap = np.array([*(each.exception == NOT_LIFTED for each in model.errors), False])
        self._is_mistake = np.array([*(each.exception not in RANGE_ERRORS for each in model.errors), False])
        self._may_overflow = np.array([*(each.exception == "OverflowError" for each in model.errors), True])
        self.tried = np.zeros((0, len(inputs)))
        self.steps = 0.0  # of the runs that work, on average
        self.without_value: tuple[Floats, Ints] = self.tried, np.zeros(0, np.int64)  # with what each raises

    def working(self, guesses: list[Guess]) -> list[Guess] | None:
        """The guesses, with the most ordinary base at which the results are finite. None if none was found."""
        if self._works(self._run(base_of(guesses)[None]))[0]:
            return guesses
        random, lines = np.random.default_rng(0), list(self._lines(guesses))
        pools = [line[guess.oddness(line) <= LIMIT] for guess, line in zip(guesses, lines, strict=True)]
        points = np.column_stack([random.choice(pool, _TRIED_AT_RANDOM) for pool in pools])
        points = np.vstack([*along_lines(guesses, lines), scattered(guesses), points])
        # Zero is a special case, and gives no size to vary about.
        points = points[self._works(self._run(points)) & (points != 0).all(axis=1)]
        if not len(points):
            return None
        best = points[Merit(guesses, []).oddness(points, False).argmin()].tolist()
        return [guess.moved_to(value) for guess, value in zip(guesses, best, strict=True)]

    def guarded(self, guesses: list[Guess]) -> list[Guess]:
        """With ranges that stop where the function refuses an input, and that reach the branches nearby."""
        quotients = (each for each in ir.walk(self._model.body) if getattr(each, "operator", "") == "div")
        divisors = {self._unscaled(ir.operands_of(each)[1]) for each in quotients}
        guesses = [
            replace(guess, is_divisor=index in divisors, thresholds=tuple(self._thresholds[index]))
            for index, guess in enumerate(guesses)
        ]
        lines, fitted = list(self._lines(guesses)), []
        if not any(self._thresholds):
            return guesses
        refused = self._is_refusal[self._run(np.vstack(list(along_lines(guesses, lines)))).raised]
        by_line = np.split(refused, np.cumsum([len(line) for line in lines]))
        for index, (guess, line, is_refused) in enumerate(zip(guesses, lines, by_line, strict=False)):
            for threshold in self._thresholds[index]:
                guess = _past_threshold(guess, threshold, line, is_refused)
            fitted.append(self._as_switch(index, guess) or guess)
        return fitted

    def _unscaled(self, register: ir.Register) -> ir.Register:
        """`a`, for `2 * a`."""
        product = self._flow.operation(register)
        if product is None or product.operator != "mul":
            return register
        varying = [each for each in product.operands if self._flow.constant(each) is None]
        return self._unscaled(varying[0]) if len(varying) == 1 else register

    def _as_switch(self, index: int, guess: Guess) -> Guess | None:
        """An input that is only ever tested for a few whole values chooses a method, and takes no others."""
        values = [*self._thresholds[index], guess.base]
        readers = [each for each in ir.walk(self._model.body) if index in ir.operands_of(each)]
        if any(getattr(each, "operator", "") not in ("eq", "ne") for each in readers) or len(values) < 2:
            return None
        if (
            guess.unit
            or any(value % 1 for value in values)
            or any(each.register == index for each in self._model.results)
        ):
            return None
        lo, hi = min(values), max(values)
        kind = Kind("a switch", (lo, hi))
        return replace(guess, kind=kind, lo=lo, hi=hi, is_whole=True, reason=kind.name, choices=tuple(values))

    def merit(self, guesses: Sequence[Guess]) -> Merit:
        usual = self._run(base_of(guesses)[None])
        return Merit(guesses, usual.results[0].tolist(), Extremes.of(self._model, guesses))

    def failures(self, guesses: Sequence[Guess], merit: Merit) -> list[Failure]:
        """Those that rounding or a mistake in the code causes, the one most worth a report first."""
        lines = list(along_lines(guesses, list(self._lines(guesses))))
        others = in_pairs(guesses), scattered(guesses), special_arrays(guesses)
        points = np.vstack([*lines, *others, *self._beside_roots(guesses, lines)])
        points = np.unique(self._stored(points), axis=0)
        self.tried = points = points[merit.oddness(points, True) <= _MOST_COST]
        runs = self._run(points)
        works = self._works(runs)
        self.steps = float(runs.steps[works].sum() / max(works.sum(), 1))
        has_failed = ~works & self._has_ended(runs) & ~self._is_gap[runs.raised]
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

    def _run(self, points: Floats) -> Runs:
        return self._executor.execute(self._stored(points))

    def _stored(self, points: Floats) -> Floats:
        return points if self._model.precision == "f64" else np.vectorize(self._format.round, otypes=[float])(points)

    def _has_ended(self, runs: Runs) -> Bools:
        return np.asarray((runs.passes.max(axis=1, initial=0) < _MOST_PASSES) & (runs.flags & Flag.STEP_LIMIT == 0))

    def _works(self, runs: Runs) -> Bools:
        return np.asarray((runs.raised < 0) & np.isfinite(runs.results).all(axis=1))

    @cached_property
    def _formula(self) -> ExactFormula:
        return ExactFormula(self._model, self._checkpoint)

    @cached_property
    def _thresholds(self) -> list[list[float]]:
        """For each input, the constants that the function compares it with."""
        # The tests that stand for Python's own errors, such as a division by zero, are not the author's.
        implied = {each.span for each in self._model.errors if not each.deliberate and each.exception != NOT_LIFTED}
        implied.add(NOWHERE)
        found = [set[float]() for _ in self._model.inputs]
        for test in ir.walk(self._model.body):
            if isinstance(test, ir.Operation) and test.operator in _COMPARISONS and test.span not in implied:
                constants = [each for each in map(self._flow.constant, test.operands) if each is not None]
                for index in (each for each in test.operands if each < len(found)):
                    found[index].update(filter(math.isfinite, constants))
        return [sorted(each)[:16] for each in found]

    def _lines(self, guesses: Sequence[Guess]) -> Iterator[Floats]:
        """For each input, the values that it is moved through, in order."""
        for index, guess in enumerate(guesses):
            thresholds = self._thresholds[index]
            values = [guess.base, *guess.seen[:32], *_COUNTS, *spread(guess, np.linspace(0, 1, 9))]
            values += [each * factor for each in thresholds for factor in (0.5, 0.9, 1, 1.1, 2)]
            if not guess.is_whole:
                scale = 10.0 ** round(math.log10(abs(guess.base) or 1))
                sizes = [float(f"{scale * 10.0**decade:.0e}") for decade in _DECADES] + [0.5, 20, 40, 750]
                values += [sign * size for size in (*sizes, *_COUNTS) for sign in (1, -1)]
                values += [*NEAR_ONE, *(other.base for other in guesses)]
                ends = [each for each in guess.kind.limits if 0 < abs(each) < math.inf]
                values += [end * (1 - 10.0**-digits) for end in ends for digits in (*range(2, 16), math.inf)]
            line = np.unique(np.round(values) if guess.is_whole else [float(f"{each:.15g}") for each in values])
            yield np.union1d(line[np.isfinite(guess.oddness(line))], [guess.base])

    def _beside_roots(self, guesses: Sequence[Guess], lines: Sequence[Floats]) -> Iterator[Floats]:
        """The floats around each place on a line where a divisor, or the gap at a comparison, passes through zero."""
        margins = enumerate(self._instrumented.margins)
        columns = [column for column, margin in margins if margin.kind in (MarginKind.POLE, MarginKind.SEAM)]
        brackets = []
        runs = self._run(np.vstack(lines))
        by_line = np.split(runs.gauges[:, columns], np.cumsum([len(line) for line in lines]))
        for axis, (guess, points, gauges) in enumerate(zip(guesses, lines, by_line, strict=False)):
            # A margin is infinite where a run did not reach it, which may be just at the root.
            for column in range(0 if guess.is_whole else len(columns)):
                rows = np.flatnonzero(np.isfinite(gauges[:, column]) & (gauges[:, column] != 0))
                signs, values = np.sign(gauges[rows, column]), points[rows, axis]
                for at in np.flatnonzero((signs[:-1] != signs[1:]) & (values[:-1] * values[1:] > 0)).tolist():
                    oddness = float(guess.oddness(values[at : at + 2]).min())
                    brackets.append((oddness, axis, columns[column], values[at], values[at + 1]))
                # An equality has no sign: `ratio == 1` only touches zero.
                for value in points[gauges[:, column] == 0, axis][:2].tolist():
                    yield self._beside(guesses, axis, value)
        if brackets := [each for each in sorted(brackets) if each[0] <= LIMIT][:_MOST_ROOTS]:
            _, axes, gauged, lo, hi = map(np.array, zip(*brackets, strict=True))
            for axis, root in zip(axes.tolist(), self._roots(base_of(guesses), axes, gauged, lo, hi), strict=True):
                yield self._beside(guesses, axis, root)

    def _beside(self, guesses: Sequence[Guess], axis: int, root: float) -> Floats:
        typed = float(f"{root:.4g}")
        root = typed if is_short(root, 1e-9) else root
        points = np.tile(base_of(guesses), (len(_BESIDE_ROOT), 1))
        points[:, axis] = root + self._format.spacing(root) * np.array(_BESIDE_ROOT)
        return points if root else points[:0]

    def _roots(self, base: Floats, axes: Ints, columns: Ints, lo: Floats, hi: Floats) -> list[float]:
        """One in each bracket, for the gauge of that column along that axis."""
        each, shares = np.arange(len(axes)), np.linspace(0, 1, _PARTS + 1)
        for _ in range(_CUTS + 1):
            values = lo[:, None] + (hi - lo)[:, None] * shares
            points = np.tile(base, (len(axes), len(shares), 1))
            points[each, :, axes] = values
            gauges = self._run(points.reshape(-1, len(base))).gauges.reshape(len(axes), len(shares), -1)[
                each, :, columns
            ]
            first = (np.sign(gauges) != np.sign(gauges[:, :1])).argmax(axis=1).clip(1)
            lo, hi, below, above = (
                values[each, first - 1],
                values[each, first],
                gauges[each, first - 1],
                gauges[each, first],
            )
        share = np.nan_to_num(below / (below - above), nan=1.0).clip(0, 1)
        return list(np.where(np.isfinite(above), lo + (hi - lo) * share, hi).tolist())

    def _mistakes(self, points: Floats, runs: Runs, merit: Merit) -> Iterator[Failure]:
        """The most ordinary point for each exception that no range explains."""
        is_mistake = (self._is_mistake & ~self._is_refusal & ~self._is_gap)[runs.raised]
        costs = merit.oddness(points, True)
        for error in np.unique(runs.raised[is_mistake]).tolist():
            row = np.where(runs.raised == error, costs, np.inf).argmin()
            yield Failure(tuple(points[row].tolist()), float(costs[row]), error, 0, math.nan, math.nan)

    def _removable(self, points: Floats, runs: Runs, guesses: Sequence[Guess], merit: Merit) -> Failure | None:
        """The most ordinary point with no value at which the formula has a limit. The ends of a domain are left out."""
        has_other_cause = (self._is_refusal | self._is_gap | self._is_mistake)[runs.raised] | ~self._has_ended(runs)
        lo, hi = np.array([guess.kind.limits for guess in guesses]).T
        is_open = ~self._works(runs) & ~has_other_cause & ((lo < points) & (points < hi)).all(axis=1)
        points, raised = points[is_open], runs.raised[is_open]
        if not len(points):
            return None
        costs = merit.removable_costs(points)
        rows = np.argsort(costs, kind="stable")[:_MOST_ISOLATED]
        # Most such points lie outside the function's domain, and so do their neighbours.
        steps = step_sizes(self._model, points[rows]) * np.random.default_rng(0).normal(size=len(guesses))
        beside = np.vstack([points[rows] + side * _TO_NEIGHBOUR * steps for side in (1, -1)])
        is_isolated = self._works(self._run(beside)).reshape(2, -1).all(axis=0)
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
        still_fails = not self._works(self._run(other[None]))[0]
        return still_fails and limit_at(self._formula, other.tolist()) is None

    def _losses(self, points: Floats, runs: Runs, merit: Merit) -> Iterator[Failure]:
        """Rounding estimates put the probes in order, and the exact reference judges the first few."""
        policy = POLICIES[self._model.precision]
        estimates = self._format.unit * np.abs(runs.gauges[:, self._instrumented.estimates])
        is_judged = self._has_ended(runs) & ~(self._is_refusal | self._is_gap | self._is_mistake)[runs.raised]
        has_value = self._works(runs)
        shares = np.nan_to_num(np.where(estimates == 0, 0.0, estimates / np.abs(runs.results)), nan=1.0).clip(1e-17, 1)
        glares = is_glaring(np.nan_to_num(estimates, nan=np.inf), merit.usual_sizes).any(axis=1) | ~has_value
        digits = np.where(has_value, np.floor(-np.log10(shares.max(axis=1))), 0)
        costs = merit.costs(points, digits, glares) + np.where(
            has_value, 0.0, merit.no_value(points, self._may_overflow[runs.raised])
        )
        is_open = is_judged & (costs <= _MOST_COST) & (10.0**-digits > policy.relative_error)
        judge = AccuracyJudge(self._model, self._flow, policy)
        # Most points with no value lie outside the function's domain, and must not crowd out the others.
        is_off_zero = ((points != 0) | (merit.base == 0)).all(axis=1)
        has_run_away = self._may_overflow[runs.raised] & (runs.raised >= 0) & is_iteration(self._model)
        for group in (has_value, ~has_value & is_off_zero & ~has_run_away):
            rows = np.flatnonzero(is_open & group)
            if not len(rows):
                continue
            rows = _varied(rows[np.argsort(costs[rows], kind="stable")], points != merit.base, runs.raised)
            ledger = Ledger(Instruments(self._executor, self._formula.reference), 10_000)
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
        is_lost = exact.decided & judge.judged & (size <= self._format.largest) & (error > policy.relative_error * size)
        # Zero has no digits to lose, and nor has a number that is too small to store.
        is_lost &= (size >= self._format.smallest_normal) | ~np.isfinite(got)
        is_unstable, _ = judge.unstable(points, exact, error, is_lost & has_value[:, None], ledger)
        least = math.inf  # of the costs of those that leave no number
        for row in np.flatnonzero(np.where(has_value[:, None], is_unstable, is_lost).any(axis=1)).tolist():
            point, column = points[row].tolist(), int((is_unstable if has_value[row] else is_lost)[row].argmax())
            value, wanted = float(got[row, column]), float(exact.value[row, column])
            if has_value[row]:
                digits = right_digits(value, wanted, self._model.precision)
                cost = merit.of_loss(points[row, None], digits, float(error[row, column]), wanted, column)
            else:
                cost = merit.of_no_value(points[row, None], self._may_overflow[raised[row]], wanted, column)
                # Each takes many exact runs to confirm, so it must be better than the last.
                if cost >= least or not self._formula.is_steady(point):
                    continue
                least = cost
            yield Failure(tuple(point), cost, int(raised[row]), column, value, wanted)


def is_refusal(error: ir.Error) -> bool:
    """Whether the author has chosen to give no number there. An exact run that went on would have none to give."""
    return error.deliberate or error.exception == NO_RESULT


def is_iteration(model: ir.Model) -> bool:
    """One that overflows has run away. Its exact result means nothing, as its own test would have given up."""
    return any(loop.test is not None for loop in model.loops)


def _past_threshold(guess: Guess, threshold: float, line: Floats, is_refused: Bools) -> Guess:
    """`is_refused` at each value of the line."""
    is_refused_there = is_refused[line == threshold].any()
    if threshold == 0 and not is_refused_there:
        guess = replace(guess, kind=replace(guess.kind, may_vanish=True))
    least, most = guess.sizes
    is_nearby = threshold * guess.base > 0 and least / _NEARBY <= abs(threshold) <= most * _NEARBY
    past = threshold * (1.1 if abs(threshold) > abs(guess.base) else 0.9)
    if is_nearby and not guess.kind.usual and guess.oddness(np.array([past]))[0] < LIMIT:
        guess = guess.reaching(past, _GUARD)
    for side in (1, -1):
        beyond = is_refused[side * line > side * threshold]
        if side * guess.base <= side * threshold and len(beyond) and beyond.all():
            guess = guess.within((-math.inf, threshold) if side > 0 else (threshold, math.inf), _GUARD)
    if is_refused_there and threshold in (guess.lo, guess.hi):
        step = 1 if guess.is_whole else 10.0 ** math.floor(math.log10(abs(guess.base - threshold) or 1) - 2)
        if threshold == guess.lo:
            return replace(guess, lo=float(f"{threshold + step:.12g}"))
        return replace(guess, hi=float(f"{threshold - step:.12g}"))
    return guess


def _varied(rows: Ints, is_moved: Bools, raised: Ints) -> Ints:
    """Keeps their order, but for putting last all but the first few that move the same inputs and end alike."""
    counts: dict[tuple[bytes, int], int] = {}
    rounds = []
    for row in rows.tolist():
        key = is_moved[row].tobytes(), int(raised[row])
        counts[key] = counts.get(key, 0) + 1
        rounds.append(counts[key] // _BATCH)
    return rows[np.argsort(rounds, kind="stable")]

"""Following one margin downhill.

The search knows where it wants a margin to go: to zero. So each step is Newton's step to zero along the measured
gradient, which lands on the rim of a well with straight sides at once, and twice that step lands in the middle of
a round one. Where neither does, the minimum on that line is sought as a parabola, a V and a pole at once.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from aporia.evidence.margins import MarginKind
from aporia.evidence.observations import Point, Status
from aporia.execute.executor import Floats, Ints
from aporia.search import tuning
from aporia.search.lines import find_zero
from aporia.search.state import Search
from aporia.search.tasks import Steps, moved


class Descent:
    def __init__(self, search: Search, column: int, start: int, lo: Sequence[float], hi: Sequence[float]) -> None:
        self._search, self._column, self._lo, self._hi = search, column, lo, hi
        margin = search.judges.margins[column]
        self._kind, self._causes = margin.kind, search.judges.causes_behind[column]
        self._axes = [index for index in margin.inputs if lo[index] < hi[index]]
        if len(self._axes) > tuning.MOST_AXES:
            is_affordable = len(self._axes) <= tuning.FULL_SLOPE_SHARE * search.ledger.remaining
            is_unfound = margin.kind.fails_below_zero and not search.observations.witness_counts[self._causes].any()
            if not (is_affordable and is_unfound and start == search.lowest(column)):
                scalars = set(search.scalars)
                search.random.shuffle(self._axes)
                self._axes = sorted(self._axes, key=lambda index: index not in scalars)[: tuning.MOST_AXES]
        self._sign = -1.0 if margin.kind.two_sided and search.margin(start, column) < 0 else 1.0
        self._overshoot = tuning.ROUNDING_OVERSHOOT if margin.kind is MarginKind.ROUNDING else 0.0
        self._ignored = None if margin.kind is MarginKind.ASSUMPTION else Status.EXCLUDED
        self._crossed: int | None = None
        self.best = start
        self.witness: int | None = None
        self.start_height = self.height(start)

    def height(self, observation: int) -> float:
        """How far the margin is from where it is wanted; infinite if the observation tells nothing."""
        seen = self._search.observations
        value = self._sign * seen.table.margins.item(observation, self._column) + self._overshoot
        return math.inf if value != value or seen.status[observation] is self._ignored else value

    def run(self, steps: int, patience: int) -> Steps[None]:
        """Descend until something fails, the margin is zero, or progress stalls. A line gets `patience` rounds."""
        self._patience = patience
        stalls, is_smooth = 0, True
        for step in range(steps):
            height = self.height(self.best)
            if not 0 < height < math.inf or not self._axes:
                break
            if is_smooth and len(self._axes) > 1 and step >= (1 if self._search.width > 1 else len(self._axes)):
                targets = yield from self._bottom_of_bowl(height)
                if targets and not self._is_over():
                    self._note((yield targets))
                is_smooth = self.height(self.best) < height or step % tuning.CURVATURE_RETRY > 0
            if not self._is_over() and self.height(self.best) > tuning.GOOD_STEP * height:
                yield from self._step_by_gradient()
            gain = height - self.height(self.best)
            stalls = stalls + 1 if gain < tuning.STALLED * min(height, self.start_height - height) else 0
            if self._is_over() or not gain > 0 or stalls == 2:
                break
        if self._kind.fails_below_zero and not self._is_over() and self._may_sweep():
            height = self.height(self.best)
            yield from self._sweep()
            if self.height(self.best) < (1 - tuning.STALLED) * height:
                yield from self.run(steps, patience)
        if self._crossed is not None and self.witness is None:
            bracket = yield from find_zero(self._search, self.best, self._crossed, self._column, self._axes)
            if bracket:
                self._note([bracket.inner, bracket.outer])

    def centre(self) -> Steps[Point]:
        """Rounding flattens the floor of a valley. Its true middle is found from the walls."""
        targets = yield from self._bottom_of_bowl(self.height(self.best))
        return targets[0] if targets else self._search.observations.points[self.best]

    @property
    def reached_zero(self) -> bool:
        return self._crossed is not None or self.height(self.best) <= 0

    def _is_over(self) -> bool:
        if self._kind is MarginKind.ROUNDING and self._search.is_in_path(self.best):
            return True  # it would take dozens of rounds to reach a failure that is known
        return self.witness is not None or self.reached_zero

    def _note(self, ids: list[int]) -> list[float]:
        heights = [self.height(observation) for observation in ids]
        search, lowest = self._search, self.height(self.best)
        for observation, height in zip(ids, heights, strict=True):
            is_failure = search.failed(observation)
            if is_failure and (search.fails_by(observation, self._causes) or search.is_in_known_region(observation)):
                self.witness = observation if self.witness is None else self.witness
            elif height < 0 and self._kind.two_sided:
                self._crossed = observation
            elif height < lowest:
                self.best, lowest = observation, height
        return heights

    def _place(self, point: Point) -> list[float]:
        axes = self._search.space.axes
        return [axes[index].fraction(self._lo[index], self._hi[index], point[index]) for index in self._axes]

    def _placed(self, origin: Point, fractions: list[tuple[int, float]]) -> Point:
        point, axes = list(origin), self._search.space.axes
        for index, fraction in fractions:
            inside = 0 if fraction < 0 else 1 if fraction > 1 else fraction
            point[index] = axes[index].between(self._lo[index], self._hi[index], inside)
        return tuple(point)

    def _may_sweep(self) -> bool:
        """Only the lowest point of all is worth it, and only until the margin has led to a failure."""
        search = self._search
        is_affordable = 1 < len(self._axes) <= tuning.SWEEP_SHARE * search.ledger.remaining
        if not is_affordable or search.observations.witness_counts[self._causes].any():
            return False
        lowest = search.lowest(self._column)
        return lowest is not None and self.height(self.best) <= (1 + tuning.STALLED) * self.height(lowest) < math.inf

    def _sweep(self) -> Steps[None]:
        """Move each input alone to its ends and to places between, then make the good moves together, best first.

        A sum of terms has a valley in each of them, and no gradient leads from one valley to the next.
        """
        search, height = self._search, self.height(self.best)
        point, draw = search.observations.points[self.best], search.random.random
        moves = [
            (index, search.space.axes[index].between(self._lo[index], self._hi[index], fraction))
            for index in self._axes
            for fraction in (0.0, draw() / 2, (1 + draw()) / 2, 1.0)
        ]
        heights = self._note((yield [moved(point, *move) for move in moves]))
        best = {move[0]: (there, move) for there, move in sorted(zip(heights, moves, strict=True), reverse=True)}
        combined = [point := moved(point, *move) for there, move in sorted(best.values()) if there < height]
        if len(combined) > 1 and not self._is_over():
            self._note((yield combined[1:]))

    def _step_by_gradient(self) -> Steps[None]:
        origin, height = self._search.observations.points[self.best], self.height(self.best)
        place = self._place(origin)
        gradient = yield from self._gradient(origin, place, height)
        if not self._is_over() and (steepest := max(map(abs, gradient))):
            direction = [-slope / steepest for slope in gradient]
            fall = -sum(map(operator.mul, direction, gradient))
            yield from self._line_search(origin, place, direction, height, fall)

    def _bottom_of_bowl(self, height: float) -> Steps[list[Point]]:
        """By the measured curvature, and a point on the way. Gradient steps zigzag, and miss its floor."""
        axes, origin = self._search.space.axes, self._search.observations.points[self.best]
        reach = 10 ** (-tuning.CURVATURE_DIGITS * self._search.digits)
        places = zip(self._axes, self._place(origin), strict=True)
        free = [(index, place) for index, place in places if reach < place < 1 - reach and not axes[index].discrete]
        count = len(free)
        affordable = min(tuning.CURVATURE_SHARE * self._search.ledger.budget, tuning.CURVATURE_PROBES)
        if not 0 < 2 * count + math.comb(count, 2) <= affordable:
            return []

        def point_at(offsets: Floats) -> Point:
            moves = zip(free, offsets.tolist(), strict=True)
            return self._placed(origin, [(index, place + offset) for (index, place), offset in moves if offset])

        rows, columns, moves = _curvature_design(count)
        probes = reach * moves
        rises = np.array(self._note((yield [point_at(offsets) for offsets in probes]))) - height
        if not np.isfinite(rises).all():
            return []
        ahead, behind = rises[:count], rises[count : 2 * count]
        curvature = np.diag(ahead + behind)
        curvature[rows, columns] = curvature[columns, rows] = rises[2 * count :] - ahead[rows] - ahead[columns]
        sizes, directions = np.linalg.eigh(curvature)
        # Along the floor of a valley there is no curvature to divide by, and nothing to gain.
        is_curved = sizes > tuning.FLAT_CURVATURE * np.abs(sizes).max()
        along = directions[:, is_curved].T @ (ahead - behind) / 2
        jump = -reach * directions[:, is_curved] @ (along / sizes[is_curved])
        return [point_at(jump), point_at(jump / tuning.LONGER)] if jump.any() else []

    def _gradient(self, origin: Point, place: list[float], height: float) -> Steps[list[float]]:
        """By finite differences, without the parts that point out of the box."""
        probes, runs = [], []
        for index, fraction in zip(self._axes, place, strict=True):
            axis, lo, hi = self._search.space.axes[index], self._lo[index], self._hi[index]
            side = -1 if fraction > 0.5 else 1
            value = axis.between(lo, hi, fraction + side * 10 ** (-tuning.SLOPE_DIGITS * self._search.digits))
            value = value if (value - origin[index]) * side > 0 else axis.step(origin[index], side)
            probes.append(moved(origin, index, value))
            runs.append(axis.fraction(lo, hi, value) - fraction)
        heights = self._note((yield probes))
        slopes = [(there - height) / run if run else 0.0 for there, run in zip(heights, runs, strict=True)]
        return [
            slope if math.isfinite(slope) and (fraction > 0 if slope > 0 else fraction < 1) else 0.0
            for slope, fraction in zip(slopes, place, strict=True)
        ]

    def _line_search(
        self, origin: Point, place: list[float], direction: list[float], height: float, fall: float
    ) -> Steps[None]:
        moves = [move for move in zip(self._axes, place, direction, strict=True) if move[2]]

        def point_at(length: float) -> Point:
            return self._placed(origin, [(index, fraction + length * pace) for index, fraction, pace in moves])

        longest = max((1 - fraction if pace > 0 else fraction) / abs(pace) for _, fraction, pace in moves)
        newton = height / fall if fall > 0 else math.inf
        if 0 < newton < longest:  # it is 0 where the gradient overflows
            # The first wins a tie, so a wide well is entered well past its rim, where it is easier to measure.
            lengths = list(dict.fromkeys(min(newton * factor, longest) for factor in tuning.NEWTON_FACTORS))
        else:
            lengths = [min(longest, 1) * tuning.SHORTER[0], longest]
        rounds = 2 * self._patience if len(self._axes) == 1 else self._patience
        yield from self._refine(point_at, lengths, longest, height, rounds)

    def _refine(
        self, point_at: Callable[[float], Point], lengths: list[float], longest: float, height: float, rounds: int
    ) -> Steps[None]:
        trials, lowest = {0.0: height}, height
        for _ in range(rounds):
            trials.update(zip(lengths, self._note((yield [point_at(length) for length in lengths])), strict=True))
            gain, lowest = lowest - min(trials.values()), min(trials.values())
            has_stalled = lowest < height and gain < tuning.STALLED * min(lowest, height - lowest)
            if self._is_over() or has_stalled or lowest < tuning.GOOD_STEP * height:
                return
            if not (lengths := [length for length in _next_lengths(trials, longest) if length not in trials]):
                return


@cache
def _curvature_design(count: int) -> tuple[Ints, Ints, Floats]:
    """Each pair of axes; and a step up each axis, a step down each, and a step up each pair."""
    steps, (rows, columns) = np.eye(count), np.triu_indices(count, 1)
    return rows, columns, np.concatenate([steps, -steps, steps[rows] + steps[columns]])


def _next_lengths(trials: dict[float, float], longest: float) -> list[float]:
    lengths = sorted(trials)
    best = min(range(len(lengths)), key=lambda position: trials[lengths[position]])
    if best == 0:
        return [lengths[1] * share for share in tuning.SHORTER]
    if best == len(lengths) - 1:
        return [min(tuning.LONGER * lengths[best], longest)]
    left, middle, right = lengths[best - 1 : best + 2]
    before, after = middle - left, right - middle
    rise_before, rise_after = trials[left] - trials[middle], trials[right] - trials[middle]
    if not (0 < rise_before < math.inf and 0 < rise_after < math.inf):
        return [middle - before / 2, middle + after / 2] if rise_after else []
    slope_before, slope_after = rise_before / before, rise_after / after
    if not 0 < slope_before + slope_after < math.inf:
        return []
    parabola = (slope_before * after - slope_after * before) / (2 * (slope_before + slope_after))
    vee = (after - rise_after / slope_before if slope_before > slope_after else rise_before / slope_after - before) / 2
    if rise_before >= rise_after:
        pole = _pole(before, after, rise_before / rise_after)
    else:
        pole = -_pole(after, before, rise_after / rise_before)
    return sorted({middle + offset for offset in (parabola, vee, pole) if -before < offset < after})


def _pole(behind: float, ahead: float, ratio: float) -> float:
    """Where c is, past the lowest of three points on `top - a / |x - c|`, from the ratio of the two rises."""
    linear = ahead - 2 * behind + behind / ratio
    return (linear + math.sqrt(linear * linear + 8 * behind * ahead * (1 - 1 / ratio))) / 4

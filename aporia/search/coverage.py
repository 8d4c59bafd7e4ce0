"""The coverage family: points spread over the domain, and the places where formulas tend to break."""

import itertools
import math
import sys
from bisect import bisect
from collections.abc import Callable

import numpy as np

from aporia.atlas.tree import Proof
from aporia.evidence.observations import Point
from aporia.evidence.space import Axis
from aporia.execute.executor import Floats
from aporia.ir.elements import arrays_among
from aporia.search import tuning
from aporia.search.state import Search
from aporia.search.tasks import Task, moved

_SPECIAL_KINDS, _SPECIAL_TOTALS = list(tuning.SPECIAL_ODDS), list(itertools.accumulate(tuning.SPECIAL_ODDS.values()))


def stratified(search: Search, count: int) -> list[Point]:
    """One point in each cell of a grid, as fine as `count` allows; the rest as a Latin hypercube."""
    free, rng = search.space.free, search.rng
    positions = rng.random((count, len(search.space.axes)))
    side = int(count ** (1 / len(free)) + 1e-9) if free else 1
    gridded = side ** len(free) if side > 1 else 0
    for order, index in enumerate(free):
        if gridded:
            positions[:gridded, index] = (np.arange(gridded) // side**order % side + positions[:gridded, index]) / side
        if rest := count - gridded:
            positions[gridded:, index] = (rng.permutation(rest) + positions[gridded:, index]) / rest
    return as_points(search.space.points_at(rng.permutation(positions)))


def uniform(search: Search, count: int) -> list[Point]:
    return as_points(search.space.points_at(search.rng.random((count, len(search.space.axes)))))


def as_points(rows: Floats) -> list[Point]:
    return list(zip(*(rows.T + 0.0).tolist(), strict=True)) if rows.shape[1] else [()] * len(rows)


class Coverage:
    name = "coverage"

    def __init__(self, search: Search) -> None:
        self._search = search
        self._spread: list[Point] = []
        self._grid = max(tuning.SMALLEST_GRID, int(tuning.GRID_SHARE * search.ledger.budget))
        self._vectors = Vectors(search, self._special_value)
        self._landmarks = self._plain_landmarks()[::-1]
        space = search.space
        self._is_discrete = all(axis.discrete for axis in space.axes)
        if all(space.axes[index].discrete for index in space.free):
            self._spread = self._every_point() if space.size(space.lo, space.hi) <= search.ledger.budget else []

    def opening(self, count: int) -> Task:
        self._search.spread += yield stratified(self._search, count)
        # Descents in many inputs are dear, and would leave little for the shapes of arrays.
        if self._vectors.arrays:
            yield [self._shaped() for _ in range(int(tuning.ARRAY_OPENING * self._search.ledger.budget))]
        return tuning.COVERAGE_GAIN * count

    def next_task(self, lanes: int) -> Task:
        search = self._search
        share = tuning.FIRST_LANDMARK_SHARE if self._landmarks or self._vectors.arrays else tuning.LANDMARK_SHARE
        landmarks = [self._landmark() for _ in range(int(lanes * share + search.random.random()))]
        spread = self._open_points(lanes - len(landmarks))
        search.spread += (yield spread + landmarks)[: len(spread)]
        return tuning.COVERAGE_GAIN * lanes

    def sweep(self, count: int) -> Task:
        """Draws this many points as usual, but spares the even ones that fall in a cell which fails throughout."""
        search = self._search

        def is_new(point: Point) -> bool:
            cell = search.atlas.cells_at(point)[0]
            return cell.proof is not Proof.EXCLUDED and (cell.is_mixed or not cell.witnesses)

        landmarks = self.take_landmarks() + [self._landmark() for _ in range(int(tuning.LANDMARK_SHARE * count))]
        yield [*filter(is_new, stratified(search, max(count - len(landmarks), 0))), *landmarks]
        return tuning.COVERAGE_GAIN * count

    def take_landmarks(self) -> list[Point]:
        """The corners and faces that have not been tried yet."""
        landmarks, self._landmarks = self._landmarks, []
        return landmarks

    def _open_points(self, count: int) -> list[Point]:
        search, atlas, points = self._search, self._search.atlas, list[Point]()
        holds, excluded, draw = Proof.HOLDS, Proof.EXCLUDED, search.random.random
        redraws = 0
        while len(points) < count:
            self._spread = self._spread or stratified(search, self._grid)
            cell = atlas.cells_at(point := self._spread.pop())[0]
            is_settled = cell.proof is holds or (cell.witnesses and not cell.is_mixed)
            is_open = not is_settled or cell is atlas.root or self._is_discrete
            redraws += 1
            if (cell.proof is not excluded and (is_open or draw() < tuning.SETTLED_SHARE)) or redraws == tuning.REDRAWS:
                points.append(point)
                redraws = 0
        return points

    def _every_point(self) -> list[Point]:
        values = [
            axis.values or [axis.lo + step for step in range(int(axis.hi - axis.lo) + 1)]
            for axis in self._search.space.axes
        ]
        points = list(itertools.product(*values))
        self._search.random.shuffle(points)
        return points

    def _plain_landmarks(self) -> list[Point]:
        """The two far corners, the point nearest zero, one point on each face and at each zero, and a few corners."""
        search, space = self._search, self._search.space
        points = [tuple(space.lo), tuple(space.hi), tuple(axis.snap(0.0) for axis in space.axes)]
        most = max(len(points), int(tuning.FACE_SHARE * search.ledger.budget))
        # A guard such as `if a > b` lets through the float beside zero, whose reciprocal overflows.
        beside = [
            moved(points[-1], index, space.axes[index].step(0.0, side))
            for index in space.free[: tuning.BESIDE_ZERO]
            for side in (-1, 1)
            if not points[-1][index]
        ]
        for index in (
            space.free if len(space.free) <= tuning.MOST_AXES else search.random.sample(space.free, tuning.MOST_AXES)
        ):
            axis = space.axes[index]
            for value in dict.fromkeys((axis.lo, axis.hi, axis.snap(0.0))):
                points.append(moved(search.draw.anywhere(), index, value))
        if 2 ** len(space.axes) <= tuning.CORNER_SHARE * search.ledger.budget:
            points += itertools.product(*zip(space.lo, space.hi, strict=True))
        return list(dict.fromkeys(points + beside))[:most]

    def _landmark(self) -> Point:
        if self._landmarks:
            return self._landmarks.pop()
        search, axes = self._search, self._search.space.axes
        draw = search.random.random
        if self._vectors.arrays and draw() < tuning.ARRAY_SHARE:
            return self._shaped()
        point = list(search.draw.anywhere())
        if draw() < tuning.TYPED_CHANCE:
            digits = search.random.choice(tuning.TYPED_DIGITS)
            return tuple([axis.snap(float(f"{value:.{digits}g}")) for axis, value in zip(axes, point, strict=True)])
        chance = draw() * min(1, tuning.MOST_AXES / max(len(axes), 1))
        for index in search.space.free:
            if draw() < chance or len(axes) == 1:
                point[index] = self._special_value(axes[index])
        if len(axes) > 1 and draw() < 0.5:
            self._make_equal(point)
        return tuple(point)

    def _shaped(self) -> Point:
        search, point = self._search, list(self._search.draw.anywhere())
        for index in search.scalars:
            if search.random.random() < tuning.LANDMARK_SHARE:
                point[index] = self._special_value(search.space.axes[index])
        return self._vectors.landmark(tuple(point))

    def _special_value(self, axis: Axis) -> float:
        """An end, a round number, or a value some decades away from an end or from zero."""
        random = self._search.random
        choice = _SPECIAL_KINDS[bisect(_SPECIAL_TOTALS, random.random() * _SPECIAL_TOTALS[-1])]
        if choice == "end" or axis.lo == axis.hi:
            return random.choice((axis.lo, axis.hi, axis.snap(0.0)))
        if choice == "round":
            value = axis.between(axis.lo, axis.hi, random.random())
            return axis.snap(random.choice((float(f"{value:.0e}"), float(f"{value:.1e}"), round(value, 0), 1.0)))
        if choice == "near end" or axis.log:
            ends = random.sample((axis.lo, axis.hi), 2)
            return axis.between(ends[0], ends[1], 10 ** random.uniform(-tuning.END_DECADES, -1))
        largest = math.log10(max(-axis.lo, axis.hi))
        underflows = random.random() < tuning.UNDERFLOW_CHANCE
        smallest = math.log10(math.ulp(0.0)) if underflows else min(largest, 0) - tuning.ZERO_DECADES
        sign = -1 if axis.hi <= 0 or (axis.lo < 0 and random.random() < 0.5) else 1
        return axis.snap(sign * 10 ** min(random.uniform(smallest, largest), sys.float_info.max_10_exp))

    def _make_equal(self, point: list[float]) -> None:
        """Give inputs the value of a like input, or its negative."""
        search, inputs = self._search, self._search.observer.model.inputs
        for index in search.scalars[: tuning.MOST_AXES]:
            axis = search.space.axes[index]
            sign = -1 if search.random.random() < tuning.OPPOSITE_CHANCE else 1
            others = [other for other in range(index) if axis.snap(sign * point[other]) == sign * point[other]]
            same_range = [other for other in others if (inputs[other].lo, inputs[other].hi) == (axis.lo, axis.hi)]
            same_unit = [other for other in others if inputs[other].unit == inputs[index].unit]
            chance = tuning.EQUAL_CHANCE if same_range else tuning.UNLIKE_EQUAL_CHANCE
            if search.random.random() < chance and (like := same_range or same_unit or others):
                point[index] = sign * point[search.random.choice(like)] + 0.0


class Vectors:
    """Landmarks for arrays, whose formulas break where even samples never fall: on two parallel vectors, say."""

    def __init__(self, search: Search, special_value: Callable[[Axis], float]) -> None:
        self._search, self._special_value = search, special_value
        arrays = arrays_among(search.observer.model.inputs).values()
        self.arrays = [np.array(array.places) for array in arrays]
        self._matrices = [np.reshape(array.places, array.shape) for array in arrays if len(array.shape) == 2]
        self._lo, self._hi = np.array(search.space.lo), np.array(search.space.hi)

    def landmark(self, start: Point) -> Point:
        """The point with some of its arrays given a shape of their own, and perhaps two vectors made alike."""
        random, point = self._search.random, np.array(start)
        for places in self.arrays:
            if random.random() < tuning.SHAPED_CHANCE:
                point[places] = self._shaped(point[places], self._search.space.axes[random.choice(places)])
        vectors = self.arrays
        if self._matrices and random.random() < 0.5:
            matrix = random.choice(self._matrices)
            vectors = list(random.choice((matrix, matrix.T)))  # two alike make it singular
        first = random.choice(vectors)
        if others := [each for each in vectors if len(each) == len(first) and each is not first]:
            second = random.choice(others)
            point[second] = self._related(point[first], self._lo[second], self._hi[second])
        return self._search.space.snapped(point)

    def _shaped(self, values: Floats, axis: Axis) -> Floats:
        random, count = self._search.random, len(values)
        common = self._special_value(axis) if random.random() < 0.5 else float(values[0])
        match random.choice(("alike", "nearly alike", "dominant", "alternating", "small", "sorted", "corner")):
            case "alike":
                return np.full(count, common)
            case "nearly alike":
                return self._blurred(np.full(count, common))
            case "dominant":
                rest = random.choice((np.full(count, common), np.zeros(count), values * self._smallness()))
                rest[random.choice((0, count - 1, random.randrange(count)))] = random.choice((axis.lo, axis.hi))
                return rest
            case "alternating":
                return np.resize([common, -common], count)
            case "small":
                return values * self._smallness() ** random.choice(tuning.SMALL_POWERS)
            case "sorted":
                return np.sort(values)[:: random.choice((1, -1))]
        return np.where(self._search.rng.random(count) < random.random(), axis.lo, axis.hi)

    def _related(self, values: Floats, lo: Floats, hi: Floats) -> Floats:
        """Equal, opposite or parallel to the values, or nearly so."""
        random = self._search.random
        sign = -1 if (lo < 0).all() and random.random() < 0.5 else 1
        # The longest multiple that the ranges hold.
        room = np.fmin.reduce(np.where(sign * values > 0, hi, -lo) / np.abs(values), initial=tuning.LONGEST_MULTIPLE)
        factor = 1.0 if room >= 1 and random.random() < 0.5 else float(room) * random.random()
        return self._blurred(sign * factor * values) if random.random() < 0.5 else sign * factor * values

    def _blurred(self, values: Floats) -> Floats:
        return values * (1 + self._smallness() * self._search.rng.uniform(-1, 1, len(values)))

    def _smallness(self) -> float:
        """A share from a tenth down to the last digit."""
        return float(10 ** -self._search.random.uniform(1, self._search.digits))

"""Landmarks for arrays. Formulas on vectors break where even samples never fall: on two that are parallel, say."""

from collections.abc import Callable

import numpy as np

from aporia.evidence.observations import Point
from aporia.evidence.space import Axis
from aporia.execute.executor import Floats
from aporia.ir.elements import arrays_among
from aporia.search import tuning
from aporia.search.state import Search


class Vectors:
    def __init__(self, search: Search, special_value: Callable[[Axis], float]) -> None:
        self._search, self._special_value = search, special_value
        arrays = arrays_among(spec.name for spec in search.observer.model.inputs).values()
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

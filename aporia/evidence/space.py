"""The input domain, and the measure that its volume is taken in."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from aporia.execute.arrays import stored
from aporia.execute.executor import Floats
from aporia.ir.formats import F64, FORMATS
from aporia.ir.model import Input

TINY = 1e-300  # stands in for zero in a divisor


class InputSpec(Protocol):
    """An input of a model or of a report."""

    @property
    def kind(self) -> str: ...
    @property
    def log(self) -> bool: ...
    @property
    def lo(self) -> float: ...
    @property
    def hi(self) -> float: ...
    @property
    def values(self) -> tuple[float, ...]: ...


class Axis:
    """One input. A position runs from 0 to 1 evenly in volume; each discrete value owns a stretch of positions."""

    def __init__(self, spec: InputSpec, precision: str = "f64") -> None:
        self.kind, self.log, self.lo, self.hi = spec.kind, spec.log, float(spec.lo), float(spec.hi)
        self.values = tuple(spec.values)
        self.discrete = spec.kind != "real"
        self.format = FORMATS[(spec.precision if isinstance(spec, Input) else None) or precision]
        self._ranks = {value: rank for rank, value in enumerate(self.values)}
        # Halving keeps a range from -1e308 to 1e308 from overflowing; subnormal ranges cannot afford it.
        self._shrink = 1.0 if math.isfinite(self.hi - self.lo) else 0.5
        # Logarithms of close numbers are equal, so a narrow log range is measured by length.
        self._by_decades = self.log and self.hi > self.lo * (1 + 1e-6)
        self.is_plain = self.format is F64 and not (self.discrete or self._by_decades) and self._shrink == 1
        self._start = self._stretch(self.lo)
        self._length = self._stretch(self.hi, upper=True) - self._start

    def _stretch(self, value: float, upper: bool = False) -> float:
        if self.values:
            return self._ranks[value] + upper
        if self.discrete and upper:
            value += 1
        return math.log(value) if self._by_decades else value * self._shrink

    def extent(self, lo: float, hi: float) -> tuple[float, float]:
        """The positions that the values from `lo` to `hi` cover."""
        if not self._length:
            return 0.0, 1.0
        start, end = (lo, hi) if self.is_plain else (self._stretch(lo), self._stretch(hi, upper=True))
        return (start - self._start) / self._length, (end - self._start) / self._length

    def share(self, lo: float, hi: float) -> float:
        if not self._length:
            return 1.0
        return (hi - lo if self.is_plain else self._stretch(hi, upper=True) - self._stretch(lo)) / self._length

    def size(self, lo: float, hi: float) -> float:
        if self.values:
            return self._ranks[hi] - self._ranks[lo] + 1
        if self.discrete:
            return hi - lo + 1
        return 1 if lo == hi else min((hi - lo) / abs(self.step(lo, 1) - lo), 2.0**53) + 1

    def positions(self, values: Floats) -> Floats:
        if not self._length:
            return np.full(values.shape, 0.5)
        if self.values:
            stretched = np.searchsorted(self.values, values) + 0.5
        else:
            centres = values + 0.5 if self.discrete else values
            stretched = np.log(centres) if self._by_decades else centres * self._shrink
        positions: Floats = (stretched - self._start) / self._length
        return positions

    def values_at(self, positions: Floats) -> Floats:
        inside = np.minimum(np.maximum(positions, 0.0), 1.0)
        stretched = self._start + inside * self._length
        if self.values:
            chosen: Floats = np.take(self.values, stretched.astype(int), mode="clip")
            return chosen
        values = np.exp(stretched) if self._by_decades else stretched / self._shrink
        if self.discrete:
            values = np.floor(values)
        values = np.minimum(np.maximum(stored(values, self.format), self.lo), self.hi)
        return np.where(inside == 0, self.lo, np.where(inside == 1, self.hi, values))

    def snap(self, value: float) -> float:
        """The nearest value that the input can take."""
        value = (self.lo if value < self.lo else self.hi if value > self.hi else value) + 0.0  # -0.0 is 0.0
        if self.format is F64 and not self.discrete:
            return float(value)
        if self.values:
            return min(self.values, key=lambda choice: abs(choice - value))
        if self.discrete:
            value = float(round(value))
        return self.format.round(value)

    def between(self, start: float, end: float, fraction: float) -> float:
        """The value that far from `start` to `end`, by volume. Keeps full resolution when they are close."""
        if fraction in (0.0, 1.0):
            return end if fraction else start
        if self.is_plain:  # the search's hottest path
            value = start + fraction * (end - start) + 0.0
            return self.lo if value < self.lo else self.hi if value > self.hi else value
        if self.values:
            rank = round(self._ranks[start] + fraction * (self._ranks[end] - self._ranks[start]))
            return self.values[min(max(rank, 0), len(self.values) - 1)]
        if self._by_decades and not 0.99 < end / start < 1.01:
            exponent = math.log(start) + fraction * (math.log(end) - math.log(start))
            return self.snap(math.exp(min(exponent, math.log(self.hi))))
        width = end - start
        return self.snap(start + fraction * width if math.isfinite(width) else start * (1 - fraction) + end * fraction)

    def fraction(self, start: float, end: float, value: float) -> float:
        """The inverse of `between`."""
        if self.values:
            start, end, value = self._ranks[start], self._ranks[end], self._ranks[value]
        elif self._by_decades and not 0.99 < end / start < 1.01:
            start, end, value = math.log(start), math.log(end), math.log(value)
        elif not math.isfinite(end - start):
            start, end, value = start / 2, end / 2, value / 2
        return (value - start) / (end - start) if end != start else 0.0

    def step(self, value: float, direction: int) -> float:
        """The neighbouring value above (1) or below (-1), or the same one at the end of the range."""
        if self.values:
            return self.values[min(max(self._ranks[value] + direction, 0), len(self.values) - 1)]
        neighbour = self.format.neighbour(value, direction)
        if self.discrete and abs(neighbour - value) < 1:
            neighbour = value + direction
        return min(max(neighbour, self.lo), self.hi) + 0.0


class _PlainAxes:
    """Real f64 inputs that are measured by length. Each NumPy call then serves them all."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self._lo, self._hi = np.array([axis.lo for axis in axes]), np.array([axis.hi for axis in axes])
        self._length = self._hi - self._lo

    def positions(self, values: Floats) -> Floats:
        positions: Floats = (values - self._lo) / self._length
        return positions

    def values_at(self, positions: Floats) -> Floats:
        values: Floats = np.minimum(np.maximum(positions, 0.0) * self._length + self._lo, self._hi)
        np.copyto(values, self._hi, where=positions >= 1)
        return values


class Space:
    """All the inputs. Points are rows, in declared order and units."""

    def __init__(self, inputs: Sequence[InputSpec], precision: str = "f64") -> None:
        # Inputs that are alike, as the elements of an array are, share one axis and are worked on together.
        alike: dict[object, tuple[Axis, list[int]]] = {}
        self.axes: list[Axis] = []
        for index, spec in enumerate(inputs):
            if (key := (spec.kind, spec.log, spec.lo, spec.hi, tuple(spec.values))) not in alike:
                alike[key] = Axis(spec, precision), []
            self.axes.append(alike[key][0])
            alike[key][1].append(index)
        self._groups = [(axis, np.array(places) if len(places) > 1 else places[0]) for axis, places in alike.values()]
        plain = [index for index, axis in enumerate(self.axes) if axis.is_plain and axis.lo < axis.hi]
        self._measures: list[tuple[Axis | _PlainAxes, Any]] = [
            (axis, places) for axis, places in self._groups if not (axis.is_plain and axis.lo < axis.hi)
        ]
        if plain:
            places = slice(None) if len(plain) == len(self.axes) else np.array(plain)
            self._measures.append((_PlainAxes([self.axes[index] for index in plain]), places))
        self.lo = [axis.lo for axis in self.axes]
        self.hi = [axis.hi for axis in self.axes]
        self.free = [index for index, axis in enumerate(self.axes) if axis.lo < axis.hi]

    def positions(self, points: Floats) -> Floats:
        positions = np.empty_like(points)
        for axis, places in self._measures:
            positions[:, places] = axis.positions(points[:, places])
        return positions

    def points_at(self, positions: Floats) -> Floats:
        points = np.empty_like(positions)
        for axis, places in self._measures:
            points[:, places] = axis.values_at(positions[:, places])
        return points

    def snapped(self, values: Floats) -> tuple[float, ...]:
        """The nearest point of the domain."""
        point = np.clip(np.nan_to_num(values), self.lo, self.hi) + 0.0
        for axis, places in self._groups:
            if axis.discrete or axis.format is not F64:
                point[places] = np.vectorize(axis.snap)(point[places])
        return tuple(point.tolist())

    def volume(self, lo: Sequence[float], hi: Sequence[float]) -> float:
        return math.prod(map(Axis.share, self.axes, lo, hi), start=1.0)

    def size(self, lo: Sequence[float], hi: Sequence[float]) -> float:
        """How many points the box holds; on real axes, roughly."""
        return math.prod([axis.size(a, b) for axis, a, b in zip(self.axes, lo, hi, strict=True)], start=1.0)

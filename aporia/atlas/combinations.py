"""Simple functions of the inputs, such as `a - b` or `k * dt^2 / m`, and witnesses that line up along one."""

from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from itertools import combinations, compress, product

import numpy as np

from aporia.evidence.space import Space
from aporia.execute.executor import Bools, Floats
from aporia.ir.model import Input
from aporia.records import record

# Witnesses line up on a quantity when the values that they span take under this share of the domain.
THIN = 0.04
# Two inputs together must say this many times more than either does alone.
SHARPER = 5
# Fewer witnesses could line up by chance, unless they do so all but exactly.
FEWEST_WITNESSES = 4
MOST_INPUTS = 8
_PROBES = 512


@record
class Combination:
    """A sum of inputs, each times its weight; or a product of inputs, each to the power of its weight."""

    inputs: tuple[int, ...]
    weights: tuple[int, ...]
    is_product: bool = False

    def values(self, points: Floats) -> Floats:
        pairs = zip(self.inputs, self.weights, strict=True)
        if self.is_product:
            return reduce(np.multiply, [points[:, index] ** weight for index, weight in pairs])
        return reduce(np.add, [points[:, index] * weight for index, weight in pairs])

    def range_over(self, lo: Floats, hi: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest value in each box, given as rows of its two far corners."""
        falls = np.zeros(lo.shape[1], bool)
        falls[list(self.inputs)] = np.less(self.weights, 0)
        return self.values(np.where(falls, hi, lo)), self.values(np.where(falls, lo, hi))

    def unit(self, specs: Sequence[Input]) -> str:
        return "" if self.is_product else specs[self.inputs[0]].unit

    def text(self, specs: Sequence[Input]) -> str:
        parts = sorted(zip(self.inputs, self.weights, strict=True), key=lambda part: part[1] < 0)
        rising, falling = ("*", "/") if self.is_product else ("+", "-")
        words = []
        for index, weight in parts:
            name = specs[index].name
            words += [falling if weight < 0 else rising, f"{name}^2" if abs(weight) == 2 else name]
        return " ".join(words[1:])


def sums(specs: Sequence[Input], inputs: Sequence[int]) -> list[Combination]:
    """The difference and the sum of each two inputs that have one unit."""
    pairs = [(a, b) for a, b in combinations(inputs, 2) if specs[a].unit == specs[b].unit]
    return [Combination(pair, (1, sign)) for pair in pairs for sign in (-1, 1)]


def products(specs: Sequence[Input], inputs: Sequence[int]) -> list[Combination]:
    """Products of two or more of the inputs. None if an input can be negative, as they then have no one direction."""
    if any(specs[index].lo < 0 for index in inputs):
        return []
    return [
        Combination(tuple(compress(inputs, row)), tuple(filter(None, row)), is_product=True)
        for row in _exponents(len(inputs))
    ]


@cache
def _exponents(count: int) -> list[tuple[int, ...]]:
    """One of each product and its inverse, and none that is the square of another."""
    rows = product((1, -1, 2, -2, 0), repeat=count)
    plain = (row for row in rows if row.count(0) < count - 1 and 1 in map(abs, row))
    return [row for row in plain if (sum(row), next(filter(None, row))) > (0, 0)]


@record
class Strip:
    """Where a combination of inputs lies from `lo` to `hi`."""

    combination: Combination
    lo: float
    hi: float

    def meets(self, lo: Floats, hi: Floats) -> Bools:
        """For each box, given as rows of its two far corners."""
        least, greatest = self.combination.range_over(lo, hi)
        return (least <= self.hi) & (greatest >= self.lo)


@lru_cache(maxsize=1)
def _probes(space: Space) -> Floats:
    return space.points_at(np.random.default_rng(0).random((_PROBES, len(space.axes))))


def find_ridge(space: Space, specs: Sequence[Input], inputs: Sequence[int], witnesses: Floats) -> list[Strip]:
    """The thin strips that hold every witness. None if the witnesses fill a region, or are only a speck."""
    inputs = [index for index in inputs if index in space.free]
    if not 2 <= len(inputs) <= MOST_INPUTS or len(witnesses) < 2:
        return []
    probes = _probes(space)
    thin = THIN if len(witnesses) >= FEWEST_WITNESSES else 2 / _PROBES

    def measured(combination: Combination) -> tuple[float, Strip]:
        values = combination.values(witnesses)
        strip = Strip(combination, float(values.min()), float(values.max()))
        at_probes = combination.values(probes)
        share = np.count_nonzero((strip.lo <= at_probes) & (at_probes <= strip.hi)) / _PROBES
        return share if np.isfinite(values).all() else 1.0, strip

    alone = {index: measured(Combination((index,), (1,))) for index in inputs}
    strips = [strip for share, strip in alone.values() if share < thin]
    wide = [index for index in inputs if alone[index][0] >= THIN]
    for pair in combinations(wide, 2):
        if not (options := sums(specs, pair)):
            continue
        if all(space.lo[index] > 0 for index in pair):
            options.append(Combination(pair, (1, -1), is_product=True))
        share, strip = min(map(measured, options), key=lambda option: option[0])
        if share < min(thin, *(alone[index][0] / SHARPER for index in pair)):
            strips.append(strip)
    return strips if wide else []

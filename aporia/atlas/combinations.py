"""Simple functions of the inputs along which failures line up: `a - b`, `a + b`, `k * dt^2 / m`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, compress, product

import numpy as np

from aporia.execute.executor import Floats
from aporia.ir.model import Input


@dataclass(frozen=True)
class Combination:
    """A sum of inputs, each times its weight; or a product of inputs, each to the power of its weight."""

    inputs: tuple[int, ...]
    weights: tuple[int, ...]
    is_product: bool = False

    def values(self, points: Floats) -> Floats:
        columns, weights = points[:, self.inputs], np.array(self.weights, float)
        values: Floats = (columns**weights).prod(axis=1) if self.is_product else columns @ weights
        return values

    def range_over(self, lo: Floats, hi: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest value in each box, given as rows of its two far corners."""
        falls = np.isin(np.arange(lo.shape[1]), np.compress(np.less(self.weights, 0), self.inputs))
        return self.values(np.where(falls, hi, lo)), self.values(np.where(falls, lo, hi))

    def unit(self, specs: Sequence[Input]) -> str:
        return "" if self.is_product else specs[self.inputs[0]].unit

    def text(self, specs: Sequence[Input]) -> str:
        parts = sorted(zip(self.inputs, self.weights, strict=True), key=lambda part: part[1] < 0)
        signs = "*/" if self.is_product else "+-"
        return " ".join(
            f"{signs[weight < 0]} {specs[index].name}{'^2' * (abs(weight) == 2)}" for index, weight in parts
        )[2:]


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

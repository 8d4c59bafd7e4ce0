"""Recognises witnesses that line up along a diagonal or a face: `a - b = 0`, or `k = 0` for any `n`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from aporia.evidence.space import Space
from aporia.execute.executor import Bools, Floats

# Witnesses line up on a quantity when the values that they span take under this share of the domain.
THIN = 0.04
# Two inputs together must say this many times more than either does alone.
SHARPER = 5
# Fewer witnesses could line up by chance, unless they do so all but exactly.
FEWEST_WITNESSES = 4
MOST_INPUTS = 8
_PROBES = 512
_OPERATIONS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "": lambda a, _: a,
    "-": np.subtract,
    "+": np.add,
    "/": np.divide,
}


@dataclass(frozen=True)
class Strip:
    """Where `first operator second` lies from `lo` to `hi`. With no operator, one input is both."""

    first: int
    operator: str
    second: int
    lo: float
    hi: float

    def meets(self, lo: Floats, hi: Floats) -> Bools:
        """For each box, given as rows of its two far corners."""
        compute = _OPERATIONS[self.operator]
        corners = np.array([compute(a[:, self.first], b[:, self.second]) for a in (lo, hi) for b in (lo, hi)])
        meeting: Bools = (corners.min(axis=0) <= self.hi) & (corners.max(axis=0) >= self.lo)
        return meeting

    def holds(self, points: Floats) -> Bools:
        return self.meets(points, points)


def find_ridge(space: Space, units: Sequence[str], inputs: Sequence[int], witnesses: Floats) -> list[Strip]:
    """The thin strips that hold every witness. None if the witnesses fill a region, or are only a speck."""
    inputs = [index for index in inputs if index in space.free]
    if not 2 <= len(inputs) <= MOST_INPUTS or len(witnesses) < 2:
        return []
    probes = space.points_at(np.random.default_rng(0).random((_PROBES, len(space.axes))))
    thin = THIN if len(witnesses) >= FEWEST_WITNESSES else 2 / _PROBES

    def measured(first: int, operator: str, second: int) -> tuple[float, Strip]:
        values = _OPERATIONS[operator](witnesses[:, first], witnesses[:, second])
        strip = Strip(first, operator, second, float(values.min()), float(values.max()))
        return float(strip.holds(probes).mean()) if np.isfinite(values).all() else 1.0, strip

    alone = {index: measured(index, "", index) for index in inputs}
    strips = [strip for share, strip in alone.values() if share < thin]
    wide = [index for index in inputs if alone[index][0] >= THIN]
    for first, second in combinations(wide, 2):
        if units[first] != units[second]:
            continue
        operators = "-+" + "/" * (space.lo[first] > 0 and space.lo[second] > 0)
        share, strip = min((measured(first, operator, second) for operator in operators), key=lambda pair: pair[0])
        if share < min(thin, alone[first][0] / SHARPER, alone[second][0] / SHARPER):
            strips.append(strip)
    return strips if wide else []

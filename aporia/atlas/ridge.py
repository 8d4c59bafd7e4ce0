"""Recognises witnesses that line up along a diagonal or a face: `a - b = 0`, or `k = 0` for any `n`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from aporia.atlas.combinations import Combination, sums
from aporia.evidence.space import Space
from aporia.execute.executor import Bools, Floats
from aporia.ir.model import Input

# Witnesses line up on a quantity when the values that they span take under this share of the domain.
THIN = 0.04
# Two inputs together must say this many times more than either does alone.
SHARPER = 5
# Fewer witnesses could line up by chance, unless they do so all but exactly.
FEWEST_WITNESSES = 4
MOST_INPUTS = 8
_PROBES = 512


@dataclass(frozen=True)
class Strip:
    """Where a combination of inputs lies from `lo` to `hi`."""

    combination: Combination
    lo: float
    hi: float

    def meets(self, lo: Floats, hi: Floats) -> Bools:
        """For each box, given as rows of its two far corners."""
        least, greatest = self.combination.range_over(lo, hi)
        return (least <= self.hi) & (greatest >= self.lo)


def find_ridge(space: Space, specs: Sequence[Input], inputs: Sequence[int], witnesses: Floats) -> list[Strip]:
    """The thin strips that hold every witness. None if the witnesses fill a region, or are only a speck."""
    inputs = [index for index in inputs if index in space.free]
    if not 2 <= len(inputs) <= MOST_INPUTS or len(witnesses) < 2:
        return []
    probes = space.points_at(np.random.default_rng(0).random((_PROBES, len(space.axes))))
    thin = THIN if len(witnesses) >= FEWEST_WITNESSES else 2 / _PROBES

    def measured(combination: Combination) -> tuple[float, Strip]:
        values = combination.values(witnesses)
        strip = Strip(combination, float(values.min()), float(values.max()))
        return float(strip.meets(probes, probes).mean()) if np.isfinite(values).all() else 1.0, strip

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

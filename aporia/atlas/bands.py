"""Bands: pairs of evaluations that differ in one input, of which one fails and the other does not."""

from typing import NamedTuple

import numpy as np

from aporia.evidence.observations import Observations
from aporia.evidence.space import Space
from aporia.execute.executor import Bools

# Along a curved boundary there is no end of bands. The tightest is kept in each of this many stretches of an axis.
STRETCHES = 64
# A looser bracket than this share of the axis says no more than the cells do.
WIDEST = 1 / 8
_MIXERS = (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)  # odd, with well-spread bits


class Bracket(NamedTuple):
    """Two observations that differ only along `axis`, on either side of some edge. In a band, the inner one fails."""

    axis: int
    inner: int
    outer: int


class Lines:
    """For each axis, the pairs of observations that are next to each other on a line along it."""

    def __init__(self, space: Space, observations: Observations) -> None:
        self._space = space
        self._points = points = observations.table.points[: len(observations)]
        self._pairs = {}
        # Two points are on a line if the sums of their other inputs' hashes agree, which is quick in any dimension.
        salts = np.random.default_rng(0).integers(1 << 63, size=points.shape[1], dtype=np.uint64)
        hashes = np.ascontiguousarray(points).view(np.uint64) ^ salts
        for factor in _MIXERS:
            hashes ^= hashes >> np.uint64(31)
            hashes *= np.uint64(factor)
        total = hashes.sum(axis=1)
        for index in space.free:
            others = total - hashes[:, index]
            order = np.lexsort((points[:, index], others))
            below, above = order[:-1], order[1:]
            on_a_line = (others[below] == others[above]) & (points[below, index] < points[above, index])
            self._pairs[index] = below[on_a_line], above[on_a_line]

    def brackets(self, failing: Bools, passing: Bools) -> list[Bracket]:
        tightest: dict[tuple[int, int, bool], tuple[float, Bracket]] = {}
        for index, (below, above) in self._pairs.items():
            differ = (failing[below] & passing[above]) | (passing[below] & failing[above])
            axis, ends = self._space.axes[index], np.stack([below[differ], above[differ]], axis=1)
            values = self._points[ends, index]
            for (low, high), (lo, hi), (start, end) in zip(
                ends.tolist(), values.tolist(), axis.positions(values).tolist(), strict=True
            ):
                key = index, int((start + end) / 2 * STRETCHES), bool(failing[low])
                is_telling = end - start <= WIDEST or axis.step(lo, 1) == hi
                if is_telling and (key not in tightest or hi - lo < tightest[key][0]):
                    tightest[key] = hi - lo, Bracket(index, low, high) if key[2] else Bracket(index, high, low)
        return [tightest[key][1] for key in sorted(tightest)]

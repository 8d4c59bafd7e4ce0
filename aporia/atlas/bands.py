"""Bands: pairs of evaluations that differ in one input, of which one fails and the other does not."""

from dataclasses import dataclass

import numpy as np

from aporia.evidence.observations import Observations
from aporia.evidence.space import Space

# Along a curved boundary there is no end of bands. The tightest is kept in each of this many stretches of an axis.
STRETCHES = 64
# A looser bracket than this share of the axis says no more than the cells do.
WIDEST = 1 / 8


@dataclass(frozen=True)
class Bracket:
    cause: int
    axis: int
    failing: int  # observation ids
    passing: int


def find_brackets(space: Space, observations: Observations) -> list[Bracket]:
    count = len(observations)
    admitted = np.flatnonzero(~observations.table.excluded[:count])
    points, failed = observations.table.points[admitted], observations.table.failed[admitted]
    if not failed.any():
        return []
    clean = failed.sum(axis=1) == 0
    tightest: dict[tuple[int, int, int, bool], tuple[float, Bracket]] = {}
    for index in space.free:
        others = np.delete(points, index, axis=1)
        order = np.lexsort((points[:, index], *others.T))
        below, above = order[:-1], order[1:]
        on_a_line = (others[below] == others[above]).all(axis=1) & (clean[below] != clean[above])
        below, above = below[on_a_line], above[on_a_line]
        axis = space.axes[index]
        starts, ends = axis.positions(points[below, index]).tolist(), axis.positions(points[above, index]).tolist()
        for low, high, start, end in zip(below.tolist(), above.tolist(), starts, ends, strict=True):
            lo, hi = float(points[low, index]), float(points[high, index])
            if end - start > WIDEST and axis.step(lo, 1) != hi:
                continue
            failing, passing = (high, low) if clean[low] else (low, high)
            cause = int(failed[failing].argmax())
            key = cause, index, int((start + end) / 2 * STRETCHES), failing == low
            if key not in tightest or hi - lo < tightest[key][0]:
                tightest[key] = hi - lo, Bracket(cause, index, int(admitted[failing]), int(admitted[passing]))
    return [bracket for _, (_, bracket) in sorted(tightest.items(), key=lambda item: item[0])]

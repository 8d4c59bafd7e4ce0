"""Fresh points at which to test a condition: spread through it, and just outside its edges.

Random points miss a thin region. There a quantity is brought to a chosen value, along the chord between two points
that lie on either side of that value.
"""

import numpy as np

from aporia.evidence.space import Axis, Space
from aporia.execute.arrays import stored, without_nan
from aporia.execute.executor import Floats
from aporia.execute.terms import TermGraph
from aporia.findings.region.condition import Clause, Limit
from aporia.ir.terms import Term

# Random points drawn for each one that is wanted, before a region counts as thin.
_DRAWS = 12
# Points beside an edge are within this share of the region's width of it, unless the edge is less well known.
_BESIDE = 0.02
# A smooth quantity needs about five rounds to come to neighbouring floats.
_ROUNDS = 12
# Each round tries a chord at even steps, and ever closer to where a straight line would meet the value.
_EVEN = np.array([0, 0.2, 0.4, 0.6, 0.8, 1])
_CLOSE = np.array([0, *(way * 10.0**-power for power in (2, 4, 7) for way in (-1, 1))])
# A value that is chosen at random from a stretch may be missed by this share of the stretch.
_CLOSE_ENOUGH = 1e-3
# The floats on either side of a seam that are tested for a jump.
_NEIGHBOURS = 3


class Prober:
    def __init__(self, space: Space, graph: TermGraph, random: np.random.Generator) -> None:
        self.space = space
        self.graph = graph
        self._random = random

    def anywhere(self, count: int, clause: Clause = ()) -> Floats:
        """Spread evenly over the domain, as far as the clause's limits on single inputs allow."""
        points = random_points(self.space, self._random, count)
        for limit in clause:
            if (index := limit.axis) is not None:
                ends = np.array(limit.within(axis := self.space.axes[index]))
                points[:, index] = between(axis, ends[:1], ends[1:], self._random.random(count))
        return points

    def inside(self, clause: Clause, witnesses: Floats, count: int) -> Floats:
        """Up to `count` points that meet the clause and the assumptions."""
        pool = self.anywhere(_DRAWS * count, clause)
        found = self._meeting(clause, pool)
        curved = [limit for limit in clause if limit.axis is None]
        if len(found) < count and curved:
            thinnest = self._thinnest(curved, pool)
            pool = np.vstack([pool, self._meeting(clause, witnesses)[: len(pool)]])
            tolerance = _CLOSE_ENOUGH * (thinnest.greatest - thinnest.least)
            # Most chords give a point, unless other limits cut the region.
            for chords in (count - len(found) + count // 8, 2 * count):
                targets = _mix(thinnest.least, thinnest.greatest, self._random.random(chords))
                ends = self._crossings(thinnest.formula, *self._chords(thinnest.formula, pool, targets), tolerance)
                found = np.vstack([found, self._meeting(clause, ends[1])])
                if len(found) >= count:
                    break
        if len(found) < count and len(witnesses := self._meeting(clause, witnesses)):
            found = np.vstack([found, self._meeting(clause, self._around(witnesses, _DRAWS * count // 2))])
        return found[:count]

    def beside(self, clause: Clause, inside: Floats, count: int) -> Floats:
        """For each edge, up to `count` points just beyond it. `inside` holds points that meet the clause."""
        found = [inside[:0]]
        for limit in clause if len(inside) else ():
            for edge in filter(None, (limit.low, limit.high)):
                way = 1 if edge is limit.high else -1
                reach = _BESIDE * min(limit.greatest - limit.least, abs(edge.failing) or np.inf)
                reach = max(way * (edge.passing - edge.failing), reach)
                targets = edge.failing + way * reach * self._random.random(count)
                starts = inside[self._random.integers(len(inside), size=count)]
                if (index := limit.axis) is not None:
                    starts[:, index] = [self.space.axes[index].snap(target) for target in without_nan(targets)]
                    found.append(starts)
                else:
                    pool = np.vstack([self.anywhere(_DRAWS * count, clause), starts])
                    chords = self._chords(limit.formula, pool, targets)
                    found.append(self._crossings(limit.formula, *chords, _CLOSE_ENOUGH * reach)[way > 0])
        return np.vstack(found)

    def seams(self, clause: Clause, index: int, count: int) -> Floats:
        """[place, float, input]: neighbouring floats of one input, where it takes the clause through its equation."""
        seam, axis = next(limit for limit in clause if limit.is_equation), self.space.axes[index]
        others = tuple(limit for limit in clause if limit is not seam)
        points = self.anywhere(_DRAWS * count, others)
        if seam.axis == index:
            points[:, index] = seam.least
        else:
            ends = points.copy()
            ends[:, index] = self.anywhere(len(points), others)[:, index]
            first, second = self._values(seam.formula, points), self._values(seam.formula, ends)
            rising, falling = (first < seam.least) & (seam.least < second), (second < seam.least) & (seam.least < first)
            below, above = np.vstack([points[rising], ends[falling]]), np.vstack([ends[rising], points[falling]])
            points = self._crossings(seam.formula, below, above, np.full(len(below), seam.least))[1]
        rows = [self._meeting(others, points)[:count]]
        for way in (-1, 1):
            for step in range(_NEIGHBOURS):
                rows.append(rows[-1 if step else 0].copy())
                rows[-1][:, index] = [axis.step(value, way) for value in rows[-1][:, index].tolist()]
        return np.stack(rows, axis=1)

    def zeros(self, formula: Term, count: int) -> Floats:
        """Points on both sides of where the formula changes sign, as close to that as floats allow."""
        pool = self.anywhere(_DRAWS * count)
        return np.vstack(self._crossings(formula, *self._chords(formula, pool, np.zeros(count))))

    def _around(self, witnesses: Floats, count: int) -> Floats:
        """Over the box that holds the witnesses and half as far again; and between two of them, as `a = b` is."""
        positions = self.space.positions(witnesses)
        start, width = positions.min(axis=0), np.ptp(positions, axis=0)
        spread = self.space.points_at(start + width * self._random.uniform(-0.25, 1.25, (count, len(width))))
        first, second = witnesses[self._random.integers(len(witnesses), size=(2, count))]
        shares = self._random.random(count)
        mixed = np.column_stack(
            [between(*each, shares) for each in zip(self.space.axes, first.T, second.T, strict=True)]
        )
        return np.vstack([spread, mixed[(first != second).any(axis=1)]]) if width.any() else spread[:0]

    def _thinnest(self, limits: list[Limit], pool: Floats) -> Limit:
        if len(limits) == 1:
            return limits[0]
        return min(limits, key=lambda limit: np.count_nonzero(limit.holds(self._values(limit.formula, pool))))

    def _values(self, formula: Term, points: Floats) -> Floats:
        return self.graph.values([formula], points)[:, 0]

    def _meeting(self, clause: Clause, points: Floats) -> Floats:
        meets = self.graph.admits(points)
        for limit in clause:
            meets &= limit.holds(self._values(limit.formula, points))
        return points[meets]

    def _chords(self, formula: Term, pool: Floats, targets: Floats) -> tuple[Floats, Floats, Floats]:
        """For each target that can have them, a point of the pool below it and one above it."""
        values = self._values(formula, pool)
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        under, over = (np.searchsorted(values[order], targets, side) for side in ("left", "right"))
        has_both = (under > 0) & (over < len(order))
        below = self._random.integers(under[has_both])
        above = self._random.integers(over[has_both], max(len(order), 1))
        return pool[order[below]], pool[order[above]], targets[has_both]

    def _crossings(
        self, formula: Term, below: Floats, above: Floats, targets: Floats, tolerance: float = 0.0
    ) -> tuple[Floats, Floats]:
        """The chords drawn together: the formula is under its target at the first ends, and not at the second."""
        low, high = self._values(formula, below), self._values(formula, above)
        inputs, chords = list(formula.inputs), np.arange(len(targets))  # those that are not yet short enough
        starts, below, above = below[:, inputs], above.copy(), above.copy()
        below[:, inputs] = starts
        for _ in range(_ROUNDS if len(chords) else 0):
            shares = np.empty((len(chords), len(_EVEN) + len(_CLOSE)))
            straight = without_nan((targets - low) / (high - low), nan=0.5)[:, None]
            shares[:, : len(_EVEN)], shares[:, len(_EVEN) :] = _EVEN, (straight + _CLOSE).clip(0, 1)
            shares.sort(axis=1)
            points: Floats = np.empty((len(self.space.axes), *shares.shape))
            for index in inputs:
                ends = below[chords, index, None], above[chords, index, None]
                points[index] = between(self.space.axes[index], *ends, shares)
            points = points.reshape(len(points), -1)
            values = self._values(formula, points.T)
            has_reached = values.reshape(shares.shape) >= targets[:, None]
            first = np.maximum(has_reached.argmax(axis=1), 1) + np.arange(0, shares.size, shares.shape[1])
            for index in inputs:
                below[chords, index], above[chords, index] = points[index, first - 1], points[index, first]
            before, low, high = high - low, values[first - 1], values[first]
            is_open = ~(high - low <= tolerance) & (high != targets)
            if not (is_open & (high - low < before)).any():
                break
            chords, targets, low, high = chords[is_open], targets[is_open], low[is_open], high[is_open]
        return below, above


def random_points(space: Space, random: np.random.Generator, count: int) -> Floats:
    return space.points_at(random.random((count, len(space.axes))))


def between(axis: Axis, start: Floats, end: Floats, shares: Floats) -> Floats:
    """The values that far from `start` to `end`, by volume, with full resolution where they are close."""
    lo, hi = np.minimum(start, end), np.maximum(start, end)
    if axis.discrete:
        first, last = extents(axis, lo, hi)
        return np.clip(axis.values_at(_mix(first, last, np.where(start <= end, shares, 1 - shares))), lo, hi)
    values = _mix(start, end, shares)
    if axis.log:
        values = np.where(np.abs(end / start - 1) > 0.01, np.exp(_mix(np.log(start), np.log(end), shares)), values)
        np.copyto(values, start, where=shares == 0)
    values = stored(values, axis.format)
    np.minimum(np.maximum(values, lo, out=values), hi, out=values)
    if np.count_nonzero(is_end := shares == 1):
        np.copyto(values, end, where=is_end)
    values += 0.0  # -0.0 and 0.0 are one input
    return values


def extents(axis: Axis, lo: Floats, hi: Floats) -> tuple[Floats, Floats]:
    """`Axis.extent` for many stretches."""
    if axis.values:
        half = 0.5 / len(axis.values)
        return axis.positions(lo) - half, axis.positions(hi) + half
    half = 0.5 if axis.discrete else 0.0
    return axis.positions(lo - half), axis.positions(hi + half)


def _mix(start: Floats | float, end: Floats | float, shares: Floats) -> Floats:
    width = np.subtract(end, start)
    mixed: Floats = start + shares * width
    is_finite = np.isfinite(width)
    if np.count_nonzero(is_finite) == is_finite.size:
        return mixed
    return np.where(is_finite, mixed, start * (1 - shares) + end * shares)

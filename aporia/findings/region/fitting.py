"""Finds the plainest limits on some quantities that hold the failing points and keep the passing ones out.

Everything here works on tables of values, [point, quantity], and runs nothing.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aporia.execute.arrays import distinct
from aporia.execute.executor import Bools, Floats, Ints
from aporia.records import record

# A longer condition is no help to a reader.
MOST_LIMITS = 4
MOST_CLAUSES = 4
# What an `or` adds to a condition's cost, where a limit on one input costs 1.
OR_COST = 0.1
# Rounding frays an edge, but over no more than this share of the region's width.
FRAYED = 1e-4
# Where passing points lie among the failing ones, a first and a second limit each need so many points of both kinds,
# or chance would offer one; must keep out such a share of the passing points; and must cost less than so much.
WORTH_STATING = ((4, 0.3, 4.0), (16, 0.5, 1.3))
# None is needed once those weigh under this share of the failing ones.
NEGLIGIBLE = 0.02
# What it adds to a quantity's cost that its bounds take many digits to write.
MANY_DIGITS = 0.3
# Such an edge may move by this share of its value, or of the region's width.
LOOSE = 0.04
# A passing point inside a condition is this many times worse than a failing one outside it.
FALSE_CLAIM = 10


class Edge(NamedTuple):
    failing: float  # the last value that failed
    passing: float  # the first that passed


@record
class FailingRange:
    """The values of one quantity at which points fail. An edge is None where nothing beyond it has passed."""

    column: int
    least: float
    greatest: float
    low: Edge | None = None
    high: Edge | None = None


FailingRanges = list[FailingRange]  # all of which hold


@record
class ValueTable:
    failing: Floats
    passing: Floats
    costs: Floats  # of naming each quantity
    blur: Floats  # by how much each quantity may miss an edge through rounding, as a share of its size
    sizes: Floats  # the usual size of each quantity

    def cost(self, clauses: list[FailingRanges]) -> float:
        return sum(OR_COST + sum(float(self.costs[each.column]) for each in clause) for clause in clauses)

    def priced(self, allowed: Bools) -> "ValueTable":
        return replace(self, costs=np.where(allowed, self.costs, np.inf))


def separate(table: ValueTable, is_input: Bools) -> list[FailingRanges] | None:
    """The cheapest clauses of which one holds at each failing point, and none at any passing point."""
    cheap = table.priced((table.costs < 2) & np.isfinite(table.failing).all(axis=0))
    whole = _Hull(table)
    options = [[clause] for each in (table, cheap, table.priced(is_input)) if (clause := whole.exclude_all(each.costs))]
    if min(map(table.cost, options), default=np.inf) > 2 + 2 * OR_COST:
        inputs = table.priced(is_input)
        options += filter(None, [_by_tails(cheap), _by_gaps(inputs, MOST_CLAUSES - 1)])
    return min(options, key=table.cost, default=None)


def alone(table: ValueTable, most: int = 1) -> list[FailingRanges]:
    """The cheapest ranges of one quantity that do as much."""
    hull = _Hull(table)
    return [hull.ranges([column]) for column in hull.sufficient(table.costs)[:most]]


def enclose(table: ValueTable, weights: Floats, passing_weights: Floats) -> FailingRanges:
    """A few ranges that hold every failing point, and as little of the passing volume as they can."""
    hull, chosen = _Hull(table), list[int]()
    # Points count for something of their own, as those beside an edge have next to no volume.
    mass = passing_weights / (weights.sum() or 1) + 0.1 / len(weights)
    whole = mass
    ends, widths = np.abs(table.failing[0]), np.ptp(table.failing, axis=0)
    costs = table.costs + MANY_DIGITS * ((widths > 0) & (widths < FRAYED * ends))
    for needed, worth, dearest in WORTH_STATING:
        if len(weights) < needed or (total := mass.sum()) < NEGLIGIBLE:
            break
        left = np.maximum(total - mass @ hull.outside, 0)
        # One passing point in a large cell has much mass, and may have passed by chance.
        is_supported = np.count_nonzero(hull.outside[mass > 0], axis=0) >= needed
        is_worthy = (left < (1 - worth) * total) & (table.costs < dearest) & is_supported
        scores = np.where(is_worthy, (left + NEGLIGIBLE) * costs**2, np.inf)
        if not np.isfinite(scores.min()):
            break
        chosen.append(int(scores.argmin()))
        mass = np.where(hull.outside[:, chosen[-1]], 0, mass)
    return [_loosened(each, 1) for each in hull.ranges(chosen, whole)]


def _loosened(found: FailingRange, outwards: int) -> FailingRange:
    """An edge that is a matter of degree is free to move out (1) or in (-1) to a round number."""

    def loose(edge: Edge | None, way: int) -> Edge | None:
        slack = LOOSE * min(found.greatest - found.least, abs(edge.failing)) if edge else 0.0
        if not (edge and 0 < slack < np.inf):
            return edge
        return Edge(*(edge.failing, edge.failing + outwards * way * slack)[::outwards])

    return replace(found, low=loose(found.low, -1), high=loose(found.high, 1))


def trim(
    table: ValueTable, ranges: FailingRanges, weights: Floats, passing_weights: Floats, share: float
) -> FailingRanges:
    """The ranges drawn in past the passing points at their edges, giving up at most that share of what fails."""
    allowance, trimmed = share * weights.sum(), []
    inside = np.ones(len(table.passing), bool)
    for each in ranges:
        inside &= (table.passing[:, each.column] >= each.least) & (table.passing[:, each.column] <= each.greatest)
    edges = len([edge for each in ranges for edge in (each.low, each.high) if edge])
    for each in ranges:
        for has_edge, way in ((each.low, 1), (each.high, -1)):
            if has_edge:
                failing, passing = way * table.failing[:, each.column], way * table.passing[inside, each.column]
                order, other_order = np.argsort(failing), np.argsort(passing)
                lost = np.cumsum(weights[order]) - weights[order]
                left_out = np.cumsum([0, *passing_weights[inside][other_order]])
                gains = FALSE_CLAIM * left_out[np.searchsorted(passing[other_order], failing[order])] - lost
                if best := int(np.where(lost <= allowance / edges, gains, -np.inf).argmax()):
                    end = way * float(failing[order[best]])
                    edge = Edge(end, end)
                    each = replace(each, low=edge, least=end) if way > 0 else replace(each, high=edge, greatest=end)
        trimmed.append(_loosened(each, -1))
    return trimmed


class _Hull:
    """The least and greatest value of each quantity at the failing points, and the passing points beyond them."""

    def __init__(self, table: ValueTable) -> None:
        self._passing = table.passing
        self._least, self._greatest = least, greatest = table.failing.min(axis=0), table.failing.max(axis=0)

        def blur(end: Floats) -> Floats:
            scale = np.maximum(np.abs(end), table.sizes)
            width = np.minimum(FRAYED * (greatest - least), table.blur * scale)
            return np.where(np.isfinite(width), width, 0)

        self._below, self._above = table.passing < least + blur(least), table.passing > greatest - blur(greatest)
        self.outside: Bools = self._below | self._above

    def sufficient(self, costs: Floats) -> list[int]:
        """The quantities that keep out every passing point, cheapest first."""
        columns = np.flatnonzero(self.outside.all(axis=0) & np.isfinite(costs))
        return sorted(columns.tolist(), key=costs.__getitem__)

    def exclude_all(self, costs: Floats) -> FailingRanges | None:
        best = self.ranges(self.sufficient(costs)[:1]) or None
        if best and costs[best[0].column] <= 2 * costs.min():
            return best
        chosen, rest = list[int](), self.outside
        while len(rest) and len(chosen) < MOST_LIMITS and (gains := np.count_nonzero(rest, axis=0) / costs).any():
            chosen.append(int(gains.argmax()))
            rest = rest[~rest[:, chosen[-1]]]
        if len(rest):
            return best
        found = self.ranges(chosen)
        return best if best and costs[best[0].column] <= sum(costs[each.column] for each in found) else found

    def ranges(self, columns: list[int], mass: Floats | None = None) -> FailingRanges:
        """With only the edges that keep out a passing point which no other does; or, by their mass, enough of them."""
        beyond = {
            (column, way): side[:, column] for column in columns for way, side in ((-1, self._below), (1, self._above))
        }
        times = np.sum([np.zeros(len(self.outside), int), *beyond.values()], axis=0)
        for key in sorted(beyond, key=lambda key: np.count_nonzero(beyond[key])):
            own = beyond[key] & (times == 1)
            if not own.any() or (mass is not None and mass[own].sum() < NEGLIGIBLE * (1 + 5 * mass[times == 0].sum())):
                times = times - beyond.pop(key)
        found = []
        for column in sorted({column for column, _ in beyond}):
            least, greatest, edges = float(self._least[column]), float(self._greatest[column]), list[Edge | None]()
            for way, end in ((-1, least), (1, greatest)):
                values = self._passing[beyond[column, way] & (times == 1), column] if (column, way) in beyond else None
                edges.append(None if values is None else Edge(end, way * float((way * values).min())))
            found.append(FailingRange(column, least, greatest, *edges))
        return found


def _by_tails(table: ValueTable) -> list[FailingRanges] | None:
    """Clauses such as `a > 88`, each beyond every passing point, until one more of any kind takes in the rest."""
    lowest, highest, clauses = table.passing.min(axis=0), table.passing.max(axis=0), list[FailingRanges]()
    tails = np.hstack([table.failing < lowest, table.failing > highest])
    left = np.ones(len(tails), bool)
    while len(clauses) < MOST_CLAUSES - 1:
        gains = np.count_nonzero(tails[left], axis=0) / np.tile(table.costs, 2)
        if not gains.any():
            break
        tail, alone = tails[:, gains.argmax()], np.arange(len(table.costs)) == gains.argmax() % len(table.costs)
        clauses.append(_Hull(replace(table, failing=table.failing[tail])).ranges(np.flatnonzero(alone).tolist()))
        if not (left := left & ~tail).any():
            return clauses
        if last := _Hull(replace(table, failing=table.failing[left])).exclude_all(table.costs):
            return [*clauses, last]
    return None


def _by_gaps(table: ValueTable, most: int) -> list[FailingRanges] | None:
    """A box for each group of failing points, parted where most passing points lie between them."""
    columns: Ints = np.flatnonzero(np.isfinite(table.costs))
    clauses, pending = list[FailingRanges](), [table.failing]
    while pending and len(clauses) + len(pending) <= most:
        failing = pending.pop()
        hull = _Hull(replace(table, failing=failing))
        if clause := hull.exclude_all(table.costs):
            clauses.append(clause)
            continue
        between, cuts = table.passing[~hull.outside[:, columns].any(axis=1)], []
        for column in columns.tolist():
            values = distinct(failing[:, column])
            slots = np.searchsorted(values, between[:, column])
            slots = slots[(slots > 0) & (values[np.minimum(slots, len(values) - 1)] > between[:, column])]
            if len(slots):
                filled = np.bincount(slots)
                cuts.append((filled.max(), column, values[filled.argmax()]))
        if not cuts:
            return None
        _, column, value = max(cuts)
        pending += [failing[failing[:, column] >= value], failing[failing[:, column] < value]]
    return None if pending else clauses

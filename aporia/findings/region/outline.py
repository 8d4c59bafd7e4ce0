"""Draws tested conditions into boxes: cuts those that one runs through, and gives each box on its edge a slab.

Boxes are cut down to what meets the condition where that leaves much of them empty, largest waste first.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aporia.evidence.observations import Point
from aporia.evidence.space import Space
from aporia.execute.arrays import without_nan
from aporia.execute.executor import Bools, Floats, Ints
from aporia.execute.terms import TermGraph
from aporia.findings.region.condition import Condition
from aporia.findings.region.meeting import RIM, Meeting, meet, volumes_of

# The atlas grows by this many boxes at most, over so many rounds of cutting. Past three inputs, cuts gain little.
MOST_CUTS, ROUNDS = 1200, 40
# One round makes up to this share of the cuts that are left, or this many, so that they last for boxes yet to come.
_ROUND_SHARE, _FEWEST_CUTS = 0.4, 100
# A box is left as it is when its waste is under this share of all that fails.
NEGLIGIBLE = 1 / 4000
# Or, if what fails is under a first share of the cells that it runs through, under a second of the domain.
THIN, NEGLIGIBLE_VOLUME = 1e-3, 1 / 500
# A quantity of more inputs has too many corners for samples to bound it.
MOST_INPUTS = 12
_NEARLY_ALL = 0.99


class Slab(NamedTuple):
    """Where `lo <= sum(weight * position) <= hi`. A position runs from 0 to 1 across the box."""

    weights: list[float]  # by input
    lo: float
    hi: float
    share: float  # of the box

    def holds(self, space: Space, bounds: Sequence[tuple[float, float]], point: Point) -> bool:
        terms = zip(self.weights, space.axes, bounds, point, strict=True)
        place = sum([weight * axis.fraction(*ends, value) for weight, axis, ends, value in terms if weight])
        return self.lo - RIM <= place <= self.hi + RIM


class Subcells(NamedTuple):
    """Boxes, each of which is the whole of one of the cells or was cut from it. The last index is the box."""

    cells: Ints
    lo: Floats  # [input, box]
    hi: Floats
    meets: Bools  # [condition, box]
    may_meet: Bools
    shares: Floats  # how much of it meets the condition
    weights: Floats  # [condition, input, box]: of a slab that holds all of that
    ends: Floats  # [condition, 3, box]: of that slab, and its share of the box

    def take(self, boxes: Ints) -> "Subcells":
        return Subcells._make(each.take(boxes, axis=-1) for each in self)


def can_draw(condition: Condition) -> bool:
    return _most_inputs(condition) <= MOST_INPUTS


def draw(
    space: Space,
    graph: TermGraph,
    conditions: Sequence[Condition],
    lo: Floats,
    hi: Floats,
    is_open: Bools,
    has_failed: Bools,
) -> Subcells:
    """The parts of each cell that a condition meets or that has failed, in the order of the cells.

    `lo` and `hi` are by [input, cell], and `is_open` by [condition, cell].
    """
    cells = np.flatnonzero(is_open.any(axis=0))
    lo, hi, parts, drawn = lo[:, cells], hi[:, cells], list[Subcells](), np.zeros(len(conditions))
    cuts_left, met_volume = MOST_CUTS // max(max(map(_most_inputs, conditions)) - 2, 1) ** 2, 0.0
    for turn in range(ROUNDS):
        meetings = [meet(space, graph, each, lo, hi, is_open[at, cells]) for at, each in enumerate(conditions)]
        met = Meeting(*map(np.array, zip(*(vars(meeting).values() for meeting in meetings), strict=True)))
        # A cell that nothing meets keeps its own label, but a part of one needs a label too.
        is_wanted = np.asarray(met.meets.any(axis=0) | (True if turn else has_failed[cells]))
        volumes = np.where(is_wanted, volumes_of(space, lo, hi), 0)
        met_volume = met_volume or float(volumes.sum())
        taken = np.where(met.meets, met.share, 0) * volumes
        failing = (drawn + taken.sum(axis=1))[:, None]
        least = np.where(failing > THIN * met_volume, NEGLIGIBLE * failing, NEGLIGIBLE_VOLUME)
        wastes = without_nan(met.waste * volumes / least)
        wastes[met.is_on_face & is_wanted] = np.inf
        priorities = wastes.max(axis=0)
        allowed = cuts_left if turn < ROUNDS - 1 else 0
        boxes = np.argsort(-priorities, kind="stable")[: min(np.count_nonzero(priorities >= 1), allowed)]
        most = max(int(_ROUND_SHARE * cuts_left), _FEWEST_CUTS)
        now, later = boxes[:most], boxes[most:]
        worst = wastes[:, now].argmax(axis=0)
        now, below, above = _cut(space, lo, hi, now, met.axis[worst, now], met.cut[worst, now])
        cuts_left -= len(now)
        is_wanted[now] = is_wanted[later] = False
        drawn += taken[:, is_wanted].sum(axis=1)
        subcells = Subcells(cells, lo, hi, met.meets, met.may_meet, met.share, met.weights, met.ends)
        parts.append(subcells.take(is_wanted.nonzero()[0]))
        boxes = np.concatenate([now, now, later])
        if not len(boxes):
            break
        cells, lo, hi = cells[boxes], lo.take(boxes, axis=1), hi.take(boxes, axis=1)
        hi[:, : len(now)], lo[:, len(now) : 2 * len(now)] = below, above
    whole = Subcells._make(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True))
    return whole.take(np.argsort(whole.cells, kind="stable"))


def slabs_of(parts: Subcells) -> list[Slab | None]:
    """For each box, a slab that holds all of it that meets any condition, if that leaves something out.

    It is the widest slab, widened to hold the others. Faults along one seam have nearly parallel ones.
    """
    weights, ends, is_there = parts.weights, parts.ends, parts.may_meet
    boxes, widest = np.arange(len(parts.cells)), np.where(is_there, ends[:, 2], -1).argmax(axis=0)
    chosen, (start, end, share) = weights[widest, :, boxes].T, ends[widest, :, boxes].T
    scales = ((weights * chosen).sum(axis=1) / (weights * weights).sum(axis=1))[:, None]
    rest, scaled = chosen - scales * weights, scales * ends[:, :2]
    lo = np.where(is_there, scaled.min(axis=1) + np.minimum(rest, 0).sum(axis=1), np.inf).min(axis=0)
    hi = np.where(is_there, scaled.max(axis=1) + np.maximum(rest, 0).sum(axis=1), -np.inf).max(axis=0)
    size = np.abs(chosen).max(axis=0, initial=0)
    figures = np.array([lo / size, hi / size, share + np.maximum(hi - lo - (end - start), 0) / size])
    is_drawn = parts.meets.any(axis=0) & (weights.any(axis=1) | ~is_there).all(axis=0)
    is_drawn &= (figures[2] < _NEARLY_ALL) & np.isfinite(figures).all(axis=0)
    slabs = map(Slab, (chosen / size).T[is_drawn].tolist(), *figures[:, is_drawn].tolist())
    return [next(slabs) if has_slab else None for has_slab in is_drawn.tolist()]


def _most_inputs(condition: Condition) -> int:
    return max(len(limit.formula.inputs) for clause in condition for limit in clause)


def _cut(space: Space, lo: Floats, hi: Floats, boxes: Ints, axes: Ints, values: Floats) -> tuple[Ints, Floats, Floats]:
    """The boxes that can be cut, with the upper corners of their first parts and the lower ones of their second.

    On a discrete axis the first part holds the value.
    """
    starts, ends = lo[axes, boxes], hi[axes, boxes]
    last, first = values.copy(), values.copy()  # of the first part, and of the second
    for at in np.array([axis.discrete for axis in space.axes])[axes].nonzero()[0].tolist():
        axis, value = space.axes[axes[at]], float(values[at])
        last[at] = value = axis.step(value, -1) if value == ends[at] else value
        first[at] = axis.step(value, 1)
    can_cut = (last < ends) & (starts <= last) & (starts < first)
    boxes, axes = boxes[can_cut], axes[can_cut]
    below, above, places = hi.take(boxes, axis=1), lo.take(boxes, axis=1), np.arange(len(boxes))
    below[axes, places], above[axes, places] = last[can_cut], first[can_cut]
    return boxes, below, above

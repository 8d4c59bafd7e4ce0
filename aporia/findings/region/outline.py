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

    weights: dict[int, float]  # by input
    lo: float
    hi: float
    share: float  # of the box

    def holds(self, space: Space, lo: list[float], hi: list[float], point: Point) -> bool:
        axes, weights = space.axes, self.weights.items()
        place = sum([weight * axes[at].fraction(lo[at], hi[at], point[at]) for at, weight in weights])
        return self.lo - RIM <= place <= self.hi + RIM


class Subcell(NamedTuple):
    """A box that is the whole of one of the cells, or was cut from it."""

    cell: int
    lo: list[float]
    hi: list[float]
    shares: dict[int, float]  # by condition, of each that it meets: how much of it does
    is_near: bool  # a condition that it is not seen to meet may still reach it
    slab: Slab | None  # holds all of it that meets any condition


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
) -> list[Subcell]:
    """The parts of each cell that a condition meets or that has failed. `is_open` is by [condition, cell]."""
    cells = np.flatnonzero(is_open.any(axis=0))
    lo, hi, parts, drawn = lo[cells], hi[cells], list[Subcell](), np.zeros(len(conditions))
    cuts_left, met_volume = MOST_CUTS // max(max(map(_most_inputs, conditions)) - 2, 1) ** 2, 0.0
    for turn in range(ROUNDS):
        meetings = [meet(space, graph, each, lo, hi, is_open[at, cells]) for at, each in enumerate(conditions)]
        # A cell that nothing meets keeps its own label, but a part of one needs a label too.
        is_wanted = np.any([meeting.meets for meeting in meetings], axis=0) | (True if turn else has_failed[cells])
        volumes = np.where(is_wanted, volumes_of(space, lo, hi), 0)
        met_volume = met_volume or float(volumes.sum())
        taken = np.array([np.where(meeting.meets, meeting.share, 0) for meeting in meetings]) * volumes
        failing = (drawn + taken.sum(axis=1))[:, None]
        least = np.where(failing > THIN * met_volume, NEGLIGIBLE * failing, NEGLIGIBLE_VOLUME)
        wastes = without_nan(np.array([meeting.waste for meeting in meetings]) * volumes / least)
        wastes[np.array([meeting.is_on_face for meeting in meetings]) & is_wanted] = np.inf
        priorities, worst = wastes.max(axis=0), wastes.argmax(axis=0)
        allowed = cuts_left if turn < ROUNDS - 1 else 0
        rows = np.argsort(-priorities, kind="stable")[: min(int((priorities >= 1).sum()), allowed)]
        now, later = np.split(rows, [max(int(_ROUND_SHARE * cuts_left), _FEWEST_CUTS)])
        axes = np.array([meeting.axis for meeting in meetings])[worst[now], now]
        values = np.array([meeting.cut for meeting in meetings])[worst[now], now]
        now, below, above = _cut(space, lo, hi, now, axes, values)
        cuts_left -= len(now)
        is_wanted[now] = is_wanted[later] = False
        drawn += taken[:, is_wanted].sum(axis=1)
        parts += _parts(cells, lo, hi, meetings, np.flatnonzero(is_wanted))
        rows = np.concatenate([now, now, later])
        if not len(rows):
            break
        cells, lo, hi = cells[rows], np.vstack([lo[now], above, lo[later]]), np.vstack([below, hi[now], hi[later]])
    return parts


def _most_inputs(condition: Condition) -> int:
    return max(len(limit.formula.inputs) for clause in condition for limit in clause)


def _cut(space: Space, lo: Floats, hi: Floats, rows: Ints, axes: Ints, values: Floats) -> tuple[Ints, Floats, Floats]:
    """The rows that can be cut, with the upper corners of their first parts and the lower ones of their second.

    On a discrete axis the first part holds the value.
    """
    below, above, can_cut = hi[rows], lo[rows], np.zeros(len(rows), bool)
    for row, (index, value) in enumerate(zip(axes.tolist(), values.tolist(), strict=True)):
        axis, start, end = space.axes[index], above[row, index], below[row, index]
        value = axis.step(value, -1) if axis.discrete and value == end else value
        if value < end and (start <= value if axis.discrete else start < value):
            can_cut[row], below[row, index] = True, value
            above[row, index] = axis.step(value, 1) if axis.discrete else value
    return rows[can_cut], below[can_cut], above[can_cut]


def _parts(cells: Ints, lo: Floats, hi: Floats, meetings: list[Meeting], rows: Ints) -> list[Subcell]:
    meets, may_meet, shares, weights, ends = (
        np.stack([getattr(meeting, name)[rows] for meeting in meetings], axis=1)
        for name in ("meets", "may_meet", "share", "weights", "ends")
    )
    is_near = (may_meet & ~meets).any(axis=1).tolist()
    slabs = _slabs(weights, ends, may_meet, meets.any(axis=1) & (weights.any(axis=2) | ~may_meet).all(axis=1))
    met = [{at: share for at, share in enumerate(row) if share >= 0} for row in np.where(meets, shares, -1).tolist()]
    return list(map(Subcell, cells[rows].tolist(), lo[rows].tolist(), hi[rows].tolist(), met, is_near, slabs))


def _slabs(weights: Floats, ends: Floats, is_there: Bools, is_drawn: Bools) -> list[Slab | None]:
    """In each box the widest slab, widened to hold the others. Faults along one seam have nearly parallel ones."""
    rows, widest = np.arange(len(weights)), np.where(is_there, ends[..., 2], -1).argmax(axis=1)
    chosen, (start, end, share) = weights[rows, widest], ends[rows, widest].T
    scales = (weights * chosen[:, None]).sum(axis=2) / (weights * weights).sum(axis=2)
    rest, scaled = chosen[:, None] - scales[..., None] * weights, scales[..., None] * ends[..., :2]
    lo = np.where(is_there, scaled.min(axis=2) + np.minimum(rest, 0).sum(axis=2), np.inf).min(axis=1)
    hi = np.where(is_there, scaled.max(axis=2) + np.maximum(rest, 0).sum(axis=2), -np.inf).max(axis=1)
    size = np.abs(chosen).max(axis=1, initial=0)
    figures = np.column_stack([lo / size, hi / size, share + np.maximum(hi - lo - (end - start), 0) / size])
    is_drawn = is_drawn & (figures[:, 2] < _NEARLY_ALL) & np.isfinite(figures).all(axis=1)
    slabs: list[Slab | None] = [None] * len(rows)
    for row, by_input, each in zip(
        rows[is_drawn], (chosen / size[:, None])[is_drawn].tolist(), figures[is_drawn].tolist(), strict=True
    ):
        slabs[row] = Slab({index: weight for index, weight in enumerate(by_input) if weight}, *each)
    return slabs

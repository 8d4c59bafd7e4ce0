"""Cuts the atlas along the boxes in which the proof of accuracy stays open.

An inaccuracy along a slanted line has no volume, and carving would follow it a cut and a test at a time. But the
proof has cornered it already, and what lies outside those boxes needs no test.
"""

from collections import defaultdict

from aporia.atlas.tree import Cell
from aporia.proofs.cutting import Boxes
from aporia.search import tuning
from aporia.search.state import Search

Box = tuple[list[float], list[float]]


def is_aslant(search: Search, unproved: Boxes) -> bool:
    """Whether most of them line up with no axis. A survey finds a face that does far more finely than a proof."""
    boxes = list(zip(unproved.lo.tolist(), unproved.hi.tolist(), strict=True))
    volumes, flat = [search.space.volume(lo, hi) for lo, hi in boxes], 0.0
    for index in search.space.free:
        slabs: dict[tuple[float, float], float] = defaultdict(float)  # the volume of the boxes with these two ends
        for (lo, hi), volume in zip(boxes, volumes, strict=True):
            slabs[lo[index], hi[index]] += volume
        share = search.space.axes[index].share
        flat += sum(volume for ends, volume in slabs.items() if volume > tuning.FULL_SLAB * share(*ends))
    return flat < sum(volumes) / 2


def cut_along(search: Search, cell: Cell, unproved: Boxes) -> list[Cell]:
    """The parts of the cell. Those that meet none of the boxes are marked as accurate."""
    boxes = list(zip(unproved.lo.tolist(), unproved.hi.tolist(), strict=True))
    for index in search.space.free:
        boxes = _meeting(search, cell, index, boxes)
    parts, pending = [], [(cell, boxes)]
    while pending:
        part, boxes = pending.pop()
        if boxes and part.volume * search.ledger.budget > 1 and (cut := _best_cut(search, part, boxes)):
            halves = search.atlas.split(part, *cut)
            pending += [(half, _meeting(search, half, cut[0], boxes)) for half in halves]
        else:
            part.is_accurate = not boxes
            parts.append(part)
    return parts


def _meeting(search: Search, cell: Cell, index: int, boxes: list[Box]) -> list[Box]:
    """Along one axis. A proof holds on a closed box, so on a real axis a face in common does not count."""
    start, end = cell.lo[index], cell.hi[index]
    if search.space.axes[index].discrete or start == end:
        return [(lo, hi) for lo, hi in boxes if lo[index] <= end and start <= hi[index]]
    return [(lo, hi) for lo, hi in boxes if lo[index] < end and start < hi[index]]


def _best_cut(search: Search, cell: Cell, boxes: list[Box]) -> tuple[int, float] | None:
    """The axis and the place of the face that parts the cell most evenly, across the widest axis that has one."""
    axes = search.space.axes
    for index in sorted(search.space.free, key=lambda index: -axes[index].share(cell.lo[index], cell.hi[index])):
        axis = axes[index]
        starts = {lo[index] for lo, _ in boxes if lo[index] > cell.lo[index]}
        below = {axis.step(start, -1) for start in starts} if axis.discrete else starts
        above = {hi[index] for _, hi in boxes if hi[index] < cell.hi[index]}
        middle = axis.between(cell.lo[index], cell.hi[index], 0.5)
        face = min(sorted(below | above), key=lambda face: abs(face - middle), default=None)
        if face is not None and search.atlas.can_cut(cell, index, face):
            return index, face
    return None

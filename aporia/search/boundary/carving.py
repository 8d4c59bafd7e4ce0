"""Where to cut a cell that a boundary runs through."""

from aporia.atlas.tree import RIM, Cell
from aporia.evidence.space import TINY
from aporia.search import tuning
from aporia.search.boundary.patches import Patch
from aporia.search.boundary.slope import Slope
from aporia.search.boundary.survey import Face
from aporia.search.state import Search


def cut_at_faces(search: Search, cell: Cell, faces: list[Face], patch: Patch) -> list[Cell]:
    """Cut the region's box out of the cell, largest slab first. Returns the box, then the slabs."""

    def share_beyond(part: Cell, face: Face, value: float) -> float:
        index = face.bracket.axis
        axis, lo, hi = search.space.axes[index], part.lo[index], part.hi[index]
        if not lo <= value <= hi:
            return 0.0
        share = 1 - axis.fraction(lo, hi, value) if face.side > 0 else axis.fraction(lo, hi, value)
        return max(share, RIM) if axis.discrete else share

    inner, slabs = cell, []
    for face in sorted(faces, key=lambda face: -share_beyond(cell, face, face.passing)):
        index = face.bracket.axis
        value = face.passing if face.is_flat else (patch.hi if face.side > 0 else patch.lo)[index]
        is_worthwhile = share_beyond(inner, face, value) >= (RIM / 4 if face.is_flat else tuning.THINNEST_SLAB)
        if is_worthwhile and (parts := _cut_slab(search, inner, index, face.side, value)):
            inner = parts[0]
            slabs.append(parts[1])
    return [inner, *slabs]


def halve(search: Search, cell: Cell, patch: Patch, slope: Slope) -> list[Cell]:
    """Halve along the axis that matters most, then cut from each half what the plane puts wholly on one side."""
    middles = {index: middle for index in slope.axes if (middle := search.atlas.middle(cell, index)) is not None}
    if not middles:
        return [cell]
    # Width in units of the region's own breaks ties, and rules where the plane fits badly.
    spans = [width / patch.width(index) for index, width in zip(slope.axes, slope.widths, strict=True)]
    widest, steepest = max(spans), max(map(abs, slope.rise)) or 1.0
    span_weight = 2.0 if widest > 2 else tuning.SPAN_WEIGHT + min(slope.error / steepest, 1.0)
    effects = {
        index: abs(rise) / steepest + span_weight * span / widest
        for index, rise, span in zip(slope.axes, slope.rise, spans, strict=True)
    }
    index = max(middles, key=effects.__getitem__)
    zoomed = _zoomed(search, cell, index, patch)
    halves = search.atlas.split(cell, index, middles[index] if zoomed is None else zoomed)
    if zoomed is not None or cell.scattered:
        return list(halves)
    return [part for half in halves for part in _peel(search, half, slope)]


def is_crossed(search: Search, cell: Cell, slope: Slope) -> bool:
    """Whether the plane is sure that the boundary runs through the cell."""
    level, rises = slope.over(search, cell)
    return abs(level) + 2 * slope.error < tuning.CROSSED * sum(map(abs, rises))


def _peel(search: Search, cell: Cell, slope: Slope) -> list[Cell]:
    level, rises = slope.over(search, cell)
    rise, index = max(zip(rises, slope.axes, strict=True), key=lambda pair: abs(pair[0]))
    total = sum(map(abs, rises))
    if not abs(rise) > 0:
        return [cell]
    room = (total - abs(rise)) / 2 + slope.error + tuning.ROOM_IN_RISE * total
    axis, lo, hi = search.space.axes[index], cell.lo[index], cell.hi[index]
    slabs = []
    for sign in (1, -1):
        fraction = 0.5 + (sign * room - level) / rise
        side = sign if rise > 0 else -sign
        is_worthwhile = tuning.THINNEST_SLAB <= (1 - fraction if side > 0 else fraction) <= 1 - RIM
        if is_worthwhile and (parts := _cut_slab(search, cell, index, side, axis.between(lo, hi, fraction))):
            cell = parts[0]
            slabs.append(parts[1])
    return [cell, *slabs]


def _cut_slab(search: Search, cell: Cell, index: int, side: int, start: float) -> tuple[Cell, Cell] | None:
    cut = search.atlas.slab_cut(cell, index, side, start)
    if cut is None:
        return None
    left, right = search.atlas.split(cell, index, cut)
    return (left, right) if side > 0 else (right, left)


def _zoomed(search: Search, cell: Cell, index: int, patch: Patch) -> float | None:
    """A cut near one end, when a region far smaller than the cell reaches only a little way in."""
    axis, lo, hi = search.space.axes[index], cell.lo[index], cell.hi[index]
    own = patch.width(index) / max(axis.share(lo, hi), TINY)
    if own > tuning.ZOOM_UNDER or not cell.witnesses:
        return None
    fractions = [axis.fraction(lo, hi, search.observations.points[witness][index]) for witness in cell.witnesses]
    least, most = tuning.ZOOM_REACH
    reach = max(own, least) + 2 * min(max(fractions), 1 - min(fractions))
    value = axis.between(lo, hi, reach if max(fractions) < 0.5 else 1 - reach) if reach < most else hi
    return value if search.atlas.can_cut(cell, index, value) else None

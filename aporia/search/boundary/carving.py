"""Where to cut a cell that a boundary runs through, going by a plane that is fitted to its samples."""

import math
from functools import cache

import numpy as np

from aporia.atlas.tree import RIM, Cell
from aporia.evidence.observations import Status
from aporia.evidence.space import TINY
from aporia.execute.arrays import filled
from aporia.execute.executor import Floats
from aporia.records import record
from aporia.search import tuning
from aporia.search.boundary.patches import Patch
from aporia.search.boundary.survey import Face
from aporia.search.state import Search


@record
class Plane:
    """A plane through the samples in and around a cell: which way it gets safer, and where the boundary should run.

    Safety is positive where points pass: `level` at the cell's centre, changing by `rise` across each axis.
    """

    axes: list[int]
    level: float
    rise: list[float]
    error: float  # how far the samples lie from the plane
    centre: list[float]  # as positions
    widths: list[float]
    support: list[int]  # the observations behind it

    @property
    def is_poor(self) -> bool:
        """Whether the boundary is too unlike a plane here for a corner to be the worst of a cell."""
        return self.error > tuning.POOR_FIT * sum(map(abs, self.rise))

    def over(self, search: Search, part: Cell) -> tuple[float, list[float]]:
        """The level at the centre of a part of the cell, and the rise across that part."""
        level, rises = self.level, []
        for index, rise, centre, width in zip(self.axes, self.rise, self.centre, self.widths, strict=True):
            start, end = search.space.axes[index].extent(part.lo[index], part.hi[index])
            level += rise * ((start + end) / 2 - centre) / width
            rises.append(rise * (end - start) / width if part.lo[index] < part.hi[index] else 0.0)
        return level, rises


def fit_plane(
    search: Search, cell: Cell, axes: list[int], guide: int | None, sign: float, parent: Plane | None
) -> Plane:
    most = tuning.PLANE_SUPPORT * (len(axes) + 1) - 1
    near = (
        cell.witnesses[-most:] + cell.samples[(1 - tuning.PLANE_SUPPORT) * most :] + (parent.support if parent else [])
    )
    support = list(dict.fromkeys(near))
    extents = [search.space.axes[index].extent(cell.lo[index], cell.hi[index]) for index in axes]
    centre = [(start + end) / 2 for start, end in extents]
    widths = [max(end - start, TINY) for start, end in extents]
    design = filled((len(support), len(axes) + 1), 1.0)
    offsets = (search.observations.positions(support).take(axes, axis=1) - centre) / widths
    design[:, :-1] = np.minimum(np.maximum(offsets, -tuning.PLANE_REACH), tuning.PLANE_REACH)
    distances = np.maximum.reduce(np.abs(design[:, :-1]), axis=1).tolist()
    weights = np.array([1 if distance <= 0.5 else (0.5 / distance) ** tuning.FALLOFF for distance in distances])

    design *= weights[:, None]
    target = _safety(search, support, guide, sign, weights) * weights
    prior = [0.0] * (len(axes) + 1)
    if parent and parent.axes == axes:
        inherited = [rise * own / whole for rise, own, whole in zip(parent.rise, widths, parent.widths, strict=True)]
        steepest = max(map(abs, inherited)) or 1.0
        prior[:-1] = [rise / steepest for rise in inherited]
    fitted = fit_planes(design, target, tuning.PLANE_RIDGE, np.array(prior))
    misses = design @ fitted - target
    error = math.sqrt(misses @ misses / max(weights @ weights - len(prior) / 2, 0.5))
    nearest = [observation for _, observation in sorted(zip(distances, support, strict=True))[:most]]
    return Plane(axes, float(fitted[-1]), fitted[:-1].tolist(), error, centre, widths, nearest)


def _safety(search: Search, support: list[int], guide: int | None, guide_sign: float, weights: Floats) -> Floats:
    """The guiding margin in units of its usual size, or plain pass and fail where it does not tell them apart."""
    status, failed = search.observations.status, Status.FAILED
    signs = [-1.0 if status[observation] is failed else 1.0 for observation in support]
    if guide is None:
        return np.array(signs)
    margins = search.observations.table.margins[:, guide][support].tolist()
    sizes = [sign * guide_sign * margin for sign, margin in zip(signs, margins, strict=True)]
    near = zip(sizes, (weights > tuning.NEAR_WEIGHT).tolist(), strict=True)
    close = sorted(size for size, is_near in near if is_near and 0 < size < math.inf)
    if not close:
        return np.array(signs)
    usual = close[3 * len(close) // 4]  # the upper quartile
    return np.array(
        [
            sign * (min(size / usual, tuning.PLANE_CLIP) if size >= 0 else 0.5)
            for sign, size in zip(signs, sizes, strict=True)
        ]
    )


def fit_planes(design: Floats, values: Floats, ridge: float, prior: Floats | float = 0.0) -> Floats:
    """The coefficients, pulled towards `prior` where the rows leave them open. Leading axes are separate fits."""
    across = design.swapaxes(-1, -2)
    pulls = (across @ values[..., None])[..., 0] + ridge * prior
    fitted = np.linalg.solve(across @ design + _ridge_matrix(design.shape[-1], ridge), pulls[..., None])
    return np.asarray(fitted[..., 0], float)


@cache
def _ridge_matrix(size: int, ridge: float) -> Floats:
    return ridge * np.eye(size)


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
        if is_worthwhile and (parts := search.atlas.slab(inner, index, face.side, value, for_good=True)):
            inner = parts[0]
            slabs.append(parts[1])
    return [inner, *slabs]


def halve(search: Search, cell: Cell, patch: Patch, plane: Plane) -> list[Cell]:
    """Halve along the axis that matters most, then cut from each half what the plane puts wholly on one side."""
    middles = {index: middle for index in plane.axes if (middle := search.atlas.middle(cell, index)) is not None}
    if not middles:
        return [cell]
    # Width in units of the region's own breaks ties, and rules where the plane fits badly.
    spans = [width / patch.width(index) for index, width in zip(plane.axes, plane.widths, strict=True)]
    widest, steepest = max(spans), max(map(abs, plane.rise)) or 1.0
    span_weight = 2.0 if widest > 2 else tuning.SPAN_WEIGHT + min(plane.error / steepest, 1.0)
    effects = {
        index: abs(rise) / steepest + span_weight * span / widest
        for index, rise, span in zip(plane.axes, plane.rise, spans, strict=True)
    }
    index = max(middles, key=effects.__getitem__)
    zoomed = _zoomed(search, cell, index, patch)
    halves = search.atlas.split(cell, index, middles[index] if zoomed is None else zoomed)
    if zoomed is not None or cell.scattered:
        return list(halves)
    return [part for half in halves for part in _peel(search, half, plane)]


def is_crossed(search: Search, cell: Cell, plane: Plane) -> bool:
    """Whether the plane is sure that the boundary runs through the cell."""
    level, rises = plane.over(search, cell)
    return abs(level) + 2 * plane.error < tuning.CROSSED * sum(map(abs, rises))


def _peel(search: Search, cell: Cell, plane: Plane) -> list[Cell]:
    level, rises = plane.over(search, cell)
    rise, index = max(zip(rises, plane.axes, strict=True), key=lambda pair: abs(pair[0]))
    total = sum(map(abs, rises))
    if not abs(rise) > 0:
        return [cell]
    room = (total - abs(rise)) / 2 + plane.error + tuning.ROOM_IN_RISE * total
    axis, lo, hi = search.space.axes[index], cell.lo[index], cell.hi[index]
    slabs = []
    for sign in (1, -1):
        fraction = 0.5 + (sign * room - level) / rise
        side = sign if rise > 0 else -sign
        is_worthwhile = tuning.THINNEST_SLAB <= (1 - fraction if side > 0 else fraction) <= 1 - RIM
        if not is_worthwhile:
            continue
        if parts := search.atlas.slab(cell, index, side, axis.between(lo, hi, fraction), for_good=True):
            cell = parts[0]
            slabs.append(parts[1])
    return [cell, *slabs]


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

"""A plane through the samples in and around a cell: which way it gets safer, and where the boundary should run."""

import math
from dataclasses import dataclass

import numpy as np

from aporia.atlas.tree import Cell
from aporia.evidence.space import TINY
from aporia.execute.executor import Floats
from aporia.search import tuning
from aporia.search.planes import fit_planes
from aporia.search.state import Search


@dataclass(frozen=True)
class Slope:
    """Safety is positive where points pass: `level` at the cell's centre, changing by `rise` across each axis."""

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


def fit_slope(
    search: Search, cell: Cell, axes: list[int], guide: int | None, sign: float, parent: Slope | None
) -> Slope:
    most = tuning.PLANE_SUPPORT * (len(axes) + 1) - 1
    near = (
        cell.witnesses[-most:] + cell.samples[(1 - tuning.PLANE_SUPPORT) * most :] + (parent.support if parent else [])
    )
    support = list(dict.fromkeys(near))
    extents = [search.space.axes[index].extent(cell.lo[index], cell.hi[index]) for index in axes]
    centre = [(start + end) / 2 for start, end in extents]
    widths = [max(end - start, TINY) for start, end in extents]
    design = np.ones((len(support), len(axes) + 1))
    offsets = (search.observations.positions(support)[:, axes] - centre) / widths
    design[:, :-1] = np.minimum(np.maximum(offsets, -tuning.PLANE_REACH), tuning.PLANE_REACH)
    distances = np.abs(design[:, :-1]).max(axis=1).tolist()
    weights = np.array([1 if distance <= 0.5 else (0.5 / distance) ** tuning.FALLOFF for distance in distances])

    design *= weights[:, None]
    target = _safety(search, support, guide, sign, weights) * weights
    prior = [0.0] * (len(axes) + 1)
    if parent and parent.axes == axes:
        inherited = [rise * own / whole for rise, own, whole in zip(parent.rise, widths, parent.widths, strict=True)]
        steepest = max(map(abs, inherited)) or 1.0
        prior[:-1] = [rise / steepest for rise in inherited]
    plane = fit_planes(design, target, tuning.PLANE_RIDGE, np.array(prior))
    misses = design @ plane - target
    error = math.sqrt(misses @ misses / max(weights @ weights - len(prior) / 2, 0.5))
    nearest = [observation for _, observation in sorted(zip(distances, support, strict=True))[:most]]
    return Slope(axes, float(plane[-1]), plane[:-1].tolist(), error, centre, widths, nearest)


def _safety(search: Search, support: list[int], guide: int | None, guide_sign: float, weights: Floats) -> Floats:
    """The guiding margin in units of its usual size, or plain pass and fail where it does not tell them apart."""
    signs = [-1.0 if search.failed(observation) else 1.0 for observation in support]
    if guide is None:
        return np.array(signs)
    margins = search.observations.table.margins[support, guide].tolist()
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

"""A plane through the samples in and around a cell: which way it gets safer, and where the boundary should run."""

import math
from dataclasses import dataclass

import numpy as np

from aporia.atlas.tree import Cell
from aporia.execute.executor import Floats
from aporia.search.tasks import Search

# Pulls the fit towards the parent's where the samples leave a direction open.
RIDGE = 0.002
# Margins can span hundreds of decades, so they are cut off at this many times their usual size.
CLIP = 4.0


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
        return self.error > 0.2 * sum(map(abs, self.rise))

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
    most = 5 * len(axes) + 4
    near = cell.witnesses[-most:] + cell.samples[-4 * most :] + (parent.support if parent else [])
    support = list(dict.fromkeys(near))
    extents = [search.space.axes[index].extent(cell.lo[index], cell.hi[index]) for index in axes]
    centre = [(start + end) / 2 for start, end in extents]
    widths = [max(end - start, 1e-300) for start, end in extents]
    design = np.ones((len(support), len(axes) + 1))
    design[:, :-1] = np.minimum(np.maximum((search.positions(support)[:, axes] - centre) / widths, -1e3), 1e3)
    distances = np.abs(design[:, :-1]).max(axis=1).tolist()
    weights = np.array([1 if distance <= 0.5 else (0.5 / distance) ** 3 for distance in distances])

    design *= weights[:, None]
    target = _safety(search, support, guide, sign, weights) * weights
    prior = [0.0] * (len(axes) + 1)
    if parent and parent.axes == axes:
        inherited = [rise * own / whole for rise, own, whole in zip(parent.rise, widths, parent.widths, strict=True)]
        steepest = max(map(abs, inherited)) or 1.0
        prior[:-1] = [rise / steepest for rise in inherited]
    normal = design.T @ design + RIDGE * np.eye(len(prior))
    plane = np.linalg.solve(normal, design.T @ target + RIDGE * np.array(prior))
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
    close = sorted(
        size for size, weight in zip(sizes, weights.tolist(), strict=True) if 0 < size < math.inf and weight > 0.1
    )
    if not close:
        return np.array(signs)
    usual = close[3 * len(close) // 4]
    return np.array(
        [sign * (min(size / usual, CLIP) if size >= 0 else 0.5) for sign, size in zip(signs, sizes, strict=True)]
    )

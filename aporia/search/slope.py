"""Which way a cell gets safer, from the samples in and around it."""

from dataclasses import dataclass

import numpy as np

from aporia.atlas.tree import Cell
from aporia.execute.executor import Floats
from aporia.search.tasks import Search

# Pulls the fit towards the parent's where the samples leave a direction open.
RIDGE = 0.02


@dataclass(frozen=True)
class Slope:
    axes: list[int]
    rise: list[float]  # towards safety, across the cell along each axis; the largest is 1 in size
    widths: Floats  # of the cell that it was fitted to
    support: list[int]  # the observations behind it


def fit_slope(search: Search, cell: Cell, axes: list[int], guide: int | None, parent: Slope | None) -> Slope:
    table, scales = search.observations.table, search.space.axes
    most = 6 * len(axes) + 6
    support = list(
        dict.fromkeys(cell.witnesses[-most:] + cell.samples[-4 * most :] + (parent.support if parent else []))
    )
    extents = np.array([scales[index].extent(cell.lo[index], cell.hi[index]) for index in axes])
    widths = np.maximum(extents[:, 1] - extents[:, 0], 1e-300)
    offsets = (search.positions(support)[:, axes] - extents.mean(axis=1)) / widths
    distances = np.abs(offsets).max(axis=1)
    nearest = np.argsort(distances, kind="stable")[: max(most, int((distances <= 0.5).sum()))]
    support = [support[row] for row in nearest.tolist()]

    safety = np.array([-1.0 if search.failed(observation) else 1.0 for observation in support])
    if guide is not None:
        margins = table.margins[support, guide]
        is_telling = np.isfinite(margins) & (margins * safety >= 0)
        sizes = np.abs(margins[is_telling])
        if 2 * len(sizes) > len(support) and (usual := np.sort(sizes)[len(sizes) // 2]) > 0:
            safety = np.where(is_telling, margins / (np.abs(margins) + 2 * usual), safety / 2)

    weights = 1 / np.maximum(2 * distances[nearest], 1) ** 2
    design = np.column_stack([np.clip(offsets[nearest], -1e3, 1e3), np.ones(len(support))]) * weights[:, None]
    prior = np.zeros(len(axes) + 1)
    if parent and parent.axes == axes:
        prior[:-1] = parent.rise * widths / parent.widths / 2
    normal = design.T @ design + RIDGE * np.eye(len(prior))
    rise = np.nan_to_num(np.linalg.solve(normal, design.T @ (safety * weights) + RIDGE * prior)[:-1])
    return Slope(axes, (rise / max(np.abs(rise).max(), 1e-300)).tolist(), widths, support[:most])

"""Which findings fail in each cell of the atlas, with the cells cut where that differs within them."""

from collections.abc import Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from aporia.atlas.tree import Cell, Proof
from aporia.evidence.observations import Status
from aporia.evidence.observer import Observer
from aporia.execute.executor import Bools, Floats, Ints
from aporia.findings.faults import Fault
from aporia.findings.region.condition import holds
from aporia.findings.region.describe import Region, Regions
from aporia.findings.region.meeting import volumes_of
from aporia.findings.region.outline import Slab, Subcells, can_draw, draw, slabs_of
from aporia.records import record

# So many are made all at once. More are made only along the inputs in which the boxes differ.
_FEW_COMPARISONS = 2000


class Tile(NamedTuple):
    """A cell, or a part of one."""

    bounds: tuple[tuple[float, float], ...]  # by input
    volume: float
    samples: int
    failed: int  # of the samples
    findings: tuple[int, ...]
    is_near: bool = False  # a finding that is not seen to fail in it may still reach it
    slab: Slab | None = None  # holds all that its findings take of it


@record
class Drawn:
    tiles: dict[Cell, list[Tile]]  # of each cell in which something fails
    volumes: dict[int, float]  # of each finding whose condition was drawn
    is_complete: bool  # every finding was, so that nothing is known to fail outside the conditions

    def renumbered(self, order: list[int]) -> "Drawn":
        """`order` holds the findings' old numbers in their new order."""
        new = {old: rank for rank, old in enumerate(order)}
        if order == sorted(order):
            return self
        tiles = {
            cell: [tile._replace(findings=tuple(sorted(new[old] for old in tile.findings))) for tile in tiles]
            for cell, tiles in self.tiles.items()
        }
        return Drawn(tiles, {new[old]: volume for old, volume in self.volumes.items()}, self.is_complete)


def draw_regions(
    regions: Regions, cells: list[Cell], faults: Sequence[Fault], found: Sequence[Region], later: Sequence[Floats]
) -> Drawn:
    """`later` holds, for each fault, the points that failed after the campaign."""
    observer, graph = regions.observer, regions.graph
    points = observer.observations.table.points[: len(observer.observations)]
    lo, hi = (np.array([getattr(cell, end) for cell in cells]).reshape(len(cells), -1) for end in ("lo", "hi"))
    shown = _shown(cells, lo, hi, faults, later)
    outlines = {
        row: region.outline
        for row, (fault, region) in enumerate(zip(faults, found, strict=True))
        if region.outline and can_draw(region.outline)
        if holds(region.outline, graph, points[fault.everywhere & ~fault.failing]).all()
    }
    is_excluded, is_proved = (
        np.array([cell.proof is proof for cell in cells]) for proof in (Proof.EXCLUDED, Proof.HOLDS)
    )
    is_open, conditions = np.zeros_like(shown), dict(outlines)
    for row, (fault, region) in enumerate(zip(faults, found, strict=True)):
        if row in outlines:
            is_ruled_out = is_excluded | (is_proved & fault.cause.provable) | (not graph.knows_every_assumption)
            is_open[row] = shown[row] | ~is_ruled_out
        elif region.is_detailed and region.box and (is_shared := shown[row] & (shown.sum(axis=0) > 1)).any():
            # With no outline, at least its box parts it from another finding's cell.
            is_open[row], conditions[row] = is_shared, regions.as_condition(region.box)
    tiles = {
        cell: [_whole(observer, cell, findings)]
        for cell, findings in zip(cells, _true_rows(shown), strict=True)
        if findings
    }
    volumes, rows = dict.fromkeys(outlines, 0.0), list(conditions)
    if is_open.any():
        is_shown = np.asarray(shown.any(axis=0))
        parts = draw(observer.space, graph, list(conditions.values()), lo.T, hi.T, is_open[rows], is_shown)
        sizes = volumes_of(observer.space, parts.lo, parts.hi)
        for row, volume in zip(rows, (np.where(parts.meets, parts.shares, 0) @ sizes).tolist(), strict=True):
            if row in outlines:
                volumes[row] = volume * found[row].rate
        tiles |= _tiles(observer, cells, faults, parts, sizes, rows, shown, is_open)
    measured = {row: min(each, 1.0) for row, each in volumes.items() if found[row].volume and not graph.assumptions}
    return Drawn(tiles, measured, len(outlines) == len(faults) and all(region.rate == 1 for region in found))


def _shown(cells: list[Cell], lo: Floats, hi: Floats, faults: Sequence[Fault], later: Sequence[Floats]) -> Bools:
    """[fault, cell]: the cell holds a point that failed by the fault."""
    owners = np.repeat(np.arange(len(cells)), [len(cell.witnesses) for cell in cells])
    witnesses = np.array([each for cell in cells for each in cell.witnesses], np.int64)
    shown = np.zeros((len(faults), len(cells)), bool)
    for row, (fault, points) in enumerate(zip(faults, later, strict=True)):
        shown[row, owners[fault.everywhere[witnesses]]] = True
        # A point on the face of a cell that has the fault already says nothing of the cell beside it.
        holding = _holding(lo, hi, points)
        shown[row] |= holding[:, ~holding[shown[row]].any(axis=0)].any(axis=1)
    return shown


def _tiles(
    observer: Observer,
    cells: list[Cell],
    faults: Sequence[Fault],
    parts: Subcells,
    volumes: Floats,
    drawn: list[int],
    shown: Bools,
    is_open: Bools,
) -> dict[Cell, list[Tile]]:
    """`drawn` holds the fault of each condition. `shown` and `is_open` are by [fault, cell]."""
    seen, count = observer.observations, len(parts.cells)
    starts = np.flatnonzero(np.diff(parts.cells, prepend=-1, append=-1)).tolist()
    stretches = {cells[parts.cells[start]]: slice(start, end) for start, end in pairwise(starts)}
    owners, samples = _samples_in(observer, parts, stretches)
    has_failed = ~(seen.passing()[samples] | seen.table.excluded[samples])
    meets, has_witness = np.zeros((2, len(faults), count), bool)
    meets[drawn] = parts.meets
    for row, fault in enumerate(faults):
        has_witness[row, owners[fault.everywhere[samples]]] = True
    # These fail in the part though no condition shows where.
    others = shown[:, parts.cells] & (~is_open[:, parts.cells] | (has_witness & ~meets))

    bounds, slabs = list(zip(*map(zip, parts.lo.tolist(), parts.hi.tolist()), strict=True)), slabs_of(parts)
    for part in np.flatnonzero(others.any(axis=0)).tolist():
        slabs[part] = None
    for part, witness in zip(owners[has_failed].tolist(), samples[has_failed].tolist(), strict=True):
        if (slab := slabs[part]) and not slab.holds(observer.space, bounds[part], seen.points[witness]):
            slabs[part] = None
    counts = (np.bincount(each, minlength=count).tolist() for each in (owners, owners[has_failed]))
    is_near = np.logical_or.reduce(parts.may_meet & ~parts.meets).tolist()
    tiles = list(map(Tile, bounds, volumes.tolist(), *counts, _true_rows(meets | others), is_near, slabs))
    return {cell: tiles[stretch] for cell, stretch in stretches.items()}


def _samples_in(observer: Observer, parts: Subcells, stretches: dict[Cell, slice]) -> tuple[Ints, Ints]:
    """Each pair of a part and a sample that lies in it. `stretches` has the parts of each cell."""
    owners, samples = list[int](), list[int]()
    for cell, stretch in stretches.items():
        if stretch.stop - stretch.start == 1:
            owners += [stretch.start] * len(cell.samples)
            samples += cell.samples
        elif cell.samples:
            points = observer.observations.table.points.take(cell.samples, axis=0)
            boxes, places = _holding(parts.lo.T[stretch], parts.hi.T[stretch], points).nonzero()
            owners += (stretch.start + boxes).tolist()
            samples += map(cell.samples.__getitem__, places.tolist())
    return np.array(owners, np.int64), np.array(samples, np.int64)


def _whole(observer: Observer, cell: Cell, findings: tuple[int, ...]) -> Tile:
    failed = [observer.observations.status[sample] for sample in cell.samples].count(Status.FAILED)
    return Tile(tuple(zip(cell.lo, cell.hi, strict=True)), cell.volume, len(cell.samples), failed, findings)


def _true_rows(flags: Bools) -> list[tuple[int, ...]]:
    """For each column."""
    columns = list(zip(*flags.tolist(), strict=True))
    rows = {column: tuple(compress(range(len(flags)), column)) for column in set(columns)}
    return list(map(rows.__getitem__, columns))


def _holding(lo: Floats, hi: Floats, points: Floats) -> Bools:
    """[box, point], for points that lie in one of the boxes at least."""
    if lo.size * len(points) <= _FEW_COMPARISONS:
        return np.asarray(((lo[:, None] <= points) & (points <= hi[:, None])).all(axis=2))
    holding = np.ones((len(lo), len(points)), bool)
    for index in np.flatnonzero(((lo != lo[0]) | (hi != hi[0])).any(axis=0)).tolist() if len(points) else ():
        holding &= (lo[:, index, None] <= points[:, index]) & (points[:, index] <= hi[:, index, None])
    return holding

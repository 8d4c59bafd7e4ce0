"""Which findings fail in each cell of the atlas, with the cells cut where that differs within them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from aporia.atlas.tree import Cell, Proof
from aporia.evidence.observations import Status
from aporia.evidence.observer import Observer
from aporia.execute.executor import Bools, Floats
from aporia.findings.faults import Fault
from aporia.findings.region.condition import holds
from aporia.findings.region.describe import Region, Regions
from aporia.findings.region.outline import Slab, Subcell, can_draw, draw
from aporia.records import record

# So many are made all at once. More are made only along the inputs in which the boxes differ.
_FEW_COMPARISONS = 2000


class Tile(NamedTuple):
    """A cell, or a part of one."""

    lo: list[float]
    hi: list[float]
    volume: float
    samples: list[int]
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
    rows, parts = list(conditions), defaultdict[int, list[Subcell]](list)
    is_shown = np.asarray(shown.any(axis=0))
    if rows:
        for part in draw(observer.space, graph, list(conditions.values()), lo, hi, is_open[rows], is_shown):
            parts[part.cell].append(part)

    tiles, volumes = dict[Cell, list[Tile]](), dict.fromkeys(outlines, 0.0)
    for index, here in enumerate(shown.T.tolist()):
        cell, seen = cells[index], [row for row, is_shown in enumerate(here) if is_shown]
        if index not in parts:
            if seen:
                tiles[cell] = [Tile(cell.lo, cell.hi, cell.volume, cell.samples, tuple(seen))]
            continue
        throughout, tiles[cell] = {row for row in seen if not is_open[row, index]}, []
        for part, (volume, samples) in zip(parts[index], _contents(observer, cell, parts[index]), strict=True):
            meeting = {rows[each]: share for each, share in part.shares.items()}
            for row in meeting.keys() & volumes.keys():
                volumes[row] += volume * meeting[row] * found[row].rate
            unmet = [row for row in seen if row not in meeting] if samples else []
            others = throughout.union([row for row in unmet if np.count_nonzero(faults[row].everywhere[samples])])
            slab = None if others else _borne_out(observer, part, samples)
            tiles[cell].append(
                Tile(part.lo, part.hi, volume, samples, tuple(sorted({*meeting, *others})), part.is_near, slab)
            )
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


def _contents(observer: Observer, cell: Cell, parts: list[Subcell]) -> list[tuple[float, list[int]]]:
    """The volume and the samples of each part."""
    if len(parts) == 1:
        return [(cell.volume, cell.samples)]
    volumes = [observer.space.volume(part.lo, part.hi) for part in parts]
    if not cell.samples:
        return [(volume, []) for volume in volumes]
    ends = np.array([(part.lo, part.hi) for part in parts])
    holding = _holding(ends[:, 0], ends[:, 1], observer.observations.table.points[cell.samples]).tolist()
    return [(volume, list(compress(cell.samples, has))) for volume, has in zip(volumes, holding, strict=True)]


def _borne_out(observer: Observer, part: Subcell, samples: list[int]) -> Slab | None:
    """The part's slab, unless a sample outside it failed."""
    seen, slab = observer.observations, part.slab
    failing = (seen.points[each] for each in samples if seen.status[each] is Status.FAILED)
    return slab if slab and all(slab.holds(observer.space, part.lo, part.hi, point) for point in failing) else None


def _holding(lo: Floats, hi: Floats, points: Floats) -> Bools:
    """[box, point], for points that lie in one of the boxes at least."""
    if lo.size * len(points) <= _FEW_COMPARISONS:
        return np.asarray(((lo[:, None] <= points) & (points <= hi[:, None])).all(axis=2))
    holding = np.ones((len(lo), len(points)), bool)
    for index in np.flatnonzero(((lo != lo[0]) | (hi != hi[0])).any(axis=0)).tolist() if len(points) else ():
        holding &= (lo[:, index, None] <= points[:, index]) & (points[:, index] <= hi[:, index, None])
    return holding

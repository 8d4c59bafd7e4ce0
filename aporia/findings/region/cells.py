"""Which findings fail in each cell of the atlas, with the cells cut where that differs within them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from aporia.atlas.tree import Cell, Proof
from aporia.evidence.observations import Status
from aporia.execute.executor import Bools, Floats
from aporia.findings.faults import Fault
from aporia.findings.region.condition import Condition, holds
from aporia.findings.region.describe import Region, Regions
from aporia.findings.region.outline import Part, Slab, can_draw, draw


@dataclass(frozen=True)
class Tile:
    """A cell, or a part of one."""

    lo: list[float]
    hi: list[float]
    volume: float
    samples: list[int]
    findings: tuple[int, ...]
    is_near: bool = False  # a finding that is not seen to fail in it may still reach it
    slab: Slab | None = None  # holds all that its findings take of it


@dataclass(frozen=True)
class Drawn:
    tiles: dict[Cell, list[Tile]]  # of each cell in which something fails
    volumes: dict[int, float]  # of each finding whose condition was drawn
    is_complete: bool  # every finding was, so that nothing is known to fail outside the conditions

    def renumbered(self, order: list[int]) -> "Drawn":
        """`order` holds the findings' old numbers in their new order."""
        new = {old: rank for rank, old in enumerate(order)}
        tiles = (
            {
                cell: [replace(tile, findings=tuple(sorted(new[old] for old in tile.findings))) for tile in tiles]
                for cell, tiles in self.tiles.items()
            }
            if order != sorted(order)
            else self.tiles
        )
        return Drawn(tiles, {new[old]: volume for old, volume in self.volumes.items()}, self.is_complete)


def draw_regions(
    regions: Regions, cells: list[Cell], faults: Sequence[Fault], found: Sequence[Region], later: Sequence[Floats]
) -> Drawn:
    """`later` holds, for each fault, the points that failed after the campaign."""
    observer, space = regions.observer, regions.observer.space
    points = observer.observations.table.points[: len(observer.observations)]
    lo, hi = (np.array([getattr(cell, end) for cell in cells]).reshape(len(cells), -1) for end in ("lo", "hi"))
    owners = np.repeat(np.arange(len(cells)), [len(cell.witnesses) for cell in cells])
    witnesses = np.array([each for cell in cells for each in cell.witnesses], np.int64)
    shown = np.zeros((len(faults), len(cells)), bool)
    for row, fault in enumerate(faults):
        shown[row, owners[fault.everywhere[witnesses]]] = True
        # A point on the face of a cell that has the fault already says nothing of the cell beside it.
        holding = _holding(lo, hi, later[row])
        shown[row] |= holding[:, ~holding[shown[row]].any(axis=0)].any(axis=1)

    outlines: dict[int, Condition] = {
        row: outline
        for row, (fault, outline) in enumerate(zip(faults, (region.outline for region in found), strict=True))
        if outline
        and can_draw(outline)
        and holds(outline, regions.formulas, points[fault.everywhere & ~fault.failing]).all()
    }
    is_open, is_shared = dict[int, Bools](), shown.sum(axis=0) > 1
    proofs = np.array([cell.proof for cell in cells])
    for row in outlines:
        is_ruled_out = (proofs == Proof.EXCLUDED) | ((proofs == Proof.HOLDS) & faults[row].cause.provable)
        is_open[row] = shown[row] | (~is_ruled_out & regions.formulas.knows_every_assumption)
    # Of a fault with no outline, at least its box parts it from another's cell.
    boxes = {
        row: regions.as_condition(region.box)
        for row, region in enumerate(found)
        if region.is_detailed and region.box and row not in outlines
    }
    is_open |= {row: shown[row] & is_shared for row in boxes}
    conditions = {row: condition for row, condition in (outlines | boxes).items() if is_open[row].any()}
    parts, rows, volumes = defaultdict[int, list[Part]](list), list(conditions), dict.fromkeys(outlines, 0.0)
    if conditions:
        for part in draw(
            space,
            regions.formulas,
            list(conditions.values()),
            lo,
            hi,
            np.array([is_open[row] for row in rows]),
        ):
            parts[part.cell].append(part)

    tiles, status = {}, observer.observations.status
    for index in sorted({*parts, *np.flatnonzero(shown.any(axis=0)).tolist()}):
        cell, here = cells[index], np.flatnonzero(shown[:, index]).tolist()
        if index not in parts:
            tiles[cell] = [Tile(cell.lo, cell.hi, cell.volume, cell.samples, tuple(here))]
            continue
        ids, tiles[cell] = np.array(cell.samples, np.int64), []
        ends = np.array([(part.lo, part.hi) for part in parts[index]])
        for part, has in zip(parts[index], _holding(ends[:, 0], ends[:, 1], points[ids]), strict=True):
            volume, samples = space.volume(part.lo, part.hi), ids[has]
            meeting = {rows[each]: share for each, share in part.shares.items()}
            for row in meeting.keys() & volumes.keys():
                volumes[row] += volume * meeting[row] * found[row].rate
            findings = {
                *meeting,
                *(
                    row
                    for row in here
                    if row not in conditions or not is_open[row][index] or faults[row].everywhere[samples].any()
                ),
            }
            slab = part.slab if findings == meeting.keys() else None
            failing = [each for each in samples.tolist() if slab and status[each] is Status.FAILED]
            if slab and not slab.holds(space, part.lo, part.hi, points[failing]):
                slab = None
            tiles[cell].append(
                Tile(part.lo, part.hi, volume, samples.tolist(), tuple(sorted(findings)), part.is_near, slab)
            )
    measured = {
        row: min(volume, 1.0)
        for row, volume in volumes.items()
        if found[row].volume and not regions.formulas.assumptions
    }
    return Drawn(tiles, measured, len(outlines) == len(faults) and all(region.rate == 1 for region in found))


def _holding(lo: Floats, hi: Floats, points: Floats) -> Bools:
    """[box, point], for points that lie in one of the boxes at least."""
    holding = np.ones((len(lo), len(points)), bool)
    for index in np.flatnonzero(((lo != lo[0]) | (hi != hi[0])).any(axis=0)).tolist() if len(points) else ():
        holding &= (lo[:, index, None] <= points[:, index]) & (points[:, index] <= hi[:, index, None])
    return holding

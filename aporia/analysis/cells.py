"""The report's cells: the atlas's own, with the findings drawn into them."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy

import numpy as np

from aporia.analysis.report import Constraint, LabelledCell
from aporia.atlas.labels import Label, label
from aporia.atlas.tree import Cell, Proof
from aporia.evidence.observations import Status
from aporia.findings.region.cells import Drawn, Tile
from aporia.frontends.seam import Doubt
from aporia.search.campaign import Campaign


def doubted_cells(cells: list[Cell], doubts: Sequence[Doubt]) -> set[Cell]:
    """Those in which a proof about the model need not hold for the real function."""
    admitted = [cell for cell in cells if cell.proof is not Proof.EXCLUDED]
    if any(doubt.boxes is None for doubt in doubts):
        return set(admitted)
    boxes = [box for doubt in doubts for box in doubt.boxes or ()]
    if not boxes:
        return set()
    lo, hi = np.array(boxes).swapaxes(0, 1)
    return {cell for cell in admitted if ((lo <= cell.hi) & (hi >= cell.lo)).all(axis=1).any()}


def labelled_cells(
    campaign: Campaign,
    cells: list[Cell],
    drawn: Drawn | None,
    real: Collection[int],
    shown: list[int],
    doubted: set[Cell],
) -> Iterator[tuple[LabelledCell, float]]:
    """Each with its share of the domain. `real` holds the findings that were not refuted, and `shown` those of them
    that the report lists. A `doubted` cell is labelled as if it had not been proved.
    """
    observer, places = campaign.observer, {index: place for place, index in enumerate(shown)}
    names, can_enclose = (
        [spec.name for spec in observer.model.inputs],
        campaign.ledger.instruments.enclosure is not None,
    )
    listed: dict[tuple[int, ...], tuple[bool, tuple[int, ...]]] = {}  # whether any is real, and their places
    for cell in cells:
        judged = cell
        if cell in doubted and cell.proof is Proof.HOLDS:
            judged = copy(cell)  # the search may go on with the cell as it is
            judged.proof = Proof.UNDECIDED
        own, is_proved = label(campaign.atlas, judged, observer.policy, can_enclose), judged.proof is Proof.HOLDS
        if not drawn or cell not in drawn.tiles:
            bounds = dict(zip(names, zip(cell.lo, cell.hi, strict=True), strict=True))
            yield LabelledCell(own[0], is_proved, len(cell.samples), bounds, own[1]), cell.volume
            continue
        rest = _rest(campaign, cell, own, drawn)
        for tile in drawn.tiles[cell]:
            if tile.findings not in listed:
                is_real = not tile.findings or any(index in real for index in tile.findings)
                listed[tile.findings] = is_real, tuple(places[index] for index in tile.findings if index in places)
            (is_real, findings), (name, reason) = listed[tile.findings], _label(tile, rest)
            if not is_real:
                name, reason = "UNKNOWN", "it failed as lifted, or was not lifted, but the real function did not fail"
            bounds, constraint = dict(zip(names, tile.bounds, strict=True)), None
            if (slab := tile.slab) and rest[0] != "SUSPICIOUS" and is_real:
                weights = {name: weight for name, weight in zip(names, slab.weights, strict=True) if weight}
                constraint = Constraint(weights, slab.lo, slab.hi, slab.share, rest[0])
            yield LabelledCell(name, is_proved, tile.samples, bounds, reason, findings, constraint), tile.volume


def _rest(campaign: Campaign, cell: Cell, own: tuple[Label, str], drawn: Drawn) -> tuple[Label, str]:
    """The label of what the findings' conditions leave of a cell."""
    if own[0] != "SUSPICIOUS" or cell.proof is Proof.FAILS:
        return own
    status, policy = campaign.observer.observations.status, campaign.observer.policy
    quiet = sum(status[sample] is Status.QUIET for sample in cell.samples)
    if drawn.is_complete and quiet and quiet >= policy.sampled_density * cell.volume:
        return "TRUSTED", "outside the tested condition of every finding, in a part of the domain with quiet samples"
    return "UNKNOWN", "beside a failure, with too few quiet samples"


def _label(tile: Tile, rest: tuple[Label, str]) -> tuple[Label, str]:
    if tile.failed:
        return "SUSPICIOUS", f"{tile.failed} of {tile.samples} sample{'s' if tile.samples != 1 else ''} failed"
    if tile.findings and rest[0] != "SUSPICIOUS":
        return "SUSPICIOUS", "a finding's region reaches into it"
    if tile.is_near and rest[0] == "TRUSTED":
        return "UNKNOWN", "beside a failure whose edge is not resolved"
    return rest

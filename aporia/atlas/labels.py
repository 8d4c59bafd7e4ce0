"""What a cell's evidence entitles it to be called."""

import math
from typing import Literal, NamedTuple

from aporia.atlas.tree import Atlas, Cell, Proof
from aporia.evidence.observations import Status
from aporia.evidence.policy import Policy

Label = Literal["TRUSTED", "SUSPICIOUS", "UNKNOWN", "EXCLUDED"]


def label(atlas: Atlas, cell: Cell, policy: Policy, can_enclose: bool) -> tuple[Label, str]:
    """The label and the reason for it."""
    if cell.witnesses:
        return "SUSPICIOUS", f"{len(cell.witnesses)} of {_samples(len(cell.samples))} failed"
    if cell.proof is Proof.FAILS:
        return "SUSPICIOUS", "proved to fail everywhere in it"
    if cell.proof is Proof.EXCLUDED:
        return "EXCLUDED", "ruled out by assume"
    quiet, unjudged = _count(atlas, cell)
    if not quiet + unjudged and not can_enclose and len(cell.samples) >= policy.excluded_minimum:
        return "EXCLUDED", f"assume ruled out all {len(cell.samples)} samples"
    if cell.threatened:
        return "UNKNOWN", "beside a failure whose edge is not resolved"
    if cell.is_in_reach:
        return "UNKNOWN", "a failure that was found elsewhere may run through it"
    if cell.proof is not Proof.HOLDS and cell.cornered >= policy.cornered_after:
        return "UNKNOWN", "would not prove, though all around it did"
    if unjudged > policy.unjudged_share * (quiet + unjudged):
        return "UNKNOWN", f"no firm verdict on {unjudged} of {_samples(quiet + unjudged)}"
    if (missing := samples_missing(atlas, cell, policy)) and cell.quiet_nearby and not cell.scattered:
        return "TRUSTED", f"assume rules out most of it, and it is quiet in {_samples(cell.quiet_nearby)} around it"
    if missing:
        return "UNKNOWN", f"too few quiet samples: {quiet} of the {quiet + missing} it needs"
    return "TRUSTED", f"{'proved, and ' if cell.proof is Proof.HOLDS else ''}quiet in {_samples(quiet)}"


def samples_missing(atlas: Atlas, cell: Cell, policy: Policy) -> int:
    """How many more quiet samples the cell needs before it can be TRUSTED."""
    if cell.proof is Proof.HOLDS:
        needed = max(1, policy.proved_density * cell.volume)
    else:
        needed = policy.spare_samples + policy.sampled_density * cell.volume
    if cell.scattered:
        needed = max(needed, policy.scattered_minimum)
    quiet, unjudged = _count(atlas, cell)
    if quiet >= needed or (quiet and not unjudged and len(cell.samples) >= atlas.space.size(cell.lo, cell.hi)):
        return 0
    return math.ceil(needed) - quiet


def _count(atlas: Atlas, cell: Cell) -> tuple[int, int]:
    status = atlas.observations.status
    statuses = [status[sample] for sample in cell.samples]
    return statuses.count(Status.QUIET), statuses.count(Status.UNJUDGED)


def _samples(count: int) -> str:
    return "1 sample" if count == 1 else f"{count} samples"


class _Subtree(NamedTuple):
    """Of all the cells under one cut, apart from those that are proved to be ruled out."""

    volume: float
    quiet: int
    unjudged: int
    excluded: int
    failed: int
    unproved: int


def pool_sparse_cells(atlas: Atlas, policy: Policy) -> None:
    """Give each sparse cell the quiet samples of the smallest part of the tree around it that has enough.

    A cell is sparse if `assume` leaves only a sliver of it, as along a thin shell: few samples fall in any one of them.
    """
    status, tallies = atlas.observations.status, dict[Cell, _Subtree]()
    if Status.EXCLUDED not in status:
        return
    for cell in reversed(atlas.history):
        if cell.left and cell.right:
            tallies[cell] = _Subtree._make(map(sum, zip(tallies[cell.left], tallies[cell.right], strict=True)))
        elif cell.proof is Proof.EXCLUDED:
            tallies[cell] = _Subtree(0.0, 0, 0, 0, 0, 0)
        else:
            count = [status[sample] for sample in cell.samples].count
            counts = count(Status.QUIET), count(Status.UNJUDGED), count(Status.EXCLUDED), len(cell.witnesses)
            tallies[cell] = _Subtree(cell.volume, *counts, cell.proof is not Proof.HOLDS)
    whole, pending = tallies[atlas.root].volume or 1.0, [(atlas.root, 0, False)]
    while pending:
        cell, nearby, is_sparse = pending.pop()
        tally = tallies[cell]
        density = policy.sampled_density if tally.unproved else policy.proved_density
        is_enough = tally.quiet >= max(1, density * tally.volume / whole)
        if tally.failed or tally.unjudged > policy.unjudged_share * (tally.quiet + tally.unjudged):
            nearby = 0
        elif is_enough:
            nearby = tally.quiet
        if tally.quiet + tally.excluded >= policy.excluded_minimum:
            is_sparse = tally.excluded > tally.quiet
        cell.quiet_nearby = nearby if is_sparse else 0
        pending += [(part, nearby, is_sparse) for part in (cell.left, cell.right) if part]

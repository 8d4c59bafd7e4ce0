"""Evidence for the cells of which `assume` leaves only a sliver, such as those along a thin shell.

Few samples fall in each, though many fall in all. So they are judged together, as they would be had they not been cut.
"""

from typing import NamedTuple

from aporia.atlas.tree import Atlas, Cell, Proof
from aporia.evidence.observations import Status
from aporia.evidence.policy import Policy


class _Tally(NamedTuple):
    """Of all the cells under one cut, apart from those that are proved to be ruled out."""

    volume: float
    quiet: int
    unjudged: int
    excluded: int
    failed: int
    unproved: int


def pool_sparse_cells(atlas: Atlas, policy: Policy) -> None:
    """Give each sparse cell the quiet samples of the smallest part of the tree around it that has enough."""
    status, tallies = atlas.observations.status, dict[Cell, _Tally]()
    if Status.EXCLUDED not in status:
        return
    for cell in reversed(atlas.history):
        if cell.left and cell.right:
            tallies[cell] = _Tally._make(map(sum, zip(tallies[cell.left], tallies[cell.right], strict=True)))
        elif cell.proof is Proof.EXCLUDED:
            tallies[cell] = _Tally(0.0, 0, 0, 0, 0, 0)
        else:
            count = [status[sample] for sample in cell.samples].count
            counts = count(Status.QUIET), count(Status.UNJUDGED), count(Status.EXCLUDED), len(cell.witnesses)
            tallies[cell] = _Tally(cell.volume, *counts, cell.proof is not Proof.HOLDS)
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
        cell.quiet_nearby = nearby * is_sparse
        pending += [(part, nearby, is_sparse) for part in (cell.left, cell.right) if part]

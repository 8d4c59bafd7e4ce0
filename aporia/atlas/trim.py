"""Free cuts: the last word on cells whose samples disagree, at no cost in evaluations."""

from bisect import bisect_left, bisect_right

from aporia.atlas.tree import FEW_INPUTS, Atlas, Cell
from aporia.evidence.observations import Status
from aporia.evidence.policy import Policy
from aporia.execute.executor import Floats

# With fewer samples than this, a cell cannot tell where in it the boundary runs.
FEWEST_SAMPLES = 8
# A slab is worth cutting off when it is this share of the cell and holds this many samples.
SMALLEST_SLAB = 0.05
SLAB_SAMPLES = 3
SMALLEST_UNJUDGED = 1 / 256  # share of the domain that is worth cutting


def final_cells(atlas: Atlas, policy: Policy) -> list[Cell]:
    """The atlas's cells, the mixed ones cut further. The atlas itself is left as it is."""
    done, pending = [], list(atlas.cells())[::-1]
    while pending:
        cell = pending.pop()
        if len(cell.samples) < FEWEST_SAMPLES or len(cell.lo) > FEW_INPUTS:
            parts = []
        elif cell.witnesses:
            parts = _cut_mixed(atlas, cell) if cell.is_mixed else []
        else:
            parts = _cut_unjudged(atlas, cell, policy)
        pending += parts[::-1]
        done += [] if parts else [cell]
    return done


def _cut_unjudged(atlas: Atlas, cell: Cell, policy: Policy) -> list[Cell]:
    """Samples without a verdict may all lie at one end of a cell, and need not keep the rest UNKNOWN."""
    points, status = atlas.observations.table.points, atlas.observations.status
    unjudged = [sample for sample in cell.samples if status[sample] is Status.UNJUDGED]
    if cell.volume < SMALLEST_UNJUDGED or len(unjudged) <= policy.unjudged_share * len(cell.samples):
        return []
    quiet = [sample for sample in cell.samples if status[sample] is Status.QUIET]
    return _halve(atlas, cell, points[unjudged], points[quiet])


def _cut_mixed(atlas: Atlas, cell: Cell) -> list[Cell]:
    points = atlas.observations.table.points
    failing = points.take(cell.witnesses, axis=0)
    passing = points.take(list(set(cell.samples) - set(cell.witnesses)), axis=0)
    if cell.scattered and len(passing) < 8 * len(failing):
        return []
    return _peel(atlas, cell, failing, passing) or _halve(atlas, cell, failing, passing)


def _peel(atlas: Atlas, cell: Cell, failing: Floats, passing: Floats) -> list[Cell]:
    """Cut off the largest slab that holds no witness. Its near part stays under threat."""
    best = None
    for index in atlas.space.free:
        axis, lo, hi = atlas.space.axes[index], cell.lo[index], cell.hi[index]
        fails, passes = failing[:, index].tolist(), sorted(passing[:, index].tolist())
        below, above = passes[: bisect_left(passes, min(fails))], passes[bisect_right(passes, max(fails)) :]
        for side, beyond, face in ((-1, below[::-1], lo), (1, above, hi)):
            if len(beyond) >= SLAB_SAMPLES and (width := axis.share(lo, hi)):
                share = axis.share(*sorted((beyond[0], face))) / width
                if share >= SMALLEST_SLAB and (best is None or share > best[0]):
                    best = share, index, side, beyond
    if best is None:
        return []
    _, index, side, beyond = best
    if not (parts := atlas.slab(cell, index, side, beyond[0], for_good=False)):
        return []
    kept, slab = parts
    # The fewer the witnesses, the further the region may reach past them: by about this many samples.
    reach = SLAB_SAMPLES + 2 * len(passing) ** (1 - 1 / len(atlas.space.free)) / len(failing) ** 0.5
    has_room = not cell.threatened and reach < len(beyond)
    if has_room and (rest := atlas.slab(slab, index, side, beyond[int(reach)], for_good=False)):
        rest[1].threatened = False
        return [kept, *rest]
    return [kept, slab]


def _halve(atlas: Atlas, cell: Cell, failing: Floats, passing: Floats) -> list[Cell]:
    """Halve along the axis that best parts the two kinds, or else the widest."""
    if len(passing) < SLAB_SAMPLES or len(cell.samples) < 2 * FEWEST_SAMPLES:
        return []
    options = []
    for index in atlas.space.free:
        if (middle := atlas.middle(cell, index)) is not None:
            contrast = abs((failing[:, index] <= middle).mean() - (passing[:, index] <= middle).mean())
            width = atlas.space.axes[index].share(cell.lo[index], cell.hi[index])
            options.append(((contrast + 0.1) * width, index, middle))
    return list(atlas.parts(cell, *max(options)[1:])) if options else []

"""Finds the quiet cells that a curved boundary in many inputs may still reach.

A box in many inputs has too many corners to test, and a curved boundary may cut off any of them. So, short of a
proof, the failing margin must stay well clear of zero in a cell, going by how much it varies around it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from aporia.atlas.tree import Cell, Proof
from aporia.evidence.margins import MarginKind
from aporia.search import tuning
from aporia.search.boundary.patches import Patch
from aporia.search.state import Search


def within_reach(search: Search, patches: Iterable[Patch], cells: Sequence[Cell]) -> Iterator[Cell]:
    margins = search.judges.margins
    exposed = [cell for cell in cells if not cell.witnesses and cell.proof not in (Proof.HOLDS, Proof.EXCLUDED)]
    guided: dict[int, list[Patch]] = defaultdict(list)
    for patch in patches:
        if exposed and patch.guide is not None and margins[patch.guide].kind in (MarginKind.RULE, MarginKind.DOMAIN):
            guided[patch.guide].append(patch)
    for column, alike in guided.items():
        inputs = len(set(margins[column].inputs).intersection(search.space.free))
        # A thin strip slips between corners in two inputs as well, and where there are many patches there are more.
        is_intricate = any(patch.is_curved and inputs + bool(patch.thickness) >= tuning.MANY_INPUTS for patch in alike)
        if not is_intricate and len(alike) < tuning.FEW_PATCHES:
            continue
        values = search.observations.table.margins[: len(search.observations), column].tolist()
        variations = _variations(search, values, tuning.VARIATION_SAMPLES * inputs)
        for cell in exposed:
            middle = tuple(
                axis.between(lo, hi, 0.5) for axis, lo, hi in zip(search.space.axes, cell.lo, cell.hi, strict=True)
            )
            needed = tuning.CLEARANCE * variations[search.atlas.cells_at(middle)[0]]
            if min(_positive(values, cell), default=math.inf) < needed:
                yield cell


def _variations(search: Search, values: list[float], enough: int) -> dict[Cell, float]:
    """For each cell, how far the margin varies in the smallest part of the tree around it that has enough samples."""
    spans: dict[Cell, tuple[int, float, float]] = {}
    for cell in reversed(search.atlas.history):
        if cell.left and cell.right:
            left, right = spans[cell.left], spans[cell.right]
            spans[cell] = left[0] + right[0], min(left[1], right[1]), max(left[2], right[2])
        else:
            own = _positive(values, cell)
            spans[cell] = len(own), min(own, default=math.inf), max(own, default=0.0)
    variations = {search.atlas.root: math.inf}
    for cell in search.atlas.history:
        count, low, high = spans[cell]
        variations[cell] = high - low if count >= enough else variations[cell]
        variations |= {part: variations[cell] for part in (cell.left, cell.right) if part}
    return variations


def _positive(values: list[float], cell: Cell) -> list[float]:
    return [values[sample] for sample in cell.samples if 0 <= values[sample] < math.inf]

"""Finds the quiet cells in which a fault that repeats may occur again.

A fault at one step of a `floor`, or where a loop gains one pass, may be at any other. A rule that rounding breaks may
break wherever it holds as narrowly. No number of samples rules that out, so such cells are trusted only if proved.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from aporia.atlas.tree import Cell, Proof
from aporia.evidence.margins import MarginKind
from aporia.execute.executor import Floats
from aporia.search import tuning
from aporia.search.state import Search


def repeats(search: Search, cells: Sequence[Cell]) -> Iterator[Cell]:
    judges, seen = search.judges, search.observations
    on_zero = tuning.ON_ZERO * search.usual_sizes()
    for cause in np.flatnonzero(seen.witness_counts).tolist()[: tuning.MOST_CONTINUED]:
        feeding = judges.flow.upstream(judges.causes.all[cause].registers)
        exposed = list(_exposed(search, cells, cause))
        for column, margin in enumerate(judges.margins):
            values = seen.table.margins[:, column]
            if margin.kind is MarginKind.STEP and feeding.intersection(margin.about):
                if _keeps_to_steps(_finite(values[seen.witnesses(cause)])):
                    yield from (cell for cell in exposed if _may_cross(search, cell, column, np.floor, tuning.ON_STEP))
            elif margin.kind is MarginKind.SEAM and margin.in_loop and feeding.intersection(margin.about):
                if (np.abs(values[seen.witnesses(cause)]) < on_zero[column]).mean() >= tuning.MOSTLY:
                    yield from (cell for cell in exposed if _may_cross(search, cell, column, np.sign, on_zero[column]))
            elif margin.kind is MarginKind.RULE and margin.cause == cause and cause in search.scattered:
                depth = -_finite(values[seen.witnesses(cause)]).min(initial=math.inf)
                yield from (cell for cell in exposed if (values[cell.samples] <= depth).any())


def _exposed(search: Search, cells: Sequence[Cell], cause: int) -> Iterator[Cell]:
    """The quiet cells that are neither proved free of the cause, nor tried at every point."""
    settled = (Proof.EXCLUDED, Proof.HOLDS) if search.judges.causes.all[cause].provable else (Proof.EXCLUDED,)
    for cell in cells:
        if not cell.witnesses and cell.proof not in settled and len(cell.samples) < search.space.size(cell.lo, cell.hi):
            yield cell


def _keeps_to_steps(values: Floats) -> bool:
    """Whether the witnesses lie on the steps, or at the same place within several of them."""
    if not len(values):
        return False
    nearest = np.round(values)
    if (np.abs(values - nearest) < tuning.ON_STEP).mean() >= tuning.MOSTLY:
        return True
    is_alike = abs(np.exp(2j * np.pi * (values - nearest)).mean()) > tuning.ALIKE_IN_STEP
    return bool(is_alike) and len(np.unique(nearest)) >= tuning.FEWEST_STEPS


def _may_cross(search: Search, cell: Cell, column: int, side: Callable[[float], float], blur: float) -> bool:
    """Whether a seam of the margin may lie in the cell. None can if its samples never reached the operation."""
    table, axes = search.observations.table, list(search.judges.margins[column].inputs)
    if len(known := _finite(table.margins[cell.samples, column])) < 2:
        return bool(len(known)) or not cell.samples
    # The samples may be few, or huddle in one part of the cell.
    stretch = np.fmax.reduce(np.subtract(cell.hi, cell.lo)[axes] / np.ptp(table.points[cell.samples][:, axes], axis=0))
    reach = blur + np.ptp(known) * np.fmax(tuning.STEP_REACH / len(known), stretch - 1)
    return bool(side(known.min() - reach) != side(known.max() + reach))


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]

"""The suspicious parts of the cells that carry a constraint, as stretches of a picture's rows."""

from collections.abc import Mapping

import numpy as np

from aporia.analysis.report import Report
from aporia.evidence.space import Axis
from aporia.execute.executor import Floats, Ints


class Slabs:
    def __init__(self, report: Report) -> None:
        self.cells = np.array([index for index, cell in enumerate(report.cells) if cell.constraint], np.intp)
        constraints = [cell.constraint for cell in report.cells if cell.constraint]
        self.outside = [constraint.outside for constraint in constraints]
        self.shares = np.array([constraint.share for constraint in constraints])
        self._ends = np.array([(constraint.lo, constraint.hi) for constraint in constraints]).reshape(-1, 2)
        names = dict.fromkeys(name for constraint in constraints for name in constraint.weights)
        self._weights = {name: np.array([each.weights.get(name, 0.0) for each in constraints]) for name in names}

    def across(self, slabs: Ints, name: str, others: Mapping[str, tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        """The positions of one input, from 0 to 1 across each cell, at which its slab lies. Backwards if at none.

        `others` holds the positions that some other inputs keep to. The rest may take any.
        """
        lo, hi = self._ends[slabs].T
        for other, weights in self._weights.items():
            if other != name:
                start, end = (weights[slabs] * place for place in others.get(other, (0.0, 1.0)))
                lo, hi = lo - np.maximum(start, end), hi - np.minimum(start, end)
        weights = self._weights[name][slabs] if name in self._weights else np.zeros(len(slabs))
        with np.errstate(all="ignore"):
            first, last = np.where(weights > 0, lo, hi) / weights, np.where(weights > 0, hi, lo) / weights
        is_level = weights == 0
        first = np.where(is_level, np.where((lo <= 0) & (hi >= 0), 0, 2), np.maximum(first, 0))
        return first, np.where(is_level, 1, np.minimum(last, 1))


def place_in(axis: Axis, bounds: Floats, positions: Floats) -> Floats:
    """From positions on the axis to positions across each cell."""
    start, end = axis.positions(bounds.T)
    with np.errstate(all="ignore"):
        places: Floats = np.nan_to_num((positions - start) / (end - start), nan=0.5)
    return np.clip(places, 0, 1)

"""Tells a failure that only rounding causes from a true pole that exact arithmetic happens to miss."""

import numpy as np

from aporia.execute.exact.reference import ExactReference
from aporia.ir import model as ir
from aporia.ir.builder import without_guards
from aporia.ir.formats import FORMATS

# An exact result that moves by this share when an input moves by its last place is at a pole, or as good as.
_POLE = 1e-3


def is_steady(model: ir.Model, point: list[float]) -> bool:
    """Whether the exact results are ordinary numbers there, and at the floats on both sides."""
    format = FORMATS[model.precision]
    steps = np.diag([format.spacing(value) for value in point])
    shifts = np.vstack([np.zeros(len(point)), steps, -steps])
    exact = ExactReference(without_guards(model)).evaluate(np.tile(point, (len(shifts), 1)), shifts)
    with np.errstate(all="ignore"):
        # A point on the edge of the domain has neighbours outside it.
        is_near = (np.abs(exact.value - exact.value[0]) <= _POLE * np.abs(exact.value[0])) | ~exact.decided
    return bool((np.abs(exact.value[0]) <= format.largest).all() and is_near.all())

"""Tells a failure that only rounding causes from a true pole that exact arithmetic happens to miss."""

import numpy as np

from aporia.execute.exact.reference import ExactReference
from aporia.ir import model as ir
from aporia.ir.builder import without_guards
from aporia.ir.formats import FORMATS

# Each input is moved by a short and a long step, which change these shares of its bits: 1e-10 and 1e-5 of an f64.
# The short one is to cross a pole that lies within the rounding error of the operations before it.
_SHORT_STEP, _LONG_STEP = 0.35, 0.7
# A result is continuous if the short step moves it by under this share of its own size,
_SHARE_OF_VALUE = 1e-3
# or, as at a zero, by under this share of what the long step does. At a pole or a jump, both move it alike.
_SHARE_OF_LONG_STEP = 0.1


def is_steady(model: ir.Model, point: list[float]) -> bool:
    """Whether the exact results are ordinary numbers there, and continuous."""
    format = FORMATS[model.precision]
    spacings = np.diag([format.spacing(value) for value in point])
    both_ways = np.vstack([spacings, -spacings])
    steps = [both_ways * 2.0 ** round(share * format.bits) for share in (_SHORT_STEP, _LONG_STEP)]
    shifts = np.vstack([np.zeros(len(point)), *steps])
    exact = ExactReference(without_guards(model)).evaluate(np.tile(point, (len(shifts), 1)), shifts)
    size = np.abs(exact.value[0])
    with np.errstate(all="ignore"):
        # A point on the edge of the domain has neighbours outside it, which say nothing.
        changes = np.where(exact.decided[1:], np.abs(exact.value[1:] - exact.value[0]), 0.0)
    short, long = (each.max(axis=0, initial=0.0) for each in np.split(changes, 2))
    is_continuous = short <= np.maximum(_SHARE_OF_VALUE * size, _SHARE_OF_LONG_STEP * long)
    return bool(((size <= format.largest) & np.isfinite(short) & is_continuous).all())

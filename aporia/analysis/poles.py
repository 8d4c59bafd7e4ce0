"""Tells a failure that only rounding causes from a true pole that exact arithmetic happens to miss."""

from collections.abc import Sequence

import numpy as np

from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Checkpoint, Floats, keep_going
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


class ExactFormula:
    """A model in exact arithmetic, with no guard to stop it where the floating-point run would raise."""

    def __init__(self, model: ir.Model, checkpoint: Checkpoint = keep_going) -> None:
        self.model = without_guards(model)
        self.reference = ExactReference(self.model, checkpoint=checkpoint)
        self._format = FORMATS[model.precision]

    def is_steady(self, point: Sequence[float]) -> bool:
        """Whether the results there are numbers that can be stored, and are continuous."""
        centre = self.reference.evaluate(np.array([point])).value[0]
        if not (np.abs(centre) <= self._format.largest).all():
            return False
        spacings = np.diag([self._format.spacing(value) for value in point])

        def change_by(step: float) -> Floats:
            shifts = np.vstack([spacings, -spacings]) * 2.0 ** round(step * self._format.bits)
            exact = self.reference.evaluate(np.tile(point, (len(shifts), 1)), shifts)
            with np.errstate(all="ignore"):
                # A point on the edge of the domain has neighbours outside it, which say nothing.
                return np.asarray(np.where(exact.decided, np.abs(exact.value - centre), 0.0).max(axis=0, initial=0.0))

        short = change_by(_SHORT_STEP)
        if not np.isfinite(short).all():
            return False
        is_small = short <= _SHARE_OF_VALUE * np.abs(centre)
        return bool(is_small.all() or (is_small | (short <= _SHARE_OF_LONG_STEP * change_by(_LONG_STEP))).all())

"""The size by which each result is judged. For a part of a complex number, it is that of the whole."""

import numpy as np

from aporia.execute.executor import Floats
from aporia.ir.elements import other_parts
from aporia.ir.model import Model


class Moduli:
    def __init__(self, model: Model) -> None:
        self._others = np.array(other_parts(model.results), np.intp)
        self._is_part = self._others != np.arange(len(self._others))
        self._has_parts = bool(self._is_part.any())

    def __call__(self, values: Floats) -> Floats:
        """The last axis is that of the results."""
        if not self._has_parts:
            return np.abs(values)
        others = np.where(self._is_part, values[..., self._others], 0.0)
        moduli: Floats = np.hypot(values, np.where(np.isfinite(others), others, 0.0))
        return moduli

"""Removable singularities: a formula such as sin(x) / x fails at one point, and has an ordinary limit there."""

from collections.abc import Sequence

import numpy as np

from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Checkpoint, Floats
from aporia.ir import model as ir
from aporia.ir.builder import without_guards

# The point is approached along so many random lines, from both sides, to these shares of each input's size.
_LINES, _NEAR, _FAR = 3, 1e-14, 1e-10
# The near values must lie this much closer together than the far ones, or else agree but for rounding.
_SHRINKING, _ROUNDING = 0.1, 1e-15


def limit_at(model: ir.Model, point: Sequence[float], checkpoint: Checkpoint) -> Floats | None:
    """What the exact results tend to from every side. None if there is no such limit.

    A limit of zero at an input of zero is left out: many formulas have one where a flow or a time vanishes, and nobody
    asks there.
    """
    sizes = step_sizes(model, np.array(point))
    lines = np.random.default_rng(0).normal(size=(_LINES, len(point))) * sizes
    directions, reference = np.vstack([lines, -lines]), ExactReference(without_guards(model), checkpoint=checkpoint)
    values = []
    for step in (_NEAR, _FAR):
        exact = reference.evaluate(np.tile(point, (len(directions), 1)), step * directions)
        if not (exact.decided.all() and np.isfinite(exact.value).all()):
            return None
        values.append(exact.value)
    near, far = values
    converges = np.ptp(near, axis=0) <= _SHRINKING * np.ptp(far, axis=0) + _ROUNDING * np.abs(near[0])
    limit = np.where(np.abs(near).max(axis=0) <= _SHRINKING * np.abs(far).max(axis=0), 0.0, near[0])
    return limit if converges.all() and (limit.any() or 0 not in point) else None


def step_sizes(model: ir.Model, points: Floats) -> Floats:
    """What a step of each input is a share of. A count takes no step."""
    is_real = np.array([spec.kind == "real" for spec in model.inputs])
    return np.where(is_real, np.where(points == 0, 1.0, np.abs(points)), 0.0)

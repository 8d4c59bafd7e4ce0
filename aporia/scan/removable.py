"""Removable singularities: a formula such as sin(x) / x fails at one point, and has an ordinary limit there."""

from collections.abc import Sequence

import numpy as np

from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Checkpoint, Floats
from aporia.ir import model as ir
from aporia.ir.builder import without_guards

# The point is approached along so many random lines, from both sides, to these shares of each input's size.
_LINES, _NEAR, _FAR = 3, 1e-14, 1e-10
# A result has settled if all those values agree to this share. It tends to zero if the near ones are that much smaller.
_AGREEMENT, _SHRINKING = 1e-4, 0.1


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
    limit = near[0]
    is_settled = (np.abs(np.vstack(values) - limit) <= _AGREEMENT * np.abs(limit)).all(axis=0) & (limit != 0)
    tends_to_zero = np.abs(near).max(axis=0) <= _SHRINKING * np.abs(far).max(axis=0)
    if not (is_settled | tends_to_zero).all() or (0 in point and not is_settled.any()):
        return None
    return np.where(is_settled, limit, 0.0)


def step_sizes(model: ir.Model, points: Floats) -> Floats:
    """What a step of each input is a share of. A count takes no step."""
    is_real = np.array([spec.kind == "real" for spec in model.inputs])
    return np.where(is_real, np.where(points == 0, 1.0, np.abs(points)), 0.0)

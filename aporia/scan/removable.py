"""Removable singularities: a formula such as sin(x) / x fails at one point, and has an ordinary limit there."""

from collections.abc import Sequence

import numpy as np

from aporia.analysis.poles import ExactFormula
from aporia.execute.executor import Floats
from aporia.ir import model as ir

# The point is approached along the axes and so many random lines, from both sides, to these shares of its size.
_LINES, _NEAR, _FAR = 3, 1e-14, 1e-10
# The near values must lie this much closer together than the far ones, or else agree but for rounding.
_SHRINKING, _ROUNDING = 0.1, 1e-15


def limit_at(formula: ExactFormula, point: Sequence[float]) -> Floats | None:
    """What the exact results tend to from every side. None if there is no such limit.

    A limit of zero at an input of zero is left out: many formulas have one where a flow or a time vanishes, and nobody
    asks there.
    """
    sizes = step_sizes(formula.model, np.array(point))
    lines = np.random.default_rng(0).normal(size=(_LINES, len(point))) * sizes
    # It may tend to something else along an axis. Or an axis may lie within the set where it fails, and say nothing.
    axes = np.diag(sizes)[sizes > 0]
    directions, values = np.vstack([lines, -lines, axes, -axes]), []
    for step in (_NEAR, _FAR):
        exact = formula.reference.evaluate(np.tile(point, (len(directions), 1)), step * directions)
        values.append(np.where(exact.decided, exact.value, np.nan))
    has_value = np.asarray(np.isfinite(values).all(axis=(0, 2)))
    if not has_value[: 2 * _LINES].all():
        return None
    near, far = np.array(values)[:, has_value]
    converges = np.ptp(near, axis=0) <= _SHRINKING * np.ptp(far, axis=0) + _ROUNDING * np.abs(near[0])
    limit = np.where(np.abs(near).max(axis=0) <= _SHRINKING * np.abs(far).max(axis=0), 0.0, near[0])
    return limit if converges.all() and (limit.any() or 0 not in point) else None


def step_sizes(model: ir.Model, points: Floats) -> Floats:
    """What a step of each input is a share of. A count takes no step."""
    is_real = np.array([spec.kind == "real" for spec in model.inputs])
    return np.where(is_real, np.where(points == 0, 1.0, np.abs(points)), 0.0)

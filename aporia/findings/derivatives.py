"""Whether a function truly has a derivative at a point, whatever its gradient comes out as.

Difference quotients are taken in exact arithmetic, along two directions and their sum, to both sides and with two
steps. The derivative is ordinary if they all fit one linear map, of a size that the format holds with room to spare. A
side on which the function has no value is passed over. So a point within a step of a kink counts as the kink itself.
"""

from dataclasses import replace

import numpy as np

from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Checkpoint, Floats
from aporia.ir import model as ir
from aporia.ir.builder import Builder
from aporia.ir.decisions import coarsest_precision
from aporia.ir.formats import FORMATS

# As shares of each input's range. Powers of two, so that a step is seldom rounded.
_STEPS = np.array([2.0**-24, 2.0**-30])
# Two slopes agree if they differ by under this share of their size, plus the result's usual size over the range.
_TOLERANCE = 1e-3
# A backward pass may overflow on the way to a derivative that is within this factor of the largest number.
_HEADROOM = 64
EXACT_RUNS = 1 + 3 * 2 * len(_STEPS)


class TrueDerivative:
    def __init__(self, model: ir.Model, claim: ir.Gradient, sizes: Floats, checkpoint: Checkpoint) -> None:
        """`sizes` are the usual sizes of the model's results."""
        self._inputs, self._claim, self._sizes = model.inputs, claim, sizes[list(claim.results)]
        narrowest = FORMATS[coarsest_precision(model)]
        self._largest, self._rounding = narrowest.largest / _HEADROOM, narrowest.unit**0.5
        self._reference = ExactReference(_forward_in_f64(model, claim), checkpoint=checkpoint)

    def is_ordinary(self, point: Floats) -> bool:
        return self._slopes(point) is not None

    def allows(self, point: Floats, gradient: Floats) -> bool:
        """Whether this may be the gradient of the sum of the results. Any may, where there is no ordinary one."""
        slopes = self._slopes(point)
        if slopes is None:
            return True
        claimed = self._directions(point) @ np.nan_to_num(gradient)
        allowed = max(_TOLERANCE, self._rounding) * (np.abs(slopes).max(axis=0) + self._sizes).sum()
        return bool((np.abs(claimed - slopes[:2].sum(axis=1)) <= allowed).all())

    def _slopes(self, point: Floats) -> Floats | None:
        """By direction and result. None unless the derivative is ordinary."""
        first, second = self._directions(point)
        directions = np.array([first, second, first + second])
        steps = np.multiply.outer([1, -1], _STEPS)
        moved = point + np.multiply.outer(steps, directions)  # [side, step, direction, input]
        exact = self._reference.evaluate(np.vstack([point, moved.reshape(-1, len(point))]))
        changes = (exact.value[1:] - exact.value[0]) + (exact.remainder[1:] - exact.remainder[0])
        slopes = changes.reshape(*moved.shape[:3], -1) / steps[:, :, None, None]
        sides = [side for side in slopes if np.isfinite(side).all()]
        if not sides:
            return None
        best = sides[0][-1]  # [direction, result]
        size = np.abs(best).max(axis=0)
        allowed = _TOLERANCE * (size + self._sizes)
        is_linear = (np.abs(best[0] + best[1] - best[2]) <= allowed).all()
        is_settled = (np.abs(np.array(sides) - best) <= allowed).all()
        is_held = size.max() <= self._largest * np.abs(directions).max()
        return best if is_linear and is_settled and is_held else None

    def _directions(self, point: Floats) -> Floats:
        """Two that lead into the domain, and that no symmetry is likely to leave unchanged."""
        scales = np.zeros(len(point))
        for index in self._claim.inputs:
            spec, value = self._inputs[index], point[index]
            width = value if spec.log else spec.hi / 2 - spec.lo / 2
            scale = 2.0 ** np.round(np.log2(width or abs(value) or 1))
            scales[index] = scale if value - spec.lo <= spec.hi - value else -scale
        return scales * np.random.default_rng(0).integers(8, 64, (2, len(point))) / 64


def _forward_in_f64(model: ir.Model, claim: ir.Gradient) -> ir.Model:
    """Only the claim's results, with no assumption, and for points between the numbers of a narrow format."""
    build = Builder("f64", model.units)
    build.rewrite(
        model.body, lambda each: None if isinstance(each, ir.Assume | ir.Require) else build.block.append(each)
    )
    results = tuple(model.results[index] for index in claim.results)
    return replace(build.finish(model), precision="f64", results=results, rules=(), relations=(), gradients=())

"""Sets a changed model beside the original at some points: are the exact values the same, and which is nearer them?"""

import numpy as np

from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Bools, Checkpoint, Floats
from aporia.ir.builder import without_guards
from aporia.ir.formats import F64, FORMATS
from aporia.ir.model import Model
from aporia.records import record

# Exact values agree if they differ by no more than this many units of rounding, or this share if that is less. It is
# not 0, because `e` is a stored number while `exp` is exact, and because a series is cut off.
_SAME_WITHIN_UNITS, _SAME_WITHIN_SHARE = 900, 1e-6
# Where the original is wrong by so many times more, a series may leave out up to this share.
_LOST_OVER_LEFT_OUT, _MOST_LEFT_OUT = 1e4, 1e-11
# A point with no value is approached to within the first share of its inputs, and its limit must be within the
# second share of the value there.
_APPROACH, _NEAR_THE_LIMIT = 2.0**-80, 1e-7


@record
class Comparison:
    """By point, and then by result."""

    points: Floats
    differs: Bools  # the exact values differ, or a value appears where there is neither one nor a limit
    is_compared: Bools
    before: Floats  # the relative error, at most 1; NaN where there is no exact value
    after: Floats

    @property
    def is_a_gain(self) -> bool:
        """Whether the exact values are the same, and some result is nearer them by a digit."""
        return not self.differs.any() and bool((self.after < self.before / 10 - 1e-13).any())

    def is_worse(self, limit: float) -> Bools:
        """By point, whether a result that was well within this relative error is now past it."""
        return np.asarray(((self.before < limit / 1000) & (self.after > limit)).any(axis=1))


class Comparer:
    def __init__(self, original: Model, checkpoint: Checkpoint) -> None:
        self._model, self._checkpoint = original, checkpoint
        self._reference = self._reference_for(original)
        self._format = FORMATS[original.precision]
        self._known: dict[bytes, tuple[Floats, Floats, bool]] = {}

    def compare(self, changed: Model, points: Floats) -> Comparison:
        runs = self._reference_for(changed).evaluate(points)
        got, exact, left_domain = (np.array(each) for each in zip(*self._originals(points), strict=True))
        tolerance = min(_SAME_WITHIN_UNITS * self._format.unit, max(_SAME_WITHIN_SHARE, 4 * self._format.unit))
        with np.errstate(all="ignore"):
            is_compared = ~np.isnan(exact) & runs.decided
            lost = np.nan_to_num(self._errors(got, exact))
            allowed = np.clip(lost / _LOST_OVER_LEFT_OUT, tolerance, max(tolerance, _MOST_LEFT_OUT))
            differs = is_compared & ~np.isclose(runs.value, exact, rtol=allowed, atol=self._format.smallest_normal)
            appears = np.isnan(exact) & ~np.isfinite(got) & np.isfinite(runs.value) & left_domain[:, None]
            for row in np.flatnonzero(appears.any(axis=1)):
                limits = self._limits(points[row])
                size = np.where(runs.value[row] == 0, np.abs(limits) + 1, np.abs(limits))
                is_limit = np.abs(limits - runs.value[row]) <= size * max(_NEAR_THE_LIMIT, tolerance)
                # Beside a subnormal input, no step is small enough to approach the point with.
                is_too_small = np.abs(points[row][points[row] != 0]).min(initial=1) * _APPROACH < F64.smallest_normal
                differs[row] |= appears[row] & ~is_limit & ~is_too_small
                exact[row] = np.where(appears[row] & is_limit, runs.value[row], exact[row])
            exact = np.where(np.isnan(exact) & ~left_domain[:, None], runs.value, exact)
            return Comparison(points, differs, is_compared, self._errors(got, exact), self._errors(runs.got, exact))

    def _errors(self, got: Floats, exact: Floats) -> Floats:
        errors = np.abs(got - exact) / np.maximum(np.abs(exact), self._format.smallest_normal)
        return np.where(np.abs(exact) <= self._format.largest, np.fmin(errors, 1.0), np.nan)

    def _originals(self, points: Floats) -> list[tuple[Floats, Floats, bool]]:
        """At each point: its floats, its exact values, and whether real arithmetic left a function's domain."""
        keys = [point.tobytes() for point in points]
        if fresh := {key: row for row, key in enumerate(keys) if key not in self._known}:
            runs = self._reference.evaluate(points[list(fresh.values())])
            rows = zip(runs.got, runs.value, self._reference.left_domain, strict=True)
            self._known.update(zip(fresh, rows, strict=True))
        return [self._known[key] for key in keys]

    def _limits(self, point: Floats) -> Floats:
        least = np.abs(point[point != 0]).min(initial=1.0)
        steps = np.maximum(np.where(point == 0, least, np.abs(point)) * _APPROACH, 5e-324)
        for index, spec in enumerate(self._model.inputs):
            direction = -1 if point[index] >= spec.hi else 1
            share = 1 + (index + 2) ** 0.5  # another for each input, so that none stays equal to another
            steps[index] *= 0 if spec.kind == "count" else direction * share
        limits: Floats = self._reference.evaluate(point[None], steps[None]).value[0]
        return limits

    def _reference_for(self, model: Model) -> ExactReference:
        return ExactReference(without_guards(model), checkpoint=self._checkpoint)

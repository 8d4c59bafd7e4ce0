"""Whether anyone would care about a failure: how ordinary its witness is, and how wrong its result.

Both go into one cost. A total loss at the example itself costs nothing. What costs over `LIMIT` is far-fetched.
"""

import math
from collections.abc import Sequence

import numpy as np

from aporia.execute.executor import Bools, Floats
from aporia.findings.finding import Finding
from aporia.findings.model_text import right_digits
from aporia.ir.model import Model
from aporia.scan.ranges import Guess

LIMIT = 5.0
# An exception or a NaN is noticed at once, so it does less harm than a wrong number. An overflow is easily had.
_NO_VALUE, _OVERFLOW = 1.0, 2.75
_EACH_RIGHT_DIGIT = 0.4
# An error glares if it is over this share of the result's usual size. One that does not is a loss in a tail.
_GLARING_SHARE = 1e-3
_IN_A_TAIL = 0.5
# A tail costs more once it is this many decades under the usual size, which a made-up call cannot put under the last.
_TAIL_DECADES, _EACH_DEEPER_DECADE, _LEAST_USUAL = 20, 0.1, 1e-6
# An overflow hardly matters if the exact result is itself about to overflow.
_LARGEST_ORDINARY = 1e300
# If nothing tells how large an input usually is, the call that the scan starts from may itself lie in a tail.
_SIZE_UNKNOWN = 2.0
# A witness that needs all its digits: a float beside a short decimal, as 0.1 + 0.2 is; or any other.
_COMPUTED, _COINCIDENCE = 1.0, 2.5
# An object's attributes are settings that a person types or fits. They do not meet another value to the last digits.
_TUNED = LIMIT
# A move within an ordinary range costs at most the first, and any number of such moves the second.
_ORDINARY_MOVE, _ORDINARY_MOVES = 0.4, 1.0
# Two odd values seldom meet, so each after the first costs more.
_FURTHER_ODD = 0.75
# A fault over this share of the ranges needs no coincidence, whatever digits its witness has.
_WIDE_SHARE = 1e-3


class Merit:
    def __init__(self, guesses: Sequence[Guess], usual_results: Sequence[float]) -> None:
        self._guesses = guesses
        self.base = np.array([guess.base for guess in guesses])
        self._doubt = _SIZE_UNKNOWN if any(guess.is_size_unknown for guess in guesses) else 0.0
        self._is_made_up = not all(guess.seen for guess in guesses)
        self.usual_sizes = np.abs(usual_results)

    def oddness(self, points: Floats, is_glaring: bool) -> Floats:
        costs = np.column_stack([each.oddness(points[:, at], is_glaring) for at, each in enumerate(self._guesses)])
        ordinary = costs.clip(max=_ORDINARY_MOVE).sum(axis=1)
        further = ((costs > _ORDINARY_MOVE).sum(axis=1) - 1).clip(0)
        return np.asarray(costs.sum(axis=1) - ordinary + ordinary.clip(max=_ORDINARY_MOVES) + _FURTHER_ODD * further)

    def costs(self, points: Floats, digits: Floats, glares: Bools, is_typed: bool = True) -> Floats:
        """Of failures that leave so many digits right. Unless it `is_typed`, a witness only stands for a region."""
        typing = self._typing(points) if is_typed else 0.0
        if_glaring = self.oddness(points, True) + typing
        otherwise = self.oddness(points, False) + 2 * typing + _IN_A_TAIL + self._doubt
        return np.where(glares, if_glaring, otherwise) + _EACH_RIGHT_DIGIT * digits

    def cost_of(self, finding: Finding, model: Model) -> float:
        digits, glares, depth, names = 0, True, 0.0, [result.name for result in model.results]
        if (values := got_and_exact(finding)) and finding.code == "inaccurate":
            digits = right_digits(*values, model.precision)
            usual = dict(zip(names, self.usual_sizes, strict=False)).get(finding.subject, 0.0)
            glares = bool(is_glaring(np.array(abs(values[0] - values[1])), usual))
            depth = self.depth(values[1], usual)
        elif values and abs(values[1]) > _LARGEST_ORDINARY:
            depth = LIMIT
        point = np.array([[finding.witness[spec.name] for spec in model.inputs]])
        cost = depth + float(self.costs(point, np.array([digits]), np.array([glares]), finding.volume < _WIDE_SHARE)[0])
        has_no_value = finding.code != "inaccurate" and finding.culprit == "rounding"
        return cost + float(self.no_value(np.array(is_overflow(finding)))) if has_no_value else cost

    def depth(self, exact: float, usual: float) -> float:
        """What is added for a loss so far down a tail that nobody would tell the result from zero."""
        # The result of a call that was made up may itself be far down a tail.
        size = max(usual, _LEAST_USUAL) if self._is_made_up or not usual else usual
        decades = math.log10(size) - math.log10(abs(exact) or size)
        return max(decades - _TAIL_DECADES, 0) * _EACH_DEEPER_DECADE

    def no_value(self, overflows: Bools) -> Floats:
        """What is added for a failure that gives no number."""
        return np.where(overflows, _OVERFLOW, _NO_VALUE) + self._doubt

    def _typing(self, points: Floats) -> Floats:
        costs = np.zeros(len(points))
        for guess, column in zip(self._guesses, points.T, strict=True):
            values, places = np.unique(column, return_inverse=True)
            costs = np.maximum(costs, np.array([_typing_cost(value, guess) for value in values.tolist()])[places])
        return costs


def is_glaring(errors: Floats, usual_sizes: Floats | float) -> Bools:
    """A result that is zero at the example has no usual size."""
    return np.asarray(errors > _GLARING_SHARE * np.where(usual_sizes, usual_sizes, 1.0))


def is_overflow(finding: Finding) -> bool:
    return finding.subject == "OverflowError" or any(note.startswith("the range of ") for note in finding.notes)


def is_short(value: float, tolerance: float = 0.0) -> bool:
    """Whether it has at most four digits, or lies within this share of a number that has."""
    return abs(float(f"{value:.4g}") - value) <= tolerance * abs(value)


def got_and_exact(finding: Finding) -> tuple[float, float] | None:
    for value in reversed(finding.values):
        if value.name == finding.subject and value.exact is not None:
            return value.value, value.exact
    return None


def rank_of(cost: float) -> float:
    """As a finding's `risk`: 1 for no cost, and a half at the limit."""
    return round(0.5 ** (cost / LIMIT), 3) if math.isfinite(cost) else 0.0


def _typing_cost(value: float, guess: Guess) -> float:
    if value == guess.base or value in guess.seen or is_short(value):
        return 0.0
    if guess.kind.usual and abs(value) > guess.kind.usual[1] and float(f"{value:.15g}") == value:
        return 0.0  # 0.999999, which its oddness has paid for
    if "." in guess.name:
        return _TUNED
    is_computed = is_short(value, 1e-15) or any(math.isclose(value, each, rel_tol=1e-15) for each in guess.seen)
    return _COMPUTED if is_computed else _COINCIDENCE

"""Whether anyone would care about a failure: how ordinary its witness is, and how wrong its result.

Both go into one cost. A total loss at the example itself costs nothing. What costs over `LIMIT` is far-fetched.
"""

import math
import re
from collections.abc import Sequence
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from aporia.execute.executor import Bools, Floats
from aporia.findings.finding import Finding
from aporia.findings.model_text import right_digits
from aporia.frontends.python.guest.meanings import PARAMETER
from aporia.ir.elements import read_whole
from aporia.ir.model import Model, Operation, walk
from aporia.records import record
from aporia.scan.ranges import Guess

LIMIT = 5.0
# An exception or a NaN is noticed at once, so it does less harm than a wrong number.
_NO_VALUE = 1.0
# Nearly any power overflows somewhere, so that costs more, and more again for each further input that must move.
_OVERFLOW, _EACH_FURTHER_MOVE = 3.0, 2.5
# A result is of an ordinary size within this factor of its usual one.
_ORDINARY_FACTOR = 1e6
# An error glares if it is over this share of the result's usual size. One that does not is a loss in a tail.
_GLARING_SHARE = 1e-3
_IN_A_TAIL = 0.5
_EACH_RIGHT_DIGIT, _EACH_RIGHT_DIGIT_IN_A_TAIL = 0.4, 0.8
# People ask for the tails of a distribution, and of a short formula in a few inputs.
_FEW_INPUTS, _FEW_OPERATIONS = 3, 40
_NAMED_FOR_TAILS = re.compile(
    r"(?i)(?<![a-z])(log)?(cdf|sf|pdf|pmf|ppf|isf|surviv|hazard|prob|p_?val|quantile|logistic|sigmoid|soft|likelihood)"
)
# A tail costs more once it is this many decades under the usual size, which a made-up call cannot put under the last.
_TAIL_DECADES, _EACH_DEEPER_DECADE, _LEAST_USUAL = 20, 0.1, 1e-6
# Likewise an overflow on the way, once the exact result is that many decades over the usual size.
_EACH_HIGHER_DECADE = 0.03
# If nothing tells how large an input usually is, the call that the scan starts from may itself lie in a tail. Each such
# input past the first few makes that likelier, even if its name is a mere symbol.
_SIZE_UNKNOWN, _FEW_BLIND, _EACH_FURTHER_BLIND = 2.0, 2, 1.0
# A witness that needs all its digits is a float beside a short decimal, as 0.1 + 0.2 is. Any other is a coincidence.
_COMPUTED, _COINCIDENCE = 1.0, LIMIT
_SLIVER = 1e-3  # of the domain
# A person types so many digits, or as many as an example has.
_TYPED_DIGITS = 3
# Or one of these, to come close to 1 without meeting it.
NEAR_ONE = (0.9999, 0.99999, 0.999999, 1.0001, 1.00001, 1.000001)
# A move within an ordinary range costs at most the first, and any number of such moves the second.
_ORDINARY_MOVE, _ORDINARY_MOVES = 0.4, 2.5
# Two odd values seldom meet, so each after the first costs more.
_FURTHER_ODD = 0.75


@record
class Fault:
    """A failure that is the code's fault. All but a loss of digits leave no number."""

    finding: Finding
    kind: Literal["loss", "overflow", "rounding", "limit", "mistake"]
    result: int = 0
    got: float = math.nan
    exact: float = math.nan  # of that result, if it is known


class Extremes(NamedTuple):
    """Which of them anyone would ask a function for."""

    tails: bool = True
    overflows: bool = True
    vanishing_results: bool = True  # past an overflow

    @classmethod
    def of(cls, model: Model, guesses: Sequence[Guess]) -> "Extremes":
        name = model.name.rpartition(".")[2]
        operators = [each.operator for each in walk(model.body) if isinstance(each, Operation)]
        is_simple = len({spec.whole_name for spec in model.inputs}) <= _FEW_INPUTS and len(operators) <= _FEW_OPERATIONS
        is_mathematical = is_simple or bool(_NAMED_FOR_TAILS.search(name))
        # With no example, they may well lie outside the domain of any other function.
        has_any = is_mathematical or not any(guess.is_made_up for guess in guesses)
        # Zero is no special result of a function that wraps round, as an angle or a time of day does.
        wraps = "mod" in operators
        # The callers of a private method keep it within bounds.
        return cls(has_any and not wraps, has_any, has_any and not name.startswith("_"))


class Merit:
    def __init__(
        self, guesses: Sequence[Guess], usual_results: Sequence[float], extremes: Extremes | None = None
    ) -> None:
        self._guesses, self._extremes = guesses, extremes or Extremes()
        self.base = np.array([guess.base for guess in guesses])
        wholes = [read_whole(guess.name) for guess in guesses]
        self._starts = [at for at, name in enumerate(wholes) if not at or name != wholes[at - 1]]
        blind = {name: guess.kind for name, guess in zip(wholes, guesses, strict=True) if guess.is_blind}
        self._doubt = _EACH_FURTHER_BLIND * max(len(blind) - _FEW_BLIND, 0)
        self._doubt += _SIZE_UNKNOWN if any(not kind.name for kind in blind.values()) else 0.0
        self._is_measured = np.array([guess.kind.is_measured for guess in guesses])
        # Two settings of one object, such as its lower and upper limit, are not given one value.
        owners = ["" if "[" in guess.name else guess.name.rpartition(".")[0] for guess in guesses]
        self._settings = [(a, b) for a, b in combinations(range(len(owners)), 2) if "" != owners[a] == owners[b]]
        self._digits = max([_TYPED_DIGITS, *(min(_digits_of(each), 6) for guess in guesses for each in guess.seen)])
        self.usual_sizes = np.abs(usual_results)
        if not all(guess.seen for guess in guesses):  # the call that was made up may itself be far down a tail
            self.usual_sizes = np.where(self.usual_sizes > 0, self.usual_sizes.clip(_LEAST_USUAL), 0.0)

    def oddness(self, points: Floats, is_glaring: bool) -> Floats:
        costs = np.column_stack([each.oddness(points[:, at], is_glaring) for at, each in enumerate(self._guesses)])
        costs = np.maximum.reduceat(costs, self._starts, axis=1)  # an array moves as one
        ordinary = costs.clip(max=_ORDINARY_MOVE).sum(axis=1)
        further = ((costs > _ORDINARY_MOVE).sum(axis=1) - 1).clip(0)
        return np.asarray(costs.sum(axis=1) - ordinary + ordinary.clip(max=_ORDINARY_MOVES) + _FURTHER_ODD * further)

    def costs(self, points: Floats, digits: Floats, glares: Bools) -> Floats:
        """Of failures that leave so many digits right."""
        typing = self._typing(points)
        if_glaring = self.oddness(points, True) + typing
        is_negligible = ((points != self.base) & self._is_measured).any(axis=1) | (not self._extremes.tails)
        tail = np.where(is_negligible, LIMIT, _IN_A_TAIL)
        otherwise = self.oddness(points, False) + 2 * typing + tail + self._doubt
        return np.where(
            glares, if_glaring + _EACH_RIGHT_DIGIT * digits, otherwise + _EACH_RIGHT_DIGIT_IN_A_TAIL * digits
        )

    def cost_of(self, fault: Fault, model: Model) -> float:
        finding = fault.finding
        point = np.array([finding.witness_for(model.inputs)])
        if fault.kind == "limit":
            return float(self.removable_costs(point)[0])
        if fault.kind == "loss" and not math.isnan(fault.exact):
            digits = right_digits(fault.got, fault.exact, model.precision)
            cost = self.of_loss(point, digits, abs(fault.got - fault.exact), fault.exact, fault.result)
            # An overflow that leaves a wrong number is worse than one that is noticed.
            return cost + (float(self._overflow_costs(point)[0]) - _NO_VALUE if finding.trouble == "range" else 0.0)
        if fault.kind != "mistake":
            return self.of_no_value(point, fault.kind == "overflow", fault.exact, fault.result)
        cost = float(self.oddness(point, True)[0])
        if "UnboundLocalError" not in finding.message:
            return cost  # a misspelt name needs no coincidence
        # Code that tests a switch for each of its values often assigns nothing for any other, and nobody passes one.
        if any(each.choices and finding.witness[each.name] not in each.choices for each in self._guesses):
            return 2 * LIMIT
        return cost + (float(self._typing(point)[0]) if finding.volume < _SLIVER else 0.0)

    def removable_costs(self, points: Floats) -> Floats:
        """Of failures where the formula has a limit. They do not depend on sizes, so no doubt about those is added."""
        # Arrays are often zero, equal or along an axis. But one element that just cancels the others is degenerate.
        is_element = np.array(["[" in guess.name for guess in self._guesses])
        is_flipped = (points * self.base < 0) & is_element
        is_degenerate = is_flipped.any(axis=1) & ((points != self.base).sum(axis=1) == 1)
        costs = self.costs(points, np.zeros(len(points)), np.array(True)) + _NO_VALUE
        return np.asarray(costs + _COINCIDENCE * is_degenerate)

    def of_loss(self, point: Floats, digits: int, error: float, exact: float, result: int) -> float:
        """The `point` is one row. Beside a pole, as in a tail, the digits of a result matter to few."""
        usual = self._usual_size(result)
        glares = is_glaring(np.array([error]), usual) & (abs(exact) <= _ORDINARY_FACTOR * (usual or 1))
        decades = math.log10(usual or _LEAST_USUAL) - math.log10(abs(exact) or usual or _LEAST_USUAL)
        # So far down a tail, nobody would tell the result from zero.
        depth = max(decades - _TAIL_DECADES, 0) * _EACH_DEEPER_DECADE
        return float(self.costs(point, np.array([digits]), glares)[0]) + depth

    def of_no_value(self, point: Floats, overflows: bool, exact: float, result: int) -> float:
        """The `point` is one row."""
        cost = float((self.costs(point, np.zeros(1), np.array(True)) + self.no_value(point, np.array([overflows])))[0])
        usual = self._usual_size(result) or 1
        # Nobody chooses a parameter so as to get a result that is next to nothing, or huge.
        is_tiny = abs(exact) < usual / _ORDINARY_FACTOR if overflows else 0 < abs(exact) < usual / 10**_TAIL_DECADES
        moved = [guess for guess, value in zip(self._guesses, point[0], strict=True) if value != guess.base]
        is_asked_for = self._extremes.vanishing_results and all(guess.kind.name != PARAMETER.name for guess in moved)
        if (is_tiny or abs(exact) > usual * _ORDINARY_FACTOR) and not is_asked_for:
            cost += LIMIT
        decades = math.log10(abs(exact) / usual) if abs(exact) > usual else 0.0
        return cost + max(decades - _TAIL_DECADES, 0) * _EACH_HIGHER_DECADE

    def no_value(self, points: Floats, overflows: Bools) -> Floats:
        """What is added for failures that give no number."""
        return np.where(overflows, self._overflow_costs(points), _NO_VALUE) + self._doubt

    def _overflow_costs(self, points: Floats) -> Floats:
        moves = np.logical_or.reduceat(points != self.base, self._starts, axis=1).sum(axis=1)
        return np.asarray(_OVERFLOW + _EACH_FURTHER_MOVE * (moves - 1).clip(0) + LIMIT * (not self._extremes.overflows))

    def _usual_size(self, result: int) -> float:
        return float(self.usual_sizes[result]) if result < len(self.usual_sizes) else 0.0

    def _typing(self, points: Floats) -> Floats:
        costs = np.zeros(len(points))
        for guess, column in zip(self._guesses, points.T, strict=True):
            values, places = np.unique(column, return_inverse=True)
            by_value = np.array([_typing_cost(value, guess, self._digits) for value in values.tolist()])
            costs = np.maximum(costs, by_value[places])
        for first, second in self._settings:
            do_meet = (points[:, first] == points[:, second]) & (points[:, first] != 0)
            costs[do_meet & (self.base[first] != self.base[second])] = _COINCIDENCE
        return costs


def is_glaring(errors: Floats, usual_sizes: Floats | float) -> Bools:
    """A result that is zero at the example has no usual size."""
    return np.asarray(errors > _GLARING_SHARE * np.where(usual_sizes, usual_sizes, 1.0))


def is_short(value: float, tolerance: float = 0.0, digits: int = 4) -> bool:
    """Whether it has at most so many digits, or lies within this share of a number that has."""
    return abs(float(f"{value:.{digits}g}") - value) <= tolerance * abs(value)


def rank_of(cost: float) -> float:
    """As a finding's `risk`: 1 for no cost, and a half at the limit."""
    return round(0.5 ** (cost / LIMIT), 3) if math.isfinite(cost) else 0.0


def _digits_of(value: float) -> int:
    return next(digits for digits in range(1, 18) if is_short(value, 0.0, digits))


def _typing_cost(value: float, guess: Guess, digits: int) -> float:
    if value == guess.base or value in guess.seen or is_short(value, 0.0, digits):
        return 0.0
    if value in NEAR_ONE:
        return _COMPUTED / 2
    if guess.kind.has_two_ends and abs(value) / guess.kind.limits[1] > 0.99 and is_short(value, 0.0, 15):
        return 0.0  # 0.999999, which its oddness has paid for
    # An object's attributes are settings that a person types or fits. They do not meet another value to the last digit.
    if "." in guess.name:
        return _COINCIDENCE
    # Nor does anyone measure a latitude or a tilt to within a float of a round value.
    if guess.kind.is_measured and math.isfinite(guess.kind.limits[1]):
        return _COINCIDENCE
    # Nor to within a float of where a domain ends, as Poisson's ratio does at 0.5.
    if any(math.isclose(value, end) for end in guess.kind.limits):
        return _COINCIDENCE
    is_computed = is_short(value, 1e-15, digits) or is_short(value / math.pi, 1e-15, 2)
    is_beside_example = any(math.isclose(value, each, rel_tol=1e-15) for each in guess.seen)
    return _COMPUTED if is_computed or is_beside_example else _COINCIDENCE

"""What the outcome of a condition says about the numbers that it compared."""

from collections.abc import Callable

import numpy as np

from aporia.execute.enclosure.intervals import UNROUNDED, Interval, absolute, between
from aporia.execute.executor import Bools
from aporia.execute.floats.lanes import Lanes

# Narrower intervals, by the identity of the value that they enclose.
Facts = dict[int, Interval]

# The operations whose operands narrowing reads.
_TRANSPARENT = frozenset({"and", "or", "not", "lt", "le", "gt", "ge", "eq", "ne", "finite", "abs", "neg"})
# Enough for any condition that a person writes. Stopping early only loses tightness.
_MOST_STEPS = 64


def intersect(value: Interval, lo: Lanes | float, hi: Lanes | float, nan: Bools | bool) -> Interval:
    """A NaN bound is no bound. Where no number would be left, the box does not get here, or only with NaN."""
    least, most = np.fmax(value.lo, lo), np.fmin(value.hi, hi)
    some = (least <= most) & ~value.empty
    return value.like(np.where(some, (least, most), value.ends), value.nan & (nan | ~some))


def _least_gap(a: Interval, b: Interval) -> Lanes:
    """Two floats that differ do so by at least a last place of the larger, and so does their sum from zero."""
    limits = np.finfo(a.ends.dtype)
    larger = np.fmin(np.fmax(absolute(a).lo, absolute(b).lo), limits.max)
    are_floats = UNROUNDED.isdisjoint((a.name, b.name))
    share = limits.epsneg / 2 if are_floats else 0.0
    gap: Lanes = np.maximum(larger * share, limits.smallest_subnormal)
    return gap


class Narrowing:
    def __init__(self, known: Facts, identify: Callable[[tuple[object, ...]], int]) -> None:
        self.facts: Facts = {}
        self._known = known
        self._identify = identify
        self._steps = 0

    def learn(self, truth: Interval, outcome: bool) -> None:
        self._steps += 1
        if truth.name not in _TRANSPARENT or self._steps > _MOST_STEPS:
            return
        name, operands = truth.name, truth.operands
        a, b = self._current(operands[0]), self._current(operands[-1])
        # A comparison also fails on NaN, and then says nothing of the other operand.
        match name, outcome:
            case "not", _:
                self.learn(a, not outcome)
            case ("and", True) | ("or", False):
                self.learn(a, outcome)
                self.learn(b, outcome)
            case ("lt" | "le", True) | ("gt" | "ge", False):
                self._order(a, b, name in ("lt", "ge"), outcome)
            case ("gt" | "ge", True) | ("lt" | "le", False):
                self._order(b, a, name in ("gt", "le"), outcome)
            case ("eq", True) | ("ne", False):
                self._order(a, b, False, outcome)
                self._order(self._current(b), self._current(a), False, outcome)
            case ("ne", True) | ("eq", False):
                self._avoid(a, b, outcome)
                self._avoid(b, a, outcome)
            case "finite", True:
                largest = float(np.finfo(a.ends.dtype).max)
                self._bound(a, -largest, largest, False)

    def _current(self, value: Interval) -> Interval:
        fact = self.facts.get(value.identity) or self._known.get(value.identity)
        return value if fact is None else intersect(value, fact.lo, fact.hi, fact.nan)

    def _order(self, low: Interval, high: Interval, strict: bool, numbers: bool) -> None:
        """`low` is under `high`, or else, unless both are known to be numbers, one is NaN."""
        ceiling, floor, gap = high.hi, low.lo, np.zeros_like(low.lo)
        if strict:
            ceiling, floor, gap = np.nextafter(ceiling, -np.inf), np.nextafter(floor, np.inf), _least_gap(low, high)
        if not numbers:
            ceiling, floor = np.where(high.nan, np.inf, ceiling), np.where(low.nan, -np.inf, floor)
        self._bound(low, -np.inf, ceiling, not numbers)
        self._bound(high, floor, np.inf, not numbers)
        # The sign of their difference is known before it is computed.
        endless, maybe = gap + np.inf, np.ones_like(low.nan)
        self.facts[self._identify(("sub", high.identity, low.identity))] = between(gap, endless, maybe)
        self.facts[self._identify(("sub", low.identity, high.identity))] = between(-endless, -gap, maybe)

    def _avoid(self, value: Interval, other: Interval, numbers: bool) -> None:
        avoided = np.where((other.lo == other.hi) & (numbers | ~other.nan), other.lo, np.nan)
        lo = np.where(value.lo == avoided, np.nextafter(value.lo, np.inf), value.lo)
        hi = np.where(value.hi == avoided, np.nextafter(value.hi, -np.inf), value.hi)
        self._bound(value, lo, hi, not numbers)

    def _bound(self, value: Interval, lo: Lanes | float, hi: Lanes | float, nan: bool) -> None:
        self._steps += 1
        value = intersect(self._current(value), lo, hi, nan)
        if value.name in ("add", "sub"):
            gap = _least_gap(*value.operands)
            value = intersect(
                value, np.where(value.lo > 0, gap, value.lo), np.where(value.hi < 0, -gap, value.hi), True
            )
        self.facts[value.identity] = value
        if value.name not in _TRANSPARENT or self._steps > _MOST_STEPS:
            return
        (operand,) = value.operands
        if value.name == "neg":
            self._bound(operand, -value.hi, -value.lo, nan)
        else:
            lo = np.where(operand.lo > -value.lo, value.lo, -value.hi)
            self._bound(operand, lo, np.where(operand.hi < value.lo, -value.lo, value.hi), nan)

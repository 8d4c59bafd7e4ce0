"""Orders that hold among floats whatever the rounding, because rounding is monotone.

Adding what is not negative makes no sum smaller, so `a / (a + b)` is at most 1 for any a, b >= 0. Intervals cannot see
this, however narrow they are. Each order is claimed only where neither side is NaN.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from aporia.execute.enclosure.intervals import UNROUNDED, Interval, absolute, hull, truth
from aporia.execute.executor import Bools

# Longer chains of operations, each no smaller than the last, are not looked for.
_MOST_LINKS, _MOST_FACTORS = 24, 5
# In every format, a normal float times this is no larger than the float before it.
_LARGEST_SHARE = 0.98

# Says in which boxes one link of a chain holds.
_Link = Callable[[], Any]


class _Chain:
    """A shorter chain and one more link. Chains share their beginnings, so each link is tested at most once."""

    __slots__ = ("_before", "_holds", "_link")

    def __init__(self, before: "_Chain | None" = None, link: _Link | None = None) -> None:
        self._before, self._link = before, link
        self._holds: Any = True

    def holds(self) -> Any:
        """In which boxes all its links hold. `False` if in none, which spares the links that follow."""
        if self._before and self._link:
            so_far = self._before.holds()
            holds = so_far is not False and so_far & self._link()
            self._holds, self._before = holds if np.count_nonzero(holds) else False, None
        return self._holds


# By a value's identity, or by ("abs", identity) for its size: the chains that lead to it.
_Chains = dict[object, list[_Chain]]


def with_order(name: str, operands: tuple[Interval, ...], value: Interval) -> Interval | None:
    """A tighter value of a difference, a quotient or a comparison; None if its operands have no part in common."""
    a, b = operands
    b_over, b_under = _chains(b, 1), _chains(b, -1)
    under, over = _joined(_chains(a, 1), b_under), _joined(_chains(a, -1), b_over)
    within = _joined({("abs", a.identity): [_Chain()]}, b_under) if name == "div" else None
    for small, large in ((a, b), (b, a)):
        # |s| <= |l| puts s under an l that is not negative, and over one that is not positive.
        if (is_smaller := _no_larger_in_size(small, _unsigned(large).identity, _MOST_FACTORS)) is not None:
            is_less, is_more = is_smaller & (large.lo >= 0), is_smaller & (large.hi <= 0)
            under = _either(under, is_less if small is a else is_more)
            over = _either(over, is_more if small is a else is_less)
    if under is None and over is None and within is None:
        return None
    under, over, within = (
        np.zeros(len(a.nan), np.bool_) | (each is not None and each) for each in (under, over, within)
    )
    if name == "sub":
        return _clipped(value, np.where(over, 0, -np.inf), np.where(under, 0, np.inf))
    if name == "div":
        is_share = under & (a.lo >= 0)
        least = np.where(over & (b.lo > 0), 1, np.where(is_share, 0, np.where(within, -1, -np.inf)))
        return _clipped(value, least, np.where(is_share | within, 1, np.inf))
    numbers = ~(a.nan | b.nan)
    if name in ("le", "ge"):
        return truth(value.lo | (numbers & (under if name == "le" else over)), value.hi)
    return truth(value.lo, value.hi & ~(over if name == "lt" else under))


def with_interpolation(name: str, enclose: Callable[..., Interval]) -> Callable[..., Interval]:
    """An operator on intervals that also knows of steps part of the way from m to x, as a running mean makes them.

    With d = fl(x - m) and 0 <= w <= 0.98, |fl(w d)| <= |x - m|, though d may be rounded up. So m' = fl(m + fl(w d))
    lies between m and x. Then x - m' has the sign of d or is zero, and Welford's term d (x - m') is never negative.
    """

    def moved(a: Interval, b: Interval) -> Interval:
        value, step = enclose(a, b), _interpolation(name, a, b)
        if step is None:
            return value
        least, most = hull(step.start.ends, step.goal.ends)
        return _clipped(value, np.where(step.holds, least, -np.inf), np.where(step.holds, most, np.inf))

    def product(a: Interval, b: Interval) -> Interval:
        value = enclose(a, b)
        if a.name == b.name == "sub":
            for holds in (*_same_sign(a, b), *_same_sign(b, a)):
                value = _clipped(value, np.where(holds, 0, -np.inf), np.inf)
        return value

    return {"add": moved, "sub": moved, "mul": product, "fusable": product}.get(name, enclose)


class _Interpolation(NamedTuple):
    start: Interval
    goal: Interval
    holds: Bools  # the value lies between them


def _interpolation(name: str, a: Interval, b: Interval) -> _Interpolation | None:
    """Of m + w (x - m), or of m - w (m - x)."""
    for start, step in ((a, b), (b, a)) if name == "add" else ((a, b),):
        if step.name not in ("mul", "div", "fusable"):
            continue
        for difference, weight in (step.operands,) if step.name == "div" else (step.operands, step.operands[::-1]):
            if difference.name != "sub":
                continue
            goal, origin = difference.operands if name == "add" else difference.operands[::-1]
            if origin.identity == start.identity >= 0 and _is_float(start) and _is_float(goal):
                is_finite = ~(difference.nan | difference.unbounded | weight.nan)
                return _Interpolation(start, goal, is_finite & _stops_short(step.name, weight, start))
    return None


def _stops_short(name: str, weight: Interval, start: Interval) -> Any:
    """From a start of zero the difference is exact, so the step may then be the whole of it."""
    most = np.where((start.lo == 0) & (start.hi == 0), 1.0, _LARGEST_SHARE)
    return weight.lo >= 1 / most if name == "div" else (weight.lo >= 0) & (weight.hi <= most)


def _same_sign(old: Interval, new: Interval) -> Iterator[Bools]:
    """Where `old` is x - m and `new` is x - m', for an m' between the two; or both are the other way round."""
    for side in (0, 1):
        moved = new.operands[1 - side]
        if old.operands[side].identity == new.operands[side].identity >= 0 and moved.name in ("add", "sub"):
            step = _interpolation(moved.name, *moved.operands)
            ends = old.operands[1 - side].identity, old.operands[side].identity
            if step and (step.start.identity, step.goal.identity) == ends:
                yield step.holds


def _is_float(node: Interval) -> bool:
    return _is_float(node.operands[0]) if node.name == "neg" else node.name not in UNROUNDED


def _no_larger_in_size(node: Interval, identity: int, depth: int) -> Any:
    """Where |node| <= |x|, for the x with this identity: |x y| <= |x| if |y| <= 1. None if x is no factor."""
    node = _unsigned(node)
    if node.identity == identity:
        return True
    if not depth or node.name not in ("mul", "fusable", "div"):
        return None
    found = None
    for own, other in (node.operands,) if node.name == "div" else (node.operands, node.operands[::-1]):
        if (is_smaller := _no_larger_in_size(own, identity, depth - 1)) is not None:
            least, most = absolute(other).ends
            found = _either(found, is_smaller & (least >= 1 if node.name == "div" else most <= 1))
    return found


def _unsigned(node: Interval) -> Interval:
    while node.name in ("neg", "abs"):
        (node,) = node.operands
    return node


def _either(first: Any, second: Any) -> Any:
    return second if first is None else first | second


def _clipped(value: Interval, least: Any, most: Any) -> Interval:
    return Interval(value.ends.clip(least, most).astype(value.ends.dtype), value.nan)


def _joined(first: _Chains, second: _Chains) -> Any:
    """Where some value lies between the two, or None if the chains do not meet."""
    found = None
    for key in first.keys() & second.keys():
        holds = _any_holds(first[key])
        found = _either(found, holds if holds is False else holds & _any_holds(second[key]))
    return found


def _any_holds(chains: list[_Chain]) -> Any:
    holds: Any = False
    for chain in chains:
        holds = holds | chain.holds()
    return holds


def _chains(node: Interval, direction: int) -> _Chains:
    """The values that may be shown to be at least this one (1), or at most this one (-1)."""
    chains: _Chains = {}
    reached = [(node, _Chain())]
    for each, chain in reached:
        chains.setdefault(each.identity, []).append(chain)
        if direction < 0 and each.name in ("abs", "hypot"):
            for operand in each.operands:
                chains.setdefault(("abs", operand.identity), []).append(chain)
        if len(reached) < _MOST_LINKS:
            reached += [(operand, _Chain(chain, link)) for operand, link in _links(each, direction)]
    return chains


def _links(node: Interval, direction: int) -> Iterator[tuple[Interval, _Link]]:
    name, operands, is_under = node.name, node.operands, direction > 0
    name = "mul" if name == "fusable" else name  # an order holds for a product whether or not it is rounded
    if name in (("min", "floor") if is_under else ("max", "ceil", "abs", "hypot")):
        yield from ((operand, lambda: True) for operand in operands)
    elif name in ("add", "sub", "mul", "div"):
        a, b = operands
        yield a, lambda: _keeps_order(name, a, b, is_under)
        if name in ("add", "mul"):
            yield b, lambda: _keeps_order(name, b, a, is_under)


def _keeps_order(name: str, x: Interval, other: Interval, is_under: bool) -> Any:
    """Where `x` combined with `other` is at most `x`, or else at least `x`.

    x + y <= x for y <= 0; x * y <= x for x >= 0 and y <= 1, or for x <= 0 and y >= 1; and so on. As x is a float,
    z <= x gives fl(z) <= x.
    """
    if name in ("add", "sub"):
        return other.hi <= 0 if is_under == (name == "add") else other.lo >= 0
    shrinks, grows = other.hi <= 1, other.lo >= 1
    if name == "div":
        shrinks, grows = grows, shrinks & (other.lo > 0)
    positive, negative = x.lo >= 0, x.hi <= 0
    return (positive & shrinks) | (negative & grows) if is_under else (positive & grows) | (negative & shrinks)

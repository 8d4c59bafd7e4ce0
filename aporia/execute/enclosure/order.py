"""Orders that hold among floats whatever the rounding, because rounding is monotone.

Adding what is not negative makes no sum smaller, so `a / (a + b)` is at most 1 for any a, b >= 0. Intervals cannot see
this, however narrow they are. Each order is claimed only where neither side is NaN.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from aporia.execute.enclosure.intervals import Interval, truth

# Longer chains of operations, each no smaller than the last, are not looked for.
_MOST_LINKS = 24

# Says in which boxes one link of a chain holds.
_Link = Callable[[], Any]
# By a value's identity, or by ("abs", identity) for its size: the chains that lead to it.
_Chains = dict[object, list[tuple[_Link, ...]]]


def with_order(name: str, operands: tuple[Interval, ...], value: Interval) -> Interval | None:
    """A tighter value of a difference, a quotient or a comparison; None if its operands have no part in common."""
    a, b = operands
    b_over, b_under = _chains(b, 1), _chains(b, -1)
    under, over = _joined(_chains(a, 1), b_under), _joined(_chains(a, -1), b_over)
    within = _joined({("abs", a.identity): [()]}, b_under) if name == "div" else None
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


def _clipped(value: Interval, least: Any, most: Any) -> Interval:
    return Interval(value.ends.clip(least, most).astype(value.ends.dtype), value.nan)


def _joined(first: _Chains, second: _Chains) -> Any:
    """Where some value lies between the two, or None if the chains do not meet."""
    found = None
    for key in first.keys() & second.keys():
        for chain in (one + other for one in first[key] for other in second[key]):
            holds = True
            for link in chain:
                holds = holds & link()
            found = holds if found is None else found | holds
    return found


def _chains(node: Interval, direction: int) -> _Chains:
    """The values that may be shown to be at least this one (1), or at most this one (-1)."""
    chains: _Chains = {}
    reached: list[tuple[Interval, tuple[_Link, ...]]] = [(node, ())]
    for each, chain in reached:
        chains.setdefault(each.identity, []).append(chain)
        if direction < 0 and each.name in ("abs", "hypot"):
            for operand in each.operands:
                chains.setdefault(("abs", operand.identity), []).append(chain)
        if len(reached) < _MOST_LINKS:
            reached += [(operand, (*chain, link)) for operand, link in _links(each, direction)]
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

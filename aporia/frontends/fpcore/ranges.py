"""Splits an FPCore precondition into a range for each input, and the conditions that ranges cannot state."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise

from aporia.frontends.fpcore.reader import CONSTANTS, Node, literal

Interval = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)

# What each name stands for: a number, or the input of this name; None for anything else.
Scope = Mapping[str, float | str | None]

_FOLDS: dict[tuple[str, int], Callable[..., float]] = {
    ("-", 1): operator.neg,
    ("+", 2): operator.add,
    ("-", 2): operator.sub,
    ("*", 2): operator.mul,
    ("/", 2): operator.truediv,
    ("pow", 2): math.pow,
    ("sqrt", 1): math.sqrt,
    ("exp", 1): math.exp,
    ("log", 1): math.log,
}


def split_precondition(precondition: Node, inputs: list[str]) -> tuple[dict[str, Interval], list[Node]]:
    """Closed ranges that hold every admitted point, and what must still be assumed inside them."""
    scope: Scope = {name: name for name in inputs}
    ranges = dict.fromkeys(inputs, UNBOUNDED) | _bounds(precondition, scope)
    return ranges, [part for part in _conjuncts(precondition) if not _is_closed_bound(part, scope)]


def intersect(first: Interval, second: Interval) -> Interval:
    return max(first[0], second[0]), min(first[1], second[1])


def _conjuncts(condition: Node) -> Iterator[Node]:
    match condition:
        case ("and", *parts):
            for part in parts:
                yield from _conjuncts(part)
        case ("<" | "<=" | ">" | ">=" | "==" as sign, *sides) if len(sides) > 2:
            yield from ((sign, left, right) for left, right in pairwise(sides))
        case "TRUE":
            pass
        case _:
            yield condition


def _is_closed_bound(condition: Node, scope: Scope) -> bool:
    match condition:
        case ("<=" | ">=" | "==", left, right):
            return {type(_meaning(left, scope)), type(_meaning(right, scope))} == {str, float}
    return False


def _bounds(condition: Node, scope: Scope) -> dict[str, Interval]:
    found: dict[str, Interval] = {}
    orderings: list[tuple[Node, Node]] = []
    for part in _conjuncts(condition):
        inner: dict[str, Interval] = {}
        match part:
            case ("<" | "<=", small, large) | (">" | ">=", large, small):
                orderings.append((small, large))
            case ("==", left, right):
                orderings += [(left, right), (right, left)]
            case ("or", first, *rest):
                inner = _bounds(first, scope)
                for other in (_bounds(option, scope) for option in rest):
                    inner = {name: _hull(inner[name], other[name]) for name in inner if name in other}
            case ("let" | "let*" as form, tuple(bindings), body):
                inner = _bounds(body, _bind(bindings, scope, sequential=form == "let*"))
        found |= {name: intersect(found.get(name, UNBOUNDED), interval) for name, interval in inner.items()}
    # A bound passes along a chain such as 0 < x < y < 1, upwards on one sweep and downwards on the other.
    for small, large in orderings + orderings[::-1] + orderings:
        _apply_ordering(small, large, scope, found)
    return found


def _apply_ordering(small: Node, large: Node, scope: Scope, found: dict[str, Interval]) -> None:
    def interval(meaning: float | str | None) -> Interval:
        return (meaning, meaning) if isinstance(meaning, float) else found.get(meaning or "", UNBOUNDED)

    below, above = _meaning(small, scope), _meaning(large, scope)
    floor, ceiling = interval(below)[0], interval(above)[1]
    if isinstance(above, str):
        found[above] = intersect(interval(above), (floor, math.inf))
    if isinstance(below, str):
        found[below] = intersect(interval(below), (-math.inf, ceiling))
    match small:
        case ("fabs", operand) if isinstance(name := _meaning(operand, scope), str):
            found[name] = intersect(interval(name), (-ceiling, ceiling))


def _hull(first: Interval, second: Interval) -> Interval:
    return min(first[0], second[0]), max(first[1], second[1])


def _bind(bindings: tuple[Node, ...], scope: Scope, sequential: bool) -> Scope:
    inner = dict(scope)
    for binding in bindings:
        match binding:
            case (str(name), value):
                inner[name] = _meaning(value, inner if sequential else scope)
    return inner


def _meaning(node: Node, scope: Scope) -> float | str | None:
    if isinstance(node, str) and node in scope:
        return scope[node]
    value = CONSTANTS[node] if isinstance(node, str) and node in CONSTANTS else literal(node)
    match node:
        case (str(name), *operands) if fold := _FOLDS.get((name, len(operands))):
            values = [_meaning(operand, scope) for operand in operands]
            try:
                value = fold(*values) if all(isinstance(operand, float) for operand in values) else None
            except (ArithmeticError, ValueError):
                value = None
    return None if value is None or math.isnan(value) else value

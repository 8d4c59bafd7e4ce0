"""Splits an FPCore precondition into a range for each input, and the conditions that ranges cannot state."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from decimal import Context
from fractions import Fraction
from itertools import pairwise

from aporia.frontends.fpcore.reader import Node, exact_literal, literal
from aporia.ir.formats import Format

# A precondition is about real numbers, so a bound is kept as a fraction. Only an infinite one is a float.
Real = Fraction | float
Bounds = tuple[Real, Real]
UNBOUNDED = (-math.inf, math.inf)

# What each name stands for: a number, or the input of this name; None for anything else.
Scope = Mapping[str, Real | str | None]

# Irrational numbers are taken to so many digits, which puts them on the right side of any float.
_DIGITS = Context(60)
_PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494")
# Larger whole powers, and longer fractions, are not kept exactly.
_MOST_BITS = 5000


def _irrational(name: str) -> Callable[..., Fraction]:
    def compute(*operands: Fraction) -> Fraction:
        value = getattr(_DIGITS, name)(*(_DIGITS.divide(each.numerator, each.denominator) for each in operands))
        return Fraction(value if abs(value.adjusted()) < _MOST_BITS else float(value))

    return compute


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    is_small = exponent.denominator == 1 and abs(exponent) * _bits(base) < _MOST_BITS
    return base ** int(exponent) if is_small else _irrational("power")(base, exponent)


def _bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


_FOLDS: dict[tuple[str, int], Callable[..., Fraction]] = {
    ("-", 1): operator.neg,
    ("+", 2): operator.add,
    ("-", 2): operator.sub,
    ("*", 2): operator.mul,
    ("/", 2): operator.truediv,
    ("pow", 2): _power,
    ("sqrt", 1): _irrational("sqrt"),
    ("exp", 1): _irrational("exp"),
    ("log", 1): _irrational("ln"),
}
_CONSTANTS: dict[str, Node] = {
    **{"E": ("exp", "1"), "LN2": ("log", "2"), "LN10": ("log", "10"), "SQRT2": ("sqrt", "2")},
    **{"LOG2E": ("/", "1", "LN2"), "LOG10E": ("/", "1", "LN10"), "SQRT1_2": ("sqrt", "1/2")},
    **{"PI": str(_PI), "PI_2": str(_PI / 2), "PI_4": str(_PI / 4), "M_1_PI": str(1 / _PI), "M_2_PI": str(2 / _PI)},
    **{"M_2_SQRTPI": ("/", "2", ("sqrt", "PI")), "INFINITY": "1e999"},
}


def inward(bounds: Bounds, format: Format) -> tuple[float, float]:
    """The format's numbers between the bounds. Equal bounds, such as those of `(== x 0.1)`, take the nearest."""
    lo, hi = (bound if abs(bound) == math.inf else max(min(bound, format.largest), -format.largest) for bound in bounds)
    first, last = format.round(float(lo)), format.round(float(hi))
    if lo == hi:
        return first, last
    return format.neighbour(first, 1) if first < lo else first, format.neighbour(last, -1) if last > hi else last


def split_precondition(precondition: Node, inputs: list[str]) -> tuple[dict[str, Bounds], list[Node]]:
    """Closed ranges that hold every admitted point, and what must still be assumed inside them."""
    scope: Scope = {name: name for name in inputs}
    ranges = dict.fromkeys(inputs, UNBOUNDED) | _bounds(precondition, scope)
    return ranges, [part for part in _conjuncts(precondition) if not _is_closed_bound(part, scope)]


def intersect(first: Bounds, second: Bounds) -> Bounds:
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
            meanings = _meaning(left, scope), _meaning(right, scope)
            return None not in meanings and isinstance(meanings[0], str) != isinstance(meanings[1], str)
    return False


def _bounds(condition: Node, scope: Scope) -> dict[str, Bounds]:
    found: dict[str, Bounds] = {}
    orderings: list[tuple[Node, Node]] = []
    for part in _conjuncts(condition):
        inner: dict[str, Bounds] = {}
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


def _apply_ordering(small: Node, large: Node, scope: Scope, found: dict[str, Bounds]) -> None:
    def interval(meaning: Real | str | None) -> Bounds:
        return (meaning, meaning) if isinstance(meaning, Real) else found.get(meaning or "", UNBOUNDED)

    below, above = _meaning(small, scope), _meaning(large, scope)
    floor, ceiling = interval(below)[0], interval(above)[1]
    if isinstance(above, str):
        found[above] = intersect(interval(above), (floor, math.inf))
    if isinstance(below, str):
        found[below] = intersect(interval(below), (-math.inf, ceiling))
    match small:
        case ("fabs", operand) if isinstance(name := _meaning(operand, scope), str):
            found[name] = intersect(interval(name), (-ceiling, ceiling))


def _hull(first: Bounds, second: Bounds) -> Bounds:
    return min(first[0], second[0]), max(first[1], second[1])


def _bind(bindings: tuple[Node, ...], scope: Scope, sequential: bool) -> Scope:
    inner = dict(scope)
    for binding in bindings:
        match binding:
            case (str(name), value):
                inner[name] = _meaning(value, inner if sequential else scope)
    return inner


def _meaning(node: Node, scope: Scope) -> Real | str | None:
    match node:
        case str() if node in scope:
            return scope[node]
        case str() if node in _CONSTANTS:
            return _meaning(_CONSTANTS[node], {})
        case (str(name), *operands) if fold := _FOLDS.get((name, len(operands))):
            values = [_meaning(operand, scope) for operand in operands]
            if values == [math.inf] and name == "-":
                return -math.inf
            try:
                value = fold(*values) if all(isinstance(operand, Fraction) for operand in values) else None
                return Fraction(float(value)) if value and _bits(value) > _MOST_BITS else value
            except (ArithmeticError, ValueError):
                return None
    return literal(node) if (exact := exact_literal(node)) is None else exact

"""Intervals of real numbers, rounded outwards in f64.

`intervals.py` encloses what floating point gives. These enclose exact values, slopes and errors. Each is an array
[end, ...]. An infinite end means only that there is no bound, so 0 times it is 0. No end is NaN, and an end that is
exactly 0 stays so, which keeps signs known.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from aporia.execute.enclosure.interval_library import LIBRARY_TABLE
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.executor import Bools, Floats
from aporia.ir.formats import F64
from aporia.ir.formulas import Formula, evaluate, formula
from aporia.ir.operators import OPERATORS

_STEP = 2 * F64.unit
# Between these sizes, a step of one part in 2^52 neither underflows nor overflows.
_SMALL, _LARGE = 1e-290, 1e300


def of(value: Interval) -> Floats:
    """The numbers of a floating-point interval."""
    ends = value.ends.astype(np.float64, copy=False)
    return unknown_where(~is_bounded(ends), ends)


def is_bounded(ends: Floats) -> Bools:
    return np.isfinite(ends[0]) & np.isfinite(ends[1])  # type: ignore[no-any-return]


def unknown_where(lanes: Bools, ends: Floats) -> Floats:
    if not np.count_nonzero(lanes):
        return ends
    return np.array((np.where(lanes, -np.inf, ends[0]), np.where(lanes, np.inf, ends[1])))


def size(ends: Floats) -> Floats:
    return np.maximum(-ends[0], ends[1])  # type: ignore[no-any-return]


def least_size(ends: Floats) -> Floats:
    return np.maximum(np.maximum(ends[0], -ends[1]), 0.0)  # type: ignore[no-any-return]


def around(radius: Floats) -> Floats:
    return np.array((-radius, radius))


def hull(a: Floats, b: Floats) -> Floats:
    return np.array((np.minimum(a[0], b[0]), np.maximum(a[1], b[1])))


def meet(a: Floats, b: Floats) -> Floats:
    return np.array((np.maximum(a[0], b[0]), np.minimum(a[1], b[1])))


def outward(ends: Floats) -> Floats:
    """Makes up for one rounding to the nearest of each end, unless that gave zero."""
    sizes = np.abs(ends)
    steps = sizes * _STEP
    if np.count_nonzero((sizes > _SMALL) & (sizes < _LARGE)) < sizes.size:
        ends = np.array((np.minimum(ends[0], F64.largest), np.maximum(ends[1], -F64.largest)))
        steps = np.where(sizes == 0, 0.0, np.minimum(steps, _LARGE) + F64.smallest)
    np.negative(steps[0], out=steps[0])
    return ends + steps


def neg(x: Floats) -> Floats:
    return -x[::-1]


def add(a: Floats, b: Floats) -> Floats:
    return outward(a + b)


def sub(a: Floats, b: Floats) -> Floats:
    return outward(a - b[::-1])


def mul(a: Floats, b: Floats) -> Floats:
    products = a[:, None] * b
    if np.count_nonzero(np.abs(products) > 0) < products.size:
        is_zero = (a[:, None] == 0) | (b == 0)
        products = np.where(is_zero, 0.0, np.where(products == 0, np.copysign(F64.smallest, products), products))
    products = products.reshape(4, *products.shape[2:])
    return outward(np.array((np.minimum.reduce(products), np.maximum.reduce(products))))


def square(x: Floats) -> Floats:
    sizes = absolute(x)
    return mul(sizes, sizes)


def reciprocal(x: Floats) -> Floats:
    lo, hi = x
    return unknown_where(((lo < 0) & (hi > 0)) | (size(x) == 0), outward(1 / np.array((-(0.0 - hi), lo + 0.0))))


def div(a: Floats, b: Floats) -> Floats:
    return mul(a, reciprocal(b))


def absolute(x: Floats) -> Floats:
    return np.array((least_size(x), size(x)))


def sqrt(x: Floats) -> Floats:
    """Of a value that is known not to be negative."""
    return outward(np.sqrt(np.maximum(x, 0.0)))


def apply(name: str, *operands: Floats) -> Floats:
    """Any operation, of operands that are known to be in its domain. One with no rule here may give anything."""
    if name in _ARITHMETIC:
        return _ARITHMETIC[name](*operands)
    ends = list(np.broadcast_arrays(*operands))
    never = np.zeros(ends[0].shape[1:], np.bool_)
    if name not in LIBRARY_TABLE:
        return unknown_where(~never, ends[0])
    facts = OPERATORS[name]
    ends[facts.argument] = ends[facts.argument].clip(*facts.domain)
    value = LIBRARY_TABLE[name](*(Interval(each, never) for each in ends))
    is_unknown = value.empty if name in ("sin", "cos") else value.empty | value.nan
    if facts.poles.gap and not facts.poles.at:
        is_unknown = is_unknown | (
            least_size(compute(formula(facts.poles.gap), facts.names([each.view() for each in ends]))) == 0
        )
    return unknown_where(is_unknown, outward(value.ends))


def sharply(name: str, *operands: Floats) -> Floats:
    """Like `apply`, but dearer: an end of a sum, product or quotient that needs no rounding stays where it is."""
    ends = apply(name, *operands)
    if name not in ("add", "sub", "mul", "div"):
        return ends
    a, b = operands[0][:, None], (neg(operands[1]) if name == "sub" else operands[1])[None]
    if name in ("add", "sub"):
        corners = a + b
        is_exact = (corners - a == b) & (corners - b == a)
    elif name == "mul":
        corners = a * b
        is_exact = _is_exact_product(a, b)
    else:
        corners = a / b
        is_exact = _is_exact_product(corners, b) & (corners * b == a) & (least_size(operands[1]) > 0)
    extremes = np.array((corners.min(axis=(0, 1)), corners.max(axis=(0, 1))))
    are_exact = [(is_exact | (corners != extreme)).all(axis=(0, 1)) & np.isfinite(extreme) for extreme in extremes]
    return np.where(are_exact, extremes, ends)


def _is_exact_product(a: Floats, b: Floats) -> Any:
    """It is if one is a power of two, or if each has at most half of the digits."""
    first, second = np.frexp(a)[0], np.frexp(b)[0]
    is_short = (first * 2**26 % 1 == 0) & (second * 2**26 % 1 == 0)
    return (is_short | (np.abs(first) == 0.5) | (np.abs(second) == 0.5)) & (np.abs(a * b) > _SMALL)


def compute(written: Formula, names: dict[str, Any]) -> Floats:
    """No two names may hold one array, as a product of a thing with itself is taken for a square."""

    def step(name: str, *operands: Floats) -> Floats:
        return square(operands[0]) if name == "mul" and operands[0] is operands[1] else apply(name, *operands)

    return evaluate(written, names, step, _constant)


def _constant(number: float) -> Floats:
    ends = np.full((2, 1), float(number))
    return ends if isinstance(number, int) else outward(ends)


_ARITHMETIC: dict[str, Callable[..., Floats]] = {
    "add": add,
    "sub": sub,
    "mul": mul,
    "fusable": mul,
    "unrounded": lambda x: x,
    "inexact": lambda x, share: x,
    "div": div,
    "neg": neg,
    "abs": absolute,
    "sqrt": sqrt,
    "min": np.minimum,
    "max": np.maximum,
    **{name: lambda x: x for name, facts in OPERATORS.items() if facts.rounds_to},
    "fma": lambda a, b, c: add(mul(a, b), c),
}

"""Intervals of floats, and the operations that IEEE 754 rounds correctly.

Rounding is monotone, so ends computed in the model's own precision enclose its numbers. An interval that
holds zero holds both zeros.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from aporia.execute.executor import Bools, Ints
from aporia.execute.floats.lanes import Lanes, lane_table
from aporia.ir.model import Operation
from aporia.ir.operators import OPERATORS

# The operations whose values need not be floats.
UNROUNDED = frozenset({"fusable", "unrounded", "inexact"})
# Larger quotients cannot be recovered from a remainder in f32.
_LARGEST_QUOTIENT = 2**20


class Interval:
    """For each box, the least and greatest value that is not NaN, and whether the value may be NaN.

    If it is always NaN, so are both ends. A truth value has ends of bools: whether it must hold, and whether it may.
    """

    __slots__ = ("ends", "identity", "lanes", "nan", "operation", "recipe")

    def __init__(self, ends: Lanes, nan: Bools) -> None:
        self.ends = ends  # [end, box]
        self.nan = nan
        self.identity = -1  # the domain gives one number to intervals that enclose the same value
        # An operator and its operands; or "input", "constant", "take" or "gather". None if its past is forgotten.
        self.recipe: tuple[str, tuple[Interval, ...]] | None = None
        self.operation: Operation | None = None  # the instruction that computed it
        self.lanes: Ints | None = None  # the positions of a "take" or a "gather"

    @property
    def lo(self) -> Lanes:
        return self.ends[0]  # type: ignore[no-any-return]

    @property
    def hi(self) -> Lanes:
        return self.ends[1]  # type: ignore[no-any-return]

    @property
    def empty(self) -> Bools:
        return np.isnan(self.ends[0])  # type: ignore[no-any-return]

    @property
    def unbounded(self) -> Bools:
        return np.isinf(self.ends[0]) | np.isinf(self.ends[1])  # type: ignore[no-any-return]

    @property
    def name(self) -> str:
        return self.recipe[0] if self.recipe else ""

    @property
    def operands(self) -> tuple["Interval", ...]:
        return self.recipe[1] if self.recipe else ()

    def like(self, ends: Lanes, nan: Bools) -> "Interval":
        """Another enclosure of the same value."""
        same = Interval(ends, nan)
        same.identity, same.recipe, same.operation, same.lanes = self.identity, self.recipe, self.operation, self.lanes
        return same

    def holds(self, number: float) -> Bools:
        return (self.lo <= number) & (self.hi >= number)


def between(lo: Any, hi: Any, nan: Bools) -> Interval:
    return Interval(np.array((lo, hi)), nan)


def span_of(values: Lanes) -> Lanes:
    """The least and greatest of each column, leaving NaN out."""
    return np.array((np.fmin.reduce(values), np.fmax.reduce(values)))


def hull(a: Lanes, b: Lanes) -> Lanes:
    return np.array((np.fmin(a[0], b[0]), np.fmax(a[1], b[1])))


def corners(function: Callable[..., Lanes], a: Lanes, b: Lanes) -> Lanes:
    return function(a[:, None], b).reshape(4, -1)


def everything_where(lanes: Bools, ends: Lanes) -> Lanes:
    return np.where(lanes, np.array([[-np.inf], [np.inf]], ends.dtype), ends)


def _on_lanes(name: str, like: Interval) -> Callable[..., Lanes]:
    kind: Any = like.ends.dtype.type
    return lane_table(kind)[name]


def _all_finite(values: Lanes) -> bool:
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


def _add(a: Interval, b: Interval) -> Interval:
    ends = a.ends + b.ends
    if _all_finite(ends):
        return Interval(ends, a.nan | b.nan)
    sums = corners(np.add, a.ends, b.ends)
    return Interval(span_of(sums), a.nan | b.nan | np.isnan(sums).any(axis=0))


def _neg(x: Interval) -> Interval:
    return Interval(-x.ends[::-1], x.nan)


def _sub(a: Interval, b: Interval) -> Interval:
    if a.identity == b.identity >= 0:
        return Interval(np.where(a.empty, a.ends, 0), a.nan | a.unbounded)
    return _add(a, _neg(b))


def absolute(x: Interval) -> Interval:
    lo, hi = x.ends
    return between(np.maximum(np.maximum(lo, -hi), 0), np.maximum(-lo, hi), x.nan)


def square(x: Interval) -> Interval:
    ends = absolute(x).ends
    return Interval(ends * ends, x.nan)


def _span_past_nan(values: Lanes, a: Interval, b: Interval) -> Lanes:
    """Next to the corners 0 * inf and inf / inf lie values of zero."""
    return span_of(np.where(np.isnan(values) & ~(a.empty | b.empty), 0, values))


def _mul(a: Interval, b: Interval) -> Interval:
    if a.identity == b.identity >= 0:
        return square(a)
    product = _product(a, b)
    if (sign := _sign_besides(a, b) or _sign_besides(b, a)) is None:
        return product
    ends = np.where(sign[0], np.maximum(product.ends, 0), product.ends)
    return Interval(np.where(sign[1], np.minimum(ends, 0), ends), product.nan)


def _sign_besides(scaled: Interval, x: Interval) -> tuple[Bools | bool, Bools | bool] | None:
    """If `scaled` is c * x or -x, its product with x has the sign of c: where that is >= 0, and where <= 0."""
    match scaled.recipe:
        case "neg", (operand,) if operand.identity == x.identity:
            return False, True
        case "mul", (first, second) if x.identity in (first.identity, second.identity):
            factor = second if first.identity == x.identity else first
            return factor.lo >= 0, factor.hi <= 0
    return None


def _product(a: Interval, b: Interval) -> Interval:
    products = corners(np.multiply, a.ends, b.ends)
    if _all_finite(products):
        return Interval(span_of(products), a.nan | b.nan)
    nan = a.nan | b.nan | (a.holds(0) & b.unbounded) | (b.holds(0) & a.unbounded)
    return Interval(_span_past_nan(products, a, b), nan)


def _div(a: Interval, b: Interval) -> Interval:
    quotients, pole = corners(np.divide, a.ends, b.ends), b.holds(0)
    if _all_finite(quotients) and not np.count_nonzero(pole):
        return Interval(span_of(quotients), a.nan | b.nan)
    nan = a.nan | b.nan | (pole & a.holds(0)) | (a.unbounded & b.unbounded)
    return Interval(everything_where(pole & ~a.empty, _span_past_nan(quotients, a, b)), nan)


def _mod(a: Interval, b: Interval) -> Interval:
    size = absolute(b)
    remainders = corners(_on_lanes("mod", a), a.ends, size.ends)
    quotients = np.rint((a.ends[[0, 0, 1, 1]].astype(np.float64) - remainders) / size.ends[[0, 1, 0, 1]])
    # While the quotient stays the same, the remainder is linear in both operands.
    linear = (quotients == quotients[0]).all(axis=0) & (np.abs(quotients[0]) < _LARGEST_QUOTIENT)
    most = np.where(a.lo >= 0, np.minimum(a.hi, np.nextafter(size.hi, 0)), size.hi)
    ends = np.where(linear, span_of(remainders), np.array((np.zeros_like(most), most)))
    return Interval(np.where(a.empty | b.empty, np.nan, ends), a.nan | b.nan | a.unbounded | b.holds(0))


def _fma(a: Interval, b: Interval, c: Interval) -> Interval:
    if a.identity == b.identity >= 0:
        a = b = absolute(a)
    operands = a.ends[[0, 0, 1, 1] * 2], b.ends[[0, 1] * 4], c.ends[[0] * 4 + [1] * 4]
    values = _on_lanes("fma", a)(*(operand.ravel() for operand in operands)).reshape(8, -1)
    wild = a.unbounded | b.unbounded | c.unbounded
    return Interval(everything_where(wild, span_of(values)), a.nan | b.nan | c.nan | wild)


def _sqrt(x: Interval) -> Interval:
    ends = np.where(x.hi < 0, np.nan, np.maximum(x.ends, 0))
    return Interval(np.sqrt(ends), x.nan | (x.lo < 0))


def _stepwise(name: str) -> Callable[[Interval], Interval]:
    return lambda x: Interval(_on_lanes(name, x)(x.ends), x.nan)


def _copysign(a: Interval, b: Interval) -> Interval:
    """A zero may have either sign. So may a NaN, in the code that a model was lifted from."""
    sizes = absolute(a).ends
    positive, negative = (b.hi >= 0) | b.nan, (b.lo <= 0) | b.nan
    return Interval(hull(np.where(positive, sizes, np.nan), np.where(negative, -sizes[::-1], np.nan)), a.nan)


def truth(must: Bools, may: Bools) -> Interval:
    return between(must, may, np.zeros(len(must), np.bool_))


def _ordered(compare: Callable[[Lanes, Lanes], Bools]) -> Callable[[Interval, Interval], Interval]:
    return lambda a, b: truth(compare(a.hi, b.lo) & ~(a.nan | b.nan), compare(a.lo, b.hi))


_lt, _le = _ordered(np.less), _ordered(np.less_equal)


def _both(a: Interval, b: Interval) -> Interval:
    return Interval(a.ends & b.ends, a.nan)


def _either(a: Interval, b: Interval) -> Interval:
    return Interval(a.ends | b.ends, a.nan)


def finite(x: Interval) -> Interval:
    return truth(~(x.nan | x.unbounded), (x.lo < np.inf) & (x.hi > -np.inf))


def _max(a: Interval, b: Interval) -> Interval:
    return Interval(np.maximum(a.ends, b.ends), a.nan | b.nan)


def _near(a: Interval, b: Interval, tolerance: Interval) -> Interval:
    close = _le(absolute(_sub(a, b)), _mul(tolerance, _max(absolute(a), absolute(b))))
    return _both(close, _both(finite(a), finite(b)))


def select(condition: Interval, then: Interval, otherwise: Interval) -> Interval:
    must, may = condition.ends
    ends = np.where(must, then.ends, np.where(may, hull(then.ends, otherwise.ends), otherwise.ends))
    return Interval(ends, (may & then.nan) | (~must & otherwise.nan))


ARITHMETIC_TABLE: dict[str, Callable[..., Interval]] = {
    **{name: _stepwise(name) for name in ("sign", "floor", "ceil", "round", "trunc")},
    **{name: _stepwise(name) for name, facts in OPERATORS.items() if facts.rounds_to},
    "copysign": _copysign,
    "add": _add,
    "sub": _sub,
    "mul": _mul,
    "div": _div,
    "mod": _mod,
    "neg": _neg,
    "fma": _fma,
    "abs": absolute,
    "min": lambda a, b: Interval(np.minimum(a.ends, b.ends), a.nan | b.nan),
    "max": _max,
    "sqrt": _sqrt,
    "finite": finite,
    "lt": _lt,
    "le": _le,
    "gt": lambda a, b: _lt(b, a),
    "ge": lambda a, b: _le(b, a),
    "eq": lambda a, b: _both(_le(a, b), _le(b, a)),
    "ne": lambda a, b: _either(_lt(a, b), _lt(b, a)),
    "near": _near,
    "and": _both,
    "or": _either,
    "not": lambda x: Interval(~x.ends[::-1], x.nan),
    "select": select,
}

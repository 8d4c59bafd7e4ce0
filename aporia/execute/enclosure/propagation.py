"""How the errors of an operation's operands reach its value.

All figures are sizes, one for each box; a plain 0.0 is zero in all of them. They are computed to the nearest, with
`times` guarding against underflow, and `SLACK` then makes up for the few roundings of each rule.

Above each rule stands its inequality. There a and b are floats, and A and B their exact values, with |a - A| <= ea and
|b - B| <= eb. Each error has a relative part and an absolute one: ea = ra |a| + aa.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from aporia.execute.enclosure import graph, reals
from aporia.execute.enclosure.rounding import Rounding, Values
from aporia.execute.executor import Floats
from aporia.ir.formats import F64
from aporia.ir.operators import OPERATORS

SLACK = 1 + 2.0**-45
# Rules that divide by 1 - error give up here.
_LARGEST_SHARE = 0.5
# An error is kept relative unless that may make it this many times larger, as cancellation does.
_MILD = 4
# An absolute error that is this small a part of the relative one is folded into it.
_NEGLIGIBLE = 2.0**-10


class ErrorBound(NamedTuple):
    """A float is within `relative` times its own size, plus `absolute`, of its exact value."""

    relative: Any
    absolute: Any


class Operand(NamedTuple):
    floats: Values
    error: ErrorBound
    total: Any  # the most that the error can be
    hull: Floats  # encloses the floats and their exact values
    is_exact: bool  # in every box

    @property
    def share(self) -> Any:
        """The most that the error can be, as a share of the float."""
        return self.error.relative + over(self.error.absolute, self.floats.least)


def times(a: Any, b: Any) -> Any:
    if (isinstance(a, float) and not a) or (isinstance(b, float) and not b):
        return 0.0
    return np.where(np.minimum(a, b) == 0, 0.0, a * b + F64.smallest)


def over(a: Any, b: Floats) -> Any:
    return 0.0 if isinstance(a, float) and not a else np.where(a == 0, 0.0, a / b + F64.smallest)


def inherited(
    name: str, value: Values, operands: list[Operand], slope: Callable[[int], graph.Derivative]
) -> ErrorBound:
    """The distance between the unrounded result of the floats and the exact value, relative to the former."""
    facts = OPERATORS[name]
    hulls = [operand.hull for operand in operands]
    if all(operand.is_exact for operand in operands):
        error = ErrorBound(0.0, 0.0)
    elif name in _RULES:
        error = _RULES[name](value, *operands)
    else:
        error = _by_derivatives(name, operands, slope)
    if name == "pow":
        error = _power(error, *operands)
    if facts.library or name in ("sqrt", "div", "mod"):
        # A finite float shows that the floats are in the domain. The exact operands may yet be outside it.
        is_lost = graph.may_leave_domain(name, hulls)
        if name != "atan2":
            is_lost = is_lost & (sum(operand.total for operand in operands) > 0)
        if np.count_nonzero(is_lost):
            error = ErrorBound(error.relative, np.where(is_lost, np.inf, error.absolute))
    if np.count_nonzero(is_lost := np.isinf(sum(operand.total for operand in operands))):
        error = ErrorBound(error.relative, np.where(is_lost, np.inf, error.absolute))
    return error


def with_rounding(error: ErrorBound, rounding: Rounding, value: Values) -> ErrorBound:
    """|fl(z) - Z| <= |fl(z) - z| + r |z| + a, where |z| <= |fl(z)| + |fl(z) - z|."""
    relative = (error.relative + times(error.relative, rounding.relative) + rounding.relative) * SLACK
    absolute = (error.absolute + times(error.relative, rounding.absolute) + rounding.absolute) * SLACK
    if isinstance(absolute, float) or not np.count_nonzero(absolute):
        return ErrorBound(relative, absolute if isinstance(absolute, float) else 0.0)
    share = over(absolute, value.least)
    folds = share <= _NEGLIGIBLE * relative
    if np.count_nonzero(folds) == len(folds):
        return ErrorBound((relative + share) * SLACK, 0.0)
    return ErrorBound(np.where(folds, (relative + share) * SLACK, relative), np.where(folds, 0.0, absolute))


def _grown(share: Any) -> Any:
    """At least 1 / (1 - share) - 1, which is more than exp(share) - 1 and -ln(1 - share) too."""
    return np.where(share < _LARGEST_SHARE, share / (1 - share), np.inf)


def _sum(value: Values, a: Operand, b: Operand, sign: int = 1) -> ErrorBound:
    """|(a + b) - (A + B)| <= ra |a| + rb |b| + aa + ab. With one sign, that is max(ra, rb) |a + b| + aa + ab."""
    (first, first_absolute), (second, second_absolute) = a.error, b.error
    x, y = a.floats.ends, b.floats.ends if sign > 0 else reals.neg(b.floats.ends)
    is_alike = ((x[0] >= 0) & (y[0] >= 0)) | ((x[1] <= 0) & (y[1] <= 0))
    # Each term's size over the sum's. Terms of unlike sign exceed the sum by no more than each other.
    x_part, y_part = over(a.floats.size, value.least), over(b.floats.size, value.least)
    x_most = np.minimum(x_part, np.where(is_alike, 1.0, 1 + y_part))
    y_most = np.minimum(y_part, np.where(is_alike, 1.0, 1 + x_part))
    relative = times(first, x_most) + times(second, y_most)
    relative = np.where(is_alike, np.minimum(relative, np.maximum(first, second)), relative)
    absolute = first_absolute + second_absolute
    if np.count_nonzero(cancels := ~is_alike & (np.minimum(x_part, y_part) > _MILD)):
        lost = times(first, a.floats.size) + times(second, b.floats.size)
        return ErrorBound(np.where(cancels, 0.0, relative), absolute + np.where(cancels, lost, 0.0))
    return ErrorBound(relative, absolute)


def _beside(own: Operand, spread: Any) -> ErrorBound:
    """An error that is about to be scaled by a factor of this spread: relative, if its own value has less."""
    if isinstance(own.error.absolute, float) and not own.error.absolute:
        return own.error
    folds = own.floats.size / own.floats.least < spread
    return ErrorBound(np.where(folds, own.share, own.error.relative), np.where(folds, 0.0, own.error.absolute))


def _product(value: Values, a: Operand, b: Operand) -> ErrorBound:
    """|ab - AB| <= ea |b| + eb |a| + ea eb"""
    x, y = a.floats, b.floats
    (first, first_absolute), (second, second_absolute) = _beside(a, y.size / y.least), _beside(b, x.size / x.least)
    absolute = (
        times(times(first_absolute, y.size), 1 + second)
        + times(times(second_absolute, x.size), 1 + first)
        + times(first_absolute, second_absolute)
    )
    return ErrorBound(first + second + times(first, second), absolute)


def _fused(value: Values, a: Operand, b: Operand, c: Operand) -> ErrorBound:
    ends = reals.mul(a.floats.ends, b.floats.ends)
    product = Values(ends, reals.size(ends), reals.least_size(ends), value.grain)
    return _sum(value, a._replace(floats=product, error=_product(product, a, b)), c)


def _quotient(value: Values, a: Operand, b: Operand) -> ErrorBound:
    """|a / b - A / B| <= g |a / b| + (1 + g) ea / |b|, where g = s / (1 - s) and s = eb / |b|."""
    relative, absolute = _beside(a, b.floats.size / b.floats.least)
    if b.is_exact:
        return ErrorBound(relative, over(absolute, b.floats.least))
    gain = _grown(b.share)
    return ErrorBound(relative + gain + times(relative, gain), times(over(absolute, b.floats.least), 1 + gain))


def _remainder(value: Values, a: Operand, b: Operand) -> ErrorBound:
    """|(a - qb) - (A - qB)| <= ea + |q| eb, where the whole quotient has |q| <= |a / b| + 1."""
    return ErrorBound(0.0, a.total + times(b.total, over(a.floats.size, b.floats.least) + 1))


def _root(value: Values, x: Operand) -> ErrorBound:
    """|sqrt(a) - sqrt(A)| = |a - A| / (sqrt(a) + sqrt(A)), which is also at most sqrt(ea)."""
    relative, absolute = x.error
    is_small = relative < _LARGEST_SHARE
    # Near zero there is no slope, but a root is within the root of its operand's error.
    least = np.sqrt(x.floats.least) * np.sqrt(1 - np.minimum(relative, _LARGEST_SHARE))
    gained = np.minimum(np.sqrt(absolute), over(absolute, least))
    return ErrorBound(np.where(is_small, relative / (2 - relative), 0.0), np.where(is_small, gained, np.sqrt(x.total)))


def _chosen(value: Values, a: Operand, b: Operand, sign: int) -> ErrorBound:
    """|max(a, b) - max(A, B)| <= max(ea, eb), over the operands that may be the larger. A negative sign means `min`."""
    x, y = (a.hull, b.hull) if sign > 0 else (reals.neg(a.hull), reals.neg(b.hull))
    first, second = ~(x[1] < y[0]), ~(y[1] < x[0])
    relative, absolute = (
        np.maximum(np.where(first, own, 0.0), np.where(second, other, 0.0))
        for own, other in zip(a.error, b.error, strict=True)
    )
    is_small = relative < _LARGEST_SHARE
    return ErrorBound(np.where(is_small, relative, 0.0), np.where(is_small, absolute, np.maximum(a.total, b.total)))


def _radius(value: Values, a: Operand, b: Operand) -> ErrorBound:
    """|hypot(a, b) - hypot(A, B)| <= hypot(ea, eb) <= max(ra, rb) hypot(a, b) + aa + ab"""
    return ErrorBound(np.maximum(a.error.relative, b.error.relative), a.error.absolute + b.error.absolute)


def _logarithm(per_unit: float) -> Callable[[Values, Operand], ErrorBound]:
    """|ln a - ln A| <= -ln(1 - s) <= s / (1 - s), where s = ea / |a|."""
    return lambda value, x: ErrorBound(0.0, times(_grown(x.share), per_unit))


def _power(by_derivatives: ErrorBound, base: Operand, exponent: Operand) -> ErrorBound:
    """|A^B / a^b - 1| <= exp(d) - 1, where d = |b ln|a| - B ln|A|| <= |b| g + eb (|ln|a|| + g) and g >= |ln(A / a)|."""
    if base.is_exact and exponent.is_exact:
        return by_derivatives
    drift = _grown(base.share)
    shift = times(exponent.floats.size, drift)
    if not exponent.is_exact:
        logarithm = reals.size(reals.apply("ln", reals.absolute(base.floats.ends)))
        shift = shift + times(exponent.total, logarithm + drift)
    relative = _grown(shift)
    holds = np.isfinite(relative)
    return ErrorBound(np.where(holds, relative, by_derivatives.relative), np.where(holds, 0.0, by_derivatives.absolute))


def _by_derivatives(name: str, operands: list[Operand], slope: Callable[[int], graph.Derivative]) -> ErrorBound:
    """|f(a, b) - f(A, B)| <= max |df/da| ea + max |df/db| eb"""
    steepest = {at: _size(slope(at)) for at, operand in enumerate(operands) if not operand.is_exact}
    absolute = sum(times(steepest[at], operands[at].total) for at in steepest)
    if len(operands) > 1 or not (OPERATORS[name].anchor == (0, 0) or name in ("sin", "tan")):
        return ErrorBound(0.0, absolute)
    # If f(0) = 0, then |f(a)| >= |a| min |f'| on [0, a], which keeps a relative error relative.
    (x,) = operands
    on_the_way = graph.derivative(name, 0, [reals.hull(x.floats.ends, np.zeros_like(x.hull))])
    gain = over(steepest[0], reals.least_size(np.asarray(on_the_way)))
    is_mild = gain <= _MILD
    return ErrorBound(
        np.where(is_mild, times(x.error.relative, gain), 0.0),
        np.where(is_mild, times(x.error.absolute, steepest[0]), absolute),
    )


def _size(slope: graph.Derivative) -> Any:
    return 1.0 if isinstance(slope, int) else reals.size(slope)


def _exponential(value: Values, x: Operand) -> ErrorBound:
    """|exp(a) - exp(A)| <= exp(a) (exp(ea) - 1)"""
    return ErrorBound(_grown(x.total), 0.0)


_RULES: dict[str, Callable[..., ErrorBound]] = {
    "add": _sum,
    "sub": lambda value, a, b: _sum(value, a, b, -1),
    "mul": _product,
    "fusable": _product,
    "unrounded": lambda value, x: x.error,
    "fma": _fused,
    "div": _quotient,
    "mod": _remainder,
    "neg": lambda value, x: x.error,
    **{name: lambda value, x: x.error for name, facts in OPERATORS.items() if facts.rounds_to},
    "abs": lambda value, x: x.error,
    "sqrt": _root,
    "max": lambda value, a, b: _chosen(value, a, b, 1),
    "min": lambda value, a, b: _chosen(value, a, b, -1),
    "hypot": _radius,
    "exp": _exponential,
    "ln": _logarithm(1.0),
    "log2": _logarithm(1.4427),  # over 1 / ln 2
    "log10": _logarithm(0.4343),
}

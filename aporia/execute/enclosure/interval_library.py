"""Intervals of the library functions, wide enough for every back end.

Ends are computed in f64, widened by the error of that computation and of the back end's, and only then rounded.
Besides its error bound, a library is trusted to keep a function inside its range, to be exact at the one point
where the value is plainly 0 or 1, and to stay on the right side of that value.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from aporia.execute.enclosure.intervals import Interval, absolute, corners, everything_where, hull, span_of
from aporia.execute.executor import Bools, Floats
from aporia.execute.floats.numbers import numpy_function
from aporia.ir.facts import EVERYTHING
from aporia.ir.operators import LIBRARY, OPERATORS

_EPSILON = 2.0**-52
_SMALLEST = 5e-324
_LARGEST = float(np.finfo(np.float64).max)
_OUTWARD: Floats = np.array([[-1.0], [1.0]])
# Shorter than the distance between two zeros of a sine, however it is rounded.
_UNDER_PI = 3.14
# No f64 is within 4e-19 of a pole of the tangent.
_LARGEST_TANGENT = 1e19
# Where the gamma function is least for positive arguments.
_GAMMA_TROUGH = 1.4616321449683623
# Covers the roundings of the few steps of the reflection formula many times over.
_REFLECTION_SLACK = 1e-11

# The ends in f64, and where the value may be NaN.
Wide = tuple[Floats, Bools]


def _compute(name: str, arguments: Floats) -> Floats:
    values: Floats = numpy_function(name)(arguments.ravel()).reshape(arguments.shape)
    return values


def _scaled_out(name: str, ends: Floats) -> Floats:
    """Widens by the relative error alone, which keeps each end's sign."""
    factors: Floats = 1 + np.sign(ends) * _OUTWARD * (2 * LIBRARY[name].ulps * _EPSILON)
    return ends * factors


def _widened(name: str, ends: Floats) -> Floats:
    """An infinite end stays so: no float argument of one variable puts a value within its error of overflow."""
    library = LIBRARY[name]
    return _scaled_out(name, ends) + _OUTWARD * (2 * library.ulps * max(library.floor * _EPSILON, _SMALLEST))


def _short_of_overflow(ends: Floats) -> Floats:
    return np.array((np.minimum(ends[0], _LARGEST), ends[1]))


def _pinned(ends: Floats, value: float, at_least: Bools, at_most: Bools) -> Floats:
    lo, hi = ends
    return np.array((np.where(at_least & (lo < value), value, lo), np.where(at_most & (hi > value), value, hi)))


def _monotone(name: str, x: Interval) -> Wide:
    facts = OPERATORS[name]
    (first, last), (least, greatest) = facts.domain, facts.range
    ends, nan = (absolute(x) if facts.even else x).ends, x.nan
    if facts.domain != EVERYTHING and np.count_nonzero(outside := (x.lo < first) | (x.hi > last)):
        nan = nan | outside
        ends = np.where((x.hi < first) | (x.lo > last), np.nan, ends.clip(first, last))
    at, value = facts.anchor or (math.nan, math.nan)
    above, below = ends[0] >= at, ends[1] <= at
    if facts.trend < 0:
        ends, above, below = ends[::-1], below, above
    values = _pinned(_widened(name, _compute(name, ends)), value, above, below)
    return np.minimum(np.maximum(values, least), greatest), nan


def _halves(x: Interval) -> tuple[Floats, Bools]:
    """The ends and the middle, and where a half may be long enough to hide two zeros of a sine."""
    stops = np.array((x.lo, (x.lo / 2 + x.hi / 2).clip(x.lo, x.hi), x.hi))
    return stops, ~(stops[1:] - stops[:-1] < _UNDER_PI).all(axis=0) & ~x.empty


def _wave(name: str, x: Interval) -> Wide:
    stops, long = _halves(x)
    slopes = np.cos(stops) if name == "sin" else -np.sin(stops)
    rising, falling = slopes > 0, slopes < 0
    lo, hi = _scaled_out(name, span_of(_compute(name, stops)))
    lo = np.where(long | (falling[:-1] & rising[1:]).any(axis=0), -1.0, np.maximum(lo, -1.0))
    hi = np.where(long | (rising[:-1] & falling[1:]).any(axis=0), 1.0, np.minimum(hi, 1.0))
    if name == "cos":
        lo = np.where((x.lo == 0) & (x.hi == 0), 1.0, lo)
    return np.array((lo, hi)), x.nan | x.unbounded


def _tan(x: Interval) -> Wide:
    stops, long = _halves(x)
    positive = np.cos(stops) > 0
    pole = long | (positive[:-1] != positive[1:]).any(axis=0)
    return np.where(pole, _OUTWARD * _LARGEST_TANGENT, _scaled_out("tan", np.tan(x.ends))), x.nan | x.unbounded


def _atan2(y: Interval, x: Interval) -> Wide:
    ends = _widened("atan2", span_of(np.arctan2(y.ends[[0, 0, 1, 1]], x.ends[[0, 1, 0, 1]])))
    ends = _pinned(ends, 0.0, y.lo >= 0, y.hi <= 0)
    on_cut = y.holds(0) & (x.lo <= 0)
    return np.where(on_cut, _OUTWARD * math.pi, ends.clip(-math.pi, math.pi)), y.nan | x.nan


def _hypot(a: Interval, b: Interval) -> Wide:
    sizes = absolute(a).ends, absolute(b).ends
    ends = _scaled_out("hypot", _short_of_overflow(np.hypot(*sizes))) + _OUTWARD * _SMALLEST
    ends = np.where(a.empty | b.empty, np.nan, np.maximum(ends, np.maximum(*sizes)[0]))
    # hypot(inf, NaN) is inf.
    return _with_value(ends, math.inf, (a.nan & b.unbounded) | (b.nan & a.unbounded)), a.nan | b.nan


def _with_value(ends: Floats, value: float, lanes: Bools) -> Floats:
    return hull(ends, np.where(lanes, value, np.nan)[None].repeat(2, axis=0)) if np.count_nonzero(lanes) else ends


def _power_of_size(base: Floats, exponent: Floats) -> Floats:
    """For a base of +0 or more, where the power is monotone in each operand."""
    powers = corners(np.float_power, base, exponent)
    ends = span_of(powers)
    if np.count_nonzero(ends[0] == np.inf):
        sure = (corners(np.multiply, np.log2(base), exponent) > np.finfo(np.float64).maxexp + 1).all(axis=0)
        ends = np.where(sure, ends, _short_of_overflow(ends))
    large, small, up, down = base[0] >= 1, base[1] <= 1, exponent[0] >= 0, exponent[1] <= 0
    one = (large & small) | (up & down)
    ends = _pinned(_widened("pow", ends), 1.0, one | (large & up) | (small & down), one | (small & up) | (large & down))
    ends = np.where((base[1] == 0) & (exponent[0] > 0), 0.0, np.maximum(ends, 0.0))
    return np.where(np.isnan(base[0]) | np.isnan(exponent[0]), np.nan, ends)


def _pow(x: Interval, y: Interval) -> Wide:
    ends = _power_of_size(np.where(x.hi < 0, np.nan, np.maximum(x.ends, 0.0) + 0.0), y.ends)
    nan = x.nan | y.nan
    if np.count_nonzero(x.lo <= 0):
        sizes = _power_of_size(np.where(x.lo > 0, np.nan, np.maximum(-x.ends[::-1], 0.0) + 0.0), y.ends)
        single, whole = y.lo == y.hi, np.floor(y.hi) >= y.lo
        odd = np.abs(np.fmod(y.lo, 2)) == 1
        # Even a fractional power of -inf is that of inf.
        positive, negative = (whole & ~(single & odd)) | (x.lo == -np.inf), whole & (odd | ~single)
        ends = hull(ends, hull(np.where(positive, sizes, np.nan), np.where(negative, -sizes[::-1], np.nan)))
        nan = nan | ((x.lo < 0) & ~(single & whole))
    if np.count_nonzero(nan):
        # pow(NaN, 0) and pow(1, NaN) are 1.
        ends = _with_value(ends, 1.0, (x.nan & y.holds(0)) | (y.nan & x.holds(1)))
    return ends, nan


def _bowl(name: str, x: Interval) -> tuple[Floats, Bools]:
    """The span of `name` at the ends and at the positive trough, and where a pole lies in the interval."""
    trough = np.where(x.holds(_GAMMA_TROUGH), _GAMMA_TROUGH, x.lo)
    values = _compute(name, np.array((x.lo, trough, x.hi)))
    return span_of(values), OPERATORS[name].poles.within(x.lo, x.hi)


def _least_log_gamma(x: Interval) -> Floats:
    """Between two poles, from the reflection formula gamma(x) gamma(1 - x) = pi / sin(pi x)."""
    sines = np.sin(np.pi * np.abs(x.ends - np.rint(x.ends))).max(axis=0)
    sines = np.where(np.floor(x.hi - 0.5) >= x.lo - 0.5, 1.0, sines + _SMALLEST)
    reflected: Floats = _compute("lgamma", 1 - x.ends).max(axis=0)
    least: Floats = math.log(math.pi) - np.log(sines) - reflected
    least -= _REFLECTION_SLACK * (1 + np.abs(least) + np.abs(reflected))
    return least


def _gamma(x: Interval) -> Wide:
    ends, pole = _bowl("gamma", x)
    ends = _widened("gamma", ends)
    if np.count_nonzero(negative := x.hi < 0):
        least = np.clip(np.exp(_least_log_gamma(x)) - 2 * LIBRARY["gamma"].ulps * _SMALLEST, 0, _LARGEST / 2)
        flipped = np.floor(x.lo) % 2 == 1
        ends = np.where(negative, np.where(flipped, (ends[0], -least), (least, ends[1])), ends)
    return everything_where(pole, ends), x.nan | (pole & (x.lo <= -1))


def _lgamma(x: Interval) -> Wide:
    ends, pole = _bowl("lgamma", x)
    if np.count_nonzero(negative := x.hi < 0):
        ends[0] = np.where(negative, _least_log_gamma(x), ends[0])
    return everything_where(pole, _widened("lgamma", _short_of_overflow(ends))), x.nan


def _factorial(x: Interval) -> Wide:
    trough = np.where(x.holds(_GAMMA_TROUGH - 1), _GAMMA_TROUGH - 1, x.hi)
    ends = _short_of_overflow(span_of(_compute("factorial", np.array((x.lo, trough, x.hi)))))
    return _widened("factorial", ends), x.nan


def _where_trusted(name: str, function: Callable[..., Wide] | None) -> Callable[..., Wide]:
    """Where no bound on the library's error is known, its value may be anything."""
    library = LIBRARY[name]

    def enclose(*operands: Interval) -> Wide:
        x = operands[OPERATORS[name].argument]
        ends, nan = function(*operands) if function else (x.ends, x.nan)
        unknown = (x.lo < library.trusted_from) | (function is None)
        if OPERATORS[name].poles.repeat:
            unknown |= OPERATORS[name].poles.within(x.lo, x.hi)
        return everything_where(unknown, ends), nan | unknown

    return enclose


def _in_own_precision(function: Callable[..., Wide]) -> Callable[..., Interval]:
    def enclose(*operands: Interval) -> Interval:
        kind = operands[0].ends.dtype
        if kind == np.float64:
            return Interval(*function(*operands))
        ends, nan = function(*(Interval(operand.ends.astype(np.float64), operand.nan) for operand in operands))
        return Interval(ends.astype(kind), nan)

    return enclose


_WIDE: dict[str, Callable[..., Wide]] = {
    **{name: partial(_monotone, name) for name in LIBRARY if OPERATORS[name].trend},
    "sin": partial(_wave, "sin"),
    "cos": partial(_wave, "cos"),
    "tan": _tan,
    "atan2": _atan2,
    "hypot": _hypot,
    "pow": _pow,
    "gamma": _gamma,
    "lgamma": _lgamma,
    "factorial": _factorial,
}
_WIDE |= {name: _where_trusted(name, _WIDE.get(name)) for name, library in LIBRARY.items() if library.needs_python}
LIBRARY_TABLE = {name: _in_own_precision(function) for name, function in _WIDE.items()}

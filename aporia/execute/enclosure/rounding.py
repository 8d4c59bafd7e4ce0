"""How far one operation's own rounding can move its value."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aporia.execute.enclosure import reals
from aporia.execute.executor import Bools, Floats
from aporia.ir.formats import F64, Format
from aporia.ir.operators import OPERATORS

_NEAREST = frozenset({"add", "sub", "mul", "div", "fma", "sqrt", "mod", "fusable", "unrounded"})
_COARSEST = 2.0**1023
_EXPONENT_BITS = np.int64(0x7FF << 52)


class Values(NamedTuple):
    """The floats that a node holds in each box."""

    ends: Floats
    size: Floats
    least: Floats  # size
    grain: Floats  # a power of two that divides each of them


class Rounding(NamedTuple):
    """The rounding is at most `most`, and at most `relative` times the rounded value's size plus `absolute`."""

    most: Any  # each is an array, or one float for all boxes
    relative: Any
    absolute: Any


EXACT, UNKNOWN = Rounding(0.0, 0.0, 0.0), Rounding(math.inf, math.inf, math.inf)


def values(ends: Floats, format: Format, grain: Floats | float = 0.0) -> Values:
    least = reals.least_size(ends)
    spacing = np.maximum(_binade(least) * (2 * format.unit), format.smallest)
    return Values(ends, reals.size(ends), least, np.maximum(spacing, grain))


def grain_of(number: float) -> float:
    if not number or not math.isfinite(number):
        return _COARSEST
    numerator, denominator = number.as_integer_ratio()
    return (numerator & -numerator) / denominator


def result_grain(name: str, operands: Sequence[Values]) -> Floats | float:
    """Divides the exact result of these operands, and so the rounded one too. Zero if nothing is known."""
    if name in ("add", "sub", "min", "max", "neg", "abs", "mod"):
        return np.minimum(operands[0].grain, operands[-1].grain)
    if name == "mul":
        return np.minimum(operands[0].grain * operands[1].grain, _COARSEST)
    return 1.0 if OPERATORS[name].whole else 0.0


def rough_rounding(name: str, size: Floats, format: Format) -> Floats | float:
    """Quicker than `own_rounding`, and up to twice as large."""
    facts = OPERATORS[name]
    if facts.exact or not (facts.library or facts.rounds_to or name in _NEAREST):
        return 0.0 if facts.exact else math.inf
    if facts.rounds_to:
        return size * 2 * max(format.unit, facts.rounds_to.unit) + max(format.smallest, facts.rounds_to.smallest)
    ulps, floor = (facts.library.ulps, facts.library.floor) if facts.library else (0, 0)
    # |fl(x) - x| <= u |fl(x)| + smallest. A library function, or a narrow format, is computed in f64 first.
    in_f64 = (2 + 4 * ulps) * F64.unit if ulps or format is not F64 else 0.0
    return (size + floor) * (format.unit + in_f64) + (2 + ulps) * format.smallest


def own_rounding(name: str, value: Values, operands: Sequence[Values], format: Format) -> Rounding:
    facts = OPERATORS[name]
    if facts.exact:
        return EXACT
    relative: Any
    if library := facts.library:
        # It is computed in f64 to within a share of the exact value, which is a little more than that of the result.
        relative = library.ulps * 2 * F64.unit * (1 + 4 * format.unit + 2.0**-30)
        absolute = relative * library.floor + library.ulps * F64.smallest
        if format is F64:
            return Rounding(value.size * relative + 2 * absolute, relative, absolute)
        last = _nearest(value, format)
        most = last.most + value.size * relative + 2 * absolute
        return Rounding(most, last.relative + relative, last.absolute + absolute)
    if narrow := facts.rounds_to:
        # The model's own format may round it again, where that has fewer digits or less range.
        is_within = narrow.bits <= format.bits and narrow.max_exponent <= format.max_exponent
        first, second = _nearest(value, narrow), EXACT if is_within else _nearest(value, format)
        return Rounding(*((one + other) * (1 if is_within else 2) for one, other in zip(first, second, strict=True)))
    if name == "inexact":  # `ir/sums.py` gives three times the share that the value can really be off by
        share = operands[1].size / 2
        return Rounding(value.size * share, share, 0.0)
    if name not in _NEAREST:
        return UNKNOWN
    if format.is_emulated and name in ("fma", "mod"):
        # Only for these can the rounding to f64 that comes first make a difference.
        return Rounding(*(part * (1 + 2.0**-30) for part in _nearest(value, format)))
    most, relative, absolute = _nearest(value, format)
    if np.count_nonzero(at_power := value.size == _binade(value.size)):
        most = np.where(at_power & _stays_within(name, value.size, operands), most / 2 + F64.smallest, most)
        most = np.maximum(most, absolute)
    if name in ("add", "sub"):
        # |fl(a + b) - (a + b)| <= min(|a|, |b|), as a and b are floats themselves; and a subnormal sum is exact.
        most, absolute = np.minimum(most, np.minimum(operands[0].size, operands[1].size)), 0.0
    # A multiple of the grain is a float if it has few enough bits.
    grain = result_grain(name, operands)
    fits = (value.size < grain * 2.0**format.bits) & (grain >= format.smallest)
    if name in ("mul", "div"):
        fits |= _is_scaled_up(name, operands)
        relative = np.where(_is_scaled(name, operands), 0.0, relative)
        most = np.where(relative == 0, absolute, most)
    if np.count_nonzero(fits):
        return Rounding(*(np.where(fits, 0.0, part) for part in (most, relative, absolute)))
    return Rounding(most, relative, absolute)


def _nearest(value: Values, format: Format) -> Rounding:
    """Half the spacing of the largest floats. Half of f64's smallest spacing is no float, so it counts whole."""
    smallest = max(format.smallest / 2, F64.smallest)
    is_tiny = value.least <= format.smallest_normal
    absolute = np.where(is_tiny, smallest, 0.0) if np.count_nonzero(is_tiny) else 0.0
    return Rounding(np.maximum(_binade(value.size) * format.unit, smallest), format.unit, absolute)


def _binade(sizes: Floats) -> Floats:
    """The power of two at or under each size, or 0 for a subnormal."""
    return (sizes.view(np.int64) & _EXPONENT_BITS).view(np.float64)


def _stays_within(name: str, top: Floats, operands: Sequence[Values]) -> Any:
    """Whether the unrounded result is at most `top`, a power of two, and so rounds in the binade under it."""
    a, b = operands[0], operands[-1]
    if name in ("add", "sub"):
        first, second = a.ends, b.ends if name == "add" else reals.neg(b.ends)
        total = first + second
        part = total - first
        lost = (first - (total - part)) + (second - part)  # exactly
        return (((np.abs(total) < top) | (total * np.sign(lost) <= 0)) & (np.abs(total) <= top)).all(axis=0)
    if name == "mul":
        return (a.size == _binade(a.size)) & (a.size * b.size <= top) & (top > F64.smallest_normal)
    limit = top * b.least
    return name == "div" and (a.size <= limit) & (limit > F64.smallest_normal) & (limit < np.inf)


def _is_power_of_two(operand: Values) -> Bools:
    return (operand.size == operand.grain) & (operand.least == operand.grain)  # type: ignore[no-any-return]


def _is_scaled(name: str, operands: Sequence[Values]) -> Bools:
    """Scaling by a power of two rounds only a subnormal."""
    a, b = operands
    return _is_power_of_two(b) | _is_power_of_two(a) if name == "mul" else _is_power_of_two(b)


def _is_scaled_up(name: str, operands: Sequence[Values]) -> Bools:
    a, b = operands
    if name == "div":
        return _is_power_of_two(b) & (b.size <= 1)
    return (_is_power_of_two(a) & (a.size >= 1)) | (_is_power_of_two(b) & (b.size >= 1))

"""Intervals that hold a product both rounded and not, so that the sum which uses it is enclosed, fused or not."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aporia.execute.enclosure.intervals import ARITHMETIC_TABLE, Interval, hull, span_of
from aporia.execute.floats.lanes import lane_table


def _fusable(a: Interval, b: Interval) -> Interval:
    kind: Any = a.ends.dtype.type
    rounded = ARITHMETIC_TABLE["mul"](a, b)
    if a.identity == b.identity >= 0:
        first = second = ARITHMETIC_TABLE["abs"](a).ends
    else:
        first, second = a.ends[[0, 0, 1, 1]], b.ends[[0, 1, 0, 1]]
    products, signs, limits = first * second, np.sign(first) * np.sign(second), np.finfo(kind)
    lost = lane_table(kind)["fma"](first.ravel(), second.ravel(), -products.ravel()).reshape(products.shape)
    # Near the subnormals, what rounding lost may be too small to show.
    unsure = (np.abs(products) < limits.tiny / limits.eps**2) & (signs != 0)
    lows = np.where((lost < 0) | (unsure & ((products != 0) | (signs < 0))), np.nextafter(products, -np.inf), products)
    highs = np.where((lost > 0) | (unsure & ((products != 0) | (signs > 0))), np.nextafter(products, np.inf), products)
    return Interval(hull(rounded.ends, span_of(np.concatenate((lows, highs)))), rounded.nan)


def _unrounded(x: Interval) -> Interval:
    """An end at zero stays: a product that rounds to zero moves no sum, but for a tie between two subnormals."""
    outward = np.array([[-np.inf], [np.inf]], x.ends.dtype)
    return Interval(np.where(x.ends == 0, x.ends, np.nextafter(x.ends, outward)), x.nan)


def _inexact(x: Interval, share: Interval) -> Interval:
    """Past a share of 1/16, the bound of `ir/sums.py` is no longer a third of it."""
    reach = np.abs(x.ends) * share.hi
    ends = np.array((x.lo - reach[0], x.hi + reach[1]))
    return Interval(hull(ends, x.ends), x.nan | ~(share.hi <= 1 / 16) | x.unbounded)


def _flush(x: Interval) -> Interval:
    kind: Any = x.ends.dtype.type
    return Interval(lane_table(kind)["flush"](x.ends), x.nan)


TARGET_TABLE: dict[str, Callable[..., Interval]] = {
    "fused": lambda a, b, c: ARITHMETIC_TABLE["add"](_fusable(a, b), c),
    "fusable": _fusable,
    "unrounded": _unrounded,
    "inexact": _inexact,
    "flush": _flush,
}

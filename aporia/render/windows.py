"""Zooming and panning along one input.

A window is held as input values and not as shares of the axis, so a zoom can go down to neighbouring floats.
"""

import math
from fractions import Fraction

from aporia.analysis.report import InputRange
from aporia.evidence.space import Axis

Window = tuple[float, float]


def surround(spec: InputRange, region: Window) -> Window:
    """A window with the region in its middle third. One of no width gets a thousandth of the axis."""
    axis, (lo, hi) = Axis(spec), region
    if lo == hi and not axis.discrete:
        return axis.between(lo, axis.lo, 1e-3), axis.between(hi, axis.hi, 1e-3)
    return reframe(spec, region, -1, 3)


def reframe(spec: InputRange, window: Window, start: float, length: float) -> Window:
    """The window of that length from `start`, both in lengths of the old one, pushed back inside the input's range."""
    axis, (lo, hi) = Axis(spec), window
    if spec.values or (axis.discrete and not spec.log):
        return _reframe_values(spec, window, start, length)
    if axis.share(lo, hi) * length >= 1:
        return spec.lo, spec.hi
    if lo == hi:
        return (axis.step(lo, -1), axis.step(hi, 1)) if length > 1 else window
    reach = abs(start) + length + 1  # past where the window can lie, even once it is pushed back
    below, above = (_room(axis, lo, hi, edge, reach) for edge in (axis.lo, axis.hi))
    start = max(min(start, above - length), below)
    new_lo = axis.lo if start <= below else axis.between(lo, hi, start)
    new_hi = axis.hi if start >= above - length else axis.between(lo, hi, start + length)
    if length > 1 and (new_lo, new_hi) == window:
        return axis.step(lo, -1), axis.step(hi, 1)
    return (new_lo, new_hi) if new_lo < new_hi else window


def _room(axis: Axis, lo: float, hi: float, edge: float, reach: float) -> float:
    """Where an end of the axis lies, in lengths of the window from `lo`, if that is within `reach`."""
    if axis.log and hi > lo * 1.01:
        edge, lo, hi = math.log(edge), math.log(lo), math.log(hi)
    # Exact, as a window one subnormal wide may lie on an axis whose length overflows.
    place = (Fraction(edge) - Fraction(lo)) / (Fraction(hi) - Fraction(lo))
    return -reach if place < -reach else reach if place > reach else float(place)


def _reframe_values(spec: InputRange, window: Window, start: float, length: float) -> Window:
    """As `reframe`, in whole values. Any move or zoom that can change the window does so by at least one."""
    first, last = (spec.values.index(edge) if spec.values else int(edge - spec.lo) for edge in window)
    total, old = len(spec.values) or int(spec.hi - spec.lo) + 1, last - first + 1
    count = min(math.ceil(old * length) if length > 1 else max(int(old * length), min(old, 2)), total)
    shift = round(start * old) if length != 1 else int(math.copysign(math.ceil(abs(start * old)), start))
    first = min(max(first + shift, 0), total - count) if count != old or length == 1 else first
    if spec.values:
        return spec.values[first], spec.values[first + count - 1]
    return spec.lo + first, spec.lo + first + count - 1

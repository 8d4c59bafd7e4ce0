"""A region as a condition: limits on quantities, joined by `and` and `or`."""

import math
import sys

import numpy as np

from aporia.evidence.space import Axis, Space
from aporia.execute.executor import Bools, Floats
from aporia.execute.terms import TermGraph
from aporia.findings.model_text import rounded, roundest, with_unit, within
from aporia.findings.number_text import number
from aporia.findings.region.fitting import Edge, FailingRange
from aporia.findings.region.naming import TermNames
from aporia.findings.region.quantities import Quantity
from aporia.ir.formats import Format
from aporia.ir.terms import Term, chained
from aporia.records import record

# A message gives a bound to four digits, or more if that would move it by over this share of the region's width.
SHOWN_DIGITS, SHOWN_WITHIN = 4, 0.0025
# An edge that misses a round number by this many roundings is told as that number.
_ROUNDINGS = 100
# An edge that underflow has moved off zero, to under this share of the region's width, is told as zero.
_UNDERFLOW = 1e-100
# A strip is told as "close to" a value if it is narrower than this share of the quantity's spread, and of that value.
_CLOSE = 1e-3


@record
class Bound:
    value: float
    is_open: bool
    failing: float  # the last value that was seen to fail
    passing: float  # the first that was seen to pass


@record
class Limit:
    """The values that one quantity takes in a region. A bound is None where the region has none."""

    quantity: Quantity
    least: float  # of the values that were seen to fail, as far as they are finite
    greatest: float
    low: Bound | None
    high: Bound | None

    @property
    def formula(self) -> Term:
        return self.quantity.formula

    @property
    def axis(self) -> int | None:
        """The input that it limits, if its quantity is no more than that."""
        return int(self.formula.value) if self.formula.op == "input" else None

    @property
    def is_equation(self) -> bool:
        return bool(self.low and self.high and self.low.value == self.high.value)

    def holds(self, values: Floats) -> Bools:
        holds = ~np.isnan(values)
        if low := self.low:
            holds &= values > low.value if low.is_open else values >= low.value
        if high := self.high:
            holds &= values < high.value if high.is_open else values <= high.value
        return holds

    def within(self, axis: Axis) -> tuple[float, float]:
        """The ends of the stretch that it leaves of its input."""
        return axis.snap(self.low.value) if self.low else axis.lo, axis.snap(self.high.value) if self.high else axis.hi

    def comparisons(self, format: Format) -> list[tuple[str, float]]:
        """In full, as operators of A-IR and their right-hand sides."""
        if self.low and self.is_equation:
            return [("eq", format.shortest(self.low.value))]
        sides = ((self.low, "gt", "ge"), (self.high, "lt", "le"))
        return [(open if end.is_open else closed, format.shortest(end.value)) for end, open, closed in sides if end]

    def text(self, format: Format) -> str:
        """Bounds are rounded inwards, so that what is said of the points between them stays true."""
        name, unit, slack = self.quantity.text, self.quantity.unit, SHOWN_WITHIN * (self.greatest - self.least)
        ends = [(way, format.shortest(end.value)) for way, end in ((1, self.low), (-1, self.high)) if end]
        texts = [number(_inwards(value, way, slack)) for way, value in ends]
        if len(ends) == 2 and not self.is_equation:
            return with_unit(f"{name} in [{texts[0]}, {texts[1]}]", unit)
        is_open = any(end and end.is_open for end in (self.low, self.high)) or float(texts[0]) != ends[0][1]
        strict = ">" if self.low else "<"
        sign = "=" if self.is_equation else strict if is_open else f"{strict}="
        if (sides := self.quantity.sides) and ends[0][1] == 0:
            return f"{sides[0]} {sign} {sides[1]}"
        return with_unit(f"{name} {sign} {texts[0]}", unit)

    def closeness(self, format: Format) -> str:
        """Such as "a is close to b". Empty unless it is a narrow strip."""
        if not (self.low and self.high) or self.is_equation:
            return ""
        low, high = (format.shortest(end.value) for end in (self.low, self.high))
        centre, quantity = roundest(low, high, low / 2 + high / 2), self.quantity
        if high - low > _CLOSE * min(quantity.spread, abs(centre) or math.inf):
            return ""
        if quantity.sides and not centre:
            return "{} is close to {}".format(*quantity.sides)
        return with_unit(f"{quantity.text} is close to {within(centre, _CLOSE * quantity.spread)}", quantity.unit)


Clause = tuple[Limit, ...]  # all of which hold
Condition = tuple[Clause, ...]  # of which one holds


def limit_of(quantity: Quantity, found: FailingRange, space: Space, format: Format) -> Limit:
    """With each bound at the roundest number between the last value that failed and the first that passed."""
    least, greatest = np.clip([found.least, found.greatest], -format.largest, format.largest).tolist()
    axis = space.axes[int(quantity.formula.value)] if quantity.formula.op == "input" else None
    low, high = found.low, found.high
    # Beside a pole, subnormal divisors fail too.
    if least <= 0 <= greatest and greatest - least <= _UNDERFLOW * quantity.size:
        zero = Bound(0.0, False, 0.0, 0.0)
        return Limit(quantity, 0.0, 0.0, zero, zero)
    if least == greatest and (least in (axis.lo, axis.hi) if axis else quantity.is_stepped):
        low, high = low or Edge(least, least), high or Edge(least, least)
    if (low and high and found.least == found.greatest) or (axis and axis.discrete):
        return Limit(
            quantity, least, greatest, *(edge and Bound(edge.failing + 0.0, False, *edge) for edge in (low, high))
        )
    width = min(greatest - least, sys.float_info.max)
    bounds = (edge and _bound(edge, way, width, quantity, format) for edge, way in ((low, -1), (high, 1)))
    return Limit(quantity, least, greatest, *bounds)


def as_seam(quantity: Quantity, least: float, greatest: float, format: Format) -> Limit:
    """A jump lies between two floats, so its witnesses stand on either side of one value."""
    blur = 2 * format.spacing(greatest)
    value = format.round(roundest(float(least - blur), float(greatest + blur), float(least)))
    return Limit(quantity, value, value, Bound(value, False, value, value), Bound(value, False, value, value))


def term_of(condition: Condition, names: TermNames, format: Format) -> Term | None:
    """With every digit. None if one of its quantities is too large to write out."""
    clauses = []
    for clause in condition:
        tests = [
            names.comparison(limit.formula, operator, bound, limit.quantity.sides is not None)
            for limit in clause
            for operator, bound in limit.comparisons(format)
        ]
        if None in tests:
            return None
        clauses.append(chained("and", filter(None, tests)))
    return chained("or", clauses)


def holds(condition: Condition, graph: TermGraph, points: Floats) -> Bools:
    found = np.zeros(len(points), bool)
    for clause in condition:
        values = graph.values([limit.formula for limit in clause], points)
        found |= np.all([limit.holds(column) for limit, column in zip(clause, values.T, strict=True)], axis=0)
    return found


def text_of(condition: Condition, format: Format) -> str:
    return _joined([[limit.text(format) for limit in clause] for clause in condition])


def rough_phrase(condition: Condition, format: Format) -> str:
    """For a region of which only a part fails, where the last digits of a narrow strip's ends say nothing."""
    clauses = [[limit.closeness(format) or limit.text(format) for limit in clause] for clause in condition]
    return f"when {_joined(clauses)}" if any(clauses) else ""


def _joined(clauses: list[list[str]]) -> str:
    texts = dict.fromkeys(" and ".join(clause) for clause in clauses)
    return (", or " if any(len(clause) > 1 for clause in clauses) else " or ").join(texts)


def _bound(edge: Edge, way: int, width: float, quantity: Quantity, format: Format) -> Bound:
    failing, passing = np.clip(edge, -format.largest, format.largest).tolist()
    blur = 0.0 if quantity.is_stepped else min(_ROUNDINGS * format.unit * max(abs(failing), quantity.size), width / 100)
    blur = 0.0 if quantity.formula.op == "input" and abs(failing) < blur else blur
    lo, hi = sorted((format.shortest(failing), format.shortest(passing)))
    value = roundest(max(lo - blur, -format.largest), min(hi + blur, format.largest), format.shortest(failing))
    is_underflow = abs(value) < _UNDERFLOW * min(width, 1) or (abs(value) < format.smallest_normal and width > 1e-30)
    value = 0.0 if is_underflow else format.round(value)
    is_open = way * value > way * edge.failing or value == edge.passing
    return Bound(value, is_open, failing, passing)


def _inwards(value: float, way: int, slack: float) -> float:
    if value.is_integer() and abs(value) < 1e7:
        return value
    for digits in range(SHOWN_DIGITS, 17):
        candidate = (max if way > 0 else min)(rounded(value, digits))
        if abs(candidate - value) <= slack:
            return candidate
    return value

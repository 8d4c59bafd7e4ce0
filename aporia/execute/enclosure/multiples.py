"""Bounds a value by a gap that is known to be small, through exact algebra.

If A - B = q (P - M) holds of the exact values, then the floats have

    a - b in q * ((p - m) +- (error(p) + error(m))) +- (error(a) + error(b))

So the residual of an equation is as small as the Newton step that it is a multiple of, however wide the box is.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from aporia.execute.enclosure import graph, reals
from aporia.execute.enclosure.algebra import Algebra
from aporia.execute.enclosure.identities import MOST_CONDITIONS, enclose_ratio
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.narrowing import intersect
from aporia.execute.enclosure.propagation import SLACK
from aporia.execute.enclosure.roundoff import RoundOff
from aporia.execute.enclosure.tightening import Difference, compared, is_small_graph
from aporia.execute.executor import Floats
from aporia.execute.rational import FormTooLarge, Ratio
from aporia.ir.formats import Format
from aporia.ir.model import Operation
from aporia.ir.operators import OPERATORS

_COMPARISONS = frozenset({"lt", "le", "gt", "ge", "eq", "ne", "near"})
_CORNERS = frozenset({"abs", "max", "min", "hypot", "sqrt"})  # algebra sees no factor through these
_DEPTH = 7  # enough for a norm of steps, relative to a size, under `not` and `and`
_MOST_TERMS = 1000

# A float, or the real difference of two.
Pair = tuple[Interval, Interval | None]


class Gap(NamedTuple):
    of: Pair
    ends: Floats
    # The first of the pair is a state, and other values may differ from the gap by what does not depend on that state.
    is_offset: bool = False


class Multiples:
    """Exact values start afresh from each value whose past is forgotten, such as a state of a loop."""

    def __init__(self, format: Format) -> None:
        self._errors = RoundOff(format, frozenset(), from_scratch=True)
        self._algebras: dict[tuple[tuple[int, bool], ...], Algebra] = {}

    def factor(self, value: Pair, gap: Pair) -> Floats | None:
        """Encloses q, if the exact value is q times the exact gap, whichever arms its selections take."""
        conditions = _conditions(value)
        if len(conditions) > MOST_CONDITIONS:
            return None
        factors = []
        for outcomes in itertools.product((True, False), repeat=len(conditions)):
            factor = self._factor_in_case(value, gap, tuple(zip(conditions, outcomes, strict=True)))
            if factor is None:
                return None
            factors.append(factor)
        return reduce(reals.hull, factors)

    def enclose(self, value: Pair, gap: Gap) -> Floats | None:
        """Encloses the floats' value, if it is a multiple of the gap, or of an offset with something added."""
        factor, rest = self._factor_in_case(value, gap.of, ()), np.zeros_like(gap.ends)
        if factor is None and _conditions(value):
            factor = self.factor(value, gap.of)
        if factor is None and gap.is_offset:
            factor, rest = self._by_offset(value, gap.of) or (None, rest)
        if factor is None:
            return None
        exact_gap = reals.add(gap.ends, self.error(gap.of))
        found = reals.add(reals.add(reals.mul(factor, exact_gap), rest), self.error(value))
        return reals.unknown_where(~(reals.is_bounded(exact_gap) & reals.is_bounded(found)), found)

    def error(self, pair: Pair) -> Floats:
        """Encloses the floats' difference less the exact one."""
        total = sum(self._errors.of(node).total for node in pair if node)
        return reals.around(total * SLACK + np.zeros(len(pair[0].nan)))

    def _factor_in_case(self, value: Pair, gap: Pair, case: tuple[tuple[int, bool], ...]) -> Floats | None:
        algebra = self._algebra(case)
        try:
            dividend, divisor = _form(algebra, value), _form(algebra, gap)
            for way in (dividend, *algebra.conjugated(dividend)):
                if not divisor.top.is_zero() and not way.top.gcd(divisor.top).is_constant():
                    quotient = Ratio.reduced(way.top * divisor.bottom, way.bottom * divisor.top, _MOST_TERMS)
                    return self._enclosed(quotient, algebra, value, gap)
        except FormTooLarge:
            pass
        return None

    def _by_offset(self, value: Pair, gap: Pair) -> tuple[Floats, Floats] | None:
        """v = q g + (v - q g) for any q. For a polynomial in s, q = v' - v'' g / 2 + ... leaves no s in the rest."""
        algebra = self._algebra(())
        try:
            dividend, divisor = _form(algebra, value), _form(algebra, gap)
            state = algebra.form(gap[0]).top.monoms()[0].index(1)
            factor, scale = algebra.number(0), algebra.number(1)
            derivative, degree = dividend.top.derivative(state), 1
            while not derivative.is_zero():
                factor = algebra.add(factor, algebra.mul(scale, Ratio(derivative, dividend.bottom)))
                derivative, degree = derivative.derivative(state), degree + 1
                scale = algebra.div(algebra.mul(scale, divisor), algebra.number(-degree))
            if factor.top.is_zero():
                return None
            rest = algebra.sub(dividend, algebra.mul(factor, divisor))
        except FormTooLarge:
            return None
        return self._enclosed(factor, algebra, value, gap), self._enclosed(rest, algebra, value, gap)

    def _enclosed(self, ratio: Ratio, algebra: Algebra, value: Pair, gap: Pair) -> Floats:
        return enclose_ratio(ratio, algebra, [node for node in (*value, *gap) if node], self._errors)

    def _algebra(self, case: tuple[tuple[int, bool], ...]) -> Algebra:
        if case not in self._algebras:
            self._algebras[case] = Algebra(dict(case))
        return self._algebras[case]


def sharpened(
    truth: Interval,
    gaps: Sequence[Gap],
    multiples: Multiples,
    encloser: Callable[[str, Operation | None], Callable[..., Interval]],
) -> Interval:
    """A truth value, decided in as many more boxes as the gaps allow."""
    if not is_small_graph([truth]):
        return truth
    done: dict[Interval, Interval] = {}

    def by_gaps(value: Pair) -> list[Floats]:
        return [ends for ends in (multiples.enclose(value, gap) for gap in gaps) if ends is not None]

    def tightened(node: Interval, depth: int) -> Interval:
        is_truth = node.ends.dtype == np.bool_
        if node in done or not depth or node.name not in OPERATORS or (node.name == "select" and not is_truth):
            return done.get(node, node)
        operands = [tightened(operand, depth - 1) for operand in node.operands]
        found = [encloser(node.name, node.operation)(*operands)]
        if is_truth:
            if node.name in _COMPARISONS:
                differences = by_gaps((node.operands[0], node.operands[1]))
                found += [compared(node.name, Difference(ends), *operands) for ends in differences]
            must = reduce(np.logical_or, (each.lo for each in found), node.lo)
            may = reduce(np.logical_and, (each.hi for each in found), node.hi)
            done[node] = node.like(np.array((must, may)), node.nan)
        else:
            done[node] = intersect(node, found[0].lo, found[0].hi, True)
            for ends in () if node.name in _CORNERS else by_gaps((node, None)):
                lo, hi = ends.astype(node.ends.dtype)
                done[node] = intersect(done[node], lo, hi, True)
        return done[node]

    return tightened(truth, _DEPTH)


def _form(algebra: Algebra, pair: Pair) -> Ratio:
    return algebra.sub(algebra.form(pair[0]), algebra.form(pair[1])) if pair[1] else algebra.form(pair[0])


def _conditions(pair: Pair) -> list[int]:
    """The identities of the conditions of its selections."""
    nodes = graph.ancestry([node for node in pair if node], _numbers)
    return list(dict.fromkeys(node.operands[0].identity for node in nodes if node.name == "select"))


def _numbers(node: Interval) -> Sequence[Interval]:
    return node.operands[1:] if node.name == "select" else node.operands

"""Bounds the difference of two floats by exact algebra and a round-off bound."""

import itertools
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from aporia.execute.enclosure import graph, reals
from aporia.execute.enclosure.algebra import Algebra
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.propagation import SLACK, ErrorBound, times
from aporia.execute.enclosure.roundoff import RoundOff
from aporia.execute.executor import Floats
from aporia.execute.rational import FormTooLarge, Ratio, as_fraction
from aporia.ir.formats import F64
from aporia.records import record

# What is left of a difference is worth enclosing if it has no more terms than this.
_MOST_TERMS = 12
# Each arm is tried on its own for this many conditions.
MOST_CONDITIONS = 3

# Each term is a coefficient, and the identities of its factors with their powers.
Terms = tuple[tuple[Fraction, tuple[tuple[int, int], ...]], ...]
_ONE: Terms = ((Fraction(1), ()),)


@record
class ExactDifference:
    """In exact arithmetic, a - b is `share` times b, plus `top` over `bottom`."""

    share: Fraction = Fraction(0)
    top: Terms = ()
    bottom: Terms = _ONE
    not_negative: frozenset[int] = frozenset()  # it holds where the nodes with these identities are

    def difference(self, a: Interval, b: Interval | None, errors: RoundOff) -> tuple[Floats, ErrorBound]:
        """The floats differ by what is in the interval, give or take an error that is relative to the larger."""
        nodes = {node.identity: node for node in graph.ancestry([a, b or a], _outside_selections)}
        wanted = self.not_negative | {factor for _, factors in self.top + self.bottom for factor, _ in factors}
        if not wanted <= nodes.keys():
            return reals.around(np.full(len(a.nan), np.inf)), ErrorBound(0.0, np.inf)
        hulls = {identity: errors.of(nodes[identity]).hull for identity in wanted}
        rest = _sum(self.top, hulls, len(a.nan))
        if self.bottom != _ONE:
            bottom = _sum(self.bottom, hulls, len(a.nan))
            rest = reals.unknown_where(reals.least_size(bottom) == 0, reals.div(rest, bottom))
        first, second = errors.of(a).error, errors.of(b).error if b else ErrorBound(0.0, 0.0)
        share = float(reals.size(_number(self.share))[0])
        # |(a - b) - rest| <= error(a) + error(b) + |share| (|b| + error(b))
        relative = first.relative + second.relative + times(share, 1 + second.relative)
        absolute = first.absolute + second.absolute + times(share, second.absolute)
        for identity in self.not_negative:
            absolute = np.where(hulls[identity][0] >= 0, absolute, np.inf)
        return rest, ErrorBound(relative * SLACK, absolute * SLACK)


def find_identity(a: Interval, b: Interval | None) -> ExactDifference | None:
    """What is left of a - b, or of a alone, if much of it cancels."""
    try:
        algebra = Algebra()
        found = _identity(algebra, a, b)
        if (found and _is_constant(found)) or not 0 < len(algebra.conditions) <= MOST_CONDITIONS:
            return found
        cases = itertools.product((True, False), repeat=len(algebra.conditions))
        alike = {_identity(Algebra(dict(zip(algebra.conditions, case, strict=True))), a, b) for case in cases}
    except FormTooLarge:
        return None
    only = alike.pop()
    return only if not alike and only and _is_constant(only) else found


def enclose_ratio(ratio: Ratio, algebra: Algebra, roots: Sequence[Interval], errors: RoundOff) -> Floats:
    """Encloses the exact value of a form whose atoms are nodes under these roots, where its bottom is not zero."""
    nodes = {node.identity: node for node in graph.ancestry(roots, _outside_selections)}
    lanes = len(roots[0].nan)
    anything = reals.around(np.full(lanes, np.inf))

    def enclosed(polynomial: Any) -> Floats:
        terms = _terms(polynomial, algebra.meanings)
        wanted = {identity for _, factors in terms or () for identity, _ in factors}
        if terms is None or not wanted <= nodes.keys():
            return anything
        return _sum(terms, {identity: errors.of(nodes[identity]).hull for identity in wanted}, lanes)

    if not algebra.not_negative <= nodes.keys():
        return anything
    bottom, (quotient, remainder) = enclosed(ratio.bottom), divmod(ratio.top, ratio.bottom)
    found = reals.div(enclosed(ratio.top), bottom)
    if not quotient.is_zero():  # 1 - s / k is narrower than (k - s) / k
        found = reals.meet(found, reals.add(enclosed(quotient), reals.div(enclosed(remainder), bottom)))
    is_lost = reals.least_size(bottom) == 0
    for identity in algebra.not_negative:
        is_lost |= errors.of(nodes[identity]).hull[0] < 0
    return reals.unknown_where(is_lost, found)


def _identity(algebra: Algebra, a: Interval, b: Interval | None) -> ExactDifference | None:
    first, second = algebra.form(a), algebra.form(b) if b else algebra.number(0)
    rest = algebra.sub(first, second)
    ratio = None if second.top.is_zero() or rest.top.is_zero() else _ratio(rest, second)
    if ratio is not None and abs(ratio) < 1 and second.constant is None:
        return ExactDifference(as_fraction(ratio), not_negative=frozenset(algebra.not_negative))
    if not algebra.has_cancelled and rest.constant is None:
        return None
    top, bottom = _terms(rest.top, algebra.meanings), _terms(rest.bottom, algebra.meanings)
    if top is None or bottom is None:
        return None
    return ExactDifference(Fraction(0), top, bottom, frozenset(algebra.not_negative))


def _ratio(a: Ratio, b: Ratio) -> Any:
    """The number that b must be multiplied by to give a, if there is one."""
    ratio = a.top.leading_coefficient() / b.top.leading_coefficient()
    return ratio if a.bottom == b.bottom and a.top == b.top * ratio else None


def _is_constant(identity: ExactDifference) -> bool:
    return not (identity.not_negative or any(factors for _, factors in identity.top + identity.bottom))


def _terms(polynomial: Any, meanings: Mapping[int, int]) -> Terms | None:
    if len(polynomial) > _MOST_TERMS:
        return None
    if any(degree > 0 and atom not in meanings for atom, degree in enumerate(polynomial.degrees())):
        return None
    return tuple(
        (as_fraction(factor), tuple((meanings[atom], int(power)) for atom, power in enumerate(powers) if power))
        for powers, factor in polynomial.terms()
    )


def _number(exact: Fraction) -> Floats:
    if not F64.smallest_normal < abs(exact) < F64.largest:
        return reals.around(np.array([0.0 if not exact else 2 * F64.smallest_normal if abs(exact) < 1 else np.inf]))
    return reals.outward(np.full((2, 1), float(exact)))


def _sum(terms: Terms, hulls: Mapping[int, Floats], lanes: int) -> Floats:
    total = np.zeros((2, lanes))
    for factor, powers in terms:
        parts = [reals.square(hulls[identity]) for identity, power in powers for _ in range(power // 2)]
        parts += [hulls[identity] for identity, power in powers if power % 2]
        total = reals.add(total, reduce(reals.mul, parts, _number(factor)))
    return total


def _outside_selections(node: Interval) -> tuple[Interval, ...]:
    return () if node.name in ("select", "take", "gather") else node.operands

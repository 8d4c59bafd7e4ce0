"""Proved bounds on the distance between each float of a run on boxes and its exact value.

The exact value here is real arithmetic on the stored inputs and constants, with the same branches, passes and whole
numbers as the floating-point run. `flips.py` says where the exact reference may take others.

A pass forwards bounds each error by `relative * |float| + absolute`, which needs no narrow boxes, and so encloses the
exact values. A pass backwards then weighs each operation's own rounding with slopes that are taken over both the floats
and the exact values. Nothing is dropped as being of second order.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from aporia.execute.enclosure import graph, reals
from aporia.execute.enclosure.intervals import UNROUNDED, Interval
from aporia.execute.enclosure.propagation import SLACK, ErrorBound, Operand, inherited, times, with_rounding
from aporia.execute.enclosure.rounding import Values, grain_of, own_rounding, result_grain, values
from aporia.execute.executor import Floats
from aporia.ir.formats import F64, Format
from aporia.ir.operators import OPERATORS

# How many operations back the sign of an exact value is followed.
_EXACT_DEPTH = 3


class ErrorTerm(NamedTuple):
    """One node's part of a bound."""

    node: Interval
    weight: Floats
    bound: Floats


class RoundOff:
    """Every bound is infinite in the boxes where none is proved.

    A value whose past is forgotten has no bound, unless `from_scratch` makes the exact run start again from its floats.
    """

    def __init__(self, format: Format, counts: frozenset[int], from_scratch: bool = False) -> None:
        """`counts` are the identities of the inputs that take whole numbers."""
        self._format, self._counts, self._from_scratch = format, counts, from_scratch
        self.given: dict[int, ErrorBound] = {}  # by identity: what is known otherwise of values whose past is forgotten
        self._known: dict[Interval, Operand] = {}
        self._own: dict[Interval, Any] = {}  # the most that each operation's own rounding can be
        self._slopes: dict[tuple[Interval, int], graph.Derivative] = {}

    def of(self, node: Interval) -> Operand:
        for each in graph.ancestry([node], lambda each: () if each in self._known else _sources(each)):
            if each not in self._known:
                self._known[each] = self._follow(each)
        return self._known[node]

    def terms(self, node: Interval) -> list[ErrorTerm]:
        """Their bounds add up to one on the node's error, wherever the pass forwards found any."""
        self.of(node)

        def inexact(each: Interval) -> list[Interval]:
            is_linear = each.name in OPERATORS and (each.name == "atan2" or not OPERATORS[each.name].jumps)
            return [source for source in _sources(each) if not self._known[source].is_exact] if is_linear else []

        order = graph.ancestry([node], inexact)
        found = graph.adjoints(order, [(node, 1)], lambda each: self.edges(each, inexact(each)))
        # A value that is computed twice rounds the same way twice, so its weights may cancel.
        alike = defaultdict(list)
        for each in order:
            alike[each.identity].append(each)
        terms = []
        for first, *others in alike.values():
            weight, most = found[first], self._residual(first, inexact)
            for other in others:
                weight, most = reals.add(weight, found[other]), np.maximum(most, self._residual(other, inexact))
            terms.append(ErrorTerm(first, weight, times(reals.size(weight), most)))
        return terms

    def absolute(self, node: Interval) -> Floats:
        """The tightest bound that is known here, for a pass backwards."""
        forwards = self.of(node).total + np.zeros(len(node.nan))
        if node.name == "select":
            backwards: Any = _of_arms_taken(node.operands[0], *map(self.absolute, node.operands[1:]))
        else:
            backwards = total_of(self.terms(node))
        return np.where(np.isfinite(forwards), np.fmin(forwards, backwards), np.inf)

    def edges(self, node: Interval, among: Sequence[Interval]) -> list[tuple[Interval, graph.Derivative]]:
        """Those of the operands that are among these, each with a slope that holds for floats and exact values."""
        edges = []
        for position, operand in enumerate(node.operands):
            if operand in among:
                if (node, position) not in self._slopes:
                    self._slopes[node, position] = self._slope(node, position)
                edges.append((operand, self._slopes[node, position]))
        return edges

    def _slope(self, node: Interval, position: int) -> graph.Derivative:
        if node.name == "select":
            return graph.choice_derivatives(node.operands[0])[position - 1]
        return graph.derivative(node.name, position, [self._known[operand].hull for operand in node.operands])

    def _residual(self, node: Interval, inexact: Callable[[Interval], list[Interval]]) -> Any:
        """The part of a node's error that does not come through its edges."""
        return self._own.get(node, 0.0) if inexact(node) else self._known[node].total

    def _follow(self, node: Interval) -> Operand:
        name, ends = node.name, reals.of(node)
        operands = [self._known[source] for source in _sources(node)]
        if name in ("select", "take", "gather"):
            floats, error = _moved(node, ends, operands, self._format)
        elif not operands:
            grain = grain_of(float(ends[0, 0])) if name == "constant" else 0.0
            is_whole = node.identity in self._counts or (name in OPERATORS and OPERATORS[name].whole)
            floats = values(ends, self._format, 1.0 if is_whole else grain)
            error = self.given.get(node.identity) or ErrorBound(0.0, 0.0 if name or self._from_scratch else np.inf)
        else:
            sources = [operand.floats for operand in operands]
            floats = values(ends, self._format, result_grain(name, sources))
            if name in UNROUNDED:  # it need not be a float, so a sum that uses it may need rounding
                floats = floats._replace(grain=np.full_like(floats.grain, self._format.smallest))
            rounding = own_rounding(name, floats, sources, self._format)
            error = with_rounding(inherited(name, floats, operands, lambda at: self._edge(node, at)), rounding, floats)
            self._own[node] = rounding.most
        is_lost = node.nan | ~reals.is_bounded(ends) | ~np.isfinite(error.relative + error.absolute)
        if np.count_nonzero(is_lost):
            error = ErrorBound(np.where(is_lost, 0.0, error.relative), np.where(is_lost, np.inf, error.absolute))
        total = (times(error.relative, floats.size) + error.absolute) * SLACK + np.zeros(len(is_lost))
        if node in self._own and all(operand.is_exact for operand in operands):
            total = np.where(np.isfinite(total), np.minimum(total, self._own[node]), np.inf)
        if not np.count_nonzero(total):
            return Operand(floats, ErrorBound(0.0, 0.0), 0.0, ends, True)
        return Operand(floats, error, total, self._hull(node, floats, error, total), False)

    def _edge(self, node: Interval, position: int) -> graph.Derivative:
        self._slopes[node, position] = found = self._slope(node, position)
        return found

    def _hull(self, node: Interval, floats: Values, error: ErrorBound, total: Floats) -> Floats:
        """Encloses both the floats and the exact values."""
        ends = floats.ends
        # Each end moves by its own error only, as a relative error under 1 keeps the order.
        reach = (times(error.relative, np.abs(ends)) + error.absolute) * SLACK
        reach = np.where(error.relative < 1, np.minimum(reach, total), total) + np.zeros_like(ends)
        hull = reals.outward(np.array((ends[0] - reach[0], ends[1] + reach[1])))
        if np.count_nonzero((floats.least <= reach.max(axis=0)) & ((ends[0] >= 0) | (ends[1] <= 0))):
            # The floats have one sign, and the exact values may well have it too.
            exact = self._exact(node, hull, _EXACT_DEPTH)
            hull = np.where(np.isfinite(total), reals.hull(ends, exact), hull)
        return hull

    def _exact(self, node: Interval, hull: Floats, depth: int) -> Floats:
        """Encloses the exact values alone, by real arithmetic on those of the operands."""
        sources = _sources(node)
        if not (depth and sources and node.name in OPERATORS):
            return hull
        known = [(each, self._known[each]) for each in sources]
        operands = [own.hull if own.is_exact else self._exact(each, own.hull, depth - 1) for each, own in known]
        if node.name == "select":
            return reals.meet(hull, reals.hull(*operands))
        if node.name in ("mul", "fusable") and sources[0].identity == sources[1].identity:
            operands = [reals.absolute(operands[0])] * 2
        return reals.meet(hull, reals.sharply(node.name, *operands))


def total_of(terms: Sequence[ErrorTerm]) -> Any:
    return sum(term.bound for term in terms) * (1 + 2 * F64.unit * (len(terms) + 1))


def _sources(node: Interval) -> tuple[Interval, ...]:
    """The numbers whose errors reach this one."""
    if node.name == "select":
        return node.operands[1:]
    return () if node.name in OPERATORS and OPERATORS[node.name].whole else node.operands


def _of_arms_taken(truth: Interval, then: Any, otherwise: Any) -> Floats:
    return np.maximum(np.where(truth.hi, then, 0.0), np.where(truth.lo, 0.0, otherwise))


def _moved(node: Interval, ends: Floats, sources: list[Operand], format: Format) -> tuple[Values, ErrorBound]:
    """A value that is one of its sources, point by point."""

    def worst(figures: list[Any]) -> Floats:
        if node.name == "select":
            return _of_arms_taken(node.operands[0], *figures)
        parts = zip(figures, node.operands, strict=True)
        joined = np.concatenate([figure + np.zeros(len(part.nan)) for figure, part in parts])
        if node.name == "take":
            return joined[node.lanes]
        most = np.zeros(len(node.nan))
        np.maximum.at(most, node.lanes, joined)  # type: ignore[arg-type]
        return most

    error = ErrorBound(
        worst([each.error.relative for each in sources]), worst([each.error.absolute for each in sources])
    )
    return values(ends, format, 1 / worst([1 / each.floats.grain for each in sources])), error

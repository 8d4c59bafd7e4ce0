"""Looks harder where plain intervals leave a rule open, or an operand near a pole or the edge of its domain.

It uses identities and mean-value forms. Each costs about as much as ten plain runs, so one that keeps failing at an
instruction is tried there only now and then.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from aporia.execute.enclosure import graph, reals
from aporia.execute.enclosure.identities import ExactDifference, find_identity
from aporia.execute.enclosure.intervals import Interval, truth
from aporia.execute.enclosure.mean_value import mean_value
from aporia.execute.enclosure.narrowing import intersect
from aporia.execute.enclosure.propagation import SLACK, ErrorBound, times
from aporia.execute.enclosure.roundoff import RoundOff
from aporia.execute.executor import Floats
from aporia.ir.formats import F64, Format
from aporia.ir.model import Operation
from aporia.ir.operators import OPERATORS

# A node costs some 0.2 ms. These are the most for one form, the most that can be saved up, and what each run adds.
_MOST_NODES, _MOST_SAVED, _NODES_PER_RUN = 250, 500, 4
# A way of tightening gets this many tries at an instruction, more for each success, and then one run in so many.
_FIRST_TRIES, _TRIES_PER_SUCCESS, _RUNS_PER_LATE_TRY = 8, 4, 6
# Forms see no cancellation under these, so their operands are tightened and they are computed again.
_CORNERS = frozenset({"abs", "max", "min", "select"})
_CORNER_DEPTH = 3


class Difference(NamedTuple):
    ends: Floats
    rest: Floats | None = None  # with `error`, what `ExactDifference.difference` gave
    error: ErrorBound | None = None


class Tightener:
    def __init__(self, format: Format, encloser: Callable[[str, Operation | None], Callable[..., Interval]]) -> None:
        self._format, self._encloser = format, encloser
        self._identities: dict[tuple[int, int], ExactDifference | None] = {}
        self._credit: Counter[object] = Counter()
        self._runs, self._nodes_left = 0, _MOST_SAVED

    def begin(self, errors: RoundOff, is_rested: bool) -> None:
        """`errors` starts from scratch at the states of loops."""
        self.spreads: dict[int, Floats] = {}  # by an input's identity: its share of the blame for what stays open
        self._errors = errors
        self._nodes_left = _MOST_SAVED if is_rested else min(self._nodes_left + _NODES_PER_RUN, _MOST_SAVED)
        self._most_nodes = _MOST_NODES
        self._failed: set[object] = set()  # in this run, so that no later pass of a loop tries again
        self._runs += 1

    def forget(self) -> None:
        self._identities.clear()

    def comparison(self, site: int, value: Interval) -> Interval:
        """A comparison that is open in some boxes, decided in as many more as can be."""
        name, (a, b, *tolerance) = value.name, value.operands
        for way in (self._by_identity, self._by_mean_value):
            if not (was_open := np.count_nonzero(value.lo != value.hi)) or not self._may_try(site, way):
                continue
            self._open = value.lo != value.hi
            if _has_corner(a) or _has_corner(b):
                a, b = self._tightened(a, way, _CORNER_DEPTH), self._tightened(b, way, _CORNER_DEPTH)
                found = self._again(value, a, b, *tolerance)
            elif difference := way(a, b):
                found = compared(name, difference, a, b, *tolerance)
            else:
                self._note(site, way, False)
                continue
            value = value.like(np.array((value.lo | found.lo, value.hi & found.hi)), value.nan)
            self._note(site, way, bool(np.count_nonzero(value.lo != value.hi) < was_open))
            if name == "near" and self._identities.get((a.identity, b.identity)) == ExactDifference():
                # The two sides are one, so what is in the way is a zero of theirs, or else only the box's width.
                self._open = (value.lo != value.hi) & b.holds(0)
                if self._open.any():
                    self._by_mean_value(b, None, {node.identity for node in graph.ancestry([b], _zero_sources)})
                break
        return value

    def operation(self, site: int, value: Interval, argument: int) -> Interval:
        """An operation that may not be finite in some boxes, computed again from a tighter argument."""
        operands = list(value.operands)
        for way in (self._by_identity, self._by_mean_value):
            self._open = (value.nan | value.unbounded) & ~(operands[argument].nan | operands[argument].unbounded)
            if not np.count_nonzero(self._open) or not self._may_try(site, way):
                continue
            operands[argument] = self._tightened(operands[argument], way, _CORNER_DEPTH)
            found = self._again(value, *operands)
            value = intersect(value, found.lo, found.hi, found.nan)
            value.recipe = value.name, tuple(operands)
            self._note(site, way, bool((self._open & ~(value.nan | value.unbounded)).any()))
        return value

    def tightest(self, node: Interval, most_nodes: int) -> Interval:
        """Any value of the run, at the cost of about this many nodes."""
        self._open, self._nodes_left, self._most_nodes = np.ones_like(node.nan), most_nodes, most_nodes
        for way in (self._by_identity, self._by_mean_value):
            node = self._tightened(node, way, _CORNER_DEPTH)
        return node

    def are_equal(self, a: Interval, b: Interval) -> bool:
        """Whether algebra shows that their exact values are."""
        key = a.identity, b.identity
        if key not in self._identities:
            self._identities[key] = find_identity(a, b) if _count_nodes([a, b]) <= _MOST_NODES else None
        return self._identities[key] == ExactDifference()

    def by_differences(self, value: Interval, enclose: Callable[[Interval, Interval | None], Floats]) -> Interval:
        """A comparison, decided in more boxes by another way to enclose a float or a difference of two."""

        def way(a: Interval, b: Interval | None) -> Difference:
            return Difference(enclose(a, b))

        a, b, *tolerance = value.operands
        found = compared(value.name, way(a, b), a, b, *tolerance)
        again = self._again(value, *(self._tightened(side, way, _CORNER_DEPTH) for side in (a, b)), *tolerance)
        return value.like(np.array((value.lo | found.lo | again.lo, value.hi & found.hi & again.hi)), value.nan)

    def _again(self, node: Interval, *operands: Interval) -> Interval:
        return self._encloser(node.name, node.operation)(*operands)

    def _may_try(self, site: int, way: Any) -> bool:
        has_credit = self._credit[site, way.__name__] > -_FIRST_TRIES
        is_due = has_credit or not self._runs % _RUNS_PER_LATE_TRY
        return is_due and self._nodes_left > 0 and (site, way.__name__) not in self._failed

    def _note(self, site: int, way: Any, has_helped: bool) -> None:
        if not has_helped:
            self._failed.add((site, way.__name__))
        credit = max(self._credit[site, way.__name__], -_FIRST_TRIES)
        self._credit[site, way.__name__] = credit + (_TRIES_PER_SUCCESS if has_helped else -1)

    def _tightened(self, node: Interval, way: Callable[..., Difference | None], depth: int) -> Interval:
        if not node.operands or node.name not in OPERATORS or node.ends.dtype == np.bool_ or self._nodes_left <= 0:
            return node
        if depth and _has_corner(node):
            operands = [self._tightened(operand, way, depth - 1) for operand in node.operands]
            found = self._again(node, *operands)
            return intersect(node, found.lo, found.hi, True)
        if (difference := way(node, None)) is None:
            return node
        # The node is a float between these ends, so rounding them to the nearest leaves it between them.
        lo, hi = difference.ends.astype(node.ends.dtype)
        return intersect(node, lo, hi, True)

    def _by_mean_value(self, a: Interval, b: Interval | None, suspects: set[int] | None = None) -> Difference:
        form = mean_value([(a, 1), (b, -1)] if b else [(a, 1)], self._format, self._most_nodes)
        self._nodes_left -= form.nodes
        self._blame({key: spread for key, spread in form.spreads.items() if suspects is None or key in suspects})
        return Difference(form.ends)

    def _by_identity(self, a: Interval, b: Interval | None) -> Difference | None:
        key = a.identity, b.identity if b else -1
        if self._identities.get(key, True) is None:
            return None
        self._nodes_left -= (size := _count_nodes([a, b or a]))
        if key not in self._identities:
            self._identities[key] = find_identity(a, b) if size <= _MOST_NODES else None
        if (identity := self._identities[key]) is None:
            return None
        rest, error = identity.difference(a, b, self._errors)
        larger = np.maximum(reals.size(reals.of(a)), reals.size(reals.of(b or a)))
        reach = (times(error.relative, larger) + error.absolute) * SLACK + np.zeros_like(larger)
        return Difference(reals.add(rest, reals.around(reach)), rest, error)

    def _blame(self, spreads: dict[int, Floats]) -> None:
        total = sum(spreads.values())
        for identity, spread in spreads.items():
            share = np.where(self._open, np.nan_to_num(spread / total), 0.0)
            self.spreads[identity] = self.spreads.get(identity, 0.0) + share


def _has_corner(node: Interval) -> bool:
    """Whether it is a corner, or the likes of `abs(a - b) / b`."""
    is_scaled = node.name in ("mul", "div", "neg") and any(each.name == "abs" for each in node.operands)
    return is_scaled or node.name in _CORNERS


def _zero_sources(node: Interval) -> list[Interval]:
    """The operands that may bring it to zero."""
    if node.name in ("mul", "div"):
        factors = node.operands if node.name == "mul" else node.operands[:1]
        return [factor for factor in factors if factor.holds(0).any()]
    return list(node.operands)


def is_small_graph(roots: list[Interval]) -> bool:
    """Whether algebra on it is affordable."""
    return _count_nodes(roots) <= _MOST_NODES


def _count_nodes(roots: list[Interval]) -> int:
    """Or a little over `_MOST_NODES`."""
    visits = iter(range(_MOST_NODES))
    return len(graph.ancestry(roots, lambda node: () if next(visits, None) is None else node.operands))


def compared(name: str, difference: Difference, a: Interval, b: Interval, *tolerance: Interval) -> Interval:
    lo, hi = difference.ends
    numbers = ~(a.nan | b.nan | a.unbounded | b.unbounded)
    if name == "near":
        is_near = _is_near(difference, a, b, reals.of(tolerance[0])[0])
        return truth(numbers & ~tolerance[0].nan & is_near, np.ones_like(numbers))
    if name in ("gt", "ge"):
        lo, hi = -hi, -lo
    is_apart = (lo > 0) | (hi < 0)
    if name in ("lt", "gt"):
        must, may = hi < 0, lo < 0
    elif name in ("le", "ge"):
        must, may = hi <= 0, lo <= 0
    elif name == "ne":
        must, may = is_apart, True
    else:
        must, may = False, ~is_apart
    return truth(must & numbers, may | ~numbers)


def _is_near(difference: Difference, a: Interval, b: Interval, tolerance: Floats) -> Any:
    """Rounding is monotone, so it is enough that |a - b| <= tolerance * max(|a|, |b|) holds without any."""
    least = np.maximum(reals.least_size(reals.of(a)), reals.least_size(reals.of(b)))
    gap = reals.size(difference.ends)
    if difference.error is not None and difference.rest is not None:
        # |a - b| <= |rest| + relative * max(|a|, |b|) + absolute
        tolerance = tolerance / SLACK - difference.error.relative
        gap = reals.size(difference.rest) + difference.error.absolute
    return (tolerance >= 0) & ((gap == 0) | (gap * SLACK + F64.smallest <= tolerance * least))

"""Finds the boxes in which rounding may flip a decision that the exact value would then make for itself.

`roundoff.py` bounds the error along the floating-point run's path. That is the whole error where each decision on the
way either cannot flip, or flips only where `ir/decisions.py` lets the exact value follow the run. Write q for a
decision's position (the difference of a comparison's sides, or the operand of a `floor`) and e for a bound on its
error. A flip puts the exact q within e of the jump, so it is excused if

    e <= reach * sum(|dq/dx| * ulp(x) for each real input and rounded constant x).
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from aporia.execute.enclosure import graph, reals
from aporia.execute.enclosure.intervals import ARITHMETIC_TABLE, Interval
from aporia.execute.enclosure.propagation import SLACK, Operand, over, times
from aporia.execute.enclosure.roundoff import RoundOff
from aporia.execute.executor import Bools, Floats, Ints
from aporia.ir.decisions import COMPARISONS, Decisions
from aporia.ir.model import Input, Register
from aporia.ir.operators import OPERATORS

# The backward passes of one run take in this many nodes at most: about 0.1 s.
_MOST_NODES = 1500
# Leaves room for the exact reference, which measures the derivatives by differences.
_SHARE_OF_REACH = 0.5


class Decision(NamedTuple):
    """One execution of a deciding instruction."""

    node: Interval
    boxes: Ints  # those that its lanes stand for
    is_reached: Bools  # by lane: by some point
    is_divided: Bools  # by lane: not by every point


class _Position(NamedTuple):
    may_flip: Bools
    error: Any  # where it flips
    terms: list[tuple[Interval, graph.Derivative]]  # it is their weighted sum


class Flips:
    def __init__(
        self,
        decisions: Decisions,
        made: dict[Register, list[Decision]],
        inputs: Sequence[tuple[Input, Interval]],
        errors: RoundOff,
        are_equal: Callable[[Interval, Interval], bool],
        count: int,
    ) -> None:
        """`are_equal` says whether two nodes are known to have one exact value."""
        self._decisions, self._made, self._errors, self._are_equal = decisions, made, errors, are_equal
        self._inputs = {node.identity: spec for spec, node in inputs}
        self._count = count
        self._nodes_left = _MOST_NODES
        self._by_site: dict[Register, Bools] = {}

    def upstream_of(self, register: Register) -> Bools:
        """The boxes in which the exact value of this register may have taken another path."""
        flips = np.zeros(self._count, np.bool_)
        for site in self._sites(register):
            if not flips.all():
                flips |= self._at(site)
        return flips

    def first(self, register: Register, box: int) -> Interval | None:
        return next((self._made[site][0].node for site in self._sites(register) if self._at(site)[box]), None)

    def _sites(self, register: Register) -> list[Register]:
        feeding = self._decisions.upstream_of(register) if self._made else ()
        return [site for site in self._made if site in feeding]

    def _at(self, site: Register) -> Bools:
        if site not in self._by_site:
            self._by_site[site] = flips = np.zeros(self._count, np.bool_)
            widest = np.zeros(self._count)  # the position has been at least this large
            for node, boxes, is_reached, is_divided in self._made[site]:
                if flips[boxes].all():
                    continue
                position = self._position(node)
                is_open = position.may_flip & is_reached & ~flips[boxes]
                if site in self._decisions.stopping and node.name in COMPARISONS:
                    is_open &= ~(position.error <= _SHARE_OF_REACH * self._decisions.converged * widest[boxes])
                    least = reals.least_size(reals.sub(*(self._errors.of(side).hull for side in node.operands)))
                    widest[boxes] = np.maximum(widest[boxes], np.where(is_reached & ~is_divided, least, 0.0))
                if (is_open & np.isfinite(position.error)).any():
                    is_open &= ~(position.error < _SHARE_OF_REACH * self._decisions.reach * self._effect(position))
                # Algebra on the passes of an iteration is dear, and finds no tie.
                may_tie = node.name in COMPARISONS and site not in self._decisions.stopping
                if is_open.any() and not (may_tie and self._is_tie(node, is_open)):
                    flips[boxes] |= is_open
        return self._by_site[site]

    def _is_tie(self, node: Interval, lanes: Bools) -> bool:
        """Exact sides that are equal lie on the jump itself."""
        has_values = all(np.isfinite(self._errors.of(side).total + 0.0 * lanes)[lanes].all() for side in node.operands)
        return has_values and self._are_equal(*node.operands)

    def _position(self, node: Interval) -> _Position:
        name, known = node.name, [self._errors.of(operand) for operand in node.operands]
        first, last = known[0], known[-1]
        zeros = np.zeros(len(node.nan))
        if name in COMPARISONS:
            a, b = node.operands
            if np.isinf(b.ends).all() and b.name == "constant":
                return _Position(np.isinf(first.total + zeros), np.inf, [])
            error = _error_where_equal(first, last) + zeros
            may_meet = (first.hull[0] <= last.hull[1]) & (last.hull[0] <= first.hull[1])
            if a.name == "abs" and b.name == "constant":  # |x| moves as fast as x does, on both sides of zero
                return _Position(may_meet & (error > 0), error, [(a.operands[0], 1)])
            return _Position(may_meet & (error > 0), error, [(a, 1), (b, -1)])
        if name == "finite":
            return _Position(~(reals.size(first.hull) <= self._decisions.largest), np.inf, [])
        if name == "near":
            gap = reals.absolute(reals.sub(first.hull, known[1].hull))
            allowed = reals.mul(last.hull, np.maximum(reals.absolute(first.hull), reals.absolute(known[1].hull)))
            is_clear = (gap[1] * 2 < allowed[0]) | (gap[0] > allowed[1] * 2)
            return _Position(~is_clear, np.inf, [])
        if name == "mod":
            quotient = np.floor(reals.div(first.hull, reals.absolute(last.hull)))
            error = (first.total + times(last.total, reals.size(quotient) + 1)) * SLACK + zeros
            multiple = reals.mul(quotient + np.array([[0.0], [1.0]]), np.sign(last.hull))
            terms: list[tuple[Interval, graph.Derivative]] = [
                (node.operands[0], 1),
                (node.operands[1], reals.neg(multiple)),
            ]
            return _Position(~(quotient[0] == quotient[1]) & (error > 0), error, terms)
        if name in ("sign", "copysign"):
            error = np.where(last.error.relative < 1, over(last.error.absolute, 1 - last.error.relative), np.inf)
            may_flip = (reals.least_size(last.hull) == 0) & (error > 0)
            return _Position(may_flip, error * SLACK + zeros, [(node.operands[-1], 1)])
        least, most = ARITHMETIC_TABLE[name](Interval(first.hull, node.nan)).ends
        return _Position((least != most) & (first.total > 0), first.total + zeros, [(node.operands[0], 1)])

    def _effect(self, position: _Position) -> Floats | float:
        """A lower bound on how far the position moves, as each input and rounded constant moves by its last place."""
        if self._nodes_left <= 0:
            return 0.0
        order = graph.ancestry([node for node, _ in position.terms], _smooth_sources)
        self._nodes_left -= len(order)
        if any(node.name in ("", "take", "gather") for node in order):
            return 0.0
        weights = graph.adjoints(order, position.terms, self._edges)
        alike: dict[int, list[Interval]] = defaultdict(list)
        for node in weights:
            if node.name in ("input", "constant"):
                alike[node.identity].append(node)
        effect: Any = 0.0
        for first, *others in alike.values():
            weight = weights[first]
            for other in others:
                weight = reals.add(weight, weights[other])
            effect = effect + reals.least_size(weight) * self._least_last_place(first)
        return np.where(np.isfinite(effect), effect, 0.0)

    def _edges(self, node: Interval) -> graph.Edges:
        if node.name == "mod":  # between its jumps
            return [(node.operands[0], 1), *self._errors.edges(node, node.operands[1:])]
        return self._errors.edges(node, _smooth_sources(node))

    def _least_last_place(self, leaf: Interval) -> Floats | float:
        if leaf.name == "constant":
            return self._decisions.last_place_of_constant(float(leaf.lo[0]))
        spec = self._inputs[leaf.identity]
        nearest_zero = np.clip(-spec.zero_offset, *reals.of(leaf))
        return np.array([self._decisions.last_place_of_input(spec, value) for value in nearest_zero.tolist()])


def _smooth_sources(node: Interval) -> Sequence[Interval]:
    if node.name == "select":
        return node.operands[1:]
    return node.operands if node.name in OPERATORS and not OPERATORS[node.name].whole else ()


def _error_where_equal(a: Operand, b: Operand) -> Any:
    """Where a comparison flips, its sides are within e of each other, so e <= r * (least size + e) + absolute."""
    relative = a.error.relative + b.error.relative
    smaller = np.minimum(a.floats.size, b.floats.size)
    near = (times(relative, smaller) + a.error.absolute + b.error.absolute) / (1 - relative)
    return np.minimum(a.total + b.total, np.where(relative < 0.5, near, np.inf)) * SLACK

"""One pass of a loop as a matrix of intervals, which multiplies the column of its states with a 1 under them.

A product of two states is linear in one, with the other's interval as its factor. Rounding widens each factor by its
unit. Any other function of a state counts as a constant within its interval.
"""

from collections.abc import Sequence

import numpy as np

from aporia.execute.enclosure import graph, reals
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.executor import Floats
from aporia.ir.formats import F64, Format

_LINEAR = frozenset({"add", "sub", "neg", "mul", "div", "fma", "select", "fusable", "unrounded"})
# Stands for infinity when products are only counted; no sum of ones comes near it.
_ENDLESS = 1e9


def pass_matrix(before: Sequence[Interval], after: Sequence[Interval], format: Format) -> Floats:
    """[end, box, row, column]. It is unbounded in the boxes where the pass may overflow or give NaN."""
    forms = _Forms(before, format)
    for node in graph.ancestry(after, lambda each: each.operands if each.name in _LINEAR else ()):
        forms.follow(node)
    rows = [np.broadcast_to(forms.of(node), forms.shape)[:, at] for at, node in enumerate(after)]
    last = np.zeros_like(rows[0])
    last[:, -1] = 1
    return np.array([*rows, last]).transpose(1, 3, 0, 2)


def matrix_product(a: Floats, b: Floats) -> Floats:
    """Of two [end, box, row, column]. Sizes of each sign are summed apart, so that signs stay known."""
    (a_outer, a_inner), (b_outer, b_inner) = _sizes(a), _sizes(b)
    terms = 2 * a.shape[-1]
    rounding = 4 * (terms + 1) * F64.unit

    def paired(left: Floats, right: Floats) -> Floats:
        """The sums of the positive products, and of the negative ones."""
        sums: Floats = left[0] @ right + left[1] @ right[::-1]
        return sums

    def marks(sizes: Floats) -> Floats:
        return np.where(sizes == np.inf, _ENDLESS, sizes > 0)

    counts = paired(marks(a_outer), marks(b_outer))
    outer = paired(np.minimum(a_outer, F64.largest), np.minimum(b_outer, F64.largest))
    # A float sum of n products that are not negative is within (n + 1) u of itself, plus n underflows.
    underflow = np.where(counts > 0, terms * F64.smallest, 0.0)
    outer = np.where(counts >= _ENDLESS, np.inf, outer * (1 + rounding) + underflow)
    inner = np.minimum(paired(a_inner, b_inner), F64.largest)
    inner = np.maximum(inner * (1 - rounding) - terms * F64.smallest, 0.0)
    return reals.outward(np.array((inner[0] - outer[1], outer[0] - inner[1])))


def _sizes(ends: Floats) -> tuple[Floats, Floats]:
    """The most and the least that the positive part, and the negative part, can be."""
    outer = np.array((ends[1], -ends[0]))
    return np.maximum(outer, 0.0), np.maximum(-outer[::-1], 0.0)


class _Forms:
    """Each is [end, row, column, box]. It has a row for each state only if they need different ones."""

    def __init__(self, states: Sequence[Interval], format: Format) -> None:
        self.shape = (2, len(states), len(states) + 1, len(states[0].nan))
        self._format = format
        self._positions = {state.identity: at for at, state in enumerate(states)}
        self._forms: dict[Interval, Floats] = {}
        self._reads: dict[Interval, frozenset[int]] = {}  # the states that it is linear in

    def of(self, node: Interval) -> Floats:
        if node in self._forms:
            return self._forms[node]
        form = np.zeros((2, 1, *self.shape[2:]))
        form[:, 0, -1] = _factor(node)[:, 0, 0]
        return form

    def follow(self, node: Interval) -> None:
        if node.identity in self._positions:
            form, reads = np.zeros((2, 1, *self.shape[2:])), frozenset([self._positions[node.identity]])
            form[:, 0, self._positions[node.identity]] = 1
        elif node.name in _LINEAR and node.ends.dtype != np.bool_:
            sources = node.operands[:1] if node.name == "div" else node.operands
            if not (reads := frozenset().union(*(self._reads.get(each, ()) for each in sources))):
                return
            form = self._combined(node)
        else:
            return
        self._forms[node], self._reads[node] = reals.unknown_where(node.nan | node.unbounded, form), reads

    def _combined(self, node: Interval) -> Floats:
        name, (a, *others) = node.name, node.operands
        if name == "neg":
            return reals.neg(self.of(a))
        if name == "select":
            then, otherwise = map(self.of, others)
            return np.where(a.lo, then, np.where(a.hi, reals.hull(*np.broadcast_arrays(then, otherwise)), otherwise))
        if name in ("add", "sub"):
            form = (reals.add if name == "add" else reals.sub)(self.of(a), self.of(others[0]))
        elif name == "unrounded":
            form = self.of(a)
        elif name == "div":
            form = reals.mul(self.of(a), reals.reciprocal(_factor(others[0])))
        else:
            form = self._product(a, others[0])
            form = reals.add(form, self.of(others[1])) if name == "fma" else form
        # fl(x) = x (1 + d) + e, with |d| <= 2u, and e = 0 unless a product or a quotient underflows.
        unit = 2 * self._format.unit
        form = reals.mul(form, np.array([1 - unit, 1 + unit]).reshape(2, 1, 1, 1))
        if name not in ("add", "sub"):
            underflow = np.where(
                reals.least_size(reals.of(node)) <= self._format.smallest_normal, self._format.smallest, 0.0
            )
            form[:, :, -1] = reals.add(form[:, :, -1], reals.around(underflow)[:, None])
        return form

    def _product(self, a: Interval, b: Interval) -> Floats:
        """Each row keeps its own state linear, which is what shows that `s - k * s * i` has the sign of s."""
        first, second = (self._reads.get(each, frozenset()) for each in (a, b))
        if not first:
            return reals.mul(self.of(b), _factor(a))
        form = reals.mul(self.of(a), _factor(b))
        if not second - first:
            return form
        swaps = np.isin(np.arange(self.shape[1]), list(second - first))[:, None, None]
        return np.where(swaps, reals.mul(self.of(b), _factor(a)), form)


def _factor(node: Interval) -> Floats:
    return reals.unknown_where(node.nan, reals.of(node))[:, None, None]

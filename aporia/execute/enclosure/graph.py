"""The graph that a run on boxes leaves behind: each interval has a recipe, which names the intervals that it came from.

Round-off, mean-value forms and derivatives all rest on the mean value theorem:

    f(x) - f(y) = sum of (df/dx_i somewhere between x and y) * (x_i - y_i)

So a result moves by a weighted sum of what happens at each node. One pass backwards, as in reverse-mode
differentiation, encloses all the weights, or adjoints.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from aporia.execute.enclosure import reals
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.executor import Floats
from aporia.ir.formats import FORMATS
from aporia.ir.operators import OPERATORS

# An interval of reals, or exactly 1 or -1.
Derivative = Floats | int
Edges = Iterable[tuple[Interval, Derivative]]

_CONSTANT_DERIVATIVES = {"add": (1, 1), "sub": (1, -1), "neg": (-1,)} | dict.fromkeys(FORMATS, (1,))
# Whole numbers up to here have exact predecessors.
_LARGEST_WHOLE = 2.0**53


def ancestry(roots: Sequence[Interval], parents: Callable[[Interval], Iterable[Interval]]) -> list[Interval]:
    """The roots and all that `parents` reaches from them, each after its parents."""
    order: list[Interval] = []
    seen: set[Interval] = set()
    pending = [(root, False) for root in roots]
    while pending:
        node, is_done = pending.pop()
        if is_done:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            pending += [(parent, False) for parent in parents(node)]
    return order


def adjoints(order: Sequence[Interval], seeds: Edges, edges: Callable[[Interval], Edges]) -> dict[Interval, Floats]:
    """For each node that the seeds depend on, how far their weighted sum moves for each unit that the node moves."""
    found: dict[Interval, Floats] = {}

    def gain(node: Interval, weight: Floats) -> None:
        found[node] = reals.add(found[node], weight) if node in found else weight

    for node, seed in seeds:
        gain(node, np.full(node.ends.shape, float(seed)) if isinstance(seed, int) else seed)
    for node in reversed(order):
        if (weight := found.get(node)) is not None:
            for parent, slope in edges(node):
                gain(parent, scaled(weight, slope))
    return found


def scaled(ends: Floats, slope: Derivative) -> Floats:
    if isinstance(slope, int):
        return ends if slope > 0 else reals.neg(ends)
    return reals.mul(ends, slope)


def derivative(name: str, position: int, operands: Sequence[Floats]) -> Derivative:
    """Encloses a partial derivative over these operands. It is unbounded where the value may jump or be undefined."""
    if name in _CONSTANT_DERIVATIVES:
        return _CONSTANT_DERIVATIVES[name][position]
    if name in _DERIVATIVES:
        return _DERIVATIVES[name](position, *operands)
    facts = OPERATORS[name]
    formula = facts.derivative(position)
    if facts.jumps or formula is None:
        return reals.unknown_where(np.ones(operands[0].shape[1], np.bool_), operands[0])
    ends = reals.compute(formula, _Names(name, operands)) + np.zeros_like(operands[0])
    return reals.unknown_where(may_leave_domain(name, operands), ends)


def may_leave_domain(name: str, operands: Sequence[Floats]) -> Any:
    """Where the exact operation may have no value, or on a cut two."""
    facts = OPERATORS[name]
    lo, hi = operands[facts.argument]
    if name == "atan2":
        return (lo <= 0) & (hi >= 0) & (operands[1][0] <= 0)
    if name == "pow":
        least, most = operands[1]
        return ((lo < 0) & ~_is_whole(operands[1])) | ((lo <= 0) & (hi >= 0) & ((least < 0) | (least < most)))
    leaves = (lo < facts.domain[0]) | (hi > facts.domain[1]) | facts.poles.within(lo, hi)
    if facts.poles.gap and not facts.poles.at:  # no pole is a float, but an unbounded value gives one away
        return leaves | ~reals.is_bounded(reals.apply(name, *operands))
    return leaves


def choice_derivatives(truth: Interval) -> tuple[Floats, Floats]:
    """Of a selection, by each of its two values, between two runs that choose alike."""
    taken = truth.ends.astype(np.float64)
    return taken, 1 - taken[::-1]


class _Names(dict[str, Floats]):
    """Computes the operation's own value only for the formulas that name it."""

    def __init__(self, name: str, operands: Sequence[Floats]) -> None:
        super().__init__(zip(OPERATORS[name].parameters, (each.view() for each in operands), strict=True))
        self._name, self._operands = name, operands

    def __missing__(self, _: str) -> Floats:
        return reals.apply(self._name, *self._operands)


def _is_whole(x: Floats) -> Any:
    return (x[0] == x[1]) & (np.floor(x[0]) == x[0]) & (np.abs(x[0]) < _LARGEST_WHOLE)


def _quotient(position: int, a: Floats, b: Floats) -> Floats:
    inverse = reals.unknown_where(reals.least_size(b) == 0, reals.reciprocal(b))
    return reals.neg(reals.mul(reals.mul(a, inverse), inverse)) if position else inverse


def _power(position: int, a: Floats, b: Floats) -> Floats:
    if position:
        ends = reals.mul(reals.apply("pow", a, b), reals.apply("ln", a))
    else:
        lower = np.where(_is_whole(b), b - 1, reals.outward(b - 1))
        ends = reals.mul(reals.apply("pow", a, lower), b)
    return reals.unknown_where(may_leave_domain("pow", (a, b)), ends)


def _larger(position: int, a: Floats, b: Floats) -> Floats:
    own, other = (b, a) if position else (a, b)
    # Where they are both one number, the first counts as the larger.
    is_always = own[0] > other[1] if position else own[0] >= other[1]
    is_never = own[1] <= other[0] if position else own[1] < other[0]
    return np.array((is_always, ~is_never), np.float64)


def _radius(position: int, a: Floats, b: Floats) -> Floats:
    own = (a, b)[position]
    ends: Floats = reals.div(own, reals.apply("hypot", a, b)).clip(-1.0, 1.0)
    return ends


def _angle(position: int, y: Floats, x: Floats) -> Floats:
    square = reals.add(reals.square(y), reals.square(x))
    ends = reals.div(reals.neg(y) if position else x, square)
    return reals.unknown_where(may_leave_domain("atan2", (y, x)), ends)


_DERIVATIVES: dict[str, Callable[..., Derivative]] = {
    "mul": lambda position, a, b: a if position else b,
    "fma": lambda position, a, b, c: (b, a, 1)[position],
    "div": _quotient,
    "pow": _power,
    "abs": lambda _, x: np.where(x[0] >= 0, 1.0, np.where(x[1] <= 0, -1.0, np.array([[-1.0], [1.0]]))),
    "max": _larger,
    "min": lambda position, a, b: _larger(position, reals.neg(a), reals.neg(b)),
    "hypot": _radius,
    "atan2": _angle,
}

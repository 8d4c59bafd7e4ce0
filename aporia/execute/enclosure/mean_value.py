"""The mean-value form of a float, or of a difference of two. Its excess shrinks with the square of the box.

Each node v = fl(f(x)) gets a centre c_v inside its interval. Then

    v - c_v = sum of df/dx_i * (x_i - c_i) + (f(c) - c_v) + rounding

and the adjoints of `graph.py` add up the last two terms over all nodes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aporia.execute.enclosure import graph, reals
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.propagation import SLACK, times
from aporia.execute.enclosure.rounding import rough_rounding
from aporia.execute.executor import Floats
from aporia.ir.formats import F64, Format
from aporia.ir.operators import OPERATORS


class MeanValue(NamedTuple):
    ends: Floats
    spreads: dict[int, Floats]  # by the identity of each input: its part of the radius
    nodes: int  # how many it took in


def mean_value(terms: Sequence[tuple[Interval, int]], format: Format, most_nodes: int) -> MeanValue:
    """Encloses a sum of floats, each with a sign. Past `most_nodes`, and at selections, values count as free."""
    # Outside selections every interval holds here, so any one of an identity stands for them all.
    chosen: dict[int, Interval] = {}
    parents: dict[Interval, list[Interval]] = {}

    def expand(node: Interval) -> list[Interval]:
        is_smooth = node.name in OPERATORS and node.name != "select" and not OPERATORS[node.name].whole
        is_open = is_smooth and len(parents) < most_nodes and not _is_fixed(node) and _has_derivative(node.name)
        parents[node] = [chosen.setdefault(each.identity, each) for each in node.operands] if is_open else []
        return parents[node]

    seeds = [(chosen.setdefault(node.identity, node), sign) for node, sign in terms]
    order = graph.ancestry([node for node, _ in seeds], expand)
    ends: dict[Interval, Floats] = {}
    centres: dict[Interval, Floats] = {}  # as intervals of no width
    offsets: dict[Interval, Any] = {}
    for node in order:
        ends[node] = own = reals.of(node)
        near = reals.apply(node.name, *(centres[each] for each in parents[node])) if parents[node] else own
        centre = np.fmin(
            np.fmax(near[0] / 2 + near[1] / 2, np.maximum(own[0], -F64.largest)), np.minimum(own[1], F64.largest)
        )
        centres[node] = np.array((centre, centre))
        offset = np.maximum(near[1] - centre, centre - near[0])
        if parents[node]:
            offset = offset + rough_rounding(node.name, reals.size(own), format)
        offsets[node] = np.where(node.nan, np.inf, offset)

    def edges(node: Interval) -> graph.Edges:
        operands = [ends[each] for each in parents[node]]
        if node.name == "mul" and operands:
            # ab - cd is b (a - c) + c (b - d), which is narrower than the derivatives.
            operands[0] = centres[parents[node][0]]
        return [
            (each, graph.derivative(node.name, at, operands))
            for at, each in enumerate(parents[node])
            if not _is_fixed(each)
        ]

    parts = {
        node: times(reals.size(weight), offsets[node]) for node, weight in graph.adjoints(order, seeds, edges).items()
    }
    found = reals.around(np.sum(list(parts.values()), axis=0) * (SLACK + 2 * F64.unit * len(parts)))
    for node, sign in seeds:
        found = reals.add(found, graph.scaled(centres[node], sign))
    spreads = {node.identity: part for node, part in parts.items() if node.name == "input"}
    return MeanValue(reals.unknown_where(~reals.is_bounded(found), found), spreads, len(order))


def _is_fixed(node: Interval) -> bool:
    return node.name == "constant" and bool(np.isfinite(node.ends[0, 0]))


def _has_derivative(name: str) -> bool:
    facts = OPERATORS[name]
    return name == "atan2" or not (facts.jumps or facts.derivative(0) is None)

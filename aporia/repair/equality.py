"""Proves that two models give the same results in exact arithmetic, wherever both give any."""

import math
from collections.abc import Hashable, Mapping

import numpy as np

from aporia.execute.enclosure.algebra import Algebra
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.rational import FormTooLarge
from aporia.execute.terms import TermGraph
from aporia.ir.model import Model
from aporia.ir.terms import Term, parts_of

# Each way that so many conditions can go is tried on its own.
_MOST_CONDITIONS = 4
_NAMES = {"if": "select", "number": "constant"}


def are_proved_equal(old: Model, new: Model) -> bool:
    """The two have the same inputs and results. False means "cannot tell", as it always does with a loop."""
    if old.loops or new.loops:
        return False
    nodes: dict[Hashable, Interval] = {}
    pairs = zip(_results(old, nodes), _results(new, nodes), strict=True)
    return all(a and b and _are_equal(a, b, {}) for a, b in pairs)


def _are_equal(a: Interval, b: Interval, outcomes: Mapping[int, bool]) -> bool:
    algebra = Algebra(outcomes)
    try:
        if a is b or algebra.sub(algebra.form(a), algebra.form(b)).top.is_zero():
            return True
    except FormTooLarge:
        return False
    if not algebra.conditions or len(outcomes) == _MOST_CONDITIONS:
        return False
    condition = next(iter(algebra.conditions))
    return all(_are_equal(a, b, {**outcomes, condition: outcome}) for outcome in (True, False))


def _results(model: Model, nodes: dict[Hashable, Interval]) -> list[Interval | None]:
    """As the algebra takes them. What is computed alike is one of `nodes`, in both models."""
    graph, node_of = TermGraph(model), dict[Term | None, Interval]()
    results = [graph.of.get(result.register) for result in model.results]
    for term in parts_of(filter(None, results)):
        name, operands = _NAMES.get(term.op, term.op), tuple(node_of[arg] for arg in term.args)
        key = (name, repr(term.value), operands)
        if name == "select" and operands[1] is operands[2]:
            nodes[key] = operands[1]
        elif key not in nodes:
            spec = model.inputs[int(term.value)] if name == "input" else None
            ends = (spec.lo, spec.hi) if spec else (-math.inf, math.inf) if operands else (term.value, term.value)
            node = nodes[key] = Interval(np.array(ends)[:, None], np.ones(1, bool))
            node.identity, node.recipe = len(nodes), (name, operands)
        node_of[term] = nodes[key]
    return [node_of.get(result) for result in results]

"""Proves that two models give the same results in exact arithmetic, wherever both give any."""

import math
from collections.abc import Hashable, Mapping

import numpy as np

from aporia.execute.enclosure.algebra import Algebra, FormTooLarge
from aporia.execute.enclosure.intervals import Interval
from aporia.ir.model import Advance, Block, Branch, Constant, Copy, Model, Operation, Register

# Each way that so many conditions can go is tried on its own.
_MOST_CONDITIONS = 4


def are_proved_equal(old: Model, new: Model) -> bool:
    """The two have the same inputs and results. False means "cannot tell", as it always does with a loop."""
    if old.loops or new.loops:
        return False
    graph = _Graph()
    return all(_are_equal(*pair, {}) for pair in zip(graph.results(old), graph.results(new), strict=True))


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


class _Graph:
    """What is computed alike is one node, in both models. Only inputs and constants have ranges."""

    def __init__(self) -> None:
        self._nodes: dict[Hashable, Interval] = {}

    def results(self, model: Model) -> list[Interval]:
        values = {at: self._node("input", at, ends=(spec.lo, spec.hi)) for at, spec in enumerate(model.inputs)}
        self._follow(model.body, values)
        return [values[result.register] for result in model.results]

    def _follow(self, block: Block, values: dict[Register, Interval]) -> None:
        for step in block:
            if isinstance(step, Constant):
                values[step.target] = self._node("constant", repr(step.value), ends=(step.value, step.value))
            elif isinstance(step, Copy | Advance):
                values[step.target] = values[step.source]
            elif isinstance(step, Operation):
                values[step.target] = self._node(step.operator, None, *map(values.__getitem__, step.operands))
            elif isinstance(step, Branch):
                condition, arms = values[step.condition], (dict(values), dict(values))
                for arm, own in zip((step.then, step.otherwise), arms, strict=True):
                    self._follow(arm.body, own)
                    own[step.target] = own[arm.value]
                for register in (*values, step.target):
                    then, otherwise = (own[register] for own in arms)
                    if then is not otherwise:
                        then = self._node("select", None, condition, then, otherwise)
                    values[register] = then

    def _node(
        self, name: str, detail: Hashable, *operands: Interval, ends: tuple[float, float] = (-math.inf, math.inf)
    ) -> Interval:
        if (key := (name, detail, operands)) not in self._nodes:
            node = self._nodes[key] = Interval(np.array(ends)[:, None], np.ones(1, bool))
            node.identity, node.recipe = len(self._nodes), (name, operands)
        return self._nodes[key]

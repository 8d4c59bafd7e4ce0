"""How far each truth value is from turning, and the two sides that decide it, written as further instructions."""

import math

from aporia.ir.builder import Builder
from aporia.ir.dataflow import Dataflow
from aporia.ir.model import Operation, Register

Sides = tuple[Register, ...]  # a slack, then the left and the right side of its comparison
# A longer chain of `or`s is not followed to its start.
_DEEPEST = 16
# Subnormal numbers have too few digits for a relative tolerance: the sides of a `~` may differ by so many of the least.
_SUBNORMAL_UNITS = 16


class Least:
    """The least of the values that a run meets, in any pass or arm, with others that go with each."""

    def __init__(self, builder: Builder, unmet: tuple[float, ...], by_size: bool = False) -> None:
        self._emit, self._unmet, self._by_size = builder, unmet, by_size
        self._outer: Sides = ()
        self._nested: Sides = ()

    def take(self, values: Sides) -> None:
        if not self._emit.depth:
            self._outer = self._lesser(values, self._outer)
            return
        self._nested = self._nested or tuple(map(self._emit.state, self._unmet))
        for state, value in zip(self._nested, self._lesser(values, self._nested), strict=True):
            self._emit.advance(state, value)

    def at_end(self) -> Sides:
        return self._lesser(self._nested, self._outer) or tuple(map(self._emit.constant, self._unmet))

    def _lesser(self, first: Sides, second: Sides) -> Sides:
        if not (first and second):
            return first or second
        sizes = [self._emit("abs", each[0]) if self._by_size else each[0] for each in (first, second)]
        return _selected(self._emit, self._emit("le", *sizes), first, second)


class Slacks(dict[Register, Register]):
    """By truth value: a number that is positive where it holds."""

    def __init__(self, builder: Builder, flow: Dataflow) -> None:
        self._emit, self._flow = builder, flow
        self._lenient: dict[Register, Register] = {}

    def of(self, truth: Register) -> Register:
        if truth in self:
            return self[truth]
        return self._emit("select", truth, self._emit.constant(math.inf), self._emit.constant(-math.inf))

    def lenient(self, truth: Register) -> Register:
        """The truth value as it would be if no `~` minded subnormal noise."""
        return self._lenient.get(truth, truth)

    def follow(self, operation: Operation) -> None:
        emit, operands = self._emit, operation.operands
        match operation.operator:
            case "lt" | "le":
                slack = emit("sub", operands[1], operands[0])
            case "gt" | "ge":
                slack = emit("sub", *operands)
            case "ne":
                slack = emit("abs", emit("sub", *operands))
            case "eq":
                slack = emit("neg", emit("abs", emit("sub", *operands)))
            case "near":
                a, b, tolerance = operands
                gap, noise = emit("abs", emit("sub", a, b)), emit.constant(_SUBNORMAL_UNITS * emit.format.smallest)
                slack = emit("sub", emit("mul", tolerance, self._larger(a, b)), gap)
                self._lenient[operation.target] = emit("or", operation.target, emit("le", gap, noise))
            case "and" | "or":
                slack = emit("min" if operation.operator == "and" else "max", *map(self.of, operands))
                if not self._lenient.keys().isdisjoint(operands):
                    self._lenient[operation.target] = emit(operation.operator, *map(self.lenient, operands))
            case "not":
                slack = emit("neg", self.of(operands[0]))
            case _:
                return  # `finite` has no slack; the margins of what it reads stand in
        self[operation.target] = slack

    def sides(self, truth: Register, outcome: bool = True, depth: int = 0) -> Sides | None:
        """Of the comparison that comes nearest to denying a truth value this outcome. None if it makes none."""
        emit, best = self._emit, None
        for part, wanted in self._flow.demands(truth, outcome):
            operation = self._flow.operation(part)
            if not operation or part not in self or depth > _DEEPEST:
                continue
            if operation.operator in ("and", "or"):  # either operand will do
                first, second = (self.sides(each, wanted, depth + 1) for each in operation.operands)
                sides = self._chosen("ge", first, second)
            else:
                left, right = operation.operands[:2]
                slack = self[part] if wanted else emit("neg", self[part])
                if operation.operator == "near":  # its tolerance is relative, so the largest error is too
                    slack = emit("div", slack, self._larger(left, right))
                sides = slack, left, right
            best = self._chosen("le", sides, best)
        return best

    def _chosen(self, order: str, first: Sides | None, second: Sides | None) -> Sides | None:
        """The first if its slack compares so with the second's."""
        if not (first and second):
            return first or second
        return _selected(self._emit, self._emit(order, first[0], second[0]), first, second)

    def _larger(self, a: Register, b: Register) -> Register:
        return self._emit("max", self._emit("abs", a), self._emit("abs", b))


def _selected(emit: Builder, is_first: Register, first: Sides, second: Sides) -> Sides:
    return tuple(emit("select", is_first, *pair) for pair in zip(first, second, strict=True))

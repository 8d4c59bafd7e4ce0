"""The operations at which a value jumps: comparisons, roundings to whole numbers, remainders and signs.

The exact value makes each such decision for itself. It follows the floating-point run only where the problem is
ill-conditioned, which is where one of these holds:

- The inputs lie within rounding of the jump. Moving each real input and each rounded constant by `reach` units in the
  last place would, to first order, carry the exact operand onto it.
- An iteration has converged. The test helps to stop a loop, and its sides are `converged` times as far apart as they
  once were. Whether such a loop makes one more pass is always rounding's choice.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

from aporia.ir.dataflow import Dataflow, reached
from aporia.ir.formats import FORMATS
from aporia.ir.model import Advance, Branch, Constant, Copy, Input, Model, Operation, Register, Watch, walk
from aporia.ir.operators import OPERATORS

COMPARISONS = frozenset({"lt", "le", "gt", "ge", "eq", "ne"})
DECIDING = COMPARISONS | {"near", "finite", "mod", "copysign"} | {name for name in OPERATORS if OPERATORS[name].whole}
_KEEP_WHOLE = frozenset({"add", "sub", "mul", "neg", "abs", "min", "max", "mod"})
# A range that is wider than this says nothing of how finely its input is known.
_WIDEST_TELLING_RANGE = 1e6


class Decisions:
    def __init__(self, model: Model, flow: Dataflow | None = None) -> None:
        self._model = model
        self.flow = flow or Dataflow(model)
        self.format = FORMATS[coarsest_precision(model)]
        self.reach = self.format.conditioning_factor
        self.converged = math.sqrt(self.format.unit)
        self.largest = FORMATS[model.precision].largest
        self._upstream: dict[Register, set[Register]] = {}
        self.all = {
            each.target for each in walk(model.body) if isinstance(each, Operation) and each.operator in DECIDING
        }

    @cached_property
    def steering(self) -> set[Register]:
        """Those on which a result or a trace depends."""
        watched = [each.source for each in walk(self._model.body) if isinstance(each, Watch)]
        return self.all & self.flow.upstream([*(result.register for result in self._model.results), *watched])

    def upstream_of(self, register: Register) -> set[Register]:
        if register not in self._upstream:
            self._upstream[register] = self.all & self.flow.upstream([register])
        return self._upstream[register]

    @cached_property
    def stopping(self) -> set[Register]:
        """The comparisons in a loop on which its test depends."""
        found = set()
        for loop in self._model.loops:
            if loop.test is not None:
                inside = (each for each in walk(loop.body) if isinstance(each, Operation))
                tests = {each.target for each in inside if each.operator in COMPARISONS or each.operator == "near"}
                found |= tests & self.flow.upstream([loop.test])
        return found

    @cached_property
    def whole_numbers(self) -> set[Register]:
        """The registers that only ever hold whole numbers, such as counters and indices."""
        model = self._model
        fractional = {index for index, spec in enumerate(model.inputs) if spec.kind != "count"}
        fractional |= {output.register for output in model.outputs}
        instructions, count = list(walk(model.body)), -1
        while count < len(fractional):
            count = len(fractional)
            for each in instructions:
                match each:
                    case Constant(target, value):
                        is_whole = float(value).is_integer()
                    case Operation(target, "select", (_, *values)):
                        is_whole = fractional.isdisjoint(values)
                    case Operation(target, name, operands):
                        is_whole = OPERATORS[name].whole or (name in _KEEP_WHOLE and fractional.isdisjoint(operands))
                    case Copy(target, source) | Advance(target, source):
                        is_whole = source not in fractional
                    case Branch(target, _, then, otherwise):
                        is_whole = fractional.isdisjoint((then.value, otherwise.value))
                    case _:
                        continue
                if not is_whole:
                    fractional.add(target)
        return set(range(model.register_count)) - fractional

    def last_place_of_input(self, spec: Input, value: float) -> float:
        """Its unit in the last place, made coarser where a flip would otherwise count in a mere sliver of its range."""
        if spec.kind != "real":
            return 0.0
        size = abs(value + spec.zero_offset)
        # So that the reach covers half of its digits, as at the threshold of a value that has lost a few.
        sliver = self.converged / self.reach * min(size, spec.hi - spec.lo)
        # An input that passes evenly through zero is known no more finely there than at the ends of its range.
        if not spec.log and spec.lo <= 0 <= spec.hi:
            size = max(size, min(max(-spec.lo, spec.hi), _WIDEST_TELLING_RANGE))
        return max(self.format.spacing(size), sliver)

    def last_place_of_constant(self, value: float) -> float:
        """Zero for a constant that is stored as it was written, such as 1 or 0.25."""
        if not math.isfinite(value):
            return 0.0
        written = FORMATS[self._model.precision].shortest(value)
        return 0.0 if Fraction(repr(written)) == Fraction(value) else self.format.spacing(value)


def precision_of(model: Model, flow: Dataflow, register: Register) -> str:
    """The format whose digits a value has: a narrower one than the model's, if it is rounded to that on every path."""

    def passed_on(register: Register) -> Sequence[Register]:
        match flow.definitions.get(register):
            case Operation(_, "neg" | "abs" | "min" | "max", operands):
                return operands
            case Operation(_, "select", operands):
                return operands[1:]
            case Copy(_, source):
                return source, *flow.advances.get(register, ())
            case Branch(_, _, then, otherwise):
                return then.value, otherwise.value
        return ()

    ends = (each for each in reached([register], passed_on) if not passed_on(each) and flow.constant(each) is None)
    last_steps = {operation.operator if (operation := flow.operation(each)) else "" for each in ends}
    return last_steps.pop() if len(last_steps) == 1 and last_steps <= FORMATS.keys() else model.precision


def coarsest_precision(model: Model) -> str:
    """A model that rounds a value to a narrower format is held to that format's standard."""
    operators = {instruction.operator for instruction in walk(model.body) if isinstance(instruction, Operation)}
    return min(sorted({model.precision, *(operators & FORMATS.keys())}), key=lambda name: FORMATS[name].bits)

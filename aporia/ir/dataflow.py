"""Which values feed which."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from aporia.ir import model as ir
from aporia.ir.model import Block, Model, Operation, Register

Definition = ir.Constant | Operation | ir.Copy | ir.Branch


class Dataflow:
    def __init__(self, model: Model) -> None:
        self.definitions: dict[Register, Definition] = {}
        self.advances: dict[Register, list[Register]] = defaultdict(list)
        # By rule, and by error: its conditions, and what decides whether each is tested.
        self.conditions: dict[int, list[Register]] = defaultdict(list)
        self.guards: dict[int, list[Register]] = defaultdict(list)
        self.assumptions: list[Register] = []
        self._sources: dict[Register, list[Register]] = defaultdict(list)
        self._input_count = len(model.inputs)
        for output in model.outputs:
            self._sources[output.register] = list(range(self._input_count))
        self._read(model.body, ())

    def _read(self, block: Block, controls: tuple[Register, ...]) -> None:
        for instruction in block:
            match instruction:
                case Operation():
                    self._sources[instruction.target] += instruction.operands
                case ir.Copy(target, source):
                    self._sources[target].append(source)
                case ir.Advance(target, source):
                    self._sources[target] += (source, *controls)
                    self.advances[target].append(source)
                case ir.Branch(target, condition, then, otherwise):
                    self._sources[target] += (condition, then.value, otherwise.value)
                    self._read(then.body + otherwise.body, (*controls, condition))
                case ir.Require(rule, condition):
                    self.conditions[rule] += (condition, *controls)
                case ir.Guard(error, condition):
                    self.guards[error] += (condition, *controls)
                case ir.Assume(condition):
                    self.assumptions.append(condition)
                case ir.Loop(_, count, body, test=test):
                    self._read(body, (*controls, count) if test is None else (*controls, count, test))
            if isinstance(instruction, Definition):
                self.definitions[instruction.target] = instruction

    def upstream(self, registers: Iterable[Register]) -> set[Register]:
        """These registers and all that they depend on."""
        return reached(registers, self._sources.__getitem__)

    def feeding_another(self, registers: Iterable[Register]) -> set[Register]:
        """Those of these registers on which another of them depends."""
        own = set(registers)
        # Of the ones that depend on a register, any two are enough: one of them is not itself.
        fed: dict[Register, set[Register]] = defaultdict(set)
        pending = [(register, register) for register in own]
        while pending:
            register, reader = pending.pop()
            if len(fed[register]) < 2 and reader not in fed[register]:
                fed[register].add(reader)
                pending += [(source, reader) for source in self._sources.get(register, ())]
        return {register for register in own if fed[register] - {register}}

    def downstream(self, registers: Iterable[Register]) -> set[Register]:
        """These registers and all that depend on them."""
        return reached(registers, self._readers.__getitem__)

    @cached_property
    def _readers(self) -> dict[Register, list[Register]]:
        readers = defaultdict(list)
        for target, sources in self._sources.items():
            for source in sources:
                readers[source].append(target)
        return readers

    def inputs_of(self, *registers: Register) -> tuple[int, ...]:
        return tuple(sorted(register for register in self.upstream(registers) if register < self._input_count))

    @property
    def gates(self) -> list[Register]:
        """What decides whether a point is admitted, and whether its run gets to the end."""
        return [*self.assumptions, *(register for registers in self.guards.values() for register in registers)]

    def operation(self, register: Register) -> Operation | None:
        definition = self.definitions.get(register)
        return definition if isinstance(definition, Operation) else None

    def constant(self, register: Register) -> float | None:
        """The register's value, if it is a literal or the negative of one."""
        match self.definitions.get(register):
            case ir.Constant(_, value):
                return float(value)
            case Operation(_, "neg", (operand,)) if isinstance(inner := self.definitions.get(operand), ir.Constant):
                return -float(inner.value)
        return None

    def conjuncts(self, condition: Register) -> list[Register]:
        """The parts of a condition that must each hold, each once."""
        return [part for part, outcome in self.demands(condition, True) if outcome]

    def demands(self, condition: Register, outcome: bool) -> list[tuple[Register, bool]]:
        """For a condition to have this outcome: its parts, each with the outcome that it must have."""
        leaves, seen, pending = [], set(), [(condition, outcome)]
        while pending:
            if (demand := pending.pop()) in seen:
                continue
            seen.add(demand)
            operation, wanted = self.operation(demand[0]), demand[1]
            if operation and operation.operator == "not":
                pending.append((operation.operands[0], not wanted))
            elif operation and operation.operator == ("and" if wanted else "or"):
                pending += [(operand, wanted) for operand in reversed(operation.operands)]
            else:
                leaves.append(demand)
        return leaves


def reached(starts: Iterable[Register], onward: Callable[[Register], Iterable[Register]]) -> set[Register]:
    """The starts, and all that `onward` leads to from them."""
    seen = set(starts)
    pending = list(seen)
    while pending:
        for register in onward(pending.pop()):
            if register not in seen:
                seen.add(register)
                pending.append(register)
    return seen

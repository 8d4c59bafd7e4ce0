"""Which values feed which."""

from collections import defaultdict
from collections.abc import Iterable

from aporia.ir.model import Advance, Assume, Block, Branch, Constant, Copy, Loop, Model, Operation, Register, Require

Definition = Constant | Operation | Copy | Branch


class Dataflow:
    def __init__(self, model: Model) -> None:
        self.definitions: dict[Register, Definition] = {}
        self.advances: dict[Register, list[Register]] = defaultdict(list)
        self.conditions: dict[int, list[Register]] = {}  # by rule: its condition, and what decides if it is tested
        self.assumptions: list[Register] = []
        self._sources: dict[Register, list[Register]] = defaultdict(list)
        self._input_count = len(model.inputs)
        for output in model.outputs:
            self._sources[output.register] = list(range(self._input_count))
        self._read(model.body, ())

    def _read(self, block: Block, controls: tuple[Register, ...]) -> None:
        for instruction in block:
            match instruction:
                case Operation(target, _, operands):
                    self._sources[target] += operands
                case Copy(target, source):
                    self._sources[target].append(source)
                case Advance(target, source):
                    self._sources[target] += (source, *controls)
                    self.advances[target].append(source)
                case Branch(target, condition, then, otherwise):
                    self._sources[target] += (condition, then.value, otherwise.value)
                    self._read(then.body + otherwise.body, (*controls, condition))
                case Require(rule, condition):
                    self.conditions[rule] = [condition, *controls]
                case Assume(condition):
                    self.assumptions.append(condition)
                case Loop(_, count, body, until):
                    self._read(body, (*controls, count) if until is None else (*controls, count, until))
            if isinstance(instruction, Definition):
                self.definitions[instruction.target] = instruction

    def upstream(self, registers: Iterable[Register]) -> set[Register]:
        """These registers and all that they depend on."""
        seen = set(registers)
        pending = list(seen)
        while pending:
            fresh = set(self._sources.get(pending.pop(), ())) - seen
            seen |= fresh
            pending += fresh
        return seen

    def inputs_of(self, *registers: Register) -> tuple[int, ...]:
        return tuple(sorted(register for register in self.upstream(registers) if register < self._input_count))

    def operation(self, register: Register) -> Operation | None:
        definition = self.definitions.get(register)
        return definition if isinstance(definition, Operation) else None

    def constant(self, register: Register) -> float | None:
        """The register's value, if it is a literal or the negative of one."""
        match self.definitions.get(register):
            case Constant(_, value):
                return float(value)
            case Operation(_, "neg", (operand,)) if isinstance(inner := self.definitions.get(operand), Constant):
                return -float(inner.value)
        return None

    def conjuncts(self, condition: Register) -> list[Register]:
        """The parts of a condition that must each hold, each once."""
        leaves, seen, pending = [], set(), [condition]
        while pending:
            if (register := pending.pop()) in seen:
                continue
            seen.add(register)
            operation = self.operation(register)
            if operation and operation.operator == "and":
                pending += reversed(operation.operands)
            else:
                leaves.append(register)
        return leaves

"""Where each instruction of a model stands."""

from bisect import bisect
from collections import defaultdict

from aporia.ir.dataflow import Dataflow, Definition
from aporia.ir.model import Advance, Block, Branch, Calls, Constant, Copy, Guard, Loop, Model, Operation, Register, walk
from aporia.source.spans import Span


class Layout:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.flow = Dataflow(model)
        self.definitions = self.flow.definitions
        self.positions: dict[Register, int] = {}
        self.blocks: dict[Register, tuple[int, ...]] = {}  # the arms and loops that it stands in
        self.advances: dict[Register, list[Advance]] = defaultdict(list)
        self.varying = set(range(len(model.inputs)))
        self.raising: set[str] = set()  # the operations that a guard follows
        self._by_span: dict[Span, list[Definition]] = defaultdict(list)
        self._changes: dict[Register, list[int]] = defaultdict(list)
        self._count = 0
        self._read(model.body, ())

    def version(self, register: Register, position: int) -> int:
        """Differs between two positions if a state may have been advanced in between."""
        return bisect(self._changes.get(register, ()), position)

    def at(self, span: Span) -> list[Definition]:
        return self._by_span.get(span, [])

    def read_by(self, register: Register) -> tuple[Register, ...]:
        return *sources(self.definitions[register]), *self.flow.advances.get(register, ())

    def operations_behind(self, register: Register, operator: str) -> list[Operation]:
        operations = map(self.flow.operation, sorted(self.flow.upstream([register])))
        return [each for each in operations if each and each.operator == operator]

    def instances(self, register: Register, scope: Calls) -> list[tuple[Register, Calls]]:
        """All that the same text computes, in other calls, passes and elements. Each comes with its scope."""
        own = self.definitions[register]
        inner = own.calls[len(scope) :]
        return [
            (each.target, each.calls[: len(each.calls) - len(inner)])
            for each in self._by_span[own.span]
            if _kind(each) == _kind(own) and each.calls[len(each.calls) - len(inner) :] == inner
        ]

    def _read(self, block: Block, around: tuple[int, ...]) -> None:
        for instruction in block:
            self._count += 1
            match instruction:
                case Branch(target, _, then, otherwise):
                    for arm in (then, otherwise):
                        self._count += 1
                        self._read(arm.body, (*around, self._count))
                    self.varying.add(target)
                case Loop(body=body):
                    # From the second pass on, the top of the body comes after its every `advance`.
                    for state in {each.target for each in walk(body) if isinstance(each, Advance)}:
                        self._changes[state].append(self._count)
                    self._read(body, (*around, self._count))
                case Advance(target):
                    self._changes[target].append(self._count)
                    self.advances[target].append(instruction)
                case Guard(value=int(value)) if operation := self.flow.operation(value):
                    self.raising.add(operation.operator)
                case Operation(target, _, operands) if not self.varying.isdisjoint(operands):
                    self.varying.add(target)
                case Copy(target, source) if source in self.varying or target in self.flow.advances:
                    self.varying.add(target)
            if isinstance(instruction, Definition):
                self.positions[instruction.target], self.blocks[instruction.target] = self._count, around
                self._by_span[instruction.span].append(instruction)


def place_in(scope: Calls, instruction: Definition | None) -> Span | None:
    """Where it is written in that scope: itself, or the call that leads to it. None if it stands outside."""
    if instruction is None or instruction.calls[: len(scope)] != scope:
        return None
    return instruction.calls[len(scope)].span if instruction.calls[len(scope) :] else instruction.span


def sources(instruction: Definition) -> tuple[Register, ...]:
    match instruction:
        case Operation(_, _, operands):
            return operands
        case Branch(_, _, then, otherwise):
            return then.value, otherwise.value
    return () if isinstance(instruction, Constant) else (instruction.source,)


def _kind(instruction: Definition) -> str:
    return instruction.operator if isinstance(instruction, Operation) else type(instruction).__name__

"""Writes A-IR, for the front ends and for the engine's rewrites of a model. For example:

build = Builder("f64")
x = build.register("m")
with build.at(span):
    is_positive = build("gt", x, build.literal(0.0))
    y = build.branch(is_positive, build.arm(lambda: build("sqrt", x)), build.arm(lambda: x))
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from aporia.ir import model as ir
from aporia.ir.formats import FORMATS
from aporia.ir.model import Block, Calls, Instruction, Register
from aporia.source.spans import NOWHERE, Span


class Builder:
    """Each instruction is appended to `block`, with the origin that `span` and `calls` hold at the time."""

    def __init__(self, precision: ir.Precision, units: Sequence[str] = ()) -> None:
        """To add to a model, pass its units: new registers then follow its own."""
        self.format = FORMATS[precision]
        self.units = list(units)
        self.span = NOWHERE
        self.calls: Calls = ()
        self.block: list[Instruction] = []
        self.preamble: list[Instruction] = []  # runs first, so it is visible everywhere
        self.depth = self.loop_depth = 0
        self._constants: dict[str, Register] = {}

    def register(self, unit: str = "") -> Register:
        """A new register. The inputs and then the outputs must be the first."""
        self.units.append(unit)
        return len(self.units) - 1

    def __call__(self, operator: str, *operands: Register, unit: str = "") -> Register:
        target = self.register(unit)
        self.block.append(ir.Operation.spelled(target, operator, operands, self.span, self.calls))
        return target

    def literal(self, value: float | bool, unit: str = "") -> Register:
        """A constant that the author wrote here."""
        self.block.append(ir.Constant(target := self.register(unit), self._stored(value), self.span, self.calls))
        return target

    def constant(self, value: float | bool) -> Register:
        """A constant that stands nowhere in the source, and is shared by all who ask for it."""
        if repr(value) not in self._constants:
            self._constants[repr(value)] = target = self.register()
            self.preamble.append(ir.Constant(target, self._stored(value), NOWHERE))
        return self._constants[repr(value)]

    def state(self, value: float | bool) -> Register:
        """A register that starts each run at this value, and may be advanced and read anywhere."""
        source, target = self.constant(value), self.register()
        self.preamble.append(ir.Copy(target, source, NOWHERE))
        return target

    def copy(self, source: Register, unit: str = "") -> Register:
        self.block.append(ir.Copy(target := self.register(unit), source, self.span, self.calls))
        return target

    def advance(self, target: Register, source: Register) -> None:
        self.block.append(ir.Advance(target, source, self.span, self.calls))

    def arm(self, write: Callable[[], Register]) -> ir.Arm:
        with self.nested() as body:
            value = write()
        return ir.Arm(tuple(body), value)

    def branch(self, condition: Register, then: ir.Arm, otherwise: ir.Arm, unit: str = "") -> Register:
        self.block.append(ir.Branch(target := self.register(unit), condition, then, otherwise, self.span, self.calls))
        return target

    def loop(
        self,
        count: Register,
        body: Sequence[Instruction],
        until: Register | None = None,
        while_: Register | None = None,
    ) -> None:
        """`body` comes from `nested`. The loop gets its index in `body` or `finish`."""
        self.block.append(ir.Loop(0, count, tuple(body), until, self.span, self.calls, while_))

    def require(self, rule: int, condition: Register) -> None:
        self.block.append(ir.Require(rule, condition, self.span, self.calls))

    def guard(self, error: int, condition: Register, value: Register | None = None) -> None:
        self.block.append(ir.Guard(error, condition, self.span, self.calls, value))

    def assume(self, condition: Register) -> None:
        self.block.append(ir.Assume(condition, self.span, self.calls))

    def watch(self, trace: int, source: Register) -> None:
        self.block.append(ir.Watch(trace, source, self.span, self.calls))

    @contextmanager
    def at(self, span: Span, calls: Calls | None = None) -> Iterator[None]:
        outer = self.span, self.calls
        self.span, self.calls = span, self.calls if calls is None else calls
        try:
            yield
        finally:
            self.span, self.calls = outer

    @contextmanager
    def nested(self, is_loop: bool = False) -> Iterator[list[Instruction]]:
        """Collects the instructions of an arm or a loop."""
        outer = self.block, self.depth, self.loop_depth
        self.block, self.depth = [], self.depth + 1
        if is_loop:
            self.loop_depth += 1
        try:
            yield self.block
        finally:
            self.block, self.depth, self.loop_depth = outer

    def rewrite(self, block: Block, write: Callable[[Instruction], object]) -> None:
        """Copies a block, at every depth. `write` appends what stands for each instruction but branches and loops."""
        for instruction in block:
            with self.at(instruction.span, instruction.calls):
                match instruction:
                    case ir.Branch(_, _, then, otherwise):
                        arms = [ir.Arm(self._rewritten(arm.body, write, False), arm.value) for arm in (then, otherwise)]
                        self.block.append(replace(instruction, then=arms[0], otherwise=arms[1]))
                    case ir.Loop():
                        body = self._rewritten(instruction.body, write, True)
                        self.block.append(replace(instruction, body=body))
                    case _:
                        write(instruction)

    def body(self) -> Block:
        return numbered((*self.preamble, *self.block))

    def finish(self, model: ir.Model, **changes: Any) -> ir.Model:
        """The model with this body and these registers in place of its own."""
        return replace(model, body=self.body(), units=tuple(self.units), **changes)

    def _rewritten(self, block: Block, write: Callable[[Instruction], object], is_loop: bool) -> Block:
        with self.nested(is_loop) as body:
            self.rewrite(block, write)
        return tuple(body)

    def _stored(self, value: float | bool) -> float | bool:
        return value if isinstance(value, bool) else self.format.round(value)


def without_guards(model: ir.Model) -> ir.Model:
    """So that a run which would raise gets to the end."""
    build = Builder(model.precision, model.units)
    build.rewrite(model.body, lambda each: None if isinstance(each, ir.Guard) else build.block.append(each))
    return build.finish(model)


def numbered(block: Block, indices: Iterator[int] | None = None) -> Block:
    """The block with its loops numbered in source order."""
    if ir.is_straight(block):
        return tuple(block)
    indices = indices or itertools.count()
    instructions = list(block)
    for at, each in enumerate(block):
        if isinstance(each, ir.Loop):
            instructions[at] = replace(each, index=next(indices), body=numbered(each.body, indices))
        elif isinstance(each, ir.Branch):
            then, otherwise = (ir.Arm(numbered(arm.body, indices), arm.value) for arm in (each.then, each.otherwise))
            instructions[at] = replace(each, then=then, otherwise=otherwise)
    return tuple(instructions)


def relocated(
    block: Sequence[Instruction],
    register: Callable[[Register], Register],
    place: Callable[[Span], Span],
    indices: Mapping[str, Sequence[int]] | None = None,
) -> Block:
    """The block with each register and span mapped, so that code built apart can take its place in a model.

    `indices` maps a field such as `rule` to the new index for each old one.
    """
    moved: list[Instruction] = []
    for each in block:
        span, calls = place(each.span), each.calls
        if calls:
            calls = tuple([ir.Call(name, place(site)) for name, site in calls])
        # Nearly all are of the first two kinds, and a keystroke may move a whole model.
        if isinstance(each, ir.Operation):
            operands = tuple(map(register, each.operands))
            moved.append(ir.Operation(register(each.target), each.operator, operands, span, calls, each.any_order))
        elif isinstance(each, ir.Constant):
            moved.append(ir.Constant(register(each.target), each.value, span, calls))
        else:
            changes: dict[str, Any] = {
                name: register(old) for name in _REGISTER_FIELDS if (old := getattr(each, name, None)) is not None
            }
            changes |= {name: new[getattr(each, name)] for name, new in (indices or {}).items() if hasattr(each, name)}
            if isinstance(each, ir.Loop):
                changes["body"] = relocated(each.body, register, place, indices)
            elif isinstance(each, ir.Branch):
                for name, arm in (("then", each.then), ("otherwise", each.otherwise)):
                    changes[name] = ir.Arm(relocated(arm.body, register, place, indices), register(arm.value))
            moved.append(replace(each, span=span, calls=calls, **changes))
    return tuple(moved)


_REGISTER_FIELDS = ("target", "source", "condition", "count", "until", "while_", "value")

"""Adds the engine's own instructions to a model."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from aporia.ir.model import Advance, Constant, Copy, Instruction, Model, Operation, Register
from aporia.source.spans import NOWHERE


class Builder:
    def __init__(self, model: Model) -> None:
        self.register_count = model.register_count
        self.float_type = np.float32 if model.precision == "f32" else np.float64
        self.preamble: list[Instruction] = []  # runs before the model, so it is visible everywhere
        self.block: list[Instruction] = []
        self.loop_depth = 0
        self.depth = 0
        self._constants: dict[str, Register] = {}

    def constant(self, value: float) -> Register:
        if repr(value) not in self._constants:
            self._constants[repr(value)] = target = self._register()
            self.preamble.append(Constant(target, float(self.float_type(value)), NOWHERE))
        return self._constants[repr(value)]

    def state(self, value: float) -> Register:
        """A register that may be advanced and read anywhere."""
        source, target = self.constant(value), self._register()
        self.preamble.append(Copy(target, source, NOWHERE))
        return target

    def copy(self, source: Register) -> Register:
        self.block.append(Copy(target := self._register(), source, NOWHERE))
        return target

    def advance(self, target: Register, source: Register) -> None:
        self.block.append(Advance(target, source, NOWHERE))

    def __call__(self, operator: str, *operands: Register) -> Register:
        self.block.append(Operation(target := self._register(), operator, operands, NOWHERE))
        return target

    @contextmanager
    def nested(self, is_loop: bool = False) -> Iterator[list[Instruction]]:
        """Collects the instructions of an arm or a loop."""
        outer, self.block = self.block, []
        self.depth += 1
        self.loop_depth += is_loop
        yield self.block
        self.block = outer
        self.depth -= 1
        self.loop_depth -= is_loop

    def _register(self) -> Register:
        self.register_count += 1
        return self.register_count - 1

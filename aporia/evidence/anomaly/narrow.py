"""The model in f32, with a gauge that tells when a run has left the narrower range of that format."""

import math
from functools import cached_property

import numpy as np

from aporia.execute.backends import build_executor
from aporia.execute.executor import Bools, Checkpoint, Executor, Floats, Runs
from aporia.ir.builder import Builder
from aporia.ir.dataflow import Dataflow
from aporia.ir.formats import F32
from aporia.ir.model import Advance, Error, Instruction, Model, Operation
from aporia.ir.operators import OPERATORS
from aporia.source.spans import NOWHERE

# A run in f32 is given up after so many times the steps of those in f64, and so many more.
_PATIENCE, _SPARE_STEPS = 4, 1000


class LowerPrecision:
    """Runs the model in f32. It is built on first use, which a model with a finding may never come to."""

    def __init__(self, model: Model, name: str, checkpoint: Checkpoint) -> None:
        self._model, self.name, self._checkpoint = model, name, checkpoint
        self._rationed: dict[int, Executor] = {}

    @cached_property
    def _executor(self) -> Executor:
        return build_executor(_in_f32(self._model), self.name, self._checkpoint)

    @cached_property
    def _caps(self) -> list[float | None]:
        """Of the loops that may stop early; None where it is no literal."""
        flow = Dataflow(self._model)
        return [flow.constant(loop.count) for loop in self._model.loops if loop.test is not None]

    def execute(self, points: Floats, trace_length: int = 0) -> Runs:
        return self._executor.execute(points, trace_length)

    def ending(self, points: Floats, steps: float) -> Bools:
        """Which runs end in about as many steps as those in f64 take. A loop's tolerance may be beyond f32."""
        ration = 2 ** math.ceil(math.log2(_PATIENCE * steps + _SPARE_STEPS))
        if all(cap is not None and cap <= ration for cap in self._caps):
            return np.ones(len(points), np.bool_)
        if ration not in self._rationed:
            self._rationed[ration] = build_executor(_rationed(self._model, ration), self.name, self._checkpoint)
        ends: Bools = self._rationed[ration].execute(points).raised != len(self._model.errors)
        return ends


def _rationed(model: Model, advances: int) -> Model:
    """In f32, and with one more error, which is raised once its loops have advanced a state so many times."""
    emit = Builder("f32", model.units)
    left = emit.state(float(min(advances, 2**F32.bits)))

    def write(instruction: Instruction) -> None:
        emit.block.append(instruction)
        if isinstance(instruction, Advance) and emit.loop_depth:
            emit.advance(left, emit("sub", left, emit.constant(1.0)))
            emit.guard(len(model.errors), emit("gt", left, emit.constant(0.0)))

    emit.rewrite(model.body, write)
    return emit.finish(model, precision="f32", errors=(*model.errors, Error("TooLong", "", NOWHERE)))


def _in_f32(model: Model) -> Model:
    """Its one gauge is 1 if some operation underflowed. That loses digits too, but says nothing of the model."""
    emit = Builder("f32", model.units)
    zero, one, tiny = (emit.constant(value) for value in (0.0, 1.0, F32.smallest_normal))
    underflowed = emit.state(0.0)

    def write(instruction: Instruction) -> None:
        emit.block.append(instruction)
        with emit.at(NOWHERE, ()):
            if isinstance(instruction, Operation) and OPERATORS[instruction.operator].may_underflow:
                is_lost = emit("lt", emit("abs", instruction.target), tiny)
                for operand in instruction.operands:
                    is_lost = emit("and", is_lost, emit("ne", operand, zero))
                emit.advance(underflowed, emit("select", is_lost, one, underflowed))

    emit.rewrite(model.body, write)
    return emit.finish(model, precision="f32", gauges=(underflowed,))

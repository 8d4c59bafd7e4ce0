"""The model in f32, with a gauge that tells when a run has left the narrower range of that format."""

from functools import cached_property

from aporia.execute.backends import build_executor
from aporia.execute.executor import Checkpoint, Executor, Floats, Runs
from aporia.ir.builder import Builder
from aporia.ir.formats import F32
from aporia.ir.model import Instruction, Model, Operation
from aporia.ir.operators import OPERATORS
from aporia.source.spans import NOWHERE


class LowerPrecision:
    """Runs the model in f32. It is built on first use, which a model with a finding may never come to."""

    def __init__(self, model: Model, name: str, checkpoint: Checkpoint) -> None:
        self._model, self.name, self._checkpoint = model, name, checkpoint

    @cached_property
    def _executor(self) -> Executor:
        return build_executor(_in_f32(self._model), self.name, self._checkpoint)

    def execute(self, points: Floats, trace_length: int = 0) -> Runs:
        return self._executor.execute(points, trace_length)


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

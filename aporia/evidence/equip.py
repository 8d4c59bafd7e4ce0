"""Equips an observer for one model."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import cast

from aporia.evidence.instrument import instrument
from aporia.evidence.judges import Judges
from aporia.evidence.ledger import Instruments, Ledger
from aporia.evidence.observer import Observer
from aporia.execute.backends import Backend, build_executor, choose_executor
from aporia.execute.enclosure.encloser import Enclosure
from aporia.execute.enclosure.vetting import why_unprovable
from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Checkpoint, Executor, Floats, Runs, keep_going
from aporia.execute.external.twin import Twinned
from aporia.execute.floats.batch import BatchExecutor
from aporia.execute.floats.scalar import ScalarExecutor
from aporia.ir.builder import Builder
from aporia.ir.formats import F32
from aporia.ir.model import Instruction, Model, Operation
from aporia.ir.operators import OPERATORS
from aporia.outside.answers import Simulator
from aporia.source.spans import NOWHERE

# Makes the executor of a model with `output`s from the one that runs its `let`s and rules.
Outside = Callable[[Executor], Executor]


def equip(
    model: Model,
    budget: int,
    *,
    backend: str = "batch",
    device: str = "",
    rounds: int = 1,
    prove: bool = False,
    muted: Collection[str] = (),
    outside: Outside | None = None,
    twin: Simulator | None = None,
    checkpoint: Checkpoint = keep_going,
) -> Observer:
    """An observer with every instrument that the model allows, expecting to spend its budget over `rounds`."""
    instrumented, lanes = instrument(model), max(budget // rounds, 1)
    executor = choose_executor(
        instrumented.model, cast(Backend, backend), lanes=lanes, rounds=rounds, checkpoint=checkpoint, device=device
    )
    prove = prove and not why_unprovable(model) and getattr(executor, "is_provable", True)
    if outside and twin:
        twinned = Twinned(model, outside(executor), twin, instrumented.estimates, checkpoint)
        instruments = Instruments(twinned, twinned, checkpoint=checkpoint)
    elif outside:
        instruments = Instruments(outside(executor), checkpoint=checkpoint)
    else:
        host = "batch" if executor.name == "opencl" else executor.name
        instruments = Instruments(
            executor,
            ExactReference(model, executor.name, checkpoint),
            LowerPrecision(model, host, checkpoint) if model.precision == "f64" else None,
            (BatchExecutor if executor.name == "scalar" else ScalarExecutor)(model, checkpoint),
            Enclosure(model, checkpoint) if prove and "physical" not in muted else None,
            checkpoint,
        )
    return Observer(Judges(model, instrumented, muted), Ledger(instruments, budget))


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

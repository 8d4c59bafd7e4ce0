"""Equips an observer for one model."""

from collections.abc import Callable, Collection, Sequence
from typing import cast

from aporia.evidence.anomaly.narrow import LowerPrecision
from aporia.evidence.instrument import instrument
from aporia.evidence.judges import Judges
from aporia.evidence.ledger import Instruments, Ledger
from aporia.evidence.observer import Observer
from aporia.execute.backends import Backend, choose_executor
from aporia.execute.enclosure.encloser import Enclosure
from aporia.execute.enclosure.vetting import why_unprovable
from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Checkpoint, Executor, keep_going
from aporia.execute.external.around import AroundReference
from aporia.execute.external.twin import Twinned
from aporia.execute.floats.batch import BatchExecutor
from aporia.execute.floats.scalar import ScalarExecutor
from aporia.ir.model import Model
from aporia.outside.answers import Simulator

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
    follows_margins: bool = True,
    muted: Collection[str] = (),
    outside: Outside | None = None,
    twin: Simulator | None = None,
    around: Sequence[int] = (),
    checkpoint: Checkpoint = keep_going,
) -> Observer:
    """An observer with every instrument that the model allows, expecting to spend its budget over `rounds`."""
    instrumented, lanes = instrument(model, ranks=follows_margins), max(budget // rounds, 1)
    executor = choose_executor(
        instrumented.model, cast(Backend, backend), lanes=lanes, rounds=rounds, checkpoint=checkpoint, device=device
    )
    prove = prove and not why_unprovable(model) and getattr(executor, "is_provable", True)
    if outside and twin:
        twinned = Twinned(model, outside(executor), twin, instrumented.estimates, checkpoint)
        instruments = Instruments(twinned, twinned, checkpoint=checkpoint)
    elif outside and around:
        reference = AroundReference(model, around, executor, outside, checkpoint)
        instruments = Instruments(reference.executor, reference, checkpoint=checkpoint)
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

"""Starts outside code, here or on each worker, and joins it to a model."""

import contextlib
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from aporia.analysis.outside.shares import evaluate_share, local_simulator, release
from aporia.evidence.equip import Outside
from aporia.execute.backends import build_executor
from aporia.execute.executor import Checkpoint, Executor
from aporia.execute.external.executor import ExternalExecutor
from aporia.frontends.real import RealFunction
from aporia.ir.dataflow import Dataflow
from aporia.ir.model import Assume, Instruction, Model
from aporia.outside.answers import Answer, ProgramFailed, Row, Signature
from aporia.outside.code import Program
from aporia.workers.pool import RemoteWorkers, Workers, WorkersFailed

# Points differ in cost, so each worker gets several small shares rather than one large one.
SHARES_PER_WORKER = 4


@contextlib.contextmanager
def joined(
    model: Model, code: Program | RealFunction, workers: Workers | None, checkpoint: Checkpoint
) -> Iterator[Outside]:
    """The code starts when it is first asked, and ends with the block. Leaving it may raise `ProgramFailed`."""
    names = Signature(tuple(spec.name for spec in model.inputs), tuple(output.name for output in model.outputs))
    simulator = _Spread(code, names, workers) if isinstance(workers, RemoteWorkers) else local_simulator(code, names)

    def join(inner: Executor) -> Executor:
        screening = _input_assumptions(model)
        screen = build_executor(screening, inner.name, checkpoint) if screening.body else None
        return ExternalExecutor(model, inner, screen, simulator, checkpoint)

    try:
        yield join
    except BaseException:
        with contextlib.suppress(ProgramFailed):  # the first cause is the one to tell
            simulator.close()
        raise
    if simulator is not code:  # a function goes on, to confirm findings or to be run again
        simulator.close()


def _input_assumptions(model: Model) -> Model:
    """The model up to the last assumption that reads no output, without those that do."""
    flow, outputs = Dataflow(model), {output.register for output in model.outputs}
    body: list[Instruction] = []
    end = 0
    for instruction in model.body:
        if not isinstance(instruction, Assume):
            body.append(instruction)
            continue
        for part in flow.conjuncts(instruction.condition):
            if not flow.upstream([part]) & outputs:
                body.append(replace(instruction, condition=part))
                end = len(body)
    return replace(model, body=tuple(body[:end]), variables=(), results=(), relations=())


class _Spread:
    """Shares each batch among the workers. Each keeps its own simulator running between batches."""

    def __init__(self, code: Program | RealFunction, names: Signature, workers: Workers) -> None:
        self._key = uuid.uuid4().hex
        self._work = partial(evaluate_share, self._key, code, names)
        self._workers = workers
        self._shares = 1 if not isinstance(code, Program) and code.vectorised else SHARES_PER_WORKER

    def evaluate(self, rows: Sequence[Row], checkpoint: Checkpoint) -> list[Answer]:
        try:
            count = min(len(rows), self._shares * self._workers.size)
            shares = [rows[index * len(rows) // count : (index + 1) * len(rows) // count] for index in range(count)]
            return [answer for answers in self._workers.map(self._work, shares, checkpoint) for answer in answers]
        except WorkersFailed as error:
            raise ProgramFailed(str(error)) from None

    def close(self) -> None:
        if failures := list(filter(None, self._workers.everywhere(partial(release, self._key)))):
            raise ProgramFailed(failures[0])

"""Chooses what runs a model."""

from typing import Literal

from aporia.execute.batch import BatchExecutor
from aporia.execute.executor import Checkpoint, Executor, keep_going
from aporia.execute.scalar import ScalarExecutor
from aporia.ir.model import Model

Backend = Literal["auto", "scalar", "batch", "native"]


class BackendUnavailable(Exception):
    """The back end that was asked for by name cannot run here. The message says why."""


def choose_executor(
    model: Model, backend: Backend, *, lanes: int, rounds: int, checkpoint: Checkpoint = keep_going
) -> Executor:
    if backend == "native":
        raise BackendUnavailable("the native back end is not available")
    return ScalarExecutor(model, checkpoint) if backend == "scalar" else BatchExecutor(model, checkpoint)

"""The seam between a campaign and whatever runs the model."""

import os
from collections.abc import Callable
from enum import IntFlag
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from aporia.records import record

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


class Flag(IntFlag):
    EXCLUDED = 1  # an `assume` failed; nothing else about the run may be judged
    NON_FINITE = 2  # some result is NaN or infinite
    RULE_BROKEN = 4
    UNCONVERGED = 8
    STEP_LIMIT = 16  # the run was cut short; its results are NaN and it carries no NON_FINITE
    RAISED = 32  # by a guard or by outside code; likewise


class BackendUnavailable(Exception):
    """The back end that was asked for cannot run here. The message says why."""


class Cancelled(Exception):
    """Raised by a `Checkpoint` to abandon the work in hand."""


# Long work calls this at least every 50 ms.
Checkpoint = Callable[[], None]


def keep_going() -> None:
    """The checkpoint that never cancels."""


@record
class Runs:
    """What a batch of executions left behind. The first index of every array is the point."""

    results: Floats  # [point, result], widened exactly from f32
    gauges: Floats  # [point, gauge]
    flags: Ints
    steps: Ints  # instructions executed, apart from those at `NOWHERE`
    broken_at: Ints  # [point, rule]: 0 if it held, else which test of it failed first, from 1
    unconverged: Bools  # [point, loop]: an `until` loop reached its cap, on any entry
    passes: Ints  # [point, loop]: the most passes on any one entry
    traces: Floats  # [point, trace, position]: the first `trace_length` values, then NaN
    trace_lengths: Ints  # [point, trace]: how many values were watched, kept or not
    raised: Ints  # index into `Model.errors`, or -1 if no guard failed
    errors: tuple[str, ...] = ()  # what each point raised, or ""; may be empty if none did


class Executor(Protocol):
    """Runs one model, which its constructor takes along with a `Checkpoint`."""

    @property
    def name(self) -> str: ...

    def execute(self, points: Floats, trace_length: int = 0) -> Runs:
        """Run each row: the inputs in declared order, then the outputs unless the executor supplies them."""
        ...


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

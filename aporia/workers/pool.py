"""The one seam for parallel work: in this process, on `--jobs N` local processes, or on a Dask `--scheduler`.

    with open_workers(jobs, scheduler) as workers:
        for row in workers.map(run_trial, trials):
            ...

Work must be picklable and safe to repeat: what a killed worker had in hand is done again by another.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from aporia.execute.executor import Cancelled, Checkpoint, keep_going

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")
R = TypeVar("R")

_POLL_SECONDS = 0.04


class WorkersFailed(Exception):
    """The workers cannot finish the work. The message is for the user."""


class Workers:
    """Does the work in this process."""

    @property
    def size(self) -> int:
        """How many pieces of work can run at once."""
        return 1

    def map(
        self, function: Callable[[T], R], items: Iterable[T], checkpoint: Checkpoint = keep_going, grace: float = 0
    ) -> Iterator[R]:
        """Each result, in order. Raises what `function` raised, or `WorkersFailed`.

        If the checkpoint cancels, work in hand has `grace` seconds to hand in a result before that is raised.
        """
        for item in items:
            checkpoint()
            yield function(item)

    def everywhere(self, function: Callable[[], R]) -> list[R]:
        """Call it in each process that may have done work and is still alive, to tidy up there."""
        return [function()]

    def close(self) -> None:
        """End what was started, finished or not."""


class RemoteWorkers(Workers):
    """Does the work in other processes."""

    def map(
        self, function: Callable[[T], R], items: Iterable[T], checkpoint: Checkpoint = keep_going, grace: float = 0
    ) -> Iterator[R]:
        from concurrent.futures import wait  # it loads `logging`, which a command with no workers does not need

        pending = [self._submit(function, item) for item in items][::-1]
        try:
            while pending:
                try:
                    checkpoint()
                except Cancelled:
                    self._abandon(pending)
                    deadline = time.monotonic() + grace
                    while pending and _has_result(pending[-1], deadline - time.monotonic()):
                        yield pending.pop().result()
                    raise
                if wait(pending[-1:], _POLL_SECONDS).done:
                    yield self._result(pending.pop())
        finally:
            if pending:
                self._abandon(pending)

    def _submit(self, function: Callable[[T], R], item: T) -> "Future[R]":
        raise NotImplementedError

    def _result(self, future: "Future[R]") -> R:
        return future.result()

    def _abandon(self, pending: "list[Future[Any]]") -> None:
        for future in pending:
            future.cancel()


def _has_result(future: "Future[Any]", seconds: float) -> bool:
    from concurrent.futures import CancelledError

    try:
        return future.exception(max(seconds, 0)) is None
    except (CancelledError, TimeoutError):
        return False

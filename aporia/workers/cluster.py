"""Workers on a Dask cluster, which itself repeats the work of a worker that dies."""

import contextlib
import logging
from collections.abc import Callable
from concurrent import futures
from typing import Any, TypeVar

import distributed

from aporia.errors import SettingsError
from aporia.workers.pool import RemoteWorkers, WorkersFailed

T = TypeVar("T")
R = TypeVar("R")

# A scheduler that is up answers in far less.
CONNECT_SECONDS = 5


class DaskWorkers(RemoteWorkers):
    def __init__(self, address: str) -> None:
        if not address.strip():
            # Dask would start a cluster of its own.
            raise SettingsError("the scheduler's address is empty")
        # It logs a traceback, as information, when the scheduler goes; that loss gets a message of its own.
        logging.getLogger("distributed.batched").setLevel(logging.WARNING)
        client: Any = distributed.Client
        try:
            self._client = client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise SettingsError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        if not self._client.nthreads():
            logging.getLogger("aporia").warning(
                "the scheduler at %s has no workers yet; work will wait for one", address
            )

    @property
    def size(self) -> int:
        try:
            return max(int(sum(self._client.nthreads().values())), 1)
        except (OSError, RuntimeError) as error:
            raise _lost(error) from None

    def everywhere(self, function: Callable[[], R]) -> list[R]:
        with contextlib.suppress(OSError, RuntimeError):  # without a scheduler, no worker can be reached
            if self._client.status == "running":
                return list(self._client.run(function, on_error="ignore").values())
        return []

    def close(self) -> None:
        # Closing a client that is trying to reconnect logs a traceback, and the loss has been reported.
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        try:
            self._client.close()
        finally:
            log.disabled = was_disabled

    def _submit(self, function: Callable[[T], R], item: T) -> futures.Future[R]:
        if self._client.status != "running":
            raise _lost("the connection closed")
        # Dask would search an argument for tasks and keys, and rebuild it.
        return _as_standard_future(self._client.submit(lambda: function(item), pure=False))

    def _result(self, future: futures.Future[R]) -> R:
        try:
            return future.result()
        except distributed.KilledWorker:
            raise WorkersFailed("several workers in a row died on the same work") from None
        except futures.CancelledError as error:
            raise _lost(error) from None
        except ImportError as error:
            raise WorkersFailed(f"a worker lacks what the work needs: {error}") from None


def _as_standard_future(task: Any) -> futures.Future[Any]:
    """Dask's own executor does this too, but fails if a worker dies after a task has ended and before it is fetched."""
    future: futures.Future[Any] = futures.Future()

    def fetch(_: object) -> None:
        with contextlib.suppress(futures.InvalidStateError):  # it was cancelled meanwhile
            try:
                result = task.result()  # waits for a lost result to be computed again
            except BaseException as error:
                future.set_exception(error)
            else:
                future.set_result(result)

    future.add_done_callback(lambda _: task.cancel() if future.cancelled() and not task.cancelled() else None)
    task.add_done_callback(fetch)
    return future


def _lost(cause: object) -> WorkersFailed:
    return WorkersFailed(f"the Dask scheduler was lost ({str(cause) or 'it cancelled the work'})")

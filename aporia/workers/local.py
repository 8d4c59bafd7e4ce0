"""Workers on this machine. Each is a `WorkerProcess`, and a thread waits on each piece of work in hand."""

import contextlib
import pickle
import threading
from collections.abc import Callable
from concurrent import futures
from functools import partial
from typing import Any, TypeVar

import cloudpickle  # type: ignore[import-untyped]

from aporia.execute.executor import Cancelled
from aporia.outside.answers import ProgramFailed
from aporia.workers.pool import RemoteWorkers, WorkersFailed
from aporia.workers.process import WorkerDied, WorkerProcess

T = TypeVar("T")
R = TypeVar("R")

# Work that has cost this many workers their lives is what kills them.
ATTEMPTS = 3
# How long work that was abandoned has to notice, before its worker is killed rather than tidied.
_SETTLE_SECONDS = 1.0


class LocalWorkers(RemoteWorkers):
    def __init__(self, count: int) -> None:
        self._count = count
        self._threads = futures.ThreadPoolExecutor(count, "aporia-worker")
        self._lock = threading.Lock()
        self._idle: list[WorkerProcess] = []
        self._busy: dict[WorkerProcess, threading.Event] = {}  # with what marks its work abandoned
        self._in_hand: dict[futures.Future[Any], threading.Event] = {}  # likewise
        self._is_closed = False
        # Started now, they are up by the time there is work. If one cannot be, the first work reports it.
        with contextlib.suppress(ProgramFailed):
            self._idle.extend(WorkerProcess() for _ in range(count))

    @property
    def size(self) -> int:
        return self._count

    def everywhere(self, function: Callable[[], R]) -> list[R]:
        futures.wait(list(self._in_hand), _SETTLE_SECONDS)
        with self._lock:
            idle = list(self._idle)
        work = cloudpickle.dumps(function)
        for process in idle:
            process.submit(work)
        results = []
        for process in idle:
            with contextlib.suppress(Exception):
                results.append(process.result())
        return results

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for process in (*self._idle, *self._busy):
                process.kill()
        self._threads.shutdown(cancel_futures=True)

    def _submit(self, function: Callable[[T], R], item: T) -> futures.Future[R]:
        try:
            work = cloudpickle.dumps(partial(function, item))
        except (pickle.PicklingError, TypeError) as error:
            raise WorkersFailed(f"the work cannot be sent to another process: {error}") from None
        abandoned = threading.Event()
        future = self._threads.submit(self._tend, work, abandoned)
        self._in_hand[future] = abandoned
        future.add_done_callback(self._in_hand.pop)
        return future

    def _abandon(self, pending: list[futures.Future[Any]]) -> None:
        super()._abandon(pending)
        with self._lock:
            for abandoned in filter(None, map(self._in_hand.get, pending)):
                abandoned.set()
            for process, abandoned in self._busy.items():
                if abandoned.is_set():
                    process.submit(None)

    def _tend(self, work: bytes, abandoned: threading.Event) -> Any:
        for attempt in range(ATTEMPTS):
            with self._lock:
                if self._is_closed or abandoned.is_set():
                    raise Cancelled
                # Whatever killed one worker may have killed the idle ones, so a second attempt gets a new one.
                process = self._idle.pop() if self._idle and not attempt else _start()
                self._busy[process] = abandoned
                process.submit(work)
            try:
                return process.result()
            except WorkerDied as death:
                how = death.args[0]
            finally:
                with self._lock:
                    del self._busy[process]
                    if process.is_alive:
                        self._idle.append(process)
        raise WorkersFailed(f"{ATTEMPTS} workers in a row died on the same work, the last {how}")


def _start() -> WorkerProcess:
    try:
        return WorkerProcess()
    except ProgramFailed as error:
        raise WorkersFailed(f"a worker {error}") from None

"""Workers on this machine. Each is a `local_child` process, and a thread waits on each piece of work in hand."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent import futures
from functools import partial
from typing import Any, TypeVar

import cloudpickle  # type: ignore[import-untyped]

from aporia.execute.executor import Cancelled
from aporia.workers.children import kill_family
from aporia.workers.pool import RemoteWorkers, WorkersFailed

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
        self._idle: list[_Process] = []
        self._busy: dict[_Process, threading.Event] = {}  # with what marks its work abandoned
        self._in_hand: dict[futures.Future[Any], threading.Event] = {}  # likewise
        self._is_closed = False
        # Started now, they are up by the time there is work. If one cannot be, the first work reports it.
        with contextlib.suppress(WorkersFailed):
            self._idle.extend(_Process() for _ in range(count))

    @property
    def size(self) -> int:
        return self._count

    def everywhere(self, function: Callable[[], R]) -> list[R]:
        futures.wait(list(self._in_hand), _SETTLE_SECONDS)
        with self._lock:
            idle = list(self._idle)
        work = cloudpickle.dumps(function)
        for process in idle:
            process.send(work)
        answers = filter(None, [process.receive() for process in idle])
        return [result for error, result in answers if error is None]

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for process in (*self._idle, *self._busy):
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._idle:
            process.reap()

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
                    process.send(None)

    def _tend(self, work: bytes, abandoned: threading.Event) -> Any:
        for attempt in range(ATTEMPTS):
            with self._lock:
                if self._is_closed or abandoned.is_set():
                    raise Cancelled
                # Whatever killed one worker may have killed the idle ones, so a second attempt gets a new one.
                process = self._idle.pop() if self._idle and not attempt else _Process()
                self._busy[process] = abandoned
                process.send(work)
            answer = process.receive()
            with self._lock:
                del self._busy[process]
                if answer:
                    self._idle.append(process)
                    error, result = answer
                    if error:
                        raise error
                    return result
            status = process.reap()
        raise WorkersFailed(f"{ATTEMPTS} workers in a row died on the same work, the last with status {status}")


class _Process:
    def __init__(self) -> None:
        # It imports what this process can. In a session of its own, it leaves Ctrl-C to this process.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(os.path.realpath(entry) for entry in sys.path)}
        command = [sys.executable, "-P", "-c", "from aporia.workers.local_child import main; main()"]
        try:
            self._child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
            )
        except OSError as error:
            raise WorkersFailed(f"cannot start a worker: {error.strerror}") from None

    def send(self, message: bytes | None) -> None:
        assert self._child.stdin
        with contextlib.suppress(OSError):  # it has died, which `receive` reports
            pickle.dump(message, self._child.stdin)
            self._child.stdin.flush()

    def receive(self) -> Any:
        """What the work raised and what it returned, or None if the worker has died."""
        assert self._child.stdout
        with contextlib.suppress(EOFError, pickle.UnpicklingError, OSError):
            return pickle.load(self._child.stdout)

    def kill(self) -> None:
        if self._child.poll() is None:
            kill_family(self._child.pid)

    def reap(self) -> int:
        with contextlib.suppress(OSError), self._child:
            pass
        return self._child.wait()

"""Workers on this machine. Each is a `worker_child` process, tended by one thread."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent import futures
from functools import partial
from typing import Any, TypeVar

import cloudpickle

from aporia.analysis.jobs import Context, JobError
from aporia.analysis.worker_child import kill_family
from aporia.analysis.workers import CHECKPOINT, RemoteWorkers, WorkersFailed
from aporia.execute.executor import Cancelled

T = TypeVar("T")
R = TypeVar("R")

# Work that has cost this many workers their lives is what kills them.
ATTEMPTS = 3
# How long work that was abandoned has to notice, before the workers are tidied without it.
_SETTLE_SECONDS = 1.0


class LocalWorkers(RemoteWorkers):
    def __init__(self, count: int) -> None:
        self._count = count
        self._threads = futures.ThreadPoolExecutor(count, "aporia-worker")
        self._lock = threading.Lock()
        self._processes: dict[int, _Process] = {}  # by the thread that tends it
        self._in_hand: dict[futures.Future[Any], threading.Event] = {}  # with what marks it abandoned
        self._is_closed = False

    @property
    def size(self) -> int:
        return self._count

    def everywhere(self, function: Callable[[], R]) -> list[R]:
        if futures.wait(list(self._in_hand), _SETTLE_SECONDS).not_done:
            self._kill()
        futures.wait(list(self._in_hand))
        work = cloudpickle.dumps(partial(_work, function))
        for process in self._processes.values():
            process.send(work)
        answers = [process.receive() for process in self._processes.values()]
        return [answer[1][1] for answer in answers if answer and answer[0] == "result"]

    def close(self) -> None:
        self._is_closed = True
        self._kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes.values():
            process.reap()

    def _submit(self, function: Callable[[T], R], item: T) -> futures.Future[R]:
        try:
            work = cloudpickle.dumps(partial(_work, partial(function, item)))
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
            for process in self._processes.values():
                if process.abandoned.is_set():
                    process.send(None)

    def _tend(self, work: bytes, abandoned: threading.Event) -> Any:
        thread, status = threading.get_ident(), 0
        for _ in range(ATTEMPTS):
            with self._lock:
                if self._is_closed or abandoned.is_set():
                    raise Cancelled
                process = self._processes[thread] = self._processes.get(thread) or _Process()
                process.abandoned = threading.Event()
            # A new process takes a moment to start reading, which must not hold up the other threads.
            process.send(work)
            with self._lock:
                process.abandoned = abandoned
                if abandoned.is_set():
                    process.send(None)
            match process.receive():
                case "result", (None, result):
                    return result
                case "result", (error, _):
                    raise error
                case _, JobError() as error:
                    raise WorkersFailed(f"a worker could not take up its work: {error}")
            with self._lock:
                status = self._processes.pop(thread).reap()
        raise WorkersFailed(f"{ATTEMPTS} workers in a row died on the same work, the last with status {status}")

    def _kill(self) -> None:
        with self._lock:
            for process in self._processes.values():
                process.kill()


class _Process:
    def __init__(self) -> None:
        self.abandoned = threading.Event()
        # It imports what this process can. In a session of its own, it leaves Ctrl-C to this process.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(os.path.realpath(entry) for entry in sys.path)}
        command = [sys.executable, "-P", "-m", "aporia.analysis.worker_child"]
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
        """None if it has died."""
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


def _work(call: Callable[[], Any], context: Context) -> tuple[Exception | None, Any]:
    CHECKPOINT.set(context.checkpoint)
    try:
        return None, call()
    except Exception as error:
        error.add_note(traceback.format_exc())
        return error, None

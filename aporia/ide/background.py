"""A warm child process that does slow work for an asyncio front end. Importing this loads no NumPy.

    worker = Worker()
    worker.warm()
    job = worker.submit(jobs.Campaign(text, path, settings), on_progress=show)
    report = await job.result()  # job.cancel() ends the wait within 200 ms
    worker.close()

Jobs run one at a time, in order. The child ends with its standard input, so it cannot outlive its parent.
"""

import asyncio
import contextlib
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import IO, Any, Generic, TypeVar

from aporia.ide.jobs import Context, JobCancelled, JobError, warm_up
from aporia.workers.children import kill_family

T = TypeVar("T")

# How long a cancelled job has to hand in what it has got, before its caller is released without it.
ANSWER_GRACE_SECONDS = 0.15
# How long it has to notice, before the process is replaced. Compiling a long model has no checkpoint, and fits in this.
KILL_GRACE_SECONDS = 3.0


class WorkerCrashed(JobError):
    """The process died during the job. The next job gets a new one."""


class Job(Generic[T]):
    """A piece of work that is waiting or running."""

    def __init__(self, work: Callable[[Context], T], on_progress: Callable[[Any], None] | None) -> None:
        self._work = work
        self._on_progress = on_progress
        self._outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        # Nobody has to wait for a job, so an error that is never asked for is not logged as lost.
        self._outcome.add_done_callback(lambda outcome: outcome.cancelled() or outcome.exception())
        self._interrupt: Callable[[], None] | None = None  # set while it runs

    @property
    def is_over(self) -> bool:
        return self._outcome.done()

    async def result(self) -> T:
        """Raises `JobError`, or `JobCancelled` if it was cancelled and had no answer in time."""
        try:
            return await self.watch()
        except asyncio.CancelledError:
            self.cancel()
            raise

    async def watch(self) -> T:
        """Like `result`, but the job goes on if the waiting task is cancelled."""
        return await asyncio.shield(self._outcome)

    def cancel(self) -> None:
        if self._interrupt is None:
            self._fail(JobCancelled())
        else:
            self._interrupt()
            asyncio.get_running_loop().call_later(ANSWER_GRACE_SECONDS, self._fail, JobCancelled())

    def _fail(self, error: Exception) -> None:
        if not self._outcome.done():
            self._outcome.set_exception(error)


class Worker:
    def __init__(self) -> None:
        self._child: _Child | None = None
        self._turn = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False

    @property
    def pid(self) -> int | None:
        return self._child.process.pid if self._child else None

    def warm(self) -> None:
        """Start the process and load the engine in it, so that the first job does not wait for that."""
        if self._child is None and not self._tasks:
            self.submit(warm_up)

    def submit(self, work: Callable[[Context], T], on_progress: Callable[[Any], None] | None = None) -> Job[T]:
        """Queue something picklable, such as those in `jobs`. `on_progress` is called on the event loop."""
        job = Job(work, on_progress)
        task = asyncio.create_task(self._serve(job))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return job

    def close(self) -> None:
        """End the process and whatever it started. Unfinished jobs are cancelled."""
        self._closed = True
        if self._child:
            self._child.kill()
            self._child = None

    async def _serve(self, job: Job[Any]) -> None:
        async with self._turn:
            try:
                if not job.is_over and not self._closed:
                    await self._run(job)
            except Exception as error:  # such as no process to be had, or a fault in `on_progress`
                job._fail(JobError(str(error)))
                if self._child:
                    self._child.kill()
            finally:
                job._interrupt = None
                job._fail(JobCancelled())

    async def _run(self, job: Job[Any]) -> None:
        if self._child is None or self._child.process.poll() is not None:
            self._child = _Child()
        child = self._child
        child.start(job._work)
        job._interrupt = child.interrupt
        kind, value = await child.messages.get()
        while kind == "progress":
            if job._on_progress and not job.is_over:
                job._on_progress(value)
            kind, value = await child.messages.get()
        child.reprieve()
        if kind == "ended":
            self._child = None
            if not child.killed:
                job._fail(WorkerCrashed(value))
            if job._work is not warm_up:
                self.submit(warm_up)
        elif kind == "error":
            job._fail(value)
        elif not job.is_over:
            job._outcome.set_result(value)


class _Child:
    """One process, and the thread that listens to it."""

    def __init__(self) -> None:
        self.messages: asyncio.Queue[tuple[str, Any]] = asyncio.Queue()
        self.killed = False
        self._loop = asyncio.get_running_loop()
        self._deadline: asyncio.TimerHandle | None = None
        # Anything that it prints would tear a dashboard's screen. The listener closes the file.
        log = tempfile.TemporaryFile()  # noqa: SIM115
        # -P keeps the current folder off the import path: opening a folder must not run its numpy.py.
        command = [sys.executable, "-P", "-m", "aporia.ide.background_child"]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, start_new_session=True
        )
        threading.Thread(target=self._listen, args=(log,), name="aporia-worker", daemon=True).start()

    def start(self, work: Callable[[Context], Any]) -> None:
        # Pickled twice, so that the child's listening thread need import nothing to pass it on.
        self._send(pickle.dumps(work))

    def interrupt(self) -> None:
        if self._deadline is None:
            self._send(None)
            self._deadline = self._loop.call_later(KILL_GRACE_SECONDS, self.kill)

    def reprieve(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None

    def kill(self) -> None:
        self.killed = True
        if self.process.poll() is None:
            kill_family(self.process.pid)
            self.process.wait()

    def _send(self, message: bytes | None) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError, ValueError):  # it has died, which the listener reports
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()

    def _listen(self, log: IO[bytes]) -> None:
        assert self.process.stdout
        with contextlib.suppress(RuntimeError, OSError), log:  # the event loop may have closed first
            with contextlib.suppress(EOFError, pickle.UnpicklingError, OSError), self.process:
                while True:
                    self._loop.call_soon_threadsafe(self.messages.put_nowait, pickle.load(self.process.stdout))
            log.seek(max(0, log.seek(0, 2) - 300))
            last_words = log.read().decode(errors="replace").strip().splitlines()[-1:]
            cause = ": ".join([f"the worker process ended with status {self.process.wait()}", *last_words])
            self._loop.call_soon_threadsafe(self.messages.put_nowait, ("ended", cause))

"""A warm child process that does slow work for an asyncio front end. Importing this loads no NumPy.

    worker = Worker(jobs.warm_up)
    worker.warm()
    job = worker.submit(jobs.CampaignJob(sources, choices), on_progress=show)
    report = await job.result()  # job.cancel() ends the wait within 200 ms
    worker.close()

Jobs run one at a time, in order.
"""

import asyncio
import pickle
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

from aporia.workers.children import Context, current_context
from aporia.workers.process import WorkerDied, WorkerProcess

T = TypeVar("T")

# How long a cancelled job has to hand in what it has got, before its caller is released without it.
ANSWER_GRACE_SECONDS = 0.15
# How long it has to notice, before the process is replaced. Compiling a long model has no checkpoint, and fits in this.
KILL_GRACE_SECONDS = 3.0


class JobError(Exception):
    """A job failed. The message is for the user."""


class JobCancelled(JobError):
    """A job was cancelled before it had an answer."""


class WorkerCrashed(JobError):
    """The process died during the job. The next job gets a new one."""


class Job(Generic[T]):
    """A piece of work that is waiting or running."""

    def __init__(self, work: Callable[[Context], T], on_progress: Callable[[Any], None] | None) -> None:
        self._work = work
        self.on_progress = on_progress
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

    def _show(self, progress: Any) -> None:
        if self.on_progress and not self.is_over:
            self.on_progress(progress)

    def _fail(self, error: Exception) -> None:
        if not self._outcome.done():
            self._outcome.set_exception(error)


class Worker:
    def __init__(self, warm_up: Callable[[Context], None] | None = None) -> None:
        """`warm_up` loads in a new process what jobs will need."""
        self._warm_up = warm_up
        self._child: WorkerProcess | None = None
        self._turn = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    def warm(self) -> None:
        """Start the process and load the engine in it, so that the first job does not wait for that."""
        if self._warm_up and self._child is None and not self._tasks:
            self.submit(self._warm_up)

    def submit(self, work: Callable[[Context], T], on_progress: Callable[[Any], None] | None = None) -> Job[T]:
        """Queue something picklable, such as those in `ide.jobs`. `on_progress` is called on the event loop."""
        job = Job(work, on_progress)
        task = asyncio.create_task(self._serve(job))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return job

    def close(self) -> None:
        """End the process and whatever it started. Unfinished jobs are cancelled."""
        self._closed = True
        self._kill()

    def _kill(self) -> None:
        child, self._child = self._child, None
        if child:
            child.kill()

    async def _serve(self, job: Job[Any]) -> None:
        async with self._turn:
            try:
                if not job.is_over and not self._closed:
                    await self._run(job)
            except JobError as error:
                job._fail(error)
            except Exception as error:  # such as no process to be had
                job._fail(JobError(str(error)))
                self._kill()
            except asyncio.CancelledError:  # the event loop is closing, and would wait for the job
                self._kill()
                raise
            finally:
                job._interrupt = None
                job._fail(JobCancelled())

    async def _run(self, job: Job[Any]) -> None:
        if self._child is None or not self._child.is_alive:
            self._kill()
            self._child = WorkerProcess(is_quiet=True)
        child, loop = self._child, asyncio.get_running_loop()
        deadlines: list[asyncio.TimerHandle] = []

        def interrupt() -> None:
            child.submit(None)
            deadlines.append(loop.call_later(KILL_GRACE_SECONDS, self._kill))

        child.submit(pickle.dumps(partial(_perform, job._work)))
        job._interrupt = interrupt
        try:
            result = await asyncio.to_thread(child.result, lambda sent: loop.call_soon_threadsafe(job._show, sent))
            if not job.is_over:
                job._outcome.set_result(result)
        except WorkerDied as death:
            if self._child is child:  # it was not killed from here
                job._fail(WorkerCrashed(f"the worker process ended: it {death}"))
            self._child = None
            if self._warm_up and job._work is not self._warm_up:
                self.submit(self._warm_up)
        finally:
            for deadline in deadlines:
                deadline.cancel()


def _perform(work: Callable[[Context], T]) -> T:
    """In the child."""
    context = current_context()
    try:
        return work(context)
    except JobError:
        raise
    except Exception as error:
        if context.cancelled.is_set():
            raise JobCancelled from None
        raise JobError(f"internal error: {type(error).__name__}: {error}") from error

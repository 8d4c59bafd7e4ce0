import asyncio
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from aporia.ide.jobs import Progress
from aporia.workers.background import JobCancelled, JobError, Worker, WorkerCrashed
from tests.server import worker_jobs

ROOT = Path(__file__).parents[2]


@pytest.fixture
async def worker(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    worker = Worker()
    yield worker
    worker.close()


async def start(worker, work):
    """The job, once it is running, and its first progress."""
    progress = asyncio.Queue()
    job = worker.submit(work, progress.put_nowait)
    return job, await progress.get()


async def ended(pid):
    async with asyncio.timeout(30):
        while psutil.pid_exists(pid):
            try:
                if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                    break
            except psutil.NoSuchProcess:
                break
            await asyncio.sleep(0.02)
    return True


async def test_jobs_share_one_process_and_may_print(worker):
    job, progress = await start(worker, worker_jobs.chatter)
    assert progress == Progress(1, 2)
    assert await job.result() == await worker.submit(worker_jobs.chatter).result() == worker.pid


async def test_a_cancelled_job_hands_in_what_it_has(worker, monkeypatch):
    monkeypatch.setattr("aporia.workers.background.ANSWER_GRACE_SECONDS", 30)
    monkeypatch.setattr("aporia.workers.background.KILL_GRACE_SECONDS", 30)
    job, _ = await start(worker, worker_jobs.wait_for_cancel)
    waiting = worker.submit(worker_jobs.crash)
    waiting.cancel()
    job.cancel()
    assert await job.result() == "what there was"
    with pytest.raises(JobCancelled):
        await waiting.result()


async def test_a_job_that_ignores_cancel_is_ended_with_its_children(worker, monkeypatch):
    monkeypatch.setattr("aporia.workers.background.KILL_GRACE_SECONDS", 0.3)
    job, pids = await start(worker, worker_jobs.hang_with_a_child)
    job.cancel()
    with pytest.raises(JobCancelled):
        await job.result()
    assert await ended(pids.spent)
    assert await ended(pids.budget)


async def test_a_crash_is_reported_and_the_process_replaced(worker):
    with pytest.raises(WorkerCrashed, match="status 7, saying: out of luck"):
        await worker.submit(worker_jobs.crash).result()
    assert await worker.submit(worker_jobs.chatter).result() == worker.pid


async def test_an_exception_ends_only_the_job(worker):
    pid = await worker.submit(worker_jobs.chatter).result()
    with pytest.raises(JobError, match="ZeroDivisionError"):
        await worker.submit(worker_jobs.divide_by_zero).result()
    assert await worker.submit(worker_jobs.chatter).result() == pid


PARENT = """
import asyncio, sys
from aporia.workers.background import Worker
from tests.server.worker_jobs import hang_with_a_child

async def main():
    tell = lambda pids: print(pids.spent, pids.budget, "numpy" in sys.modules, flush=True)
    await Worker().submit(hang_with_a_child, tell).result()

asyncio.run(main())
"""


async def test_nothing_outlives_a_killed_parent_which_never_loaded_numpy(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE, text=True) as parent:
        grandchild, child, numpy = parent.stdout.readline().split()
        parent.kill()
    assert numpy == "False"
    assert await ended(int(grandchild))
    assert await ended(int(child))

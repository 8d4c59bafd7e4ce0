"""A dashboard whose campaigns answer when a test says so, with the report that it gives."""

import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import replace

from aporia.ide.jobs import Progress
from aporia.workers.background import JobCancelled
from aporia_tui.app import AporiaApp
from aporia_tui.entries import find_entries
from aporia_tui.workspace import Workspace

SMALL, LARGE = (80, 24), (160, 50)
# Long enough for a worker to start on a busy machine.
PATIENCE_SECONDS = 60


class ScriptedJob:
    def __init__(self, work, on_progress):
        self.work, self._on_progress = work, on_progress
        self.outcome = asyncio.get_running_loop().create_future()

    async def result(self):
        return await self.outcome

    def cancel(self):
        if not self.outcome.done():
            self.outcome.set_exception(JobCancelled())

    def advance(self, spent, budget, report):
        self._on_progress(Progress(spent, budget, replace(report, complete=False, stop="running")))


class ScriptedWorker:
    """Answers at once for a text that one of `reports` has as its source."""

    def __init__(self, *reports):
        self.reports = {report.source: report for report in reports}
        self.jobs = []

    def warm(self):
        pass

    def close(self):
        pass

    def submit(self, work, on_progress=None):
        self.jobs.append(job := ScriptedJob(work, on_progress))
        if work.sources.text in self.reports:
            job.outcome.set_result(self.reports[work.sources.text])
        return job


def save(folder, **sources):
    for name, source in sources.items():
        (folder / f"{name}.ap").write_bytes(source.encode())


def app_for(path, worker):
    return AporiaApp(Workspace(find_entries(path), worker))


def screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def see(pilot, *texts):
    """Waits until the screen shows all the texts and has come to rest, and gives the screen."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline and pilot.app.return_code is None:
        await asyncio.sleep(0.02)
        shown = screen_text(pilot.app)
        if all(text in shown for text in texts):
            await pilot.pause()
            if screen_text(pilot.app) == shown:
                return shown
    raise AssertionError(f"no {texts} in\n{screen_text(pilot.app)}")


@asynccontextmanager
async def dashboard(path, worker, size=LARGE):
    async with app_for(path, worker).run_test(size=size) as pilot:
        yield pilot

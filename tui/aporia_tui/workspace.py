"""The models that the dashboard has open, and their campaigns. Nothing here draws."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from aporia.analysis.config import settings_for
from aporia.analysis.load import ModelError, load
from aporia.analysis.outside.code import OutsideCode
from aporia.analysis.report import Report
from aporia.analysis.settings import BUDGET_LIMIT, Settings
from aporia.archive.errors import ArchiveDamaged
from aporia.archive.read import open_archive
from aporia.errors import SettingsError
from aporia.ide.jobs import Campaign, Progress
from aporia.workers.background import JobCancelled, JobError, Worker
from aporia_tui.entries import Entry

# A save shows before the eye has moved from the editor to the dashboard.
_POLL_SECONDS = 0.25


class Workspace:
    def __init__(self, entries: list[Entry], worker: Worker) -> None:
        self.entries = entries
        self.choices: dict[str, Any] = {}  # the settings that the user has changed
        self.on_change: Callable[[Entry], None] = lambda entry: None
        self._worker = worker
        self._tasks: set[asyncio.Task[None]] = set()

    def settings(self, entry: Entry) -> Settings:
        return replace(entry.defaults, **self.choices)

    def choose(self, **choices: Any) -> None:
        """Raises `SettingsError`, and then changes nothing."""
        Settings(**choices)
        self.choices |= choices

    def run(self, entry: Entry, outside: OutsideCode | None = None, extend: bool = False) -> None:
        """To `extend` is to run the last campaign with twice the budget; its map stays until the new one catches up.

        A model with outputs runs only if `outside` is given, which is never remembered.
        """
        entry.wanted = True
        if entry.loaded is None or (entry.needs_outside_code and outside is None):
            return
        try:
            entry.defaults = settings_for(entry.path)
        except SettingsError as error:
            entry.failure = str(error)
            self.on_change(entry)
            return
        settings, behind = self.settings(entry), 0
        if extend and entry.report and not entry.stale:
            config, behind = entry.report.config, _spent(entry.report)
            budget = min(2 * config.budget, BUDGET_LIMIT)
            settings = replace(settings, budget=budget, seed=config.seed, strategy=config.strategy)
        arguments = entry.loaded.text, str(entry.path), settings
        self._start(entry, Campaign(*arguments, outside), behind)

    def cancel(self, entry: Entry) -> None:
        entry.wanted = False
        if entry.job:
            entry.job.cancel()

    def close(self) -> None:
        self._worker.close()

    async def watch(self) -> None:
        """Read each model, and again whenever it is saved."""
        if not all(entry.archived for entry in self.entries):
            self._worker.warm()
        while True:
            for entry in await asyncio.to_thread(self._changed):
                await (self._unpack(entry) if entry.archived else self._reload(entry))
            await asyncio.sleep(_POLL_SECONDS)

    def _changed(self) -> list[Entry]:
        return [
            entry
            for entry in list(self.entries)
            if (
                entry.wanted and not (entry.report or entry.failure)
                if entry.archived
                else _stamp(entry.path) != entry.stamp
            )
        ]

    async def _unpack(self, entry: Entry) -> None:
        try:
            entry.report = (await asyncio.to_thread(open_archive, entry.path)).report
        except ArchiveDamaged as error:
            entry.failure = str(error)
        self.on_change(entry)

    async def _reload(self, entry: Entry) -> None:
        before, entry.stamp = entry.loaded, _stamp(entry.path)
        try:
            entry.loaded, entry.error = await asyncio.to_thread(load, entry.path), None
        except ModelError as error:
            entry.loaded, entry.error = None, error
        with suppress(SettingsError):  # a run reports it
            entry.defaults = settings_for(entry.path)
        if not (before and entry.loaded and before.text == entry.loaded.text):
            if entry.job:
                entry.job.cancel()
            if entry.wanted:
                self.run(entry)
        self.on_change(entry)

    def _start(self, entry: Entry, campaign: Campaign, behind: int) -> None:
        if entry.job:
            entry.job.cancel()

        def accept(report: Report) -> None:
            if report.complete or report.error or _spent(report) >= behind:
                entry.report = report

        def on_progress(progress: Progress) -> None:
            if entry.job is job:
                entry.progress = replace(progress, report=None)
                if progress.report:
                    accept(progress.report)
                self.on_change(entry)

        async def finish() -> None:
            report, failure = None, ""
            try:
                report = await job.result()
            except JobError as error:
                failure = "" if isinstance(error, JobCancelled) else str(error)
            if entry.job is job:
                if report:
                    accept(report)
                if entry.report and entry.report.stop == "running":
                    entry.report = replace(entry.report, stop="cancelled")
                entry.job, entry.progress, entry.failure = None, None, failure
                self.on_change(entry)

        job = self._worker.submit(campaign, on_progress)
        entry.job, entry.progress, entry.failure = job, None, ""
        task = asyncio.create_task(finish())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        self.on_change(entry)


def _spent(report: Report) -> int:
    return sum(report.cost.by_family.values())


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino

"""The models that the dashboard has open, and their campaigns. Nothing here draws."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aporia.analysis.config import settings_for
from aporia.analysis.load import LoadedModel, ModelError
from aporia.analysis.report import Report
from aporia.analysis.settings import BUDGET_LIMIT, Settings
from aporia.analysis.targets import check_targets
from aporia.archive.errors import ArchiveDamaged
from aporia.archive.read import open_archive
from aporia.errors import SettingsError
from aporia.frontends.seam import Checked
from aporia.ide.files import Files, key_of, stamp_of
from aporia.ide.jobs import CampaignJob, Progress
from aporia.ide.provenance import Choices, RunStart
from aporia.outside.code import NamedFunction, OutsideCode
from aporia.source.sources import Sources
from aporia.workers.background import JobCancelled, JobError, Worker
from aporia_tui.entries import Entry

# A save shows before the eye has moved from the editor to the dashboard.
_POLL_SECONDS = 0.25


class Workspace:
    def __init__(self, entries: list[Entry], worker: Worker, interpreter: str | None = None) -> None:
        self._interpreter = interpreter
        self.entries = entries
        self.choices: dict[str, Any] = {}  # the settings that the user has changed
        self.on_change: Callable[[Entry], None] = lambda entry: None
        self._worker = worker
        self._files = Files()
        self._tasks: set[asyncio.Task[None]] = set()

    def settings(self, entry: Entry) -> Settings:
        return replace(entry.defaults, **self.choices)

    def choose(self, **choices: Any) -> None:
        """Raises `SettingsError`, and then changes nothing."""
        Settings(**choices)
        self.choices |= choices
        for entry in filter(self._judge, self.entries):
            self.on_change(entry)

    def run(self, entry: Entry, outside: OutsideCode | None = None, extend: bool = False) -> None:
        """To `extend` is to run the last campaign with twice the budget; its map stays until the new one catches up.

        A model with outputs runs only if `outside` is given, which is never remembered.
        """
        entry.wanted = True
        if entry.sources is None or entry.error or (entry.needs_outside_code and outside is None):
            return
        try:
            entry.defaults = settings_for(entry.path)
        except SettingsError as error:
            entry.failure = str(error)
            self.on_change(entry)
            return
        settings, behind = self.settings(entry), 0
        if extend and entry.report and not entry.objection:
            config, behind = entry.report.config, _spent(entry.report)
            budget = min(2 * config.budget, BUDGET_LIMIT)
            settings = replace(settings, budget=budget, seed=config.seed, strategy=config.strategy)
        if isinstance(outside, NamedFunction):
            outside = replace(outside, interpreter=self._interpreter)
        self._start(
            entry, CampaignJob(entry.sources, Choices(settings, outside, self._interpreter), entry.function), behind
        )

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
            self._files.look_again()
            for entry in filter(self._judge, self.entries):
                self.on_change(entry)
            await asyncio.sleep(_POLL_SECONDS)

    def _changed(self) -> list[Entry]:
        return [
            entry
            for entry in list(self.entries)
            if (
                entry.wanted and not (entry.report or entry.failure)
                if entry.archived
                else _stamps(entry) != entry.stamps
            )
        ]

    def _judge(self, entry: Entry) -> bool:
        """Returns whether the verdict on its report has changed."""
        before = entry.objection
        if entry.provenance and (ran := entry.provenance.choices):
            project = self._files.project(str(entry.path))
            now = replace(ran, settings=replace(project, **self.choices)) if project else None
            if now and entry.is_extended:
                now = replace(now, settings=replace(now.settings, budget=ran.settings.budget))
            entry.objection = entry.provenance.objection(self._files, now)
        return entry.objection != before

    async def _unpack(self, entry: Entry) -> None:
        try:
            entry.report = (await asyncio.to_thread(open_archive, entry.path)).report
        except ArchiveDamaged as error:
            entry.failure = str(error)
        self.on_change(entry)

    async def _reload(self, entry: Entry) -> None:
        # A file that it now uses for the first time makes the stamps differ, and so is read once more.
        before, had_error, entry.stamps = entry.sources, entry.error, _stamps(entry)
        found = await asyncio.to_thread(_read, entry)
        entry.sources, entry.error = found.sources, found if isinstance(found, ModelError) else None
        entry.loaded = found if isinstance(found, LoadedModel) else None
        with suppress(SettingsError):  # a run reports it
            entry.defaults = settings_for(entry.path)
        if before != entry.sources or had_error:
            if entry.job:
                entry.job.cancel()
            # Saving a Python file is no request to import it.
            if entry.wanted and not (entry.function and before):
                self.run(entry)
        self._files.look_again()
        self._judge(entry)
        self.on_change(entry)

    def _start(self, entry: Entry, campaign: CampaignJob, behind: int) -> None:
        if entry.job:
            entry.job.cancel()

        start = RunStart(key_of(entry.path), campaign.choices)

        def accept(report: Report) -> None:
            if report.complete or report.error or _spent(report) >= behind:
                entry.report, entry.is_extended = report, bool(behind)
                entry.provenance = start.provenance(replace(report.sources, path=str(entry.path)), report.imported)
                self._files.look_again()
                self._judge(entry)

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


def _stamps(entry: Entry) -> object:
    sources = entry.sources or Sources("", str(entry.path))
    return {path: stamp_of(path) for path in map(sources.path_of, sources.texts)}


def _read(entry: Entry) -> LoadedModel | Checked | ModelError:
    return next(check_targets([f"{entry.path}:{entry.function}" if entry.function else entry.path]))

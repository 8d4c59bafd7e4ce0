"""Running a campaign, and keeping what comes of it."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

from lsprotocol import types

from aporia.errors import SettingsError
from aporia.ide.files import is_notebook
from aporia.ide.jobs import CampaignJob
from aporia.ide.setbacks import Setback
from aporia.workers.background import Job, JobCancelled, JobError, WorkerCrashed
from aporia_server import tasks
from aporia_server.document import Document
from aporia_server.guessing import GuessedJob
from aporia_server.progress import progress_bar
from aporia_server.server import Server
from aporia_server.subject import Subject
from aporia_server.tasks import CampaignOutcome, Update
from aporia_server.views import Views

Run = Job[CampaignOutcome | Setback]


class Campaigns:
    def __init__(self, server: Server, views: Views) -> None:
        self._server, self._views = server, views
        self._running: dict[Subject, asyncio.Task[CampaignOutcome | None]] = {}
        self.on_end: Callable[[], None] = lambda: None

    def request(self, document: Document, function: str) -> CampaignJob:
        """Raises `SettingsError`."""
        server, subject = self._server, self._server.subject(document, function)
        choices = server.choices(subject, not function and document.snapshot.has_outputs)
        buffers = {
            each.key: each.buffer.text for each in server.documents.values() if each.holds_functions and function
        }
        # A notebook's code runs in its own folder.
        folder = str(Path(document.path).parent) if is_notebook(document.path) else server.root_of(document.path)
        kind = GuessedJob if function and function not in document.headers else CampaignJob
        return kind(document.sources, choices, function, buffers, folder)

    async def run(self, document: Document, function: str) -> CampaignOutcome | None:
        """None if it failed, or was cancelled before it had anything to show. Cancelling this cancels the campaign."""
        try:
            subject = self._start(document, function, is_asked=True)
        except SettingsError as failure:
            self._server.tell(str(failure))
            return None
        job = subject.campaign
        try:
            return await asyncio.shield(self._running[subject])
        except asyncio.CancelledError:
            if job:
                job.cancel()
            raise

    def run_unasked(self, document: Document) -> None:
        """Python and outside code start only on a command."""
        if _runs_by_itself(document):
            try:
                self._start(document, "", is_asked=False)
            except SettingsError as failure:
                self._server.tell(str(failure))

    def run_if_out_of_date(self, document: Document) -> None:
        if not _runs_by_itself(document):
            return
        subject = self._server.subject(document, "")
        with suppress(SettingsError):
            # One that failed or was cancelled is not tried again until something changes.
            request = self.request(document, "")
            if (subject.results is None or subject.results.notice) and request != subject.tried:
                self._start(document, "", is_asked=False)

    async def first_outcome(self, subject: Subject) -> None:
        """Waits until a campaign that is running has something to show."""
        while subject.campaign and subject.outcome is None:
            await asyncio.wait([self._running[subject]], timeout=0.1)

    def _start(self, document: Document, function: str, is_asked: bool) -> Subject:
        server, request, subject = (
            self._server,
            self.request(document, function),
            self._server.subject(document, function),
        )
        server.subjects[subject.key, function] = server.subjects.pop((subject.key, function))
        subject.stop()
        for other in server.subjects.values():
            other.pause_repairs()
        subject.campaign = job = server.slow_worker.submit(partial(tasks.run_campaign, request, subject.key))
        subject.progress = "guessing ranges" if isinstance(request, GuessedJob) else "starting"
        subject.tried, subject.setback = request, None
        self._running[subject] = server.spawn(self._follow(subject, job, is_asked))
        self._views.update()
        return subject

    async def _follow(self, subject: Subject, job: Run, is_asked: bool) -> CampaignOutcome | None:
        server = self._server
        outcome: CampaignOutcome | None = None

        def on_update(update: Update) -> None:
            nonlocal outcome
            outcome = update.if_cancelled or outcome
            if subject.campaign is job:
                subject.progress = f"{update.spent:,} of {update.budget:,} runs"
                if report_progress:
                    report_progress(subject.progress, 100 * update.spent // update.budget)
                if update.so_far:
                    subject.keep(update.so_far, next(server.outcome_numbers))
                self._views.update()

        try:
            with progress_bar(server, "Aporia campaign", job.cancel) if is_asked else nullcontext() as report_progress:
                job.on_progress = on_update
                answer = await job.result()
            if not isinstance(answer, Setback):
                outcome = answer
            elif subject.campaign is job:
                subject.setback = answer
                server.tell(answer.cause)
        except JobCancelled:
            pass
        except JobError as failure:
            server.log(failure)
            server.tell(
                f"{failure}. A new one has been started." if isinstance(failure, WorkerCrashed) else str(failure)
            )
            self._finish(subject, job, outcome)
            return None
        self._finish(subject, job, outcome)
        return outcome

    def _finish(self, subject: Subject, job: Run, outcome: CampaignOutcome | None) -> None:
        server = self._server
        if subject.campaign is not job:
            return
        subject.campaign = None
        del self._running[subject]
        if outcome:
            subject.keep(outcome, next(server.outcome_numbers))
            subject.seek_repairs(server.slow_worker)
            server.quick_worker.warm()  # for the next edit
        server.files.look_again()
        self._views.update()
        self.on_end()
        if outcome and outcome.error:
            server.tell(f"the outside code failed: {outcome.error}")
        elif outcome and outcome.request.choices.outside and subject.currency and subject.currency.objection:
            message = f"outside code runs as it is saved, and {subject.currency.objection} since."
            server.tell(message, types.MessageType.Warning)


def _runs_by_itself(document: Document) -> bool:
    if document.holds_functions:
        return False
    return document.snapshot.is_sound and bool(document.headers) and not document.snapshot.has_outputs

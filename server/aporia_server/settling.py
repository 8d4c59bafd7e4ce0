"""What follows a change: the check at once, and the slower work when typing pauses."""

import asyncio
from functools import partial

from aporia.ide.bounds import Bounds
from aporia.workers.background import JobCancelled, JobError, WorkerCrashed
from aporia_server import tasks
from aporia_server.campaigns import Campaigns
from aporia_server.document import Document
from aporia_server.server import Server
from aporia_server.subject import Subject
from aporia_server.views import Views

# Long enough to read the messages that are already waiting.
_BURST_SECONDS = 0.001
# Longer than the gap between two keystrokes.
_PAUSE_SECONDS = 0.3
# Not every client reports files that change on disk, and none reports those outside its workspace.
_POLL_SECONDS = 0.5


class Settling:
    def __init__(self, server: Server, views: Views, campaigns: Campaigns) -> None:
        self._server, self._views, self._campaigns = server, views, campaigns
        self._check: asyncio.Handle | None = None
        self._edited: Document | None = None
        self._slow_work: asyncio.Task[None] | None = None
        self._hurry = asyncio.Event()
        server.catch_up = self._catch_up
        campaigns.on_end = self._start_slow_work

    def edited(self, document: Document) -> None:
        self.stop()
        self._edited = document
        self._check = asyncio.get_running_loop().call_soon(self._check_once_all_is_read)

    def changed(self) -> None:
        """For anything but a keystroke."""
        self._catch_up()
        self._server.files.look_again()
        if self._views.update():
            self._start_slow_work()

    async def watch_disk(self) -> None:
        while not self._server.was_shut_down:
            await asyncio.sleep(_POLL_SECONDS)
            self.changed()

    async def settled(self) -> None:
        """Does the slower work without waiting for a pause, and returns when none is left."""
        self._catch_up()
        while self._slow_work and not self._slow_work.done():
            self._hurry.set()
            await asyncio.wait([self._slow_work])
            self._catch_up()

    def stop(self) -> None:
        for pending in (self._check, self._slow_work):
            if pending:
                pending.cancel()
        self._check = None

    def _check_once_all_is_read(self) -> None:
        """So only the last of a burst of edits is checked."""
        if self._server.has_unread():
            self._check = asyncio.get_running_loop().call_later(_BURST_SECONDS, self._check_once_all_is_read)
        else:
            self._catch_up()

    def _catch_up(self) -> None:
        if self._check:
            self.stop()
            self._views.update(self._edited)
            self._start_slow_work()

    def _start_slow_work(self) -> None:
        if self._slow_work:
            self._slow_work.cancel()
        self._hurry = asyncio.Event()
        self._slow_work = self._server.spawn(self._after_a_pause(self._hurry))

    async def _after_a_pause(self, hurry: asyncio.Event) -> None:
        """Any change cancels this, so whatever it finds is about the files as they are."""
        timer = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, hurry.set)
        try:
            await hurry.wait()
        finally:
            timer.cancel()
        server = self._server
        models = [document for document in reversed(server.documents.values()) if not document.holds_functions]
        for subject in [*reversed(server.subjects.values())]:
            await self._recheck(subject)
        for document in models if server.options.run_on_pause else ():
            self._campaigns.run_if_out_of_date(document)
        for document in models:
            await self._survey(document)

    async def _recheck(self, subject: Subject) -> None:
        outcome, currency = subject.outcome, subject.currency
        if outcome and currency and currency.needs_recheck:
            offers = await subject.offers_so_far()
            job = self._server.quick_worker.submit(
                partial(tasks.recheck_edits, outcome, currency.texts, currency.edits, offers)
            )
            try:
                recheck = await job.result()
            except JobError as failure:
                self._report(failure)
                return
            if outcome is subject.outcome:
                subject.recheck = recheck
                self._views.update()

    async def _survey(self, document: Document) -> None:
        snapshot, bounds = document.snapshot, Bounds()
        if document.bounds is not None:
            return
        try:
            if snapshot.is_sound and snapshot.header:
                job = self._server.quick_worker.submit(partial(tasks.survey, document.sources))
                bounds = await job.result()
        except JobError as failure:
            self._report(failure)
        document.keep_bounds(snapshot, bounds)
        self._views.update()

    def _report(self, failure: JobError) -> None:
        if isinstance(failure, WorkerCrashed):
            self._server.tell(f"{failure}. A new one has been started.")
        elif not isinstance(failure, JobCancelled):
            self._server.log(failure)

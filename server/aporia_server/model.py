"""One open file, and all that is known about it."""

import asyncio
from dataclasses import dataclass, field
from functools import partial

from aporia.ide.bounds import Bounds, Range
from aporia.ide.hints import Hint
from aporia.ide.results import Recheck, Results
from aporia.ide.snapshot import Snapshot
from aporia.source.diagnostics import Diagnostic, Fix
from aporia.workers.background import Job, Worker
from aporia_server.buffer import Buffer
from aporia_server.tasks import Outcome, find_repairs


@dataclass
class OpenModel:
    uri: str
    path: str  # empty for a file that was never saved
    version: int
    buffer: Buffer
    is_open: bool = True
    timer: asyncio.TimerHandle | None = None  # for the next step after an edit
    survey: asyncio.Task[None] | None = None
    bounds: Bounds | None = None  # of the present text
    # These outlast a keystroke until the next pause, so that the hints do not blink.
    ranges: dict[str, Range] = field(default_factory=dict)
    campaign: Job[Outcome] | None = None  # while it runs
    progress: str = ""
    outcome: Outcome | None = None
    outcome_number: int = 0
    recheck: Recheck | None = None
    repairs: Job[list[tuple[int, Fix]]] | None = None
    announced: dict[str, object] | None = None  # the last status that the client was sent
    last_hints: tuple[int, range, list[Hint]] | None = None  # with the version and the lines that they were for
    _snapshot: Snapshot | None = None
    _results: Results | None = None

    @property
    def snapshot(self) -> Snapshot:
        if self._snapshot is None or self._snapshot.text != self.buffer.text:
            self._snapshot = Snapshot(self.buffer.text)
        return self._snapshot

    @property
    def results(self) -> Results | None:
        if self.outcome is None:
            return None
        if self._results is None or self._results.snapshot is not self.snapshot:
            self._results = Results(self.outcome.digest, self.snapshot, self.recheck)
        return self._results

    def keep(self, outcome: Outcome | None) -> None:
        self.outcome, self.recheck, self._results = outcome, None, None
        self.outcome_number += 1
        self.drop_repairs()

    def keep_recheck(self, recheck: Recheck) -> None:
        self.recheck, self._results = recheck, None

    def seek_repairs(self, worker: Worker) -> Job[list[tuple[int, Fix]]] | None:
        """The search for verified repairs of the last campaign's findings, started if need be."""
        outcome = self.outcome
        if self.repairs is None and outcome and outcome.complete and outcome.digest.cases and not self.campaign:
            self.repairs = worker.submit(partial(find_repairs, outcome))
        return self.repairs

    def pause_repairs(self) -> None:
        """Makes way for a campaign. The search starts again when a repair is next asked for."""
        if self.repairs and not self.repairs.is_over:
            self.drop_repairs()

    def drop_repairs(self) -> None:
        if self.repairs:
            self.repairs.cancel()
            self.repairs = None

    def diagnostics(self) -> list[Diagnostic]:
        hazards = list(self.bounds.hazards) if self.bounds else []
        findings = []
        if results := self.results:
            findings, hazards = results.diagnostics(), results.unsettled(hazards)
        return [*self.snapshot.compilation.diagnostics, *findings, *hazards]

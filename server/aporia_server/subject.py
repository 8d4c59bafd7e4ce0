"""A model or a Python function, with its last campaigns. It outlasts the tab that it was run from."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from aporia.ide.currency import Currency, Recheck
from aporia.ide.provenance import Provenance
from aporia.ide.results import Results
from aporia.ide.setbacks import Setback
from aporia.workers.background import Job, JobError, Worker
from aporia_server.guessing import GuessedJob
from aporia_server.tasks import CampaignOutcome, Offer, find_repairs

# So many results are kept besides the one that is shown, for an undo to bring back. Each may take a few megabytes.
_EARLIER_RESULTS = 4


@dataclass(eq=False)
class Subject:
    uri: str
    path: str
    key: str
    function: str  # empty for a model
    campaign: Job[CampaignOutcome | Setback] | None = None  # while it runs
    progress: str = ""
    outcome: CampaignOutcome | None = None
    earlier: list[CampaignOutcome] = field(default_factory=list)  # the latest first
    setback: Setback | None = None  # if the last run could not start
    current_setback: Setback | None = None  # the same, while nothing has changed since; kept up by `views`
    outcome_number: int = 0
    recheck: Recheck | None = None
    currency: Currency | None = None  # of the outcome, kept up by `views`
    judged_on: object = None  # all that `currency` was worked out from
    tried: object = None  # the last request
    repairs: Job[list[Offer]] | None = None
    listing: Provenance | None = None  # of the A-IR that was last shown
    _results: dict[str, Results] = field(default_factory=dict)

    @property
    def results(self) -> Results | None:
        return self.seen_from(self.key)

    @property
    def is_guessed(self) -> bool:
        """Whether it was checked with no contract."""
        return isinstance(self.tried, GuessedJob) or bool(self.outcome and isinstance(self.outcome.request, GuessedJob))

    def seen_from(self, key: str) -> Results | None:
        if self.outcome is None or self.currency is None or key not in self.currency.provenance.keys.values():
            return None
        if key not in self._results or self._results[key].currency is not self.currency:
            self._results[key] = Results(self.outcome.digest, self.currency, key)
        return self._results[key]

    def keep(self, outcome: CampaignOutcome, number: int) -> None:
        earlier = [each for each in (self.outcome, *self.earlier) if each and each.complete]
        if outcome.complete:
            earlier = [each for each in earlier if each.provenance != outcome.provenance]
        self.earlier = earlier[:_EARLIER_RESULTS]
        self.outcome, self.outcome_number, self.recheck, self.currency = outcome, number, None, None
        self.drop_repairs()

    def seek_repairs(self, worker: Worker) -> Job[list[Offer]] | None:
        """The search for verified repairs of the last campaign's findings, started if need be."""
        outcome = self.outcome
        if self.repairs is None and outcome and outcome.complete and outcome.digest.cases and not self.campaign:
            self.repairs = worker.submit(partial(find_repairs, outcome))
        return self.repairs

    async def offers_so_far(self) -> list[Offer]:
        with suppress(JobError):
            if self.repairs and self.repairs.is_over:
                return await self.repairs.watch()
        return []

    def pause_repairs(self) -> None:
        """The search starts again when a repair is next asked for."""
        if self.repairs and not self.repairs.is_over:
            self.drop_repairs()

    def drop_repairs(self) -> None:
        if self.repairs:
            self.repairs.cancel()
            self.repairs = None

    def stop(self) -> None:
        self.pause_repairs()
        if self.campaign:
            self.campaign.cancel()

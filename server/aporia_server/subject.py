"""A model or a Python function, with its last campaign. It outlasts the tab that it was run from."""

from dataclasses import dataclass, field
from functools import partial

from aporia.ide.currency import Currency, Recheck
from aporia.ide.provenance import Provenance
from aporia.ide.results import Results
from aporia.source.diagnostics import Fix
from aporia.workers.background import Job, Worker
from aporia_server.tasks import CampaignOutcome, find_repairs


@dataclass(eq=False)
class Subject:
    uri: str
    path: str
    key: str
    function: str  # empty for a model
    campaign: Job[CampaignOutcome] | None = None  # while it runs
    progress: str = ""
    outcome: CampaignOutcome | None = None
    outcome_number: int = 0
    recheck: Recheck | None = None
    currency: Currency | None = None  # of the outcome, kept up by `views`
    judged_on: object = None  # all that `currency` was worked out from
    tried: object = None  # what was last run because typing paused
    repairs: Job[list[tuple[int, Fix]]] | None = None
    listing: Provenance | None = None  # of the A-IR that was last shown
    _results: dict[str, Results] = field(default_factory=dict)

    @property
    def results(self) -> Results | None:
        return self.seen_from(self.key)

    def seen_from(self, key: str) -> Results | None:
        if self.outcome is None or self.currency is None or key not in self.currency.provenance.keys.values():
            return None
        if key not in self._results or self._results[key].currency is not self.currency:
            self._results[key] = Results(self.outcome.digest, self.currency, key)
        return self._results[key]

    def keep(self, outcome: CampaignOutcome, number: int) -> None:
        self.outcome, self.outcome_number, self.recheck, self.currency = outcome, number, None, None
        self.drop_repairs()

    def seek_repairs(self, worker: Worker) -> Job[list[tuple[int, Fix]]] | None:
        """The search for verified repairs of the last campaign's findings, started if need be."""
        outcome = self.outcome
        if self.repairs is None and outcome and outcome.complete and outcome.digest.cases and not self.campaign:
            self.repairs = worker.submit(partial(find_repairs, outcome))
        return self.repairs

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

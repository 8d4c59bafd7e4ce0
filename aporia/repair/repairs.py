"""Repairs for a report's findings. Each is offered only after it has been tried on the model. See docs/repairs.md."""

import time
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from aporia.analysis.report import Report
from aporia.analysis.settings import Settings
from aporia.execute.executor import Checkpoint, keep_going
from aporia.findings.finding import Finding
from aporia.frontends.seam import LoadedModel
from aporia.repair.drafts import Drafter, OutOfTime
from aporia.repair.narrowing import verified_narrowing
from aporia.repair.trial import Symptom, Trial
from aporia.repair.verifying import Rewrite, verified_rewrites
from aporia.repair.wording import figures_of, title_of, verification_of
from aporia.source.diagnostics import Fix
from aporia.source.edits import edits_between
from aporia.source.sources import Sources

MOST_OFFERS = 3
# Each step changes a formula that no earlier one has, or takes a finding away. Few models have more of either.
_MOST_STEPS = 100

# Is told what is being repaired, how many of the steps that are known are done, and how many there are.
OnProgress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Repair:
    fix: Fix
    finding: int | None  # index into `Report.findings`; None for a loss of digits that was spared
    kind: Literal["rewrite", "narrowing"]  # a narrowing changes what the model claims
    verified: str
    figures: tuple[str, ...] = ()  # of a rewrite: its digits, its cost and its proved bound
    left: tuple[Finding, ...] = ()  # what it leaves of the finding


@dataclass(frozen=True)
class AppliedRepair:
    """A repair, with the reports on the text before and after it, and the other offers for the text before."""

    repair: Repair
    before: Report
    after: Report
    others: tuple[Repair, ...] = ()


def find_repairs(
    loaded: LoadedModel, report: Report, settings: Settings, checkpoint: Checkpoint = keep_going
) -> list[Repair]:
    """Rewrites first, then narrowings. Each was verified alone, on the text as it is."""
    if loaded.model.outputs:
        return []  # verifying would have to start the outside code
    return list(Repairer(loaded, settings, checkpoint).each_alone(report))


class Repairer:
    """Finds repairs as they are asked for. Raises `Cancelled` if the checkpoint does.

    After `settings.time` seconds no search goes on, and what has been found by then is verified.
    """

    def __init__(
        self,
        loaded: LoadedModel,
        settings: Settings,
        checkpoint: Checkpoint = keep_going,
        *,
        improves_all: bool = False,
        most_offers: int = MOST_OFFERS,
        on_progress: OnProgress = lambda *_: None,
    ) -> None:
        self._first = self._trial = Trial(loaded, settings, checkpoint)
        self._improves_all, self._most_offers, self._on_progress = improves_all, most_offers, on_progress
        self._deadline = time.monotonic() + settings.time if settings.time else None
        self._searched: set[Hashable] = set()
        self.ran_out_of_time = False

    @property
    def report(self) -> Report:
        """Of the model as it was given, under the settings that repairs are verified with."""
        return self._first.campaign(self._first.loaded).report

    def each_alone(self, report: Report) -> Iterator[Repair]:
        symptoms = {
            index: each for index, finding in enumerate(report.findings) if (each := self._trial.symptom_of(finding))
        }
        for index, symptom in symptoms.items():
            self._searched.clear()
            yield from (self._offer(each, index) for each in self._rewrites(symptom))
        for index, symptom in symptoms.items():
            if found := self._narrowing(symptom, index):
                yield found[0]

    def one_after_another(self) -> Iterator[AppliedRepair]:
        """Rewrites and then narrowings, each verified on the text that those before it leave."""
        done = 0
        for find in (self._next_rewrite, self._next_improvement, self._next_narrowing):
            for _ in range(_MOST_STEPS):
                before = self._trial.campaign(self._trial.loaded).report
                if self._is_out_of_time() or not (found := find(before, done)):
                    break
                (repair, *others), changed = found
                self._trial, done = self._trial.after(changed), done + 1
                yield AppliedRepair(repair, before, self._trial.campaign(changed).report, tuple(others))

    def _next_rewrite(self, report: Report, done: int) -> tuple[list[Repair], LoadedModel] | None:
        for index, symptom in self._symptoms(report, done, "rewriting"):
            if rewrites := self._rewrites(symptom):
                return [self._offer(each, index) for each in rewrites], rewrites[0].loaded
        return None

    def _next_improvement(self, _: Report, done: int) -> tuple[list[Repair], LoadedModel] | None:
        searched = -1
        while self._improves_all and searched < (searched := len(self._searched)) and not self._is_out_of_time():
            self._on_progress("improving what was spared", done, done + 1)
            if rewrites := self._rewrites(None):
                return [self._offer(each, None) for each in rewrites], rewrites[0].loaded
        return None

    def _next_narrowing(self, report: Report, done: int) -> tuple[list[Repair], LoadedModel] | None:
        for index, symptom in self._symptoms(report, done, "narrowing"):
            if found := self._narrowing(symptom, index):
                return [found[0]], found[1]
        return None

    def _symptoms(self, report: Report, done: int, doing: str) -> Iterator[tuple[int, Symptom]]:
        for index, finding in enumerate(report.findings):
            self._on_progress(f"{doing} for {finding.code}", done + index, done + len(report.findings))
            if not self._is_out_of_time() and (symptom := self._trial.symptom_of(finding)):
                yield index, symptom

    def _rewrites(self, symptom: Symptom | None) -> list[Rewrite]:
        if symptom and self._trial.is_at_a_pole(symptom):
            return []  # another rounding would only step over it
        drafter = Drafter(self._trial, symptom, self._improves_all, self._search_checkpoint)
        with np.errstate(all="ignore"):
            found = verified_rewrites(
                self._trial, drafter, symptom, self._searched, self._most_offers, self._improves_all
            )
        self._searched |= drafter.searched
        return found

    def _offer(self, rewrite: Rewrite, index: int | None) -> Repair:
        fix = self._fix(title_of(rewrite), rewrite.loaded.sources)
        verified = verification_of(rewrite, self._trial, index is not None)
        return Repair(
            fix, index, "rewrite", verified, figures_of(rewrite, self._trial, index is not None), rewrite.left
        )

    def _narrowing(self, symptom: Symptom, index: int) -> tuple[Repair, LoadedModel] | None:
        if not (found := verified_narrowing(self._trial, symptom)):
            return None
        return Repair(self._fix(found.title, found.loaded.sources), index, "narrowing", found.verified), found.loaded

    def _fix(self, title: str, changed: Sources) -> Fix:
        texts = self._trial.loaded.sources.texts.items()
        return Fix(
            title,
            tuple(edit for file, text in texts for edit in edits_between(text, changed.texts.get(file, text), file)),
        )

    def _is_out_of_time(self) -> bool:
        self.ran_out_of_time |= self._deadline is not None and time.monotonic() > self._deadline
        return self.ran_out_of_time

    def _search_checkpoint(self) -> None:
        self._trial.checkpoint()
        if self._is_out_of_time():
            raise OutOfTime

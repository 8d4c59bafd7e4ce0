"""Repairs for a report's findings. Each is offered only after it has been tried on the model. See docs/repairs.md."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from aporia.analysis.report import Report
from aporia.analysis.settings import Settings
from aporia.execute.executor import Checkpoint, keep_going
from aporia.findings.finding import Finding
from aporia.frontends.seam import LoadedModel
from aporia.records import record
from aporia.repair.callers import CallerCheck
from aporia.repair.drafts import Drafter, OutOfTime
from aporia.repair.idioms import verified_idioms
from aporia.repair.narrowing import verified_narrowing
from aporia.repair.trial import Symptom, Trial
from aporia.repair.verifying import Rewrite, verified_rewrites
from aporia.repair.wording import breakages_of, figures_of, title_of, verification_of
from aporia.source.diagnostics import Fix
from aporia.source.edits import edits_between
from aporia.source.sources import Sources

MOST_OFFERS = 3
# Each step changes a formula that no earlier one has, or takes a finding away. Few models have more of either.
_MOST_STEPS = 100
# Seconds after which the search stops, unless the user gives a time. Few searches take a tenth of it.
DEFAULT_SECONDS = 60.0

# Is told what is being repaired, how many of the steps that are known are done, and how many there are.
OnProgress = Callable[[str, int, int], None]
# Is given the changed files, and says why the user's own tests object to them. Empty if they pass.
UsersTests = Callable[[Sources], str]


@record
class Repair:
    fix: Fix
    findings: tuple[int, ...]  # indices into `Report.findings`; none for a loss of digits that was spared
    kind: Literal["rewrite", "narrowing", "suggestion"]  # a narrowing changes what the model claims
    verified: str  # what was tried; empty for a suggestion
    figures: tuple[str, ...] = ()  # of a rewrite: its digits, its cost and its proved bound
    left: tuple[Finding, ...] = ()  # what it leaves of the finding
    breaks: tuple[str, ...] = ()  # what a suggestion would break, which is why it is never applied


@record
class AppliedRepair:
    """A repair, with the reports on the text before and after it, and the other offers for the text before."""

    repair: Repair
    before: Report
    after: Report
    others: tuple[Repair, ...] = ()


class Suggestion(NamedTuple):
    repair: Repair
    before: Report


class _Offer(NamedTuple):
    repair: Repair
    loaded: LoadedModel


def find_repairs(
    loaded: LoadedModel, report: Report, settings: Settings, checkpoint: Checkpoint = keep_going
) -> list[Repair]:
    """Rewrites first, then narrowings, and no suggestions. Each was verified alone, on the text as it is."""
    if loaded.model.outputs:
        return []  # verifying would have to start the outside code
    return Repairer(loaded, settings, checkpoint).each_alone(report)


class Repairer:
    """Finds repairs as they are asked for. Raises `Cancelled` if the checkpoint does.

    After `seconds` no search goes on, and what has been found by then is verified.
    """

    def __init__(
        self,
        loaded: LoadedModel,
        settings: Settings,
        checkpoint: Checkpoint = keep_going,
        *,
        improves_all: bool = False,
        most_offers: int = MOST_OFFERS,
        users_tests: UsersTests = lambda _: "",
        on_progress: OnProgress = lambda *_: None,
    ) -> None:
        self._first = self._trial = Trial(loaded, settings, checkpoint)
        self._improves_all, self._most_offers, self._on_progress = improves_all, most_offers, on_progress
        self._asked, self._users_tests = settings, users_tests
        self.seconds = settings.time or DEFAULT_SECONDS
        self._deadline = time.monotonic() + self.seconds
        self._searched: set[Hashable] = set()
        self._suggestions: dict[Hashable, Suggestion] = {}
        self.ran_out_of_time = False

    @property
    def report(self) -> Report:
        """Of the model as it was given, under the settings that repairs are verified with."""
        return self._first.campaign(self._first.loaded).report

    @property
    def suggestions(self) -> list[Suggestion]:
        return list(self._suggestions.values())

    def each_alone(self, report: Report) -> list[Repair]:
        """A repair of several findings is listed once."""
        symptoms = [(index, self._trial.symptom_of(finding)) for index, finding in enumerate(report.findings)]
        repairs: dict[Hashable, Repair] = {}
        for find in (self._rewrites, self._narrowings):
            for index, symptom in symptoms:
                self._searched.clear()
                for repair, _ in find(symptom, (index,)) if symptom else ():
                    same = repairs.get(repair.fix.edits)
                    repairs[repair.fix.edits] = replace(same, findings=(*same.findings, index)) if same else repair
        return list(repairs.values())

    def one_after_another(self) -> Iterator[AppliedRepair]:
        """Rewrites and then narrowings, each verified on the text that those before it leave."""
        self._trial.include_findings_of(self._asked)
        done = 0
        for find in (self._next_rewrite, self._next_improvement, self._next_narrowing):
            for _ in range(_MOST_STEPS):
                before = self._trial.campaign(self._trial.loaded).report
                if not (offers := find(before, done)):
                    break
                (repair, changed), others = offers[0], tuple(each.repair for each in offers[1:])
                also_cured = [index for index in self._trial.cured_by(changed) if index not in repair.findings]
                repair = replace(repair, findings=(*repair.findings, *also_cured))
                self._trial, done = self._trial.after(changed), done + 1
                yield AppliedRepair(repair, before, self._trial.campaign(changed).report, others)

    def _next_rewrite(self, report: Report, done: int) -> list[_Offer]:
        found = (self._rewrites(symptom, (index,)) for index, symptom in self._symptoms(report, done, "rewriting"))
        return next(filter(None, found), [])

    def _next_improvement(self, _: Report, done: int) -> list[_Offer]:
        while self._improves_all and not self._is_out_of_time():
            self._on_progress("improving what was spared", done, done + 1)
            searched = len(self._searched)
            if offers := self._rewrites(None, ()):
                return offers
            if len(self._searched) == searched:
                break
        return []

    def _next_narrowing(self, report: Report, done: int) -> list[_Offer]:
        found = (self._narrowings(symptom, (index,)) for index, symptom in self._symptoms(report, done, "narrowing"))
        return next(filter(None, found), [])

    def _symptoms(self, report: Report, done: int, doing: str) -> Iterator[tuple[int, Symptom]]:
        for index, finding in enumerate(report.findings):
            self._on_progress(f"{doing} for {finding.code}", done + index, done + len(report.findings))
            if not self._is_out_of_time() and (symptom := self._trial.symptom_of(finding)):
                yield index, symptom

    def _rewrites(self, symptom: Symptom | None, findings: tuple[int, ...]) -> list[_Offer]:
        trial = self._trial
        if symptom and trial.is_at_a_pole(symptom):
            return []  # another rounding would only step over it
        with closing(CallerCheck(trial)) as callers, np.errstate(all="ignore"):
            rewrites = (
                self._of_tensors(callers, symptom) if trial.loaded.framework else self._of_formulas(callers, symptom)
            )
        offers = []
        for rewrite in rewrites:
            fix = self._fix(title_of(rewrite), rewrite.loaded.sources)
            verified = verification_of(rewrite, trial, bool(findings))
            figures = figures_of(rewrite, trial, bool(findings))
            repair = Repair(fix, findings, "rewrite", verified, figures, rewrite.left, breakages_of(rewrite, trial))
            offers.append(_Offer(repair, rewrite.loaded))
        return self._harmless(offers)

    def _of_formulas(self, callers: CallerCheck, symptom: Symptom | None) -> list[Rewrite]:
        trial = self._trial
        drafter = Drafter(trial, callers, symptom, self._improves_all, self._most_offers, self._search_checkpoint)
        rewrites = verified_rewrites(trial, drafter, symptom, self._searched, self._improves_all)
        self._searched |= drafter.searched
        return rewrites

    def _of_tensors(self, callers: CallerCheck, symptom: Symptom | None) -> list[Rewrite]:
        with suppress(OutOfTime):
            return verified_idioms(self._trial, callers, symptom, self._search_checkpoint) if symptom else []
        return []

    def _narrowings(self, symptom: Symptom, findings: tuple[int, ...]) -> list[_Offer]:
        if not (found := verified_narrowing(self._trial, symptom)):
            return []
        repair = Repair(self._fix(found.title, found.loaded.sources), findings, "narrowing", found.verified)
        return self._harmless([_Offer(repair, found.loaded)])

    def _harmless(self, offers: list[_Offer]) -> list[_Offer]:
        """Those that break no caller and none of the user's tests. If there is none, the first becomes a suggestion."""
        tested = [offer if offer.repair.breaks else self._tested(offer) for offer in offers]
        harmless = [offer for offer in tested if not offer.repair.breaks]
        if tested and not harmless:
            self._suggest(replace(tested[0].repair, kind="suggestion", verified=""))
        return harmless

    def _suggest(self, repair: Repair) -> None:
        """One that was made before, for another finding or on an earlier text, is listed once."""
        before = self._trial.campaign(self._trial.loaded).report
        key = tuple(edit.text for edit in repair.fix.edits)
        earlier = self._suggestions.get(key)
        if earlier and earlier.before is before:
            repair = replace(repair, findings=tuple(dict.fromkeys((*earlier.repair.findings, *repair.findings))))
        self._suggestions[key] = Suggestion(repair, before)

    def _tested(self, offer: _Offer) -> _Offer:
        start = time.monotonic()
        objection = self._users_tests(offer.loaded.sources)
        self._deadline += time.monotonic() - start  # a slow suite takes no time from the search
        return offer._replace(repair=replace(offer.repair, breaks=(objection,))) if objection else offer

    def _fix(self, title: str, changed: Sources) -> Fix:
        edits = []
        for file, text in self._trial.loaded.sources.texts.items():
            edits += edits_between(text, changed.texts.get(file, text), file)
        return Fix(title, tuple(edits))

    def _is_out_of_time(self) -> bool:
        self.ran_out_of_time |= time.monotonic() > self._deadline
        return self.ran_out_of_time

    def _search_checkpoint(self) -> None:
        self._trial.checkpoint()
        if self._is_out_of_time():
            raise OutOfTime

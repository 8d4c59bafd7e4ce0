"""Repairs for a report's findings. Each is offered only after it has been tried on the model. See docs/repairs.md."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Literal

from aporia.analysis.load import LoadedModel
from aporia.analysis.report import Report
from aporia.analysis.settings import Settings
from aporia.execute.executor import Checkpoint, keep_going
from aporia.findings.finding import Finding
from aporia.findings.number_text import percent
from aporia.repair.narrowing import NarrowerRange, narrowing
from aporia.repair.proposals import propose
from aporia.repair.source import Proposal, Source
from aporia.repair.trial import Symptom, Trial
from aporia.source.diagnostics import Fix

# For each finding: how many proposals are tried on its witnesses, how many changes may go on to a campaign, and
# how many places one change may touch. Together they keep a fruitless search to a few seconds.
_MOST_PROPOSALS = 24
_MOST_CAMPAIGNS = 4
_MOST_PLACES = 3
# Rounding faults fade out rather than end, so each failed try at narrowing keeps further from the last witness.
_MARGINS = (0.0, 0.02, 0.1)
_MOST_INPUTS = 2
# Each step takes a finding away, so only a search that keeps turning up old ones could go on longer.
_MOST_STEPS = 100


@dataclass(frozen=True)
class Repair:
    fix: Fix
    finding: int  # index into `Report.findings`; one fix may repair several, and then comes once for each
    kind: Literal["rewrite", "narrowing"]  # a narrowing changes what the model claims
    verified: str


@dataclass(frozen=True)
class AppliedRepair:
    """A repair, with the reports on the text before and after it."""

    repair: Repair
    before: Report
    after: Report


def find_repairs(
    loaded: LoadedModel, report: Report, settings: Settings, checkpoint: Checkpoint = keep_going
) -> list[Repair]:
    """At most one of each kind for a finding, rewrites first. Each was verified alone, on the text as it is."""
    if loaded.model.outputs:
        return []  # verifying would have to start the outside code
    repairer = Repairer(loaded, settings, checkpoint)
    return [*repairer.rewrites(report), *repairer.narrowings(report)]


class Repairer:
    """Finds repairs as they are asked for. Raises `Cancelled` if the checkpoint does."""

    def __init__(self, loaded: LoadedModel, settings: Settings, checkpoint: Checkpoint = keep_going) -> None:
        self._source = Source(loaded)
        self._trial = Trial(loaded, settings, checkpoint)
        self._checkpoint = checkpoint

    @property
    def report(self) -> Report:
        """Of the model as it is, under the settings that repairs are verified with."""
        return self._trial.campaign(self._trial.loaded).report

    def one_after_another(self) -> Iterator[AppliedRepair]:
        """Rewrites and then narrowings, each verified on the text that those before it leave."""
        repairer = self
        for find in (Repairer.rewrites, Repairer.narrowings):
            for _ in range(_MOST_STEPS):
                if not (repair := next(find(repairer, repairer.report), None)):
                    break
                before, repairer = repairer.report, repairer._after(repair)
                yield AppliedRepair(repair, before, repairer.report)

    def rewrites(self, report: Report) -> Iterator[Repair]:
        for index, finding in enumerate(report.findings):
            proposals = propose(self._source, finding, self._checkpoint)
            suspect = self._trial.suspect(finding) if proposals else None
            if suspect and (repair := self._rewrite(index, suspect, proposals)):
                yield repair

    def narrowings(self, report: Report) -> Iterator[Repair]:
        for index, finding in enumerate(report.findings):
            if (suspect := self._trial.suspect(finding)) and (repair := self._narrow(index, suspect, finding)):
                yield repair

    def _after(self, repair: Repair) -> "Repairer":
        changed = self._trial.changed(repair.fix)
        assert changed is not None
        repairer = Repairer(changed, self._trial.settings, self._checkpoint)
        repairer._trial.campaigns[changed.text] = self._trial.campaign(changed)
        return repairer

    def _rewrite(self, index: int, suspect: Symptom, proposals: list[Proposal]) -> Repair | None:
        trial, campaigns = self._trial, 0
        for chosen in _selections(proposals):
            fix = self._source.fix(chosen)
            changed = trial.changed(fix)
            if not (changed and trial.passes_witnesses(changed, suspect)):
                continue
            is_clamp = any(each.kind == "clamp" for each in chosen)
            if not (compared := trial.same_exact_values(changed, suspect, is_clamp)):
                continue
            if not trial.witnesses_after(changed, suspect) and trial.finds_nothing_new(changed):
                exact = f"the exact values are the same at {compared} point{'s' * (compared > 1)}"
                return Repair(fix, index, "rewrite", f"{self._outcome(changed)}, and {exact}")
            if (campaigns := campaigns + 1) == _MOST_CAMPAIGNS:
                break
        return None

    def _narrow(self, index: int, suspect: Symptom, finding: Finding) -> Repair | None:
        trial, inputs = self._trial, self._trial.loaded.model.inputs

        def attempt(axis: int, witnesses: list[tuple[float, ...]], margin: float) -> NarrowerRange | None:
            return narrowing(self._source, inputs[axis], [point[axis] for point in witnesses], margin)

        free = [axis for axis, spec in enumerate(inputs) if spec.name not in trial.settings.ranges]
        kept = {axis: first.kept for axis in free if (first := attempt(axis, suspect.witnesses, 0.0))}
        for axis in sorted(kept, key=lambda axis: -kept[axis])[:_MOST_INPUTS]:
            witnesses = suspect.witnesses
            for margin in _MARGINS[finding.code in ("inaccurate", "anomaly") :]:
                if not (narrower := attempt(axis, witnesses, margin)) or not (changed := trial.changed(narrower.fix)):
                    break
                if more := trial.witnesses_after(changed, suspect):
                    witnesses = witnesses + more
                elif trial.finds_nothing_new(changed):
                    trusted = percent(trial.campaign(changed).report.volume.trusted)
                    share = f"{percent(narrower.kept)} of the range is kept, and {trusted} of the new domain is trusted"
                    return Repair(narrower.fix, index, "narrowing", f"{self._outcome(changed)}; {share}")
        return None

    def _outcome(self, changed: LoadedModel) -> str:
        evaluations = self._trial.campaign(changed).report.cost.evaluations
        return f"a fresh campaign of {evaluations:,} evaluations shows the finding gone and no new one"


def _selections(proposals: list[Proposal]) -> Iterator[tuple[Proposal, ...]]:
    """Each alone and then several together, as digits may be lost in more than one place. Identities come first."""
    identities = [each for each in proposals if each.kind == "identity"]
    for pool in (identities, proposals):
        for size in range(1, _MOST_PLACES + 1):
            untried = (
                chosen
                for chosen in combinations(pool[:_MOST_PROPOSALS], size)
                if pool is identities or any(each.kind != "identity" for each in chosen)
                if not any(first.overlaps(second) for first, second in combinations(chosen, 2))
            )
            yield from islice(untried, _MOST_PROPOSALS // size)

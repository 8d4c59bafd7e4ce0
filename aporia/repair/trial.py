"""Decides whether a changed model is a repair of the original."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aporia.analysis.load import LoadedModel, ModelError
from aporia.analysis.ranges import narrowed
from aporia.analysis.run import Analysis, analyse
from aporia.analysis.settings import BUDGET_LIMIT, DEFAULT_BUDGET, Settings
from aporia.evidence.equip import equip
from aporia.evidence.observations import Point
from aporia.evidence.observer import Observer
from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Bools, Cancelled, Checkpoint, Floats
from aporia.findings.finding import Finding
from aporia.ir.formats import FORMATS
from aporia.ir.model import Model
from aporia.source.diagnostics import Fix

# Exact values agree if they differ by no more than this share, or so many roundings. It is not 0, because `e` is
# a stored number while `exp` is exact, and because a series is cut off.
SAME_WITHIN, SAME_WITHIN_ROUNDINGS = 1e-13, 16
# How many points of each kind go to the exact reference: the most, unless that takes more steps than this.
_MOST_POINTS, _FEWEST_POINTS, _STEPS = 64, 4, 100_000


@dataclass(frozen=True)
class Symptom:
    """One finding of a campaign. A cause is its column, which no change that keeps the results can move."""

    cause: int
    effects: frozenset[int]  # the other causes that it sets off
    blamed: str  # the text of its origin, which tells apart two findings of one cause
    witnesses: list[Point]


class Trial:
    def __init__(self, loaded: LoadedModel, settings: Settings, checkpoint: Checkpoint) -> None:
        self.loaded = loaded
        self._checkpoint = checkpoint
        # However little the user asked of the first campaign, a repair gets a full one.
        budget = max(settings.budget or 0, DEFAULT_BUDGET)
        self.settings = replace(
            settings, budget=budget, strategy="adaptive", prove=True, minimise=False, time=None, ablate=()
        )
        self.campaigns: dict[str, Analysis] = {}

    @cached_property
    def original(self) -> Observer:
        return self.campaign(self.loaded).campaign.observer

    def suspect(self, finding: Finding) -> Symptom | None:
        """The finding, with all the witnesses that a full campaign has for it."""
        causes = [(cause.code, cause.span) for cause in self.original.causes.all]
        if (finding.code, finding.span) not in causes:
            return None
        own = Symptom(
            causes.index((finding.code, finding.span)),
            frozenset(),
            self.loaded.sources.text_at(finding.origin),
            [tuple(finding.witness[spec.name] for spec in self.loaded.model.inputs)],
        )
        alike = [each for each in self._symptoms(self.loaded) if each.cause == own.cause]
        same = max(alike, key=lambda each: (own.witnesses[0] in each.witnesses, each.blamed == own.blamed), default=own)
        return replace(same, witnesses=list(dict.fromkeys(own.witnesses + same.witnesses)))

    def changed(self, fix: Fix) -> LoadedModel | None:
        """None unless it compiles, to the same results in the same units."""
        try:
            changed = self.loaded.edited(fix.edits)
        except ModelError:
            return None
        return changed if _results(changed.model) == _results(self.loaded.model) else None

    def campaign(self, loaded: LoadedModel) -> Analysis:
        if loaded.text not in self.campaigns:
            analysis = analyse(loaded, self.settings, checkpoint=self._checkpoint)
            if not analysis.report.complete:
                raise Cancelled
            self.campaigns[loaded.text] = analysis
        return self.campaigns[loaded.text]

    def passes_witnesses(self, changed: LoadedModel, suspect: Symptom) -> bool:
        """A quick test, which spares most wrong proposals a campaign."""
        failed = self._failed(changed, suspect.cause, suspect.witnesses)
        # Where two findings overlap, the other one still fails there.
        return not (failed.all() if self._others_alike(suspect) else failed.any())

    def witnesses_after(self, changed: LoadedModel, suspect: Symptom) -> list[Point]:
        """Where a fresh campaign still shows the finding, or one of its effects."""
        others, witnesses = self._others_alike(suspect), []
        for symptom in self._symptoms(changed):
            if symptom.blamed in others:
                others.remove(symptom.blamed)
            elif suspect.cause in (symptom.cause, *symptom.effects) or symptom.cause in suspect.effects:
                witnesses += symptom.witnesses
        return witnesses

    def finds_nothing_new(self, changed: LoadedModel) -> bool:
        """A finding is an old one if the original fails there in the same way, whether or not its campaign saw it."""
        unknown, was_unknown = (self.campaign(each).report.volume.unknown for each in (changed, self.loaded))
        # A finding must not vanish merely because the campaign can no longer tell.
        return unknown <= max(self.settings.max_unknown, was_unknown) and all(
            self._failed(self.loaded, symptom.cause, symptom.witnesses).any() for symptom in self._symptoms(changed)
        )

    def same_exact_values(self, changed: LoadedModel, suspect: Symptom, is_clamp: bool) -> int:
        """At how many points the exact results were compared; 0 if they differ at any."""
        points = list(dict.fromkeys([*self._some(suspect.witnesses), *self._spread]))
        rows = np.array(points, float).reshape(len(points), -1)
        old, left_domain = self._exact(self.loaded.model, rows)
        new, _ = self._exact(changed.model, rows)
        precision, has_value = changed.model.precision, ~np.isnan(old)
        format = FORMATS[precision]
        share = max(SAME_WITHIN, SAME_WITHIN_ROUNDINGS * format.unit)
        with np.errstate(all="ignore"):
            agrees = np.isclose(new, old, rtol=share, atol=format.smallest_normal)
        if (has_value & ~agrees).any() or (
            is_clamp and (left_domain & (~has_value & ~np.isnan(new)).any(axis=1)).any()
        ):
            return 0
        return int(has_value.all(axis=1).sum())

    @cached_property
    def _count(self) -> int:
        observations = self.original.observations
        steps = float(observations.table.steps[: len(observations)].mean())
        return max(min(_MOST_POINTS, int(_STEPS / (steps + 1))), _FEWEST_POINTS)

    @cached_property
    def _spread(self) -> list[Point]:
        """First an even spread, then some of the corners, zeros and edges that the campaign went to."""
        observations, space = self.original.observations, self.original.space
        positions = np.random.default_rng(self.settings.seed).random((self._count, len(space.axes)))
        even = [tuple(row) for row in space.points_at(positions).tolist()]
        admitted = np.flatnonzero(~observations.table.excluded[: len(observations)])
        return [*even, *self._some([observations.points[index] for index in admitted])]

    def _some(self, points: list[Point]) -> list[Point]:
        return points[:: -(-len(points) // self._count)] if points else []

    def _symptoms(self, loaded: LoadedModel) -> list[Symptom]:
        analysis = self.campaign(loaded)
        points, explanation = analysis.campaign.observer.observations.points, analysis.explanation
        return [
            Symptom(
                fault.column,
                frozenset(fault.folded),
                loaded.sources.text_at(finding.origin),
                [points[index] for index in np.flatnonzero(fault.members)],
            )
            for fault, finding in zip(explanation.faults, explanation.findings, strict=True)
        ]

    def _others_alike(self, suspect: Symptom) -> list[str]:
        """What is blamed by each other finding of the original that shares a cause with this one."""
        causes = {suspect.cause, *suspect.effects}
        alike = [each for each in self._symptoms(self.loaded) if causes & {each.cause, *each.effects}]
        return [each.blamed for each in alike if (each.cause, each.blamed) != (suspect.cause, suspect.blamed)]

    def _failed(self, loaded: LoadedModel, cause: int, points: list[Point]) -> Bools:
        observer = equip(narrowed(loaded.model, self.settings.ranges), BUDGET_LIMIT, checkpoint=self._checkpoint)
        observer.observe(self._spread[: self._count])  # the first points set what counts as a negligible error
        ids = observer.observe(self._some(points), jumps=True)
        if observer.causes.all[cause].kind == "anomaly":
            observer.judges.meter, results = self.original.judges.meter, [observer.causes.all[cause].index]
            observer.report_anomalies(observer.measure(ids, results), results)
        return observer.observations.table.failed[ids, cause]

    def _exact(self, model: Model, points: Floats) -> tuple[Floats, Bools]:
        """The exact results, NaN where there is none, and whether real arithmetic left a function's domain."""
        reference = ExactReference(model, checkpoint=self._checkpoint)
        values, left_domain = np.empty((len(points), len(model.results))), np.empty(len(points), bool)
        for row in range(len(points)):
            values[row] = reference.evaluate(points[row : row + 1]).value[0]
            left_domain[row] = reference.domain.left_domain
        return values, left_domain


def _results(model: Model) -> list[tuple[str, str]]:
    return [(result.name, model.units[result.register]) for result in model.results]

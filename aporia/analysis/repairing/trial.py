"""Decides whether a changed model is a repair of the original."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from aporia.analysis.ranges import narrowed
from aporia.analysis.run import Analysis, analyse
from aporia.analysis.settings import BUDGET_LIMIT, DEFAULT_BUDGET, Settings
from aporia.analysis.sources import LoadedModel, ModelError, load_text
from aporia.evidence.equip import equip
from aporia.evidence.observations import Point
from aporia.evidence.observer import Observer
from aporia.execute.exact import ExactReference
from aporia.execute.executor import Bools, Cancelled, Checkpoint, Floats
from aporia.findings.finding import Finding
from aporia.ir.model import Model
from aporia.syntax.diagnostics import Fix, apply_edits

# Exact values agree if they differ by no more than this share. It is not 0, because `e` is a stored number
# while `exp` is exact, and because a series is cut off.
SAME_WITHIN = {"f64": 1e-13, "f32": 1e-6}
# How many points of each kind go to the exact reference: the most, unless that takes more steps than this.
_MOST_POINTS, _FEWEST_POINTS, _STEPS = 64, 4, 100_000


@dataclass(frozen=True)
class Suspect:
    """A finding's cause, and points that show it."""

    cause: int  # its column, which no change that keeps the results can move
    witnesses: list[Point]  # all that are known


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

    def suspect(self, finding: Finding) -> Suspect | None:
        observer = self.original
        for column, cause in enumerate(observer.causes.all):
            if (cause.code, cause.span) == (finding.code, finding.span):
                first = tuple(finding.witness[spec.name] for spec in observer.model.inputs)
                return Suspect(column, [first, *_witnesses(observer, column)])
        return None

    def changed(self, fix: Fix) -> LoadedModel | None:
        """None unless it compiles, to the same results in the same units."""
        try:
            changed = load_text(apply_edits(self.loaded.text, fix.edits), self.loaded.path)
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

    def passes_witnesses(self, changed: LoadedModel, suspect: Suspect) -> bool:
        return not self._fails(changed, suspect.cause, self._some(suspect.witnesses))

    def witnesses_after(self, changed: LoadedModel, suspect: Suspect) -> list[Point]:
        """Those of a fresh campaign."""
        observer = self.campaign(changed).campaign.observer
        return _witnesses(observer, suspect.cause)

    def finds_nothing_new(self, changed: LoadedModel) -> bool:
        """A failure that only the fresh campaign saw is still an old one if the original fails at the same points."""
        analysis = self.campaign(changed)
        observer, known = analysis.campaign.observer, self.original.observations.witness_counts
        for cause in np.flatnonzero(known == 0).tolist():
            witnesses = _witnesses(observer, cause)
            if witnesses and not self._fails(self.loaded, cause, self._some(witnesses)):
                return False
        was_unknown = self.campaign(self.loaded).report.volume.unknown
        # A finding must not vanish merely because the campaign can no longer tell.
        return analysis.report.volume.unknown <= max(self.settings.max_unknown, was_unknown)

    def same_exact_values(self, changed: LoadedModel, suspect: Suspect, is_clamp: bool) -> int:
        """At how many points the exact results were compared; 0 if they differ at any."""
        points = list(dict.fromkeys([*self._some(suspect.witnesses), *self._spread]))
        rows = np.array(points, float).reshape(len(points), -1)
        old, left_domain = self._exact(self.loaded.model, rows)
        new, _ = self._exact(changed.model, rows)
        precision, has_value = changed.model.precision, ~np.isnan(old)
        tiny = np.finfo(np.float32 if precision == "f32" else np.float64).tiny
        with np.errstate(all="ignore"):
            agrees = np.isclose(new, old, rtol=SAME_WITHIN[precision], atol=float(tiny))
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

    def _fails(self, loaded: LoadedModel, cause: int, points: list[Point]) -> bool:
        observer = equip(narrowed(loaded.model, self.settings.ranges), BUDGET_LIMIT, checkpoint=self._checkpoint)
        observer.observe(self._spread[: self._count])  # the first points set what counts as a negligible error
        ids = observer.observe(points, jumps=True)
        return bool(observer.observations.table.failed[ids, cause].any())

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


def _witnesses(observer: Observer, column: int) -> list[Point]:
    return [observer.observations.points[index] for index in observer.observations.witnesses(column)]

"""Decides whether a changed model is a repair of the original."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from aporia.analysis.assemble import Analysis
from aporia.analysis.poles import ExactFormula
from aporia.analysis.ranges import narrowed
from aporia.analysis.run import analyse
from aporia.analysis.settings import BUDGET_LIMIT, DEFAULT_BUDGET, Settings
from aporia.evidence.equip import equip
from aporia.evidence.observer import Observer
from aporia.execute.executor import Bools, Cancelled, Checkpoint, Floats
from aporia.execute.floats.batch import BatchExecutor
from aporia.findings.finding import Finding
from aporia.frontends.callers import CallReport
from aporia.frontends.seam import LoadedModel
from aporia.ir.model import Guard, Model, Require, walk
from aporia.ir.targets import retarget
from aporia.records import record
from aporia.repair.comparison import Comparer, Comparison
from aporia.repair.formulas.rows import spread_points
from aporia.source.sources import ModelError, Sources

# How many points of each kind go to the exact reference: the most, unless that takes more steps than this.
_MOST_POINTS, _FEWEST_POINTS, _STEPS = 64, 4, 100_000
# A result has moved if by more than this many units of rounding.
_MOVED = 1000
# At a pole, a result is over this many times its usual size.
_HUGE = 1e6
# A run that gives no good number may fail in any of these ways, and a repair may turn one into another.
_SPOILT = ("raised", "non-finite", "inaccurate", "anomaly")

Key = tuple[str, int]  # the kind and index of a cause, which no change that keeps the results can move


@record
class Symptom:
    """One finding of a campaign, with all its witnesses."""

    finding: Finding
    cause: Key
    effects: frozenset[Key]  # the other causes that it sets off
    blamed: str  # the text of its origin, which tells apart two findings of one cause
    witnesses: Floats


class Trial:
    def __init__(self, loaded: LoadedModel, settings: Settings, checkpoint: Checkpoint) -> None:
        self.loaded = loaded
        self.checkpoint = checkpoint
        # However little the user asked of the first campaign, a repair gets a full one.
        budget = max(settings.budget or 0, DEFAULT_BUDGET)
        settings = replace(settings, target=loaded.arithmetic(settings.target))
        self.settings = replace(
            settings, budget=budget, strategy="adaptive", prove=True, minimise=False, time=None, ablate=()
        )
        self.campaigns: dict[tuple[str, ...], Analysis] = {}
        self.call_reports: dict[tuple[str, ...], CallReport] = {}  # both by the changed texts

    def include_findings_of(self, asked: Settings) -> None:
        """`aporia run` may find with its own budget and strategy what the campaign here does not. Then that counts."""
        asked = replace(asked, budget=asked.budget or DEFAULT_BUDGET, minimise=False, time=None)
        if asked != self.settings:
            own = analyse(self.loaded, asked, checkpoint=self.checkpoint)
            if not own.report.complete:
                raise Cancelled
            if len(own.report.findings) > len(self.campaign(self.loaded).report.findings):
                self.campaigns[_texts(self.loaded)] = own

    def after(self, changed: LoadedModel) -> "Trial":
        trial = Trial(changed, self.settings, self.checkpoint)
        trial.campaigns[_texts(changed)] = self.campaign(changed)
        return trial

    def model(self, loaded: LoadedModel) -> Model:
        """As the campaigns see it."""
        return retarget(self.as_written(loaded), self.settings.target)

    def as_written(self, loaded: LoadedModel) -> Model:
        return narrowed(loaded.model, self.settings.ranges)

    @cached_property
    def original(self) -> Observer:
        return self.campaign(self.loaded).campaign.observer

    def load(self, sources: Sources | None) -> LoadedModel | None:
        """None unless it compiles, to the same results in the same units, with all its rules and `raise`s."""
        try:
            changed = self.loaded.reloaded(sources) if sources else None
        except ModelError:
            return None
        if not changed or changed.model.outputs or _results(changed.model) != _results(self.loaded.model):
            return None
        return changed if _checks(changed.model) >= _checks(self.loaded.model) else None

    def campaign(self, loaded: LoadedModel) -> Analysis:
        if (key := _texts(loaded)) not in self.campaigns:
            analysis = analyse(loaded, self.settings, checkpoint=self.checkpoint)
            if not analysis.report.complete:
                raise Cancelled
            self.campaigns[key] = analysis
        return self.campaigns[key]

    def symptoms(self, loaded: LoadedModel) -> list[Symptom]:
        analysis = self.campaign(loaded)
        observer, explanation = analysis.campaign.observer, analysis.explanation
        keys = _keys(observer)
        return [
            Symptom(
                finding,
                keys[fault.column],
                frozenset(keys[column] for column in fault.folded),
                loaded.sources.text_at(finding.origin),
                observer.observations.table.points[np.flatnonzero(fault.members)],
            )
            for fault, finding in zip(explanation.faults, explanation.findings, strict=True)
            if not fault.is_hint
        ]

    def symptom_of(self, finding: Finding) -> Symptom | None:
        """The finding, which may be from a smaller campaign, with all the witnesses that a full one has for it."""
        causes = [(cause.code, cause.span) for cause in self.original.causes.all]
        if (finding.code, finding.span) not in causes:
            return None
        key = _keys(self.original)[causes.index((finding.code, finding.span))]
        witness = np.array([finding.witness_for(self.loaded.model.inputs)], float)
        own = Symptom(finding, key, frozenset(), self.loaded.sources.text_at(finding.origin), witness[:0])
        same = max(
            (each for each in self.symptoms(self.loaded) if each.cause == key),
            key=lambda each: ((each.witnesses == witness).all(axis=1).any(), each.blamed == own.blamed),
            default=own,
        )
        return replace(same, finding=finding, witnesses=np.concatenate([witness, same.witnesses]))

    def is_at_a_pole(self, symptom: Symptom) -> bool:
        """Whether a result is infinite where, exactly, it is only just finite."""
        model, points = self.model(self.loaded), symptom.witnesses[:1]
        if symptom.finding.code not in ("non-finite", "raised") or symptom.finding.culprit != "rounding":
            return False
        formula = ExactFormula(model, self.checkpoint)
        exact = formula.reference.evaluate(points).value[0]
        is_huge = (np.abs(exact) > _HUGE * self.original.judges.sizes) & np.isfinite(exact)
        return bool(is_huge.any()) and not formula.is_steady(points[0].tolist())

    def left_of(self, symptom: Symptom, changed: LoadedModel) -> list[Symptom]:
        """What a fresh campaign still shows of the finding, or of its effects."""
        causes = {symptom.cause, *symptom.effects}
        alike = [each for each in self.symptoms(self.loaded) if causes & {each.cause, *each.effects}]
        others = [each for each in alike if (each.cause, each.blamed) != (symptom.cause, symptom.blamed)]
        left = []
        for each in self.symptoms(changed):
            if same := [other for other in others if _is_the_same(other, each)]:
                others = [other for other in others if other is not same[0]]
            elif any(_are_akin(cause, own) for cause in causes for own in (each.cause, *each.effects)):
                left.append(each)
        return left

    def cured_by(self, changed: LoadedModel) -> list[int]:
        """The indices of the findings that a fresh campaign shows nothing of."""
        left = [cause for each in self.symptoms(changed) for cause in (each.cause, *each.effects)]
        before = enumerate(self.symptoms(self.loaded))
        return [index for index, each in before if not any(_are_akin(each.cause, cause) for cause in left)]

    def new_symptoms(self, changed: LoadedModel) -> list[Symptom]:
        """A finding is an old one if the original fails there in the same way, whether or not its campaign saw it."""
        return [
            each for each in self.symptoms(changed) if not self.fails(self.loaded, each.cause, each.witnesses).any()
        ]

    def can_still_tell(self, changed: LoadedModel) -> bool:
        """A finding must not vanish merely because the campaign can no longer judge."""
        new, old = (self.campaign(each).report for each in (changed, self.loaded))
        unknown, was_unknown = new.volume.unknown_of_admitted, old.volume.unknown_of_admitted
        is_newly_inconclusive = new.verdict == "inconclusive" and new.verdict_reason != old.verdict_reason
        return unknown <= max(self.settings.max_unknown, was_unknown) and not (is_newly_inconclusive and not unknown)

    def fails(self, loaded: LoadedModel, cause: Key, points: Floats) -> Bools:
        """Whether it fails in that way at each of `some(points)`. A quick test, which spares most drafts a campaign."""
        observer = equip(self.model(loaded), BUDGET_LIMIT, checkpoint=self.checkpoint)
        observer.observe(list(map(tuple, self.spread[0].tolist())))  # these set what counts as a negligible error
        ids = observer.observe(list(map(tuple, self.some(points).tolist())), jumps=True)
        if cause[0] == "anomaly":
            observer.judges.meter = self.original.judges.meter
            observer.report_anomalies(observer.measure(ids, [cause[1]]), [cause[1]])
        columns = [column for column, key in enumerate(_keys(observer)) if _are_akin(key, cause)]
        return np.asarray(observer.observations.table.failed[ids][:, columns].any(axis=1))

    def compare(self, changed: LoadedModel, points: Floats) -> Comparison:
        return self._comparer.compare(self.model(changed), points)

    def most_changed(self, changed: LoadedModel, visitor: LoadedModel) -> Floats:
        """Of the points that the campaign on `visitor` went to, some of those where the change moves a result."""
        seen = self.campaign(visitor).campaign.observer.observations
        points = seen.table.points[: len(seen)][~seen.table.excluded[: len(seen)]][:: (_MOST_POINTS // self.count) ** 2]
        old, new = (
            BatchExecutor(self.model(each), self.checkpoint).execute(points).results for each in (self.loaded, changed)
        )
        with np.errstate(all="ignore"):
            has_moved = (np.abs(new - old) > np.abs(old) * _MOVED * self.original.judges.unit).any(axis=1)
        is_lost, is_gained = ((np.isfinite(a) & ~np.isfinite(b)).any(axis=1) for a, b in ((old, new), (new, old)))
        return np.concatenate(
            [self.some(points[has_moved], 2), self.some(points[is_lost]), self.some(points[is_gained])]
        )

    @cached_property
    def count(self) -> int:
        observations = self.original.observations
        steps = float(observations.table.steps[: len(observations)].mean())
        return max(min(_MOST_POINTS, int(_STEPS / (steps + 1))), _FEWEST_POINTS)

    @cached_property
    def spread(self) -> list[Floats]:
        """Points spread as the ranges say, points spread by size, and some of the corners, zeros and edges."""
        observations, random = self.original.observations, np.random.default_rng(self.settings.seed)
        admitted = observations.table.points[: len(observations)][~observations.table.excluded[: len(observations)]]
        space = self.original.space
        is_special = ((admitted == 0) | (admitted == space.lo) | (admitted == space.hi)).any(axis=1)
        special = np.concatenate([self.some(admitted[is_special]), self.some(admitted[~is_special])])
        return [*spread_points(self.model(self.loaded), self.count, random, self.checkpoint), special]

    def some(self, points: Floats, times: int = 1) -> Floats:
        return points[:: -(-len(points) // (times * self.count)) or 1]

    @cached_property
    def _comparer(self) -> Comparer:
        return Comparer(self.model(self.loaded), self.checkpoint)


def _keys(observer: Observer) -> list[Key]:
    """An edit renumbers the operations that may raise, so those that are not the author's own count as one."""
    errors = observer.model.errors
    deliberate = [index for index, error in enumerate(errors) if error.deliberate]
    return [
        (("raise", deliberate.index(each.index)) if each.index in deliberate else ("raised", 0))
        if each.kind == "raised"
        else (each.kind, each.index)
        for each in observer.causes.all
    ]


def _are_akin(first: Key, second: Key) -> bool:
    if first[0] in _SPOILT and second[0] in _SPOILT:
        return first[1] == second[1] or "raised" in (first[0], second[0])
    return first == second


def _is_the_same(old: Symptom, new: Symptom) -> bool:
    """An operation that was rewritten has other text, so a fault of the model itself is known by that alone."""
    return old.cause == new.cause and (
        old.blamed == new.blamed or old.finding.culprit == new.finding.culprit == "model"
    )


def _texts(loaded: LoadedModel) -> tuple[str, ...]:
    return tuple(loaded.sources.texts.values())


def _results(model: Model) -> list[tuple[str, str]]:
    return [(result.name, model.units[result.register]) for result in model.results]


def _checks(model: Model) -> int:
    """How many places test a rule or raise an error of the author's. To write a call out would lose its own."""
    places = set()
    for each in walk(model.body):
        if isinstance(each, Require) or (isinstance(each, Guard) and model.errors[each.error].deliberate):
            places.add((each.span, each.calls))
    return len(places)

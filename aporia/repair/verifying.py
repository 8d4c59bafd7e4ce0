"""Puts drafts on trial, and learns from those that fail, until one is a repair."""

from collections.abc import Hashable

import numpy as np

from aporia.execute.arrays import distinct
from aporia.execute.executor import Bools, Floats
from aporia.findings.finding import Finding
from aporia.frontends.seam import LoadedModel
from aporia.ir.formats import FORMATS
from aporia.records import record
from aporia.repair.comparison import Comparison
from aporia.repair.drafts import Draft, Drafter
from aporia.repair.trial import Symptom, Trial

_MOST_ROUNDS = 6
# A repair that leaves some of a finding must cure this share of its witnesses. With `--all`, and so with any loss
# that was spared, it is enough to gain this many digits on average.
_LEAST_CURED, _LEAST_GAIN = 0.5, 0.1
# No result may lose more digits than this on average, which is about one further rounding.
_MOST_LOST = 0.15


@record
class Rewrite:
    """A draft that has passed, with what its trial showed."""

    draft: Draft
    compared: int  # at how many points the exact values are the same
    digits: tuple[int, int] | None  # the fewest that are right at the witnesses, before and after
    worse: Floats  # the points at which a result that was accurate no longer is
    left: tuple[Finding, ...]
    results: tuple[int, ...]  # those whose values it changes

    @property
    def loaded(self) -> LoadedModel:
        return self.draft.loaded

    @property
    def breaks_nothing(self) -> bool:
        return self.draft.breaks_nothing and not len(self.worse)


def verified_rewrites(
    trial: Trial, drafter: Drafter, symptom: Symptom | None, skipped: set[Hashable], improves_all: bool
) -> list[Rewrite]:
    """The repair, then other offers."""
    best: Rewrite | None = None
    others: list[Draft] = []
    previous = None
    for count in range(1, _MOST_ROUNDS + 1):
        first, *rest = drafter.drafts(skipped) or [previous or Draft(trial.loaded)]
        if not first.formulas:
            break
        is_as_before = previous is not None and previous.loaded.sources == first.loaded.sources
        is_last = count == _MOST_ROUNDS or is_as_before or drafter.is_out_of_time
        verification, previous = _Verification(trial, first, symptom, improves_all, is_last), first
        if verification.rewrite and (not best or _merit(verification.rewrite) >= _merit(best)):
            best, others = verification.rewrite, rest
        if is_last or not (
            len(verification.counterexamples) or (len(verification.witnesses) and verification.was_promising)
        ):
            break
        drafter.learn(verification.witnesses, verification.counterexamples)
    if not best:
        return []
    verified = (_Verification(trial, draft, symptom, improves_all, True).rewrite for draft in others)
    return [
        best,
        *(each for each in verified if each and _merit(each) >= _merit(best) and each.digits != best.digits),
    ]


def verified_draft(trial: Trial, draft: Draft, symptom: Symptom) -> Rewrite | None:
    return _Verification(trial, draft, symptom, False, True).rewrite


def _merit(rewrite: Rewrite) -> tuple[bool, int, int]:
    return rewrite.breaks_nothing, -len(rewrite.left), -len(rewrite.worse)


class _Verification:
    """The cheap tests come first. `rewrite` is None unless the draft passes them all."""

    def __init__(self, trial: Trial, draft: Draft, symptom: Symptom | None, improves_all: bool, is_last: bool) -> None:
        self._trial, self._gives_new_values = trial, draft.gives_new_values
        self.rewrite: Rewrite | None = None
        self.witnesses = self.counterexamples = trial.spread[0][:0]
        self.was_promising = False  # it cured the witnesses that were known
        changed, own = draft.loaded, trial.some(symptom.witnesses) if symptom else self.witnesses
        first = trial.compare(changed, np.concatenate([own, *trial.spread, trial.most_changed(changed, trial.loaded)]))
        if self._refutes(first) or (len(self.counterexamples) and not is_last):
            return
        if symptom:
            has_value = (
                ~np.isnan(first.before[: len(own)]).all(axis=1) if first.before.size else np.ones(len(own), bool)
            )
            is_cured = ~trial.fails(changed, symptom.cause, own)
            self.was_promising = bool(is_cured[has_value].all() and is_cured.any())
        is_enough = symptom and is_cured.sum() >= max(_LEAST_CURED * has_value.sum(), 1)
        gains = self._gains(first, slice(None))
        if not (is_enough or (improves_all and gains.max(initial=0) >= _LEAST_GAIN)):
            return
        ordinary = slice(len(own), len(own) + len(trial.spread[0]) + len(trial.spread[1]))
        if self._gains(first, ordinary).min(initial=0) < -_MOST_LOST:
            self.counterexamples = first.points[ordinary][(first.after > 2 * first.before)[ordinary].any(axis=1)]
            return
        left, new = trial.left_of(symptom, changed) if symptom else [], trial.new_symptoms(changed)
        failing = [trial.some(each.witnesses) for each in trial.symptoms(changed) if each.finding.culprit != "model"]
        second = trial.compare(
            changed, np.concatenate([first.points[:1], trial.most_changed(changed, changed), *failing])
        )
        self.witnesses = np.concatenate(
            [self.witnesses, *(trial.some(each.witnesses)[::2] for each in left if each.finding.culprit != "model")]
        )
        if self._refutes(second):
            return
        worse = np.concatenate([self._worse(first), self._worse(second)])
        self.counterexamples = np.concatenate([trial.some(worse), *(trial.some(each.witnesses) for each in new)])
        if new or not trial.can_still_tell(changed):
            return
        compared = {point.tobytes() for each in (first, second) for point in each.points[each.is_compared.all(axis=1)]}
        if compared:
            rows = slice(len(own)) if symptom else slice(None)
            digits = self._digits(first.before[rows], first.after[rows])
            results = tuple(np.flatnonzero(_has_changed(first.before, first.after)).tolist())
            findings = tuple(each.finding for each in left)
            self.rewrite = Rewrite(draft, len(compared), digits, distinct(worse, axis=0), findings, results)

    def _refutes(self, comparison: Comparison) -> bool:
        differs = comparison.differs & comparison.is_compared if self._gives_new_values else comparison.differs
        wrong = comparison.points[differs.any(axis=1)]
        self.counterexamples = np.concatenate([self._trial.some(each) for each in (wrong, self._worse(comparison))])
        return bool(len(wrong))

    def _worse(self, comparison: Comparison) -> Floats:
        points: Floats = comparison.points[comparison.is_worse(self._trial.original.policy.relative_error)]
        return points

    def _gains(self, comparison: Comparison, rows: slice) -> Floats:
        """For each result, in digits, on average over these rows."""
        before, after, unit = comparison.before[rows], comparison.after[rows], self._trial.original.judges.unit
        gains = np.nan_to_num(np.log10((before + unit) / (after + unit)))
        return np.asarray(gains.sum(axis=0) / np.maximum((~np.isnan(before)).sum(axis=0), 1))

    def _digits(self, before: Floats, after: Floats) -> tuple[int, int] | None:
        """Of the results that the draft changes."""
        is_changed = _has_changed(before, after)
        if not is_changed.any():
            return None
        every = FORMATS[self._trial.loaded.model.precision].digits
        old, new = (min(int(-np.log10(np.nanmax(each[:, is_changed]) + 1e-99)), every) for each in (before, after))
        return old, new


def _has_changed(before: Floats, after: Floats) -> Bools:
    return np.asarray(((before != after) & ~np.isnan(before)).any(axis=0))

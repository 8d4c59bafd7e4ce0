"""Repairs of a function that takes tensors. Its language proposes the idioms of the framework, and each is tried."""

from itertools import islice

import numpy as np

from aporia.analysis.real.loaded import LoadedFunction
from aporia.execute.executor import Checkpoint
from aporia.findings.derivatives import TrueDerivative
from aporia.frontends.seam import LoadedModel
from aporia.repair.callers import CallerCheck
from aporia.repair.drafts import Draft
from aporia.repair.trial import Symptom, Trial
from aporia.repair.verifying import Rewrite, verified_draft

# Each must be imported in a fresh interpreter, which takes seconds.
_MOST_TRIED = 5


def verified_idioms(trial: Trial, callers: CallerCheck, symptom: Symptom, checkpoint: Checkpoint) -> list[Rewrite]:
    """The first that cures the finding and breaks nothing; or else the best of those that pass their trial."""
    loaded, passed = trial.loaded, []
    for idiom in islice(
        loaded.language.editor(loaded.sources).idioms(symptom.finding.origin, loaded.framework), _MOST_TRIED
    ):
        checkpoint()
        changed = trial.load(idiom.sources)
        if not changed or trial.fails(changed, symptom.cause, symptom.witnesses[:1]).any():
            continue
        if not _has_true_gradient(trial, changed, symptom):
            continue
        report = callers.report_on(idiom.sources)
        draft = Draft(
            changed, (), frozenset({idiom.title}), (idiom.title,), report, gives_new_values=idiom.gives_new_values
        )
        if rewrite := verified_draft(trial, draft, symptom):
            if rewrite.breaks_nothing and not rewrite.left:
                return [rewrite]
            passed.append(rewrite)
    return sorted(passed, key=lambda each: not each.breaks_nothing)[:1]


def _has_true_gradient(trial: Trial, changed: LoadedModel, symptom: Symptom) -> bool:
    """A gradient that is no longer NaN must not be merely finite. Where there is a true one, it is that."""
    model, point = trial.model(trial.loaded), symptom.witnesses[0]
    claim = next((each for each in model.gradients if symptom.cause == ("rule", each.rule)), None)
    if claim is None:
        return True
    if not isinstance(changed, LoadedFunction) or claim.text not in changed.gradients:
        return False
    (outcome,) = changed.gradients[claim.text].outcomes([point.tolist()], trial.checkpoint)
    found = dict(zip(outcome.names or (), outcome.values, strict=True))
    gradient = np.array([found.get(f"gradient[{index}]", 0.0) for index in range(len(point))])
    truth = TrueDerivative(model, claim, trial.original.judges.sizes, trial.checkpoint)
    return bool(np.isfinite(gradient[list(claim.inputs)]).all()) and truth.allows(point, gradient)

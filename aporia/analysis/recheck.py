"""Whether the witnesses of earlier findings still fail, on a model that has been edited since."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Literal

import numpy as np

from aporia.analysis.load import LoadedModel
from aporia.analysis.settings import DEFAULT_BUDGET
from aporia.evidence.equip import equip
from aporia.evidence.observations import Point
from aporia.evidence.observer import Observer
from aporia.evidence.space import Space
from aporia.execute.executor import Checkpoint, keep_going
from aporia.findings.blame.by_cause import subject_of
from aporia.findings.finding import Finding
from aporia.ir.model import Model
from aporia.search.campaign import rounds_for

Standing = Literal["fails", "fixed", "gone", "unknown"]  # gone: its rule was deleted

# Where in its range an input that the witness does not have is tried.
_NEW_INPUT_POSITIONS = (0.5, 0.0, 1.0, 0.25, 0.75)


def recheck(
    loaded: LoadedModel,
    earlier: Model,
    findings: Sequence[Finding],
    backend: str = "batch",
    checkpoint: Checkpoint = keep_going,
) -> list[Standing]:
    """`fixed` speaks for the witness alone. Give the report's back end, as a witness may hang on its last bit."""
    model = loaded.model
    if model.outputs or not findings:
        return ["unknown"] * len(findings)
    # The scalar interpreter has the native back end's bits, and needs no compiling.
    observer = point_judge(model, {"native": "scalar", "opencl": "batch"}.get(backend, backend), checkpoint)
    trials = [_Trial(model, observer.space, finding) for finding in findings]
    jumps = any(finding.code == "relation-broken" for finding in findings)
    ids = iter(observer.observe([point for trial in trials for point in trial.points], jumps))
    successors = _successors([rule.text for rule in earlier.rules], [rule.text for rule in model.rules])
    successors |= _successors([each.text for each in earlier.relations], [each.text for each in model.relations])
    subjects = [subject_of(observer.model, cause) for cause in observer.causes.all]
    standings: list[Standing] = []
    for finding, trial in zip(findings, trials, strict=True):
        alike = [column for column, cause in enumerate(observer.causes.all) if cause.code == finding.code]
        if (texts := successors.get(finding.subject)) is not None:
            own = [column for column in alike if subjects[column] in texts]
        else:
            # One fault may spoil several results, and mending the first of them does not mend it.
            others = {each.subject for each in findings if each.code == finding.code} - {finding.subject}
            own = [column for column in alike if subjects[column] not in others]
        standing = trial.standing(observer, [next(ids) for _ in trial.points], own)
        is_unclear = texts is not None and (not own or (len(texts) > 1 and standing == "fails"))
        standings.append("gone" if texts == [] else "unknown" if is_unclear else standing)
    return standings


def _successors(old: list[str], new: list[str]) -> dict[str, list[str]]:
    """For each rule, those that it may have become: itself if it is still there, else what is new in its place."""
    successors = {text: [text] for text in old if text in new}
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        gone = [text for text in old[start:end] if text not in successors]
        come = [text for text in new[new_start:new_end] if text not in old]
        for index, text in enumerate(gone):
            successors[text] = come[index : index + 1] if len(come) == len(gone) else come
            # Of several rules that became fewer, this one may be the one that was deleted.
            if 0 < len(come) < len(gone):
                successors[text] = [*come, text]
    return successors


def point_judge(model: Model, backend: str, checkpoint: Checkpoint = keep_going, device: str = "") -> Observer:
    """An observer that judges single points as a default campaign would."""
    observer = equip(
        model, DEFAULT_BUDGET, backend=backend, device=device, rounds=rounds_for(DEFAULT_BUDGET), checkpoint=checkpoint
    )
    # An exact run of one point is cheap, and "the check holds here" should rest on no estimate.
    observer.judges.accuracy.trusts_estimate &= ~observer.judges.accuracy.declared
    return observer


class _Trial:
    """The points of the new model that stand for one witness."""

    def __init__(self, model: Model, space: Space, finding: Finding) -> None:
        self._finding = finding
        names = [spec.name for spec in model.inputs]
        old_names = {name: name for name in names if name in finding.witness}
        gone = [name for name in finding.witness if name not in names]
        new = [name for name in names if name not in finding.witness]
        # As many names went as came: they were renamed, in their order.
        if len(gone) == len(new):
            old_names |= zip(new, gone, strict=True)
        values = {index: finding.witness[old_names[name]] for index, name in enumerate(names) if name in old_names}
        moved = {index: space.axes[index].snap(value) for index, value in values.items()}
        positions = _NEW_INPUT_POSITIONS if len(values) < len(names) else _NEW_INPUT_POSITIONS[:1]
        rows = space.points_at(np.outer(positions, np.ones(len(names)))).tolist()
        self.points: list[Point] = [tuple(moved.get(index, value) for index, value in enumerate(row)) for row in rows]

        is_inside = all(
            space.lo[index] <= value <= space.hi[index] and (moved[index] == value or not space.axes[index].discrete)
            for index, value in values.items()
        )
        regions = {index: finding.region.get(old_names[names[index]]) for index in values}
        is_cut_off = any(
            bounds and (bounds[1] <= space.lo[index] or bounds[0] >= space.hi[index])
            for index, bounds in regions.items()
        )
        self._can_clear = len(values) == len(names) and (is_inside or is_cut_off)

    def standing(self, observer: Observer, ids: list[int], own: list[int]) -> Standing:
        """`own` are the causes that stand for the finding in the new model."""
        finding, table, causes = self._finding, observer.observations.table, observer.causes.all
        if -1 in ids or finding.code == "anomaly" or (finding.code == "raised" and not finding.subject):
            return "unknown"
        failed = np.asarray(table.failed[ids].any(axis=0))
        if failed[own].any():
            return "fails"
        hiding = {"step-limit", "raised"}
        if finding.code != "rule-violated":
            hiding.add("non-finite")
        is_hidden = any(causes[column].code in hiding for column in np.flatnonzero(failed))
        is_open = finding.code in ("inaccurate", "relation-broken") and table.unjudged[ids].any()
        return "fixed" if self._can_clear and not (is_hidden or is_open or table.excluded[ids].any()) else "unknown"

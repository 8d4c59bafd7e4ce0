"""Takes what fails out of the domain, where the model itself is at fault: by an `assume`, or by a smaller range."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from aporia.evidence.margins import MarginKind
from aporia.evidence.space import Axis
from aporia.execute.executor import Flag, Floats
from aporia.execute.floats.batch import BatchExecutor
from aporia.findings.number_text import percent
from aporia.frontends.editing import Editor
from aporia.frontends.seam import LoadedModel
from aporia.ir.model import Input, Variable
from aporia.repair.trial import Symptom, Trial
from aporia.repair.wording import campaign_of
from aporia.source.numerals import number
from aporia.source.sources import Sources

# Of what is left of the range, this share may be given up for a rounder bound.
_ROUNDING_COST = 0.03
# A bound that only keeps an input from 0 is about this large.
_NEAR_ZERO = 1e-6
# With less than this left, the model is wrong, rather than its range.
_LEAST_KEPT = 0.02
# A campaign may find witnesses beyond the last one known, so each failed try keeps further from it.
_MARGINS = (0.0, 0.02, 0.1)
_MOST_INPUTS = 2
# For each comparison, those that rule it out: the second rules its edge out too.
_OPPOSITES = {"<": (">=", ">"), "<=": (">",), ">": ("<=", "<"), ">=": ("<",), "==": ("!=",)}


class Narrowing(NamedTuple):
    title: str
    loaded: LoadedModel
    verified: str


class _NarrowedRange(NamedTuple):
    title: str
    sources: Sources | None
    kept: float  # share of the input's range


def verified_narrowing(trial: Trial, symptom: Symptom) -> Narrowing | None:
    """Rounding strikes among the ordinary cases, such as two equal temperatures, so no narrowing repairs it."""
    if symptom.finding.culprit != "model":
        return None
    editor = trial.loaded.language.editor(trial.loaded.sources)
    return next(_assumptions(trial, symptom, editor), None) or next(_ranges(trial, symptom, editor), None)


def _assumptions(trial: Trial, symptom: Symptom, editor: Editor) -> Iterator[Narrowing]:
    model, condition = trial.loaded.model, symptom.finding.condition or ""
    words = set(re.findall(r"\w+", condition))
    named: list[Input | Variable] = [*model.inputs, *(each for each in model.variables if not each.local)]
    read = [each for each in named if each.whole_name in words]
    # A bound on one input reads better as its range. To assume what a result must be says nothing.
    is_a_bound = len(read) == 1 and isinstance(read[0], Input) and _is_about_an_end(read[0], condition)
    if not read or is_a_bound or any(each.name == symptom.finding.subject for each in read):
        return
    last = max((each.span for each in [*read, *named[: len(model.inputs)]]), key=lambda span: span.start)
    for opposite in _opposites(condition):
        if changed := trial.load(editor.assume(opposite, last)):
            executor = BatchExecutor(trial.model(changed), trial.checkpoint)
            ordinary, failing = (
                executor.execute(each).flags & Flag.EXCLUDED == 0 for each in (trial.spread[0], symptom.witnesses)
            )
            # A witness that is still admitted still fails, and no campaign is needed to show it.
            if ordinary.mean() < _LEAST_KEPT or failing.any():
                continue
            if not trial.left_of(symptom, changed) and _holds(trial, changed):
                yield Narrowing(f"assume {opposite}", changed, _verified(trial, changed, ""))


def _is_about_an_end(spec: Input, condition: str) -> bool:
    found = re.fullmatch(r"\w+ ([<>]=?|==) (-?[\d.]+(?:e[-+]?\d+)?)(?: \[.*\])?", condition)
    return bool(found and (found[1] != "==" or spec.kind == "choice" or float(found[2]) in (spec.lo, spec.hi)))


def _opposites(condition: str) -> list[str]:
    match re.split(r" (<=?|>=?|==|!=|~|and|or|in) ", condition):
        case [left, symbol, right] if symbol in _OPPOSITES and not left.startswith("not "):
            return [f"{left} {opposite} {right}" for opposite in _OPPOSITES[symbol]]
    return [f"not ({condition})"]


def _ranges(trial: Trial, symptom: Symptom, editor: Editor) -> Iterator[Narrowing]:
    inputs = trial.loaded.model.inputs

    def attempt(axis: int, witnesses: Floats, margin: float) -> _NarrowedRange | None:
        return _narrowed_range(editor, inputs[axis], witnesses[:, axis].tolist(), margin)

    free = [axis for axis, spec in enumerate(inputs) if spec.name not in trial.settings.ranges]
    kept = {axis: first.kept for axis in free if (first := attempt(axis, symptom.witnesses, 0.0))}
    for axis in sorted(kept, key=lambda axis: -kept[axis])[:_MOST_INPUTS]:
        witnesses = symptom.witnesses
        for margin in _MARGINS:
            if not (narrower := attempt(axis, witnesses, margin)) or not (changed := trial.load(narrower.sources)):
                break
            if left := trial.left_of(symptom, changed):
                witnesses = np.concatenate([witnesses, *(each.witnesses for each in left)])
            elif _holds(trial, changed) and not _crosses_a_pole(trial, symptom, changed):
                share = f"{percent(narrower.kept)} of the range is kept, and "
                yield Narrowing(narrower.title, changed, _verified(trial, changed, share))


def _holds(trial: Trial, changed: LoadedModel) -> bool:
    report = trial.campaign(changed).report
    return report.verdict != "inconclusive" and not trial.new_symptoms(changed) and trial.can_still_tell(changed)


def _crosses_a_pole(trial: Trial, symptom: Symptom, changed: LoadedModel) -> bool:
    """Whether the divisor that was blamed still takes both signs. Then the pole is there, hit or not."""
    observer = trial.campaign(changed).campaign.observer
    table, count = observer.observations.table, len(observer.observations)
    if any(spec.kind != "real" for spec in changed.model.inputs):
        return False
    for column, margin in enumerate(observer.margins):
        if margin.kind is MarginKind.POLE and changed.sources.text_at(margin.span) == symptom.blamed:
            divisors = table.margins[:count, column][~table.excluded[:count]]
            if (divisors < 0).any() and (divisors > 0).any():
                return True
    return False


def _verified(trial: Trial, changed: LoadedModel, share: str) -> str:
    volume = trial.campaign(changed).report.volume
    trusted = f"{percent(volume.trusted / (1 - volume.excluded))} of the new domain is trusted"
    return f"{campaign_of(trial, changed)} shows the finding gone and no new one; {share}{trusted}"


def _narrowed_range(editor: Editor, spec: Input, failing: list[float], margin: float) -> _NarrowedRange | None:
    """`failing` holds the input's value at each witness. `margin` is a share of the rest to give up for safety."""
    if spec.kind == "choice":
        values = [value for value in spec.values if value not in failing]
        title = f"narrow {spec.name} to {{{', '.join(map(number, values))}}}"
        return (
            _NarrowedRange(title, editor.narrow(spec, values), len(values) / len(spec.values)) if values[1:] else None
        )
    axis = Axis(spec)
    keeps_top = axis.share(max(failing), spec.hi) > axis.share(spec.lo, min(failing))
    edge, end = (max(failing), spec.hi) if keeps_top else (min(failing), spec.lo)
    if edge == end:
        return None
    bound = _round_past(axis, _step_past(axis, edge, end, margin), end)
    lo, hi = sorted((bound, end))
    if lo == hi or axis.share(lo, hi) < _LEAST_KEPT:
        return None
    title = f"narrow {spec.name} to {'at least' if keeps_top else 'at most'} {number(bound)} {spec.unit}"
    return _NarrowedRange(title.removesuffix(" count").rstrip(), editor.narrow(spec, (lo, hi)), axis.share(lo, hi))


def _step_past(axis: Axis, edge: float, end: float, share: float) -> float:
    """By that share of the way to `end`; but in a wide range, by no more than is in proportion to the edge itself."""
    by_share = axis.between(edge, end, share)
    size = max(abs(edge), _NEAR_ZERO * min(abs(end - edge), 1))
    in_proportion = edge + math.copysign(size * share / _ROUNDING_COST, end - edge)
    return by_share if axis.discrete else min(by_share, in_proportion, key=lambda each: abs(each - edge))


def _round_past(axis: Axis, edge: float, end: float) -> float:
    """The roundest number just beyond `edge`, on the way to `end`."""
    direction = 1 if end > edge else -1
    furthest = _step_past(axis, edge, end, _ROUNDING_COST)
    coarsest = math.ceil(math.log10(max(abs(edge), abs(end))))
    for exponent in range(coarsest, -1 if axis.discrete else -330, -1):
        for step in (Decimal(multiple).scaleb(exponent) for multiple in (5, 1)):
            bound = float(direction * (math.floor(direction * Decimal(edge) / step) + 1) * step) + 0.0
            if direction * edge < direction * bound <= direction * furthest:
                return bound
    return axis.step(edge, direction)

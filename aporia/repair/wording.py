"""What is said of a rewrite. Each part of it was measured or proved."""

from collections.abc import Iterator

import numpy as np

from aporia.execute.floats.batch import BatchExecutor
from aporia.findings.model_text import listed, with_unit
from aporia.frontends.seam import LoadedModel
from aporia.ir.formats import FORMATS
from aporia.ir.model import Operation, walk
from aporia.proofs.bounds import Effort, find_bounds
from aporia.repair.drafts import Draft
from aporia.repair.equality import are_proved_equal
from aporia.repair.search.search import LIMIT, SERIES
from aporia.repair.trial import Trial
from aporia.repair.verifying import Rewrite
from aporia.source.numerals import number, rounded_up
from aporia.source.spans import NOWHERE

# A repair that brings in one of these functions is named after it.
_NOTABLE = (
    *("expm1", "log1p", "hypot", "fma", "lgamma", "erfc", "erfcx", "besselie", "besselke"),
    *("sinh", "tanh", "asinh", "acosh", "atanh", "atan2"),
)
_MOST_NAMED = _MOST_BOUNDED = 3
_EFFORT = Effort(rounds=4, work=4000, sharpens_ranges=False)


def title_of(rewrite: Rewrite) -> str:
    programs = rewrite.draft.programs
    old, new = ({part.op for pair in programs for part in pair[side].parts} for side in (0, 1))
    titles = list(dict.fromkeys(title for _, program in programs for title in program.titles()))
    functions = [each for each in _NOTABLE if each in new - old]
    additions = [each for each in titles if each == LIMIT or each.startswith("clamp")]
    used = [*functions[:_MOST_NAMED], "a series"] if SERIES in titles else functions[:_MOST_NAMED]
    parts = list(rewrite.draft.titles)
    if not functions:
        parts += [each for each in titles if each not in (SERIES, *additions)][:1]
    if used:
        parts.append(f"use {listed(used)}")
    return " and ".join([*parts, *additions]) or "rearrange the formula"


def figures_of(rewrite: Rewrite, trial: Trial, is_for_a_finding: bool) -> tuple[str, ...]:
    parts = []
    if rewrite.digits:
        where = "its witnesses" if is_for_a_finding else "the points tried"
        every = FORMATS[trial.loaded.model.precision].digits
        parts.append(
            f"right digits: {rewrite.digits[1]} of {every} in place of {rewrite.digits[0]}, at the worst of {where}"
        )
    before, after = (sum(pair[side].operations() for pair in rewrite.draft.programs) for side in (0, 1))
    if rewrite.draft.titles:
        bodies = (each.model.body for each in (trial.loaded, rewrite.loaded))
        before, after = (
            sum(isinstance(each, Operation) and each.span != NOWHERE for each in walk(body)) for body in bodies
        )
    parts.append(f"cost: {_counted(after, 'operation')} in place of {before}")
    parts += _proved_bound(rewrite, trial)
    if rewrite.draft.spares:
        parts.append(
            f"only floats take the new form, and other kinds keep the fault, as otherwise {rewrite.draft.spares}"
        )
    return tuple(parts)


def _proved_bound(rewrite: Rewrite, trial: Trial) -> list[str]:
    """Of the results that it changes, if they are few. Such a bound covers one order of operations, as written."""
    model = trial.model(rewrite.loaded)
    results = [model.results[index] for index in rewrite.results]
    if len(results) > _MOST_BOUNDED or model.target != "strict" or rewrite.loaded.doubts:
        return []
    bounds = find_bounds(model, [each.register for each in results], _EFFORT, trial.checkpoint)
    claims, limit = [], trial.original.policy.relative_error
    values = BatchExecutor(model, trial.checkpoint).execute(np.concatenate(trial.spread)).results[:, rewrite.results]
    largest = np.abs(values).max(axis=0, initial=0, where=np.isfinite(values))
    for result, bound, size in zip(results, bounds, largest, strict=True):
        if not bound.may_be_nan and bound.relative <= limit:
            claims.append(f"proved: the relative error of {result.name} is at most {rounded_up(bound.relative, 2)}")
        elif not bound.may_be_nan and bound.absolute < size * limit:
            most = with_unit(rounded_up(bound.absolute, 2), model.units[result.register])
            claims.append(f"proved: the error of {result.name} is at most {most}")
    return claims


def verification_of(rewrite: Rewrite, trial: Trial, is_for_a_finding: bool) -> str:
    shown = "the finding gone and no new one" if is_for_a_finding and not rewrite.left else "no new finding"
    same = f"the exact values are the same at {_counted(rewrite.compared, 'point')}"
    if are_proved_equal(trial.loaded.model, rewrite.loaded.model):
        same = "the two forms are proved equal in exact arithmetic, wherever both have a value"
    return "; ".join([f"{campaign_of(trial, rewrite.loaded)} shows {shown}, and {same}", *_also_tried(rewrite.draft)])


def _also_tried(draft: Draft) -> Iterator[str]:
    calls = draft.calls
    if calls.calls:
        ways = [f"with other values of {', '.join(calls.varied)}"] if calls.varied else []
        if calls.kinds:
            ways.append(f"with arguments as {', '.join(sorted(calls.kinds, key=str.lower))}")
        if calls.contracts:
            ways.append(f"under {_counted(calls.contracts, 'other contract')}")
        yield f"in {calls.calls:,} real calls it is right wherever the old code is: {'; '.join(ways)}"
        yield from (f"not tried with other values of {each}" for each in calls.skipped)
        return
    if draft.tried_outside:
        yield f"at {draft.tried_outside:,} points outside the ranges it is right wherever the old form is"
    if calls.contracts:
        yield f"it holds for {_counted(calls.contracts, 'other model')} using the library"


def breakages_of(rewrite: Rewrite, trial: Trial) -> tuple[str, ...]:
    texts = [each.text for each in sorted(rewrite.draft.calls.breakages)]
    if len(rewrite.worse):
        pairs = zip(trial.loaded.model.inputs, rewrite.worse[0].tolist(), strict=True)
        where = ", ".join(f"{spec.name} = {number(value)}" for spec, value in pairs)
        texts.append(
            f"it loses digits that the original keeps at {len(rewrite.worse)} of the points tried, as at {where}"
        )
    return tuple(texts)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def campaign_of(trial: Trial, changed: LoadedModel) -> str:
    return f"a fresh campaign of {trial.campaign(changed).report.cost.evaluations:,} evaluations"

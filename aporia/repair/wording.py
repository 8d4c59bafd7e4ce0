"""What is said of a rewrite. Each part of it was measured or proved."""

from aporia.findings.model_text import listed, with_unit
from aporia.frontends.seam import LoadedModel
from aporia.ir.formats import FORMATS
from aporia.ir.model import Operation, walk
from aporia.proofs.bounds import Effort, find_bounds
from aporia.repair.equality import are_proved_equal
from aporia.repair.search.search import LIMIT, SERIES
from aporia.repair.trial import Trial
from aporia.repair.verifying import Rewrite
from aporia.source.numerals import rounded_up
from aporia.source.spans import NOWHERE

# A repair that brings in one of these functions is named after it.
_NOTABLE = (
    *("expm1", "log1p", "hypot", "fma", "lgamma", "erfc", "erfcx", "besselie", "besselke"),
    *("sinh", "tanh", "asinh", "acosh", "atanh", "atan2"),
)
_MOST_NAMED = _MOST_BOUNDED = 3
_EFFORT = Effort(rounds=4, work=4000)


def title_of(rewrite: Rewrite) -> str:
    programs = rewrite.draft.programs
    old, new = ({part.op for pair in programs for part in pair[side].parts} for side in (0, 1))
    titles = list(dict.fromkeys(title for _, program in programs for title in program.titles()))
    functions = [each for each in _NOTABLE if each in new - old]
    additions = [each for each in titles if each == LIMIT or each.startswith("clamp")]
    others = [each for each in titles if each not in (SERIES, *additions) and not functions]
    used = [*functions[:_MOST_NAMED], *["a series"] * (SERIES in titles)]
    return (
        " and ".join([*rewrite.draft.titles, *others[:1], *[f"use {listed(used)}"] * bool(used), *additions])
        or "rearrange the formula"
    )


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
    parts.append(f"cost: {after} operation{'s' * (after != 1)} in place of {before}")
    parts += _proved_bound(rewrite, trial)
    if rewrite.worse:
        parts.append(f"it loses digits at {rewrite.worse} of the points tried where the original keeps them")
    return tuple(parts)


def _proved_bound(rewrite: Rewrite, trial: Trial) -> list[str]:
    """Of the results that it changes, if they are few. Such a bound covers one order of operations, as written."""
    model = trial.model(rewrite.loaded)
    results = [model.results[index] for index in rewrite.results]
    if len(results) > _MOST_BOUNDED or model.target != "strict" or rewrite.loaded.doubts:
        return []
    bounds = find_bounds(model, [each.register for each in results], _EFFORT, trial.checkpoint)
    claims, limit = [], trial.original.policy.relative_error
    for result, bound in zip(results, bounds, strict=True):
        if not bound.may_be_nan and bound.relative <= limit:
            claims.append(f"proved: the relative error of {result.name} is at most {rounded_up(bound.relative, 2)}")
        elif not bound.may_be_nan and bound.absolute < max(-bound.lo, bound.hi) * limit:
            most = with_unit(rounded_up(bound.absolute, 2), model.units[result.register])
            claims.append(f"proved: the error of {result.name} is at most {most}")
    return claims


def verification_of(rewrite: Rewrite, trial: Trial, is_for_a_finding: bool) -> str:
    shown = "the finding gone and no new one" if is_for_a_finding and not rewrite.left else "no new finding"
    same = f"the exact values are the same at {rewrite.compared} point{'s' * (rewrite.compared > 1)}"
    if are_proved_equal(trial.loaded.model, rewrite.loaded.model):
        same = "the two forms are proved equal in exact arithmetic, wherever both have a value"
    return f"{campaign_of(trial, rewrite.loaded)} shows {shown}, and {same}"


def campaign_of(trial: Trial, changed: LoadedModel) -> str:
    return f"a fresh campaign of {trial.campaign(changed).report.cost.evaluations:,} evaluations"

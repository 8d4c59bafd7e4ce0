"""What is said of a rewrite. Each part of it was measured or proved."""

from aporia.findings.model_text import listed
from aporia.frontends.seam import LoadedModel
from aporia.ir.formats import FORMATS
from aporia.repair.search.search import LIMIT, SERIES
from aporia.repair.trial import Trial
from aporia.repair.verifying import Rewrite

# A repair that brings in one of these functions is named after it.
_NOTABLE = (
    *("expm1", "log1p", "hypot", "fma", "lgamma", "erfc", "erfcx", "besselie", "besselke"),
    *("sinh", "tanh", "asinh", "acosh", "atanh", "atan2"),
)
_MOST_NAMED = 3


def title_of(rewrite: Rewrite) -> str:
    programs = rewrite.draft.programs
    old, new = ({part.op for pair in programs for part in pair[side].parts} for side in (0, 1))
    titles = list(dict.fromkeys(title for _, program in programs for title in program.titles()))
    functions = [each for each in _NOTABLE if each in new - old]
    additions = [each for each in titles if each == LIMIT or each.startswith("clamp")]
    others = [each for each in titles if each not in (SERIES, *additions) and not functions]
    used = [*functions[:_MOST_NAMED], *["a series"] * (SERIES in titles)]
    return " and ".join([*others[:1], *[f"use {listed(used)}"] * bool(used), *additions]) or "rearrange the formula"


def figures_of(rewrite: Rewrite, trial: Trial, is_for_a_finding: bool) -> tuple[str, ...]:
    parts = []
    if rewrite.digits:
        where = "its witnesses" if is_for_a_finding else "the points tried"
        every = FORMATS[trial.loaded.model.precision].digits
        parts.append(
            f"right digits: {rewrite.digits[1]} of {every} in place of {rewrite.digits[0]}, at the worst of {where}"
        )
    before, after = (sum(pair[side].operations() for pair in rewrite.draft.programs) for side in (0, 1))
    parts.append(f"cost: {after} operation{'s' * (after != 1)} in place of {before}")
    if rewrite.worse:
        parts.append(f"it loses digits at {rewrite.worse} of the points tried where the original keeps them")
    return tuple(parts)


def verification_of(rewrite: Rewrite, trial: Trial, is_for_a_finding: bool) -> str:
    shown = "the finding gone and no new one" if is_for_a_finding and not rewrite.left else "no new finding"
    same = f"the exact values are the same at {rewrite.compared} point{'s' * (rewrite.compared > 1)}"
    return f"{campaign_of(trial, rewrite.loaded)} shows {shown}, and {same}"


def campaign_of(trial: Trial, changed: LoadedModel) -> str:
    return f"a fresh campaign of {trial.campaign(changed).report.cost.evaluations:,} evaluations"

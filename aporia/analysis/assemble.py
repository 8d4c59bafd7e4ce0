"""Reads a report off a campaign."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from aporia.analysis.cells import doubted_cells, labelled_cells
from aporia.analysis.fingerprints import with_fingerprints
from aporia.analysis.load import LoadedModel
from aporia.analysis.report import (
    Band,
    ClosestRun,
    Config,
    Cost,
    InputRange,
    LabelledCell,
    Report,
    RuleOutcome,
    RuleStatus,
    Volume,
)
from aporia.analysis.settings import CHANNELS, Settings
from aporia.analysis.spared import find_spared
from aporia.atlas.bands import Lines
from aporia.evidence.observer import Observer
from aporia.execute.executor import Checkpoint, keep_going
from aporia.findings.build import Explanation, explain
from aporia.findings.finding import Finding
from aporia.findings.model_text import point_text
from aporia.ir.model import Model, Relation, Rule
from aporia.proofs.unproved import Unproved
from aporia.records import record
from aporia.search.campaign import Campaign
from aporia.source.allowing import is_allowed
from aporia.source.diagnostics import Diagnostic
from aporia.source.spans import Span

if TYPE_CHECKING:
    from aporia.analysis.real.confirming import Confirmer

Stop = Literal["budget", "exhausted", "time", "running", "cancelled", "program-failed"]
Verdict = Literal["clean", "findings", "inconclusive"]


@record
class Analysis:
    report: Report
    campaign: Campaign
    explanation: Explanation
    unjudged: str = ""  # why the run could not be clean, even without its findings


def assemble(
    loaded: LoadedModel,
    settings: Settings,
    campaign: Campaign,
    stop: Stop,
    *,
    error: str = "",
    checkpoint: Checkpoint = keep_going,
    confirmer: "Confirmer | None" = None,
) -> Analysis:
    """The `confirmer` of a real function may amend or refute a finding, and may cast doubt on proofs."""
    observer, ledger = campaign.observer, campaign.ledger
    model, complete = observer.model, stop in ("budget", "exhausted", "time")
    tiles = campaign.cells()
    minimise = settings.minimise and stop != "time"
    explanation = explain(campaign, tiles, loaded, minimise=minimise, execute=complete, checkpoint=checkpoint)

    findings = _confirmed(explanation, observer, confirmer)
    findings = with_fingerprints(model.name, confirmer.files.sources if confirmer else loaded.sources, findings)
    hints = {index: finding for index, finding in findings.items() if explanation.faults[index].is_hint}
    accepted = {index: each for index, each in findings.items() if index not in hints and _is_accepted(each, loaded)}
    shown = [index for index in findings if index not in hints and index not in accepted]
    places = {index: shown.index(index) if index in shown else None for index in findings}
    finding_of = {cause: places[index] for cause, index in explanation.finding_of.items() if index in findings}
    # The real function may break a rule that its model does not.
    broken = {finding.subject: places[index] for index, finding in findings.items() if finding.code == "rule-violated"}
    for rule, cause in zip(model.rules, observer.causes.of_rules, strict=True):
        if rule.text in broken and confirmer:
            finding_of.setdefault(cause, broken[rule.text])

    doubts, claims = confirmer.doubts if confirmer else loaded.doubts, campaign.claims
    doubted = doubted_cells(tiles, doubts)
    labelled = labelled_cells(campaign, tiles, explanation.drawn, findings.keys(), shown, doubted)
    cells, shares = zip(*labelled, strict=True)
    volume = _volume(cells, shares)
    not_accurate = claims.inaccurate + math.fsum(cell.volume for cell in doubted)
    volume = replace(volume, proved_accurate=max(1 - volume.excluded - not_accurate, 0.0))
    is_proved = all(cell.proved or cell.label == "EXCLUDED" for cell in cells) and volume.excluded < 1
    rules = _rules(observer, is_proved, set() if doubts and not is_proved else claims.proved, finding_of)
    unjudged = confirmer.unjudged if confirmer else ""
    doubt = _why_inconclusive(complete, unjudged, bool(findings), volume, is_proved, observer, settings)
    doubt = doubt or _untested(observer, rules)
    verdict: Verdict
    if shown or loaded.mistakes:
        verdict, reason = "findings", ""
    else:
        verdict, reason = "inconclusive" if doubt else "clean", doubt
    unproved = [Unproved("an arm", each.reason, each.span, None) for each in doubts if each.boxes and doubted]
    spared, sparing = find_spared(observer) if complete and stop != "time" else ((), 0)
    report = Report(
        model=model.name,
        title=model.title,
        path=loaded.path,
        verdict=verdict,
        verdict_reason=reason,
        complete=complete,
        stop=stop,
        error=error,
        config=Config(
            ledger.budget,
            settings.seed,
            settings.strategy,
            ledger.instruments.executor.name,
            ledger.instruments.enclosure is not None,
            vars(observer.policy) | {"max_unknown": settings.max_unknown},
            {
                spec.name: (spec.lo, spec.hi)
                for spec, declared in zip(model.inputs, loaded.model.inputs, strict=True)
                if spec != declared
            },
            target=model.target,
            device=ledger.instruments.device,
        ),
        cost=Cost(
            ledger.evaluations,
            ledger.enclosures,
            ledger.instruction_steps,
            ledger.exact_evaluations,
            dict(sorted(ledger.by_family.items())),
            explanation.executions + sparing,
            claims.boxes,
        ),
        inputs=tuple(
            InputRange(spec.name, spec.unit, spec.kind, spec.log, spec.lo, spec.hi, spec.values, spec.span)
            for spec in model.inputs
        ),
        volume=volume,
        cells=cells,
        bands=_bands(observer, explanation, findings),
        findings=tuple(findings[index] for index in shown),
        accepted=tuple(accepted.values()),
        rules=_stated(model, _one_for_each_array(rules, observer.observations.closest.slack.tolist())),
        silent_channels=_silent_channels(observer, settings),
        spared=spared,
        hints=tuple(_hint(each, model) for each in hints.values() if complete and not _is_accepted(each, loaded)),
        unproved=(*dict.fromkeys(unproved), *claims.unproved),
        mistakes=loaded.mistakes,
        source=loaded.text,
        other_sources=loaded.sources.others,
        imported=loaded.imported,
        is_in_doubt=bool(doubt),
    )
    if confirmer:
        return Analysis(confirmer.amended(report), campaign, explanation, confirmer.unjudged)
    return Analysis(report, campaign, explanation)


def _confirmed(explanation: Explanation, observer: Observer, confirmer: "Confirmer | None") -> dict[int, Finding]:
    """By their index in the explanation."""
    if confirmer is None:
        return dict(enumerate(explanation.findings))
    points, findings = observer.observations.table.points[: len(observer.observations)], {}
    for index, (finding, fault) in enumerate(zip(explanation.findings, explanation.faults, strict=True)):
        if confirmed := confirmer.confirmed(finding, points[fault.members]):
            findings[index] = confirmed
    return findings


def _is_accepted(finding: Finding, loaded: LoadedModel) -> bool:
    places = (finding.span, finding.origin, *finding.calls)
    return finding.fingerprint in loaded.baseline or is_allowed(finding.code, places, loaded.allowed)


def _volume(cells: tuple[LabelledCell, ...], shares: tuple[float, ...]) -> Volume:
    parts: dict[str, list[float]] = {name: [] for name in ("TRUSTED", "proved", "SUSPICIOUS", "UNKNOWN", "EXCLUDED")}
    for cell, share in zip(cells, shares, strict=True):
        parts[cell.label].append(share * (cell.constraint.share if cell.constraint else 1))
        if cell.constraint:
            parts[cell.constraint.outside].append(share * (1 - cell.constraint.share))
        if cell.proved:
            parts["proved"].append(share)
    count = len(cells) + sum(bool(cell.constraint) for cell in cells)
    whole = {name: len(each) == (len(cells) if name == "proved" else count) for name, each in parts.items()}
    return Volume(*(1.0 if whole[name] else min(math.fsum(each), 1.0) for name, each in parts.items()))


def _why_inconclusive(
    complete: bool,
    unjudged: str,
    has_accepted: bool,
    volume: Volume,
    is_proved: bool,
    observer: Observer,
    settings: Settings,
) -> str:
    """Of a run with no finding but accepted ones. Empty if it is clean."""
    observations = observer.observations
    if not complete:
        return "the campaign did not finish"
    if volume.excluded == 1:
        return "assume rules out the whole domain"
    if len(observations) and observations.table.excluded[: len(observations)].all():
        return f"assume ruled out all {len(observations)} points that were tried"
    if unjudged:
        return unjudged
    # A failure takes most of the budget and leaves the cells around it UNKNOWN, so accepting it accepts those too.
    if (unknown := volume.unknown_of_admitted) > settings.max_unknown and not has_accepted:
        whole = "the domain that assume leaves" if volume.excluded else "the domain"
        return f"{unknown:.1%} of {whole} is UNKNOWN, over the limit of {settings.max_unknown:.1%}"
    if settings.require_proved and not is_proved:
        return "a proof of the whole domain was required, and part of it is not proved"
    return ""


def _bands(observer: Observer, explanation: Explanation, findings: dict[int, Finding]) -> tuple[Band, ...]:
    observations, inputs = observer.observations, observer.model.inputs
    if not findings:
        return ()
    lines, bands = Lines(observer.space, observations), []
    provable = {cause.code for cause in observer.causes.all if cause.provable}
    admitted, passing = ~observations.table.excluded[: len(observations)], observations.passing()
    for index, finding in findings.items():
        failing = explanation.faults[index].everywhere
        # A point that fails for another cause is not always asked about accuracy or relations.
        for bracket in lines.brackets(failing, admitted & ~failing if finding.code in provable else passing):
            lo, hi = sorted(observations.points[end][bracket.axis] for end in (bracket.inner, bracket.outer))
            bands.append(Band(finding.code, inputs[bracket.axis].name, lo, hi))
    return tuple(dict.fromkeys(bands))[: len(observations)]


def _rules(
    observer: Observer, is_proved: bool, ruled_out: set[int], finding_of: dict[int, int | None]
) -> list[RuleOutcome]:
    """The rules, and then the relations."""
    model, seen, causes = observer.model, observer.observations, observer.causes
    rules: list[Rule | Relation] = [*model.rules, *model.relations]
    names, outcomes = [spec.name for spec in model.inputs], []
    for place, (rule, cause) in enumerate(zip(rules, causes.of_rules + causes.of_relations, strict=True)):
        runs = seen.times_held(cause)
        proved = (is_proved and causes.all[cause].provable) or (cause in ruled_out and runs > 0)
        status: RuleStatus = "fails" if cause in finding_of else "proved" if proved else "held" if runs else "untested"
        left, right, at = (
            float(seen.closest.left[place]),
            float(seen.closest.right[place]),
            seen.closest.observation[place],
        )
        has_sides = at >= 0 and not (math.isnan(left) and math.isnan(right))
        closest = ClosestRun(left, right, dict(zip(names, seen.points[at], strict=True))) if has_sides else None
        outcomes.append(RuleOutcome(rule.text, rule.span, status, runs, finding_of.get(cause), closest))
    return outcomes


def _one_for_each_array(outcomes: list[RuleOutcome], slacks: list[float]) -> tuple[RuleOutcome, ...]:
    """In source order. A `check` on an array is one for each element, and fares as the worst of them."""
    worst: dict[tuple[Span, str], RuleOutcome] = {}
    order = ("fails", "untested", "held", "proved")
    for outcome, _ in sorted(
        zip(outcomes, slacks, strict=True), key=lambda pair: (order.index(pair[0].status), pair[1])
    ):
        worst.setdefault((outcome.span, outcome.text), outcome)
    return tuple(sorted(worst.values(), key=lambda outcome: outcome.span))


def _stated(model: Model, outcomes: tuple[RuleOutcome, ...]) -> tuple[RuleOutcome, ...]:
    """Without the claim that a gradient is finite unless it was asked for, and with those that have no rule."""
    unasked = {claim.text for claim in model.gradients if not claim.is_asked}
    untested = [RuleOutcome(claim.text, claim.span, "untested", 0) for claim in model.gradients if claim.rule is None]
    return tuple(
        sorted((each for each in (*outcomes, *untested) if each.text not in unasked), key=lambda each: each.span)
    )


def _hint(finding: Finding, model: Model) -> Diagnostic:
    place = point_text(model, list(finding.witness.values()))
    message = f"the gradient is not finite at {place}, where the true derivative is undefined or huge"
    notes = ("`check differentiable(result)` would report it",)
    return Diagnostic("no-derivative", "hint", message, finding.origin, notes=notes)


def _untested(observer: Observer, outcomes: list[RuleOutcome]) -> str:
    """Why a model with no finding is not clean, if some rule of it was never tested."""
    model = observer.model
    for claim in model.gradients:
        if claim.is_asked and claim.rule is None:
            return f"`{claim.text}` was never tested: {claim.obstacle or 'outside code has no known derivative'}"
    for outcome, rule in zip(outcomes, (*model.rules, *model.relations), strict=True):
        relation = rule if isinstance(rule, Relation) else None
        # A relation along an input that has one value has nothing to compare.
        if outcome.status != "untested" or (relation and not set(relation.inputs) <= set(observer.space.free)):
            continue
        if relation is None:
            why = "no run reached it"
        elif relation.kind == "accurate" and observer.ledger.instruments.reference is None:
            why = "outside code has no exact value to compare with"
        else:
            why = "no run could be judged by it"
        return f"`{outcome.text}` was never tested: {why}"
    return ""


def _silent_channels(observer: Observer, settings: Settings) -> tuple[str, ...]:
    tools = observer.ledger.instruments
    missing = {"numerical": tools.lower_precision is None, "differential": tools.reference is None}
    return tuple(channel for channel in CHANNELS if channel in settings.ablate or missing.get(channel))

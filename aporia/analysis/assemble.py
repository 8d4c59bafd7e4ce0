"""Reads a report off a campaign."""

import math
from dataclasses import asdict, dataclass
from typing import Literal

from aporia.analysis.load import LoadedModel
from aporia.analysis.report import Band, Config, Cost, InputRange, LabelledCell, Report, RuleOutcome, RuleStatus, Volume
from aporia.analysis.settings import CHANNELS, Settings
from aporia.atlas.bands import Lines
from aporia.atlas.labels import label
from aporia.atlas.tree import Cell, Proof
from aporia.evidence.observer import Observer
from aporia.execute.executor import Checkpoint, keep_going
from aporia.findings.build import Explanation, explain
from aporia.findings.finding import Finding
from aporia.ir.model import Relation, Rule
from aporia.search.campaign import Campaign
from aporia.source.allowing import is_allowed

Stop = Literal["budget", "exhausted", "time", "running", "cancelled", "program-failed"]
Verdict = Literal["clean", "findings", "inconclusive"]


@dataclass(frozen=True)
class Analysis:
    report: Report
    campaign: Campaign
    explanation: Explanation


def assemble(
    loaded: LoadedModel,
    settings: Settings,
    campaign: Campaign,
    stop: Stop,
    *,
    error: str = "",
    checkpoint: Checkpoint = keep_going,
) -> Analysis:
    observer, ledger = campaign.observer, campaign.ledger
    model, complete = observer.model, stop in ("budget", "exhausted", "time")
    tiles = campaign.cells()
    minimise = settings.minimise and stop != "time"
    explanation = explain(campaign, tiles, loaded.text, minimise=minimise, execute=complete, checkpoint=checkpoint)

    is_accepted = [_is_accepted(finding, loaded) for finding in explanation.findings]
    shown = [index for index, accepted in enumerate(is_accepted) if not accepted]
    finding_of = {cause: shown.index(index) for cause, index in explanation.finding_of.items() if index in shown}
    cells = tuple(_cell(campaign, tile, explanation, shown) for tile in tiles)
    volume = _volume(cells, tiles)
    is_proved = all(cell.proved or cell.label == "EXCLUDED" for cell in cells) and volume.excluded < 1
    verdict, reason = _verdict(bool(shown), complete, volume, is_proved, observer, settings)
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
            asdict(observer.policy) | {"max_unknown": settings.max_unknown},
        ),
        cost=Cost(
            ledger.evaluations,
            ledger.enclosures,
            ledger.instruction_steps,
            ledger.exact_evaluations,
            dict(sorted(ledger.by_family.items())),
            explanation.executions,
        ),
        inputs=tuple(
            InputRange(spec.name, spec.unit, spec.kind, spec.log, spec.lo, spec.hi, spec.values, spec.span)
            for spec in model.inputs
        ),
        volume=volume,
        cells=cells,
        bands=_bands(observer, explanation),
        findings=tuple(explanation.findings[index] for index in shown),
        accepted=tuple(
            finding for finding, accepted in zip(explanation.findings, is_accepted, strict=True) if accepted
        ),
        rules=_rules(observer, is_proved, finding_of),
        silent_channels=_silent_channels(observer, settings),
        source=loaded.text,
        other_sources=loaded.sources.others,
    )
    return Analysis(report, campaign, explanation)


def _is_accepted(finding: Finding, loaded: LoadedModel) -> bool:
    return is_allowed(finding.code, (finding.span, finding.origin, *finding.calls), loaded.allowed)


def _cell(campaign: Campaign, tile: Cell, explanation: Explanation, shown: list[int]) -> LabelledCell:
    observer = campaign.observer
    can_enclose, failed_later = (
        campaign.ledger.instruments.enclosure is not None,
        any(tile in cells for cells in explanation.met_in),
    )
    name, reason = label(campaign.atlas, tile, observer.policy, can_enclose, failed_later)
    bounds = {spec.name: (lo, hi) for spec, lo, hi in zip(observer.model.inputs, tile.lo, tile.hi, strict=True)}
    findings = [
        place
        for place, index in enumerate(shown)
        if tile in explanation.met_in[index]
        or any(map(explanation.faults[index].everywhere.__getitem__, tile.witnesses))
    ]
    return LabelledCell(name, tile.proof is Proof.HOLDS, len(tile.samples), bounds, reason, tuple(findings))


def _volume(cells: tuple[LabelledCell, ...], tiles: list[Cell]) -> Volume:
    def share(chosen: list[bool]) -> float:
        if all(chosen):
            return 1.0
        return min(math.fsum(tile.volume for tile, is_chosen in zip(tiles, chosen, strict=True) if is_chosen), 1.0)

    trusted, suspicious, unknown, excluded = (
        share([cell.label == name for cell in cells]) for name in ("TRUSTED", "SUSPICIOUS", "UNKNOWN", "EXCLUDED")
    )
    return Volume(trusted, share([cell.proved for cell in cells]), suspicious, unknown, excluded)


def _verdict(
    has_findings: bool, complete: bool, volume: Volume, is_proved: bool, observer: Observer, settings: Settings
) -> tuple[Verdict, str]:
    observations = observer.observations
    if has_findings:
        return "findings", ""
    if not complete:
        return "inconclusive", "the campaign did not finish"
    if volume.excluded == 1:
        return "inconclusive", "assume rules out the whole domain"
    if len(observations) and observations.table.excluded[: len(observations)].all():
        return "inconclusive", f"assume ruled out all {len(observations)} points that were tried"
    # Measured against what `assume` leaves, or a small admitted region could be wholly unknown and still pass.
    if (unknown := volume.unknown / (1 - volume.excluded)) > settings.max_unknown:
        whole = "the domain that assume leaves" if volume.excluded else "the domain"
        return "inconclusive", f"{unknown:.1%} of {whole} is UNKNOWN, over the limit of {settings.max_unknown:.1%}"
    if settings.require_proved and not is_proved:
        return "inconclusive", "a proof of the whole domain was required, and part of it is not proved"
    return "clean", ""


def _bands(observer: Observer, explanation: Explanation) -> tuple[Band, ...]:
    observations, inputs = observer.observations, observer.model.inputs
    if not explanation.findings:
        return ()
    lines, bands = Lines(observer.space, observations), []
    provable = {cause.code for cause in observer.causes.all if cause.provable}
    admitted, passing = ~observations.table.excluded[: len(observations)], observations.passing()
    for finding, fault in zip(explanation.findings, explanation.faults, strict=True):
        failing = fault.everywhere
        # A point that fails for another cause is not always asked about accuracy or relations.
        for bracket in lines.brackets(failing, admitted & ~failing if finding.code in provable else passing):
            lo, hi = sorted(observations.points[end][bracket.axis] for end in (bracket.inner, bracket.outer))
            bands.append(Band(finding.code, inputs[bracket.axis].name, lo, hi))
    return tuple(dict.fromkeys(bands))[: len(observations)]


def _rules(observer: Observer, is_proved: bool, finding_of: dict[int, int]) -> tuple[RuleOutcome, ...]:
    model, observations = observer.model, observer.observations
    causes = [
        *(observer.causes.column("rule", index) for index in range(len(model.rules))),
        *observer.causes.of_relations,
    ]
    rules: list[Rule | Relation] = [*model.rules, *model.relations]
    outcomes = []
    for rule, cause in zip(rules, causes, strict=True):
        runs, proved = observations.times_held(cause), is_proved and observer.causes.all[cause].provable
        status: RuleStatus = (
            "fails" if observations.witness_counts[cause] else "proved" if proved else "held" if runs else "untested"
        )
        outcomes.append(RuleOutcome(rule.text, rule.span, status, runs, finding_of.get(cause)))
    return tuple(sorted(outcomes, key=lambda outcome: outcome.span))


def _silent_channels(observer: Observer, settings: Settings) -> tuple[str, ...]:
    tools = observer.ledger.instruments
    missing = {"numerical": tools.lower_precision is None, "differential": tools.reference is None}
    return tuple(channel for channel in CHANNELS if channel in settings.ablate or missing.get(channel))

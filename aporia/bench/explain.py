"""One campaign laid open: what each family spent and found, and what the evidence was weighed against."""

from collections.abc import Iterator, Sequence

from aporia.analysis.report import Report
from aporia.analysis.run import Analysis
from aporia.bench.metrics import Score, score
from aporia.bench.tables import table
from aporia.bench.truth import Truth
from aporia.evidence.anomaly.fusion import EvidenceModel
from aporia.findings.number_text import number, percent
from aporia.ir.model import Model
from aporia.search.campaign import Allocation


def explanation(analysis: Analysis, truth: Truth) -> str:
    report, campaign, scored = analysis.report, analysis.campaign, score(analysis.report.to_dict(), truth)
    config, cost, evidence = report.config, report.cost, campaign.observer.judges.meter.evidence_model
    volumes = ", ".join(f"{percent(share)} {name}" for name, share in scored.volume.items())
    sections = {
        f"{report.path}: {config.strategy}, budget {config.budget}, seed {config.seed}": (
            f"{cost.evaluations} evaluations ({cost.exact_evaluations} exact), {cost.enclosures} enclosures, "
            f"{cost.instruction_steps} instruction steps\nof the domain: {volumes}"
        ),
        "Families": table(_families(campaign.decisions)),
        "Calibration: the usual magnitude of each measured signal": _calibration(campaign.observer.model, evidence),
        "Correlations between channels": _correlations(evidence),
        "Evidence: strengths and risks rank findings, and are not probabilities": "\n".join(_evidence(report)),
        "Against the truth": table(_metrics(scored)),
    }
    return "\n\n".join(f"{title}\n{_indented(body or 'none')}" for title, body in sections.items())


def _families(decisions: Sequence[Allocation]) -> Iterator[Sequence[str]]:
    yield "family", "spent", "rounds", "witnesses", "new causes", "first witness"
    for family in dict.fromkeys(decision.family for decision in decisions):
        own = [decision for decision in decisions if decision.family == family]
        first = next((f"round {decision.round + 1}" for decision in own if decision.witnesses), "-")
        spent, witnesses, causes = map(sum, zip(*((d.spent, d.witnesses, d.new_causes) for d in own), strict=True))
        yield family, str(spent), str(len(own)), str(witnesses), str(causes), first


def _calibration(model: Model, evidence: EvidenceModel) -> str:
    rows = [
        (channel, model.results[result].name, model.inputs[axis].name if axis >= 0 else "-", number(scale, 3))
        for (channel, result, axis), scale in sorted(evidence.scales.items())
    ]
    return (
        table([("channel", "result", "along", "scale"), *rows])
        if rows
        else "none: the campaign did not measure enough points"
    )


def _correlations(evidence: EvidenceModel) -> str:
    rows = [(*channels, f"{value:+.2f}") for channels, value in evidence.correlations.items()]
    return table(rows) if rows else "none: no two channels both varied over enough points"


def _evidence(report: Report) -> Iterator[str]:
    for finding in report.findings:
        weighed = [f"{channel} {strength:.2f}" for channel, strength in finding.evidence.items()]
        strengths = ", ".join(weighed or finding.channels)
        yield f"{finding.code}: {finding.message}"
        yield f"  risk {finding.risk:.2f} from {strengths}; witnesses: {finding.witnesses}"
        if case := finding.minimised:
            yield f"  minimised to {case.text} ({case.oracle} oracle, {case.executions} executions)"


def _metrics(scored: Score) -> Iterator[Sequence[str]]:
    for name in ("clean", "detected", "localised", "false_proof", "overlap", "false_trust", "false_positive"):
        if (value := getattr(scored, name)) is not None:
            yield name.replace("_", " "), ("yes" if value else "no") if isinstance(value, bool) else f"{value:.4f}"
    if scored.boundary_hits:
        yield "boundary hits", f"{sum(scored.boundary_hits)} of {len(scored.boundary_hits)}"


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.splitlines())

"""Guessed ranges include nonsense. So only what rounding causes is a finding, and the rest are preconditions."""

from collections.abc import Collection
from dataclasses import replace

from aporia.analysis.poles import is_steady
from aporia.analysis.python.loaded import LoadedFunction
from aporia.analysis.report import Precondition, Report
from aporia.findings.finding import Finding
from aporia.ir import model as ir
from aporia.scan.assuming import assumption_against


def sifted(report: Report, loaded: LoadedFunction) -> Report:
    kept = [place for place, finding in enumerate(report.findings) if _is_by_rounding(finding, loaded.model)]
    # An anomaly says only that a point is unusual among the others, as nonsense is.
    others = [each for place, each in enumerate(report.findings) if place not in kept and each.code != "anomaly"]
    preconditions = tuple(
        Precondition(
            assumption_against(each, loaded.model),
            each.code,
            each.message,
            each.origin,
            each.witness,
        )
        for each in others
    )
    return replace(keeping(report, kept), preconditions=preconditions)


def keeping(report: Report, kept: Collection[int], otherwise: str = "") -> Report:
    """With only these findings. The cells of the others stay SUSPICIOUS, as those of accepted findings do.

    If none is left, `otherwise` makes the verdict inconclusive, and says why.
    """
    if len(kept) == len(report.findings):
        return report
    places = {old: new for new, old in enumerate(sorted(kept))}
    cells = tuple(
        replace(cell, findings=tuple(places[each] for each in cell.findings if each in places)) for cell in report.cells
    )
    rules = tuple(
        replace(rule, finding=None if rule.finding is None else places.get(rule.finding)) for rule in report.rules
    )
    findings, volume = tuple(report.findings[old] for old in places), report.volume
    bands = tuple(band for band in report.bands if any(band.code == each.code for each in findings))
    report = replace(report, findings=findings, cells=cells, rules=rules, bands=bands)
    if findings:
        return report
    limit, judged = report.config.policy["max_unknown"], volume.trusted + volume.unknown
    if not otherwise and not volume.unknown <= limit * judged > 0:
        share = volume.unknown / judged if judged else 1
        otherwise = f"{share:.1%} of the domain that its preconditions leave is UNKNOWN, over the limit of {limit:.1%}"
    return replace(report, verdict="inconclusive" if otherwise else "clean", verdict_reason=otherwise)


def _is_by_rounding(finding: Finding, model: ir.Model) -> bool:
    if finding.code == "inaccurate":
        return True
    if finding.code not in ("raised", "non-finite") or finding.culprit != "rounding":
        return False
    if any(error.deliberate and error.span == finding.origin for error in model.errors):
        return False
    return is_steady(model, [finding.witness[spec.name] for spec in model.inputs])

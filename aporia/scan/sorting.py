"""Sorts a scan's failures into findings, far-fetched ones and preconditions.

Guessed ranges include nonsense, so a failure that the formula itself has is only a precondition. Any other is a fault,
and a fault is a finding unless it is far-fetched.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

from aporia.analysis.poles import ExactFormula
from aporia.analysis.report import Precondition, Report, Spared
from aporia.analysis.run import Analysis
from aporia.execute.executor import Checkpoint
from aporia.findings.finding import Finding
from aporia.findings.model_text import point_text, right_digits
from aporia.ir import model as ir
from aporia.ir.formats import FORMATS
from aporia.scan.faults import as_fault
from aporia.scan.guessing import GuessedFunction
from aporia.scan.merit import LIMIT, Fault, rank_of
from aporia.scan.preconditions import assumption_against
from aporia.scan.probing import Failure

_SHOWING = "aporia scan --wide"
_FAILS_FAR_OUT = "it gives no number in a part of its ranges that is far-fetched"


def sorted_out(analysis: Analysis, guessed: GuessedFunction, is_wide: bool, checkpoint: Checkpoint) -> Report:
    report, model = analysis.report, guessed.loaded.model
    findings, kept, preconditions, far_fetched = list(report.findings), [], {}, list[Failure]()
    numberless: list[Failure] = []  # far-fetched too
    # A black box has no exact result to ask for.
    formula = ExactFormula(model, checkpoint) if findings and guessed.loaded.summary.lifted else None
    for place, finding in enumerate(report.findings):
        if fault := as_fault(finding, guessed, formula, checkpoint):
            cost, witness = guessed.merit.cost_of(fault, model), finding.witness_for(model.inputs)
            # Where the exact result jumps it has no meaning, as a longitude has none at a pole.
            if cost <= LIMIT and fault.kind == "loss" and formula and not formula.is_steady(witness):
                cost += LIMIT
            findings[place] = replace(fault.finding, risk=rank_of(cost))
            if is_wide or cost <= LIMIT:
                kept.append(place)
            else:
                (far_fetched if fault.kind == "loss" else numberless).append(_as_failure(fault, cost, model))
        elif finding.code != "anomaly":  # which says only that a point is unusual among the others, as nonsense is
            assumption = assumption_against(finding, model)
            preconditions[place] = Precondition(
                assumption, finding.code, finding.message, finding.origin, finding.witness
            )
    # The campaign has had its say on the probes that were handed to it.
    far_fetched += [each for each in guessed.failures if each.cost > LIMIT and not math.isnan(each.exact)]
    best = [] if kept or report.accepted else sorted(numberless or far_fetched, key=lambda each: each.cost)[:1]
    # However far-fetched, a failure that leaves no number within the ranges keeps the function from being clean.
    doubt = analysis.unjudged or (_FAILS_FAR_OUT if numberless else "")
    spared = (*(_as_spared(each, model) for each in best), *report.spared)
    report = _with_preconditions(replace(report, findings=tuple(findings), spared=spared), preconditions)
    met = (*report.preconditions, *_met_by_probes_alone(guessed, findings))
    return keeping(replace(report, guessed=guessed.summary, preconditions=met), kept, doubt)


def _met_by_probes_alone(guessed: GuessedFunction, findings: list[Finding]) -> Iterator[Precondition]:
    """A campaign may never meet a failure that needs two equal inputs, and the function must not seem to have none."""
    model = guessed.loaded.model
    for error, point in guessed.stops:
        code, origin = ("raised", error.span) if error else ("non-finite", model.results[0].span)
        if not any(each.code == code and (not error or each.origin == origin) for each in findings):
            what = f"it raises {error.exception}" if error else "a result is not finite"
            witness = {spec.name: value for spec, value in zip(model.inputs, point, strict=True)}
            yield Precondition("", code, f"{what} at {point_text(model, point)}", origin, witness)


def _with_preconditions(report: Report, preconditions: dict[int, Precondition]) -> Report:
    """`preconditions` is by the index of the finding that each one was."""
    places = {old: new for new, old in enumerate(preconditions)}
    cells = tuple(
        replace(cell, preconditions=tuple(places[each] for each in cell.findings))
        if cell.findings and places.keys() >= set(cell.findings)
        else cell
        for cell in report.cells
    )
    return replace(report, cells=cells, preconditions=tuple(preconditions.values()))


def _as_failure(fault: Fault, cost: float, model: ir.Model) -> Failure:
    finding = fault.finding
    point = tuple(finding.witness_for(model.inputs))
    error = next((at for at, each in enumerate(model.errors) if each.span == finding.origin), -1)
    return Failure(point, cost, error if finding.code == "raised" else -1, fault.result, fault.got, fault.exact)


def _as_spared(failure: Failure, model: ir.Model) -> Spared:
    result, digits = model.results[failure.result], right_digits(failure.got, failure.exact, model.precision)
    if failure.error >= 0:
        what = f"it raises {model.errors[failure.error].exception}"
    elif math.isfinite(failure.got):
        what = f"{result.name} keeps {digits} of {FORMATS[model.precision].digits} digits"
    else:
        what = f"{result.name} is not finite"
    point = {spec.name: value for spec, value in zip(model.inputs, failure.point, strict=True)}
    message = f"{what} at {point_text(model, failure.point)}; spared, as that is far-fetched"
    return Spared(result.name, result.span, point, failure.got, failure.exact, digits, "far-fetched", message, _SHOWING)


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
    if findings or report.mistakes:
        return report
    limit, judged = report.config.policy["max_unknown"], volume.trusted + volume.unknown
    if not otherwise and not volume.unknown <= limit * judged > 0:
        share = volume.unknown / judged if judged else 1
        otherwise = f"{share:.1%} of the domain that its preconditions leave is UNKNOWN, over the limit of {limit:.1%}"
    return replace(report, verdict="inconclusive" if otherwise else "clean", verdict_reason=otherwise)

"""Sorts a scan's failures into findings, far-fetched ones and preconditions.

Guessed ranges include nonsense, so a failure that the formula itself has is only a precondition. Rounding, an overflow
on the way to an ordinary result, a removable singularity and a programming error are faults; and a fault is a finding
unless it is far-fetched.
"""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from aporia.analysis.poles import ExactFormula
from aporia.analysis.report import Precondition, Report, Spared
from aporia.analysis.run import Analysis
from aporia.evidence.space import Space
from aporia.execute.executor import Checkpoint
from aporia.execute.floats.batch import BatchExecutor
from aporia.findings.finding import Finding
from aporia.findings.model_text import listed, point_text, right_digits
from aporia.ir import model as ir
from aporia.ir.formats import FORMATS
from aporia.outside.answers import ProgramFailed
from aporia.scan.guessing import GuessedFunction
from aporia.scan.merit import LIMIT, REMOVABLE, got_and_exact, is_overflow, is_removable, rank_of
from aporia.scan.preconditions import assumption_against
from aporia.scan.probing import Failure
from aporia.source.spans import split_lines

# Python raises these for a mistake in the code, and never because a number is out of range.
_PROGRAMMING_ERROR = re.compile(
    r"(ImportError|ModuleNotFoundError|NameError|UnboundLocalError)\b|AttributeError: module"
)
# And these too, provided that the function was given the types that it takes.
_ERROR_OF_TYPE = re.compile(
    r"""(AttributeError|TypeError|RecursionError)\b
    | KeyError:\ ['"]  # a misspelt name; a number may just be missing from a table
    | ValueError:.*(values\ to\ unpack|format\ (code|specifier)|could\ not\ be\ broadcast)""",
    re.VERBOSE,
)
_CALLS_TABLE = re.compile(r"TypeError: '(numpy\.ndarray|list|tuple|dict)' object is not callable")
# An index that is written out does not depend on the ranges. But they may leave a list with no first or last element.
_LITERAL_INDEX = re.compile(r"\[(?!0\]|-1\])-?\d+\]$")
# An overflow is tried at up to this many points, chosen among so many spread ones.
_OVERFLOWS_TRIED, _SPREAD = 16, 1024

_SHOWING = "aporia scan --wide"


def sorted_out(analysis: Analysis, guessed: GuessedFunction, is_wide: bool, checkpoint: Checkpoint) -> Report:
    report, model = analysis.report, guessed.loaded.model
    findings, kept, preconditions, far_fetched = list(report.findings), [], {}, list[Failure]()
    # A black box has no exact result to ask for.
    formula = ExactFormula(model, checkpoint) if findings and guessed.loaded.summary.lifted else None
    for place, finding in enumerate(report.findings):
        if fault := _as_fault(finding, guessed, formula, checkpoint):
            cost = guessed.merit.cost_of(fault, model)
            if cost <= LIMIT and formula and _is_at_a_jump(fault, formula):
                cost += LIMIT
            findings[place] = replace(fault, risk=rank_of(cost))
            if is_wide or cost <= LIMIT:
                kept.append(place)
            else:
                far_fetched.append(_as_failure(fault, cost, model))
        elif finding.code != "anomaly":  # which says only that a point is unusual among the others, as nonsense is
            assumption = assumption_against(finding, model)
            preconditions[place] = Precondition(
                assumption, finding.code, finding.message, finding.origin, finding.witness
            )
    kept = _one_for_each_loss(findings, kept)
    # The campaign has had its say on the probes that were handed to it.
    far_fetched += [each for each in guessed.failures if each.cost > LIMIT and not math.isnan(each.exact)]
    best = [] if kept or report.accepted else sorted(far_fetched, key=lambda each: each.cost)[:1]
    spared = (*(_as_spared(each, model) for each in best), *report.spared)
    report = _with_preconditions(replace(report, findings=tuple(findings), spared=spared), preconditions)
    met = (*report.preconditions, *_met_by_probes_alone(guessed, findings))
    return keeping(replace(report, guessed=guessed.summary, preconditions=met), kept, analysis.unjudged)


def _met_by_probes_alone(guessed: GuessedFunction, findings: list[Finding]) -> Iterator[Precondition]:
    """A campaign may never meet a failure that needs two equal inputs, and the function must not seem to have none."""
    model = guessed.loaded.model
    for error, point in guessed.stops:
        code, origin = ("raised", error.span) if error else ("non-finite", model.results[0].span)
        if not any(each.code == code and (not error or each.origin == origin) for each in findings):
            what = f"it raises {error.exception}" if error else "a result is not finite"
            witness = {spec.name: value for spec, value in zip(model.inputs, point, strict=True)}
            yield Precondition("", code, f"{what} at {point_text(model, point)}", origin, witness)


def _is_at_a_jump(finding: Finding, formula: ExactFormula) -> bool:
    """Whether digits are lost where the result has no meaning, as a longitude has none at a pole."""
    witness = [finding.witness[spec.name] for spec in formula.model.inputs]
    return finding.code == "inaccurate" and not formula.is_steady(witness)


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


def _one_for_each_loss(findings: list[Finding], kept: list[int]) -> list[int]:
    """A difference that loses its digits ends by being zero. The division that then fails is the same fault.

    But an arc cosine that loses digits ends by failing at an ordinary point, and that failure says more.
    """
    best = max((findings[place].risk for place in kept if is_removable(findings[place])), default=-1.0)
    kept = [place for place in kept if findings[place].code != "inaccurate" or findings[place].risk > best]
    # Just short of where an overflow leaves no value, it may leave a zero.
    if any(findings[place].code != "inaccurate" and is_overflow(findings[place]) for place in kept):
        kept = [place for place in kept if not findings[place].message.endswith("overflows on the way")]
    losses = [findings[place] for place in kept if findings[place].code == "inaccurate"]

    def follows_a_loss(finding: Finding) -> bool:
        is_by_rounding = finding.code != "inaccurate" and finding.culprit == "rounding" and not is_overflow(finding)
        return is_by_rounding and any(loss.region.keys() & finding.region.keys() for loss in losses)

    return [place for place in kept if not follows_a_loss(findings[place])]


def _as_failure(finding: Finding, cost: float, model: ir.Model) -> Failure:
    names = [result.name for result in model.results]
    got, exact = got_and_exact(finding) or (math.nan, math.nan)
    point = tuple(finding.witness[spec.name] for spec in model.inputs)
    error = next((at for at, each in enumerate(model.errors) if each.span == finding.origin), -1)
    result = names.index(finding.subject) if finding.subject in names else 0
    return Failure(point, cost, error if finding.code == "raised" else -1, result, got, exact)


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


def _as_fault(
    finding: Finding, guessed: GuessedFunction, formula: ExactFormula | None, checkpoint: Checkpoint
) -> Finding | None:
    """The finding as a scan reports it. None if it only shows that the ranges are too wide."""
    model = guessed.loaded.model
    # A gradient is reported only where the true derivative is ordinary.
    if finding.code == "inaccurate" or (finding.code == "non-finite" and "gradient" in finding.message):
        return finding
    if finding.code not in ("raised", "non-finite"):
        return None
    errors = [error for error in model.errors if error.span == finding.origin and error.exception == finding.subject]
    if any(error.deliberate for error in errors):
        return None
    witness = [finding.witness[spec.name] for spec in model.inputs]
    if formula and finding.culprit == "rounding" and formula.is_steady(witness):
        return finding
    if limit := next((each.limit for each in guessed.failures if each.point == tuple(witness)), None):
        return _with_limit(finding, model, limit)
    if formula and finding.subject == "OverflowError":
        return _overflow_on_the_way(finding, model, formula, errors, checkpoint)
    # A complex power is a matter of range, though the code that gets it may raise a `TypeError`.
    if finding.code == "raised" and finding.subject != "ComplexResult":
        return finding if _is_programming_error(finding, guessed, witness, checkpoint) else None
    return None


def _with_limit(finding: Finding, model: ir.Model, limit: tuple[float, ...]) -> Finding:
    values = [f"{result.name} tends to {value:.6g}" for result, value in zip(model.results, limit, strict=True)]
    note = f"{REMOVABLE}: from every side, {listed(values)}"
    return replace(finding, notes=(*finding.notes[:1], note, *finding.notes[1:]))


def _overflow_on_the_way(
    finding: Finding, model: ir.Model, formula: ExactFormula, errors: list[ir.Error], checkpoint: Checkpoint
) -> Finding | None:
    """The finding, if the exact result is ordinary at the witness, or at a quarter of the points that overflow alike.

    Blame looks only at the operation that raises, whose own exact value is too large in any case.
    """
    positions = np.random.default_rng(0).random((_SPREAD, len(model.inputs)))
    spread = Space(model.inputs, model.precision).points_at(positions)
    raised = BatchExecutor(model, checkpoint).execute(spread).raised
    alike = spread[np.isin(raised, [model.errors.index(error) for error in errors])][:_OVERFLOWS_TRIED].tolist()
    needed = math.ceil(len(alike) / 4)
    ordinary = list(islice(filter(formula.is_ordinary, alike), needed))
    if len(ordinary) < needed:
        return None
    witness = [finding.witness[spec.name] for spec in model.inputs]
    point = next(filter(formula.is_steady, [witness, *ordinary[:1]]), None)
    if point is None:
        return None
    note = f"the range of {model.precision} is at fault: the exact result is ordinary at {point_text(model, point)}"
    others = [each for each in finding.notes[1:] if " is at fault: " not in each]
    return replace(finding, culprit="rounding", notes=(*finding.notes[:1], note, *others))


def _is_programming_error(
    finding: Finding, guessed: GuessedFunction, point: list[float], checkpoint: Checkpoint
) -> bool:
    """Asks the real function, as the path that fails may not have been lifted."""
    loaded = guessed.loaded
    try:
        (outcome,) = loaded.real.outcomes([point], checkpoint)
    except ProgramFailed:
        return True  # no range excuses a crash of the interpreter
    if outcome.exception == "IndexError":
        return guessed.has_certain_types and bool(_LITERAL_INDEX.search(loaded.sources.text_at(finding.origin)))
    is_of_type = guessed.has_certain_types and _ERROR_OF_TYPE.match(outcome.raised)
    # With only single numbers as inputs, no table that is called can have come from the scan.
    calls_table = _CALLS_TABLE.match(outcome.raised) and not any(each.element for each in loaded.model.inputs)
    if not (is_of_type or calls_table or _PROGRAMMING_ERROR.match(outcome.raised)):
        return False
    if not outcome.frames:
        return True
    file, line, column, *_ = outcome.frames[-1]
    lines = split_lines(loaded.real.texts([file], checkpoint)[file])
    statement = lines[line - 1][column - 1 :] if line <= len(lines) else ""
    return not re.match(r"raise\b", statement)

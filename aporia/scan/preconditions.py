"""Sorts a scan's failures into findings and preconditions, and gives each precondition its `assume`.

Guessed ranges include nonsense, so a failure that the formula itself has is only a precondition. Rounding, an overflow
on the way to an ordinary result, and a programming error are findings on any range.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from aporia.analysis.poles import is_steady
from aporia.analysis.real.loaded import LoadedFunction
from aporia.analysis.report import Precondition, Report
from aporia.analysis.run import Analysis
from aporia.evidence.space import Space
from aporia.execute.executor import Checkpoint
from aporia.execute.floats.batch import BatchExecutor
from aporia.execute.terms import TermGraph
from aporia.findings.finding import Finding
from aporia.findings.model_text import point_text
from aporia.frontends.languages import MODELS
from aporia.ir import model as ir
from aporia.ir.terms import Term, chained, opposite
from aporia.outside.answers import ProgramFailed
from aporia.source.spans import split_lines

# Python raises these for a mistake in the code, and never because a number is out of range.
_PROGRAMMING_ERROR = re.compile(
    r"""(AttributeError|ImportError|ModuleNotFoundError|NameError|TypeError|UnboundLocalError)\b
    | KeyError:\ ['"]  # a misspelt name; a number may just be missing from a table
    | ValueError:.*(values\ to\ unpack|format\ (code|specifier)|could\ not\ be\ broadcast)""",
    re.VERBOSE,
)
# An index that is written out does not depend on the ranges. But they may leave a list with no first or last element.
_LITERAL_INDEX = re.compile(r"\[(?!0\]|-1\])-?\d+\]$")
# An overflow is tried at up to this many points, chosen among so many spread ones.
_OVERFLOWS_TRIED, _SPREAD = 16, 1024

# A test with more operations than this is not written out.
_LARGEST_TEST = 40

Test = tuple[ir.Register, bool]  # a truth value, and what it has to be


def sifted(analysis: Analysis, loaded: LoadedFunction, checkpoint: Checkpoint) -> Report:
    report = analysis.report
    findings, kept, preconditions = list(report.findings), [], []
    for place, finding in enumerate(report.findings):
        if fault := _as_fault(finding, loaded, checkpoint):
            findings[place] = fault
            kept.append(place)
        elif finding.code != "anomaly":  # which says only that a point is unusual among the others, as nonsense is
            assumption = _assumption_against(finding, loaded.model)
            preconditions.append(
                Precondition(assumption, finding.code, finding.message, finding.origin, finding.witness)
            )
    report = replace(report, findings=tuple(findings), preconditions=tuple(preconditions))
    return keeping(report, kept, analysis.unjudged)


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


def _as_fault(finding: Finding, loaded: LoadedFunction, checkpoint: Checkpoint) -> Finding | None:
    """The finding as a scan reports it. None if it only shows that the ranges are too wide."""
    model = loaded.model
    if finding.code == "inaccurate":
        return finding
    if finding.code not in ("raised", "non-finite"):
        return None
    errors = [error for error in model.errors if error.span == finding.origin and error.exception == finding.subject]
    if any(error.deliberate for error in errors):
        return None
    witness = [finding.witness[spec.name] for spec in model.inputs]
    if finding.culprit == "rounding" and is_steady(model, witness):
        return finding
    if finding.subject == "OverflowError":
        return _overflow_on_the_way(finding, model, errors, checkpoint)
    # A complex power is a matter of range, though the code that gets it may raise a `TypeError`.
    if finding.code == "raised" and finding.subject != "ComplexResult":
        return finding if _is_programming_error(finding, loaded, witness, checkpoint) else None
    return None


def _overflow_on_the_way(
    finding: Finding, model: ir.Model, errors: list[ir.Error], checkpoint: Checkpoint
) -> Finding | None:
    """The finding, if the exact result is ordinary at the witness, or at a quarter of the points that overflow alike.

    Blame looks only at the operation that raises, whose own exact value is too large in any case.
    """
    positions = np.random.default_rng(0).random((_SPREAD, len(model.inputs)))
    spread = Space(model.inputs, model.precision).points_at(positions)
    raised = BatchExecutor(model, checkpoint).execute(spread).raised
    alike = spread[np.isin(raised, [model.errors.index(error) for error in errors])][:_OVERFLOWS_TRIED].tolist()
    ordinary = [point for point in alike if is_steady(model, point)]
    if 4 * len(ordinary) < len(alike):
        return None
    witness = [finding.witness[spec.name] for spec in model.inputs]
    point = witness if is_steady(model, witness) else next(iter(ordinary), None)
    if point is None:
        return None
    note = f"the range of {model.precision} is at fault: the exact result is ordinary at {point_text(model, point)}"
    others = [each for each in finding.notes[1:] if " is at fault: " not in each]
    return replace(finding, culprit="rounding", notes=(*finding.notes[:1], note, *others))


def _is_programming_error(finding: Finding, loaded: LoadedFunction, point: list[float], checkpoint: Checkpoint) -> bool:
    """Asks the real function, as the path that fails may not have been lifted."""
    try:
        (outcome,) = loaded.real.outcomes([point], checkpoint)
    except ProgramFailed:
        return True  # no range excuses a crash of the interpreter
    if outcome.exception == "IndexError":
        return bool(_LITERAL_INDEX.search(loaded.sources.text_at(finding.origin)))
    if not _PROGRAMMING_ERROR.match(outcome.raised):
        return False
    if not outcome.frames:
        return True
    file, line, column, *_ = outcome.frames[-1]
    lines = split_lines(loaded.real.texts([file], checkpoint)[file])
    statement = lines[line - 1][column - 1 :] if line <= len(lines) else ""
    return not re.match(r"raise\b", statement)


def _assumption_against(finding: Finding, model: ir.Model) -> str:
    """The code's own test, or the opposite of the region that was found, whichever is shorter. Empty if neither."""
    own = _own_test(finding, model) if finding.code == "raised" else ""
    return min(filter(None, [own, finding.exclusion]), key=len, default="")


def _own_test(finding: Finding, model: ir.Model) -> str:
    """That the guard holds, or that no run comes to it."""
    known = TermGraph(model).of
    match [escapes for guard, escapes in _guards(model.body, ()) if guard.span == finding.origin]:
        case [escapes] if all(register in known for register, _ in escapes):
            tests = [(known[register], wanted) for register, wanted in escapes if known[register].op != "number"]
        case _:
            return ""
    if not 0 < sum(test.size for test, _ in tests) <= _LARGEST_TEST:
        return ""
    plain = [(test.mapped(_without_not), wanted) for test, wanted in tests]
    return MODELS.spell(chained("or", (test if wanted else opposite(test) for test, wanted in plain)))


def _without_not(_: Term, test: Term) -> Term:
    return opposite(*test.args) if test.op == "not" else test


def _guards(block: ir.Block, escapes: tuple[Test, ...]) -> Iterator[tuple[ir.Guard, tuple[Test, ...]]]:
    """Those outside loops, each with the tests of which one is enough to keep it from raising."""
    for each in block:
        if isinstance(each, ir.Guard):
            yield each, (*escapes, (each.condition, True))
        elif isinstance(each, ir.Branch):
            yield from _guards(each.then.body, (*escapes, (each.condition, False)))
            yield from _guards(each.otherwise.body, (*escapes, (each.condition, True)))

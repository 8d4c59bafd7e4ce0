"""Tells the failures that are the code's fault from those that the formula itself has.

Rounding, an overflow on the way to an ordinary result, a removable singularity and a programming error are faults.
"""

import math
import re
from dataclasses import replace

import numpy as np

from aporia.analysis.poles import ExactFormula
from aporia.execute.executor import Checkpoint
from aporia.findings.finding import Finding
from aporia.findings.model_text import listed
from aporia.ir import model as ir
from aporia.outside.answers import ProgramFailed
from aporia.scan.guessing import GuessedFunction
from aporia.scan.merit import Fault
from aporia.scan.runner import is_iteration, is_refusal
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


def as_fault(
    finding: Finding, guessed: GuessedFunction, formula: ExactFormula | None, checkpoint: Checkpoint
) -> Fault | None:
    """None if it only shows that the ranges are too wide. A black box has no `formula`."""
    model = guessed.loaded.model
    witness = finding.witness_for(model.inputs)
    if finding.code == "inaccurate":
        values = [each for each in finding.values if each.name == finding.subject and each.exact is not None]
        got, exact = (values[-1].value, values[-1].exact or 0.0) if values else (math.nan, math.nan)
        return Fault(finding, "loss", _column(finding, model), got, exact)
    # A gradient is reported only where the true derivative is ordinary.
    if finding.code == "non-finite" and "gradient" in finding.message:
        return Fault(finding, "rounding" if finding.culprit == "rounding" else "mistake")
    errors = [error for error in model.errors if error.span == finding.origin and error.exception == finding.subject]
    if finding.code not in ("raised", "non-finite") or any(map(is_refusal, errors)):
        return None
    # Blame looks only at the operation that raises, whose own exact value is too large in any case.
    overflows = finding.trouble == "range" or finding.subject == "OverflowError"
    has_run_away = overflows and is_iteration(model)
    if formula and not has_run_away and (overflows or finding.culprit == "rounding") and formula.is_steady(witness):
        column = _column(finding, model)
        exact = float(formula.reference.evaluate(np.array([witness])).value[0, column])
        shown = _with_exact_result(finding, model, column, exact) if overflows else finding
        return Fault(shown, "overflow" if overflows else "rounding", column, math.nan, exact)
    # A pole on the way marks a degenerate case, such as a wall with no thickness, whatever the result tends to.
    limit = next((each.limit for each in guessed.failures if each.point == tuple(witness)), None)
    if limit and finding.trouble != "pole":
        return Fault(_with_limit(finding, model, limit), "limit")
    # A complex power is a matter of range, though the code that gets it may raise a `TypeError`.
    may_be_mistake = finding.code == "raised" and finding.subject != "ComplexResult"
    if may_be_mistake and _is_programming_error(finding, guessed, witness, checkpoint):
        return Fault(finding, "mistake")
    return None


def _column(finding: Finding, model: ir.Model) -> int:
    """Of the result that fails, or else the first."""
    return next((column for column, result in enumerate(model.results) if result.name == finding.subject), 0)


def _with_exact_result(finding: Finding, model: ir.Model, column: int, exact: float) -> Finding:
    name = model.results[column].name
    note = f"the range of {model.precision} is at fault: in exact arithmetic {name} is {exact:.10g}"
    others = [each for each in finding.notes[1:] if " is at fault: " not in each]
    return replace(finding, culprit="rounding", notes=(*finding.notes[:1], note, *others))


def _with_limit(finding: Finding, model: ir.Model, limit: tuple[float, ...]) -> Finding:
    values = [f"{result.name} tends to {value:.6g}" for result, value in zip(model.results, limit, strict=True)]
    note = f"the formula has a limit there: from every side, {listed(values)}"
    return replace(finding, notes=(*finding.notes[:1], note, *finding.notes[1:]))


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

"""A diagnosis in the user's own spelling: `math.log` where A-IR says `ln`, and `**` where it says `^`."""

import re
from dataclasses import replace
from itertools import accumulate

from aporia.findings.blame.diagnosis import Diagnosis
from aporia.ir.dataflow import Dataflow
from aporia.ir.formats import FORMATS
from aporia.ir.model import Operation
from aporia.ir.operators import OPERATORS
from aporia.source.sources import Sources

_CALL = re.compile(r"([\w.]+)\s*\((.*)\)", re.DOTALL)
_OPERAND = r"(\(-[\w.+-]+\)|\w(?:[\w.+-]*\w)?)"
_POWER = re.compile(rf"{_OPERAND}\^{_OPERAND}")


def as_written(diagnosis: Diagnosis, flow: Dataflow, sources: Sources) -> Diagnosis:
    if not diagnosis.origin.line or not (operator := _only_operator(diagnosis, flow)):
        return diagnosis
    text = sources.text_at(diagnosis.origin)
    if operator == "pow":
        return replace(diagnosis, blame=_power(diagnosis.blame, text))
    if OPERATORS[operator].symbol or not (name := _callee(text)):
        return diagnosis
    word = re.compile(rf"(?<![\w.]){operator}\b")
    # A-IR gives the order of a Bessel function as an operand, which `i0(x)` does not have.
    has_same_operands = text.count(",") + 1 >= OPERATORS[operator].arity
    blame = word.sub(name, diagnosis.blame) if has_same_operands else diagnosis.blame
    return replace(diagnosis, reason=word.sub(name, diagnosis.reason), blame=blame)


def _power(blame: str, text: str) -> str:
    """In Python and C, `^` is no power."""
    if name := _callee(text):
        return _POWER.sub(lambda power: f"{name}({power[1].strip('()')}, {power[2].strip('()')})", blame)
    return blame.replace("^", "**") if "**" in text else blame


def _only_operator(diagnosis: Diagnosis, flow: Dataflow) -> str:
    """Empty if the origin stands for several, as `np.std(x)` does: its square root is not what the user called."""
    operators = {
        each.operator
        for each in flow.definitions.values()
        if isinstance(each, Operation) and each.span == diagnosis.origin
        if tuple(call.span for call in each.calls) == diagnosis.calls
        # Tests of the domain and roundings to a narrower format come with the one operation.
        if not OPERATORS[each.operator].gives_truth and each.operator not in FORMATS
    }
    return operators.pop() if len(operators) == 1 else ""


def _callee(text: str) -> str:
    """Of a text that is one call. A method, such as `x.log()`, goes by its own name."""
    if not (call := _CALL.fullmatch(text)):
        return ""
    name, arguments = call.groups()
    if min(accumulate((each == "(") - (each == ")") for each in arguments), default=0) < 0:
        return ""
    return name if arguments.strip() else name.rpartition(".")[2]

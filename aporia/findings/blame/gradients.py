"""Blames the operation that made a gradient NaN or infinite."""

import math
from dataclasses import replace

from aporia.findings.blame.arithmetic import mechanism_of
from aporia.findings.blame.diagnosis import Diagnosis
from aporia.findings.blame.step import Step, spelled
from aporia.findings.number_text import number
from aporia.ir.model import BACKWARD


def blame_gradient(base: Diagnosis, test: Step) -> Diagnosis:
    """`test` is the condition of the claim's rule, as `ir/gradients.py` writes it."""
    all_finite = test.operands[-1]
    tests = all_finite.parts() if all_finite.operator == "and" else [all_finite]
    element = next((each.operands[0] for each in tests if each.operands and not each.value), None)
    step = element.non_finite_origin if element else None
    if not (element and step and step.instruction):
        return base
    mechanism, reason = mechanism_of(step)
    calls = tuple(call.span for call in step.instruction.calls if call.name != BACKWARD)
    blame = f"{spelled(step)} is {number(step.value)}"
    if len(calls) < len(step.instruction.calls):
        blame, reason = f"in its derivative, {blame}", f"{reason}, in the derivative"
    notes = base.notes
    if math.isnan(element.value) and _meets_zero(step, element):
        notes += ("the result does not depend on this value here, but the gradient does: 0 times inf or NaN is NaN",)
    word = "NaN" if math.isnan(element.value) else "infinite"
    found = base.at(step, blame, reason)
    return replace(found, headline=f"the gradient is {word}", calls=calls, mechanism=mechanism, notes=notes)


def _meets_zero(origin: Step, element: Step) -> bool:
    """Whether the trouble got to the gradient by way of the zero that an arm not taken, or a clamp, passes back."""
    pending, seen = [element], set()
    while pending:
        step = pending.pop()
        if step.operator in ("mul", "div") and any(_is_masked(operand) for operand in step.operands):
            return True
        fresh = [each for each in step.operands if each.non_finite_origin is origin and each not in seen]
        seen.update(fresh)
        pending += fresh
    return False


def _is_masked(step: Step) -> bool:
    while step.value == 0 and step.operands and step.operator != "if":
        step = min(step.operands, key=lambda operand: abs(operand.value))
    return step.value == 0 and step.operator == "if"

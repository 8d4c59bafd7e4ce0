"""Takes the blame off the model where rounding decided which way a run went.

The exact values of a recording's steps follow the float run through every `if`, `until` and `floor`, and so
repeat its wrong turns.
"""

from dataclasses import replace

from aporia.findings.blame.arithmetic import NOTABLE_GAIN, blame_loss
from aporia.findings.blame.diagnosis import Diagnosis
from aporia.findings.blame.rules import deciding_comparison
from aporia.findings.blame.step import Step
from aporia.findings.blame.step_text import figure, spelled
from aporia.findings.number_text import apart
from aporia.source.spans import Span


def blame_close_call(found: Diagnosis, step: Step) -> Diagnosis:
    if step.is_truth:
        test = deciding_comparison(step)
        blame = f"{spelled(test)} is {'true' if test.value else 'false'}" if test.operands else ""
        return _on_rounding(found.at(test, blame, "rounding decides a test"), "this test comes out the other way")
    found = found.at(step, f"{spelled(step)} = {figure(step.value)}", f"rounding moves {step.operator} by a step")
    if not step.operands:
        return _on_rounding(found, "it differs")
    return _on_rounding(found, f"its operand is {apart(step.operands[0].exact or 0, step.arguments[0], digits=4)[0]}")


def blame_turn(found: Diagnosis, turn: Step, precision: str) -> Diagnosis:
    """For an error that reached the result through a decision: what lost the operand's digits, or else the decision."""
    operand = max(turn.operands, key=lambda each: each.error)
    if operand.loss < NOTABLE_GAIN or not turn.instruction:
        return replace(blame_close_call(found, turn), mechanism="loss")
    what = "the test" if turn.is_truth else turn.operator
    note = f"the error then decides {what} on line {turn.instruction.span.line}"
    return blame_loss(replace(found, notes=(*found.notes, note)), operand, precision)


def blame_lenient_assume(found: Diagnosis, assume: Span) -> Diagnosis:
    return _on_rounding(found, f"the assume on line {assume.line} rules this out")


def _on_rounding(found: Diagnosis, why: str) -> Diagnosis:
    others = (note for note in found.notes if not note.startswith("the model is at fault"))
    return replace(found, culprit="rounding", notes=(f"rounding is at fault: in exact arithmetic {why}", *others))

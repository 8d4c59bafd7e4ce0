"""Takes the blame off the model where rounding decided which way a run went.

The exact values follow the float run through every `if`, `until` and `floor`, and so repeat its wrong turns.
"""

from collections.abc import Collection
from dataclasses import replace

from aporia.findings.blame.diagnosis import Diagnosis
from aporia.findings.blame.recorder import Recording
from aporia.findings.blame.rules import deciding_comparison
from aporia.findings.blame.step_text import figure, spelled
from aporia.findings.number_text import apart
from aporia.ir.model import Register


def blame_close_call(found: Diagnosis, run: Recording, feeding: Collection[Register]) -> Diagnosis:
    """`feeding` holds the registers that what failed depends on."""
    step = next((step for register, step in run.close_calls.items() if register in feeding), None)
    if run.lenient_assume:
        why = f"the assume on line {run.lenient_assume.line} rules this out"
    elif step and step.is_truth:
        test, why = deciding_comparison(step), "this test comes out the other way"
        blame = f"{spelled(test)} is {'true' if test.value else 'false'}" if test.operands else ""
        found = found.at(test, blame, "rounding decides a test")
    elif step:
        operand = step.operands[0] if step.operands else step
        why = (
            f"its operand is {apart(operand.exact or 0, step.arguments[0], digits=4)[0]}"
            if step.operands
            else "it differs"
        )
        found = found.at(step, f"{spelled(step)} = {figure(step.value)}", f"rounding moves {step.operator} by a step")
    else:
        return found
    others = (note for note in found.notes if not note.startswith("the model is at fault"))
    return replace(found, culprit="rounding", notes=(f"rounding is at fault: in exact arithmetic {why}", *others))

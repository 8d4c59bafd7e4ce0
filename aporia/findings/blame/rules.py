"""Blames the operation that made a `require` fail, or the test or whole number that rounding decided."""

import math
from collections.abc import Collection
from dataclasses import replace

from aporia.findings.blame.arithmetic import NOTABLE_GAIN, blame_loss, blame_non_finite, through_branches
from aporia.findings.blame.diagnosis import Diagnosis, in_pass
from aporia.findings.blame.step import Step, figure, spelled
from aporia.findings.number_text import apart
from aporia.ir.model import Operation, Register
from aporia.ir.operators import OPERATORS
from aporia.source.spans import Span

# A sum is nearly zero when it is this much smaller than its terms, and a term rules a sum when it is this much
# larger than the other.
_DWARFS = 10
_MUCH_WORK = 50
_KEEPS_SIGN = frozenset(name for name, operator in OPERATORS.items() if operator.keeps_sign)


def blame_rule(
    base: Diagnosis, test: Step, pass_number: int, constants: Collection[Register], precision: str
) -> Diagnosis:
    comparison = deciding_comparison(test)
    part = next(part for part in test.parts() if not part.value) if test.operator == "and" and test.operands else None
    if part and (written := part.instruction):
        base = replace(base, part=written.calls[0].span if written.calls else written.span)
    base = replace(base, pass_number=pass_number)
    if not comparison.operands:
        return replace(base, outcome=f"it is false{in_pass(pass_number)}", culprit="model")
    when = f", first{in_pass(pass_number)}" if pass_number else ""
    verdict = f"{spelled(comparison)} is {'true' if comparison.value else 'false'}"
    base = replace(base, outcome=verdict + when)
    sides = comparison.operands[:2]
    if non_finite := next((side for side in sides if side.non_finite_origin), None):
        return blame_non_finite(base, non_finite, precision)
    holds = test.holds_exactly()
    if holds:
        return _blame_rounding(base, max(sides, key=lambda side: side.error), precision)
    notes = ("the model is at fault: the rule fails in exact arithmetic too",) if holds is False else ()
    base = replace(base, culprit="unknown" if holds is None else "model", notes=notes)
    varying = _varying(comparison, constants)
    if not (computed := [side for side in varying if side.instruction]):
        return replace(base, blame=verdict)
    subject = computed[0]
    bound = sides[-1] if subject is sides[0] else sides[0]
    if not bound.value and len(varying) == 1:
        step = _sign_origin(subject, constants)
        state = "negative" if step.value < 0 else "positive" if step.value else "zero"
        return base.at(step, f"is {state}: {_with_value(step)}")
    if abs(subject.value) > abs(bound.value) and (division := _near_pole(subject)):
        return base.at(division, f"divides by nearly zero: {spelled(division)}", "a divisor is nearly zero")
    step = _computing(subject)
    return base.at(step, _with_value(step))


def deciding_comparison(test: Step) -> Step:
    """The comparison that gave a condition its value.

    Where all parts had to agree, as in a false `or`, the simpler ones only say where the rule applies.
    """
    while test.operands and test.operator in ("and", "or", "not", "if"):
        if test.operator in ("and", "or"):
            parts = [part for part in test.parts() if part.value == test.value]
            needs_all = bool(test.value) == (test.operator == "and")
            test = max(reversed(parts), key=_work_behind) if needs_all else parts[0]
        else:
            test = test.operands[-1]
    return test


def _work_behind(step: Step) -> int:
    """How many operations it took, counted up to a few dozen."""
    seen, pending = {step}, [step]
    while pending and len(seen) < _MUCH_WORK:
        fresh = [operand for operand in pending.pop().operands if operand.instruction and operand not in seen]
        seen.update(fresh)
        pending += fresh
    return min(len(seen), _MUCH_WORK)


def _blame_rounding(base: Diagnosis, side: Step, precision: str) -> Diagnosis:
    note = "rounding is at fault: the rule holds in exact arithmetic"
    if side.exact is not None and (texts := apart(side.value, side.exact, digits=4))[0] != texts[1]:
        note += f", where {texts[0]} would be {texts[1]}"
    return blame_loss(replace(base, notes=(note,)), side, precision)


def _with_value(step: Step) -> str:
    return f"takes {figure(step.value)}" if step.operator == "if" else f"{spelled(step)} = {figure(step.value)}"


def _varying(step: Step, constants: Collection[Register]) -> list[Step]:
    assert isinstance(step.instruction, Operation)
    operands = zip(step.instruction.operands, step.operands, strict=True)
    return [operand for register, operand in operands if register not in constants]


def _computing(step: Step) -> Step:
    """Looks through the steps that only hand a size on."""
    while (step := through_branches(step)).operator in ("abs", "neg", "min", "max"):
        source = next((operand for operand in step.operands if abs(operand.value) == abs(step.value)), None)
        if not (source and source.instruction):
            break
        step = source
    return step


def _sign_origin(step: Step, constants: Collection[Register]) -> Step:
    """Follows a wrong sign, or a zero, down through the steps that only pass it on."""
    while (step := through_branches(step)).operands and step.operator != "if":
        name, sources = step.operator, _varying(step, constants)
        if name in ("min", "max"):
            sources = [source for source in sources if source.value == step.value]
        elif name in ("mul", "div") and len(sources) > 1:
            sources = [source for source in sources if (source.value < 0 if step.value else not source.value)]
        elif name == "pow":
            sources = [base for base in step.operands[:1] if _sign(base.value) == _sign(step.value) <= 0]
        elif name not in ("mul", "div", "neg", *_KEEPS_SIGN) and (name != "abs" or step.value):
            break
        if len(sources) != 1 or not sources[0].instruction or bool(sources[0].value) != bool(step.value):
            break
        step = sources[0]
    return step


def _near_pole(step: Step) -> Step | None:
    """The division by a sum that nearly cancels, if that is what makes this value large."""
    while (step := _computing(step)).operands and step.operator in ("add", "sub", "mul", "div", "sqrt"):
        if step.operator == "div" and _nearly_cancels(step.operands[1]):
            return step
        largest = max(step.operands, key=lambda operand: abs(operand.value))
        if step.operator in ("add", "sub") and _DWARFS * min(map(abs, step.arguments)) > abs(largest.value):
            break
        step = step.operands[0] if step.operator == "div" else largest
    return None


def _nearly_cancels(step: Step) -> bool:
    while (step := _computing(step)).operands and step.operator in ("mul", "sqrt", "pow"):
        step = (
            min(step.operands, key=lambda operand: abs(operand.value)) if step.operator == "mul" else step.operands[0]
        )
    return step.operator in ("add", "sub") and _DWARFS * abs(step.value) < max(map(abs, step.arguments))


def _sign(value: float) -> float:
    return math.copysign(1, value) if value else 0


def blame_close_call(found: Diagnosis, step: Step) -> Diagnosis:
    """Takes the blame off the model: the exact values of a recording's steps repeat the run's wrong turns."""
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

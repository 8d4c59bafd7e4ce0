"""Blames the operation that made a value NaN or infinite, or that lost its digits."""

import math
from dataclasses import replace
from typing import Literal

from aporia.findings.blame.diagnosis import DIVISION_BY_ZERO, Culprit, Diagnosis, Mechanism
from aporia.findings.blame.step import Step, figure, spelled
from aporia.findings.number_text import apart, number
from aporia.ir.formats import FORMATS
from aporia.ir.model import Register
from aporia.ir.operators import OPERATORS

# A step that multiplies the error by less than this has cost under a digit.
NOTABLE_GAIN = 10
# One that multiplies it by this much is worth naming even where another is to blame.
_GRAVE_GAIN = 1000
_NOUNS = {
    "fused": "a fused sum",
    "fusable": "a product",
    "flush": "a value",
    "add": "a sum",
    "sub": "a subtraction",
    "mul": "a product",
    "div": "a quotient",
    "pow": "a power",
}


def blame_non_finite(base: Diagnosis, value: Step, precision: str) -> Diagnosis:
    step = value.non_finite_origin
    if step is None:
        return replace(
            base, reason=f"it is given as {'NaN' if math.isnan(value.value) else 'infinite'}", culprit="model"
        )
    mechanism, reason = mechanism_of(step)
    exact = value.exact
    is_ordinary = exact is not None and abs(exact) <= FORMATS[precision].largest
    # An operand that rounding pushed over the edge of a domain may leave the exact run exactly on that edge.
    culprit: Culprit = "rounding" if is_ordinary else "model" if exact is not None else _culprit_of(step)
    notes = []
    if is_ordinary and exact is not None:
        precision = step.operator if step.operator in FORMATS else precision
        is_too_large = mechanism == "overflow" and not (
            step.exact is not None and abs(step.exact) <= FORMATS[precision].largest
        )
        what = f"the range of {precision}" if is_too_large else "rounding"
        notes.append(f"{what} is at fault: in exact arithmetic the value is {number(exact, 10)}")
    elif culprit == "rounding":
        notes.append("rounding is at fault: the exact operand is inside the domain")
    elif culprit == "model":
        what = "has no value" if exact is None else f"is beyond the range of {precision}"
        notes.append(f"the model is at fault: in exact arithmetic too it {what}")
    if mechanism == "invalid" and culprit == "rounding":
        notes += _operand_notes(step)
    out_of_range = _out_of_range(step, precision) if mechanism == "overflow" else None
    if (
        culprit == "rounding"
        and step.operands
        and (source := step.dominant()).loss_origin
        and source.loss > _GRAVE_GAIN
    ):
        origin = source.loss_origin
        assert origin.instruction is not None
        out_of_range = out_of_range or _out_of_range(origin, precision)
        notes.append(f"its operand lost its digits on line {origin.instruction.span.line}: {spelled(origin)}")
    found = base.at(step, f"{spelled(step)} is {number(step.value)}", reason)
    return replace(found, culprit=culprit, mechanism=mechanism, notes=(*base.notes, *notes), out_of_range=out_of_range)


def blame_loss(base: Diagnosis, value: Step, precision: str) -> Diagnosis:
    """The step that cost most digits; or, where no one step did, the one at which the error mounts."""
    base = replace(base, culprit="rounding", mechanism="loss")
    step = value.loss_origin
    total = value.relative * 10.0 ** FORMATS[precision].digits
    is_gradual = step is None or value.loss < NOTABLE_GAIN or (step.pass_number and value.loss**2 < total)
    # In a series the digits go a few at a time, as terms far larger than the sum cancel.
    if (step is None or value.loss**2 < total or is_gradual) and (series := _cancelling_sum(value, total)):
        blame = f"cancels: terms as large as {figure(series.peak)} add up to {figure(series.value)}"
        return replace(base.at(series, "", "the terms of a sum cancel"), blame=blame)
    if step is None or is_gradual:
        step = _last_in_loop(value) or step or through_branches(value)
        if not step.instruction:
            return base
        if step.pass_number:
            found = base.at(step, "", "rounding error builds up from pass to pass")
            return replace(found, blame=f"the error builds up here, over {step.pass_number:,} passes")
        if step.operator in ("add", "sub") and all(step.arguments) and abs(step.value) == max(map(abs, step.arguments)):
            return base.at(step, f"loses the smaller term: {spelled(step)}", "a small term is rounded away")
        return base.at(step, f"rounds: {spelled(step)}", "it is rounded too far")
    noun = _NOUNS.get(step.operator, step.operator)
    base = replace(base, out_of_range=_out_of_range(step, precision))
    if math.isinf(step.value):
        return base.at(step, f"overflows: {spelled(step)}", f"{noun} overflows on the way")
    if step.operator in ("add", "sub", "fma", "fused"):
        return base.at(step, f"cancels: {spelled(step)}", f"{noun} cancels")
    if base.out_of_range:
        return base.at(step, f"underflows: {spelled(step)}", f"{noun} underflows on the way")
    blame = f"magnifies rounding error {number(step.gain, 1)} times: {spelled(step)}"
    return base.at(step, blame, f"{noun} magnifies the rounding of its operand")


def through_branches(step: Step) -> Step:
    """The step that computed the value which some `if`s handed on."""
    while step.operator == "if" and step.operands and step.operands[1].instruction:
        step = step.operands[1]
    return step


def _out_of_range(step: Step, precision: str) -> tuple[Register, Literal["overflow", "underflow"]] | None:
    assert step.instruction is not None
    if math.isinf(step.value):
        return step.instruction.target, "overflow"
    is_tiny = max(abs(step.value), abs(step.exact or 0)) < FORMATS[precision].smallest_normal
    return (step.instruction.target, "underflow") if is_tiny and step.operator not in ("add", "sub", "fma") else None


def _cancelling_sum(value: Step, total: float) -> Step | None:
    """The sum, on the way by which the error came, whose smallness beside its terms cost half of the lost digits."""
    while value.operands:
        size = abs(value.exact or value.value)
        is_long = value.operator in ("add", "sub") and value.peak > NOTABLE_GAIN * max(map(abs, value.arguments))
        if is_long and value.peak > size * max(math.sqrt(total), _GRAVE_GAIN):
            return value
        value = value.dominant()
    return None


def mechanism_of(step: Step) -> tuple[Mechanism, str]:
    name, first, last = step.operator, step.arguments[0], step.arguments[-1]
    if name == "if" or not all(map(math.isfinite, step.arguments)):
        return "invalid", "it is computed from a number that is not finite"
    facts = OPERATORS[name]
    (lo, hi), argument = facts.domain, step.arguments[facts.argument]
    if name in ("div", "mod") and not last:
        return "invalid", "0 divided by 0" if name == "div" and not first else DIVISION_BY_ZERO
    if not lo <= argument <= hi:
        outside = (
            f"a number outside [{number(lo)}, {number(hi)}]" if hi < math.inf else f"a number below {number(lo, 4)}"
        )
        outside = outside if lo > -math.inf else f"a number above {number(hi)}"
        return "invalid", f"{name} of {'a negative number' if lo == 0 else outside}"
    if name == "pow" and (math.isnan(step.value) or not first):
        return "invalid", "a negative number to a fractional power" if first else "0 to a negative power"
    if facts.poles.within(argument, argument) or (facts.order is not None and not argument):
        return "invalid", f"{name} of {number(argument)}"
    if facts.poles.gap and not any(step.arguments):
        return "invalid", f"{name} of 0"
    if math.isnan(step.value):
        return "invalid", f"{name} gives no value for these operands"
    return "overflow", f"{_NOUNS.get(name, name)} overflows"


def _culprit_of(step: Step) -> Culprit:
    """For a value with no exact counterpart: whether the step that made it fails on its exact operands too."""
    if step.exact is not None or step.operator == "if":
        return "unknown"
    operands = [operand.exact for operand in step.operands]
    if None in operands or not operands:
        return "unknown"
    lo, hi = OPERATORS[step.operator].domain
    is_inside = (lo, hi) != (-math.inf, math.inf) and lo <= (operands[OPERATORS[step.operator].argument] or 0) <= hi
    return "rounding" if is_inside and math.isnan(step.value) else "model"


def _operand_notes(step: Step) -> list[str]:
    operand = step.operands[OPERATORS[step.operator].argument] if step.operands and step.operator != "if" else None
    if operand is None or operand.exact is None or operand.exact == operand.value:
        return []
    got, exact = apart(operand.value, operand.exact, digits=4)
    return [f"the {'divisor' if step.operator == 'div' else 'operand'} came out as {got}, and is exactly {exact}"]


def _last_in_loop(value: Step) -> Step | None:
    """The latest step of a loop that the error came through."""
    while value.operands and (not value.pass_number or value.operator == "if"):
        value = value.dominant()
    return value if value.pass_number else None

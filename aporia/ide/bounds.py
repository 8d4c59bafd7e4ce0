"""What the enclosure can say of a model without a campaign: ranges, and operations that may leave their domain."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from aporia.findings.number_text import number
from aporia.ir.elements import split_element
from aporia.ir.model import Model, Operation
from aporia.source.diagnostics import Diagnostic, Label
from aporia.source.numerals import rounded_down, rounded_up
from aporia.source.sources import outside_standard
from aporia.source.spans import Span

if TYPE_CHECKING:
    from aporia.execute.enclosure.ranges import Hazard, Ranges
    from aporia.execute.executor import Checkpoint

# Enough to read at a glance. Ends are rounded outwards, so what is shown still holds.
_DIGITS = 3
_NOT_CERTAIN = "ranges can be wider than the real values; a campaign tells whether it happens"


@dataclass(frozen=True)
class Range:
    lo: float
    hi: float
    may_be_nan: bool

    @property
    def says_anything(self) -> bool:
        return math.isfinite(self.lo) or math.isfinite(self.hi) or (math.isnan(self.lo) and self.may_be_nan)

    def __str__(self) -> str:
        if math.isnan(self.lo):
            return "always NaN" if self.may_be_nan else "never reached"
        if self.lo == self.hi:
            text = f"= {number(self.lo, 6)}"
        else:
            text = f"∈ [{rounded_down(self.lo, _DIGITS)}, {rounded_up(self.hi, _DIGITS)}]"
        return text + ", may be NaN" * self.may_be_nan


@dataclass(frozen=True)
class Bounds:
    ranges: dict[str, Range] = field(default_factory=dict)  # of each `let` and `state`, over all its elements
    hazards: tuple[Diagnostic, ...] = ()
    errors: tuple[Diagnostic, ...] = ()  # that a keystroke does not find; see `Snapshot`


def find_bounds(model: Model, checkpoint: "Checkpoint") -> Bounds:
    from aporia.execute.enclosure.encloser import Enclosure

    found = Enclosure(model, checkpoint).ranges()
    registers: dict[str, list[int]] = {}
    for each in model.variables:
        if not (each.calls or each.span.file):
            registers.setdefault(split_element(each.name)[0], []).append(each.register)
    # A function's body is expanded at each call, but is one place in the text.
    hazards = {_place(hazard.operation): hazard for hazard in reversed(found.hazards) if hazard.operation.span.line}
    ranges = {name: _range(found, *each) for name, each in registers.items()}
    return Bounds(ranges, tuple(_warning(hazards[span], found) for span in sorted(hazards)))


def _place(operation: Operation) -> Span:
    return outside_standard([*(call.span for call in operation.calls), operation.span])[-1]


def _range(found: "Ranges", *registers: int) -> Range:
    reached = [register for register in registers if not math.isnan(found.lo[register])] or registers
    lo, hi = min(found.lo[register] for register in reached), max(found.hi[register] for register in reached)
    return Range(float(lo), float(hi), any(found.may_be_nan[register] for register in registers))


def _warning(hazard: "Hazard", found: "Ranges") -> Diagnostic:
    operation = hazard.operation
    if operation.operator in ("div", "mod"):
        message = f"this may divide by zero: the divisor {_operand(found, operation, 1)}"
    elif operation.operator == "pow":
        fault = "a negative number to a power that is not whole" if hazard.kind == "domain" else "0 to a negative power"
        message = f"this may raise {fault}: the base {_operand(found, operation, 0)}"
    else:
        fault = "leave its domain" if hazard.kind == "domain" else "meet a pole"
        message = f"{operation.operator} may {fault}: its argument {_operand(found, operation, 0)}"
    *sites, place = outside_standard([*(call.span for call in operation.calls), operation.span])
    calls = tuple(Label(site, "called here") for site in sites)
    message += f", inside `{operation.calls[len(sites)].name}`" if place != operation.span else ""
    return Diagnostic("domain-hazard", "hint", message, place, calls, (_NOT_CERTAIN,))


def _operand(found: "Ranges", operation: Operation, index: int) -> str:
    return str(_range(found, operation.operands[index]))

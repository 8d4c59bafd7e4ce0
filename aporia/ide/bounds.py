"""What is proved of a model without a campaign: ranges, errors, and which operations may leave their domain."""

import math
from dataclasses import field, replace
from typing import TYPE_CHECKING

from aporia.findings.number_text import number
from aporia.ir.formats import F64
from aporia.ir.model import Model, Operation, Variable
from aporia.records import record
from aporia.source.diagnostics import Diagnostic, Label
from aporia.source.numerals import rounded_down, rounded_up
from aporia.source.sources import outside_standard
from aporia.source.spans import Span

if TYPE_CHECKING:
    from aporia.execute.enclosure.ranges import Hazard, Ranges
    from aporia.execute.executor import Checkpoint

# Enough to read at a glance. Ends are rounded outwards, so what is shown still holds.
_DIGITS = 3
# A pause in typing is short, so error bounds get less work than `aporia bound` gives them.
_ROUNDS, _WORK, _MOST_BOUNDED = 3, 3000, 400
_NOT_CERTAIN = "ranges can be wider than the real values; a campaign tells whether it happens"


@record
class Range:
    lo: float
    hi: float
    may_be_nan: bool
    error: float = math.inf  # a proved bound on the rounding error of the value that it ends with

    @property
    def says_anything(self) -> bool:
        return math.isfinite(self.lo) or math.isfinite(self.hi) or (math.isnan(self.lo) and self.may_be_nan)

    @property
    def shows_error(self) -> bool:
        """A value that is never rounded, or only where it underflows, needs no word on it."""
        return F64.smallest_normal < self.error < math.inf

    def __str__(self) -> str:
        if math.isnan(self.lo):
            return "always NaN" if self.may_be_nan else "never reached"
        if self.lo == self.hi:
            text = f"= {number(self.lo, 6)}"
        else:
            text = f"∈ [{rounded_down(self.lo, _DIGITS)}, {rounded_up(self.hi, _DIGITS)}]"
        error = f", error ≤ {rounded_up(self.error, 1)}" if self.shows_error else ""
        return text + (", may be NaN" if self.may_be_nan else "") + error


@record
class Bounds:
    ranges: dict[str, Range] = field(default_factory=dict)  # of each `let` and `state`, over all its elements
    hazards: tuple[Diagnostic, ...] = ()
    errors: tuple[Diagnostic, ...] = ()  # that a keystroke does not find; see `Snapshot`


def find_bounds(model: Model, checkpoint: "Checkpoint") -> Bounds:
    from aporia.execute.enclosure.encloser import Enclosure
    from aporia.execute.enclosure.vetting import why_unprovable

    if why_unprovable(model):
        return Bounds()

    found = Enclosure(model, checkpoint).ranges()
    registers: dict[str, list[int]] = {}
    for each in model.variables:
        if not (each.calls or each.span.file):
            registers.setdefault(each.whole_name, []).append(each.register)
    # A function's body is expanded at each call, but is one place in the text.
    hazards = {_place(hazard.operation): hazard for hazard in reversed(found.hazards) if hazard.operation.span.line}
    ranges = {name: _range(found, *each) for name, each in registers.items()}
    return Bounds(ranges, tuple(_warning(hazards[span], found) for span in sorted(hazards)))


def with_errors(model: Model, bounds: Bounds, checkpoint: "Checkpoint") -> Bounds:
    """The same, with an error bound for each value that lasts until the model ends. It takes several times as long."""
    from aporia.proofs import bounds as proofs

    lasting: dict[str, list[Variable]] = {}
    for each in model.variables:
        if not (each.calls or each.span.file):
            lasting.setdefault(each.whole_name, []).append(each)
    lasting = {name: parts for name, parts in lasting.items() if not any(part.local for part in parts)}
    registers = sorted({part.register for parts in lasting.values() for part in parts})
    if model.outputs or not bounds.ranges or len(registers) > _MOST_BOUNDED:
        return bounds
    effort = proofs.Effort(rounds=_ROUNDS, work=_WORK, loop_work=_WORK)
    found = dict(zip(registers, proofs.find_bounds(model, registers, effort, checkpoint), strict=True))
    ranges = dict(bounds.ranges)
    for name, parts in lasting.items():
        own, plain = [found[part.register] for part in parts], ranges[name]
        ranges[name] = replace(plain, error=max(each.absolute for each in own))
        # These ranges are tighter, but a state's is of its last value alone.
        if all(part.kind == "let" for part in parts) and not any(math.isnan(each.lo + plain.lo) for each in own):
            lo, hi = min(each.lo for each in own), max(each.hi for each in own)
            may_be_nan = plain.may_be_nan and any(each.may_be_nan for each in own)
            ranges[name] = replace(ranges[name], lo=max(plain.lo, lo), hi=min(plain.hi, hi), may_be_nan=may_be_nan)
    return replace(bounds, ranges=ranges)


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
    if place != operation.span:
        message += f", inside `{operation.calls[len(sites)].name}`"
    return Diagnostic("domain-hazard", "hint", message, place, calls, (_NOT_CERTAIN,))


def _operand(found: "Ranges", operation: Operation, index: int) -> str:
    return str(_range(found, operation.operands[index]))

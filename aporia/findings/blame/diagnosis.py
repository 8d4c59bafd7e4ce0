"""What went wrong at one witness, in parts that a message is put together from."""

from dataclasses import replace
from typing import Literal

from aporia.findings.blame.step import Step
from aporia.ir.complex_parts import COMPLEX_CALL, COMPLEX_PARTS
from aporia.ir.model import Register
from aporia.records import record
from aporia.source.sources import STANDARD_FILE
from aporia.source.spans import Span

Culprit = Literal["rounding", "model", "unknown"]
# `invalid` made a NaN or an infinity from ordinary numbers, `overflow` outgrew the format, `loss` lost digits.
Mechanism = Literal["invalid", "overflow", "loss", "other"]
DIVISION_BY_ZERO = "division by zero"  # of a number that is not zero


@record
class Diagnosis:
    origin: Span
    headline: str = ""  # "y is NaN"
    reason: str = ""  # "sqrt of a negative number"
    blame: str = ""  # "sqrt(-1) is NaN"
    outcome: str = ""  # what the witness gave: "got 0, exact -1e-9"
    culprit: Culprit = "unknown"
    mechanism: Mechanism = "other"
    register: Register | None = None  # of the instruction at the origin
    calls: tuple[Span, ...] = ()
    in_loop: bool = False
    notes: tuple[str, ...] = ()
    subject: str = ""  # the result or trace that the headline names
    part: Span | None = None  # of a rule with an `and`, the part that fails
    digits: int | None = None  # how many are right, of an inaccurate result
    pass_number: int = 0  # in which it first goes wrong
    out_of_range: tuple[Register, Literal["overflow", "underflow"]] | None = None  # the operation behind it, if one is

    @property
    def site(self) -> tuple[Span, ...]:
        """The same for one operation on each element of an array, and for all of one call of the standard library."""
        return tuple(span for span in (self.origin, *self.calls) if span.file != STANDARD_FILE)

    @property
    def is_finite(self) -> bool:
        return self.mechanism not in ("invalid", "overflow")

    @property
    def trouble(self) -> Literal["", "range", "pole"]:
        if self.mechanism == "overflow" or self.out_of_range:
            return "range"
        return "pole" if self.reason == DIVISION_BY_ZERO else ""

    def agrees_with(self, worst: "Diagnosis") -> bool:
        """Whether this witness shows what the worst one does."""
        is_as_bad = worst.digits is None or (self.digits is not None and self.digits <= worst.digits)
        is_alike = (self.part, self.is_finite) == (worst.part, worst.is_finite)
        is_alike &= worst.digits is None or self.reason == worst.reason
        return is_as_bad and is_alike and (self.culprit in (worst.culprit, "model") or worst.culprit == "unknown")

    def at(self, step: Step, blame: str, reason: str = "") -> "Diagnosis":
        """With this step as the origin. An input or a literal has no place of its own, and leaves it as it is."""
        if not (instruction := step.instruction):
            return self
        calls = instruction.calls
        if operation := step.complex_operation:
            calls = calls[:-1]
            if step.operator in COMPLEX_PARTS:
                reason = reason.replace(step.operator, f"the {operation}")
            noun = operation.removeprefix(COMPLEX_CALL)
            reason = reason.replace(f"a {noun} ", f"the {operation} ")
            if operation not in reason:
                reason = f"{reason} in the {operation}" if reason else f"it comes of the {operation}"
        return replace(
            self,
            origin=instruction.span,
            register=instruction.target,
            calls=tuple(call.span for call in calls),
            in_loop=step.pass_number > 0,
            pass_number=self.pass_number or step.pass_number,
            blame=blame + in_pass(step.pass_number),
            reason=reason,
        )


def in_pass(number: int) -> str:
    return f" in pass {number:,}" if number else ""

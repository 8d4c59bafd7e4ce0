"""One executed instruction: its float, its exact value, where its troubles came from, and how a label spells it."""

import math
from collections.abc import Callable

import numpy as np
from flint import arb, ctx

from aporia.execute.exact.balls import Pair
from aporia.findings.number_text import apart, number
from aporia.ir.complex_parts import COMPLEX_CALL, COMPLEX_PARTS
from aporia.ir.model import Branch, Operation
from aporia.ir.operators import OPERATORS

# A ball names a float once it is this sharp, and names zero once it is this small beside what the run got.
_SHARP_BITS = 55
_VANISHING = 2.0**-80
# A number is well known when it is this many times its error.
_WELL_KNOWN = 1000
# Few computed values are this short, even in f32, and most typed ones are.
_TYPED_DIGITS = 6
_WHOLE: dict[str, Callable[[float], int]] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "round": lambda x: math.trunc(x + math.copysign(0.5, x)),
}
TO_WHOLE = frozenset(_WHOLE)


class Step:
    """An input or a literal has no instruction. A branch has two operands: its condition and the value it took."""

    __slots__ = (
        "arguments", "error", "gain", "instruction", "loss", "loss_origin", "non_finite_origin", "operands", "pair",
        "pass_number", "peak", "relative", "value",
    )  # fmt: skip

    def __init__(
        self,
        pair: Pair,
        instruction: Operation | Branch | None = None,
        operands: "tuple[Step, ...]" = (),
        pass_number: int = 0,
    ) -> None:
        self.pair = pair
        self.value = float(pair[0])  # 0 or 1 for a truth value
        self.instruction = instruction
        self.operands = operands  # emptied once the step lies far back in a loop
        self.arguments = [operand.value for operand in operands]
        self.pass_number = pass_number  # 0 outside loops
        self.error = 0.0  # distance from the exact value; of a truth value, 1 if rounding may have decided it
        self.peak = abs(self.value)  # of a sum of many terms, the largest of them or of its partial sums
        self.relative = 0.0  # that as a share of the exact value, and at most 1
        self.gain = 1.0  # by how much this step multiplied the relative error
        self.loss_origin: Step | None = None  # the step that did most to make that error
        self.loss = 1.0  # the part of its gain that still shows here
        self.non_finite_origin: Step | None = None

    @property
    def operator(self) -> str:
        if isinstance(self.instruction, Operation):
            return self.instruction.operator
        return "if" if self.instruction else ""

    @property
    def is_truth(self) -> bool:
        return self.pair[1] is None

    @property
    def exact(self) -> float | None:
        """None after a domain error, or where the precision did not suffice."""
        return None if self.is_truth else decided_value(self.pair[1], self.value)

    def follow(self, unit: float) -> None:
        """Work out the error, and inherit or take the blame for it. `unit` is the precision's rounding error."""
        value, ball = self.value, self.pair[1]
        if math.isfinite(value):
            gap = ball - value
            signed = float(gap)
            if signed != signed:
                return
            self.error = error = abs(signed)
            if value:
                size = abs(value + signed)
                relative = error / size if error < size < math.inf else 1.0
            else:
                relative = 0.0 if gap.contains(0) else 1.0
        else:
            non_finite = [operand.non_finite_origin for operand in self.operands if operand.non_finite_origin]
            self.non_finite_origin = (
                next((step for step in non_finite if math.isnan(step.value)), non_finite[0]) if non_finite else self
            )
            self.error, relative = (math.inf, 1.0) if ball.is_finite() else (0.0, 0.0)
        if self.operator in ("add", "sub", "if"):
            terms = self.operands[1:] if self.operator == "if" else self.operands
            self.peak = max(self.peak, *(term.peak for term in terms))
        if relative > unit:
            source = self.dominant()
            self.gain = gain = relative / max(source.relative, unit)
            inherited = source.loss * gain if gain < 1 else source.loss
            self.loss_origin, self.loss = (
                (source.loss_origin, inherited) if source.loss_origin and inherited >= gain else (self, gain)
            )
        self.relative = relative

    def weigh_doubt(self) -> None:
        """Of a truth value. Two sides that are mostly error, as a residual is, are not a close call."""
        first, last = self.operands[0], self.operands[:2][-1]
        if first.is_truth:
            self.error = max(first.error, last.error)
        else:
            error = first.error + last.error
            self.error = float(abs(first.value - last.value) <= error and 0 < _WELL_KNOWN * error < abs(first.value))

    def is_decided_by_rounding(self) -> bool:
        """Of a truth value, or of a step such as `floor`: whether exact operands would give another value."""
        if self.is_truth:
            return bool(self.error) and self.holds_exactly() is (not self.value)
        operand = self.operands[0]
        if not 0 < operand.error < abs(operand.value) / _WELL_KNOWN or (exact := operand.exact) is None:
            return False
        return bool(_WHOLE[self.operator](exact) != _WHOLE[self.operator](operand.value))

    def decided_exactly(self) -> Pair:
        """What a step that rounding decided would give for exact operands."""
        if self.is_truth:
            return np.bool_(not self.value), None
        whole = _WHOLE[self.operator](self.operands[0].exact or 0)
        return type(self.pair[0])(whole), arb(whole)

    @property
    def complex_operation(self) -> str:
        """Such as "complex division", if it is one of the steps that such an operation is written out as."""
        calls = self.instruction.calls if self.instruction else ()
        return calls[-1].name if calls and calls[-1].name.startswith(COMPLEX_CALL) else ""

    def dominant(self) -> "Step":
        """The operand whose error matters most."""
        first, last = self.operands[0], self.operands[-1]
        name = self.operator
        if name in ("add", "sub", "fma", "fused", "mod"):
            return first if first.error >= last.error else last
        if name in ("min", "max"):
            chosen, other = (first, last) if first.value == self.value else (last, first)
            # The exact run may have chosen the other one.
            return other if chosen.error < self.error / 2 else chosen
        return first if first.relative > last.relative else last

    def holds_exactly(self) -> bool | None:
        """What this truth value would be with exact operands; None if that is not known."""
        name, operands = self.operator, self.operands
        if not operands:
            return None if name else bool(self.value)
        if name == "if":
            return operands[1].holds_exactly()
        if name == "finite":
            return (exact := operands[0].exact) is not None and math.isfinite(exact)
        if name not in ("and", "or", "not"):
            return _compare_exactly(name, operands) if OPERATORS[name].gives_truth else None
        truths = [operand.holds_exactly() for operand in _joined(self, name)]
        if name != "not" and (deciding := name == "or") in truths:
            return deciding
        return None if None in truths else not truths[0] if name == "not" else name == "and"

    def parts(self) -> "list[Step]":
        """The conditions that a chain of `and`s, or of `or`s, joins."""
        return _joined(self, self.operator)


def _joined(step: Step, name: str) -> list[Step]:
    # A chain may be thousands long, too deep for recursion.
    parts, pending, seen = [], list(reversed(step.operands)), set()
    while pending:
        if (part := pending.pop()) in seen:
            continue
        seen.add(part)
        if name != "not" and part.operator == name and part.operands:
            pending += reversed(part.operands)
        else:
            parts.append(part)
    return parts


def _compare_exactly(name: str, operands: tuple[Step, ...]) -> bool | None:
    first, second = operands[:2]
    if first.is_truth or second.is_truth:
        return None
    with ctx.workprec(2 * _SHARP_BITS):
        gap = decided_value(first.pair[1] - second.pair[1], max(abs(first.value), abs(second.value)))
    if gap is None:
        return None
    if name == "near":
        return abs(gap) <= operands[2].value * max(abs(first.exact or 0), abs(second.exact or 0))
    return {"lt": gap < 0, "le": gap <= 0, "gt": gap > 0, "ge": gap >= 0, "eq": gap == 0, "ne": gap != 0}[name]


def decided_value(ball: arb, got: float) -> float | None:
    if not ball.is_finite():
        return float(ball) if ball.is_exact() and not ball.is_nan() else None
    if ball.is_exact() or ball.rel_accuracy_bits() >= _SHARP_BITS:
        return float(ball)
    scale = abs(got) if 0 < abs(got) < math.inf else _VANISHING
    return 0.0 if ball.contains(0) and ball.rad() < arb(scale) * _VANISHING else None


def spelled(step: Step) -> str:
    """The operation with its operands' values: `-1e9 + 1e9`, `sqrt(-1)`."""
    name, values = step.operator, step.arguments
    if name == "flush" and step.operands and step.operands[0].instruction and step.value == values[0]:
        return spelled(step.operands[0])
    if name in COMPLEX_PARTS:
        part, _, function = name.partition("_")
        *orders, x, y = values
        point = f"{figure(x)} {'-' if math.copysign(1, y) < 0 else '+'} {figure(abs(y))}i"
        return f"{part}({function}({', '.join([*map(figure, orders), point])}))"
    if name == "fused":
        return "{} * {} + {}".format(*apart(*values, digits=4)).replace("+ -", "- ")
    name = "mul" if name == "fusable" else name
    if name == "if":
        return figure(step.value)
    # What goes wrong is often a tiny gap between two operands, or between one and 1 or a whole number.
    is_close = name in ("add", "sub", "near") or OPERATORS[name].gives_truth
    if is_close:
        sizes = apart(*map(abs, values), digits=4)
        in_full = [number(abs(value)) for value in values[:2]]
        if len(set(in_full)) == 1 and _digits(in_full[0]) <= 2 * _TYPED_DIGITS:
            sizes[:2] = in_full  # no gap tells how many digits matter
    else:
        marks = [float(np.rint(abs(x))) if OPERATORS[name].jumps else 1.0 for x in values]
        sizes = [apart(abs(x), mark, digits=4)[0] for x, mark in zip(values, marks, strict=True)]
    texts = [
        figure(value) if _is_whole(value) else max(figure(value), f"-{size}" if value < 0 else size, key=_digits)
        for value, size in zip(values, sizes, strict=True)
    ]
    symbol = "^" if name == "pow" else OPERATORS[name].symbol
    if not symbol or len(values) == 1:
        return f"{symbol or name}({', '.join(texts)})"
    if OPERATORS[name].gives_truth:
        return f"{texts[0]} {symbol} {texts[1]}"
    left, right = (f"({text})" if text.startswith("-") else text for text in texts[:2])
    return f"{left}^{right}" if name == "pow" else f"{texts[0]} {symbol} {right}"


def figure(value: float) -> str:
    """To four digits; but in full if it is a count, or as short as a number that someone typed, such as 1550.5."""
    with np.errstate(over="ignore"):
        single = np.float32(value)
    for text in (number(value + 0.0), number(float(str(single))) if float(single) == value != 0 else ""):
        if text and _digits(text) <= _TYPED_DIGITS:
            return text
    return number(value, 4)


def _digits(text: str) -> int:
    return len(text.partition("e")[0].replace(".", "").lstrip("-0").rstrip("0"))


def _is_whole(value: float) -> bool:
    return value.is_integer() and abs(value) < 1e6

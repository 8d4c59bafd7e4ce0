"""A step as a label spells it."""

import numpy as np

from aporia.findings.blame.step import Step
from aporia.findings.number_text import apart, number
from aporia.ir.operators import OPERATORS


def spelled(step: Step) -> str:
    """The operation with its operands' values: `-1e9 + 1e9`, `sqrt(-1)`."""
    name, values = step.operator, step.arguments
    if name == "flush" and step.operands and step.operands[0].instruction and step.value == values[0]:
        return spelled(step.operands[0])
    if name == "fused":
        return "{} * {} + {}".format(*apart(*values, digits=4)).replace("+ -", "- ")
    name = "mul" if name == "fusable" else name
    if name == "if":
        return figure(step.value)
    # What goes wrong is often a tiny gap between two operands, or between one and 1 or a whole number.
    is_close = name in ("add", "sub", "near") or OPERATORS[name].gives_truth
    if is_close:
        sizes = apart(*map(abs, values), digits=4)
    else:
        marks = [float(np.rint(abs(x))) if OPERATORS[name].jumps else 1.0 for x in values]
        sizes = [apart(abs(x), mark, digits=4)[0] for x, mark in zip(values, marks, strict=True)]
    texts = [
        figure(value) if _is_whole(value) else "-" * (value < 0) + size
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
    """To four digits, but a count in full."""
    return number(value + 0.0, None if _is_whole(value) else 4)


def _is_whole(value: float) -> bool:
    return value.is_integer() and abs(value) < 1e6

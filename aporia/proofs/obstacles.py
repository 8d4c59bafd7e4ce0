"""What stopped a proof, in words that claim no more than is known: that something could not be ruled out."""

from dataclasses import dataclass

import numpy as np

from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.measures import Measures
from aporia.ir.model import Register
from aporia.ir.operators import OPERATORS
from aporia.source.spans import Span

_NOUNS = {"add": "a sum", "sub": "a difference", "mul": "a product", "div": "a quotient", "pow": "a power"}
TOO_LONG = "a loop has too many passes to follow"


@dataclass(frozen=True)
class Obstacle:
    reason: str
    span: Span | None = None


def find_obstacle(measures: Measures, register: Register, box: int) -> Obstacle:
    """Why a value has no error bound in this box."""
    node = measures.first_lost(register, box)
    if node.operation is None:
        is_loop = node.name in ("", "take", "gather")
        looped = TOO_LONG if measures.is_too_long else "the error may grow without limit in a loop"
        return Obstacle(looped if is_loop else "a value may not be finite")
    return Obstacle(_reason(node, box), node.operation.span)


def _reason(node: Interval, box: int) -> str:
    facts, name = OPERATORS[node.name], node.name
    noun, (lo, hi) = _NOUNS.get(name, name), node.operands[facts.argument].ends[:, box].tolist()
    is_finite = not node.nan[box] and np.isfinite(node.ends[:, box]).all()
    if name in ("div", "mod"):
        if lo <= 0 <= hi or is_finite:
            return "the divisor may be zero" if lo <= 0 <= hi else "the divisor may be lost in its own rounding error"
    elif lo < facts.domain[0] or hi > facts.domain[1] or (name == "pow" and node.nan[box]):
        return f"the operand of {noun} may be outside its domain"
    elif facts.poles.within(lo, hi) or (name == "pow" and lo <= 0 <= hi and not is_finite):
        return f"{noun} may meet a pole"
    if facts.library and node.nan[box]:
        return f"no error bound of {noun} is known here"
    if not is_finite:
        return f"{noun} may overflow"
    if name == "atan2":
        return "atan2 may be on its cut, where the least error turns it by a whole circle"
    if np.isfinite(facts.domain).any() or facts.poles.at or facts.poles.gap or name == "pow":
        return f"the exact operand of {noun} may be at or past the edge of its domain"
    return f"no bound is known on how {noun} passes on its operand's error"

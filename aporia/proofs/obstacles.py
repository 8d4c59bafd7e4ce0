"""What stopped a proof, in words that claim no more than is known: that something could not be ruled out."""

import numpy as np

from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.measures import Measures
from aporia.frontends.real import COMPLEX, NO_RESULT, NO_SOLUTION, NOT_LIFTED, UNDEFINED
from aporia.ir.model import Model, Register
from aporia.ir.operators import OPERATORS
from aporia.records import record
from aporia.source.spans import Span

_NOUNS = {"add": "a sum", "sub": "a difference", "mul": "a product", "div": "a quotient", "pow": "a power"}
_RUNS_AWAY = "the bounds run away in a loop"
# The ends of a run that are no exception of the user's language.
_ENDS = {
    NOT_LIFTED: "a path that was not lifted",
    COMPLEX: "a complex result",
    NO_RESULT: "a path that returns no number",
    NO_SOLUTION: "a solver that finds no solution",
    UNDEFINED: "undefined behaviour",
}


@record
class Obstacle:
    reason: str
    span: Span | None = None


def find_obstacle(measures: Measures, register: Register, box: int) -> Obstacle:
    """Why a value has no error bound in this box."""
    if (flip := measures.first_flip(register, box)) and flip.operation:
        what = "a test" if OPERATORS[flip.name].gives_truth else flip.name
        return Obstacle(f"rounding may decide {what} where the inputs do not", flip.operation.span)
    return _at(measures.first_lost(register, box), box)


def find_bad_end(model: Model, measures: Measures) -> Obstacle | None:
    """Why the runs of the first box are not shown to end well."""
    for error, may_raise in zip(model.errors, measures.may_raise[:, 0], strict=True):
        if may_raise:
            end = _ENDS.get(error.exception, error.exception)
            return Obstacle(f"{end} could not be ruled out", error.span)
    for loop, may_run_on in zip(model.loops, measures.may_not_converge[:, 0], strict=True):
        if may_run_on:
            return Obstacle("the loop could not be shown to end before its cap", loop.span)
    if measures.may_stop[0]:
        return Obstacle("a run may pass the limit on steps")
    values = [measures.value(result.register) for result in model.results]
    if (node := next((value for value in values if _may_not_be_finite(value)), None)) is None:
        return None
    while source := next((each for each in measures.sources(node, 0) if _may_not_be_finite(each)), None):
        node = source
    return _at(node, 0)


def _may_not_be_finite(value: Interval) -> bool:
    return bool(value.nan[0] or value.unbounded[0])


def _at(node: Interval, box: int) -> Obstacle:
    if node.operation is None:
        return Obstacle(_RUNS_AWAY if node.name in ("", "take", "gather") else "a value may not be finite")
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

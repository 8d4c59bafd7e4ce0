"""One point, at which terms are computed both as the model would and exactly."""

import math
from collections.abc import Mapping
from typing import Any

from flint import arb

from aporia.execute.exact.balls import BALL_TABLE
from aporia.execute.terms import Arithmetic, Evaluator
from aporia.ir.formats import Format
from aporia.ir.operators import OPERATORS
from aporia.ir.terms import Definitions, Term

# The bits of error that a value is charged when it is NaN or infinite, and the most that a finite one is.
NO_VALUE, ALL_WRONG = 64.0, 60.0
# A few roundings are no fault.
HARMLESS_BITS = 3.0
# An operand that is known to this many bits is not merely too vague for its function.
_SHARP_BITS = 100


class Probe(Evaluator):
    """Computes at flint's current precision. An `if` goes the way that the floats take it."""

    def __init__(
        self, arithmetic: Arithmetic, definitions: Definitions, floats: Mapping[Term, Any], balls: Mapping[Term, arb]
    ) -> None:
        super().__init__(arithmetic, definitions, floats)
        self._balls = dict(balls)
        self.has_left_a_domain = False  # for sure, and not for want of precision

    def exact(self, term: Term) -> arb:
        """Not finite where the term has no value."""
        if (ball := self._balls.get(term)) is None:
            if inner := self.passed_on(term):
                ball = self.exact(inner)
            elif term.op in BALL_TABLE:
                ball = self._exactly(term.op, [self.exact(arg) for arg in term.args])
            else:  # a number, or a whole number that the floats decide
                ball = arb(float(self.rounded(term)))
            self._balls[term] = ball
        return ball

    def is_in_range(self, term: Term) -> bool:
        return is_in_range(self.exact(term), self.arithmetic.format)

    def bits(self, term: Term) -> float:
        """How many of its bits are wrong."""
        if not self.is_in_range(term):
            return NO_VALUE
        return wrong_bits(float(self.rounded(term)), nearest(self.exact(term)), self.arithmetic.format)

    def _exactly(self, operator: str, operands: list[arb]) -> arb:
        ball: arb = BALL_TABLE[operator](*operands)
        if ball.is_finite():
            return ball
        if all(each.is_finite() and (each.is_exact() or not each.contains(0)) for each in operands):
            self.has_left_a_domain |= all(
                each.is_exact() or each.rel_accuracy_bits() > _SHARP_BITS for each in operands
            )
        # A ball can never show that a value lies exactly on the edge of a function's domain.
        for edge in filter(math.isfinite, OPERATORS[operator].domain if len(operands) == 1 else ()):
            if operands[0].contains(edge) and 0 < (radius := operands[0].rad()) < 1:
                self.has_left_a_domain = False
                ball = BALL_TABLE[operator](arb(edge)) + arb(0, 2 * radius.sqrt())
        return ball


def nearest(ball: arb) -> float:
    return 0.0 if ball.contains(0) else float(ball)


def is_in_range(ball: arb, number_format: Format) -> bool:
    is_normal = number_format.smallest_normal <= abs(float(ball)) <= number_format.largest
    return is_normal or (ball.is_finite() and ball.contains(0))


def wrong_bits(got: float, exact: float, number_format: Format) -> float:
    if got == exact:
        return 0.0
    if not math.isfinite(got):
        return NO_VALUE
    return min(math.log2(1 + abs(got / exact - 1) / number_format.unit), ALL_WRONG) if exact else ALL_WRONG

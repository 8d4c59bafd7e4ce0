"""One point, at which terms are computed both as the model would and exactly."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flint import arb

from aporia.execute.arrays import float_type
from aporia.execute.exact.balls import BALL_TABLE
from aporia.execute.floats.lanes import lane_table
from aporia.execute.floats.library import numpy_scalar_function
from aporia.execute.floats.numbers import number_table
from aporia.ir.formats import FORMATS, Format
from aporia.ir.operators import OPERATORS
from aporia.ir.terms import Term, apply
from aporia.repair.algebra.flat import SUMS, TWO, Definitions, opened

# The bits of error that a value is charged when it is NaN or infinite, and the most that a finite one is.
NO_VALUE, ALL_WRONG = 64.0, 60.0
# A few roundings are no fault.
HARMLESS_BITS = 3.0
# An operand that is known to this many bits is not merely too vague for its function.
_SHARP_BITS = 100

Table = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class Arithmetic:
    """How the model computes."""

    format: Format
    raising: frozenset[str] = frozenset()  # the operations that raise an exception rather than give an infinity
    lacking: frozenset[str] = frozenset()  # those that cannot be written in its language
    fuses: bool = False  # a product goes unrounded into the sum that uses it

    def compiled(self, term: Term, definitions: Definitions) -> Term:
        """Its outermost operation as it is run. Of two products the first is fused, as `ir.targets` has it."""
        if self.fuses and term.op in SUMS:
            signed = (term.args[0], apply("neg", term.args[1]) if term.op == "sub" else term.args[1])
            for place in (0, 1):
                own, is_negative = opened(term.args[place], definitions), place and term.op == "sub"
                if own.op == "mul" or (own.op == "pow" and own.args[1] is TWO):
                    a, b = own.args if own.op == "mul" else own.args[:1] * 2
                    return apply("fma", apply("neg", a) if is_negative else a, b, signed[1 - place])
        return term

    @cached_property
    def kind(self) -> Any:
        return float_type(self.format)

    @cached_property
    def on_numbers(self) -> Table:
        table = number_table(self.kind, numpy_scalar_function)
        nan = self.kind(math.nan)
        return self._completed(table, lambda value: value if math.isfinite(value) else nan)

    @cached_property
    def on_lanes(self) -> Table:
        return self._completed(lane_table(self.kind), lambda values: values - values + values)

    def _completed(self, table: Table, spoil: Callable[[Any], Any]) -> Table:
        def then(first: Callable[..., Any], second: Callable[[Any], Any]) -> Callable[..., Any]:
            return lambda *operands: second(first(*operands))

        if self.format.is_emulated:
            rounding = table[next(name for name, own in FORMATS.items() if own is self.format)]
            numeric = (name for name, facts in OPERATORS.items() if name in table and not facts.gives_truth)
            table = {**table, **{name: then(table[name], rounding) for name in numeric}}
        return {**table, **{name: then(table[name], spoil) for name in self.raising}}


class Probe:
    """Computes at flint's current precision. An `if` goes the way that the floats take it."""

    def __init__(
        self, arithmetic: Arithmetic, definitions: Definitions, floats: Mapping[Term, Any], balls: Mapping[Term, arb]
    ) -> None:
        self.arithmetic = arithmetic
        self.definitions = definitions
        self._floats = dict(floats)
        self._balls = dict(balls)
        self._table = arithmetic.on_numbers
        self.has_left_a_domain = False  # for sure, and not for want of precision

    def rounded(self, term: Term) -> Any:
        if (value := self._floats.get(term)) is None:
            if term.op == "number":
                value = self.arithmetic.kind(self.arithmetic.format.round(term.value))
            elif inner := self.passed_on(term):
                value = self.rounded(inner)
            else:
                run = self.arithmetic.compiled(term, self.definitions)
                value = self._table[run.op](*[self.rounded(arg) for arg in run.args])
            self._floats[term] = value
        return value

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

    def passed_on(self, term: Term) -> Term | None:
        """The term whose value this one merely hands on."""
        if term.op == "if":
            return term.args[1 if self.rounded(term.args[0]) else 2]
        if term.op == "name":
            return self.definitions[term]
        return term.args[0] if term.text else None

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

"""The number domain of the exact reference: one point's floats, each beside a ball that holds its exact value."""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from aporia.execute.exact.complex_parts import COMPLEX_TABLE, depends_on_side
from aporia.execute.exact.special import SPECIAL_TABLE, lgamma
from aporia.execute.executor import Bools, Ints
from aporia.execute.floats.numbers import c_function, followed_by, number_table, numpy_scalar_function
from aporia.execute.plan import Plan, pass_count
from aporia.execute.walk.domain import Action, Domain
from aporia.execute.walk.state import WalkState
from aporia.ir.model import Assume, Loop, Operation, Require, Watch
from aporia.ir.operators import LIBRARY, OPERATORS

# The float and its ball; or a truth value and None.
Pair = tuple[Any, Any]

_NAN = arb("nan")
# An operand known to this many bits is outside a function's domain, not merely too vague for it.
_SHARP_BITS = 100


def _cbrt(x: arb) -> arb:
    return x if x.is_zero() else -(-x).root(3) if x < 0 else x.root(3)


def _hypot(a: arb, b: arb) -> arb:
    return (a * a + b * b).nonnegative_part().sqrt()


def _min(a: arb, b: arb) -> arb:
    return a if a <= b else b if b <= a else a.min(b)


def _max(a: arb, b: arb) -> arb:
    return a if a >= b else b if b >= a else a.max(b)


# The operations whose exact value follows from the exact operands alone.
BALL_TABLE: dict[str, Callable[..., arb]] = {
    **{name: getattr(arb, name) for name in ("sqrt", *LIBRARY) if hasattr(arb, name)},
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "pow": operator.pow,
    **dict.fromkeys(("fma", "fused"), lambda a, b, c: a * b + c),
    **dict.fromkeys(("unrounded", "flush"), lambda x: x),
    "fusable": operator.mul,
    "inexact": lambda x, share: x,
    "abs": abs,
    "min": _min,
    "max": _max,
    "hypot": _hypot,
    "cbrt": _cbrt,
    "ln": arb.log,
    "log2": lambda x: x.log() / arb.const_log2(),
    "log10": lambda x: x.log() / arb.const_log10(),
    "lgamma": lgamma,
    "exp2": lambda x: arb(2) ** x,
    **SPECIAL_TABLE,
    **COMPLEX_TABLE,
    **{name: lambda x: x for name, facts in OPERATORS.items() if facts.rounds_to},
}


class BallDomain(Domain[Pair]):
    """Computes at flint's current precision. The balls follow the floats through every branch and whole number."""

    def __init__(self, plan: Plan, backend: str) -> None:
        self._plan = plan
        self._floats = number_table(plan.float_type, numpy_scalar_function if backend == "batch" else c_function)
        self._constants: list[Pair] = [(plan.float_type(number), arb(number)) for number in plan.numbers.values()]
        self._constants += [(truth, None) for truth in plan.truths.values()]
        self.begin()

    def begin(self) -> None:
        """Called before each run, and so again when a point is retried at a higher precision."""
        self.left_domain = False
        self.firsts: dict[int, arb] = {}  # of each trace
        self.departures: dict[int, arb] = {}  # the furthest that each trace has been from its first value

    def constants(self, lanes: int) -> Sequence[Pair]:
        return self._constants

    def operation(self, operation: Operation) -> Callable[..., Pair]:
        compute = self._in_carrier(operation)
        if not self._plan.needs_rounding(operation):
            return compute
        store = self._floats[self._plan.model.precision]
        return followed_by(compute, lambda pair: (store(pair[0]), pair[1]))

    def on_balls(self, operation: Operation) -> Callable[..., arb] | None:
        """The operation's ball from those of its operands; None if their floats have a say in it."""
        name = operation.operator
        if self._plan.is_square(operation):
            return lambda x, _: x * x
        if name in ("mod", "copysign", "atan2") or name in COMPLEX_TABLE or OPERATORS[name].whole:
            return None
        return BALL_TABLE.get(name)

    def _in_carrier(self, operation: Operation) -> Callable[..., Pair]:
        name = operation.operator
        rounded = self._floats[name]
        if OPERATORS[name].gives_truth and OPERATORS[name].arity == 2:
            return lambda a, b: (rounded(a[0], b[0]), None)
        if OPERATORS[name].gives_truth:
            return lambda *operands: (rounded(*[operand[0] for operand in operands]), None)
        if OPERATORS[name].whole:
            return lambda x: (whole := rounded(x[0]), arb(float(whole)) if math.isfinite(whole) else _NAN)
        if self._plan.is_square(operation):
            return lambda x, _: (x[0] * x[0], x[1] * x[1])
        match name:
            case "add":
                return lambda a, b: (a[0] + b[0], a[1] + b[1])
            case "sub":
                return lambda a, b: (a[0] - b[0], a[1] - b[1])
            case "mul":
                return lambda a, b: (a[0] * b[0], a[1] * b[1])
            case "div":
                return self._divide
            case "mod":
                return lambda a, b: (rounded(a[0], b[0]), _remainder(a, b))
            case "copysign":  # the sign is the one that the run took, as for `sign`
                return lambda a, b: (rounded(a[0], b[0]), abs(a[1]) * int(rounded(1, b[0])))
            case "atan2":
                return lambda y, x: (rounded(y[0], x[0]), _angle(y, x))
            case "select":
                return lambda truth, a, b: a if truth[0] else b
        exact = BALL_TABLE[name]
        may_fail = name in LIBRARY or name == "sqrt"

        def compute_unary(x: Pair) -> Pair:
            value, ball = rounded(x[0]), exact(x[1])
            if may_fail and value != value:
                self._note_nan(name, x[:1], x[1:2], ball)
            return value, ball

        def compute(*operands: Pair) -> Pair:
            floats, balls = zip(*operands, strict=True)
            value, ball = rounded(*floats), exact(*balls)
            if name in COMPLEX_TABLE and depends_on_side(name, *balls[-2:]):
                ball = abs(ball) * int(math.copysign(1, value))
            if may_fail and value != value:
                self._note_nan(name, floats, balls, ball)
            return value, ball

        return compute_unary if len(operation.operands) == 1 and name not in COMPLEX_TABLE else compute

    def _note_nan(self, name: str, floats: Sequence[Any], balls: Sequence[arb], ball: arb) -> None:
        if not ball.is_finite() and not any(map(math.isnan, floats)):
            self.left_domain |= _is_outside(name, balls)

    def _divide(self, a: Pair, b: Pair) -> Pair:
        if not b[0] and b[1].is_zero():
            self.left_domain = True
        return a[0] / b[0], a[1] / b[1]

    def statement(self, statement: Require | Assume | Watch, loop: Loop | None, walker: WalkState) -> Action | None:
        registers = walker.registers
        match statement:
            case Require():
                return None
            case Assume(condition):

                def perform() -> None:
                    walker.excluded[0] |= not registers[condition][0]

            case Watch(trace, source):

                def perform() -> None:
                    ball = registers[source][1]
                    departure = abs(ball - self.firsts.setdefault(trace, ball))
                    self.departures[trace] = self.departures.get(trace, departure).max(departure)

        return perform

    def verdict(self, truth: Pair) -> bool:
        return bool(truth[0])

    def outcomes(self, truth: Pair) -> tuple[Bools, Bools]:
        return np.array([bool(truth[0])]), np.array([not truth[0]])

    def counts(self, count: Pair) -> tuple[Ints, Ints]:
        counts = np.array([pass_count(count[0])])
        return counts, counts


def _is_outside(name: str, balls: Sequence[arb]) -> bool:
    (lo, hi), argument = OPERATORS[name].domain, balls[OPERATORS[name].argument]
    if (order := OPERATORS[name].order) is not None:
        return bool(argument < 0 and balls[order].rel_accuracy_bits() > _SHARP_BITS)
    return bool(argument < lo or argument > hi)


def _angle(y: Pair, x: Pair) -> arb:
    """A ball's zero has no sign, so it takes that of the float beside it, if that is zero too."""
    if not y[1].is_zero():
        return arb.atan2(y[1], x[1])
    angle = arb.pi() if x[1].is_zero() and _is_negative_zero(x[0]) else arb.atan2(y[1], x[1])
    return -angle if _is_negative_zero(y[0]) else angle


def _is_negative_zero(number: float) -> bool:
    return number == 0 and math.copysign(1, number) < 0


def _remainder(a: Pair, b: Pair) -> arb:
    if not (math.isfinite(a[0]) and math.isfinite(b[0]) and b[0]):
        return _NAN
    quotient = Fraction(float(a[0])) // Fraction(abs(float(b[0])))
    remainder: arb = a[1] - quotient * abs(b[1])
    return remainder

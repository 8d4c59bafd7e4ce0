"""What each operation is. How it is computed is left to each number domain."""

from dataclasses import dataclass
from enum import Enum, auto
from math import inf


class UnitRule(Enum):
    SAME = auto()  # the operands agree, and the value has their unit
    COMPARE = auto()  # the operands agree, and the value is a truth value
    RATIO = auto()  # the operands agree, and the value is a pure number
    PURE = auto()  # unscaled pure numbers in and out
    LOGIC = auto()  # truth values in and out
    OWN = auto()  # a rule of its own


@dataclass(frozen=True)
class Operator:
    arity: int
    unit_rule: UnitRule
    help: str
    symbol: str = ""  # how it is written, unless as a call
    domain: tuple[float, float] = (-inf, inf)  # outside this closed range of the first operand, the value is NaN
    gives_truth: bool = False
    internal: bool = False  # only the engine writes it


def _pure(help: str, lo: float = -inf, hi: float = inf) -> Operator:
    return Operator(1, UnitRule.PURE, help, domain=(lo, hi))


def _comparison(symbol: str, help: str) -> Operator:
    return Operator(2, UnitRule.COMPARE, help, symbol, gives_truth=True)


# `value`, `lerp`, `clamp` and `to` are not here: they lower to these.
OPERATORS: dict[str, Operator] = {
    "add": Operator(2, UnitRule.SAME, "The sum.", "+"),
    "sub": Operator(2, UnitRule.SAME, "The difference.", "-"),
    "mul": Operator(2, UnitRule.OWN, "The product.", "*"),
    "div": Operator(2, UnitRule.OWN, "The quotient.", "/"),
    "mod": Operator(2, UnitRule.SAME, "The remainder of a / b, never negative.", "%"),
    "neg": Operator(1, UnitRule.SAME, "The negative.", "-"),
    "pow": Operator(2, UnitRule.OWN, "a to the power b. NaN for a negative a unless b is whole."),
    "fma": Operator(3, UnitRule.OWN, "a * b + c, rounded once."),
    "abs": Operator(1, UnitRule.SAME, "The absolute value."),
    "sign": Operator(1, UnitRule.RATIO, "-1, 0 or 1."),
    "floor": Operator(1, UnitRule.SAME, "The nearest whole number that is not larger."),
    "ceil": Operator(1, UnitRule.SAME, "The nearest whole number that is not smaller."),
    "round": Operator(1, UnitRule.SAME, "The nearest whole number; halves go away from zero."),
    "trunc": Operator(1, UnitRule.SAME, "The whole part, towards zero."),
    "min": Operator(2, UnitRule.SAME, "The smaller of two numbers; NaN if either is."),
    "max": Operator(2, UnitRule.SAME, "The larger of two numbers; NaN if either is."),
    "hypot": Operator(2, UnitRule.SAME, "sqrt(a^2 + b^2), without overflow on the way."),
    "atan2": Operator(2, UnitRule.RATIO, "atan2(y, x): the angle of the point (x, y), from -pi to pi."),
    "sqrt": Operator(1, UnitRule.OWN, "The square root. NaN below 0.", domain=(0, inf)),
    "cbrt": Operator(1, UnitRule.OWN, "The cube root, of either sign."),
    "exp": _pure("e to the power x."),
    "expm1": _pure("exp(x) - 1, accurate near 0."),
    "ln": _pure("The natural logarithm. NaN below 0, -inf at 0.", 0),
    "log1p": _pure("ln(1 + x), accurate near 0. NaN below -1.", -1),
    "log2": _pure("The logarithm to base 2. NaN below 0, -inf at 0.", 0),
    "log10": _pure("The logarithm to base 10. NaN below 0, -inf at 0.", 0),
    "sin": _pure("The sine of an angle in radians."),
    "cos": _pure("The cosine of an angle in radians."),
    "tan": _pure("The tangent of an angle in radians."),
    "asin": _pure("The inverse sine, in radians. NaN outside [-1, 1].", -1, 1),
    "acos": _pure("The inverse cosine, in radians. NaN outside [-1, 1].", -1, 1),
    "atan": _pure("The inverse tangent, in radians."),
    "sinh": _pure("The hyperbolic sine."),
    "cosh": _pure("The hyperbolic cosine."),
    "tanh": _pure("The hyperbolic tangent."),
    "asinh": _pure("The inverse hyperbolic sine."),
    "acosh": _pure("The inverse hyperbolic cosine. NaN below 1.", 1),
    "atanh": _pure("The inverse hyperbolic tangent. NaN outside [-1, 1], infinite at its ends.", -1, 1),
    "erf": _pure("The error function."),
    "erfc": _pure("1 - erf(x), accurate for large x."),
    "gamma": _pure("The gamma function. It has poles at 0, -1, -2 and so on."),
    "lgamma": _pure("ln(abs(gamma(x))), without overflow on the way."),
    "finite": Operator(1, UnitRule.COMPARE, "Whether x is neither NaN nor infinite.", gives_truth=True),
    "lt": _comparison("<", "Less than. False for NaN."),
    "le": _comparison("<=", "At most. False for NaN."),
    "gt": _comparison(">", "Greater than. False for NaN."),
    "ge": _comparison(">=", "At least. False for NaN."),
    "eq": _comparison("==", "Equal. False for NaN."),
    "ne": _comparison("!=", "Less or greater. False for NaN."),
    "near": Operator(3, UnitRule.OWN, "Both finite, and |a - b| <= tolerance * max(|a|, |b|).", "~", gives_truth=True),
    "and": Operator(2, UnitRule.LOGIC, "Both hold.", "and", gives_truth=True),
    "or": Operator(2, UnitRule.LOGIC, "At least one holds.", "or", gives_truth=True),
    "not": Operator(1, UnitRule.LOGIC, "It does not hold.", "not", gives_truth=True),
    "select": Operator(3, UnitRule.OWN, "The second number if the truth value holds, else the third.", internal=True),
}

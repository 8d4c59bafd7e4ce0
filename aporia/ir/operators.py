"""Every operation, with all that is known of it. The number domains hold only how they compute it.

To add a function: give it an entry here; add it to `execute/exact/balls.py` unless Arb has it by the same name, and
to `execute/enclosure/interval_library.py` unless it has a `trend`; and give the tests its mpmath twin.
"""

from math import inf, pi
from typing import Any

from aporia.ir.facts import Library, Operator, Poles
from aporia.ir.facts import UnitRule as UnitRule

X, AB, ABC = ("x",), ("a", "b"), ("a", "b", "c")
SAME, OWN = UnitRule.SAME, UnitRule.OWN
POSITIVE, UNIT, RIGHT_ANGLES = (0, inf), (-1, 1), (-pi / 2, pi / 2)
_DIVISOR: dict[str, Any] = {"argument": 1, "poles": Poles((0,), "b")}
_LOGARITHM: dict[str, Any] = {"domain": POSITIVE, "poles": Poles((0,)), "trend": 1, "anchor": (1, 0)}
_RISES_THROUGH_ZERO: dict[str, Any] = {"trend": 1, "anchor": (0, 0)}
_GAMMA_POLES = Poles((0,), "x - min(round(x), 0)", repeat=True)
# The logarithm for large x, and the nearest pole.
_ROUGH_DIGAMMA = f"(log1p(abs(x)) - 1 / ({_GAMMA_POLES.gap}))"


def _function(library: Library, help: str, slope: str, unit_rule: UnitRule = UnitRule.PURE, **facts: Any) -> Operator:
    return Operator(X, unit_rule, help, library=library, slopes=(slope,), **facts)


def _whole(help: str, unit_rule: UnitRule = SAME, **facts: Any) -> Operator:
    return Operator(X, unit_rule, help, exact=True, whole=True, slopes=("0",), jumps=True, trend=1, **facts)


def _truth(parameters: tuple[str, ...], unit_rule: UnitRule, help: str, symbol: str = "") -> Operator:
    return Operator(parameters, unit_rule, help, symbol, gives_truth=True)


# A slope starts with the factor that an error should be multiplied by first, so that the product does not overflow.
# `value`, `lerp`, `clamp` and `to` are not here: they lower to these.
# fmt: off
OPERATORS: dict[str, Operator] = {
    "add": Operator(AB, SAME, "The sum.", "+", slopes=("1", "1")),
    "sub": Operator(AB, SAME, "The difference.", "-", slopes=("1", "-1")),
    "mul": Operator(AB, OWN, "The product.", "*", slopes=("b", "a"), may_underflow=True),
    "div": Operator(AB, OWN, "The quotient.", "/", slopes=("1 / b", "-(1 / b * f)"), may_underflow=True, **_DIVISOR),
    "mod": Operator(AB, SAME, "The remainder of a / b, never negative.", "%",
                    slopes=("1", "1 / b * (f - a)"), jumps=True, range=POSITIVE, **_DIVISOR),
    "neg": Operator(X, SAME, "The negative.", "-", slopes=("-1",), exact=True, trend=-1),
    # Its domain and its pole depend on the exponent: see `power_hazards`.
    "pow": Operator(AB, OWN, "a to the power b. NaN for a negative a unless b is whole.",
                    # `numpy.power` takes short cuts that depend on the shape of its arguments.
                    library=Library("pow", "float_power"), slopes=("pow(a, b - 1) * b", "f * ln(abs(a))"),
                    may_underflow=True),
    "fma": Operator(ABC, OWN, "a * b + c, rounded once.", slopes=("b", "a", "1"), may_underflow=True),
    "abs": Operator(X, SAME, "The absolute value.",
                    slopes=("select(0 <= x, 1, -1)",), exact=True, range=POSITIVE, trend=1, even=True),
    "sign": _whole("-1, 0 or 1.", UnitRule.RATIO, range=UNIT, flattens=True),
    "floor": _whole("The nearest whole number that is not larger."),
    "ceil": _whole("The nearest whole number that is not smaller."),
    "round": _whole("The nearest whole number; halves go away from zero."),
    "trunc": _whole("The whole part, towards zero."),
    "min": Operator(AB, SAME, "The smaller of two numbers; NaN if either is.",
                    slopes=("select(a <= b, 1, 0)", "select(a <= b, 0, 1)"), exact=True),
    "max": Operator(AB, SAME, "The larger of two numbers; NaN if either is.",
                    slopes=("select(b <= a, 1, 0)", "select(b <= a, 0, 1)"), exact=True),
    "hypot": Operator(AB, SAME, "sqrt(a^2 + b^2), without overflow on the way.",
                      library=Library("hypot", "hypot"), slopes=("1 / f * a", "1 / f * b"), range=POSITIVE),
    "atan2": Operator(("y", "x"), UnitRule.RATIO, "atan2(y, x): the angle of the point (x, y), from -pi to pi.",
                      library=Library("atan2", "arctan2"), jumps=True, range=(-pi, pi),
                      slopes=("1 / hypot(y, x) * (x / hypot(y, x))", "-(1 / hypot(y, x) * (y / hypot(y, x)))")),
    "sqrt": Operator(X, OWN, "The square root. NaN below 0.",
                     slopes=("1 / (2 * f)",), domain=POSITIVE, range=POSITIVE, **_RISES_THROUGH_ZERO),
    "cbrt": _function(Library("cbrt", "cbrt"), "The cube root, of either sign.",
                      "1 / (3 * (f * f))", OWN, **_RISES_THROUGH_ZERO),
    "exp": _function(Library("exp", "exp"), "e to the power x.",
                     "f", range=POSITIVE, trend=1, anchor=(0, 1), growth="x", may_underflow=True, flattens=True),
    "expm1": _function(Library("expm1", "expm1"), "exp(x) - 1, accurate near 0.",
                       "exp(x)", range=(-1, inf), growth="x", **_RISES_THROUGH_ZERO),
    "ln": _function(Library("log", "log"), "The natural logarithm. NaN below 0, -inf at 0.", "1 / x", **_LOGARITHM),
    "log1p": _function(Library("log1p", "log1p"), "ln(1 + x), accurate near 0. NaN below -1.",
                       "1 / (x + 1)", domain=(-1, inf), poles=Poles((-1,)), **_RISES_THROUGH_ZERO),
    "log2": _function(Library("log2", "log2"), "The logarithm to base 2. NaN below 0, -inf at 0.",
                      "1 / (x * ln2)", **_LOGARITHM),
    "log10": _function(Library("log10", "log10"), "The logarithm to base 10. NaN below 0, -inf at 0.",
                       "1 / (x * ln10)", **_LOGARITHM),
    "sin": _function(Library("sin", "sin"), "The sine of an angle in radians.", "cos(x)", range=UNIT),
    "cos": _function(Library("cos", "cos"), "The cosine of an angle in radians.", "-sin(x)", range=UNIT, anchor=(0, 1)),
    "tan": _function(Library("tan", "tan"), "The tangent of an angle in radians.",
                     "1 + f * f", poles=Poles((), "cos(x)")),
    "asin": _function(Library("asin", "arcsin"), "The inverse sine, in radians. NaN outside [-1, 1].",
                      "1 / sqrt(1 - x * x)", domain=UNIT, range=RIGHT_ANGLES, **_RISES_THROUGH_ZERO),
    "acos": _function(Library("acos", "arccos"), "The inverse cosine, in radians. NaN outside [-1, 1].",
                      "-(1 / sqrt(1 - x * x))", domain=UNIT, range=(0, pi), trend=-1, anchor=(1, 0)),
    "atan": _function(Library("atan", "arctan"), "The inverse tangent, in radians.",
                      "1 / (1 + x * x)", range=RIGHT_ANGLES, **_RISES_THROUGH_ZERO),
    "sinh": _function(Library("sinh", "sinh"), "The hyperbolic sine.",
                      "cosh(x)", growth="abs(x)", **_RISES_THROUGH_ZERO),
    "cosh": _function(Library("cosh", "cosh"), "The hyperbolic cosine.",
                      "sinh(x)", range=(1, inf), growth="abs(x)", trend=1, even=True, anchor=(0, 1)),
    "tanh": _function(Library("tanh", "tanh"), "The hyperbolic tangent.",
                      "1 - f * f", range=UNIT, flattens=True, **_RISES_THROUGH_ZERO),
    "asinh": _function(Library("asinh", "arcsinh"), "The inverse hyperbolic sine.",
                       "1 / hypot(x, 1)", **_RISES_THROUGH_ZERO),
    "acosh": _function(Library("acosh", "arccosh"), "The inverse hyperbolic cosine. NaN below 1.",
                       "1 / sinh(f)", domain=(1, inf), range=POSITIVE, trend=1, anchor=(1, 0)),
    "atanh": _function(Library("atanh", "arctanh"),
                       "The inverse hyperbolic tangent. NaN outside [-1, 1], infinite at its ends.",
                       "1 / (1 - x * x)", domain=UNIT, poles=Poles(UNIT), **_RISES_THROUGH_ZERO),
    "erf": _function(Library("erf"), "The error function.",
                     "two_over_root_pi * exp(-(x * x))", range=UNIT, flattens=True, **_RISES_THROUGH_ZERO),
    "erfc": _function(Library("erfc", ulps=16), "1 - erf(x), accurate for large x.",
                      "-(two_over_root_pi * exp(-(x * x)))",
                      range=(0, 2), trend=-1, anchor=(0, 1), may_underflow=True, flattens=True),
    "gamma": _function(Library("tgamma", ulps=32), "The gamma function. It has poles at 0, -1, -2 and so on.",
                       "", rough_slopes=(f"f * {_ROUGH_DIGAMMA}",), poles=_GAMMA_POLES, may_underflow=True),
    "lgamma": _function(Library("lgamma", ulps=32, floor=1), "ln(abs(gamma(x))), without overflow on the way.",
                        "", rough_slopes=(_ROUGH_DIGAMMA,), poles=_GAMMA_POLES),
    "finite": _truth(X, UnitRule.COMPARE, "Whether x is neither NaN nor infinite."),
    "lt": _truth(AB, UnitRule.COMPARE, "Less than. False for NaN.", "<"),
    "le": _truth(AB, UnitRule.COMPARE, "At most. False for NaN.", "<="),
    "gt": _truth(AB, UnitRule.COMPARE, "Greater than. False for NaN.", ">"),
    "ge": _truth(AB, UnitRule.COMPARE, "At least. False for NaN.", ">="),
    "eq": _truth(AB, UnitRule.COMPARE, "Equal. False for NaN.", "=="),
    "ne": _truth(AB, UnitRule.COMPARE, "Less or greater. False for NaN.", "!="),
    "near": _truth(ABC, OWN, "Both finite, and |a - b| <= tolerance * max(|a|, |b|).", "~"),
    "and": _truth(AB, UnitRule.LOGIC, "Both hold.", "and"),
    "or": _truth(AB, UnitRule.LOGIC, "At least one holds.", "or"),
    "not": _truth(X, UnitRule.LOGIC, "It does not hold.", "not"),
    "select": Operator(ABC, OWN, "The second number if the truth value holds, else the third.",
                       internal=True, exact=True, slopes=("", "select(a, 1, 0)", "select(a, 0, 1)")),
}
# fmt: on

LIBRARY = {name: operator.library for name, operator in OPERATORS.items() if operator.library}


def power_hazards(least: float, greatest: float) -> tuple[bool, bool]:
    """For exponents in this range: whether a negative base may give NaN, and whether 0 may be a pole."""
    return not (least == greatest and least.is_integer()), least < 0

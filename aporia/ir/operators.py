"""Every operation, with all that is known of it. The number domains hold only how they compute it.

To add a function: give it an entry here; add it to `execute/exact/balls.py` unless Arb has it by the same name, and
to `execute/enclosure/interval_library.py` unless it has a `trend`; and give the tests its mpmath reference.
"""

from math import inf, pi
from typing import Any

from aporia.ir.complex_parts import COMPLEX_PARTS
from aporia.ir.facts import Library, Operator, Poles
from aporia.ir.facts import UnitRule as UnitRule
from aporia.ir.formats import FORMATS
from aporia.ir.special import SPECIAL

X, AB, ABC = ("x",), ("a", "b"), ("a", "b", "c")
SAME, OWN = UnitRule.SAME, UnitRule.OWN
POSITIVE, UNIT, RIGHT_ANGLES = (0, inf), (-1, 1), (-pi / 2, pi / 2)
_DIVISOR: dict[str, Any] = {"argument": 1, "poles": Poles((0,), "b")}
_LOGARITHM: dict[str, Any] = {"domain": POSITIVE, "poles": Poles((0,)), "trend": 1, "anchor": (1, 0)}
_RISES_THROUGH_ZERO: dict[str, Any] = {"trend": 1, "anchor": (0, 0)}
_SECOND_KIND: dict[str, Any] = {"domain": POSITIVE, "poles": Poles((0,))}
# The first float above -1 / e.
_BRANCH_POINT = -0.3678794411714423
_GAMMA_POLES = Poles((0,), "x - min(round(x), 0)", repeat=True)
# The logarithm for large x, and the nearest pole. An estimate is not worth loading SciPy for.
_ROUGH_DIGAMMA = f"(log1p(abs(x)) - 1 / ({_GAMMA_POLES.gap}))"


def _function(
    library: Library, help: str, derivative: str, unit_rule: UnitRule = UnitRule.PURE, **facts: Any
) -> Operator:
    return Operator(X, unit_rule, help, library=library, derivatives=(derivative,), **facts)


def _bessel(scipy: str, help: str, derivative: str, **facts: Any) -> Operator:
    library = Library(scipy=scipy, ulps=inf, limited=int(scipy == "yv"))
    return Operator(
        ("n", "x"), UnitRule.PURE, help, library=library, derivatives=("", derivative),
        rough_derivatives=("f", ""), may_underflow=True, argument=1, **facts,
    )  # fmt: skip


def _rounding(name: str) -> Operator:
    help = f"x rounded to {name}. Its exact value is that of x."
    return Operator(X, OWN, help, derivatives=("1",), rounds_to=FORMATS[name], may_underflow=True, trend=1)


def _whole(help: str, unit_rule: UnitRule = SAME, **facts: Any) -> Operator:
    return Operator(X, unit_rule, help, exact=True, whole=True, derivatives=("0",), jumps=True, trend=1, **facts)


def _truth(parameters: tuple[str, ...], unit_rule: UnitRule, help: str, symbol: str = "") -> Operator:
    return Operator(parameters, unit_rule, help, symbol, gives_truth=True)


# A derivative starts with the factor that an error should meet first, so that the product does not overflow.
# `value`, `lerp`, `clamp` and `to` are not here: they lower to these.
# fmt: off
OPERATORS: dict[str, Operator] = {
    "add": Operator(AB, SAME, "The sum.", "+", derivatives=("1", "1")),
    "sub": Operator(AB, SAME, "The difference.", "-", derivatives=("1", "-1")),
    "mul": Operator(AB, OWN, "The product.", "*", derivatives=("b", "a"), may_underflow=True),
    "div": Operator(AB, OWN, "The quotient.", "/", derivatives=("1 / b", "-(1 / b * f)"),
                    may_underflow=True, **_DIVISOR),
    "mod": Operator(AB, SAME, "The remainder of a / b, never negative.", "%",
                    derivatives=("1", "1 / b * (f - a)"), jumps=True, range=POSITIVE, **_DIVISOR),
    "neg": Operator(X, SAME, "The negative.", "-", derivatives=("-1",), exact=True, trend=-1),
    "pow": Operator(AB, OWN, "a to the power b. NaN for a negative a unless b is whole.",
                    # `numpy.power` takes short cuts that depend on the shape of its arguments.
                    library=Library("pow", "float_power"), derivatives=("pow(a, b - 1) * b", "f * ln(abs(a))"),
                    order=1, may_underflow=True),
    "fma": Operator(ABC, OWN, "a * b + c, rounded once.", derivatives=("b", "a", "1"), may_underflow=True),
    "abs": Operator(X, SAME, "The absolute value.",
                    derivatives=("select(0 <= x, 1, -1)",), exact=True, range=POSITIVE, trend=1, even=True),
    "sign": _whole("-1, 0 or 1.", UnitRule.RATIO, range=UNIT, flattens=True),
    "floor": _whole("The nearest whole number that is not larger."),
    "ceil": _whole("The nearest whole number that is not smaller."),
    "round": _whole("The nearest whole number; halves go away from zero."),
    "trunc": _whole("The whole part, towards zero."),
    "min": Operator(AB, SAME, "The smaller of two numbers; NaN if either is.",
                    derivatives=("select(a <= b, 1, 0)", "select(a <= b, 0, 1)"), exact=True),
    "max": Operator(AB, SAME, "The larger of two numbers; NaN if either is.",
                    derivatives=("select(b <= a, 1, 0)", "select(b <= a, 0, 1)"), exact=True),
    "copysign": Operator(AB, OWN, "The size of a, with the sign of b; positive if b is NaN.",
                         derivatives=("select(0 <= a, 1, -1) * copysign(1, b)", "0"), exact=True, jumps=True,
                         cut=("b", "0 < abs(a)")),
    **{name: _rounding(name) for name in FORMATS if name != "f64"},
    "hypot": Operator(AB, SAME, "sqrt(a^2 + b^2), without overflow on the way.",
                      library=Library("hypot", "hypot"), derivatives=("1 / f * a", "1 / f * b"), range=POSITIVE),
    "atan2": Operator(("y", "x"), UnitRule.RATIO, "atan2(y, x): the angle of the point (x, y), from -pi to pi.",
                      library=Library("atan2", "arctan2"), jumps=True, cut=("y", "x < 0"), range=(-pi, pi),
                      derivatives=("1 / hypot(y, x) * (x / hypot(y, x))", "-(1 / hypot(y, x) * (y / hypot(y, x)))")),
    "sqrt": Operator(X, OWN, "The square root. NaN below 0.",
                     derivatives=("1 / (2 * f)",), domain=POSITIVE, range=POSITIVE, **_RISES_THROUGH_ZERO),
    "cbrt": _function(Library("cbrt", "cbrt"), "The cube root, of either sign.",
                      "1 / (3 * (f * f))", OWN, **_RISES_THROUGH_ZERO),
    "exp": _function(Library("exp", "exp"), "e to the power x.",
                     "f", range=POSITIVE, trend=1, anchor=(0, 1), growth="x", may_underflow=True, flattens=True),
    "exp2": _function(Library("exp2", "exp2"), "2 to the power x.", "f * ln2",
                      range=POSITIVE, trend=1, anchor=(0, 1), growth="x * ln2", may_underflow=True, flattens=True),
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
                       "f * digamma(x)", rough_derivatives=(f"f * {_ROUGH_DIGAMMA}",), poles=_GAMMA_POLES,
                       may_underflow=True),
    "lgamma": _function(Library("lgamma", ulps=32, floor=1), "ln(abs(gamma(x))), without overflow on the way.",
                        "digamma(x)", rough_derivatives=(_ROUGH_DIGAMMA,), poles=_GAMMA_POLES),
    "normcdf": _function(Library(scipy="ndtr", ulps=4096, floor=1e-290), "The standard normal distribution function.",
                         "exp(-(x * x) / 2) / sqrt(2 * pi)",
                         range=(0, 1), trend=1, anchor=(0, 0.5), may_underflow=True, flattens=True),
    "erfcx": _function(Library(scipy="erfcx", ulps=1024), "exp(x^2) * erfc(x), without overflow on the way.",
                       "2 * x * f - two_over_root_pi", rough_derivatives=("f * (2 * min(x, 0) - 1 / (1 + abs(x)))",),
                       range=POSITIVE, trend=-1, anchor=(0, 1), growth="x * min(x, 0)"),
    "erfinv": _function(Library(scipy="erfinv", ulps=16), "The inverse of erf. NaN outside [-1, 1].",
                        "exp(f * f) / two_over_root_pi", domain=UNIT, poles=Poles(UNIT), **_RISES_THROUGH_ZERO),
    "digamma": _function(Library(scipy="psi", ulps=16, floor=1, trusted_from=0), "The derivative of lgamma.", "",
                         rough_derivatives=(f"1 / (1 + abs(x)) + pow({_GAMMA_POLES.gap}, -2)",),
                         poles=_GAMMA_POLES, trend=1),
    "factorial": _function(Library(scipy="factorial", ulps=1024, trusted_from=0), "gamma(x + 1), but 0 below 0.",
                           "f * digamma(max(x, 0) + 1)", rough_derivatives=("f * log1p(abs(x))",),
                           range=POSITIVE, growth="lgamma(max(x, 0) + 1)", jumps=True),
    "gammainc": Operator(("a", "x"), UnitRule.PURE, "The regularised lower incomplete gamma function, P(a, x).",
                         library=Library(scipy="gammainc", ulps=inf), argument=1, domain=POSITIVE, may_underflow=True,
                         derivatives=("", "exp(-x - lgamma(a)) * pow(x, a - 1)"),
                         rough_derivatives=("-(f * (1 + abs(log1p(x) - ln(a))))", "1 / x * f * a")),
    "lambertw": _function(Library(scipy="lambertw", ulps=64, trusted_from=-0.36),
                          "The w of -1 or more with w * exp(w) = x. NaN below -1 / e.",
                          "exp(-f) / (1 + f)", domain=(_BRANCH_POINT, inf), range=(-1, inf), **_RISES_THROUGH_ZERO),
    "ellipk": _function(Library(scipy="ellipk"), "The complete elliptic integral K(m), with m = k^2. NaN above 1.",
                        "(ellipe(x) / (1 - x) - f) / (2 * x)", rough_derivatives=("f / (2 * (1 - x))",),
                        domain=(-inf, 1), poles=Poles((1,)), range=POSITIVE, trend=1),
    "ellipe": _function(Library(scipy="ellipe"), "The complete elliptic integral E(m), with m = k^2. NaN above 1.",
                        "(f - ellipk(x)) / (2 * x)", rough_derivatives=("-(2 * f / (2 - x))",),
                        domain=(-inf, 1), range=POSITIVE, trend=-1),
    "besselj": _bessel("jv", "The Bessel function J of order n. NaN for a negative x unless n is whole.",
                       "(besselj(n - 1, x) - besselj(n + 1, x)) / 2", order=0),
    "bessely": _bessel("yv", "The Bessel function Y of order n. NaN below 0, and for orders past 100,000.",
                       "(bessely(n - 1, x) - bessely(n + 1, x)) / 2", **_SECOND_KIND),
    "besseli": _bessel("iv", "The modified Bessel function I of order n. NaN for a negative x unless n is whole.",
                       "(besseli(n - 1, x) + besseli(n + 1, x)) / 2", order=0, growth="abs(x)"),
    "besselk": _bessel("kv", "The modified Bessel function K of order n. NaN below 0.",
                       "-((besselk(n - 1, x) + besselk(n + 1, x)) / 2)", **_SECOND_KIND),
    "besselie": _bessel("ive", "besseli(n, x) * exp(-abs(x)), without overflow on the way.",
                        "(besselie(n - 1, x) + besselie(n + 1, x)) / 2 - select(0 <= x, f, -f)", order=0),
    "besselke": _bessel("kve", "besselk(n, x) * exp(x), without underflow on the way.",
                        "f - (besselke(n - 1, x) + besselke(n + 1, x)) / 2", **_SECOND_KIND),
    **SPECIAL,
    **COMPLEX_PARTS,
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
                       internal=True, exact=True, derivatives=("", "select(a, 1, 0)", "select(a, 0, 1)")),
    # Those of `targets.py` and `sums.py`.
    "fused": Operator(ABC, OWN, "a * b + c. A run rounds it once; a compiler may round the product too.",
                      internal=True, derivatives=("b", "a", "1"), may_underflow=True),
    "fusable": Operator(AB, OWN, "a * b. A run rounds it; a compiler may not.",
                        internal=True, derivatives=("b", "a"), may_underflow=True),
    "unrounded": Operator(X, SAME, "x, which may be a product that a compiler has not rounded.",
                          internal=True, derivatives=("1",), may_underflow=True),
    "inexact": Operator(AB, OWN, "a. For a proof, any number within the share b of a; its exact value is a.",
                        internal=True),
    "flush": Operator(X, SAME, "x, or zero if the processor holds x as a subnormal number.",
                      internal=True, exact=True, derivatives=("1",), trend=1),
}
# fmt: on

LIBRARY = {name: operator.library for name, operator in OPERATORS.items() if operator.library}


def order_hazards(least: float, greatest: float) -> tuple[bool, bool]:
    """For orders in this range: whether a negative argument may give NaN, and whether 0 may be a pole."""
    return not (least == greatest and least.is_integer()), least < 0

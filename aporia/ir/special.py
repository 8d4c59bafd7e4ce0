"""The special functions of SciPy for which no error bound is known, beyond the Bessel functions and `gammainc`.

They are run, and judged against their exact values (`execute/exact/special.py`), but nothing is proved through them.
"""

from math import inf
from typing import Any

from aporia.ir.facts import Library, Operator, Poles, UnitRule

_POSITIVE, _SHARE = (0, inf), (0, 1)
_QUANTILE: dict[str, Any] = {"domain": _SHARE, "poles": Poles(_SHARE)}
_GAMMA_DENSITY = "exp(-{x} - lgamma(a)) * pow({x}, a - 1)"
_BETA_DENSITY = "exp(-betaln(a, b)) * pow({x}, a - 1) * pow(1 - {x}, b - 1)"


def _special(scipy: str, parameters: str, help: str, derivative: str = "", orders: int = 0, **facts: Any) -> Operator:
    """The last parameter is the argument, and `derivative` is by that. The first `orders` of them are limited."""
    names = tuple(parameters.split())
    facts.setdefault("argument", len(names) - 1)
    derivatives = [""] * len(names)
    derivatives[facts["argument"]] = derivative
    library = Library(scipy=scipy, ulps=inf, limited=orders)
    return Operator(
        names, UnitRule.PURE, help, library=library, derivatives=tuple(derivatives), may_underflow=True, **facts
    )


# fmt: off
SPECIAL: dict[str, Operator] = {
    "norminv": _special("ndtri", "p", "The inverse of normcdf. NaN outside [0, 1].",
                        "exp(f * f / 2) * sqrt(2 * pi)", **_QUANTILE),
    "lognormcdf": _special("log_ndtr", "x", "ln(normcdf(x)), without underflow on the way.",
                           "exp(-(x * x) / 2 - f) / sqrt(2 * pi)",
                           rough_derivatives=("f * (max(x, 0) + 2 / (1 + abs(x)))",)),
    "lognorminv": _special("ndtri_exp", "x", "The inverse of lognormcdf. NaN above 0.",
                           domain=(-inf, 0), poles=Poles((0,))),
    "erfcinv": _special("erfcinv", "x", "The inverse of erfc. NaN outside [0, 2].",
                        "-(exp(f * f) / two_over_root_pi)", domain=(0, 2), poles=Poles((0, 2))),
    "erfi": _special("erfi", "x", "The imaginary error function.",
                     "two_over_root_pi * exp(x * x)"),
    "dawson": _special("dawsn", "x", "Dawson's integral, exp(-x^2) times the integral of exp(t^2) from 0 to x.",
                       "1 - 2 * x * f", rough_derivatives=("1 / (1 + x * x)",)),
    "exp1": _special("exp1", "x", "The exponential integral E1. NaN below 0.",
                     "-(1 / x * exp(-x))", domain=_POSITIVE, poles=Poles((0,))),
    "expi": _special("expi", "x", "The exponential integral Ei.", "1 / x * exp(x)", poles=Poles((0,), "x")),
    "expn": _special("expn", "n x", "The exponential integral En, of a whole order. NaN below 0.",
                     orders=1, domain=_POSITIVE),
    "rgamma": _special("rgamma", "x", "1 / gamma(x), which is 0 at its poles."),
    "beta": _special("beta", "a b", "The beta function, gamma(a) * gamma(b) / gamma(a + b)."),
    "betaln": _special("betaln", "a b", "ln(abs(beta(a, b))), without underflow on the way."),
    "poch": _special("poch", "x n", "The rising factorial, gamma(x + n) / gamma(x).", orders=2),
    "binom": _special("binom", "n k", "The binomial coefficient, of any two numbers."),
    "zeta": _special("zeta", "s q", "Hurwitz's zeta function, the sum of (q + k)^-s over k from 0. NaN for s below 1.",
                     argument=0, domain=(1, inf), poles=Poles((1,))),
    "gammaincc": _special("gammaincc", "a x", "1 - gammainc(a, x), accurate for large x.",
                          f"-({_GAMMA_DENSITY.format(x='x')})", domain=_POSITIVE,
                          rough_derivatives=("", "f * (1 + a / (x + a * a))")),
    "gammaincinv": _special("gammaincinv", "a p", "The x at which gammainc(a, x) is p.",
                            domain=_SHARE, poles=Poles((1,))),
    "gammainccinv": _special("gammainccinv", "a p", "The x at which gammaincc(a, x) is p.",
                             domain=_SHARE, poles=Poles((0,))),
    "betainc": _special("betainc", "a b x", "The regularised incomplete beta function. NaN outside [0, 1].",
                        _BETA_DENSITY.format(x="x"), orders=2, domain=_SHARE),
    "betaincc": _special("betaincc", "a b x", "1 - betainc(a, b, x), accurate near x = 1.",
                         f"-({_BETA_DENSITY.format(x='x')})", orders=2, domain=_SHARE),
    "betaincinv": _special("betaincinv", "a b p", "The x at which betainc(a, b, x) is p.", orders=2, domain=_SHARE),
    "betainccinv": _special("betainccinv", "a b p", "The x at which betaincc(a, b, x) is p.", orders=2, domain=_SHARE),
    "stdtr": _special("stdtr", "n t", "Student's distribution function, with n degrees of freedom."),
    "stdtrit": _special("stdtrit", "n p", "The t at which stdtr(n, t) is p.", **_QUANTILE),
    "hyp0f1": _special("hyp0f1", "b x", "The confluent hypergeometric limit function.", orders=1),
    "hyp1f1": _special("hyp1f1", "a b x", "Kummer's confluent hypergeometric function M.", orders=3),
    "hyperu": _special("hyperu", "a b x", "Tricomi's confluent hypergeometric function U. NaN below 0.",
                       orders=2, domain=_POSITIVE),
    "hyp2f1": _special("hyp2f1", "a b c x", "Gauss's hypergeometric function, for x up to 1.", orders=3),
    "ellipkm1": _special("ellipkm1", "p", "ellipk(1 - p), accurate near 0.", domain=_POSITIVE, poles=Poles((0,))),
    "ellipkinc": _special("ellipkinc", "phi m", "The incomplete elliptic integral F, with m = k^2. NaN above 1.",
                          domain=(-inf, 1)),
    "ellipeinc": _special("ellipeinc", "phi m", "The incomplete elliptic integral E, with m = k^2. NaN above 1.",
                          domain=(-inf, 1)),
    "spence": _special("spence", "x", "The dilogarithm of 1 - x. NaN below 0.", domain=_POSITIVE),
    "cosm1": _special("cosm1", "x", "cos(x) - 1, accurate near 0.", "-sin(x)"),
    "powm1": _special("powm1", "x y", "x^y - 1, accurate where that is near 0."),
}
# fmt: on

"""The exact values of the functions that SciPy computes, where Arb lacks them or defines them otherwise."""

import math
from collections.abc import Callable

from flint import acb, arb, ctx

from aporia.execute.floats.numbers import numpy_function

# Arb takes time in step with the order, and cannot be interrupted. Past this, the value is left undecided.
_LARGEST_ORDER = 10_000
# Its hypergeometric functions are slower still.
_LARGEST_PARAMETER = 1000
_NAN = arb("nan")
_HALF = arb(0.5)

Function = Callable[..., arb]


def lgamma(x: arb) -> arb:
    return x.lgamma() if x > 0 else (arb.pi() / abs(x.sin_pi())).log() - (1 - x).lgamma()


def _erfcx(x: arb) -> arb:
    """For large x, exp(x^2) would need as many more bits as x^2 has."""
    if x > 100:
        return (x * x).hypgeom_u(0.5, 0.5) / arb.const_sqrt_pi()
    return (x * x).exp() * x.erfc()


def _normcdf(x: arb) -> arb:
    return (-x / arb(2).sqrt()).erfc() / 2


def _lognormcdf(x: arb) -> arb:
    if x > 0:
        return (-_normcdf(-x)).log1p()
    return (_erfcx(-x / arb(2).sqrt()) / 2).log() - x * x / 2


def _norminv(p: arb) -> arb:
    return -arb(2).sqrt() * (2 * p).erfcinv()


def _lognorminv(x: arb) -> arb:
    if x > -1:
        return -_norminv(-x.expm1())
    return _root(lambda z: _lognormcdf(z) - x, _estimate("lognorminv", x))


def _dawson(x: arb) -> arb:
    return x * (-x * x).hypgeom_1f1(1, 1.5)


def _factorial(x: arb) -> arb:
    return (x + 1).gamma() if x >= 0 else arb(0) if x < 0 else _NAN


def _gammainc(a: arb, x: arb) -> arb:
    """Arb's own function takes many seconds where a and x are large and close."""
    if not (0 <= a < _LARGEST_ORDER and x >= 0) or (a.is_zero() and x.is_zero()):
        return _NAN
    return x**a * (-x).exp() * x.hypgeom_1f1(1, a + 1, regularized=True)


def _gammaincc(a: arb, x: arb) -> arb:
    if 0 < a < _LARGEST_ORDER and x > 2 * a + 10:
        return x.gamma_upper(a, regularized=1)
    return 1 - _gammainc(a, x)


def _betainc(a: arb, b: arb, x: arb, rest: arb) -> arb:
    """`rest` is 1 - x. The series is summed from the nearer end."""
    if not (0 < a < _LARGEST_ORDER and 0 < b < _LARGEST_ORDER and x >= 0 and rest >= 0):
        return _NAN
    if x * (b + 1) > rest * (a + 1):
        return 1 - _beta_series(b, a, rest, x)
    return _beta_series(a, b, x, rest)


def _beta_series(a: arb, b: arb, x: arb, rest: arb) -> arb:
    scale = (a + b).gamma() * (a + 1).rgamma() * b.rgamma()
    return scale * x**a * rest**b * x.hypgeom_2f1(a + b, 1, a + 1)


def _lower_beta(a: arb, b: arb, x: arb) -> arb:
    return _betainc(a, b, x, 1 - x)


def _upper_beta(a: arb, b: arb, x: arb) -> arb:
    return _betainc(b, a, 1 - x, x)


def _stdtr(n: arb, t: arb) -> arb:
    square = (t * t).nonnegative_part()
    tail = _betainc(n / 2, _HALF, n / (n + square), square / (n + square)) / 2
    return tail if t <= 0 else 1 - tail if t > 0 else _NAN


def _stdtrit(n: arb, p: arb) -> arb:
    if p > _HALF:
        return -_stdtrit(n, 1 - p)
    return arb(0) if p == _HALF else _root(lambda t: _stdtr(n, t) - p, _estimate("stdtrit", n, p))


def _inverse(name: str, function: Function, complement_name: str, complement: Function) -> Function:
    """Of a distribution function. It is solved in the smaller tail, where a float holds the probability well."""

    def inverse(*operands: arb) -> arb:
        *shapes, p = operands
        if p > _HALF:
            return _root(lambda x: complement(*shapes, x) - (1 - p), _estimate(complement_name, *shapes, 1 - p))
        return _root(lambda x: function(*shapes, x) - p, _estimate(name, *shapes, p))

    return inverse


_lower_beta_root = _inverse("betaincinv", _lower_beta, "betainccinv", _upper_beta)
_upper_beta_root = _inverse("betainccinv", _upper_beta, "betaincinv", _lower_beta)


def _from_nearer_end(name: str, root: Function, mirrored: Function) -> Function:
    """A float cannot tell a root near 1 from 1, so that is found as its distance from 1."""
    return lambda a, b, p: 1 - mirrored(b, a, p) if _estimate(name, a, b, p) > 0.5 else root(a, b, p)


def _estimate(name: str, *operands: arb) -> float:
    return float(numpy_function(name)(*map(float, operands)))


def _root(residual: Function, estimate: float) -> arb:
    """Of a monotone function: refined by the secant method, and then enclosed by a change of sign."""
    if not math.isfinite(estimate):
        return _NAN
    x, at_x = arb(estimate), residual(arb(estimate))
    if at_x.is_zero():
        return x
    before = (x * (1 - 2.0**-40)).mid()
    at_before = residual(before)
    slope = (at_x - at_before) / (x - before)
    # Each step multiplies the number of right digits by 1.6.
    for _ in range(2 * ctx.prec.bit_length()):
        if at_x.contains(0) or not at_x.is_finite():
            break
        step = at_x.mid() * (x - before) / (at_x.mid() - at_before.mid())
        if not abs(step) > abs(x) * arb(2) ** -ctx.prec:
            break
        before, at_before, x = x, at_x, (x - step).mid()
        at_x = residual(x)
    reach = (16 * (abs(at_x / slope) + abs(x) * arb(2) ** (4 - ctx.prec))).upper()
    lo, hi = (x - reach).lower(), (x + reach).upper()
    return lo.union(hi) if reach.is_finite() and residual(lo) * residual(hi) < 0 else _NAN


def _modest(function: Function, count: int) -> Function:
    """The first `count` operands are parameters, and Arb is asked only about those of a modest size."""

    def limited(*operands: arb) -> arb:
        is_modest = all(abs(each) < _LARGEST_PARAMETER for each in operands[:count])
        return function(*operands) if is_modest else _NAN

    return limited


def _elliptic(integral: Callable[[acb], acb]) -> Callable[[arb], arb]:
    return lambda m: integral(acb(m)).real if m <= 1 else _NAN


def _incomplete(integral: Callable[[acb, acb], acb]) -> Function:
    return lambda phi, m: integral(acb(phi), acb(m)).real if m <= 1 else _NAN


def _bessel(function: Function, **options: bool) -> Callable[[arb, arb], arb]:
    return lambda n, x: function(x, n, **options) if abs(n) < _LARGEST_ORDER else _NAN


def _first_kind(function: Callable[[arb, arb], arb]) -> Callable[[arb, arb], arb]:
    """Of a whole order, it is even or odd as that is."""
    return lambda n, x: function(n, -x) * n.cos_pi() if x < 0 and n.is_integer() else function(n, x)


SPECIAL_TABLE: dict[str, Function] = {
    "normcdf": _normcdf,
    "lognormcdf": _lognormcdf,
    "norminv": _norminv,
    "lognorminv": _lognorminv,
    "erfcx": _erfcx,
    "dawson": _dawson,
    "exp1": lambda x: -(-x).ei() if x > 0 else _NAN,
    "expi": arb.ei,
    "expn": _modest(lambda n, x: x.expint(n.floor()) if n >= 0 else _NAN, 1),
    "factorial": _factorial,
    "beta": lambda a, b: a.gamma() * b.gamma() * (a + b).rgamma(),
    "betaln": lambda a, b: lgamma(a) + lgamma(b) - lgamma(a + b),
    "poch": lambda x, n: x.rising(n) if abs(n) < _LARGEST_ORDER else _NAN,
    "binom": lambda n, k: (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma(),
    "zeta": _modest(lambda s, q: s.zeta(q) if s > 1 and q > 0 else _NAN, 1),
    "gammainc": _gammainc,
    "gammaincc": _gammaincc,
    "gammaincinv": _inverse("gammaincinv", _gammainc, "gammainccinv", _gammaincc),
    "gammainccinv": _inverse("gammainccinv", _gammaincc, "gammaincinv", _gammainc),
    "betainc": _lower_beta,
    "betaincc": _upper_beta,
    "betaincinv": _from_nearer_end("betaincinv", _lower_beta_root, _upper_beta_root),
    "betainccinv": _from_nearer_end("betainccinv", _upper_beta_root, _lower_beta_root),
    "stdtr": _stdtr,
    "stdtrit": _stdtrit,
    "hyp0f1": _modest(lambda b, x: x.hypgeom_0f1(b), 1),
    "hyp1f1": _modest(lambda a, b, x: x.hypgeom_1f1(a, b), 2),
    "hyperu": _modest(lambda a, b, x: x.hypgeom_u(a, b), 2),
    "hyp2f1": _modest(lambda a, b, c, x: x.hypgeom_2f1(a, b, c), 3),
    "ellipk": _elliptic(acb.elliptic_k),
    "ellipe": _elliptic(acb.elliptic_e),
    "ellipkm1": lambda p: arb.pi() / (2 * p.sqrt().agm(1)),
    "ellipkinc": _incomplete(acb.elliptic_f),
    "ellipeinc": _incomplete(acb.elliptic_e_inc),
    "spence": lambda x: acb(1 - x).polylog(2).real if x >= 0 else _NAN,
    "cosm1": lambda x: -2 * (x / 2).sin() ** 2,
    "powm1": lambda x, y: (y * x.log()).expm1() if x > 0 else x**y - 1,
    "besselj": _first_kind(_bessel(arb.bessel_j)),
    "bessely": _bessel(arb.bessel_y),
    "besseli": _first_kind(_bessel(arb.bessel_i)),
    "besselk": _bessel(arb.bessel_k),
    "besselie": _first_kind(_bessel(arb.bessel_i, scaled=True)),
    "besselke": _bessel(arb.bessel_k, scaled=True),
}

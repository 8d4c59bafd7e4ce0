"""The exact values of the functions that SciPy computes, where Arb lacks them or defines them otherwise."""

from collections.abc import Callable

from flint import acb, arb

_NAN = arb("nan")
# Arb takes time in step with the order, and cannot be interrupted. Past this, the value is left undecided.
_LARGEST_ORDER = 10_000


def _erfcx(x: arb) -> arb:
    """For large x, exp(x^2) would need as many more bits as x^2 has."""
    if x > 100:
        return (x * x).hypgeom_u(0.5, 0.5) / arb.const_sqrt_pi()
    return (x * x).exp() * x.erfc()


def _factorial(x: arb) -> arb:
    return (x + 1).gamma() if x >= 0 else arb(0) if x < 0 else _NAN


def _gammainc(a: arb, x: arb) -> arb:
    """Arb's own function takes many seconds where a and x are large and close."""
    if not (0 <= a < _LARGEST_ORDER and x >= 0) or (a.is_zero() and x.is_zero()):
        return _NAN
    return x**a * (-x).exp() * x.hypgeom_1f1(1, a + 1, regularized=True)


def _elliptic(integral: Callable[[acb], acb]) -> Callable[[arb], arb]:
    return lambda m: integral(acb(m)).real if m <= 1 else _NAN


def _bessel(function: Callable[..., arb], **options: bool) -> Callable[[arb, arb], arb]:
    return lambda n, x: function(x, n, **options) if abs(n) < _LARGEST_ORDER else _NAN


def _first_kind(function: Callable[[arb, arb], arb]) -> Callable[[arb, arb], arb]:
    """Of a whole order, it is even or odd as that is."""
    return lambda n, x: function(n, -x) * n.cos_pi() if x < 0 and n.is_integer() else function(n, x)


SPECIAL_TABLE: dict[str, Callable[..., arb]] = {
    "normcdf": lambda x: (-x / arb(2).sqrt()).erfc() / 2,
    "erfcx": _erfcx,
    "factorial": _factorial,
    "gammainc": _gammainc,
    "ellipk": _elliptic(acb.elliptic_k),
    "ellipe": _elliptic(acb.elliptic_e),
    "besselj": _first_kind(_bessel(arb.bessel_j)),
    "bessely": _bessel(arb.bessel_y),
    "besseli": _first_kind(_bessel(arb.bessel_i)),
    "besselk": _bessel(arb.bessel_k),
    "besselie": _first_kind(_bessel(arb.bessel_i, scaled=True)),
    "besselke": _bessel(arb.bessel_k, scaled=True),
}

"""The exact values of the library functions of a complex number."""

from collections.abc import Callable
from functools import partial

from flint import acb, arb

from aporia.ir.complex_parts import COMPLEX_PARTS

# Arb takes time in step with the order, and cannot be interrupted. Past this, the value is left undecided.
_LARGEST_ORDER = 1000


def _erfcx(z: acb) -> acb:
    return (z * z).exp() * z.erfc()


_FUNCTIONS: dict[str, Callable[..., acb]] = {
    "ln": acb.log,
    "erfcx": _erfcx,
    "wofz": lambda z: _erfcx(acb(0, -1) * z),
    "loggamma": acb.lgamma,
    "exp1": lambda z: z.expint(1),
    "besselj": acb.bessel_j,
    "bessely": acb.bessel_y,
    "besseli": acb.bessel_i,
    "besselk": acb.bessel_k,
    "hankel1": lambda z, n: z.bessel_j(n) + acb(0, 1) * z.bessel_y(n),
    "hankel2": lambda z, n: z.bessel_j(n) - acb(0, 1) * z.bessel_y(n),
}


def _part(operator: str, *operands: arb) -> arb:
    part, _, name = operator.partition("_")
    *orders, x, y = operands
    if not all(abs(order) < _LARGEST_ORDER for order in orders):
        return arb("nan")
    function = _FUNCTIONS.get(name) or getattr(acb, name)
    value: arb = getattr(function(acb(x, y), *orders), part)
    return value


def depends_on_side(operator: str, x: arb, y: arb) -> bool:
    """Whether the point may lie on a cut, across which this part changes its sign. A ball's zero has no side."""
    cut = COMPLEX_PARTS[operator].cut
    part, across = ("imag", y) if cut and cut[0] == "y" else ("real", x)
    return bool(cut) and operator.startswith(part) and across.is_zero()


COMPLEX_TABLE: dict[str, Callable[..., arb]] = {name: partial(_part, name) for name in COMPLEX_PARTS}

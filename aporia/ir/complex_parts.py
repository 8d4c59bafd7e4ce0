"""The library functions of a complex number. Instructions hold real numbers, so each is two operations.

`real_sqrt(x, y)` and `imag_sqrt(x, y)` are the parts of the root of x + iy. On a branch cut, the sign of a zero says
which side is meant. No error bound is known for them, so they are judged against exact values but never proved.
"""

from math import inf
from typing import Any, Literal

from aporia.ir.facts import Library, Operator, Poles, UnitRule

PARTS: tuple[Literal["real", "imag"], ...] = ("real", "imag")
# Starts the name of a call that stands for one complex operation, such as "complex division".
COMPLEX_CALL = "complex "


def _with_cut(across: str, where: str) -> dict[str, Any]:
    return {"jumps": True, "cut": (across, where)}


_NEGATIVE_AXIS = _with_cut("y", "x < 0")
# Who computes each, and what is known of it.
_FUNCTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "sqrt": ("numpy.sqrt", _NEGATIVE_AXIS),
    "ln": ("numpy.log", {**_NEGATIVE_AXIS, "poles": Poles((), "hypot(x, y)")}),
    "exp": ("numpy.exp", {"growth": "x"}),
    **{name: (f"numpy.{name}", {"growth": "abs(y)"}) for name in ("sin", "cos")},
    **{name: (f"numpy.{name}", {"growth": "abs(x)"}) for name in ("sinh", "cosh")},
    **{name: (f"numpy.{name}", {}) for name in ("tan", "tanh")},
    **{f"a{name}": (f"numpy.arc{name}", _with_cut("y", "1 < abs(x)")) for name in ("sin", "cos", "tanh")},
    **{f"a{name}": (f"numpy.arc{name}", _with_cut("x", "1 < abs(y)")) for name in ("tan", "sinh")},
    "acosh": ("numpy.arccosh", _with_cut("y", "x < 1")),
    **{name: (f"scipy.special.{name}", {}) for name in ("wofz", "erf", "erfc", "erfcx", "gamma")},
    **{name: (f"scipy.special.{name}", _NEGATIVE_AXIS) for name in ("loggamma", "lambertw", "exp1")},
}
# These take a real order first.
_OF_AN_ORDER = {"besselj": "jv", "bessely": "yv", "besseli": "iv", "besselk": "kv"}
_OF_AN_ORDER |= {"hankel1": "hankel1", "hankel2": "hankel2"}


def _part(part: str, name: str, provider: str, parameters: tuple[str, ...], **facts: Any) -> Operator:
    help = f"The {'real' if part == 'real' else 'imaginary'} part of {name} of x + iy."
    library = Library(of_complex=provider, part=part, ulps=inf, limited=len(parameters) - 2)
    return Operator(parameters, UnitRule.PURE, help, internal=True, library=library, may_underflow=True, **facts)


COMPLEX_PARTS: dict[str, Operator] = {
    **{
        f"{part}_{name}": _part(part, name, provider, ("x", "y"), **facts)
        for name, (provider, facts) in _FUNCTIONS.items()
        for part in PARTS
    },
    **{
        f"{part}_{name}": _part(part, name, f"scipy.special.{own}", ("n", "x", "y"), **_NEGATIVE_AXIS)
        for name, own in _OF_AN_ORDER.items()
        for part in PARTS
    },
}

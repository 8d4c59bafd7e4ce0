"""The functions of `cmath`, by CPython's formulas. They raise at their poles and on overflow.

CPython has tables for operands that are not finite, and other formulas for those near the ends of the floats' range.
Both are refused.
"""

import cmath
import math
import sys
from collections.abc import Callable
from functools import partial

from ..arithmetic import failure_of
from ..complexes import (
    Parts,
    Real,
    are_equal,
    chosen,
    complex_operation,
    from_parts,
    is_finite,
    is_infinite,
    is_nan,
    is_zero,
    parts_of,
)
from ..machine import Machine
from ..objects import one_complex, one_number
from ..python_complex import modulus, note_fusing, of_one_complex, quotient
from ..registry import Library, Meaning
from ..values import Truth, Value

Formula = Callable[[Machine, Real, Real], Parts]

_LARGE, _TINY = sys.float_info.max / 4, sys.float_info.min
# Past this, an exponential is computed from a smaller argument, as the product may still be finite.
_NEAR_OVERFLOW = math.log(_LARGE)
_OUTSIDE = "cmath is not followed at numbers that are huge, subnormal or not finite"


def _refuse_subnormal(m: Machine, x: Real, y: Real) -> None:
    m.refuse_if(lambda: m.both(abs(x) < _TINY, abs(y) < _TINY, m.negated(is_zero(m, (x, y)))), _OUTSIDE)


def _sqrt(m: Machine, x: Real, y: Real) -> Parts:
    _refuse_subnormal(m, x, y)
    eighth = abs(x) / 8.0
    larger = 2.0 * (eighth + modulus(eighth, abs(y) / 8.0)).apply("sqrt")
    smaller = Real(m, 0.0).where(larger.equals(0), abs(y) / (2.0 * larger))
    return chosen(x >= 0, (larger, smaller.apply("copysign", y)), (smaller, larger.apply("copysign", y)))


def _log(m: Machine, x: Real, y: Real) -> Parts:
    size = modulus(x, y)
    larger, smaller = abs(x).apply("max", abs(y)), abs(x).apply("min", abs(y))
    near_one = ((larger - 1.0) * (larger + 1.0) + smaller * smaller).apply("log1p") / 2.0
    far = size.apply("ln")
    m.throw_if(lambda: size.equals(0), failure_of(cmath.log, 0), far.value)
    _refuse_subnormal(m, x, y)
    return near_one.where(m.both(size >= 0.71, m.negated(size > 1.73)), far), y.apply("atan2", x)


def _log10(m: Machine, x: Real, y: Real) -> Parts:
    real, imag = _log(m, x, y)
    return real / math.log(10), imag / math.log(10)


def _growing(first: str, second: str, m: Machine, x: Real, y: Real) -> Parts:
    """`cos(y) * first(x) + i sin(y) * second(x)`."""
    cosine, sine = y.apply("cos"), y.apply("sin")

    def at(x: Real) -> Parts:
        factor = x.apply(first)
        return cosine * factor, sine * (factor if second == first else x.apply(second))

    real, imag = at(x - Real(m, 1.0).apply("copysign", x))
    value = chosen((x if first == "exp" else abs(x)) > _NEAR_OVERFLOW, (real * math.e, imag * math.e), at(x))
    m.throw_if(lambda: is_infinite(m, value), failure_of(cmath.exp, 1e3), value[0].value)
    return value


def _tanh(m: Machine, x: Real, y: Real) -> Parts:
    far = Real(m, 1.0).apply("copysign", x), 4.0 * y.apply("sin") * y.apply("cos") * (-2.0 * abs(x)).apply("exp")
    hyperbolic, tangent, secant = x.apply("tanh"), y.apply("tan"), 1.0 / x.apply("cosh")
    both = hyperbolic * tangent
    divisor = 1.0 + both * both
    near = hyperbolic * (1.0 + tangent * tangent) / divisor, tangent / divisor * secant * secant
    return chosen(abs(x) > _NEAR_OVERFLOW, far, near)


def _acos(m: Machine, x: Real, y: Real) -> Parts:
    (a, b), (c, d) = _sqrt(m, 1.0 - x, -y), _sqrt(m, 1.0 + x, y)
    return 2.0 * a.apply("atan2", c), (c * b - d * a).apply("asinh")


def _acosh(m: Machine, x: Real, y: Real) -> Parts:
    (a, b), (c, d) = _sqrt(m, x - 1.0, y), _sqrt(m, x + 1.0, y)
    return (a * c + b * d).apply("asinh"), 2.0 * b.apply("atan2", c)


def _asinh(m: Machine, x: Real, y: Real) -> Parts:
    (a, b), (c, d) = _sqrt(m, 1.0 + y, -x), _sqrt(m, 1.0 - y, x)
    return (a * d - c * b).apply("asinh"), y.apply("atan2", a * c - b * d)


def _atanh(m: Machine, x: Real, y: Real) -> Parts:
    is_mirrored = x < 0
    x, y = chosen(is_mirrored, (-x, -y), (x, y))
    gap, square = 1.0 - x, y * y
    real = (4.0 * x / (gap * gap + square)).apply("log1p") / 4.0
    imag = -(-2.0 * y).apply("atan2", gap * (1.0 + x) - square) / 2.0
    m.throw_if(lambda: is_zero(m, (gap, y)), failure_of(cmath.atanh, 1), real.value)
    is_at_pole = partial(m.both, gap.equals(0), abs(y) < math.sqrt(_TINY))
    m.refuse_if(lambda: m.either(x > math.sqrt(_LARGE), abs(y) > math.sqrt(_LARGE), is_at_pole()), _OUTSIDE)
    return chosen(is_mirrored, (-real, -imag), (real, imag))


def _turned(formula: Formula) -> Formula:
    """`-i f(iz)`, which makes a circular function of a hyperbolic one."""

    def turned(m: Machine, x: Real, y: Real) -> Parts:
        real, imag = formula(m, -y, x)
        return imag, -real

    return turned


_sinh, _cosh = partial(_growing, "sinh", "cosh"), partial(_growing, "cosh", "sinh")
_FORMULAS: dict[str, Formula] = {
    **{"sqrt": _sqrt, "log": _log, "log10": _log10, "exp": partial(_growing, "exp", "exp")},
    **{"sinh": _sinh, "cosh": _cosh, "tanh": _tanh, "asinh": _asinh, "acosh": _acosh, "atanh": _atanh},
    **{"sin": _turned(_sinh), "cos": lambda m, x, y: _cosh(m, -y, x), "tan": _turned(_tanh)},
    **{"asin": _turned(_asinh), "acos": _acos, "atan": _turned(_atanh)},
}


def _operand(m: Machine, z: object) -> Parts:
    return parts_of(m, one_complex(m, z))


def _ordinary(m: Machine, z: object) -> Parts:
    x, y = _operand(m, z)
    m.refuse_if(lambda: m.negated(m.both(abs(x) < _LARGE, abs(y) < _LARGE)), _OUTSIDE)
    return x, y


def _function(name: str, m: Machine, z: object, /) -> Value:
    note_fusing(m)
    operand = _ordinary(m, z)
    with complex_operation(m, name):
        return from_parts(_FORMULAS[name](m, *operand), complex)


def _logarithm(m: Machine, z: object, base: object = None, /) -> Value:
    value = _function("log", m, z)
    if base is None:
        return value
    divisor = parts_of(m, _function("log", m, base))
    with complex_operation(m, "log"):
        real, imag = quotient(parts_of(m, value), divisor)
        m.throw_if(lambda: is_zero(m, divisor), failure_of(cmath.log, 2, 1), real.value)
    return from_parts((real, imag), complex)


def _phase(m: Machine, z: object, /) -> Value:
    x, y = _ordinary(m, z)
    with complex_operation(m, "phase"):
        angle = y.apply("atan2", x)
    has_underflowed = partial(m.both, abs(angle) < _TINY, m.negated(y.equals(0)))
    m.refuse_if(has_underflowed, "some versions of cmath raise where a phase underflows", angle.value)
    return angle.value


def _polar(m: Machine, z: object, /) -> Value:
    angle = _phase(m, z)
    return of_one_complex(m, "abs", one_complex(m, z)), angle


def _rect(m: Machine, r: object, phi: object, /) -> Value:
    size, angle = (parts_of(m, one_number(m, each))[0] for each in (r, phi))
    m.refuse_if(lambda: m.negated(is_finite(m, (size, angle))), _OUTSIDE)
    with complex_operation(m, "rect"):
        return from_parts((size * angle.apply("cos"), size * angle.apply("sin")), complex)


def _isclose(m: Machine, a: object, b: object, *, rel_tol: Value = 1e-9, abs_tol: Value = 0.0) -> Truth:
    first, second = _operand(m, a), _operand(m, b)
    relative, absolute = (parts_of(m, one_number(m, each))[0] for each in (rel_tol, abs_tol))
    m.throw_if(lambda: m.either(relative < 0, absolute < 0), ValueError("tolerances must be non-negative"))
    gap = modulus(first[0] - second[0], first[1] - second[1])
    is_near = m.either(relative * modulus(*first) >= gap, relative * modulus(*second) >= gap, absolute >= gap)
    is_bounded = m.negated(m.either(is_infinite(m, first), is_infinite(m, second)))
    return m.either(are_equal(m, first, second), m.both(is_bounded, is_near))


_EXAMPLE = "complex(x, y)"

LIBRARY = Library(
    {
        "cmath": {
            **{name: Meaning(partial(_function, name), _EXAMPLE) for name in _FORMULAS},
            "log": Meaning(_logarithm, "return cmath.log(complex(x, y)), cmath.log(complex(y, 1), n)"),
            "phase": Meaning(_phase, _EXAMPLE),
            "polar": Meaning(_polar, _EXAMPLE),
            "rect": _rect,
            "isclose": _isclose,
            "isnan": lambda m, z: is_nan(m, _operand(m, z)),
            "isinf": lambda m, z: is_infinite(m, _operand(m, z)),
            "isfinite": lambda m, z: is_finite(m, _operand(m, z)),
        }
    },
    pure=r"cmath\..*",
)

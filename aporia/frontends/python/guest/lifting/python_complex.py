"""Python's operators on its own complex numbers, by CPython's formulas."""

import math
import operator
import sys
from functools import cache, partial

from .arithmetic import failure_of
from .complexes import (
    OPERATION_NAMES,
    Parts,
    Real,
    are_equal,
    chosen,
    complex_operation,
    from_parts,
    is_finite,
    is_infinite,
    is_zero,
    parts_of,
    product,
    smith_quotient,
    whole_power,
)
from .instructions import NotLifted
from .kinds import is_complex
from .machine import Machine
from .values import Number, Scalar, Value

# From 3.14 a real operand stays real, and a NaN that came of an infinity is worked out again, both as in C.
_FOLLOWS_C = sys.version_info >= (3, 14)
# Up to here a whole exponent is applied by multiplying.
_MOST_MULTIPLIED = 100


def of_two_complex(m: Machine, name: str, a: Value, b: Value) -> Value:
    """`name` is that of a function in `operator`. One of the two may be real."""
    if name in ("eq", "ne"):
        equal = are_equal(m, parts_of(m, a), parts_of(m, b))
        return equal if name == "eq" else m.negated(equal)
    if name not in OPERATION_NAMES:
        raise NotLifted(f"it applies `{name}` to a complex number")
    note_fusing(m)
    with complex_operation(m, OPERATION_NAMES[name]):
        return from_parts(_arithmetic(m, name, a, b), complex)


def of_one_complex(m: Machine, name: str, z: Value) -> Value:
    x, y = parts_of(m, z)
    if name != "abs":
        return z if name == "pos" else from_parts((-x, -y), complex)
    with complex_operation(m, "abs"):
        size = modulus(x, y).value
        is_too_large = partial(m.both, m.is_infinite(size), is_finite(m, (x, y)))
        m.throw_if(is_too_large, failure_of(abs, complex(1.7e308, 1.7e308)), size)
    return size


def modulus(x: Real, y: Real) -> Real:
    """By C's `hypot`, which is not that of `math`."""
    with x.m.provided_by(("builtins.abs", 1)):
        return x.apply("hypot", y)


def note_fusing(m: Machine) -> None:
    m.is_reordered |= _fuses()


@cache
def _fuses() -> bool:
    """Whether this Python was compiled to fuse a product with a sum, as on ARM. It may then do so anywhere."""
    x = 1 + 2.0**-30
    return (complex(x, x) * complex(x, x)).real != 0


def _arithmetic(m: Machine, name: str, a: Value, b: Value) -> Parts:
    first, second = parts_of(m, a), parts_of(m, b)
    (x, y), (u, v) = first, second
    is_first_real, is_second_real = (_FOLLOWS_C and not is_complex(each) for each in (a, b))
    if name == "add":
        return x + u, v if is_first_real else y if is_second_real else y + v
    if name == "sub":
        return x - u, -v if is_first_real else y if is_second_real else y - v
    if name == "pow":
        return _power(m, first, second)
    if name == "mul":
        if is_first_real or is_second_real:
            return (x * u, x * v) if is_first_real else (x * u, y * u)
        return _unrecovered(m, product(first, second))
    if is_second_real:
        value = x / u, y / u
    elif is_first_real:
        value = _real_over(x, second)
    else:
        value = quotient(first, second)
    m.throw_if(lambda: is_zero(m, second), failure_of(operator.truediv, 1j, 0j), value[0].value)
    return value if is_second_real else _unrecovered(m, value)


def quotient(a: Parts, b: Parts) -> Parts:
    (x, y), divisor = smith_quotient(a, b)
    return x / divisor, y / divisor


def _real_over(x: Real, b: Parts) -> Parts:
    is_wide = abs(b[0]) >= abs(b[1])
    larger, smaller = chosen(is_wide, b, (b[1], b[0]))
    ratio = smaller / larger
    top, divisor = chosen(is_wide, (x, -x * ratio), (x * ratio, -x)), larger + smaller * ratio
    return top[0] / divisor, top[1] / divisor


def _unrecovered(m: Machine, value: Parts) -> Parts:
    if _FOLLOWS_C:
        is_lost = partial(m.both, *[m.is_nan(part.value) for part in value])
        m.refuse_if(is_lost, "Python may recover an infinity from a complex NaN", value[0].value)
    return value


def _power(m: Machine, base: Parts, exponent: Parts) -> Parts:
    real, imag = (part.value for part in exponent)
    is_real = not isinstance(imag, Number) and imag == 0
    one = parts_of(m, 1.0)
    at_zero = failure_of(pow, 0j, -1.0)
    if is_real and not isinstance(real, Number) and real % 1 == 0 and abs(real) <= _MOST_MULTIPLIED:
        value = whole_power(base, int(abs(real)), one)
        if real < 0:
            divisor, value = value, quotient(one, value)
            m.throw_if(lambda: is_zero(m, divisor), at_zero, value[0].value)
        _unrecovered(m, value)
    else:
        # Where an exponent that varies is whole, Python multiplies, and so rounds in another way.
        m.is_reordered |= isinstance(real, Number) or isinstance(imag, Number)
        value = _polar_power(m, base, exponent, is_real)
        is_pole = partial(m.either, exponent[0] < 0, m.negated(exponent[1].equals(0)))
        m.throw_if(lambda: m.both(is_zero(m, base), is_pole()), at_zero, value[0].value)
        value = chosen(is_zero(m, exponent), one, chosen(is_zero(m, base), parts_of(m, 0.0), value))
    m.throw_if(lambda: is_infinite(m, value), failure_of(pow, 1e300j, 2.5), value[0].value)
    return value


def _polar_power(m: Machine, base: Parts, exponent: Parts, is_real: bool) -> Parts:
    size, angle = modulus(*base), base[1].apply("atan2", base[0])
    length, phase = size.apply("pow", exponent[0]), angle * exponent[0]
    if not is_real:
        turn = angle * exponent[1]
        length = length * (-turn).apply("exp") if _FOLLOWS_C else length / turn.apply("exp")
        phase = phase + exponent[1] * size.apply("ln")
        m.is_reordered |= _FOLLOWS_C  # its releases differ in that formula
    is_wild = partial(m.both, m.negated(is_zero(m, base)), m.negated(is_finite(m, (size, phase))))
    m.refuse_if(is_wild, "it takes a complex power of numbers that are not finite", phase.value)
    return length * phase.apply("cos"), length * phase.apply("sin")


def root_of_negative(m: Machine, a: Scalar, b: Scalar) -> Value:
    """`a ** b` of two floats, where `a` is negative and `b` is not whole."""
    m.refuse_if(lambda: m.test("eq", a, -math.inf), "it takes a root of -inf")
    return of_two_complex(m, "pow", from_parts(parts_of(m, a), complex), b)

"""NumPy's ufuncs. They give NaN or infinity where `math` raises."""

import math
from functools import partial

import numpy as np

from ...arithmetic import compared, exclusive, floor_quotient, half_to_even, nonzero, remainder, truncated_remainder
from ...instructions import NotLifted
from ...kinds import is_truth
from ...machine import Machine
from ...registry import Table
from ...ufuncs import Kernel, apply, operation, renamed, same
from ...values import Number, Scalar, Value


def _scaled(factor: float) -> Kernel:
    return lambda m, x: m.op("mul", x, factor)


def _comparison(name: str) -> Kernel:
    return lambda m, a, b: compared(m, name, a, b)


def _logical(function: Kernel) -> Kernel:
    return lambda m, *operands: function(m, *[nonzero(m, x) for x in operands])


def _is_no_bit(m: Machine, x: Scalar) -> Value:
    return m.either(m.test("lt", x, 0), m.test("gt", x, 1))


def _bitwise(function: Kernel) -> Kernel:
    def kernel(m: Machine, *operands: Scalar) -> Value:
        reason = "it uses a bitwise operator on a number other than 0 and 1"
        for x in [x for x in operands if not is_truth(x)]:
            if len(operands) == 1:
                raise NotLifted("it inverts the bits of a number that depends on the inputs")
            m.refuse_if(partial(_is_no_bit, m, x), reason)
        return function(m, *[nonzero(m, x) for x in operands])

    return kernel


def _ignoring_nan(name: str) -> Kernel:
    return lambda m, a, b: m.pick(m.is_nan(a), b, m.pick(m.is_nan(b), a, m.op(name, a, b)))


def _power(m: Machine, a: Scalar, b: Scalar) -> Scalar:
    """NumPy takes short cuts for some fixed exponents."""
    value = m.op("pow", a, b)
    m.has_product_square |= not isinstance(b, Number) and bool(b == 2)
    if isinstance(b, Number) or b == 0.5:
        m.refuse_if(
            lambda: m.both(m.test("eq", b, 0.5), m.test("eq", a, -math.inf)), "the root of -inf is inf or NaN", value
        )
    return value


def _logaddexp(m: Machine, a: Scalar, b: Scalar) -> Scalar:
    gap = m.op("neg", m.op("abs", m.op("sub", a, b)))
    general = m.op("add", m.op("max", a, b), m.op("log1p", m.op("exp", gap)))
    return m.pick(m.test("eq", a, b), m.op("add", a, math.log(2)), general)


def _heaviside(m: Machine, x: Scalar, at_zero: Scalar) -> Scalar:
    return m.pick(m.test("eq", x, 0), at_zero, m.op("max", m.op("sign", x), 0.0))


KERNELS: dict[str, Kernel] = {
    **same("add", "sqrt", "cbrt", "exp", "exp2", "expm1", "log2", "log10", "log1p", "hypot", "copysign"),
    **same("sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "ceil", "trunc", "sign"),
    **{f"arc{name}": operation(f"a{name}") for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **renamed(subtract="sub", multiply="mul", true_divide="div", negative="neg"),
    **renamed(absolute="abs", fabs="abs", log="ln", minimum="min", maximum="max", isfinite="finite"),
    **{name: _scaled(math.pi / 180) for name in ("radians", "deg2rad")},
    **{name: _scaled(180 / math.pi) for name in ("degrees", "rad2deg")},
    **{name: lambda m, x: x for name in ("positive", "conjugate")},
    "less": _comparison("lt"),
    "less_equal": _comparison("le"),
    "greater": _comparison("gt"),
    "greater_equal": _comparison("ge"),
    "equal": _comparison("eq"),
    "not_equal": _comparison("ne"),
    "logical_and": _logical(Machine.both),
    "logical_or": _logical(Machine.either),
    "logical_xor": _logical(exclusive),
    "logical_not": _logical(Machine.negated),
    "bitwise_and": _bitwise(Machine.both),
    "bitwise_or": _bitwise(Machine.either),
    "bitwise_xor": _bitwise(exclusive),
    "invert": _bitwise(Machine.negated),
    "power": _power,
    "float_power": Machine.power,
    "square": lambda m, x: m.op("mul", x, x),
    "reciprocal": operation("div", 1.0),
    "remainder": remainder,
    "floor_divide": lambda m, a, b: m.pick(m.test("eq", b, 0), m.op("div", a, b), floor_quotient(m, a, b)),
    "fmod": truncated_remainder,
    "rint": half_to_even,
    "isnan": Machine.is_nan,
    "isinf": Machine.is_infinite,
    "signbit": lambda m, x: m.op("lt", m.op("copysign", 1.0, x), 0.0),
    "fmin": _ignoring_nan("min"),
    "fmax": _ignoring_nan("max"),
    "logaddexp": _logaddexp,
    "heaviside": _heaviside,
}

ELEMENTWISE: Table = {name: partial(apply, getattr(np, name), kernel) for name, kernel in KERNELS.items()}

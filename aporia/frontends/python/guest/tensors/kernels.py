"""The operations on single elements that both frameworks have, by the names that most of them share."""

import math

from ..lifting.libraries.numpy.elementwise import KERNELS as NUMPY
from ..lifting.ufuncs import operation, renamed, same
from .writer import Kernel

KERNELS: dict[str, Kernel] = {
    **same("add", "sub", "mul", "div", "neg", "abs", "sqrt", "cbrt", "exp", "exp2", "expm1", "log2", "log10", "log1p"),
    **same("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    **same("erf", "erfc", "erfinv", "lgamma", "digamma", "floor", "ceil", "trunc", "hypot", "copysign"),
    **renamed(log="ln", maximum="max", minimum="min", isfinite="finite"),
    **{"lt": NUMPY["less"], "le": NUMPY["less_equal"], "gt": NUMPY["greater"], "ge": NUMPY["greater_equal"]},
    **{"eq": NUMPY["equal"], "ne": NUMPY["not_equal"], "round": NUMPY["rint"], "bitwise_not": NUMPY["invert"]},
    **{name: NUMPY[name] for name in ("fmod", "remainder", "fmax", "fmin", "isnan", "isinf", "signbit", "reciprocal")},
    **{
        f"{family}_{name}": NUMPY[f"{family}_{name}"]
        for family in ("logical", "bitwise")
        for name in ("and", "or", "xor")
    },
    "logical_not": NUMPY["logical_not"],
    "floor_divide": NUMPY["floor_divide"],
    "rsqrt": lambda m, x: m.op("div", 1.0, m.op("sqrt", x)),
    "sigmoid": lambda m, x: m.op("div", 1.0, m.op("add", 1.0, m.op("exp", m.op("neg", x)))),
    "i0": operation("besseli", 0.0),
    "i1": operation("besseli", 1.0),
    "i0e": operation("besselie", 0.0),
    "i1e": operation("besselie", 1.0),
    "erfcx": operation("erfcx"),
    "ndtri": lambda m, x: m.op("mul", math.sqrt(2), m.op("erfinv", m.op("sub", m.op("mul", 2.0, x), 1.0))),
}
# These take several steps, which a framework makes in single precision for a tensor in half precision.
COMPOUND = frozenset({"rsqrt", "sigmoid", "ndtri", "floor_divide"})
# These may be given integers. A float holds each result unless the product is huge.
FOR_INTEGERS = frozenset(
    {"add", "sub", "rsub", "mul", "neg", "abs", "sign", "maximum", "minimum", "remainder", "fmod", "floor_divide"}
    | {"floor", "ceil", "trunc", "round", "clamp", "clamp_min", "clamp_max", "where"}
)

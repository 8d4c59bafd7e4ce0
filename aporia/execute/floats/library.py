"""The functions that IEEE 754 does not round correctly, as the C library and NumPy compute them.

Under f32 each is computed in f64 and rounded, so the back ends differ less there than their libraries do.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from aporia.execute.executor import Floats
from aporia.ir.operators import OPERATORS

_NUMPY: dict[str, Callable[..., Any]] = {
    # `np.power` takes short cuts that depend on the shape of its arguments.
    "pow": np.float_power,
    "hypot": np.hypot,
    "atan2": np.arctan2,
    "cbrt": np.cbrt,
    "exp": np.exp,
    "expm1": np.expm1,
    "ln": np.log,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
}
LIBRARY = (*_NUMPY, "erf", "erfc", "gamma", "lgamma")

# How far any back end may be from the exact value, in units in the last place of f64: twice the worst that
# the tests measure, or more. `lgamma` may be off by as many units of 1, as it crosses zero.
ERROR_ULPS = dict.fromkeys(LIBRARY, 8) | {"erfc": 16, "gamma": 32, "lgamma": 32}

_C_NAMES = {"ln": "log", "gamma": "tgamma", "mod": "fmod"}
_C = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


@cache
def c_function(operator: str, single: bool = False) -> Callable[..., float]:
    """The C library's function. Unlike those of `math`, it never raises."""
    kind = ctypes.c_float if single else ctypes.c_double
    function = _C[_C_NAMES.get(operator, operator) + "f" * single]
    function.restype = kind
    function.argtypes = [kind] * OPERATORS[operator].arity
    return function


def numpy_function(operator: str) -> Callable[..., Any]:
    """Takes and gives f64 arrays. Where NumPy has no such function, the C library's stands in."""
    return _NUMPY.get(operator) or lane_by_lane(c_function(operator))


def numpy_scalar_function(operator: str) -> Callable[..., float]:
    """Gives for one number the bits that `numpy_function` gives for many."""
    return _NUMPY.get(operator) or c_function(operator)


def lane_by_lane(function: Callable[..., float]) -> Callable[..., Floats]:
    def mapped(*operands: Floats) -> Floats:
        values = map(function, *(operand.tolist() for operand in operands))
        return np.fromiter(values, operands[0].dtype, len(operands[0]))

    return mapped

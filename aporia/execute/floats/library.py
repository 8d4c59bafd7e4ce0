"""The functions that IEEE 754 does not round correctly, as the C library and NumPy compute them.

In a narrower format each is computed in f64 and rounded, so the back ends differ less there than their libraries do.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from aporia.execute.executor import Floats
from aporia.ir.operators import LIBRARY, OPERATORS

_C = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)


@cache
def c_function(operator: str, single: bool = False) -> Callable[..., float]:
    """The C library's function. Unlike those of `math`, it never raises."""
    name = LIBRARY[operator].c if operator in LIBRARY else "fmod" if operator == "mod" else operator
    kind = ctypes.c_float if single else ctypes.c_double
    function = _C[name + "f" * single]
    function.restype = kind
    function.argtypes = [kind] * OPERATORS[operator].arity
    return function


@cache
def numpy_function(operator: str) -> Callable[..., Any]:
    """Takes and gives f64 arrays. Where NumPy has no such function, the C library's stands in."""
    return getattr(np, LIBRARY[operator].numpy, None) or lane_by_lane(c_function(operator))


def numpy_scalar_function(operator: str) -> Callable[..., float]:
    """Gives for one number the bits that `numpy_function` gives for many."""
    return getattr(np, LIBRARY[operator].numpy, None) or c_function(operator)


def lane_by_lane(function: Callable[..., float]) -> Callable[..., Floats]:
    def mapped(*operands: Floats) -> Floats:
        values = map(function, *(operand.tolist() for operand in operands))
        return np.fromiter(values, operands[0].dtype, len(operands[0]))

    return mapped

"""The functions that IEEE 754 does not round correctly, as the C library, NumPy and SciPy compute them.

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
# `yv` takes a step for each order, seconds in all, and cannot be interrupted.
_LARGEST_ORDER = 100_000


@cache
def c_function(operator: str, single: bool = False) -> Callable[..., float]:
    """The C library's function, or SciPy's where that has none. Unlike those of `math`, it never raises."""
    if operator in LIBRARY and LIBRARY[operator].scipy:
        return numpy_function(operator)
    name = LIBRARY[operator].c if operator in LIBRARY else "fmod" if operator == "mod" else operator
    kind = ctypes.c_float if single else ctypes.c_double
    function = _C[name + "f" * single]
    function.restype = kind
    function.argtypes = [kind] * OPERATORS[operator].arity
    return function


@cache
def numpy_function(operator: str) -> Callable[..., Any]:
    """Takes and gives f64 arrays. Where NumPy has no such function, the C library's stands in."""
    if LIBRARY[operator].scipy:
        return _scipy_function(LIBRARY[operator].scipy)
    return getattr(np, LIBRARY[operator].numpy, None) or lane_by_lane(c_function(operator))


def numpy_scalar_function(operator: str) -> Callable[..., float]:
    """Gives for one number the bits that `numpy_function` gives for many."""
    return getattr(np, LIBRARY[operator].numpy, None) or c_function(operator)


def _scipy_function(name: str) -> Callable[..., Any]:
    def compute(*operands: Any) -> Any:
        import scipy.special  # slow to load, so only a model that calls it does

        if name == "yv":
            operands = (np.where(np.abs(operands[0]) > _LARGEST_ORDER, np.nan, operands[0]), operands[1])
        values = np.asarray(getattr(scipy.special, name)(*operands))
        return (np.where(values.imag == 0, values.real, np.nan) if values.dtype.kind == "c" else values * 1.0)[()]

    return compute


def lane_by_lane(function: Callable[..., float]) -> Callable[..., Floats]:
    def mapped(*operands: Floats) -> Floats:
        values = map(function, *(operand.tolist() for operand in operands))
        return np.fromiter(values, operands[0].dtype, len(operands[0]))

    return mapped

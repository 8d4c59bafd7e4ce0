"""How each operation is computed on single floats. They are NumPy scalars, whose arithmetic never raises.

The functions that IEEE 754 does not round correctly come from the C library, NumPy or SciPy. In a narrower format each
is computed in f64 and rounded, so the back ends differ less there than their libraries do.
"""

import ctypes
import importlib
import math
import operator
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from aporia.execute.executor import Floats
from aporia.ir.facts import LARGEST_ORDER, Library
from aporia.ir.operators import LIBRARY, OPERATORS

_C = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
Table = dict[str, Callable[..., Any]]


@cache
def c_function(operator: str, single: bool = False) -> Callable[..., float]:
    """The C library's function, or SciPy's where that has none. Unlike those of `math`, it never raises."""
    if operator in LIBRARY and LIBRARY[operator].needs_python:
        return numpy_function(operator)
    name = LIBRARY[operator].c if operator in LIBRARY else "fmod" if operator == "mod" else operator
    kind = ctypes.c_float if single else ctypes.c_double
    function = _C[f"{name}f" if single else name]
    function.restype = kind
    function.argtypes = [kind] * OPERATORS[operator].arity
    return function


@cache
def numpy_function(operator: str) -> Callable[..., Any]:
    """Takes and gives f64 arrays. Where NumPy has no such function, the C library's stands in."""
    if LIBRARY[operator].of_complex:
        return _complex_part(LIBRARY[operator])
    if LIBRARY[operator].scipy:
        return _scipy_function(LIBRARY[operator])
    return getattr(np, LIBRARY[operator].numpy, None) or lane_by_lane(c_function(operator))


def numpy_scalar_function(operator: str) -> Callable[..., float]:
    """Gives for one number the bits that `numpy_function` gives for many."""
    return getattr(np, LIBRARY[operator].numpy, None) or c_function(operator)


def _scipy_function(library: Library) -> Callable[..., Any]:
    def compute(*operands: Any) -> Any:
        import scipy.special  # slow to load, so only a model that calls it does

        orders = _orders(library, operands)
        if library.scipy == "expn":  # SciPy would warn, and do the same
            orders = [np.trunc(orders[0])]
        values = np.asarray(getattr(scipy.special, library.scipy)(*orders, *operands[library.limited :]))
        return (np.where(values.imag == 0, values.real, np.nan) if values.dtype.kind == "c" else values * 1.0)[()]

    return compute


def _complex_part(library: Library) -> Callable[..., Any]:
    module, _, name = library.of_complex.rpartition(".")

    def compute(*operands: Any) -> Any:
        z = np.empty(np.shape(operands[-1]), np.complex128)
        z.real, z.imag = operands[-2:]  # `x + 1j * y` would lose the sign of a zero, and make NaN of an infinity
        values = getattr(importlib.import_module(module), name)(*_orders(library, operands), z)
        return np.array(getattr(values, library.part))[()]

    return compute


def _orders(library: Library, operands: tuple[Any, ...]) -> list[Any]:
    return [np.where(np.abs(each) > LARGEST_ORDER, np.nan, each) for each in operands[: library.limited]]


def lane_by_lane(function: Callable[..., float]) -> Callable[..., Floats]:
    def mapped(*operands: Floats) -> Floats:
        values = map(function, *(operand.tolist() for operand in operands))
        return np.fromiter(values, operands[0].dtype, len(operands[0]))

    return mapped


@cache
def number_table(kind: type[np.floating[Any]], library: Callable[[str], Callable[..., float]] = c_function) -> Table:
    zero, nan, tiny = kind(0), kind(math.nan), np.finfo(kind).tiny
    remainder = c_function("mod")

    def rounded(function: Callable[..., float]) -> Callable[..., Any]:
        if kind is np.float64:
            return lambda *operands: kind(function(*operands))
        return lambda *operands: kind(function(*map(float, operands)))

    def mod(a: Any, b: Any) -> Any:
        value = kind(remainder(a, b))
        return value + abs(b) if value < 0 else value

    def near(a: Any, b: Any, tolerance: Any) -> Any:
        return math.isfinite(a) and math.isfinite(b) and abs(a - b) <= tolerance * max(abs(a), abs(b))

    table: Table = {
        **{name: rounded(library(name)) for name in LIBRARY},
        **{name: rounded(c_function(name)) for name in ("floor", "ceil", "round", "trunc")},
        **{name: rounded(facts.rounds_to.round) for name, facts in OPERATORS.items() if facts.rounds_to},
        "add": operator.add,
        "sub": operator.sub,
        "mul": operator.mul,
        "div": operator.truediv,
        "mod": mod,
        "neg": operator.neg,
        "fma": rounded(c_function("fma", kind is np.float32)),
        "abs": abs,
        # Processors disagree on the sign of a NaN.
        "copysign": lambda a, b: kind(math.copysign(a, b if b == b else 1)),
        "sign": lambda x: kind(1) if x > 0 else kind(-1) if x < 0 else x + zero,
        # Processors disagree on which of two zeros is smaller. Adding zero makes it +0 everywhere.
        "min": lambda a, b: a + zero if a <= b else b + zero if b < a else nan,
        "max": lambda a, b: a + zero if a >= b else b + zero if b > a else nan,
        "sqrt": lambda x: kind(math.sqrt(x)) if x >= 0 else nan,
        "finite": math.isfinite,
        "lt": operator.lt,
        "le": operator.le,
        "gt": operator.gt,
        "ge": operator.ge,
        "eq": operator.eq,
        "ne": lambda a, b: a < b or a > b,
        "near": near,
        "and": lambda a, b: a and b,
        "or": lambda a, b: a or b,
        "not": operator.not_,
        "select": lambda condition, a, b: a if condition else b,
        "unrounded": lambda x: x,
        "inexact": lambda x, share: x,
        "flush": lambda x: x * zero if abs(x) < tiny else x,
    }
    return table | {"fused": table["fma"], "fusable": table["mul"]}


def followed_by(first: Callable[..., Any], second: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda *operands: second(first(*operands))

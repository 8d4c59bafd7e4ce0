"""How each operation is computed on NumPy arrays, one lane for each point."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aporia.execute.arrays import stored
from aporia.execute.floats.numbers import c_function, lane_by_lane, numpy_function
from aporia.ir.operators import LIBRARY, OPERATORS

Lanes = NDArray[Any]


@cache
def lane_table(kind: type[np.floating[Any]]) -> dict[str, Callable[..., Lanes]]:
    # NumPy takes an array without axes sooner than a scalar.
    zero, tiny = np.zeros((), kind), np.finfo(kind).tiny
    under_half = np.array(np.nextafter(kind(0.5), kind(0)))

    def rounded(function: Callable[..., Lanes]) -> Callable[..., Lanes]:
        if kind is np.float64:
            return function
        return lambda *operands: function(*[operand.astype(np.float64) for operand in operands]).astype(kind)

    def mod(a: Lanes, b: Lanes) -> Lanes:
        value = np.fmod(a, b)
        return np.where(value < zero, value + np.abs(b), value)

    def near(a: Lanes, b: Lanes, tolerance: Lanes) -> Lanes:
        size = np.maximum(np.abs(a), np.abs(b))
        close: Lanes = np.isfinite(size) & (np.abs(a - b) <= tolerance * size)
        return close

    table: dict[str, Callable[..., Any]] = {
        **{name: rounded(numpy_function(name)) for name in LIBRARY},
        **{name: rounded(partial(stored, format=op.rounds_to)) for name, op in OPERATORS.items() if op.rounds_to},
        "copysign": lambda a, b: np.copysign(a, np.where(np.isnan(b), zero, b)),
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "div": np.divide,
        "mod": mod,
        "neg": np.negative,
        "fma": lane_by_lane(c_function("fma", kind is np.float32)),
        "abs": np.abs,
        "sign": np.sign,
        "floor": np.floor,
        "ceil": np.ceil,
        "round": lambda x: np.trunc(x + np.copysign(under_half, x)),
        "trunc": np.trunc,
        "min": lambda a, b: np.minimum(a, b) + zero,
        "max": lambda a, b: np.maximum(a, b) + zero,
        "sqrt": np.sqrt,
        "finite": np.isfinite,
        "lt": np.less,
        "le": np.less_equal,
        "gt": np.greater,
        "ge": np.greater_equal,
        "eq": np.equal,
        "ne": lambda a, b: (a < b) | (a > b),
        "near": near,
        "and": np.logical_and,
        "or": np.logical_or,
        "not": np.logical_not,
        "select": np.where,
        "unrounded": lambda x: x,
        "inexact": lambda x, share: x,
        "flush": lambda x: np.where(np.abs(x) < tiny, x * zero, x),
    }
    return table | {"fused": table["fma"], "fusable": table["mul"]}


def pass_counts(count: Lanes, cap: int) -> NDArray[np.int64]:
    counts: NDArray[np.int64] = np.minimum(np.fmax(count, 0), cap, dtype=np.float64).astype(np.int64)
    return counts

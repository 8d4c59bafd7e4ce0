"""How each operation is computed on single floats. They are NumPy scalars, whose arithmetic never raises."""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from aporia.execute.floats.library import c_function
from aporia.ir.operators import LIBRARY, OPERATORS

Table = dict[str, Callable[..., Any]]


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

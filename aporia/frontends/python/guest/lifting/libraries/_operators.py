"""Python's operators for a twin object, as NumPy's arrays have them."""

from typing import TypeVar

import numpy as np

from ..values import Value

Kind = TypeVar("Kind", bound=type)

_ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.true_divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_COMPARISONS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}
_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}


def with_operators(kind: Kind) -> Kind:
    """The class has `_operated(ufunc, a, b)`, and for `+=` and its like, `_assign(result)`."""
    for name, ufunc in (_ARITHMETIC | _COMPARISONS).items():
        setattr(kind, f"__{name}__", _forward(ufunc))
    for name, ufunc in _ARITHMETIC.items():
        setattr(kind, f"__r{name}__", _reflected(ufunc))
        setattr(kind, f"__i{name}__", _in_place(ufunc))
    for name, function in _UNARY.items():
        setattr(kind, f"__{name}__", _unary(function))
    return kind


def _forward(ufunc: Value) -> Value:
    return lambda self, other: self._operated(ufunc, self, other)


def _reflected(ufunc: Value) -> Value:
    return lambda self, other: self._operated(ufunc, other, self)


def _in_place(ufunc: Value) -> Value:
    def operate(self: Value, other: Value) -> Value:
        self._assign(self._operated(ufunc, self, other))
        return self

    return operate


def _unary(ufunc: Value) -> Value:
    return lambda self: ufunc(self)

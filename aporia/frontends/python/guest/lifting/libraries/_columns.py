"""What the twins of pandas' and xarray's columns share: a row of numbers, whose labels are the same throughout."""

import numpy as np

from ..registry import refuse
from ..values import TwinObject, Value
from ._operators import with_operators

# NumPy hands these to the method of the same name.
_BY_METHOD = {np.clip: "clip", np.round: "round", np.around: "round", np.any: "any", np.all: "all"}
_REDUCING = {np.sum: "sum", np.mean: "mean", np.max: "max", np.amax: "max", np.min: "min", np.amin: "min"}
# These take a column for its array, and give an array.
_ON_ARRAYS = (
    *(np.where, np.select, np.interp, np.isclose, np.shape, np.size, np.ndim, np.atleast_1d, np.nan_to_num),
    *(np.stack, np.column_stack, np.vstack, np.concatenate, np.broadcast_arrays, np.searchsorted, np.dot),
)


@with_operators
class Column(TwinObject):
    """Its methods are followed, never run. `labels` are the library's own, or None for a selection by a mask."""

    is_array_like = True
    # These give a column for a column in one library, and an array in the other.
    _LIKE_FUNCTIONS: tuple[Value, ...] = (np.zeros_like, np.ones_like, np.full_like, np.empty_like)

    def __init__(self, values: Value, labels: Value, is_shared: bool = False) -> None:
        self._values = np.asarray(values)
        self._labels = labels
        self._is_shared = is_shared  # with a table or an array, which a write may or may not reach

    @property
    def values(self) -> Value:
        return np.broadcast_to(self._values, self._values.shape)  # a view that cannot be written to

    @property
    def shape(self) -> Value:
        return self._values.shape

    @property
    def ndim(self) -> Value:
        return self._values.ndim

    @property
    def size(self) -> Value:
        return self._values.size

    @property
    def dtype(self) -> Value:
        return self._values.dtype

    def to_numpy(self) -> Value:
        return self.values

    def copy(self, deep: bool = True) -> Value:
        if not deep:
            refuse("it makes a shallow copy of a column")
        return self._like(np.array(self._values))

    def astype(self, dtype: Value) -> Value:
        return self._like(self._values.astype(dtype))

    def round(self, decimals: int = 0) -> Value:
        return self._like(np.round(self._values, decimals))

    def isnull(self) -> Value:
        return self._like(np.isnan(self._values))

    def notnull(self) -> Value:
        return self._like(~np.isnan(self._values))

    def fillna(self, value: Value) -> Value:
        return self._like(np.where(np.isnan(self._values), self._aligned(value), self._values))

    def where(self, cond: Value, other: Value = np.nan) -> Value:
        if callable(cond) or callable(other):
            refuse("it gives `where` a function")
        return self._like(np.where(self._aligned(cond), self._values, self._aligned(other)))

    def any(self) -> Value:
        return self._reduced(np.any(self._values))

    def all(self) -> Value:
        return self._reduced(np.all(self._values))

    def sum(self) -> Value:
        return self._reduced(np.sum(self._with_nan_as(0)))

    def mean(self) -> Value:
        with np.errstate(all="ignore"):
            return self._reduced(np.sum(self._with_nan_as(0)) / np.sum(~np.isnan(self._values)))

    def max(self) -> Value:
        return self._reduced(np.where(np.all(np.isnan(self._values)), np.nan, np.max(self._with_nan_as(-np.inf)))[()])

    def min(self) -> Value:
        return self._reduced(np.where(np.all(np.isnan(self._values)), np.nan, np.min(self._with_nan_as(np.inf)))[()])

    def _with_nan_as(self, number: float) -> Value:
        """Reductions pass over NaN."""
        return np.where(np.isnan(self._values), number, self._values)

    def _reduced(self, number: Value) -> Value:
        return number

    def _like(self, values: Value) -> Value:
        return self._twin(values, self._labels)

    def _twin(self, values: Value, labels: Value) -> Value:
        raise NotImplementedError

    def _aligned(self, other: Value) -> Value:
        """The numbers of another operand, row by row."""
        raise NotImplementedError

    def _operated(self, ufunc: Value, a: Value, b: Value) -> Value:
        with np.errstate(all="ignore"):
            return ufunc(a, b)

    def _assign(self, result: Value) -> None:
        self._check_unshared()
        if result.dtype != self.dtype:
            refuse("it changes the type of a column in place")
        self._values[...] = result._values

    def _check_unshared(self) -> None:
        if self._is_shared:
            refuse("it changes a column that shares its numbers with a table or an array")

    def __array_ufunc__(self, ufunc: Value, method: str, *operands: Value, **options: Value) -> Value:
        if options or len(operands) != ufunc.nin:
            refuse("it gives options to a ufunc of a column")
        result = ufunc(*[self._aligned(each) for each in operands])
        if (ufunc is np.floor_divide or ufunc is np.remainder) and result.dtype.kind != "f":
            refuse("it divides a column of integers")
        return self._like(result)

    def __array_function__(self, function: Value, kinds: Value, arguments: Value, options: Value) -> Value:
        first, *rest = arguments
        if first is self and (function in _BY_METHOD or function in _REDUCING) and not options:
            return getattr(self, (_BY_METHOD | _REDUCING)[function])(*rest)
        if function not in _ON_ARRAYS and function not in self._LIKE_FUNCTIONS:
            refuse(f"it calls numpy.{function.__name__} on a column")
        return function(*map(_arrays_of, arguments), **{name: _arrays_of(each) for name, each in options.items()})

    def __array__(self) -> Value:
        return self.values if self._labels is not None else self._values

    def __len__(self) -> int:
        return len(self._values)


def _arrays_of(argument: Value) -> Value:
    if type(argument) in (list, tuple):
        return [_arrays_of(each) for each in argument]
    return np.asarray(argument) if hasattr(argument, "to_numpy") else argument

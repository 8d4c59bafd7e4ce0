"""pandas, for code that works row by row. All the columns that meet must have the same index."""

import inspect
from functools import partial

import numpy as np
import pandas as pd

from ..instructions import NotLifted
from ..kinds import is_number
from ..machine import Machine
from ..objects import stand_ins
from ..registry import Library, Run, always, refuse, twin
from ..values import Array, TwinObject, Value
from ._columns import Column


class Series(Column):
    def sample(self) -> Value:
        return pd.Series(np.ones(1, self._values.kind) if isinstance(self._values, Array) else self._values)

    @property
    def index(self) -> Value:
        if self._labels is None:
            refuse("it reads the index of a selection that depends on the inputs")
        return self._labels

    @property
    def loc(self) -> "_ByMask":
        return _ByMask(self)

    @property
    def iloc(self) -> "_ByPosition":
        return _ByPosition(self)

    @property
    def empty(self) -> Value:
        return self._values.size == 0

    def abs(self) -> Value:
        return self._like(np.abs(self._values))

    def var(self, *, ddof: int = 1) -> Value:
        if self.dtype.kind == "f" and self.dtype.itemsize < 8:
            refuse("it takes the variance of a column of narrow floats")
        freedom = np.sum(~np.isnan(self._values)) - ddof
        with np.errstate(all="ignore"):
            squares = np.where(np.isnan(self._values), 0.0, (self.mean() - self._values) ** 2)
            return np.where(freedom > 0, np.sum(squares) / freedom, np.nan)[()]

    def std(self, *, ddof: int = 1) -> Value:
        return np.sqrt(self.var(ddof=ddof))

    def pow(self, other: Value) -> Value:
        return self**other

    def isna(self) -> Value:
        return self.isnull()

    def notna(self) -> Value:
        return self.notnull()

    def mask(self, cond: Value, other: Value = np.nan) -> Value:
        return self.where(~cond, other)

    def between(self, left: Value, right: Value) -> Value:
        return (self >= left) & (self <= right)

    def clip(self, lower: Value = None, upper: Value = None) -> Value:
        """A limit that is NaN is none, and limits that are numbers are put in order."""
        if lower is not None and upper is not None and np.ndim(lower) == np.ndim(upper) == 0 and upper < lower:
            lower, upper = upper, lower
        clipped = self if lower is None else self.mask(self < lower, lower)
        return clipped.copy() if upper is None else clipped.mask(clipped > upper, upper)

    def apply(self, func: Value) -> Value:
        if isinstance(func, np.ufunc):
            return func(self)
        return self._like(np.array([func(each) for each in self._values.tolist()]))

    def map(self, func: Value) -> Value:
        if not callable(func):
            refuse("it maps a column by a table")
        return self.apply(func)

    def rename(self, index: Value = None) -> Value:
        if not (index is None or isinstance(index, str)):
            refuse("it renames the rows of a column")
        return self.copy()

    def _twin(self, values: Value, labels: Value) -> Value:
        return Series(values, labels)

    def _aligned(self, other: Value) -> Value:
        return _aligned(other, self._labels)

    def __getitem__(self, key: Value) -> Value:
        if isinstance(key, int) and self.index.equals(pd.RangeIndex(len(self))) and 0 <= key < len(self):
            return self._values[key]
        return Series(self._values[_mask_of(key, self._labels)], None)

    def __setitem__(self, key: Value, value: Value) -> None:
        self._check_unshared()
        _write(self._values, _mask_of(key, self._labels), value, self._labels)

    def __iter__(self) -> Value:
        return iter(self._values.tolist())

    def __bool__(self) -> bool:
        raise ValueError("The truth value of a Series is ambiguous")

    def __float__(self) -> float:
        refuse("it takes a column for one number")
        return 0.0


class DataFrame(TwinObject):
    def __init__(self, index: Value) -> None:
        self.index = index
        self._columns: dict[Value, Value] = {}

    def sample(self) -> Value:
        return pd.DataFrame({name: stand_ins(values)[0] for name, values in self._columns.items()}, self.index)

    @property
    def columns(self) -> Value:
        return pd.Index(list(self._columns))

    @property
    def loc(self) -> "_ByMask":
        return _ByMask(self)

    def copy(self) -> Value:
        return self[list(self._columns)]

    def assign(self, **columns: Value) -> Value:
        table = self.copy()
        for name, values in columns.items():
            table[name] = values(table) if callable(values) else values
        return table

    def get(self, key: Value, default: Value = None) -> Value:
        return self[key] if key in self._columns else default

    def __getitem__(self, key: Value) -> Value:
        if isinstance(key, list):
            return _table({name: self[name] for name in key}, self.index)
        if not isinstance(key, str):
            refuse("it chooses rows of a table")
        return Series(self._columns[key], self.index, True)

    def __setitem__(self, key: Value, values: Value) -> None:
        if not isinstance(key, (str, int)):
            refuse("it assigns to several columns or rows of a table")
        if not (self._columns or len(self.index)):  # an empty table takes the rows of its first column
            self.index = _series(values).index
        self._columns[key] = _filled(_aligned(values, self.index), self.index)

    def __getattr__(self, name: str) -> Value:
        if hasattr(pd.DataFrame, name):
            refuse(f"it reads `{name}` of a table")
        return self[name]

    def __contains__(self, name: Value) -> bool:
        return name in self._columns

    def __iter__(self) -> Value:
        return iter(list(self._columns))

    def __len__(self) -> int:
        return len(self.index)

    def __bool__(self) -> bool:
        raise ValueError("The truth value of a DataFrame is ambiguous")


class _ByMask(TwinObject):
    def __init__(self, owner: Value) -> None:
        self._owner = owner

    def sample(self) -> Value:
        return self._owner.sample().loc

    def __getitem__(self, key: Value) -> Value:
        if isinstance(self._owner, pd.Series):
            return self._owner[key]
        rows, name = self._rows_and_column(key)
        return self._owner[name] if rows is None else self._owner[name][rows]

    def __setitem__(self, key: Value, value: Value) -> None:
        if isinstance(self._owner, pd.Series):
            self._owner[key] = value
            return
        table, (rows, name) = self._owner, self._rows_and_column(key)
        if rows is None:
            refuse("it assigns to all the rows of a table by `loc`")
        values = np.array(table._columns[name]) if name in table else np.full(len(table), np.nan)
        _write(values, _mask_of(rows, table.index), value, table.index)
        table._columns[name] = values

    def _rows_and_column(self, key: Value) -> Value:
        """The rows are None for all."""
        if not (isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], str)):
            refuse("it uses `loc` with something other than a mask and a column")
        return None if isinstance(key[0], slice) and key[0] == slice(None) else key[0], key[1]


class _ByPosition(TwinObject):
    def __init__(self, owner: Series) -> None:
        self._owner = owner

    def sample(self) -> Value:
        return self._owner.sample().iloc

    def __getitem__(self, key: Value) -> Value:
        if not isinstance(key, int):
            refuse("it uses `iloc` with something other than one position")
        return self._owner._values[key]


def _aligned(other: Value, index: Value) -> Value:
    """Two selections by masks that differ are refused where their arrays meet."""
    if isinstance(other, pd.Series):
        if not (other._labels is None if index is None else index.equals(other._labels)):
            refuse("it combines columns whose indexes differ")
        return other._values
    if hasattr(other, "to_numpy") or hasattr(other, "units") or hasattr(other, "unit") or np.ndim(other) > 1:
        refuse("it combines a column with a table or a quantity")
    if np.ndim(other) == 1 and index is not None and len(other) != len(index):
        refuse("it combines a column with an array of another length")
    return other


def _mask_of(key: Value, index: Value) -> Value:
    if isinstance(key, slice) and key == slice(None):
        return np.ones(len(index), bool)
    if not (isinstance(key, (pd.Series, np.ndarray)) and key.dtype == bool):
        refuse("it chooses rows by something other than a mask")
    return _aligned(key, index)


def _write(values: Value, mask: Value, new: Value, index: Value) -> None:
    if isinstance(new, pd.Series):
        new = new._values if new._labels is None else _aligned(new, index)[mask]
    if not np.can_cast(np.asarray(new).dtype, values.dtype):
        refuse("it writes into a column what its type cannot hold")
    values[mask] = new


def _filled(values: Value, index: Value) -> Value:
    return np.array(np.broadcast_to(values, len(index)))


def _table(data: Value = None, index: Value = None) -> DataFrame:
    """`pandas.DataFrame`."""
    data = {} if data is None else data
    if not isinstance(data, dict):
        refuse("it makes a table of something other than a dict")
    if index is None:
        indexes = [each.index for each in data.values() if isinstance(each, pd.Series)]
        indexes += [pd.RangeIndex(len(each)) for each in data.values() if np.ndim(each)]
        if data and not indexes:
            raise ValueError("If using all scalar values, you must pass an index")
        index = indexes[0] if data else pd.RangeIndex(0)
    table = DataFrame(pd.Index(index))
    for name, values in data.items():
        table[name] = values
    return table


def _series(data: Value, index: Value = None, dtype: Value = None, name: Value = None) -> Series:
    """`pandas.Series`."""
    if data is None and dtype is float:
        data = np.nan
    if data is None or isinstance(data, dict):
        refuse("it makes a column of a dict, or of nothing")
    if index is None:
        index = data.index if isinstance(data, pd.Series) else pd.RangeIndex(np.size(data))
    index = pd.Index(index)
    values = _filled(_aligned(data, index), index)
    return Series(values if dtype is None else values.astype(dtype), index, isinstance(data, (np.ndarray, pd.Series)))


def _making(kind: type, make: Run, m: Machine, data: Value = None, *arguments: Value, **options: Value) -> Value:
    """One that is empty or holds one number is there to be filled, so it gets a twin though it is fixed."""
    is_blank = (data is None and "columns" not in options) or is_number(data) or (isinstance(data, dict) and not data)
    if not is_blank and m.heap.is_fixed([data, arguments, options]):
        return m.compute(kind, data, *arguments, **options)
    if len(arguments) > 1 or options.keys() - inspect.signature(make).parameters.keys():
        raise NotLifted(f"it calls pandas.{kind.__name__} with arguments that are not lifted")
    return m.call(make, data, *arguments, **options)


def _is_missing(thing: Value) -> Value:
    return np.isnan(thing)


def _is_present(thing: Value) -> Value:
    return np.logical_not(np.isnan(thing))


def _adopt(m: Machine, value: Value) -> Value:
    if type(value) is pd.DataFrame:
        return m.call(_table, {name: _adopt(m, value[name]) for name in value}, value.index)
    if type(value) is not pd.Series:
        return None
    if not (isinstance(value.dtype, np.dtype) and value.dtype.kind in "fib"):
        raise NotLifted(f"it computes with a column of {value.dtype}")
    return m.call(Series, value.to_numpy(copy=True), value.index, True)


def _open(m: Machine, value: Value) -> Value:
    return value._values if isinstance(value, Series) else value._columns if isinstance(value, DataFrame) else None


LIBRARY = Library(
    {
        "pandas": {
            "Series": always(partial(_making, pd.Series, _series), "return pandas.Series(v).to_numpy()"),
            "DataFrame": always(
                partial(_making, pd.DataFrame, _table), "return pandas.DataFrame({'p': v, 'q': y}).q.to_numpy()"
            ),
            **dict.fromkeys(("isna", "isnull"), twin(_is_missing, "return pandas.isna(x), pandas.isna(v)")),
            **dict.fromkeys(("notna", "notnull"), twin(_is_present, "return pandas.notna(x), pandas.notna(v)")),
        }
    },
    pure=r"pandas\.(core\.indexes\.|.*\.(Range)?Index\b).*",
    impure=r"\.(_?set|rename)\w*$",
    constants=(pd.Index,),
    adopt=_adopt,
    open=_open,
)

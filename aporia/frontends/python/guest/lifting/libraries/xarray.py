"""xarray, for code that works element by element on arrays of one axis with no coordinates."""

import numpy as np
import xarray as xr

from ..instructions import NotLifted
from ..machine import Machine
from ..objects import stand_ins
from ..registry import Library, always, refuse, twin
from ..values import TwinObject, Value
from ._columns import Column


class DataArray(Column):
    """Its labels are the names of its axes."""

    def __init__(self, values: Value, labels: Value, is_shared: bool = False) -> None:
        super().__init__(values, labels, is_shared)
        if self._values.ndim != len(labels):
            refuse("it combines a DataArray with an array of more axes")

    def sample(self) -> Value:
        return xr.DataArray(stand_ins(self._values)[0], dims=self._labels)

    @property
    def dims(self) -> Value:
        return self._labels

    @property
    def data(self) -> Value:
        return self._values

    @property
    def values(self) -> Value:
        return self._values

    @property
    def attrs(self) -> "_Attributes":
        return _Attributes()

    def clip(self, min: Value = None, max: Value = None) -> Value:
        return self._like(np.clip(self._values, self._aligned(min), self._aligned(max)))

    def item(self) -> Value:
        return self._values.item()

    def assign_attrs(self, *tables: Value, **attributes: Value) -> Value:
        return DataArray(self._values, self._labels)

    def rename(self, name: Value) -> Value:
        if not isinstance(name, str):
            refuse("it renames the axes of a DataArray")
        return DataArray(self._values, self._labels)

    def _reduced(self, number: Value) -> Value:
        return DataArray(number, ())

    def _twin(self, values: Value, labels: Value) -> Value:
        return DataArray(values, labels)

    def _aligned(self, other: Value) -> Value:
        if isinstance(other, xr.DataArray):
            if other.dims and (other.dims != self._labels or other.shape != self.shape):
                refuse("it combines DataArrays with different axes")
            return other._values
        if hasattr(other, "to_numpy") or hasattr(other, "units") or hasattr(other, "unit"):
            refuse("it combines a DataArray with a table or a quantity")
        return other

    def __array_ufunc__(self, ufunc: Value, method: str, *operands: Value, **options: Value) -> Value:
        return Column.__array_ufunc__(_with_axes(operands), ufunc, method, *operands, **options)

    def __getitem__(self, key: Value) -> Value:
        if not isinstance(key, int):
            refuse("it chooses from a DataArray by something other than one position")
        return DataArray(self._values[key], (), True)

    def __setitem__(self, key: Value, value: Value) -> None:
        self._check_unshared()
        if np.ndim(value) or not (isinstance(key, xr.DataArray) and key.dtype == bool):
            refuse("it writes into a DataArray something other than one number under a mask")
        self._values[self._aligned(key)] = self._aligned(value)

    def __bool__(self) -> bool:
        return bool(self._values)

    def __float__(self) -> float:
        return float(self._values)


class _Attributes(TwinObject):
    """They change no number, so they may be written. What they hold after arithmetic depends on xarray's options."""

    def sample(self) -> Value:
        return {}

    def __setitem__(self, name: Value, value: Value) -> None:
        pass

    def update(self, *tables: Value, **attributes: Value) -> None:
        pass

    def __getitem__(self, name: Value) -> Value:
        refuse("it reads the attributes of a DataArray")

    def __len__(self) -> Value:
        refuse("it reads the attributes of a DataArray")

    def __contains__(self, name: Value) -> Value:
        refuse("it reads the attributes of a DataArray")


class Dataset(TwinObject):
    def __init__(self, variables: Value) -> None:
        self._variables: dict[Value, Value] = {}
        for name, values in variables.items():
            self[name] = values

    def sample(self) -> Value:
        return xr.Dataset({name: stand_ins(each)[0] for name, each in self._variables.items()})

    def assign(self, **variables: Value) -> Value:
        return Dataset(
            self._variables | {name: each(self) if callable(each) else each for name, each in variables.items()}
        )

    def __getitem__(self, name: Value) -> Value:
        if not isinstance(name, str):
            refuse("it chooses from a Dataset by something other than a name")
        return DataArray(self._variables[name]._values, self._variables[name].dims, True)

    def __setitem__(self, name: Value, values: Value) -> None:
        if isinstance(values, tuple) and len(values) == 2:
            values = _array(values[1], dims=values[0])
        values = values if isinstance(values, xr.DataArray) else _array(values, dims=())
        if any(each.dims and values.dims and each.shape != values.shape for each in self._variables.values()):
            refuse("it makes a Dataset of arrays of several lengths")
        self._variables[name] = values

    def __getattr__(self, name: str) -> Value:
        if name not in self._variables or hasattr(xr.Dataset, name):
            refuse(f"it reads `{name}` of a Dataset")
        return self[name]

    def __contains__(self, name: Value) -> bool:
        return name in self._variables

    def __bool__(self) -> bool:
        return bool(self._variables)


def _with_axes(operands: Value) -> Value:
    """The DataArray among them whose axes the result has."""
    arrays = [each for each in operands if isinstance(each, xr.DataArray)]
    return next((each for each in arrays if each.dims), arrays[0])


def _array(data: Value, *, dims: Value = None, name: Value = None, attrs: Value = None) -> DataArray:
    """`xarray.DataArray`."""
    if hasattr(data, "to_numpy") or hasattr(data, "units") or np.ndim(data) > 1:
        refuse("it makes a DataArray of a table or a quantity")
    if dims is None:
        dims = ("dim_0",) * np.ndim(data)
    return DataArray(data, (dims,) if isinstance(dims, str) else tuple(dims))


def _dataset(data_vars: Value) -> Dataset:
    return Dataset(data_vars)


def _where(cond: Value, x: Value, y: Value) -> Value:
    if not any(isinstance(each, xr.DataArray) for each in (cond, x, y)):
        return np.where(cond, x, y)
    first = _with_axes((cond, x, y))
    return first._like(np.where(first._aligned(cond), first._aligned(x), first._aligned(y)))


def _full_like(other: Value, fill_value: Value) -> Value:
    return other._like(np.full_like(other._values, fill_value))


def _zeros_like(other: Value) -> Value:
    return _full_like(other, 0)


def _ones_like(other: Value) -> Value:
    return _full_like(other, 1)


def _broadcast(m: Machine, *arrays: Value) -> Value:
    """MetPy calls it even with nothing to broadcast."""
    if not m.heap.is_fixed(arrays):
        raise NotLifted("it calls xarray.broadcast")
    return m.compute(xr.broadcast, *arrays)


def _adopt(m: Machine, value: Value) -> Value:
    if type(value) is not xr.DataArray:
        return None
    if value.coords or value.ndim > 1 or type(value.data) is not np.ndarray:
        raise NotLifted("it computes with a DataArray that has coordinates, several axes or a unit")
    return m.call(DataArray, np.array(value.data), value.dims, True)


def _open(m: Machine, value: Value) -> Value:
    return value._values if isinstance(value, DataArray) else value._variables if isinstance(value, Dataset) else None


_COLUMN = "xarray.DataArray(v)"

LIBRARY = Library(
    {
        "xarray": {
            "DataArray": twin(_array, f"return {_COLUMN}.values"),
            "Dataset": twin(_dataset, "return xarray.Dataset({'p': ('row', v)}).p.values"),
            "where": twin(_where, f"return xarray.where({_COLUMN} > 0, x, {_COLUMN}).values"),
            "broadcast": always(_broadcast, "return x, len(xarray.broadcast())"),
            "full_like": twin(_full_like, f"return xarray.full_like({_COLUMN}, y).values"),
            "zeros_like": twin(_zeros_like, f"return (xarray.zeros_like({_COLUMN}) + x).values"),
            "ones_like": twin(_ones_like, f"return (xarray.ones_like({_COLUMN}) + x).values"),
        }
    },
    adopt=_adopt,
    open=_open,
)

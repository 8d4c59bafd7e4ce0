"""The number formats on NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aporia.execute.executor import Floats
from aporia.ir.formats import F64, Format


def float_type(format: Format) -> Any:
    return np.dtype(format.carrier).type


def filled(shape: int | tuple[int, ...], value: Any, kind: Any = np.float64) -> NDArray[Any]:
    """`np.full` in a third of the time, which counts in the small batches of a search."""
    values = np.empty(shape, kind)
    values.fill(value)
    return values


def without_nan(values: Floats, nan: float = 0.0) -> Floats:
    """`np.nan_to_num` in a quarter of the time. So an infinity becomes the largest float."""
    return np.where(np.isnan(values), nan, np.minimum(np.maximum(values, -F64.largest), F64.largest))


def distinct(values: NDArray[Any], axis: int | None = None) -> NDArray[Any]:
    """`np.unique`. Asked for the values alone, that imports `numpy.ma`, which takes 10 ms."""
    return np.unique(values, return_counts=True, axis=axis)[0]


def quantile(values: Sequence[float] | Floats, share: float) -> float:
    """`np.quantile`, which would import `numpy.ma` too."""
    ordered = np.sort(values)
    return float(np.interp(share * (len(ordered) - 1), np.arange(len(ordered)), ordered))


def stored(values: Floats, format: Format) -> Floats:
    """`Format.round` of each value, still as f64."""
    if format is F64:
        return values
    with np.errstate(all="ignore"):
        if not format.is_emulated:
            return values.astype(format.carrier).astype(np.float64)
        gaps = spacings(np.fmin(np.abs(values), format.largest), format)
        nearest = np.rint(values / gaps) * gaps
        return np.where(np.abs(nearest) > format.largest, nearest * np.inf, nearest)


def spacings(values: Floats, format: Format) -> Floats:
    """`Format.spacing` of each value."""
    gaps: Floats = np.maximum(np.spacing(np.abs(values)) * 2.0 ** (F64.bits - format.bits), format.smallest)
    return gaps

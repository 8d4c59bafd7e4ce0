"""A model's results at many points, as arrays. Nothing is judged."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from aporia.errors import SettingsError
from aporia.execute.arrays import stored
from aporia.execute.executor import Floats
from aporia.execute.floats.batch import BatchExecutor
from aporia.ir.elements import arrays_among, read_element
from aporia.ir.formats import FORMATS
from aporia.ir.model import Assume, Model


def tabulate(model: Model, given: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    """The first axis is the point. An array is there whole, and under the name of each element."""
    points = stored(_points(model, given), FORMATS[model.precision])
    everywhere = replace(model, body=tuple(each for each in model.body if not isinstance(each, Assume)))
    values = BatchExecutor(everywhere).execute(points).results
    names, layouts = [result.name for result in model.results], arrays_among(model.results)
    arrays = {name: values[:, places].reshape(-1, *shape) for name, (shape, places) in layouts.items()}
    return dict(zip(names, values.T.copy(), strict=True)) | arrays


def _points(model: Model, given: Mapping[str, ArrayLike]) -> Floats:
    names = [spec.name for spec in model.inputs] + [output.name for output in model.outputs]
    arrays, columns = arrays_among((*model.inputs, *model.outputs)), dict[str, Floats]()
    for name, value in given.items():
        try:
            numbers = np.asarray(value, float)
        except (TypeError, ValueError):
            raise SettingsError(f"the value of {name} must be a number or a sequence of numbers") from None
        if name in arrays:
            shape, places = arrays[name]
            if numbers.shape not in ((), shape) and numbers.shape[1:] != shape:
                raise SettingsError(f"{name} has the shape {list(shape)}, and its value {list(numbers.shape)}")
            rows = numbers.reshape(-1, len(places)) if numbers.ndim else np.full((1, len(places)), numbers)
            columns |= {names[place]: column for place, column in zip(places, rows.T, strict=True)}
            continue
        element = read_element(name)
        spelt = element.name if element else name
        if spelt not in names:
            raise SettingsError(f"{model.name} has no input {name!r}")
        if numbers.ndim > 1:
            raise SettingsError(f"{name} is a single number, and its value has the shape {list(numbers.shape)}")
        columns[spelt] = numbers.reshape(-1)
    if missing := [name for name in names if name not in columns]:
        raise SettingsError(f"no value is given for {missing[0]}")
    lengths = {len(column) for column in columns.values()} - {1}
    if len(lengths) > 1:
        raise SettingsError(f"the sequences differ in length: {' and '.join(map(str, sorted(lengths)))}")
    count = lengths.pop() if lengths else 1
    return np.array([np.broadcast_to(columns[name], count) for name in names]).reshape(len(names), count).T

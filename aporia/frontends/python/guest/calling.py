"""Calls the real function, one point at a time or on whole arrays."""

import contextlib
import itertools
import math
import numbers
import reprlib
import sys
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any

from .abandoning import Endless, abandoning
from .failure import Failure, describe, frames
from .lifting.sealing import Site, numbers_in
from .lifting.sources import arranged
from .preparing import Preparer
from .quantities import converter, is_quantity, magnitude_of
from .results import for_outputs, leaves, units_of, with_parts
from .sealed_calls import Recorder
from .subjects import Subject

# A model may have so many outputs. Of more results than that, a scan looks at the first few.
MOST_RESULTS, _FIRST_RESULTS = 1_000, 16

Row = Sequence[float]
Outcome = dict[str, Any]  # `names` and `values`; or `raised`, `exception` and `frames`; or `endless`


class Caller:
    """`call` holds `inputs` and `precision` as lifting takes them, their `preparation`, the `units` of the declared
    outputs, and `outputs`: the names of the numbers wanted, or None for all.

    With `vectorised`, each input is an array with a row for each point. With `exact`, each value is followed by
    what its rounding to a float left out. With `seconds`, a call of Python code is abandoned after that long. With
    `gradient_of`, the numbers are those of the framework's gradient, as `tensors.Run` says. If the call
    `is_guessed`, a result of another shape only shows that the point is outside the function's domain.
    """

    def __init__(self, called: Subject, home: Subject, arguments: Mapping[str, Any], call: Mapping[str, Any]) -> None:
        """The arguments are written in the names of `home`, which is another subject only for a reference."""
        self._function = called.function
        self._call = call
        self._preparer = Preparer(home, arguments, call["preparation"])

    def outcomes(self, rows: Sequence[Row]) -> list[Outcome]:
        # A NaN is a finding, and not a warning for each point. What the user's own filters make an error does raise.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", append=True)
            return self._at_all(rows) if self._call.get("vectorised") else [self._at(row) for row in rows]

    def _at(self, row: Row) -> Outcome:
        return self._with_sealed_calls(row) if self._call.get("sealed") else self.plainly_at(row)

    def _with_sealed_calls(self, row: Row) -> Outcome:
        """Its values are followed by a 1, and by the numbers that its compiled calls have returned."""
        sealed = self._call["sealed"]
        recorder = Recorder(sealed["functions"])
        with recorder.recording():
            outcome = self.plainly_at(row)
        if "values" not in outcome:
            return outcome
        if failed := next((each for each in recorder.made if each.fault), None):
            with Recorder(sealed["functions"], spoils=True).recording():
                is_used = repr(self.plainly_at(row)) != repr(outcome)
            if is_used:
                frame = {"function": "", "place": failed.place(sealed["slots"])}
                return {"raised": failed.fault, "exception": "NoSolution", "frames": [frame]}
        supplied = [0.0] * sealed["supplied"]
        for at, (site, position, _) in enumerate(sealed["slots"]):
            numbers = numbers_in(recorder.value_at(Site(*site)))
            supplied[at] = float(numbers[position]) if position < len(numbers) else 0.0
        return outcome | {"values": [*outcome["values"], 1.0, *supplied]}

    def plainly_at(self, row: Row) -> Outcome:
        values = values_at(row, self._call)
        try:
            with _abandoned_after(self._call.get("seconds"), self._call.get("watched")):
                returned = self._called_with(values)
        except Endless:
            return {"endless": True}
        except Exception as error:
            return _raised(error)
        if isinstance(returned, _Gradient):
            return self._outcome(returned)
        return self._outcome(leaves(returned, is_column=self._call["preparation"]["is_column"]))

    def _at_all(self, rows: Sequence[Row]) -> list[Outcome]:
        numpy, points = _numpy(), [values_at(row, self._call) for row in rows]
        try:
            returned = self._called_with({name: numpy.array([point[name] for point in points]) for name in points[0]})
        except Exception as error:
            if len(rows) == 1:
                return [_raised(error)]
        else:
            is_one = len(self._call["outputs"]) == 1 and not isinstance(returned, (tuple, Mapping))
            columns = self._chosen(leaves(returned, 0 if is_one else 1))
            for name, column in columns.items():
                if (size := numpy.size(column)) != len(rows):
                    raise Failure(
                        f"returned an array of size {size} for {name}, not one for each of {len(rows)} points"
                    )
            flat = [numpy.ravel(column) for column in columns.values()]
            return [self._outcome(dict(zip(columns, row, strict=True))) for row in zip(*flat, strict=True)]
        # One point spoils the whole call, so halves are tried until it stands alone.
        half = len(rows) // 2
        return self._at_all(rows[:half]) + self._at_all(rows[half:])

    def _called_with(self, values: Mapping[str, Any]) -> Any:
        if self._call.get("gradient_of"):
            from . import tensors

            run = tensors.Run(self._function, self._preparer, self._call)
            return _Gradient(tensors.gradient_at(self._call["preparation"]["framework"], run, values))
        positional, keywords = arranged(self._function, self._preparer.arguments(values))
        return self._function(*positional, **keywords)

    def _chosen(self, found: dict[str, Any]) -> dict[str, Any]:
        found = with_parts(found, self._call["outputs"] or (), self._call["complex_results"])
        if self._call.get("is_guessed") and len(found) > MOST_RESULTS:
            found = dict(itertools.islice(found.items(), _FIRST_RESULTS))
        if (outputs := self._call["outputs"]) is None:
            return {name: leaf for name, leaf in found.items() if is_number(without_unit(leaf))}
        return dict(zip(outputs, for_outputs(found, list(outputs)), strict=True))

    def _without_result(self, misfit: Failure) -> Outcome:
        """Guessed ranges may reach past the function's domain. On any others, this raises the `misfit`."""
        if not self._call.get("is_guessed"):
            raise misfit
        return {"raised": f"it {misfit}", "exception": "NoResult", "frames": []}

    def _outcome(self, found: dict[str, Any]) -> Outcome:
        try:
            values, chosen = [], self._chosen(found)
        except Failure as misfit:
            return self._without_result(misfit)
        units = units_of(list(chosen), self._call["units"]) if any(map(is_quantity, chosen.values())) else {}
        for name, leaf in chosen.items():
            number = converter(leaf, units[name], name)(magnitude_of(leaf)) if is_quantity(leaf) else leaf
            if not is_number(number):
                problem = Failure(f"returned {reprlib.repr(leaf)} for {name}, which is not a number")
                return self._without_result(problem)
            if getattr(number, "imag", 0) != 0 and number == number:
                return {"raised": f"{name} is a complex number", "exception": "complex", "frames": []}
            real = getattr(number, "real", number)
            values.append(rounded := _to_float(real))
            if self._call.get("exact"):
                values.append(_remainder(real, rounded))
        unopened = [name for name, leaf in found.items() if name not in chosen and may_hold_floats(leaf)]
        return {"names": list(chosen), "values": values, "unopened": unopened}


def values_at(row: Row, call: Mapping[str, Any]) -> dict[str, Any]:
    """The plain value of each input."""
    values, rest = {}, iter(row)
    narrow = {"f32": "float32", "f16": "float16"}.get(call["precision"])
    real = getattr(_numpy(), narrow) if narrow else float

    def take(shape: Sequence[int], kind: Any, container: Any) -> Any:
        if kind is complex and not shape:
            return complex(next(rest), next(rest))
        return container([take(shape[1:], kind, container) for _ in range(shape[0])]) if shape else kind(next(rest))

    for spec in call["inputs"]:
        container = {"list": list, "tuple": tuple}.get(spec["container"]) or (spec["shape"] and _numpy().array)
        kind = complex if spec["complex"] else int if spec["whole"] else real
        values[spec["name"]] = take(spec["shape"], kind, container)
    return values


def may_hold_floats(leaf: Any) -> bool:
    """Of what is neither a number nor a container that `leaves` opens, such as a set, a generator or an object."""
    if isinstance(leaf, (str, bytes, Enum)) or callable(leaf) or is_number(leaf):
        return False
    fields = [*getattr(leaf, "__dict__", ()), *getattr(leaf, "__slots__", ())]
    parts = (getattr(leaf, name, None) for name in fields)
    return isinstance(leaf, Iterable) or any(isinstance(part, float) or hasattr(part, "dtype") for part in parts)


def _raised(error: Exception) -> Outcome:
    return {"raised": describe(error), "exception": type(error).__name__, "frames": frames(error)}


def without_unit(leaf: Any) -> Any:
    return magnitude_of(leaf) if is_quantity(leaf) else leaf


def is_number(value: Any) -> bool:
    kind = getattr(getattr(value, "dtype", None), "kind", "O")
    return isinstance(value, (numbers.Number, Decimal)) or kind in "biufc" or hasattr(value, "_mpf_")


def _to_float(number: Any) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _remainder(number: Any, rounded: float) -> float:
    if not math.isfinite(rounded):
        return 0.0
    return float(Fraction(number) - Fraction(rounded) if isinstance(number, (Decimal, Fraction)) else number - rounded)


def _numpy() -> Any:
    try:
        return __import__("numpy")
    except ImportError:
        raise Failure(f"needs NumPy for its arguments, and {sys.executable} has none") from None


class _Gradient(dict[str, float]):
    """Its numbers, which have their names already."""


def _abandoned_after(seconds: float | None, file: str | None) -> contextlib.AbstractContextManager[None]:
    """With a `file`, only its code is abandoned: a library may be importing or compiling something."""
    if seconds is None:
        return contextlib.nullcontext()
    deadline = time.monotonic() + seconds
    return abandoning(lambda code: file in (None, code.co_filename), lambda _: time.monotonic() <= deadline)

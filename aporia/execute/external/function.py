"""Calls a Python function, one point at a time or on whole arrays."""

import importlib
import inspect
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from numbers import Real
from pathlib import PurePath
from typing import Any

import numpy as np

from aporia.execute.executor import Checkpoint, Floats
from aporia.execute.external.answers import Answer, Names, ProgramFailed, Row, miscount, shortened


class FunctionSimulator:
    def __init__(self, function: Callable[..., Any], names: Names, vectorised: bool) -> None:
        self._function = function
        self._names = names
        self._vectorised = vectorised

    def evaluate(self, rows: Sequence[Row], checkpoint: Checkpoint) -> list[Answer]:
        # A NaN or an overflow is reported as a finding, not as a warning for each point.
        with np.errstate(all="ignore"):
            if self._vectorised:
                return self._at_all(rows, checkpoint)
            return [self._at(row, checkpoint) for row in rows]

    def close(self) -> None:
        pass

    def _at(self, row: Row, checkpoint: Checkpoint) -> Answer:
        checkpoint()
        call = self._bind(row)
        try:
            returned = call()
        except Exception as error:
            return Answer(raised=describe(error))
        return self._answers(returned, 1)[0]

    def _at_all(self, rows: Sequence[Row], checkpoint: Checkpoint) -> list[Answer]:
        checkpoint()
        call = self._bind([np.array(column) for column in zip(*rows, strict=True)])
        try:
            returned = call()
        except Exception as error:
            if len(rows) == 1:
                return [Answer(raised=describe(error))]
        else:
            return self._answers(returned, len(rows))
        # One point spoils the whole call, so halves are tried until it stands alone.
        half = len(rows) // 2
        return self._at_all(rows[:half], checkpoint) + self._at_all(rows[half:], checkpoint)

    @cached_property
    def _by_name(self) -> bool:
        return _takes_names(self._function, self._names.inputs)

    def _bind(self, arguments: Sequence[Any]) -> Callable[[], Any]:
        if self._by_name:
            return partial(self._function, **dict(zip(self._names.inputs, arguments, strict=True)))
        return partial(self._function, *arguments)

    def _answers(self, returned: Any, count: int) -> list[Answer]:
        outputs = self._names.outputs
        table = np.stack([_column(*pair, count) for pair in zip(self._by_output(returned), outputs, strict=True)], 1)
        is_complex = ((table.imag != 0) & ~np.isnan(table)).tolist()
        return [
            Answer(raised=f"{outputs[marks.index(True)]} is a complex number") if any(marks) else Answer(tuple(values))
            for values, marks in zip(table.real.tolist(), is_complex, strict=True)
        ]

    def _by_output(self, returned: Any) -> Sequence[Any]:
        outputs = self._names.outputs
        if isinstance(returned, Mapping):
            if missing := [name for name in outputs if name not in returned]:
                raise ProgramFailed(f"the function returned a dict without {', '.join(missing)}")
            return [returned[name] for name in outputs]
        is_sequence = isinstance(returned, list) or (isinstance(returned, np.ndarray) and returned.ndim > 0)
        if not (isinstance(returned, tuple) or (is_sequence and (len(outputs) > 1 or not self._vectorised))):
            returned = [returned]
        if len(returned) != len(outputs):
            raise ProgramFailed(f"the function returned {miscount(len(returned), outputs)}")
        return list(returned)


def describe(error: BaseException, caller: str = __file__) -> str:
    """What was raised, and at which line of the file that was called: its own line says more than a library's."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename not in (caller, importlib.__file__) and not frame.filename.startswith("<")
    ]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" ({PurePath(own[-1].filename).name}:{own[-1].lineno})" if own else ""
    return shortened(f"{type(error).__name__}: {error}".removesuffix(": ")) + place


def _column(value: Any, name: str, count: int) -> Floats:
    """One output at `count` points. Complex, if the function made it so."""
    try:
        # A Fraction or an integer past 64 bits is a number that NumPy does not know as one.
        column = np.asarray(float(value) if isinstance(value, Real) else value)
    except OverflowError:
        column = np.asarray(np.inf if value > 0 else -np.inf)
    except (ValueError, TypeError):
        column = np.asarray(None)
    if column.dtype.kind not in "biufc":
        raise ProgramFailed(f"the function returned {shortened(repr(value))} for {name}, which is not a number")
    if column.size != count:
        wanted = f"one for each of {count} points" if count > 1 else "one"
        raise ProgramFailed(f"the function returned an array of size {column.size} for {name}, not {wanted}")
    return column.reshape(count).astype(complex if column.dtype.kind == "c" else float)


def _takes_names(function: Callable[..., Any], inputs: Sequence[str]) -> bool:
    """False for a function that takes no names at all, such as a ufunc: it gets the inputs in declared order."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return False
    is_positional = any(each.kind is each.POSITIONAL_ONLY for each in signature.parameters.values())
    try:
        signature.bind(*inputs) if is_positional else signature.bind(**dict.fromkeys(inputs))
    except TypeError as error:
        # Left to the first call, this would be a `raised` finding over the whole domain.
        raise ProgramFailed(f"the function does not take the model's inputs ({', '.join(inputs)}): {error}") from None
    return not is_positional

"""The machine, complete: it sends each node to its meaning, and turns a returned value into results."""

import ast
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NoReturn

from . import calls
from .arrays import as_array
from .complexes import from_parts, parts_of
from .expressions import EXPRESSIONS
from .fields import fields_of
from .instructions import NotLifted
from .kinds import is_array, is_complex, is_number
from .machine import Machine, Raised
from .overriding import opened
from .statements import STATEMENTS
from .values import STALE, Array, Choice, Filtered, InUnit, Scalar, Symbolic, Value, from_ndarray, np


class Evaluator(Machine):
    latest_raised: Raised | None = None  # of those that the user's code did not raise on purpose
    is_column = False  # an array of one row in the result is one number
    returns_complex = False  # a real number in the result stands for a complex one

    def rethrow(self, raised: Raised) -> NoReturn:
        is_librarys_own = bool(self.library_call()) and self.is_caught(raised.exception)
        if not (raised.deliberate or is_librarys_own):
            self.latest_raised = raised
        super().rethrow(raised)

    def evaluate(self, node: ast.expr) -> Value:
        value = self._run(EXPRESSIONS, node)
        if value is STALE:
            with self.at(node):
                self.heap.check(value)
        if isinstance(value, float | int):
            self.written[id(value)] = value, self.frame, node
        return self.heap.own(value)

    def execute(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._run(STATEMENTS, statement)

    def call(self, function: Value, /, *arguments: object, **keywords: object) -> Value:
        if isinstance(function, Choice):
            return self.each(lambda option: self.call(option, *arguments, **keywords), function)
        return calls.call(self, function, arguments, keywords)

    def results(self, value: Value) -> list[tuple[str, Scalar | InUnit]]:
        """Each number in a returned value, named by its path."""
        return list(self._numbers_in(value, "result", False)) or list(self._numbers_in(value, "result", True))

    def _numbers_in(self, value: Value, name: str, is_deep: bool) -> Iterator[tuple[str, Scalar | InUnit]]:
        value = opened(self, self.heap.own(value))
        self.heap.check(value)
        if isinstance(value, Choice) and all(map(_is_numeric, options := [each for _, each in value.options])):
            value = self.each(self._as_complex, value) if any(map(_holds_complex, options)) else value
        if isinstance(value, Choice):
            value = self._one_shape(value)
        if isinstance(value, Filtered) or (isinstance(value, Array) and value.mask is not None):
            raise NotLifted("the length of its result depends on the inputs")
        if is_complex(value) or (is_number(value) and self.returns_complex):
            real, imag = parts_of(self, value)
            yield from ((f"{name}.real", real.value), (f"{name}.imag", imag.value))
        elif is_number(value):
            yield name, value
        elif isinstance(value, InUnit):
            yield from (
                (own, InUnit(number, value.sample)) for own, number in self._numbers_in(value.magnitude, name, is_deep)
            )
        elif is_array(value):
            array = as_array(self, value) if isinstance(value, Array) else from_ndarray(value)
            positions = [""] if self.is_column and array.shape == (1,) else array.positions()
            for position, element in zip(positions, array.elements(), strict=True):
                yield from self._numbers_in(element, _indexed(name, position) if position else name, is_deep)
        elif isinstance(value, tuple | list):
            for at, item in enumerate(value):
                yield from self._numbers_in(item, _indexed(name, str(at)), is_deep)
        elif isinstance(value, dict):
            for key, item in value.items():
                yield from self._numbers_in(item, f"{name}[{key!r}]", is_deep)
        elif not isinstance(value, Symbolic):
            for field in fields_of(value, name, is_deep):
                yield from self._numbers_in(getattr(value, field), f"{name}.{field}", is_deep)

    def _as_complex(self, value: Value) -> Value:
        """A result that is complex on some paths is so on all."""
        return as_array(self, value, np.complex128) if is_array(value) else from_parts(parts_of(self, value), complex)

    def _one_shape(self, choice: Choice) -> Value:
        """The option that is judged. A run that returns another ends there."""
        choice = Choice([(flag, opened(self, option)) for flag, option in choice.options])
        numeric = [option for _, option in choice.options if _holds_numbers(option)]
        if not numeric:
            return None
        for flag, option in choice.options:
            is_taken = partial(self.both, flag)
            if not _holds_numbers(option):
                self.stop_if(is_taken, "NoResult", "it returns no number")
            elif option is not numeric[0]:
                self.refuse_if(is_taken, "the shape of its result depends on the inputs")
        return numeric[0]

    def _run(self, meanings: dict[type, Value], node: ast.AST) -> Value:
        frame = self.frames[-1]
        outer, frame.node = frame.node, node
        try:
            self.spend(1)
            if type(node) not in meanings:
                raise NotLifted(f"it has a kind of statement or expression that is not lifted ({type(node).__name__})")
            return meanings[type(node)](self, node)
        except NotLifted as refusal:
            if not refusal.place and frame.called and frame.called not in refusal.reason:
                refusal.reason = f"it calls {frame.called}, where {refusal.reason}"
                refusal.args = (refusal.reason,)
            origin = self.origin()
            if origin and not refusal.place:
                refusal.place = origin.place
            raise
        finally:
            frame.node = outer


def _is_numeric(value: object) -> bool:
    return is_number(value) or is_complex(value) or is_array(value)


def _holds_complex(value: Value) -> bool:
    if is_array(value):
        return (value.kind if isinstance(value, Array) else value.dtype.type) is np.complex128
    return is_complex(value)


def _holds_numbers(value: object) -> bool:
    is_opened = not isinstance(value, Symbolic) and bool(fields_of(value, "result"))
    return _is_numeric(value) or isinstance(value, tuple | list | dict | InUnit) or is_opened


def _indexed(name: str, position: str) -> str:
    is_numbered = name.endswith("]") and name[-2].isdigit()
    return f"{name[:-1]}, {position}]" if is_numbered else f"{name}[{position}]"

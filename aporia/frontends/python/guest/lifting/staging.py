"""What goes on around the call that is lifted: its arguments are made, and its result is read."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import FunctionType
from typing import NamedTuple

from .calls import frame_for
from .dropping import note_named
from .evaluator import Evaluator
from .instructions import NotLifted
from .overriding import opened
from .registry import is_library, package_of
from .sources import arranged, source_of
from .values import Choice, InUnit, Keywords, Value

Call = Callable[..., Value]


class Staging(NamedTuple):
    # The arguments by name, from the inputs' plain values. It is given the machine's `call`, and `Heap.find`.
    arguments: Callable[[Mapping[str, Value], Call, Callable[[Value], Value]], Keywords]
    # Plain numbers in place of the results that are `InUnit`. It is given the machine's `call`.
    converted: Callable[[Mapping[str, Value], Call], Mapping[str, Value]] = lambda results, call: results
    is_column: bool = False  # an array of one row in the result is one number
    returns_complex: bool = False  # the contract says that every number in the result is complex
    intercept: Call | None = None  # as `Machine` has it


def staged_results(m: Evaluator, function: Value, values: Keywords, staging: Staging) -> list[tuple[str, int]]:
    """The name and register of each number that it returns."""
    inner = inspect.unwrap(function.func if hasattr(function, "func") else function)
    m.has_complex |= staging.returns_complex
    m.returns_complex, m.intercept = staging.returns_complex, staging.intercept
    with _at_definition(m, inner):
        positional, keywords = arranged(function, staging.arguments(values, m.call, m.heap.find))
    for argument in (*positional, *keywords.values()):
        note_named(m, argument)
    m.subject_package = package_of(getattr(inner, "__globals__", {}))
    m.subject = getattr(inner, "__code__", None)
    # What a library's decorator does is blamed on the function that it stands on.
    is_wrapped = isinstance(function, FunctionType) and function is not inner and is_library(function.__globals__)
    with _at_definition(m, inner) if is_wrapped else contextlib.nullcontext():
        value = m.call(function, *positional, **keywords)
    m.is_column = staging.is_column

    def converted(value: Value) -> Value:
        return dict(staging.converted(dict(m.results(value)), m.call))

    with _at_definition(m, inner), m.moved(m.return_origin(None)):
        # Quantities in several units become one result only once they are converted.
        value = m.each(partial(opened, m), value)
        if isinstance(value, Choice) and all(isinstance(option, InUnit) for _, option in value.options):
            results = m.each(converted, value)
        else:
            results = converted(value)
        if isinstance(results, Choice):
            raise NotLifted("the shape of its result depends on the inputs")
        return [(name, m.number(number).register) for name, number in results.items()]


@contextlib.contextmanager
def _at_definition(m: Evaluator, function: object) -> Iterator[None]:
    """What is called meanwhile is called from the function's first line."""
    if not (isinstance(function, FunctionType) and source_of(function)):
        yield
        return
    frame = frame_for(m, function)
    m.sources[frame.source.file] = frame.source
    m.subject_frame = m.subject_frame or frame
    m.frames.append(frame)
    try:
        yield
    finally:
        m.frames.pop()

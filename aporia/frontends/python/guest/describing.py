"""What Aporia needs to know of a function before it writes its contract."""

import inspect
import linecache
import math
import sys
import typing
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .lifting.sources import signature_of


def describe_function(function: Callable[..., Any], is_method: bool = False) -> dict[str, Any]:
    inner = innermost(function)
    code = getattr(inner, "__code__", None)
    try:
        parameters = [_parameter(each, inner) for each in signature_of(function).parameters.values()]
    except (TypeError, ValueError):
        parameters = None  # such as a ufunc, which takes its arguments in order
    if is_method and parameters:  # its object is made for it, so no input goes there by its position
        parameters = [*parameters[1:], parameters[0] | {"kind": "keyword_only", "required": False}]
    file = code.co_filename if code else ""
    return {
        "module": getattr(inner, "__module__", None) or "",
        "name": getattr(inner, "__qualname__", None) or getattr(inner, "__name__", type(inner).__name__),
        "file": file,
        "line": code.co_firstlineno if code else 0,  # of its first decorator
        "text": "".join(linecache.getlines(file, inner.__globals__)) if code else "",
        "parameters": parameters,
        "has_ranges": _has_ranges(parameters or []),
    }


def _has_ranges(parameters: list[dict[str, Any]]) -> bool:
    """Whether annotations give a range to some parameter, and to each that needs one."""
    ranged = [each for each in parameters if math.isfinite(each["lo"]) and math.isfinite(each["hi"])]
    return bool(ranged) and all(each in ranged for each in parameters if each["required"])


def innermost(function: Callable[..., Any]) -> Any:
    """The function as it was written, without its decorators. For a class, that is its own `__init__`."""
    while isinstance(function, partial):
        function = function.func
    constructor = vars(function).get("__init__") if isinstance(function, type) else None
    if inspect.isfunction(constructor) and constructor.__code__.co_filename != "<string>":  # as a dataclass's is
        function = constructor
    return inspect.unwrap(getattr(function, "__func__", function))


def annotation_of(parameter: inspect.Parameter, function: Callable[..., Any]) -> Any:
    annotation = parameter.annotation
    if isinstance(annotation, str):
        try:
            annotation = eval(annotation, dict(innermost(function).__globals__))
        except Exception:  # a name that only a type checker imports
            annotation = None
    return getattr(annotation, "__value__", annotation)  # of a `type` statement


def alternatives_in(annotation: Any) -> list[Any]:
    """The types that an annotation allows, without `Annotated` and None."""
    pending, found = [annotation], []
    while pending:
        annotation = pending.pop(0)
        origin = typing.get_origin(annotation)
        if origin is typing.Annotated:
            pending.append(typing.get_args(annotation)[0])
        elif origin is typing.Union or type(annotation).__name__ == "UnionType":
            pending += typing.get_args(annotation)
        elif not any(annotation is each for each in (None, type(None), inspect.Parameter.empty)):
            found.append(annotation)
    return found


def code_for(kind: type, home: dict[str, Any]) -> str:
    """An expression for a class, in a module's names."""
    module, named = sys.modules.get(kind.__module__), list(home.items())
    if own := next((name for name, value in named if value is kind), None):
        return own
    if kind.__module__ == home.get("__name__"):
        return kind.__qualname__
    if alias := next((name for name, value in named if module and value is module), None):
        return f"{alias}.{kind.__qualname__}"
    return f"__import__({kind.__module__!r}, fromlist='_').{kind.__qualname__}"


def _parameter(parameter: inspect.Parameter, function: Any) -> dict[str, Any]:
    annotation = annotation_of(parameter, function)
    kind, *marks = typing.get_args(annotation) if typing.get_origin(annotation) is typing.Annotated else [annotation]
    default = parameter.default
    is_field = type(default).__name__ == "FieldInfo"  # pydantic's `x: float = Field(ge=0)`
    lo, hi = -math.inf, math.inf
    for mark in _constraints([*marks, *[default] * is_field]):
        lo = max(lo, _bound(mark, "ge", "gt", math.inf))
        hi = min(hi, _bound(mark, "le", "lt", -math.inf))
    is_many = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return {
        "name": parameter.name,
        "kind": parameter.kind.name.lower(),
        "required": (default is parameter.empty or is_field) and not is_many,
        "default": float(default) if type(default) in (int, float) and abs(default) <= sys.float_info.max else None,
        "has_whole_default": type(default) is int,
        "whole": kind is int,
        "lo": lo,
        "hi": hi,
    }


def _constraints(marks: list[Any]) -> Iterator[Any]:
    for mark in marks:
        if type(mark).__name__ == "FieldInfo":
            yield from _constraints(mark.metadata)
        elif getattr(mark, "__is_annotated_types_grouped_metadata__", False):
            yield from _constraints(list(mark))
        else:
            yield mark


def _bound(mark: Any, closed: str, strict: str, inward: float) -> float:
    if isinstance(bound := getattr(mark, closed, None), (int, float)):
        return float(bound)
    if isinstance(bound := getattr(mark, strict, None), (int, float)):
        return math.nextafter(bound, inward)
    return -inward

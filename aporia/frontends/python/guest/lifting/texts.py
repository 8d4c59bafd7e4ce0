"""Formatting. The text is never known, but whether making it raises is: Python tries it on stand-ins."""

import dataclasses
import inspect
import math
import operator
import re
import string
from collections import OrderedDict
from collections.abc import Callable
from functools import partial

from .instructions import NotLifted
from .iterators import items
from .kinds import ITEMS, VALUES, is_whole_type, name_of, viewed_dict
from .machine import Machine
from .objects import described, python_method, stand_ins
from .sources import source_of
from .values import Array, Choice, Filtered, Number, Text, TwinObject, Value, np

_SHOWING = ("__format__", "__str__", "__repr__")


def rehearse(m: Machine, function: Callable[..., Value], *values: object) -> None:
    """Raises what `function(*values)` raises. It must do nothing with them but turn them into text."""
    samples = [_samples(m, value) for value in values]
    usual = [each[0] for each in samples]

    def failure_with(position: int, sample: object) -> Exception | None:
        try:
            function(*usual[:position], sample, *usual[position + 1 :])
        except Exception as exception:
            return exception
        return None

    failures = [failure_with(at, sample) for at, each in enumerate(samples) for sample in each]
    if len(set(map(type, failures))) > 1 or isinstance(failures[0], AttributeError):
        raise NotLifted("whether it can format a value depends on the inputs")
    if failures[0]:
        m.throw(failures[0])
    for at, value in enumerate(values):
        if isinstance(value, Choice | Array) and failure_with(at, _not_finite(usual[at], samples[at])):
            raise NotLifted("whether it can format a value depends on the inputs")
        if isinstance(value, Number) and not all(map(is_whole_type, value.types)):
            for special, test in ((math.nan, m.is_nan), (math.inf, m.is_infinite)):
                if failure := failure_with(at, special):
                    m.throw_if(partial(test, value), failure)


def _not_finite(usual: object, samples: list[Value]) -> Value:
    """A sample that is NaN, if one can be."""
    floats = [each for each in samples if isinstance(each, float) or getattr(each, "dtype", None) == "float64"]
    return floats[0] * math.nan if floats else usual


def _samples(m: Machine, value: object) -> list[Value]:
    """Real objects that between them format in each way that the value may."""
    if m.heap.is_fixed(value) and not isinstance(value, Array | list | tuple | dict):
        return [value]
    if isinstance(value, Number):
        # No character has a negative code.
        return [*stand_ins(value), *[-1 for kind in value.types if is_whole_type(kind)]]
    if isinstance(value, Choice):
        return [sample for _, option in value.options for sample in _samples(m, option)]
    if isinstance(value, Array) and value.mask is not None:
        return [np.ones(length, value.kind) for length in (1, 2)]
    if isinstance(value, Text):
        return ["", "a"]
    if isinstance(value, Filtered | VALUES | ITEMS):
        _samples(m, value.items if isinstance(value, Filtered) else viewed_dict(value))
        return [[]]
    if type(value) is dict or type(value) is OrderedDict:
        return [{key: _samples(m, part)[0] for key, part in value.items()}]
    if any(_written_method(value, name) for name in _SHOWING):
        raise NotLifted(f"it formats a {name_of(value)} that depends on the inputs")
    if isinstance(value, list | tuple):
        return [(list if isinstance(value, list) else tuple)(_samples(m, part)[0] for part in value)]
    if dataclasses.is_dataclass(value) and type(value).__repr__ is not object.__repr__:
        _samples(m, [getattr(value, field.name) for field in dataclasses.fields(value)])
    return stand_ins(value) if isinstance(value, Array | TwinObject) else [object()]


def _written_method(value: object, name: str) -> Value:
    """The special method, unless it is compiled or was generated for a dataclass or a named tuple."""
    method = python_method(value, name)
    is_written = method and method.__globals__.get("__name__") != "collections" and source_of(inspect.unwrap(method))
    return method if is_written else None


def converted(name: str, m: Machine, value: object) -> Value:
    """`str(value)` or `repr(value)`, by the name of the special method."""
    if method := _written_method(value, name if python_method(value, name) else "__repr__"):
        text = m.call(method, value)
        if not isinstance(text, str | Text):
            raise NotLifted(f"{name} of a {name_of(value)} may give no string")
        return text
    rehearse(m, str, value)
    return Text(str(described(m, value)))


def formatted(m: Machine, value: object, format_spec: object = "") -> Value:
    """`format(value, format_spec)`."""
    if not m.heap.is_fixed(format_spec):
        raise NotLifted("it formats a value in a way that depends on the inputs")
    if method := _written_method(value, "__format__"):
        return m.call(method, value, format_spec)
    if format_spec == "":
        return converted("__str__", m, value)
    rehearse(m, format, value, format_spec)
    return Text(str(described(m, value)))


def interpolated(m: Machine, pattern: Value, values: Value) -> Text:
    """`pattern % values`."""
    if isinstance(pattern, Text) or re.search(r"%[-+ #0.\d]*\*", pattern):
        raise NotLifted("it formats a value in a way that depends on the inputs")
    if isinstance(values, tuple) and values:
        rehearse(m, lambda *parts: pattern % parts, *values)
    elif type(values) in (dict, OrderedDict) and values:
        rehearse(m, lambda *parts: pattern % dict(zip(values, parts, strict=True)), *values.values())
    else:
        rehearse(m, operator.mod, pattern, values)
    return Text(pattern)


def text_method(name: str, m: Machine, owner: Value, /, *arguments: object, **keywords: object) -> Text:
    """A method of a string."""
    if name == "join" and len(arguments) == 1 and not keywords:
        parts = items(m, arguments[0])
        rehearse(m, lambda *samples: samples[0].join(samples[1:]), owner, *parts)
        return Text(described(m, owner).join(str(described(m, part)) for part in parts))
    if name == "join" or (name == "format" and (isinstance(owner, Text) or _has_nested_field(owner))):
        raise NotLifted(f"it calls str.{name} on a text that depends on the inputs")

    def method(text: str, *samples: object) -> Value:
        named = dict(zip(keywords, samples[len(arguments) :], strict=True))
        return getattr(text, name)(*samples[: len(arguments)], **named)

    rehearse(m, method, owner, *arguments, *keywords.values())
    return Text(described(m, owner))


def _has_nested_field(pattern: str) -> bool:
    """As `{x:{width}}` has, whose format depends on another argument."""
    try:
        return any("{" in (spec or "") for _, _, spec, _ in string.Formatter().parse(pattern))
    except ValueError:  # a stray brace, at which formatting may or may not arrive
        return True

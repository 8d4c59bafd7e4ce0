"""Objects that carry numbers, such as quantities and columns, and that take over operators and NumPy's functions."""

from collections.abc import Iterator
from typing import Any

from .instructions import NotLifted
from .kinds import has_numpy, name_of
from .machine import Machine
from .objects import python_method
from .registry import loaded
from .values import Arguments, Keywords, TwinObject, Value, np


def adopted(m: Machine, value: object) -> Value:
    """The twin of a real object that is about to meet the inputs. Any other value is given back."""
    if hasattr(type(value), "__array_ufunc__") and not isinstance(value, TwinObject):
        for library in loaded().values():
            twin = library.adopt(m, value)
            if twin is not None:
                return twin
    return value


def opened(m: Machine, value: object) -> Value:
    """The arrays, the dict or the `InUnit` that such an object holds. Any other value is given back."""
    if hasattr(type(value), "__array_ufunc__") or isinstance(value, TwinObject):
        value = adopted(m, value)
        for library in loaded().values():
            contents = library.open(m, value)
            if contents is not None:
                return contents
    return value


def overridden(m: Machine, function: Any, arguments: Arguments, keywords: Keywords) -> Value:
    """What a function of NumPy gives if an argument takes it over. Or else `NotImplemented`."""
    if not has_numpy():
        return NotImplemented
    if arguments and isinstance(arguments[0], TwinObject) and getattr(function, "__objclass__", None) is np.ndarray:
        raise NotLifted(f"it calls {name_of(function)} on a {name_of(arguments[0])}")
    is_converting = function is np.asarray or function is np.array or function is np.asanyarray
    special = "__array_ufunc__" if isinstance(function, np.ufunc) else "__array_function__"
    if not (is_converting or isinstance(function, np.ufunc) or type(function) is type(np.where)):
        return NotImplemented
    if any(_is_of_subclass(each) for each in _operands(arguments, keywords)) and not m.heap.is_fixed(
        [arguments, keywords]
    ):
        arguments = tuple(_with_twins(m, each) for each in arguments)
    takers = [each for each in _operands(arguments, keywords) if python_method(each, "__array_ufunc__")]
    if not takers or m.heap.is_fixed([arguments, keywords]):
        return NotImplemented
    if is_converting:
        return _converted(m, function, arguments, keywords)
    arguments = tuple(_with_twins(m, each) for each in arguments)
    by_type = {type(each): each for each in reversed([adopted(m, each) for each in takers])}
    for taker in reversed(by_type.values()):
        method = python_method(taker, special)
        if method is None:
            raise NotLifted(f"it calls {name_of(function)} on a {name_of(taker)}")
        if special == "__array_ufunc__":
            value = m.call(method, taker, function, "__call__", *arguments, **keywords)
        else:
            value = m.call(method, taker, function, tuple(by_type), arguments, dict(keywords))
        if value is not NotImplemented:
            return value
    return m.throw(TypeError(f"{name_of(function)} is not implemented for a {name_of(takers[0])}"))


def _is_of_subclass(value: Value) -> bool:
    """Whether it is a real array of a class that takes over nothing."""
    return (
        isinstance(value, np.ndarray) and type(value) is not np.ndarray and not python_method(value, "__array_ufunc__")
    )


def _is_mirrored_row(value: Value) -> bool:
    """One with no axis is none, as NumPy asks for its `__float__`."""
    return isinstance(value, TwinObject) and value.mirrored__ is not None and value.sample().ndim > 0


def _operands(arguments: Arguments, keywords: Keywords) -> Iterator[Value]:
    for argument in (*arguments, *keywords.values()):
        yield from argument if type(argument) in (list, tuple) else [argument]


def _with_twins(m: Machine, argument: Value) -> Value:
    if type(argument) in (list, tuple):
        return type(argument)(adopted(m, each) for each in argument)
    return adopted(m, argument)


def _converted(m: Machine, function: Any, arguments: Arguments, keywords: Keywords) -> Value:
    """`np.asarray` and its like."""
    value, *options = arguments
    if type(value) in (list, tuple) and all(map(_is_mirrored_row, value)):
        return m.call(function, [m.call(each.__array__) for each in value], *options, **keywords)
    method = python_method(value, "__array__")
    if method is None:
        raise NotLifted("it makes an array of objects that carry numbers")
    keeps_class = function is np.asanyarray or keywords.get("subok")
    if keeps_class and isinstance(value, TwinObject) and isinstance(value.sample(), np.ndarray):
        if function is np.asanyarray and not (options or keywords):
            return value
        raise NotLifted(f"it converts a {name_of(value)} to another of its class")
    return m.call(function, m.call(method, value), *options, **keywords)

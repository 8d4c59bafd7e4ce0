"""Questions about the type of a value, whether or not it depends on the inputs."""

import gc
import sys
from typing import TypeGuard

from .values import (
    UNBOUND,
    Array,
    Choice,
    Complex,
    Filtered,
    Lazy,
    Number,
    Scalar,
    Symbolic,
    Text,
    Truth,
    TwinObject,
    Value,
    np,
)

FLOAT, INT, BOOL = frozenset([float]), frozenset([int]), frozenset([bool])
KEYS, VALUES, ITEMS = (type(view) for view in (globals().keys(), globals().values(), globals().items()))


# The classes of the libraries' units and labels. Their instances never change, and never hold an input.
CONSTANT_TYPES: list[type] = []
# The classes in Python whose instances are nothing but their attributes, as those of a dataclass are.
RECORD_TYPES: list[type] = []


def is_constant(value: object) -> bool:
    return issubclass(type(value), tuple(CONSTANT_TYPES))


def has_numpy() -> bool:
    return "numpy" in sys.modules


def is_numpy_type(kind: type) -> bool:
    return kind not in (float, int, bool) and has_numpy() and issubclass(kind, np.generic)


def is_truth_type(kind: type) -> bool:
    return kind is bool or (is_numpy_type(kind) and kind is np.bool_)


def is_whole_type(kind: type) -> bool:
    return issubclass(kind, int) or (is_numpy_type(kind) and issubclass(kind, np.integer | np.bool_))


def is_number(value: object) -> TypeGuard[Scalar]:
    """A real number or a truth value, fixed or not."""
    if isinstance(value, Number | float | int):
        return True
    return has_numpy() and isinstance(value, np.floating | np.integer | np.bool_)


def is_complex(value: object) -> TypeGuard[Complex | complex]:
    """A single complex number, fixed or not. NumPy's `complex128` is a `complex`."""
    return isinstance(value, Complex | complex)


def is_complex_type(kind: type) -> bool:
    return issubclass(kind, complex)


def is_element_type(dtype: Value) -> bool:
    """Whether arrays of it are lifted."""
    return bool(dtype.kind in "fiub" or dtype.type is np.complex128)


def complex_type_of(z: Complex | complex) -> type:
    return z.kind if isinstance(z, Complex) else np.complex128 if is_numpy_type(type(z)) else complex


def is_truth(value: object) -> TypeGuard[Truth]:
    return value.is_truth if isinstance(value, Number) else is_truth_type(type(value))


def is_array(value: Value) -> bool:
    return isinstance(value, Array) or (has_numpy() and type(value) is np.ndarray and is_element_type(value.dtype))


def types_of(number: object) -> frozenset[type]:
    if isinstance(number, Number):
        return number.types
    kind = type(number)
    if is_numpy_type(kind) or kind is bool:
        return frozenset([kind])
    return INT if isinstance(number, int) else FLOAT


def viewed_dict(value: object) -> Value:
    """The dict behind `keys()`, `values()` or `items()`. Any other value is given back."""
    return gc.get_referents(value)[0] if isinstance(value, (KEYS, VALUES, ITEMS)) else value


def may_be_absent(item: object) -> bool:
    """Whether an undecided filter may have left it out."""
    return isinstance(item, Choice) and any(option is UNBOUND for _, option in item.options)


def name_of(thing: object) -> str:
    """For messages: a function's or a class's full name, or else that of the value's class."""
    if isinstance(thing, Number):
        return min(kind.__name__ for kind in thing.types)
    if isinstance(thing, TwinObject):
        return type(thing).__name__
    if isinstance(thing, Lazy):
        return name_of(thing.sample)
    if isinstance(thing, Symbolic):
        return {Array: "numpy.ndarray", Text: "str", Filtered: "list", Complex: "complex"}.get(type(thing), "function")
    named = thing if hasattr(thing, "__name__") and callable(thing) else type(thing)
    parts = (getattr(named, "__module__", None) or "").split(".")
    public = [part for part in parts if part and part != "builtins" and not part.startswith("_")]
    return ".".join([*public, getattr(named, "__qualname__", named.__name__)])


def module_of(function: object) -> str:
    owner = getattr(function, "__self__", function)
    return str(getattr(function, "__module__", None) or (owner if isinstance(owner, type) else type(owner)).__module__)

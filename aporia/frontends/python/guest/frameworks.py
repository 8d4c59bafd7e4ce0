"""Which framework a function is written for, where its annotations do not say. Imports neither."""

import sys
from types import FunctionType, ModuleType
from typing import Any

from .describing import innermost
from .lifting.registry import is_library
from .lifting.repeatable import names_in_code
from .subjects import Subject

# The hint that stands for each one's arrays.
TENSOR_HINTS = {"jax": "jax.Array", "torch": "torch.Tensor"}


def framework_of(subject: Subject, takes_arrays: bool) -> str:
    """That of its class or its decorator, or the first that it or a function that it calls names. Empty if none.

    One that `takes_arrays` and names no library at all uses only their methods, and is for what its module imports.
    """
    if not TENSOR_HINTS.keys() & sys.modules.keys():
        return ""
    owner = subject.owner if isinstance(subject.owner, type) else type(subject.owner)
    pending: list[Any] = [*owner.__mro__, subject.function]
    seen: set[int] = set()
    for thing in pending:
        if id(thing) in seen:
            continue
        seen.add(id(thing))
        if framework := _package_of(thing):
            return framework
        function = innermost(thing) if callable(thing) and not isinstance(thing, type) else None
        if isinstance(function, FunctionType) and not is_library(function.__globals__):
            names = function.__globals__
            pending += [names[name] for name in names_in_code(function.__code__) if name in names]
    if not takes_arrays or any(isinstance(thing, ModuleType) or type(thing).__name__ == "ufunc" for thing in pending):
        return ""
    return next(filter(None, map(_package_of, subject.module_names.values())), "")


def _package_of(thing: Any) -> str:
    kinds = thing.__mro__ if isinstance(thing, type) else type(thing).__mro__
    own = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")
    packages = [
        str(name).partition(".")[0].replace("jaxlib", "jax") for name in (own, *(each.__module__ for each in kinds))
    ]
    return next((each for each in packages if each in TENSOR_HINTS), "")

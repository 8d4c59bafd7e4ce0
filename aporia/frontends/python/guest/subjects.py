"""What a target stands for: a function, the names that its contract may use, and for a method, its object."""

import functools
import inspect
import sys
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, MethodType, ModuleType
from typing import Any

from .describing import innermost
from .failure import Failure, describe
from .importing import load_module
from .lifting.sources import signature_of
from .steps import FUNCTION, OBJECT_IN_HAND


@dataclass(frozen=True)
class Subject:
    function: Callable[..., Any]  # a method is the plain function, whose first parameter takes the object
    module: ModuleType | None = None  # that of the target
    owner: Any = None  # of a method: its class, or the object that the target names
    owner_code: str = ""
    member: str = ""  # how the object is asked, as `.loss({})` or `.area`

    @property
    def object_parameter(self) -> str:
        """Empty unless it is a method."""
        return next(iter(signature_of(self.function).parameters), "") if self.member else ""

    @property
    def module_names(self) -> dict[str, Any]:
        """The globals of the module that defines it, if that is the user's text. Else those of the target's."""
        own = getattr(innermost(self.function), "__globals__", None)
        if own is None or (self.module and self.member and not _defines(self.owner, own)):
            return vars(self.module) if self.module else {}
        return own  # type: ignore[no-any-return]

    def names(self) -> dict[str, Any]:
        """All that code about it may use."""
        names = {**_package_of(self.module), **(vars(self.module) if self.module else {}), **self.module_names}
        if self.module and self.member:
            first = self.owner_code.partition(".")[0]
            names[first] = getattr(self.module, first)
        return names | {FUNCTION: self.function, OBJECT_IN_HAND: self.owner}


def find_subject(target: str) -> Subject:
    """`module:name` or `file.py:name`, where the name may have dots."""
    source, _, name = target.rpartition(":")
    module = load_module(source)
    *path, last = name.split(".")
    try:
        parent = functools.reduce(getattr, path, module)
        member = inspect.getattr_static(parent, last, None) if path else None
        if isinstance(member, (property, functools.cached_property)):
            getter: Any = member.fget if isinstance(member, property) else member.func
            return Subject(getter, module, parent, ".".join(path), f".{last}")
        found = getattr(parent, last)
    except AttributeError as error:
        raise Failure(f"{target} could not be loaded: {error}") from None
    if not callable(found):
        raise Failure(f"{target} is a {type(found).__name__}, which cannot be called")
    if isinstance(parent, type) and last == "__init__":  # its result is the object that it fills
        return Subject(parent, module)
    if isinstance(parent, type) and isinstance(member, _METHODS) and _takes_object(found):
        return Subject(found, module, parent, ".".join(path), f".{last}({{}})")
    if path and _is_bound(found) and found.__self__ is parent:
        return Subject(found.__func__, module, parent, ".".join(path), f".{last}({{}})")
    if _is_callable_object(found):
        return Subject(_called_method(found), module, found, name, "({})")
    return Subject(found, module)


def subject_in_hand(function: Callable[..., Any]) -> Subject:
    if _is_bound(function):
        assert isinstance(function, MethodType)
        return Subject(function.__func__, None, function.__self__, OBJECT_IN_HAND, f".{function.__name__}({{}})")
    if _is_callable_object(function):
        return Subject(_called_method(function), None, function, OBJECT_IN_HAND, "({})")
    return Subject(function)


def run_setup(statement: str, names: dict[str, Any], module: ModuleType | None) -> None:
    """What it assigns goes into `names`. The module's package needs no import."""
    try:
        exec(compile(statement, "<setup>", "exec"), names, ChainMap(names, _package_of(module)))
    except (Exception, SystemExit) as error:
        raise Failure(f"the setup `{statement}` raised {describe(error).removesuffix(' (<setup>:1)')}") from None


_METHODS = (FunctionType, type(functools.lru_cache(abs)))


def _is_bound(function: Any) -> bool:
    if not isinstance(function, MethodType) or isinstance(function.__self__, type):
        return False
    return isinstance(function.__func__, FunctionType) and _takes_object(function.__func__)


def _is_callable_object(thing: Any) -> bool:
    """One that has a name stands for a function, as what `numpy.vectorize` gives does."""
    method = type(thing).__call__
    return isinstance(method, FunctionType) and not hasattr(thing, "__name__") and _takes_object(method)


def _called_method(thing: Any) -> Callable[..., Any]:
    """A PyTorch module's `__call__` hides the names of its parameters."""
    method = type(thing).__call__
    return type(thing).forward if method.__module__ == "torch.nn.modules.module" else method


def _takes_object(method: Callable[..., Any]) -> bool:
    first = next(iter(signature_of(method).parameters.values()), None)
    return first is not None and first.kind is not first.VAR_POSITIONAL


def _defines(owner: Any, names: dict[str, Any]) -> bool:
    return bool((owner if isinstance(owner, type) else type(owner)).__module__ == names.get("__name__"))


def _package_of(module: ModuleType | None) -> dict[str, Any]:
    name = module.__name__.partition(".")[0] if module else ""
    return {name: sys.modules[name]} if name in sys.modules else {}

"""`@record`: a dataclass that is quick to define and to build, and is frozen unless it says otherwise.

`@dataclass(frozen=True)` compiles six methods for each class, and a command defines some 200 classes as it starts. A
record compiles none: records of one shape share the code of `__init__`, under their own field names. That its fields
are never assigned is checked by mypy, and not again at run time.
"""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from operator import attrgetter
from reprlib import recursive_repr
from types import CodeType, FunctionType
from typing import Any, TypeVar, dataclass_transform, overload

T = TypeVar("T")


@overload
def record(cls: type[T], /) -> type[T]: ...
@overload
def record(
    *, frozen: bool = True, eq: bool = True, slots: bool = False, kw_only: bool = False
) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(
    cls: Any = None, /, *, frozen: bool = True, eq: bool = True, slots: bool = False, kw_only: bool = False
) -> Any:
    """The options are those of `dataclass`, and a method that the class defines is kept, as there."""

    def define(cls: Any) -> Any:
        cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` would write one from the signature, slowly
        made: Any = dataclass(cls, init=False, repr=False, eq=False, slots=slots, kw_only=kw_only)
        methods = {"__init__": _initialiser(made), "__repr__": _repr, **(_comparisons(made, frozen) if eq else {})}
        for name, method in methods.items():
            if vars(made).get(name) is None:
                setattr(made, name, method)
        return made

    return define(cls) if cls else define


def _initialiser(cls: Any) -> FunctionType:
    ordered = sorted(fields(cls), key=attrgetter("kw_only"))
    factories = {at: each.default_factory for at, each in enumerate(ordered) if each.default_factory is not MISSING}
    positional = sum(not each.kw_only for each in ordered)
    shared = _initialiser_code(len(ordered), positional, tuple(factories), hasattr(cls, "__post_init__"))
    names = {f"field{at}": each.name for at, each in enumerate(ordered)}
    code = shared.replace(
        co_varnames=tuple(map(names.get, shared.co_varnames, shared.co_varnames)),
        co_names=tuple(map(names.get, shared.co_names, shared.co_names)),
        co_qualname=f"{cls.__qualname__}.__init__",
    )
    function = FunctionType(code, {"_factories": factories, "_missing": MISSING})
    optional = [each for at, each in enumerate(ordered) if each.default is not MISSING or at in factories]
    function.__defaults__ = tuple([each.default for each in optional if not each.kw_only])
    function.__kwdefaults__ = {each.name: each.default for each in optional if each.kw_only}
    return function


@cache
def _initialiser_code(count: int, positional: int, with_factory: tuple[int, ...], has_post_init: bool) -> CodeType:
    """For fields named `field0`, `field1` and so on."""
    names = [f"field{at}" for at in range(count)]
    parameters = [*names[:positional], "*", *names[positional:]] if positional < count else names
    lines = [f"if {names[at]} is _missing: {names[at]} = _factories[{at}]()" for at in with_factory]
    lines += [f"_self.{name} = {name}" for name in names]
    lines.append("_self.__post_init__()" if has_post_init else "pass")
    module = compile("\n ".join([f"def __init__(_self, {', '.join(parameters)}):", *lines]), "<record>", "exec")
    return next(each for each in module.co_consts if isinstance(each, CodeType))


@recursive_repr()
def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _comparisons(cls: Any, is_frozen: bool) -> dict[str, Callable[..., Any] | None]:
    values = _tuple_getter([each.name for each in fields(cls) if each.compare])
    hashed = _tuple_getter([each.name for each in fields(cls) if each.compare and each.hash is not False])

    def equals(self: object, other: object) -> Any:
        return values(self) == values(other) if other.__class__ is self.__class__ else NotImplemented

    return {"__eq__": equals, "__hash__": (lambda self: hash(hashed(self))) if is_frozen else None}


def _tuple_getter(names: list[str]) -> Callable[[object], tuple[Any, ...]]:
    if len(names) > 1:
        return attrgetter(*names)
    return lambda self: tuple([getattr(self, name) for name in names])

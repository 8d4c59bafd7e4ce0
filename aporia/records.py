"""`@record`: a dataclass that is quick to define and to build, and is frozen unless it says otherwise.

`@dataclass(frozen=True)` compiles six methods for each class, and a command defines some 200 classes as it starts. A
record compiles only `__init__`. That its fields are never assigned is checked by mypy, and not again at run time.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from reprlib import recursive_repr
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
        made: Any = dataclass(cls, repr=False, eq=False, slots=slots, kw_only=kw_only)
        methods = {"__repr__": _repr, **(_comparisons(made, frozen) if eq else {})}
        for name, method in methods.items():
            if vars(made).get(name) is None:
                setattr(made, name, method)
        return made

    return define(cls) if cls else define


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

"""The libraries whose functions the lifter has a meaning for.

Each module of `libraries/` is named after a package and holds its `LIBRARY`. It is loaded once the user's code has
imported that package, and `standard` always is. `docs/architecture.md` says how to write one.
"""

import contextlib
import importlib
import operator
import os
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from .instructions import NotLifted
from .kinds import CONSTANT_TYPES, RECORD_TYPES, has_numpy, is_number, module_of, name_of
from .machine import Machine
from .values import Array, Complex, Number, Text, Value, np

Run = Callable[..., Value]


class Meaning(NamedTuple):
    """An entry of a table. A bare function in a table stands for `Meaning(function)`."""

    run: Run  # takes the machine, then the real function's own arguments
    # The arguments of a call for the conformance test, if it finds none by itself; or whole lines that return a value.
    example: str = ""
    # On fixed values Python itself computes a function, unless this is "always", or "array" and it is given an `Array`.
    when: Literal["undecided", "array", "always"] = "undecided"
    is_twin: bool = False  # `run` takes no machine. It is plain Python, which is followed in the real function's place


Table = Mapping[str, Meaning | Run]


class Library(NamedTuple):
    # By module, then by name, with a dot for a method. An `__enter__` is also given the body of its `with`.
    tables: Mapping[str, Table]
    pure: str = ""  # matches the full names of its functions that only compute, so that any path may call them
    impure: str = "(?!)"  # is found in the names of those among them that do more
    constants: tuple[type, ...] = ()  # classes such as its units: two instances with one `repr` are the same
    records: tuple[type, ...] = ()  # classes whose instances are merged attribute by attribute
    # Each of these gives None for what is not the library's.
    recognise: Callable[[object], Meaning | None] = lambda function: None  # a function that it makes as it runs
    adopt: Run = lambda m, value: None  # a `TwinObject` for one of its real objects
    open: Run = lambda m, value: None  # what one of its objects holds: arrays, a dict of them, or `InUnit`


def always(run: Run, example: str = "") -> Meaning:
    return Meaning(run, example, "always")


def really(function: Run, example: str) -> Meaning:
    """The real function is called, though it has an effect."""
    return always(lambda m, *arguments, **options: m.really(function, *arguments, **options), example)


def twin(function: Run, example: str = "") -> Meaning:
    """It must do the real function's arithmetic in the same order, or else call `reordered()`."""
    return Meaning(function, example, is_twin=True)


def computed(run: Run) -> Run:
    """A function for twins to call, whose meaning is `run`."""

    def function(*arguments: Value) -> Value:
        raise NotImplementedError

    _meanings[id(function)] = function, always(run)
    return function


def refuse(reason: str) -> None:
    """For a twin: the path in hand is not lifted."""


def reordered() -> None:
    """For a twin: the real function may round in another way."""


def meaning_of(function: object) -> Meaning | None:
    _load()
    if id(function) in _meanings:
        return _meanings[id(function)][1]
    return next(filter(None, (library.recognise(function) for library in _libraries.values())), None)


def method_meaning(owner: object, name: str) -> Meaning | None:
    """Of a compiled method. It takes the owner as its first argument."""
    kinds = (
        [float] if isinstance(owner, Number) else [str] if isinstance(owner, Text) else list[type](type(owner).__mro__)
    )
    if isinstance(owner, Complex):
        kinds = list[type]([complex])
    if has_numpy() and (isinstance(owner, Array | Complex) or is_number(owner)):
        kinds.append(np.ndarray)
    return next(filter(None, (meaning_of(vars(kind).get(name)) for kind in kinds)), None)


def mean(m: Machine, function: object, *arguments: object) -> Value:
    """What a registered function gives. The core uses it to reach a library."""
    meaning = meaning_of(function)
    assert meaning
    return meaning.run(m, *arguments)


def is_harmless(function: object) -> bool:
    """Whether calling it on fixed values has no effect but its result."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, str | bytes | tuple | float | int | complex | frozenset | range | MappingProxyType):
        return True
    name = f"{module_of(function).lstrip('_')}.{name_of(function)}"
    is_pure = any(re.fullmatch(each.pure, name) and not re.search(each.impure, name) for each in loaded().values())
    return is_pure or type(function).__name__ == "ufunc"


def is_twin(names: Mapping[str, Any]) -> bool:
    """Whether these are the globals of a twin."""
    return str(names.get("__name__")).startswith(_PACKAGE)


def is_library(names: Mapping[str, Any]) -> bool:
    """Whether these are the globals of code that is not the user's to mend."""
    package = package_of(names)
    if package in sys.stdlib_module_names:
        return str(names.get("__file__")).startswith(os.path.dirname(os.__file__) + os.sep)
    return is_twin(names) or (package in loaded() and package != "standard")


def package_of(names: Mapping[str, Any]) -> str:
    """That of the module with these globals."""
    return str(names.get("__name__")).partition(".")[0]


def loaded() -> Mapping[str, Library]:
    _load()
    return _libraries


def entries_of(module: str, table: Table) -> Iterator[tuple[str, object, Meaning]]:
    """Each name with its real function, except those that this version of the module lacks."""
    for name, entry in table.items():
        with contextlib.suppress(AttributeError):
            function = operator.attrgetter(name)(sys.modules[module])
            yield name, function, entry if isinstance(entry, Meaning) else Meaning(entry)


def _load() -> None:
    for name in [name for name in _unloaded if name in sys.modules or name == "standard"]:
        _unloaded.remove(name)
        _libraries[name] = importlib.import_module(f"{_PACKAGE}.{name}").LIBRARY
        CONSTANT_TYPES.extend(_libraries[name].constants)
        RECORD_TYPES.extend(_libraries[name].records)
        _unresolved.extend(_libraries[name].tables.items())
    if any(module in sys.modules for module, _ in _unresolved):
        for module, table in [each for each in _unresolved if each[0] in sys.modules]:
            _unresolved.remove((module, table))
            _meanings.update({id(function): (function, meaning) for _, function, meaning in entries_of(module, table)})


def _refuse(m: Machine, reason: str) -> None:
    raise NotLifted(reason)


_PACKAGE = f"{__package__}.libraries"
LIBRARY_NAMES = [each.name for each in pkgutil.iter_modules([os.path.join(os.path.dirname(__file__), "libraries")])]
_unloaded = list(LIBRARY_NAMES)
_libraries: dict[str, Library] = {}
_unresolved: list[tuple[str, Table]] = []  # the tables of modules that have not been imported
# By the function's identity, since it may have been imported under any name.
_meanings: dict[int, tuple[object, Meaning]] = {
    id(refuse): (refuse, always(_refuse)),
    id(reordered): (reordered, always(lambda m: setattr(m, "is_reordered", True))),
}

"""What a parameter might take, where no example says: the likeliest first."""

import datetime
import inspect
import re
import sys
import typing
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache
from typing import Any

from .choices import strings_by_name
from .describing import alternatives_in, code_for, innermost
from .lifting.sources import signature_of
from .parameters import Usage, is_action, is_setting

# Of an `Enum`, a `Literal` or a set of strings, so many are tried; and so many classes that nothing points to.
MOST_CHOICES, MOST_CLASSES = 4, 4
LISTED = 4  # objects in a list that is made up
_MOST_KNOWN = 200  # classes of a package that are looked through
_SHAPES = ((3,), (3, 3), (4,), (2,), (6,), (4, 4), (2, 2), (2, 3), (4, 3), (4, 2), (3, 4), (7,), (8,), (12,), (6, 6))
# An ordinary moment, in each type.
_MOMENTS = {
    datetime.datetime: "(2024, 5, 17, 10, 30)",
    datetime.date: "(2024, 5, 17)",
    datetime.time: "(10, 30)",
    datetime.timedelta: "(hours=5)",
}
_NOT_OF_NUMBERS = re.compile(r"(?i)file|path|json|csv|xml|yaml|dict|data$|str|url|load|read|open|fetch|rand|empty")
_NAMED_FOR_A_LABEL = re.compile(r"(\w+_)?(name|label|title|description)")
_NAMED_FOR_A_MOMENT = re.compile(r"date|day|time|when|utc|epoch|^dt$|index$")


@dataclass(frozen=True)
class Numbers:
    """For the scan to vary."""

    shape: tuple[int, ...] = ()
    holder: str = ""  # "list", "numpy", "row", "column", "dated", "complex" or "pair"; else it is a float or an array
    near: float = 0.0  # its value, where the code has stated bounds


@dataclass(frozen=True)
class Fields:
    """A namespace, a dict or a table that has a number under each name."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Instance:
    kind: type
    code: str  # for the class
    is_full: bool = False  # its constructor is also given what it would take None for
    is_new: bool = False  # none that is at hand will do, if another can be made
    count: int = 0  # if it is a list of so many
    calls: tuple[str, ...] = ()  # the methods that are called to prepare it
    variant: int = 0  # from 1, one of the other ways to construct it
    complaint: str = ""  # what went wrong with the first way, which guides those


@dataclass(frozen=True)
class Fixed:
    code: str  # in the names of the function's module; empty if the parameter is left out
    is_varied: bool = True  # if it is a number. One of a few choices is not


StandIn = Numbers | Fields | Instance | Fixed
LEFT_OUT = Fixed("")
SERIES, DATED_SERIES, DATED_TABLE = Numbers((6,), "column"), Numbers((6,), "dated"), Numbers((6, 2), "dated")
WORD = Fixed("'sample'")
# It is smooth, and has a root between the first two numbers that are made up.
FORMULA = Fixed("lambda x, *_: x * x * x - x - 10")


def stand_ins(
    parameter: inspect.Parameter, usage: Usage, home: dict[str, Any], owner: type | None
) -> Iterator[StandIn]:
    """`home` has the names of the function's module, and `owner` is a method's class. It may give none."""
    name, is_optional = parameter.name, parameter.default is not parameter.empty
    if parameter.kind is parameter.VAR_POSITIONAL:
        yield from _spread(usage, home, owner)
        return
    if is_optional:
        yield LEFT_OUT
        if parameter.default is not None or is_setting(name) or _NAMED_FOR_A_LABEL.fullmatch(name):
            return
    declared = [each for kind in alternatives_in(usage.annotation) for each in _of_type(kind, home)]
    # As in "origin: A Point that it turns about", or in `body=None` where there is a class `Body`.
    lead = re.match(r"(?:An? |The )?([A-Z]\w+)", usage.about)
    names = {lead[1] if lead else "", name.title().replace("_", "") if is_optional else ""} - {""}
    if names and not (declared or usage.is_declared):
        yield from (each for each in classes_of_package(home, owner) if each.kind.__name__ in names)
    yield from _lists_of_objects(usage, home, owner, (LISTED,))
    if _NAMED_FOR_A_LABEL.fullmatch(name) and not (usage.form or declared):
        yield WORD
    takes_numbers = usage.form != "other" and (usage.is_declared or not declared)
    if usage.choices and not usage.is_declared:
        takes_numbers = False
    if takes_numbers and not (is_setting(name) and usage.form == "whole"):
        yield Numbers(usage.shape)
    if usage.is_complex:
        yield Numbers(holder="complex")
    yield from declared
    yield from (Fixed(repr(each)) for each in usage.choices[:MOST_CHOICES])
    yield from _with_members(usage, home, owner)
    if is_setting(name) or usage.form == "whole":
        yield from map(Fixed, ("1", "0", "2"))
    if takes_numbers and usage.form != "whole":
        yield from _other_numbers(usage)
    pandas = sys.modules.get("pandas")
    if pandas and ("Series" in usage.type_text or (usage.members and usage.members <= set(dir(pandas.Series)))):
        yield from (SERIES, DATED_SERIES)
    if pandas and ("DataFrame" in usage.type_text or are_of_a_table(usage.members)):
        yield DATED_TABLE
    if not (declared or usage.form in ("real", "whole", "vector", "matrix")):
        yield from (Fixed(repr(each)) for each in strings_by_name(home).get(name, [])[:MOST_CHOICES])
        if _NAMED_FOR_A_MOMENT.search(f"{name} {usage.type_text}".lower()):
            yield from moments(home)
        # What the body seems to say may hold for one branch only.
        if not (usage.is_called or (usage.is_declared and usage.form == "other")):
            yield from (Numbers(), Fixed("2"))
    if usage.is_called or re.search(r"(?i)\b(callable|function)\b", usage.type_text):
        yield FORMULA
    # Their failure may tell what is wanted.
    if usage.form == "other" and re.search(r"(?i)\b(dict|mapping)\b", usage.type_text):
        yield Fields(())
    if re.search(r"\b(str|string)\b", usage.type_text) and not re.search(r"(?i)file|path|dir|folder|url|host", name):
        yield WORD


def receivers(owner: type, code: str, method: str, home: dict[str, Any]) -> list[StandIn]:
    """For a method's object. A base class may leave part of its work to those that are derived from it."""
    own = inspect.getattr_static(owner, method, None)
    heirs = [
        each for each in _family(owner, home) if each is not owner and inspect.getattr_static(each, method, None) is own
    ]
    instances = [Instance(each, code_for(each, home)) for each in heirs[:MOST_CLASSES]]
    return [*instances] if instances and inspect.isabstract(owner) else [Instance(owner, code), *instances]


def factories_of(kind: type) -> Iterator[str]:
    """The names of its class methods that may make an instance of numbers."""
    for name in dir(kind):
        member = inspect.getattr_static(kind, name, None)
        is_named = name.lower().startswith(("from", "new", "create", "make"))
        is_factory = isinstance(member, classmethod) or (is_named and isinstance(member, staticmethod))
        if is_factory and not (name.startswith("_") or is_action(name) or _NOT_OF_NUMBERS.search(name)):
            maker = getattr(kind, name)
            if inspect.isfunction(innermost(maker)) and signature_of(maker).parameters:
                yield name


def _spread(usage: Usage, home: dict[str, Any], owner: type | None) -> Iterator[StandIn]:
    """For `*args`: a list of them."""
    yield LEFT_OUT
    yield from (Numbers((length,), "list") for length in (usage.length, 2, 3, 1, 4))
    yield from _lists_of_objects(usage, home, owner, (2, 1, 3))
    yield from (Numbers(shape, "list") for shape in ((1, 3), (2, 3), (6,), (9,), (16,)))


def _lists_of_objects(
    usage: Usage, home: dict[str, Any], owner: type | None, counts: tuple[int, ...]
) -> Iterator[StandIn]:
    """Of the classes that are named for its items, or that have what the body reads from those."""
    for kind in (item for each in alternatives_in(usage.annotation) for item in typing.get_args(each)[:1]):
        instances = [each for each in _of_type(kind, home) if isinstance(each, Instance)]
        yield from (replace(each, count=count) for count in counts for each in instances)
    if usage.item_text or usage.item_members:
        classes, words = classes_of_package(home, owner), re.findall(r"\w+", usage.item_text)
        named = [each for each in classes if {each.kind.__name__, f"{each.kind.__name__}s"} & set(words)]
        fitting = (each for each in classes if usage.item_members and usage.item_members <= members_of(each.kind))
        kinds = [heir for each in named or fitting for heir in _family(each.kind, home)[:1]][:MOST_CLASSES]
        yield from (Instance(kind, code_for(kind, home), count=count) for count in counts for kind in kinds)


def _of_type(kind: Any, home: dict[str, Any]) -> Iterator[StandIn]:
    """Nothing for a type that holds plain numbers, or that cannot be made."""
    if typing.get_origin(kind) is typing.Literal:
        plain = [each for each in typing.get_args(kind) if isinstance(each, int | str) and not isinstance(each, Enum)]
        yield from (Fixed(repr(each)) for each in plain[:MOST_CHOICES])
    elif kind is bool:
        yield from (Fixed("True"), Fixed("False"))
    elif not isinstance(kind, type) or typing.get_origin(kind):
        return
    elif issubclass(kind, Enum):
        yield from (Fixed(f"{code_for(kind, home)}.{name}") for name in list(kind.__members__)[:MOST_CHOICES])
    elif kind in _MOMENTS:
        yield Fixed(code_for(kind, home) + _MOMENTS[kind])
    elif _is_sibling(kind, home):
        yield from (Instance(each, code_for(each, home)) for each in _family(kind, home)[:MOST_CLASSES])


def _family(kind: type, home: dict[str, Any]) -> list[type]:
    """The class and those of the package that are derived from it, the nearest first. None that is abstract."""
    family = [kind]
    for member in family:
        heirs: list[type] = type.__subclasses__(member)
        derived = [each for each in heirs if _is_sibling(each, home) and each not in family]
        family += sorted(derived, key=lambda each: (each.__module__, each.__qualname__))
    return sorted((each for each in family if not inspect.isabstract(each)), key=_is_unfinished)


@cache
def _is_unfinished(kind: type) -> bool:
    """Whether most of its own methods do nothing but raise `NotImplementedError`."""
    methods = [each for name, each in vars(kind).items() if inspect.isfunction(each) and not name.startswith("__")]
    return 2 * sum(each.__code__.co_names == ("NotImplementedError",) for each in methods) > len(methods)


def _with_members(usage: Usage, home: dict[str, Any], owner: type | None) -> Iterator[StandIn]:
    """By the class that its docstring names, and by what the body reads from it."""
    classes, words = classes_of_package(home, owner), re.findall(r"\w+", usage.type_text)
    yield from (each for each in classes if each.kind.__name__ in words)
    fitting = [each for each in classes if usage.members and usage.members <= members_of(each.kind)]
    yield from sorted(fitting, key=lambda each: _is_unfinished(each.kind))[:MOST_CLASSES]
    for kind, arguments in _MOMENTS.items():
        if usage.members and usage.members <= set(dir(kind)):
            yield Fixed(code_for(kind, home) + arguments)
    if usage.fields and not are_of_a_table(set(usage.fields)):
        yield Fields(tuple(usage.fields))


def are_of_a_table(members: set[str]) -> bool:
    pandas = sys.modules.get("pandas")
    return bool(pandas and members and members <= set(dir(pandas.DataFrame)))


def _other_numbers(usage: Usage) -> Iterator[Numbers]:
    """A helper that the body does not show may want any shape."""
    yield from (Numbers(shape) for shape in ((), *_SHAPES))
    holders = ["list"] if usage.shape else []
    if "numpy" in sys.modules and not usage.shape:
        holders += ["numpy", "row"]
    if "pandas" in sys.modules and len(usage.shape) < 2:
        holders.append("column")
    yield from (Numbers(usage.shape, holder) for holder in holders)
    yield Numbers((3,), "list")
    if usage.shape == (2,):
        yield Numbers((3,), "pair")  # a point and a number, as a sphere is


def moments(home: dict[str, Any]) -> Iterator[Fixed]:
    yield from (Fixed(code_for(kind, home) + arguments) for kind, arguments in _MOMENTS.items())
    if pandas := sys.modules.get("pandas"):
        yield Fixed(f"{code_for(pandas.DatetimeIndex, home)}(['2024-05-17 10:30'])")


def classes_of_package(home: dict[str, Any], owner: type | None) -> list[Instance]:
    """Those of the package: a method's own, those that the module has a name for, and those of its other modules."""
    package = home["__name__"].partition(".")[0]
    modules = [sys.modules[name] for name in sorted(sys.modules) if name.partition(".")[0] == package]
    elsewhere = (each for module in modules for each in list(getattr(module, "__dict__", {}).values()))
    named: list[Any] = [*([owner] if owner else ()), *home.values(), *elsewhere]
    kinds = [each for each in named if issubclass(type(each), type) and _is_sibling(each, home)]
    usable = [each for each in kinds if not (inspect.isabstract(each) or issubclass(each, BaseException))]
    return [Instance(each, code_for(each, home)) for each in list(dict.fromkeys(usable))[:_MOST_KNOWN]]


@cache
def members_of(kind: type) -> set[str]:
    assigned = (getattr(getattr(each.__init__, "__code__", None), "co_names", ()) for each in kind.__mro__)  # type: ignore[misc]
    return {*dir(kind), *(name for names in assigned for name in names)}


def _is_sibling(kind: Any, home: dict[str, Any]) -> bool:
    is_of_package = str(kind.__module__).partition(".")[0] == home["__name__"].partition(".")[0]
    return is_of_package and kind.__module__ in sys.modules and "<locals>" not in kind.__qualname__

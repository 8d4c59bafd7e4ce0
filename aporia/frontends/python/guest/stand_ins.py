"""What a parameter might take, where no example says: the likeliest first."""

import datetime
import inspect
import re
import sys
import typing
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from .choices import strings_by_name
from .describing import alternatives_in, code_for
from .parameters import Usage, is_setting

# Of an `Enum`, a `Literal` or a set of strings, so many are tried; and so many classes that nothing points to.
_MOST_CHOICES, _MOST_CLASSES = 4, 4
_LISTED = 4  # objects in a list that is made up
_MOST_KNOWN = 200  # classes of a package that are looked through
_SHAPES = ((3,), (3, 3), (4,), (2,), (6,), (4, 4), (2, 2), (2, 3), (4, 3), (4, 2), (3, 4), (12,), (6, 6))
# An ordinary moment, in each type.
_MOMENTS = {
    datetime.datetime: "(2024, 5, 17, 10, 30)",
    datetime.date: "(2024, 5, 17)",
    datetime.time: "(10, 30)",
    datetime.timedelta: "(hours=5)",
}
_NAMED_FOR_A_MOMENT = re.compile(r"date|day|time|when|utc|epoch|^dt$|index$")


@dataclass(frozen=True)
class Numbers:
    """For the scan to vary."""

    shape: tuple[int, ...] = ()
    holder: str = ""  # "list", "numpy", "row", "column", "dated" or "complex"; or else it is a float or an array


@dataclass(frozen=True)
class Fields:
    """A namespace, a dict or a table that has a number under each name."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class Instance:
    kind: type
    code: str  # for the class
    is_full: bool = False  # its constructor is also given what it would take None for
    count: int = 0  # if it is a list of so many


@dataclass(frozen=True)
class Fixed:
    code: str  # in the names of the function's module; empty if the parameter is left out


StandIn = Numbers | Fields | Instance | Fixed
LEFT_OUT = Fixed("")
SERIES, DATED_SERIES, DATED_TABLE = Numbers((6,), "column"), Numbers((6,), "dated"), Numbers((6, 2), "dated")
ROTATION = Fixed("__import__('numpy').array([[0.36, 0.48, -0.8], [-0.8, 0.6, 0.0], [0.48, 0.64, 0.6]])")
# It is smooth, and has a root between the first two numbers that are made up.
FORMULA = Fixed("lambda x, *_: x * x * x - x - 10")


def stand_ins(
    parameter: inspect.Parameter, usage: Usage, home: dict[str, Any], owner: type | None
) -> Iterator[StandIn]:
    """`home` has the names of the function's module, and `owner` is a method's class. It may give none."""
    name, is_optional = parameter.name, parameter.default is not parameter.empty
    if is_optional:
        yield LEFT_OUT
        if parameter.default is not None or is_setting(name):
            return
    declared = [each for kind in alternatives_in(usage.annotation) for each in _of_type(kind, home)]
    # As in "origin: A Point that it turns about", or in `body=None` where there is a class `Body`.
    lead = re.match(r"(?:An? |The )?([A-Z]\w+)", usage.about)
    names = {lead[1] if lead else "", name.title().replace("_", "") if is_optional else ""} - {""}
    if names and not (declared or usage.is_declared):
        yield from (each for each in _classes(home, owner) if each.kind.__name__ in names)
    takes_numbers = usage.form != "other" and (usage.is_declared or not declared)
    if usage.choices and not usage.is_declared:
        takes_numbers = False
    if takes_numbers and not (is_setting(name) and usage.form == "whole"):
        yield Numbers(usage.shape)
    if usage.is_complex:
        yield Numbers(holder="complex")
    yield from declared
    yield from (Fixed(repr(each)) for each in usage.choices[:_MOST_CHOICES])
    yield from _with_members(usage, home, owner)
    if is_setting(name) or usage.form == "whole":
        yield from map(Fixed, ("1", "0", "2"))
    if takes_numbers and usage.form != "whole":
        yield from _other_numbers(usage)
    pandas = sys.modules.get("pandas")
    if pandas and ("Series" in usage.type_text or (usage.members and usage.members <= set(dir(pandas.Series)))):
        yield from (SERIES, DATED_SERIES)
    if pandas and ("DataFrame" in usage.type_text or _are_of_a_table(usage.members)):
        yield DATED_TABLE
    if not (declared or usage.form in ("real", "whole", "vector", "matrix")):
        yield from (Fixed(repr(each)) for each in strings_by_name(home).get(name, [])[:_MOST_CHOICES])
        if _NAMED_FOR_A_MOMENT.search(f"{name} {usage.type_text}".lower()):
            yield from _moments(home)
        # What the body seems to say may hold for one branch only.
        if not (usage.is_called or (usage.is_declared and usage.form == "other")):
            yield from (Numbers(), Fixed("2"))
    if usage.is_called or re.search(r"(?i)\b(callable|function)\b", usage.type_text):
        yield FORMULA


def suggested_by(problem: str, usage: Usage, home: dict[str, Any], owner: type | None) -> list[StandIn]:
    """What the exception of a trial call suggests for a parameter. A helper may be what has objected to it."""
    if usage.form in ("", "real") and re.match(r"(?i)(Type|Value)Error: .*(?<!')\bint(eger)?s?\b", problem):
        return [Fixed("2")]
    missing = re.match(r"AttributeError: '[\w.]+' object has no attribute '(\w+)'", problem)
    wants_dates = "pandas" in sys.modules and re.search(
        r"(?i)datetime ?index|timedelta|frequency|'(days|year)'", problem
    )
    if wants_dates or (missing and _are_of_a_table({missing[1]})):
        return [DATED_SERIES, DATED_TABLE]
    if re.search(r"(?i)rotation matrix|ortho(gonal|normal)", problem):
        return [ROTATION]
    if "not callable" in problem:
        return [FORMULA]
    if usage.is_called or (usage.is_declared and usage.form in ("real", "whole")):
        return []
    classes = _classes(home, owner)
    if missing:
        having = [each for each in classes if missing[1] in _members_of(each.kind)][:_MOST_CLASSES]
        return [*having, *(replace(each, count=_LISTED) for each in having)]
    if problem.startswith(("TypeError", "AssertionError", "AttributeError")):
        words = re.findall(r"\w+", problem)
        return [*sorted(classes, key=lambda each: each.kind.__name__ not in words)[:_MOST_CLASSES]]
    return []


def receivers(owner: type, code: str, method: str, home: dict[str, Any]) -> list[StandIn]:
    """For a method's object. A base class may leave part of its work to those that are derived from it."""
    own = inspect.getattr_static(owner, method, None)
    heirs = [
        each for each in _family(owner, home) if each is not owner and inspect.getattr_static(each, method, None) is own
    ]
    instances = [Instance(each, code_for(each, home)) for each in heirs[:_MOST_CLASSES]]
    return [*instances] if instances and inspect.isabstract(owner) else [Instance(owner, code), *instances]


def _of_type(kind: Any, home: dict[str, Any]) -> Iterator[StandIn]:
    """Nothing for a type that holds plain numbers, or that cannot be made."""
    if typing.get_origin(kind) is typing.Literal:
        plain = [each for each in typing.get_args(kind) if isinstance(each, int | str) and not isinstance(each, Enum)]
        yield from (Fixed(repr(each)) for each in plain[:_MOST_CHOICES])
    elif kind is bool:
        yield from (Fixed("True"), Fixed("False"))
    elif not isinstance(kind, type) or typing.get_origin(kind):
        return
    elif issubclass(kind, Enum):
        yield from (Fixed(f"{code_for(kind, home)}.{name}") for name in list(kind.__members__)[:_MOST_CHOICES])
    elif kind in _MOMENTS:
        yield Fixed(code_for(kind, home) + _MOMENTS[kind])
    elif _is_sibling(kind, home):
        yield from (Instance(each, code_for(each, home)) for each in _family(kind, home)[:_MOST_CLASSES])


def _family(kind: type, home: dict[str, Any]) -> list[type]:
    """The class and those of the package that are derived from it, the nearest first. None that is abstract."""
    family = [kind]
    for member in family:
        heirs: list[type] = type.__subclasses__(member)
        derived = [each for each in heirs if _is_sibling(each, home) and each not in family]
        family += sorted(derived, key=lambda each: (each.__module__, each.__qualname__))
    return [each for each in family if not inspect.isabstract(each)]


def _with_members(usage: Usage, home: dict[str, Any], owner: type | None) -> Iterator[StandIn]:
    """By the class that its docstring names, and by what the body reads from it."""
    classes, words = _classes(home, owner), re.findall(r"\w+", usage.type_text)
    yield from (each for each in classes if each.kind.__name__ in words)
    fitting = [each for each in classes if usage.members and usage.members <= _members_of(each.kind)]
    yield from fitting[:_MOST_CLASSES]
    for kind, arguments in _MOMENTS.items():
        if usage.members and usage.members <= set(dir(kind)):
            yield Fixed(code_for(kind, home) + arguments)
    if usage.fields and not _are_of_a_table(set(usage.fields)):
        yield Fields(tuple(usage.fields))


def _are_of_a_table(members: set[str]) -> bool:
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


def _moments(home: dict[str, Any]) -> Iterator[Fixed]:
    yield from (Fixed(code_for(kind, home) + arguments) for kind, arguments in _MOMENTS.items())
    if pandas := sys.modules.get("pandas"):
        yield Fixed(f"{code_for(pandas.DatetimeIndex, home)}(['2024-05-17 10:30'])")


def _classes(home: dict[str, Any], owner: type | None) -> list[Instance]:
    """Those of the package: a method's own, those that the module has a name for, and those of its other modules."""
    package = home["__name__"].partition(".")[0]
    modules = [sys.modules[name] for name in sorted(sys.modules) if name.partition(".")[0] == package]
    elsewhere = (each for module in modules for each in list(getattr(module, "__dict__", {}).values()))
    named: list[Any] = [*(_family(owner, home)[:1] if owner else ()), *home.values(), *elsewhere]
    kinds = [each for each in named if issubclass(type(each), type) and _is_sibling(each, home)]
    usable = [each for each in kinds if not (inspect.isabstract(each) or issubclass(each, BaseException))]
    return [Instance(each, code_for(each, home)) for each in list(dict.fromkeys(usable))[:_MOST_KNOWN]]


def _members_of(kind: type) -> set[str]:
    assigned = (getattr(getattr(each.__init__, "__code__", None), "co_names", ()) for each in kind.__mro__)  # type: ignore[misc]
    return {*dir(kind), *(name for names in assigned for name in names)}


def _is_sibling(kind: Any, home: dict[str, Any]) -> bool:
    is_of_package = str(kind.__module__).partition(".")[0] == home["__name__"].partition(".")[0]
    return is_of_package and kind.__module__ in sys.modules and "<locals>" not in kind.__qualname__

"""What the failure of a trial call suggests for a parameter. A helper may be what has objected to it."""

import dis
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from types import CodeType
from typing import Any

from .describing import innermost
from .parameters import Usage, is_action
from .stand_ins import (
    DATED_SERIES,
    DATED_TABLE,
    FORMULA,
    LISTED,
    MOST_CHOICES,
    MOST_CLASSES,
    Fields,
    Fixed,
    Instance,
    Numbers,
    StandIn,
    are_of_a_table,
    classes_of_package,
    members_of,
    moments,
)
from .trial_runs import Run

MOST_VARIANTS = 6
_MOST_PREPARING_CALLS = 3
_MISSING_MEMBER = re.compile(r"AttributeError: '[\w.]+' object has no attribute '(\w+)'")
_STATES_A_BOUND = re.compile(r"(?i)must|should|between|range|least|greater|larger|less|smaller|above|below|exceed|[<>]")
_NUMBER = re.compile(r"(?<![\w.=*/^])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?![\w.]\w|[a-zA-Z])")
# Arrays with a structure that numbers chosen one by one never have, by the words that ask for them.
_STRUCTURED = {
    r"rotation matrix|ortho(gonal|normal)|SO\(3\)": [[0.36, 0.48, -0.8], [-0.8, 0.6, 0.0], [0.48, 0.64, 0.6]],
    r"SO\(2\)": [[0.8, -0.6], [0.6, 0.8]],
    r"SE\(2\)": [[0.8, -0.6, 2.0], [0.6, 0.8, 3.0], [0.0, 0.0, 1.0]],
    r"SE\(3\)|homogeneous": [[0.36, 0.48, -0.8, 2.0], [-0.8, 0.6, 0.0, 3.0], [0.48, 0.64, 0.6, 1.2], [0, 0, 0, 1.0]],
    r"skew|antisymmetric": [[0.0, -0.3, 0.2], [0.3, 0.0, -0.5], [-0.2, 0.5, 0.0]],
    r"(?<!-)\bsymmetric|positive.(semi.?)?definite": [[1.0, 0.3, 0.2], [0.3, 1.0, 0.5], [0.2, 0.5, 1.0]],
    r"(sum|add)s? (up )?to (1|one)": [0.2, 0.3, 0.5],
    r"unit.(vector|length|norm)|normali[sz]ed": [0.48, 0.64, 0.6],
    r"unit.quaternion|normali[sz]ed": [0.8, 0.2, 0.4, 0.4],
}


def suggested_by(run: Run, name: str, usage: Usage, home: dict[str, Any], owner: type | None) -> list[StandIn]:
    problem = _without_place(run.problem)
    is_declared_number = usage.is_declared and usage.form in ("real", "whole")
    may_be_choice = usage.form != "vector" and not is_declared_number
    keys = [each for each in run.expected if usage.form != "vector" and (may_be_choice or type(each) is not str)]
    if may_be_choice and not problem.startswith(("AttributeError", "TypeError", "KeyError", "NameError")):
        keys += re.findall(r"""(?<!\w)["']([A-Za-z][\w.+-]*)["']""", problem)
    return [
        *(Fixed(repr(each), is_varied=False) for each in keys[:MOST_CHOICES]),
        *_within_bounds(problem, name, usage),
        *_of_another_type(problem, usage, home, owner, is_declared_number),
    ]


def preparations(instance: Instance, function: Callable[..., Any], problem: str) -> list[StandIn]:
    """The object after one more call of a method that stores what the function reads, as `fit` or `set_size` does."""
    if len(instance.calls) >= _MOST_PREPARING_CALLS or instance.count:
        return []
    function = innermost(function)
    missing = set(re.findall(r"no attribute '(\w+)'", problem))
    read = set(function.__code__.co_names) if inspect.isfunction(function) else set()
    # A test such as `check_fit` reads for it.
    helpers = _codes_of_methods(instance.kind)
    read = read.union(*(helpers[name].co_names for name in read if name in helpers))
    scores = {
        name: len(stored & read) + len(read) * len(stored & missing)
        for name, stored in _stored_by_methods(instance.kind).items()
        if name not in (*instance.calls, function.__name__)
    }
    ranked = sorted(filter(scores.__getitem__, scores), key=lambda name: -scores[name])
    return [replace(instance, calls=(*instance.calls, name)) for name in ranked[:_MOST_PREPARING_CALLS]]


def with_further_field(fields: Fields, problem: str) -> list[StandIn]:
    missing = re.match(r"(?:KeyError: |AttributeError: )'?(\w+)'?$", _without_place(problem))
    is_new = missing and missing[1].isidentifier() and missing[1] not in fields.names
    return [Fields((*fields.names, missing[1]))] if missing and is_new else []


def variants(instance: Instance, problem: str) -> list[Instance]:
    """A constructor may take a number where the methods then need an object, a vector or a larger number."""
    is_telling = _MISSING_MEMBER.match(problem) or (_STATES_A_BOUND.search(problem) and _NUMBER.search(problem))
    is_telling = is_telling or re.search(r"(?i)specif|provide|given|requir|\bset\b", problem)
    complaint = _without_place(problem) if is_telling else ""
    others = [replace(instance, variant=1 + each, complaint=complaint) for each in range(MOST_VARIANTS)]
    return [*others, replace(instance, variant=0, complaint="", is_full=True)]


def _without_place(problem: str) -> str:
    return re.sub(r" \([^()]*:\d+\)$", "", problem)


@cache
def _stored_by_methods(kind: type) -> dict[str, set[str]]:
    """For each public method, the attributes that it assigns, by itself or through a private one."""
    codes = _codes_of_methods(kind)
    stored = {
        name: {each.argval for each in dis.get_instructions(code) if each.opname == "STORE_ATTR"}
        for name, code in codes.items()
    }
    return {
        name: stored[name].union(*(stored[each] for each in code.co_names if each.startswith("_") and each in codes))
        for name, code in codes.items()
        if not (name.startswith("_") or is_action(name))
    }


@cache
def _codes_of_methods(kind: type) -> dict[str, CodeType]:
    members = {name: inspect.getattr_static(kind, name, None) for name in dir(kind)}
    methods = {name: innermost(each) for name, each in members.items() if inspect.isfunction(each)}
    return {name: each.__code__ for name, each in methods.items() if inspect.isfunction(each)}


def _within_bounds(problem: str, name: str, usage: Usage) -> Iterator[StandIn]:
    """For "fck must be between 12 and 120". It is about any number, unless its subject is plainly this one."""
    if usage.form not in ("", "real", "whole") or not _STATES_A_BOUND.search(problem):
        return
    if problem.startswith(("TypeError", "IndexError", "AttributeError")) or re.search(r"shape|dimension", problem):
        return
    bounds = sorted(set(map(float, _NUMBER.findall(problem)[:2])))
    values = [sum(bounds) / 2] if len(bounds) == 2 else []
    values += [factor * bound for bound in bounds for factor in (1.5, 0.6)]
    is_named = re.search(rf"\b{re.escape(name)}\b", problem, re.IGNORECASE)
    yield from (Numbers(near=value) for value in list(filter(None, values))[: None if is_named else 2])


def _of_another_type(
    problem: str, usage: Usage, home: dict[str, Any], owner: type | None, is_declared_number: bool
) -> list[StandIn]:
    if usage.form in ("", "real") and re.match(r"(?i)(Type|Value)Error: .*(?<!')\bint(eger)?s?\b", problem):
        return [Fixed("2")]
    missing = _MISSING_MEMBER.match(problem)
    wants_dates = "pandas" in sys.modules and re.search(
        r"(?i)datetime ?index|timedelta|frequency|'(days|year)'", problem
    )
    if wants_dates or (missing and are_of_a_table({missing[1]})):
        return [DATED_SERIES, DATED_TABLE, *(_having(missing[1], home, owner) if missing else ())]
    arrays = [array for words, array in _STRUCTURED.items() if re.search(words, problem, re.IGNORECASE)]
    if arrays and "numpy" in sys.modules:
        return [Fixed(f"__import__('numpy').array({array})") for array in arrays]
    if "not callable" in problem:
        return [FORMULA]
    if usage.is_called or is_declared_number:
        return []
    if missing:
        return [*_having(missing[1], home, owner), *([DATED_SERIES] if "pandas" in sys.modules else [])]
    if re.search(r"\bdate(time)?\b", problem):
        return [*moments(home)]
    classes, words = classes_of_package(home, owner), re.findall(r"\w+", problem)
    named = [each for each in classes if each.kind.__name__ in words][:MOST_CLASSES]
    others = classes if problem.startswith(("TypeError", "AssertionError", "AttributeError")) else []
    alone = list(dict.fromkeys([*named, *others]))[:MOST_CLASSES]
    return [*alone, *(replace(each, count=LISTED) for each in named)]


def _having(member: str, home: dict[str, Any], owner: type | None) -> list[StandIn]:
    having = [each for each in classes_of_package(home, owner) if member in members_of(each.kind)][:MOST_CLASSES]
    return [*having, *(replace(each, count=LISTED) for each in having)]

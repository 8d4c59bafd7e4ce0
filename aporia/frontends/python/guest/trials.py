"""The trials of a call that is made up: what each gives its parameters, and how the next may differ."""

import re
import sys
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .forms import dated_code
from .parameters import Usage
from .stand_ins import (
    LEFT_OUT,
    Fields,
    Instance,
    Numbers,
    StandIn,
)
from .trial_runs import Run


class NoCall(Exception):
    """Why no call can be made up."""


class NotNumeric(NoCall):
    pass


@dataclass
class Call:
    origin: str  # "example", "call" or "signature"
    values: dict[str, Any]  # by parameter, or by a field of one, as `module.b0`
    codes: dict[str, str] = field(default_factory=dict)  # how the module would spell a value that is no literal
    made_up: set[str] = field(default_factory=set)  # the numbers that nobody chose, an object's among them
    dated: set[str] = field(default_factory=set)  # the arrays that it takes as a series or a table with dates
    held: set[str] = field(default_factory=set)  # the numbers that are one of a few choices, and so are not varied
    has_certain_types: bool = True  # of the arguments that are no numbers


class Series(NamedTuple):
    first: float
    step: float
    # What it does for a parameter whose usual size is known: "keeps" that, "scales" it, or "overrules" it.
    reach: str


class Made(NamedTuple):
    code: str  # an expression for an object
    made_up: set[str]  # which of the numbers in it are
    renumbered: "Callable[[Series], Made] | None" = None  # with other numbers, if it takes those


@dataclass(frozen=True)
class Trial:
    chosen: dict[str, StandIn]
    series: Series | None = None
    call: Call | None = None  # None if an argument could not be made
    run: Run = field(default_factory=Run)

    @property
    def ending(self) -> str:
        return self.run.ending

    @property
    def has_numbers(self) -> bool:
        return bool(self.call and (self.call.made_up or any(type(each) is float for each in self.call.values.values())))

    @property
    def progress(self) -> tuple[bool, int, bool]:
        return self.ending == "works", self.run.lines, self.ending == "out of range"

    def is_better(self, other: "Trial") -> bool:
        """One line may need several fields, or several calls that prepare an object."""
        if self.progress != other.progress:
            return self.progress > other.progress
        return self.run.problem != other.run.problem and self._supplied > other._supplied

    @property
    def _supplied(self) -> int:
        fields = sum(len(each.names) for each in self.chosen.values() if isinstance(each, Fields))
        return fields + sum(len(each.calls) for each in self.chosen.values() if isinstance(each, Instance))


def changes_of(
    chosen: dict[str, StandIn], options: dict[str, list[StandIn]], wanted: Container[str]
) -> Iterator[dict[str, StandIn]]:
    """The likelier first. Two parameters that meet on one line, such as two vectors, can only change together.

    One that is left out gets only its likeliest stand-in, unless it is `wanted`.
    """
    left_out = [name for name, each in chosen.items() if each == LEFT_OUT and name not in wanted]
    given = {name: options[name][1] for name in left_out if len(options[name]) > 1}
    changes = [*({name: each} for name, each in given.items()), given]
    for rank in range(max(map(len, options.values()), default=0)):
        for name in (name for name in chosen if rank < len(options[name]) and name not in left_out):
            each = options[name][rank]
            sharing = [other for other in chosen if each in options[other] and other not in left_out]
            changes += [dict.fromkeys(sharing, each), {name: each}]
    distinct = {tuple((chosen | change).values()): chosen | change for change in changes}
    return (each for each in distinct.values() if each != chosen)


def named_in(problem: str, chosen: dict[str, StandIn]) -> list[str]:
    """Of the parameters that are left out."""
    words = re.findall(r"\w+", problem)
    return [name for name, each in chosen.items() if each == LEFT_OUT and name in words]


def single_changes_of(chosen: dict[str, StandIn], options: dict[str, list[StandIn]]) -> Iterator[dict[str, StandIn]]:
    for rank in range(max(map(len, options.values()), default=0)):
        yield from (
            chosen | {name: own[rank]} for name, own in options.items() if own[rank:] and own[rank] != chosen[name]
        )


class _Record(dict[str, float]):
    """Stands for any form that `fitting` may give to fields."""

    def __getattr__(self, name: str) -> float:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def argument_of(call: Call, name: str, stand_in: StandIn) -> Any:
    """The argument for a trial. `fitting` finds these forms again for the calls that count."""
    match stand_in:
        case Fields(names):
            return _Record({own: call.values[f"{name}.{own}"] for own in names})
        case Numbers(holder="numpy"):
            return sys.modules["numpy"].float64(call.values[name])
        case Numbers(holder="row"):
            return sys.modules["numpy"].array([call.values[name]])
        case Numbers(holder="column"):
            return sys.modules["pandas"].Series(call.values[name])
        case Numbers(holder="dated"):
            return eval(code_of(call, name, stand_in, Usage()))
    return call.values[name]


def code_of(call: Call, name: str, stand_in: StandIn, usage: Usage) -> str:
    """For an argument of a constructor."""
    if isinstance(stand_in, Fields):
        fields = dict(argument_of(call, name, stand_in))
        if usage.members.isdisjoint(fields):
            return repr(fields)
        return f"__import__('types').SimpleNamespace({', '.join(f'{own}={each}' for own, each in fields.items())})"
    value = call.values[name]
    if isinstance(stand_in, Numbers) and stand_in.holder in ("column", "dated") and stand_in.shape:
        return dated_code("__import__('pandas')", str(value.tolist()), stand_in.shape)
    if name in call.made_up and hasattr(value, "tolist"):
        return f"__import__('numpy').array({value.tolist()})"
    return call.codes.get(name) or repr(value)

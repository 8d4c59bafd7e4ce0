"""What a lifter hands back, and `frontends/python/lowering.py` makes a model of. Nothing here is Python's own.

It is looser than A-IR, so that a lifter can write as it goes. A register may be read wherever it has been written, even
outside its block. A variable is a register that only `Assign` writes, and that starts as 0 or false. The inputs are the
first registers. An `origin` is an index into the listing's origins, or None for what stands nowhere in the source.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

# A file, then line, column, end line and end column.
Place = tuple[str, int, int, int, int]
# As A-IR's: the name of the last call of an origin, for an instruction that computes the derivative of what is there.
BACKWARD = "(gradient)"


class NotLifted(Exception):
    """`reason` is a phrase such as "it calls scipy.optimize.brentq, which is compiled"."""

    def __init__(self, reason: str, place: Place | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.place = place


class Origin(NamedTuple):
    place: Place
    calls: tuple[tuple[str, Place], ...]  # that lead there: a function's name, and the place of its call


class ExceptionSite(NamedTuple):
    exception: str  # the name of its class, or "NotLifted" where the real code goes on in a way that was not followed
    message: str
    origin: int | None
    deliberate: bool  # the author wrote a `raise` or an `assert`


class UnitMistake(NamedTuple):
    message: str
    place: Place


class Named(NamedTuple):
    name: str
    register: int
    origin: int | None
    is_state: bool = False  # of a loop


@dataclass(eq=False)
class LoadConstant:
    target: int
    value: float | bool
    origin: int | None


@dataclass(eq=False)
class Compute:
    target: int
    operator: str  # of A-IR, with A-IR's meaning
    operands: list[int]
    origin: int | None
    is_library_square: bool = False  # a power of 2 that must not be taken for a product


@dataclass(eq=False)
class Select:
    """One of two values that are both computed already."""

    target: int
    condition: int
    then: int
    otherwise: int
    origin: int | None


@dataclass(eq=False)
class Assign:
    variable: int
    source: int
    origin: int | None


@dataclass(eq=False)
class If:
    condition: int
    then: list["Instruction"]
    otherwise: list["Instruction"]
    origin: int | None


@dataclass(eq=False)
class Repeat:
    count: int
    body: list["Instruction"]
    origin: int | None
    going: int | None = None  # a variable that the body makes false to end the loop


@dataclass(eq=False)
class Check:
    """Unless the condition holds, the run ends with an exception."""

    error: int  # an index into the listing's errors
    condition: int
    value: int | None  # of the operation that raises, if it has one
    origin: int | None


Instruction = LoadConstant | Compute | Select | Assign | If | Repeat | Check
# An operator, and the library function that computes it with its number of arguments, or None for the C library's.
Provider = tuple[str, tuple[str, int] | None]


@dataclass(eq=False)
class Listing:
    name: str
    place: Place  # of that name
    body: list[Instruction]
    results: list[Named]
    named: list[Named]  # the variables of the source, in the order in which they were assigned
    truths: list[int]  # the variables that hold truth values
    errors: list[ExceptionSite]
    origins: list[Origin]
    sources: dict[str, str]  # the text of each file
    reordered: bool = False  # the real code may round in a way that these instructions do not cover
    providers: list[Provider] = field(default_factory=list)
    # The operators that two providers compute of the same operands. A-IR takes the two values to be equal.
    contested: list[str] = field(default_factory=list)
    # If given: the widest format that it computes in. Each operation is then followed by the rounding to its own.
    precision: str = ""
    has_coarse_kernel: bool = False  # it calls one such as `log_softmax`, whose error near 0 is that of a number near 1
    caveats: list[str] = field(default_factory=list)  # what a report must say is not judged
    framework: str = ""  # the package that it computes with, if that has a backward pass
    unit_mistakes: list[UnitMistake] = field(default_factory=list)
    has_fast_math: bool = False  # its compiler may rearrange the arithmetic

    @property
    def has_arms(self) -> bool:
        return any(isinstance(each, (If, Select, Repeat)) for each in self.body)

    def to_json(self) -> dict[str, Any]:
        """Records become rows. Thousands of origins share a few chains of calls, so each chain is given once."""
        chains: dict[object, int] = {}
        origins = [(place, chains.setdefault(calls, len(chains))) for place, calls in self.origins]
        return {**vars(self), "body": _rows(self.body), "origins": origins, "chains": list(chains)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Listing":
        fields = dict(data)
        chains = [tuple((name, tuple(place)) for name, place in chain) for chain in fields.pop("chains")]
        fields["origins"] = [Origin(tuple(place), chains[chain]) for place, chain in data["origins"]]
        fields["body"] = _instructions(data["body"])
        for name, kind in _RECORDS.items():
            fields[name] = [kind(*row) for row in data[name]]
        return cls(**fields)


_RECORDS = {"results": Named, "named": Named, "errors": ExceptionSite, "unit_mistakes": UnitMistake}
_KINDS = {kind.__name__: kind for kind in Instruction.__args__}


def _rows(code: list[Instruction]) -> list[list[Any]]:
    rows = []
    for each in code:
        if isinstance(each, If):
            rows.append(["If", each.condition, _rows(each.then), _rows(each.otherwise), each.origin])
        elif isinstance(each, Repeat):
            rows.append(["Repeat", each.count, _rows(each.body), each.origin, each.going])
        else:
            rows.append([type(each).__name__, *vars(each).values()])
    return rows


def _instructions(rows: list[list[Any]]) -> list[Instruction]:
    code = []
    for kind, *fields in rows:
        code.append(each := _KINDS[kind](*fields))
        if isinstance(each, If):
            each.then, each.otherwise = _instructions(fields[1]), _instructions(fields[2])
        elif isinstance(each, Repeat):
            each.body = _instructions(fields[1])
    return code

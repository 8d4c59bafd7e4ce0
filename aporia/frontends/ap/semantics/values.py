"""What the checker knows of a value, and the position-free code that one statement lowers to."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from aporia.frontends.ap.semantics.units import PURE, Unit
from aporia.frontends.ap.syntax import tree
from aporia.ir.model import Instruction
from aporia.source.diagnostics import Diagnostic
from aporia.source.spans import Span


class Type(NamedTuple):
    # "unknown" follows an error, or stands for a unit that is not inferred yet. It agrees with everything.
    kind: Literal["number", "truth", "unknown"]
    unit: Unit = PURE
    bare: bool = False  # built from literals and built-in constants, so it takes the unit that its place needs
    constant: float | None = None


UNKNOWN = Type("unknown")
TRUTH = Type("truth")
NUMBER = Type("number")


class Value(NamedTuple):
    slot: int  # a statement's own values count from 0, and those it reads from -1 down
    type: Type
    node: tree.Node


@dataclass(frozen=True, slots=True, eq=False)
class Callee:
    definition: tree.Function
    scope: "dict[str, Type | Callee]"  # what its body can see
    size: int  # with its own calls expanded


Meaning = Type | Callee


class Problem(NamedTuple):
    diagnostic: Diagnostic
    function: str = ""  # the key of the `fn` whose lines the span counts, or empty for the statement itself
    call: Span | None = None  # in the statement itself, if the problem is in a `fn`


@dataclass(slots=True, eq=False)
class Fragment:
    """One statement, checked and lowered. It depends only on the statement's text and the types that it reads."""

    # Its registers are slots. A span counts lines from its statement, or from the `fn` whose key is its `file`.
    block: list[Instruction] = field(default_factory=list)
    units: list[str] = field(default_factory=list)  # for each of its own slots
    reads: list[str] = field(default_factory=list)  # the names in slots -1, -2 and so on
    functions: dict[str, None] = field(default_factory=dict)  # the key of each `fn` expanded in it
    slot: int = 0  # of its value
    type: Type = UNKNOWN
    constants: tuple[tuple[float, Type], ...] | None = None  # an input's domain or a check's parameters, if sound
    callee: Callee | None = None
    problems: list[Problem] = field(default_factory=list)
    unresolved: list[tree.Name | tree.Call] = field(default_factory=list)  # the builder knows enough to say why

    def read_at(self, slot: int) -> str:
        return self.reads[-1 - slot]

    def has_errors(self) -> bool:
        if self.problems:
            return any(problem.diagnostic.severity == "error" for problem in self.problems) or bool(self.unresolved)
        return bool(self.unresolved)

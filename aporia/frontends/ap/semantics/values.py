"""What the checker knows of a value, and the position-free code that one statement lowers to."""

from collections.abc import Iterator, Sequence
from dataclasses import field
from functools import lru_cache
from math import prod
from typing import Literal, NamedTuple

from aporia.frontends.ap.semantics.unit_names import OwnUnit
from aporia.frontends.ap.semantics.units import PURE, Unit
from aporia.frontends.ap.syntax import tree
from aporia.ir import model as ir
from aporia.ir.elements import Shape, elements_of
from aporia.ir.limits import ARRAY_LIMIT
from aporia.records import record
from aporia.source.diagnostics import Diagnostic
from aporia.source.spans import Span

_MOST_SLOTS = 2 * ARRAY_LIMIT  # of a complex array


class Type(NamedTuple):
    # "unknown" follows an error, or stands for a unit that is not inferred yet. It agrees with everything.
    kind: Literal["number", "complex", "truth", "unknown", "function", "several"]
    unit: Unit = PURE
    bare: bool = False  # built from literals and built-in constants, so it takes the unit that its place needs
    constant: float | None = None  # of a single value; a truth value is 0 or 1
    shape: Shape = ()
    elements: tuple[float, ...] | None = None  # of a constant array, row by row
    whole: bool = False  # a whole number if it is finite; or a truth value that compares such numbers
    counted: bool = False  # a whole constant that comes from a `for` or a `len`. An `if` on one is decided at once
    moves: bool = False  # only in a scope: the name is a state or a counter, so a `let` must copy it

    @property
    def size(self) -> int:
        """How many slots it has. Those of a complex value are all its real parts, and then all its imaginary ones."""
        elements = prod(self.shape) if self.shape else 1
        return 2 * elements if self.kind == "complex" else elements

    @property
    def varying(self) -> "Type":
        """Without all that is known of the value itself."""
        return Type(self.kind, self.unit, self.bare, shape=self.shape)


UNKNOWN = Type("unknown")
TRUTH = Type("truth")


@lru_cache(1024)
def number_in(unit: Unit) -> Type:
    """Most values have one of a few such types, and a shared one is quicker to make and to compare."""
    return Type("number", unit)


NUMBER = number_in(PURE)


@record(slots=True, eq=False)
class Value:
    slots: Sequence[int]  # one for each element. A statement's own count from 0, and those it reads are negative
    type: Type
    node: tree.Node
    parts: "tuple[Value, ...]" = ()  # of several values
    function: "Callee | str" = ""  # of a `fn` passed as an argument; a built-in one goes by its name

    @property
    def slot(self) -> int:
        return self.slots[0]

    def at(self, node: tree.Node) -> "Value":
        return Value(self.slots, self.type, node, self.parts, self.function)

    def _replace(self, *, type: Type) -> "Value":
        return Value(self.slots, type, self.node, self.parts, self.function)


def unknown(node: tree.Node, shape: Shape = ()) -> Value:
    return Value((0,) * prod(shape), Type("unknown", shape=shape), node)


def parts_of(value: Value) -> tuple[Value, Value]:
    """The real part and the imaginary part of a complex value."""
    own = value.type._replace(kind="number")
    return Value(value.slots[: own.size], own, value.node), Value(value.slots[own.size :], own, value.node)


def of_parts(real: Value, imag: Value, node: tree.Node) -> Value:
    if real.type.kind == "unknown":
        return real.at(node)
    return Value((*real.slots, *imag.slots), real.type.varying._replace(kind="complex"), node)


def named_slots(name: str, own: Type, slots: Sequence[int]) -> Iterator[tuple[str, ir.Element | None, int]]:
    """The name and place of each number in a value, with its slot or its register."""
    if own.kind == "complex":
        half = len(slots) // 2
        slots = [slot for pair in zip(slots[:half], slots[half:], strict=True) for slot in pair]
    for (text, element), slot in zip(elements_of(name, own.shape, own.kind == "complex"), slots, strict=True):
        yield text, element, slot


@lru_cache(1024)
def read_slots(read: int, size: int) -> Sequence[int]:
    """The slots of the name at this place in `Fragment.reads`."""
    first = -1 - read * _MOST_SLOTS
    return range(first, first - size, -1)


def read_at(slot: int) -> tuple[int, int]:
    """The place in `Fragment.reads`, and the element."""
    return divmod(-1 - slot, _MOST_SLOTS)


class Home(NamedTuple):
    """Where a statement's spans count from: a line of a library, or of the model's own `fn` with this key."""

    file: str = ""
    line: int = 0


@record(slots=True, eq=False)
class Callee:
    definition: tree.Function | tree.BlockFunction
    scope: "dict[str, Meaning]"  # what its body can see
    size: int  # with its own calls expanded
    home: Home


@record(slots=True, eq=False)
class LibraryValue:
    """A library's `let`. It is computed in each statement that reads it."""

    definition: tree.Definition
    place: int  # among the definition's names
    scope: "dict[str, Meaning]"
    home: Home


Meaning = Type | Callee | LibraryValue | OwnUnit


class Problem(NamedTuple):
    diagnostic: Diagnostic
    home: Home = Home()
    call: ir.Call | None = None  # if the problem is in a `fn`: its name, and the call in the statement itself


@record(frozen=False, slots=True, eq=False)
class Fragment:
    """One statement, checked and lowered. It depends only on the statement's text and the types that it reads."""

    # Its registers are slots, its rules and errors count from 0, and the `file` of a span is that of a `Home`.
    block: list[ir.Instruction] = field(default_factory=list)
    units: list[str] = field(default_factory=list)  # for each of its own slots
    rules: dict[Span, ir.Rule] = field(default_factory=dict)
    errors: dict[ir.Error, None] = field(default_factory=dict)
    variables: list[ir.Variable] = field(default_factory=list)  # the names inside the calls
    reads: list[str] = field(default_factory=list)
    files: dict[str, None] = field(default_factory=dict)  # of each `Home` that it has code from
    values: list[Value] = field(default_factory=list)  # one for each name that it gives a value, or else its own
    size: int = 0  # in terms, with calls and arrays written out
    loop_depth: int = 0

    constants: tuple[tuple[float, Type], ...] | None = None  # an input's domain or a check's parameters, if sound
    axes: list[list[str]] = field(default_factory=list)  # of a check: the inputs that each name after `wrt` means
    meaning: Callee | OwnUnit | None = None
    indexed: set[tree.WithUnit] = field(default_factory=set)  # those that turned out to be indices
    problems: list[Problem] = field(default_factory=list)
    # Each with its line in the statement. The builder knows enough to say why.
    unresolved: list[tuple[tree.Name | tree.Call, int]] = field(default_factory=list)

    @property
    def type(self) -> Type:
        return self.values[0].type if self.values else UNKNOWN

    def types(self, count: int) -> list[Type]:
        return [value.type for value in self.values] or [UNKNOWN] * count

    def has_errors(self) -> bool:
        if self.problems:
            return any(problem.diagnostic.severity == "error" for problem in self.problems) or bool(self.unresolved)
        return bool(self.unresolved)

"""What is known of a Python value without running anything."""

import ast
import math
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from aporia.frontends.ap.semantics.units import PURE, Unit
from aporia.frontends.python.units.project import Place
from aporia.records import record
from aporia.source.diagnostics import Diagnostic, Label


class Role(Enum):
    """How a constant factor may be read."""

    PURE = auto()  # a pure number: 1/2, 2, 3, 4, pi
    SCALE = auto()  # a pure number or a conversion, as 1000 is in `millimetres / 1000`
    CONVERSION = auto()  # either of those, or a quantity of another dimension, as 1000 is in `1000 * volume`
    FREE = auto()  # of any unit at all


class Factor(NamedTuple):
    value: float  # NaN if it is not known
    role: Role
    is_named: bool = False


class Level(Enum):
    """Where a temperature counts from. A unit does not tell: kelvins serve for differences too."""

    UNSTATED = auto()
    ABSOLUTE = auto()  # a temperature, and no difference of two
    SHIFTED = auto()  # computed from degC or degF, so that its zero is not known


class Doubt(NamedTuple):
    """A mistake if the value is returned as it is. A later step may excuse it, as `log(a) - log(b)` does `log(a)`."""

    mistake: Diagnostic
    power: float  # of the degC or degF value in a product; 0 for a logarithm


@record(slots=True)
class Constant:
    """A number with no declared unit. In a sum or a comparison it takes the unit that its place needs."""

    value: float  # NaN if it is not known
    factors: tuple[Factor, ...]


@record(slots=True)
class Quantity:
    """A number, or an array of numbers that share a unit: some value in `unit`, times the constant `factors`."""

    unit: Unit
    factors: tuple[Factor, ...] = ()
    origins: tuple[Label, ...] = ()  # the declarations that the unit comes from
    level: Level = Level.UNSTATED
    doubt: Doubt | None = None
    value: float | None = None  # of a constant with a declared unit


@record(slots=True)
class Items:
    """A tuple, a list, or an array whose elements may differ in unit."""

    elements: "tuple[Value, ...]"
    is_array: bool = False  # arithmetic applies to each element
    repeats: bool = False  # its length is not known, and its one element stands for them all


@record(slots=True, eq=False)
class Record:
    """An object's attributes, or a dict's entries."""

    fields: "Mapping[str, Value]"
    cls: "Namespace | None" = None


@record(slots=True)
class Literal:
    value: str | bool | None


@record(slots=True)
class Comparison:
    """A truth value that depends on the numbers, so that both outcomes must be right."""


@record(slots=True)
class Conflict:
    """A variable to which two branches gave different units. It is a mistake once it is read where both arrive."""

    mistake: Diagnostic
    conditions: tuple[ast.AST, ...]  # those that enclose the two branches


@record(slots=True)
class Declaration:
    """A stated unit. It is also the value of the type `Annotated[float, "m/s"]`."""

    unit: Unit
    label: Label
    is_difference: bool = False  # its range is far too low for an absolute temperature


@record(slots=True)
class Library:
    """A module that is not followed as source, or anything in one."""

    name: str  # in full, such as `numpy.linalg.norm`


@record(slots=True)
class Namespace:
    """A module, or a class in it."""

    file: str  # as in a `Span`
    classes: tuple[str, ...] = ()


@record(slots=True)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    place: Place
    closure: "Callable[[str], Value] | None" = None
    receiver: "Value | None" = None  # of a bound method


@record(slots=True)
class Unknown:
    pass


Value = (
    Constant | Quantity | Items | Record | Literal | Comparison | Conflict
    | Declaration | Library | Namespace | Function | Unknown
)  # fmt: skip

UNKNOWN = Unknown()
# Equals `UNKNOWN`. It follows a mistake, and keeps the rest of a long sum from being reported as well.
MISTAKEN = Unknown()
COMPARISON = Comparison()
NONE = Literal(None)
PURE_NUMBER = Quantity(PURE)
# Surely a number, and of any unit: an input that declares none, or a loop's index.
SOME_NUMBER = Quantity(PURE, (Factor(math.nan, Role.FREE),))


class Operand(NamedTuple):
    value: Value
    node: ast.AST

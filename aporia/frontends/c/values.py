"""The values of a C program that is being lifted."""

import math
from collections.abc import Callable
from dataclasses import field
from functools import cached_property

from aporia.frontends.c.tree import INT, VOID, CType, Symbol
from aporia.records import record


@record
class Number:
    """Fixed, or in a register. Two are equal only if they are sure to have the same value."""

    type: CType
    register: int | None = None
    fixed: int | float = field(default=0, compare=False)
    spelling: str = ""  # of the fixed value, which tells 0.0 from -0.0 and makes NaN equal to itself
    lo: float = -math.inf  # an integer is sure to lie between these
    hi: float = math.inf
    is_truth: bool = False  # the register holds a truth value, which stands for 0 or 1
    origin: int | None = field(default=None, compare=False)  # where a fixed value was written or computed

    @property
    def is_fixed(self) -> bool:
        return self.register is None


def fixed(value: int | float, type: CType = INT, origin: int | None = None) -> Number:
    if type.kind == "float":
        return Number(type, None, float(value), repr(float(value)), origin=origin)
    return Number(type, None, int(value), repr(int(value)), int(value), int(value), origin=origin)


FALSE, TRUE = fixed(0), fixed(1)


@record(frozen=False, eq=False)
class Storage:
    """One object in memory. The values of its cells are kept by each path, once that has written them."""

    name: str
    type: CType
    read_initial: "Callable[[], list[Content]]" = list
    unknown: str = ""  # why a cell with no value cannot be read, if that is no fault of the program
    is_open: bool = False  # its length is the caller's affair, and not known

    @cached_property
    def initial(self) -> "list[Content]":
        return self.read_initial()


@record
class Address:
    """An element of an array, which may lie within a larger object. A single value is an array of one."""

    storage: Storage | None  # None for a null pointer
    element: CType = VOID
    start: int = 0  # the array's first cell
    length: int = 1
    index: Number = FALSE

    @property
    def cell(self) -> int:
        """Once the index is fixed."""
        return self.start + int(self.index.fixed) * self.element.cells


@record
class Either:
    """One of two pointers."""

    condition: Number
    then: "Pointer"
    otherwise: "Pointer"


@record
class Opaque:
    """It may be stored and passed on. To look at it is refused."""

    reason: str
    text: str = ""  # of a string literal


@record
class MaybeSet:
    """What a cell holds that only some runs have written."""

    value: "Single"
    is_set: Number


NULL = Address(None)
Pointer = Address | Either
Single = Number | Address | Either | Symbol | Opaque  # a `Symbol` is a function
Content = Single | MaybeSet | None  # of a cell; None if it was never set
Value = Single | tuple[Content, ...]  # a struct is the tuple of its cells, and `void` is the empty one
Cell = tuple[Storage, int]
Memory = dict[Cell, Content]


def zero_of(type: CType) -> Single:
    if type.is_number:
        return fixed(0, type)
    return NULL if type.kind == "pointer" else Opaque(f"it uses a `{type.name}`, which is not modelled")


def split(content: Content) -> tuple[Single | None, Number]:
    """Its value, and whether it has one."""
    if isinstance(content, MaybeSet):
        return content.value, content.is_set
    return content, FALSE if content is None else TRUE

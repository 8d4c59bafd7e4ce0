"""C's types and syntax, as plain data. Only `parsing` knows that they come from libclang."""

from collections.abc import Callable, Iterator
from dataclasses import field
from functools import cached_property
from typing import Literal

from aporia.frontends.python.guest.lifting.instructions import Place as Place
from aporia.records import record

# `other` is whatever is not modelled, such as a union or a `long double`.
TypeKind = Literal["int", "bool", "float", "pointer", "array", "struct", "void", "function", "other"]


@record
class CType:
    """Two types are equal if their values are alike, whatever their names and qualifiers."""

    kind: TypeKind
    bits: int = 0  # of a number
    is_signed: bool = False
    element: "CType | None" = None  # of an array or a pointer. A pointer in a struct has none, to end the recursion
    length: int = 0  # of an array; 0 if it is not given
    fields: tuple[tuple[str, "CType"], ...] = ()
    name: str = field(default="", compare=False)  # as it is written
    size: int = field(default=0, compare=False)  # in bytes
    is_const: bool = field(default=False, compare=False)
    is_volatile: bool = field(default=False, compare=False)

    @property
    def is_number(self) -> bool:
        return self.kind in ("int", "bool", "float")

    @property
    def is_aggregate(self) -> bool:
        return self.kind in ("array", "struct")

    @cached_property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type."""
        if self.kind == "bool":
            return 0, 1
        return (-(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1) if self.is_signed else (0, 2**self.bits - 1)

    @cached_property
    def cells(self) -> int:
        """How many single values it holds. Memory is counted in these, not in bytes."""
        if self.kind == "array" and self.element:
            return self.length * self.element.cells
        return sum(each.cells for _, each in self.fields) if self.kind == "struct" else 1

    def parts(self) -> Iterator[tuple[str, int, "CType"]]:
        """The designator, first cell and type of each element or field."""
        if self.kind == "array" and self.element:
            yield from ((f"[{index}]", index * self.element.cells, self.element) for index in range(self.length))
        offset = 0
        for name, part in self.fields:
            yield f".{name}", offset, part
            offset += part.cells

    @cached_property
    def leaves(self) -> list[tuple[str, "CType"]]:
        """The designator and type of each cell, such as `.v[2]`."""
        if not self.is_aggregate:
            return [("", self)]
        return [(outer + inner, leaf) for outer, _, part in self.parts() for inner, leaf in part.leaves]


INT = CType("int", 32, True, name="int", size=4)
LONG = CType("int", 64, True, name="long long", size=8)
FLOAT = CType("float", 32, name="float", size=4)
DOUBLE = CType("float", 64, name="double", size=8)
VOID = CType("void", name="void")


@record(frozen=False, eq=False)
class Symbol:
    """A variable or a function, as one file declares it."""

    name: str
    type: CType
    place: Place
    is_static: bool  # it outlives a call: a function, a global or a static local
    is_external: bool  # other files share it
    is_system: bool  # the compiler or a system header declares it
    is_weak: bool  # the linker prefers any other definition
    file: str  # that was being compiled
    read_definition: Callable[[], "Node | None"] = field(repr=False)

    @cached_property
    def definition(self) -> "Node | None":
        """A `function` or a `declare`, if its own file has one."""
        return self.read_definition()


@record(frozen=False, eq=False)
class Node:
    """
    | kind | children | other fields |
    |---|---|---|
    | number, string | | `value`, `text` |
    | name | | `symbol` |
    | cast, brackets | the operand | `text` is "written" for an explicit cast |
    | unary, binary, assign | the operands | `text` is the operator; "x++" is the postfix one |
    | choice, index, call | the operands, the function first | |
    | member | the struct, or a pointer to it | `text` is the field |
    | list, designated | the items; the designators (`field` or `number`) and then the value | `text` marks a range |
    | literal, statements | the `list` of a compound literal; the `block` of GNU's `({ })` | |
    | declare | any initialiser | `symbol` |
    | function | a `declare` for each parameter, then the body | `symbol`; `type` is that of the result |
    | block, group | the statements; a group opens no scope | |
    | if, switch, return | as written | |
    | loop | the condition, the step and the body | `text` is "do" if the body comes first |
    | label, case, default | none: a block holds them as statements | `text`, `value` |
    | goto, break, continue, nothing | | `text` |
    | refused | | `text` says why |
    """

    kind: str
    type: CType
    place: Place
    children: tuple["Node", ...] = ()
    text: str = ""
    value: int | float = 0
    symbol: Symbol | None = None

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)

    @property
    def bare(self) -> "Node":
        """Without the brackets and implicit conversions around it."""
        node = self
        while node.kind == "brackets" or (node.kind == "cast" and not node.text):
            node = node.children[0]
        return node

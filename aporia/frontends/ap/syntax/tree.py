"""The syntax tree.

A statement does not know where it stands: its spans count lines from 0 at its first line (columns are true), so
that it can be reused wherever an edit moves it. Add `Placed.line` with `shifted`. Nodes compare by identity.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from aporia.frontends.ap.syntax.tokens import Token
from aporia.source.diagnostics import Diagnostic
from aporia.source.spans import Span


@dataclass(slots=True, eq=False)
class Node:
    span: Span


@dataclass(slots=True, eq=False)
class UnitFactor(Node):
    name: str  # a unit's name, or a number
    power: Fraction


@dataclass(slots=True, eq=False)
class UnitText(Node):
    factors: tuple[UnitFactor, ...]
    text: str
    bracketed: bool = False


@dataclass(slots=True, eq=False)
class Number(Node):
    text: str


@dataclass(slots=True, eq=False)
class Truth(Node):
    value: bool


@dataclass(slots=True, eq=False)
class Name(Node):
    text: str


@dataclass(slots=True, eq=False)
class Group(Node):
    inner: Node


@dataclass(slots=True, eq=False)
class Unary(Node):
    operator: str
    operand: Node


@dataclass(slots=True, eq=False)
class Binary(Node):
    operator: str
    left: Node
    right: Node


@dataclass(slots=True, eq=False)
class If(Node):
    condition: Node
    then: Node
    otherwise: Node


@dataclass(slots=True, eq=False)
class Call(Node):
    function: Name
    arguments: tuple[Node, ...]


@dataclass(slots=True, eq=False)
class WithUnit(Node):
    operand: Node
    unit: UnitText


@dataclass(slots=True, eq=False)
class Convert(Node):
    operand: Node
    unit: UnitText


@dataclass(slots=True, eq=False)
class Between(Node):
    operand: Node
    lo: Node
    hi: Node


@dataclass(slots=True, eq=False)
class Statement(Node):
    # The parser fills these in, so that an unchanged statement is never walked again.
    reads: tuple[str, ...] = field(default=(), kw_only=True)  # names read as values
    calls: tuple[str, ...] = field(default=(), kw_only=True)  # the `function_key` of each call, with repeats
    depends: tuple[str, ...] = field(default=(), kw_only=True)  # every key of the scope that its meaning hangs on
    size: int = field(default=0, kw_only=True)  # nodes


@dataclass(slots=True, eq=False)
class Header(Statement):
    name: Name
    title: str


@dataclass(slots=True, eq=False)
class Input(Statement):
    name: Name
    unit: UnitText | None
    values: tuple[Node, ...]  # the two bounds, or the choices
    is_choice: bool
    log: bool
    domain: Span
    note: str


@dataclass(slots=True, eq=False)
class Output(Statement):
    name: Name
    unit: UnitText | None


@dataclass(slots=True, eq=False)
class Definition(Statement):
    kind: Literal["let", "state"]
    name: Name
    units: tuple[UnitText, ...]  # annotations, before and after the value
    value: Node


@dataclass(slots=True, eq=False)
class Function(Statement):
    name: Name
    parameters: tuple[Name, ...]
    value: Node


@dataclass(slots=True, eq=False)
class Precision(Statement):
    name: Name


@dataclass(slots=True, eq=False)
class Rule(Statement):
    kind: Literal["require", "assume"]
    condition: Node
    tolerance: Node | None
    text: str
    note: str


@dataclass(slots=True, eq=False)
class Until(Statement):
    condition: Node


@dataclass(slots=True, eq=False)
class Loop(Statement):
    count: Node
    until: Until | None  # a statement of its own, as it is read in the scope at the end of the body


@dataclass(slots=True, eq=False)
class Advance(Statement):
    name: Name
    value: Node


@dataclass(slots=True, eq=False)
class Assignment(Statement):
    """`x = 1`, which lacks its `let` or `advance`."""

    name: Name
    value: Node


@dataclass(slots=True, eq=False)
class Watch(Statement):
    name: Name  # the expression's text if the author gave none
    value: Node


@dataclass(slots=True, eq=False)
class Check(Statement):
    relation: Name
    subject: Name
    inputs: tuple[Name, ...]
    parameters: tuple[Node, ...]
    text: str
    place: Span  # of the relation with its arguments
    note: str


@dataclass(slots=True, eq=False)
class Close(Statement):
    """The brace that ends a block."""


@dataclass(slots=True, eq=False)
class Broken(Statement):
    """Did not parse. What it seems to declare and read is kept, so that no further error follows from it."""

    keyword: str
    name: Name | None
    opens: bool
    is_foreign_block: bool = False  # its braces follow `if` or `fn`, as in other languages


@dataclass(slots=True, eq=False)
class Parsed:
    statement: Statement
    tokens: tuple[Token, ...]
    problems: tuple[Diagnostic, ...] = ()


@dataclass(slots=True, eq=False)
class Placed:
    line: int
    statement: Statement
    tokens: tuple[Token, ...]  # with spans like the statement's
    body: "list[Placed] | None" = None  # of a model or a loop
    end: Span | None = None  # of the closing brace, in the file


def function_key(name: str) -> str:
    """Functions and variables share one table but not their names."""
    return name + "()"


def as_power(number: float) -> Fraction:
    """The fraction that the author of a power meant: 1/3 for the float nearest to it, 487/100 for 4.87."""
    return Fraction(number).limit_denominator(10**6)


def ungrouped(node: Node) -> Node:
    while isinstance(node, Group):
        node = node.inner
    return node


def children(node: Node) -> tuple[Node, ...]:
    """The expressions and units directly inside a node. Declared and called names are not among them."""
    match node:
        case Binary():
            return node.left, node.right
        case Name() | Number():
            return ()
        case Group():
            return (node.inner,)
        case Unary():
            return (node.operand,)
        case Call():
            return node.arguments
        case If():
            return node.condition, node.then, node.otherwise
        case WithUnit() | Convert():
            return node.operand, node.unit
        case UnitText():
            return node.factors
        case Between():
            return node.operand, node.lo, node.hi
        case Definition():
            return *node.units, node.value
        case Function() | Advance() | Assignment() | Watch():
            return (node.value,)
        case Input():
            return (node.unit, *node.values) if node.unit else node.values
        case Output():
            return (node.unit,) if node.unit else ()
        case Rule():
            return (node.condition, node.tolerance) if node.tolerance else (node.condition,)
        case Loop():
            return (node.count,)
        case Until():
            return (node.condition,)
        case Check():
            return node.parameters
    return ()


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, in source order, without recursion."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(children(node))

"""The syntax tree.

A statement does not know where it stands: its spans count lines from 0 at its first line (columns are true), so
that it can be reused wherever an edit moves it. Add `Placed.line` with `shifted`. Nodes compare by identity.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import field
from fractions import Fraction
from functools import lru_cache
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from aporia.frontends.ap.syntax.tokens import Token
from aporia.records import record
from aporia.source.diagnostics import Diagnostic
from aporia.source.spans import Span


@record(frozen=False, slots=True, eq=False)
class Node:
    span: Span


@record(frozen=False, slots=True, eq=False)
class UnitFactor(Node):
    name: str  # a unit's name, or a number
    power: Fraction


@record(frozen=False, slots=True, eq=False)
class UnitText(Node):
    factors: tuple[UnitFactor, ...]
    text: str
    bracketed: bool = False
    is_complex: bool = False  # a declaration has `complex` or `complex [UNIT]`; the rest is about that unit, if any


@record(frozen=False, slots=True, eq=False)
class Number(Node):
    text: str


@record(frozen=False, slots=True, eq=False)
class Truth(Node):
    value: bool


@record(frozen=False, slots=True, eq=False)
class Name(Node):
    text: str


@record(frozen=False, slots=True, eq=False)
class Group(Node):
    inner: Node


@record(frozen=False, slots=True, eq=False)
class Unary(Node):
    operator: str
    operand: Node


@record(frozen=False, slots=True, eq=False)
class Binary(Node):
    operator: str
    left: Node
    right: Node


@record(frozen=False, slots=True, eq=False)
class If(Node):
    condition: Node
    then: Node
    otherwise: Node


@record(frozen=False, slots=True, eq=False)
class Call(Node):
    function: Name
    arguments: tuple[Node, ...]


@record(frozen=False, slots=True, eq=False)
class WithUnit(Node):
    """`x [m]` and `u[i]` read alike. After anything but a literal number, the operand's shape decides."""

    operand: Node
    unit: UnitText
    index: Node | None = None  # the other reading
    spaced: bool = True


@record(frozen=False, slots=True, eq=False)
class Index(Node):
    operand: Node
    indices: tuple[Node, ...]


@record(frozen=False, slots=True, eq=False)
class Range(Node):
    first: Node
    last: Node


@record(frozen=False, slots=True, eq=False)
class Array(Node):
    elements: tuple[Node, ...]


@record(frozen=False, slots=True, eq=False)
class Clause(Node):
    """`for name in source if condition`."""

    name: Name
    source: Node
    condition: Node | None


@record(frozen=False, slots=True, eq=False)
class Comprehension(Node):
    element: Node
    clauses: tuple[Clause, ...]

    def binder(self, name: Name) -> Name | None:
        """The variable that a name refers to, if it is one of this comprehension's."""
        for clause in reversed(self.clauses) if self.span.covers(name.span) else ():
            is_after = self.element.span.covers(name.span) or name.span.start >= clause.source.span.end
            if is_after and clause.name.text == name.text:
                return clause.name
        return None


@record(frozen=False, slots=True, eq=False)
class Several(Node):
    """The values of a `return`, or of a statement that gives several names theirs."""

    values: tuple[Node, ...]


@record(frozen=False, slots=True, eq=False)
class Target(Node):
    """A name, or some elements of it: what is advanced, or follows `wrt`."""

    name: Name
    indices: tuple[Node, ...] = ()


@record(frozen=False, slots=True, eq=False)
class Convert(Node):
    operand: Node
    unit: UnitText


@record(frozen=False, slots=True, eq=False)
class Between(Node):
    operand: Node
    lo: Node
    hi: Node


@record(frozen=False, slots=True, eq=False)
class Statement(Node):
    # The parser fills these in, so that an unchanged statement is never walked again.
    reads: tuple[str, ...] = field(default=(), kw_only=True)  # names read as values
    calls: tuple[str, ...] = field(default=(), kw_only=True)  # the `function_key` of each call, with repeats
    depends: tuple[str, ...] = field(default=(), kw_only=True)  # every key of the scope that its meaning hangs on
    size: int = field(default=0, kw_only=True)  # nodes


@record(frozen=False, slots=True, eq=False)
class Header(Statement):
    name: Name
    title: str


@record(frozen=False, slots=True, eq=False)
class Input(Statement):
    name: Name
    unit: UnitText | None
    values: tuple[Node, ...]  # the two bounds, or the choices
    is_choice: bool
    log: bool
    domain: Span
    note: str
    shape: tuple[Node, ...] = ()


@record(frozen=False, slots=True, eq=False)
class Output(Statement):
    name: Name
    unit: UnitText | None
    shape: tuple[Node, ...] = ()


@record(frozen=False, slots=True, eq=False)
class Use(Statement):
    path: str
    place: Span  # of the path
    names: tuple[Name, ...]  # empty for all


@record(frozen=False, slots=True, eq=False)
class UnitDefinition(Statement):
    name: Name
    value: Node | None  # None for a base unit


@record(frozen=False, slots=True, eq=False)
class Definition(Statement):
    kind: Literal["let", "state"]
    names: tuple[Name, ...]  # several in `let a, b = ...`
    units: tuple[UnitText, ...]  # annotations, before and after the value
    value: Node

    @property
    def name(self) -> Name:
        return self.names[0]


@record(frozen=False, slots=True, eq=False)
class Function(Statement):
    name: Name
    parameters: tuple[Name, ...]
    value: Node


class Inner(NamedTuple):
    """A statement in the body of a `fn`."""

    line: int  # counted from that of the `fn`
    statement: Statement
    body: "tuple[Inner, ...]" = ()


@record(frozen=False, slots=True, eq=False)
class BlockFunction(Statement):
    """A `fn` with a body. Its span is that of its header, but what it reads and calls includes the body."""

    name: Name
    parameters: tuple[Name, ...]
    body: tuple[Inner, ...] = ()


@record(frozen=False, slots=True, eq=False)
class Return(Statement):
    value: Node


@record(frozen=False, slots=True, eq=False)
class Precision(Statement):
    name: Name


@record(frozen=False, slots=True, eq=False)
class Rule(Statement):
    kind: Literal["require", "assume"]
    condition: Node
    tolerance: Node | None
    text: str
    note: str
    absolute: Node | None = None  # the second tolerance


@record(frozen=False, slots=True, eq=False)
class Until(Statement):
    condition: Node


@record(frozen=False, slots=True, eq=False)
class Loop(Statement):
    count: Node
    until: Until | None  # a statement of its own, as it is read in the scope at the end of the body
    counter: Name | None = None


@record(frozen=False, slots=True, eq=False)
class Advance(Statement):
    targets: tuple[Target, ...]
    value: Node

    @property
    def name(self) -> Name:
        return self.targets[0].name


@record(frozen=False, slots=True, eq=False)
class Assignment(Statement):
    """`x = 1`, which lacks its `let` or `advance`."""

    name: Name
    value: Node


@record(frozen=False, slots=True, eq=False)
class Watch(Statement):
    name: Name  # the expression's text if the author gave none
    value: Node


@record(frozen=False, slots=True, eq=False)
class Check(Statement):
    relation: Name
    subject: Name  # the expression's text, if it is not a name
    inputs: tuple[Target, ...]
    parameters: tuple[Node, ...]
    text: str
    place: Span  # of the relation with its arguments
    note: str
    formula: Watch | None = None  # the subject, if it is not a name; a statement of its own


@record(frozen=False, slots=True, eq=False)
class Close(Statement):
    """The brace that ends a block."""


@record(frozen=False, slots=True, eq=False)
class Broken(Statement):
    """Did not parse. What it seems to declare and read is kept, so that no further error follows from it."""

    keyword: str
    name: Name | None
    opens: bool
    is_foreign_block: bool = False  # its braces follow `if` or `fn`, as in other languages


@record(frozen=False, slots=True, eq=False)
class Section(Statement):
    """In a folded document, a run of `let`s, rules and `fn`s with no body, or of such runs. Its span is the first's."""

    statements: "tuple[tuple[int, Parsed], ...]"  # each with its distance in lines from the first
    names: frozenset[str]  # the keys of those that it declares

    def placed_at(self, line: int) -> "list[Placed]":
        return [Placed(line + row, parsed.statement, parsed.tokens) for row, parsed in self.statements]


@record(frozen=False, slots=True, eq=False)
class Parsed:
    statement: Statement
    tokens: tuple[Token, ...]
    problems: tuple[Diagnostic, ...] = ()


@record(frozen=False, slots=True, eq=False)
class Placed:
    line: int
    statement: Statement
    tokens: tuple[Token, ...]  # with spans like the statement's
    body: "list[Placed] | None" = None  # of a model, a loop or a `fn`
    end: Span | None = None  # of the closing brace, in the file
    owner: "Placed | None" = None  # the `fn` that it stands in


def unfolded(statements: Iterable[Placed]) -> Iterator[Placed]:
    """With the statements of each `Section` in its place."""
    for placed in statements:
        if isinstance(placed.statement, Section):
            yield from unfolded(placed.statement.placed_at(placed.line))
        else:
            yield placed


def function_key(name: str) -> str:
    """Functions and variables share one table but not their names."""
    return name + "()"


def unit_key(name: str) -> str:
    return name + "[]"


@lru_cache(256)
def as_power(number: float) -> Fraction:
    """The fraction that the author of a power meant: 1/3 for the float nearest to it, 487/100 for 4.87."""
    return Fraction(number).limit_denominator(10**6)


def ungrouped(node: Node) -> Node:
    while isinstance(node, Group):
        node = node.inner
    return node


def children(node: Node) -> tuple[Node, ...]:
    """The expressions and units directly inside a node. Declared and called names are not among them."""
    inside = _CHILDREN.get(type(node))
    return inside(node) if inside else ()


def walk(node: Node) -> list[Node]:
    """The node and all below it, in source order, without recursion."""
    nodes, pending = [], [node]
    while pending:
        nodes.append(node := pending.pop())
        if inside := _CHILDREN.get(type(node)):
            pending += inside(node)[::-1]
    return nodes


def free_names(nodes: list[Node]) -> list[Name]:
    """Of the nodes that `walk` gave, the names that no comprehension among them binds."""
    scopes = [node for node in nodes if isinstance(node, Comprehension)]
    names = [node for node in nodes if isinstance(node, Name)]
    bound = {clause.name.text for scope in scopes for clause in scope.clauses}
    return [name for name in names if name.text not in bound or not any(scope.binder(name) for scope in scopes)]


def within(body: tuple[Inner, ...]) -> Iterator[Inner]:
    """At every depth, in source order."""
    for inner in body:
        yield inner
        yield from within(inner.body)


def roots(statement: Statement) -> list[Statement]:
    """The statement, and any statement of its own that stands in it."""
    own = (
        statement.until if isinstance(statement, Loop) else statement.formula if isinstance(statement, Check) else None
    )
    return [statement, own] if own else [statement]


def _present(*nodes: Node | None) -> tuple[Node, ...]:
    return tuple(filter(None, nodes))


_CHILDREN: dict[type, Callable[[Any], tuple[Node, ...]]] = {
    Binary: attrgetter("left", "right"),
    Group: lambda node: (node.inner,),
    Unary: lambda node: (node.operand,),
    Call: attrgetter("arguments"),
    If: attrgetter("condition", "then", "otherwise"),
    **dict.fromkeys((WithUnit, Convert), attrgetter("operand", "unit")),
    UnitText: attrgetter("factors"),
    Between: attrgetter("operand", "lo", "hi"),
    Index: lambda node: (node.operand, *node.indices),
    Range: attrgetter("first", "last"),
    Array: attrgetter("elements"),
    Several: attrgetter("values"),
    Comprehension: lambda node: (node.element, *node.clauses),
    Clause: lambda node: _present(node.source, node.condition),
    Target: attrgetter("indices"),
    Definition: lambda node: (*node.units, node.value),
    **dict.fromkeys((Function, Assignment, Watch, Return), lambda node: (node.value,)),
    Advance: lambda node: (*node.targets, node.value),
    Input: lambda node: _present(*node.shape, node.unit, *node.values),
    Output: lambda node: _present(*node.shape, node.unit),
    UnitDefinition: lambda node: _present(node.value),
    Rule: lambda node: _present(node.condition, node.tolerance, node.absolute),
    Loop: lambda node: (node.count,),
    Until: lambda node: (node.condition,),
    Check: lambda node: (*node.inputs, *node.parameters),
}

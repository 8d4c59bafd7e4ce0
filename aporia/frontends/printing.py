"""A term as text, with the brackets that it needs. A language's printer adds only what it writes in its own way."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import ClassVar

from aporia.ir.operators import OPERATORS
from aporia.ir.terms import Term
from aporia.records import record


class Strength(IntEnum):
    """How tightly each form binds. Calls, names and numbers are atoms."""

    LOOSEST, OR, AND, NOT, COMPARISON, CONVERSION, SUM, PRODUCT, UNARY, POWER, ATOM = range(11)


# The symbol of each operation that stands between its operands, and how tightly it binds.
INFIX = {
    op: (OPERATORS[op].symbol, binding)
    for binding, ops in {
        Strength.OR: ["or"],
        Strength.AND: ["and"],
        Strength.COMPARISON: ["lt", "le", "eq", "gt", "ge", "ne"],
        Strength.SUM: ["add", "sub"],
        Strength.PRODUCT: ["mul", "div", "mod"],
    }.items()
    for op in ops
}


@record
class Printed:
    text: str
    binding: int = Strength.ATOM

    def at(self, needed: int) -> str:
        """In brackets if it binds less tightly than its place needs."""
        return f"({self.text})" if self.binding < needed else self.text


class TermPrinter(ABC):
    infix: ClassVar[Mapping[str, tuple[str, int]]] = INFIX
    power: ClassVar[str]  # with any spaces around it

    def spell(self, term: Term, needed: int = Strength.LOOSEST) -> str:
        return self.printed(term).at(needed)

    def printed(self, term: Term) -> Printed:
        match term.op:
            case "name" | "input":
                return Printed(term.text)
            case "source":
                return Printed(term.text, self.binding_of(term.text))
            case "number":
                return self.number(term)
            case "abs" if term.args[0].op == "number" and term.args[0].value > 0:
                return self.printed(term.args[0])  # how lifted code keeps a library's square apart from `x * x`
            case "call":
                return self.call(term.text, [self.printed(arg) for arg in term.args])
        return self.operation(term.op, [self.printed(arg) for arg in term.args])

    def operation(self, op: str, operands: Sequence[Printed]) -> Printed:
        """Keeps the grouping exactly, since it decides the rounding."""
        match op:
            case "if":
                return self.choice(*operands)
            case "neg":
                return Printed("-" + operands[0].at(Strength.POWER), Strength.UNARY)
            case "not":
                return Printed("not " + operands[0].at(Strength.NOT), Strength.NOT)
            case "pow":
                return Printed(
                    operands[0].at(Strength.ATOM) + self.power + operands[1].at(Strength.POWER), Strength.POWER
                )
        if op not in self.infix:
            return self.call(op, operands)
        symbol, binding = self.infix[op]
        left, right = (
            operands[0].at(binding + 1 if binding == Strength.COMPARISON else binding),
            operands[1].at(binding + 1),
        )
        if binding >= Strength.SUM and right[0] == "-":  # `1 - -2` is hard to read
            right = f"({right})"
        return Printed(f"{left} {symbol} {right}", binding)

    def call(self, function: str, operands: Sequence[Printed]) -> Printed:
        return Printed(f"{function}({', '.join(operand.text for operand in operands)})")

    @abstractmethod
    def number(self, term: Term) -> Printed: ...

    @abstractmethod
    def choice(self, condition: Printed, then: Printed, otherwise: Printed) -> Printed: ...

    @abstractmethod
    def binding_of(self, text: str) -> int:
        """Of an expression that was copied from the source."""

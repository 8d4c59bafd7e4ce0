"""The Aporia text that FPCore is translated into: expressions, tensors of them, and lists of statements.

A tensor is nested tuples, as its shape is known when a benchmark is translated.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from aporia.frontends.ap.printing import ModelPrinter
from aporia.frontends.ap.syntax.tokens import RESERVED
from aporia.frontends.fpcore.reader import Inexpressible
from aporia.frontends.printing import Printed, Strength
from aporia.ir.operators import OPERATORS
from aporia.records import record

# Calls and loop conditions are expanded in place, which can double the text at each level of nesting.
# The longest model from FPBench has under 5,000 characters.
TEXT_LIMIT = 50_000

_RESERVED = RESERVED | {
    "fn",
    "assume",
    "precision",
    "until",
    "within",
    "to",
    "log",
    "pi",
    "inf",
    "f32",
    "f16",
    "bf16",
    "ceil",
}
_WORD = re.compile(r"\b[A-Za-z_]\w*\b\(?")


class TextTooLong(Inexpressible):
    def __init__(self) -> None:
        super().__init__(f"it expands to over {TEXT_LIMIT:,} characters")


@record
class Expression(Printed):
    is_truth: bool = False
    may_be_nan: bool = True
    is_whole: bool = False
    value: float | None = None  # if it is known now; 0 or 1 for a condition

    def __post_init__(self) -> None:
        if len(self.text) > TEXT_LIMIT:
            raise TextTooLong


Value = Expression | tuple["Value", ...]


def number(value: float) -> Expression:
    if math.isnan(value):
        return Expression("inf - inf", Strength.SUM)
    text = "pi" if value == math.pi else repr(value).removesuffix(".0")
    if abs(value) >= 1e6 and float(short := f"{value:g}") == value:
        text = short
    text = re.sub(r"e\+?(-?)0?", r"e\1", text)
    return Expression(
        text, Strength.UNARY if text[0] == "-" else Strength.ATOM, False, False, value.is_integer(), value
    )


def operation(op: str, *operands: Expression) -> Expression:
    """`op` is a key of `OPERATORS`, or `if`."""
    printed = ModelPrinter().operation(op, operands)
    return Expression(printed.text, printed.binding, operands[1].is_truth if op == "if" else OPERATORS[op].gives_truth)


def negation(condition: Expression) -> Expression:
    known = None if condition.value is None else float(not condition.value)
    return replace(operation("not", Expression(condition.at(Strength.ATOM))), value=known)


def identifier(wanted: str) -> str:
    """A name that the language accepts and that is safe in a file name."""
    letters = "".join(part for part in unicodedata.normalize("NFKD", wanted) if not unicodedata.combining(part))
    name = "_".join(re.findall("[A-Za-z0-9]+", letters))[:60] or "v"
    return f"v{name}" if name[0].isdigit() else f"{name}_" if name in _RESERVED else name


@record(frozen=False, eq=False)
class Line:
    text: str
    loop: "Line | None"  # the header of the loop that it stands in


class Listing:
    """The statements of one model. Only those that a root needs are printed, as any other would be judged a result."""

    def __init__(self) -> None:
        self.loop: Line | None = None  # the loop that is being written
        self._statements: list[Line] = []
        self._definitions: dict[str, list[Line]] = defaultdict(list)
        self._roots: list[Line] = []
        self._names: set[str] = set()
        self._attempts: Counter[str] = Counter()
        self._size = 0

    def fresh(self, wanted: str) -> str:
        name = stem = identifier(wanted)
        while name in self._names:
            self._attempts[stem] += 1
            name = f"{stem}_{self._attempts[stem] + 1}"
        self._names.add(name)
        return name

    def add(self, text: str, defines: str = "") -> Line:
        """A statement that is printed if what it defines is read. A function `f` is defined as `f(`."""
        statement = self._new(text, self.loop, defines)
        self._statements.append(statement)
        return statement

    def add_root(self, text: str) -> None:
        self._roots.append(self.add(text))

    def add_outside_loops(self, text: str, defines: str) -> None:
        outermost = self.loop
        while outermost and outermost.loop:
            outermost = outermost.loop
        position = self._statements.index(outermost) if outermost else len(self._statements)
        self._statements.insert(position, self._new(text, None, defines))

    def lines(self) -> list[str]:
        needed = self._needed()
        lines: list[str] = []
        open_loops: list[Line] = []
        for statement in [*(statement for statement in self._statements if statement in needed), Line("", None)]:
            while open_loops and open_loops[-1] is not statement.loop:
                open_loops.pop()
                lines.append("  " * len(open_loops) + "}")
            lines.append("  " * len(open_loops) + statement.text)
            if statement.text.endswith("{"):
                open_loops.append(statement)
        return lines[:-1]

    def _new(self, text: str, loop: Line | None, defines: str) -> Line:
        self._size += len(text)
        if self._size > TEXT_LIMIT:
            raise TextTooLong
        statement = Line(text, loop)
        self._definitions[defines].append(statement)
        return statement

    def _needed(self) -> set[Line]:
        needed: set[Line] = set()
        pending = list(self._roots)
        while pending:
            if (statement := pending.pop()) in needed:
                continue
            needed.add(statement)
            pending += [statement.loop] if statement.loop else []
            if not statement.text.startswith("fn "):  # its parameters are not the model's names
                pending += [source for word in _WORD.findall(statement.text) for source in self._definitions[word]]
        return needed


def elements(value: Value) -> list[Expression]:
    return [value] if isinstance(value, Expression) else [element for part in value for element in elements(part)]


def shape_of(value: Value) -> tuple[int, ...]:
    return () if isinstance(value, Expression) else (len(value), *shape_of(value[0]))


def shaped(flat: Sequence[Value], shape: Sequence[int]) -> Value:
    if not flat or len({shape_of(each) for each in flat}) > 1:
        raise Inexpressible("it has a tensor that is empty, or whose rows differ in size")
    if not shape:
        return flat[0]
    stride = len(flat) // shape[0]
    return tuple(shaped(flat[at : at + stride], shape[1:]) for at in range(0, len(flat), stride))


def mapped(value: Value, change: Callable[[Expression], Value]) -> Value:
    return change(value) if isinstance(value, Expression) else tuple(mapped(part, change) for part in value)


def chosen(condition: Expression, then: Value, otherwise: Value) -> Value:
    pairs = list(zip(elements(then), elements(otherwise), strict=False))
    if shape_of(then) != shape_of(otherwise):
        raise Inexpressible("the arms of an `if` differ in shape")
    if any(first.is_truth != second.is_truth for first, second in pairs):
        raise Inexpressible("one arm of an `if` is a number and the other a condition")
    return shaped([operation("if", condition, *pair) for pair in pairs], shape_of(then))


def indexed(tensor: Value, index: Expression) -> Value:
    """An index that is known only at run time gives NaN where it is out of range."""
    if isinstance(tensor, Expression):
        raise Inexpressible("`ref` has more indices than its tensor has dimensions")
    if index.value is not None:
        if index.value not in range(len(tensor)):
            raise Inexpressible(f"the index {index.text} is outside a tensor of size {len(tensor)}")
        return tensor[int(index.value)]
    found = mapped(tensor[0], lambda _: number(math.nan))
    for at in reversed(range(len(tensor))):
        found = chosen(operation("eq", index, number(float(at))), tensor[at], found)
    return found

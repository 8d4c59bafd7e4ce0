"""The Aporia text that FPCore is translated into: expressions that know their precedence, and lists of statements."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import IntEnum

from aporia.frontends.fpcore.reader import Inexpressible

# Calls and loop conditions are expanded in place, which can double the text at each level of nesting.
# The longest model from FPBench has under 5,000 characters.
TEXT_LIMIT = 50_000

_RESERVED = re.compile(
    "model|input|state|output|let|advance|loop|watch|require|check|in|wrt|and|or|not|true|false|if|then|else"
    "|fn|assume|precision|until|within|to|log|pi|inf|f32|f16|bf16|ceil"
)
_WORD = re.compile(r"\b[A-Za-z_]\w*\b\(?")


class TooLarge(Inexpressible):
    def __init__(self) -> None:
        super().__init__(f"it expands to over {TEXT_LIMIT:,} characters")


class Level(IntEnum):
    IF = 0
    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    SIGN = 7
    POWER = 8
    ATOM = 9


@dataclass(frozen=True)
class Code:
    text: str
    level: Level = Level.ATOM
    is_truth: bool = False
    may_be_nan: bool = True
    is_whole: bool = False
    value: float | None = None  # if it is known now; 0 or 1 for a condition

    def __post_init__(self) -> None:
        if len(self.text) > TEXT_LIMIT:
            raise TooLarge

    def at(self, level: int) -> str:
        """The text, for a place that binds this tightly."""
        return self.text if self.level >= level else f"({self.text})"


def number(value: float) -> Code:
    if math.isnan(value):
        return Code("inf - inf", Level.SUM)
    text = "pi" if value == math.pi else repr(value).removesuffix(".0")
    if abs(value) >= 1e6 and float(short := f"{value:g}") == value:
        text = short
    text = re.sub(r"e\+?(-?)0?", r"e\1", text)
    return Code(text, Level.SIGN if text[0] == "-" else Level.ATOM, False, False, value.is_integer(), value)


def infix(left: Code, symbol: str, right: Code, level: Level) -> Code:
    """Keeps the grouping exactly, since it decides the rounding."""
    return Code(f"{left.at(level)} {symbol} {right.at(level + 1)}", level, is_truth=level <= Level.COMPARISON)


def negation(condition: Code) -> Code:
    known = None if condition.value is None else float(not condition.value)
    return Code(f"not {condition.at(Level.ATOM)}", Level.NOT, is_truth=True, value=known)


def choice(condition: Code, then: Code, otherwise: Code) -> Code:
    text = f"if {condition.at(Level.OR)} then {then.at(Level.OR)} else {otherwise.text}"
    return Code(text, Level.IF, then.is_truth)


def identifier(wanted: str) -> str:
    """A name that the language accepts and that is safe in a file name."""
    letters = "".join(part for part in unicodedata.normalize("NFKD", wanted) if not unicodedata.combining(part))
    name = "_".join(re.findall("[A-Za-z0-9]+", letters))[:60] or "v"
    return f"v{name}" if name[0].isdigit() else f"{name}_" if _RESERVED.fullmatch(name) else name


@dataclass(eq=False)
class Statement:
    text: str
    loop: "Statement | None"  # the header of the loop that it stands in


class Listing:
    """The statements of one model. Only those that a root needs are printed, as any other would be judged a result."""

    def __init__(self) -> None:
        self.loop: Statement | None = None  # the loop that is being written
        self._statements: list[Statement] = []
        self._definitions: dict[str, list[Statement]] = defaultdict(list)
        self._roots: list[Statement] = []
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

    def add(self, text: str, defines: str = "") -> Statement:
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
        open_loops: list[Statement] = []
        for statement in [*(statement for statement in self._statements if statement in needed), Statement("", None)]:
            while open_loops and open_loops[-1] is not statement.loop:
                open_loops.pop()
                lines.append("  " * len(open_loops) + "}")
            lines.append("  " * len(open_loops) + statement.text)
            if statement.text.endswith("{"):
                open_loops.append(statement)
        return lines[:-1]

    def _new(self, text: str, loop: Statement | None, defines: str) -> Statement:
        self._size += len(text)
        if self._size > TEXT_LIMIT:
            raise TooLarge
        statement = Statement(text, loop)
        self._definitions[defines].append(statement)
        return statement

    def _needed(self) -> set[Statement]:
        needed: set[Statement] = set()
        pending = list(self._roots)
        while pending:
            if (statement := pending.pop()) in needed:
                continue
            needed.add(statement)
            pending += [statement.loop] if statement.loop else []
            if not statement.text.startswith("fn "):  # its parameters are not the model's names
                pending += [source for word in _WORD.findall(statement.text) for source in self._definitions[word]]
        return needed

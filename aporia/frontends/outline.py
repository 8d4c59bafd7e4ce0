"""What contracts need to know of a text of functions: its comments for Aporia, and the definitions below them."""

import re
from collections.abc import Iterator
from typing import ClassVar, NamedTuple, Protocol

from aporia.records import record
from aporia.source.spans import Span, shifted

# Doxygen's `///` and `//!` open a comment too. A line of a block comment may have no sign.
_MARK = re.compile(r"(?:#|//[/!]?|\*?)\s*aporia:\s*", re.DOTALL)


class Comment(NamedTuple):
    line: int
    column: int  # of the sign that opens it
    text: str  # from that sign on

    @property
    def statement_start(self) -> int | None:
        """Where in its text the words after `aporia:` begin, if it begins so."""
        match = _MARK.match(self.text)
        return match.end() if match else None


class WrittenParameter(NamedTuple):
    name: str
    span: Span
    has_default: bool = False
    is_annotated: bool = False  # with what may give it a range


@record
class Definition:
    name: str  # with the classes around it: `Pipe.drop`
    span: Span  # of the name
    first_line: int  # of its first decorator, if it has one
    parameters: tuple[WrittenParameter, ...]
    takes_any_name: bool = False  # it has `**options`
    is_nested: bool = False  # in another function, where no import can reach it

    def shifted(self, lines: int) -> "Definition":
        parameters = tuple(
            [
                WrittenParameter(name, shifted(span, lines), has_default, is_annotated)
                for name, span, has_default, is_annotated in self.parameters
            ]
        )
        span, first_line = shifted(self.span, lines), self.first_line + lines
        return Definition(self.name, span, first_line, parameters, self.takes_any_name, self.is_nested)


class Outline(Protocol):
    opener: ClassVar[str]  # what starts a comment
    header: ClassVar[str]  # what messages call a definition, as in "above the `def`"
    lines: list[str]

    def comments(self) -> Iterator[Comment]:
        """Each that speaks of `aporia:`."""

    def definition_below(self, line: int) -> Definition | None:
        """The one at this line, or after the comments and decorators that start there."""

    def lines_of(self, first_line: int) -> range:
        """Of the function that starts there."""


def definition_named(source: Outline, name: str) -> Definition | None:
    """The last one, as that is the one that an import leaves."""
    own = re.compile(rf"\b{re.escape(name.rpartition('.')[2])}\s*[(\[]")
    lines = [number for number, line in enumerate(source.lines, 1) if own.search(line)]
    found = (source.definition_below(line) for line in reversed(lines))
    return next((each for each in found if each and each.name == name and not each.is_nested), None)

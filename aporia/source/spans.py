"""Places in a source text."""

import re
from typing import NamedTuple

LINE_BREAK = re.compile(r"\r\n|\r|\n")


class Span(NamedTuple):
    """Lines and columns count from 1, in characters; the end is exclusive."""

    line: int
    column: int
    end_line: int
    end_column: int

    def covers(self, other: "Span") -> bool:
        return self[:2] <= other[:2] and other[2:] <= self[2:]


# Marks an instruction that the engine added. It counts as no step and is never blamed.
NOWHERE = Span(0, 0, 0, 0)


def shifted(span: Span, lines: int) -> Span:
    # `tuple.__new__` takes half the time of `Span(...)`, and each keystroke moves every span of the model.
    return tuple.__new__(Span, (span[0] + lines, span[1], span[2] + lines, span[3]))


def joined(first: Span, last: Span) -> Span:
    return Span(first.line, first.column, last.end_line, last.end_column)


def start_of(span: Span) -> Span:
    return Span(span.line, span.column, span.line, span.column)


def end_of(span: Span) -> Span:
    return Span(span.end_line, span.end_column, span.end_line, span.end_column)


def split_lines(text: str) -> list[str]:
    """The lines that spans count: unlike `str.splitlines`, only LF, CRLF and CR end one."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")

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
    file: str = ""  # relative to the folder of the model's own file, which is ""

    @property
    def start(self) -> tuple[int, int]:
        return self[:2]

    @property
    def end(self) -> tuple[int, int]:
        return self[2:4]

    def covers(self, other: "Span") -> bool:
        return self.file == other.file and self.start <= other.start and other.end <= self.end

    def to_dict(self) -> dict[str, int | str]:
        return {name: value for name, value in self._asdict().items() if value != ""}


# Marks an instruction that the engine added. It counts as no step and is never blamed.
NOWHERE = Span(0, 0, 0, 0)


def shifted(span: Span, lines: int) -> Span:
    # `tuple.__new__` takes half the time of `Span(...)`, and each keystroke moves every span of the model.
    return tuple.__new__(Span, (span[0] + lines, span[1], span[2] + lines, span[3], span[4]))


def joined(first: Span, last: Span) -> Span:
    return tuple.__new__(Span, (first[0], first[1], last[2], last[3], first[4]))


def start_of(span: Span) -> Span:
    return Span(span.line, span.column, span.line, span.column, span.file)


def end_of(span: Span) -> Span:
    return Span(span.end_line, span.end_column, span.end_line, span.end_column, span.file)


def split_lines(text: str) -> list[str]:
    """The lines that spans count: unlike `str.splitlines`, only LF, CRLF and CR end one."""
    return with_line_feeds(text).split("\n")


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

"""The `# aporia:` comments of a Python text, and the `def`s that they stand above.

This runs on every keystroke, in files of any size and in syntax newer than Aporia's own Python knows. So it neither
parses nor tokenizes the file: it skips strings and reads comments and the header of a `def`, which is all it needs.
"""

import re
from collections.abc import Iterator
from typing import ClassVar

from aporia.frontends.outline import Comment, Definition, WrittenParameter
from aporia.source.spans import Span, split_lines

STRING = (
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+(?:"""|\Z)|"(?:[^"\\\n]++|\\.)*+"?'''
    + r"""|'''(?:[^'\\]++|\\.|'(?!''))*+(?:'''|\Z)|'(?:[^'\\\n]++|\\.)*+'?"""
)
_NEXT_COMMENT = re.compile(rf"""(?:[^#"']++|{STRING}|\#(?![^\n]*aporia:)[^\n]*+)*+(\#[^\n]*)""", re.DOTALL)
_TOKEN = re.compile(rf"\s*+(?:\#[^\n]*+\s*+)*+({STRING}|\w+|.)", re.DOTALL)
_DEF = re.compile(r"(\s*(?:async\s+)?def\s+)(\w+)")
_HEAD = re.compile(r"\s*(class|(?:async\s+)?def)\s+(\w+)")
# A decorator or a header that has not closed its brackets by then is being typed.
_HEADER_LINES = 300


class PythonText:
    opener: ClassVar[str] = "#"
    header: ClassVar[str] = "`def`"

    def __init__(self, text: str) -> None:
        self._text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.lines = split_lines(self._text)

    def comments(self) -> Iterator[Comment]:
        """Each that speaks of `aporia:`."""
        text, line, counted, end = self._text, 1, 0, 0
        last = text.rfind("aporia:")
        while end <= last and (match := _NEXT_COMMENT.match(text, end)):
            start, end = match.span(1)
            line, counted = line + text.count("\n", counted, start), start
            yield Comment(line, start - text.rfind("\n", 0, start), match[1])

    def definition_below(self, line: int) -> Definition | None:
        """The `def` at this line, or after the comments and decorators that start there."""
        first_line = 0
        while line <= len(self.lines):
            start = self.lines[line - 1].lstrip()[:1]
            if start == "@":
                first_line, line = first_line or line, self._end_of_decorator(line)
            elif start != "#":
                return self._definition(line, first_line or line)
            line += 1
        return None

    def lines_of(self, first_line: int) -> range:
        """Of the function that starts there."""
        definition = self.definition_below(first_line)
        line = definition.span.line if definition else first_line
        depth = _indent(self.lines[line - 1])
        for last in range(line + 1, len(self.lines) + 2):
            text = self.lines[last - 1] if last <= len(self.lines) else "end"
            if text.strip()[:1] not in ("", "#", ")") and _indent(text) <= depth:
                break
        return range(first_line, last)

    def _definition(self, line: int, first_line: int) -> Definition | None:
        if not (match := _DEF.match(self.lines[line - 1])):
            return None
        parameters, takes_any_name = self._parameters(line)
        around = self._blocks_around(line)
        return Definition(
            ".".join([*(name for _, name in around), match[2]]),
            Span(line, match.start(2) + 1, line, match.end(2) + 1),
            first_line,
            parameters,
            takes_any_name,
            any(word != "class" for word, _ in around),
        )

    def _blocks_around(self, line: int) -> list[tuple[str, str]]:
        blocks, depth = [], _indent(self.lines[line - 1])
        while depth and (line := line - 1):
            text = self.lines[line - 1]
            if (head := _HEAD.match(text)) and _indent(text) < depth:
                blocks.append((head[1], head[2]))
                depth = _indent(text)
            elif text.startswith(("if ", "else", "elif ", "try", "except", "with ")) and text.rstrip().endswith(":"):
                break
        return blocks[::-1]

    def _parameters(self, line: int) -> tuple[tuple[WrittenParameter, ...], bool]:
        parts: list[list[tuple[str, Span]]] = []
        for token, span, depth in self._tokens(line):
            if (token, depth) in (("(", 0), (",", 1)) and (parts or token == "("):
                parts.append([])
            elif parts and depth == 0:
                break
            elif parts and depth == 1:
                parts[-1].append((token, span))
        words = [[token for token, _ in part] for part in parts]
        parameters = (
            WrittenParameter(*part[0], "=" in own, own[1:2] == [":"])
            for part, own in zip(parts, words, strict=True)
            if own and own[0].isidentifier()
        )
        return tuple(parameters), any(own[:2] == ["*", "*"] for own in words)

    def _end_of_decorator(self, line: int) -> int:
        for token, span, depth in self._tokens(line):
            if span.line > line and depth == 0 and token not in ")]}":
                break
            line = span.end_line
        return line

    def _tokens(self, line: int) -> Iterator[tuple[str, Span, int]]:
        """From the start of a line on, each with the number of brackets around it."""
        text, end, depth, counted = "\n".join(self.lines[line - 1 : line + _HEADER_LINES]), 0, 0, 0
        while match := _TOKEN.match(text, end):
            token, (start, end) = match[1], match.span(1)
            line, counted = line + text.count("\n", counted, start), start
            column = start - text.rfind("\n", 0, start)
            depth -= token in ")]}"
            yield token, Span(line, column, line + token.count("\n"), column + len(token)), depth
            depth += token in "([{"


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())

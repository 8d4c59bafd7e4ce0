"""The comments for Aporia in a C text, and the functions below them. Needs no parser, so any text will do."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from typing import ClassVar

from aporia.frontends.outline import Comment, Definition, WrittenParameter
from aporia.source.allowing import without_allowing
from aporia.source.spans import Span, split_lines

_HIDDEN = re.compile(r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'""", re.DOTALL)
_ATTRIBUTE = re.compile(r"\b(?:__attribute__|__declspec)\s*(?:\((?:[^()]|\((?:[^()]|\([^()]*\))*+\))*+\))")
# All of a definition up to its body. The last brackets hold the parameters, whose types may follow in the old style.
_HEADER = re.compile(r"[^;{}#=]*?\b(\w+)\s*\(((?:[^(){};]|\([^(){};]*\))*+)\)\s*(?:\w[\w\s,*\[\]]*+;\s*)*+\{")
_PARAMETER = re.compile(r"(?:[^,(]|\([^)]*\))+")
_NAME = re.compile(r"\(\s*\*\s*(\w+)|(\w+)\s*(?:\[.*)?$", re.DOTALL)
_SET = re.compile(r"[\s/*!]*aporia:\s*set\s")
_SUFFIXED = re.compile(r"(?<![\w.])(0x[\da-f]+|[\d.]+(?:e[-+]?\d+)?)[ful]*\b", re.IGNORECASE)
# No header is longer, and so a text with none is given up soon.
_LONGEST_HEADER = 4000


class CText:
    opener: ClassVar[str] = "//"
    header: ClassVar[str] = "function"

    def __init__(self, text: str) -> None:
        self.lines = split_lines(text.removeprefix("\ufeff"))
        self._text = "\n".join(self.lines)
        self._starts = [0, *accumulate(len(line) + 1 for line in self.lines)]

    @cached_property
    def code(self) -> str:
        """With blanks for comments, strings and attributes, and line feeds for line endings."""
        return _ATTRIBUTE.sub(_blanked, _HIDDEN.sub(_blanked, self._text))

    def comments(self) -> Iterator[Comment]:
        """Each line of a block comment counts as one that starts with `//`, if its `/*` or `*` leaves room for that."""
        for match in _HIDDEN.finditer(self._text) if "aporia:" in self._text else ():
            if match[0][0] == "/" and "aporia:" in match[0]:
                line, column = self._position(match.start())
                if match[0][1] == "/":
                    yield Comment(line, column, _plain(match[0].rstrip()))
                    continue
                for number, text in enumerate(match[0].removesuffix("*/").rstrip("*").split("\n"), line):
                    if lead := re.match(r"[\s/*!]*(?=aporia:)", text):
                        opener = "//" if lead.end() >= 2 else ""
                        blanked = opener.ljust(lead.end()) + text[lead.end() :].rstrip()
                        yield Comment(number, column if number == line else 1, _plain(blanked))

    def definition_below(self, line: int) -> Definition | None:
        while line <= len(self.lines) and not self._code_of(line).strip():
            if not self.lines[line - 1].strip():
                return None
            line += 1
        start = self._starts[min(line - 1, len(self.lines))]
        match = _HEADER.match(self.code, start, start + _LONGEST_HEADER)
        if not match or match[1] in ("if", "for", "while", "switch"):
            return None
        parameters = (self._parameter(each) for each in _PARAMETER.finditer(self.code, *match.span(2)))
        span = self._span(*match.span(1))
        return Definition(match[1], span, span.line, tuple(filter(None, parameters)))

    def lines_of(self, first_line: int) -> range:
        depth = 0
        for brace in re.compile("[{}]").finditer(self.code, self._starts[first_line - 1]):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                return range(first_line, self._position(brace.start())[0] + 1)
        return range(first_line, len(self.lines) + 1)

    def meaning(self) -> object:
        """Its lines of code, and the statements for Aporia among them. None where the layout itself may count."""
        if "__LINE__" in self._text or re.search(r"//.*\\[ \t]*$", self._text, re.MULTILINE):
            return None
        lines = _HIDDEN.sub(_unless_plain_comment, self._text).split("\n")
        # A blank line ends a macro that the line before it continues.
        kept = [line for before, line in pairwise(["", *lines]) if line.strip() or before.rstrip().endswith("\\")]
        below = (
            self.definition_below(each.line) for each in self.comments() if "aporia:" in without_allowing(each.text)
        )
        return [line.strip() for line in kept], [each and each.name for each in below]

    def _parameter(self, written: re.Match[str]) -> WrittenParameter | None:
        name = _NAME.search(self.code, written.start(), written.start() + len(written[0].rstrip()))
        if not name or not name.lastindex or name[name.lastindex] == "void":
            return None
        is_result_pointer = bool(re.search(r"[*\[]", written[0])) and not re.search(r"\bconst\b[^*]*[*\[]", written[0])
        return WrittenParameter(name[name.lastindex], self._span(*name.span(name.lastindex)), is_result_pointer)

    def _code_of(self, line: int) -> str:
        return self.code[self._starts[line - 1] : self._starts[line]]

    def _position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def _span(self, start: int, end: int) -> Span:
        return Span(*self._position(start), *self._position(end))


def _plain(comment: str) -> str:
    """With blanks for the suffixes of the numbers that it sets, as in `1.5f`: a parameter has its own type."""
    return _SUFFIXED.sub(lambda number: number[1].ljust(len(number[0])), comment) if _SET.match(comment) else comment


def _blanked(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


def _unless_plain_comment(match: re.Match[str]) -> str:
    if not match[0].startswith("/"):
        return match[0]
    said = without_allowing(match[0])
    return said if "aporia:" in said else " "

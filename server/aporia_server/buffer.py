"""An open text, and the passage between the protocol's positions and the engine's spans.

pygls has a document of its own, but that also ends lines at form feeds and U+2028, which the protocol does not, and
counts a line's units one character at a time.
"""

import re
from array import array
from bisect import bisect_left, bisect_right
from itertools import islice

from lsprotocol import types

from aporia.source.spans import LINE_BREAK, Span

_BYTE_ORDER_MARK = "\ufeff"
# For each of the protocol's encodings: Python's name for it, and the bytes in a unit.
_ENCODINGS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Buffer:
    def __init__(self, text: str, encoding: str | None) -> None:
        self.encoding = encoding
        self._encoding, self._unit_size = _ENCODINGS[encoding or "utf-16"]
        self._replace(text)

    def apply(self, change: types.TextDocumentContentChangeEvent) -> None:
        if isinstance(change, types.TextDocumentContentChangePartial):
            start, end = self._offset(change.range.start), self._offset(change.range.end)
            self._splice(start, max(start, end), change.text)
        else:
            self._replace(change.text)

    def place(self, position: types.Position) -> Span:
        """A span of no width. A position past the end of its line, or of the text, is at that end."""
        row, column = self._row_and_column(position)
        column = max(column - (self._mark if row == 0 else 0), 0)
        return Span(row + 1, column + 1, row + 1, column + 1)

    def span(self, range: types.Range) -> Span:
        return Span(*self.place(range.start).start, *self.place(range.end).start)

    def character(self, line: int, column: int) -> int:
        """The protocol's count for a line and column of the engine's."""
        if self._whole.isascii():
            return column - 1
        return self.units(self._line(self._nearest_row(line - 1))[: column - 1 + (self._mark if line == 1 else 0)])

    def units(self, text: str) -> int:
        return len(text.encode(self._encoding, "surrogatepass")) // self._unit_size

    def position(self, line: int, column: int) -> types.Position:
        row = self._nearest_row(line - 1)
        return types.Position(row, self.character(row + 1, max(column, 1)))

    def range(self, span: Span) -> types.Range:
        return types.Range(self.position(span.line, span.column), self.position(span.end_line, span.end_column))

    def _splice(self, start: int, end: int, inserted: str) -> None:
        """The lines that were found are kept, and those after the change are moved."""
        text, growth = self._whole[:start] + inserted + self._whole[end:], len(inserted) - (end - start)
        starts = self._starts[: bisect_left(self._starts, start, lo=1)]
        if later := [each + growth for each in self._starts[bisect_right(self._starts, end) :]]:
            starts.extend(map(re.Match.end, LINE_BREAK.finditer(text, starts[-1], later[0])))
            starts.fromlist(later[1:])
        self._replace(text, starts)

    def _replace(self, text: str, starts: "array[int] | None" = None) -> None:
        """`starts` are those of its first lines."""
        self._whole, self._starts = text, starts or array("I", [0])
        self.text = text.removeprefix(_BYTE_ORDER_MARK)  # as the engine counts it
        self._mark = len(text) - len(self.text)
        # Lines are found only as far as they are asked for, as a file far past the limit has millions.
        self._later_starts = map(re.Match.end, LINE_BREAK.finditer(text, self._starts[-1]))

    def _nearest_row(self, row: int) -> int:
        self._starts.extend(islice(self._later_starts, max(row + 2 - len(self._starts), 0)))
        return min(max(row, 0), len(self._starts) - 1)

    def _line(self, row: int) -> str:
        """Of a row that `_nearest_row` gave."""
        end = self._starts[row + 1] if row + 1 < len(self._starts) else None
        return self._whole[self._starts[row] : end].rstrip("\r\n")

    def _row_and_column(self, position: types.Position) -> tuple[int, int]:
        row = self._nearest_row(position.line)
        line = self._line(row)
        if row < position.line:
            return row, len(line)
        # A position inside a character is before it.
        columns = range(min(position.character, len(line)) + 1)
        return row, bisect_right(columns, position.character, key=lambda column: self.units(line[:column])) - 1

    def _offset(self, position: types.Position) -> int:
        row, column = self._row_and_column(position)
        return self._starts[row] + column

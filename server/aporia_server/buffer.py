"""An open text, and the passage between the protocol's positions and the engine's spans.

pygls has a document of its own, but that also ends lines at form feeds and U+2028, which the protocol does not.
"""

import io

from lsprotocol import types
from pygls.workspace import PositionCodec

from aporia.syntax.spans import Span

BYTE_ORDER_MARK = "\ufeff"
_ENCODINGS: dict[object, tuple[str, int]] = {"utf-8": ("utf-8", 1), "utf-32": ("utf-32-le", 4)}


class Buffer:
    def __init__(self, text: str, codec: PositionCodec) -> None:
        self._codec = codec
        self._replace(text)

    def apply(self, change: types.TextDocumentContentChangeEvent) -> None:
        if isinstance(change, types.TextDocumentContentChangePartial):
            start, end = self._offset(change.range.start), self._offset(change.range.end)
            self._replace(self._whole[:start] + change.text + self._whole[max(start, end) :])
        else:
            self._replace(change.text)

    def place(self, position: types.Position) -> Span:
        """A span of no width. A position past the end of its line, or of the text, is at that end."""
        row, column = self._row_and_column(position)
        column = max(column - (self._mark if row == 0 else 0), 0)
        return Span(row + 1, column + 1, row + 1, column + 1)

    def span(self, range: types.Range) -> Span:
        return Span(*self.place(range.start)[:2], *self.place(range.end)[:2])

    def character(self, line: int, column: int) -> int:
        """The protocol's count for a line and column of the engine's."""
        text = self._lines[line - 1]
        if text.isascii():
            return column - 1
        return self.units(text[: column - 1 + (self._mark if line == 1 else 0)])

    def units(self, text: str) -> int:
        # pygls counts one character at a time, which is too slow for each word of a long line.
        encoding, size = _ENCODINGS.get(self._codec.encoding, ("utf-16-le", 2))
        return len(text.encode(encoding, "surrogatepass")) // size

    def position(self, line: int, column: int) -> types.Position:
        line = min(max(line, 1), len(self._lines))
        return types.Position(line - 1, self.character(line, max(column, 1)))

    def range(self, span: Span) -> types.Range:
        return types.Range(self.position(span.line, span.column), self.position(span.end_line, span.end_column))

    def _replace(self, text: str) -> None:
        self._whole = text
        self.text = text.removeprefix(BYTE_ORDER_MARK)  # as the engine counts it
        self._mark = len(text) - len(self.text)
        self._lines = io.StringIO(text, newline="").readlines()
        if not text or text.endswith(("\n", "\r")):
            self._lines.append("")

    def _row_and_column(self, position: types.Position) -> tuple[int, int]:
        if position.line >= len(self._lines):
            return len(self._lines) - 1, len(self._lines[-1])
        line = self._lines[position.line].rstrip("\r\n")
        if line.isascii():
            return position.line, min(position.character, len(line))
        within = types.Position(0, min(position.character, self.units(line)))
        return position.line, self._codec.position_from_client_units([line], within).character

    def _offset(self, position: types.Position) -> int:
        row, column = self._row_and_column(position)
        return sum(map(len, self._lines[:row])) + column

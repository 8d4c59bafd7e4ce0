"""Jupyter notebooks. Each is one document, whose text is that of all its Python cells."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

from lsprotocol import types

from aporia.frontends.languages import MODULES
from aporia.source.edits import Edit
from aporia.source.spans import Span, split_lines
from aporia_server.buffer import Buffer

SYNC = types.NotebookDocumentSyncOptions(
    [types.NotebookDocumentFilterWithNotebook("jupyter-notebook", [types.NotebookCellLanguage("python")])]
)


@dataclass
class Cell:
    uri: str
    version: int
    buffer: Buffer


class NotebookBuffer(Buffer):
    """It takes positions in the whole text, which `enter` makes of a cell's. Those that it gives are in a cell."""

    def __init__(self, opened: types.DidOpenNotebookDocumentParams, encoding: str | None) -> None:
        super().__init__("", encoding)
        self._order = [cell.document for cell in opened.notebook_document.cells]
        self._open = {item.uri: self._cell(item) for item in opened.cell_text_documents}
        self._join()

    def change(self, change: types.NotebookDocumentCellChanges) -> None:
        if structure := change.structure:
            start, count = structure.array.start, structure.array.delete_count
            self._order[start : start + count] = [cell.document for cell in structure.array.cells or ()]
            for closed in structure.did_close or ():
                self._open.pop(closed.uri, None)
            self._open |= {item.uri: self._cell(item) for item in structure.did_open or ()}
        for edited in change.text_content or ():
            if cell := self._open.get(edited.document.uri):
                cell.version = edited.document.version
                for each in edited.changes:
                    cell.buffer.apply(each)
        self._join()

    def holds(self, uri: str) -> bool:
        return uri in self._rows

    def enter(self, uri: str, position: types.Position) -> types.Position:
        rows = self._rows[uri]
        if position.line < len(rows):
            return types.Position(rows[position.line], position.character)
        return types.Position(rows[-1], self.units(self._line(self._nearest_row(rows[-1]))))

    def cell_at(self, line: int) -> Cell:
        """The line between two cells counts as the start of the second."""
        return self.cells[max(bisect_right(self._first_rows, line) - 1, 0)]

    def position(self, line: int, column: int) -> types.Position:
        whole, rows = super().position(line, column), self._rows[self.cell_at(line).uri]
        return types.Position(whole.line - rows.start, whole.character) if whole.line in rows else types.Position(0, 0)

    def range(self, span: Span) -> types.Range:
        cell = self.cell_at(span.line)
        if self.cell_at(span.end_line) is cell:
            return super().range(span)
        return types.Range(self.position(*span.start), types.Position(len(self._rows[cell.uri]), 0))

    def clear_of_magic(self, edit: Edit) -> Edit:
        """A line such as `%%time` must stay first in its cell, so new lines that would go above it go elsewhere."""
        span, cell = edit.span, self.cell_at(edit.span.line)
        above, magic, _ = cell.buffer.text.partition("%%")
        first_row = self._rows[cell.uri].start
        magic_row = first_row + len(split_lines(above)) - 1
        if not magic or above.strip() or span.start != span.end or span.line > magic_row + 1:
            return edit
        is_python = bool(self._line(self._nearest_row(magic_row)))  # a cell in another language is blank
        if is_python:
            return Edit(Span(magic_row + 2, 1, magic_row + 2, 1), edit.text)
        line = first_row - 1  # the last of the cell above
        column = len(self._line(self._nearest_row(line - 1))) + 1
        return Edit(Span(line, column, line, column), "\n" + edit.text.removesuffix("\n"))

    def _cell(self, item: types.TextDocumentItem) -> Cell:
        return Cell(item.uri, item.version, Buffer(item.text, self.encoding))

    def _join(self) -> None:
        self.cells = [self._open[uri] for uri in self._order if uri in self._open]
        sizes = [len(split_lines(cell.buffer.text)) for cell in self.cells]
        self._first_rows = [0, *accumulate(size + 1 for size in sizes)][:-1]
        self._rows = {
            cell.uri: range(first, first + size)
            for cell, first, size in zip(self.cells, self._first_rows, sizes, strict=True)
        }
        self._replace(MODULES.notebook_text([cell.buffer.text for cell in self.cells]))

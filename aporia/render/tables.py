"""Rows of text in columns."""

from collections.abc import Iterable

from rich.cells import cell_len, set_cell_size

from aporia.render.diagnostics import printable


def aligned(rows: Iterable[Iterable[str]]) -> list[str]:
    cells = [[printable(text) for text in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells]

"""Reads a text a few dozen lines at a time, so that an edit has only its own chunk read again.

Whether a chunk starts at a line depends on that line alone. So an edit elsewhere, even one that adds lines, leaves the
chunk as it was, and what was made of it is remembered.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from aporia.frontends.ap.caches import Memo
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.lines import Context, Line, Piece, read_line
from aporia.frontends.ap.syntax.statements import parse_statement
from aporia.frontends.ap.syntax.tree import Parsed
from aporia.source.diagnostics import Diagnostic

# The mean number of lines in a chunk. An edit costs a little for each chunk, and more for each line of its own.
CHUNK_LINES = 29
# A line that starts so cannot continue a statement.
_STARTS = ("let ", "require ")
# Fewer statements are checked as quickly one by one.
_SHORTEST_SECTION = 3


class Chunk(NamedTuple):
    """Its lines count from 0."""

    lines: tuple[Line, ...]
    problems: tuple[Diagnostic, ...]  # those of single lines
    statements: tuple[tuple[int, Parsed], ...]  # each with its first line
    folded: tuple[tuple[int, Parsed], ...]  # the same, with each run of `let`s and `require`s as one `Section`


def read_chunks(texts: list[str]) -> Iterator[tuple[int, Chunk]]:
    """Each with the number of its first line."""
    candidates = [row for row, code in enumerate(map(hash, texts)) if code % CHUNK_LINES == 0]
    ends = [row for row in candidates if row and texts[row].lstrip(" \t").startswith(_STARTS)]
    start = 0
    for end in ends:
        chunk = _read_chunk(tuple(texts[start:end]))
        if chunk.lines[-1].after.open_comments:
            break
        yield start + 1, chunk
        start = end
    yield start + 1, _read_chunk(tuple(texts[start:]))


@Memo
def _read_chunk(texts: tuple[str, ...]) -> Chunk:
    lines, context = [], Context()
    for text in texts:
        lines.append(read_line(text, context))
        context = lines[-1].after
    problems = tuple(problem.shifted(row) for row, line in enumerate(lines) for problem in line.problems)
    statements = tuple((row, parse_statement(pieces)) for row, pieces in _gather(lines))
    folded: list[tuple[int, Parsed]] = []
    for is_plain, group in groupby(statements, key=lambda each: _is_plain(each[1].statement)):
        run = list(group)
        if is_plain and len(run) >= _SHORTEST_SECTION:
            first = run[0][0]
            run = [(first, _section(tuple((row - first, parsed) for row, parsed in run)))]
        folded += run
    return Chunk(tuple(lines), problems, statements, tuple(folded))


def _gather(lines: list[Line]) -> Iterator[tuple[int, tuple[tuple[int, Piece], ...]]]:
    """Each statement's first line, and its pieces with their distance from that line."""
    start = 0
    pieces: list[tuple[int, Piece]] = []
    for row, line in enumerate(lines):
        for piece in line.pieces:
            if not piece.continues:
                if pieces:
                    yield start, tuple(pieces)
                start, pieces = row, []
            pieces.append((row - start, piece))
    if pieces:
        yield start, tuple(pieces)


def _is_plain(statement: tree.Statement) -> bool:
    return isinstance(statement, (tree.Definition, tree.Rule)) and statement.kind in ("let", "require")


def _section(run: tuple[tuple[int, Parsed], ...]) -> Parsed:
    names: set[str] = set()
    depends: list[str] = []
    for _, parsed in run:
        depends += [key for key in parsed.statement.depends if key not in names]
        if isinstance(parsed.statement, tree.Definition):
            names.update([name.text for name in parsed.statement.names])
    first = run[0][1]
    section = tree.Section(first.statement.span, run, frozenset(names), depends=tuple(dict.fromkeys(depends)))
    return Parsed(section, first.tokens)

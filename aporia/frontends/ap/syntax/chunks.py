"""Reads a text a few dozen lines at a time, so that an edit has only its own chunk read again.

A text means the same wherever it is cut. So it is cut where it was last time: an edit elsewhere, even one that adds
lines, then leaves a chunk as it was. Chunks are joined a few at a time, so that what follows has only a handful to go
through.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from aporia.frontends.ap.caches import ChunkMemo, hints
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.lines import Context, Line, Piece, read_line
from aporia.frontends.ap.syntax.statements import parse_statement
from aporia.frontends.ap.syntax.tree import Parsed
from aporia.records import record
from aporia.source.diagnostics import Diagnostic

# The `let`s and `require`s in a new chunk; edits may double them. An edit costs a little for each chunk, and more for
# each line of its own.
CHUNK_LINES = 32
_CHUNKS_JOINED = 8
# The line break before a line that cannot continue a statement.
_CUT = re.compile(r"\n[ \t]*(?:let|require) ")
# Fewer statements are checked as quickly one by one.
_SHORTEST_SECTION = 3

# By the hash of a chunk's first line: the text that it had.
_last_texts = hints()


@record(slots=True, eq=False)
class Chunk:
    """Its lines count from 0."""

    lines: tuple[Line, ...]
    problems: tuple[Diagnostic, ...]  # those of single lines
    statements: tuple[tuple[int, Parsed], ...]  # with their first lines; a run of plain ones is a `Section`


def read_chunks(text: str) -> list[Chunk]:
    """Lines end in LF."""
    chunks, start = [], 0
    while (end := start + len(part := _text_of_chunk(text, start))) < len(text):
        chunk = _read_chunk(part)
        if chunk.lines[-1].after.open_comments:
            break
        chunks.append(chunk)
        start = end + 1
    chunks.append(_read_chunk(text[start:]))
    return [_joined(*chunks[at : at + _CHUNKS_JOINED]) for at in range(0, len(chunks), _CHUNKS_JOINED)]


def _text_of_chunk(text: str, start: int) -> str:
    key = _hash_of_line(text, start)
    # The same object as last time needs no copy, and has its hash already.
    if (last := _last_texts.get(key)) and text.startswith(last, start) and _CUT.match(text, start + len(last)):
        return last
    cuts = [cut.start() for cut in islice(_CUT.finditer(text, start), 2 * CHUNK_LINES)]
    old_cuts = (cut for cut in cuts[CHUNK_LINES // 4 :] if _hash_of_line(text, cut + 1) in _last_texts)
    end = next(old_cuts, cuts[CHUNK_LINES - 1] if len(cuts) > CHUNK_LINES else len(text))
    _last_texts[key] = text[start:end]
    return _last_texts[key]


def _hash_of_line(text: str, start: int) -> int:
    return hash(text[start : text.find("\n", start)])


@ChunkMemo
def _read_chunk(text: str) -> Chunk:
    lines, context = [], Context()
    for line_text in text.split("\n"):
        lines.append(read_line(line_text, context))
        context = lines[-1].after
    problems = tuple(problem.shifted(row) for row, line in enumerate(lines) for problem in line.problems)
    return Chunk(tuple(lines), problems, _folded([(row, parse_statement(pieces)) for row, pieces in _gather(lines)]))


@ChunkMemo
def _joined(*chunks: Chunk) -> Chunk:
    lines: list[Line] = []
    problems: list[Diagnostic] = []
    statements: list[tuple[int, Parsed]] = []
    for chunk in chunks:
        problems += [problem.shifted(len(lines)) for problem in chunk.problems]
        statements += [(len(lines) + row, parsed) for row, parsed in chunk.statements]
        lines += chunk.lines
    return Chunk(tuple(lines), tuple(problems), _folded(statements))


def _folded(statements: Iterable[tuple[int, Parsed]]) -> tuple[tuple[int, Parsed], ...]:
    folded: list[tuple[int, Parsed]] = []
    for is_plain, group in groupby(statements, key=_is_plain):
        run = list(group)
        if is_plain and len(run) >= _SHORTEST_SECTION:
            first = run[0][0]
            run = [(first, _section(tuple([(row - first, parsed) for row, parsed in run])))]
        folded += run
    return tuple(folded)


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


def _is_plain(placed: tuple[int, Parsed]) -> bool:
    """Whether its check needs only what it reads. That of an `input`, a `state` or a `check` looks at all the model."""
    statement = placed[1].statement
    if isinstance(statement, tree.Definition):
        return statement.kind == "let"
    return isinstance(statement, (tree.Rule, tree.Function, tree.Section))


def _is_hidden(key: str, statement: tree.Statement, names: set[str]) -> bool:
    """Whether it is the key of a `fn` that an argument would mean, if no variable had that name."""
    return key.removesuffix("()") in names and key not in statement.calls and not isinstance(statement, tree.Section)


def _section(run: tuple[tuple[int, Parsed], ...]) -> Parsed:
    names: set[str] = set()
    depends: list[str] = []
    for _, parsed in run:
        statement = parsed.statement
        depends += [key for key in statement.depends if key not in names and not _is_hidden(key, statement, names)]
        if isinstance(statement, tree.Definition):
            names.update([name.text for name in statement.names])
        elif isinstance(statement, tree.Function):
            names.add(tree.function_key(statement.name.text))
        elif isinstance(statement, tree.Section):
            names |= statement.names
    first = run[0][1]
    section = tree.Section(first.statement.span, run, frozenset(names), depends=tuple(dict.fromkeys(depends)))
    return Parsed(section, first.tokens)

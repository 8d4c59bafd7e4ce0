"""What has been typed of the statement at the cursor. It need not parse."""

from aporia.frontends.ap.syntax.lines import is_unfinished
from aporia.frontends.ap.syntax.tokens import Token
from aporia.ide.snapshot import Snapshot, extent
from aporia.source.spans import Span


def tokens_before(snapshot: Snapshot, place: Span) -> list[Token]:
    """Those that start before the cursor, with spans in the file. Empty where a new statement would start."""
    placed = snapshot.statement_before(place._replace(column=place.column - 1))
    if placed is None:
        return []
    tokens = [moved for token in placed.tokens if (moved := token.shifted(placed.line)).span.start < place.start]
    last = tokens[-1]
    if last.kind in ("OPEN", "CLOSE"):
        return []
    if last.span.line == place.line:
        gap = snapshot.lines[place.line - 1][last.span.end_column - 1 : place.column - 1]
        return [] if ";" in gap else tokens
    goes_on = place.start <= extent(placed).end or is_unfinished(snapshot.document.lines[place.line - 2].after)
    return tokens if goes_on else []


def in_comment_or_string(snapshot: Snapshot, place: Span, tokens: list[Token]) -> bool:
    if place.line > len(snapshot.document.lines):
        return False
    line = snapshot.document.lines[place.line - 1]
    strings = [token for token in tokens[-1:] if token.kind == "STRING" and token.span.line == place.line]
    for token in (*line.comments, *strings):
        is_closed = len(token.text) > 1 and token.text.endswith('"' if token.kind == "STRING" else "*/")
        if token.span.column < place.column < token.span.end_column + (not is_closed):
            return True
    return False

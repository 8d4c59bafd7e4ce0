"""The shape of a text: its outline, what can be folded, and what each word is."""

from itertools import groupby
from typing import NamedTuple

from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.tokens import LEADING_WORDS, TRAILING_WORDS, written
from aporia.ide.snapshot import Snapshot, extent
from aporia.records import record
from aporia.source.spans import Span, joined, shifted

# A longer rule is cut short in an outline.
_NAME_TOKENS = 16
_NAMED = tree.Header, tree.Input, tree.Output, tree.Definition, tree.Function, tree.BlockFunction, tree.UnitDefinition


@record
class Entry:
    name: str
    keyword: str
    unit: str
    span: Span  # with its body
    focus: Span
    children: "tuple[Entry, ...]"


class Fold(NamedTuple):
    line: int
    end_line: int
    is_comment: bool


class Word(NamedTuple):
    span: Span
    kind: str  # a symbol's kind, or "constant", "builtin", "relation", "unit" or "keyword"
    declares: bool = False


def outline(snapshot: Snapshot) -> tuple[Entry, ...]:
    units = {symbol.span: symbol.unit for symbol in snapshot.compilation.symbols.definitions}
    header = snapshot.document.header
    return _entries([header] if header else snapshot.document.body, units)


def _entries(body: list[tree.Placed], units: dict[Span, str]) -> tuple[Entry, ...]:
    entries = []
    for placed in body:
        statement, keyword = placed.statement, placed.tokens[0].kind
        if isinstance(statement, _NAMED):
            name, focus = statement.name.text, shifted(statement.name.span, placed.line)
        elif placed.body is not None or isinstance(statement, tree.Rule | tree.Check | tree.Watch):
            words = [token for token in placed.tokens[:_NAME_TOKENS] if token.kind != "OPEN"]
            name, focus = written(words) or "{", extent(placed)
        else:
            continue
        children = _entries(placed.body or [], units)
        # A block that is not closed yet still has to hold its children.
        last = max([extent(placed), *(child.span for child in children), *filter(None, [placed.end])], key=_end)
        first = min([extent(placed), *(child.span for child in children)])
        entries.append(Entry(name, keyword, units.get(focus, ""), joined(first, last), focus, children))
    return tuple(entries)


def _end(span: Span) -> tuple[int, int]:
    return span.end_line, span.end_column


def folds(snapshot: Snapshot) -> list[Fold]:
    # A block's closing brace stays in view.
    found = [
        Fold(placed.line, placed.end.line - 1 if placed.end else extent(placed).end_line, False)
        for placed in snapshot.document.statements
    ]
    lines = enumerate(snapshot.document.lines, 1)
    for is_comment, run in groupby(lines, lambda each: bool(each[1].comments) and not each[1].pieces):
        numbers = [number for number, _ in run]
        if is_comment:
            found.append(Fold(numbers[0], numbers[-1], True))
    return sorted(fold for fold in found if fold.end_line > fold.line)


def words(snapshot: Snapshot) -> list[Word]:
    """In order, those that an editor's own grammar cannot tell apart."""
    table = snapshot.compilation.symbols
    found: dict[Span, Word] = {}
    found.update((span, Word(span, symbol.kind)) for symbol in table.imported for span in symbol.references)
    for symbol in reversed(table.definitions):
        found[symbol.span] = Word(symbol.span, symbol.kind, True)
        found.update((span, Word(span, symbol.kind)) for span in symbol.references)
    others = {"unit": table.units, "builtin": table.functions, "constant": table.constants, "relation": table.relations}
    found.update((span, Word(span, kind)) for kind, named in others.items() for _, span in named)
    contextual = LEADING_WORDS | TRAILING_WORDS
    for placed in snapshot.document.statements:
        for span in (shifted(token.span, placed.line) for token in placed.tokens if token.kind in contextual):
            found[span] = Word(span, "keyword")
    return sorted(found.values())

"""Cuts a text into statements without parsing them, so that a broken one cannot spoil the next."""

from typing import NamedTuple

from aporia.frontends.ap.caches import Memo
from aporia.frontends.ap.syntax.tokens import (
    BINARY_OPERATORS,
    LEADING_WORDS,
    OPERAND_ENDS,
    STATEMENT_WORDS,
    TRAILING_WORDS,
    Token,
    scan,
)
from aporia.records import record
from aporia.source.diagnostics import Diagnostic

_ASKS_FOR_MORE = BINARY_OPERATORS | {"=", "then", "else", "to"}
_ENDS_PIECE = frozenset({";", "OPEN", "CLOSE"})
_JOINS_PREVIOUS = BINARY_OPERATORS | {"then", "else", "{"}


class Context(NamedTuple):
    """All that one line hands to the next."""

    open_comments: int = 0
    brackets: int = 0
    in_choice: bool = False
    last: str = ""  # the kind of the last token, or empty if that closed its statement


@record(slots=True, eq=False)
class Piece:
    """The part of one statement that stands on one line."""

    tokens: tuple[Token, ...]
    continues: bool


@record(slots=True)
class Line:
    pieces: tuple[Piece, ...]
    comments: tuple[Token, ...]
    problems: tuple[Diagnostic, ...]
    after: Context


@Memo
def read_line(text: str, context: Context) -> Line:
    tokens, comments, problems, open_comments = scan(text, context.open_comments)
    _, brackets, in_choice, last = context
    continues = bool(tokens) and _continues(tokens, context)
    if tokens and not continues:
        brackets, in_choice, last = 0, False, ""
    pieces = []
    current: list[Token] = []
    for token in tokens:
        kind = token.kind
        if kind == "NAME":
            if token.text in (TRAILING_WORDS if last in OPERAND_ENDS else () if last else LEADING_WORDS):
                kind = token.text
        elif kind in ("(", "["):
            brackets += 1
        elif kind in (")", "]"):
            brackets = max(brackets - 1, 0)
        elif kind == "{":
            in_choice = last == "in"
            kind = kind if in_choice else "OPEN"
        elif kind == "}":
            kind, in_choice = kind if in_choice else "CLOSE", False
        last, read = kind, token if kind == token.kind else Token(kind, token.text, token.span)
        if kind not in _ENDS_PIECE or (kind == ";" and (brackets or in_choice)):
            current.append(read)
            continue
        if kind == "OPEN":
            current.append(read)
        if current:
            pieces.append(Piece(tuple(current), continues))
        if kind == "CLOSE":
            pieces.append(Piece((read,), False))
        current, continues, brackets, last = [], False, 0, ""
    if current:
        pieces.append(Piece(tuple(current), continues))
    # Lines that end alike hand on equal contexts, so that an edit to one leaves the next in the cache.
    last = "NAME" if last in OPERAND_ENDS or last in ("STRING", "log", "}") else last
    return Line(tuple(pieces), tuple(comments), tuple(problems), Context(open_comments, brackets, in_choice, last))


def is_unfinished(context: Context) -> bool:
    """Whether the statement goes on, unless the next line plainly starts another."""
    return bool(context.brackets or context.in_choice) or context.last in _ASKS_FOR_MORE


def _continues(tokens: list[Token], context: Context) -> bool:
    first = tokens[0]
    if not context.last or first.kind in STATEMENT_WORDS:
        return False
    second = tokens[1] if len(tokens) > 1 else None
    before_name = second is not None and second.kind == "NAME" and second.text not in TRAILING_WORDS
    if first.text in LEADING_WORDS and before_name:
        return False
    if first.kind == "}":
        return context.in_choice
    return (
        is_unfinished(context)
        or first.kind in _JOINS_PREVIOUS
        or (first.text == "to" and second is not None and second.kind != "=")
    )

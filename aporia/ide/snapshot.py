"""One version of a text, compiled."""

from bisect import bisect_right
from functools import cached_property

from aporia.frontends.ap.semantics.compile import compile_source
from aporia.frontends.ap.syntax import tree
from aporia.source.allowing import Allowed, allowed_by
from aporia.source.spans import Span, shifted, split_lines


class Snapshot:
    """Linking the A-IR costs as much as checking, so nothing that a keystroke needs asks for it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.compilation = compile_source(text)
        self.document = self.compilation.document
        self.is_sound = not self.compilation.has_errors

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def wording(self) -> str:
        """The statements without comments or layout. Sound texts with equal wording have equal A-IR."""
        statements = self.document.statements
        return "\n".join([" ".join([token.text for token in placed.tokens]) for placed in statements])

    @cached_property
    def allowed(self) -> Allowed:
        comments = self.document.comments if "aporia:" in self.text else []
        return allowed_by((comment.span.line, comment.text) for comment in comments)

    @property
    def header(self) -> Span | None:
        return extent(self.document.header) if self.document.header else None

    @property
    def has_outputs(self) -> bool:
        return any(isinstance(placed.statement, tree.Output) for placed in self.document.statements)

    def statement_before(self, place: Span) -> tree.Placed | None:
        """The last one that starts at or before `place`."""
        statements = self.document.statements
        index = bisect_right(statements, place.start, key=lambda placed: (placed.line, placed.tokens[0].span.column))
        return statements[index - 1] if index else None


def extent(placed: tree.Placed) -> Span:
    """All of a statement's words, without the body that it may have."""
    return shifted(Span(*placed.tokens[0].span.start, *placed.tokens[-1].span.end), placed.line)


def share_a_line(one: Span, other: Span) -> bool:
    return one.line <= other.end_line and other.line <= one.end_line

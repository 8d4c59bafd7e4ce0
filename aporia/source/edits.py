"""Changes to a source text."""

from collections.abc import Iterable
from dataclasses import dataclass

from aporia.source.spans import LINE_BREAK, Span


@dataclass(frozen=True, slots=True)
class Edit:
    span: Span
    text: str


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """Applies edits that do not overlap. Insertions at one place keep their order."""
    starts = [int(text.startswith("\ufeff")), *(match.end() for match in LINE_BREAK.finditer(text))]
    parts = []
    position = 0
    for edit in sorted(edits, key=lambda edit: edit.span):
        parts += [text[position : starts[edit.span.line - 1] + edit.span.column - 1], edit.text]
        position = starts[edit.span.end_line - 1] + edit.span.end_column - 1
    return "".join(parts) + text[position:]

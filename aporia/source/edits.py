"""Changes to a source text."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from aporia.records import record
from aporia.source.spans import LINE_BREAK, Span, split_lines


@record(slots=True)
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


def edits_between(old: str, new: str, file: str = "") -> list[Edit]:
    """One for each run of lines that differ, without what the two runs share at their ends."""
    old_lines, new_lines = (re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text) for text in (old, new))
    edits = []
    for kind, first, last, *replacing in SequenceMatcher(None, old_lines, new_lines, autojunk=False).get_opcodes():
        if kind != "equal":
            before, after = "".join(old_lines[first:last]), "".join(new_lines[slice(*replacing)])
            head = len(before[: _shared(before, after)].rstrip("\r"))
            tail = _shared(before[head:][::-1], after[head:][::-1])
            tail -= bool(tail) and "\r\n" in (before[-tail - 1 :][:2], after[-tail - 1 :][:2])
            start, end = (split_lines(before[:place]) for place in (head, len(before) - tail))
            span = Span(first + len(start), len(start[-1]) + 1, first + len(end), len(end[-1]) + 1, file)
            edits.append(Edit(span, after[head : len(after) - tail]))
    return edits


def _shared(first: str, second: str) -> int:
    """How many characters they start with alike."""
    return next(
        (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )

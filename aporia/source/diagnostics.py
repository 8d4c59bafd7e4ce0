"""What is wrong with a text and how to mend it, as plain data."""

from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, Literal

from aporia.records import record
from aporia.source.edits import Edit
from aporia.source.spans import Span, end_of, shifted, start_of

Severity = Literal["error", "warning", "hint"]


@record(slots=True)
class Fix:
    title: str
    edits: tuple[Edit, ...]


@record(slots=True)
class Label:
    span: Span
    message: str


@record(slots=True)
class Diagnostic:
    code: str
    severity: Severity
    message: str
    span: Span
    labels: tuple[Label, ...] = ()
    notes: tuple[str, ...] = ()
    fixes: tuple[Fix, ...] = ()

    def shifted(self, lines: int) -> "Diagnostic":
        return replace(
            self,
            span=shifted(self.span, lines),
            labels=tuple(Label(shifted(label.span, lines), label.message) for label in self.labels),
            fixes=tuple(
                Fix(fix.title, tuple(Edit(shifted(edit.span, lines), edit.text) for edit in fix.edits))
                for fix in self.fixes
            ),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "severity": self.severity,
            "message": self.message,
            "span": self.span.to_dict(),
            "labels": [{"span": label.span.to_dict(), "message": label.message} for label in self.labels],
            "notes": list(self.notes),
            "fixes": [
                {"title": fix.title, "edits": [{"span": edit.span.to_dict(), "text": edit.text} for edit in fix.edits]}
                for fix in self.fixes
            ],
        }


class Refusal(Exception):
    """Abandons the construct at hand; whoever catches it records the diagnostic and goes on."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic.message)
        self.diagnostic = diagnostic


def error(code: str, message: str, span: Span, *fixes: Fix, labels: Iterable[Label] = (), note: str = "") -> Diagnostic:
    return Diagnostic(code, "error", message, span, tuple(labels), (note,) if note else (), fixes)


def replacement(span: Span, text: str) -> Fix:
    return Fix(f"write `{text.strip()}`" if text else "remove it", (Edit(span, text),))


def wrapping(title: str, span: Span, before: str, after: str) -> Fix:
    edits = (Edit(start_of(span), before), Edit(end_of(span), after))
    return Fix(title, tuple(edit for edit in edits if edit.text))


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is most likely a misspelling of."""
    lowered = word.lower()
    # The filter keeps difflib quick on a model with thousands of names.
    near = {
        other.lower(): other
        for other in known
        if abs(len(other) - len(word)) <= 3 and (other[0].lower() == lowered[0] or other[1:] == word[1:])
        if other != word
    }
    matches = get_close_matches(lowered, near, n=1, cutoff=0.65)
    return near[matches[0]] if matches else None


def misspelt(code: str, message: str, span: Span, meant: str | None) -> Diagnostic:
    if meant is None:
        return error(code, message, span)
    return error(code, f"{message}; did you mean `{meant}`?", span, replacement(span, meant))

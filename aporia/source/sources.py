"""The texts that a model is made of, and the error that says why they make none."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import field
from functools import lru_cache
from typing import Any

from aporia.records import record
from aporia.source.diagnostics import Diagnostic
from aporia.source.edits import Edit, apply_edits
from aporia.source.spans import Span, split_lines

# The `file` of a span in the library that comes with Aporia.
STANDARD_FILE = "<aporia>/standard.ap"


@record
class Sources:
    text: str  # of the model's own file: no byte-order mark, and line endings as they were
    path: str = "<text>"
    others: Mapping[str, str] = field(default_factory=dict, hash=False)  # by `Span.file`

    @property
    def texts(self) -> dict[str, str]:
        return {"": self.text, **self.others}

    def path_of(self, file: str) -> str:
        return path_beside(self.path, file)

    def place(self, span: Span) -> str:
        return f"{self.path_of(span.file)}:{span.line}:{span.column}"

    def lines(self, file: str = "") -> list[str]:
        return _lines(self.others.get(file, "") if file else self.text)

    def text_at(self, span: Span) -> str:
        covered = self.lines(span.file)[max(span.line - 1, 0) : span.end_line] or [""]
        covered[-1] = covered[-1][: span.end_column - 1]
        return "\n".join(covered)[span.column - 1 :]

    def edited(self, edits: Iterable[Edit]) -> "Sources":
        edits = list(edits)
        texts = {
            file: apply_edits(text, [edit for edit in edits if edit.span.file == file])
            for file, text in self.texts.items()
        }
        return Sources(texts.pop(""), self.path, texts)


class ModelError(Exception):
    """The model cannot be used. `text` is empty if the file could not be read."""

    def __init__(
        self,
        diagnostics: Iterable[Diagnostic],
        text: str = "",
        path: str = "<text>",
        others: Mapping[str, str] | None = None,
    ) -> None:
        self.diagnostics = tuple(diagnostics)
        self.text = text
        self.path = path
        self.sources = Sources(text, path, others or {})
        super().__init__(self.diagnostics, text, path, others)

    def __str__(self) -> str:
        first, *others = (diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error")
        place = self.sources.place(first.span) if self.text else self.path
        return f"{place}: {first.message}" + (f" (and {len(others)} more)" if others else "")

    def to_dict(self) -> dict[str, Any]:
        return check_result(self.diagnostics, self.path)


def check_result(diagnostics: Iterable[Diagnostic], path: str) -> dict[str, Any]:
    """What `aporia check --json` prints for one file."""
    return {"schema": "aporia.check/1", "path": path, "diagnostics": [each.to_dict() for each in diagnostics]}


def outside_standard(spans: Iterable[Span]) -> list[Span]:
    """Those that an editor or a CI service can show."""
    return [span for span in spans if span.file != STANDARD_FILE]


def path_beside(path: str, file: str) -> str:
    """The path of a span's file, given that of the model."""
    if file == STANDARD_FILE:
        return file
    return os.path.normpath(os.path.join(os.path.dirname(path), file)) if file else path  # noqa: PTH118, PTH120


@lru_cache(maxsize=8)
def _lines(text: str) -> list[str]:
    return split_lines(text.removeprefix("\ufeff"))

"""Finding model files, and turning one into a checked model."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aporia.frontends.ap.syntax.tokens import Token
from aporia.ir.limits import FILE_LIMIT
from aporia.ir.model import Model
from aporia.source.diagnostics import Diagnostic, error
from aporia.source.spans import Span, split_lines

_ALLOW = re.compile(r"aporia:\s*allow\s+([a-z-]+(?:\s*,\s*[a-z-]+)*)")
_FILE_START = Span(1, 1, 1, 1)


@dataclass(frozen=True)
class LoadedModel:
    model: Model
    text: str  # without a byte-order mark; line endings as they were
    path: str
    diagnostics: tuple[Diagnostic, ...] = ()  # warnings and hints
    allowed: frozenset[tuple[int, str]] = frozenset()  # the line and code of each `# aporia: allow CODE`


class ModelError(Exception):
    """The model cannot be used. `text` is empty if the file could not be read."""

    def __init__(self, diagnostics: Iterable[Diagnostic], text: str = "", path: str = "<text>") -> None:
        self.diagnostics = tuple(diagnostics)
        self.text = text
        self.path = path
        super().__init__(self.diagnostics, text, path)

    def __str__(self) -> str:
        first, *others = (diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error")
        place = f":{first.span.line}:{first.span.column}" if self.text else ""
        return f"{self.path}{place}: {first.message}" + (f" (and {len(others)} more)" if others else "")

    def to_dict(self) -> dict[str, Any]:
        return check_result(self.diagnostics, self.path)


def check_result(diagnostics: Iterable[Diagnostic], path: str) -> dict[str, Any]:
    """What `aporia check --json` prints for one file."""
    return {"schema": "aporia.check/1", "path": path, "diagnostics": [each.to_dict() for each in diagnostics]}


def load(path: str | os.PathLike[str]) -> LoadedModel:
    return load_text(read_source(path), os.fspath(path))


def load_text(text: str, path: str = "<text>") -> LoadedModel:
    # A worker that only unpickles a loaded model need not import the parser.
    from aporia.frontends.ap.semantics.compile import compile_source

    text = text.removeprefix("\ufeff")
    compilation = compile_source(text)
    if compilation.model is None:
        raise ModelError(compilation.diagnostics, text if len(text) <= FILE_LIMIT else "", path)
    allowed = allowed_findings(compilation.document.comments)
    return LoadedModel(compilation.model, text, path, compilation.diagnostics, allowed)


def allowed_findings(comments: Iterable[Token]) -> frozenset[tuple[int, str]]:
    return frozenset(
        (comment.span.line, code.strip())
        for comment in comments
        for codes in _ALLOW.findall(comment.text)
        for code in codes.split(",")
    )


def is_allowed(code: str, spans: Iterable[Span], allowed: frozenset[tuple[int, str]]) -> bool:
    """Whether a comment on any line of a finding's places accepts it."""
    return any((line, code) in allowed for span in spans for line in range(span.line, span.end_line + 1))


def read_source(path: str | os.PathLike[str]) -> str:
    """The file's text exactly, with its byte-order mark and line endings."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(FILE_LIMIT + 1)
    except OSError as failure:
        raise _unusable(path, f"cannot be read: {(failure.strerror or str(failure)).lower()}") from None
    if len(data) > FILE_LIMIT:
        raise _unusable(path, f"the file is larger than the limit of {FILE_LIMIT:,} bytes", "limit")
    if b"\0" in data:
        raise _unusable(path, "the file is binary or UTF-16, not UTF-8 text; save it as UTF-8")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError as failure:
        line = len(split_lines(data[: failure.start].decode("utf-8")))
        message = f"the file is not UTF-8 (byte 0x{data[failure.start]:02x} on line {line}); save it as UTF-8"
        raise _unusable(path, message) from None


def find_models(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each file as given, and the `.ap` files under each folder. Raises `ModelError` for a path that has none."""
    found: list[Path] = []
    for path in map(Path, paths):
        if not os.path.exists(path):  # noqa: PTH110 (`Path.exists` raises for a name that is too long)
            raise _unusable(path, "no such file or folder")
        models = _models_under(path) if path.is_dir() else [path]
        if not models:
            raise _unusable(path, "this folder holds no .ap models")
        found += models
    return list(dict.fromkeys(found))


def _models_under(folder: Path) -> list[Path]:
    models: list[Path] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        models += (Path(parent, name) for name in files if name.lower().endswith(".ap") and not name.startswith("."))
    return sorted(models)


def _unusable(path: str | os.PathLike[str], message: str, code: str = "unreadable") -> ModelError:
    return ModelError([error(code, message, _FILE_START)], "", os.fspath(path))

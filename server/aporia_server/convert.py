"""The engine's diagnostics and edits, in the protocol's types."""

from collections.abc import Iterable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from lsprotocol import types
from pygls.uris import from_fs_path

from aporia.frontends.ap.semantics.libraries import STANDARD_PATH
from aporia.frontends.languages import function_language_of
from aporia.ide.files import Files, key_of
from aporia.source.diagnostics import Diagnostic, Label
from aporia.source.edits import Edit
from aporia.source.sources import STANDARD_FILE, path_beside
from aporia.source.spans import Span
from aporia_server.buffer import Buffer
from aporia_server.document import Document
from aporia_server.manual import entry_uri
from aporia_server.notebooks import NotebookBuffer

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "hint": types.DiagnosticSeverity.Hint,
}


def beside(document: Document, file: str) -> Document:
    """The file that one of a document's spans names, open or not."""
    if not file:
        return document
    key = key_of(STANDARD_PATH if file == STANDARD_FILE else path_beside(document.path, file))
    found = document.files.buffers.get(key)
    return found if isinstance(found, Document) else closed(document.files, key, document.buffer.encoding)


def closed(files: Files, key: str, encoding: str | None) -> Document:
    return Document(
        from_fs_path(key) or key,
        key,
        key,
        -1,
        Buffer(files.text(key) or "", encoding),
        function_language_of(key),
        files,
    )


def location(document: Document, span: Span) -> types.Location:
    holder = beside(document, span.file)
    return types.Location(holder.uri_at(span.line), holder.buffer.range(span))


def brought_here(found: Diagnostic) -> Diagnostic:
    """One that lies in a library is shown at the first of its labels that is in this file, or else at the top."""
    if not found.span.file:
        return found
    here = next((label.span for label in found.labels if not label.span.file), Span(1, 1, 1, 1))
    others = tuple(label for label in found.labels if label.span != here)
    message = f"in {found.span.file}: {found.message}"
    return replace(found, span=here, message=message, labels=(Label(found.span, found.message), *others))


def diagnostic(document: Document, found: Diagnostic) -> types.Diagnostic:
    entry = entry_uri(found.code)
    related = [types.DiagnosticRelatedInformation(location(document, each.span), each.message) for each in found.labels]
    return types.Diagnostic(
        range=location(document, found.span).range,
        message="\n".join([found.message, *found.notes]),
        severity=_SEVERITIES[found.severity],
        code=found.code,
        code_description=types.CodeDescription(entry) if entry else None,
        source="aporia",
        tags=[types.DiagnosticTag.Unnecessary] if found.code == "unused" else None,
        related_information=related or None,
    )


def text_edits(document: Document, edits: Iterable[Edit]) -> list[types.TextEdit]:
    return [types.TextEdit(document.buffer.range(edit.span), edit.text) for edit in edits]


def workspace_edit(document: Document, edits: Iterable[Edit]) -> types.WorkspaceEdit:
    changes: dict[str, list[types.TextEdit]] = {}
    for edit in edits:
        holder = beside(document, edit.span.file)
        placed = holder.buffer.clear_of_magic(edit) if isinstance(holder.buffer, NotebookBuffer) else edit
        changes.setdefault(holder.uri_at(placed.span.line), []).extend(text_edits(holder, [placed]))
    return types.WorkspaceEdit(changes=changes)


def markdown(text: str) -> types.MarkupContent | None:
    return types.MarkupContent(types.MarkupKind.Markdown, text) if text else None


def as_it_is(**fields: Any) -> object:
    """A large answer that is JSON already. pygls would copy a dict item by item before sending it."""
    return SimpleNamespace(**fields)

"""The engine's diagnostics and edits, in the protocol's types."""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

from lsprotocol import types

from aporia.source.diagnostics import Diagnostic
from aporia.source.edits import Edit
from aporia_server.manual import entry_uri
from aporia_server.model import OpenModel

_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "hint": types.DiagnosticSeverity.Hint,
}


def diagnostic(model: OpenModel, found: Diagnostic) -> types.Diagnostic:
    entry = entry_uri(found.code)
    related = [
        types.DiagnosticRelatedInformation(types.Location(model.uri, model.buffer.range(label.span)), label.message)
        for label in found.labels
    ]
    return types.Diagnostic(
        range=model.buffer.range(found.span),
        message="\n".join([found.message, *found.notes]),
        severity=_SEVERITIES[found.severity],
        code=found.code,
        code_description=types.CodeDescription(entry) if entry else None,
        source="aporia",
        tags=[types.DiagnosticTag.Unnecessary] if found.code == "unused" else None,
        related_information=related or None,
    )


def text_edits(model: OpenModel, edits: Iterable[Edit]) -> list[types.TextEdit]:
    return [types.TextEdit(model.buffer.range(edit.span), edit.text) for edit in edits]


def workspace_edit(model: OpenModel, edits: Iterable[Edit]) -> types.WorkspaceEdit:
    return types.WorkspaceEdit(changes={model.uri: text_edits(model, edits)})


def markdown(text: str) -> types.MarkupContent | None:
    return types.MarkupContent(types.MarkupKind.Markdown, text) if text else None


def as_it_is(**fields: Any) -> object:
    """A large answer that is JSON already. pygls would copy a dict item by item before sending it."""
    return SimpleNamespace(**fields)

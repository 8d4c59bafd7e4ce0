"""Fits an answer to a client that lacks some of the protocol."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from lsprotocol import types

Supports = Callable[[str], Any]

_FENCED = re.compile(r"(?ms)^(`{3,})\w*\n(.*?)\n\1$")


def fitted(method: str, answer: Any, uri: str, supports: Supports) -> Any:
    if not answer:
        return answer
    if method == types.TEXT_DOCUMENT_HOVER and "markdown" not in (supports("text_document.hover.content_format") or ()):
        answer.contents = types.MarkupContent(types.MarkupKind.PlainText, _plain(answer.contents.value))
    elif method == types.TEXT_DOCUMENT_COMPLETION:
        # A client that lists no kinds knows those of the protocol's first version.
        if not supports("text_document.completion.completion_item_kind.value_set"):
            for item in answer:
                item.kind = item.kind if item.kind <= types.CompletionItemKind.Reference else None
    elif method == types.TEXT_DOCUMENT_SIGNATURE_HELP:
        if not supports(
            "text_document.signature_help.signature_information.parameter_information.label_offset_support"
        ):
            for signature in answer.signatures:
                names = re.findall(r"[^(), ][^(),]*", signature.label.partition("(")[2])
                signature.parameters = [types.ParameterInformation(name) for name in names[: len(signature.parameters)]]
    elif method == types.TEXT_DOCUMENT_DOCUMENT_SYMBOL:
        is_flat = not supports("text_document.document_symbol.hierarchical_document_symbol_support")
        return list(_flattened(answer, uri, None)) if is_flat else answer
    return answer


def fitted_diagnostic(diagnostic: types.Diagnostic, uri: str, supports: Supports) -> types.Diagnostic:
    if not supports("text_document.publish_diagnostics.related_information"):
        for related in diagnostic.related_information or ():
            file = "" if related.location.uri == uri else related.location.uri.rpartition("/")[2] + ", "
            diagnostic.message += f"\n{file}line {related.location.range.start.line + 1}: {related.message}"
        diagnostic.related_information = None
    if not supports("text_document.publish_diagnostics.tag_support"):
        diagnostic.tags = None
    if not supports("text_document.publish_diagnostics.code_description_support"):
        diagnostic.code_description = None
    return diagnostic


def fitted_actions(actions: list[types.CodeAction], supports: Supports) -> Sequence[types.CodeAction | types.Command]:
    if supports("text_document.code_action.code_action_literal_support"):
        for action in () if supports("text_document.code_action.is_preferred_support") else actions:
            action.is_preferred = None
        return actions
    usable = (action for action in actions if action.command or supports("workspace.apply_edit"))
    return [action.command or types.Command(action.title, "aporia.edit", arguments=[action.edit]) for action in usable]


def _plain(markdown: str) -> str:
    parts = _FENCED.split(markdown)  # prose, fence, code, prose and so on
    parts[::3] = (re.sub(r"\*\*|`|\\(?=\*)", "", prose) for prose in parts[::3])
    del parts[1::3]
    return "".join(parts)


def _flattened(
    symbols: Sequence[types.DocumentSymbol], uri: str, container: str | None
) -> Iterator[types.SymbolInformation]:
    for symbol in symbols:
        location = types.Location(uri, symbol.range)
        yield types.SymbolInformation(name=symbol.name, kind=symbol.kind, location=location, container_name=container)
        yield from _flattened(symbol.children or (), uri, symbol.name)

"""Questions about the text: hover, completion, navigation, outline, colours and formatting."""

from collections.abc import Iterable
from functools import partial

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from aporia.frontends.ap.syntax.formatter import format_source
from aporia.ide import navigation, outline
from aporia.ide.completion import Completion, complete, signature
from aporia.ide.hover import hover
from aporia.source.spans import Span
from aporia_server import convert
from aporia_server.document import Document
from aporia_server.server import Server

_COMPLETION_KINDS = {
    "keyword": types.CompletionItemKind.Keyword,
    "variable": types.CompletionItemKind.Variable,
    "constant": types.CompletionItemKind.Constant,
    "function": types.CompletionItemKind.Function,
    "relation": types.CompletionItemKind.Interface,
    "unit": types.CompletionItemKind.Unit,
}
_SYMBOL_KINDS = {
    "model": types.SymbolKind.Module,
    "loop": types.SymbolKind.Namespace,
    "fn": types.SymbolKind.Function,
    "unit": types.SymbolKind.TypeParameter,
    "watch": types.SymbolKind.Array,
    **dict.fromkeys(("input", "output"), types.SymbolKind.Field),
    **dict.fromkeys(("require", "assume", "check"), types.SymbolKind.Boolean),
}
_TOKEN_TYPES = ("variable", "parameter", "function", "type", "keyword", "property")
_TOKEN_MODIFIERS = ("declaration", "readonly", "defaultLibrary")
# For each kind of word: its index among the types, and its bits among the modifiers.
_TOKENS = {
    **{"let": (0, 0), "state": (0, 0), "constant": (0, 6), "input": (1, 0), "output": (1, 0), "parameter": (1, 0)},
    **{"fn": (2, 0), "builtin": (2, 4), "relation": (2, 4), "unit": (3, 0), "keyword": (4, 0), "trace": (5, 0)},
    "counter": (0, 2),
}


def register(server: Server) -> None:
    legend = types.SemanticTokensLegend(list(_TOKEN_TYPES), list(_TOKEN_MODIFIERS))
    server.question(types.TEXT_DOCUMENT_HOVER)(_hover)
    server.question(types.TEXT_DOCUMENT_SIGNATURE_HELP, types.SignatureHelpOptions(["(", ","]))(_signature_help)
    server.question(types.TEXT_DOCUMENT_DEFINITION)(_definition)
    server.question(types.TEXT_DOCUMENT_REFERENCES)(partial(_references, server))
    server.question(types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT)(_highlights)
    server.question(types.TEXT_DOCUMENT_PREPARE_RENAME)(_prepare_rename)
    server.question(types.TEXT_DOCUMENT_RENAME)(partial(_rename, server))
    server.question(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)(_symbols)
    server.question(types.TEXT_DOCUMENT_FOLDING_RANGE)(_folds)
    server.question(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, legend)(_semantic_tokens)
    server.question(types.TEXT_DOCUMENT_FORMATTING)(_format)

    @server.question(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["["]))
    def completions(model: Document, params: types.CompletionParams) -> list[types.CompletionItem]:
        found = complete(model.snapshot, model.buffer.place(params.position))
        if params.context and params.context.trigger_character:  # a bracket also starts a range
            found = [completion for completion in found if completion.kind == "unit"]
        snippets = server.supports("text_document.completion.completion_item.snippet_support")
        return [completion_item(completion, rank, snippets) for rank, completion in enumerate(found)]


def completion_item(completion: Completion, rank: int, snippets: bool) -> types.CompletionItem:
    snippet = completion.snippet if snippets else ""
    return types.CompletionItem(
        label=completion.label,
        kind=_COMPLETION_KINDS[completion.kind],
        detail=completion.detail or None,
        documentation=completion.help.replace("`", "") or None,
        sort_text=f"{rank:06}",
        insert_text=snippet or None,
        insert_text_format=types.InsertTextFormat.Snippet if snippet else None,
    )


def _hover(model: Document, params: types.HoverParams) -> types.Hover | None:
    found = hover(model.snapshot, model.buffer.place(params.position), model.bounds, model.results)
    return found and types.Hover(types.MarkupContent(types.MarkupKind.Markdown, found[1]), model.buffer.range(found[0]))


def _signature_help(model: Document, params: types.SignatureHelpParams) -> types.SignatureHelp | None:
    found = signature(model.snapshot, model.buffer.place(params.position))
    if found is None:
        return None
    units = model.buffer.units
    spans = [(units(found.label[:start]), units(found.label[:end])) for start, end in found.parameters]
    parameters = [types.ParameterInformation(span) for span in spans]
    return types.SignatureHelp([types.SignatureInformation(found.label, found.help, parameters)], 0, found.active)


def _occurrences(model: Document, position: types.Position) -> list[Span]:
    symbol = navigation.symbol_at(model.snapshot, model.buffer.place(position))
    return navigation.occurrences(model.snapshot, symbol) if symbol else []


def _definition(model: Document, params: types.DefinitionParams) -> list[types.Location]:
    library = navigation.library_at(model.snapshot, model.buffer.place(params.position))
    return [
        convert.location(model, span) for span in ([library] if library else _occurrences(model, params.position)[:1])
    ]


def _references(server: Server, model: Document, params: types.ReferenceParams) -> list[types.Location]:
    symbol = navigation.symbol_at(model.snapshot, model.buffer.place(params.position))
    spans = navigation.references(model.snapshot, symbol, _places(server, model)) if symbol else []
    return [convert.location(model, span) for span in spans[not params.context.include_declaration :]]


def _places(server: Server, model: Document) -> list[str]:
    """Where the users of a library are looked for."""
    folder = server.root_of(model.path) if model.path else server.workspace.root_path
    return list(filter(None, [folder, *(each.path for each in server.documents.values() if not each.holds_functions)]))


def _highlights(model: Document, params: types.DocumentHighlightParams) -> list[types.DocumentHighlight]:
    kinds = types.DocumentHighlightKind
    return [
        types.DocumentHighlight(model.buffer.range(span), kinds.Read if index else kinds.Write)
        for index, span in enumerate(_occurrences(model, params.position))
        if not span.file
    ]


def _prepare_rename(model: Document, params: types.PrepareRenameParams) -> types.Range | None:
    place = model.buffer.place(params.position)
    return next((model.buffer.range(span) for span in _occurrences(model, params.position) if span.covers(place)), None)


def _rename(server: Server, model: Document, params: types.RenameParams) -> types.WorkspaceEdit | None:
    symbol = navigation.symbol_at(model.snapshot, model.buffer.place(params.position))
    if symbol is None:
        return None
    try:
        return convert.workspace_edit(
            model, navigation.rename(model.snapshot, symbol, params.new_name, _places(server, model))
        )
    except navigation.RenameError as refusal:
        raise JsonRpcException(str(refusal), types.LSPErrorCodes.RequestFailed) from None


def _symbols(model: Document, _: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    def symbol(entry: outline.Entry) -> types.DocumentSymbol:
        return types.DocumentSymbol(
            name=entry.name,
            kind=_SYMBOL_KINDS.get(entry.keyword, types.SymbolKind.Variable),
            range=model.buffer.range(entry.span),
            selection_range=model.buffer.range(entry.focus),
            detail=entry.unit or None,
            children=[symbol(child) for child in entry.children] or None,
        )

    return [symbol(entry) for entry in outline.outline(model.snapshot)]


def _folds(model: Document, _: types.FoldingRangeParams) -> list[types.FoldingRange]:
    return [
        types.FoldingRange(line - 1, end_line - 1, kind=types.FoldingRangeKind.Comment if is_comment else None)
        for line, end_line, is_comment in outline.folds(model.snapshot)
    ]


def _semantic_tokens(model: Document, _: types.SemanticTokensParams) -> object:
    return tokens_of(model, outline.words(model.snapshot))


def tokens_of(model: Document, words: Iterable[outline.Word]) -> object:
    data: list[int] = []
    last_line, last_start = 1, 0
    for (line, column, _end_line, end_column, _file), kind, declares in words:
        start, end = model.buffer.character(line, column), model.buffer.character(line, end_column)
        token_type, modifiers = _TOKENS[kind]
        data += (
            line - last_line,
            start - (last_start if line == last_line else 0),
            end - start,
            token_type,
            modifiers | declares,
        )
        last_line, last_start = line, start
    return convert.as_it_is(data=data)


def _format(model: Document, _: types.DocumentFormattingParams) -> list[types.TextEdit]:
    if (text := format_source(model.buffer.text)) == model.buffer.text:
        return []
    lines = model.snapshot.lines
    return [types.TextEdit(model.buffer.range(Span(1, 1, len(lines), len(lines[-1]) + 1)), text)]

"""Questions about a text of functions. Beyond contracts, units and findings, the user's own server answers."""

from lsprotocol import types

from aporia.ide import contracts
from aporia.ide.hover import at_findings
from aporia_server import convert
from aporia_server.document import Document
from aporia_server.language import completion_item, tokens_of
from aporia_server.server import Server


def register(server: Server) -> None:
    def completions(document: Document, params: types.CompletionParams) -> list[types.CompletionItem] | None:
        place = document.buffer.place(params.position)
        if (contract := contracts.contract_at(document.contracts.contracts, place)) is None:
            return None
        found = contracts.complete_contract(contract, place)
        # Where the statement may be over, an unasked list would take the Enter that was meant to end the line.
        if params.context and params.context.trigger_character and {"log", "and"} & {each.label for each in found}:
            return None
        snippets = server.supports("text_document.completion.completion_item.snippet_support")
        return [completion_item(completion, rank, snippets) for rank, completion in enumerate(found)]

    server.function_answers[types.TEXT_DOCUMENT_COMPLETION] = completions
    server.function_answers[types.TEXT_DOCUMENT_HOVER] = _hover
    server.function_answers[types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL] = _semantic_tokens


def _hover(document: Document, params: types.HoverParams) -> types.Hover | None:
    place = document.buffer.place(params.position)
    contract = contracts.contract_at(document.contracts.contracts, place)
    parts = [contracts.hover_contract(contract, place)] if contract else [contracts.hover_unit(document.units, place)]
    for results in document.all_results:
        parts += (each.tooltip for each in results.remarks() if each.kind == "inputs" and each.span.covers(place))
        parts += at_findings(results, place)
    text = convert.markdown("\n\n---\n\n".join(filter(None, parts)))
    return types.Hover(text) if text else None


def _semantic_tokens(document: Document, _: types.SemanticTokensParams) -> object:
    return tokens_of(document, contracts.contract_words(document.contracts.contracts))

"""The line above a model or a function, which runs it and shows its last campaign."""

from textwrap import shorten

from lsprotocol import types

from aporia_server.document import Document
from aporia_server.server import Server
from aporia_server.subject import Subject

# The underline has all of it.
_CAUSE_LENGTH = 72


def register(server: Server) -> None:
    def lenses(document: Document, params: types.CodeLensParams) -> list[types.CodeLens]:
        guessed, found = server.guessed(document), []
        for function, header in (document.headers | guessed).items():
            if document.uri_at(header.line) != params.text_document.uri:
                continue
            titles = _titles(server, server.subjects.get((document.key, function)))
            if function in guessed and "aporia.cancel" not in titles and server.supports("workspace.apply_edit"):
                titles["aporia.writeContract"] = "Write a contract"
            arguments = [document.uri, *([function] if function else [])]
            for command, title in titles.items():
                found.append(
                    types.CodeLens(document.buffer.range(header), types.Command(title, command, arguments=arguments))
                )
        return found

    server.question(types.TEXT_DOCUMENT_CODE_LENS)(lenses)
    server.function_answers[types.TEXT_DOCUMENT_CODE_LENS] = lenses


def _titles(server: Server, subject: Subject | None) -> dict[str, str]:
    results = subject and subject.results
    if subject and subject.campaign:
        return {"aporia.cancel": "■ Cancel"}
    if subject and subject.current_setback:
        cause = shorten(subject.current_setback.cause.partition("; ")[0], _CAUSE_LENGTH, placeholder=" …")
        return {"aporia.run": f"▶ Run again · could not run: {cause}"}
    if results and server.has_plugin:
        return {"aporia.run": "▶ Run again", "aporia.showAtlas": f"Atlas: {results.summary}"}
    return {"aporia.run": f"▶ Run again · {results.summary}" if results else "▶ Run campaign"}

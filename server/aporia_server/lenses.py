"""The line above a model or a function, which runs it and shows its last campaign."""

from lsprotocol import types

from aporia_server.document import Document
from aporia_server.server import Server
from aporia_server.subject import Subject


def register(server: Server) -> None:
    def lenses(document: Document, _: types.CodeLensParams) -> list[types.CodeLens]:
        return [
            types.CodeLens(
                document.buffer.range(header),
                types.Command(title, command, arguments=[document.uri, *([function] if function else [])]),
            )
            for function, header in document.headers.items()
            for command, title in _titles(server, server.subjects.get((document.key, function))).items()
        ]

    server.question(types.TEXT_DOCUMENT_CODE_LENS)(lenses)
    server.function_answers[types.TEXT_DOCUMENT_CODE_LENS] = lenses


def _titles(server: Server, subject: Subject | None) -> dict[str, str]:
    results = subject and subject.results
    if subject and subject.campaign:
        return {"aporia.cancel": f"■ Cancel ({subject.progress})"}
    if results and server.has_plugin:
        return {"aporia.run": "▶ Run again", "aporia.showAtlas": f"Atlas: {results.summary}"}
    return {"aporia.run": f"▶ Run again · {results.summary}" if results else "▶ Run campaign"}

"""The session starting and ending, and files opening, changing and closing."""

from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path

from aporia.frontends.functions import FunctionLanguage
from aporia.frontends.languages import LANGUAGES, MODULES, function_language_of
from aporia.ide.files import key_of
from aporia_server.buffer import Buffer
from aporia_server.document import Document
from aporia_server.notebooks import NotebookBuffer
from aporia_server.options import read_options
from aporia_server.server import Server
from aporia_server.settling import Settling
from aporia_server.views import Views

# Of closed files, the results of the last so many campaigns are kept. Each holds a report of up to a few megabytes.
_CLOSED_RESULTS = 32


def register(server: Server, views: Views, settling: Settling) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        given = params.initialization_options if isinstance(params.initialization_options, dict) else {}
        server.options = read_options(given) or server.options
        server.client_name = params.client_info.name if params.client_info else ""
        server.has_plugin = given.get("plugin") is True
        server.is_trusted = given.get("trusted") is not False
        server.selected_interpreter = str(given.get("interpreter") or "")
        server.spawn(settling.watch_disk())

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def configure(params: types.DidChangeConfigurationParams) -> None:
        server.options = read_options(params.settings) or server.options
        settling.changed()
        views.refresh_hints()

    @server.feature(types.SHUTDOWN)
    def shut_down(_: None) -> None:
        server.was_shut_down = True
        settling.stop()
        server.close_workers()

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        path = to_fs_path(item.uri) or ""
        key, language = key_of(path) if path else item.uri, function_language_of(path)
        if not language and any(
            each.name == item.language_id for each in LANGUAGES if isinstance(each, FunctionLanguage)
        ):
            return  # it is no file that can be imported or built
        buffer = Buffer(item.text, server.workspace.position_encoding)
        take_up(Document(item.uri, path, key, item.version, buffer, language, server.files))

    @server.feature(types.NOTEBOOK_DOCUMENT_DID_OPEN)
    def notebook_opened(params: types.DidOpenNotebookDocumentParams) -> None:
        item = params.notebook_document
        saved = to_fs_path(item.uri) or Path(
            server.workspace.root_path or Path.cwd(), Path(item.uri.partition(":")[2]).name
        )
        path = str(saved).removesuffix(".ipynb") + MODULES.notebook_suffix
        buffer = NotebookBuffer(params, server.workspace.position_encoding)
        take_up(Document(item.uri, path, key_of(path), max(item.version, 0), buffer, MODULES, server.files))

    def take_up(document: Document) -> None:
        server.documents.pop(document.uri, None)
        server.documents[document.uri] = server.files.buffers[document.key] = document
        for subject in server.subjects.values():
            subject.uri = document.uri if subject.key == document.key else subject.uri
        views.forget(document.uri)
        settling.changed()
        if not document.holds_functions or "aporia:" in document.text:
            server.slow_worker.warm()
        if not document.holds_functions:
            server.quick_worker.warm()

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        if document := server.documents.pop(params.text_document.uri, None):
            server.documents[document.uri] = document
            for change in params.content_changes:
                document.buffer.apply(change)
            document.version = params.text_document.version
            settling.edited(document)

    @server.feature(types.NOTEBOOK_DOCUMENT_DID_CHANGE)
    def notebook_changed(params: types.DidChangeNotebookDocumentParams) -> None:
        document, cells = server.documents.get(params.notebook_document.uri), params.change.cells
        if document and cells and isinstance(document.buffer, NotebookBuffer):
            server.documents[document.uri] = server.documents.pop(document.uri)
            document.buffer.change(cells)
            document.version += 1  # a client need not count the edits within a cell
            settling.edited(document)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        let_go(params.text_document.uri)

    @server.feature(types.NOTEBOOK_DOCUMENT_DID_CLOSE)
    def notebook_closed(params: types.DidCloseNotebookDocumentParams) -> None:
        let_go(params.notebook_document.uri)

    def let_go(uri: str) -> None:
        if document := server.documents.pop(uri, None):
            server.files.buffers.pop(document.key, None)
            if twin := server.document_of(document.key):  # the same file, through a link
                server.files.buffers[twin.key] = twin
            _forget_old_results(server)
            settling.changed()


def _forget_old_results(server: Server) -> None:
    closed = [name for name, subject in server.subjects.items() if subject.key not in server.files.buffers]
    # The name of a buffer that was never saved goes to the next new one.
    for name in {*closed[:-_CLOSED_RESULTS], *(name for name in closed if not server.subjects[name].path)}:
        server.subjects.pop(name).stop()

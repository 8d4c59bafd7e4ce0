"""The server's state."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from aporia.analysis.config import settings_for
from aporia.errors import SettingsError
from aporia.ide import jobs
from aporia.ide.files import Files
from aporia.ide.provenance import Choices
from aporia.source.spans import Span
from aporia.workers.background import Worker
from aporia_server import capabilities, notebooks
from aporia_server.document import Document
from aporia_server.notebooks import NotebookBuffer
from aporia_server.options import Options
from aporia_server.protocol import Protocol
from aporia_server.subject import Subject

T = TypeVar("T")
Answer = Callable[[Document, Any], Any]


class Server(LanguageServer):
    protocol: Protocol

    def __init__(self) -> None:
        super().__init__("aporia", "0.1.0", notebook_document_sync=notebooks.SYNC, protocol_cls=Protocol)
        self.files = Files()
        self.documents: dict[str, Document] = {}  # by URI, the one edited last at the end
        self.subjects: dict[tuple[str, str], Subject] = {}  # by key and function, the one run last at the end
        self.outcome_numbers = count(1)
        self.options = Options()
        self.selected_interpreter = ""  # by the editor
        self.client_name = ""
        self.has_plugin = False  # whether the client takes `aporia/status` and has the commands that the lenses name
        self.is_trusted = True
        self.was_shut_down = False
        # Two, so that ranges and rechecks do not wait for a campaign.
        self.slow_worker, self.quick_worker = Worker(jobs.warm_up), Worker(jobs.warm_up)
        self.function_answers: dict[str, Answer] = {}  # by method
        self.catch_up: Callable[[], None] = lambda: None  # with edits that have not been checked yet
        self.has_unread: Callable[[], bool] = lambda: False  # whether a further message is waiting
        self._tasks: set[asyncio.Task[Any]] = set()

    def question(self, method: str, options: Any = None) -> Callable[[Answer], Any]:
        """Registers a request about a model. The answer is null for a file that is not open.

        So it is for a file of functions, unless `function_answers` has one.
        """

        def register(answer: Answer) -> Any:
            def handle(params: Any) -> Any:
                self.catch_up()
                document = self.addressed(params)
                chosen = document and (self.function_answers.get(method) if document.holds_functions else answer)
                found = chosen(document, params) if document and chosen else None
                return capabilities.fitted(method, found, params.text_document.uri, self.supports)

            return self.feature(method, options)(handle)

        return register

    def supports(self, capability: str) -> Any:
        """What the client says of one such as `workspace.inlay_hint.refresh_support`, or None."""
        found: Any = self.client_capabilities
        for name in capability.split("."):
            found = getattr(found, name, None)
        return found

    def root_of(self, path: str) -> str:
        """The innermost workspace folder that holds a file; else the first; else the file's own."""
        folders = [folder for each in self.workspace.folders.values() if (folder := to_fs_path(each.uri))]
        around = [folder for folder in folders if Path(path).is_relative_to(folder)]
        return max(around, key=len, default=self.workspace.root_path or str(Path(path).absolute().parent))

    def addressed(self, params: Any) -> Document | None:
        """What a request is about. Its positions in a notebook's cell are changed to those in the whole notebook."""
        uri = params.text_document.uri
        document = self.document_at(uri)
        if document and isinstance(buffer := document.buffer, NotebookBuffer) and buffer.holds(uri):
            if hasattr(params, "position"):
                params.position = buffer.enter(uri, params.position)
            if hasattr(params, "range"):
                params.range = types.Range(buffer.enter(uri, params.range.start), buffer.enter(uri, params.range.end))
        return document

    def document_at(self, uri: str) -> Document | None:
        """For a cell, its notebook."""
        return self.documents.get(uri) or next((each for each in self.documents.values() if uri in each.parts), None)

    def guessed(self, document: Document) -> dict[str, Span]:
        """The functions of a file that have been checked, and have no contract."""
        names = [each.function for each in self.subjects.values() if each.key == document.key and each.is_guessed]
        definitions = (document.definition_named(name) for name in names if name not in document.headers)
        return {each.name: each.span for each in definitions if each}

    def document_of(self, key: str) -> Document | None:
        return next((document for document in self.documents.values() if document.key == key), None)

    def subject(self, document: Document, function: str) -> Subject:
        made = Subject(document.uri, document.path, document.key, function)
        subject = self.subjects.setdefault((document.key, function), made)
        subject.uri = document.uri
        return subject

    def choices(self, subject: Subject, has_outputs: bool) -> Choices:
        """What a run would be given now. Raises `SettingsError`."""
        root = self.root_of(subject.path)
        options = self.options.folders.get(self.files.key(root), self.options)
        settings = options.over(self.files.project(subject.path) or settings_for(subject.path or None))
        if not (has_outputs or subject.function):
            return Choices(settings)
        if not self.is_trusted:
            raise SettingsError("Python, C and outside code run only in a trusted workspace")
        interpreter = options.interpreter or options.selected_interpreter or self.selected_interpreter or None
        if interpreter and os.sep in interpreter:
            interpreter = os.path.join(root, os.path.expanduser(interpreter))  # noqa: PTH111, PTH118
        if subject.function:
            return Choices(settings, interpreter=interpreter)
        return Choices(settings, options.outside_code(subject.path, root, interpreter))

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def tell(self, message: str, kind: types.MessageType = types.MessageType.Error) -> None:
        self.window_show_message(types.ShowMessageParams(kind, f"Aporia: {message}"))

    def log(self, failure: Exception) -> None:
        message = "\n".join([str(failure), *getattr(failure, "__notes__", ())])
        self.window_log_message(types.LogMessageParams(types.MessageType.Error, message))

    def report_server_error(self, error: Exception, source: Any) -> None:
        if source is JsonRpcException and isinstance(error, ValueError | RecursionError):
            self.protocol.refuse(None, types.ErrorCodes.ParseError, f"the message is not JSON: {error}")
        else:
            super().report_server_error(error, source)

    def close_workers(self) -> None:
        self.slow_worker.close()
        self.quick_worker.close()

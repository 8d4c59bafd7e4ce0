"""The server's state, and what it tells the client unasked."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from aporia.frontends.ap.syntax.parser import FILE_START
from aporia.ide.jobs import warm_up
from aporia.source.diagnostics import error
from aporia.workers.background import Worker
from aporia_server import convert
from aporia_server.model import OpenModel
from aporia_server.options import Options
from aporia_server.protocol import Protocol

T = TypeVar("T")


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("aporia", "0.1.0", protocol_cls=Protocol)
        self.models: dict[str, OpenModel] = {}  # by URI, the one edited last at the end
        self.options = Options()
        self.client_name = ""
        self.has_plugin = False  # whether the client takes `aporia/status` and has the command `aporia.showAtlas`
        self.is_trusted = True
        self.was_shut_down = False
        # Two, so that ranges and rechecks do not wait for a campaign.
        self.slow_worker, self.quick_worker = Worker(warm_up), Worker(warm_up)
        self._tasks: set[asyncio.Task[Any]] = set()

    def question(self, method: str, options: Any = None) -> Callable[[Callable[[OpenModel, Any], Any]], Any]:
        """Registers a request about one file. For a file that is not open, the answer is null."""

        def register(answer: Callable[[OpenModel, Any], Any]) -> Any:
            def handle(params: Any) -> Any:
                model = self.models.get(params.text_document.uri)
                return model and answer(model, params)

            return self.feature(method, options)(handle)

        return register

    def supports(self, capability: str) -> bool:
        """Such as `workspace.inlay_hint.refresh_support`."""
        found: Any = self.client_capabilities
        for name in capability.split("."):
            found = getattr(found, name, None)
        return bool(found)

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

    def publish(self, model: OpenModel) -> None:
        if not model.is_open:
            return
        try:
            found = model.diagnostics()
        except Exception as failure:
            # Left to pygls, this would be a pop-up at each keystroke, over diagnostics that never change.
            logging.exception("checking %s failed", model.uri)
            found = [error("internal", f"Aporia failed to check this text: {failure!r}", FILE_START)]
        else:
            self.announce(model)
        diagnostics = [convert.diagnostic(model, each) for each in found]
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(model.uri, diagnostics, model.version))

    def announce(self, model: OpenModel) -> None:
        """Sends the status, and has the code lens drawn again, if either has changed."""
        results = model.results
        status: dict[str, object] = {
            "uri": model.uri,
            "state": "running" if model.campaign else results.state if results else "idle",
            "summary": model.progress if model.campaign else results.verdict if results else "",
            "report": model.outcome_number if results else 0,
        }
        if status != model.announced and model.is_open:
            if self.has_plugin:
                self.protocol.notify("aporia/status", status)
            if model.announced and self.supports("workspace.code_lens.refresh_support"):
                self.workspace_code_lens_refresh(None)
            model.announced = status

    def refresh_hints(self) -> None:
        if self.supports("workspace.inlay_hint.refresh_support"):
            self.workspace_inlay_hint_refresh(None)

    def close_workers(self) -> None:
        self.slow_worker.close()
        self.quick_worker.close()

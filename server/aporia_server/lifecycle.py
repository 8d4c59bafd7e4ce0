"""Files opening, changing and closing. Each keystroke is checked here; a pause sends the text to a worker."""

import asyncio
from functools import partial

from lsprotocol import types
from pygls.uris import to_fs_path

from aporia.ide.bounds import Bounds
from aporia.workers.background import JobCancelled, JobError, WorkerCrashed
from aporia_server import tasks
from aporia_server.buffer import Buffer
from aporia_server.model import OpenModel
from aporia_server.options import read_options
from aporia_server.server import Server

# Long enough to read edits that are already waiting, so that only the last of a burst is checked.
_BURST_SECONDS = 0.001
# Longer than the gap between two keystrokes.
_PAUSE_SECONDS = 0.3


def register(server: Server) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        given = params.initialization_options if isinstance(params.initialization_options, dict) else {}
        server.options = read_options(given) or server.options
        server.client_name = params.client_info.name if params.client_info else ""
        server.has_plugin = given.get("plugin") is True
        server.is_trusted = given.get("trusted") is not False

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def configure(params: types.DidChangeConfigurationParams) -> None:
        server.options = read_options(params.settings) or server.options
        server.refresh_hints()

    @server.feature(types.SHUTDOWN)
    def shut_down(_: None) -> None:
        server.was_shut_down = True
        for model in server.models.values():
            _close(model)
        server.close_workers()

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        if earlier := server.models.pop(item.uri, None):
            _close(earlier)
        buffer = Buffer(item.text, server.workspace.position_encoding)
        server.models[item.uri] = OpenModel(item.uri, to_fs_path(item.uri) or "", item.version, buffer)
        _check(server, server.models[item.uri])
        server.quick_worker.warm()
        server.slow_worker.warm()

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        if model := server.models.pop(params.text_document.uri, None):
            server.models[model.uri] = model
            for change in params.content_changes:
                model.buffer.apply(change)
            model.version, model.bounds = params.text_document.version, None
            _stop_waiting(model)
            model.timer = asyncio.get_running_loop().call_later(_BURST_SECONDS, _check, server, model)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        if model := server.models.pop(params.text_document.uri, None):
            _close(model)
            server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(model.uri, []))


def survey_now(server: Server, model: OpenModel) -> None:
    _stop_waiting(model)
    model.survey = server.spawn(_survey(server, model))


def _check(server: Server, model: OpenModel) -> None:
    server.publish(model)
    model.timer = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, survey_now, server, model)


async def _survey(server: Server, model: OpenModel) -> None:
    """An edit cancels this, so whatever it finds is about the present text."""
    snapshot, results, outcome = model.snapshot, model.results, model.outcome
    bounds = Bounds()
    try:
        if snapshot.is_sound:
            if outcome and results and results.needs_recheck:
                job = server.quick_worker.submit(partial(tasks.recheck_witnesses, snapshot.text, outcome))
                recheck = await job.result()
                if outcome is model.outcome:
                    model.keep_recheck(recheck)
                    server.publish(model)
            bounds = await server.quick_worker.submit(partial(tasks.survey, snapshot.text)).result()
    except JobCancelled:
        return
    except WorkerCrashed as crash:
        server.tell(f"{crash}. A new one has been started.")
    except JobError as failure:
        server.log(failure)
    model.bounds, model.ranges = bounds, bounds.ranges
    if bounds.hazards:
        server.publish(model)
    server.refresh_hints()


def _stop_waiting(model: OpenModel) -> None:
    for pending in (model.timer, model.survey):
        if pending:
            pending.cancel()


def _close(model: OpenModel) -> None:
    model.is_open = False
    _stop_waiting(model)
    model.drop_repairs()
    if model.campaign:
        model.campaign.cancel()

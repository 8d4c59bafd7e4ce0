"""The commands. Each is about a file and, in Python, a function: by its name, or by a line in it from 0."""

import json
from functools import partial
from typing import Any

from lsprotocol import converters, types

from aporia.errors import SettingsError
from aporia.ide.starting import starting_contract
from aporia.source.sources import check_result
from aporia.workers.background import JobCancelled, JobError
from aporia_server import convert, tasks
from aporia_server.campaigns import Campaigns
from aporia_server.document import Document
from aporia_server.guessing import GuessedJob
from aporia_server.notebooks import NotebookBuffer
from aporia_server.progress import progress_bar
from aporia_server.server import Server
from aporia_server.settling import Settling
from aporia_server.subject import Subject
from aporia_server.views import Views


def register(server: Server, views: Views, settling: Settling, campaigns: Campaigns) -> None:
    def chosen(uri: Any, place: Any) -> tuple[Document, str] | None:
        """Some editors cannot give a command an argument. It is then about the file that was edited last."""
        settling.changed()
        runnable = (each for each in reversed(server.documents.values()) if each.headers or not each.holds_functions)
        document = next(runnable, None) if uri is None else server.document_at(str(uri))
        if document is None:
            server.tell("open a .ap model, or a Python or C file with a contract, first.", types.MessageType.Warning)
            return None
        if not document.holds_functions:
            return document, ""
        function = place if isinstance(place, str) else _function_at(document, str(uri), place)
        if function not in document.headers and not (
            function and document.can_guess and document.definition_named(function)
        ):
            server.tell("write a contract above the function first.", types.MessageType.Warning)
            return None
        return document, function

    def known(uri: Any, function: Any) -> Subject | None:
        """Even if its file has been closed."""
        return next((each for each in server.subjects.values() if (each.uri, each.function) == (uri, function)), None)

    @server.command("aporia.run")
    async def run(uri: Any = None, place: Any = None) -> Any:
        if not (found := chosen(uri, place)):
            return None
        document, function = found
        if problems := document.errors_of(function):
            server.tell(f"correct the errors in this {_noun(function)} before running it.", types.MessageType.Warning)
            return check_result(problems, document.path)
        outcome = await campaigns.run(document, function)
        return outcome and convert.as_it_is(**json.loads(outcome.json))

    @server.command("aporia.cancel")
    async def cancel(*names: Any) -> None:
        """Given files, and perhaps functions of theirs."""
        names = tuple(document.uri if (document := server.document_at(str(name))) else name for name in names)
        functions = [name for name in names[1:] if known(names[0], name)]
        for subject in server.subjects.values():
            if not names or (subject.uri in names and (subject.function in functions or not functions)):
                subject.stop()

    @server.command("aporia.atlas")
    async def atlas(uri: Any = None, place: Any = None) -> dict[str, Any] | None:
        if not (subject := known(uri, place or "") if not server.document_at(str(uri)) else None):
            if not (found := chosen(uri, place)):
                return None
            subject = server.subject(*found)
            if subject.outcome is None and subject.campaign is None:
                campaigns.run_unasked(found[0])
        await campaigns.first_outcome(subject)
        if (outcome := subject.outcome) is None:
            server.tell("there is no atlas until a campaign has run.", types.MessageType.Info)
            return None
        settling.changed()
        number, results = subject.outcome_number, subject.results
        assert results
        try:
            html = await server.quick_worker.submit(partial(tasks.draw_atlas, outcome, results.notice)).result()
        except JobError as failure:
            server.tell(f"the atlas could not be drawn: {failure}")
            return None
        about = {"uri": subject.uri, "function": subject.function, "report": number}
        return {"html": html, **about, "stale": bool(results.notice), "notice": results.notice}

    @server.command("aporia.locate")
    async def locate(uri: str, line: int, column: int, file: str = "", function: str = "") -> dict[str, Any] | None:
        settling.changed()
        subject = known(uri, function)
        span = subject.results.locate(line, column, file) if subject and subject.results else None
        if subject is None or span is None:
            server.tell("that place has changed since the campaign.", types.MessageType.Info)
            return None
        own = server.documents.get(uri) or convert.closed(server.files, subject.key, server.workspace.position_encoding)
        found = convert.location(own, span)
        return {"uri": found.uri, "start": found.range.start, "end": found.range.end}

    @server.command("aporia.listing")
    async def listing(uri: Any = None, place: Any = None) -> dict[str, str] | None:
        if not (found := chosen(uri, place)):
            return None
        document, function = found
        if document.errors_of(function):
            server.tell(f"a {_noun(function)} has no A-IR while it has errors.", types.MessageType.Warning)
            return None
        try:
            request = campaigns.request(document, function) if function else tasks.plain_request(document.sources)
            job = server.quick_worker.submit(partial(tasks.list_instructions, request, document.key))
            text, server.subject(document, function).listing = await job.result()
        except (SettingsError, JobError) as failure:
            server.tell(str(failure))
            return None
        views.update()
        return {"text": text, "uri": document.uri, "function": function}

    @server.command("aporia.ir")
    async def listing_text(uri: Any = None, place: Any = None) -> str | None:
        found = await listing(uri, place)
        return found["text"] if found else None

    @server.command("aporia.writeContract")
    async def write_contract(uri: Any = None, place: Any = None) -> None:
        if not (found := chosen(uri, place)):
            return
        document, function = found
        statements: tuple[str, ...] = ()
        try:
            if isinstance(request := campaigns.request(document, function), GuessedJob):
                for subject in server.subjects.values():
                    subject.pause_repairs()
                job = server.slow_worker.submit(request.contract)
                with progress_bar(server, "Aporia: guessing ranges", job.cancel):
                    statements = await job.result()
        except JobCancelled:
            return
        except (SettingsError, JobError) as failure:
            cause = str(failure).removeprefix(f"{document.path}: ")
            server.tell(
                f"the ranges are only placeholders, as none could be guessed ({cause})", types.MessageType.Warning
            )
        # The text may have been edited meanwhile.
        if function not in document.headers and (definition := document.definition_named(function)):
            edit = convert.workspace_edit(document, starting_contract(document.outline, definition, statements).edits)
            await server.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit))

    @server.command("aporia.edit")
    async def edit(changes: dict[str, Any]) -> None:
        """For a client whose code actions can only be commands."""
        structured = converters.get_converter().structure(changes, types.WorkspaceEdit)
        await server.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(structured))

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def saved(params: types.DidSaveTextDocumentParams) -> None:
        settling.changed()
        if server.options.run_on_save and (document := server.documents.get(params.text_document.uri)):
            campaigns.run_unasked(document)


def _function_at(document: Document, uri: str, row: Any) -> str:
    """One with no contract counts only on the line of its name."""
    position = types.Position(max(row, 0) if type(row) is int else 0, 0)
    if isinstance(document.buffer, NotebookBuffer) and document.buffer.holds(uri):
        position = document.buffer.enter(uri, position)
    bare = document.bare_definition_at(position.line + 1) if type(row) is int and document.can_guess else None
    return bare.name if bare else document.function_at(position.line + 1)


def _noun(function: str) -> str:
    return "contract" if function else "model"

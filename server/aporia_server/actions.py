"""Quick fixes, verified repairs, and accepting a finding."""

import asyncio

from lsprotocol import types

from aporia.ide.accepting import accept
from aporia.ide.snapshot import share_a_line
from aporia.source.diagnostics import Diagnostic, Fix
from aporia.source.spans import Span
from aporia.workers.background import JobError
from aporia_server import convert
from aporia_server.model import OpenModel
from aporia_server.server import Server

# Verifying a repair takes a campaign. A menu waits this long for it, and then opens without.
_REPAIR_PATIENCE_SECONDS = 10


def register(server: Server) -> None:
    kinds = [types.CodeActionKind.QuickFix, types.CodeActionKind.Source]

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(code_action_kinds=kinds))
    async def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        model = server.models.get(params.text_document.uri)
        if model is None:
            return []
        actions = []
        if not params.context.only or types.CodeActionKind.QuickFix in params.context.only:
            version, place = model.version, model.buffer.span(params.range)
            is_asked = params.context.trigger_kind == types.CodeActionTriggerKind.Invoked
            repairs = await _repairs(server, model, place, is_asked)
            actions = _fixes(model, place, repairs) if version == model.version else []
        # For editors that show no code lens.
        wanted = not params.context.only or types.CodeActionKind.Source in params.context.only
        if wanted and not server.has_plugin and model.snapshot.is_sound:
            command = types.Command("Run campaign", "aporia.run", arguments=[model.uri])
            actions.append(types.CodeAction(command.title, types.CodeActionKind.Source, command=command))
        return actions


async def _repairs(server: Server, model: OpenModel, place: Span, is_asked: bool) -> list[tuple[int, Fix]]:
    """`is_asked` if the user opened the menu, and not the editor by itself."""
    results = model.results
    if not (results and results.at(place) and not results.stale and (job := model.seek_repairs(server.slow_worker))):
        return []
    try:
        # The search goes on if this request is cancelled or gives up.
        repairs = await asyncio.wait_for(job.watch(), _REPAIR_PATIENCE_SECONDS)
    except TimeoutError:
        if is_asked:
            server.tell("repairs are still being verified. Ask again in a moment.", types.MessageType.Info)
        return []
    except JobError as failure:
        server.log(failure)
        return []
    return repairs if job is model.repairs else []


def _fixes(model: OpenModel, place: Span, repairs: list[tuple[int, Fix]]) -> list[types.CodeAction]:
    actions = [
        _action(model, fix, diagnostic, is_preferred=len(diagnostic.fixes) == 1)
        for diagnostic in model.snapshot.compilation.diagnostics
        if share_a_line(diagnostic.span, place)
        for fix in diagnostic.fixes
    ]
    if (results := model.results) is None:
        return actions
    for placed in results.at(place):
        if diagnostic := results.diagnostic(placed):
            own = filter(None, (results.moved(fix) for index, fix in repairs if index == placed.index))
            actions += (_action(model, fix, diagnostic) for fix in (*own, accept(model.snapshot, diagnostic)))
    return actions


def _action(model: OpenModel, fix: Fix, diagnostic: Diagnostic, is_preferred: bool = False) -> types.CodeAction:
    return types.CodeAction(
        # A menu shows no Markdown.
        title=(fix.title[:1].upper() + fix.title[1:]).replace("`", ""),
        kind=types.CodeActionKind.QuickFix,
        diagnostics=[convert.diagnostic(model, diagnostic)],
        is_preferred=is_preferred,
        edit=convert.workspace_edit(model, fix.edits),
    )

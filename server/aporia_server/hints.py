"""Inlay hints."""

import asyncio

from lsprotocol import types

from aporia.ide.contracts import result_hints, unit_hints
from aporia.ide.hints import Hint, find_hints
from aporia.source.spans import split_lines
from aporia_server.convert import markdown
from aporia_server.document import Document
from aporia_server.server import Server
from aporia_server.settling import Settling
from aporia_server.views import Views


def register(server: Server, views: Views, settling: Settling) -> None:
    @server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
    async def inlay_hints(params: types.InlayHintParams) -> list[types.InlayHint] | None:
        server.catch_up()
        # Such a client asks once for each edit, and shows the answer until the next.
        if not server.supports("workspace.inlay_hint.refresh_support"):
            await settling.settled()
        if (model := server.addressed(params)) is None:
            return None
        lines, kinds = range(params.range.start.line + 1, params.range.end.line + 2), server.options.hints
        if model.holds_functions:
            hints = unit_hints(model.units, lines) if "units" in kinds else []
            if model.all_results:
                hints += result_hints(split_lines(model.text), lines, kinds, model.all_results)
        else:
            hints = find_hints(model.snapshot, lines, kinds, model.ranges, model.results)
        if server.client_name == "Neovim":
            _redraw_if_changed(views, model, lines, hints)
        return [_inlay_hint(model, hint) for hint in hints]


def _redraw_if_changed(views: Views, model: Document, lines: range, hints: list[Hint]) -> None:
    """Neovim draws a line's hints once after a refresh, often before the new ones arrive. A second one shows them."""
    earlier, model.last_hints = model.last_hints, (model.version, lines, hints)
    if earlier and earlier[:2] == (model.version, lines) and earlier[2] != hints:
        answering = asyncio.current_task()
        assert answering
        # It must follow the answer, which pygls sends when this task is done.
        answering.add_done_callback(lambda _: asyncio.get_running_loop().call_soon(views.refresh_hints))


def _inlay_hint(model: Document, hint: Hint) -> types.InlayHint:
    position = model.buffer.position(hint.line, hint.column)
    if hint.is_unit:
        edits = [types.TextEdit(types.Range(position, position), hint.written)] if hint.written else None
        return types.InlayHint(position, hint.label, types.InlayHintKind.Type, edits, padding_left=True)
    # The padding alone is too thin to set a remark off from the code.
    return types.InlayHint(position, f" {hint.label}", tooltip=markdown(hint.tooltip), padding_left=True)

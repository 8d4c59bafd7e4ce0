"""Inlay hints."""

import asyncio

from lsprotocol import types

from aporia.ide.hints import Hint, find_hints
from aporia_server.convert import markdown
from aporia_server.model import OpenModel
from aporia_server.server import Server


def register(server: Server) -> None:
    @server.question(types.TEXT_DOCUMENT_INLAY_HINT)
    def inlay_hints(model: OpenModel, params: types.InlayHintParams) -> list[types.InlayHint]:
        lines = range(params.range.start.line + 1, params.range.end.line + 2)
        hints = find_hints(model.snapshot, lines, server.options.hints, model.ranges, model.results)
        if server.client_name == "Neovim":
            _redraw_if_changed(server, model, lines, hints)
        return [_inlay_hint(model, hint) for hint in hints]


def _redraw_if_changed(server: Server, model: OpenModel, lines: range, hints: list[Hint]) -> None:
    """Neovim draws a line's hints once after a refresh, often before the new ones arrive. A second one shows them."""
    earlier, model.last_hints = model.last_hints, (model.version, lines, hints)
    if earlier and earlier[:2] == (model.version, lines) and earlier[2] != hints:
        asyncio.get_running_loop().call_soon(server.refresh_hints)


def _inlay_hint(model: OpenModel, hint: Hint) -> types.InlayHint:
    position = model.buffer.position(hint.line, hint.column)
    if hint.is_unit:
        annotate = types.TextEdit(types.Range(position, position), f" {hint.label}")
        return types.InlayHint(position, hint.label, types.InlayHintKind.Type, [annotate], padding_left=True)
    # The padding alone is too thin to set a remark off from the code.
    return types.InlayHint(position, f" {hint.label}", tooltip=markdown(hint.tooltip), padding_left=True)

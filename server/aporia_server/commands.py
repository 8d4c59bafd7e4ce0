"""Commands that give a plugin something to show: the atlas, a place in it, and the A-IR."""

from functools import partial
from typing import Any

from lsprotocol import types

from aporia.ir.text import to_text
from aporia.workers.background import JobError
from aporia_server import campaigns, tasks
from aporia_server.campaigns import chosen_model
from aporia_server.server import Server


def register(server: Server) -> None:
    @server.command("aporia.atlas")
    async def atlas(*uris: Any) -> dict[str, Any] | None:
        model = chosen_model(server, uris)
        if model is None:
            return None
        # Asking to see an atlas is no request to start outside code.
        if model.outcome is None and model.snapshot.is_sound and not model.snapshot.has_outputs:
            await campaigns.run(server, model)
        outcome, results, number = model.outcome, model.results, model.outcome_number
        if outcome is None or results is None:
            server.tell("there is no atlas until a campaign has run.", types.MessageType.Info)
            return None
        try:
            html = await server.quick_worker.submit(partial(tasks.draw_atlas, outcome)).result()
        except JobError as failure:
            server.tell(f"the atlas could not be drawn: {failure}")
            return None
        return {"html": html, "report": number, "stale": results.stale}

    @server.command("aporia.locate")
    def locate(uri: str, line: int, column: int) -> types.Range | None:
        model = server.models.get(uri)
        span = model.results.locate(line, column) if model and model.results else None
        if model is None or span is None:
            server.tell("that place has changed since the campaign.", types.MessageType.Info)
            return None
        return model.buffer.range(span)

    @server.command("aporia.ir")
    def show_ir(*uris: Any) -> str | None:
        model = chosen_model(server, uris)
        compiled = model and model.snapshot.compilation.model
        if model and compiled is None:
            server.tell("a model has no A-IR while it has errors.", types.MessageType.Warning)
        return to_text(compiled) if compiled else None

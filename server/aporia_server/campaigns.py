"""Running and cancelling campaigns, and the code lens that shows the last one."""

import json
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from lsprotocol import types

from aporia.source.sources import check_result
from aporia.workers.background import Job, JobCancelled, JobError, WorkerCrashed
from aporia_server import tasks
from aporia_server.convert import as_it_is
from aporia_server.lifecycle import survey_now
from aporia_server.model import OpenModel
from aporia_server.server import Server
from aporia_server.tasks import Outcome, Update


def register(server: Server) -> None:
    @server.command("aporia.run")
    async def run_command(*uris: Any) -> Any:
        model = chosen_model(server, uris)
        if model is None:
            return None
        if not model.snapshot.is_sound:
            server.tell("correct the errors in this model before running a campaign.", types.MessageType.Warning)
            return check_result(model.snapshot.compilation.diagnostics, model.path)
        outcome = await run(server, model)
        return outcome and as_it_is(**json.loads(outcome.json))

    @server.command("aporia.cancel")
    def cancel(*uris: Any) -> None:
        for model in server.models.values():
            if model.campaign and (model.uri in uris or not uris):
                model.campaign.cancel()

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def saved(params: types.DidSaveTextDocumentParams) -> None:
        model = server.models.get(params.text_document.uri)
        # Outputs come from outside code, which only an explicit command may start.
        if server.options.run_on_save and model and model.snapshot.is_sound and not model.snapshot.has_outputs:
            server.spawn(run(server, model))

    @server.question(types.TEXT_DOCUMENT_CODE_LENS)
    def lenses(model: OpenModel, _: types.CodeLensParams) -> list[types.CodeLens]:
        if (header := model.snapshot.header) is None:
            return []
        results = model.results
        if model.campaign:
            titles = {"aporia.cancel": f"■ Cancel ({model.progress})"}
        elif results and server.has_plugin:
            titles = {"aporia.run": "▶ Run again", "aporia.showAtlas": f"Atlas: {results.summary}"}
        else:
            titles = {"aporia.run": f"▶ Run again · {results.summary}" if results else "▶ Run campaign"}
        place = model.buffer.range(header)
        return [
            types.CodeLens(place, types.Command(title, name, arguments=[model.uri])) for name, title in titles.items()
        ]


def chosen_model(server: Server, uris: tuple[Any, ...]) -> OpenModel | None:
    """Some editors cannot give a command an argument. It is then about the file that was edited last."""
    model = server.models.get(str(uris[0])) if uris else next(reversed(server.models.values()), None)
    if model is None:
        server.tell("open a .ap model first.", types.MessageType.Warning)
    return model


async def run(server: Server, model: OpenModel) -> Outcome | None:
    """None if it failed, or was cancelled before it had anything to show."""
    outcome = None

    def on_step(step: Update) -> None:
        nonlocal outcome
        outcome = step.partial or outcome
        if model.campaign is not job:
            return
        model.progress = f"{step.spent:,} of {step.budget:,} runs"
        report_progress(model.progress, 100 * step.spent // step.budget)
        if step.partial:
            _show(server, model, step.partial)
        server.announce(model)

    if model.campaign:
        model.campaign.cancel()
    for other in server.models.values():
        other.pause_repairs()
    options = server.options if server.is_trusted else replace(server.options, program="", python="")
    work = partial(tasks.run_campaign, model.snapshot.text, model.path, server.workspace.root_path, options)
    job = model.campaign = server.slow_worker.submit(work, on_step)
    model.progress = "starting"
    server.announce(model)
    try:
        with _progress_bar(server, job) as report_progress:
            outcome = await job.result()
    except JobCancelled:
        pass
    except JobError as failure:
        server.log(failure)
        server.tell(f"{failure}. A new one has been started." if isinstance(failure, WorkerCrashed) else str(failure))
        outcome = None
    finally:
        if model.campaign is job and model.is_open:
            model.campaign = None
            if outcome:
                _finish(server, model, outcome)
            server.announce(model)
    return outcome


def _finish(server: Server, model: OpenModel, outcome: Outcome) -> None:
    _show(server, model, outcome)
    if outcome.error:
        server.tell(f"the outside code failed: {outcome.error}")
    model.seek_repairs(server.slow_worker)
    if model.results and model.results.needs_recheck:
        survey_now(server, model)


def _show(server: Server, model: OpenModel, outcome: Outcome) -> None:
    model.keep(outcome)
    server.publish(model)
    server.refresh_hints()


@contextmanager
def _progress_bar(server: Server, job: Job[Outcome]) -> Iterator[Callable[[str, int], None]]:
    """The campaign does not wait for the client to make the bar, and may be over before it has."""
    bars, token = server.work_done_progress, str(uuid.uuid4())
    is_shown = is_over = False

    def begin(_: None) -> None:
        nonlocal is_shown
        bars.begin(token, types.WorkDoneProgressBegin("Aporia campaign", cancellable=True, percentage=0))
        bars.tokens[token].add_done_callback(lambda _: job.cancel())
        is_shown = True
        if is_over:
            bars.end(token, types.WorkDoneProgressEnd())

    def report(message: str, percentage: int) -> None:
        if is_shown:
            bars.report(token, types.WorkDoneProgressReport(message=message, percentage=percentage))

    if server.supports("window.work_done_progress"):
        bars.create(token, begin)
    try:
        yield report
    finally:
        is_over = True
        if is_shown:
            bars.end(token, types.WorkDoneProgressEnd())

"""Works out what `aporia run` is to do with each model, so that a bad flag is refused before anything runs."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import typer

from aporia.analysis.baseline import accepting
from aporia.analysis.config import settings_for
from aporia.analysis.load import LoadedModel, ModelError
from aporia.analysis.real.flags import model_ranges
from aporia.analysis.settings import Settings
from aporia.analysis.targets import project_of
from aporia.cli.pages import check_page_name
from aporia.cli.pull_requests import History
from aporia.cli.status import ExitStatus, fail
from aporia.frontends.functions import FunctionOptions
from aporia.records import record
from aporia.render.diagnostics import printable


@record
class Task:
    loaded: LoadedModel
    settings: Settings
    archive: Path | None = None
    html: Path | None = None


def plan(
    models: list[LoadedModel | ModelError],
    flags: Mapping[str, Any],
    options: FunctionOptions,
    history: History,
    archive: Path | None,
    html: Path | None,
) -> list[Task | ModelError]:
    """Raises `SettingsError`."""
    ranges = iter(model_ranges([each for each in models if isinstance(each, LoadedModel)], options))
    names: set[str] = set()
    tasks: list[Task | ModelError] = []
    for loaded in models:
        if isinstance(loaded, ModelError):
            tasks.append(loaded)
            continue
        settings = settings_for(project_of(loaded), **flags, ranges=next(ranges))
        if history.changes and not history.changes.affect(loaded):
            continue
        task = Task(accepting(loaded, history.baseline), settings, archive, html)
        if len(models) > 1:
            name = fresh_name(loaded.model.name, names)
            page = html and html.parent / f"{html.stem}-{name}{html.suffix}"
            task = replace(task, archive=archive and archive / name, html=page)
        _check_destinations(task)
        tasks.append(task)
    if history.changes:
        note = f"{len(tasks)} of {len(models)} can be affected by the changes since {history.changes.revision}"
        typer.echo(printable(note), err=True)
    return tasks


def fresh_name(name: str, taken: set[str]) -> str:
    """Names that differ only in case are one name on some disks."""
    candidates = (name + (f"-{number}" if number > 1 else "") for number in count(1))
    fresh = next(candidate for candidate in candidates if candidate.casefold() not in taken)
    taken.add(fresh.casefold())
    return fresh


def _check_destinations(task: Task) -> None:
    if task.html:
        check_page_name(task.html)
        if task.html == Path(task.loaded.path):
            fail(f"--html takes the page to write, and {task.html} is the model itself")
    if task.archive:
        from aporia.archive.errors import ArchiveNotWritten
        from aporia.archive.write import check_destination

        try:
            check_destination(task.archive)
        except ArchiveNotWritten as error:
            fail(str(error), ExitStatus.ARCHIVE_NOT_WRITTEN)

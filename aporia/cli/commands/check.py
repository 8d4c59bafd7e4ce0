"""`aporia check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aporia.cli.formats import Format, FormatOption, JsonOption, chosen_format
from aporia.cli.status import ExitStatus

if TYPE_CHECKING:
    from collections.abc import Iterator

    from aporia.analysis.load import LoadedModel, ModelError

app = typer.Typer()


@app.command()
def check(
    paths: Annotated[list[Path], typer.Argument(help="Model files, or folders of them.", metavar="PATH")],
    output: FormatOption = None,
    as_json: JsonOption = False,
) -> None:
    """Parse models and check their names and units, without running them."""
    from aporia.analysis.load import ModelError
    from aporia.cli.printer import Printer

    printer, unusable = Printer(chosen_format(output, as_json)), False
    for outcome in outcomes(paths):
        unusable = unusable or isinstance(outcome, ModelError)
        printer.diagnostics(outcome)
    printer.finish()
    raise typer.Exit(ExitStatus.UNUSABLE_MODEL if unusable else ExitStatus.CLEAN)


def outcomes(paths: list[Path]) -> "Iterator[LoadedModel | ModelError]":
    """One for each model, and one for each path that gives none."""
    from aporia.analysis.load import ModelError, find_models, load

    seen: set[Path] = set()
    for path in paths:
        try:
            files = find_models([path])
        except ModelError as failure:
            yield failure
            continue
        for file in (file for file in files if file not in seen):
            seen.add(file)
            try:
                yield load(file)
            except ModelError as failure:
                yield failure


def show_diagnostics(outcome: "LoadedModel | ModelError", to_stderr: bool = False) -> None:
    from aporia.cli.printer import Printer

    Printer(Format.TEXT).diagnostics(outcome, to_stderr)

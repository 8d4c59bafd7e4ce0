"""`aporia eval`."""

from pathlib import Path
from typing import Annotated

import typer

from aporia.cli.output import say_json, show, terminal_width
from aporia.cli.status import ExitStatus, fail

app = typer.Typer()


@app.command("eval")
def evaluate(
    file: Annotated[Path, typer.Argument(help="A model file.", metavar="FILE")],
    values: Annotated[
        list[str] | None,
        typer.Argument(help="Every input, and every output, in its declared unit.", metavar="NAME=VALUE..."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="List the harmless operations too.")] = False,
    backend: Annotated[str, typer.Option(metavar="NAME", help="auto, scalar, batch or native.")] = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Run one point, and show every value beside its exact value."""
    from aporia.analysis import evaluate as engine
    from aporia.analysis.load import ModelError, load
    from aporia.cli.formats import Format
    from aporia.cli.printer import Printer
    from aporia.errors import SettingsError
    from aporia.render.evaluation import render_evaluation

    try:
        evaluation = engine.evaluate(load(file), engine.read_assignments(values or []), backend=backend)
    except ModelError as error:
        Printer(Format.JSON if as_json else Format.TEXT).diagnostics(error, to_stderr=True)
        raise typer.Exit(ExitStatus.UNUSABLE_MODEL) from None
    except SettingsError as error:
        fail(str(error))
    if as_json:
        say_json(evaluation.to_dict())
    else:
        show(render_evaluation(evaluation, terminal_width(), everything))

"""`aporia tui`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from aporia.cli.status import ExitStatus, fail
from aporia.cli.targets import InterpreterOption

app = typer.Typer()


@app.command()
def tui(
    path: Annotated[
        Path | None,
        typer.Argument(
            help="A model, a Python file, a folder, an archive or the results of `bench run`; else the corpus."
        ),
    ] = None,
    interpreter: InterpreterOption = None,
) -> None:
    """Explore models and their atlases in a dashboard."""
    from aporia.analysis.load import ModelError
    from aporia.archive.errors import ArchiveDamaged
    from aporia.bench.stored import BenchError
    from aporia.garbage import collect_rarely
    from aporia.render.diagnostics import printable
    from aporia_tui.app import open_app

    try:
        dashboard = open_app(path, interpreter)
    except ModelError as error:
        fail(printable(str(error)), ExitStatus.UNUSABLE_MODEL)
    except ArchiveDamaged as error:
        fail(printable(str(error)), ExitStatus.ARCHIVE_DAMAGED)
    except BenchError as error:
        fail(printable(str(error)))
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        fail("the dashboard needs a terminal; `aporia run` prints the same report as text")
    collect_rarely()
    dashboard.run()
    raise typer.Exit(ExitStatus.INTERNAL_ERROR if dashboard.return_code else ExitStatus.CLEAN)

"""`aporia check`."""

from typing import TYPE_CHECKING

import typer

from aporia.cli.formats import FormatOption, JsonOption, OutputFormat, chosen_format
from aporia.cli.status import ExitStatus
from aporia.cli.targets import Targets

if TYPE_CHECKING:
    from aporia.analysis.load import LoadedModel, ModelError

app = typer.Typer()


@app.command()
def check(
    targets: Targets,
    output: FormatOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check the names and units of models and contracts, without running or importing anything."""
    from aporia.analysis.load import ModelError
    from aporia.analysis.targets import check_targets
    from aporia.cli.printer import Printer

    printer, unusable = Printer(chosen_format(output, as_json)), False
    for outcome in check_targets(targets):
        unusable = unusable or isinstance(outcome, ModelError)
        printer.diagnostics(outcome)
    printer.finish()
    raise typer.Exit(ExitStatus.UNUSABLE_MODEL if unusable else ExitStatus.CLEAN)


def show_diagnostics(outcome: "LoadedModel | ModelError", to_stderr: bool = False) -> None:
    from aporia.cli.printer import Printer

    Printer(OutputFormat.TEXT).diagnostics(outcome, to_stderr)

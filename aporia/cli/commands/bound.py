"""`aporia bound`."""

from typing import Annotated

import typer

from aporia.cli.formats import OutputFormat
from aporia.cli.output import say_json, show
from aporia.cli.targets import (
    CFlagsOption,
    InterpreterOption,
    OneTarget,
    PinsOption,
    PythonOption,
    RangesOption,
    SetupOption,
    TargetOption,
    clear_errors,
    must_be_lifted,
    one_target,
    read_options,
)

app = typer.Typer()


@app.command("bound")
def bound(
    target: OneTarget,
    time: Annotated[float | None, typer.Option(metavar="SECONDS", help="Tighten the bounds for this long.")] = None,
    arithmetic: TargetOption = None,
    pins: PinsOption = None,
    ranges: RangesOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    python: PythonOption = None,
    interpreter: InterpreterOption = None,
    setup: SetupOption = None,
    cflags: CFlagsOption = "",
) -> None:
    """Prove a range and a bound on the rounding error of each result."""
    from aporia.analysis import bound as engine
    from aporia.analysis.config import settings_for
    from aporia.analysis.targets import project_of

    with clear_errors(OutputFormat.JSON if as_json else OutputFormat.TEXT):
        loaded = one_target(
            target, read_options(pins, ranges, interpreter=interpreter, setup=setup, cflags=cflags), python
        )
        must_be_lifted(loaded, "no bound can be proved")
        report = engine.bound(loaded, time, target=settings_for(project_of(loaded), target=arithmetic).target)
    if as_json:
        say_json(report.to_dict())
    else:
        from aporia.render.bounds import render_bounds

        show(render_bounds(report))

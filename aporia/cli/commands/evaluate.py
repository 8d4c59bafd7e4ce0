"""`aporia eval`."""

from typing import Annotated

import typer

from aporia.cli.formats import OutputFormat
from aporia.cli.output import say_json, show, terminal_width
from aporia.cli.targets import (
    BackendOption,
    CFlagsOption,
    DeviceOption,
    InterpreterOption,
    OneTarget,
    PythonOption,
    SetupOption,
    TargetOption,
    clear_errors,
    must_be_lifted,
    one_target,
    read_options,
)

app = typer.Typer()


@app.command("eval")
def evaluate(
    target: OneTarget,
    values: Annotated[
        list[str] | None,
        typer.Argument(help="Every input, and every output, in its declared unit.", metavar="NAME=VALUE..."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="List the harmless operations too.")] = False,
    backend: BackendOption = None,
    device: DeviceOption = None,
    arithmetic: TargetOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    python: PythonOption = None,
    interpreter: InterpreterOption = None,
    setup: SetupOption = None,
    cflags: CFlagsOption = "",
) -> None:
    """Run one point, and show every value beside its exact value."""
    from aporia.analysis import evaluate as engine
    from aporia.analysis.config import settings_for
    from aporia.analysis.real.loaded import LoadedFunction
    from aporia.analysis.targets import project_of
    from aporia.frontends.languages import function_language_of, split_target
    from aporia.render.evaluation import render_evaluation

    with clear_errors(OutputFormat.JSON if as_json else OutputFormat.TEXT):
        # A function also takes arguments that are no numbers.
        is_function = function_language_of(*split_target(target)) is not None
        options = read_options(
            values if is_function else [], [], interpreter=interpreter, setup=setup, cflags=cflags, is_one_point=True
        )
        loaded = one_target(target, options, python)
        must_be_lifted(loaded, "its values cannot be shown")
        passed = loaded.summary.arguments if isinstance(loaded, LoadedFunction) else {}
        given = engine.read_assignments([text for text in values or [] if text.partition("=")[0] not in passed])
        if is_function:  # a scan's guess gives each input that is not named its ordinary value
            given = {spec.name: spec.lo for spec in loaded.model.inputs if spec.lo == spec.hi} | given
        settings = settings_for(project_of(loaded), backend=backend or "auto", device=device, target=arithmetic)
        evaluation = engine.evaluate(
            loaded, given, backend=settings.backend, device=settings.device, target=settings.target
        )
    if as_json:
        say_json(evaluation.to_dict())
    else:
        show(render_evaluation(evaluation, terminal_width(), everything))

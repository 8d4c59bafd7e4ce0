"""`aporia run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from aporia.cli.formats import FormatOption, JsonOption, chosen_format
from aporia.cli.pages import check_page_name
from aporia.cli.pull_requests import BaselineOption, NoCacheOption, SinceOption, WriteBaselineOption, read_history
from aporia.cli.status import fail
from aporia.cli.targets import (
    BackendOption,
    CFlagsOption,
    DeviceOption,
    InterpreterOption,
    PinsOption,
    PythonOption,
    RangesOption,
    SetupOption,
    TargetOption,
    Targets,
    guessed_instead,
    read_options,
)

if TYPE_CHECKING:
    from aporia.frontends.functions import FunctionOptions
    from aporia.outside.code import OutsideCode

app = typer.Typer()


@app.command()
def run(
    targets: Targets,
    budget: Annotated[
        int | None, Option(metavar="N", help="Executions to spend.  [default: 10000; 640 for outside code]")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The same seed gives the same report.  [default: 1]")] = None,
    strategy: Annotated[
        str | None, Option(metavar="NAME", help="adaptive, stratified or random.  [default: adaptive]")
    ] = None,
    time: Annotated[float | None, Option(metavar="SECONDS", help="Stop searching after this long.")] = None,
    pins: PinsOption = None,
    ranges: RangesOption = None,
    rules: Annotated[
        list[str] | None, Option("--rule", metavar="TEXT", help="Add a require, assume or check to each target.")
    ] = None,
    max_unknown: Annotated[
        float | None, Option(metavar="SHARE", help="More UNKNOWN than this is inconclusive.  [default: 0.5]")
    ] = None,
    require_proved: Annotated[
        bool | None, Option(help="Anything short of a proof of the whole domain is inconclusive.")
    ] = None,
    prove: Annotated[bool | None, Option(help="Try to prove cells safe.  [default: on]")] = None,
    minimise: Annotated[bool | None, Option(help="Shrink each finding to a simple case.  [default: on]")] = None,
    backend: BackendOption = None,
    device: DeviceOption = None,
    arithmetic: TargetOption = None,
    output: FormatOption = None,
    as_json: JsonOption = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write the report as a web page.")] = None,
    archive: Annotated[Path | None, Option(metavar="DIR", help="Also store the run, for replay.")] = None,
    program: Annotated[str | None, Option(metavar="CMD", help="A program that supplies the outputs.")] = None,
    python: PythonOption = None,
    interpreter: InterpreterOption = None,
    setup: SetupOption = None,
    cflags: CFlagsOption = "",
    lift: Annotated[
        bool, Option(help="Lift a Python function; without, it is a black box.  [default: on]", show_default=False)
    ] = True,
    reference: Annotated[
        str | None, Option(metavar="MODULE:FUNCTION", help="An exact twin, to judge a black box's accuracy by.")
    ] = None,
    vectorised: Annotated[bool, Option("--vectorised", help="The function takes and returns whole arrays.")] = False,
    timeout: Annotated[
        float | None, Option(metavar="MS", help="How long outside code has for each answer.  [default: 5000]")
    ] = None,
    only_contracts: Annotated[
        bool, Option("--only-contracts", help="Pass over Python files that have no contract.")
    ] = False,
    baseline: BaselineOption = None,
    write_baseline: WriteBaselineOption = None,
    since: SinceOption = None,
    no_cache: NoCacheOption = False,
    jobs: Annotated[int, Option(metavar="N", help="Local processes, for several models or slow outside code.")] = 1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Do that work on a Dask cluster.")] = None,
) -> None:
    """Search the inputs of a model or a Python function for where it breaks.

    Exits 0 if clean, 1 on findings, 3 if a model is unusable, 4 if outside code failed and 10 if inconclusive.
    Defaults may be set in aporia.toml, or under [tool.aporia] in pyproject.toml.
    """
    from aporia.analysis.config import settings_for
    from aporia.analysis.real.loaded import LoadedFunction
    from aporia.analysis.targets import is_target, load_targets
    from aporia.cli.interrupts import interruptible
    from aporia.cli.printer import Printer
    from aporia.cli.run_plan import plan
    from aporia.errors import SettingsError
    from aporia.frontends.languages import function_language_of
    from aporia.outside.code import DEFAULT_TIMEOUT_MS
    from aporia.source.sources import ModelError
    from aporia.workers.opening import open_workers

    flags = {
        "budget": budget,
        "seed": seed,
        "strategy": strategy,
        "time": time,
        "max_unknown": max_unknown,
        "require_proved": require_proved,
        "prove": prove,
        "minimise": minimise,
        "backend": backend,
        "device": device,
        "target": arithmetic,
    }
    if only_contracts:
        targets = [each for each in targets if not function_language_of(each) or is_target(Path(each))]
    printer = Printer(chosen_format(output, as_json))
    try:
        settings_for(None, **flags)  # a bad flag is refused even if no model is usable
        timeout_ms = DEFAULT_TIMEOUT_MS if timeout is None else timeout
        options = read_options(
            pins,
            ranges,
            interpreter=interpreter,
            setup=setup,
            cflags=cflags,
            lift=lift,
            rules=tuple(rules or ()),
            reference=reference,
            timeout_ms=timeout_ms,
            time=time,
        )
        outside = _outside_code(program, python, vectorised, options)
        with open_workers(jobs, scheduler) as workers:
            # Local workers start up while the engine and the models load.
            from aporia.cli.run_tasks import run_tasks

            if html:
                check_page_name(html)
            history = read_history(baseline, write_baseline, since, no_cache, targets)
            outcomes = load_targets(targets, options)
            models = [guessed_instead(each, options) if isinstance(each, ModelError) else each for each in outcomes]
            if not python and not any(isinstance(each, LoadedFunction | Exception) for each in models):
                _refuse_idle_flags(timeout is not None and not program, reference)
            tasks = plan(models, flags, options, history, archive, html)
            with interruptible() as interruption:
                status = run_tasks(tasks, outside, workers, printer, interruption.checkpoint, history, html)
    except SettingsError as error:
        fail(str(error))
    raise typer.Exit(interruption.status or status)


def _outside_code(
    program: str | None, python: str | None, vectorised: bool, options: "FunctionOptions"
) -> "OutsideCode | None":
    from aporia.outside.code import NamedFunction, Program

    if program is not None and python is not None:
        fail("choose --program or --python, not both")
    if vectorised and python is None:
        fail("--vectorised describes the function of --python, and there is none")
    if program is not None:
        return Program(program, options.timeout_ms)
    if python is None:
        return None
    how = {"interpreter": options.interpreter, "lift": options.lift, "reference": options.reference}
    return NamedFunction(python, vectorised, options.timeout_ms, setup=options.setup, **how)  # type: ignore[arg-type]


def _refuse_idle_flags(has_timeout: bool, reference: str | None) -> None:
    if has_timeout:
        fail("--timeout limits each answer of --program or --python; to limit the search, use --time SECONDS")
    if reference:
        fail("--reference is the twin of a Python function, and there is none")

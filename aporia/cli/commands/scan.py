"""`aporia scan`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from aporia.cli.formats import FormatOption, JsonOption, chosen_format
from aporia.cli.pull_requests import BaselineOption, NoCacheOption, SinceOption, WriteBaselineOption, read_history
from aporia.cli.targets import InterpreterOption, SetupOption, clear_errors

app = typer.Typer()


@app.command()
def scan(
    targets: Annotated[
        list[str], typer.Argument(metavar="PATH|PACKAGE...", help="Python files, folders, or installed packages.")
    ],
    calls: Annotated[
        str | None, Option(metavar="CMD", help='Also take arguments from the calls that this makes, as "pytest tests".')
    ] = None,
    wide: Annotated[
        bool, Option("--wide", help="Take ranges a thousand times further, and report far-fetched findings too.")
    ] = False,
    lists_all: Annotated[
        bool, Option("--all", help="List every function, with its ranges or why it was left out.")
    ] = False,
    write: Annotated[bool, Option("--write", help="Put the contracts into the source, as comments.")] = False,
    allow_effects: Annotated[
        bool, Option("--allow-effects", help="Let the code write files, start programs and open sockets.")
    ] = False,
    interpreter: InterpreterOption = None,
    setup: SetupOption = None,
    budget: Annotated[int | None, Option(metavar="N", help="Executions for each function.  [default: 600]")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Seeds the campaigns.  [default: 1]")] = None,
    time: Annotated[float, Option(metavar="SECONDS", help="Processor time for each function.")] = 20,
    memory: Annotated[float, Option(metavar="MB", help="Further memory for each function.")] = 500,
    baseline: BaselineOption = None,
    write_baseline: WriteBaselineOption = None,
    since: SinceOption = None,
    no_cache: NoCacheOption = False,
    output: FormatOption = None,
    as_json: JsonOption = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write the outcome as web pages.")] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Local processes.  [default: one for each core]")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Do the work on a Dask cluster.")] = None,
) -> None:
    """Check every public Python function and method, with no contract.

    Ranges come from examples, documentation and names. Exits 1 on findings.
    """
    from aporia.analysis.config import settings_for
    from aporia.cli.interrupts import interruptible
    from aporia.cli.pages import Pages, check_page_name
    from aporia.execute.executor import core_count
    from aporia.frontends.python.hosts import find_interpreter
    from aporia.scan.limits import Limits
    from aporia.workers.opening import JOBS_LIMIT, open_workers

    flags, output = {"budget": budget, "seed": seed}, chosen_format(output, as_json)
    if html:
        check_page_name(html)
    if jobs is None:
        jobs = 1 if scheduler else min(core_count(), JOBS_LIMIT)
    with clear_errors(output), Pages(html).pruned_on_failure() if html else nullcontext():
        settings_for(".", **flags)
        limits = Limits(time, memory)
        python = find_interpreter(interpreter, targets[0] if Path(targets[0]).exists() else ".")
        with open_workers(jobs, scheduler) as workers, interruptible() as interruption:
            from aporia.cli import scanning

            history = read_history(baseline, write_baseline, since, no_cache, targets)
            request = scanning.Request(targets, python, setup or (), calls, allow_effects, wide, limits, flags, history)
            result = scanning.scanned(request, workers, interruption.checkpoint)
    status = scanning.hand_out(request, result, output, lists_all, html, write)
    raise typer.Exit(interruption.status or status)

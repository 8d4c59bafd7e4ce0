"""`aporia fix`."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import typer

from aporia.cli.output import say, show
from aporia.cli.status import VERDICTS, fail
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
    declared_target,
    must_be_lifted,
    read_options,
)

app = typer.Typer()


@app.command()
def fix(
    target: OneTarget,
    write: Annotated[bool, typer.Option("--write", help="Apply the rewrites.")] = False,
    narrow: Annotated[
        bool, typer.Option("--narrow", help="With --write, also narrow inputs. That changes what the model claims.")
    ] = False,
    improves_all: Annotated[
        bool, typer.Option("--all", help="Also improve results whose loss of digits is no finding.")
    ] = False,
    test: Annotated[
        str | None,
        typer.Option(metavar="CMD", help="Keep a repair only if this shell command, which passes now, still passes."),
    ] = None,
    time: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="Stop searching after this long, and verify what was found.  [default: 60]"
        ),
    ] = None,
    budget: Annotated[
        int | None, typer.Option(metavar="N", help="Executions for each campaign.  [default: 10000]")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Seeds the campaigns.  [default: 1]")] = None,
    arithmetic: TargetOption = None,
    pins: PinsOption = None,
    ranges: RangesOption = None,
    python: PythonOption = None,
    interpreter: InterpreterOption = None,
    setup: SetupOption = None,
    cflags: CFlagsOption = "",
) -> None:
    """Show verified repairs as diffs; --write applies them."""
    from aporia.analysis.config import settings_for
    from aporia.analysis.real.flags import model_ranges
    from aporia.analysis.targets import project_of
    from aporia.cli.interrupts import interruptible
    from aporia.cli.progress import Bar
    from aporia.cli.repairing import EditedFiles, UsersCommand
    from aporia.execute.executor import Cancelled
    from aporia.render.diagnostics import printable
    from aporia.render.phrases import blamed
    from aporia.render.repairs import repair_text, summary_of
    from aporia.repair.repairs import MOST_OFFERS, Repairer

    with clear_errors():
        options = read_options(pins, ranges, interpreter=interpreter, setup=setup, cflags=cflags)
        loaded = declared_target(target, options, python)
        must_be_lifted(loaded, "no repair of it can be verified")
        if loaded.model.outputs:
            fail(f"{loaded.model.name} takes values from outside code, so no repair of it can be verified")
        settings = settings_for(project_of(loaded), budget=budget, seed=seed, target=arithmetic)
        settings = replace(settings, time=time, ranges=model_ranges([loaded], options)[0])
        files = EditedFiles(loaded)
        files.must_have_no_backups()
        bar = Bar("running a campaign")
        with interruptible() as interruption, suppress(Cancelled), bar.shown():
            command = UsersCommand(test, files, interruption.checkpoint)
            command.must_pass_now()
            repairer = Repairer(
                loaded,
                settings,
                interruption.checkpoint,
                improves_all=improves_all,
                most_offers=1 if write and not test else MOST_OFFERS,
                users_tests=command.objection_to,
                on_progress=bar.update,
            )
            steps = list(repairer.one_after_another())
            report = repairer.report
    if interruption.status:
        say("interrupted; nothing was written")
        raise typer.Exit(interruption.status)

    for step in steps:
        show(repair_text(step.repair, () if write else step.others, step.before, test))
    for suggestion in repairer.suggestions:
        show(repair_text(suggestion.repair, (), suggestion.before, test))
    applied = [step for step in steps if write and (narrow or step.repair.kind == "rewrite")]
    if applied:
        files.write(applied[-1].after.sources)
    for finding in (steps[-1].after if steps else report).findings:
        say(printable(f"no verified repair: {finding.code}, line {blamed(finding).line}: {finding.message}"))
    if repairer.ran_out_of_time:
        say(f"the search stopped after {repairer.seconds:g} s; a longer --time may find more")
    left = applied[-1].after if applied else report
    waiting = [step.repair.kind for step in steps[len(applied) :]]
    say(printable(f"{loaded.path}: {summary_of(left, len(applied), waiting, improves_all)}"))
    raise typer.Exit(VERDICTS[left.verdict])

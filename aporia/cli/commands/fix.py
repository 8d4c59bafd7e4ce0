"""`aporia fix`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aporia.cli.arithmetic import TargetOption
from aporia.cli.output import say, show
from aporia.cli.status import VERDICTS, ExitStatus, fail
from aporia.cli.targets import (
    InterpreterOption,
    OneTarget,
    PinsOption,
    PythonOption,
    RangesOption,
    clear_errors,
    must_be_lifted,
    one_target,
    read_options,
)

if TYPE_CHECKING:
    from aporia.repair.repairs import AppliedRepair
    from aporia.source.sources import Sources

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
    time: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop searching after this long, and verify what was found.")
    ] = None,
    budget: Annotated[
        int | None, typer.Option(metavar="N", help="Executions for each campaign.  [default and least: 10000]")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Seeds the campaigns.  [default: 1]")] = None,
    arithmetic: TargetOption = None,
    pins: PinsOption = None,
    ranges: RangesOption = None,
    python: PythonOption = None,
    interpreter: InterpreterOption = None,
) -> None:
    """Show verified repairs as diffs; --write applies them."""
    from aporia.analysis.config import settings_for
    from aporia.analysis.python.options import model_ranges
    from aporia.analysis.targets import project_of
    from aporia.cli.progress import Bar
    from aporia.render.diagnostics import printable
    from aporia.render.phrases import blamed, counted
    from aporia.repair.repairs import MOST_OFFERS, Repairer

    with clear_errors():
        options = read_options(pins, ranges, interpreter=interpreter)
        loaded = one_target(target, options, python)
        must_be_lifted(loaded, "no repair of it can be verified")
        if loaded.model.outputs:
            fail(f"{loaded.model.name} takes values from outside code, so no repair of it can be verified")
        settings = settings_for(project_of(loaded), budget=budget, seed=seed, target=arithmetic)
        settings, bar = (
            replace(settings, time=time, ranges=model_ranges([loaded], options)[0]),
            Bar("running a campaign"),
        )
        with bar.shown():
            most_offers = 1 if write else MOST_OFFERS
            repairer = Repairer(
                loaded, settings, improves_all=improves_all, most_offers=most_offers, on_progress=bar.update
            )
            steps = list(repairer.one_after_another())
            report = repairer.report

    for step in steps:
        _show(step)
    applied = [step for step in steps if write and (narrow or step.repair.kind == "rewrite")]
    if applied:
        _write(loaded.sources, applied[-1].after.sources)
    for finding in (steps[-1].after if steps else report).findings:
        say(printable(f"no verified repair: {finding.code}, line {blamed(finding).line}: {finding.message}"))
    if repairer.ran_out_of_time:
        say(f"the search stopped after {time:g} s; more time may find more")

    left = applied[-1].after if applied else report
    waiting = [step.repair.kind for step in steps[len(applied) :]]
    flags = "--write" + " --all" * improves_all + " --narrow" * ("narrowing" in waiting)
    parts = [f"applied {counted(len(applied), 'repair')}"] * bool(applied)
    parts.append(counted(len(left.findings), "finding") + " left" * bool(applied) if left.findings else "no findings")
    parts += [f"{flags} applies the {counted(len(waiting), 'repair')} shown"] * bool(waiting and not applied)
    parts += [f"{flags} also applies the narrowing"] * bool(waiting and applied)
    parts += [f"inconclusive: {left.verdict_reason}"] * (left.verdict == "inconclusive")
    say(printable(f"{loaded.path}: {'; '.join(parts)}"))
    raise typer.Exit(VERDICTS[left.verdict])


def _show(step: "AppliedRepair") -> None:
    from rich.text import Text

    from aporia.render.comparison import diff_lines, source_diff
    from aporia.render.diagnostics import printable

    before, lines = step.before.sources, []
    for repair in (step.repair, *step.others):
        is_first, after = repair is step.repair, before.edited(repair.fix.edits)
        lines.append(Text(printable(f"{repair.kind if is_first else 'or else'}: {repair.fix.title}"), "bold"))
        if is_first and repair.finding is not None:
            finding = step.before.findings[repair.finding]
            lines.append(Text(printable(f"  for {finding.code}: {finding.message}")))
        elif is_first:
            lines.append(Text("  for a loss of digits that is no finding"))
        for file, text in before.texts.items():
            lines += diff_lines(source_diff(text, after.texts[file], before.path_of(file), before.path_of(file)))
        lines += (Text(printable(f"  {figure}")) for figure in repair.figures)
        lines += (Text(printable(f"  it leaves {each.code}: {each.message}"), "yellow") for each in repair.left)
        lines += [Text(f"  verified: {printable(repair.verified)}", "dim"), Text()]
    show(Text("\n").join(lines))


def _write(old: "Sources", new: "Sources") -> None:
    """Each file keeps its byte-order mark. None is written if any has changed meanwhile."""
    from aporia.cli.files import overwrite_if_permitted

    texts = {}
    for file, text in old.texts.items():
        if new.texts.get(file, text) != text:
            path = Path(old.path_of(file))
            marks = [mark for mark in ("", "\ufeff") if _holds(path, mark + text)]
            if not marks:
                message = f"{path} changed while its repairs were being verified; nothing was written"
                fail(message, ExitStatus.UNUSABLE_MODEL)
            texts[path] = marks[0] + new.texts[file]
    for path, text in texts.items():
        overwrite_if_permitted(path, text)


def _holds(file: Path, text: str) -> bool:
    try:
        return file.read_bytes() == text.encode()
    except OSError:
        return False

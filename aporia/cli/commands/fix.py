"""`aporia fix`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aporia.cli.output import say, show
from aporia.cli.status import VERDICTS, ExitStatus, fail

if TYPE_CHECKING:
    from aporia.repair.repairs import AppliedRepair

app = typer.Typer()


@app.command()
def fix(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A model file.", readable=False)],
    write: Annotated[bool, typer.Option("--write", help="Apply the rewrites.")] = False,
    narrow: Annotated[
        bool, typer.Option("--narrow", help="With --write, also narrow inputs. That changes what the model claims.")
    ] = False,
    budget: Annotated[
        int | None, typer.Option(metavar="N", help="Executions for each campaign.  [default and least: 10000]")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Seeds the campaigns.  [default: 1]")] = None,
) -> None:
    """Show verified repairs as diffs; --write applies them."""
    from aporia.analysis.config import settings_for
    from aporia.analysis.load import ModelError, load_text
    from aporia.cli.commands.check import show_diagnostics
    from aporia.cli.files import overwrite
    from aporia.cli.progress import Bar
    from aporia.errors import SettingsError
    from aporia.render.diagnostics import printable
    from aporia.render.phrases import blamed, counted
    from aporia.repair.repairs import Repairer
    from aporia.source.files import read_source

    try:
        original = read_source(file)
        loaded = load_text(original, str(file))
        if loaded.model.outputs:
            fail(f"{loaded.model.name} takes values from outside code, so no repair of it can be verified")
        with Bar("searching, and trying repairs").shown():
            repairer = Repairer(loaded, settings_for(file, budget=budget, seed=seed))
            steps = list(repairer.one_after_another())
    except ModelError as failure:
        show_diagnostics(failure, to_stderr=True)
        raise typer.Exit(ExitStatus.UNUSABLE_MODEL) from None
    except SettingsError as error:
        fail(str(error))

    for step in steps:
        _show(step)
    applied = [step for step in steps if write and (narrow or step.repair.kind == "rewrite")]
    if applied:
        if not _is_unchanged(file, original):
            fail(
                f"{file} changed while its repairs were being verified; nothing was written", ExitStatus.UNUSABLE_MODEL
            )
        overwrite(file, "\ufeff" * original.startswith("\ufeff") + applied[-1].after.source)
    for finding in (steps[-1].after if steps else repairer.report).findings:
        say(printable(f"no verified repair: {finding.code}, line {blamed(finding).line}: {finding.message}"))

    left = applied[-1].after if applied else repairer.report
    waiting = [step.repair.kind for step in steps[len(applied) :]]
    flags = "--write" + " --narrow" * ("narrowing" in waiting)
    parts = [f"applied {counted(len(applied), 'repair')}"] * bool(applied)
    parts.append(counted(len(left.findings), "finding") + " left" * bool(applied) if left.findings else "no findings")
    parts += [f"{flags} applies the {counted(len(waiting), 'repair')} shown"] * bool(waiting and not applied)
    parts += [f"{flags} also applies the narrowing"] * bool(waiting and applied)
    parts += [f"inconclusive: {left.verdict_reason}"] * (left.verdict == "inconclusive")
    say(printable(f"{file}: {'; '.join(parts)}"))
    raise typer.Exit(VERDICTS[left.verdict])


def _show(step: "AppliedRepair") -> None:
    from rich.text import Text

    from aporia.render.comparison import diff_lines, source_diff
    from aporia.render.diagnostics import printable

    repair, before = step.repair, step.before
    finding = before.findings[repair.finding]
    lines = [
        Text(printable(f"{repair.kind}: {repair.fix.title}"), "bold"),
        Text(printable(f"  for {finding.code}: {finding.message}")),
        *diff_lines(source_diff(before.source, step.after.source, before.path, before.path)),
        Text(f"  verified: {printable(repair.verified)}", "dim"),
    ]
    show(Text("\n").join([*lines, Text()]))


def _is_unchanged(file: Path, text: str) -> bool:
    try:
        return file.read_bytes() == text.encode()
    except OSError:
        return False

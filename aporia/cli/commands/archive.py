"""`aporia replay`, `report` and `compare`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aporia.cli.status import Status, fail

if TYPE_CHECKING:
    from aporia.archive.replay import Disagreement

app = typer.Typer()

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="An archive, from `aporia run --archive`.", readable=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def replay(folder: Folder, as_json: AsJson = False) -> None:
    """Check an archive's digests, run its points again, and compare bit for bit."""
    from aporia.analysis.report import plain
    from aporia.archive.replay import replay as replay_archive
    from aporia.render.diagnostics import printable
    from aporia.render.phrases import counted

    with _clear_errors():
        outcome = replay_archive(folder)
    if as_json:
        typer.echo(json.dumps({"schema": "aporia.replay/1", "agrees": outcome.agrees, **plain(outcome)}))
    else:
        executions = counted(outcome.executions, "execution")
        verdict = f"and {executions} replayed bit for bit" if outcome.agrees else f"but its {executions} do not replay"
        verdict = f"but not replayed: {outcome.not_replayed}" if outcome.not_replayed else verdict
        notes = [f"note: {change}" for change in outcome.changes]
        if outcome.disagreements and not notes:
            notes = ["note: the processor and libraries are the recorded ones"]
        details = [f"  {line}" for line in (*map(_described, outcome.disagreements), *notes)]
        typer.echo("\n".join(map(printable, [f"{folder}: intact, {verdict}", *details])))
    raise typer.Exit(Status.REPLAY_DISAGREES if outcome.disagreements else Status.CLEAN)


@app.command()
def report(
    folder: Folder,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw the run as one page.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print or draw a stored run, without executing anything."""
    from rich.console import Console

    from aporia.archive.read import open_archive
    from aporia.render.html import render_html
    from aporia.render.text import render_report

    with _clear_errors():
        stored = open_archive(folder).report
    if html:
        try:
            html.parent.mkdir(parents=True, exist_ok=True)
            html.write_text(render_html(stored), encoding="utf-8")
        except OSError as error:
            fail(f"cannot write {html}: {error.strerror}")
        typer.echo(f"wrote {html}", err=True)
    if as_json:
        typer.echo(json.dumps(stored.to_dict()))
    else:
        console = Console(soft_wrap=True, highlight=False)
        console.print(render_report(stored, console.width, limit=None))


@app.command()
def compare(
    before: Annotated[Path, typer.Argument(metavar="DIR", help="The earlier archive.", readable=False)],
    after: Annotated[Path, typer.Argument(metavar="DIR", help="The later archive.", readable=False)],
    as_json: AsJson = False,
) -> None:
    """Show what changed between two archives of one model."""
    from rich.console import Console

    from aporia.archive.compare import compare as compare_archives
    from aporia.archive.read import open_archive
    from aporia.render.comparison import render_comparison

    with _clear_errors():
        comparison = compare_archives(open_archive(before), open_archive(after))
    if as_json:
        typer.echo(json.dumps(comparison.to_dict()))
    else:
        Console(soft_wrap=True, highlight=False).print(render_comparison(comparison))
    raise typer.Exit(Status.ARCHIVES_DIFFER if comparison.differs else Status.CLEAN)


def _described(disagreement: "Disagreement") -> str:
    from aporia.findings.words import number
    from aporia.render.phrases import counted

    point = ", ".join(f"{name} = {number(value)}" for name, value in disagreement.point.items())
    distance = f", {counted(disagreement.ulps, 'unit')} in the last place apart" if disagreement.ulps else ""
    return (
        f"{counted(disagreement.executions, f'{disagreement.series} execution')}: {disagreement.quantity} "
        f"was {number(disagreement.stored)} and is {number(disagreement.replayed)}{distance}"
        + f", at {point}"
        * bool(point)
    )


@contextmanager
def _clear_errors() -> Iterator[None]:
    from aporia.archive.errors import ArchiveDamaged, ArchivesIncomparable
    from aporia.render.diagnostics import printable

    try:
        yield
    except ArchiveDamaged as error:
        fail(printable(str(error)), Status.ARCHIVE_DAMAGED)
    except ArchivesIncomparable as error:
        fail(printable(str(error)), Status.ARCHIVES_INCOMPARABLE)

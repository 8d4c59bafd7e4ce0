"""`aporia replay`, `report` and `compare`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from aporia.cli.output import say, say_json, show, terminal_width
from aporia.cli.pages import Pages, check_page_name
from aporia.cli.status import ExitStatus, fail

app = typer.Typer()

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="An archive, from `aporia run --archive`.", readable=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def replay(folder: Folder, as_json: AsJson = False) -> None:
    """Check an archive, run its points again, and compare bit for bit."""
    from aporia.archive.replay import replay as replay_archive
    from aporia.render.replay import render_replay

    with _clear_errors():
        outcome = replay_archive(folder)
    if as_json:
        say_json(outcome.to_dict())
    else:
        say(render_replay(outcome, str(folder)))
    raise typer.Exit(ExitStatus.REPLAY_DISAGREES if outcome.disagreements else ExitStatus.CLEAN)


@app.command()
def report(
    folder: Folder,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw the run as one page.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print or draw a stored run, without executing anything."""
    from aporia.archive.read import open_archive
    from aporia.render.text import render_report

    if html:
        check_page_name(html)
    with _clear_errors():
        stored = open_archive(folder).report
    if as_json:
        say_json(stored.to_dict())
    else:
        show(render_report(stored, terminal_width(), limit=None))
    if html and not Pages(html).write_report(html, stored):
        raise typer.Exit(ExitStatus.USAGE)


@app.command()
def compare(
    before: Annotated[Path, typer.Argument(metavar="DIR", help="The earlier archive.", readable=False)],
    after: Annotated[Path, typer.Argument(metavar="DIR", help="The later archive.", readable=False)],
    as_json: AsJson = False,
) -> None:
    """Show what changed between two archives of one model."""
    from aporia.archive.compare import compare as compare_archives
    from aporia.archive.read import open_archive
    from aporia.render.comparison import render_comparison

    with _clear_errors():
        comparison = compare_archives(open_archive(before), open_archive(after))
    if as_json:
        say_json(comparison.to_dict())
    else:
        show(render_comparison(comparison))
    raise typer.Exit(ExitStatus.ARCHIVES_DIFFER if comparison.differs else ExitStatus.CLEAN)


@contextmanager
def _clear_errors() -> Iterator[None]:
    from aporia.archive.errors import ArchiveDamaged, ArchivesIncomparable

    try:
        yield
    except ArchiveDamaged as error:
        fail(str(error), ExitStatus.ARCHIVE_DAMAGED)
    except ArchivesIncomparable as error:
        fail(str(error), ExitStatus.ARCHIVES_INCOMPARABLE)

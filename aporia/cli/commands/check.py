"""`aporia check`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aporia.cli.status import Status

if TYPE_CHECKING:
    from collections.abc import Iterator

    from aporia.analysis.sources import LoadedModel, ModelError

app = typer.Typer()

# Past this many diagnostics for one file, the text output only counts them.
SHOWN = 50


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


@app.command()
def check(
    paths: Annotated[list[Path], typer.Argument(help="Model files, or folders of them.", metavar="PATH...")],
    output: Annotated[Format, typer.Option("--format", help="How to print the result.")] = Format.TEXT,
    as_json: Annotated[bool, typer.Option("--json", help="Short for --format json.")] = False,
) -> None:
    """Parse models and check their names and units, without running them."""
    import json

    from aporia.analysis.sources import ModelError, check_result

    unusable = False
    for outcome in outcomes(paths):
        unusable = unusable or isinstance(outcome, ModelError)
        if as_json or output is Format.JSON:
            typer.echo(json.dumps(check_result(outcome.diagnostics, outcome.path)))
        else:
            show_diagnostics(outcome)
    raise typer.Exit(Status.UNUSABLE_MODEL if unusable else Status.CLEAN)


def outcomes(paths: list[Path]) -> "Iterator[LoadedModel | ModelError]":
    """One for each model, and one for each path that gives none."""
    from aporia.analysis.sources import ModelError, find_models, load

    for path in paths:
        try:
            files = find_models([path])
        except ModelError as failure:
            yield failure
            continue
        for file in files:
            try:
                yield load(file)
            except ModelError as failure:
                yield failure


def show_diagnostics(outcome: "LoadedModel | ModelError", to_stderr: bool = False) -> None:
    from rich.console import Console
    from rich.text import Text

    from aporia.render.diagnostics import STYLES, printable, render_diagnostic

    severities: list[str] = [diagnostic.severity for diagnostic in outcome.diagnostics]
    unreadable = not outcome.text and outcome.diagnostics[0].code != "syntax"
    console = Console(stderr=to_stderr or unreadable, soft_wrap=True, highlight=False)
    for diagnostic in sorted(outcome.diagnostics, key=lambda each: each.severity != "error")[:SHOWN]:
        console.print(render_diagnostic(diagnostic, outcome.text, outcome.path), end="\n\n" if outcome.text else "\n")
    if outcome.text:
        counts = [f"{count} {name}{'s' * (count > 1)}" for name in STYLES if (count := severities.count(name))]
        verdict = ([] if "error" in severities else ["ok"]) + counts
        cut = f" (the first {SHOWN} are shown)" * (len(severities) > SHOWN)
        console.print(Text(f"{printable(outcome.path)}: {', '.join(verdict)}{cut}"))

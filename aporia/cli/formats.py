"""The `--format` that `check` and `run` share."""

from enum import StrEnum
from typing import Annotated

import typer

from aporia.cli.status import fail


class OutputFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"
    JUNIT = "junit"


FormatOption = Annotated[
    OutputFormat | None, typer.Option("--format", help="How to print the result.  [default: text]")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Short for --format json.")]


def chosen_format(output: OutputFormat | None, as_json: bool) -> OutputFormat:
    if as_json and output not in (None, OutputFormat.JSON):
        fail(f"--json and --format {output} ask for different things; choose one")
    return OutputFormat.JSON if as_json else output or OutputFormat.TEXT

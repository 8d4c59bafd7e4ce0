"""The `--format` that `check` and `run` share."""

from enum import StrEnum
from typing import Annotated

import typer

from aporia.cli.status import fail


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"
    JUNIT = "junit"


FormatOption = Annotated[Format | None, typer.Option("--format", help="How to print the result.  [default: text]")]
JsonOption = Annotated[bool, typer.Option("--json", help="Short for --format json.")]


def chosen_format(output: Format | None, as_json: bool) -> Format:
    if as_json and output not in (None, Format.JSON):
        fail(f"--json and --format {output} ask for different things; choose one")
    return Format.JSON if as_json else output or Format.TEXT

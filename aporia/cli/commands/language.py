"""`aporia new`, `aporia ir` and `aporia fmt`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from aporia.cli.commands.check import show_diagnostics
from aporia.cli.files import overwrite
from aporia.cli.output import say
from aporia.cli.status import ExitStatus, fail, worst
from aporia.cli.targets import (
    CFlagsOption,
    InterpreterOption,
    OneTarget,
    PinsOption,
    PythonOption,
    RangesOption,
    SetupOption,
    clear_errors,
    must_be_lifted,
    one_target,
    read_options,
)

app = typer.Typer()

STARTER = """\
# `aporia check` tests the units. `aporia run` looks for inputs that break the model.
model NAME "the period of a pendulum" {
  # Each input has a unit and the range over which the model should hold.
  input length : cm in [10, 200]
  input swing : deg in [0, 30] "amplitude"

  # Nothing is converted unless you say `to`.
  let g = 9.81 [m/s^2]
  let angle = swing to rad
  let period : s = 2 * pi * sqrt((length to m) / g) * (1 + angle^2 / 16)

  # A rule must hold at every point. Change 3 to 2.5 and run again to see a finding.
  require period < 3 [s] "slow pendulums do not fit the clock"

  # A relation compares points with each other.
  check monotone_up(period wrt length)
}
"""


@app.command()
def new(name: Annotated[str, typer.Argument(help="The file to write; .ap is added if it is missing.")]) -> None:
    """Write a commented starter model."""
    from aporia.frontends.ap.syntax.tokens import scan

    path = Path(name if name.endswith(".ap") else f"{name}.ap")
    if path.name == ".ap":
        fail("give the model a name, as in `aporia new pendulum`")
    title = re.sub(r"\W", "_", path.stem)
    found = scan(title)
    if found.problems or [token.kind for token in found.tokens] != ["NAME"]:
        title = "model_" + re.sub(r"\W", "_", title, flags=re.ASCII)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(STARTER.replace("NAME", title))
    except FileExistsError:
        fail(f"{path} already exists")
    except OSError as failure:
        fail(f"cannot write {path}: {failure.strerror}")
    say(f"wrote {path}")


@app.command()
def ir(
    target: OneTarget,
    pins: PinsOption = None,
    ranges: RangesOption = None,
    python: PythonOption = None,
    interpreter: InterpreterOption = None,
    setup: SetupOption = None,
    cflags: CFlagsOption = "",
) -> None:
    """Print the instructions (A-IR) that a model compiles to, or a Python function is lifted to."""
    from aporia.ir.text import to_text

    with clear_errors():
        loaded = one_target(
            target, read_options(pins, ranges, interpreter=interpreter, setup=setup, cflags=cflags), python
        )
    must_be_lifted(loaded, "it has no instructions")
    say(to_text(loaded.model), end="")


@app.command()
def fmt(
    paths: Annotated[list[Path], typer.Argument(help="Model files, or folders of them.", metavar="PATH...")],
    check: Annotated[bool, typer.Option("--check", help="Change nothing; exit with 1 if a file would change.")] = False,
) -> None:
    """Lay models out in the standard way."""
    from aporia.analysis.load import ModelError, find_models

    try:
        files = find_models(paths)
    except ModelError as failure:
        show_diagnostics(failure, to_stderr=True)
        raise typer.Exit(ExitStatus.UNUSABLE_MODEL) from None
    statuses = []
    for file in files:
        try:
            formatted = _formatted(file)
        except ModelError as failure:
            show_diagnostics(failure, to_stderr=True)
            statuses.append(ExitStatus.UNUSABLE_MODEL)
            continue
        if formatted is None:
            continue
        if check:
            statuses.append(ExitStatus.FINDINGS)
        else:
            overwrite(file, formatted)
        say(f"{'would format' if check else 'formatted'} {typer.format_filename(file)}")
    raise typer.Exit(worst(statuses))


def _formatted(file: Path) -> str | None:
    """None if the file is already laid out."""
    from aporia.analysis.load import ModelError
    from aporia.frontends.ap.syntax.formatter import format_source
    from aporia.frontends.ap.syntax.parser import parse
    from aporia.source.files import read_source

    text = read_source(file)
    if problems := parse(text).diagnostics:
        raise ModelError(problems, text, str(file))
    formatted = format_source(text)
    return None if formatted == text else formatted

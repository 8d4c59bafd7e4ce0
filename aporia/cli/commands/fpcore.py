"""`aporia import`: FPCore benchmarks as models."""

import math
import re
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from aporia.cli.output import say
from aporia.cli.status import ExitStatus, fail

app = typer.Typer()

# Windows reads these as devices, whatever the suffix.
_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


@app.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE.fpcore...", show_default=False)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the models go.")] = Path(),
    named: Annotated[
        list[str] | None, typer.Option("--range", metavar="NAME=LO,HI", help="Narrow every input of this name.")
    ] = None,
    default_range: Annotated[
        str | None, typer.Option(metavar="LO,HI", help="The range of an input that :pre leaves unbounded.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a model that is already there.")] = False,
) -> None:
    """Write one model for each benchmark in an FPCore file (FPBench, Herbie)."""
    from aporia.errors import SettingsError
    from aporia.frontends.languages import BENCHMARKS
    from aporia.source.sources import ModelError

    parts = (each.rpartition("=") for each in named or ())
    ranges = {name.strip(): _interval(text, "--range NAME=") for name, _, text in parts}
    default = None if default_range is None else _interval(default_range, "--default-range ")
    try:
        translations = BENCHMARKS.translations(files, ranges, default)
    except ModelError as error:
        fail(error.diagnostics[0].message, ExitStatus.UNUSABLE_MODEL)
    except SettingsError as error:
        fail(str(error))

    written: set[Path] = set()
    skipped = 0
    for translation in translations:
        if reason := translation.skipped or _refusal(translation.source):
            say(f"skipped {translation.name}: {reason}")
            skipped += 1
        else:
            written.add(_write(translation.model_name, translation.source, out, written, force))
    say(f"imported {len(written)} of {len(written) + skipped} benchmarks")
    raise typer.Exit(ExitStatus.CLEAN if written else ExitStatus.UNUSABLE_MODEL)


def _interval(text: str, option: str) -> tuple[float, float]:
    try:
        lo, hi = map(float, text.split(","))
    except ValueError:
        fail(f"write {option}LO,HI with two numbers and decimal points, not {text!r}")
    if not -math.inf < lo <= hi < math.inf:
        fail(f"write {option}LO,HI with finite bounds, the lower one first, not {text!r}")
    return lo, hi


def _refusal(source: str) -> str:
    """Why the compiler would refuse the model, as it does one that is past a limit of the language."""
    from aporia.analysis.load import ModelError, load_text

    try:
        load_text(source)
    except ModelError as error:
        return next(each.message for each in error.diagnostics if each.severity == "error")
    return ""


def _write(name: str, source: str, out: Path, written: set[Path], force: bool) -> Path:
    """Uses the first of NAME.ap, NAME_2.ap and so on that is free or already holds this very model."""
    stem = f"{name}_" if _DEVICE.fullmatch(name) else name
    paths = (out / (f"{stem}_{number}.ap" if number > 1 else f"{stem}.ap") for number in count(1))
    data, note = source.encode(), ""
    try:
        out.mkdir(parents=True, exist_ok=True)
        for path in (path for path in paths if path not in written):
            if force or not path.exists() or path.read_bytes() == data:
                break
            note = note or f" (kept {path.name}, which differs; --force replaces it)"
        path.write_bytes(data)
    except OSError as error:
        fail(f"cannot write {error.filename or out}: {error.strerror}")
    say(f"wrote {path}{note}")
    return path

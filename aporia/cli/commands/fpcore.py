"""`aporia import`: FPCore benchmarks as models."""

import math
import re
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aporia.cli.output import say
from aporia.cli.status import ExitStatus, fail

if TYPE_CHECKING:
    from aporia.frontends.fpcore.model import Translation
    from aporia.frontends.fpcore.reader import Benchmark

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
    from aporia.frontends.fpcore.model import GivenRanges, argument_names, translate
    from aporia.frontends.fpcore.ranges import UNBOUNDED

    ranges = GivenRanges(
        {name.strip(): _interval(text, "--range NAME=") for name, _, text in (n.rpartition("=") for n in named or ())},
        UNBOUNDED if default_range is None else _interval(default_range, "--default-range "),
    )
    contents = [_read(file) for file in files]
    arguments = {name for benchmarks in contents for benchmark in benchmarks for name in argument_names(benchmark)}
    for name in ranges.named.keys() - arguments:
        fail(f"no benchmark has an input {name!r}" if name else "write --range NAME=LO,HI")

    written: set[Path] = set()
    for translation in (each for benchmarks in contents for each in translate(benchmarks, ranges)):
        if reason := translation.skipped or _refusal(translation.source):
            say(f"skipped {translation.name}: {reason}")
        else:
            written.add(_write(translation, out, written, force))
    say(f"imported {len(written)} of {sum(map(len, contents))} benchmarks")
    raise typer.Exit(ExitStatus.CLEAN if written else ExitStatus.UNUSABLE_MODEL)


def _interval(text: str, option: str) -> tuple[float, float]:
    try:
        lo, hi = map(float, text.split(","))
    except ValueError:
        fail(f"write {option}LO,HI with two numbers and decimal points, not {text!r}")
    if not -math.inf < lo <= hi < math.inf:
        fail(f"write {option}LO,HI with finite bounds, the lower one first, not {text!r}")
    return lo, hi


def _read(file: Path) -> "list[Benchmark]":
    from aporia.frontends.fpcore import reader

    try:
        with file.open(encoding="utf-8-sig") as stream:
            benchmarks = reader.read(stream.read(reader.SIZE_LIMIT + 1))
    except OSError as error:
        fail(f"cannot read {file}: {error.strerror}", ExitStatus.UNUSABLE_MODEL)
    except UnicodeDecodeError:
        fail(f"{file} is not UTF-8; save it as UTF-8", ExitStatus.UNUSABLE_MODEL)
    except reader.FPCoreError as error:
        fail(f"{file}: {error}", ExitStatus.UNUSABLE_MODEL)
    return benchmarks or fail(f"{file} holds no FPCore benchmark", ExitStatus.UNUSABLE_MODEL)


def _refusal(source: str) -> str:
    """Why the compiler would refuse the model, as it does one that is past a limit of the language."""
    from aporia.analysis.load import ModelError, load_text

    try:
        load_text(source)
    except ModelError as error:
        return next(each.message for each in error.diagnostics if each.severity == "error")
    return ""


def _write(translation: "Translation", out: Path, written: set[Path], force: bool) -> Path:
    """Uses the first of NAME.ap, NAME_2.ap and so on that is free or already holds this very model."""
    stem = translation.model_name + "_" * bool(_DEVICE.fullmatch(translation.model_name))
    paths = (out / f"{stem}{f'_{number}' * (number > 1)}.ap" for number in count(1))
    data, note = translation.source.encode(), ""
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

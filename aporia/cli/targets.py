"""The flags that commands share, and loading the one target of a command."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from aporia.cli.formats import OutputFormat
from aporia.cli.status import ExitStatus, fail
from aporia.errors import SettingsError

if TYPE_CHECKING:
    from aporia.analysis.load import LoadedModel
    from aporia.frontends.functions import FunctionOptions
    from aporia.source.sources import ModelError

OneTarget = Annotated[
    str, typer.Argument(metavar="TARGET", help="A model, a Python or C file, FILE:FUNCTION or MODULE:FUNCTION.")
]
Targets = Annotated[
    list[str],
    typer.Argument(metavar="TARGET...", help="Models, Python and C files, folders, FILE:FUNCTION or MODULE:FUNCTION."),
]
InterpreterOption = Annotated[
    str | None,
    Option(
        metavar="PATH",
        help="The Python that has your packages.  [default: the active environment, the project's .venv, or Aporia's]",
    ),
]
SetupOption = Annotated[
    list[str] | None, Option(metavar="STATEMENT", help="Python to run once after the import, as to choose units.")
]
CFlagsOption = Annotated[
    str,
    Option(metavar="TEXT", help="How to read and build C: flags, further C files and libraries.", show_default=False),
]
PinsOption = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Pin an input, or pass a function an argument.")
]
RangesOption = Annotated[
    list[str] | None,
    Option("--range", metavar="NAME=LO,HI", help="Narrow an input, or vary a parameter; may end in ,log or ,count."),
]
PythonOption = Annotated[
    str | None, Option(metavar="MODULE:FUNCTION", help="A function that supplies the outputs; or FILE.py:FUNCTION.")
]
TargetOption = Annotated[
    str | None,
    Option("--target", metavar="NAME", help="What a compiler may do: strict, fma or fast.  [default: strict]"),
]
BackendOption = Annotated[
    str | None, Option(metavar="NAME", help="auto, scalar, batch, native or opencl.  [default: auto]")
]
DeviceOption = Annotated[
    str | None, Option(metavar="NAME", help="Part of the name of the OpenCL device.  [default: the first GPU]")
]


def read_options(pins: list[str] | None, ranges: list[str] | None, **others: Any) -> "FunctionOptions":
    """From the texts of `--set` and `--range`. Raises `SettingsError`."""
    from aporia.frontends.functions import FunctionOptions, GivenRange
    from aporia.frontends.languages import MODULES, check_options

    intervals: dict[str, GivenRange] = {}
    arguments = {}
    for texts, is_pin in ((pins, True), (ranges, False)):
        for text in texts or ():
            name, equals, written = (part.strip() for part in text.replace("\N{MINUS SIGN}", "-").partition("="))
            if name in intervals or name in arguments:
                raise SettingsError(f"{name} is given more than one --set or --range")
            parts = [part.strip(" []") for part in written.split(",")]
            scale: Any = parts.pop() if not is_pin and parts[-1] in ("log", "count") else ""
            bounds = _numbers(parts)
            if len(bounds) == (1 if is_pin else 2):
                intervals[name] = GivenRange(bounds[0], bounds[-1], scale)
            is_argument = is_pin and bool(equals and written) and (len(parts) == 1 or written[-1] in "])}'\"")
            if is_argument:
                arguments[name] = MODULES.flag_argument(name, written)
            if not name or not (is_argument or name in intervals):
                form = "--set NAME=VALUE" if is_pin else "--range NAME=LO,HI"
                raise SettingsError(f"write {form}, in the input's own unit and with a decimal point, not {text!r}")
    others["setup"] = tuple(others.get("setup") or ())
    options = FunctionOptions(ranges=intervals, arguments=arguments, **others)
    check_options(options)
    return options


def one_target(target: str, options: "FunctionOptions", python: str | None = None) -> "LoadedModel":
    """As `declared_target`, with its inputs as the flags leave them."""
    from dataclasses import replace

    from aporia.analysis.ranges import narrowed
    from aporia.analysis.real.flags import model_ranges

    loaded = declared_target(target, options, python)
    ranges = {} if options.is_one_point else model_ranges([loaded], options)[0]
    return replace(loaded, model=narrowed(loaded.model, ranges)) if ranges else loaded


def declared_target(target: str, options: "FunctionOptions", python: str | None = None) -> "LoadedModel":
    """With its own ranges. `python` supplies a model's outputs. Call it within `clear_errors`."""
    from aporia.analysis.real.flags import model_ranges
    from aporia.analysis.targets import load_target
    from aporia.outside.code import NamedFunction
    from aporia.source.sources import ModelError

    try:
        loaded = load_target(target, options)
    except ModelError as failure:
        guessed = guessed_instead(failure, options)
        if isinstance(guessed, ModelError):
            raise guessed from None
        loaded = guessed
    ranges = {} if options.is_one_point else model_ranges([loaded], options)[0]
    if python is not None:
        from aporia.analysis.real.attaching import attach

        named = NamedFunction(python, interpreter=options.interpreter, setup=options.setup)
        loaded = function = attach(loaded, named, ranges)
        if function.real.failure:
            fail(function.real.failure, ExitStatus.PROGRAM_FAILED)
    return loaded


def guessed_instead(failure: "ModelError", options: "FunctionOptions") -> "LoadedModel | ModelError":
    """If all that a Python function lacks is a contract, it is loaded on the ranges that a scan gives it."""
    from dataclasses import replace

    from aporia.analysis.real.loading import NoContract, NotImported
    from aporia.frontends.languages import MODULES, function_language_of, split_target
    from aporia.render.diagnostics import printable
    from aporia.source.sources import ModelError

    if not isinstance(failure, NoContract) or function_language_of(*split_target(failure.target)) is not MODULES:
        return failure
    if not options.lift or options.reference:  # a scan runs no black box on guessed ranges
        return failure
    from aporia.scan.leading import from_scan

    def unguessed(reason: str) -> ModelError:
        first, *others = failure.diagnostics
        first = replace(first, notes=(*first.notes, f"no ranges could be guessed; {reason}"))
        return ModelError([first, *others], failure.text, failure.path)

    try:
        found = from_scan(failure.target, options)
    except NotImported as refusal:
        return unguessed(f"not scanned: {refusal.diagnostics[0].message}")
    except ModelError:
        return failure
    if found.loaded is None:
        return unguessed(found.scanned.report.verdict_reason)
    typer.echo(printable(f"{failure.target} has no contract, so it takes a scan's guess: {found.terms}"), err=True)
    return found.loaded


def must_be_lifted(loaded: "LoadedModel", otherwise: str) -> None:
    """Ends a command that needs the arithmetic, if all it has is a black box. `otherwise` says what cannot be done."""
    from aporia.analysis.real.loaded import LoadedFunction

    if isinstance(loaded, LoadedFunction) and not loaded.summary.lifted:
        message = f"{loaded.summary.function} was not lifted, so {otherwise}: {loaded.summary.reason}"
        fail(message, ExitStatus.UNUSABLE_MODEL)


@contextmanager
def clear_errors(output: OutputFormat = OutputFormat.TEXT) -> Iterator[None]:
    from aporia.source.sources import ModelError

    try:
        yield
    except ModelError as failure:
        from aporia.cli.printer import Printer

        Printer(output).diagnostics(failure, to_stderr=True)
        raise typer.Exit(ExitStatus.UNUSABLE_MODEL) from None
    except SettingsError as error:
        fail(str(error))


def _numbers(parts: list[str]) -> list[float]:
    try:
        return [float(part) for part in parts]
    except ValueError:
        return []

"""The entry point: gathers the commands."""

import importlib
import os
import sys
from typing import Annotated

import typer

from aporia.cli.output import say
from aporia.cli.status import ExitStatus, complain, own_fault
from aporia.garbage import collect_late, leave_to_the_system

# The modules of `cli/commands`, in the order of the help, and the commands in each.
_MODULES = {
    "run": ["run"],
    "scan": ["scan"],
    "check": ["check"],
    "evaluate": ["eval"],
    "bound": ["bound"],
    "fix": ["fix"],
    "language": ["new", "ir", "fmt"],
    "tui": ["tui"],
    "lsp": ["lsp"],
    "archive": ["replay", "report", "compare"],
    "fpcore": ["import"],
    "bench": ["bench"],
}


def main() -> None:
    collect_late()
    # Each of NumPy's idle BLAS threads would spin for up to 0.1 s as it starts. This is 2^20 cycles; no result changes.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    try:
        build_app(sys.argv[1] if sys.argv[1:] else "")()
    except Exception as error:  # left to Python, it would exit with 1, like a finding
        complain(own_fault(error))
        raise SystemExit(ExitStatus.INTERNAL_ERROR) from None
    finally:
        leave_to_the_system()


def build_app(command: str = "") -> typer.Typer:
    """If the `command` is known, the app has only its module."""
    app = typer.Typer(
        name="aporia",
        help="Find where a model breaks, which operation is to blame, and where it is proved safe.",
        callback=_options,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    for name in [name for name, commands in _MODULES.items() if command in commands] or _MODULES:
        app.add_typer(importlib.import_module(f"aporia.cli.commands.{name}").app)
    return app


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        say(f"aporia {version('aporia-dsl')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass

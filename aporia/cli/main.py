"""The entry point: gathers the commands."""

from typing import Annotated

import typer

from aporia.cli.commands import archive, bench, bound, check, evaluate, fix, fpcore, language, lsp, run, scan, tui
from aporia.cli.output import say
from aporia.cli.status import ExitStatus, complain, own_fault


def main() -> None:
    try:
        build_app()()
    except Exception as error:  # left to Python, it would exit with 1, like a finding
        complain(own_fault(error))
        raise SystemExit(ExitStatus.INTERNAL_ERROR) from None


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="aporia",
        help="Find where a model breaks, which operation is to blame, and where it is proved safe.",
        callback=_options,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    # The help lists them in this order.
    for module in (run, scan, check, evaluate, bound, fix, language, tui, lsp, archive, fpcore, bench):
        app.add_typer(module.app)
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

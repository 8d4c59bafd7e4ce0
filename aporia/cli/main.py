"""The entry point: gathers the commands."""

import importlib
import pkgutil

import typer

from aporia.cli import commands


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="aporia",
        help="Find where a model breaks, which operation is to blame, and where it is proved safe.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)
    return app


def main() -> None:
    build_app()()

"""`aporia lsp`."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def lsp(
    # Many clients pass this unasked.
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = False,
) -> None:
    """Serve an editor, over standard input and output."""
    from aporia_server.main import serve

    raise typer.Exit(serve())

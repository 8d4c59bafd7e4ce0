"""`aporia bench`: the benchmark harness."""

import typer

from aporia.cli.commands.bench import corpus, engines

_bench = typer.Typer(help="Score the search on known faults, and time the back ends.", no_args_is_help=True)
_bench.add_typer(corpus.app)
_bench.add_typer(engines.app)

app = typer.Typer()
app.add_typer(_bench, name="bench")

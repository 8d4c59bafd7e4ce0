"""`aporia bench`: the benchmark harness."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aporia.analysis.settings import CHANNELS, STRATEGIES, Settings, SettingsError
from aporia.cli import engine_commands
from aporia.cli.status import Status, fail

if TYPE_CHECKING:
    from aporia.bench.corpus import Entry

app = typer.Typer()
bench = typer.Typer(help="Score the search on models whose faults are known.", no_args_is_help=True)
app.add_typer(bench, name="bench")
bench.add_typer(engine_commands.app)

Names = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these families or entries.")]
Corpus = Annotated[Path | None, typer.Option(metavar="DIR", help="A corpus other than the bundled one.")]
Prove = Annotated[bool, typer.Option("--prove/--no-prove", help="Use the enclosure.")]
Ablate = Annotated[
    list[str] | None, typer.Option(metavar="CHANNEL", help=f"Pay for but silence one of: {', '.join(CHANNELS)}.")
]


@bench.command("list")
def list_(names: Names = None, corpus: Corpus = None) -> None:
    """List the entries, and the faults that they cover."""
    from aporia.bench.tables import corpus_text

    typer.echo(corpus_text(_entries(corpus, names)))


@bench.command()
def verify(names: Names = None, corpus: Corpus = None) -> None:
    """Check each declared truth against direct evaluation on a dense grid."""
    from aporia.bench.verify import verify

    entries, wrong = _entries(corpus, names), 0
    for entry in entries:
        problems = verify(entry)
        wrong += bool(problems)
        typer.echo("\n".join(f"WRONG  {entry.name}: {problem}" for problem in problems) or f"ok     {entry.name}")
    typer.echo(f"{len(entries) - wrong} of {len(entries)} entries verify")
    raise typer.Exit(Status.FINDINGS if wrong else Status.CLEAN)


@bench.command()
def run(
    names: Names = None,
    corpus: Corpus = None,
    budgets: Annotated[str, typer.Option(metavar="N,N", help="The ladder of budgets.")] = "40,80,160,320,640",
    seeds: Annotated[str, typer.Option(metavar="N,N", help="One sweep for each.")] = "1,2,3",
    strategies: Annotated[str, typer.Option(metavar="A,B", help="Shown side by side.")] = ",".join(STRATEGIES),
    prove: Prove = True,
    ablate: Ablate = None,
    baseline: Annotated[Path | None, typer.Option(metavar="FILE", help="Fail if worse than these results.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where results and archives go.")] = Path("bench-results"),
) -> None:
    """Verify the truth, run every entry over a ladder of budgets, and score the reports."""
    from aporia.bench import results as stored
    from aporia.bench.baseline import regressions, shared_rows
    from aporia.bench.corpus import fingerprint
    from aporia.bench.stored import read_json
    from aporia.bench.sweep import run_trial, trials
    from aporia.bench.tables import results_text

    entries = _entries(corpus, names)
    plan = stored.Plan(
        corpus=fingerprint(entries),
        strategies=tuple(dict.fromkeys(name.strip() for name in strategies.split(","))),
        budgets=_whole_numbers(budgets, "--budgets"),
        seeds=_whole_numbers(seeds, "--seeds"),
        prove=prove,
        ablate=tuple(sorted(set(ablate or ()))),
    )
    with _ending(Status.USAGE):
        planned = trials(entries, plan)
        earlier = shared_rows(read_json(baseline, stored.Results), planned) if baseline else []
    _refuse_unless_true(entries)
    folder = stored.claim_name(out, plan)
    rows = [run_trial(trial) for trial in planned]
    results = stored.collect(plan, (entry.name for entry in entries if entry.truth.static), rows)
    path = folder.with_suffix(".json")
    path.write_text(results.model_dump_json(by_alias=True) + "\n", encoding="utf-8")
    typer.echo(f"{results_text(results)}\nresults: {path}")
    worse = list(regressions(earlier, rows))
    if baseline:
        typer.echo("\n".join(f"regression: {line}" for line in worse) or f"no regression in {len(earlier)} campaigns")
    raise typer.Exit(Status.FINDINGS if worse else Status.CLEAN)


@bench.command()
def explain(
    name: Annotated[str, typer.Argument(metavar="ENTRY", show_default=False)],
    corpus: Corpus = None,
    budget: int = 640,
    seed: int = 1,
    strategy: str = "adaptive",
    prove: Prove = True,
    ablate: Ablate = None,
) -> None:
    """Show what each family of one campaign spent and found, and its calibration, correlations and evidence."""
    from aporia.analysis.run import analyse
    from aporia.analysis.sources import ModelError, load_text
    from aporia.bench.explain import explanation

    entry, *others = _entries(corpus, [name])
    if others:
        fail(f"{name} names several entries; give one, such as {entry.name}")
    with _ending(Status.USAGE):
        settings = Settings(budget, seed, strategy, prove=prove, ablate=tuple(ablate or ()))
    _refuse_unless_true([entry])
    try:
        typer.echo(explanation(analyse(load_text(entry.source, entry.name), settings), entry.truth))
    except ModelError as error:
        typer.echo(f"{error}\nThis is a static entry: it is refused before it runs, so there is no campaign.")


@contextmanager
def _ending(status: Status) -> Iterator[None]:
    from aporia.bench.stored import BenchError

    try:
        yield
    except (BenchError, SettingsError) as error:
        fail(str(error), status)


def _entries(corpus: Path | None, names: Sequence[str] | None) -> "list[Entry]":
    from aporia.bench.corpus import bundled_corpus, read_corpus, select

    with _ending(Status.UNUSABLE_MODEL):
        entries = read_corpus(corpus or bundled_corpus())
    with _ending(Status.USAGE):
        return select(entries, names or ())


def _refuse_unless_true(entries: "Sequence[Entry]") -> None:
    from aporia.bench.verify import verify

    if problems := [f"\n  {entry.name}: {problem}" for entry in entries for problem in verify(entry)]:
        fail(f"nothing was measured, as the truth does not verify:{''.join(problems)}", Status.UNUSABLE_MODEL)


def _whole_numbers(text: str, option: str) -> tuple[int, ...]:
    try:
        return tuple(sorted({int(part) for part in text.split(",")}))
    except ValueError:
        fail(f"{option} takes whole numbers with commas between them, not {text!r}")

"""`aporia bench`: the benchmark harness."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from aporia.analysis.settings import CHANNELS, STRATEGIES, Settings, SettingsError
from aporia.cli import engine_commands
from aporia.cli.status import Status, fail

if TYPE_CHECKING:
    from aporia.analysis.parallel.workers import Workers
    from aporia.bench.corpus import Entry
    from aporia.bench.results import Plan, Results

Step = TypeVar("Step")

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
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Local processes; by default one per core.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")] = None,
) -> None:
    """Verify the truth, run every entry over a ladder of budgets, and score the reports."""
    from aporia.analysis.parallel.workers import open_workers
    from aporia.bench.baseline import regressions, shared_rows
    from aporia.bench.corpus import fingerprint
    from aporia.bench.results import Plan, Results
    from aporia.bench.stored import read_json
    from aporia.bench.sweep import trials
    from aporia.bench.tables import results_text

    entries = _entries(corpus, names)
    plan = Plan(
        corpus=fingerprint(entries),
        strategies=tuple(dict.fromkeys(name.strip() for name in strategies.split(","))),
        budgets=_whole_numbers(budgets, "--budgets"),
        seeds=_whole_numbers(seeds, "--seeds"),
        prove=prove,
        ablate=tuple(sorted(set(ablate or ()))),
    )
    with _ending(Status.USAGE):
        planned = trials(entries, plan)
        earlier = shared_rows(read_json(baseline, Results), planned) if baseline else []
        opened = open_workers((1 if scheduler else os.cpu_count() or 1) if jobs is None else jobs, scheduler)
    with opened as workers, _ending(Status.USAGE):
        _refuse_unless_true(entries, workers)
        results, path = _measure(entries, plan, workers, out)

    typer.echo(f"{results_text(results)}\nresults: {path}")
    worse = list(regressions(earlier, results.campaigns))
    if baseline:
        typer.echo("\n".join(f"regression: {line}" for line in worse) or f"no regression in {len(earlier)} campaigns")
    for row in results.campaigns:
        if row.replayed is False:
            fail(f"the archive of {row.entry} ({row.strategy}-{row.seed}) does not replay", Status.REPLAY_DISAGREES)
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
    from aporia.analysis.parallel.workers import Workers
    from aporia.analysis.run import analyse
    from aporia.analysis.sources import ModelError, load_text
    from aporia.bench.explain import explanation

    entry, *others = _entries(corpus, [name])
    if others:
        fail(f"{name} names several entries; give one, such as {entry.name}")
    with _ending(Status.USAGE):
        settings = Settings(budget, seed, strategy, prove=prove, ablate=tuple(ablate or ()))
    _refuse_unless_true([entry], Workers())
    try:
        typer.echo(explanation(analyse(load_text(entry.source, entry.name), settings), entry.truth))
    except ModelError as error:
        typer.echo(f"{error}\nThis is a static entry: it is refused before it runs, so there is no campaign.")


@contextmanager
def _ending(status: Status) -> Iterator[None]:
    from aporia.analysis.parallel.workers import WorkersFailed
    from aporia.bench.stored import BenchError

    try:
        yield
    except (BenchError, SettingsError, WorkersFailed) as error:
        fail(str(error), status)


def _entries(corpus: Path | None, names: Sequence[str] | None) -> "list[Entry]":
    from aporia.bench.corpus import bundled_corpus, read_corpus, select

    with _ending(Status.UNUSABLE_MODEL):
        entries = read_corpus(corpus or bundled_corpus())
    with _ending(Status.USAGE):
        return select(entries, names or ())


def _refuse_unless_true(entries: "Sequence[Entry]", workers: "Workers") -> None:
    from aporia.bench.verify import verify

    checked = zip(_tracked(workers.map(verify, entries), len(entries), "verifying"), entries, strict=True)
    if problems := [f"\n  {entry.name}: {problem}" for found, entry in checked for problem in found]:
        fail(f"nothing was measured, as the truth does not verify:{''.join(problems)}", Status.UNUSABLE_MODEL)


def _measure(entries: "Sequence[Entry]", plan: "Plan", workers: "Workers", out: Path) -> "tuple[Results, Path]":
    from aporia.archive.errors import ArchiveNotWritten
    from aporia.bench.results import claim_name, collect
    from aporia.bench.sweep import run_trials, trials

    planned = trials(entries, plan)
    try:
        folder = claim_name(out, plan)
        rows = list(_tracked(run_trials(planned, workers, folder), len(planned), "campaigns"))
        results = collect(plan, (entry.name for entry in entries if entry.truth.static), rows)
        folder.with_suffix(".json").write_text(results.model_dump_json(by_alias=True) + "\n", encoding="utf-8")
    except OSError as error:
        fail(f"cannot write the results to {out}: {error.strerror}", Status.ARCHIVE_NOT_WRITTEN)
    except ArchiveNotWritten as error:
        fail(str(error), Status.ARCHIVE_NOT_WRITTEN)
    return results, folder.with_suffix(".json")


def _tracked(steps: Iterable[Step], total: int, label: str) -> Iterator[Step]:
    """Shows a bar on a terminal, and now and then a line in a log."""
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    bar = track(steps, label, total, console=console, transient=True, disable=not console.is_terminal)
    for done, step in enumerate(bar, 1):
        if not console.is_terminal and done % max(total // 10, 100) == 0:
            typer.echo(f"{label}: {done} of {total}", err=True)
        yield step


def _whole_numbers(text: str, option: str) -> tuple[int, ...]:
    try:
        return tuple(sorted({int(part) for part in text.split(",")}))
    except ValueError:
        fail(f"{option} takes whole numbers with commas between them, not {text!r}")

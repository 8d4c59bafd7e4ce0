"""`aporia bench list`, `verify`, `run` and `explain`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aporia.analysis.settings import CHANNELS, STRATEGIES, Settings
from aporia.cli.files import overwrite
from aporia.cli.output import say
from aporia.cli.progress import gathered
from aporia.cli.status import ExitStatus, complain, fail
from aporia.errors import SettingsError

if TYPE_CHECKING:
    from aporia.bench.corpus import Entry
    from aporia.bench.results import Plan, Results
    from aporia.workers.pool import Workers

app = typer.Typer()

Names = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these families or entries.")]
Corpus = Annotated[Path | None, typer.Option(metavar="DIR", help="A corpus other than the bundled one.")]
Prove = Annotated[bool, typer.Option("--prove/--no-prove", help="Use the enclosure.")]
Ablate = Annotated[
    list[str] | None, typer.Option(metavar="CHANNEL", help=f"Pay for but silence one of: {', '.join(CHANNELS)}.")
]


@app.command("list")
def list_(names: Names = None, corpus: Corpus = None) -> None:
    """List the entries, and the faults that they cover."""
    from aporia.bench.tables import corpus_text

    say(corpus_text(_entries(corpus, names)))


@app.command()
def verify(names: Names = None, corpus: Corpus = None) -> None:
    """Check each declared truth by direct evaluation."""
    from aporia.bench.verify import verify
    from aporia.render.diagnostics import printable

    entries, wrong = _entries(corpus, names), 0
    for entry in entries:
        problems = list(map(printable, verify(entry)))
        wrong += bool(problems)
        say("\n".join(f"WRONG  {entry.name}: {problem}" for problem in problems) or f"ok     {entry.name}")
    say(f"{len(entries) - wrong} of {len(entries)} entries verify")
    raise typer.Exit(ExitStatus.FINDINGS if wrong else ExitStatus.CLEAN)


@app.command()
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
    """Run every entry over a ladder of budgets, and score it.

    Nothing is measured unless the truth verifies.
    """
    from aporia.bench.baseline import regressions, shared_rows
    from aporia.bench.corpus import fingerprint
    from aporia.bench.results import Plan, Results
    from aporia.bench.stored import read_json
    from aporia.bench.sweep import trials
    from aporia.bench.tables import results_text
    from aporia.execute.executor import core_count
    from aporia.workers.opening import JOBS_LIMIT, open_workers

    entries = _entries(corpus, names)
    plan = Plan(
        corpus=fingerprint(entries),
        strategies=tuple(dict.fromkeys(name.strip() for name in strategies.split(","))),
        budgets=_whole_numbers(budgets, "--budgets"),
        seeds=_whole_numbers(seeds, "--seeds"),
        prove=prove,
        ablate=tuple(sorted(set(ablate or ()))),
    )
    with _ending(ExitStatus.USAGE):
        planned = trials(entries, plan)
        earlier = shared_rows(read_json(baseline, Results), planned) if baseline else []
        if jobs is None:
            jobs = 1 if scheduler else min(core_count(), JOBS_LIMIT)
        with open_workers(jobs, scheduler) as workers:
            _refuse_unless_true(entries, workers)
            results, path = _measure(entries, plan, workers, out)

    say(f"{results_text(results)}\nresults: {path}")
    worse = list(regressions(earlier, results.campaigns))
    if baseline:
        say("\n".join(f"regression: {line}" for line in worse) or f"no regression in {len(earlier)} campaigns")
    for row in results.campaigns:
        if row.replayed is False:
            fail(f"the archive of {row.entry} ({row.strategy}-{row.seed}) does not replay", ExitStatus.REPLAY_DISAGREES)
    raise typer.Exit(ExitStatus.FINDINGS if worse else ExitStatus.CLEAN)


@app.command()
def explain(
    name: Annotated[str, typer.Argument(metavar="ENTRY", help="As `aporia bench list` names it.")],
    corpus: Corpus = None,
    budget: Annotated[int, typer.Option(metavar="N", help="Executions to spend.")] = 640,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the campaign.")] = 1,
    strategy: Annotated[str, typer.Option(metavar="NAME", help=f"One of: {', '.join(STRATEGIES)}.")] = "adaptive",
    prove: Prove = True,
    ablate: Ablate = None,
) -> None:
    """Lay one campaign open.

    Shows what each family spent and found, and the calibration, correlations and evidence.
    """
    from aporia.analysis.load import ModelError, load_text
    from aporia.analysis.run import analyse
    from aporia.bench.explain import explanation
    from aporia.workers.pool import Workers

    entry, *others = _entries(corpus, [name])
    if others:
        fail(f"{name} names several entries; give one, such as {entry.name}")
    with _ending(ExitStatus.USAGE):
        settings = Settings(budget, seed, strategy, prove=prove, ablate=tuple(ablate or ()), target=entry.truth.target)
    _refuse_unless_true([entry], Workers())
    try:
        say(explanation(analyse(load_text(entry.source, entry.name), settings), entry.truth))
    except ModelError as error:
        say(f"{error}\nThis is a static entry: it is refused before it runs, so there is no campaign.")


@contextmanager
def _ending(status: ExitStatus) -> Iterator[None]:
    from aporia.bench.stored import BenchError
    from aporia.workers.pool import WorkersFailed

    try:
        yield
    except (BenchError, SettingsError) as error:
        fail(str(error), status)
    except WorkersFailed as error:
        fail(str(error), ExitStatus.PROGRAM_FAILED)


def _entries(corpus: Path | None, names: Sequence[str] | None) -> "list[Entry]":
    from aporia.bench.corpus import bundled_corpus, read_corpus, select

    with _ending(ExitStatus.UNUSABLE_MODEL):
        entries = read_corpus(corpus or bundled_corpus())
    with _ending(ExitStatus.USAGE):
        return select(entries, names or ())


def _refuse_unless_true(entries: "Sequence[Entry]", workers: "Workers") -> None:
    from aporia.bench.verify import verify

    checked = zip(gathered(workers.map(verify, entries), len(entries), "verifying"), entries, strict=True)
    if problems := [f"{entry.name}: {problem}" for found, entry in checked for problem in found]:
        for problem in problems:
            complain(problem)
        fail("nothing was measured, as the truth does not verify", ExitStatus.UNUSABLE_MODEL)


def _measure(entries: "Sequence[Entry]", plan: "Plan", workers: "Workers", out: Path) -> "tuple[Results, Path]":
    from aporia.archive.errors import ArchiveNotWritten
    from aporia.bench.results import claim_name, collect
    from aporia.bench.sweep import run_trials, trials

    planned = trials(entries, plan)
    try:
        folder = claim_name(out, plan)
        rows = gathered(run_trials(planned, workers, folder), len(planned), "campaigns")
    except OSError as error:
        fail(f"cannot write the results to {out}: {error.strerror}", ExitStatus.ARCHIVE_NOT_WRITTEN)
    except ArchiveNotWritten as error:
        fail(str(error), ExitStatus.ARCHIVE_NOT_WRITTEN)
    results = collect(plan, (entry.name for entry in entries if entry.truth.static), rows)
    path = folder.with_suffix(".json")
    overwrite(path, results.model_dump_json(by_alias=True) + "\n", ExitStatus.ARCHIVE_NOT_WRITTEN)
    return results, path


def _whole_numbers(text: str, option: str) -> tuple[int, ...]:
    try:
        return tuple(sorted({int(part) for part in text.split(",")}))
    except ValueError:
        fail(f"{option} takes whole numbers with commas between them, not {text!r}")

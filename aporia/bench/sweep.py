"""Runs the campaigns of a plan."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from aporia.analysis.load import LoadedModel, load_text
from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.archive.contents import contents
from aporia.archive.replay import replay
from aporia.archive.write import write_contents
from aporia.bench.corpus import Entry
from aporia.bench.metrics import score
from aporia.bench.results import Plan, Row
from aporia.bench.stored import BenchError
from aporia.records import record
from aporia.workers.pool import Workers


@record
class BenchRun:
    """One campaign on one entry. It holds all that a worker needs, so workers need not share a disk."""

    entry: Entry
    settings: Settings

    @property
    def is_top(self) -> bool:
        """At the top of the ladder, findings are minimised and the campaign is archived."""
        return self.settings.minimise


def trials(entries: Sequence[Entry], plan: Plan) -> list[BenchRun]:
    if all(entry.truth.static for entry in entries):
        raise BenchError("there is nothing to measure: static entries are refused before they run")
    top = max(plan.budgets)
    shared = Settings(prove=plan.prove, ablate=plan.ablate)
    return [
        BenchRun(
            entry,
            replace(
                shared, budget=budget, seed=seed, strategy=strategy, minimise=budget == top, target=entry.truth.target
            ),
        )
        for entry in entries
        if not entry.truth.static
        for strategy in plan.strategies
        for seed in plan.seeds
        for budget in plan.budgets
    ]


def run_trials(planned: Sequence[BenchRun], workers: Workers, archives: Path) -> Iterator[Row]:
    """Each trial's row, in order. Archives go to `archives/FAMILY/NAME/STRATEGY-SEED`."""
    for row, files in workers.map(_run_trial, planned):
        if files:
            write_contents(archives / row.entry / f"{row.strategy}-{row.seed}", files)
        yield row


def _run_trial(trial: BenchRun) -> tuple[Row, dict[str, bytes]]:
    loaded = _load(trial.entry.source, trial.entry.name)
    start = time.perf_counter()
    analysis = analyse(loaded, trial.settings)
    seconds = time.perf_counter() - start
    files = contents(loaded, trial.settings, analysis) if trial.is_top else {}
    config = analysis.report.config
    row = Row(
        entry=trial.entry.name,
        strategy=config.strategy,
        seed=config.seed,
        budget=config.budget,
        score=score(analysis.report.to_dict(), trial.entry.truth),
        wall_seconds=seconds,
        replayed=_replays(files) if files else None,
    )
    return row, files


def _replays(files: dict[str, bytes]) -> bool:
    """An archive is replayed where it ran, with the same library functions."""
    with TemporaryDirectory() as scratch:
        write_contents(Path(scratch), files)
        return replay(scratch).agrees


@lru_cache(maxsize=4)
def _load(source: str, name: str) -> LoadedModel:
    return load_text(source, name)

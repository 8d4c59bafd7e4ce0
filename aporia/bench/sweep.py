"""Runs the campaigns of a plan."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from aporia.analysis.run import analyse
from aporia.analysis.settings import Settings
from aporia.analysis.sources import LoadedModel, load_text
from aporia.bench.corpus import Entry
from aporia.bench.metrics import score
from aporia.bench.results import Plan, Row
from aporia.bench.stored import BenchError


@dataclass(frozen=True)
class Trial:
    """One campaign on one entry. It holds all that a worker needs, so workers need not share a disk."""

    entry: Entry
    settings: Settings


def trials(entries: Sequence[Entry], plan: Plan) -> list[Trial]:
    if all(entry.truth.static for entry in entries):
        raise BenchError("there is nothing to measure: static entries are refused before they run")
    top = max(plan.budgets)
    return [
        Trial(entry, Settings(budget, seed, strategy, prove=plan.prove, minimise=budget == top, ablate=plan.ablate))
        for entry in entries
        if not entry.truth.static
        for strategy in plan.strategies
        for seed in plan.seeds
        for budget in plan.budgets
    ]


def run_trial(trial: Trial) -> Row:
    loaded = _load(trial.entry.source, trial.entry.name)
    start = time.perf_counter()
    report = analyse(loaded, trial.settings).report
    seconds = time.perf_counter() - start
    return Row(
        entry=trial.entry.name,
        strategy=report.config.strategy,
        seed=report.config.seed,
        budget=report.config.budget,
        score=score(report.to_dict(), trial.entry.truth),
        wall_seconds=seconds,
    )


@lru_cache(maxsize=4)
def _load(source: str, name: str) -> LoadedModel:
    return load_text(source, name)

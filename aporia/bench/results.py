"""What `aporia bench run` measures and stores: the plan, one row for each campaign, and their summary."""

from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Literal

from pydantic import Field

from aporia.bench.metrics import Score
from aporia.bench.stored import Stored

VOLUMES = ("trusted", "proved", "suspicious", "unknown", "excluded")


class Plan(Stored):
    corpus: str  # a fingerprint of the entries
    strategies: tuple[str, ...]
    budgets: tuple[int, ...]
    seeds: tuple[int, ...]
    prove: bool = True
    ablate: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        budgets, seeds = (_abridged(numbers) for numbers in (self.budgets, self.seeds))
        changes = [f"no-{what}" for what in (*self.ablate, *(["prove"] if not self.prove else []))]
        return "_".join([self.corpus, "-".join(self.strategies), f"b{budgets}", f"s{seeds}", *changes])


class Row(Stored):
    """One campaign."""

    entry: str
    strategy: str
    seed: int
    budget: int
    score: Score
    wall_seconds: float  # depends on the machine and its load: not comparable
    replayed: bool | None = None  # whether its archive replays to the same result; None if it has none


class Summary(Stored):
    """Sweeps, controls, false proofs and work are counted over the ladder. The rest is taken at its top budget."""

    sweeps: int
    detected: int
    localised: int
    controls: int
    controls_clean: int
    false_proofs: int
    overlap: float | None
    false_trust: float | None
    worst_false_trust: float | None
    false_positive: float | None
    boundary_hits: float | None
    boundary_error: float | None
    controls_trusted: float | None
    volume: dict[str, float]
    findings: int
    minimised: int
    verified: int
    minimising_executions: float | None
    archives: int
    replayed: int
    evaluations: int
    instruction_steps: int
    wall_seconds: float


class Results(Stored):
    format: Literal["aporia.bench/1"] = Field(alias="schema")
    plan: Plan
    static: tuple[str, ...]  # refused before running, so never swept or counted as detected
    summaries: dict[str, Summary]  # by strategy
    campaigns: tuple[Row, ...]


def collect(plan: Plan, static: Iterable[str], rows: Sequence[Row]) -> Results:
    summaries = {name: summarise(group) for name, group in group_by("strategy", rows).items()}
    return Results(schema="aporia.bench/1", plan=plan, static=tuple(static), summaries=summaries, campaigns=tuple(rows))


def group_by(field: Literal["entry", "strategy"], rows: Iterable[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(getattr(row, field), []).append(row)
    return groups


def summarise(rows: Sequence[Row]) -> Summary:
    def sweeps(chosen: Iterable[Row]) -> int:
        return len({(row.entry, row.strategy, row.seed) for row in chosen})

    top_budget = max(row.budget for row in rows)
    top = [row.score for row in rows if row.budget == top_budget]
    minimised = [executions for score in top for executions in score.minimised_executions]
    return Summary(
        sweeps=sweeps(row for row in rows if row.score.detected is not None),
        detected=sweeps(row for row in rows if row.score.detected),
        localised=sweeps(row for row in rows if row.score.localised),
        controls=sum(row.score.clean is not None for row in rows),
        controls_clean=sum(bool(row.score.clean) for row in rows),
        false_proofs=sum(bool(row.score.false_proof) for row in rows),
        overlap=_mean(score.overlap for score in top),
        false_trust=_mean(score.false_trust for score in top),
        worst_false_trust=max((score.false_trust for score in top if score.false_trust is not None), default=None),
        false_positive=_mean(score.false_positive for score in top),
        boundary_hits=_mean(hit for score in top for hit in score.boundary_hits),
        boundary_error=_mean(error for score in top for error in score.boundary_errors),
        controls_trusted=_mean(score.volume["trusted"] for score in top if score.clean is not None),
        volume={name: fmean(score.volume.get(name, 0) for score in top) for name in VOLUMES},
        findings=sum(score.findings for score in top),
        minimised=len(minimised),
        verified=sum(score.verified for score in top),
        minimising_executions=_mean(minimised),
        archives=sum(row.replayed is not None for row in rows),
        replayed=sum(bool(row.replayed) for row in rows),
        evaluations=sum(row.score.evaluations for row in rows),
        instruction_steps=sum(row.score.instruction_steps for row in rows),
        wall_seconds=sum(row.wall_seconds for row in rows),
    )


def claim_name(out: Path, plan: Plan) -> Path:
    """A new folder for the run's archives. Its results go beside it, under the same name with `.json`."""
    out.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        folder = out / f"{plan.name}{f'_{number}' if number > 1 else ''}"
        try:
            if not folder.with_suffix(".json").exists():
                folder.mkdir()
                break
        except FileExistsError:
            continue
    return folder


def _mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def _abridged(numbers: Sequence[int]) -> str:
    """Keeps a file name short, however long the list."""
    return "-".join(map(str, numbers)) if len(numbers) <= 6 else f"{numbers[0]}to{numbers[-1]}x{len(numbers)}"

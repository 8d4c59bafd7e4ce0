"""Compares a run with an earlier one, over the campaigns that both hold."""

from collections.abc import Iterable, Iterator, Sequence

from aporia.bench.results import Results, Row, group_by, summarise
from aporia.bench.stored import BenchError
from aporia.bench.sweep import BenchRun

# A summary field: 1 if more is better and -1 if less is, and how much worse it may get. Means get some room, as
# another processor's library functions send a search another way; a count may not get worse at all.
_WATCHED = {
    "detected": (1, 0.0),
    "localised": (1, 0.0),
    "controls_clean": (1, 0.0),
    "false_proofs": (-1, 0.0),
    "overlap": (1, 0.01),
    "false_trust": (-1, 0.002),
    "false_positive": (-1, 0.01),
    "boundary_hits": (1, 0.02),
    "controls_trusted": (1, 0.01),
}


def shared_rows(baseline: Results, planned: Iterable[BenchRun]) -> list[Row]:
    keys = {
        (trial.entry.name, trial.settings.strategy, trial.settings.seed, trial.settings.budget) for trial in planned
    }
    if not (rows := [row for row in baseline.campaigns if _key(row) in keys]):
        raise BenchError(f"the baseline shares no campaign with this run; its plan is {baseline.plan.name}")
    return rows


def regressions(baseline: Iterable[Row], current: Iterable[Row]) -> Iterator[str]:
    earlier = {_key(row): row for row in baseline}
    for strategy, rows in group_by("strategy", (row for row in current if _key(row) in earlier)).items():
        for field, change in _worse([earlier[_key(row)] for row in rows], rows).items():
            entries = group_by("entry", rows).items()
            causes = [name for name, own in entries if field in _worse([earlier[_key(row)] for row in own], own)]
            yield f"{strategy}: {field.replace('_', ' ')} went {change} ({', '.join(causes)})"


def _worse(before: Sequence[Row], after: Sequence[Row]) -> dict[str, str]:
    old, new = summarise(before).model_dump(), summarise(after).model_dump()
    return {
        field: f"from {old[field]:.4g} to {new[field]:.4g}"
        for field, (sign, allowance) in _WATCHED.items()
        if None not in (old[field], new[field]) and sign * (old[field] - new[field]) > allowance
    }


def _key(row: Row) -> tuple[str, str, int, int]:
    return row.entry, row.strategy, row.seed, row.budget

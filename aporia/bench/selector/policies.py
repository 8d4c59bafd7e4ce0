"""What a way of choosing engines loses against always choosing the fastest."""

from collections.abc import Sequence

import numpy as np

from aporia.bench.selector.scoring import TIE_RATIO
from aporia.bench.selector.timings import Row
from aporia.records import record

_WORST_LISTED = 10


@record
class Miss:
    row: str
    chosen: str
    best: str
    ratio: float


@record
class Regret:
    """A row's ratio is the chosen engine's time over the fastest engine's."""

    mean_ratio: float
    p99_ratio: float
    worst_ratio: float
    misses: int  # rows where the choice was not the fastest, nor tied with it
    worst_misses: tuple[Miss, ...]


def fastest(row: Row) -> str:
    return min(row.seconds, key=row.seconds.__getitem__)


def regret_of(rows: Sequence[Row], choices: Sequence[str]) -> Regret:
    """Where the chosen engine failed, batch takes its place, as it does under `auto`."""
    outcomes = [
        Miss(row.label, choice, fastest(row), row.seconds.get(choice, row.seconds["batch"]) / min(row.seconds.values()))
        for row, choice in zip(rows, choices, strict=True)
    ]
    ratios = [outcome.ratio for outcome in outcomes]
    misses = sorted((outcome for outcome in outcomes if outcome.ratio > TIE_RATIO), key=lambda miss: -miss.ratio)
    return Regret(
        float(np.mean(ratios)),
        float(np.quantile(ratios, 0.99)),
        max(ratios),
        len(misses),
        tuple(misses[:_WORST_LISTED]),
    )

"""Fits each engine's time as a sum of priced work, and measures the choices on models that were left out."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from aporia.bench.selector.policies import regret_of
from aporia.bench.selector.scoring import FOLDS, ScoredRow, score_rows
from aporia.bench.selector.timings import Timings
from aporia.bench.stored import BenchError
from aporia.execute.selector.prediction import ENGINES, Prices, Selector, rank_engines
from aporia.execute.selector.workload import FEATURES

# Against columns of unit length: enough to share a price between features that move together, and no more.
_RIDGE = 1e-3


def train(pair: dict[str, Timings]) -> tuple[Selector, dict[str, Any]]:
    """The selector, fitted on every row, and its report."""
    prices, report = {}, {}
    for profile, timings in pair.items():
        rows = score_rows(pair, profile)
        prices[profile] = fit(rows)
        report[profile] = {
            "machine": timings.machine,
            "models": len({scored.row.model for scored in rows}),
            "rows": len(rows),
            "rows_unusable": len(timings.rows) - len(rows),
            "scores": {
                name: statistics.fmean(getattr(scored, name) for scored in rows)
                for name in ("quality", "agreement", "coverage", "recency", "weight")
            },
            "held_out": asdict(regret_of([scored.row for scored in rows], held_out_choices(rows))),
        }
    return Selector(prices), {"format": "aporia-selector-report/1", "profiles": report}


def fit(rows: Sequence[ScoredRow], features: Sequence[str] = tuple(FEATURES)) -> Prices:
    """Ridge regression on the relative error, with no negative price, so that it extrapolates safely."""
    try:
        from sklearn.linear_model import Ridge
    except ImportError:
        raise BenchError("training needs scikit-learn; install Aporia with the extra `train`") from None

    prices = {}
    for engine in ENGINES:
        if not (timed := [scored for scored in rows if engine in scored.row.seconds and scored.weight > 0]):
            continue
        work = np.array([[scored.row.features[name] for name in features] for scored in timed])
        work /= np.array([[scored.tied_seconds[engine]] for scored in timed])
        weights = np.array([scored.weight for scored in timed])
        lengths = np.sqrt(weights @ work**2)
        lengths[lengths == 0] = 1
        ridge = Ridge(_RIDGE, fit_intercept=False, positive=True, tol=1e-8)
        ridge.fit(work / lengths, np.ones(len(timed)), sample_weight=weights)
        prices[engine] = {
            name: float(f"{price:.4g}") for name, price in zip(features, ridge.coef_ / lengths, strict=True)
        }
    return prices


def folds(rows: Sequence[ScoredRow]) -> Iterator[tuple[list[ScoredRow], list[int]]]:
    """The rows to fit on, and the positions of the others. All rows of one model stay on one side."""
    models = sorted({scored.row.model for scored in rows})
    for fold in range(FOLDS):
        left_out = set(models[fold::FOLDS])
        yield (
            [scored for scored in rows if scored.row.model not in left_out],
            [position for position, scored in enumerate(rows) if scored.row.model in left_out],
        )


def held_out_choices(rows: Sequence[ScoredRow], features: Sequence[str] = tuple(FEATURES)) -> list[str]:
    """For each row, the choice of a selector that never saw its model."""
    choices = [""] * len(rows)
    for kept, positions in folds(rows):
        prices = fit(kept, features)
        for position in positions:
            choices[position] = next(iter(rank_engines(prices, rows[position].row.features)), "batch")
    return choices

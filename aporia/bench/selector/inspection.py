"""Which features the selector leans on, and how it stands against other ways to choose."""

from collections.abc import Mapping, Sequence

import numpy as np

from aporia.bench.selector.policies import Regret, fastest, regret_of
from aporia.bench.selector.scoring import ScoredRow
from aporia.bench.selector.training import fit, folds, held_out_choices
from aporia.execute.executor import Floats
from aporia.execute.selector.prediction import ENGINES, Prices, Selector
from aporia.execute.selector.workload import FEATURES
from aporia.records import record

# A feature under this share of every engine's time tells nothing.
_INFORMATIVE_SHARE = 0.02
# A feature is stable if, on the engine where it matters most, its share varies between folds by under this part.
_STABLE_VARIATION = 0.25


@record
class FeatureReport:
    name: str
    importance: dict[str, float]  # by engine: the mean share of the predicted time
    mean_ratio_without: float  # on models left out, when the feature is withheld
    stable: bool
    informative: bool


def inspect_features(rows: Sequence[ScoredRow]) -> list[FeatureReport]:
    prices = fit(rows)
    shares = _shares(prices, rows)
    by_fold = np.array([_shares(prices | fit(kept), rows) for kept, _ in folds(rows)])
    steady = by_fold.std(axis=0) <= _STABLE_VARIATION * np.maximum(shares, _INFORMATIVE_SHARE)
    reports = []
    for column, name in enumerate(FEATURES):
        choices = held_out_choices(rows, [other for other in FEATURES if other != name])
        reports.append(
            FeatureReport(
                name,
                importance=dict(zip(prices, shares[:, column].tolist(), strict=True)),
                mean_ratio_without=regret_of([scored.row for scored in rows], choices).mean_ratio,
                stable=bool(steady[shares[:, column].argmax(), column]),
                informative=bool(shares[:, column].max() >= _INFORMATIVE_SHARE),
            )
        )
    return sorted(reports, key=lambda report: -max(report.importance.values()))


def compare_policies(scored: Sequence[ScoredRow], profile: str, artifacts: Mapping[str, Selector]) -> dict[str, Regret]:
    rows = [each.row for each in scored]
    choices = {
        "best choice": [fastest(row) for row in rows],
        **{name: [selector.rank(profile, row.features)[0] for row in rows] for name, selector in artifacts.items()},
        "native if it loops": ["native" if row.features["loop_exits"] else "batch" for row in rows],
        **{f"always {engine}": [engine] * len(rows) for engine in ENGINES},
    }
    return {name: regret_of(rows, chosen) for name, chosen in choices.items()}


def _shares(prices: Prices, rows: Sequence[ScoredRow]) -> Floats:
    """[engine, feature]"""
    work = np.array([[scored.row.features[name] for name in FEATURES] for scored in rows])
    costs = np.array([[row[name] for name in FEATURES] for row in prices.values()])[:, None] * work
    shares: Floats = (costs / costs.sum(axis=2, keepdims=True)).mean(axis=1)
    return shares

"""How far each timed row can be trusted, which is its weight in training."""

import math
import statistics

from aporia.bench.selector.timings import Row, Timings, newest
from aporia.bench.stored import BenchError
from aporia.execute.selector.prediction import ENGINES
from aporia.records import record

# Times this close are the same time, as far as a benchmark can tell.
TIE_RATIO = 1.05
# Noise, drift or disagreement of this share halves a row's weight.
_HALVING_SHARE = 0.25
_HALF_LIFE_DAYS = 90
# Where the engines' results differ, they may not have done the same work.
_WEIGHT_IF_RESULTS_DIFFER = 0.25
# Training leaves out a fifth of the models at a time.
FOLDS = 5


@record
class ScoredRow:
    row: Row
    quality: float  # little noise within the row, and little drift of the machine
    agreement: float  # of the engines' results, and of the two files on the engines that use no threads
    coverage: float  # the share of the engines that were timed
    recency: float

    @property
    def weight(self) -> float:
        return self.quality * self.agreement * self.coverage * self.recency

    @property
    def tied_seconds(self) -> dict[str, float]:
        """The engines that nearly tie for first place share one time, so that noise teaches no preference."""
        seconds = self.row.seconds
        tied = [name for name, time in seconds.items() if time <= TIE_RATIO * min(seconds.values())]
        return seconds | dict.fromkeys(tied, statistics.geometric_mean(seconds[name] for name in tied))


def score_rows(pair: dict[str, Timings], profile: str) -> list[ScoredRow]:
    """The rows that can be learnt from: those where batch, the engine that is always there, was timed."""
    rows = [row for row in pair[profile].rows if row.features and "batch" in row.seconds]
    if (models := len({row.model for row in rows})) < FOLDS:
        raise BenchError(
            f"the {profile} file times {models} models, and training needs {FOLDS}; "
            "`aporia bench selector errors` shows what failed"
        )
    twins = {row.key: row for name, timings in pair.items() if name != profile for row in timings.rows}
    usual, latest = statistics.median(row.yardstick_seconds for row in rows), newest(pair)
    return [
        ScoredRow(
            row,
            quality=_falling(max(row.engines[name].noise for name in row.seconds))
            * _falling(math.log(row.yardstick_seconds / usual)),
            agreement=_agreement(row, twins[row.key]),
            coverage=len(row.seconds) / len(ENGINES),
            recency=0.5 ** ((latest - row.measured_at).days / _HALF_LIFE_DAYS),
        )
        for row in rows
    ]


def _agreement(row: Row, twin: Row) -> float:
    shared = (row.seconds.keys() & twin.seconds.keys()) - {"native"}
    gap = max((abs(math.log(row.seconds[name] / twin.seconds[name])) for name in shared), default=_HALVING_SHARE)
    return _falling(gap) * (1.0 if row.results_agree else _WEIGHT_IF_RESULTS_DIFFER)


def _falling(share: float) -> float:
    return 1 / (1 + (share / _HALVING_SHARE) ** 2)

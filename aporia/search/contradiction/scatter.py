"""Finds out which causes have no smooth edge, so that the cells beside them need many more quiet samples."""

import math

import numpy as np

from aporia.evidence.observations import Point, Status
from aporia.search import tuning
from aporia.search.state import Search
from aporia.search.tasks import Task


class ScatterTests:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._retested: set[int] = set()
        self._checked_spread = 0
        self._spot_checks = list(tuning.SPOT_CHECKS)
        self._spots: list[int] = []

    def next_task(self) -> Task | None:
        if self._search.ledger.budget < tuning.SCATTER_BUDGET:
            return None
        return self._next_retest() or self._next_spot_check()

    def _next_retest(self) -> Task | None:
        search = self._search
        if len(search.spread) < tuning.REPLAN_GROWTH * self._checked_spread:
            return None
        failed = search.observations.table.failed[search.spread]
        for cause in np.flatnonzero(failed.any(axis=0)).tolist():
            if cause not in self._retested:
                self._retested.add(cause)
                return self._retest(cause, [search.spread[row] for row in np.flatnonzero(failed[:, cause])])
        self._checked_spread = len(search.spread)
        return None

    def _retest(self, cause: int, witnesses: list[int]) -> Task:
        """A witness that was drawn at random lies well inside its region, unless that region is dust."""
        search, count = self._search, tuning.RETESTS * min(self._search.width, 2)
        points, share = search.observations.points, 10 ** (-tuning.RETEST_DIGITS * search.digits)
        ids = yield [search.draw.near(points[witnesses[turn % len(witnesses)]], share) for turn in range(count)]
        passed = sum(search.observations.status[retest] is Status.QUIET for retest in ids)
        if passed * tuning.RETESTS >= tuning.PASSING_RETESTS * count:
            search.scattered.add(cause)
            mark_scattered(search)
        return float(count)

    def _next_spot_check(self) -> Task | None:
        search = self._search
        if not self._spot_checks or search.round < self._next_due() * search.rounds:
            return None
        self._spot_checks.pop(0)
        mark_scattered(search)
        causes = set(np.flatnonzero(search.observations.witness_counts).tolist()) - search.scattered
        unscattered = [search.judges.causes.all[cause] for cause in causes]
        cells = [cell for cell in search.atlas.cells() if cell.may_hide(unscattered)]
        cells = [cell for cell in cells if cell.volume and not cell.threatened]
        if not causes or not cells:
            return None
        # The small cells are those beside the failures.
        weights = [math.sqrt(cell.volume) for cell in cells]
        count = round(tuning.SPOT_CHECK_SHARE * search.ledger.budget)
        chosen = search.random.choices(cells, weights, k=min(count, 2 * len(cells)))
        return self._spot_check([search.draw.within(cell.lo, cell.hi) for cell in chosen])

    def _next_due(self) -> float:
        search, is_first = self._search, len(self._spot_checks) == len(tuning.SPOT_CHECKS)
        inaccurate = search.observations.witness_counts[search.judges.causes.columns["inaccurate"]]
        is_sooner = is_first and search.is_confined and inaccurate.any()
        return tuning.FRAYED_SPOT_CHECK if is_sooner else self._spot_checks[0]

    def _spot_check(self, points: list[Point]) -> Task:
        """Catches an edge that is smooth from close by but rough from afar, like the basins of Newton's method."""
        search = self._search
        self._spots += yield points
        surprises = search.observations.table.failed[self._spots].sum(axis=0)
        enough = max(tuning.SURPRISES, tuning.SURPRISE_SHARE * len(self._spots))
        search.scattered.update(np.flatnonzero(surprises >= enough).tolist())
        mark_scattered(search)
        return len(points) / 2


def mark_scattered(search: Search) -> None:
    """Mark the cells in and beside the scattered causes, which may have turned up in new places."""
    for cause in sorted(search.scattered):
        search.atlas.scatter(cause, search.judges.causes.all[cause])

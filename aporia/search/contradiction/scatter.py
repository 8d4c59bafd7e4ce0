"""Finds out which causes have no smooth edge, so that the cells beside them need many more quiet samples."""

import math

import numpy as np

from aporia.atlas.tree import Proof
from aporia.evidence.observations import Point, Status
from aporia.search.tasks import Search, Task

SMALLEST_BUDGET = 200
# Witnesses that are run again a hair away, and how many of those must pass for a cause to count as scattered.
RETESTS, PASSING_RETESTS = 6, 2
# It counts too when it fails at this many, and this share, of the random points tried in quiet cells.
SURPRISES, SURPRISE_SHARE = 3, 0.015
# Shares of the rounds after which quiet cells are tried, and the share of the budget that each try takes.
SPOT_CHECKS, SPOT_CHECK_SHARE = (0.3, 0.45, 0.6, 0.75), 0.01


class ScatterTests:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._retested: set[int] = set()
        self._checked_spread = 0
        self._spot_checks = list(SPOT_CHECKS)
        self._spots: list[int] = []

    def next_task(self) -> Task | None:
        if self._search.ledger.budget < SMALLEST_BUDGET:
            return None
        return self._next_retest() or self._next_spot_check()

    def _next_retest(self) -> Task | None:
        search = self._search
        if len(search.spread) < 1.5 * self._checked_spread:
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
        search, count = self._search, RETESTS * min(self._search.width, 2)
        points, hair = search.observations.points, 1e-4 if search.observer.model.precision == "f32" else 1e-7
        ids = yield [search.nudged(points[witnesses[turn % len(witnesses)]], hair) for turn in range(count)]
        if sum(search.observations.status[twin] is Status.QUIET for twin in ids) * RETESTS >= PASSING_RETESTS * count:
            search.scattered.add(cause)
            mark_scattered(search)
        return float(count)

    def _next_spot_check(self) -> Task | None:
        search = self._search
        if not self._spot_checks or search.round < self._spot_checks[0] * search.rounds:
            return None
        self._spot_checks.pop(0)
        mark_scattered(search)
        causes = set(np.flatnonzero(search.observations.witness_counts).tolist()) - search.scattered
        is_provable = all(search.observer.causes.all[cause].provable for cause in causes)
        settled = (Proof.EXCLUDED, Proof.HOLDS) if is_provable else (Proof.EXCLUDED,)
        cells = [
            cell
            for cell in search.atlas.cells()
            if cell.volume and not (cell.witnesses or cell.threatened or cell.proof in settled)
        ]
        if not causes or not cells:
            return None
        # The small cells are those beside the failures.
        weights, count = [math.sqrt(cell.volume) for cell in cells], round(SPOT_CHECK_SHARE * search.ledger.budget)
        chosen = search.random.choices(cells, weights, k=min(count, 2 * len(cells)))
        return self._spot_check([search.point_in(cell.lo, cell.hi) for cell in chosen])

    def _spot_check(self, points: list[Point]) -> Task:
        """Catches an edge that is smooth from close by but rough from afar, like the basins of Newton's method."""
        search = self._search
        self._spots += yield points
        surprises = search.observations.table.failed[self._spots].sum(axis=0)
        search.scattered.update(np.flatnonzero(surprises >= max(SURPRISES, SURPRISE_SHARE * len(self._spots))).tolist())
        mark_scattered(search)
        return len(points) / 2


def mark_scattered(search: Search) -> None:
    """Mark the cells in and beside the scattered causes, which may have turned up in new places."""
    for cause in sorted(search.scattered):
        search.atlas.scatter(cause, search.observer.causes.all[cause].provable)

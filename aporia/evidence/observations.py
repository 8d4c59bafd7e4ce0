"""Every point that has been judged, under its observation id."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from enum import IntEnum
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aporia.evidence.space import Space
from aporia.execute.arrays import filled
from aporia.execute.executor import Bools, Floats, Ints

Point = tuple[float, ...]


class Status(IntEnum):
    QUIET = 0
    FAILED = 1
    UNJUDGED = 2  # nothing failed, but some question about it has no answer, or was passed by luck
    EXCLUDED = 3


# By whether a point is excluded, has failed, and is unjudged. The first that is true decides.
_STATUSES = {
    state: (Status.EXCLUDED, Status.FAILED, Status.UNJUDGED, Status.QUIET)[(*state, True).index(True)]
    for state in product((False, True), repeat=3)
}


@dataclass
class Judged:
    """Judgements on a batch of points. The channels fill it in; the first index is the point."""

    points: Floats
    results: Floats
    estimates: Floats  # of each result's rounding error
    exact: Floats  # of each result, where the exact reference was asked and could tell; else NaN
    partners: Floats  # [point, relation]: its input's value at the companion that the point was judged against
    steps: Ints
    margins: Floats
    failed: Bools  # [point, cause]
    held: Bools  # [point, cause]: a rule or check was tested, and held
    provisional: Bools  # [point, cause]: it passed narrowly or by inference, which counts until the cause has a witness
    excluded: Bools
    unjudged: Bools
    errors: dict[int, str] = field(default_factory=dict)  # by row: what outside code raised
    leads: list[Point] = field(default_factory=list)  # companions that failed where their points did not

    @classmethod
    def blank(cls, points: Floats, shape: "ColumnCounts") -> "Judged":
        count, results = len(points), shape.results
        values, estimates, exact = filled((3, count, results), np.nan)
        partners, margins = filled((count, shape.relations), np.nan), filled((count, shape.margins), np.nan)
        flags = *np.zeros((3, count, shape.causes), bool), *np.zeros((2, count), bool)
        return cls(points, values, estimates, exact, partners, np.zeros(count, np.int64), margins, *flags)


_COLUMNS = [each.name for each in fields(Judged) if each.name not in ("errors", "leads", "exact")]
_MOST_RESERVED = 16_384  # rows


class ColumnCounts(NamedTuple):
    """How many of each there are."""

    results: int
    rules: int
    relations: int
    margins: int
    causes: int


class Closest:
    """For each rule and then each relation: where it came nearest to failing, or failed worst."""

    def __init__(self, count: int) -> None:
        self.observation = np.full(count, -1)
        self.slack, self.left, self.right = np.full((3, count), np.inf)

    def take(self, sides: Floats, first: int) -> None:
        """`sides` is [slack or left or right, point, rule], for the observations from `first` on."""
        if not np.count_nonzero(sides[0] < self.slack):
            return
        rows = sides[0].argmin(axis=0)
        slack, left, right = sides[:, rows, np.arange(len(rows))]
        nearer = slack < self.slack
        self.observation[nearer] = first + rows[nearer]
        self.slack[nearer], self.left[nearer], self.right[nearer] = slack[nearer], left[nearer], right[nearer]


class Observations:
    """The rows of all batches. `table` has spare room at its end, so index it by id.

    Few points get an exact run, so `table.exact` stays empty, and `exact` has the rows of those that did.
    """

    def __init__(self, space: Space, shape: ColumnCounts, expected: int = 0) -> None:
        """Room is reserved for the `expected` number. It takes no memory until it is used."""
        self.table = Judged.blank(np.empty((0, len(space.axes))), shape)
        for name in _COLUMNS:
            column = getattr(self.table, name)
            setattr(self.table, name, np.empty((min(expected, _MOST_RESERVED), *column.shape[1:]), column.dtype))
        self.closest = Closest(shape.rules + shape.relations)
        self._space, self._positions, self._positioned = space, np.empty((0, len(space.axes))), 0
        # The search looks at single points all the time, which is quicker in lists.
        self.points: list[Point] = []
        self.status: list[Status] = []
        self.ids: dict[Point, int] = {}
        self._is_passing = np.empty(0, bool)
        # Each observation's row of the exact values. The first row is for all that have none.
        self._exact_rows, self._exact, self._exact_count = np.empty(0, np.intp), filled((1, shape.results), np.nan), 1
        self.witness_counts = np.zeros(shape.causes, np.int64)
        self.late_witnesses: list[int] = []  # those whose failure came to light after they were first judged

    def __len__(self) -> int:
        return len(self.points)

    def append(self, points: list[Point], batch: Judged, sides: Floats) -> None:
        start, end = len(self), len(self) + len(points)
        self.closest.take(sides, start)
        for name in _COLUMNS:
            if end > len(column := getattr(self.table, name)):
                setattr(self.table, name, _extended(column, start, getattr(batch, name)))
            else:
                column[start:end] = getattr(batch, name)
        self._keep_exact(start, batch.exact)
        self.table.errors.update({start + row: error for row, error in batch.errors.items()})
        self.table.leads += batch.leads
        self.points += points
        self.ids.update(zip(points, range(start, end), strict=True))
        had_none, has_failed = self.witness_counts == 0, np.logical_or.reduce(batch.failed, axis=1)
        self.witness_counts += np.add.reduce(batch.failed, axis=0)
        self._is_passing = _extended(self._is_passing, start, ~(has_failed | batch.excluded))
        states = zip(batch.excluded.tolist(), has_failed.tolist(), batch.unjudged.tolist(), strict=True)
        self.status += map(_STATUSES.__getitem__, states)
        if np.count_nonzero(has_some := self.witness_counts > 0):
            since = 0 if np.count_nonzero(has_some & had_none) else start
            for row in (self.table.provisional[since:end] & has_some).nonzero()[0].tolist():
                self.doubt(since + row)

    def _keep_exact(self, start: int, values: Floats) -> None:
        rows, is_known = np.zeros(len(values), np.intp), values == values
        if np.count_nonzero(is_known):
            known = np.flatnonzero(is_known.any(axis=1))
            rows[known] = self._exact_count + np.arange(len(known))
            self._exact = _extended(self._exact, self._exact_count, values[known])
            self._exact_count += len(known)
        self._exact_rows = _extended(self._exact_rows, start, rows)

    def exact(self, ids: Sequence[int] | Ints, results: Sequence[int]) -> Floats:
        """[observation, result]; NaN where the exact reference was not asked or could not tell."""
        return self._exact[self._exact_rows[np.asarray(ids, np.intp)][:, None], np.asarray(results, np.intp)]

    def record_failure(self, observation: int, cause: int) -> None:
        if self.status[observation] is not Status.FAILED:
            self.late_witnesses.append(observation)
        if not self.table.failed[observation, cause]:
            self.witness_counts[cause] += 1
        self.table.failed[observation, cause] = True
        self.status[observation], self._is_passing[observation] = Status.FAILED, False

    def doubt(self, observation: int) -> None:
        if self.status[observation] is Status.QUIET:
            self.table.unjudged[observation] = True
            self.status[observation] = Status.UNJUDGED

    def witnesses(self, cause: int) -> Ints:
        return np.flatnonzero(self.table.failed[: len(self), cause])

    def times_held(self, cause: int) -> int:
        return int(self.table.held[: len(self), cause].sum())

    def widest_cause(self, witness: int) -> int:
        """Of the ways in which it fails, the most widespread: that one's edge is the region's."""
        return int((self.table.failed[witness] * self.witness_counts).argmax())

    def positions(self, ids: list[int]) -> Floats:
        """Where observations lie, from 0 to 1 along each axis."""
        if self._positioned < len(self):
            fresh = self._space.positions(self.table.points[self._positioned : len(self)])
            self._positions, self._positioned = _extended(self._positions, self._positioned, fresh), len(self)
        return self._positions.take(ids, axis=0)

    def passing(self) -> Bools:
        """For each observation: it was admitted, and nothing failed."""
        return self._is_passing[: len(self)].copy()


def _extended(column: NDArray[Any], start: int, rows: NDArray[Any]) -> NDArray[Any]:
    if (end := start + len(rows)) > len(column):
        column, kept = np.empty((max(2 * end, 1024), *column.shape[1:]), column.dtype), column[:start]
        column[:start] = kept
    column[start:end] = rows
    return column

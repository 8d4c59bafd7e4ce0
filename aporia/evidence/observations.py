"""Every point that has been judged, under its observation id."""

from collections.abc import Sequence
from dataclasses import fields
from enum import IntEnum
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aporia.evidence.space import Space
from aporia.execute.arrays import filled
from aporia.execute.executor import Bools, Floats, Ints
from aporia.records import record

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


@record(frozen=False)
class Table:
    """What is kept in full of each judgement. The first index is the point."""

    points: Floats
    results: Floats
    partners: Floats  # [point, relation]: its input's value at the companion that the point was judged against
    steps: Ints
    margins: Floats
    failed: Bools  # [point, cause]
    excluded: Bools
    unjudged: Bools
    errors: dict[int, str]  # by row: what outside code raised
    leads: list[Point]  # companions that failed where their points did not


@record(frozen=False)
class Judged(Table):
    """Judgements on a batch of points. The channels fill it in."""

    estimates: Floats  # of each result's rounding error
    exact: Floats  # of each result, where the exact reference was asked and could tell; else NaN
    held: Bools  # [point, cause]: a rule or check was tested, and held
    provisional: Bools  # [point, cause]: it passed narrowly or by inference, which counts until the cause has a witness

    @classmethod
    def blank(cls, points: Floats, results: Floats, steps: Ints, estimates: Floats, shape: "ColumnCounts") -> "Judged":
        count = len(points)
        return cls(
            points,
            results,
            partners=filled((count, shape.relations), np.nan),
            steps=steps,
            margins=filled((count, shape.margins), np.nan),
            failed=np.zeros((count, shape.causes), bool),
            excluded=np.zeros(count, bool),
            unjudged=np.zeros(count, bool),
            errors={},
            leads=[],
            estimates=estimates,
            exact=filled((count, shape.results), np.nan),
            held=np.zeros((count, shape.causes), bool),
            provisional=np.zeros((count, shape.causes), bool),
        )


_COLUMNS = [each.name for each in fields(Table) if each.name not in ("errors", "leads")]
_MOST_RESERVED = 16_384  # rows
# An estimate is kept without these last bits of its 64, so to within a sixteenth.
_DROPPED_BITS = np.uint64(48)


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

    A simulation has thousands of results and causes, so the rest of a judgement is kept in less room: flags as bits,
    estimates in two bytes, and exact values only for the few points that have any.
    """

    def __init__(self, space: Space, shape: ColumnCounts, expected: int = 0) -> None:
        """Room is reserved for the `expected` number. It takes no memory until it is used."""
        rows = min(expected, _MOST_RESERVED)
        self.table = Table(
            points=np.empty((rows, len(space.axes))),
            results=np.empty((rows, shape.results)),
            partners=np.empty((rows, shape.relations)),
            steps=np.empty(rows, np.int64),
            margins=np.empty((rows, shape.margins)),
            failed=np.empty((rows, shape.causes), bool),
            excluded=np.empty(rows, bool),
            unjudged=np.empty(rows, bool),
            errors={},
            leads=[],
        )
        self._estimates = np.empty((rows, shape.results), np.uint16)
        self._held = np.empty((rows, -(-shape.causes // 8)), np.uint8)
        self._provisional: dict[int, NDArray[np.uint8]] = {}  # by observation, until it is doubted
        self.closest = Closest(shape.rules + shape.relations)
        self._space, self._positions, self._positioned = space, np.empty((0, len(space.axes))), 0
        # The search looks at single points all the time, which is quicker in lists.
        self.points: list[Point] = []
        self.status: list[Status] = []
        self.ids: dict[Point, int] = {}
        self._is_passing = np.empty(0, bool)
        self._exact: dict[int, Floats] = {}  # by observation
        self.witness_counts = np.zeros(shape.causes, np.int64)
        self.late_witnesses: list[int] = []  # those whose failure came to light after they were first judged

    def __len__(self) -> int:
        return len(self.points)

    @property
    def has_witness(self) -> bool:
        return bool(np.count_nonzero(self.witness_counts))

    def append(self, points: list[Point], batch: Judged, sides: Floats) -> None:
        start = len(self.points)
        end = start + len(points)
        self.closest.take(sides, start)
        for name in _COLUMNS:
            if end > len(column := getattr(self.table, name)):
                setattr(self.table, name, _extended(column, start, getattr(batch, name)))
            elif column.size:
                column[start:end] = getattr(batch, name)
        self._estimates = _extended(self._estimates, start, batch.estimates.view(np.uint64) >> _DROPPED_BITS)
        self._held = _extended(self._held, start, np.packbits(batch.held, axis=1))
        if known := _rows_with(batch.exact == batch.exact):
            self._exact.update(zip([start + row for row in known], batch.exact.take(known, axis=0), strict=True))
        self.table.errors.update({start + row: error for row, error in batch.errors.items()})
        self.table.leads += batch.leads
        self.points += points
        self.ids.update(zip(points, range(start, end), strict=True))
        failing_causes, has_failed = np.count_nonzero(self.witness_counts), np.logical_or.reduce(batch.failed, axis=1)
        if np.count_nonzero(has_failed):
            self.witness_counts += np.add.reduce(batch.failed, axis=0)
        self._is_passing = _extended(self._is_passing, start, ~(has_failed | batch.excluded))
        states = zip(batch.excluded.tolist(), has_failed.tolist(), batch.unjudged.tolist(), strict=True)
        self.status += map(_STATUSES.__getitem__, states)
        fresh = {}
        if narrow := _rows_with(batch.provisional):
            bits = np.packbits(batch.provisional.take(narrow, axis=0), axis=1)
            fresh = dict(zip([start + row for row in narrow], bits, strict=True))
        self._provisional |= fresh
        self._review(list(self._provisional if np.count_nonzero(self.witness_counts) > failing_causes else fresh))

    def _review(self, provisional: list[int]) -> None:
        """Doubt those that passed only provisionally for a cause that has a witness."""
        if provisional:
            causes = np.array([self._provisional[observation] for observation in provisional])
            for row in _rows_with(causes & np.packbits(self.witness_counts > 0)):
                del self._provisional[provisional[row]]
                self.doubt(provisional[row])

    def exact(self, ids: Sequence[int] | Ints, results: Sequence[int]) -> Floats:
        """[observation, result]; NaN where the exact reference was not asked or could not tell."""
        values, columns = filled((len(ids), len(results)), np.nan), np.asarray(results, np.intp)
        for row, observation in enumerate(np.asarray(ids).tolist()):
            if observation in self._exact:
                values[row] = self._exact[observation][columns]
        return values

    def estimates(self, result: int) -> Floats:
        """Of that result's rounding error, at each observation."""
        return (self._estimates[: len(self), result].astype(np.uint64) << _DROPPED_BITS).view(np.float64)

    def held(self, causes: Sequence[int]) -> Bools:
        """[observation, cause]: the rule or check was tested, and held."""
        byte, bit = np.divmod(np.asarray(causes, np.intp), 8)
        return np.asarray(self._held[: len(self), byte] & (128 >> bit).astype(np.uint8) != 0)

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
        return int(np.count_nonzero(self.held([cause])))

    def widest_cause(self, witness: int) -> int:
        """Of the ways in which it fails, the most widespread: that one's edge is the region's."""
        return int((self.table.failed[witness] * self.witness_counts).argmax())

    def positions(self, ids: list[int] | Ints) -> Floats:
        """Where observations lie, from 0 to 1 along each axis."""
        if self._positioned < len(self):
            fresh = self._space.positions(self.table.points[self._positioned : len(self)])
            self._positions, self._positioned = _extended(self._positions, self._positioned, fresh), len(self)
        return self._positions.take(ids, axis=0)

    def passing(self) -> Bools:
        """For each observation: it was admitted, and nothing failed."""
        return self._is_passing[: len(self)].copy()


def _rows_with(flags: NDArray[Any]) -> list[int]:
    return np.flatnonzero(flags.any(axis=1)).tolist() if np.count_nonzero(flags) else []


def _extended(column: NDArray[Any], start: int, rows: NDArray[Any]) -> NDArray[Any]:
    if (end := start + len(rows)) > len(column):
        column, kept = np.empty((max(2 * end, 1024), *column.shape[1:]), column.dtype), column[:start]
        column[:start] = kept
    column[start:end] = rows
    return column

"""Every point that has been judged, under its observation id."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from aporia.execute.executor import Bools, Floats, Ints

Point = tuple[float, ...]


class Status(IntEnum):
    QUIET = 0
    FAILED = 1
    UNJUDGED = 2  # nothing failed, but some question about it has no answer, or was passed by luck
    EXCLUDED = 3


@dataclass
class Judged:
    """Judgements on a batch of points. The channels fill it in; the first index is the point."""

    points: Floats
    results: Floats
    estimates: Floats  # of each result's rounding error
    steps: Ints
    margins: Floats
    failed: Bools  # [point, cause]
    excluded: Bools
    unjudged: Bools


class Observations:
    """The rows of all batches. `table` has spare room at its end, so index it by id."""

    def __init__(self, inputs: int, results: int, margins: int, causes: int) -> None:
        def empty(*shape: int) -> Floats:
            return np.empty((0, *shape))

        flags = np.empty(0, bool)
        self.table = Judged(
            empty(inputs),
            empty(results),
            empty(results),
            np.empty(0, np.int64),
            empty(margins),
            np.empty((0, causes), bool),
            flags,
            flags,
        )
        # The search looks at single points all the time, which is quicker in lists.
        self.points: list[Point] = []
        self.status: list[Status] = []
        self.ids: dict[Point, int] = {}
        self.witness_counts = np.zeros(causes, np.int64)

    def __len__(self) -> int:
        return len(self.points)

    def append(self, points: list[Point], batch: Judged) -> None:
        start, end = len(self), len(self) + len(points)
        for name, rows in vars(batch).items():
            column = getattr(self.table, name)
            if end > len(column):
                grown = np.empty((max(2 * end, 1024), *column.shape[1:]), column.dtype)
                grown[:start] = column[:start]
                setattr(self.table, name, column := grown)
            column[start:end] = rows
        self.points += points
        self.ids.update(zip(points, range(start, end), strict=True))
        self.witness_counts += batch.failed.sum(axis=0)
        states = zip(batch.excluded.tolist(), batch.failed.sum(axis=1).tolist(), batch.unjudged.tolist(), strict=True)
        self.status += [
            Status.EXCLUDED if excluded else Status.FAILED if failed else Status.UNJUDGED if unjudged else Status.QUIET
            for excluded, failed, unjudged in states
        ]

    def accuse(self, observation: int, cause: int) -> None:
        """Record a failure that came to light after the point was first judged."""
        self.witness_counts[cause] += not self.table.failed[observation, cause]
        self.table.failed[observation, cause] = True
        self.status[observation] = Status.FAILED

    def doubt(self, observation: int) -> None:
        if self.status[observation] is Status.QUIET:
            self.table.unjudged[observation] = True
            self.status[observation] = Status.UNJUDGED

    def witnesses(self, cause: int) -> Ints:
        return np.flatnonzero(self.table.failed[: len(self), cause])

    def passing(self) -> Bools:
        """For each observation: it was admitted, and nothing failed."""
        return ~(self.table.failed[: len(self)].any(axis=1) | self.table.excluded[: len(self)])

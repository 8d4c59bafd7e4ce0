"""The sensitivity family: follows margins to where they reach zero.

A margin that has been seen with both signs has a zero, which is found down to neighbouring floats. One that has
not is descended from each valley of the spread samples. Budget left over goes on perturbing the lowest points,
which gets across the plateaus and noise that stop a descent.
"""

import heapq
import itertools
import math
from collections import Counter

import numpy as np

from aporia.atlas.tree import Proof
from aporia.evidence.margins import MarginKind
from aporia.execute.executor import Bools, Floats, Ints
from aporia.ir.formats import F64
from aporia.search import tuning
from aporia.search.descent import Descent
from aporia.search.lines import close_seam, find_zero, seam_between, staircase
from aporia.search.sensitivity.perturbation import Perturbation
from aporia.search.sensitivity.roots import RootVisits
from aporia.search.state import Search
from aporia.search.tasks import Task, moved

_ONLY_PERTURBED = (MarginKind.PASSES, MarginKind.SIZE)


class Sensitivity:
    name = "sensitivity"

    def __init__(self, search: Search) -> None:
        self._search = search
        self._margins = search.judges.margins
        self._columns = [
            column
            for column, margin in enumerate(self._margins)
            if margin.kind is not MarginKind.STEP and any(index in search.space.free for index in margin.inputs)
        ]
        self._perturbation = Perturbation(search, self._columns)
        self._steps = StepVisits(search)
        self._roots = RootVisits(search)
        self._queue: list[tuple[float, int, int, int, int | None]] = []  # rank, order, column, start, opposite
        self._order = itertools.count()
        self._tried: dict[int, set[int]] = {column: set() for column in self._columns}
        self._planned_at = 0
        self._neighbours: dict[tuple[int, tuple[int, ...]], Ints] = {}  # by the number of samples, and the inputs

    def next_task(self, lanes: int) -> Task | None:
        return self.next_descent(lanes) or (None if self._search.is_confined else self._perturbation.next_task(lanes))

    def next_descent(self, lanes: int) -> Task | None:
        """A task that follows a margin to its zero or its lowest point. Unlike perturbations, these run out."""
        search = self._search
        if len(search.spread) >= tuning.REPLAN_GROWTH * self._planned_at and search.spread:
            self._planned_at = len(search.spread)
            self._plan()
        if search.spread and (task := self._roots.next_task() or self._steps.next_task(lanes)):
            return task
        while self._queue:
            rank, _, column, start, opposite = heapq.heappop(self._queue)
            if search.is_in_known_region(start):
                continue
            if opposite is not None:
                return self._visit_zero(column, start, opposite, rank)
            if self._is_open(start, column):
                return self._descend(column, start, rank)
        return None

    def _plan(self) -> None:
        search, table = self._search, self._search.observations.table
        spread = np.array(list(dict.fromkeys(search.spread))[: tuning.VALLEY_SAMPLES])
        if len(spread) < 2:
            return
        is_choice = [axis.kind == "choice" and len(axis.values) ** 2 <= len(spread) for axis in search.space.axes]
        positions = search.observations.positions(spread) * np.where(is_choice, tuning.CHOICE_DISTANCE, 1)
        for column in self._columns:
            margin = self._margins[column]
            values = table.margins[spread, column]
            if margin.kind is not MarginKind.ASSUMPTION:
                values = np.where(table.excluded[spread], np.nan, values)
            if margin.kind in _ONLY_PERTURBED or not np.isfinite(values).any():
                continue
            key = len(spread), margin.inputs
            if key not in self._neighbours:
                self._neighbours[key] = _nearest(positions[:, margin.inputs])
            near = self._neighbours[key]
            is_witness = table.failed[spread][:, search.judges.causes_behind[column]].sum(axis=1) > 0
            if margin.kind.two_sided or margin.kind is MarginKind.DOMAIN:
                self._plan_zeros(column, spread, np.where(is_witness, np.nan, values), near)
            if margin.kind is not MarginKind.CANCELLATION:
                self._plan_descents(column, spread, values, is_witness, near)

    def _plan_zeros(self, column: int, spread: Ints, values: Floats, near: Ints) -> None:
        rows, places = np.nonzero(np.sign(values)[:, None] * np.sign(values[near]) < 0)
        pairs = [(int(spread[row]), int(spread[near[row, place]])) for row, place in zip(rows, places, strict=True)]
        if not pairs:
            pairs = self._opposites(column)
        self._search.random.shuffle(pairs)
        for first, second in pairs[: self._search.width]:
            # Zeros of a margin of one input are few, so the later ones are mostly the same again.
            if first not in self._tried[column]:
                self._enqueue(column, first, second)

    def _opposites(self, column: int) -> list[tuple[int, int]]:
        """A pair of opposite sign among all observations, landmarks included."""
        observations = self._search.observations
        values = np.where(observations.passing(), observations.table.margins[: len(observations), column], np.nan)
        above, below = np.flatnonzero((values > 0) & (values < np.inf)), np.flatnonzero(values < 0)
        if not len(above) or not len(below):
            return []
        return [(int(above[values[above].argmin()]), int(below[values[below].argmax()]))]

    def _plan_descents(self, column: int, spread: Ints, values: Floats, is_witness: Bools, near: Ints) -> None:
        kind = self._margins[column].kind
        heights = np.where(np.isnan(values), np.inf, np.abs(values) if kind.two_sided else values.clip(-F64.largest))
        around = heights[near.T]  # [neighbour, point], as NumPy reduces over the first axis far sooner
        is_valley = (heights <= around).all(axis=0) & (2 * (heights < around).sum(axis=0) >= len(around))
        is_valley &= ~is_witness & np.isfinite(heights) & ((heights > 0) | (kind is MarginKind.ROUNDING))
        if kind.two_sided:
            is_valley &= (np.sign(values) * np.sign(values)[near.T] >= 0).all(axis=0)
        valleys = [int(spread[row]) for row in sorted(np.flatnonzero(is_valley), key=lambda row: heights[row])]
        fresh = [start for start in valleys if start not in self._tried[column]]
        extra = 1 if kind is MarginKind.RULE else 0
        for start in fresh[: 2 * self._search.width + extra]:
            self._enqueue(column, start, None)
        # A corner or an earlier descent may have come lower than any even sample.
        is_open = (
            kind.fails_below_zero
            and not self._search.observations.witness_counts[self._search.judges.causes_behind[column]].any()
        )
        if is_open and (lowest := self._search.lowest(column)) is not None and lowest not in self._tried[column]:
            self._enqueue(column, lowest, None)

    def _enqueue(self, column: int, start: int, opposite: int | None) -> None:
        self._tried[column].add(start)
        # Every margin gets a first try before any gets many.
        rank = self._margins[column].kind / tuning.KINDS_PER_DOUBLING + math.log2(len(self._tried[column]))
        heapq.heappush(self._queue, (rank, next(self._order), column, start, opposite))

    def _is_open(self, observation: int, column: int) -> bool:
        """Whether following the margin from here could still show something new."""
        cell = self._search.atlas.cells_at(self._search.observations.points[observation])[0]
        is_ruled_out = cell.proof is Proof.HOLDS and self._margins[column].kind.is_provable
        return not is_ruled_out and not (cell.witnesses and cell.volume < tuning.MAPPED_VOLUME)

    def _descend(self, column: int, start: int, rank: float) -> Task:
        search = self._search
        descent = Descent(search, column, start, search.space.lo, search.space.hi)
        inputs = self._margins[column].inputs
        yield from descent.run(tuning.DESCENT_STEPS + 2 * (len(inputs) + search.width), tuning.DESCENT_PATIENCE)
        if descent.witness is None and descent.reached_zero:
            yield from self._look_around(descent.best, inputs)
        yield from self._perturbation.restart_around(column, descent)
        return tuning.DESCENT_GAIN / (1 + rank)

    def _visit_zero(self, column: int, first: int, second: int, rank: float) -> Task:
        search = self._search
        axes = search.random.sample(self._margins[column].inputs, len(self._margins[column].inputs))
        bracket = yield from find_zero(search, first, second, column, axes)
        if bracket and not search.failed(bracket.inner) and not search.failed(bracket.outer):
            yield from self._look_around(bracket.outer, [bracket.axis])
        return tuning.ZERO_GAIN / (1 + rank)

    def _look_around(self, observation: int, axes: tuple[int, ...] | list[int]) -> Task:
        """A formula may be fine at a zero and far from it, yet lose its digits a few decades away."""
        search, points = self._search, []
        centre = search.observations.points[observation]
        rungs = 1 + tuning.LADDER_RUNGS * search.width if search.ledger.budget >= tuning.SMALL_BUDGET else 0
        for rung in range(rungs):
            axis = search.space.axes[index := search.random.choice(axes)]
            decades = (
                -tuning.LADDER_TOP - (int(search.digits) - tuning.LADDER_TOP) * (rung + search.random.random()) / rungs
            )
            end = search.random.choice((axis.lo, axis.hi))
            points.append(moved(centre, index, axis.between(centre[index], end, 10**decades)))
        # The zero itself may be guarded or ruled out, and the floats beside it not.
        points += [moved(centre, axes[0], search.space.axes[axes[0]].step(centre[axes[0]], side)) for side in (-1, 1)]
        yield points + [search.draw.neighbour(centre) for _ in range(2 * search.width - 2)]
        return 0.0


def _nearest(positions: Floats) -> Ints:
    """For each point, its neighbours: about one on each side along each axis."""
    # The squared distance from a to b, less the square of a, which is the same for every b.
    distances = (-2 * positions) @ positions.T
    distances += (positions**2).sum(axis=1)
    rows = np.arange(len(positions))
    nearest = [rows]
    # For so few, this is several times quicker than a partition.
    for _ in range(min(2 * positions.shape[1] + 1, tuning.MOST_NEIGHBOURS, len(positions) - 1)):
        distances[rows, nearest[-1]] = np.inf
        nearest.append(distances.argmin(axis=1))
    return np.sort(nearest[1:], axis=0).T


class StepVisits:
    """Tries the floats beside many steps of each `floor`, `round` and `%`: an index is off by one at only a few."""

    def __init__(self, search: Search) -> None:
        self._search, margins = search, search.judges.margins
        steps = [column for column, margin in enumerate(margins) if margin.kind is MarginKind.STEP]
        affordable = int(tuning.STEP_SHARE * search.ledger.budget / (tuning.STEP_COST + len(search.space.free)))
        self._left = Counter(dict.fromkeys(steps, -(-affordable // max(len(steps), 1))))
        self._visited: set[tuple[int, float]] = set()
        self._round, self._started = -1, 0

    def next_task(self, lanes: int) -> Task | None:
        search = self._search
        if not self._left:
            return None
        if self._round != search.round:
            self._round, self._started = search.round, 0
        if self._started > tuning.STEP_SHARE * lanes or search.round > tuning.LATE * search.rounds:
            return None
        self._started += 1
        for column in search.random.sample(list(+self._left), len(+self._left)):
            self._left[column] -= 1
            is_line = len(search.judges.margins[column].inputs) == 1
            for _ in range(tuning.REDRAWS):
                # Landmarks and descents reach steps that even samples miss, such as the first few.
                first, second = search.random.choice(search.spread), search.random.randrange(len(search.observations))
                level = seam_between(search, first, second, column)
                if level is not None and not (is_line and (column, level) in self._visited):
                    self._visited.add((column, level))
                    return self._visit(column, first, second, level)
        return None

    def _visit(self, column: int, first: int, second: int, level: float) -> Task:
        search, inputs = self._search, self._search.judges.margins[column].inputs
        side, axes = search.margin(first, column) > level, search.random.sample(inputs, len(inputs))
        bracket = yield from staircase(
            search, first, second, axes, lambda at: (search.margin(at, column) > level) == side
        )
        if bracket:
            yield (yield from close_seam(search, bracket, column, level))
        return tuning.STEP_GAIN

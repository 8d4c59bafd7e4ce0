"""The sensitivity family: follows margins to where they reach zero.

A margin that has been seen with both signs has a zero, which is found down to neighbouring floats. One that has
not is descended from each valley of the spread samples. Budget left over goes on stirring the lowest points,
which gets across the plateaus and noise that stop a descent.
"""

import heapq
import itertools
import math

import numpy as np

from aporia.atlas.tree import Proof
from aporia.evidence.margins import MarginKind
from aporia.evidence.observations import Point
from aporia.execute.executor import Bools, Floats, Ints
from aporia.search.coverage import as_points
from aporia.search.descent import Descent
from aporia.search.lines import find_zero
from aporia.search.tasks import Search, Steps, Task, moved

# Valleys are sought among this many spread samples at the most, as every pair is compared.
VALLEY_SAMPLES = 400
ELITE = 12
THROWS = 4
PLACES = 16  # along each axis
# What a proof rules out, so that the margin is not worth following inside a proved cell.
_PROVABLE = (MarginKind.RULE, MarginKind.PASSES)
_ONLY_STIRRED = (MarginKind.PASSES, MarginKind.SIZE)


class Sensitivity:
    name = "sensitivity"

    def __init__(self, search: Search) -> None:
        self._search = search
        self._margins = search.observer.margins
        self._columns = [
            column
            for column, margin in enumerate(self._margins)
            if any(index in search.space.free for index in margin.inputs)
        ]
        self._causes = {column: search.causes_behind(column) for column in self._columns}
        self._spent: set[int] = set()  # the margins that have led to a failure
        self._touching: set[int] = set()  # those that have come to within rounding of one
        self._queue: list[tuple[float, int, int, int, int | None]] = []  # rank, order, column, start, opposite
        self._order = itertools.count()
        self._tried: dict[int, set[int]] = {column: set() for column in self._columns}
        self._planned_at = self._reviewed = 0
        self._usual = [0.0] * len(self._margins)
        self._stirred_in = -1

    def next_task(self, lanes: int) -> Task | None:
        search = self._search
        if len(search.spread) >= 1.7 * self._planned_at and search.spread:
            self._planned_at = len(search.spread)
            self._plan()
        while self._queue:
            rank, _, column, start, opposite = heapq.heappop(self._queue)
            if search.is_in_known_region(start):
                continue
            if opposite is not None:
                return self._visit_zero(column, start, opposite, rank)
            if self._is_open(start, column):
                return self._descend(column, start, rank)
        if self._stirred_in == search.round:
            return None
        self._stirred_in = search.round
        return self._stir(lanes)

    def _plan(self) -> None:
        search, table = self._search, self._search.observations.table
        spread = np.array(list(dict.fromkeys(search.spread))[:VALLEY_SAMPLES])
        if len(spread) < 2:
            return
        # Another choice is another formula, however near in the list.
        apart = [
            10 if axis.kind == "choice" and len(axis.values) ** 2 <= len(spread) else 1 for axis in search.space.axes
        ]
        positions = search.space.positions(table.points[spread]) * apart
        self._usual = search.usual_sizes().tolist()
        neighbours: dict[tuple[int, ...], Ints] = {}
        for column in self._columns:
            margin = self._margins[column]
            values = table.margins[spread, column]
            if margin.kind is not MarginKind.ASSUMPTION:
                values = np.where(table.excluded[spread], np.nan, values)
            if margin.kind in _ONLY_STIRRED or not np.isfinite(values).any():
                continue
            if margin.inputs not in neighbours:
                neighbours[margin.inputs] = _nearest(positions[:, margin.inputs])
            near = neighbours[margin.inputs]
            is_witness = table.failed[spread][:, self._causes[column]].sum(axis=1) > 0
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
        heights = np.nan_to_num(np.abs(values) if kind.two_sided else values, nan=np.inf, posinf=np.inf)
        is_valley = (heights[:, None] <= heights[near]).all(axis=1) & (
            (heights[:, None] < heights[near]).mean(axis=1) >= 0.5
        )
        is_valley &= ~is_witness & np.isfinite(heights) & ((heights > 0) | (kind is MarginKind.ROUNDING))
        if kind.two_sided:
            is_valley &= (np.sign(values)[:, None] * np.sign(values[near]) >= 0).all(axis=1)
        valleys = [int(spread[row]) for row in sorted(np.flatnonzero(is_valley), key=lambda row: heights[row])]
        fresh = [start for start in valleys if start not in self._tried[column]]
        for start in fresh[: 2 * self._search.width + (kind is MarginKind.RULE)]:
            self._enqueue(column, start, None)

    def _enqueue(self, column: int, start: int, opposite: int | None) -> None:
        self._tried[column].add(start)
        # Every margin gets a first try before any gets many.
        rank = self._margins[column].kind / 3 + math.log2(len(self._tried[column]))
        heapq.heappush(self._queue, (rank, next(self._order), column, start, opposite))

    def _is_open(self, observation: int, column: int) -> bool:
        """Whether following the margin from here could still show something new."""
        cell = self._search.atlas.cells_at(self._search.observations.points[observation])[0]
        is_ruled_out = cell.proof is Proof.HOLDS and self._margins[column].kind in _PROVABLE
        return not is_ruled_out and not (cell.witnesses and cell.volume < 0.01)

    def _descend(self, column: int, start: int, rank: float) -> Task:
        search = self._search
        descent = Descent(search, column, start, search.space.lo, search.space.hi)
        yield from descent.run(steps=4 + 2 * len(self._margins[column].inputs) + 2 * search.width, patience=4)
        if descent.witness is None and descent.reached_zero:
            yield from self._look_around(descent.best, self._margins[column].inputs)
        self._review()
        if column in self._touching - self._spent and descent.height(descent.best) <= self._hair(column):
            yield from self._throw_around((yield from descent.centre()))
        return 12 / (1 + rank)

    def _throw_around(self, centre: Point) -> Steps[None]:
        """Moves too small to change a touching margin's true value: each is a fresh throw of the rounding."""
        search, space = self._search, self._search.space
        finest, coarsest = (-7, -4.5) if space.axes[0].single else (-15, -10)
        yield [
            search.nudged(centre, 10 ** search.random.uniform(finest, coarsest)) for _ in range(THROWS * search.width)
        ]

    def _hair(self, column: int) -> float:
        """A margin under this is within rounding of zero."""
        return (1e-6 if self._search.observer.model.precision == "f32" else 1e-14) * self._usual[column]

    def _visit_zero(self, column: int, first: int, second: int, rank: float) -> Task:
        search = self._search
        axes = search.random.sample(self._margins[column].inputs, len(self._margins[column].inputs))
        bracket = yield from find_zero(search, first, second, column, axes)
        if bracket and not search.failed(bracket.inner) and not search.failed(bracket.outer):
            yield from self._look_around(bracket.outer, [bracket.axis])
        return 8 / (1 + rank)

    def _look_around(self, observation: int, axes: tuple[int, ...] | list[int]) -> Task:
        """A formula may be fine at a zero and far from it, yet lose its digits a few decades away."""
        search, points = self._search, []
        centre = search.observations.points[observation]
        for rung in range(1 + 3 * search.width if search.ledger.budget >= 300 else 0):
            axis = search.space.axes[index := search.random.choice(axes)]
            decades = -2 - (5 if axis.single else 13) * (rung + search.random.random()) / (1 + 3 * search.width)
            end = search.random.choice((axis.lo, axis.hi))
            points.append(moved(centre, index, axis.between(centre[index], end, 10**decades)))
        # The zero itself may be guarded or ruled out, and the floats beside it not.
        points += [moved(centre, axes[0], search.space.axes[axes[0]].step(centre[axes[0]], side)) for side in (-1, 1)]
        yield points + [search.jostled(centre) for _ in range(2 * search.width - 2)]
        return 0.0

    def _stir(self, lanes: int) -> Task | None:
        """Scatter points around the lowest observations of one margin, along their differences and at random."""
        search, observations = self._search, self._search.observations
        self._review()
        weights = [self._stirring_weight(column) for column in self._columns]
        if not any(weights):
            return None
        column = search.random.choices(self._columns, weights)[0]
        values = observations.table.margins[: len(observations), column]
        heights = np.abs(values) if self._margins[column].kind.two_sided else values
        table, count = observations.table, len(observations)
        is_open = ~table.excluded[:count] & ~table.failed[:count, self._causes[column]].any(axis=1)
        usable = np.flatnonzero(
            (is_open if column in self._touching else observations.passing()) & np.isfinite(heights)
        )
        if len(usable) < 2 * ELITE:
            return None
        # Ties are broken at random, or a plateau would always be stirred at its oldest points.
        usable = search.rng.permutation(usable)
        if column in self._touching:
            usable = self._one_in_each_place(usable[np.argsort(heights[usable], kind="stable")])
        elite = usable[np.argsort(heights[usable], kind="stable")[:ELITE]]
        positions = search.space.positions(observations.table.points[elite])
        is_urgent = column in self._touching or not observations.witness_counts.any()
        count, rng = max(1, lanes // (2 if is_urgent else 6)), search.rng
        base, towards, away = positions[rng.integers(len(elite), size=(3, count))]
        # At a touching margin, a move too small to change its true value is a fresh throw of the rounding.
        finest, coarsest = (
            (-7 if search.space.axes[0].single else -12, -4) if column in self._touching else (-3.5, -0.7)
        )
        noise = rng.normal(size=base.shape) * 10 ** rng.uniform(finest, coarsest, (count, 1))
        stride = (towards - away) * rng.uniform(0.3, 1.2, (count, 1))
        shift = np.where((rng.random((count, 1)) < 0.5) & stride.any(axis=1, keepdims=True), stride, noise)
        points = as_points(search.space.points_at(base + shift))
        if column in self._touching:
            points[::2] = [search.jostled(observations.points[search.random.choice(elite)]) for _ in points[::2]]
        return self._run_stirred(points, column, float(heights[elite].min()))

    def _one_in_each_place(self, ids: Ints) -> Ints:
        """The first in each box of a coarse grid. Rounding tips a margin over zero only here and there."""
        boxes = (self._search.positions(ids.tolist()) * PLACES).astype(np.int64)
        keys = boxes @ self._search.rng.integers(1 << 40, size=boxes.shape[1])
        return ids[np.unique(keys, return_index=True)[1]]

    def _run_stirred(self, points: list[Point], column: int, lowest: float) -> Task:
        ids = yield points
        values = self._search.observations.table.margins[ids, column]
        has_improved = ((np.abs(values) if self._margins[column].kind.two_sided else values) < lowest).any()
        return len(ids) * (0.3 if has_improved or column in self._touching else 0.1)

    def _review(self) -> None:
        """Take in the newest observations."""
        observations = self._search.observations
        new = slice(self._reviewed, len(observations))
        self._reviewed = len(observations)
        margins, failed = observations.table.margins[new], observations.table.failed[new]
        lowest = np.fmin.reduce(np.abs(margins), axis=0, initial=np.inf).tolist()
        for column in set(self._columns) - self._spent:
            margin, causes = self._margins[column], self._causes[column]
            if observations.witness_counts[causes].any():
                is_witness = failed[:, causes].any(axis=1)
                if margin.kind is not MarginKind.DOMAIN or (margins[is_witness, column] <= 0).any():
                    self._spent.add(column)
            if margin.kind.fails_below_zero and lowest[column] <= self._hair(column):
                self._touching.add(column)

    def _stirring_weight(self, column: int) -> float:
        search, margin = self._search, self._margins[column]
        # The lowest passing points of a margin that has failed only line a boundary that is already known.
        if column in self._spent:
            return 0.0
        if margin.kind in _PROVABLE and search.atlas.root.proof is Proof.HOLDS:
            return 0.0
        peers = sum(self._margins[other].kind is margin.kind for other in self._columns)
        weights = {MarginKind.PASSES: 6, MarginKind.RULE: 3, MarginKind.CANCELLATION: 0, MarginKind.PEAK: 0}
        # Where a margin touches zero, whether it crosses is down to rounding, and only many tries will tell.
        is_touching = column in self._touching and search.atlas.root.proof is not Proof.HOLDS
        return (12 if is_touching else weights.get(margin.kind, 1)) / peers


def _nearest(positions: Floats) -> Ints:
    """For each point, its neighbours: about one on each side along each axis."""
    squares = (positions**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * positions @ positions.T
    np.fill_diagonal(distances, np.inf)
    count = min(2 * positions.shape[1] + 1, 12, len(positions) - 1)
    return np.sort(np.argpartition(distances, count, axis=1)[:, :count], axis=1)

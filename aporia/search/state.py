"""What the families of one campaign share."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aporia.atlas.tree import Atlas, Cell
from aporia.evidence.causes import Cause
from aporia.evidence.observations import Point, Status
from aporia.evidence.observer import Observer
from aporia.evidence.space import Space
from aporia.execute.executor import Floats
from aporia.search import tuning


class Threat(NamedTuple):
    """A quiet cell that a known failure may run through."""

    cell: Cell
    corner: Point | None  # where the margin should be lowest, if it is a margin that threatens
    axis: int  # along which to halve the cell


class Search:
    def __init__(self, observer: Observer, seed: int, rounds: int) -> None:
        self.observer, self.judges, self.ledger = observer, observer.judges, observer.ledger
        self.space, self.observations = observer.space, observer.observations
        self.atlas = Atlas(self.space, self.observations)
        self.rng = np.random.default_rng(seed)
        self.random = random.Random(seed)  # quicker for single numbers
        self.draw = Sampler(self.space, self.random, self.rng)
        self.round, self.rounds = 0, rounds
        self.is_confined = False  # to some of the cells, as samples elsewhere would teach nothing
        self.follows_proof = False  # the atlas has been cut along the boxes in which accuracy is not proved
        self.spread: list[int] = []  # the observations that were drawn without regard to any margin
        self.scattered: set[int] = set()  # the causes whose failures come and go from one float to the next
        # Points per round for one line search: a large budget has lanes to spare, but hardly more rounds.
        self.width = max(1, min(self.ledger.budget // tuning.WIDTH_BUDGET, tuning.WIDEST))
        self.scalars = [index for index in self.space.free if not observer.model.inputs[index].array]
        self.digits = -math.log10(self.judges.unit)
        self._usual_sizes = 0, np.zeros(len(observer.margins))  # with the number of samples behind them
        # By margin, and then by cell: how many samples `continuation` had to go by, and what it made of them.
        self.reach: dict[int, dict[Cell, tuple[tuple[int, int], Threat | None]]] = {}

    @property
    def is_closing(self) -> bool:
        """Whether it is time to settle the cells rather than to look for more."""
        return self.ledger.remaining < tuning.CLOSING_SHARE * self.ledger.budget

    @property
    def line_rounds(self) -> int:
        return int(tuning.LINE_ROUNDS * self.rounds)

    def causes_seen(self) -> list[Cause]:
        return [self.judges.causes.all[cause] for cause in self.observations.witness_counts.nonzero()[0].tolist()]

    def failed(self, observation: int) -> bool:
        return self.observations.status[observation] is Status.FAILED

    def fails_by(self, observation: int, causes: list[int]) -> bool:
        return self.failed(observation) and any(map(self.observations.table.failed[observation].item, causes))

    def margin(self, observation: int, column: int) -> float:
        return self.observations.table.margins.item(observation, column)

    def is_in_known_region(self, observation: int) -> bool:
        """Whether it fails deep in what is already mapped as failing, where there is little to learn."""
        if not self.failed(observation):
            return False
        cell = self.atlas.cells_at(self.observations.points[observation])[0]
        return cell.volume > tuning.KNOWN_VOLUME and len(cell.witnesses) > tuning.KNOWN_FAILING * len(cell.samples)

    def is_in_path(self, observation: int) -> bool:
        """Whether it lies in one of the small cells that a known thin failure runs through."""
        return self.follows_proof and self.atlas.cells_at(self.observations.points[observation])[0].is_in_path

    def lowest(self, column: int) -> int | None:
        """The passing observation at which a margin is least."""
        values = self.observations.table.margins[: len(self.observations), column]
        usable = np.flatnonzero(self.observations.passing() & np.isfinite(values))
        return int(usable[values[usable].argmin()]) if len(usable) else None

    def usual_sizes(self) -> Floats:
        """The lower quartile of each margin's size. Until some points have been spread, zero."""
        if (count := min(len(self.spread), tuning.USUAL_SAMPLES)) != self._usual_sizes[0]:
            sizes = np.sort(np.abs(self.observations.table.margins[self.spread[:count]]), axis=0)
            self._usual_sizes = count, sizes[count // 4]
        return self._usual_sizes[1]


class Sampler:
    """Draws single points."""

    def __init__(self, space: Space, chance: random.Random, rng: np.random.Generator) -> None:
        self._space, self._chance, self._rng = space, chance, rng

    def within(self, lo: Sequence[float], hi: Sequence[float]) -> Point:
        if len(lo) > tuning.MOST_AXES:
            start, end = self._space.positions(np.array([lo, hi]))
            (point,) = self._space.points_at(self._rng.uniform(start, end)[None])
            return tuple((np.clip(point, lo, hi) + 0.0).tolist())
        draw = self._chance.random
        return tuple([axis.between(a, b, draw()) for axis, a, b in zip(self._space.axes, lo, hi, strict=True)])

    def anywhere(self) -> Point:
        return self.within(self._space.lo, self._space.hi)

    def near(self, point: Point, share: float) -> Point:
        """The point moved by that share of the way to a random one. Of discrete inputs, only long counts move."""
        values = []
        for axis, value, target in zip(self._space.axes, point, self.anywhere(), strict=True):
            if not axis.discrete:
                value = axis.between(value, target, share)
            elif not axis.values and axis.hi - axis.lo > tuning.LONG_COUNT:
                value = axis.step(value, 1 if target > value else -1)
            values.append(value)
        return tuple(values)

    def neighbour(self, point: Point) -> Point:
        """The point moved by up to two floats along real axes: the same problem, rounded another way."""
        values, inputs = list(point), range(len(point))
        for index in inputs if len(inputs) <= tuning.MOST_AXES else self._chance.sample(inputs, tuning.MOST_AXES):
            axis, direction = self._space.axes[index], self._chance.choice((-1, 1))
            for _ in range(0 if axis.discrete else self._chance.choice((0, 1, 2))):
                values[index] = axis.step(values[index], direction)
        return tuple(values)

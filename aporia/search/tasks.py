"""How the search is written: as tasks that take turns.

A task is a generator. It yields the points that it wants run and is sent their observation ids, so a bisection
reads as a plain loop while the campaign gathers the wishes of all tasks into one batch for each round.
"""

import math
import random
from collections.abc import Generator, Sequence
from typing import Protocol, TypeVar

import numpy as np

from aporia.atlas.tree import Atlas
from aporia.evidence.margins import MarginKind
from aporia.evidence.observations import Point, Status
from aporia.evidence.observer import Observer
from aporia.execute.executor import Floats

T = TypeVar("T")
Steps = Generator[list[Point], list[int], T]
# Returns what it gained, in evaluations' worth: one that was as useful as can be hoped counts 1.
Task = Steps[float]

USUAL_SAMPLES = 64
CLOSING_SHARE = 0.4  # of the budget


class JumpTest(list[Point]):
    """Points to test for `check continuous` as well."""


class Family(Protocol):
    """One way of choosing where to look."""

    @property
    def name(self) -> str: ...

    def next_task(self, lanes: int) -> Task | None:
        """A task that opens with about `lanes` points at most, or None if there is nothing to do this round."""
        ...


class Search:
    """What the families share."""

    def __init__(self, observer: Observer, seed: int, rounds: int) -> None:
        self.observer = observer
        self.ledger = observer.ledger
        self.space = observer.space
        self.observations = observer.observations
        self.atlas = Atlas(self.space, self.observations)
        self.rng = np.random.default_rng(seed)
        self.random = random.Random(seed)  # quicker for single numbers
        self.round, self.rounds = 0, rounds
        self.spread: list[int] = []  # the observations that were drawn without regard to any margin
        self.scattered: set[int] = set()  # the causes whose failures come and go from one float to the next
        self.accused: list[int] = []  # observations that turned out to fail after they were placed
        self._positions, self._positioned = np.empty((0, len(self.space.axes))), 0
        self._influences: Floats | None = None
        self._influence_samples = 0
        # Points per round for one line search: a large budget has lanes to spare, but hardly more rounds.
        self.width = max(1, min(self.ledger.budget // 1200, 7))

    @property
    def is_closing(self) -> bool:
        """Whether it is time to settle the cells rather than to look for more."""
        return self.ledger.remaining < CLOSING_SHARE * self.ledger.budget

    def failed(self, observation: int) -> bool:
        return self.observations.status[observation] is Status.FAILED

    def fails_by(self, observation: int, causes: list[int]) -> bool:
        return self.failed(observation) and bool(self.observations.table.failed[observation, causes].any())

    def margin(self, observation: int, column: int) -> float:
        return float(self.observations.table.margins[observation, column])

    def cause_of(self, witness: int) -> int:
        """Of the ways in which it fails, the most widespread: that one's edge is the region's."""
        return int((self.observations.table.failed[witness] * self.observations.witness_counts).argmax())

    def is_in_known_region(self, observation: int) -> bool:
        """Whether it fails deep in what is already mapped as failing, where there is little to learn."""
        if not self.failed(observation):
            return False
        cell = self.atlas.cells_at(self.observations.points[observation])[0]
        return cell.volume > 0.002 and len(cell.witnesses) > 0.8 * len(cell.samples)

    def causes_behind(self, column: int) -> list[int]:
        """The causes that a margin leads to. Failures of other kinds on the way are no reason to stop following it."""
        margin, causes = self.observer.margins[column], self.observer.causes.all
        if margin.cause is not None:
            return [margin.cause]
        is_physical = margin.kind in (MarginKind.DOMAIN, MarginKind.POLE)
        return [index for index, cause in enumerate(causes) if not is_physical or cause.kind in ("rule", "non-finite")]

    def guide_for(self, witness: int) -> int | None:
        """The margin that best explains a failure."""
        cause, values = self.cause_of(witness), self.observations.table.margins[witness].tolist()
        may_be_nan = self.observer.causes.all[cause].kind in ("rule", "non-finite")
        suspects = []
        for column, (margin, value) in enumerate(zip(self.observer.margins, values, strict=True)):
            if margin.cause == cause and (value <= 0 or (margin.kind is MarginKind.ROUNDING and math.isfinite(value))):
                suspects.append((0, column))
            elif may_be_nan and margin.kind is MarginKind.DOMAIN and value <= 0:
                suspects.append((1 + (value == 0), column))
            elif may_be_nan and margin.kind is MarginKind.POLE and value == 0:
                suspects.append((2, column))
        return min(suspects)[1] if suspects else None

    def positions(self, ids: list[int]) -> Floats:
        """Where observations lie, from 0 to 1 along each axis."""
        placed, count = self._positioned, len(self.observations)
        if placed < count:
            if count > len(self._positions):
                self._positions = np.resize(self._positions, (2 * count, len(self.space.axes)))
            self._positions[placed:count] = self.space.positions(self.observations.table.points[placed:count])
            self._positioned = count
        return self._positions[ids]

    def usual_sizes(self) -> Floats:
        """The lower quartile of each margin's size. Until some points have been spread, zero."""
        sizes = np.sort(np.abs(self.observations.table.margins[self.spread[:USUAL_SAMPLES]]), axis=0)
        return sizes[len(sizes) // 4] if len(sizes) else np.zeros(len(self.observer.margins))

    def influence(self, axis: int) -> float:
        """How much an input moves the margins that lead to failure, from 0.01 to 1."""
        if self._influences is None or len(self.spread) > 2 * self._influence_samples:
            self._influences, self._influence_samples = self._fit_influences(), len(self.spread)
        return float(self._influences[axis])

    def _fit_influences(self) -> Floats:
        """From the rank correlation of each margin with each input and with its distance from the middle."""
        columns = [
            column for column, margin in enumerate(self.observer.margins) if margin.kind <= MarginKind.ASSUMPTION
        ]
        ids = self.spread[:1000]
        margins = self.observations.table.margins[ids][:, columns]
        margins = margins[:, np.isfinite(margins).all(axis=0) & (margins.min(axis=0) < margins.max(axis=0))]
        if len(ids) < 16 or not margins.size:
            return np.ones(len(self.space.axes))
        ranks = margins.argsort(axis=0).argsort(axis=0) / len(ids) - 0.5
        centred = self.positions(ids) - 0.5
        strength = np.hypot(ranks.T @ centred, ranks.T @ (2 * np.abs(centred) - 0.5)) * 12 / len(ids)
        # What chance alone would give is taken off.
        strength = np.maximum(strength - 1.5 / math.sqrt(len(ids)), 0).max(axis=0)
        influences: Floats = np.maximum(strength / max(strength.max(), 1e-9), 0.01 if strength.any() else 1)
        return influences

    def jostled(self, point: Point) -> Point:
        """The point moved by a float or two along each real axis: the same problem, rounded another way."""
        values = list(point)
        for index, axis in enumerate(self.space.axes):
            direction = self.random.choice((-1, 1))
            for _ in range(0 if axis.discrete else self.random.randrange(3)):
                values[index] = axis.step(values[index], direction)
        return tuple(values)

    def nudged(self, point: Point, share: float) -> Point:
        """The point moved by that share of the way to a random one, along the real axes."""
        ends = zip(self.space.axes, point, self.point_in(self.space.lo, self.space.hi), strict=True)
        return tuple([value if axis.discrete else axis.between(value, target, share) for axis, value, target in ends])

    def point_in(self, lo: Sequence[float], hi: Sequence[float]) -> Point:
        draw = self.random.random
        return tuple([axis.between(a, b, draw()) for axis, a, b in zip(self.space.axes, lo, hi, strict=True)])


def moved(point: Point, axis: int, value: float) -> Point:
    return (*point[:axis], value, *point[axis + 1 :])


def together(tasks: Sequence[Steps[T]]) -> Steps[list[T]]:
    """Run tasks side by side, and return their results in order."""
    results: dict[int, T] = {}
    answers: dict[int, list[int] | None] = dict.fromkeys(range(len(tasks)))
    while True:
        wishes = {}
        for index, answer in answers.items():
            try:
                wishes[index] = next(tasks[index]) if answer is None else tasks[index].send(answer)
            except StopIteration as stop:
                results[index] = stop.value
        if not wishes:
            return [results[index] for index in range(len(tasks))]
        ids = iter((yield [point for wish in wishes.values() for point in wish]))
        answers = {index: [next(ids) for _ in wish] for index, wish in wishes.items()}

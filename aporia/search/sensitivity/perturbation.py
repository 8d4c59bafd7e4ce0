"""Random moves around a margin's lowest points. They cross the plateaus and the noise that stop a descent.

A margin is *touching* once it has come within rounding of zero. Whether it crosses is then down to rounding, so
each move too small to change its true value is a fresh try.
"""

from collections import Counter

import numpy as np

from aporia.atlas.tree import Proof
from aporia.evidence.margins import MarginKind
from aporia.evidence.observations import Point
from aporia.execute.executor import Floats, Ints
from aporia.search import tuning
from aporia.search.coverage import as_points
from aporia.search.descent import Descent
from aporia.search.state import Search
from aporia.search.tasks import Steps, Task


class Perturbation:
    def __init__(self, search: Search, columns: list[int]) -> None:
        self._search, self._columns, self._margins = search, columns, search.judges.margins
        self._spent: set[int] = set()  # the margins that have led to a failure
        self._touching: set[int] = set()
        self._peers = Counter(self._margins[column].kind for column in columns)
        self._reviewed, self._last_round = 0, -1

    def next_task(self, lanes: int) -> Task | None:
        """Once a round: scatter points around the lowest of one margin, along their differences and at random."""
        search, observations, rng = self._search, self._search.observations, self._search.rng
        if self._last_round == search.round:
            return None
        self._last_round = search.round
        self._review()
        if not any(odds := [self._odds(column) for column in self._columns]):
            return None
        column = search.random.choices(self._columns, odds)[0]
        if not len(elite := self._lowest(column)):
            return None
        is_touching = column in self._touching
        is_urgent = is_touching or not observations.has_witness
        count = max(1, int(lanes * (0.5 if is_urgent else tuning.CALM_LANES)))
        chosen = elite[rng.integers(len(elite), size=3 * count)].reshape(3, count)
        base, towards, away = observations.positions(chosen)
        coarsest, finest = tuning.TOUCHING_DECADES if is_touching else tuning.NOISE_DECADES
        noise = rng.standard_normal(base.shape) * 10 ** rng.uniform(
            -min(finest, search.digits), -min(coarsest, search.digits - 1), (count, 1)
        )
        stride = (towards - away) * rng.uniform(*tuning.STRIDE, (count, 1))
        is_stride = (rng.random(count) < 0.5) & (chosen[1] != chosen[2])
        shift = np.where(is_stride[:, None], stride, noise)
        points = as_points(search.space.points_at(base + shift))
        if is_touching:
            points[::2] = [search.draw.neighbour(observations.points[search.random.choice(elite)]) for _ in points[::2]]
        return self._run(points, column, self._heights(column).item(elite[0]))

    def restart_around(self, column: int, descent: Descent) -> Steps[None]:
        """If the descent has ended on a touching margin, try its lowest point again, rounded in other ways."""
        search = self._search
        self._review()
        if column in self._touching - self._spent and descent.height(descent.best) <= self._rounding()[column]:
            centre = yield from descent.centre()
            shares = [search.random.uniform(*tuning.RESTART_DIGITS) for _ in range(tuning.RESTARTS * search.width)]
            yield [search.draw.near(centre, 10 ** (-share * search.digits)) for share in shares]

    def _heights(self, column: int) -> Floats:
        values = self._search.observations.table.margins[: len(self._search.observations), column]
        return np.abs(values) if self._margins[column].kind.two_sided else values

    def _lowest(self, column: int) -> Ints:
        search, observations, heights = self._search, self._search.observations, self._heights(column)
        table, count = observations.table, len(observations)
        if is_touching := column in self._touching:
            is_open = ~table.excluded[:count] & ~table.failed[:count, search.judges.causes_behind[column]].any(axis=1)
        else:
            is_open = observations.passing()
        ids = (is_open & np.isfinite(heights)).nonzero()[0]
        if len(ids) < 2 * tuning.ELITE:
            return ids[:0]
        # Ties are broken at random, or a plateau would always be perturbed at its oldest points.
        search.rng.shuffle(ids)
        heights, keys, elite = heights.take(ids), ids, list[np.intp]()
        if is_touching:
            # Rounding tips a margin over zero only here and there, so keep the lowest in each box of a coarse grid.
            boxes = (observations.positions(ids) * tuning.PLACES).astype(np.int64)
            keys = boxes @ search.rng.integers(1 << 40, size=boxes.shape[1])
        # For so few, this is several times quicker than a sort.
        while len(elite) < tuning.ELITE and heights[at := heights.argmin()] < np.inf:
            elite.append(at)
            heights[keys == keys[at] if is_touching else at] = np.inf
        return ids[elite]

    def _run(self, points: list[Point], column: int, lowest: float) -> Task:
        ids = yield points
        has_paid = column in self._touching or np.count_nonzero(self._heights(column).take(ids) < lowest)
        return len(ids) * (tuning.PERTURB_GAIN if has_paid else tuning.FRUITLESS_GAIN)

    def _rounding(self) -> Floats:
        """A margin under this is within rounding of zero."""
        return tuning.TOUCHING_UNITS * self._search.judges.unit * self._search.usual_sizes()

    def _review(self) -> None:
        """Take in the newest observations."""
        observations = self._search.observations
        if self._reviewed == len(observations):
            return
        new = slice(self._reviewed, len(observations))
        self._reviewed = len(observations)
        margins, failed = observations.table.margins[new], observations.table.failed[new]
        touches = (np.fmin.reduce(np.abs(margins), axis=0, initial=np.inf) <= self._rounding()).tolist()
        has_witness = observations.has_witness
        for column in set(self._columns) - self._spent:
            kind, causes = self._margins[column].kind, self._search.judges.causes_behind[column]
            if (
                has_witness
                and observations.witness_counts[causes].any()
                and (kind is not MarginKind.DOMAIN or (margins[failed[:, causes].any(axis=1), column] <= 0).any())
            ):
                self._spent.add(column)
            if kind.fails_below_zero and touches[column]:
                self._touching.add(column)

    def _odds(self, column: int) -> float:
        kind, is_proved = self._margins[column].kind, self._search.atlas.root.proof is Proof.HOLDS
        # The lowest passing points of a margin that has failed only line a boundary that is already known.
        if column in self._spent or (kind.is_provable and is_proved):
            return 0.0
        sort = "touching" if column in self._touching and not is_proved else kind.name
        return tuning.PERTURB_ODDS.get(sort, 1) / self._peers[kind]

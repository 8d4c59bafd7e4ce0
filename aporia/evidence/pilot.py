"""The pilot: a fixed, even sample of the domain, from which the judges learn what each result is usually like.

It depends on the model alone, so no seed and no budget moves a limit, and it is not charged to the budget.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from aporia.evidence.instrument import Instrumented
from aporia.evidence.space import Space
from aporia.execute.executor import Executor, Flag, Floats, Ints, Runs
from aporia.execute.plan import block_steps
from aporia.ir.formats import FORMATS
from aporia.ir.model import walk

# A region of a thousandth of the domain gets about four of the most points.
_FEWEST_POINTS, _MOST_POINTS = 64, 4096
# Past the fewest points, the pilot runs this many steps at most: some 20 ms.
_MOST_STEPS = {"scalar": 20_000, "batch": 2_000_000}
_MOST_COMPILED_STEPS = 10_000_000


class PilotSample(NamedTuple):
    """Of the admitted points."""

    points: Floats
    results: Floats
    estimates: Floats  # of each result's rounding error
    steps: Ints

    @classmethod
    def of(cls, instrumented: Instrumented, points: Floats, runs: Runs) -> "PilotSample":
        estimates = FORMATS[instrumented.model.precision].unit * np.abs(runs.gauges[:, instrumented.estimates])
        whole = cls(points, np.ascontiguousarray(runs.results), estimates, runs.steps)
        if not np.count_nonzero(is_excluded := runs.flags & Flag.EXCLUDED.value):
            return whole
        admitted = np.flatnonzero(is_excluded == 0)
        return cls._make(each.take(admitted, axis=0) for each in whole)


def take_pilot(instrumented: Instrumented, space: Space, executor: Executor) -> PilotSample:
    def affordable(steps_each: float) -> int:
        most_steps = _MOST_STEPS.get(executor.name, _MOST_COMPILED_STEPS)
        return min(int(most_steps / (steps_each + len(space.axes) + 1)), _MOST_POINTS) if space.free else 0

    model = instrumented.model
    count = 0 if model.loops else affordable(block_steps(tuple(walk(model.body))))
    if count < _MOST_POINTS:  # only runs can tell how many of its instructions a point takes
        points = space.points_at(_latin_hypercubes(len(space.axes), _FEWEST_POINTS))
        runs = executor.execute(points)
        count = affordable(float(runs.steps.mean()))
        if count <= 2 * _FEWEST_POINTS:
            return PilotSample.of(instrumented, points, runs)
    points = space.points_at(_latin_hypercubes(len(space.axes), _FEWEST_POINTS, count))
    return PilotSample.of(instrumented, points, executor.execute(points))


@lru_cache(maxsize=8)
def _latin_hypercubes(inputs: int, *counts: int) -> Floats:
    """The last of a series with so many points each. Most models with as many inputs ask for the same."""
    rng = np.random.default_rng(0)
    for count in counts:
        strata = (np.arange(count)[:, None] + rng.random((count, inputs))) / count
        # By columns, as NumPy is slow on many short rows.
        positions: Floats = rng.permuted(np.asfortranarray(strata), axis=0)
    positions.flags.writeable = False
    return positions

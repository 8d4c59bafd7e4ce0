"""The pilot: a fixed, even sample of the domain, from which the judges learn what each result is usually like.

It depends on the model alone, so no seed and no budget moves a limit, and it is not charged to the budget.
"""

from typing import NamedTuple

import numpy as np

from aporia.evidence.instrument import Instrumented
from aporia.evidence.space import Space
from aporia.execute.executor import Executor, Flag, Floats, Ints, Runs
from aporia.ir.formats import FORMATS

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
        admitted = runs.flags & Flag.EXCLUDED == 0
        estimates = FORMATS[instrumented.model.precision].unit * np.abs(runs.gauges[:, instrumented.estimates])
        return cls(points[admitted], runs.results[admitted], estimates[admitted], runs.steps[admitted])


def take_pilot(instrumented: Instrumented, space: Space, executor: Executor) -> PilotSample:
    rng = np.random.default_rng(0)

    def latin_hypercube(count: int) -> tuple[Floats, Runs]:
        strata = (np.arange(count)[:, None] + rng.random((count, len(space.axes)))) / count
        points = space.points_at(rng.permuted(strata, axis=0))
        return points, executor.execute(points)

    points, runs = latin_hypercube(_FEWEST_POINTS)
    steps_each = runs.steps.mean() + len(space.axes) + 1
    affordable = int(_MOST_STEPS.get(executor.name, _MOST_COMPILED_STEPS) / steps_each)
    if affordable > 2 * _FEWEST_POINTS and space.free:
        points, runs = latin_hypercube(min(affordable, _MOST_POINTS))
    return PilotSample.of(instrumented, points, runs)

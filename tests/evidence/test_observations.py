"""What is kept of a judgement in less room reads back as it was."""

import numpy as np

from aporia.evidence.observations import ColumnCounts, Judged, Observations, Status
from tests.helpers import observer_for

SHAPE = ColumnCounts(results=1, rules=0, relations=0, margins=0, causes=11)


def observations():
    return Observations(observer_for("input x in [0, 100]\nlet y = x").space, SHAPE)


def blank(estimates):
    count = len(estimates)
    return Judged.blank(np.zeros((count, 1)), np.ones((count, 1)), np.ones(count, int), np.c_[estimates], SHAPE)


def append(seen, batch):
    count = len(batch.points)
    seen.append([(float(len(seen) + row),) for row in range(count)], batch, np.empty((3, count, 0)))


def test_an_estimate_is_kept_to_a_sixteenth_at_any_size():
    seen, estimates = observations(), [0.0, 1e-300, 3.3e-17, 1.0, 1e300, np.inf, np.nan]
    append(seen, blank(estimates))
    np.testing.assert_allclose(seen.estimates(0), estimates, rtol=1 / 16)


def test_each_cause_that_held_is_told_apart():
    seen, batch = observations(), blank([0.0] * 20)
    batch.held = np.random.default_rng(1).random((20, SHAPE.causes)) < 0.5
    append(seen, batch)
    assert (seen.held([10, 0, 7, 8]) == batch.held[:, [10, 0, 7, 8]]).all()


def test_a_provisional_pass_is_doubted_once_its_own_cause_has_a_witness():
    seen, first, second = observations(), blank([0.0] * 2), blank([0.0] * 2)
    first.provisional[0, 9] = first.provisional[1, 2] = True
    append(seen, first)
    assert seen.status == [Status.QUIET, Status.QUIET]
    second.failed[0, 9] = second.provisional[1, 9] = True
    append(seen, second)
    assert seen.status == [Status.UNJUDGED, Status.QUIET, Status.FAILED, Status.UNJUDGED]

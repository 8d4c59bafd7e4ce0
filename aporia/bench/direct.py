"""Direct evaluation: which kinds of failure a model shows at given points, with no search."""

from collections.abc import Collection

import numpy as np

from aporia.evidence.equip import equip
from aporia.execute.executor import Bools, Flag, Floats
from aporia.execute.floats.batch import BatchExecutor
from aporia.ir.model import Model

# One plain execution decides these, and a proof rules them out. The other kinds need the observer.
PLAIN_CODES = {
    "rule-violated": Flag.RULE_BROKEN,
    "non-finite": Flag.NON_FINITE,
    "no-convergence": Flag.UNCONVERGED,
    "step-limit": Flag.STEP_LIMIT,
}
# The observer takes each result's usual size and slope from this many points, spread over the domain.
CALIBRATION_POINTS = 256
# More than any check spends, so that no verdict is left unpaid.
_NO_BUDGET = 10**9


def failures(model: Model, points: Floats, codes: Collection[str]) -> tuple[Bools, Bools]:
    """Which points fail in one of these ways, and which an `assume` rules out."""
    flags = BatchExecutor(model).execute(points).flags
    excluded = flags & Flag.EXCLUDED != 0
    failed = flags & sum(PLAIN_CODES.get(code, 0) for code in codes) != 0
    if not set(codes) <= PLAIN_CODES.keys():
        failed |= _observed_failures(model, points, codes)
    return failed & ~excluded, excluded


def _observed_failures(model: Model, points: Floats, codes: Collection[str]) -> Bools:
    observer = equip(model, _NO_BUDGET)
    spread = observer.space.points_at(np.random.default_rng(0).random((CALIBRATION_POINTS, len(model.inputs))))
    calibration = observer.observe([tuple(point) for point in spread.tolist()])
    ids = observer.observe([tuple(point) for point in points.tolist()], jumps=True)
    if "anomaly" in codes:
        observer.calibrate(calibration)
        observer.report_anomalies(observer.measure(ids, results := range(len(model.results))), results)
    columns = [cause.code in codes for cause in observer.causes.all]
    return np.asarray(observer.observations.table.failed[ids][:, columns].any(axis=1))

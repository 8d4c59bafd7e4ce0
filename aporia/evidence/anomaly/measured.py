"""The measured signals: slopes, reversed trends, lower precision, and other paths to the same result.

Each magnitude is a share of the result's size: the larger of its value and its median. That keeps a zero
crossing from looking loud, and a steep exponential from looking steep.
"""

from collections import Counter
from collections.abc import Collection

import numpy as np

from aporia.evidence.anomaly.fusion import CALIBRATION_SAMPLES, Claim, EvidenceModel, Signal
from aporia.evidence.anomaly.narrow import LowerPrecision
from aporia.evidence.ledger import Ledger
from aporia.evidence.moduli import Moduli
from aporia.evidence.policy import Policy
from aporia.evidence.space import Space
from aporia.execute.executor import Flag, Floats
from aporia.ir.formats import F32, FORMATS
from aporia.ir.model import Model

# A slope is a trend once this share of the calibration points agree on its sign.
TREND_AGREEMENT = 0.85


class Meter:
    """Measures points, paying from the ledger. What cannot be paid for is left unmeasured."""

    def __init__(self, model: Model, space: Space, policy: Policy, muted: Collection[str]) -> None:
        self._space = space
        self._policy = policy
        self._muted = muted
        self._moduli = Moduli(model)
        self._axes = [index for index in space.free if not space.axes[index].discrete]
        unit = FORMATS[model.precision].unit
        # A slope of 1 crosses the result's size once over the range; anything flatter is equally calm.
        noise = {"sensitivity": 1.0, "behavioral": 1.0, "numerical": F32.unit, "differential": unit}
        self.evidence_model = EvidenceModel(policy, noise)
        self.trends: dict[Claim, float] = {}
        self.calibrated = False
        self._signs: dict[Claim, Counter[float]] = {}

    def cost_per_point(self) -> int:
        return 3 + 2 * len(self._axes)

    def calibrate(self, points: Floats, results: Floats, sizes: Floats, steps: float, ledger: Ledger) -> None:
        signals = self.measure(points, results, sizes, steps, ledger)
        for claim, signs in self._signs.items():
            sign, count = signs.most_common(1)[0]
            if sign and count >= max(CALIBRATION_SAMPLES, TREND_AGREEMENT * signs.total()):
                self.trends[claim] = sign
        self.evidence_model.fit(signals)
        self.calibrated = True

    def measure(
        self, points: Floats, results: Floats, sizes: Floats, steps: float, ledger: Ledger
    ) -> list[list[Signal]]:
        """Every channel, for each point."""
        parts = (
            self.lower_precision(points, results, sizes, steps, ledger),
            self.other_paths(points, results, sizes, steps, ledger),
            self.slopes(points, results, sizes, ledger),
        )
        return [[signal for part in row for signal in part] for row in zip(*parts, strict=True)]

    def rounding(
        self, points: Floats, results: Floats, sizes: Floats, steps: float, ledger: Ledger
    ) -> list[list[Signal]]:
        """The cheapest view of how much rounding matters."""
        if ledger.instruments.lower_precision:
            return self.lower_precision(points, results, sizes, steps, ledger)
        return self.other_paths(points, results, sizes, steps, ledger)

    def lower_precision(
        self, points: Floats, results: Floats, sizes: Floats, steps: float, ledger: Ledger
    ) -> list[list[Signal]]:
        gaps, in_f32 = np.full(results.shape, np.nan), ledger.instruments.lower_precision
        paid = np.empty(0, np.int64)
        if isinstance(in_f32, LowerPrecision):
            paid = np.flatnonzero(in_f32.ending(points[: ledger.remaining], steps))
        if len(paid):
            runs = ledger.execute("lower-precision", points[paid])
            # Leaving the narrower range of f32 says nothing about the model.
            in_range = (runs.results != 0) & (runs.flags == 0)[:, None] & (runs.gauges == 0)
            gaps[paid] = np.where(in_range, np.abs(runs.results - results[paid]), np.nan)
        return self._signals("numerical", -1, gaps / np.maximum(self._moduli(results), sizes))

    def other_paths(
        self, points: Floats, results: Floats, sizes: Floats, steps: float, ledger: Ledger
    ) -> list[list[Signal]]:
        gaps = np.full(results.shape, np.nan)
        if paid := min(len(points), ledger.exact_runs_left(steps)):
            exact = ledger.execute_exactly(points[:paid])
            gaps[:paid] = np.where(exact.decided, np.abs(results[:paid] - exact.value), np.nan)
        # The other back end is an interpreter, as slow as the reference, so it keeps to the same allowance.
        if ledger.instruments.other_backend and (paid := min(paid, ledger.remaining)):
            other = ledger.execute("other-backend", points[:paid]).results
            gaps[:paid] = np.fmax(gaps[:paid], np.abs(results[:paid] - other))
        return self._signals("differential", -1, gaps / np.maximum(self._moduli(results), sizes))

    def slopes(self, points: Floats, results: Floats, sizes: Floats, ledger: Ledger) -> list[list[Signal]]:
        """The gentler of the two sides along each input, so that a deliberate step beside a point is not steep."""
        signals: list[list[Signal]] = [[] for _ in points]
        paid = min(len(points), ledger.remaining // max(2 * len(self._axes), 1))
        if not paid or not self._axes:
            return signals
        nudge = self._policy.nudge
        moved = np.tile(points[:paid], (len(self._axes), 2, 1, 1))
        for row, index in enumerate(self._axes):
            axis = self._space.axes[index]
            moved[row, :, :, index] = axis.values_at(
                axis.positions(points[:paid, index]) + np.array([[-nudge], [nudge]])
            )
        runs = ledger.execute("perturbation", moved.reshape(-1, points.shape[1]))
        values = np.where((runs.flags & Flag.EXCLUDED == 0)[:, None], runs.results, np.nan)
        values = values.reshape(len(self._axes), 2, paid, -1)
        size = np.maximum(self._moduli(results[:paid]), sizes)
        for (below, above), index in zip(values, self._axes, strict=True):
            left, right = (results[:paid] - below) / size / nudge, (above - results[:paid]) / size / nudge
            slope = np.where(np.abs(left) < np.abs(right), left, np.where(np.isnan(left), np.nan, right))
            trend = np.array([self.trends.get(("behavioral", result, index), np.nan) for result in range(len(sizes))])
            if not self.calibrated:
                for result, column in enumerate(np.sign(slope).T):
                    self._signs["behavioral", result, index] = Counter(column[np.isfinite(column)].tolist() or [0.0])
            steep = self._signals("sensitivity", index, np.abs(slope))
            reversed_trend = self._signals("behavioral", index, np.maximum(-trend * slope, 0))
            for row in range(paid):
                signals[row] += steep[row] + reversed_trend[row]
        return signals

    def _signals(self, channel: str, axis: int, magnitudes: Floats) -> list[list[Signal]]:
        heard = channel not in self._muted
        return [
            [Signal((channel, result, axis), value) for result, value in enumerate(row) if heard and value < np.inf]
            for row in magnitudes.tolist()
        ]

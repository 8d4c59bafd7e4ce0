"""From raw magnitudes to one risk. Strengths and risks rank points; they are not probabilities."""

import math
from collections import defaultdict
from dataclasses import field
from itertools import combinations

import numpy as np

from aporia.evidence.policy import Policy
from aporia.execute.arrays import quantile
from aporia.records import record

# A claim gets a scale of its own once it has this many measurements.
CALIBRATION_SAMPLES = 8
# Up to three quarters of the domain may be at fault before the scale is taken from the fault itself.
SCALE_QUANTILE = 0.25
# Only an absolute fact has strength 1.
STRONGEST_MEASURED = 0.95
# Two channels that read the same executions, or two views of rounding, are one witness rather than two.
_VIEW = {"sensitivity": "slope", "behavioral": "slope", "numerical": "rounding", "differential": "rounding"}

Claim = tuple[str, int, int]  # channel, result, and input (-1 if none)


@record
class Signal:
    claim: Claim
    magnitude: float


@record(frozen=False)
class EvidenceModel:
    """Scales and correlations fitted to one campaign's own measurements."""

    policy: Policy
    noise: dict[str, float]  # by channel: the magnitude of mere rounding, under which no scale is set
    scales: dict[Claim, float] = field(default_factory=dict)
    correlations: dict[tuple[str, str], float] = field(default_factory=dict)

    def fit(self, measurements: list[list[Signal]]) -> None:
        """`measurements` holds the signals of points that were chosen without regard to them."""
        magnitudes: dict[Claim, list[float]] = defaultdict(list)
        for signals in measurements:
            for signal in signals:
                magnitudes[signal.claim].append(signal.magnitude)
        self.scales = {
            claim: quantile(values, SCALE_QUANTILE)
            for claim, values in magnitudes.items()
            if len(values) >= CALIBRATION_SAMPLES
        }
        strengths = [self.strengths(signals) for signals in measurements]
        for first, second in combinations(sorted(_VIEW), 2):
            pairs = np.array([(row[first], row[second]) for row in strengths if first in row and second in row])
            if len(pairs) >= CALIBRATION_SAMPLES and pairs.std(axis=0).min() > 1e-9:
                self.correlations[first, second] = float(np.corrcoef(pairs.T)[0, 1])

    def strength(self, signal: Signal) -> float:
        """0 at the claim's usual magnitude, `loud_strength` where it becomes loud, and logarithmic between."""
        channel, policy = signal.claim[0], self.policy
        scale = max(self.scales.get(signal.claim, 0.0), self.noise[channel])
        if not signal.magnitude > scale:
            return 0.0
        floor = {"numerical": policy.loud_numerical, "differential": policy.loud_differential}.get(channel, 0.0)
        loud = max(policy.loud_factor * scale, floor)
        return min(
            policy.loud_strength * math.log(signal.magnitude / scale) / math.log(loud / scale), STRONGEST_MEASURED
        )

    def strengths(self, signals: list[Signal]) -> dict[str, float]:
        """Each channel's strongest signal."""
        strongest: dict[str, float] = {}
        for signal in signals:
            strongest[signal.claim[0]] = max(strongest.get(signal.claim[0], 0.0), self.strength(signal))
        return strongest

    def fuse(self, strengths: dict[str, float]) -> float:
        """Each channel closes part of the gap to 1, less what it shares with the stronger ones."""
        gap = 1.0
        stronger: list[str] = []
        for channel in sorted(strengths, key=lambda name: -strengths[name]):
            shared = max((self._overlap(channel, other) for other in stronger), default=0.0)
            gap *= 1 - strengths[channel] * (1 - shared)
            stronger.append(channel)
        return 1 - gap

    def is_anomaly(self, strengths: dict[str, float]) -> bool:
        loud_views = {_VIEW[channel] for channel, value in strengths.items() if value >= self.policy.loud_strength}
        return len(loud_views) >= 2 and self.fuse(strengths) >= self.policy.anomaly_risk

    def _overlap(self, first: str, second: str) -> float:
        if _VIEW.get(first, first) == _VIEW.get(second, second):
            return 0.9
        # A real fault makes channels agree too, so even perfect correlation leaves half of a signal.
        return max(self.correlations.get((min(first, second), max(first, second)), 0.0), 0.0) / 2

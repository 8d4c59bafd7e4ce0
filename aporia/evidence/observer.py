"""One run's records: has points judged, pays for them from its ledger, and keeps what was seen."""

from collections.abc import Collection, Sequence
from itertools import chain, filterfalse, repeat

import numpy as np

from aporia.evidence.anomaly.fusion import Signal
from aporia.evidence.judges import Judges
from aporia.evidence.ledger import Ledger
from aporia.evidence.observations import Observations, Point, Status
from aporia.evidence.relations import Move


class Observer:
    def __init__(self, judges: Judges, ledger: Ledger) -> None:
        self.judges, self.ledger = judges, ledger
        self.model, self.space, self.flow = judges.model, judges.space, judges.flow
        self.causes, self.margins, self.policy = judges.causes, judges.margins, judges.policy
        self.observations = Observations(self.space, judges.shape, ledger.budget)
        self.anomalous: set[int] = set()  # the results for which every point is measured
        self.measurements: dict[int, list[Signal]] = {}  # by observation id
        self.errors = self.observations.table.errors

    def fork(self, ledger: Ledger) -> "Observer":
        """An observer with the same judges, its own ledger and no observations."""
        return Observer(self.judges, ledger)

    def cost_per_point(self) -> int:
        """What a point is sure to cost."""
        return 1 + len(self._moves(jumps=False))

    def observe(self, points: Sequence[Point], jumps: bool = False) -> list[int]:
        """The observation id of each point, running those that are new; -1 once the budget has run out.

        With `jumps`, the points are also tested for `check continuous`.
        """
        seen, moves, first = self.observations, self._moves(jumps), len(self.observations)
        fresh = list(dict.fromkeys(points if jumps else filterfalse(seen.ids.__contains__, points)))
        if fresh := fresh[: self.ledger.remaining // (1 + len(moves))]:
            rows = np.fromiter(chain.from_iterable(fresh), float).reshape(len(fresh), len(self.model.inputs))
            with np.errstate(all="ignore"):
                seen.append(fresh, *self.judges.judge(rows, moves, self.ledger, seen.witness_counts))
            self.ledger.share_results(seen.table.results[first : len(seen)])
        if self.anomalous and (quiet := [new for new in range(first, len(seen)) if seen.status[new] != Status.FAILED]):
            results = sorted(self.anomalous)
            self.report_anomalies(self.measure(quiet, results), results)
        return list(map(seen.ids.get, points, repeat(-1)))

    def strengths(self, observation: int, result: int) -> dict[str, float]:
        """What each measured channel says about one result of an observation."""
        signals = [signal for signal in self.measurements.get(observation, ()) if signal.claim[1] == result]
        return self.judges.meter.evidence_model.strengths(signals)

    def calibrate(self, ids: list[int]) -> None:
        """Fit the measured channels' scales to observations that were chosen without regard to them."""
        table, judges = self.observations.table, self.judges
        if ids:
            with np.errstate(all="ignore"):
                steps = float(table.steps[ids].mean())
                judges.meter.calibrate(table.points[ids], table.results[ids], judges.sizes, steps, self.ledger)

    def measure(self, ids: list[int], results: Collection[int]) -> list[int]:
        """Take the slopes of those observations where rounding is loud for one of the results; return them."""
        table, meter, sizes = self.observations.table, self.judges.meter, self.judges.sizes
        with np.errstate(all="ignore"):
            steps = float(table.steps[ids].mean())
            signals = meter.rounding(table.points[ids], table.results[ids], sizes, steps, self.ledger)
            self.measurements.update(zip(ids, signals, strict=True))
            loud = [each for each in ids if any(self._is_loud(each, result) for result in results)]
            slopes = meter.slopes(table.points[loud], table.results[loud], sizes, self.ledger)
        for observation, more in zip(loud, slopes, strict=True):
            self.measurements[observation] += more
            if not more:
                self.observations.doubt(observation)
        return loud

    def report_anomalies(self, ids: Sequence[int], results: Collection[int]) -> bool:
        """Record as failures those measured observations on which the channels agree, and say if there were any."""
        is_anomaly = self.judges.meter.evidence_model.is_anomaly
        found = [(each, result) for each in ids for result in results if is_anomaly(self.strengths(each, result))]
        for observation, result in found:
            self.observations.record_failure(observation, self.causes.column("anomaly", result))
            self.anomalous.add(result)
        return bool(found)

    def _is_loud(self, observation: int, result: int) -> bool:
        return max(self.strengths(observation, result).values(), default=0.0) >= self.policy.loud_strength

    def _moves(self, jumps: bool) -> list[Move]:
        moves = self.judges.relations.moves(jumps)
        return moves if len(moves) < self.ledger.budget else []

"""The contradiction family: looks for evidence that disagrees with itself.

A witness that passes a hair away; a quiet cell in the path of a failure; a value that jumps, where a relation says
that it must not; a result on which rounding and slope are loud together.
"""

import numpy as np

from aporia.evidence.anomaly.fusion import CALIBRATION_SAMPLES
from aporia.evidence.observations import Point
from aporia.ir.model import Relation
from aporia.search.contradiction.continuation import Continuation
from aporia.search.contradiction.jumps import hunt_jump
from aporia.search.contradiction.scatter import ScatterTests
from aporia.search.lines import narrow, staircase
from aporia.search.tasks import Search, Task

# Shares of the rounds after which results are audited for anomalies.
AUDITS = (0.1, 0.4, 0.65)
# Causes whose own edge is sought; one fault often breaks many rules at once.
INNER_EDGES = 4
BRIEF_RUN = 1000  # steps


class Contradiction:
    name = "contradiction"

    def __init__(self, search: Search) -> None:
        self._search = search
        self._observer = search.observer
        self._audits = list(AUDITS)
        self._scatter = ScatterTests(search)
        self._continuation = Continuation(search)
        relations = self._observer.model.relations
        self._along_lines = [
            relation
            for relation in relations
            if relation.kind not in ("symmetric", "conserved", "accurate")
            and relation.inputs[0] in search.space.free
            and not search.space.axes[relation.inputs[0]].discrete
        ]
        self._edged: set[int] = set()
        self._hunts = 0
        self._hunted_in = -1

    def next_task(self, lanes: int) -> Task | None:
        search = self._search
        if leads := self._observer.relations.leads:
            self._observer.relations.leads = []
            return self._follow(leads[:lanes])
        if task := self._scatter.next_task():
            return task
        if self._audits and search.round >= self._audits[0] * search.rounds:
            self._audits.pop(0)
            return self._audit()
        if task := self._continuation.next_task(lanes):
            return task
        if self._is_hunt_due():
            self._hunted_in = search.round
            self._hunts += 1
            return self._hunt(self._along_lines[self._hunts % len(self._along_lines)])
        return self._next_inner_edge()

    def _is_hunt_due(self) -> bool:
        """Every relation gets a hunt at once, and then they share one a round while a hunt can still end."""
        search, relations = self._search, len(self._along_lines)
        has_room = search.round < 0.7 * search.rounds and self._hunts < relations * (1 + search.ledger.budget // 300)
        return self._hunts < relations or (has_room and self._hunted_in != search.round)

    def _next_inner_edge(self) -> Task | None:
        """Cells part failing from passing, so a cause that begins inside another's region gets no band from them."""
        search, counts = self._search, self._search.observations.witness_counts
        if search.round < search.rounds / 3 or search.ledger.budget < 300:
            return None
        for cause in sorted(set(np.flatnonzero(counts).tolist()) - self._edged):
            self._edged.add(cause)
            failed = search.observations.table.failed[: len(search.observations)]
            others = np.flatnonzero(failed.any(axis=1) & ~failed[:, cause])
            if len(others) and self._observer.causes.all[cause].provable and len(self._edged) <= INNER_EDGES:
                return self._find_edge(cause, int(failed[:, cause].argmax()), int(others[0]))
        return None

    def _find_edge(self, cause: int, inside: int, outside: int) -> Task:
        search = self._search

        def is_inner(observation: int) -> bool:
            return bool(search.observations.table.failed[observation, cause])

        guides = [column for column, margin in enumerate(self._observer.margins) if margin.cause == cause]
        if bracket := (yield from staircase(search, inside, outside, search.space.free, is_inner)):
            yield from narrow(search, bracket, is_inner, guides[0] if guides else None, search.rounds // 3, cuts=2)
        return 8.0

    def _follow(self, leads: list[Point]) -> Task:
        yield leads
        return float(len(leads))

    def _hunt(self, relation: Relation) -> Task:
        rank = self._hunts
        yield from hunt_jump(self._search, relation)
        return 30 / rank

    def _audit(self) -> Task:
        """Measure the points most likely to be anomalous, for results that have no absolute fact against them."""
        search, observer = self._search, self._observer
        results = self._unaccused_results()
        if results and observer.ledger.instruments.reference and (candidates := self._candidates(results)):
            loud = observer.measure(candidates, results)
            is_affordable = observer.meter.cost_per_point() * CALIBRATION_SAMPLES < search.ledger.remaining / 2
            if not observer.meter.calibrated and is_affordable and (loud or self._has_plenty()):
                self._calibrate()
            if observer.meter.calibrated and (accused := observer.accuse_anomalies(loud, results)):
                search.accused += accused + self._measure_again(set(loud))
        yield []
        return 4.0

    def _has_plenty(self) -> bool:
        """With budget and time to spare the scales are fitted anyway, so that the run's record shows them."""
        search = self._search
        return search.width > 1 and search.observations.table.steps[search.spread].mean() < BRIEF_RUN

    def _unaccused_results(self) -> list[int]:
        observer = self._observer
        found = np.flatnonzero(self._search.observations.witness_counts).tolist()
        explained = {result for cause in found for result in observer.cause_results(cause)}
        eligible = observer.accuracy.judged & ~observer.accuracy.declared
        return [result for result in np.flatnonzero(eligible).tolist() if result not in explained]

    def _candidates(self, results: list[int]) -> list[int]:
        """The spread samples with the largest rounding estimates, and the points with the largest values."""
        search, table = self._search, self._search.observations.table
        usable = search.observations.passing()
        usable[list(self._observer.measurements)] = False
        count = len(usable)
        sizes = np.maximum(self._observer.sizes[results], 1e-300)
        values = np.abs(table.results[:count, results])
        noise = np.nan_to_num(table.estimates[:count, results] / np.maximum(values, sizes)).max(axis=1)
        height = np.nan_to_num(values / sizes).max(axis=1)
        spread = np.array([sample for sample in search.spread if usable[sample]], int)
        most = search.width + (search.ledger.budget >= 300)
        noisiest = spread[np.argsort(-noise[spread], kind="stable")[:most]]
        peaks = np.flatnonzero(usable & (height > 100))
        return list(
            dict.fromkeys([*noisiest.tolist(), *peaks[np.argsort(-height[peaks], kind="stable")[:most]].tolist()])
        )

    def _calibrate(self) -> None:
        search, table = self._search, self._search.observations.table
        passing = search.observations.passing()
        ids = [sample for sample in dict.fromkeys(search.spread) if passing[sample]][
            : CALIBRATION_SAMPLES * min(search.width, 3)
        ]
        if ids:
            steps = float(table.steps[ids].mean())
            self._observer.meter.calibrate(
                table.points[ids], table.results[ids], self._observer.sizes, steps, search.ledger
            )

    def _measure_again(self, done: set[int]) -> list[int]:
        """Points that were called quiet before anyone knew to measure them, as far as a third of the budget goes."""
        search, observer = self._search, self._observer
        results = sorted(observer.anomalous)
        passing = [sample for sample in np.flatnonzero(search.observations.passing()).tolist() if sample not in done]
        most = search.ledger.remaining // 6
        for sample in passing[most:]:
            search.observations.doubt(sample)
        return observer.accuse_anomalies(observer.measure(passing[:most], results), results) if passing[:most] else []

"""The contradiction family: looks for evidence that disagrees with itself.

A witness whose neighbour passes; a quiet cell in the path of a failure; a value that jumps, where a relation says
that it must not; a result on which rounding and slope are loud together.
"""

import numpy as np

from aporia.evidence.anomaly.fusion import CALIBRATION_SAMPLES
from aporia.evidence.observations import Point
from aporia.evidence.space import TINY
from aporia.execute.arrays import without_nan
from aporia.ir.model import Relation
from aporia.search import tuning
from aporia.search.contradiction.continuation import Continuation
from aporia.search.contradiction.jumps import hunt_jump
from aporia.search.contradiction.scatter import ScatterTests
from aporia.search.lines import by_margin, narrow, staircase
from aporia.search.state import Search
from aporia.search.tasks import Task


class Contradiction:
    name = "contradiction"

    def __init__(self, search: Search) -> None:
        self._search = search
        self._audits = list(tuning.AUDITS)
        self._scatter = ScatterTests(search)
        self._continuation = Continuation(search)
        relations = search.judges.model.relations
        self._along_lines = [
            relation
            for relation in relations
            if relation.kind not in ("symmetric", "conserved", "accurate")
            and relation.inputs[0] in search.space.free
            and not search.space.axes[relation.inputs[0]].discrete
        ]
        self._followed = 0
        self._edged: set[int] = set()
        self._hunts = 0
        self._hunted_in = -1

    def next_task(self, lanes: int) -> Task | None:
        search = self._search
        if leads := search.observations.table.leads[self._followed :]:
            self._followed += len(leads)
            return self._follow(leads[:lanes])
        if task := self._scatter.next_task():
            return task
        if self._audits and search.round >= self._audits[0] * search.rounds:
            self._audits.pop(0)
            return audit(search)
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
        most = relations * (1 + search.ledger.budget // tuning.HUNT_BUDGET)
        has_room = search.round < tuning.LAST_HUNT * search.rounds and self._hunts < most
        return self._hunts < relations or (has_room and self._hunted_in != search.round)

    def _next_inner_edge(self) -> Task | None:
        """Cells part failing from passing, so a cause that begins inside another's region gets no band from them."""
        search, counts = self._search, self._search.observations.witness_counts
        if search.round < tuning.EARLY * search.rounds or search.ledger.budget < tuning.SMALL_BUDGET:
            return None
        for cause in sorted(set(np.flatnonzero(counts).tolist()) - self._edged):
            self._edged.add(cause)
            failed = search.observations.table.failed[: len(search.observations)]
            others = np.flatnonzero(failed.any(axis=1) & ~failed[:, cause])
            if len(others) and search.judges.causes.all[cause].provable and len(self._edged) <= tuning.INNER_EDGES:
                return self._find_edge(cause, int(failed[:, cause].argmax()), int(others[0]))
        return None

    def _find_edge(self, cause: int, inside: int, outside: int) -> Task:
        search = self._search

        def is_inner(observation: int) -> bool:
            return bool(search.observations.table.failed[observation, cause])

        guides = [column for column, margin in enumerate(search.judges.margins) if margin.cause == cause]
        if bracket := (yield from staircase(search, inside, outside, search.space.free, is_inner)):
            guide = by_margin(search, guides[0] if guides else None)
            yield from narrow(search, bracket, is_inner, guide, search.line_rounds, cuts=2)
        return tuning.EDGE_GAIN

    def _follow(self, leads: list[Point]) -> Task:
        yield leads
        return float(len(leads))

    def _hunt(self, relation: Relation) -> Task:
        rank = self._hunts
        yield from hunt_jump(self._search, relation)
        return tuning.HUNT_GAIN / rank


def audit(search: Search) -> Task:
    """Measure the points most likely to be anomalous, for results that have no absolute fact against them."""
    observer, judges, meter = search.observer, search.judges, search.judges.meter
    found = np.flatnonzero(search.observations.witness_counts).tolist()
    explained = {result for cause in found for result in judges.cause_results(cause)}
    eligible = np.flatnonzero(judges.accuracy.judged & ~judges.accuracy.declared).tolist()
    results = [result for result in eligible if result not in explained]
    if results and search.ledger.instruments.reference and (candidates := _candidates(search, results)):
        loud = observer.measure(candidates, results)
        is_affordable = meter.cost_per_point() * CALIBRATION_SAMPLES < search.ledger.remaining / 2
        # With budget and time to spare the scales are fitted anyway, so that the run's record shows them.
        has_plenty = search.width > 1 and search.observations.table.steps[search.spread].mean() < tuning.BRIEF_RUN
        if not meter.calibrated and is_affordable and (loud or has_plenty):
            passing = search.observations.passing()
            spread = [sample for sample in dict.fromkeys(search.spread) if passing[sample]]
            observer.calibrate(spread[: CALIBRATION_SAMPLES * min(search.width, tuning.CALIBRATION_WIDTHS)])
        if meter.calibrated and observer.report_anomalies(loud, results):
            _measure_again(search, set(loud))
    yield []
    return tuning.AUDIT_GAIN


def _candidates(search: Search, results: list[int]) -> list[int]:
    """The spread samples with the largest rounding estimates, and the points with the largest values."""
    table, usable = search.observations.table, search.observations.passing()
    usable[list(search.observer.measurements)] = False
    noise, height = np.zeros((2, len(usable)))
    for result in results:  # one at a time, as a simulation has thousands
        size, values = max(search.judges.sizes[result], TINY), np.abs(table.results[: len(usable), result])
        noise = np.maximum(noise, without_nan(search.observations.estimates(result) / np.maximum(values, size)))
        height = np.maximum(height, without_nan(values / size))
    spread = np.array([sample for sample in search.spread if usable[sample]], int)
    most = search.width + 1 if search.ledger.budget >= tuning.SMALL_BUDGET else search.width
    noisiest = spread[np.argsort(-noise[spread], kind="stable")[:most]]
    peaks = np.flatnonzero(usable & (height > tuning.PEAK_HEIGHT))
    return list(dict.fromkeys([*noisiest.tolist(), *peaks[np.argsort(-height[peaks], kind="stable")[:most]].tolist()]))


def _measure_again(search: Search, done: set[int]) -> None:
    """Points that were called quiet before anyone knew to measure them, as far as they can be paid for."""
    observer, results = search.observer, sorted(search.observer.anomalous)
    passing = [sample for sample in np.flatnonzero(search.observations.passing()).tolist() if sample not in done]
    most = int(tuning.REMEASURE_SHARE * search.ledger.remaining)
    for sample in passing[most:]:
        search.observations.doubt(sample)
    if passing[:most]:
        observer.report_anomalies(observer.measure(passing[:most], results), results)

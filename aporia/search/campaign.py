"""The campaign: rounds of one batch each, until the budget is spent or nothing is left to learn."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice

import numpy as np

from aporia.atlas.labels import pool_sparse_cells
from aporia.atlas.tree import Cell
from aporia.atlas.trim import final_cells
from aporia.evidence.observations import Point, Status
from aporia.evidence.observer import Observer
from aporia.records import record
from aporia.search import tuning
from aporia.search.bandit import Bandit
from aporia.search.boundary.family import Boundary
from aporia.search.boundary.patches import within_reach
from aporia.search.boundary.paving import is_aslant
from aporia.search.claims import Claims
from aporia.search.contradiction.continuation import repeats, threats
from aporia.search.contradiction.family import Contradiction, audit
from aporia.search.contradiction.scatter import mark_scattered
from aporia.search.coverage import Coverage, stratified, uniform
from aporia.search.sensitivity.family import Sensitivity
from aporia.search.state import Search
from aporia.search.stopping import Remaining, Stopping
from aporia.search.tasks import Family, JumpTest, Task
from aporia.search.uncertainty import Uncertainty

# Towards the end, the families that settle cells go before those that look for more.
SETTLING = ("boundary", "uncertainty", "contradiction")


def rounds_for(budget: int) -> int:
    return round(tuning.ROUNDS_FACTOR * math.pow(budget, tuning.ROUNDS_POWER))


@record
class Allocation:
    """What one family was given in one round, and what came of it."""

    round: int
    family: str
    spent: int
    witnesses: int
    new_causes: int


@record(frozen=False)
class _Running:
    family: str
    task: Task
    request: list[Point]
    cost: int = 0
    bonus: float = 0.0


class Campaign:
    def __init__(self, observer: Observer, strategy: str, seed: int, trusts_proofs: bool = True) -> None:
        """Unless it `trusts_proofs`, it goes on when all is proved, as the model may not be the whole truth."""
        self.observer = observer
        self.ledger = observer.ledger
        self.strategy = strategy
        self.search = Search(observer, seed, rounds_for(self.ledger.budget))
        self.atlas = self.search.atlas
        self.claims = Claims(self.search)
        self._boundary = Boundary(self.search)
        self._stopping = Stopping(self.search, self.claims) if trusts_proofs else None
        self.decisions: list[Allocation] = []
        self._tally: dict[str, list[int]] = {}
        self._found: set[int] = set()

    def rounds(self) -> Iterator[None]:
        """Run the campaign, pausing after each round. The atlas is whole at every pause."""
        rounds = self._adaptive_rounds() if self.strategy == "adaptive" else self._baseline_rounds()
        space, idle = self.search.space, 0
        size = space.size(space.lo, space.hi)
        while self.ledger.remaining >= self.observer.cost_per_point() and idle < tuning.IDLE_ROUNDS:
            spent = self.ledger.spent
            try:
                # The search does arithmetic on margins that are infinite or NaN, and expects to.
                with np.errstate(all="ignore"):
                    next(rounds)
            except StopIteration:
                self._close_round()
                break
            self._close_round()
            is_exhausted = len(self.search.observations.ids) >= size
            is_idle = self.ledger.spent == spent and (is_exhausted or self.search.round > self.search.rounds)
            idle = idle + 1 if is_idle else 0
            yield
        if self.ledger.instruments.enclosure:
            self.settle()
            self.claims.close()

    def settle(self) -> None:
        """Bring the atlas up to date with the observations, as after a round that was cut short."""
        if touched := self.atlas.catch_up():
            self._boundary.notice(touched)

    def cells(self) -> list[Cell]:
        """The cells as they would be reported now, with all the evidence applied."""
        self.settle()
        mark_scattered(self.search)
        pool_sparse_cells(self.atlas, self.observer.policy)
        cells = final_cells(self.atlas, self.observer.policy)
        with np.errstate(all="ignore"):
            in_reach = {threat.cell for threat in threats(self.search, cells)}
            in_reach.update(repeats(self.search, cells), within_reach(self.search, self._boundary.patches, cells))
        if self.search.follows_proof:  # samples miss a thin failure, wherever in the proof's open boxes it runs
            in_reach.update(cell for cell in cells if not cell.is_accurate)
        for cell in cells:
            cell.is_in_reach = cell in in_reach
        return cells

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        """Undoes what `cells` leaves behind, so that the search goes on alike whether or not anyone looked."""
        marks = {cell: (cell.scattered, cell.is_in_reach, cell.quiet_nearby) for cell in self.atlas.history}
        reach = {column: dict(known) for column, known in self.search.reach.items()}
        try:
            yield
        finally:
            self.search.reach = reach
            for cell, earlier in marks.items():
                cell.scattered, cell.is_in_reach, cell.quiet_nearby = earlier

    def _baseline_rounds(self) -> Iterator[None]:
        search, draw = self.search, stratified if self.strategy == "stratified" else uniform
        batch = max(tuning.FEWEST_IN_BATCH, self.ledger.budget // tuning.FEWEST_IN_BATCH)
        while True:
            points = draw(search, max(self.ledger.remaining // self.observer.cost_per_point(), 1))
            for start in range(0, len(points), batch):
                self._observe([(self.strategy, points[start : start + batch])], jumps=False)
                self.atlas.catch_up()
                yield

    def _adaptive_rounds(self) -> Iterator[None]:
        search = self.search
        coverage, sensitivity = Coverage(search), Sensitivity(search)
        uncertainty, contradiction = Uncertainty(search, self.claims), Contradiction(search)
        families: list[Family] = [coverage, self._boundary, uncertainty, sensitivity, contradiction]
        bandit = Bandit([family.name for family in families], search.random)
        opening = max(tuning.FEWEST_IN_BATCH, round(self.ledger.budget**tuning.OPENING_POWER / 2))
        opening = max(opening // self.observer.cost_per_point(), 1)
        running = self._advance(_Running(coverage.name, coverage.opening(opening), []), None, bandit)
        last_looks = self._last_looks(coverage, uncertainty, bandit)
        while True:
            self.settle()
            answers = self._serve(running)
            self.settle()
            running = [
                still
                for entry, answer in zip(running, answers, strict=True)
                if -1 not in answer
                for still in self._advance(entry, answer, bandit)
            ]
            yield
            bandit.age()
            if not search.follows_proof and self._boundary.is_outdone_by(self.claims.inaccurate) and self._is_aslant:
                self._follow_proof()
            remaining = self._remaining()
            search.is_confined = remaining in (Remaining.OPEN_CELLS, Remaining.QUIET_CELLS)
            if search.is_confined:
                spent = self.ledger.spent
                running += self._fill_lanes([each for each in families if each is not coverage], running, bandit)
                if not running and self.ledger.spent == spent:
                    if (last := next(last_looks, None)) is None:
                        break
                    running = last
                continue
            if remaining is Remaining.ANYTHING:
                running += self._fill_lanes(families, running, bandit)
                remaining = self._remaining()
            if remaining is Remaining.EXTREMES:
                running = self._towards_extremes(sensitivity, running, bandit)
                if not running:
                    running = self._advance(_Running(contradiction.name, audit(search), []), None, bandit)
                    if self._remaining() is Remaining.EXTREMES:
                        break
            elif remaining is Remaining.NOTHING:
                break
            if spare := self._spare_places(running):
                running += self._advance(_Running(coverage.name, coverage.next_task(spare), []), None, bandit)
        # The report gives each rule's closest run, which is usually at a corner or on a face.
        asked = [point for entry in running for point in entry.request]
        with search.judges.relations.measuring_all():
            self._observe([(coverage.name, coverage.take_landmarks() + asked)], jumps=False)

    @cached_property
    def _is_aslant(self) -> bool:
        return self.claims.inaccurate_boxes is not None and is_aslant(self.search, self.claims.inaccurate_boxes)

    def _follow_proof(self) -> None:
        """Take the cells from the proof of accuracy, which has cornered a thin failure more finely than runs have."""
        search, unproved = self.search, self.claims.inaccurate_boxes
        assert unproved is not None
        self._boundary.follow_proof(unproved)
        largest = tuning.LARGEST_IN_PATH / self.ledger.budget
        cells = [cell for cell in self.atlas.cells() if not cell.is_accurate and cell.volume <= largest]
        in_reach = {threat.cell for threat in threats(search, cells)}
        for cell in cells:
            cell.is_in_path = cell in in_reach or bool(cell.witnesses)
        search.follows_proof = True

    def _remaining(self) -> Remaining:
        return self._stopping.remaining() if self._stopping else Remaining.ANYTHING

    def _last_looks(self, coverage: Coverage, uncertainty: Uncertainty, bandit: Bandit) -> Iterator[list[_Running]]:
        """For when the search is confined and idle: samples of the cells left, then all that awaits a later round."""
        if self._remaining() is Remaining.QUIET_CELLS:
            sweep = coverage.sweep(int(tuning.SWEPT_SHARE * self._points_left()))
            yield self._advance(_Running(coverage.name, sweep, []), None, bandit)
        elif self.search.follows_proof:  # the cells left may fail in other ways too, such as at a landmark
            sweep = coverage.sweep(int(tuning.HOLE_SAMPLES * self.ledger.budget))
            yield self._advance(_Running(coverage.name, sweep, []), None, bandit)
        if task := uncertainty.visit_holes():
            yield self._advance(_Running(uncertainty.name, task, []), None, bandit)
        self.search.round = max(self.search.round, self.search.rounds)
        yield []

    def _towards_extremes(self, sensitivity: Sensitivity, running: list[_Running], bandit: Bandit) -> list[_Running]:
        """The descents that are under way, and all that have yet to begin."""
        running = [entry for entry in running if entry.family == sensitivity.name]
        while task := sensitivity.next_descent(self.search.width):
            running += self._advance(_Running(sensitivity.name, task, []), None, bandit)
        return running

    def _fill_lanes(self, families: list[Family], running: list[_Running], bandit: Bandit) -> list[_Running]:
        search, ledger = self.search, self.ledger
        lanes = max(2, math.ceil(self._points_left() / max(search.rounds - search.round, 1)))
        if not running and self._boundary.is_idle and tuning.EARLY < search.round / search.rounds < 1:
            # Nothing is waiting on an answer, so two rounds' work can share one batch.
            lanes *= 2
            search.round += 1
        busy = sum(len(entry.request) for entry in running)
        free = max(lanes - busy, int(tuning.FRESH_LANES * lanes), 1)
        if search.is_closing:
            # Long descents may be spending faster than planned, and must not leave the cells unsampled.
            lanes = max(lanes, busy)
        offering = {family.name: family for family in families}
        first = SETTLING if search.is_closing else ()
        started: list[_Running] = []
        covered, coverage_lanes = 0, math.ceil(tuning.COVERAGE_LANES * lanes)
        while free > 0 and offering:
            name = bandit.choose([name for name in offering if name in first] or list(offering))
            task = offering[name].next_task(min(free, coverage_lanes) if name == "coverage" else lanes)
            if task is None:
                del offering[name]
                continue
            spent = ledger.spent
            started += (fresh := self._advance(_Running(name, task, []), None, bandit))
            taken = sum(len(entry.request) for entry in fresh) + ledger.spent - spent
            free -= taken
            if name == "uncertainty" and self._remaining() is Remaining.NOTHING:
                break
            covered += taken if name == "coverage" else 0
            # While other work is under way, budget is kept back for what it will turn up.
            if (
                name == "coverage"
                and covered >= coverage_lanes
                and search.round < tuning.LATE * search.rounds
                and any(entry.family != "coverage" for entry in running + started)
            ):
                del offering[name]
        return started

    def _points_left(self) -> float:
        """How many more the budget pays for, if they cost what those so far have."""
        return self.ledger.remaining / max(self.ledger.evaluations / max(len(self.search.observations), 1), 1)

    def _spare_places(self, running: list[_Running]) -> int:
        """How many points would fill the last wave of a round of outside code. It never depends on the workers."""
        if not self.observer.model.outputs or self.ledger.budget < tuning.FEWEST_WAVES * tuning.WAVE:
            return 0
        requested = {point for entry in running for point in entry.request if point not in self.search.observations.ids}
        return -len(requested) % tuning.WAVE

    def _advance(self, entry: _Running, answer: list[int] | None, bandit: Bandit) -> list[_Running]:
        """Give a task its answer and take its next request. The list is empty once it has ended."""
        self.ledger.instruments.checkpoint()
        spent = self.ledger.spent
        try:
            entry.request = next(entry.task) if answer is None else entry.task.send(answer)
            # Points that have all been run before need no round. The cap makes even an endless task wait for one.
            known = self.search.observations.ids
            for _ in range(0 if entry.family == "coverage" else tuning.MOST_FREE_STEPS):
                if isinstance(entry.request, JumpTest) or not all(map(known.__contains__, entry.request)):
                    break
                entry.request = entry.task.send([known[point] for point in entry.request])
            gain = None
        except StopIteration as stop:
            entry.request, gain = [], stop.value
        spent = self.ledger.spent - spent
        self._count(entry.family, spent, 0, 0)
        entry.cost += (cost := spent + len(entry.request))
        bandit.charge(entry.family, cost)
        if gain is None:
            return [entry]
        bandit.settle(entry.family, entry.cost, gain + entry.bonus)
        return []

    def _serve(self, running: list[_Running]) -> list[list[int]]:
        answers: dict[int, list[int]] = {}
        for jumps in (True, False):
            chosen = {
                order: entry for order, entry in enumerate(running) if isinstance(entry.request, JumpTest) == jumps
            }
            if not chosen:
                continue
            served = self._observe([(entry.family, entry.request) for entry in chosen.values()], jumps)
            for (order, entry), (ids, new_causes) in zip(chosen.items(), served, strict=True):
                answers[order] = ids
                entry.bonus += entry.cost if new_causes else 0
        return [answers[order] for order in range(len(running))]

    def _observe(self, requests: list[tuple[str, list[Point]]], jumps: bool) -> list[tuple[list[int], int]]:
        """Run the requests as one batch. For each: its ids, and how many causes it was the first to show."""
        observations, spent = self.search.observations, self.ledger.spent
        counted = before = len(observations)
        all_ids = iter(self.observer.observe([point for _, request in requests for point in request], jumps))
        status, failed = observations.status, Status.FAILED
        may_be_new = np.count_nonzero(observations.witness_counts) > len(self._found)
        served = []
        for family, request in requests:
            ids = list(islice(all_ids, len(request)))
            fresh = range(counted, max(counted, max(ids) + 1) if ids else counted)
            counted = fresh.stop
            found = len(self._found)
            if may_be_new:
                self._found.update(np.nonzero(observations.table.failed[fresh.start : fresh.stop])[1].tolist())
            served.append((ids, len(self._found) - found))
            self._count(family, len(fresh), status[fresh.start : fresh.stop].count(failed), served[-1][1])
        self._count("judging", self.ledger.spent - spent - (len(observations) - before), 0, 0)
        return served

    def _count(self, family: str, spent: int, witnesses: int, new_causes: int) -> None:
        if spent:
            self.ledger.by_family[family] += spent
            tally = self._tally.setdefault(family, [0, 0, 0])
            tally[:] = tally[0] + spent, tally[1] + witnesses, tally[2] + new_causes

    def _close_round(self) -> None:
        self.decisions += [Allocation(self.search.round, family, *tally) for family, tally in self._tally.items()]
        self._tally = {}
        self.search.round += 1

"""The uncertainty family: proves quiet cells, and samples those that lack evidence.

A cell that will not prove is halved. When one half then proves, the other keeps its parent's place in the queue,
so the search runs down to a needle depth first, at two enclosures a level.
"""

import heapq
import itertools

import numpy as np

from aporia.atlas.labels import samples_missing
from aporia.atlas.tree import Cell, Proof
from aporia.evidence.ledger import ENCLOSURE_COST
from aporia.evidence.observations import Point, Status
from aporia.evidence.space import TINY
from aporia.search import tuning
from aporia.search.claims import Claims
from aporia.search.state import Search
from aporia.search.tasks import Task


def is_partly_excluded(search: Search, cell: Cell) -> bool:
    """Whether it is worth cutting along the edge of an `assume`."""
    statuses = map(search.observations.status.__getitem__, cell.samples)
    return cell.volume > tuning.SMALLEST_PART_EXCLUDED and Status.EXCLUDED in statuses


class Uncertainty:
    name = "uncertainty"

    def __init__(self, search: Search, claims: Claims) -> None:
        self._search, self._claims = search, claims
        self._atlas = search.atlas
        self._can_prove = search.ledger.instruments.enclosure is not None
        self._seen = 0
        self._order = itertools.count()
        self._to_prove: list[tuple[float, int, Cell]] = []
        self._to_sample: list[tuple[float, int, Cell, int]] = []
        self._waiting: list[tuple[float, int, Cell]] = []  # under threat, so the boundary family has them
        self._made: set[Cell] = set()
        self._spreads: dict[Cell, list[float]] = {}  # each input's share of the blame for a cell that did not prove
        self._proved = 0.0
        self._last_work = 0  # the instructions that the last batch of boxes followed
        self._next_proof_round = 0
        self._sampled_in = -1
        self._has_claimed = False
        self._hole_visits = list(tuning.HOLE_VISITS)
        self._provable = np.array([cause.provable for cause in search.judges.causes.all])

    def next_task(self, lanes: int) -> Task | None:
        search = self._search
        for cell in self._atlas.history[self._seen :]:
            heapq.heappush(self._to_sample, (-cell.volume, next(self._order), cell, 0))
            if cell not in self._made:
                heapq.heappush(self._to_prove, (-cell.volume, next(self._order), cell))
        self._seen = len(self._atlas.history)
        if self._can_prove and not self._has_claimed:
            self._has_claimed = True
            self._claims.open()
        if self._can_prove and search.round >= self._next_proof_round and (task := self._start_proofs(lanes)):
            return task
        if points := self._claims.take_doubtful_points(round(tuning.OPEN_SAMPLES * search.ledger.budget)):
            return self._sample(points)
        if self._hole_visits and search.ledger.spent >= self._hole_visits[0] * search.ledger.budget:
            self._hole_visits.pop(0)
            if not search.observations.has_witness and (task := self.visit_holes()):
                return task
        if self._sampled_in != search.round and search.round >= tuning.HOLD_BACK * search.rounds:
            self._sampled_in = search.round
            return self._start_sampling(lanes)
        return None

    def visit_holes(self) -> Task | None:
        """Where nearly all is proved, a fault that has not been found can only be in the little that is left."""
        search, holes = self._search, self._atlas.open_cells()
        volumes, count = [cell.volume for cell in holes], round(tuning.HOLE_SAMPLES * search.ledger.budget)
        if not (count and 0 < sum(volumes) < tuning.SMALL_OPEN_SHARE):
            return None
        chosen = search.random.choices(holes, volumes, k=count)
        return self._sample([search.draw.within(cell.lo, cell.hi) for cell in chosen])

    def _start_proofs(self, lanes: int) -> Task | None:
        search, ledger = self._search, self._search.ledger
        first = search.observations.table.steps[: min(len(search.observations), tuning.USUAL_SAMPLES)].tolist()
        steps = sum(first) / len(first)
        interval = min(1 + int(min(steps, self._last_work) // tuning.STEPS_PER_ROUND), search.line_rounds)
        self._next_proof_round = search.round + 1
        share = tuning.PROOF_ADVANCE + tuning.PROOF_REWARD * self._proved
        allowance = share * ledger.budget - ENCLOSURE_COST * ledger.enclosures
        # Cells that were cut along a proof are all ready at once, and a batch costs little more for being large.
        room = allowance if search.follows_proof else max(lanes, tuning.FEWEST_IN_BATCH) * interval
        most = int(min(allowance + ENCLOSURE_COST, ledger.remaining / 2, room) // ENCLOSURE_COST)
        groups = self._choose(most)
        if not groups:
            return None
        self._next_proof_round = search.round + interval
        return self._prove(groups)

    def _choose(self, most: int) -> list[tuple[float, Cell, list[Cell]]]:
        """Cells to enclose, in groups of a priority, a cell, and it or its parts."""
        search, groups = self._search, []
        waiting, self._waiting = self._waiting, []
        for entry in waiting:
            heapq.heappush(self._to_prove, entry)
        while self._to_prove and most > 0:
            entry = negated, _, cell = heapq.heappop(self._to_prove)
            if not cell.is_leaf or cell.proof in (Proof.FAILS, Proof.EXCLUDED):
                continue
            if cell.witnesses and (cell.proof is not Proof.UNTRIED or self._is_disproved(cell)):
                continue
            if -negated < 1 / search.ledger.budget:
                self._waiting.append(entry)
                break
            if cell.proof is Proof.UNTRIED:
                groups.append((-negated, cell, [cell]))
            elif cell.threatened or search.round < tuning.HOLD_BACK * search.rounds or most < 2:
                self._waiting.append(entry)
                continue
            else:
                is_open = cell.proof is Proof.UNDECIDED or is_partly_excluded(search, cell)
                parts = self._cut(cell, most) if is_open else []
                if not parts:
                    continue
                groups.append((-negated, cell, parts))
            most -= len(groups[-1][2])
        return groups

    def _is_disproved(self, cell: Cell) -> bool:
        """A cell that is suspicious for its accuracy or a relation may still be proved."""
        seen = self._search.observations
        if not np.count_nonzero(seen.witness_counts[self._provable]):
            return False
        return bool(np.count_nonzero(seen.table.failed.take(cell.witnesses, axis=0) & self._provable))

    def _cut(self, cell: Cell, most: int) -> list[Cell]:
        """Halves, or quarters where the enclosure could name the inputs to blame, as it then took far longer."""
        blame = self._spreads.pop(cell, None) or [0.0] * len(cell.lo)
        halves = self._halve(cell, blame)
        if not (halves and any(blame)) or most < 4:
            return halves
        blame[cell.axis] /= 4
        return [part for half in halves for part in self._halve(half, blame) or [half]]

    def _halve(self, cell: Cell, blame: list[float]) -> list[Cell]:
        axes = self._search.space.axes
        options = [
            (blame[index] + tuning.UNBLAMED_WEIGHT * axes[index].share(cell.lo[index], cell.hi[index]), -index, middle)
            for index in self._search.space.free
            if (middle := self._atlas.middle(cell, index)) is not None
        ]
        if not options:
            return []
        _, negated_index, middle = max(options)
        halves = self._atlas.split(cell, -negated_index, middle)
        self._made.update(halves)
        return list(halves)

    def _prove(self, groups: list[tuple[float, Cell, list[Cell]]]) -> Task:
        search = self._search
        cells = [cell for _, _, parts in groups for cell in parts]
        shape = len(cells), len(search.space.axes)
        lo, hi = (np.array(ends).reshape(shape) for ends in ([cell.lo for cell in cells], [cell.hi for cell in cells]))
        enclosure = search.ledger.instruments.enclosure
        assert enclosure is not None
        work, answer = enclosure.work, search.ledger.enclose(lo, hi)
        self._last_work = enclosure.work - work
        settled, probes = 0.0, []
        for row, cell in enumerate(cells):
            was_proved = cell.proof is Proof.HOLDS
            if answer.excluded[row]:
                cell.proof = Proof.EXCLUDED
            elif answer.holds[row] or was_proved:
                cell.proof = Proof.HOLDS
            else:
                cell.proof = Proof.FAILS if answer.fails[row] else Proof.UNDECIDED
            if cell.proof is Proof.UNDECIDED:
                self._spreads[cell] = (answer.spreads[row] ** 2 / max((answer.spreads[row] ** 2).sum(), TINY)).tolist()
            if cell.proof is not Proof.UNDECIDED and not was_proved:
                settled += cell.volume
            if cell.proof is Proof.FAILS or (cell.proof is Proof.UNDECIDED and len(cell.samples) < 2):
                probes.append(search.draw.within(cell.lo, cell.hi))
        self._proved += settled
        hopeless = {cell for cell, gave_up in zip(cells, answer.gave_up, strict=True) if gave_up}
        for priority, whole, parts in groups:
            self._requeue(priority, whole, parts, hopeless)
        yield probes
        return min(settled * search.ledger.budget, ENCLOSURE_COST * len(cells)) + tuning.PROOF_GAIN * len(cells)

    def _requeue(self, priority: float, whole: Cell, parts: list[Cell], hopeless: set[Cell]) -> None:
        cuts = len(parts) // 2
        is_cornered = bool(cuts) and sum(part.proof is Proof.HOLDS for part in parts) == len(parts) - 1
        for part in parts:
            if part.proof is Proof.UNDECIDED and cuts:
                part.cornered = whole.cornered + cuts if is_cornered else max(whole.cornered - cuts, 0)
            if part not in hopeless:
                decay = (tuning.CORNERED_DECAY if is_cornered else tuning.UNDECIDED_DECAY) ** cuts
                rank = priority * decay if part.proof is Proof.UNDECIDED else part.volume / 2
                heapq.heappush(self._to_prove, (-rank, next(self._order), part))

    def _start_sampling(self, lanes: int) -> Task | None:
        search, again = self._search, []
        points: list[Point] = []
        while self._to_sample and len(points) < lanes:
            negated, _, cell, tries = heapq.heappop(self._to_sample)
            if not cell.is_leaf or cell.witnesses or cell.proof is Proof.EXCLUDED:
                continue
            if missing := samples_missing(self._atlas, cell, search.judges.policy):
                count = 0 if cell.threatened else min(missing, lanes)
                points += [search.draw.within(cell.lo, cell.hi) for _ in range(count)]
                if count == missing:
                    tries += 1
                if tries < tuning.SAMPLING_TRIES:
                    again.append((negated / (1 + tries), next(self._order), cell, tries))
        for entry in again:
            heapq.heappush(self._to_sample, entry)
        return self._sample(points) if points else None

    def _sample(self, points: list[Point]) -> Task:
        yield points
        return tuning.SAMPLE_GAIN * len(points)

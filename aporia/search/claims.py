"""What a campaign proves apart from its cells: each rule on its own, accuracy, and checks on slopes.

What is proved needs no more companions or exact runs, and the search is sent to where accuracy would not prove.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from aporia.atlas.tree import Cell
from aporia.evidence.observations import Point
from aporia.proofs.cutting import Boxes
from aporia.proofs.obstacles import Obstacle
from aporia.proofs.prover import SLOPE_RELATIONS, ErrorLimit, Paving, Prover
from aporia.proofs.unproved import Unproved
from aporia.search import tuning
from aporia.search.state import Search


class Claims:
    def __init__(self, search: Search) -> None:
        self.proved: set[int] = set()  # the causes that are ruled out over the whole domain
        self.inaccurate = 1.0  # the share of the domain in which some result is not proved accurate
        self.inaccurate_boxes: Boxes | None = None  # the boxes that make up that share, once a proof has been tried
        self.unproved: list[Unproved] = []
        self.are_all_proved = False  # every check, and the accuracy of every result that is judged
        self._search, self._judges, self._model = search, search.judges, search.observer.model
        self._accuracy: dict[int, Paving] = {}  # by result
        self._slopes: dict[int, Paving] = {}  # by relation
        self._doubtful: list[Paving] = []
        self._tried_rules: list[int] = []

    @property
    def boxes(self) -> int:
        return self._prover.boxes if "_prover" in vars(self) else 0

    def sizes_of(self, result: int) -> tuple[float, float]:
        """Bounds on the size of its value, which the proof of its accuracy has found on the way."""
        unknown = 0.0, math.inf
        return self._prover.sizes.get(result, unknown) if self._judges.accuracy.proved[result] else unknown

    @cached_property
    def _prover(self) -> Prover:
        ledger = self._search.ledger
        assert ledger.instruments.enclosure is not None
        lanes = min(max(ledger.budget // tuning.BUDGET_PER_BOX, tuning.FEWEST_IN_BATCH), tuning.MOST_BOXES)
        return Prover(ledger.instruments.enclosure, self._judges.flow, lanes)

    def open(self) -> None:
        """Once the first points have shown how large the results are, and which claims are false."""
        judges, causes = self._judges, self._judges.causes
        limits = {
            index: ErrorLimit(*limit)
            for index, limit in enumerate(judges.accuracy.limits(judges.sizes))
            if limit is not None
        }
        paving = self._prover.accuracy(limits)
        if limits:
            # An open box of no volume still keeps the share from being the whole.
            self.inaccurate = max(math.fsum(paving.volumes.tolist()), 2.0**-53 if paving.boxes.number else 0.0)
            self.inaccurate_boxes = paving.boxes
        self._doubtful.append(paving)
        for claim, index in enumerate(limits):
            self._accuracy[index] = paving.of(claim)
            if paving.is_proved[claim]:
                self.proved.add(causes.column("inaccurate", index))
                judges.accuracy.proved[index] = True
        relations = [(index, each) for index, each in enumerate(self._model.relations) if each.kind in SLOPE_RELATIONS]
        for index, relation in relations[: tuning.MOST_SLOPES]:
            if not self._is_broken(cause := causes.column("relation", index)):
                self._slopes[index] = paving = self._prover.slope(relation)
                self._doubtful.append(paving)
                if paving.is_proved[0]:
                    self.proved.add(cause)
                    judges.relations.proved.add(index)
        is_accurate = bool(judges.accuracy.proved[list(limits)].all())
        self.are_all_proved = is_accurate and self.proved.issuperset(causes.of_relations)

    def take_doubtful_points(self, count: int) -> list[Point]:
        """Points where a claim would not prove, if that is so small a part that even samples would seldom be there."""
        small = [each for each in self._doubtful if each.boxes.number and each.volumes.sum() < tuning.SMALL_OPEN_SHARE]
        points, rng, self._doubtful = [], self._search.rng, []
        for paving in small:
            boxes = paving.boxes.chosen(rng.integers(paving.boxes.number, size=count // len(small)))
            points += [
                self._search.draw.within(lo, hi) for lo, hi in zip(boxes.lo.tolist(), boxes.hi.tolist(), strict=True)
            ]
        return points

    def are_unbroken_rules_proved(self) -> bool:
        """It tries a proof once, and again only when another rule has broken."""
        if (rules := self._undecided_rules()) and rules != self._tried_rules:
            self._prove_rules(self._open_cells())
            self._tried_rules = self._undecided_rules()
        return not self._undecided_rules()

    def close(self) -> None:
        """Once the cells are as proved as they will get."""
        open_rules = self._prove_rules(cells := self._open_cells())
        # A finding says more than a failed proof could.
        if not self._search.observations.has_witness:
            self._explain(cells, open_rules)

    def _open_cells(self) -> list[Cell]:
        return sorted(self._search.atlas.open_cells(), key=_by_volume)

    def _undecided_rules(self) -> list[int]:
        causes = enumerate(self._judges.causes.of_rules)
        return [index for index, cause in causes if cause not in self.proved and not self._is_broken(cause)]

    def _prove_rules(self, cells: list[Cell]) -> dict[int, Paving]:
        """In the cells that are not proved as a whole. Returns where each rule that does not prove stays open."""
        rules = self._undecided_rules()
        paving = self._prover.rules(rules, _boxes(cells)) if cells and rules else None
        open_rules = {index: paving.of(claim) for claim, index in enumerate(rules)} if paving else {}
        open_rules = {index: own for index, own in open_rules.items() if own.boxes.number}
        self.proved.update(self._judges.causes.of_rules[index] for index in rules if index not in open_rules)
        return open_rules

    def _explain(self, cells: list[Cell], open_rules: dict[int, Paving]) -> None:
        """One claim of each kind, as each takes a run, and an array would give the same reason many times."""
        model, prover = self._model, self._prover
        volumes = np.array([cell.volume for cell in cells])
        if cells and (obstacle := prover.why_not_ending(_boxes(cells[-1:]))):
            self._note("that every run ends well", obstacle, Paving(_boxes(cells), volumes[:, None] >= 0, volumes))
        for index, paving in list(open_rules.items())[:1]:
            too_wide = Obstacle("the enclosures of its sides stay too wide to decide it")
            self._note(f"`{model.rules[index].text}`", too_wide, paving)
        for index, paving in [each for each in self._slopes.items() if each[1].boxes.number][:1]:
            relation = model.relations[index]
            self._note(f"`{relation.text}`", prover.why_no_slope(relation, _smallest(paving)), paving)
        for index, paving in [each for each in self._accuracy.items() if each[1].boxes.number][:1]:
            obstacle = prover.why_not_accurate(index, _smallest(paving))
            self._note(f"the accuracy of {model.results[index].name}", obstacle, paving)

    def _note(self, claim: str, obstacle: Obstacle, paving: Paving) -> None:
        near = None
        if paving.volumes.sum() < tuning.SMALL_OPEN_SHARE:
            centre = self._prover.cutter.points(_smallest(paving), 0.5)[0].tolist()
            near = dict(zip((spec.name for spec in self._model.inputs), centre, strict=True))
        self.unproved.append(Unproved(claim, obstacle.reason, obstacle.span, near))

    def _is_broken(self, cause: int) -> bool:
        return bool(self._search.observations.witness_counts[cause])


def _by_volume(cell: Cell) -> float:
    return -cell.volume


def _boxes(cells: Sequence[Cell]) -> Boxes:
    return Boxes(np.array([cell.lo for cell in cells], float), np.array([cell.hi for cell in cells], float))


def _smallest(paving: Paving) -> Boxes:
    return paving.boxes.chosen(np.array([paving.volumes.argmin()]))

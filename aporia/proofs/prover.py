"""Proves one claim at a time over the whole domain: a rule, a result's accuracy, or a check on a slope.

The domain is cut into a few hundred boxes, and those that stay open are cut again, for a few rounds.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from aporia.execute.enclosure import reals
from aporia.execute.enclosure.encloser import Enclosure
from aporia.execute.enclosure.measures import Measures
from aporia.execute.enclosure.propagation import SLACK, over
from aporia.execute.executor import Bools, Floats
from aporia.ir.dataflow import Dataflow
from aporia.ir.formats import F64
from aporia.ir.model import Register, Relation
from aporia.proofs.cutting import Boxes, Cutter
from aporia.proofs.obstacles import Obstacle, find_bad_end, find_obstacle
from aporia.records import record

SLOPE_RELATIONS = ("monotone_up", "monotone_down", "lipschitz")

_ROUNDS = 5
# No more rounds for a kind of claim once it has followed this many instructions: some 50 ms.
_WORK = 600
# But the domain is cut at least once, unless it took this many as a whole.
_FIRST_WORK = 3000
# Nor after one that proved less than this share of what was open.
_LEAST_GAIN = 0.1
# A loop that costs more instructions than this to follow is accelerated.
_LOOP_WORK = 600
# In one round, the results past this many get only the pass forwards.
_MOST_BACKWARDS = 4

# For some boxes, and the claims that are open in any of them: [box, claim] where each is proved.
_Judge = Callable[[Boxes, Bools], Bools]


@record
class ErrorLimit:
    """An error is allowed up to `relative` times the exact value's size, and up to `absolute` in any case."""

    relative: float
    absolute: float


@record
class Paving:
    """The boxes in which some claim is not proved."""

    boxes: Boxes
    is_open: Bools  # [box, claim]
    volumes: Floats

    @property
    def is_proved(self) -> Bools:
        return ~self.is_open.any(axis=0)  # type: ignore[return-value]

    def of(self, claim: int) -> "Paving":
        rows = self.is_open[:, claim]
        return Paving(self.boxes.chosen(rows), self.is_open[rows, claim : claim + 1], self.volumes[rows])


class Prover:
    def __init__(self, enclosure: Enclosure, flow: Dataflow, boxes_per_round: int) -> None:
        self.boxes = 0  # enclosed so far
        # By result: the least and the greatest size of its value, in the boxes where it is proved accurate.
        self.sizes: dict[int, tuple[float, float]] = {}
        self.cutter = Cutter(enclosure.model)
        self._model, self._flow = enclosure.model, flow
        self._enclosure, self._measurer = enclosure.afresh(), enclosure.afresh(_LOOP_WORK)
        self._lanes = boxes_per_round
        self._accelerates, self._work = False, 0

    def rules(self, indices: Sequence[int], unproved: Boxes) -> Paving:
        """Each is known to hold outside the unproved boxes."""

        def judge(boxes: Boxes, _: Bools) -> Bools:
            work = self._enclosure.work
            proved: Bools = self._enclosure.enclose(*boxes).rules[:, indices]
            self._work += self._enclosure.work - work
            return proved

        registers = [register for index in indices for register in self._flow.conditions[index]]
        return self._pave(judge, len(indices), registers, unproved, needs_all=True)

    def accuracy(self, limits: Mapping[int, ErrorLimit]) -> Paving:
        """One claim for each of these results."""
        registers = [self._model.results[index].register for index in limits]

        def judge(boxes: Boxes, wanted: Bools) -> Bools:
            measures, backwards = self._measure(boxes), 0
            proved = np.zeros((boxes.number, len(limits)), np.bool_)
            for claim, (register, limit) in enumerate(zip(registers, limits.values(), strict=True)):
                if wanted[claim] and not measures.may_stop.all():
                    proved[:, claim] = _is_within(measures, register, limit, backwards=False)
                    # The pass backwards gains a small factor, or an identity; it never finds a bound where none is.
                    is_bounded = np.isfinite(measures.absolute(register, backwards=False))
                    if (is_bounded & ~proved[:, claim]).any() and backwards < _MOST_BACKWARDS:
                        backwards += 1
                        proved[:, claim] = _is_within(measures, register, limit, backwards=True)
            proved &= ~(measures.may_stop | measures.excluded)[:, None]
            for index, register, rows in zip(limits, registers, proved.T, strict=True):
                if np.count_nonzero(rows):
                    self._note_sizes(index, measures.value(register).ends[:, rows])
            return proved | measures.excluded[:, None]

        return self._pave(judge, len(limits), registers)

    def slope(self, relation: Relation) -> Paving:
        """The exact value is monotone, or no steeper than the limit, along every line through the domain.

        Two points of such a line are joined by steps that each stay in one box, provided that the boxes share their
        faces and that no point on the way is ruled out.
        """
        register, (index,) = self._model.results[relation.subject].register, relation.inputs
        has_gaps = index in self._flow.inputs_of(*self._flow.gates)

        def judge(boxes: Boxes, _: Bools) -> Bools:
            measures = self._measure(boxes)
            least, most = slope = measures.slope(register, index)
            if relation.kind == "lipschitz":
                holds = reals.size(slope) <= relation.parameters[0]
            else:
                holds = least >= 0 if relation.kind == "monotone_up" else most <= 0
            whole = self.cutter.whole
            is_one_step = (boxes.lo[:, index] == whole.lo[0, index]) & (boxes.hi[:, index] == whole.hi[0, index])
            if has_gaps:
                holds &= measures.is_whole | is_one_step
            proved: Bools = holds | (measures.excluded & (is_one_step | (not has_gaps)))
            return proved[:, None]

        uncut = () if self._model.inputs[index].kind == "real" else (index,)
        return self._pave(judge, 1, [register], uncut=uncut, needs_all=True)

    def why_not_accurate(self, result: int, box: Boxes) -> Obstacle:
        measures, register = self._measure(box), self._model.results[result].register
        may_stop = measures.may_stop[0] and not self._enclosure.enclose(*box).ends[0]
        if may_stop and (obstacle := find_bad_end(self._model, measures)):
            return obstacle
        if not np.isfinite(measures.absolute(register, backwards=False)[0]):
            return find_obstacle(measures, register, 0)
        node = max(measures.terms(register), key=lambda term: float(np.max(term.bound))).node
        if node.operation is None:
            return Obstacle("the bound on the error that builds up in a loop is over the limit")
        return Obstacle("the bound on its error is over the limit, most of all through rounding", node.operation.span)

    def why_no_slope(self, relation: Relation, box: Boxes) -> Obstacle:
        measures, register = self._measure(box), self._model.results[relation.subject].register
        name = self._model.inputs[relation.inputs[0]].name
        if not np.isfinite(measures.absolute(register, backwards=False)[0]):
            return find_obstacle(measures, register, 0)
        if self._accelerates:
            return Obstacle("no slope is followed through a long loop")
        if not measures.is_whole[0] and relation.inputs[0] in self._flow.inputs_of(*self._flow.gates):
            return Obstacle(f"some values of {name} may be ruled out between those that are not")
        if not reals.is_bounded(measures.slope(register, relation.inputs[0]))[0]:
            return Obstacle(f"the value may jump, or be infinitely steep, as {name} changes")
        wanted = "reaches past the limit" if relation.kind == "lipschitz" else "holds both signs"
        return Obstacle(f"the enclosure of the slope {wanted}")

    def why_not_ending(self, box: Boxes) -> Obstacle | None:
        """None if the runs in this box are shown to end, with finite results."""
        if self._enclosure.enclose(*box).ends[0]:
            return None
        return find_bad_end(self._model, self._measure(box))

    def _note_sizes(self, result: int, ends: Floats) -> None:
        least, most = self.sizes.get(result, (math.inf, 0.0))
        self.sizes[result] = float(reals.least_size(ends).min(initial=least)), float(reals.size(ends).max(initial=most))

    def _measure(self, boxes: Boxes) -> Measures:
        measures = self._measurer.measure(*boxes, self._accelerates)
        if measures.is_overworked:
            self._accelerates = True
            return self._measure(boxes)
        self._work += measures.work
        self._lanes = min(self._lanes, measures.most_boxes)
        return measures

    def _pave(
        self,
        judge: _Judge,
        claims: int,
        about: Sequence[Register],
        within: Boxes | None = None,
        uncut: Sequence[int] = (),
        needs_all: bool = False,
    ) -> Paving:
        """With `needs_all`, a share of the domain is worth nothing, so it gives up sooner."""
        cutter, self._work = self.cutter, 0
        weights = np.zeros(len(self._model.inputs))
        weights[list(self._flow.inputs_of(*about, *self._flow.gates))] = 1
        weights[list(uncut)] = 0
        with np.errstate(all="ignore"):
            paving = self._judged(judge, cutter.whole, np.ones((1, claims), np.bool_))
            if within is not None and paving.boxes.number:
                paving = self._judged(judge, within, paving.is_open.repeat(within.number, axis=0))
            for done in range(_ROUNDS):
                number, before = paving.boxes.number, paving.volumes.sum()
                if (
                    not number
                    or self._work > (_WORK if done else _FIRST_WORK)
                    or (needs_all and number > self._lanes // 2)
                ):
                    break
                order = np.argsort(-paving.volumes, kind="stable")
                rows, rest = order[: self._lanes // 2], order[self._lanes // 2 :]
                times = int(math.log2(self._lanes / max(len(rows), 1)))
                parts, parents = cutter.cut(paving.boxes.chosen(rows), weights, times)
                if parts.number == len(rows):
                    break
                found = self._judged(judge, parts, paving.is_open[rows[parents]])
                paving = Paving(
                    paving.boxes.chosen(rest).joined(found.boxes),
                    np.concatenate((paving.is_open[rest], found.is_open)),
                    np.concatenate((paving.volumes[rest], found.volumes)),
                )
                if done and paving.volumes.sum() > (1 - _LEAST_GAIN) * before:
                    break
        return paving

    def _judged(self, judge: _Judge, boxes: Boxes, is_open: Bools) -> Paving:
        self.boxes += boxes.number
        is_open = is_open & ~judge(boxes, np.asarray(is_open.any(axis=0)))
        rows = np.flatnonzero(is_open.any(axis=1))
        boxes = boxes.chosen(rows)
        return Paving(boxes, is_open[rows], self.cutter.volumes(boxes))


def _is_within(measures: Measures, register: Register, limit: ErrorLimit, backwards: bool) -> Bools:
    value = measures.value(register)
    absolute, (relative, rest) = measures.absolute(register, backwards), measures.error(register)
    # |exact| >= |float| - error, so error <= r / (1 + r) * |float| gives error <= r * |exact|.
    allowed = limit.relative / (1 + limit.relative) / SLACK
    least = reals.least_size(reals.of(value))
    # The error over the limit is largest for the float at which the limit turns from absolute to relative.
    turning = np.maximum(least, limit.absolute / allowed if allowed else np.inf)
    is_small: Bools = (relative + over(rest, turning)) * SLACK**2 + F64.smallest <= allowed
    is_within: Bools = (absolute <= limit.absolute) | (absolute * SLACK + F64.smallest <= allowed * least)
    is_bounded: Bools = np.isfinite(absolute)
    return is_within | (is_small & is_bounded)

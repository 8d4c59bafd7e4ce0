"""A proved range and round-off bounds for values of a model, by branch and bound.

Each box has four figures for each value: its errors, and the two ends of its range. The boxes with the worst figures
are cut further, hundreds to a batch, until the worst is near what a single point gives, which no cut can get under.
"""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from aporia.execute.enclosure.encloser import WORK_CAP, Enclosure
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.measures import Measures
from aporia.execute.executor import Checkpoint, Floats, Ints, keep_going
from aporia.ir.dataflow import Dataflow
from aporia.ir.model import Model, Operation, Register
from aporia.proofs.cutting import Boxes, Cutter
from aporia.proofs.obstacles import Obstacle, find_obstacle
from aporia.records import record

ABSOLUTE, RELATIVE, LOW, HIGH = range(4)  # the least value is negated, so that a larger figure is always worse

# A round costs as much for so many boxes as for none.
_BOXES_PER_ROUND = 384
_PROBES_PER_FIGURE = 2
# A figure is good enough within this share of what a point gives; for a range, within this share of its width.
_TOLERANCES = np.array([0.02, 0.2, 0.01, 0.01])
# A figure that is still infinite after so many rounds is given up, unless there is time to spare.
_HOPEFUL_ROUNDS = 5
# With more values than this, only the pass forwards is affordable for each.
_MOST_BACKWARDS = 12
# A range is loose if it passes what points have shown by this share. So many boxes may then be enclosed again.
_LOOSE, _MOST_SHARPENED = 0.02, 4096
_MOST_KEPT, _WORST_KEPT = 200_000, 16  # boxes


@record
class Effort:
    rounds: int = 8
    work: int = 12_000  # instructions followed, in all rounds, each counted once for each pass backwards
    loop_work: int = 4 * WORK_CAP  # instructions followed in the loops of one round
    seconds: float | None = None  # go on past `rounds` and `work` for this long, with no tolerance
    sharpens_ranges: bool = True  # at the end, by dearer means. That changes no bound on an error


USUAL = Effort()


@record
class ProvedBound:
    """Of one value, over the admitted points whose runs get to the end. An error with no proved bound is infinite."""

    lo: float  # of the floats; both ends are NaN if there is no such point
    hi: float
    may_be_nan: bool
    absolute: float
    relative: float
    worst: Boxes  # where the absolute bound is largest, worst first
    terms: tuple[tuple[Operation, float], ...]  # each operation's share of the bound in the worst box, largest first
    obstacle: Obstacle | None  # why there is no absolute bound


def find_bounds(
    model: Model, registers: Sequence[Register], effort: Effort = USUAL, checkpoint: Checkpoint = keep_going
) -> list[ProvedBound]:
    """For registers that hold numbers when the model ends. The model must have no `output`."""
    if not registers:
        return []
    enclosure = Enclosure(model, checkpoint, effort.loop_work)
    # Following the passes of a loop knows more, but acceleration is so much cheaper that it can cut far finer.
    searches = [_Search(enclosure, registers, accelerates) for accelerates in dict.fromkeys((bool(model.loops), False))]
    searches = [search for search in searches if not search.is_too_long]
    effort = replace(effort, seconds=effort.seconds and effort.seconds / len(searches))
    with np.errstate(all="ignore"):
        return [reduce(_best, bounds) for bounds in zip(*(search.run(effort) for search in searches), strict=True)]


def _best(a: ProvedBound, b: ProvedBound) -> ProvedBound:
    lo, hi = float(np.maximum(a.lo, b.lo)), float(np.minimum(a.hi, b.hi))
    both = {"may_be_nan": a.may_be_nan and b.may_be_nan, "relative": min(a.relative, b.relative)}
    return replace(a if a.absolute < b.absolute else b, lo=lo, hi=hi, **both)  # type: ignore[arg-type]


class _Search:
    def __init__(self, enclosure: Enclosure, registers: Sequence[Register], accelerates: bool) -> None:
        self._enclosure, self._registers, self._accelerates = enclosure, registers, accelerates
        self._cutter = Cutter(model := enclosure.model, by_size=True)
        whole = enclosure.measure(*self._cutter.whole, accelerates)
        self.is_too_long, self._lanes = whole.is_overworked, min(_BOXES_PER_ROUND, whole.most_boxes)
        self._most_boxes = whole.most_boxes
        flow = Dataflow(model)
        inputs = np.arange(len(model.inputs))
        self._backwards = len(registers) <= _MOST_BACKWARDS
        self._relevant = np.ones((len(registers), len(inputs)))
        if self._backwards:
            self._relevant[:] = [np.isin(inputs, flow.inputs_of(each, *flow.assumptions)) for each in registers]
        self._reached = np.full((len(registers), 4), -np.inf)  # by single points
        self._work = 0

    def run(self, effort: Effort) -> list[ProvedBound]:
        self._effort, start = effort, time.monotonic()
        boxes, _ = self._cutter.cut(self._cutter.whole, self._relevant.max(axis=0), int(math.log2(self._lanes)))
        figures, nans = self._measure(boxes)
        done = 1
        while True:
            is_extra = done >= effort.rounds or self._work >= effort.work
            if is_extra and (not effort.seconds or time.monotonic() - start > effort.seconds or len(nans) > _MOST_KEPT):
                break
            rows, weights, probes = self._worst(boxes, figures, done)
            times = max(int(math.log2(self._lanes / max(len(rows), 1))), 1)
            parts, parents = self._cutter.cut(boxes.chosen(rows), weights, times)
            if parts.number == len(rows):
                break
            found, found_nans = self._measure(parts.joined(Boxes(probes, probes)))
            self._reached = np.maximum(self._reached, found[parts.number :].max(axis=0))
            kept = np.delete(np.arange(boxes.number), rows)
            boxes = boxes.chosen(kept).joined(parts)
            figures = np.concatenate((figures[kept], np.minimum(found[: parts.number], figures[rows[parents]])))
            nans = np.concatenate((nans[kept], found_nans[: parts.number] & nans[rows[parents]]))
            done += 1
        if effort.sharpens_ranges:
            self._sharpen(boxes, figures, nans)
        return self._bounds(boxes, figures, [bool(each.any()) for each in nans.T])

    def _worst(self, boxes: Boxes, figures: Floats, done: int) -> tuple[Ints, Floats, Floats]:
        """The boxes to cut, how much each input matters to each, and points to try beside them."""
        worst, reached = figures.max(axis=0), self._reached
        scales = np.abs(reached)
        scales[:, LOW:] = (reached[:, LOW] + reached[:, HIGH])[:, None]
        tolerance = 2.0**-20 if self._effort.seconds else _TOLERANCES
        goals = np.where(np.isfinite(scales), reached + tolerance * scales, reached)
        is_open = (worst > goals) & (np.isfinite(worst) | (done <= _HOPEFUL_ROUNDS) | bool(self._effort.seconds))
        # A value that takes both signs has no relative bound, unless it has one with no regard to its size.
        is_open[:, RELATIVE] &= np.isfinite(worst[:, RELATIVE]) | (reached[:, LOW:].min(axis=1) < 0)
        chosen: dict[int, int] = {}
        probes = []
        room = max(self._lanes // 4 // max(int(is_open.sum()), 1), 1)
        for value, figure in np.argwhere(is_open).tolist():
            column = figures[:, value, figure]
            rows = np.argsort(-column, kind="stable")[:room]
            chosen |= dict.fromkeys(rows[column[rows] > goals[value, figure]].tolist(), value)
            probes += rows[:_PROBES_PER_FIGURE].tolist()
        rows = np.array(list(chosen)[: max(self._lanes // 2, 1)], np.int64)
        near = boxes.chosen(np.array(probes[: self._lanes // 8 + 1], np.int64))
        # The worst point is often at a face of the domain.
        whole = self._cutter.whole
        outermost = np.where(near.lo == whole.lo, 0.0, np.where(near.hi == whole.hi, 1.0, 0.5))
        points = np.concatenate([self._cutter.points(near, fractions) for fractions in (0.5, outermost)])
        return rows, self._relevant[[chosen[row] for row in rows.tolist()]], points

    def _sharpen(self, boxes: Boxes, figures: Floats, nans: np.ndarray) -> None:
        """Encloses by dearer means the boxes whose ranges are still much wider than points have shown."""
        reached = self._reached[:, LOW:]
        goals = np.nan_to_num(reached + _LOOSE * reached.sum(axis=1, keepdims=True), nan=-np.inf, neginf=-np.inf)
        is_loose = (figures[:, :, LOW:] > goals).any(axis=2)
        values, rows = np.flatnonzero(is_loose.any(axis=0)).tolist(), np.flatnonzero(is_loose.any(axis=1))
        registers, enclosure = [self._registers[at] for at in values], self._enclosure
        if not 0 < len(values) <= _MOST_BACKWARDS or len(rows) > _MOST_SHARPENED:
            return
        if self._accelerates and enclosure.suits_induction:
            found = enclosure.by_induction(*boxes.chosen(rows), registers)
        elif not enclosure.model.loops and len(rows) <= self._most_boxes:
            measures = enclosure.measure(*boxes.chosen(rows))
            found = [measures.best_conditioned(register) for register in registers]
        else:
            return
        for at, value in zip(values, found, strict=True):
            figures[rows, at, LOW:] = np.minimum(figures[rows, at, LOW:], _ends(value).T)
            nans[rows, at] &= value.nan

    def _measure(self, boxes: Boxes) -> tuple[Floats, np.ndarray]:
        """The figures [box, value, figure], and whether each value may be NaN."""
        measures = self._enclosure.measure(*boxes, self._accelerates)
        self._work += measures.work * (len(self._registers) if self._backwards and not self._accelerates else 1)
        figures, nans = np.empty((len(measures.excluded), len(self._registers), 4)), []
        for at, register in enumerate(self._registers):
            value = measures.tightest(register) if self._backwards else measures.value(register)
            absolute = measures.absolute(register, self._backwards)
            figures[:, at] = np.transpose((absolute, measures.relative(register, absolute, value), *_ends(value)))
            nans.append(value.nan & ~measures.excluded)
        figures[measures.excluded] = -np.inf
        return figures, np.transpose(nans)

    def _bounds(self, boxes: Boxes, figures: Floats, nans: list[bool]) -> list[ProvedBound]:
        worst = [np.argsort(-figures[:, at, ABSOLUTE], kind="stable")[:_WORST_KEPT] for at in range(len(nans))]
        firsts = boxes.chosen(np.array([rows[0] for rows in worst][: self._lanes]))
        measures = self._enclosure.measure(*firsts, self._accelerates)
        bounds = []
        for at, (absolute, relative, low, high) in enumerate(figures.max(axis=0).tolist()):
            register, is_explained = self._registers[at], at < min(firsts.number, 4 * _MOST_BACKWARDS)
            lo, hi = (-low + 0.0, high + 0.0) if -low <= high else (math.nan, math.nan)
            terms = _terms(measures, register, at) if is_explained and 0 < absolute < math.inf else ()
            obstacle = find_obstacle(measures, register, at) if is_explained and absolute == math.inf else None
            errors = max(absolute, 0.0), max(relative, 0.0)
            bounds.append(ProvedBound(lo, hi, nans[at], *errors, boxes.chosen(worst[at]), terms, obstacle))
        return bounds


def _ends(value: Interval) -> Floats:
    """The figures LOW and HIGH."""
    return np.nan_to_num(np.array((-value.lo, value.hi), np.float64), nan=-np.inf, posinf=np.inf, neginf=-np.inf)


def _terms(measures: Measures, register: Register, box: int) -> tuple[tuple[Operation, float], ...]:
    """The passes of a loop count together."""
    parts: dict[Operation, float] = defaultdict(float)
    total = 0.0
    for node, _, bound in measures.terms(register):
        total += (part := float(np.broadcast_to(bound, measures.excluded.shape)[box]))
        if node.operation and part:
            parts[node.operation] += part
    if not 0 < total < math.inf:
        return ()
    return tuple(sorted(((operation, part / total) for operation, part in parts.items()), key=lambda term: -term[1]))

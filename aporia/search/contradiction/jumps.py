"""Hunting for a jump along one input, which a relation's own small nudge would step over only by luck."""

import math
from itertools import pairwise

import numpy as np

from aporia.atlas.bands import Bracket
from aporia.evidence.margins import MarginKind
from aporia.evidence.observations import Point, Status
from aporia.ir.model import Relation
from aporia.search import tuning
from aporia.search.lines import close_seam, seam_between
from aporia.search.state import Search
from aporia.search.tasks import JumpTest, Steps, moved, together

_JUMPING = (MarginKind.SEAM, MarginKind.STEP, MarginKind.POLE, MarginKind.PEAK)
_MOST_EXTRA_LINES = 3


def hunt_jump(search: Search, relation: Relation) -> Steps[None]:
    """Along a line anywhere, and along some that meet a seam which only a part of the domain has."""
    seams = [
        column
        for column, margin in enumerate(search.judges.margins)
        if margin.kind in _JUMPING and relation.inputs[0] in margin.inputs
    ]
    bases = [_base(search), *_bases_beside(search, seams)]
    yield from together([_scan(search, relation, base, seams) for base in bases])


def _scan(search: Search, relation: Relation, base: Point, seams: list[int]) -> Steps[None]:
    """Scan one line; close in on every seam that crosses it and on its most abrupt step; test the relation there."""
    index = relation.inputs[0]
    axis = search.space.axes[index]
    inner = [(step + tuning.SCAN_JITTER * search.random.uniform(-1, 1)) / tuning.SCAN for step in range(1, tuning.SCAN)]
    line = yield [moved(base, index, axis.between(axis.lo, axis.hi, fraction)) for fraction in (0.0, *inner, 1.0)]
    crossings = [
        (Bracket(index, below, above), column, level)
        for column in seams
        for below, above in pairwise(line)
        if (level := seam_between(search, below, above, column)) is not None
    ]
    chosen = search.random.sample(crossings, min(len(crossings), 2 + search.width))
    if seams_closed := (yield from together([close_seam(search, *crossing) for crossing in chosen])):
        # Each is tested against the float above it, so the last needs no test of its own.
        yield JumpTest([point for points in seams_closed for point in points[:-1]])
    end = None if any(map(search.failed, line)) else (yield from _close_step(search, relation, line))
    yield JumpTest([end or search.observations.points[line[1]]])


def _base(search: Search) -> Point:
    """Any observation: many lie on seams and faces, where a line is more likely to meet something."""
    if search.random.random() < 0.5:
        return search.draw.anywhere()
    return search.random.choice(search.observations.points)


def _bases_beside(search: Search, seams: list[int]) -> list[Point]:
    """A seam in an arm, or a branch cut, has a margin at some points only. A line through any other may miss it."""
    observations = search.observations
    if len(search.space.free) < 2:
        return []
    is_met = np.isfinite(observations.table.margins[: len(observations), seams])
    partial = [np.flatnonzero(met).tolist() for met in is_met.T if met.any() and not met.all()]
    chosen = search.random.sample(partial, min(len(partial), _MOST_EXTRA_LINES))
    return [observations.points[search.random.choice(rows)] for rows in chosen]


def _close_step(search: Search, relation: Relation, line: list[int]) -> Steps[Point | None]:
    """Keep the interval whose rise departs most from the line's usual slope, until it is one float wide."""
    index, observations = relation.inputs[0], search.observations
    axis, first_departure, previous = search.space.axes[index], None, None
    while True:
        line = [sample for sample in dict.fromkeys(line) if observations.status[sample] is not Status.EXCLUDED]
        values = [observations.points[sample][index] for sample in line]
        results = observations.table.results[line, relation.subject].tolist()
        steps = [
            (axis.fraction(values[0], values[-1], b) - axis.fraction(values[0], values[-1], a), after - before)
            for (a, b), (before, after) in zip(pairwise(values), pairwise(results), strict=True)
        ]
        if not steps or not all(run > 0 and math.isfinite(rise) for run, rise in steps):
            return None
        usual = sorted(rise / run for run, rise in steps)[(len(steps) - 1) // 2]
        departures = [_suspicion(relation, rise, rise - usual * run) for run, rise in steps]
        worst = max(range(len(steps)), key=departures.__getitem__)
        first_departure = first_departure or departures[worst]
        lo, hi, point = values[worst], values[worst + 1], observations.points[line[worst]]
        is_within_nudge = relation.kind != "continuous" and axis.share(lo, hi) < search.judges.policy.nudge
        if axis.step(lo, 1) == hi or is_within_nudge:
            return point
        if not departures[worst] > tuning.FADED * first_departure or search.failed(line[worst]):
            return None
        if (lo, hi) == previous:  # `assume` ruled out every cut, so the step lies across a gap in the domain
            return None
        previous = lo, hi
        cuts = 2 * search.width + 2
        inside = {axis.between(lo, hi, (cut + 1) / (cuts + 1)) for cut in range(cuts)} | (
            {0.0} if lo < 0 < hi else set()
        )
        if lo == 0 or hi == 0:
            inside.add(axis.step(0.0, 1 if hi else -1))
        line = [line[worst], *(yield [moved(point, index, value) for value in sorted(inside)]), line[worst + 1]]


def _suspicion(relation: Relation, rise: float, departure: float) -> float:
    """A monotone value may jump the way that it is going."""
    if relation.kind in ("monotone_up", "monotone_down"):
        sign = 1 if relation.kind == "monotone_up" else -1
        return max(-sign * departure, 0.0) + max(-sign * rise, 0.0)
    return abs(departure)

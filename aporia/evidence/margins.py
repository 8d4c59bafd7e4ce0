"""Margins: numbers that say how close a run came to trouble, and which of a long model's many the search follows."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from aporia.execute.enclosure.ranges import Ranges
from aporia.ir.model import Calls, Register
from aporia.records import record
from aporia.source.spans import Span

# No budget could follow more margins of one kind than this, and each takes memory in every observation.
MARGINS_PER_KIND = 32
# More than this many from one place in the source are the elements of an array, and share a margin.
_FEW_ALIKE = 4


class MarginKind(IntEnum):
    """In the order in which the search takes them up."""

    RULE = 0  # the slack of a `require`
    RELATION = 1  # the slack of a `check`
    DOMAIN = 2  # how far an operand is from making NaN or overflowing
    POLE = 3  # a divisor
    ASSUMPTION = 4  # the slack of an `assume`
    SEAM = 5  # the gap at an `if`, an `until`, a `min` or a `max`
    STEP = 6  # what a `floor`, a `round` or a `%` steps with; it does so at whole numbers, not only at zero
    ROUNDING = 7  # how many e-folds the rounding estimate is under the limit
    PEAK = 8  # the argument of a function that is flat away from zero
    CANCELLATION = 9  # a sum or a difference
    PASSES = 10  # minus the passes of an `until` loop
    SIZE = 11  # one over the size of a result

    @property
    def fails_below_zero(self) -> bool:
        return self <= MarginKind.DOMAIN

    @property
    def is_provable(self) -> bool:
        """Whether a proof rules out all that it leads to, so that it is not worth following in a proved cell."""
        return self in (MarginKind.RULE, MarginKind.PASSES)

    @property
    def two_sided(self) -> bool:
        """Whether it is zero itself that matters, from either side."""
        return self not in (MarginKind.RULE, MarginKind.RELATION, MarginKind.DOMAIN, *_ONLY_FALLING)


_ONLY_FALLING = (MarginKind.STEP, MarginKind.ROUNDING, MarginKind.PASSES, MarginKind.SIZE)
# The least of several such margins would say nothing of any.
_NEVER_SHARED = (MarginKind.STEP, MarginKind.PEAK, MarginKind.CANCELLATION)


@record
class Margin:
    kind: MarginKind
    span: Span
    inputs: tuple[int, ...]  # those that it depends on
    cause: int | None = None  # the column of the cause that it leads to, where that is certain
    about: tuple[Register, ...] = ()  # the model's own values that it measures
    in_loop: bool = False  # it is the worst of many passes


class Candidate(NamedTuple):
    kind: MarginKind
    value: Register
    about: Register  # of the model's own: it depends on the same inputs
    span: Span
    cause: int | None
    origin: tuple[Span, Calls]  # of the operation that it is about
    in_loop: bool


def choose(candidates: Sequence[Candidate], ranges: Callable[[], Ranges] | None) -> list[list[int]]:
    """For each margin, the candidates of which it reports the worst. `ranges` is called only if there are too many."""
    alike: dict[object, list[int]] = defaultdict(list)
    for index, each in enumerate(candidates):
        alike[each.kind, each.cause, each.origin].append(index)
    by_kind: dict[MarginKind, list[list[int]]] = defaultdict(list)
    for group in alike.values():
        if len(group) <= _FEW_ALIKE:
            by_kind[candidates[group[0]].kind] += [[index] for index in group]
        else:
            by_kind[kind := candidates[group[0]].kind].append(group[-1:] if kind in _NEVER_SHARED else group)
    if any(len(groups) > MARGINS_PER_KIND for groups in by_kind.values()):
        known = ranges() if ranges else None
        clearances = [_clearance(each, known) if known else 0.0 for each in candidates]
        by_kind = {kind: _most_hazardous(kind, groups, clearances) for kind, groups in by_kind.items()}
    return sorted(group for groups in by_kind.values() for group in groups)


def _most_hazardous(kind: MarginKind, groups: list[list[int]], clearances: list[float]) -> list[list[int]]:
    """Those that may reach zero are never dropped, if they can share. Among equals, the later feed fewer others."""
    ranked = sorted(groups, key=lambda group: (min(clearances[index] for index in group), -group[0]))
    kept = ranked[:MARGINS_PER_KIND]
    for place, group in enumerate(ranked[MARGINS_PER_KIND:]):
        if kind not in _NEVER_SHARED and not all(clearances[index] for index in group):
            kept[place % MARGINS_PER_KIND] += group
    return kept


def _clearance(candidate: Candidate, ranges: Ranges) -> float:
    """How far its range stays from zero, in widths of that range."""
    lo, hi = float(ranges.lo[candidate.value]), float(ranges.hi[candidate.value])
    if math.isnan(lo):
        return math.inf
    if candidate.kind is MarginKind.STEP:
        return 0.0 if hi - lo >= 1 or hi // 1 != lo // 1 else math.inf
    gap = max(lo, -hi if candidate.kind.two_sided else 0.0, 0.0)
    return gap and (max(gap / (hi - lo), math.ulp(0.0)) if hi > lo else math.inf)

"""Chooses which of a long model's many margins to follow: by how near they can come to zero, not by their order."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from aporia.evidence.margins import MarginKind
from aporia.execute.enclosure.ranges import Ranges
from aporia.ir.model import Calls, Register
from aporia.source.spans import Span

# No budget could follow more margins of one kind than this, and each takes memory in every observation.
MARGINS_PER_KIND = 32
# More than this many from one place in the source are the elements of an array, and share a margin.
_FEW_ALIKE = 4
# The least of several such margins would say nothing of any.
_NEVER_SHARED = (MarginKind.STEP, MarginKind.PEAK, MarginKind.CANCELLATION)


class Candidate(NamedTuple):
    kind: MarginKind
    value: Register
    about: Register  # of the model's own: it depends on the same inputs
    span: Span
    cause: int | None
    origin: tuple[Span, Calls]  # of the operation that it is about
    in_loop: bool


def choose(candidates: Sequence[Candidate], ranges: Callable[[], Ranges]) -> list[list[int]]:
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
        known = ranges()
        clearances = [_clearance(each, known) for each in candidates]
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

"""Says where a fault was seen, and claims no more than the observations show."""

import sys
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from aporia.atlas.ridge import Strip, find_ridge
from aporia.evidence.space import Space
from aporia.execute.executor import Bools, Floats
from aporia.findings.finding import Box
from aporia.findings.model_text import roundest, short, with_unit, within
from aporia.findings.number_text import number
from aporia.ir.model import Model

# Witnesses that come this close to the end of a range, with nothing passing beyond them, are taken to reach it.
NEAR_END = 0.15
# An edge is given in round numbers, but moved by no more than this share of the region's width.
EDGE_SLACK = 0.02
# With fewer witnesses than this, nothing is said of the points between them.
FEWEST_WITNESSES = 4
# Rounding frays an edge, so a passing point this close inside one does not show that the region has holes.
RIM = 1e-4
# An edge that misses a round number by a few floats is told as that number.
_BLUR = 1e-14
_UNDERFLOW = 1e-100
# Among scattered failures, a run of fewer than this may be chance.
CORE_WITNESSES = 24
# Witnesses lie in separate regions when passing points fill a gap that is this share of their extent.
SEPARATING_GAP = 0.1
# And when, at the rate of failures around it, the gap should have held this many.
MISSED_WITNESSES = 8
MOST_PIECES = 12
LISTED_PIECES = 3
LISTED_INPUTS = 4


@dataclass(frozen=True)
class Limit:
    """What one quantity does in a region. A bound is None where the region has none."""

    name: str
    unit: str
    lo: float | None
    hi: float | None
    open_lo: bool = False
    open_hi: bool = False
    width: float = 0.0  # of the region, which says how many digits a bound needs

    def __str__(self) -> str:
        lo, hi = self.lo, self.hi
        if lo is not None and hi is not None:
            low, high = self._spell(lo), self._spell(hi)
            return with_unit(f"{self.name} = {low}" if lo == hi else f"{self.name} in [{low}, {high}]", self.unit)
        sign, bound = (">" + "=" * (not self.open_lo), lo) if hi is None else ("<" + "=" * (not self.open_hi), hi)
        assert bound is not None
        return with_unit(f"{self.name} {sign} {self._spell(bound)}", self.unit)

    def _spell(self, bound: float) -> str:
        if bound.is_integer() and abs(bound) < 1e7:
            return number(bound)
        return within(bound, EDGE_SLACK * self.width) if self.width else number(bound, 4)


@dataclass(frozen=True)
class Region:
    box: Box  # holds every witness; only the inputs that matter
    where: str  # "x < 0"; empty for the whole domain
    phrase: str  # for a message: "where x < 0", "in parts of x < 0"
    is_plain: bool  # fails throughout, and is told by one input or none


@dataclass(frozen=True)
class _Cluster:
    box: dict[int, tuple[float, float]]
    limits: list[Limit]
    inside: Bools  # which of the passing points lie in it
    witnesses: int

    @property
    def is_solid(self) -> bool:
        return not self.inside.any()

    def __str__(self) -> str:
        more = [f"{len(self.limits) - LISTED_INPUTS} more limits"] * (len(self.limits) > LISTED_INPUTS)
        return " and ".join([*map(str, self.limits[:LISTED_INPUTS]), *more])


def describe(
    model: Model, space: Space, failing: Floats, passing: Floats, bearing: Collection[int], is_ragged: bool
) -> Region:
    """`bearing` names the inputs that feed the origin; the others count only where passing points show they do.

    `is_ragged` says that the failure comes and goes by rounding, so that small gaps in it mean nothing.
    """
    finder = _Finder(model, space, passing, bearing, is_ragged)
    whole = finder.piece(failing)
    box = {model.inputs[index].name: bounds for index, bounds in whole.box.items()}
    is_point = all(limit.lo == limit.hi for limit in whole.limits)
    if not whole.is_solid and (text := _on_diagonal(model, space, bearing, whole, failing)):
        return Region(box, f"{text} (in parts)", f"in parts of {text}", False)
    if not whole.limits:
        if not whole.is_solid:
            return _in_pieces(finder, failing, box) or Region(box, "", "in parts of the domain", False)
        is_all = len(failing) >= space.size(space.lo, space.hi)
        return Region(box, "", ("for every input" if is_all else "at every point tried") * bool(space.free), True)
    if whole.is_solid and (is_point or len(failing) >= FEWEST_WITNESSES):
        return Region(box, str(whole), f"where {whole}", finder.deciding_inputs(whole) <= 1)
    if pieces := _in_pieces(finder, failing, box):
        return pieces
    if core := finder.core(failing, whole):
        return Region(box, f"{core}, and parts of {whole}", f"where {core}, and in parts of {whole}", False)
    return Region(box, f"{whole} (in parts)", f"in parts of {whole}", False)


def edge(failing: float, passing: float, slack: float) -> tuple[float, bool]:
    """A round bound between the last failing value and the first passing one, and whether it is itself outside."""
    way = 1 if passing > failing else -1
    reach = min(passing, failing + slack) if way > 0 else max(passing, failing - slack)
    blur = min(_BLUR * abs(failing), slack)
    lo, hi = min(failing, reach) - blur, max(failing, reach) + blur
    bound = roundest(max(lo, -sys.float_info.max), min(hi, sys.float_info.max), failing)
    # An edge that underflow has moved off zero is told as zero.
    bound = 0.0 if abs(bound) < (_UNDERFLOW * slack if slack < np.inf else np.finfo(float).tiny) else bound
    return bound, way * bound > way * failing


def _on_diagonal(model: Model, space: Space, bearing: Collection[int], whole: _Cluster, failing: Floats) -> str:
    """The limits of witnesses that line up on a diagonal, whose box would take in most of the domain."""
    strips = find_ridge(space, model.inputs, sorted(bearing), failing)
    if not (diagonals := [strip for strip in strips if len(strip.combination.inputs) > 1]):
        return ""
    on_diagonal = {index for strip in diagonals for index in strip.combination.inputs}
    thin = {strip.combination.inputs[0] for strip in strips if strip not in diagonals}
    # Where the ridge ends is only known from many witnesses.
    limits = [_limit_of(model, strip) for strip in diagonals] + [
        limit
        for index, limit in zip(whole.box, whole.limits, strict=True)
        if index in thin or (index not in on_diagonal and len(failing) >= CORE_WITNESSES)
    ]
    return " and ".join(map(str, limits))


def _limit_of(model: Model, strip: Strip) -> Limit:
    width = strip.hi - strip.lo
    lo, hi = roundest(strip.lo - width / 10, strip.lo, strip.lo), roundest(strip.hi, strip.hi + width / 10, strip.hi)
    return Limit(strip.combination.text(model.inputs), strip.combination.unit(model.inputs), lo, hi, width=width)


def _in_pieces(finder: "_Finder", failing: Floats, box: Box) -> Region | None:
    groups = finder.separate(failing)
    if not 1 < len(groups) <= MOST_PIECES:
        return None
    pieces = [finder.piece(group) for group in groups]
    is_solid = all(piece.is_solid for piece in pieces)
    if len(pieces) <= LISTED_PIECES and all(0 < len(piece.limits) <= 2 for piece in pieces):
        text = (", or " if any(len(piece.limits) > 1 for piece in pieces) else " or ").join(map(str, pieces))
        return (
            Region(box, text, f"where {text}", False)
            if is_solid
            else Region(box, f"{text} (in parts)", f"in parts of {text}", False)
        )
    if min(piece.witnesses for piece in pieces) < FEWEST_WITNESSES and not is_solid:
        return None
    hull = str(finder.piece(failing))
    count = f"{len(pieces)} separate regions"
    return Region(box, f"{hull} ({count})" if hull else "", f"in {count}" + f" within {hull}" * bool(hull), False)


class _Finder:
    def __init__(self, model: Model, space: Space, passing: Floats, bearing: Collection[int], is_ragged: bool) -> None:
        self._model = model
        self._space = space
        self._passing = passing
        self._bearing = bearing
        self._has_sharp_edges = len(space.free) == 1 and not is_ragged

    def piece(self, failing: Floats) -> _Cluster:
        """The witnesses' hull, less each side that keeps no passing point out."""
        lo, hi, passing = failing.min(axis=0), failing.max(axis=0), self._passing
        beyond = {}
        for index in self._space.free:
            axis = self._space.axes[index]
            if lo[index] > axis.lo:
                beyond[index, -1] = passing[:, index] < lo[index]
            if hi[index] < axis.hi:
                beyond[index, 1] = passing[:, index] > hi[index]
        outside = np.sum([np.zeros(len(passing), np.int64), *beyond.values()], axis=0)
        gaps = {side: self._gap(*side, float((hi if side[1] > 0 else lo)[side[0]])) for side in beyond}
        for side in sorted(beyond, key=lambda side: (side[0] in self._bearing, gaps[side])):
            if side[0] in self._bearing and gaps[side] > NEAR_END:
                continue
            # Where passing points lie among the witnesses anyway, a side must keep out more than its share.
            allowed = np.count_nonzero(outside == 0) * min(2 * gaps[side], NEAR_END)
            is_trivial = gaps[side] < EDGE_SLACK and np.count_nonzero(outside == 0) > EDGE_SLACK * len(failing)
            if is_trivial or np.count_nonzero(beyond[side] & (outside == 1)) <= allowed:
                outside = outside - beyond.pop(side)
        box, limits = {}, []
        for index in sorted({index for index, _ in beyond}):
            nearest = [
                passing[beyond[index, side] & (outside == 1), index] if (index, side) in beyond else None
                for side in (-1, 1)
            ]
            box[index], limit = self._limit(index, float(lo[index]), float(hi[index]), *nearest)
            limits.append(limit)
        inside = outside == 0
        for index, way in beyond:
            if lo[index] < hi[index] and not self._space.axes[index].discrete:
                start, end = (float(lo[index]), float(hi[index]))[::-way]
                inside &= way * passing[:, index] <= way * self._space.axes[index].between(start, end, RIM)
        return _Cluster(box, limits, inside, len(failing))

    def deciding_inputs(self, piece: _Cluster) -> int:
        """How many inputs limit the piece by more than a face, as `v > 0` does."""
        return sum(self._space.axes[index].share(*bounds) < 1 - RIM for index, bounds in piece.box.items())

    def core(self, failing: Floats, whole: _Cluster) -> _Cluster | None:
        """Of a region that one bound tells, the far part in which nothing passed."""
        if len(whole.limits) != 1 or whole.is_solid or None not in (whole.limits[0].lo, whole.limits[0].hi):
            return None
        index, side = next(iter(whole.box)), 1 if whole.limits[0].hi is None else -1
        deep = failing[side * failing[:, index] > (side * self._passing[whole.inside, index]).max()]
        if len(deep) < CORE_WITNESSES or len(np.unique(deep[:, index])) < FEWEST_WITNESSES:
            return None
        core = self.piece(deep)
        return core if core.box.keys() == whole.box.keys() and core.is_solid and str(core) != str(whole) else None

    def separate(self, failing: Floats) -> list[Floats]:
        """The witnesses in groups with passing points between them; more than `MOST_PIECES` if they are scattered."""
        done: list[Floats] = []
        pending = [failing]
        while pending and len(done) + len(pending) <= MOST_PIECES:
            group = pending.pop()
            if cut := self._widest_gap(group):
                below = group[:, cut[0]] <= cut[1]
                pending += [group[~below], group[below]]
            else:
                done.append(group)
        return done + pending

    def _widest_gap(self, failing: Floats) -> tuple[int, float] | None:
        between = self._passing[self.piece(failing).inside]
        best, widest = None, 0.0
        is_worth_it = len(between) >= (1 if self._has_sharp_edges else MISSED_WITNESSES)
        for index in [index for index in self._space.free if is_worth_it and index in self._bearing]:
            values = np.unique(failing[:, index])
            slots = np.searchsorted(values, between[:, index])
            is_between = (slots > 0) & (values[np.minimum(slots, len(values) - 1)] > between[:, index])
            filled = np.bincount(slots[is_between] - 1, minlength=len(values))[:-1]
            if not filled.any() or np.ptp(positions := self._space.axes[index].positions(values)) == 0:
                continue
            gaps = np.diff(positions) / (positions[-1] - positions[0])
            # A few stray passing points make no gap, unless one input alone decides.
            expected = filled * len(failing) / (len(failing) + len(between))
            is_clear = (expected >= MISSED_WITNESSES) & (gaps >= SEPARATING_GAP)
            gaps = np.where(filled > 0 if self._has_sharp_edges else is_clear, gaps, 0)
            if gaps.max() > widest:
                best, widest = (index, float(values[gaps.argmax()])), float(gaps.max())
        return best

    def _gap(self, index: int, side: int, value: float) -> float:
        start, end = self._space.axes[index].extent(value, value)
        return 1 - end if side > 0 else start

    def _limit(
        self, index: int, lo: float, hi: float, below: Floats | None, above: Floats | None
    ) -> tuple[tuple[float, float], Limit]:
        """`below` and `above` are the values that pass on each side, or None if the side is open."""
        spec, axis, precision = self._model.inputs[index], self._space.axes[index], self._model.precision
        bounds, is_open = [axis.lo, axis.hi], [False, False]
        told: list[float | None] = [None, None]
        for end, (value, others) in enumerate(((lo, below), (hi, above))):
            if others is None:
                continue
            bounds[end], told[end] = value, short(value, precision)
            if not axis.discrete and lo < hi:
                first = float(others.min(initial=axis.hi) if end else others.max(initial=axis.lo))
                slack = min(EDGE_SLACK * hi - EDGE_SLACK * lo, EDGE_SLACK * value if axis.log else np.inf)
                bound, is_open[end] = edge(short(value, precision), short(first, precision), slack)
                bounds[end], told[end] = (max if end else min)(axis.snap(bound), value), bound
        if bounds[0] == bounds[1]:
            told = [short(lo, precision)] * 2
        return (bounds[0], bounds[1]), Limit(spec.name, spec.unit, told[0], told[1], is_open[0], is_open[1], hi - lo)

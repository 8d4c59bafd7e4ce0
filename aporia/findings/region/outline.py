"""Draws tested conditions into the atlas: cuts the cells that one runs through, and gives each box on its edge a slab.

In a small box a quantity is close to a plane, so the part of the box that meets `lo <= quantity <= hi` lies between
two parallel planes. Boxes are cut down to that part where it leaves much of them empty, largest waste first.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product

import numpy as np

from aporia.evidence.space import Axis, Space
from aporia.execute.executor import Bools, Floats, Ints
from aporia.findings.region.condition import Condition, Limit
from aporia.findings.region.formulas import Formulas
from aporia.findings.region.probes import between, extents

# The atlas grows by this many boxes at most, over so many rounds of cutting. Past three inputs, cuts gain little.
MOST_CUTS, ROUNDS = 900, 24
# A box is left as it is when its waste is under this share of all that fails.
NEGLIGIBLE = 1 / 4000
# Or, if what fails is under a first share of the cells that it runs through, under a second of the domain.
THIN, NEGLIGIBLE_VOLUME = 1e-3, 1 / 500
# A quantity of more inputs has too many corners for samples to bound it.
MOST_INPUTS = 12
# A plane is taken to miss the quantity by this many times as much as it does at the samples.
SAFETY = 1.5
# A cut that takes off less than this share of a box is not worth a cell.
LEAST_TRIM = 0.3
# Samples keep this far from the faces, which a box shares with its neighbours.
_RIM = 1e-6
_INNER_SAMPLES = 16
_NEARLY_ALL = 0.99


@dataclass(frozen=True)
class Slab:
    """Where `lo <= sum(weight * position) <= hi`. A position runs from 0 to 1 across the box."""

    weights: dict[int, float]  # by input
    lo: float
    hi: float
    share: float  # of the box

    def holds(self, space: Space, lo: list[float], hi: list[float], points: Floats) -> bool:
        """Whether all these points of the box lie in it."""
        places = [
            sum(weight * space.axes[at].fraction(lo[at], hi[at], point[at]) for at, weight in self.weights.items())
            for point in points.tolist()
        ]
        return all(self.lo - _RIM <= place <= self.hi + _RIM for place in places)


@dataclass(frozen=True)
class Part:
    """A box that is the whole of one of the cells, or was cut from it."""

    cell: int
    lo: list[float]
    hi: list[float]
    shares: dict[int, float] = field(default_factory=dict)  # by condition, of each that it meets: how much of it does
    is_near: bool = False  # a condition that it is not seen to meet may still reach it
    slab: Slab | None = None  # holds all of it that meets any condition


def draw(
    space: Space, formulas: Formulas, conditions: Sequence[Condition], lo: Floats, hi: Floats, is_open: Bools
) -> list[Part]:
    """The parts of each cell that a condition meets. `is_open` says, by [condition, cell], where to look."""
    cells = np.flatnonzero(is_open.any(axis=0))
    lo, hi, cuts, parts, drawn = lo[cells], hi[cells], 0, list[Part](), np.zeros(len(conditions))
    first_volume = 0.0
    widest = max(len(limit.formula.inputs) for each in conditions for clause in each for limit in clause)
    most = MOST_CUTS // max(widest - 2, 1) ** 2
    for turn in range(ROUNDS):
        volumes = _volumes(space, lo, hi)
        meetings = [_meet(space, formulas, each, lo, hi, is_open[at, cells]) for at, each in enumerate(conditions)]
        if not turn:
            # A cell that nothing meets keeps its own label.
            is_met = np.any([meeting.meets for meeting in meetings], axis=0)
            first_volume = float(volumes[is_met].sum())
        shares = np.array([meeting.share * meeting.meets for meeting in meetings])
        failing = (drawn + shares @ volumes)[:, None]
        least = np.where(failing > THIN * first_volume, NEGLIGIBLE * failing, NEGLIGIBLE_VOLUME)
        wastes = np.array([meeting.waste for meeting in meetings]) * volumes / least
        wastes = np.where([meeting.is_on_face for meeting in meetings], np.inf, wastes) * (is_met if not turn else 1)
        urges = np.nan_to_num(wastes).max(axis=0)
        # A few of the most wasteful first, so that the cuts last for those that turn up later.
        enough = max(1.0, float(urges[urges < 1e300].max(initial=0)) / 8)
        wanted = [row for row in np.argsort(-urges, kind="stable").tolist() if urges[row] >= 1]
        rows, lows, highs = [], [], []
        for row in wanted if turn < ROUNDS - 1 else ():
            meeting = meetings[int(np.nan_to_num(wastes[:, row]).argmax())]
            if cuts >= most:
                break
            if urges[row] < enough:
                boxes = [(lo[row], hi[row])]
            elif boxes := _cut(space, lo[row], hi[row], int(meeting.axis[row]), float(meeting.cut[row])):
                cuts += 1
            rows += [row] * len(boxes)
            lows += [box[0] for box in boxes]
            highs += [box[1] for box in boxes]
        is_done = is_met.copy() if not turn else np.ones(len(cells), bool)
        is_done[rows] = False
        drawn += shares[:, is_done] @ volumes[is_done]
        parts += [_part(int(cells[row]), lo[row], hi[row], meetings, row) for row in np.flatnonzero(is_done).tolist()]
        if not rows:
            break
        cells, lo, hi = cells[rows], np.array(lows), np.array(highs)
    return parts


def can_draw(condition: Condition) -> bool:
    return all(len(limit.formula.inputs) <= MOST_INPUTS for clause in condition for limit in clause)


@dataclass
class _Meeting:
    """How each box meets a limit, a clause or a condition."""

    meets: Bools  # seen to
    may_meet: Bools
    share: Floats  # an estimate
    axis: Ints  # where best to cut it
    cut: Floats  # as a value of that input
    is_on_face: Bools  # that cut is at a limit on the input itself
    weights: Floats  # [box, input]: a slab, if they are not all zero
    ends: Floats  # [box, 3]: of that slab, and its share of the box

    @property
    def waste(self) -> Floats:
        return np.where(self.may_meet, 1 - self.share, 0)

    def where(self, chosen: Bools, other: "_Meeting") -> "_Meeting":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return _Meeting(*(np.where(chosen, ours.T, theirs.T).T for ours, theirs in pairs))


def _meet(space: Space, formulas: Formulas, condition: Condition, lo: Floats, hi: Floats, is_open: Bools) -> _Meeting:
    found = None
    for clause in condition:
        meetings = [
            _meet_curve(space, formulas, limit, lo, hi) if limit.axis is None else _meet_face(space, limit, lo, hi)
            for limit in clause
        ]
        # A cut on an input itself comes first, and then that of the tightest limit.
        both = meetings[0]
        for other in meetings[1:]:
            both = both.where(both.is_on_face | (~other.is_on_face & (both.share <= other.share)), other)
        both.meets = np.all([each.meets for each in meetings], axis=0) & is_open
        both.may_meet = np.all([each.may_meet for each in meetings], axis=0) & is_open
        both.share = np.prod([each.share for each in meetings], axis=0) * both.may_meet
        both.is_on_face = both.is_on_face & both.may_meet
        if found:
            either = found.where(found.may_meet & ((found.share >= both.share) | ~both.may_meet), both)
            either.weights = either.weights * ~(found.may_meet & both.may_meet)[:, None]
            either.meets, either.may_meet = found.meets | both.meets, found.may_meet | both.may_meet
            either.share = 1 - (1 - found.share) * (1 - both.share)
            both = either
        found = both
    assert found is not None
    if formulas.assumptions:
        inputs = sorted({index for each in formulas.assumptions for index in each.inputs})
        points = _samples(space, lo, hi, inputs)
        found.meets = found.meets & formulas.admits(points.reshape(-1, lo.shape[1])).reshape(len(lo), -1).any(axis=1)
    return found


def _meet_face(space: Space, limit: Limit, lo: Floats, hi: Floats) -> _Meeting:
    index = limit.axis or 0
    axis, start, end = space.axes[index], lo[:, index], hi[:, index]
    # On a real axis cells end at the first value that passes; on a discrete one, at the last that fails.
    inner = (limit.low.failing if limit.low else axis.lo, limit.high.failing if limit.high else axis.hi)
    outer = (
        inner
        if axis.discrete
        else (limit.low.passing if limit.low else axis.lo, limit.high.passing if limit.high else axis.hi)
    )
    if not axis.discrete and limit.is_equation:
        outer = axis.step(inner[0], -1), axis.step(inner[1], 1)
    first, last = np.clip(start, *outer), np.clip(end, *outer)
    meets = (start <= inner[1]) & (end >= inner[0]) if axis.discrete else (start < outer[1]) & (end > outer[0])
    share = np.where(meets, _widths(axis, first, last) / _widths(axis, start, end), 0)
    share = np.where(meets & (first == start) & (last == end), 1, np.nan_to_num(share))
    is_cut = meets & (share < 1 - (0 if axis.discrete else 1e-3))
    below = [axis.step(outer[0], -1) if axis.discrete else outer[0], outer[1]]
    cut = np.where(_widths(axis, start, first) >= _widths(axis, last, end), *below)
    cut = np.where(first == start, below[1], np.where(last == end, below[0], cut))
    seen = meets & (start <= inner[1]) & (end >= inner[0])
    return _Meeting(seen, meets, share, np.full(len(lo), index), cut, is_cut, np.zeros_like(lo), np.zeros((len(lo), 3)))


def _meet_curve(space: Space, formulas: Formulas, limit: Limit, lo: Floats, hi: Floats) -> _Meeting:
    inputs = sorted(limit.formula.inputs.intersection(space.free))
    design, count, rows = _design(len(inputs)), len(lo), np.arange(len(lo))
    points = _samples(space, lo, hi, inputs)
    values = formulas.values([limit.formula], points.reshape(-1, lo.shape[1])).reshape(count, len(design))
    low, high = limit.low, limit.high
    start, end = (min(low.value, low.passing) if low else -np.inf), (max(high.value, high.passing) if high else np.inf)
    if limit.is_equation and low:
        start = end = low.value
    is_inside, is_finite = limit.holds(values), np.asarray(np.isfinite(values).all(axis=1))
    # A plane in the real inputs. What a discrete one does is part of its miss.
    is_real = np.array([not space.axes[index].discrete for index in inputs], bool)
    basis = np.column_stack([np.ones(len(design)), design * is_real])
    usable = np.where(is_finite[:, None], values - values[:, :1], 0)
    fit = usable @ np.linalg.pinv(basis).T
    miss, weights = SAFETY * np.abs(usable - fit @ basis.T).max(axis=1), fit[:, 1:] * is_real
    miss += 4 * _RIM * np.abs(weights).sum(axis=1) * (start < end)
    offset = values[:, :1] + fit[:, :1]
    ends = np.column_stack([start - miss, end + miss]) - offset
    bare_ends = np.array([low.value if low else -np.inf, high.value if high else np.inf]) - offset
    least, greatest = np.minimum(weights, 0).sum(axis=1), np.maximum(weights, 0).sum(axis=1)
    crosses = (values.min(axis=1) < limit.least) & (limit.greatest < values.max(axis=1)) & is_finite
    # A pole changes sign too, and so does a step, without taking the values between.
    meets = is_inside.any(axis=1) | (crosses & (miss < greatest - least) & (not limit.quantity.is_stepped))
    is_plane = is_finite & (greatest > least) & np.isfinite(miss)
    may_meet = meets | np.where(is_plane, (ends[:, 0] <= greatest) & (ends[:, 1] >= least), crosses)
    may_meet |= ~is_finite & ~np.isnan(values).all(axis=1) & np.isnan(values).any(axis=1)
    ends = np.clip(np.nan_to_num(ends), least[:, None], greatest[:, None])

    # The stretch of the steepest input that the slab takes, where the others are at each sample.
    steepest = np.abs(weights).argmax(axis=1)
    slope = weights[rows, steepest]
    others = weights @ design[-_INNER_SAMPLES:].T - slope[:, None] * design[-_INNER_SAMPLES:, steepest].T
    reach = np.clip((np.hstack([bare_ends, ends])[:, None, :] - others[..., None]) / slope[:, None, None], 0, 1)
    share, slab_share = np.abs(reach[..., 1::2] - reach[..., ::2]).mean(axis=1).T
    is_whole = is_inside.all(axis=1)
    # Where the plane is a poor fit, the samples know better.
    share = np.where(is_plane & (2 * miss < greatest - least) & ~is_whole, share, is_inside.mean(axis=1))

    # Along each input, the stretch outside which the slab cannot be.
    rest = np.stack([greatest[:, None] - np.maximum(weights, 0), least[:, None] - np.minimum(weights, 0)], axis=2)
    spans = np.sort(np.clip(np.nan_to_num((ends[:, None, :] - rest) / weights[..., None]), 0, 1), axis=2)
    empty = np.where((weights != 0) & is_plane[:, None], np.maximum(spans[..., 0], 1 - spans[..., 1]), 0)
    changes = np.abs(values[:, 1 : 1 + 2 * len(inputs)] - values[:, :1]).reshape(count, -1, 2).sum(axis=2)
    is_wide = lo[:, inputs] < hi[:, inputs]
    is_trim = empty.max(axis=1) >= LEAST_TRIM
    column = np.where(
        is_trim, empty.argmax(axis=1), (np.nan_to_num(changes, nan=np.inf) * is_wide + is_wide * 1e-300).argmax(axis=1)
    )
    first, last = spans[rows, column].T
    place = np.where(
        is_trim,
        np.where(first >= 1 - last, np.minimum(first * 0.99, 0.97), np.maximum(last + 0.01 * (1 - last), 0.03)),
        0.5,
    )
    axes, cut = np.array(inputs)[column], np.zeros(count)
    for index in inputs:
        cut = np.where(axes == index, between(space.axes[index], lo[:, index], hi[:, index], place), cut)
    slab = np.zeros_like(lo)
    slab[:, inputs] = np.where((is_plane & ~is_whole)[:, None], weights, 0)
    return _Meeting(
        meets, may_meet, share * may_meet, axes, cut, np.zeros(count, bool), slab, np.column_stack([ends, slab_share])
    )


@cache
def _design(inputs: int) -> Floats:
    """Positions in a box: its centre, the centres of its faces, corners, and last some spread inside it."""
    random = np.random.default_rng(inputs)
    faces = 0.5 + 0.5 * np.kron(np.eye(inputs), [[-1], [1]])
    corners = np.array(list(product((0, 1), repeat=inputs))) if inputs <= 4 else random.integers(2, size=(24, inputs))
    strata = np.array([random.permutation(_INNER_SAMPLES) for _ in range(inputs)]).T
    return np.clip(np.vstack([np.full(inputs, 0.5), faces, corners, (strata + 0.5) / _INNER_SAMPLES]), _RIM, 1 - _RIM)


def _samples(space: Space, lo: Floats, hi: Floats, inputs: list[int]) -> Floats:
    """[box, sample, input]"""
    design = _design(len(inputs))
    points = np.repeat(lo[:, None], len(design), axis=1)
    for index, positions in zip(inputs, design.T, strict=True):
        points[..., index] = between(space.axes[index], lo[:, index, None], hi[:, index, None], positions)
    return points


def _cut(space: Space, lo: Floats, hi: Floats, index: int, value: float) -> list[tuple[Floats, Floats]]:
    """On a discrete axis the first part holds the value."""
    axis, below, above = space.axes[index], hi.copy(), lo.copy()
    value = axis.step(value, -1) if axis.discrete and value == hi[index] else value
    if not (value < hi[index] and (lo[index] <= value if axis.discrete else lo[index] < value)):
        return []
    below[index], above[index] = value, axis.step(value, 1) if axis.discrete else value
    return [(lo, below), (above, hi)]


def _part(cell: int, lo: Floats, hi: Floats, meetings: list[_Meeting], row: int) -> Part:
    near = [each for each in meetings if each.may_meet[row]]
    shares = {index: float(each.share[row]) for index, each in enumerate(meetings) if each.meets[row]}
    is_drawn = shares and all(each.weights[row].any() for each in near)
    slab = _slab_around([(each.weights[row], each.ends[row]) for each in near]) if is_drawn else None
    return Part(cell, lo.tolist(), hi.tolist(), shares, len(near) > len(shares), slab)


def _slab_around(slabs: list[tuple[Floats, Floats]]) -> Slab | None:
    """The widest slab, widened to hold the others. Faults along one seam have nearly parallel ones."""
    weights, (lo, hi, share) = max(slabs, key=lambda slab: slab[1][2])
    width = hi - lo
    for other, ends in slabs:
        scale = 1.0 if other is weights else weights @ other / (other @ other)
        rest = weights - scale * other
        lo = min(lo, (scale * ends[:2]).min() + np.minimum(rest, 0).sum())
        hi = max(hi, (scale * ends[:2]).max() + np.maximum(rest, 0).sum())
    size = np.abs(weights).max()
    share += (hi - lo - width) / size
    by_input = {index: float(weights[index] / size) for index in np.flatnonzero(weights).tolist()}
    return Slab(by_input, float(lo / size), float(hi / size), float(share)) if share < _NEARLY_ALL else None


def _widths(axis: Axis, lo: Floats, hi: Floats) -> Floats:
    start, end = extents(axis, lo, hi)
    return end - start if axis.discrete or axis.log else (hi / 2 - lo / 2) / (axis.hi / 2 - axis.lo / 2)


def _volumes(space: Space, lo: Floats, hi: Floats) -> Floats:
    widths = [_widths(space.axes[index], lo[:, index], hi[:, index]) for index in space.free]
    return np.asarray(np.prod(widths, axis=0))

"""How boxes meet a condition: whether they do, how much of each does, and where each is best cut.

In a small box a quantity is close to a plane, so the part of the box that meets `lo <= quantity <= hi` lies between
two parallel planes. That is an estimate from samples, and no proof.
"""

from collections.abc import Iterable
from functools import cache, reduce
from itertools import product

import numpy as np

from aporia.evidence.space import Axis, Space
from aporia.execute.arrays import without_nan
from aporia.execute.executor import Bools, Floats, Ints
from aporia.execute.terms import TermGraph
from aporia.findings.region.condition import Condition, Limit
from aporia.findings.region.probes import between, extents
from aporia.records import record

# A plane is taken to miss the quantity by this many times as much as it does at the samples.
SAFETY = 1.5
# A cut that takes off less than this share of a box is not worth a cell. It stops this share short of the slab.
LEAST_TRIM, _CLEARANCE = 0.3, 0.01
# Nor is a cut at a limit on an input, if it takes off less than this.
_SLIVER = 1e-3
# Samples keep this far from the faces, which a box shares with its neighbours.
RIM = 1e-6
_INNER_SAMPLES, _MOST_CORNERS = 16, 24


@record(frozen=False)
class Meeting:
    """How each box meets a limit, a clause or a condition.

    Here the last index of an array is the box, as NumPy works through a few long rows far sooner than many short ones.
    """

    meets: Bools  # seen to
    may_meet: Bools
    share: Floats  # an estimate
    axis: Ints  # where best to cut it
    cut: Floats  # as a value of that input
    is_on_face: Bools  # that cut is at a limit on the input itself
    weights: Floats  # [input, box]: a slab, if they are not all zero
    ends: Floats  # [3, box]: of that slab, and its share of the box

    @property
    def waste(self) -> Floats:
        return np.where(self.may_meet, 1 - self.share, 0)

    def where(self, chosen: Bools, other: "Meeting") -> "Meeting":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Meeting(*(np.where(chosen, ours, theirs) for ours, theirs in pairs))


def meet(space: Space, graph: TermGraph, condition: Condition, lo: Floats, hi: Floats, is_open: Bools) -> Meeting:
    """`lo` and `hi` are by [input, box]."""
    found = None
    for clause in condition:
        meetings = [
            _meet_curve(space, graph, limit, lo, hi) if limit.axis is None else _meet_face(space, limit, lo, hi)
            for limit in clause
        ]
        # A cut on an input itself comes first, and then that of the tightest limit.
        both = meetings[0]
        for other in meetings[1:]:
            both = both.where(both.is_on_face | (~other.is_on_face & (both.share <= other.share)), other)
        both.meets = reduce(np.logical_and, [each.meets for each in meetings], is_open)
        both.may_meet = reduce(np.logical_and, [each.may_meet for each in meetings], is_open)
        both.share = np.where(both.may_meet, reduce(np.multiply, [each.share for each in meetings]), 0)
        both.is_on_face = both.is_on_face & both.may_meet
        if found:
            either = found.where(found.may_meet & ((found.share >= both.share) | ~both.may_meet), both)
            either.weights = np.where(found.may_meet & both.may_meet, 0, either.weights)
            either.meets, either.may_meet = found.meets | both.meets, found.may_meet | both.may_meet
            either.share = 1 - (1 - found.share) * (1 - both.share)
            both = either
        found = both
    assert found is not None
    if graph.assumptions:
        inputs = sorted({index for each in graph.assumptions for index in each.inputs})
        is_admitted = graph.admits(_samples(space, lo, hi, inputs, ())).reshape(-1, lo.shape[1])
        found.meets = found.meets & is_admitted.any(axis=0)
    return found


def _meet_face(space: Space, limit: Limit, lo: Floats, hi: Floats) -> Meeting:
    index = limit.axis or 0
    axis, start, end = space.axes[index], lo[index], hi[index]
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
    share = np.where(meets & (first == start) & (last == end), 1, without_nan(share))
    is_cut = meets & (share < 1 - (0 if axis.discrete else _SLIVER))
    below = [axis.step(outer[0], -1) if axis.discrete else outer[0], outer[1]]
    cut = np.where(_widths(axis, start, first) >= _widths(axis, last, end), *below)
    cut = np.where(first == start, below[1], np.where(last == end, below[0], cut))
    seen = meets & (start <= inner[1]) & (end >= inner[0])
    count = len(start)
    return Meeting(seen, meets, share, np.full(count, index), cut, is_cut, np.zeros_like(lo), np.zeros((3, count)))


def _meet_curve(space: Space, graph: TermGraph, limit: Limit, lo: Floats, hi: Floats) -> Meeting:
    inputs, count = sorted(limit.formula.inputs.intersection(space.free)), lo.shape[1]
    points = _samples(space, lo, hi, inputs, limit.formula.inputs.difference(inputs))
    values = graph.values([limit.formula], points).reshape(-1, count)  # [sample, box]
    lowest, highest = values.min(axis=0), values.max(axis=0)
    is_finite = np.isfinite(lowest) & np.isfinite(highest)
    inside = np.count_nonzero(limit.holds(values), axis=0) / len(values)
    is_real = tuple(not space.axes[index].discrete for index in inputs)
    weights, offset, miss = _fit_plane(values, is_finite, is_real)

    low, high = limit.low, limit.high
    start, end = (min(low.value, low.passing) if low else -np.inf), (max(high.value, high.passing) if high else np.inf)
    if limit.is_equation and low:
        start = end = low.value
    least, greatest = np.minimum(weights, 0).sum(axis=0), np.maximum(weights, 0).sum(axis=0)
    rise = greatest - least
    if start < end:  # the samples keep off the faces
        miss += 4 * RIM * rise
    ends = np.array([start - miss, end + miss]) - offset
    bare_ends = np.array([[low.value if low else -np.inf], [high.value if high else np.inf]]) - offset
    crosses = (lowest < limit.least) & (limit.greatest < highest) & is_finite
    # A pole changes sign too, and so does a step, without taking the values between.
    meets = (inside > 0) | (crosses & (miss < rise) & (not limit.quantity.is_stepped))
    is_plane = is_finite & (rise > 0) & np.isfinite(miss)
    may_meet = meets | np.where(is_plane, (ends[0] <= greatest) & (ends[1] >= least), crosses)
    if np.count_nonzero(has_nan := np.isnan(lowest)):
        may_meet |= has_nan & ~np.isnan(values).all(axis=0)
    ends = np.minimum(np.maximum(without_nan(ends), least), greatest)

    share, slab_share = _shares_between(weights, np.array([bare_ends, ends]))
    has_slab = is_plane & (inside < 1)
    # Where the plane is a poor fit, the samples know better.
    share = np.where(may_meet, np.where(has_slab & (2 * miss < rise), share, inside), 0)
    slab = np.zeros(lo.shape)
    slab[inputs] = np.where(has_slab, weights, 0)

    # Along each input, the stretch outside which the slab cannot be.
    rest = np.array([greatest - np.maximum(weights, 0), least - np.minimum(weights, 0)])
    spans = np.fmin(np.fmax((ends[:, None] - rest) / weights, 0), 1)
    changes = without_nan(np.abs(values[1 : 1 + 2 * len(inputs)] - values[0]), nan=np.inf)
    changes = np.where(lo[inputs] < hi[inputs], changes[::2] + changes[1::2], -1)
    column, place = _best_cut(spans, (weights != 0) & is_plane, changes)
    axes, cut = np.array(inputs)[column], np.zeros(count)
    for index in inputs:
        np.copyto(cut, between(space.axes[index], lo[index], hi[index], place), where=axes == index)
    return Meeting(meets, may_meet, share, axes, cut, np.zeros(count, bool), slab, np.array([*ends, slab_share]))


def _fit_plane(values: Floats, is_finite: Bools, is_real: tuple[bool, ...]) -> tuple[Floats, Floats, Floats]:
    """The rise along each input, the value at the first corner, and how far the quantity may be from that plane.

    What a discrete input does is part of the miss.
    """
    basis, fitting = _plane_basis(is_real)
    rises = values - values[0]
    rises[:, ~is_finite] = 0
    fit = fitting @ rises
    rises -= basis @ fit
    miss = SAFETY * np.abs(rises, out=rises).max(axis=0)
    return np.where(np.array(is_real)[:, None], fit[1:], 0), values[0] + fit[0], miss


def _shares_between(weights: Floats, ends: Floats) -> Floats:
    """[slab, box], of `ends` by [slab, end, box].

    It is the mean stretch of the steepest input that a slab takes, where the other inputs are at each inner sample.
    """
    is_steepest = np.arange(len(weights))[:, None] == np.abs(weights).argmax(axis=0)
    slope = np.where(is_steepest, weights, 0).sum(axis=0)
    others = _design(len(weights))[-_INNER_SAMPLES:] @ np.where(is_steepest, 0, weights / slope)
    reach = (ends / slope)[:, :, None] - others
    stretches = reach.clip(0, 1, out=reach).sum(axis=2)
    return np.asarray(np.abs(stretches[:, 1] - stretches[:, 0]) / _INNER_SAMPLES)


def _best_cut(spans: Floats, is_sloping: Bools, changes: Floats) -> tuple[Ints, Floats]:
    """Which input to cut and where: to trim the most off the slab's span, or else to halve what changes most."""
    first, last = np.minimum(*spans), np.maximum(*spans)
    empty = np.where(is_sloping, np.maximum(first, 1 - last), 0)
    is_trim = empty.max(axis=0) >= LEAST_TRIM
    column = np.where(is_trim, empty, changes).argmax(axis=0)
    trims = np.where(first >= 1 - last, first - _CLEARANCE, last + _CLEARANCE)
    return column, np.where(is_trim, trims[column, np.arange(len(column))], 0.5)


@cache
def _design(inputs: int) -> Floats:
    """Positions in a box: its centre, the centres of its faces, corners, and last some spread inside it."""
    random = np.random.default_rng(inputs)
    faces = 0.5 + 0.5 * np.kron(np.eye(inputs), [[-1], [1]])
    corners = (
        np.array(list(product((0, 1), repeat=inputs)))
        if 2**inputs <= _MOST_CORNERS
        else random.integers(2, size=(_MOST_CORNERS, inputs))
    )
    strata = np.array([random.permutation(_INNER_SAMPLES) for _ in range(inputs)]).T
    return np.clip(np.vstack([np.full(inputs, 0.5), faces, corners, (strata + 0.5) / _INNER_SAMPLES]), RIM, 1 - RIM)


@cache
def _plane_basis(is_real: tuple[bool, ...]) -> tuple[Floats, Floats]:
    """A plane's terms at each position of the design, and the matrix that fits them to values by least squares."""
    design = _design(len(is_real))
    basis = np.column_stack([np.ones(len(design)), np.where(is_real, design, 0)])
    return basis, np.linalg.pinv(basis)


def _samples(space: Space, lo: Floats, hi: Floats, inputs: list[int], pinned: Iterable[int]) -> Floats:
    """Points, by sample and then by box. Only these inputs are filled in."""
    design = _design(len(inputs))
    columns = np.empty((len(lo), len(design), lo.shape[1]))
    for index, positions in zip(inputs, design.T, strict=True):
        columns[index] = between(space.axes[index], lo[index], hi[index], positions[:, None])
    for index in pinned:
        columns[index] = lo[index]
    return columns.reshape(len(lo), -1).T


def _widths(axis: Axis, lo: Floats, hi: Floats) -> Floats:
    if not (axis.discrete or axis.log):
        return (hi / 2 - lo / 2) / (axis.hi / 2 - axis.lo / 2)
    start, end = extents(axis, lo, hi)
    return end - start


def volumes_of(space: Space, lo: Floats, hi: Floats) -> Floats:
    """`Space.volume` of boxes that are given by [input, box]."""
    return reduce(np.multiply, [_widths(space.axes[index], lo[index], hi[index]) for index in space.free])

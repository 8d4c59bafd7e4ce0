"""How boxes meet a condition: whether they do, how much of each does, and where each is best cut.

In a small box a quantity is close to a plane, so the part of the box that meets `lo <= quantity <= hi` lies between
two parallel planes. That is an estimate from samples, and no proof.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from aporia.evidence.space import Axis, Space
from aporia.execute.arrays import without_nan
from aporia.execute.executor import Bools, Floats, Ints
from aporia.execute.terms import TermGraph
from aporia.findings.region.condition import Condition, Limit
from aporia.findings.region.probes import between, extents

# A plane is taken to miss the quantity by this many times as much as it does at the samples.
SAFETY = 1.5
# A cut that takes off less than this share of a box is not worth a cell. It stops this share short of the slab.
LEAST_TRIM, _CLEARANCE = 0.3, 0.01
# Nor is a cut at a limit on an input, if it takes off less than this.
_SLIVER = 1e-3
# Samples keep this far from the faces, which a box shares with its neighbours.
RIM = 1e-6
_INNER_SAMPLES, _MOST_CORNERS = 16, 24


@dataclass
class Meeting:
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

    def where(self, chosen: Bools, other: "Meeting") -> "Meeting":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Meeting(*(np.where(chosen, ours.T, theirs.T).T for ours, theirs in pairs))


def meet(space: Space, graph: TermGraph, condition: Condition, lo: Floats, hi: Floats, is_open: Bools) -> Meeting:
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
        both.meets = np.all([each.meets for each in meetings], axis=0) & is_open
        both.may_meet = np.all([each.may_meet for each in meetings], axis=0) & is_open
        both.share = np.where(both.may_meet, np.prod([each.share for each in meetings], axis=0), 0)
        both.is_on_face = both.is_on_face & both.may_meet
        if found:
            either = found.where(found.may_meet & ((found.share >= both.share) | ~both.may_meet), both)
            either.weights = np.where((found.may_meet & both.may_meet)[:, None], 0, either.weights)
            either.meets, either.may_meet = found.meets | both.meets, found.may_meet | both.may_meet
            either.share = 1 - (1 - found.share) * (1 - both.share)
            both = either
        found = both
    assert found is not None
    if graph.assumptions:
        inputs = sorted({index for each in graph.assumptions for index in each.inputs})
        points = _samples(space, lo, hi, inputs)
        found.meets = found.meets & graph.admits(points.reshape(-1, lo.shape[1])).reshape(len(lo), -1).any(axis=1)
    return found


def _meet_face(space: Space, limit: Limit, lo: Floats, hi: Floats) -> Meeting:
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
    share = np.where(meets & (first == start) & (last == end), 1, without_nan(share))
    is_cut = meets & (share < 1 - (0 if axis.discrete else _SLIVER))
    below = [axis.step(outer[0], -1) if axis.discrete else outer[0], outer[1]]
    cut = np.where(_widths(axis, start, first) >= _widths(axis, last, end), *below)
    cut = np.where(first == start, below[1], np.where(last == end, below[0], cut))
    seen = meets & (start <= inner[1]) & (end >= inner[0])
    return Meeting(seen, meets, share, np.full(len(lo), index), cut, is_cut, np.zeros_like(lo), np.zeros((len(lo), 3)))


def _meet_curve(space: Space, graph: TermGraph, limit: Limit, lo: Floats, hi: Floats) -> Meeting:
    inputs = sorted(limit.formula.inputs.intersection(space.free))
    design, count, rows = _design(len(inputs)), len(lo), np.arange(len(lo))
    points = _samples(space, lo, hi, inputs)
    values = graph.values([limit.formula], points.reshape(-1, lo.shape[1])).reshape(count, len(design))
    low, high = limit.low, limit.high
    start, end = (min(low.value, low.passing) if low else -np.inf), (max(high.value, high.passing) if high else np.inf)
    if limit.is_equation and low:
        start = end = low.value
    is_inside, is_finite = limit.holds(values), np.asarray(np.isfinite(values).all(axis=1))
    # A plane in the real inputs. What a discrete one does is part of its miss.
    is_real = tuple(not space.axes[index].discrete for index in inputs)
    basis, fitting = _plane_basis(is_real)
    usable = np.where(is_finite[:, None], values - values[:, :1], 0)
    fit = usable @ fitting
    miss, weights = SAFETY * np.abs(usable - fit @ basis.T).max(axis=1), np.where(is_real, fit[:, 1:], 0)
    if start < end:  # the samples keep off the faces
        miss += 4 * RIM * np.abs(weights).sum(axis=1)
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
    ends = np.clip(without_nan(ends), least[:, None], greatest[:, None])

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
    spans = np.sort(np.clip(without_nan((ends[:, None, :] - rest) / weights[..., None]), 0, 1), axis=2)
    empty = np.where((weights != 0) & is_plane[:, None], np.maximum(spans[..., 0], 1 - spans[..., 1]), 0)
    changes = np.abs(values[:, 1 : 1 + 2 * len(inputs)] - values[:, :1]).reshape(count, -1, 2).sum(axis=2)
    is_wide = lo[:, inputs] < hi[:, inputs]
    is_trim = empty.max(axis=1) >= LEAST_TRIM
    most_changing = np.where(is_wide, without_nan(changes, nan=np.inf), -1).argmax(axis=1)
    column = np.where(is_trim, empty.argmax(axis=1), most_changing)
    first, last = spans[rows, column].T
    trim = np.where(first >= 1 - last, first - _CLEARANCE, last + _CLEARANCE)
    place = np.where(is_trim, trim, 0.5)
    axes, cut = np.array(inputs)[column], np.zeros(count)
    for index in inputs:
        cut = np.where(axes == index, between(space.axes[index], lo[:, index], hi[:, index], place), cut)
    slab = np.zeros_like(lo)
    slab[:, inputs] = np.where((is_plane & ~is_whole)[:, None], weights, 0)
    share, slab_ends = np.where(may_meet, share, 0), np.column_stack([ends, slab_share])
    return Meeting(meets, may_meet, share, axes, cut, np.zeros(count, bool), slab, slab_ends)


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
    return basis, np.linalg.pinv(basis).T


def _samples(space: Space, lo: Floats, hi: Floats, inputs: list[int]) -> Floats:
    """[box, sample, input]"""
    design = _design(len(inputs))
    points = np.repeat(lo[:, None], len(design), axis=1)
    for index, positions in zip(inputs, design.T, strict=True):
        points[..., index] = between(space.axes[index], lo[:, index, None], hi[:, index, None], positions)
    return points


def _widths(axis: Axis, lo: Floats, hi: Floats) -> Floats:
    start, end = extents(axis, lo, hi)
    return end - start if axis.discrete or axis.log else (hi / 2 - lo / 2) / (axis.hi / 2 - axis.lo / 2)


def volumes_of(space: Space, lo: Floats, hi: Floats) -> Floats:
    widths = [_widths(space.axes[index], lo[:, index], hi[:, index]) for index in space.free]
    return np.asarray(np.prod(widths, axis=0))

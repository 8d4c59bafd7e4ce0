"""Continuation: finds the quiet cells that a known failure may run through unseen.

A failure along a curve, such as a pole on the diagonal, has no volume, so quiet samples say nothing about it. But
the margin that it lies on is smooth: its slope, carried from a cell's own samples to the far corner, tells whether
it reaches zero in that cell. And where witnesses line up, with or without a margin, the line is taken to go on.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain

import numpy as np

from aporia.atlas.combinations import find_ridge
from aporia.atlas.tree import RIM, Cell
from aporia.evidence.margins import MarginKind
from aporia.execute.arrays import distinct, without_nan
from aporia.execute.executor import Bools, Floats, Ints
from aporia.search import tuning
from aporia.search.boundary.carving import fit_planes
from aporia.search.state import Search, Threat
from aporia.search.tasks import Task


class Continuation:
    """Settles threats, or shrinks the cells under them."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._due = tuning.EARLY * search.rounds

    def next_task(self, lanes: int) -> Task | None:
        search = self._search
        if search.round < self._due:
            return None
        # The boundary family is already at work on the cells that it has marked.
        found = threats(search, [cell for cell in search.atlas.cells() if not cell.threatened])
        chosen = [threat for threat in found[:lanes] if threat.cell.volume * search.ledger.budget > 1]
        self._due = search.round + (2 if chosen else tuning.CONTINUATION_PAUSE * search.rounds)
        return self._look_into(chosen) if chosen else None

    def _look_into(self, chosen: list[Threat]) -> Task:
        """Run each cell's lowest corner. Where that has been done and did not settle it, halve the cell."""
        search, points = self._search, []
        for cell, corner, axis in chosen:
            if corner and corner not in search.observations.ids:
                points.append(corner)
            elif (middle := search.atlas.middle(cell, axis)) is not None:
                halves = search.atlas.split(cell, axis, middle)
                points += [search.draw.within(half.lo, half.hi) for half in halves if len(half.samples) < 2]
        yield points
        return min(sum(threat.cell.volume for threat in chosen) * search.ledger.budget, len(points))


def threats(search: Search, cells: Sequence[Cell]) -> list[Threat]:
    """Those of the quiet cells that a known failure may reach, largest first."""
    causes = np.flatnonzero(search.observations.witness_counts).tolist()[: tuning.MOST_CONTINUED]
    found: dict[Cell, Threat] = {}

    @cache
    def hiding(*columns: int) -> list[Cell]:
        hidden = [search.judges.causes.all[column] for column in columns]
        return [cell for cell in cells if cell.may_hide(hidden)]

    def exposed(*columns: int) -> list[Cell]:
        return [cell for cell in hiding(*columns) if cell not in found]

    for cause in causes:
        on_ridge = _on_ridge(search, exposed(cause), cause)
        found.update({threat.cell: threat for threat in on_ridge})
    for column, behind in _failing_margins(search, causes).items():
        found.update({threat.cell: threat for threat in _reached(search, exposed(*behind), column)})
    return sorted(found.values(), key=lambda threat: -threat.cell.volume)


def _on_ridge(search: Search, cells: list[Cell], cause: int) -> Iterator[Threat]:
    observer, space, table = search.observer, search.space, search.observations.table
    witnesses = table.points.take(search.observations.witnesses(cause), axis=0)
    if not cells or not (
        strips := find_ridge(space, observer.model.inputs, search.judges.cause_inputs(cause), witnesses)
    ):
        return
    # A ridge with no passing point on it is a flat slab, which has been cut out whole.
    passing, failing = _columns(table.points, search.observations.passing()), witnesses.T.copy()
    among = (passing >= failing.min(axis=1, keepdims=True)) & (passing <= failing.max(axis=1, keepdims=True))
    if not among.all(axis=0).any():
        return
    lo, hi = _corners(cells)
    axes = sorted({index for strip in strips for index in strip.combination.inputs})
    widest = (space.positions(hi) - space.positions(lo))[:, axes].argmax(axis=1)
    for row in np.flatnonzero(np.all([strip.meets(lo, hi) for strip in strips], axis=0)).tolist():
        yield Threat(cells[row], None, axes[widest[row]])


def _columns(table: Floats, chosen: Bools) -> Floats:
    """The chosen rows, transposed: NumPy reduces long rows far sooner than long columns."""
    return table.take(np.flatnonzero(chosen), axis=0).T.copy()


def _corners(cells: list[Cell]) -> tuple[Floats, Floats]:
    lo = np.fromiter(chain.from_iterable([cell.lo for cell in cells]), float)
    hi = np.fromiter(chain.from_iterable([cell.hi for cell in cells]), float)
    return lo.reshape(len(cells), -1), hi.reshape(len(cells), -1)


def _failing_margins(search: Search, causes: list[int]) -> dict[int, list[int]]:
    """The margins at whose zero something has failed, each with the causes that have."""
    observer, observations = search.observer, search.observations
    if not causes or not search.spread:
        return {}
    margins = observations.table.margins[: len(observations)]
    passing = _columns(margins, observations.passing())
    can_pass_below = np.fmin.reduce(passing, axis=1, initial=0) < 0
    # A failure near a pole, such as an overflow, has some width: it is nearer to zero than anything that passes.
    nearest_passing = np.nan_to_num(np.fmin.reduce(np.abs(passing), axis=1, initial=np.inf), posinf=0)
    on_zero = np.fmax(tuning.ON_ZERO * search.usual_sizes(), nearest_passing)
    thin = MarginKind.POLE, MarginKind.SEAM, MarginKind.CANCELLATION
    is_thin = np.array([margin.kind in thin for margin in observer.margins], np.bool_)
    found: dict[int, list[int]] = {}
    for cause in causes:
        values = _columns(margins, observations.table.failed[: len(margins), cause])
        is_crossed = (np.fmin.reduce(values, axis=1) <= 0) & ~can_pass_below
        is_hugged = _hugged((np.abs(values) < on_zero[:, None]) & is_thin[:, None])
        for column, margin in enumerate(observer.margins):
            if margin.kind in (MarginKind.RULE, MarginKind.DOMAIN):
                is_behind = is_crossed[column] and cause in search.judges.causes_behind[column]
            else:
                is_behind = is_hugged[column]
            if is_behind and len(found) < tuning.MOST_CONTINUED:
                found.setdefault(column, []).append(cause)
    return found


def _hugged(is_on_zero: Bools) -> Bools:
    """The margins along whose zeros a cause's witnesses lie, given [margin, witness]. One cause may have several."""
    is_hugged, is_left = np.zeros(len(is_on_zero), np.bool_), is_on_zero.any(axis=0)
    if is_left.mean() < tuning.MOSTLY:
        return is_hugged
    while is_left.any():
        counts = is_on_zero[:, is_left].sum(axis=1)
        is_hugged |= counts >= tuning.MOSTLY * counts.max()
        is_left &= ~is_on_zero[counts.argmax()]
    return is_hugged


def _reached(search: Search, cells: list[Cell], column: int) -> list[Threat]:
    """The cells in which the margin may reach zero. Only those with new samples are worked out again."""
    slope_samples, known = len(_slope_samples(search)), search.reach.get(column, {})
    changed = [cell for cell in cells if cell not in known or known[cell][0] != (len(cell.samples), slope_samples)]
    found = {threat.cell: threat for threat in _reached_afresh(search, changed, column)}
    known |= {cell: ((len(cell.samples), slope_samples), found.get(cell)) for cell in changed}
    search.reach[column] = {cell: known[cell] for cell in cells}
    return [threat for _, threat in search.reach[column].values() if threat]


def _reached_afresh(search: Search, cells: list[Cell], column: int) -> Iterator[Threat]:
    space, table = search.space, search.observations.table
    margin = search.judges.margins[column]
    axes = [index for index in margin.inputs if index in space.free]
    if len(axes) > tuning.MOST_AXES:  # too many for a slope to be fitted, so no cell can be cleared by one
        yield from (Threat(cell, None, axes[0]) for cell in cells)
        return
    own = [cell.samples for cell in cells]
    rows = np.repeat(np.arange(len(cells)), np.fromiter(map(len, own), np.int64))
    samples = np.fromiter(chain.from_iterable(own), np.int64)
    is_usable = ~table.excluded[samples] & np.isfinite(table.margins[samples, column])
    rows, samples = rows[is_usable], samples[is_usable]
    if not len(samples) or not axes:
        return
    lo, hi = (space.positions(corners)[:, axes] for corners in _corners(cells))
    slopes = _slopes(search, (lo + hi) / 2, column, axes)
    # A cell may rightly end at the zero, where a band's passing end lies.
    rim = (hi - lo) * [0.0 if space.axes[index].discrete else RIM for index in axes]
    values, places = table.margins[samples, column], search.observations.positions(samples)[:, axes]
    has_above, has_below = _any_in(rows, values > 0, len(cells)), _any_in(rows, values < 0, len(cells))
    signs = np.where(has_below, -1.0, 1.0)
    rises = np.abs(slopes * (hi - lo))
    is_sloping = rises > tuning.LEVEL_SLOPE * rises.max(axis=1, keepdims=True)
    slopes *= np.where(is_sloping, signs[:, None], 0.0)
    lowest = np.where(slopes > 0, lo + rim, hi - rim)
    reach = signs[rows] * values + tuning.SLOPE_SAFETY * (slopes[rows] * (lowest[rows] - places)).sum(axis=1)
    # The slope is rough, so the sample nearest the corner, which trusts it least, may clear the cell.
    is_cleared = _any_in(rows, reach >= 0, len(cells)) & ~(has_above & has_below)
    for row in np.flatnonzero((has_above | has_below) & ~is_cleared).tolist():
        cell = cells[row]
        corner = list(search.observations.points[cell.samples[0]])
        for index, slope in zip(axes, slopes[row].tolist(), strict=True):
            if slope:
                corner[index] = cell.lo[index] if slope > 0 else cell.hi[index]
        yield Threat(cell, tuple(corner), axes[rises[row].argmax()])


def _slope_samples(search: Search) -> list[int]:
    return search.spread[: min(math.ceil(tuning.SLOPE_SHARE * search.ledger.budget), tuning.SLOPE_SAMPLES)]


def _slopes(search: Search, centres: Floats, column: int, axes: list[int]) -> Floats:
    """The margin's slope at each centre, from a plane through the nearest spread samples."""
    ids = np.array(_slope_samples(search))
    ids = ids[np.isfinite(search.observations.table.margins[ids, column])]
    count = min(tuning.PLANE_SUPPORT * (len(axes) + 1) // 2 + 1, len(ids))
    if count <= len(axes):
        return np.zeros_like(centres)
    places, values = (
        search.observations.positions(ids)[:, axes],
        search.observations.table.margins[ids, column],
    )
    distances = (-2 * centres) @ places.T  # squared, less the square of the centre
    distances += (places**2).sum(axis=1)
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    runs = places.take(nearest, axis=0)
    runs -= runs.mean(axis=1, keepdims=True)
    return without_nan(fit_planes(runs, values[nearest], tuning.FINEST_GAP))


def _any_in(rows: Ints, chosen: Bools, count: int) -> Bools:
    return np.bincount(rows[chosen], minlength=count) > 0


def repeats(search: Search, cells: Sequence[Cell]) -> Iterator[Cell]:
    """The quiet cells in which a fault may occur again, which no number of samples rules out.

    One at a step of a `floor`, or where a loop gains a pass, may be at any other. A rule that rounding breaks may break
    wherever it holds as narrowly.
    """
    judges, seen = search.judges, search.observations
    on_zero = tuning.ON_ZERO * search.usual_sizes()
    for cause in np.flatnonzero(seen.witness_counts).tolist()[: tuning.MOST_CONTINUED]:
        feeding = judges.flow.upstream(judges.causes.all[cause].registers)
        quiet = [cell for cell in cells if cell.may_hide([judges.causes.all[cause]])]
        exposed = [cell for cell in quiet if len(cell.samples) < search.space.size(cell.lo, cell.hi)]
        for column, margin in enumerate(judges.margins):
            values = seen.table.margins[:, column]
            if margin.kind is MarginKind.STEP and feeding.intersection(margin.about):
                if _keeps_to_steps(_finite(values[seen.witnesses(cause)])):
                    yield from (cell for cell in exposed if _may_cross(search, cell, column, np.floor, tuning.ON_STEP))
            elif margin.kind is MarginKind.SEAM and margin.in_loop and feeding.intersection(margin.about):
                if (np.abs(values[seen.witnesses(cause)]) < on_zero[column]).mean() >= tuning.MOSTLY:
                    yield from (cell for cell in exposed if _may_cross(search, cell, column, np.sign, on_zero[column]))
            elif margin.kind is MarginKind.RULE and margin.cause == cause and cause in search.scattered:
                depth = -_finite(values[seen.witnesses(cause)]).min(initial=math.inf)
                yield from (cell for cell in exposed if (values[cell.samples] <= depth).any())


def _keeps_to_steps(values: Floats) -> bool:
    """Whether the witnesses lie on the steps, or at the same place within several of them."""
    if not len(values):
        return False
    nearest = np.round(values)
    if (np.abs(values - nearest) < tuning.ON_STEP).mean() >= tuning.MOSTLY:
        return True
    is_alike = abs(np.exp(2j * np.pi * (values - nearest)).mean()) > tuning.ALIKE_IN_STEP
    return bool(is_alike) and len(distinct(nearest)) >= tuning.FEWEST_STEPS


def _may_cross(search: Search, cell: Cell, column: int, side: Callable[[float], float], blur: float) -> bool:
    """Whether a seam of the margin may lie in the cell. None can if its samples never reached the operation."""
    table, axes = search.observations.table, list(search.judges.margins[column].inputs)
    if len(known := _finite(table.margins[cell.samples, column])) < 2:
        return bool(len(known)) or not cell.samples
    # The samples may be few, or huddle in one part of the cell.
    stretch = np.fmax.reduce(np.subtract(cell.hi, cell.lo)[axes] / np.ptp(table.points[cell.samples][:, axes], axis=0))
    reach = blur + np.ptp(known) * np.fmax(tuning.STEP_REACH / len(known), stretch - 1)
    return bool(side(known.min() - reach) != side(known.max() + reach))


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]

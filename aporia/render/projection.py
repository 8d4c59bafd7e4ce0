"""A report's cells as the data of a picture: a strip over one input, or a map over two.

A pixel shows the worst cell that touches it, so a region of any width, or of none, stays visible.
"""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aporia.analysis.report import InputRange, Label, LabelledCell, Report
from aporia.evidence.space import Axis
from aporia.execute.arrays import distinct
from aporia.execute.executor import Floats, Ints
from aporia.findings.finding import Box, Finding
from aporia.records import record
from aporia.render.windows import Window, reframe, surround

Indices = NDArray[np.intp]

# The shares of the flattened inputs that part a few suspicious values from some, and some from most.
DEPTHS = (0.1, 0.5)
# An edge this close to a pixel's border, in pixels, is on it: rounding must not spill a cell into the next pixel.
_ON_BORDER = 1e-9
# A region under this share of its axis is a few pixels at most, so a jump to it also zooms in.
_NARROW = 0.05
# What a region over this share leaves out of its axis is a pixel at most.
_NEARLY_WHOLE = 0.99


class Shade(IntEnum):
    """What a pixel shows. Where cells share a pixel, the highest wins."""

    EXCLUDED = 0
    PROVED = 1  # TRUSTED, and proved as well
    TRUSTED = 2
    UNKNOWN = 3
    SUSPICIOUS = 4

    @property
    def label(self) -> Label:
        return _LABELS[self]


_LABELS: tuple[Label, ...] = ("EXCLUDED", "TRUSTED", "TRUSTED", "UNKNOWN", "SUSPICIOUS")
_SHADES = {(shade.label, proved): shade for shade in Shade for proved in (False, True)} | {
    ("TRUSTED", True): Shade.PROVED
}


def shade_of(cell: LabelledCell) -> Shade:
    return _SHADES[cell.label, cell.proved]


class Stretch(NamedTuple):
    shade: Shade
    lo: float
    hi: float


@record
class View:
    """Which part of the atlas is shown. Without `y` it is a strip."""

    x: str
    y: str | None = None
    windows: Mapping[str, Window] = field(default_factory=dict)  # an input that is not named is shown whole
    slices: Mapping[str, float] = field(default_factory=dict)  # a hidden input that is not named shows its worst case

    @property
    def shown(self) -> tuple[str, ...]:
        return (self.x,) if self.y is None else (self.x, self.y)


class Projection:
    """Make one for a report, and ask it for any number of pictures."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.inputs = {spec.name: spec for spec in report.inputs}
        self.free = [spec.name for spec in report.inputs if spec.lo < spec.hi]
        self._shades, self._bounds = _columns(report)
        self._slabs = Slabs(report)
        # Under its slab, a cell has the shade of the rest of it.
        self._grounds = self._shades.copy()
        self._grounds[self._slabs.cells] = [_SHADES[label, False] for label in self._slabs.outside]
        present = distinct(np.append(self._shades, self._grounds))
        self.shades_present = [Shade(shade) for shade in present[::-1]]  # worst first

    def first_view(self) -> View | None:
        """Over the inputs that the loudest findings depend on. None if no input varies."""
        chosen = sorted(list(dict.fromkeys([*self.deciding(), *self.free]))[:2], key=self.free.index)
        return View(chosen[0], chosen[1] if chosen[1:] else None) if chosen else None

    def deciding(self) -> list[str]:
        """The inputs on which a finding's region leaves out enough to see, those of the loudest finding first."""
        shares = [item for finding in self.report.findings for item in self._shares(finding.region).items()]
        return list(dict.fromkeys(name for name, share in shares if share < _NEARLY_WHOLE))

    def window(self, view: View, name: str) -> Window:
        return view.windows.get(name, (self.inputs[name].lo, self.inputs[name].hi))

    def axis(self, view: View, name: str) -> Axis:
        """The shown part of an input, as an axis of its own."""
        spec, (lo, hi) = self.inputs[name], self.window(view, name)
        return Axis(replace(spec, lo=lo, hi=hi, values=tuple(value for value in spec.values if lo <= value <= hi)))

    def picture(self, view: View, columns: int, rows: int = 1) -> NDArray[np.int8]:
        """The `Shade` of each pixel, by row and column. The first row has the highest `y`."""
        _, shades, _, left, right, top, bottom = self._rectangles(view, columns, rows)
        picture = np.full((rows, columns), Shade.EXCLUDED if self.report.cells else Shade.UNKNOWN, dtype=np.int8)
        for shade in list(Shade)[1:]:
            own = shades == shade
            picture[_pile((left[own], right[own], top[own], bottom[own]), 1.0, columns, rows) > 0] = shade
        return picture

    def flattened(self, view: View) -> list[str]:
        """The inputs that the view takes the worst case over."""
        return [name for name in self.free if name not in view.shown and name not in view.slices]

    def depth(self, view: View, columns: int, rows: int = 1) -> Floats:
        """At the centre of each pixel, the share of the flattened inputs' volume that is suspicious."""
        cells, shades, shares, *sides = self._rectangles(view, columns, rows, by_centre=True)
        own = shades == Shade.SUSPICIOUS
        shares = shares[own]
        for name in self.flattened(view):
            start, end = _extents(Axis(self.inputs[name]), self._bounds[name][cells[own]])
            shares *= end - start
        return np.clip(_pile([side[own] for side in sides], shares, columns, rows), 0, 1)

    def cell_at(self, view: View, columns: int, rows: int, column: int, row: int) -> LabelledCell | None:
        """The cell that gives a pixel its shade."""
        cells, shades, _, left, right, top, bottom = self._rectangles(view, columns, rows)
        here = np.flatnonzero((left <= column) & (column < right) & (top <= row) & (row < bottom))
        if not len(here):
            return None
        worst = here[shades[here].argmax()]
        cell = self.report.cells[int(cells[worst])]
        if cell.constraint and shades[worst] != Shade.SUSPICIOUS:
            reason = "outside the part of this cell that fails"
            return replace(cell, label=cell.constraint.outside, reason=reason, findings=(), constraint=None)
        return cell

    def place_of(self, view: View, point: Mapping[str, float]) -> dict[str, float] | None:
        """Where a point lies, in shares of the window, or None if it is outside."""
        axes = {name: self.axis(view, name) for name in view.shown}
        if not all(axis.lo <= point[name] <= axis.hi for name, axis in axes.items()):
            return None
        return {name: float(axis.positions(np.array([point[name]]))[0]) for name, axis in axes.items()}

    def pixel_of(self, view: View, columns: int, rows: int, point: Mapping[str, float]) -> tuple[int, int] | None:
        """The column and row of a point, or None if it is outside the window."""
        if (place := self.place_of(view, point)) is None:
            return None
        height = 1.0 if view.y is None else place[view.y]
        return min(int(place[view.x] * columns), columns - 1), rows - 1 - min(int(height * rows), rows - 1)

    def stretches(self, name: str) -> list[Stretch]:
        """The range of one input, from low to high, by the worst case over all the others."""
        spec, bounds = self.inputs[name], self._bounds[name]
        if not len(bounds):
            return [Stretch(Shade.UNKNOWN, spec.lo, spec.hi)]
        # Piece 2k is the k-th edge itself, and piece 2k + 1 lies between it and the next.
        edges = distinct(bounds)
        first, last = 2 * np.searchsorted(edges, bounds).T
        if spec.kind == "real":
            wide = first < last
            first, last = first + wide, last - wide
        worst = np.full(2 * len(edges) - 1, -1)
        for shade in Shade:
            own = self._shades == shade
            opened = np.bincount(first[own], minlength=len(worst) + 1)
            closed = np.bincount(last[own] + 1, minlength=len(worst) + 1)
            worst[np.cumsum(opened - closed)[:-1] > 0] = shade
        return _merge_pieces(spec, edges.tolist(), worst.tolist())

    def zoom(self, view: View, factor: float, about: Mapping[str, float] | None = None) -> View:
        """Scale the window by `factor`, keeping still the place `about`, given as shares of the window."""
        windows = dict(view.windows)
        for name in view.shown:
            still = (about or {}).get(name, 0.5)
            windows[name] = reframe(self.inputs[name], self.window(view, name), still * (1 - factor), factor)
        return replace(view, windows=windows)

    def pan(self, view: View, name: str, share: float) -> View:
        """Move the window by that share of itself."""
        window = reframe(self.inputs[name], self.window(view, name), share, 1)
        return replace(view, windows={**view.windows, name: window})

    def focus(self, view: View, finding: Finding) -> View:
        """A view in which the finding is easy to see, however narrow it is: a slice through its witness."""
        region = finding.region
        if finding.volume < _NARROW and not self._is_narrow(region):  # it is thin, but not along any one input
            beside = self._beside_witness(finding)
            region = beside if self._is_narrow(beside) else region
        shares = self._shares(region)
        narrow = {name: region[name] for name, share in shares.items() if share < _NARROW}
        matter = [name for name in [*shares, *view.shown] if name in self.free]
        chosen = list(dict.fromkeys(matter))[: len(view.shown)]
        x, *y = view.shown if set(chosen) == set(view.shown) else sorted(chosen, key=self.free.index)
        windows = {name: surround(self.inputs[name], narrow[name]) for name in chosen if name in narrow}
        slices = {name: finding.witness[name] for name in self.free if name not in chosen}
        return View(x, y[0] if y else None, windows, slices)

    def _beside_witness(self, finding: Finding) -> Box:
        """The cell that holds the witness; or, of an oblique strip in it, a box as wide as the strip."""
        holds = self._shades == Shade.SUSPICIOUS
        for name in self.free:
            lo, hi = self._bounds[name].T
            holds &= (lo <= finding.witness[name]) & (finding.witness[name] <= hi)
        cells = (self.report.cells[index] for index in np.flatnonzero(holds).tolist())
        cell = next((each for each in cells if any(self.report.findings[at] is finding for at in each.findings)), None)
        if cell is None:
            return {}
        if not (strip := cell.constraint):
            return {name: cell.bounds[name] for name in self.free}
        box = {}
        for name, weight in strip.weights.items():
            axis, bounds = Axis(self.inputs[name]), cell.bounds[name]
            width = min((strip.hi - strip.lo) / abs(weight), 1) if weight else 1
            (centre,) = place_in(axis, np.array([bounds]), axis.positions(np.array([finding.witness[name]])))
            box[name] = reframe(self.inputs[name], bounds, float(centre) - width / 2, width)
        return box

    def _is_narrow(self, region: Box) -> bool:
        return any(share < _NARROW for share in self._shares(region).values())

    def _shares(self, region: Box) -> dict[str, float]:
        """How much of each input the region takes, the narrowest first."""
        shares = {name: Axis(self.inputs[name]).share(*bounds) for name, bounds in region.items()}
        return dict(sorted(shares.items(), key=lambda item: item[1]))

    def _rectangles(self, view: View, columns: int, rows: int, by_centre: bool = False) -> tuple[Any, ...]:
        """Of each rectangle: its cell, its shade, the share of what it hides that has that shade, and its left, right,
        top and bottom pixels. Right and bottom are exclusive. A cell gives one, and its slab one more in each row.
        """
        seen = np.ones(len(self._shades), dtype=bool)
        for name, value in view.slices.items():
            if name not in view.shown:
                lo, hi = self._bounds[name].T
                seen &= (lo <= value) & (value <= hi)
        for name in view.shown:
            (lo, hi), (start, end) = self._bounds[name].T, self.window(view, name)
            if self.inputs[name].kind == "real":
                seen &= ((lo < end) & (start < hi)) | ((lo == hi) & (start <= lo) & (lo <= end))
            else:
                seen &= (lo <= end) & (start <= hi)
        cells = np.flatnonzero(seen)
        pixels = _centres if by_centre else _touched
        left, right = pixels(*_extents(self.axis(view, view.x), self._bounds[view.x][cells]), columns)
        low, high = np.zeros_like(left), np.full_like(left, rows)
        if view.y is not None:
            low, high = pixels(*_extents(self.axis(view, view.y), self._bounds[view.y][cells]), rows)
        whole: tuple[Any, ...] = cells, self._grounds[cells], np.ones(len(cells)), left, right, rows - high, rows - low
        has_slab = np.isin(cells, self._slabs.cells)
        slabs = self._slab_rows(view, columns, rows, cells[has_slab], low[has_slab], high[has_slab], by_centre)
        return tuple(np.concatenate(pair) for pair in zip(whole, slabs, strict=True))

    def _slab_rows(
        self, view: View, columns: int, rows: int, cells: Indices, low: Indices, high: Indices, by_centre: bool
    ) -> tuple[Any, ...]:
        """As `_rectangles`, for the slabs of cells that take the rows from `low` to `high`, counted upwards."""
        heights = high - low
        row = np.repeat(low - np.cumsum(heights) + heights, heights) + np.arange(heights.sum())
        cells, others = np.repeat(cells, heights), {}
        for name, value in view.slices.items():
            if name not in view.shown:
                axis = Axis(self.inputs[name])
                others[name] = (place_in(axis, self._bounds[name][cells], axis.positions(np.array([value]))),) * 2
        if view.y is not None:
            edges = (row + 0.5, row + 0.5) if by_centre else (row, row + 1)
            axis, bounds = self.axis(view, view.y), self._bounds[view.y][cells]
            others[view.y] = place_in(axis, bounds, edges[0] / rows), place_in(axis, bounds, edges[1] / rows)
        slabs = np.searchsorted(self._slabs.cells, cells)
        first, last = self._slabs.across(slabs, view.x, others)
        axis, bounds = self.axis(view, view.x), self._bounds[view.x][cells]
        start, end = _extents(axis, bounds) if axis.discrete else axis.positions(bounds.T)
        start, end = start + first * (end - start), start + last * (end - start)
        left, right = (_centres if by_centre else _touched)(start.clip(0, 1), end.clip(0, 1), columns)
        shares = np.minimum(self._slabs.shares[slabs] / np.maximum(last - first, 1e-300), 1)
        shades, is_drawn = self._shades[cells], (first <= last) & (start <= 1) & (end >= 0)
        return tuple(each[is_drawn] for each in (cells, shades, shares, left, right, rows - 1 - row, rows - row))


def _columns(report: Report) -> tuple[NDArray[np.int8], dict[str, Floats]]:
    """The shade of each cell, and its two bounds on each input. One pass: fetching the cells is most of the cost."""
    names, shades = [spec.name for spec in report.inputs], bytearray()
    ends: list[float] = []
    for cell in report.cells:
        shades.append(_SHADES[cell.label, cell.proved])
        for name in names:
            ends += cell.bounds[name]
    bounds = np.fromiter(ends, np.float64, len(ends)).reshape(len(shades), len(names), 2)
    return np.frombuffer(shades, np.int8), {name: bounds[:, index] for index, name in enumerate(names)}


def _extents(axis: Axis, bounds: Floats) -> tuple[Floats, Floats]:
    """`Axis.extent` for many cells, cut to the axis."""
    lo, hi = np.clip(bounds, axis.lo, axis.hi).T
    if axis.lo == axis.hi:
        return np.zeros(len(lo)), np.ones(len(lo))
    if axis.values:
        half = 0.5 / len(axis.values)
        return axis.positions(lo) - half, axis.positions(hi) + half
    half = 0.5 if axis.discrete else 0.0
    return axis.positions(lo - half), axis.positions(hi + half)


def _touched(start: Floats, end: Floats, pixels: int) -> tuple[Indices, Indices]:
    """The pixels that each extent touches: one at least."""
    first = np.clip(np.floor(start * pixels + _ON_BORDER), 0, pixels - 1).astype(np.intp)
    return first, np.clip(np.ceil(end * pixels - _ON_BORDER).astype(np.intp), first + 1, pixels)


def _centres(start: Floats, end: Floats, pixels: int) -> tuple[Indices, Indices]:
    """The pixels whose centres each extent holds: perhaps none."""
    first, last = (np.clip(np.rint(edge * pixels), 0, pixels).astype(np.intp) for edge in (start, end))
    return first, last


def _pile(sides: Sequence[Indices], weights: Floats | float, columns: int, rows: int) -> Floats:
    """The summed weight of the rectangles over each pixel. Each marks its corners; two running sums fill them in."""
    left, right, top, bottom = sides
    corners = np.zeros((rows + 1) * (columns + 1))
    for row, column, sign in ((top, left, 1), (top, right, -1), (bottom, left, -1), (bottom, right, 1)):
        np.add.at(corners, row * (columns + 1) + column, sign * weights)  # several times quicker with a flat index
    return corners.reshape(rows + 1, -1).cumsum(axis=0).cumsum(axis=1)[:rows, :columns]


def _merge_pieces(spec: InputRange, edges: list[float], worst: list[int]) -> list[Stretch]:
    axis = Axis(spec)
    merged: list[Stretch] = []
    for piece, shade in enumerate(worst):
        lo, hi = edges[piece // 2], edges[(piece + 1) // 2]
        if axis.discrete and lo < hi:
            lo, hi = axis.step(lo, 1), axis.step(hi, -1)
        # On a real axis an edge also belongs to the cells on either side, so it counts only if it is worse.
        sides = [worst[side] for side in (piece - 1, piece + 1) if 0 <= side < len(worst)]
        hidden = not axis.discrete and lo == hi and shade <= max(sides, default=-1)
        if shade < 0 or lo > hi or hidden:
            continue
        if merged and merged[-1].shade == shade:
            lo = merged.pop().lo
        merged.append(Stretch(Shade(shade), lo, hi))
    return merged


class Slabs:
    def __init__(self, report: Report) -> None:
        self.cells = np.array([index for index, cell in enumerate(report.cells) if cell.constraint], np.intp)
        constraints = [cell.constraint for cell in report.cells if cell.constraint]
        self.outside = [constraint.outside for constraint in constraints]
        self.shares = np.array([constraint.share for constraint in constraints])
        self._ends = np.array([(constraint.lo, constraint.hi) for constraint in constraints]).reshape(-1, 2)
        names = dict.fromkeys(name for constraint in constraints for name in constraint.weights)
        self._weights = {name: np.array([each.weights.get(name, 0.0) for each in constraints]) for name in names}

    def across(self, slabs: Ints, name: str, others: Mapping[str, tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        """The positions of one input, from 0 to 1 across each cell, at which its slab lies. Backwards if at none.

        `others` holds the positions that some other inputs keep to. The rest may take any.
        """
        lo, hi = self._ends[slabs].T
        for other, weights in self._weights.items():
            if other != name:
                start, end = (weights[slabs] * place for place in others.get(other, (0.0, 1.0)))
                lo, hi = lo - np.maximum(start, end), hi - np.minimum(start, end)
        weights = self._weights[name][slabs] if name in self._weights else np.zeros(len(slabs))
        with np.errstate(all="ignore"):
            first, last = np.where(weights > 0, lo, hi) / weights, np.where(weights > 0, hi, lo) / weights
        is_level = weights == 0
        first = np.where(is_level, np.where((lo <= 0) & (hi >= 0), 0, 2), np.maximum(first, 0))
        return first, np.where(is_level, 1, np.minimum(last, 1))


def place_in(axis: Axis, bounds: Floats, positions: Floats) -> Floats:
    """From positions on the axis to positions across each cell."""
    start, end = axis.positions(bounds.T)
    with np.errstate(all="ignore"):
        places: Floats = np.nan_to_num((positions - start) / (end - start), nan=0.5)
    return np.clip(places, 0, 1)

"""Cuts many boxes at once. The parts of a box always cover it."""

from typing import NamedTuple

import numpy as np

from aporia.evidence.space import Space
from aporia.execute.arrays import stored
from aporia.execute.executor import Floats, Ints
from aporia.ir.formats import F64, FORMATS
from aporia.ir.model import Model

# Ends that are this many times apart are cut at their geometric mean, when sizes matter more than volume.
_MANY_TIMES = 64.0


class Boxes(NamedTuple):
    lo: Floats  # [box, input]
    hi: Floats

    def chosen(self, rows: Ints | np.ndarray | slice) -> "Boxes":
        return Boxes(self.lo[rows], self.hi[rows])

    def joined(self, other: "Boxes") -> "Boxes":
        return Boxes(np.concatenate((self.lo, other.lo)), np.concatenate((self.hi, other.hi)))

    @property
    def number(self) -> int:
        return len(self.lo)


class Cutter:
    def __init__(self, model: Model, by_size: bool = False) -> None:
        """Halves volumes, or `by_size` the decades that an input spans, even if it is not logarithmic."""
        specs = model.inputs
        self.whole = Boxes(*(np.array([[getattr(spec, end) for spec in specs]], float) for end in ("lo", "hi")))
        self._space = Space(specs, model.precision)
        self._format, self._by_size = FORMATS[model.precision], by_size
        self._is_log = np.array([spec.log for spec in specs], bool)
        self._is_count = np.array([spec.kind == "count" for spec in specs], bool)
        self._choices = {index: np.array(spec.values) for index, spec in enumerate(specs) if spec.values}
        self._lengths = np.maximum(self._widths(self.whole), F64.smallest)

    def cut(self, boxes: Boxes, weights: Floats, times: int) -> tuple[Boxes, Ints]:
        """Halves each box so many times, across its widest weighted input. Also gives the box that each part is of."""
        parents, weights = np.arange(boxes.number), np.broadcast_to(weights, boxes.lo.shape)
        for _ in range(times if boxes.lo.size else 0):
            (lo, hi), (last, first) = boxes, self._middles(boxes)
            scores = np.where((last < hi) & (first > lo), self.shares(boxes) * weights[parents], 0.0)
            rows = np.flatnonzero(scores.max(axis=1) > 0)
            axes = scores[rows].argmax(axis=1)
            upper, hi = Boxes(lo[rows], hi[rows]), hi.copy()
            upper.lo[np.arange(len(rows)), axes], hi[rows, axes] = first[rows, axes], last[rows, axes]
            boxes, parents = Boxes(lo, hi).joined(upper), np.concatenate((parents, parents[rows]))
        return boxes, parents

    def shares(self, boxes: Boxes) -> Floats:
        """How much of each input's range a box spans; never 0."""
        shares = self._widths(boxes) / self._lengths
        if self._by_size:
            shares = np.maximum(shares, self._spans_decades(boxes))
        return np.maximum(shares, np.finfo(float).tiny)

    def volumes(self, boxes: Boxes) -> Floats:
        """Each box's share of the domain, as the atlas measures it."""
        shares = self._widths(boxes) / self._lengths
        for index, axis in enumerate(self._space.axes):
            if axis.discrete or axis.log or not 1e-300 < self._lengths[0, index] < 1e300:
                ends = zip(boxes.lo[:, index].tolist(), boxes.hi[:, index].tolist(), strict=True)
                shares[:, index] = [axis.share(lo, hi) for lo, hi in ends]
        volumes: Floats = shares.prod(axis=1)
        return volumes

    def points(self, boxes: Boxes, fractions: Floats | float) -> Floats:
        """A point that the model can take in each box, so far along each side."""
        lo, hi = boxes
        with np.errstate(all="ignore"):
            by_decades = np.sign(lo) * np.abs(lo) ** (1 - fractions) * np.abs(hi) ** fractions
            points = np.where(
                self._is_log | self._spans_decades(boxes), by_decades, lo * (1 - fractions) + hi * fractions
            )
        points = stored(np.where(self._is_count, np.floor(points + 0.5), points), self._format).clip(lo, hi)
        for index, values in self._choices.items():
            points[:, index] = values[values.searchsorted(points[:, index])]
        return points + 0.0

    def _middles(self, boxes: Boxes) -> tuple[Floats, Floats]:
        """For each input, the last value of the lower half and the first of the upper."""
        last = first = self.points(boxes, 0.5)
        if self._is_count.any() or self._choices:
            # Past the format's run of whole numbers, the halves share a value as those of a real input do.
            steps = self._is_count & (np.abs(first) < 2.0**self._format.bits) & (first > boxes.lo)
            first = np.where(self._is_count & (first == boxes.lo), np.minimum(first + 1, boxes.hi), first)
            last = np.where(steps, first - 1, last)
            for index, values in self._choices.items():
                rank = np.maximum(values.searchsorted(first[:, index]), 1).clip(max=len(values) - 1)
                last[:, index], first[:, index] = values[rank - 1], values[rank]
        return last, first

    def _widths(self, boxes: Boxes) -> Floats:
        lo, hi = boxes
        with np.errstate(all="ignore"):
            return np.where(self._is_log, np.log(hi) - np.log(lo), hi / 2 - lo / 2)

    def _spans_decades(self, boxes: Boxes) -> np.ndarray:
        lo, hi = boxes
        return self._by_size & (((lo > 0) & (hi / _MANY_TIMES > lo)) | ((hi < 0) & (lo / _MANY_TIMES < hi)))

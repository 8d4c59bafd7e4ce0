"""Keeps apart the failing regions that the search has met, so that a small one gets its due beside a large one."""

import math
from dataclasses import dataclass, field

import numpy as np

from aporia.atlas.tree import Cell
from aporia.evidence.margins import MarginKind
from aporia.search.lines import Bracket
from aporia.search.survey import Face
from aporia.search.tasks import Search

# A region's first tasks are ranked by its own size, however small; later ones by what they add to the whole.
HEAD_START = 24
FEW = 4  # regions


@dataclass(eq=False)
class Region:
    search: Search = field(repr=False)
    order: int  # how many were found before it
    cause: int
    guide: int | None
    axes: list[int]  # those that its cause depends on
    lo: list[float]  # a box around what is known of it
    hi: list[float]
    thickness: dict[int, float] = field(default_factory=dict)  # share of each axis on which both faces were seen
    guide_sign: float = 1.0  # of the guide where points pass
    is_surveyed: bool = False
    is_curved: bool = False
    tasks: int = 0

    def width(self, axis: int) -> float:
        return max(self.search.space.axes[axis].share(self.lo[axis], self.hi[axis]), 1e-17)

    def contains(self, point: tuple[float, ...]) -> bool:
        return all(self.lo[index] <= point[index] <= self.hi[index] for index in self.axes)

    @property
    def volume(self) -> float:
        return max(math.prod(map(self.width, self.axes)), 1e-300)


class Regions:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._regions: list[Region] = []
        self._largest = 0.0
        self._most = 4 + search.ledger.budget // 200  # a survey costs tens of evaluations

    def of(self, witness: int, expected: Region | None = None) -> Region:
        """The curved region that the witness was `expected` from, a known one that it is in or beside, or a new one."""
        search = self._search
        point, cause = search.observations.points[witness], search.cause_of(witness)
        like = [region for region in self._regions if search.observations.table.failed[witness, region.cause]]
        is_expected = expected in like and expected.is_curved
        like = [expected] if expected and is_expected else like
        distance, nearest = min(
            ((self._distance(region, point), order) for order, region in enumerate(like)), default=(math.inf, 0)
        )
        if like and (is_expected or distance <= like[nearest].is_curved or len(self._regions) >= self._most):
            region = like[nearest]
            region.is_curved |= distance > 0
            if distance > 0:
                region.lo, region.hi = list(map(min, region.lo, point)), list(map(max, region.hi, point))
                self._largest = max(self._largest, region.volume)
            return region
        inputs = search.observer.cause_inputs[cause]
        axes = [index for index in search.space.free if index in inputs]
        self._regions.append(
            Region(search, len(self._regions), cause, search.guide_for(witness), axes, list(point), list(point))
        )
        return self._regions[-1]

    def measure(self, region: Region, cell: Cell, faces: list[Face]) -> None:
        """Take a survey into the region's box, padded a little on curved sides."""
        axes = self._search.space.axes
        # Rounding frays the edge of these, and every shred would pass for a region of its own.
        region.is_curved |= self._search.observer.causes.all[region.cause].kind in ("inaccurate", "anomaly")
        if faces:
            self._choose_guide(region, faces[0].bracket)
        lo, hi = list(cell.lo), list(cell.hi)
        for face in faces:
            (hi if face.side > 0 else lo)[face.bracket.axis] = face.passing
        measured = list(zip(lo, hi, strict=True))
        for face in faces:
            index = face.bracket.axis
            start, end = measured[index]
            if not face.is_flat:
                region.is_curved = True
                (hi if face.side > 0 else lo)[index] = axes[index].between(start, end, 0.5 + 0.6 * face.side)
                if sum(other.bracket.axis == index for other in faces) == 2:
                    region.thickness[index] = axes[index].share(start, end)
        region.lo, region.hi = list(map(min, region.lo, lo)), list(map(max, region.hi, hi))
        self._largest = max(self._largest, region.volume)

    def priority(self, region: Region, volume: float) -> float:
        # Among a crowd of regions, one more is no news, and the large cells must not starve.
        novelty = min(1.0, (FEW / (1 + region.order)) ** 2)
        if not region.is_surveyed:
            return 3 * novelty + volume
        own = region.volume
        whole = own if region.tasks < HEAD_START else math.sqrt(own) * math.sqrt(max(self._largest, own))
        return novelty * min(volume / whole, 1) + volume

    def take_as_curved(self, region: Region, cell: Cell) -> None:
        """Do without a survey, and let the region stand for all the witnesses in the cell."""
        points = self._search.observations.table.points[cell.witnesses]
        region.lo = list(map(min, region.lo, points.min(axis=0).tolist()))
        region.hi = list(map(max, region.hi, points.max(axis=0).tolist()))
        region.is_surveyed = region.is_curved = True

    def could_slip_through(self, region: Region, cell: Cell) -> bool:
        """Whether the region could cross or dent the cell without reaching a corner."""
        axes = self._search.space.axes
        is_thin = any(
            axes[index].share(cell.lo[index], cell.hi[index]) > own for index, own in region.thickness.items()
        )
        return region.is_curved and (is_thin or cell.volume > 0.1 * region.volume)

    def _choose_guide(self, region: Region, bracket: Bracket) -> None:
        """A rule that fails across a pole or a jump has no margin that nears zero; the divisor or the `if` has."""
        search, table = self._search, self._search.observations.table
        inner, outer = table.margins[bracket.inner], table.margins[bracket.outer]
        closeness = np.abs(outer - inner) / search.usual_sizes()
        crossing = [
            column
            for column, margin in enumerate(search.observer.margins)
            if margin.kind in (MarginKind.POLE, MarginKind.SEAM) and inner[column] * outer[column] < 0
        ]
        if crossing and (region.guide is None or not closeness[region.guide] < 1):
            column = min(crossing, key=lambda column: closeness[column])
            if closeness[column] < 0.1:
                region.guide, region.guide_sign = column, math.copysign(1, outer[column])

    def _distance(self, region: Region, point: tuple[float, ...]) -> float:
        """From the region's box, in widths of that box."""
        distance = 0.0
        for index in region.axes:
            value, lo, hi = point[index], region.lo[index], region.hi[index]
            if not lo <= value <= hi:
                gap = self._search.space.axes[index].share(*((value, lo) if value < lo else (hi, value)))
                distance = max(distance, gap / region.width(index), 1e-300)
        return distance

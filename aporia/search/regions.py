"""Keeps apart the failing regions that the search has met, so that a small one gets its due beside a large one."""

import math
from dataclasses import dataclass, field

from aporia.atlas.tree import Cell
from aporia.search.survey import Face
from aporia.search.tasks import Search

# A region's first tasks are ranked by its own size, however small; later ones by what they add to the whole.
HEAD_START = 24


@dataclass(eq=False)
class Region:
    search: Search = field(repr=False)
    cause: int
    guide: int | None
    axes: list[int]  # those that its cause depends on
    lo: list[float]  # a box around what is known of it
    hi: list[float]
    thickness: dict[int, float] = field(default_factory=dict)  # share of each axis on which both faces were seen
    is_surveyed: bool = False
    is_curved: bool = False
    tasks: int = 0

    def width(self, axis: int) -> float:
        return max(self.search.space.axes[axis].share(self.lo[axis], self.hi[axis]), 1e-17)

    @property
    def volume(self) -> float:
        return max(math.prod(map(self.width, self.axes)), 1e-300)


class Regions:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._regions: list[Region] = []
        self._largest = 0.0
        self._most = 4 + search.ledger.budget // 200  # a survey costs tens of evaluations

    def of(self, witness: int) -> Region:
        """The region that a witness belongs to: a known one that it lies in or beside, or else a new one."""
        search = self._search
        point, cause = search.observations.points[witness], search.cause_of(witness)
        like = [region for region in self._regions if search.observations.table.failed[witness, region.cause]]
        distance, nearest = min(
            ((self._distance(region, point), order) for order, region in enumerate(like)), default=(math.inf, 0)
        )
        if like and (distance <= like[nearest].is_curved or len(self._regions) >= self._most):
            region = like[nearest]
            region.is_curved |= distance > 0
            if distance > 0:
                region.lo, region.hi = list(map(min, region.lo, point)), list(map(max, region.hi, point))
                self._largest = max(self._largest, region.volume)
            return region
        inputs = search.observer.cause_inputs[cause]
        axes = [index for index in search.space.free if index in inputs]
        self._regions.append(Region(search, cause, search.guide_for(witness), axes, list(point), list(point)))
        return self._regions[-1]

    def measure(self, region: Region, cell: Cell, faces: list[Face]) -> None:
        """Take a survey into the region's box, padded on curved sides by half its width."""
        axes = self._search.space.axes
        lo, hi = list(cell.lo), list(cell.hi)
        for face in faces:
            (hi if face.side > 0 else lo)[face.bracket.axis] = face.passing
        measured = list(zip(lo, hi, strict=True))
        for face in faces:
            index = face.bracket.axis
            start, end = measured[index]
            if not face.is_flat:
                region.is_curved = True
                (hi if face.side > 0 else lo)[index] = axes[index].between(start, end, 0.5 + 0.75 * face.side)
                if sum(other.bracket.axis == index for other in faces) == 2:
                    region.thickness[index] = axes[index].share(start, end)
        region.lo, region.hi = list(map(min, region.lo, lo)), list(map(max, region.hi, hi))
        self._largest = max(self._largest, region.volume)

    def priority(self, region: Region, volume: float) -> float:
        own = region.volume
        whole = own if region.tasks < HEAD_START else math.sqrt(own) * math.sqrt(max(self._largest, own))
        return min(volume / whole, 1 + volume)

    def could_slip_through(self, region: Region, cell: Cell) -> bool:
        """Whether the region could cross or dent the cell without reaching a corner."""
        axes = self._search.space.axes
        is_thin = any(
            axes[index].share(cell.lo[index], cell.hi[index]) > own for index, own in region.thickness.items()
        )
        return region.is_curved and (is_thin or cell.volume > 0.1 * region.volume)

    def _distance(self, region: Region, point: tuple[float, ...]) -> float:
        """From the region's box, in widths of that box."""
        distance = 0.0
        for index in region.axes:
            value, lo, hi = point[index], region.lo[index], region.hi[index]
            if not lo <= value <= hi:
                gap = self._search.space.axes[index].share(*((value, lo) if value < lo else (hi, value)))
                distance = max(distance, gap / region.width(index), 1e-300)
        return distance

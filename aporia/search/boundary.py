"""The boundary family: turns witnesses into cells.

A new region is surveyed, and cut out along its flat faces. Where a face is curved, the cells on it are halved,
largest first. Every part is then tested at the corner most likely to contradict its label, and a quiet cell
stays under threat, and so UNKNOWN, until it has passed that test.
"""

import heapq
import itertools
import math
from dataclasses import dataclass

from aporia.atlas.labels import samples_missing
from aporia.atlas.tree import RIM, Cell, Proof
from aporia.evidence.margins import MarginKind
from aporia.evidence.observations import Point
from aporia.search.descent import Descent
from aporia.search.lines import Bracket, narrow
from aporia.search.regions import Region, Regions
from aporia.search.slope import Slope, fit_slope
from aporia.search.survey import Face, survey
from aporia.search.tasks import Search, Steps, Task, together

# A cell whose priority is under this, divided by the budget, is not worth an evaluation.
FINEST = 0.5
# An axis along which safety changes by less than this share of the steepest has no worst end.
LEVEL = 0.05


@dataclass
class _Lead:
    """What is known about a cell that holds or borders a failure."""

    region: Region
    witness: int  # in it, or pointing into it
    slope: Slope | None = None
    is_solid: bool = False  # its safest corner failed too


class Boundary:
    name = "boundary"

    def __init__(self, search: Search) -> None:
        self._search = search
        self._atlas = search.atlas
        self._regions = Regions(search)
        self._leads: dict[Cell, _Lead] = {}
        self._warned: set[tuple[Cell, Region]] = set()
        self._queue: list[tuple[float, int, Cell | Bracket]] = []
        self._order = itertools.count()
        self._pending: set[Cell] = set()  # queued or being worked on
        self._flat_faces: list[Face] = []
        self._polished = 0

    def notice(self, cells: list[Cell]) -> None:
        for cell in cells:
            if cell in self._pending or not cell.is_leaf:
                continue
            lead = self._leads.get(cell)
            if cell.witnesses and (
                lead is None or not self._search.failed(lead.witness) or not cell.holds(self._point(lead.witness))
            ):
                witness = cell.witnesses[0]
                region = self._regions.of(witness)
                lead = self._leads[cell] = _Lead(
                    region, witness, lead.slope if lead and lead.region is region else None
                )
            if lead and (cell.is_mixed or not lead.is_solid if cell.witnesses else cell.threatened):
                self._enqueue(cell, lead)

    def next_task(self, lanes: int) -> Task | None:
        while self._queue:
            priority, _, item = heapq.heappop(self._queue)
            if isinstance(item, Bracket):
                return self._polish(item)
            if item.is_leaf:
                return self._work_on(item, -priority)
        return None

    def _enqueue(self, cell: Cell, lead: _Lead) -> None:
        priority = self._regions.priority(lead.region, cell.volume)
        if not lead.region.is_surveyed:
            priority += 2
        elif not cell.witnesses:
            priority = 4 * max(priority, cell.volume)  # one look settles all of it
        if priority > FINEST / self._search.ledger.budget or not cell.witnesses:
            self._pending.add(cell)
            heapq.heappush(self._queue, (-priority, next(self._order), cell))

    def _work_on(self, cell: Cell, priority: float) -> Task:
        lead = self._leads[cell]
        if cell.witnesses and not cell.holds(self._point(lead.witness)):
            lead = self._leads[cell] = _Lead(self._regions.of(cell.witnesses[0]), cell.witnesses[0])
        region = lead.region
        region.tasks += 1
        cell.scattered |= region.cause in self._search.scattered
        is_survey = bool(cell.witnesses) and (not region.is_surveyed or (cell.is_mixed and not region.is_curved))
        if is_survey:
            parts = yield from self._survey(cell, lead)
        elif cell.is_mixed:
            parts = self._halve(cell, lead)
        else:
            parts = [cell]
        self._pending.update(parts)
        yield from together([self._test(part, self._leads[part]) for part in parts])
        self._pending.difference_update([cell, *parts])
        self.notice([part for part in parts if part is not cell or not is_survey or region.is_curved])
        return 30.0 if is_survey else 3 * min(1.0, priority * self._search.ledger.budget / 10)

    def _survey(self, cell: Cell, lead: _Lead) -> Steps[list[Cell]]:
        search, region = self._search, lead.region
        region.is_surveyed = True
        witness = self._central_witness(cell, region)
        axes = [index for index in region.axes if cell.lo[index] < cell.hi[index]]
        faces = yield from survey(search, cell, witness, axes, region.guide, self._flat_faces)
        self._regions.measure(region, cell, faces)
        self._flat_faces += [face for face in faces if face.is_flat]
        self._ask_polish(faces)

        parts, inner = [], cell
        for face in sorted(
            faces, key=lambda face: -self._share_beyond(cell, face.bracket.axis, face.side, face.passing)
        ):
            index, side = face.bracket.axis, face.side
            value = face.passing if face.is_flat else (region.hi if side > 0 else region.lo)[index]
            if self._share_beyond(inner, index, side, value) < (RIM / 4 if face.is_flat else 0.3):
                continue
            if search.space.axes[index].discrete and side > 0:
                value = search.space.axes[index].step(value, -1)
            if self._atlas.can_cut(inner, index, value):
                left, right = self._atlas.split(inner, index, value)
                inner, outer = (left, right) if side > 0 else (right, left)
                parts.append(outer)
        region.is_curved |= not parts and cell.is_mixed
        for part in (parts := [inner, *parts]):
            self._leads[part] = self._lead_for(part, _Lead(region, witness), None)
        self._warn_neighbours(inner, self._leads[inner])
        return parts

    def _halve(self, cell: Cell, lead: _Lead) -> list[Cell]:
        search, region = self._search, lead.region
        middles = {index: middle for index in region.axes if (middle := self._atlas.middle(cell, index)) is not None}
        too_few = cell.scattered and len(cell.samples) < 2 * search.observer.policy.scattered_minimum
        if not middles or too_few:
            self._pending.add(cell)
            return []
        slope = fit_slope(search, cell, region.axes, region.guide, lead.slope)
        # Width in units of the region's own breaks ties, and rules where the samples show no slope.
        spans = [width / region.width(index) for index, width in zip(slope.axes, slope.widths.tolist(), strict=True)]
        widest = max(spans)
        effects = {
            index: abs(rise) + (0.2 if widest < 2 else 2) * span / widest
            for index, rise, span in zip(slope.axes, slope.rise, spans, strict=True)
        }
        index = max(middles, key=effects.__getitem__)
        parts = self._atlas.split(cell, index, self._zoomed(cell, index, region) or middles[index])
        for part in parts:
            self._leads[part] = self._lead_for(part, lead, slope)
        return list(parts)

    def _zoomed(self, cell: Cell, index: int, region: Region) -> float | None:
        """A cut near one end, when a region far smaller than the cell reaches only a little way in."""
        axis, lo, hi = self._search.space.axes[index], cell.lo[index], cell.hi[index]
        own = region.width(index) / max(axis.share(lo, hi), 1e-300)
        if own > 1 / 8:
            return None
        fractions = [axis.fraction(lo, hi, self._point(witness)[index]) for witness in cell.witnesses]
        reach = own + 2 * min(max(fractions), 1 - min(fractions))
        value = axis.between(lo, hi, reach if max(fractions) < 0.5 else 1 - reach) if reach < 0.4 else hi
        return value if self._atlas.can_cut(cell, index, value) else None

    def _lead_for(self, part: Cell, lead: _Lead, slope: Slope | None) -> _Lead:
        if not part.witnesses or part.holds(self._point(lead.witness)):
            return _Lead(lead.region, lead.witness, slope)
        witness = part.witnesses[0]
        region = self._regions.of(witness)
        return _Lead(region, witness, slope if region is lead.region else None)

    def _test(self, cell: Cell, lead: _Lead) -> Steps[None]:
        if cell.is_mixed or not lead.region.is_surveyed:
            return
        if cell.witnesses:
            yield from self._test_suspicious(cell, lead)
        elif cell.threatened:
            yield from self._test_quiet(cell, lead)

    def _test_suspicious(self, cell: Cell, lead: _Lead) -> Steps[None]:
        probes = [self._corner(cell, lead.slope, 1, 2 * RIM)]
        if len(cell.witnesses) < 2 or lead.slope is None:
            probes.append(self._search.point_in(cell.lo, cell.hi))
        yield probes
        lead.is_solid = True
        if not cell.is_mixed and lead.region.is_curved:
            self._warn_neighbours(cell, lead)

    def _test_quiet(self, cell: Cell, lead: _Lead) -> Steps[None]:
        search, region = self._search, lead.region
        self._warned.add((cell, region))
        if cell.proof is Proof.HOLDS and search.observer.causes.all[region.cause].provable:
            cell.threatened = cell.scattered = False
            return
        probes = [self._corner(cell, lead.slope, -1, 0.0)] if region.is_curved else []
        missing = samples_missing(self._atlas, cell, search.observer.policy)
        if lead.slope is None or missing > 1 or self._regions.could_slip_through(region, cell):
            probes.append(cell.nearest(self._point(lead.witness)))
        if cell.scattered or missing < 4:
            probes += [search.point_in(cell.lo, cell.hi) for _ in range(missing - len(probes))]
        yield probes
        if not cell.witnesses and region.guide is not None and self._regions.could_slip_through(region, cell):
            start = min(cell.samples, key=lambda sample: _size(search.margin(sample, region.guide or 0)))
            descent = Descent(search, region.guide, start, cell.lo, cell.hi)
            yield from descent.run(steps=2)
            is_pole = search.observer.margins[region.guide].kind is MarginKind.POLE
            if is_pole and descent.reached_zero and not cell.witnesses:
                # The divisor passes through zero here, so some float nearby may well hit it.
                del self._leads[cell]
                return
        cell.threatened = False

    def _corner(self, cell: Cell, slope: Slope | None, towards_safety: int, inset: float) -> Point:
        """The safest or the least safe corner; along axes with no slope, anywhere."""
        search = self._search
        if slope is None:
            rises = {index: search.random.choice((-1.0, 1.0)) for index in search.space.free}
        else:
            rises = dict(zip(slope.axes, slope.rise, strict=True))
        point = list(search.point_in(cell.lo, cell.hi))
        for index, rise in rises.items():
            if abs(rise) > LEVEL:
                axis = search.space.axes[index]
                gap = 0.0 if axis.discrete else inset
                point[index] = axis.between(
                    cell.lo[index], cell.hi[index], 1 - gap if rise * towards_safety > 0 else gap
                )
        return tuple(point)

    def _warn_neighbours(self, cell: Cell, lead: _Lead) -> None:
        """Put the quiet cells that touch a failing one under threat, once for each region."""
        axes, region = self._search.space.axes, lead.region
        lo = [axis.step(value, -1) if axis.discrete else value for axis, value in zip(axes, cell.lo, strict=True)]
        hi = [axis.step(value, 1) if axis.discrete else value for axis, value in zip(axes, cell.hi, strict=True)]
        warned = []
        for other in self._atlas.touching(lo, hi):
            is_new = not other.witnesses and not other.threatened and (other, region) not in self._warned
            if is_new and other.proof is not Proof.EXCLUDED and other not in self._pending:
                other.threatened = True
                self._leads[other] = _Lead(region, lead.witness)
                warned.append(other)
        self.notice(warned)

    def _central_witness(self, cell: Cell, region: Region) -> int:
        search = self._search
        own = [
            witness for witness in cell.witnesses[:200] if search.cause_of(witness) == region.cause
        ] or cell.witnesses
        positions = search.positions(own)
        return own[int(((positions - positions.mean(axis=0)) ** 2).sum(axis=1).argmin())]

    def _share_beyond(self, cell: Cell, index: int, side: int, value: float) -> float:
        axis, lo, hi = self._search.space.axes[index], cell.lo[index], cell.hi[index]
        if not lo <= value <= hi:
            return 0.0
        share = 1 - axis.fraction(lo, hi, value) if side > 0 else axis.fraction(lo, hi, value)
        return max(share, RIM) if axis.discrete else share

    def _ask_polish(self, faces: list[Face]) -> None:
        for face in faces:
            self._polished += 1
            heapq.heappush(
                self._queue, (-(0.3 if face.is_flat else 0.03) / self._polished**2, next(self._order), face.bracket)
            )

    def _polish(self, bracket: Bracket) -> Task:
        """Tighten a band, to neighbouring floats if the budget allows."""
        search = self._search
        rounds = min(search.ledger.budget // 30, 70)
        yield from narrow(search, bracket, search.failed, search.guide_for(bracket.inner), rounds)
        return 2.0

    def _point(self, observation: int) -> Point:
        return self._search.observations.points[observation]


def _size(margin: float) -> float:
    return abs(margin) if math.isfinite(margin) else math.inf

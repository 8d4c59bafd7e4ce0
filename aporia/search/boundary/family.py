"""The boundary family: turns witnesses into cells.

A new patch is surveyed, and cut out along its flat faces. Where a face is curved, the cells on it are carved,
largest first. Every part is then tested at the corner most likely to contradict its label, and a quiet cell
stays under threat, and so UNKNOWN, until it has passed that test.
"""

import heapq
import itertools
import math
from collections import Counter

from aporia.atlas.bands import Bracket
from aporia.atlas.labels import samples_missing
from aporia.atlas.tree import RIM, Cell, Proof
from aporia.evidence.margins import MarginKind
from aporia.evidence.observations import Point
from aporia.proofs.cutting import Boxes
from aporia.records import record
from aporia.search import tuning
from aporia.search.boundary.carving import Plane, cut_at_faces, fit_plane, halve, is_crossed
from aporia.search.boundary.patches import Patch, Patches, guide_for
from aporia.search.boundary.paving import cut_along
from aporia.search.boundary.survey import Face, survey
from aporia.search.descent import Descent
from aporia.search.lines import by_margin, narrow
from aporia.search.state import Search
from aporia.search.tasks import Steps, Task


@record(frozen=False)
class _Lead:
    """What is known about a cell that holds or borders a failure."""

    patch: Patch
    witness: int  # in it, or pointing into it
    plane: Plane | None = None  # fitted to its parent
    is_crossed: bool = False  # by the boundary, going by that plane
    is_tested: bool = False  # at its least favourable corner
    is_closed: bool = False  # nothing more can be done for it


class Boundary:
    name = "boundary"

    def __init__(self, search: Search) -> None:
        self._search = search
        self._atlas = search.atlas
        self.patches = Patches(search)
        self._leads: dict[Cell, _Lead] = {}
        self._warnings: Counter[tuple[Cell, Patch]] = Counter()
        self._surveys_above: Counter[Cell] = Counter()
        self._queue: list[tuple[float, int, Cell | Bracket]] = []
        self._order = itertools.count()
        self._pending: set[Cell] = set()  # queued or being worked on
        self._flat_faces: list[Face] = []
        self._polished = 0
        self._uncarved: list[Cell] = []  # left for the report to draw
        self._surveys = 0  # under way

    @property
    def is_idle(self) -> bool:
        return not self._queue

    def notice(self, cells: list[Cell]) -> None:
        """Queue those of the cells that need work."""
        for cell in cells:
            if cell in self._pending or not cell.is_leaf or not (lead := self._lead(cell)):
                continue
            if cell.witnesses and (cell.is_mixed or lead.is_crossed or not lead.is_tested):
                priority = self.patches.priority(lead.patch, cell.volume)
                if (
                    priority < max(tuning.FINEST_CARVED / self._search.ledger.budget, tuning.INVISIBLE)
                    or lead.is_closed
                ):
                    continue
            elif not cell.witnesses and cell.threatened and not lead.is_closed:
                priority = tuning.LOOK_PRIORITY * max(self.patches.priority(lead.patch, cell.volume), cell.volume)
            else:
                continue
            self._pending.add(cell)
            heapq.heappush(self._queue, (-priority, next(self._order), cell))

    def next_task(self, lanes: int) -> Task | None:
        if self._uncarved and not self.patches.have_formulas():
            uncarved, self._uncarved = self._uncarved, []
            self._pending.difference_update(uncarved)
            self.notice(uncarved)
        while self._queue:
            priority, _, item = heapq.heappop(self._queue)
            if isinstance(item, Bracket):
                return self._polish(item)
            if item.is_leaf and self._can_be_drawn(item):
                self._uncarved.append(item)
            elif item.is_in_path:
                self._pending.discard(item)  # no look could clear it, and no cut would show
            elif item.is_leaf:
                return self._work_on(item, -priority)
        return None

    def is_outdone_by(self, unproved: float) -> bool:
        """Whether the box around an inaccuracy is far larger than the share that is not proved accurate."""
        # A survey ends by cutting its cell, which must still be whole then.
        if self._surveys or not 0 < unproved < tuning.CONFINED_SHARE:
            return False
        causes, least = self._search.judges.causes.all, tuning.OUTDONE * unproved
        return any(causes[patch.cause].kind == "inaccurate" and patch.volume > least for patch in self.patches)

    def follow_proof(self, unproved: Boxes) -> None:
        """Cut every cell along the boxes that are not proved accurate."""
        for cell in list(self._atlas.cells()):
            lead, parts = self._lead(cell), cut_along(self._search, cell, unproved)
            if lead is None:
                continue
            for part in parts:
                if not part.witnesses and self._is_proved_safe(part, lead):
                    part.threatened = False
                elif part is not cell:
                    self._leads[part] = _Lead(lead.patch, lead.witness)
            self.notice(parts)

    def _can_be_drawn(self, cell: Cell) -> bool:
        """Whether it is a small cell on a curved edge that has a formula, so that carving it would teach nothing."""
        if not cell.witnesses or cell.volume * self._search.ledger.budget > tuning.FINEST_WITH_FORMULA:
            return False
        lead = self._lead(cell)
        assert lead
        is_on_edge = lead.patch.is_curved and (cell.is_mixed or lead.is_crossed)
        # However small a patch is, its condition needs runs on both sides of its edge to be fitted to.
        return is_on_edge and lead.patch.tasks >= tuning.HEAD_START and self.patches.have_formulas()

    def _lead(self, cell: Cell) -> _Lead | None:
        """The cell's lead, renewed if the cell has got its first witness."""
        lead = self._leads.get(cell)
        if cell.witnesses and (lead is None or lead.witness not in cell.witnesses):
            expected = lead.patch if lead and cell.threatened else None
            patch = self.patches.of(cell.witnesses[0], expected)
            kept = lead if lead and lead.patch is patch else _Lead(patch, 0)
            lead = self._leads[cell] = _Lead(patch, cell.witnesses[0], kept.plane, kept.is_crossed)
        return lead

    def _work_on(self, cell: Cell, priority: float) -> Task:
        search, lead = self._search, self._lead(cell)
        assert lead
        patch, parts, is_survey = lead.patch, [cell], False
        patch.tasks += 1
        if patch.cause in search.scattered:
            cell.scattered = patch.is_curved = patch.is_surveyed = True
        if self._surveys_above[cell] >= tuning.SURVEYS_IN_A_ROW and len(cell.witnesses) > 2:
            self.patches.take_as_curved(patch, cell)
        if cell.witnesses and (not patch.is_surveyed or (cell.is_mixed and not patch.is_curved)):
            self._surveys += 1
            parts, is_survey = (yield from self._survey(cell, lead)), True
            self._surveys -= 1
        elif cell.witnesses and (cell.is_mixed or lead.is_crossed):
            parts = self._carve(cell, lead)
        elif not cell.witnesses and lead.is_tested:
            parts = []
            yield from self._search_inside(cell, lead)
        self._pending.update(parts)
        yield from self._test(parts)
        self._pending.difference_update([cell, *parts])
        self.notice(parts or ([] if cell.witnesses and cell.scattered else [cell]))
        return (
            tuning.SURVEY_GAIN
            if is_survey
            else tuning.CARVE_GAIN * min(1.0, priority * search.ledger.budget / tuning.CARVE_WORTH)
        )

    def _survey(self, cell: Cell, lead: _Lead) -> Steps[list[Cell]]:
        search, patch = self._search, lead.patch
        patch.is_surveyed = True
        witness = self._central_witness(cell, patch)
        axes = [index for index in patch.axes if cell.lo[index] < cell.hi[index]]
        faces = yield from survey(search, cell, witness, axes, patch.guide, self._flat_faces)
        self.patches.measure(patch, cell, faces)
        self._flat_faces += [face for face in faces if face.is_flat]
        for face in faces:
            self._polished += 1
            priority = (tuning.FLAT_POLISH if face.is_flat else tuning.CURVED_POLISH) / self._polished**2
            heapq.heappush(self._queue, (-priority, next(self._order), face.bracket))

        parts = cut_at_faces(search, cell, faces, patch)
        patch.is_curved |= len(parts) == 1 and cell.is_mixed
        self._leads.update({part: _Lead(patch, witness) for part in parts})
        self._surveys_above.update(dict.fromkeys(parts, self._surveys_above[cell] + 1))
        self._warn_neighbours(parts[0], self._leads[parts[0]])
        return parts

    def _carve(self, cell: Cell, lead: _Lead) -> list[Cell]:
        search, patch = self._search, lead.patch
        if cell.scattered and len(cell.samples) < 2 * search.judges.policy.scattered_minimum:
            return []
        plane = fit_plane(search, cell, patch.axes, patch.guide, patch.guide_sign, lead.plane) if patch.axes else None
        if plane is None or len(parts := halve(search, cell, patch, plane)) == 1:
            lead.is_closed = True
            return []
        self._surveys_above.update(dict.fromkeys(parts, self._surveys_above[cell]))
        for part in parts:
            witness = part.witnesses[0] if part.witnesses else self._nearest_witness(part, cell)
            is_same = not part.witnesses or patch.contains(search.observations.points[witness])
            self._leads[part] = _Lead(patch, witness if is_same else -1, plane, is_crossed(search, part, plane))
        return parts

    def _test(self, cells: list[Cell]) -> Steps[None]:
        """Run each cell's least favourable corner. Those under threat go last, as a neighbour's may answer for them."""
        leads = {cell: lead for cell in cells if (lead := self._lead(cell))}
        # A failing cell awaits its survey. A quiet one gets none, and would be queued for ever.
        leads = {cell: lead for cell, lead in leads.items() if lead.patch.is_surveyed or not cell.witnesses}
        probes = [
            probe for cell in cells if cell in leads and cell.witnesses for probe in self._safest(cell, leads[cell])
        ]
        quiet = [cell for cell in leads if not cell.witnesses and cell.threatened]
        for cell in quiet:
            if not leads[cell].is_crossed:
                probes += self._least_safe(cell, leads[cell])
        for cell in quiet:
            if leads[cell].is_crossed:
                probes += self._least_safe(cell, leads[cell])[:1]
        yield probes
        for cell, lead in leads.items():
            lead.is_tested = True
            if cell.witnesses and not cell.is_mixed and not lead.is_crossed and lead.patch.is_curved:
                self._warn_neighbours(cell, lead)
            elif not cell.witnesses and cell in quiet:
                is_doubtful = lead.patch.guide is not None and (
                    not lead.patch.is_surveyed
                    or self.patches.could_slip_through(lead.patch, cell)
                    or bool(lead.plane and lead.plane.is_poor)
                )
                if not is_doubtful or self._is_proved_safe(cell, lead):
                    cell.threatened = False

    def _safest(self, cell: Cell, lead: _Lead) -> list[Point]:
        if cell.is_mixed or lead.is_crossed:
            return []
        probes = [self._corner(cell, lead.plane, 1, 2 * RIM)]
        return probes if lead.plane else [*probes, self._search.draw.within(cell.lo, cell.hi)]

    def _least_safe(self, cell: Cell, lead: _Lead) -> list[Point]:
        search = self._search
        if self._is_proved_safe(cell, lead):
            cell.scattered = False
            return []
        probes = [self._corner(cell, lead.plane, -1, 0.0)] if lead.patch.is_curved else []
        # Where the plane is nearly level along a face, a round region may touch the face between its corners.
        is_level = lead.plane is None or any(
            0 < abs(rise) < tuning.LEVEL_ERRORS * lead.plane.error for rise in lead.plane.over(search, cell)[1]
        )
        if is_level or self.patches.could_slip_through(lead.patch, cell):
            probes.append(cell.nearest(search.observations.points[lead.witness]))
        missing = samples_missing(self._atlas, cell, search.judges.policy)
        if cell.scattered or missing < tuning.TOP_UP:
            probes += [search.draw.within(cell.lo, cell.hi) for _ in range(missing - len(probes))]
        return probes

    def _search_inside(self, cell: Cell, lead: _Lead) -> Steps[None]:
        """Descend the failing margin inside a quiet cell whose corners do not settle the matter."""
        search, guide = self._search, lead.patch.guide
        if guide is not None and cell.samples and not self._is_proved_safe(cell, lead):
            start = min(cell.samples, key=lambda sample: _size(search.margin(sample, guide)))
            descent = Descent(search, guide, start, cell.lo, cell.hi)
            effort = 2 + search.width // tuning.INSIDE_WIDTHS
            yield from descent.run(steps=effort, patience=effort)
            # Where a divisor passes through zero, some float may well hit it though these did not.
            lead.is_closed = search.judges.margins[guide].kind is MarginKind.POLE and descent.reached_zero
        if not cell.witnesses and not lead.is_closed:
            cell.threatened = False

    def _is_proved_safe(self, cell: Cell, lead: _Lead) -> bool:
        cause = self._search.judges.causes.all[lead.patch.cause]
        # A proof of accuracy says nothing of a rule that may have put the cell under threat as well.
        return cell.rules_out(cause) and (cause.provable or not cell.may_hide(self._search.causes_seen()))

    def _corner(self, cell: Cell, plane: Plane | None, towards_safety: int, inset: float) -> Point:
        """The safest or the least safe corner; along axes with no rise, anywhere."""
        search = self._search
        if plane is None:
            rises = {index: search.random.choice((-1.0, 1.0)) for index in search.space.free}
        else:
            rises = dict(zip(plane.axes, plane.over(search, cell)[1], strict=True))
        level = tuning.LEVEL_AXIS * max(map(abs, rises.values()), default=0.0)
        point = []
        for index, axis in enumerate(search.space.axes):
            rise, gap = rises.get(index, 0.0), 0.0 if axis.discrete else inset
            fraction = (1 - gap if rise * towards_safety > 0 else gap) if abs(rise) > level else search.random.random()
            point.append(axis.between(cell.lo[index], cell.hi[index], fraction))
        return tuple(point)

    def _warn_neighbours(self, cell: Cell, lead: _Lead) -> None:
        """Put under threat the quiet cells that share a face with one that fails throughout."""
        axes, patch = self._search.space.axes, lead.patch
        lo = [axis.step(value, -1) if axis.discrete else value for axis, value in zip(axes, cell.lo, strict=True)]
        hi = [axis.step(value, 1) if axis.discrete else value for axis, value in zip(axes, cell.hi, strict=True)]
        warned = []
        for other in self._atlas.touching(lo, hi):
            is_settled = other.proof is Proof.EXCLUDED or self._is_proved_safe(other, lead)
            if other.witnesses or other.threatened or is_settled:
                continue
            apart = sum(cell.hi[index] <= other.lo[index] or other.hi[index] <= cell.lo[index] for index in patch.axes)
            # A cell that dwarfs the region has been searched before, and a late warning could not be looked into.
            is_too_late = self._search.is_closing and other in self._leads and other.volume > patch.volume
            if apart <= 1 and self._warnings[other, patch] < tuning.WARNINGS and not is_too_late:
                self._warnings[other, patch] += 1
                other.threatened = True
                self._leads[other] = _Lead(patch, lead.witness)
                warned.append(other)
        self.notice(warned)

    def _nearest_witness(self, part: Cell, whole: Cell) -> int:
        axes, points = self._search.space.axes, self._search.observations.points

        def distance(witness: int) -> float:
            ends = zip(axes, whole.lo, whole.hi, points[witness], part.nearest(points[witness]), strict=True)
            return sum(
                abs(axis.fraction(lo, hi, a) - axis.fraction(lo, hi, b)) for axis, lo, hi, a, b in ends if a != b
            )

        return min(whole.witnesses[-tuning.RECENT_WITNESSES :], key=distance)

    def _central_witness(self, cell: Cell, patch: Patch) -> int:
        search = self._search
        first = cell.witnesses[: tuning.CENTRAL_WITNESSES]
        own = [each for each in first if search.observations.widest_cause(each) == patch.cause] or cell.witnesses
        if patch.guide is not None and len(own) < tuning.FEW_WITNESSES:
            guide = patch.guide
            return min(own, key=lambda witness: patch.guide_sign * search.margin(witness, guide))
        positions = search.observations.positions(own)
        return own[int(((positions - positions.mean(axis=0)) ** 2).sum(axis=1).argmin())]

    def _polish(self, bracket: Bracket) -> Task:
        """Tighten a band, to neighbouring floats if the budget allows."""
        search = self._search
        is_frayed = search.judges.causes.all[search.observations.widest_cause(bracket.inner)].is_frayed
        rounds = min(
            int(tuning.POLISH_SHARE * search.ledger.budget), tuning.FRAYED_ROUNDS if is_frayed else tuning.POLISH_ROUNDS
        )
        guide = by_margin(search, guide_for(search, bracket.inner))
        yield from narrow(search, bracket, search.failed, guide, rounds)
        return tuning.POLISH_GAIN


def _size(margin: float) -> float:
    return abs(margin) if math.isfinite(margin) else math.inf

"""Patches: the connected pieces of the failing set, kept apart so that a small one gets its due beside a large one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field

import numpy as np

from aporia.atlas.bands import Bracket
from aporia.atlas.tree import Cell, Proof
from aporia.evidence.margins import MarginKind
from aporia.evidence.space import TINY
from aporia.ir.terms import parts_of
from aporia.records import record
from aporia.search import tuning
from aporia.search.boundary.survey import Face
from aporia.search.state import Search

# Another piece of such a formula may fail just beside the edge, where only carving would come upon it.
_IN_PIECES = ("min", "max")


@record(frozen=False, eq=False)
class Patch:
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
        return max(self.search.space.axes[axis].share(self.lo[axis], self.hi[axis]), math.ulp(1.0))

    def contains(self, point: tuple[float, ...]) -> bool:
        return all(self.lo[index] <= point[index] <= self.hi[index] for index in self.axes)

    @property
    def volume(self) -> float:
        return max(math.prod(map(self.width, self.axes)), TINY)


def guide_for(search: Search, witness: int) -> int | None:
    """The margin that best explains a failure."""
    cause, values = search.observations.widest_cause(witness), search.observations.table.margins[witness].tolist()
    suspects = []
    for column, (margin, value) in enumerate(zip(search.judges.margins, values, strict=True)):
        if margin.cause == cause and (value <= 0 or (margin.kind is MarginKind.ROUNDING and math.isfinite(value))):
            suspects.append((0, column))
        elif cause in search.judges.causes_behind[column]:
            if margin.kind is MarginKind.DOMAIN and value < 0:
                suspects.append((1, column))
            elif margin.kind in (MarginKind.DOMAIN, MarginKind.POLE) and value == 0:
                suspects.append((2, column))
    return min(suspects)[1] if suspects else None


class Patches:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._patches: list[Patch] = []
        self._largest = 0.0
        self._most = tuning.FEW_PATCHES + search.ledger.budget // tuning.PATCH_BUDGET

    def __iter__(self) -> Iterator[Patch]:
        return iter(self._patches)

    def of(self, witness: int, expected: Patch | None = None) -> Patch:
        """The curved region that the witness was `expected` from, a known one that it is in or beside, or a new one."""
        search = self._search
        point, cause = search.observations.points[witness], search.observations.widest_cause(witness)
        like = [patch for patch in self._patches if search.observations.table.failed[witness, patch.cause]]
        is_expected = expected in like and expected.is_curved
        like = [expected] if expected and is_expected else like
        distance, nearest = min(
            ((self._distance(patch, point), order) for order, patch in enumerate(like)), default=(math.inf, 0)
        )
        if like and (is_expected or distance <= like[nearest].is_curved or len(self._patches) >= self._most):
            patch = like[nearest]
            patch.is_curved |= distance > 0
            if distance > 0:
                patch.lo, patch.hi = list(map(min, patch.lo, point)), list(map(max, patch.hi, point))
                self._largest = max(self._largest, patch.volume)
            return patch
        inputs = search.judges.cause_inputs(cause)
        axes = sorted(set(inputs).intersection(search.space.free))
        if len(axes) > (most := max(search.ledger.budget // tuning.SURVEY_COST, tuning.MOST_AXES)):
            axes = sorted(set(axes).intersection(search.scalars))[:most]
        self._patches.append(
            Patch(search, len(self._patches), cause, guide_for(search, witness), axes, list(point), list(point))
        )
        return self._patches[-1]

    def measure(self, patch: Patch, cell: Cell, faces: list[Face]) -> None:
        """Take a survey into the region's box, padded a little on curved sides."""
        axes = self._search.space.axes
        # Rounding frays the edge of these, and every shred would pass for a region of its own.
        patch.is_curved |= self._search.judges.causes.all[patch.cause].is_frayed
        if faces:
            self._choose_guide(patch, faces[0].bracket)
        lo, hi = list(cell.lo), list(cell.hi)
        for face in faces:
            (hi if face.side > 0 else lo)[face.bracket.axis] = face.passing
        measured = list(zip(lo, hi, strict=True))
        for face in faces:
            index = face.bracket.axis
            start, end = measured[index]
            if not face.is_flat:
                patch.is_curved = True
                (hi if face.side > 0 else lo)[index] = axes[index].between(
                    start, end, 0.5 + (0.5 + tuning.CURVED_PADDING) * face.side
                )
                if sum(other.bracket.axis == index for other in faces) == 2:
                    patch.thickness[index] = axes[index].share(start, end)
        patch.lo, patch.hi = list(map(min, patch.lo, lo)), list(map(max, patch.hi, hi))
        self._largest = max(self._largest, patch.volume)

    def priority(self, patch: Patch, volume: float) -> float:
        # Among a crowd of regions, one more is no news, and the large cells must not starve.
        novelty = min(1.0, (tuning.FEW_PATCHES / (1 + patch.order)) ** 2)
        if not patch.is_surveyed:
            return tuning.NEW_PATCH_PRIORITY * novelty + volume
        own = patch.volume
        whole = own if patch.tasks < tuning.HEAD_START else math.sqrt(own) * math.sqrt(max(self._largest, own))
        return novelty * min(volume / whole, 1) + volume

    def have_formulas(self) -> bool:
        """Whether all that has failed does so where a formula of the inputs is negative.

        The report then draws the edges from those formulas, far more finely than runs could trace them.
        """
        search, judges = self._search, self._search.judges
        if search.scattered or judges.model.outputs or not all(cause.provable for cause in search.causes_seen()):
            return False
        return all(map(self._has_formula, self._patches)) and judges.graph.knows_every_assumption

    def _has_formula(self, patch: Patch) -> bool:
        judges = self._search.judges
        if patch.guide is None or len(patch.axes) > tuning.FINELY_DRAWN_INPUTS:
            return False
        # Along a single real input, each value of the others has a flat face, which carving finds and gives a band.
        if patch.is_curved and sum(not judges.space.axes[index].discrete for index in patch.axes) < 2:
            return False
        margin = judges.margins[patch.guide]
        terms = [judges.graph.of.get(register) for register in margin.about]
        if not (margin.kind.fails_below_zero and not margin.in_loop and all(terms)):
            return False
        return not any(part.op in _IN_PIECES for part in parts_of(filter(None, terms)))

    def take_as_curved(self, patch: Patch, cell: Cell) -> None:
        """Do without a survey, and let the region stand for all the witnesses in the cell."""
        points = self._search.observations.table.points[cell.witnesses]
        patch.lo = list(map(min, patch.lo, points.min(axis=0).tolist()))
        patch.hi = list(map(max, patch.hi, points.max(axis=0).tolist()))
        patch.is_surveyed = patch.is_curved = True

    def could_slip_through(self, patch: Patch, cell: Cell) -> bool:
        """Whether the region could cross or dent the cell without reaching a corner."""
        axes = self._search.space.axes
        is_thin = any(axes[index].share(cell.lo[index], cell.hi[index]) > own for index, own in patch.thickness.items())
        return patch.is_curved and (is_thin or cell.volume > tuning.DENTING_VOLUME * patch.volume)

    def _choose_guide(self, patch: Patch, bracket: Bracket) -> None:
        """A rule that fails across a pole or a jump has no margin that nears zero; the divisor or the `if` has."""
        search, table = self._search, self._search.observations.table
        inner, outer = table.margins[bracket.inner], table.margins[bracket.outer]
        closeness = np.abs(outer - inner) / search.usual_sizes()
        crossing = [
            column
            for column, margin in enumerate(search.judges.margins)
            if margin.kind in (MarginKind.POLE, MarginKind.SEAM) and inner[column] * outer[column] < 0
        ]
        if crossing and (patch.guide is None or not closeness[patch.guide] < 1):
            column = min(crossing, key=lambda column: closeness[column])
            if closeness[column] < tuning.CLOSE_TO_ZERO:
                patch.guide, patch.guide_sign = column, math.copysign(1, outer[column])

    def _distance(self, patch: Patch, point: tuple[float, ...]) -> float:
        """From the region's box, in widths of that box."""
        distance = 0.0
        for index in patch.axes:
            value, lo, hi = point[index], patch.lo[index], patch.hi[index]
            if not lo <= value <= hi:
                gap = self._search.space.axes[index].share(*((value, lo) if value < lo else (hi, value)))
                distance = max(distance, gap / patch.width(index), TINY)
        return distance


def within_reach(search: Search, patches: Iterable[Patch], cells: Sequence[Cell]) -> Iterator[Cell]:
    """The quiet cells that a curved boundary may still reach, in so many inputs that no one can test their corners.

    Short of a proof, the failing margin must stay well clear of zero in a cell, going by how much it varies around it.
    """
    margins = search.judges.margins
    exposed = [cell for cell in cells if not cell.witnesses and cell.proof not in (Proof.HOLDS, Proof.EXCLUDED)]
    guided: dict[int, list[Patch]] = defaultdict(list)
    for patch in patches:
        if exposed and patch.guide is not None and margins[patch.guide].kind in (MarginKind.RULE, MarginKind.DOMAIN):
            guided[patch.guide].append(patch)
    for column, alike in guided.items():
        inputs = len(set(margins[column].inputs).intersection(search.space.free))
        # A thin strip slips between corners in two inputs as well, and where there are many patches there are more.
        curved = [patch for patch in alike if patch.is_curved]
        many = tuning.MANY_INPUTS - 1 if any(patch.thickness for patch in curved) else tuning.MANY_INPUTS
        is_intricate = curved and inputs >= many
        if not is_intricate and len(alike) < tuning.FEW_PATCHES:
            continue
        values = search.observations.table.margins[: len(search.observations), column].tolist()
        variations = _variations(search, values, tuning.VARIATION_SAMPLES * inputs)
        for cell in exposed:
            middle = tuple(
                axis.between(lo, hi, 0.5) for axis, lo, hi in zip(search.space.axes, cell.lo, cell.hi, strict=True)
            )
            needed = tuning.CLEARANCE * variations[search.atlas.cells_at(middle)[0]]
            if min(_positive(values, cell), default=math.inf) < needed:
                yield cell


def _variations(search: Search, values: list[float], enough: int) -> dict[Cell, float]:
    """For each cell, how far the margin varies in the smallest part of the tree around it that has enough samples."""
    spans: dict[Cell, tuple[int, float, float]] = {}
    for cell in reversed(search.atlas.history):
        if cell.left and cell.right:
            left, right = spans[cell.left], spans[cell.right]
            spans[cell] = left[0] + right[0], min(left[1], right[1]), max(left[2], right[2])
        else:
            own = _positive(values, cell)
            spans[cell] = len(own), min(own, default=math.inf), max(own, default=0.0)
    variations = {search.atlas.root: math.inf}
    for cell in search.atlas.history:
        count, low, high = spans[cell]
        variations[cell] = high - low if count >= enough else variations[cell]
        variations |= {part: variations[cell] for part in (cell.left, cell.right) if part}
    return variations


def _positive(values: list[float], cell: Cell) -> list[float]:
    return [values[sample] for sample in cell.samples if 0 <= values[sample] < math.inf]

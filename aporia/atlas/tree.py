"""The tiling: a tree of axis-aligned cuts whose leaves are the cells.

Cells are closed boxes. On a real axis two neighbours share a face, and a sample on it belongs to both; on a
discrete axis they hold different values.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field
from enum import Enum, auto

from aporia.evidence.causes import Cause
from aporia.evidence.observations import Observations, Point, Status
from aporia.evidence.space import Space
from aporia.records import record

# A passing sample within this share of a cell's width from a face is the far end of the band that the cell was
# cut at, so it does not show that the cell is mixed.
RIM = 1 / 256
# No cut is made once the tree holds this many bounds: in hundreds of inputs, more cells would only swell the report.
MOST_BOUNDS = 200_000
FEW_INPUTS = 32


class Proof(Enum):
    UNTRIED = auto()
    UNDECIDED = auto()
    HOLDS = auto()
    FAILS = auto()
    EXCLUDED = auto()


@record(frozen=False, eq=False, slots=True)
class Cell:
    lo: list[float]
    hi: list[float]
    volume: float
    samples: list[int] = field(default_factory=list)  # observation ids
    witnesses: list[int] = field(default_factory=list)
    is_mixed: bool = False  # holds a sample that does not fail, away from its rim
    proof: Proof = Proof.UNTRIED
    is_accurate: bool = False  # every result that is judged is proved to be, throughout it
    is_in_path: bool = False  # it is small, that proof left it open, and a known failure runs through it
    cornered: int = 0  # how many cuts in a row have proved only its sibling
    threatened: bool = False  # it was cut from a failing cell, or borders one, and is not yet cleared
    is_in_reach: bool = False  # a failure that was found elsewhere may run through it
    scattered: bool = False  # the failures nearby come and go from one float to the next
    quiet_nearby: int = 0  # samples that vouch for it, where `assume` leaves too little of it to sample
    axis: int = -1
    cut: float = 0.0
    left: "Cell | None" = None
    right: "Cell | None" = None

    @property
    def is_leaf(self) -> bool:
        return self.left is None

    def rules_out(self, cause: Cause) -> bool:
        """Whether a proof shows that nothing in it fails in this way."""
        return self.is_accurate if cause.kind == "inaccurate" else self.proof is Proof.HOLDS and cause.provable

    def may_hide(self, causes: Iterable[Cause]) -> bool:
        """Whether it is quiet, and no proof rules out all of these in it."""
        return not (self.witnesses or self.proof is Proof.EXCLUDED or all(map(self.rules_out, causes)))

    def holds(self, point: Point) -> bool:
        return all(lo <= value <= hi for lo, value, hi in zip(self.lo, point, self.hi, strict=True))

    def nearest(self, point: Point) -> Point:
        return tuple([min(max(value, lo), hi) for lo, value, hi in zip(self.lo, point, self.hi, strict=True)])


class Atlas:
    def __init__(self, space: Space, observations: Observations) -> None:
        self.space = space
        self.observations = observations
        self.root = Cell(list(space.lo), list(space.hi), 1.0)
        self.history = [self.root]  # every cell that there has been, oldest first
        self._placed = self._placed_late = 0
        self._leaves = 1, [self.root]  # with the length of the history when they were listed
        self._cores: dict[Cell, list[tuple[int, float, float]]] = {}

    def catch_up(self) -> list[Cell]:
        """Place the observations that are new or have turned out to fail, and return the cells that got any."""
        touched: dict[Cell, None] = {}
        points = self.observations.points
        for observation in range(self._placed, len(points)):
            for cell in self.cells_at(points[observation]):
                self._place(cell, observation)
                touched[cell] = None
        for observation in (late := self.observations.late_witnesses)[self._placed_late :]:
            for cell in self.cells_at(points[observation]) if observation < self._placed else ():
                cell.witnesses.append(observation)
                cell.is_mixed = self._has_inner_pass(cell, cell.samples)
                touched[cell] = None
        self._placed, self._placed_late = len(points), len(late)
        return list(touched)

    def scatter(self, column: int, cause: Cause) -> None:
        """Note that a cause's failures come and go from one float to the next, in and beside the cells it is in."""
        failed = self.observations.table.failed
        for cell in self.cells():
            if any(failed[witness, column] for witness in cell.witnesses):
                for other in self.touching(cell.lo, cell.hi):
                    other.scattered |= not other.rules_out(cause)

    def cells_at(self, point: Point) -> list[Cell]:
        cell = self.root
        while cell.left is not None and cell.right is not None:
            value = point[cell.axis]
            if value == cell.cut:
                return self.touching(point, point, cell)
            cell = cell.left if value < cell.cut else cell.right
        return [cell]

    def touching(self, lo: Sequence[float], hi: Sequence[float], within: Cell | None = None) -> list[Cell]:
        """The cells that share a point with the box."""
        found, pending = [], [within or self.root]
        while pending:
            cell = pending.pop()
            if cell.left is None or cell.right is None:
                found.append(cell)
                continue
            if hi[cell.axis] >= cell.right.lo[cell.axis]:
                pending.append(cell.right)
            if lo[cell.axis] <= cell.cut:
                pending.append(cell.left)
        return found

    def cells(self) -> Iterator[Cell]:
        if self._leaves[0] < len(self.history):
            leaves = []
            for cell in self._leaves[1]:
                if cell.left is None:
                    leaves.append(cell)
                else:
                    leaves += self.touching(cell.lo, cell.hi, cell)
            self._leaves = len(self.history), leaves
        return iter(self._leaves[1])

    def open_cells(self) -> list[Cell]:
        """Those in which no proof rules out a failure."""
        return [cell for cell in self.cells() if cell.proof is not Proof.HOLDS and cell.proof is not Proof.EXCLUDED]

    @property
    def has_open_cell(self) -> bool:
        return any(cell.proof is not Proof.HOLDS and cell.proof is not Proof.EXCLUDED for cell in self.cells())

    def can_cut(self, cell: Cell, axis: int, value: float) -> bool:
        if len(cell.lo) > FEW_INPUTS and len(self.history) * len(cell.lo) > MOST_BOUNDS:
            return False
        return value < cell.hi[axis] and (
            value >= cell.lo[axis] if self.space.axes[axis].discrete else value > cell.lo[axis]
        )

    def slab(self, cell: Cell, axis: int, side: int, start: float, for_good: bool) -> tuple[Cell, Cell] | None:
        """The part before `start`, and the slab from it upwards (1) or downwards (-1), if the cell can be cut there."""
        scale = self.space.axes[axis]
        if scale.discrete and side > 0:
            if not cell.lo[axis] < start <= cell.hi[axis]:
                return None
            start = scale.step(start, -1)
        elif not self.can_cut(cell, axis, start):
            return None
        left, right = self.split(cell, axis, start) if for_good else self.parts(cell, axis, start)
        return (left, right) if side > 0 else (right, left)

    def middle(self, cell: Cell, axis: int) -> float | None:
        """Where to halve the cell, if it can be."""
        value = self.space.axes[axis].between(cell.lo[axis], cell.hi[axis], 0.5)
        if self.space.axes[axis].discrete and value == cell.hi[axis]:
            value = self.space.axes[axis].step(value, -1)
        return value if self.can_cut(cell, axis, value) else None

    def split(self, cell: Cell, axis: int, value: float) -> tuple[Cell, Cell]:
        """Cut the cell for good."""
        cell.left, cell.right = parts = self.parts(cell, axis, value)
        cell.axis, cell.cut = axis, value
        self.history += parts
        self._cores.pop(cell, None)
        return parts

    def parts(self, cell: Cell, axis: int, value: float) -> tuple[Cell, Cell]:
        """What a cut would give, leaving the atlas as it is. On a discrete axis the left part holds `value`."""
        scale, parts = self.space.axes[axis], []
        start = scale.step(value, 1) if scale.discrete else value
        for (lo, hi), samples, witnesses in zip(
            ((cell.lo[axis], value), (start, cell.hi[axis])),
            self._divided(cell.samples, axis, value, start),
            self._divided(cell.witnesses, axis, value, start),
            strict=True,
        ):
            part = Cell(list(cell.lo), list(cell.hi), 0.0, samples, witnesses)
            part.lo[axis], part.hi[axis] = lo, hi
            part.volume = self.space.volume(part.lo, part.hi)
            part.proof = Proof.UNTRIED if cell.proof is Proof.UNDECIDED else cell.proof
            part.threatened = cell.threatened or bool(cell.witnesses)
            part.scattered, part.is_accurate, part.is_in_path = cell.scattered, cell.is_accurate, cell.is_in_path
            if 0 < len(part.witnesses) < len(part.samples):
                part.is_mixed = self._has_inner_pass(part, part.samples)
            parts.append(part)
        return parts[0], parts[1]

    def _divided(self, ids: list[int], axis: int, end: float, start: float) -> tuple[list[int], list[int]]:
        """The observations that lie up to `end` along the axis, and those from `start` on."""
        points, left, right = self.observations.points, [], []
        for observation in ids:
            value = points[observation][axis]
            if value <= end:
                left.append(observation)
            if value >= start:
                right.append(observation)
        return left, right

    def is_inside_rim(self, cell: Cell, point: Point) -> bool:
        if (core := self._cores.get(cell)) is None:
            self._cores[cell] = core = [
                (index, axis.between(lo, hi, RIM), axis.between(lo, hi, 1 - RIM))
                for index, (axis, lo, hi) in enumerate(zip(self.space.axes, cell.lo, cell.hi, strict=True))
                if not axis.discrete and lo < hi
            ]
        for index, lo, hi in core:  # noqa: SIM110 (a generator takes three times as long)
            if not lo < point[index] < hi:
                return False
        return True

    def _place(self, cell: Cell, observation: int) -> None:
        cell.samples.append(observation)
        status = self.observations.status
        if status[observation] is Status.FAILED:
            cell.witnesses.append(observation)
            # Mixedness matters only once there is a witness, so quiet cells never pay for the test.
            unchecked = cell.samples if len(cell.witnesses) == 1 else []
        else:
            unchecked = [observation] if cell.witnesses else []
        if unchecked and not cell.is_mixed:
            cell.is_mixed = self._has_inner_pass(cell, unchecked)

    def _has_inner_pass(self, cell: Cell, samples: list[int]) -> bool:
        status, points = self.observations.status, self.observations.points
        failed = Status.FAILED
        return any(self.is_inside_rim(cell, points[sample]) for sample in samples if status[sample] is not failed)

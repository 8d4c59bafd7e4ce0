"""Taking the measure of a region from one witness: how far it reaches along each axis, and which faces are flat."""

from collections.abc import Sequence

from aporia.atlas.bands import Bracket
from aporia.atlas.tree import RIM, Cell
from aporia.evidence.observations import Point
from aporia.records import record
from aporia.search import tuning
from aporia.search.lines import by_margin, narrow, staircase
from aporia.search.state import Search
from aporia.search.tasks import Steps, moved, together

# Tight enough that the passing end of a band falls within the rim of the cell that is cut at it.
FLAT_TOLERANCE = RIM / 2


@record
class Face:
    bracket: Bracket
    side: int  # -1 if it bounds the region from below, 1 from above
    passing: float  # the coordinate of the bracket's outer end
    is_flat: bool = True


def survey(
    search: Search, cell: Cell, witness: int, axes: Sequence[int], guide: int | None, known: Sequence[Face]
) -> Steps[list[Face]]:
    """The faces of the witness's region that lie inside the cell. `known` faces are tried first."""
    faces = yield from _faces(search, cell, witness, axes, guide, known, FLAT_TOLERANCE)
    if cell.is_mixed and all(_is_on_rim(search, cell, face) for face in faces):
        faces = yield from _face_of_hole(search, cell, witness, guide)
    if not faces or len(axes) == 1:
        return faces

    # A face is flat if it stands at the same place when seen from elsewhere in the region.
    points = search.observations.points
    elsewhere = _elsewhere(search, cell, points[witness], faces)
    ends = [(face.bracket.axis, points[end][face.bracket.axis]) for face in faces for end in face.bracket[1:]]
    second, *ids = yield [elsewhere] + [moved(elsewhere, axis, value) for axis, value in ends]
    is_flat = [
        search.failed(inner) and not search.failed(outer) for inner, outer in zip(ids[::2], ids[1::2], strict=True)
    ]
    faces = [Face(face.bracket, face.side, face.passing, flat) for face, flat in zip(faces, is_flat, strict=True)]
    curved_axes = sorted({face.bracket.axis for face in faces if not face.is_flat})
    if not curved_axes or not search.failed(second) or _is_central(search, cell, points[witness], faces):
        return faces
    wider = yield from _faces(search, cell, second, curved_axes, guide, [], tuning.CURVED_TOLERANCE)
    reach = {(face.bracket.axis, face.side): face.passing for face in wider}
    return [face if face.is_flat else _widened(face, reach, cell) for face in faces]


def _is_on_rim(search: Search, cell: Cell, face: Face) -> bool:
    index = face.bracket.axis
    axis = search.space.axes[index]
    return not axis.discrete and not RIM < axis.fraction(cell.lo[index], cell.hi[index], face.passing) < 1 - RIM


def _widened(face: Face, reach: dict[tuple[int, int], float], cell: Cell) -> Face:
    axis = face.bracket.axis
    other = reach.get((axis, face.side), (cell.hi if face.side > 0 else cell.lo)[axis])
    return Face(face.bracket, face.side, max(face.passing, other) if face.side > 0 else min(face.passing, other), False)


def _faces(
    search: Search,
    cell: Cell,
    witness: int,
    axes: Sequence[int],
    guide: int | None,
    known: Sequence[Face],
    tolerance: float,
) -> Steps[list[Face]]:
    rays = [_ray(search, cell, witness, axis, side, guide, known, tolerance) for axis in axes for side in (-1, 1)]
    return [face for face in (yield from together(rays)) if face]


def _ray(
    search: Search,
    cell: Cell,
    witness: int,
    axis: int,
    side: int,
    guide: int | None,
    known: Sequence[Face],
    tolerance: float,
) -> Steps[Face | None]:
    points = search.observations.points
    origin, end = points[witness], (cell.hi if side > 0 else cell.lo)[axis]
    if origin[axis] == end:
        return None
    scale = search.space.axes[axis]
    # Stopping short of the cell's face ignores a passing sheet of no thickness that lies on it.
    stops = [end if scale.discrete else scale.between(origin[axis], end, 1 - RIM / 2)]
    ahead = [
        face
        for face in known
        if (face.bracket.axis, face.side) == (axis, side) and side * origin[axis] < side * face.passing <= side * end
    ]
    if ahead:
        nearest = min(ahead, key=lambda face: side * face.passing)
        stops += [nearest.passing, points[nearest.bracket.inner][axis]]
    on_line = [
        sample
        for sample in (cell.samples if len(search.space.free) == 1 else ())
        if side * points[sample][axis] > side * origin[axis]
    ]
    if not any(not search.failed(sample) and points[sample][axis] != end for sample in on_line):
        on_line += yield [moved(origin, axis, value) for value in stops if side * value > side * origin[axis]]

    inner = witness
    for sample in sorted(on_line, key=lambda sample: side * points[sample][axis]):
        if search.failed(sample):
            inner = sample
            continue
        bracket = Bracket(axis, inner, sample)
        if abs(points[sample][axis] - points[inner][axis]) > tolerance * abs(points[inner][axis] - origin[axis]):
            bracket = yield from narrow(
                search,
                bracket,
                search.failed,
                by_margin(search, guide),
                _patience(search, tolerance),
                tolerance,
                cuts=2,
            )
        return Face(bracket, side, points[bracket.outer][axis])
    return None


def _face_of_hole(search: Search, cell: Cell, witness: int, guide: int | None) -> Steps[list[Face]]:
    """Every ray failed, yet something in the cell passes: walk there."""
    points = search.observations.points
    hole = next(
        sample
        for sample in cell.samples
        if not search.failed(sample) and search.atlas.is_inside_rim(cell, points[sample])
    )
    bracket = yield from staircase(search, witness, hole, search.space.free, search.failed)
    if bracket is None:
        return []
    bracket = yield from narrow(
        search, bracket, search.failed, by_margin(search, guide), _patience(search, 0), FLAT_TOLERANCE, cuts=2
    )
    failing, passing = points[bracket.inner][bracket.axis], points[bracket.outer][bracket.axis]
    is_flat = points[bracket.inner] == moved(points[witness], bracket.axis, failing)
    return [Face(bracket, 1 if passing > failing else -1, passing, is_flat)]


def _is_central(search: Search, cell: Cell, witness: Point, faces: list[Face]) -> bool:
    """Rays from near the edge of a round region measure only a corner of it."""
    lo, hi = _reach(search, cell, faces)
    fractions = [search.space.axes[index].fraction(lo[index], hi[index], witness[index]) for index in search.space.free]
    return all(tuning.OFF_CENTRE < fraction < 1 - tuning.OFF_CENTRE for fraction in fractions)


def _reach(search: Search, cell: Cell, faces: list[Face]) -> tuple[list[float], list[float]]:
    lo, hi = list(cell.lo), list(cell.hi)
    for face in faces:
        index, inner, _ = face.bracket
        (hi if face.side > 0 else lo)[index] = search.observations.points[inner][index]
    return lo, hi


def _elsewhere(search: Search, cell: Cell, witness: Point, faces: list[Face]) -> Point:
    """A point well away from the witness along every axis, within the reach that was measured."""
    lo, hi = _reach(search, cell, faces)
    point = []
    for axis, start, end, value in zip(search.space.axes, lo, hi, witness, strict=True):
        fraction = axis.fraction(start, end, value)
        is_outlying = abs(fraction - 0.5) > 2 * tuning.OFF_CENTRE
        target = 0.5 if is_outlying else tuning.OFF_CENTRE if fraction > 0.5 else 1 - tuning.OFF_CENTRE
        point.append(axis.between(start, end, target + tuning.SECOND_LOOK_JITTER * search.random.uniform(-1, 1)))
    return tuple(point)


def _patience(search: Search, tolerance: float) -> int:
    fewest, most = tuning.FACE_ROUNDS
    affordable = int(tuning.LINE_ROUNDS * (search.rounds - search.round))
    return fewest if tolerance == tuning.CURVED_TOLERANCE else max(fewest, min(most, affordable))

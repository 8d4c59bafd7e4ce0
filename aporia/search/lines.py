"""Narrowing a bracket along one axis, down to neighbouring floats if need be."""

import math
from collections.abc import Callable, Sequence

from aporia.atlas.bands import Bracket
from aporia.evidence.margins import MarginKind
from aporia.evidence.observations import Point
from aporia.evidence.space import TINY, Axis
from aporia.search import tuning
from aporia.search.state import Search
from aporia.search.tasks import Steps, moved

# A signed number for each observation.
Guide = Callable[[int], float]


def by_margin(search: Search, column: int | None, level: float = 0.0) -> Guide | None:
    """How far that margin is over the level."""
    if column is None:
        return None
    return lambda observation: search.margin(observation, column) - level


def narrow(
    search: Search,
    bracket: Bracket,
    is_inner: Callable[[int], bool],
    guide: Guide | None,
    rounds: int,
    tolerance: float = 0.0,
    cuts: int = 1,
    is_enough: Callable[[int], bool] | None = None,
) -> Steps[Bracket]:
    """Close in on the edge nearest the inner end, until the gap is `tolerance` times the distance covered.

    `guide` is thought to be zero on the edge. Without it, a round makes `cuts` cuts or more.
    """
    index, inner, outer = bracket
    axis, points = search.space.axes[index], search.observations.points
    base = points[inner]
    start, end = near, far = base[index], points[outer][index]
    direction = 1 if far > near else -1
    ends = ((near, inner), (far, outer))
    readings = {} if guide is None else {value: guide(sample) for value, sample in ends}
    is_slow, blind_rounds = False, 0
    for _ in range(rounds):
        covered, gap = axis.fraction(start, end, near), axis.fraction(start, end, far) - axis.fraction(start, end, near)
        if axis.step(near, direction) == far or (tolerance and gap <= max(tolerance * covered, tuning.FINEST_GAP)):
            break
        values = _guided(axis, near, far, readings) if readings else []
        if is_slow or not values:
            values += _blind(axis, start, end, near, far, blind_rounds, max(cuts, search.width))
            blind_rounds += 1
        inside = {
            min(max(value * direction, axis.step(near, direction) * direction), axis.step(far, -direction) * direction)
            for value in values
        }
        values = [value * direction + 0.0 for value in sorted(inside)]
        ids = yield [moved(base, index, value) for value in values]

        width, nearest = abs(far - near), min(map(abs, readings.values()), default=0.0)
        for value, observation in zip(values, ids, strict=True):
            if guide is not None:
                readings[value] = guide(observation)
            if not is_inner(observation):
                far, outer = value, observation
                break
            near, inner = value, observation
        if is_enough and (is_enough(inner) or is_enough(outer)):
            break
        has_closed_in = min(map(abs, readings.values()), default=0.0) < tuning.SLOW * nearest
        is_slow = abs(far - near) > tuning.SLOW * width and not has_closed_in
    return Bracket(index, inner, outer)


def _guided(axis: Axis, near: float, far: float, readings: dict[float, float]) -> list[float]:
    """The secant's root, and a point just past it so that the bracket closes from both sides."""
    at_near, at_far = readings[near], readings[far]
    if at_near == 0 or at_far == 0:
        # The edge is next to that end, unless the guide rests at zero over a stretch.
        return [] if sum(value == 0 for value in readings.values()) > 2 else [near if at_near == 0 else far]
    if not (math.isfinite(at_near - at_far) and math.isfinite(far - near)) or (at_near < 0) == (at_far < 0):
        return []
    known = sorted((item for item in readings.items() if math.isfinite(item[1])), key=lambda item: abs(item[1]))
    inner, outer = ([item for item in known if (item[1] < 0) == (end < 0)] for end in (at_near, at_far))
    # Inside a well the margin is often level, held there by another side of it, so the outside is asked first.
    guesses = [_secant(*pair[:2]) for pair in (outer, known) if len(pair) > 1]
    if len(inner) > 1 and inner[0][1] != inner[1][1]:
        # The margin may still be heading away from zero, and then it must turn: take it to be a V.
        (first, at_first), (second, at_second) = inner[:2]
        guesses.append(far - math.copysign(at_far * (second - first) / (at_second - at_first), far - near))
    guesses.append(_secant((near, at_near), (far, at_far)))
    root = next((guess for guess in guesses if min(near, far) <= guess <= max(near, far)), near)
    closer, other = (near, far) if abs(root - near) < abs(root - far) else (far, near)
    if len(readings) == 2 or abs(root - closer) > tuning.NEAR_ROOT * abs(far - near):
        return [axis.snap(root)]
    past = axis.snap(root + (root - closer) * tuning.PAST_ROOT)
    return [axis.snap(root), past if past != axis.snap(root) else axis.step(past, 1 if other > closer else -1)]


def _secant(one: tuple[float, float], other: tuple[float, float]) -> float:
    (first, at_first), (second, at_second) = one, other
    return first - (second - first) * (at_first / (at_second - at_first)) if at_first != at_second else math.nan


def _blind(axis: Axis, start: float, end: float, near: float, far: float, tries: int, width: int) -> list[float]:
    """Even cuts; but an edge that hugs one end of the first bracket is sought by decades of distance from it."""
    if not axis.discrete and min(near, far) < 0 < max(near, far) and tries >= 2:
        return [0.0]
    for anchor, close, distant in ((start, near, far), (end, far, near)):
        if tries >= 2 and close == anchor:
            return [
                axis.between(anchor, distant, max(0.5 ** (2 ** (tries - 1) * (cut + 1)), TINY)) for cut in range(width)
            ]
        share = axis.fraction(anchor, distant, close)
        if tries >= 2 and 0 < share < tuning.HUGGING:
            return [axis.between(anchor, distant, share ** ((cut + 1) / (width + 1))) for cut in range(width)]
    return [axis.between(near, far, (cut + 1) / (width + 1)) for cut in range(width)]


def staircase(
    search: Search, inner: int, outer: int, axes: Sequence[int], is_inner: Callable[[int], bool]
) -> Steps[Bracket | None]:
    """Walk from one observation to another, one axis at a time, and return the step that crosses the edge."""
    point, goal = search.observations.points[inner], search.observations.points[outer]
    axes = [axis for axis in axes if point[axis] != goal[axis]]
    # Many axes are walked in blocks, and then the block that crosses is walked again.
    size = -(-len(axes) // tuning.MOST_AXES) or 1
    blocks, corners, values = [axes[start : start + size] for start in range(0, len(axes), size)], [], list(point)
    for block in blocks:
        for axis in block:
            values[axis] = goal[axis]
        corners.append(tuple(values))
    for block, observation in zip(blocks, (yield corners), strict=True):
        if not is_inner(observation):
            if len(block) > 1:
                return (yield from staircase(search, inner, observation, block, is_inner))
            return Bracket(block[0], inner, observation)
        inner = observation
    return None


def find_zero(search: Search, first: int, second: int, column: int, axes: Sequence[int]) -> Steps[Bracket | None]:
    """From two observations of opposite sign: a zero of the margin, the floats around it, or a failure on the way."""
    sign = math.copysign(1, search.margin(first, column))
    causes = search.judges.causes_behind[column]

    def is_inner(observation: int) -> bool:
        return sign * search.margin(observation, column) > 0

    def is_enough(observation: int) -> bool:
        return search.margin(observation, column) == 0 or search.fails_by(observation, causes)

    bracket = yield from staircase(search, first, second, axes, is_inner)
    guide = by_margin(search, column)
    return bracket and (yield from narrow(search, bracket, is_inner, guide, search.line_rounds, is_enough=is_enough))


def seam_between(search: Search, first: int, second: int, column: int) -> float | None:
    """A value of the margin, between two observations, at which the model changes formula. Of many, a random one."""
    low, high = sorted(search.margin(sample, column) for sample in (first, second))
    kind = search.judges.margins[column].kind
    if not math.isfinite(high - low):
        return None
    if kind is not MarginKind.STEP:
        return 0.0 if low <= 0 < high else None
    if math.ceil(low) >= math.ceil(high):
        return None
    return search.random.randrange(math.ceil(low), math.ceil(high))


def close_seam(search: Search, bracket: Bracket, column: int, level: float) -> Steps[list[Point]]:
    """Close in on where the margin passes that level. Returns the floats on both sides, and the next beyond each."""
    side = search.margin(bracket.inner, column) > level

    def is_inner(sample: int) -> bool:
        return (search.margin(sample, column) > level) == side

    index, *ends = yield from narrow(search, bracket, is_inner, by_margin(search, column, level), search.rounds // 2)
    low, high = sorted(search.observations.points[end] for end in ends)
    step = search.space.axes[index].step
    return [moved(low, index, step(low[index], -1)), low, high, moved(high, index, step(high[index], 1))]

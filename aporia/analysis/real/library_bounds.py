"""Whether the user's own libraries keep the error bounds that proofs assume of them.

A bound belongs to one implementation: SciPy's `erfc` is some ten times further off than glibc's. So each library
function that a model stands for is lifted alone, and called for real at some two thousand arguments. Each value must
lie in the enclosure, and be as near to the exact value as the enclosure claims. That is a test and no proof: it
catches a careless implementation, and could miss a rare slip. The outcome is kept under the library's version.
"""

import hashlib
import json
import platform
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from aporia.execute.enclosure.encloser import Enclosure
from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Bools, Checkpoint, Floats
from aporia.frontends.real import LibraryFunction, Obstacle, Outcome, RealFunction
from aporia.frontends.seam import Doubt
from aporia.ir.elements import elements_of
from aporia.ir.formats import F64
from aporia.ir.model import Input, Model, Operation, walk
from aporia.ir.operators import LIBRARY, OPERATORS
from aporia.source.files import cache_folder
from aporia.source.spans import NOWHERE

_POINTS = 2000
# A function is not trusted for arguments within this factor of one at which it broke its bound.
_MARGIN = 4.0
_EVERYWHERE = [[-np.inf, np.inf]]
_CLAIMED_BOUNDS = hashlib.sha256(repr(LIBRARY).encode()).hexdigest()
# By a function's name and version: what this process has read or measured already.
_known: dict[tuple[str, str], list[list[float]]] = {}


def library_doubts(
    model: Model, functions: Iterable[LibraryFunction], real: RealFunction, checkpoint: Checkpoint
) -> Iterator[Doubt]:
    """One for each function that breaks its bound at arguments that the model may give it."""
    for function in functions:
        uses = [
            each for each in walk(model.body) if isinstance(each, Operation) and each.operator in function.operators
        ]
        # No proof rests on a function that has no bound.
        uses = [each for each in uses if LIBRARY[each.operator].ulps < np.inf]
        if uses and (broken := _remembered(function, real, checkpoint)):
            ranges = Enclosure(model, checkpoint).ranges()
            for use in uses:
                argument = use.operands[OPERATORS[use.operator].argument]
                if any(ranges.lo[argument] <= hi and lo <= ranges.hi[argument] for lo, hi in broken):
                    yield Doubt(f"{function.name} is less accurate here than proofs assume", use.span)
                    break


def _remembered(function: LibraryFunction, real: RealFunction, checkpoint: Checkpoint) -> list[list[float]]:
    if (key := (function.name, function.version)) not in _known:
        _known[key] = _from_disk_or_measured(function, real, checkpoint)
    return _known[key]


def _from_disk_or_measured(function: LibraryFunction, real: RealFunction, checkpoint: Checkpoint) -> list[list[float]]:
    # NumPy chooses its code by the processor, and a home folder may be shared by many machines.
    key = repr((function.name, function.version, platform.node(), _CLAIMED_BOUNDS, _POINTS))
    path = cache_folder() / f"bounds-{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
    with suppress(OSError, ValueError):
        return list(json.loads(path.read_text(encoding="utf-8")))
    broken = broken_ranges(function, real, checkpoint)
    with suppress(OSError):
        path.write_text(json.dumps(broken), encoding="utf-8")
    return broken


def broken_ranges(function: LibraryFunction, real: RealFunction, checkpoint: Checkpoint) -> list[list[float]]:
    """The ranges of its operator's argument in which a function is not to be trusted. None, if it keeps its bound."""
    inputs = tuple(
        Input(name, "", "real", -F64.largest, F64.largest, NOWHERE, element=element)
        for name, element in elements_of("x", (function.arity,))
    )
    points = _arguments(function.arity)
    try:
        model, outcomes = real.probe(function, inputs, points.tolist(), checkpoint)
    except Obstacle:
        return _EVERYWHERE
    failing = points[_breaks_bound(model, points, outcomes, checkpoint), 0]
    if not len(failing):
        return []
    calls = [each for each in walk(model.body) if isinstance(each, Operation) and each.operator in LIBRARY]
    if any(each.operands != (0,) for each in calls):  # the operator's argument is not the function's own
        return _EVERYWHERE
    sides = (side for side in (failing[failing <= 0], failing[failing >= 0]) if len(side))
    with np.errstate(all="ignore"):
        widened = [np.outer(side, [1 / _MARGIN, _MARGIN]) for side in sides]
    return [[float(side.min()), float(side.max())] for side in widened]


def _breaks_bound(model: Model, points: Floats, outcomes: list[Outcome], checkpoint: Checkpoint) -> Bools:
    real = np.array([outcome.values[0] if outcome.values else np.nan for outcome in outcomes])
    has_raised = np.array([bool(outcome.raised) for outcome in outcomes])
    exact = ExactReference(model, checkpoint=checkpoint).evaluate(points)
    measures, register = Enclosure(model, checkpoint).measure(points, points), model.results[0].register
    value, bound = measures.value(register), measures.absolute(register, backwards=False)
    with np.errstate(all="ignore"):
        is_enclosed = np.where(np.isnan(real), value.nan, (value.lo <= real) & (real <= value.hi))
        is_too_far = np.abs(real - exact.value[:, 0] - exact.remainder[:, 0]) > bound
    # Where the lifted function may raise, nothing is proved in any case.
    return np.asarray(~measures.may_stop & (has_raised | ~is_enclosed | is_too_far))


def _arguments(arity: int) -> Floats:
    """Ordinary ones, ones of every size, and ones near the places where functions have zeros, poles and seams."""
    random, shape = np.random.default_rng(1), (_POINTS, arity)
    signs = random.choice([-1.0, 1.0], shape)
    small = signs * 10.0 ** random.uniform(-16, 0, shape)
    kinds = [
        random.uniform(-1, 1, shape),
        random.uniform(-30, 30, shape),
        random.uniform(-750, 750, shape),
        small,
        1 / small,
        signs * 10.0 ** random.uniform(-323, 308, shape),
        random.choice([-1.0, 0.5, 1.0, 2.0], shape) + small,
        random.integers(-30, 30, shape) + small,
        random.integers(1, 1000, shape) * (np.pi / 2),
        random.choice([0.0, 1.0, -1.0, 2.0, F64.smallest, F64.largest], shape),
    ]
    points: Floats = np.choose(random.integers(len(kinds), size=shape), kinds)
    return points

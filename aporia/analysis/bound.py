"""What `aporia bound` finds: for each result a proved range and error bounds, beside the largest error seen."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from aporia.analysis.load import LoadedModel
from aporia.analysis.report import plain
from aporia.errors import SettingsError
from aporia.execute.enclosure.vetting import why_unprovable
from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Checkpoint, Floats, keep_going
from aporia.execute.floats.batch import BatchExecutor
from aporia.findings.model_text import excerpt
from aporia.ir.formats import FORMATS
from aporia.ir.model import Branch, Model, Operation, Target, Variable, walk
from aporia.ir.operators import OPERATORS
from aporia.ir.targets import retarget
from aporia.proofs.bounds import USUAL, ProvedBound, find_bounds
from aporia.proofs.cutting import Cutter
from aporia.proofs.obstacles import Obstacle
from aporia.records import record
from aporia.source.sources import Sources
from aporia.source.spans import Span

SCHEMA = "aporia.bound/1"

# Exact runs that look for a large error, and the steps that they may take together: each some tens of milliseconds.
_POINTS, _EXACT_STEPS = 128, 60_000
_SHOWN_OPERATIONS = 5
_LONGEST_TEXT = 48


@record
class Contribution:
    span: Span
    text: str
    share: float  # of the absolute bound, where that is largest


@record
class ResultBound:
    name: str
    unit: str
    range: tuple[float, float] | None  # of the values that are not NaN; None if there are none
    may_be_nan: bool
    absolute: float | None
    relative: float | None
    seen: float | None
    at: dict[str, float] | None
    operations: tuple[Contribution, ...]
    stopped: Obstacle | None  # why there is no absolute bound


@record
class BoundReport:
    model: Model
    sources: Sources
    results: tuple[ResultBound, ...]

    @property
    def may_flip(self) -> bool:
        """Whether the model decides anything that rounding could decide otherwise."""
        return any(loop.test is not None for loop in self.model.loops) or any(
            isinstance(each, Branch)
            or (isinstance(each, Operation) and (each.operator in ("select", "mod") or OPERATORS[each.operator].whole))
            for each in walk(self.model.body)
        )

    def to_dict(self) -> dict[str, Any]:
        about = {"model": self.model.name, "path": self.sources.path, "precision": self.model.precision}
        about["target"] = self.model.target
        return {"schema": SCHEMA, **about, "results": plain(self.results)}


def bound(
    loaded: LoadedModel, seconds: float | None = None, checkpoint: Checkpoint = keep_going, target: Target = "strict"
) -> BoundReport:
    model = retarget(loaded.model, loaded.arithmetic(target))
    if reason := why_unprovable(model):
        raise SettingsError(reason)
    if seconds is not None and not 0 < seconds < math.inf:
        raise SettingsError(f"the time must be a positive number of seconds, not {seconds}")
    if model.outputs:
        names = ", ".join(output.name for output in model.outputs)
        raise SettingsError(f"{model.name} takes {names} from outside code, whose arithmetic cannot be bounded")
    effort = replace(USUAL, seconds=seconds, loop_work=USUAL.loop_work * round(min(1 + 2 * (seconds or 0), 10)))
    bounds = find_bounds(model, [result.register for result in model.results], effort, checkpoint)
    if loaded.doubts:
        obstacle = Obstacle(loaded.doubts[0].reason, loaded.doubts[0].span if loaded.doubts[0].span.line else None)
        bounds = [
            ProvedBound(-math.inf, math.inf, True, math.inf, math.inf, each.worst, (), obstacle) for each in bounds
        ]
    points, errors = _errors_seen(model, bounds, checkpoint)
    results = zip(model.results, bounds, errors.T, strict=True)
    return BoundReport(model, loaded.sources, tuple(_result(loaded, *each, points) for each in results))


def _errors_seen(model: Model, bounds: list[ProvedBound], checkpoint: Checkpoint) -> tuple[Floats, Floats]:
    """Points, most of them where the bounds are largest, and the error of each result there, or NaN."""
    cutter, rng = Cutter(model, by_size=True), np.random.default_rng(1)
    boxes = cutter.whole.chosen(np.zeros(_POINTS // 4, np.int64))
    for each in bounds[:_POINTS]:
        boxes = boxes.joined(each.worst.chosen(rng.integers(each.worst.number, size=_POINTS // len(bounds) + 1)))
    points = rng.permutation(cutter.points(boxes, rng.random(boxes.lo.shape)))
    for column, spec in enumerate(model.inputs):
        if spec.precision:  # as a `float` parameter is
            points[:, column] = list(map(FORMATS[spec.precision].round, points[:, column].tolist()))
    steps = int(BatchExecutor(model, checkpoint).execute(points[:4]).steps.max()) if model.loops else len(model.body)
    points = points[: min(_POINTS, max(_EXACT_STEPS // (steps + 1), int(steps < 10 * _EXACT_STEPS)))]
    exact = ExactReference(model, checkpoint=checkpoint).evaluate(points)
    with np.errstate(all="ignore"):
        errors = np.abs(exact.got - exact.value - exact.remainder)
    return points, np.where(np.isfinite(errors), errors, np.nan)


def _result(loaded: LoadedModel, result: Variable, found: ProvedBound, errors: Floats, points: Floats) -> ResultBound:
    model, sources = loaded.model, loaded.sources
    worst = None if np.isnan(errors).all() else int(np.nanargmax(errors))
    # The calls of a function, and the elements of an array, are one place in the text.
    shares: dict[Span, float] = {}
    for operation, share in found.terms:
        shares[operation.span] = shares.get(operation.span, 0.0) + share
    places = sorted((span for span in shares if span.line), key=lambda span: -shares[span])[:_SHOWN_OPERATIONS]
    return ResultBound(
        result.name,
        model.units[result.register],
        None if math.isnan(found.lo) else (found.lo, found.hi),
        found.may_be_nan,
        found.absolute if found.absolute < math.inf else None,
        found.relative if found.relative < math.inf else None,
        None if worst is None else float(errors[worst]),
        None if worst is None else dict(zip((spec.name for spec in model.inputs), points[worst].tolist(), strict=True)),
        tuple(
            Contribution(span, excerpt(sources.lines(span.file), span, _LONGEST_TEXT), shares[span]) for span in places
        ),
        found.obstacle,
    )

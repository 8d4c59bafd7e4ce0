"""Whether a lifted function does what the real one does, at the points that `arms` finds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from aporia.analysis.real.arms import ArmSearch
from aporia.execute.executor import Checkpoint, Floats, Runs, keep_going
from aporia.execute.floats.batch import BatchExecutor
from aporia.findings.number_text import number
from aporia.frontends.real import (
    COMPLEX,
    NO_RESULT,
    NOT_LIFTED,
    UNDEFINED,
    CallFailed,
    Died,
    Obstacle,
    Outcome,
    RealFunction,
)
from aporia.frontends.seam import Corner, Doubt
from aporia.ir import model as ir
from aporia.ir.builder import Builder
from aporia.ir.formats import FORMATS
from aporia.ir.operators import LIBRARY
from aporia.ir.targets import retarget
from aporia.outside.answers import ProgramFailed
from aporia.proofs.cutting import Boxes
from aporia.records import record

# Libraries differ by a few units in the last place. So the lifted function is run again with each library call moved
# by up to this many, and the real value may be a few times further off than the furthest of those runs.
_NUDGE_ULPS, _NUDGED_RUNS, _MARGIN = 8, 8, 4
# These are moved too, where the real code may round in another way.
_ROUNDED = ("add", "mul", "div", "sqrt", *FORMATS)


@record
class OpenQuestions:
    """What is left open when the real function has agreed wherever it was compared."""

    unrun: dict[int, Doubt]  # by index into `ArmSearch.arms`: neither run nor shown unreachable
    gaps: tuple[Doubt, ...]  # the paths that were not lifted, and may be taken
    in_gaps: tuple[Corner, ...]  # points that do take them
    unopened: tuple[str, ...]  # as in `Outcome`


def compare(
    model: ir.Model, real: RealFunction, is_reordered: bool, may_have_gaps: bool, checkpoint: Checkpoint
) -> OpenQuestions:
    """The model's results are all that the function returns. Raises `Obstacle`.

    Unless it `may_have_gaps`, a path that was not lifted must be too thin for the pool to meet.
    """
    search = ArmSearch(model, checkpoint)
    pool = search.in_pool()
    if not may_have_gaps and (gaps := _gaps_taken(model, pool, search)):
        first = next(iter(gaps.values()))
        raise Obstacle(first.message, first.span, list(gaps))
    at_edges = search.at_edges(is_reordered)
    in_boxes, unreached = search.in_boxes()
    points = np.vstack([pool, at_edges, in_boxes])
    outcomes = check_agreement(search, points, real, is_reordered, checkpoint)
    unrun = {
        index: Doubt("the real function was never run through the arm", search.arms[index].span, _corners(boxes))
        for index, boxes in unreached.items()
        if not search.arms[index].gap
    }
    open_gaps = (
        Doubt(f"a path was not lifted: {arm.gap}", arm.span, boxes=())
        for index, arm in enumerate(search.arms)
        if arm.gap and (search.has_point[index] or index in unreached)
    )
    in_gaps = {error: point for point, error in _gaps_taken(model, points, search).items()}
    unopened = dict.fromkeys(name for outcome in outcomes for name in outcome.unopened)
    return OpenQuestions(unrun, tuple(open_gaps), tuple(in_gaps.values()), tuple(unopened))


def check_agreement(
    search: ArmSearch, points: Floats, real: RealFunction, is_reordered: bool, checkpoint: Checkpoint
) -> list[Outcome]:
    """Raises `Obstacle` at the first of the search's points where the two differ by more than rounding explains."""
    outcomes: list[Outcome] = []
    if not len(points):
        return outcomes
    model, real = search.model, replace(real, outputs=None)
    lifted = _Lifted(model, points, search.run(points), is_reordered, checkpoint)
    if real.gradient_of and is_reordered:
        # Where the terms of a gradient cancel, a kernel may leave noise and its decomposition none.
        lifted.negligible = FORMATS[real.precision].unit ** 0.5
    rows = {tuple(point): row for row, point in enumerate(points.tolist()) if not lifted.has_no_answer(row)}
    # Where the lifted function raises, the real one may end its process. So it is called at each such point alone.
    for alone, group in groupby(rows, lambda point: point if lifted.runs.raised[rows[point]] >= 0 else None):
        batch = list(group)
        try:
            found = real.outcomes(batch, checkpoint)
        except ProgramFailed as failure:
            if isinstance(failure, Died) and alone is not None:
                continue  # both fail, and confirming the finding will say how
            failing = [tuple(failure.row)] if isinstance(failure, CallFailed) and failure.row else batch
            raise Obstacle(f"it could not be compared with the real function: {failure}", points=failing) from None
        for point, outcome in zip(batch, found, strict=True):
            if difference := lifted.difference(rows[point], outcome):
                raise Obstacle(disagreement(model, point, difference), points=[point])
        outcomes += found
    return outcomes


def difference_at(model: ir.Model, point: Floats, outcome: Outcome, is_reordered: bool) -> str:
    """Empty if rounding explains it."""
    return _Lifted(model, point, BatchExecutor(model).execute(point), is_reordered, keep_going).difference(0, outcome)


def disagreement(model: ir.Model, point: Sequence[float], difference: str) -> str:
    place = ", ".join(f"{spec.name} = {number(x)}" for spec, x in zip(model.inputs, point, strict=True))
    return f"what was lifted disagrees with the real function{f' at {place}' if place else ''}: {difference}"


def _gaps_taken(model: ir.Model, points: Floats, search: ArmSearch) -> dict[Corner, ir.Error]:
    if not (len(points) and any(error.exception == NOT_LIFTED for error in model.errors)):
        return {}
    raised = search.run(points).raised.tolist()
    return {
        tuple(point): model.errors[index]
        for point, index in zip(points.tolist(), raised, strict=True)
        if index >= 0 and model.errors[index].exception == NOT_LIFTED
    }


def _corners(boxes: Boxes) -> tuple[tuple[Corner, Corner], ...]:
    return tuple(zip(map(tuple, boxes.lo.tolist()), map(tuple, boxes.hi.tolist()), strict=True))


def is_same_failure(exception: str, outcome: Outcome, names: Sequence[str]) -> bool:
    """Whether the real function did what a guard with this exception stands for."""
    if exception == COMPLEX:
        return bool(outcome.raised)  # it returns a complex number, or fails on one
    if exception == UNDEFINED:
        return True
    if exception == NO_RESULT:
        return not outcome.raised and not set(names) <= set(outcome.names or ())
    return outcome.exception == exception


class _Lifted:
    def __init__(self, model: ir.Model, points: Floats, runs: Runs, is_reordered: bool, checkpoint: Checkpoint) -> None:
        self._model = model
        self._points = points
        self._is_reordered = is_reordered
        self._checkpoint = checkpoint
        self._names = [result.name for result in model.results]
        self._format = FORMATS[model.precision]
        self._nudged_runs: list[Runs] = []
        self.negligible = 0.0  # a difference
        self.runs = runs

    def has_no_answer(self, row: int) -> bool:
        """Whether the run ends in a gap, or where the language allows anything."""
        index = self.runs.raised[row]
        return bool(index >= 0) and self._model.errors[index].exception in (NOT_LIFTED, UNDEFINED)

    def difference(self, row: int, outcome: Outcome) -> str:
        """Empty if rounding explains it."""
        if self._fails_alike(self.runs, row, outcome):
            return ""
        if outcome.names is None or self.runs.raised[row] >= 0:
            if any(self._fails_alike(runs, row, outcome) for runs in self._nudged()):
                return ""
            if outcome.raised or all(runs.raised[row] >= 0 for runs in self._nudged()):
                lifted = f"raises {self.runs.errors[row]}" if self.runs.raised[row] >= 0 else "raises nothing"
                return f"it {lifted}, and the real one raises {outcome.raised or 'nothing'}"
            return ""
        if list(outcome.names) != self._names:
            return f"it returns {', '.join(self._names) or 'no number'}, not {', '.join(outcome.names) or 'none'}"
        for column, value in enumerate(map(self._format.round, outcome.values)):
            if not self._is_near(row, column, value):
                got = number(self.runs.results[row, column])
                return f"its {self._names[column]} is {got}, and the real one's is {number(value)}"
        return ""

    def _fails_alike(self, runs: Runs, row: int, outcome: Outcome) -> bool:
        index = runs.raised[row]
        return bool(index >= 0) and is_same_failure(self._model.errors[index].exception, outcome, self._names)

    def _is_near(self, row: int, column: int, real: float) -> bool:
        got = float(self.runs.results[row, column])
        last_places = _MARGIN * self._format.unit * max(abs(got), self._format.smallest_normal)
        if repr(got) == repr(real) or abs(got - real) <= last_places + self.negligible < np.inf:
            return True
        others = (float(runs.results[row, column]) for runs in self._nudged())
        if not (np.isfinite(got) and np.isfinite(real)):
            return any(np.isfinite(other) if np.isfinite(real) else repr(other) == repr(real) for other in others)
        has_finite = False
        for other in filter(np.isfinite, others):
            if abs(got - real) <= _MARGIN * abs(other - got) + last_places:
                return True
            has_finite = True
        return not has_finite

    def _nudged(self) -> Iterator[Runs]:
        """Each is made when it is first needed, as the first few explain most differences."""
        targets: tuple[ir.Target, ...] = ("fma", "fast") if self._is_reordered else ()  # as by a compiler
        for index in range(_NUDGED_RUNS + len(targets)):
            if index == len(self._nudged_runs):
                if index < _NUDGED_RUNS:
                    model = self._nudged_model(np.random.default_rng(index))
                else:
                    model = retarget(self._model, targets[index - _NUDGED_RUNS])
                self._nudged_runs.append(BatchExecutor(model, self._checkpoint).execute(self._points))
            yield self._nudged_runs[index]

    def _nudged_model(self, random: np.random.Generator) -> ir.Model:
        build = Builder(self._model.precision, self._model.units)
        moved = {*LIBRARY, *_ROUNDED} if self._is_reordered else set(LIBRARY)

        def nudge(unit: float = self._format.unit) -> ir.Register:
            return build.constant(1 + 2 * unit * random.integers(-_NUDGE_ULPS, _NUDGE_ULPS + 1))

        def write(each: ir.Instruction) -> None:
            if isinstance(each, ir.Operation) and each.operator == "fused":  # a compiler may have chosen otherwise
                a, b, c = each.operands
                each = replace(each, operands=(build("mul", a, nudge()), b, build("mul", c, nudge())))
            elif isinstance(each, ir.Operation) and each.operator == "inexact":
                value, share = each.operands
                factor = build("add", build.constant(1.0), build("mul", share, build.constant(random.uniform(-1, 1))))
                each = replace(each, operator="mul", operands=(value, factor))
            elif isinstance(each, ir.Operation) and (each.operator in moved or each.any_order):
                factor = nudge(FORMATS.get(each.operator, self._format).unit)
                each = replace(
                    each, operator="mul", operands=(build(each.operator, *each.operands), factor), any_order=False
                )
            build.block.append(each)

        build.rewrite(self._model.body, write)
        return build.finish(self._model)

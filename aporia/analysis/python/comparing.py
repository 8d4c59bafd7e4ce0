"""Whether a lifted function does what the real one does: at spread points, at corners, and in each branch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from aporia.analysis.outside.real import Outcome, RealFunction
from aporia.evidence.space import Space
from aporia.execute.executor import Checkpoint, Flag, Floats, Runs, keep_going
from aporia.execute.floats.batch import BatchExecutor
from aporia.findings.number_text import number
from aporia.ir import model as ir
from aporia.ir.builder import Builder
from aporia.ir.formats import FORMATS
from aporia.ir.operators import LIBRARY
from aporia.source.spans import NOWHERE, Span

# What a guard raises where Python goes on with something that A-IR cannot hold.
NOT_LIFTED, COMPLEX, NO_RESULT = "NotLifted", "ComplexResult", "NoResult"

# Points are chosen from a pool, as the lifted function is cheap and the real one may not be.
_POOL, _POOL_IF_THIN, _SPREAD, _CORNERS, _MOST = 256, 8192, 24, 8, 160
# Libraries differ by a few units in the last place. So the lifted function is run again with each library call moved
# by this many, and the real value may be a few times further off than the furthest of those runs.
_NUDGE_ULPS, _NUDGED_RUNS, _MARGIN = 8, 8, 4


class Obstacle(Exception):
    """Why a function cannot be lifted, or why what was lifted cannot be believed."""

    def __init__(self, reason: str, span: Span = NOWHERE) -> None:
        super().__init__(reason)
        self.span = span


def compare(
    model: ir.Model, real: RealFunction, is_reordered: bool, may_have_gaps: bool, checkpoint: Checkpoint
) -> None:
    """The model's results are all that the function returns. A gap is a path that was not lifted.

    Raises `Obstacle`, or `ProgramFailed`.
    """
    points = telling_points(model, checkpoint)
    raised = BatchExecutor(model, checkpoint).execute(points).raised
    gaps = np.isin(raised, [index for index, error in enumerate(model.errors) if error.exception == NOT_LIFTED])
    if gaps.any() and not may_have_gaps:
        error = model.errors[raised[gaps][0]]
        raise Obstacle(error.message, error.span)
    points = points[~gaps]
    lifted = _Lifted(model, points, is_reordered, checkpoint)
    for row, outcome in enumerate(real.calling(outputs=None).outcomes(points.tolist(), checkpoint)):
        if difference := lifted.difference(row, outcome):
            at = ", ".join(f"{spec.name} = {number(x)}" for spec, x in zip(model.inputs, points[row], strict=True))
            raise Obstacle(f"what was lifted disagrees with the real function{' at ' * bool(at)}{at}: {difference}")


def agrees(model: ir.Model, point: Floats, outcome: Outcome, is_reordered: bool) -> bool:
    return not _Lifted(model, point, is_reordered, keep_going).difference(0, outcome)


def telling_points(model: ir.Model, checkpoint: Checkpoint) -> Floats:
    """Points that `assume` admits and whose runs end: some spread, some corners, and one for each arm and error."""
    marked = BatchExecutor(_with_arms_marked(model), checkpoint)
    for size in (_POOL, _POOL_IF_THIN):
        pool = _pool(model, size)
        runs = marked.execute(np.hstack([pool, np.zeros((len(pool), len(model.outputs)))]))
        admitted = np.flatnonzero(runs.flags & (Flag.EXCLUDED | Flag.STEP_LIMIT) == 0)
        if (runs.flags & Flag.EXCLUDED == 0).sum() >= _CORNERS:
            break
    ways = np.hstack([runs.gauges == 1, runs.raised[:, None] == np.arange(len(model.errors))])[admitted]
    firsts = admitted[ways.argmax(axis=0)[ways.any(axis=0)]] if len(admitted) else admitted
    spread, corners = admitted[admitted < size][:_SPREAD], admitted[admitted >= size][:_CORNERS]
    return pool[list(dict.fromkeys([*spread, *corners, *firsts]))[:_MOST]]


def is_same_failure(exception: str, outcome: Outcome, names: Sequence[str]) -> bool:
    """Whether the real function did what a guard with this exception stands for."""
    if exception == COMPLEX:
        return "raised" in outcome  # it returns a complex number, or fails on one
    if exception == NO_RESULT:
        return "raised" not in outcome and not set(names) <= set(outcome.get("names", ()))
    return outcome.get("exception") == exception


class _Lifted:
    def __init__(self, model: ir.Model, points: Floats, is_reordered: bool, checkpoint: Checkpoint) -> None:
        self._model = model
        self._points = points
        self._is_reordered = is_reordered
        self._checkpoint = checkpoint
        self._names = [result.name for result in model.results]
        self._format = FORMATS[model.precision]
        self.runs = BatchExecutor(model, checkpoint).execute(points)

    def difference(self, row: int, outcome: Outcome) -> str:
        """Empty if rounding explains it."""
        if self._fails_alike(self.runs, row, outcome):
            return ""
        if outcome.get("names") is None or self.runs.raised[row] >= 0:
            if any(self._fails_alike(runs, row, outcome) for runs in self._nudged):
                return ""
            if "raised" in outcome or all(runs.raised[row] >= 0 for runs in self._nudged):
                lifted = f"raises {self.runs.errors[row]}" if self.runs.raised[row] >= 0 else "raises nothing"
                return f"it {lifted}, and the real one raises {outcome.get('raised', 'nothing')}"
            return ""
        if outcome["names"] != self._names:
            return f"it returns {', '.join(self._names) or 'no number'}, not {', '.join(outcome['names']) or 'none'}"
        for column, value in enumerate(map(self._format.round, outcome["values"])):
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
        if repr(got) == repr(real) or abs(got - real) <= last_places < np.inf:
            return True
        others = [float(runs.results[row, column]) for runs in self._nudged]
        if not (np.isfinite(got) and np.isfinite(real)):
            return any(np.isfinite(other) if np.isfinite(real) else repr(other) == repr(real) for other in others)
        reach = max((abs(other - got) for other in others if np.isfinite(other)), default=np.inf)
        return abs(got - real) <= _MARGIN * reach + last_places

    @cached_property
    def _nudged(self) -> list[Runs]:
        models = (self._nudged_model(np.random.default_rng(seed)) for seed in range(_NUDGED_RUNS))
        return [BatchExecutor(model, self._checkpoint).execute(self._points) for model in models]

    def _nudged_model(self, random: np.random.Generator) -> ir.Model:
        build = Builder(self._model.precision, self._model.units)
        moved = {*LIBRARY, *["add"] * self._is_reordered}

        def write(each: ir.Instruction) -> None:
            if isinstance(each, ir.Operation) and each.operator in moved:
                factor = build.constant(1 + 2 * self._format.unit * random.integers(-_NUDGE_ULPS, _NUDGE_ULPS + 1))
                each = replace(each, operator="mul", operands=(build(each.operator, *each.operands), factor))
            build.block.append(each)

        build.rewrite(self._model.body, write)
        return build.finish(self._model)


def _pool(model: ir.Model, size: int) -> Floats:
    """`size` spread points, then corners, then points that meet a narrow test such as `x == 0` or `a == b`."""
    space, random, count = Space(model.inputs, model.precision), np.random.default_rng(0), len(model.inputs)
    corners = np.vstack([np.zeros(count), np.ones(count), random.integers(0, 2, (4 * _CORNERS, count))])
    points = space.points_at(np.vstack([random.random((size, count)), corners]))
    numbers = {float(each.value) for each in ir.walk(model.body) if isinstance(each, ir.Constant)}
    narrow = [
        [axis.snap(value) if column == index else other for column, other in enumerate(row)]
        for index, (axis, row) in enumerate(zip(space.axes, points.tolist(), strict=False))
        for value in sorted({*numbers, *row})
        if space.lo[index] <= value <= space.hi[index]
    ]
    return np.vstack([points, np.reshape(narrow[:_POOL], (min(len(narrow), _POOL), count))])


def _with_arms_marked(model: ir.Model) -> ir.Model:
    """With a gauge for each arm, which is 1 if the run took it."""
    build, marks = Builder(model.precision, model.units), list[ir.Register]()

    def marked(block: ir.Block) -> ir.Block:
        return tuple(
            replace(each, then=arm(each.then), otherwise=arm(each.otherwise))
            if isinstance(each, ir.Branch)
            else replace(each, body=marked(each.body))
            if isinstance(each, ir.Loop)
            else each
            for each in block
        )

    def arm(old: ir.Arm) -> ir.Arm:
        marks.append(mark := build.state(0.0))
        return ir.Arm((ir.Advance(mark, build.constant(1.0), NOWHERE), *marked(old.body)), old.value)

    build.block += marked(model.body)
    return build.finish(model, gauges=tuple(marks))

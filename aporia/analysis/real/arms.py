"""Finds points that take each arm of a lifted function, or shows that no point does.

A lifter imitates a language, and no imitation is complete. So an arm counts for a proof only once the real function
has been run through it and agreed. Three searches supply the points, the cheapest first:

1. a pool of spread points, corners, and points made of the function's own constants;
2. bisection to the edge of each comparison, which enters arms such as `a < x < b` and `a * b == 1`;
3. cutting the boxes in which the enclosure cannot rule an arm out, which also shows arms to be unreachable.
"""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np

from aporia.evidence.space import Axis, Space
from aporia.execute.arrays import stored
from aporia.execute.backends import BackendUnavailable, build_executor
from aporia.execute.enclosure.encloser import Enclosure
from aporia.execute.executor import Bools, Checkpoint, Executor, Flag, Floats, Ints, Runs
from aporia.execute.floats.batch import BatchExecutor
from aporia.frontends.real import NOT_LIFTED
from aporia.ir import model as ir
from aporia.ir.builder import Builder
from aporia.ir.dataflow import Dataflow
from aporia.ir.formats import FORMATS
from aporia.ir.operators import LIBRARY
from aporia.proofs.cutting import Boxes, Cutter
from aporia.records import record
from aporia.source.spans import NOWHERE, Span

# Points are chosen from a pool, as the lifted function is cheap and the real one may not be.
_POOL, _POOL_IF_THIN, _SPREAD, _CORNERS = 256, 8192, 24, 8
# An unrolled loop holds many copies of one arm. One must be run; this many in all are tried.
_MOST_COPIES = 128
# Each round of bisection cuts a segment into 32, so 12 rounds resolve any float.
_MOST_EDGES, _EDGE_PARTS, _EDGE_ROUNDS = 24, 32, 12
# It also cuts at these distances from where a straight line puts the edge, so a smooth one needs three or four rounds.
_BESIDE_EDGE = np.append(np.outer([-1, 1], 2.0 ** -np.arange(8, 51, 6)), 0.0)
# Floats crowd towards zero, so an edge there is followed only to this share of its first segment.
_FINEST_EDGE = 2.0**-80
# No edges are sought in a function whose runs take more steps: twelve batches of them take about 0.1 s.
_EDGE_STEPS = 3000
# Boxes enclosed in a round, rounds, and the instructions that they may follow in all: some 0.3 s.
_BOXES, _BOX_ROUNDS, _BOX_WORK = 256, 16, 4000
# A thin arm may hold a loop that never ends. So outside the pool, a run is given up once a loop has made this many
# passes more than twice the most that are usual.
_SPARE_PASSES = 1000
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


@record
class SourceArm:
    """A side of a branch or the body of a loop, as it stands in the source; or a gap, which was not lifted."""

    span: Span
    gap: str = ""  # why it was not lifted
    is_copy: bool = False  # one instance of an arm, which is worth running though no proof waits for it


def admitted_points(contract: ir.Model, checkpoint: Checkpoint) -> Floats:
    """Some spread points and some corners, at which a function with this contract may be called."""
    if any(isinstance(each, ir.Assume | ir.Loop) for each in ir.walk(contract.body)):
        return ArmSearch(contract, checkpoint).in_pool()
    return _spread_and_corners(Space(contract.inputs, contract.precision), _SPREAD)[: _SPREAD + _CORNERS]


class ArmSearch:
    """`has_point` says which of `arms` a point that was handed out takes."""

    def __init__(self, model: ir.Model, checkpoint: Checkpoint) -> None:
        marker = _Marker(model)
        self.arms = marker.arms
        self.has_point = np.zeros(len(self.arms), np.bool_)
        self.model, self._marked, self._comparisons = model, marker.model, marker.comparisons
        self._checkpoint = checkpoint
        self._executor: Executor = BatchExecutor(marker.model, checkpoint)
        self._is_gap = np.array([bool(arm.gap) for arm in self.arms], np.bool_)
        self._is_required = np.array([not arm.is_copy for arm in self.arms], np.bool_)
        self._most_passes = np.inf
        self._pool: tuple[Floats, Runs] | None = None

    def in_pool(self) -> Floats:
        """Points that `assume` admits and whose runs end: some spread, some corners, one for each arm and error."""
        for size in (_POOL, _POOL_IF_THIN):
            pool = _pool(self.model, size)
            runs = self._run_to_the_end(pool)
            if (runs.flags & Flag.EXCLUDED == 0).sum() >= _CORNERS:
                break
        self._pool = pool, runs
        admitted = np.flatnonzero(self._is_admitted(runs))
        self.limit_passes(int(runs.passes[admitted].max(initial=0)))
        spread, corners = admitted[admitted < size][:_SPREAD], admitted[admitted >= size][:_CORNERS]
        _, first_of_each_error = np.unique(runs.raised[admitted], return_index=True)
        rows = [*spread, *corners, *self._taking_new_arms(runs), *admitted[first_of_each_error][:_MOST_COPIES]]
        return pool[list(dict.fromkeys(rows))]

    def at_edges(self, is_reordered: bool) -> Floats:
        """The neighbouring points on either side of each comparison that goes both ways in the pool.

        Where a library function or the order of a sum feeds a comparison, the real function's edge may lie a few
        floats away. Such points are kept only if they take a new arm.
        """
        assert self._pool
        pool, runs = self._pool
        sides = np.where(self._is_admitted(runs)[:, None], runs.gauges, np.nan)
        columns = np.flatnonzero((sides < 0).any(axis=0) & (sides > 0).any(axis=0))
        if not len(columns) or runs.steps[self._is_admitted(runs)].max() > _EDGE_STEPS:
            return pool[:0]
        rows = np.column_stack([test[:, columns].argmax(axis=0) for test in (sides < 0, sides > 0)])
        brackets, gauges = pool[rows], sides[rows, columns[:, None]]  # [edge, below or above]
        widths = _half_widths(brackets)
        finest, edges, found = _FINEST_EDGE * widths, np.arange(len(columns)), []
        for _ in range(_EDGE_ROUNDS):
            brackets[edges], gauges[edges], new = self._narrowed(brackets[edges], gauges[edges], columns[edges])
            found.append(new)
            earlier, widths = widths, _half_widths(brackets)
            edges = np.flatnonzero(((widths < earlier) & (widths > finest)).any(axis=1))
            if not len(edges):
                break
        flow = Dataflow(self.model)
        is_sharp = [not is_reordered and _is_rounded_correctly(self._comparisons[each], flow) for each in columns]
        ends = np.vstack([brackets[is_sharp, 0], brackets[is_sharp, 1]])
        return np.vstack([*found, ends[self._is_admitted(self.run(ends))] if len(ends) else ends])

    def in_boxes(self) -> tuple[Floats, dict[int, Boxes]]:
        """Points for more arms; and for each arm that still has none, the boxes in which it may be reached."""
        if not self._wanted.any():
            return np.zeros((0, len(self.model.inputs))), {}
        enclosure, random = Enclosure(self._marked, self._checkpoint), np.random.default_rng(0)
        flow, first_rule = Dataflow(self._marked), len(self.model.rules)
        fresh, boxes = self._cutter.whole, self._cutter.whole.chosen(slice(0))
        may_reach = np.zeros((0, len(self.arms)), np.bool_)
        found = [boxes.lo]
        for remaining in reversed(range(_BOX_ROUNDS)):
            may_reach = np.vstack([~enclosure.enclose(*fresh).rules[:, first_rule:], may_reach])
            boxes = fresh.joined(boxes)
            tried = fresh.chosen(np.flatnonzero((may_reach[: fresh.number] & self._wanted).any(axis=1)))
            found.append(self.among(self._cutter.points(tried, random.random(tried.lo.shape))))
            still_open = np.flatnonzero((may_reach & self._wanted).any(axis=1))
            boxes, may_reach = boxes.chosen(still_open), may_reach[still_open]
            if not (boxes.number and remaining) or enclosure.work > _BOX_WORK:
                break
            # The newest boxes come first, so the search goes deep into a thin arm.
            count = min(boxes.number, _BOXES // 8)
            rules = (first_rule + np.flatnonzero(self._wanted)).tolist()
            deciding = [register for rule in rules for register in flow.conditions[rule]] + flow.assumptions
            weights = np.zeros(len(self.model.inputs))
            weights[list(flow.inputs_of(*deciding))] = 1
            parts, _ = self._cutter.cut(boxes.chosen(slice(count)), weights, int(np.log2(_BOXES / count)))
            if parts.number == count:
                break
            fresh = parts.chosen(random.permutation(parts.number))
            boxes, may_reach = boxes.chosen(slice(count, None)), may_reach[count:]
        may_reach &= self._wanted
        return np.vstack(found), {
            int(arm): boxes.chosen(may_reach[:, arm]) for arm in np.flatnonzero(may_reach.any(axis=0))
        }

    def among(self, points: Floats) -> Floats:
        """One of these points for each arm that had none."""
        return points[self._taking_new_arms(self.run(points))] if len(points) else points

    def run(self, points: Floats) -> Runs:
        return self._executor.execute(np.hstack([points, np.zeros((len(points), len(self.model.outputs)))]))

    def limit_passes(self, usual: int) -> None:
        if self.model.loops:
            self._most_passes = most = 2 * usual + _SPARE_PASSES
            self._executor = BatchExecutor(with_pass_limit(self._marked, most), self._checkpoint)

    def _is_admitted(self, runs: Runs) -> Bools:
        has_ended = runs.passes.max(axis=1, initial=0) < self._most_passes
        return np.asarray(has_ended & (runs.flags & (Flag.EXCLUDED | Flag.STEP_LIMIT) == 0))

    @cached_property
    def _cutter(self) -> Cutter:
        return Cutter(self.model, by_size=True)

    @property
    def _wanted(self) -> Bools:
        return self._is_required & ~self.has_point

    def _run_to_the_end(self, points: Floats) -> Runs:
        """Long loops are compiled if they can be: a batch takes minutes to reach the step limit in an endless one."""
        self.limit_passes(0)
        runs = self.run(points)
        if runs.passes.max(initial=0) >= self._most_passes:
            try:
                self._executor = build_executor(self._marked, "native", self._checkpoint, threads=1)
            except BackendUnavailable:
                self._executor = BatchExecutor(self._marked, self._checkpoint)
            runs = self.run(points)
        self._most_passes = np.inf
        return runs

    def _taking_new_arms(self, runs: Runs) -> list[int]:
        takes = (runs.broken_at[:, len(self.model.rules) :] > 0) & self._is_admitted(runs)[:, None]
        # A run that ends in a gap cannot be compared, so it does not count for the arms on its way.
        takes[takes[:, self._is_gap].any(axis=1)] &= self._is_gap
        new = np.flatnonzero(takes.any(axis=0) & ~self.has_point)
        self.has_point[new] = True
        # A run that gives values shows more than one that raises.
        merit = np.where(takes[:, new], np.where(runs.raised < 0, 2, 1)[:, None], 0)
        return list(dict.fromkeys(merit.argmax(axis=0).tolist()))

    def _narrowed(self, brackets: Floats, gauges: Floats, columns: Ints) -> tuple[Floats, Floats, Floats]:
        """One round for all the edges: their brackets and gauges, and the points on the way that take a new arm."""
        with np.errstate(all="ignore"):
            guesses = np.nan_to_num(gauges[:, :1] / (gauges[:, :1] - gauges[:, 1:]))
        even = np.tile(np.linspace(0, 1, _EDGE_PARTS + 1), (len(columns), 1))
        shares = np.sort(np.hstack([even, (guesses + _BESIDE_EDGE).clip(0, 1)]))[:, :, None]
        start, end = brackets[:, :1], brackets[:, 1:]
        between = 2 * (start / 2 + shares * (end / 2 - start / 2))  # halves cannot overflow
        between = np.where(shares == 0, start, np.where(shares == 1, end, between))
        points = self._snapped(between.reshape(-1, brackets.shape[2]))
        runs, edges = self.run(points), np.arange(len(columns))
        sides = runs.gauges.reshape(*shares.shape[:2], -1)[edges, :, columns]
        first_past = np.maximum((~(sides < 0)).argmax(axis=1), 1)
        around = edges[:, None], np.column_stack([first_past - 1, first_past])
        return points.reshape(between.shape)[around], sides[around], points[self._taking_new_arms(runs)]

    def _snapped(self, values: Floats) -> Floats:
        """The nearest points of the domain."""
        points: Floats = stored(values, FORMATS[self.model.precision]).clip(*self._cutter.whole)
        points += 0.0  # -0.0 and 0.0 are one input
        for column, spec in enumerate(self.model.inputs):
            if spec.kind != "real" or spec.precision:
                points[:, column] = list(map(Axis(spec, self.model.precision).snap, points[:, column].tolist()))
        return points


class _Marker:
    """Gives a model a rule for each arm, which a run breaks by taking it, and a gauge for each comparison.

    Rules serve the executor and the enclosure alike. A gauge holds the left side minus the right.
    """

    def __init__(self, model: ir.Model) -> None:
        self.arms: list[SourceArm] = []
        self.comparisons: list[ir.Operation] = []
        self._source = model
        self._build = Builder(model.precision, model.units)
        self._indices: dict[Hashable, int] = {}
        self._gauges: list[ir.Register] = []
        self._copies = 0
        self._build.block += self._marked(model.body)
        rules = (*model.rules, *(ir.Rule("the arm is not taken", arm.span) for arm in self.arms))
        self.model = self._build.finish(model, rules=rules, gauges=tuple(self._gauges))

    def _marked(self, block: ir.Block) -> ir.Block:
        marked: list[ir.Instruction] = []
        for each in block:
            match each:
                case ir.Branch(then=then, otherwise=otherwise):
                    then = ir.Arm(self._entered(each, "then", then.body), then.value)
                    otherwise = ir.Arm(self._entered(each, "otherwise", otherwise.body), otherwise.value)
                    marked.append(replace(each, then=then, otherwise=otherwise))
                case ir.Loop(body=body):
                    marked.append(replace(each, body=self._entered(each, "body", body)))
                case ir.Guard(error, condition) if self._source.errors[error].exception == NOT_LIFTED:
                    gap = self._source.errors[error]
                    marked += [self._rule(error, SourceArm(gap.span, gap.message), condition), each]
                case ir.Operation(_, operator) if operator in _COMPARISONS and each.span.line:
                    marked += [each, *self._gauged(each)]
                case _:
                    marked.append(each)
        return tuple(marked)

    def _entered(self, owner: ir.Branch | ir.Loop, side: str, body: ir.Block) -> ir.Block:
        never, key, marks = self._build.constant(False), (owner.span, owner.calls, side), []
        if (key in self._indices or not owner.span.line) and self._copies < _MOST_COPIES:
            self._copies += 1
            marks.append(self._rule(("copy", self._copies), SourceArm(owner.span, is_copy=True), never))
        if owner.span.line:
            marks.append(self._rule(key, SourceArm(owner.span), never))
        return (*marks, *self._marked(body))

    def _rule(self, key: Hashable, arm: SourceArm, is_avoided: ir.Register) -> ir.Require:
        if key not in self._indices:
            self._indices[key] = len(self.arms)
            self.arms.append(arm)
        return ir.Require(len(self._source.rules) + self._indices[key], is_avoided, NOWHERE)

    def _gauged(self, comparison: ir.Operation) -> list[ir.Instruction]:
        if len(self.comparisons) == _MOST_EDGES:
            return []
        self.comparisons.append(comparison)
        self._gauges.append(self._build.state(np.nan))
        with self._build.nested() as instructions:
            self._build.advance(self._gauges[-1], self._build("sub", *comparison.operands))
        return instructions


def with_pass_limit(model: ir.Model, most: int) -> ir.Model:
    build = Builder(model.precision, model.units)
    build.block += _limited(build, model.body, most)
    return build.finish(model)


def _limited(build: Builder, block: ir.Block, most: int) -> ir.Block:
    with build.nested() as written:
        for each in block:
            if isinstance(each, ir.Loop):
                count = build("min", each.count, build.constant(float(most)))
                each = replace(each, count=count, body=_limited(build, each.body, most))
            elif isinstance(each, ir.Branch):
                arms = (ir.Arm(_limited(build, arm.body, most), arm.value) for arm in (each.then, each.otherwise))
                then, otherwise = arms
                each = replace(each, then=then, otherwise=otherwise)
            build.block.append(each)
    return tuple(written)


def _is_rounded_correctly(comparison: ir.Operation, flow: Dataflow) -> bool:
    feeding = filter(None, map(flow.operation, flow.upstream(comparison.operands)))
    return not any(each.operator in (*LIBRARY, "fused") or each.any_order for each in feeding)


def _half_widths(brackets: Floats) -> Floats:
    return np.abs(brackets[:, 1] / 2 - brackets[:, 0] / 2)


def _spread_and_corners(space: Space, size: int) -> Floats:
    return space.points_at(_positions(len(space.axes), size))


@lru_cache(maxsize=8)
def _positions(inputs: int, size: int) -> Floats:
    """They are the same for all functions with as many inputs."""
    random = np.random.default_rng(0)
    corners = random.integers(0, 2, (4 * _CORNERS, inputs))
    positions = np.vstack([random.random((size, inputs)), np.zeros(inputs), np.ones(inputs), corners])
    positions.flags.writeable = False
    return positions


def _pool(model: ir.Model, size: int) -> Floats:
    """`size` spread points, then corners, then points that meet a narrow test such as `x == 0` or `a == b`."""
    space, count = Space(model.inputs, model.precision), len(model.inputs)
    points = _spread_and_corners(space, size)
    numbers = {float(each.value) for each in ir.walk(model.body) if isinstance(each, ir.Constant)}
    narrow = (
        [axis.snap(value) if column == index else other for column, other in enumerate(row)]
        for index, (axis, row) in enumerate(zip(space.axes, points[:count].tolist(), strict=False))
        for value in sorted({*numbers, *row})
        if space.lo[index] <= value <= space.hi[index]
    )
    rows = list(islice(narrow, _POOL))
    return np.vstack([points, np.reshape(rows, (len(rows), count))])

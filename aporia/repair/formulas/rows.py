"""The points at which the versions of a formula are compared, and the values of its free names there."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aporia.evidence.space import Space
from aporia.execute.arrays import stored
from aporia.execute.executor import Checkpoint, Flag, Floats
from aporia.execute.floats.batch import BatchExecutor
from aporia.ir.formats import FORMATS
from aporia.ir.model import Arm, Block, Branch, Constant, Guard, Instruction, Loop, Model, Register, Trace, Watch
from aporia.repair.formulas.layout import Layout
from aporia.repair.formulas.reading import Formula
from aporia.repair.search.sample import Rows
from aporia.source.spans import NOWHERE

# A range that reaches 0 is sampled by size over this many binades below its largest value.
_BINADES = 70
# Where `assume` leaves little, this many times as many points are drawn.
_OVERDRAW = 30
# Of a formula in a loop, passes are drawn from the first so many.
_PASSES = 128
_ROWS = 140


class Points(NamedTuple):
    """A kind of points: rows of inputs, and the weight that they have together."""

    inputs: Floats
    weight: float
    break_a_rule: bool = False
    has_exact_inputs: bool = False


def spread_points(model: Model, count: int, random: np.random.Generator, checkpoint: Checkpoint) -> list[Floats]:
    """Points that `assume` admits: some spread as the ranges say, and twice as many spread over the orders of size."""
    space, executor = Space(model.inputs, model.precision), BatchExecutor(model, checkpoint)
    kinds = []
    for by_size, wanted in ((False, count), (True, 2 * count)):
        for drawn in (wanted, wanted * (1 if model.loops else _OVERDRAW)):
            points = space.points_at(random.random((drawn, len(model.inputs))))
            for index, spec in enumerate(model.inputs if by_size else ()):
                if spec.kind == "real" and spec.lo < spec.hi:
                    points[:, index] = _by_size(spec.lo, spec.hi, drawn, random)
                if spec.precision:
                    points[:, index] = stored(points[:, index], FORMATS[spec.precision])
            admitted = points[executor.execute(points).flags & Flag.EXCLUDED == 0]
            if len(admitted) > wanted // 2:
                break
        kinds.append(admitted[:wanted])
    return kinds


def _by_size(lo: float, hi: float, count: int, random: np.random.Generator) -> Floats:
    signs = np.where(random.random(count) < 0.5, -1.0, 1.0) if lo < 0 < hi else np.full(count, 1.0 if hi > 0 else -1.0)
    top = np.log2(np.where(signs > 0, hi, -lo))
    bottom = np.minimum(top, 30) - _BINADES if lo <= 0 <= hi else np.log2(min(abs(lo), abs(hi)))
    values: Floats = np.clip(signs * np.exp2(bottom + random.random(count) * (top - bottom)), lo, hi)
    return values


def rows_at(
    formula: Formula, layout: Layout, kinds: Sequence[Points], random: np.random.Generator, checkpoint: Checkpoint
) -> Rows:
    """A row for each point that gets to the formula. Where it is computed many times, one of those is drawn."""
    model, names = layout.model, list(formula.instances[0].free)
    watches: dict[Register, list[Watch]] = {}
    traces = 0
    for register, free in formula.instances:
        watched = [
            free[each] if not isinstance(layout.definitions.get(free[each]), Constant) else register for each in names
        ]
        watches[register] = [Watch(traces + place, each, NOWHERE) for place, each in enumerate(watched)]
        traces += len(names)
    watching = replace(
        model, body=_watching(model.body, watches), traces=(Trace("", "", NOWHERE),) * traces, relations=(), errors=()
    )
    # A witness may fail in only one of many passes or elements, so each of a few points gets several rows.
    repeats = [min(max(_ROWS // (len(each.inputs) + 1), 1), _PASSES if model.loops else len(watches)) for each in kinds]
    kind_of = np.repeat(np.arange(len(kinds)), [len(each.inputs) for each in kinds])
    runs = BatchExecutor(watching, checkpoint).execute(
        np.concatenate([each.inputs for each in kinds]), _PASSES if model.loops else 1
    )
    points = np.repeat(np.arange(len(kind_of)), np.take(repeats, kind_of))
    lengths = np.minimum(runs.trace_lengths[points, :: len(names)], runs.traces.shape[2])
    instances = np.where(lengths > 0, random.random(lengths.shape), 0).argmax(axis=1)
    lengths = lengths[np.arange(len(points)), instances]
    passes = (random.random(len(points)) * lengths).astype(int)
    is_kept = (lengths > 0) & (runs.flags[points] & Flag.EXCLUDED == 0)
    points, instances, passes = points[is_kept], instances[is_kept], passes[is_kept]
    columns = {}
    for place, own in enumerate(names):
        columns[own] = runs.traces[points, instances * len(names) + place, passes]
        for index, instance in enumerate(formula.instances):
            if isinstance(constant := layout.definitions.get(instance.free[own]), Constant):
                columns[own][instances == index] = constant.value
    kind_of = kind_of[points]
    shares = np.array([each.weight for each in kinds]) / np.maximum(np.bincount(kind_of, minlength=len(kinds)), 16)
    marks = np.array([(each.break_a_rule, each.has_exact_inputs, False) for each in kinds])
    return Rows(columns, shares[kind_of], *marks[kind_of].T)


def _watching(block: Block, watches: dict[Register, list[Watch]]) -> Block:
    """With these watches in place of its own, and no guards: a run that would raise must get to the formula's end."""
    result: list[Instruction] = []
    for each in block:
        if isinstance(each, Branch):
            then, otherwise = (Arm(_watching(arm.body, watches), arm.value) for arm in (each.then, each.otherwise))
            result.append(replace(each, then=then, otherwise=otherwise))
        elif isinstance(each, Loop):
            result.append(replace(each, body=_watching(each.body, watches)))
        elif not isinstance(each, Guard | Watch):
            result.append(each)
        result += watches.get(getattr(each, "target", -1), ())
    return tuple(result)

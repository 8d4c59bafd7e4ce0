"""Puts every channel's question to a batch of runs. The judges of a model are shared by all who observe it."""

from collections.abc import Collection
from functools import cached_property
from itertools import pairwise

import numpy as np

from aporia.evidence.accuracy import AccuracyJudge, median_size
from aporia.evidence.anomaly.measured import Meter
from aporia.evidence.causes import Causes
from aporia.evidence.instrument import Instrumented
from aporia.evidence.ledger import Instruments, Ledger
from aporia.evidence.margins import MARGINS_PER_KIND, Margin, MarginKind
from aporia.evidence.observations import ColumnCounts, Judged
from aporia.evidence.pilot import PilotSample, take_pilot
from aporia.evidence.policy import POLICIES
from aporia.evidence.relations import Move, RelationJudge
from aporia.evidence.space import TINY, Space
from aporia.execute.arrays import filled, without_nan
from aporia.execute.executor import Bools, Flag, Floats, Ints, Runs
from aporia.execute.terms import TermGraph
from aporia.ir.dataflow import Dataflow
from aporia.ir.decisions import coarsest_precision
from aporia.ir.formats import FORMATS
from aporia.ir.model import Model

# A point that already fails is put to the exact reference only until a result has this many inaccurate witnesses.
ENOUGH_WITNESSES = 16
# A plain number, as NumPy takes far longer over a member of an enum.
_CUT_SHORT = (Flag.EXCLUDED | Flag.RAISED | Flag.STEP_LIMIT).value


class Judges:
    def __init__(self, model: Model, instrumented: Instrumented, muted: Collection[str] = ()) -> None:
        self.model, self._instrumented = model, instrumented
        self.unit, self.policy = FORMATS[model.precision].unit, POLICIES[coarsest_precision(model)]
        self.space = Space(model.inputs, model.precision)
        self.flow = Dataflow(model)
        self.causes = Causes(model, self.flow)
        self.accuracy = AccuracyJudge(model, self.flow, self.policy)
        self.relations = RelationJudge(instrumented, self.space, self.policy)
        self.meter = Meter(model, self.space, self.policy, muted)
        self.sizes = np.zeros(len(model.results))  # each result's median size, once the first points have run
        self.noise = np.zeros(len(model.results))  # its largest rounding estimate there, as a share of its size
        self._has_sizes = self._has_pilot = False
        self._muted = [column for column, cause in enumerate(self.causes.all) if cause.channel in muted]
        self._stated = np.array(self.causes.of_rules + self.causes.of_relations, np.int64)
        self._until_loops = [loop.index for loop in model.loops if loop.until is not None]
        # Those that a `check accurate` names are followed, and others from all over the list.
        spread = np.linspace(0, len(model.results) - 1, min(len(model.results), MARGINS_PER_KIND)).astype(int)
        named = np.flatnonzero(self.accuracy.declared)[:MARGINS_PER_KIND]
        self._gauged_results = np.array(sorted({*named.tolist(), *spread.tolist()}), np.intp)
        self.margins = [*instrumented.margins, *self._derived_margins()]
        self.shape = ColumnCounts(
            *map(len, (model.results, model.rules, model.relations, self.margins, self.causes.all))
        )
        self.causes_behind = [self._causes_behind(margin) for margin in self.margins]

    @cached_property
    def graph(self) -> TermGraph:
        return TermGraph(self.model)

    def cause_results(self, column: int) -> list[int]:
        """The results that a cause is about, and those that they feed."""
        results = [result.register for result in self.model.results]
        fed = self.flow.downstream(self.flow.upstream(self.causes.all[column].registers).intersection(results))
        return [index for index, result in enumerate(results) if result in fed]

    def cause_inputs(self, column: int) -> tuple[int, ...]:
        """The inputs that can bear on a cause; where that is not plain, all."""
        cause = self.causes.all[column]
        if cause.registers and cause.kind != "relation":
            return self.flow.inputs_of(*cause.registers, *self.flow.gates)
        return tuple(range(len(self.model.inputs)))

    def judge(self, points: Floats, moves: list[Move], ledger: Ledger, witness_counts: Ints) -> tuple[Judged, Floats]:
        """The judgements, and for each rule and relation its slack and its two sides, as `Closest.take` wants them."""
        runs = ledger.execute("sample", points)
        batch = self._judge_physical(points, runs)
        if not self._has_sizes:
            self._fit_sizes(PilotSample.of(self._instrumented, points, runs), ledger.instruments)
        sides = filled((3, len(points), self.shape.rules + self.shape.relations), np.nan)
        sides[:, :, : self.shape.rules] = self._instrumented.rule_gauges(runs.gauges)[:3]
        if self.model.relations:
            self._judge_relations(batch, runs, moves, ledger, sides[:, :, self.shape.rules :])
        if ledger.instruments.reference:
            is_close_call = runs.gauges[:, self._instrumented.close_call] == 1
            self._judge_accuracy(batch, is_close_call, ledger, witness_counts)
            for place, relation in enumerate(self.model.relations, self.shape.rules):
                if relation.kind == "accurate":
                    sides[:, :, place] = self.accuracy.sides(batch, relation.subject, self.sizes)
        if self._muted:
            batch.failed[:, self._muted] = False
        if len(self._stated):
            sides[0] = self._slacks(batch, sides[0])
        return batch, sides

    def _slacks(self, batch: Judged, measured: Floats) -> Floats:
        """[point, rule or relation]: negative where it failed, and infinite where it was not tested."""
        held, failed = batch.held.take(self._stated, axis=1), batch.failed.take(self._stated, axis=1)
        if self.model.relations:
            # A relation that is over its limit by rounding alone is excused there, and so did not come near.
            is_relation = np.arange(len(self._stated)) >= self.shape.rules
            measured = np.where(is_relation & held & (measured < 0), np.nan, measured)
        # Rounding may give a slack the wrong sign, and a breach by NaN has none.
        where_held = np.where(held & (measured == measured), np.maximum(measured, 0), np.inf)
        return np.where(failed, np.fmin(measured, -TINY), where_held) if np.count_nonzero(failed) else where_held

    def _judge_physical(self, points: Floats, runs: Runs) -> Judged:
        columns, flags = self.causes.columns, runs.flags
        estimates = self.unit * np.abs(runs.gauges[:, self._instrumented.estimates])
        batch = Judged.blank(points, runs.results, runs.steps, estimates, self.shape)
        batch.errors = {row: error for row, error in enumerate(runs.errors) if error}
        failed, margins, gauged = batch.failed, batch.margins, len(self._instrumented.margins)
        is_reached, is_excused = self._instrumented.rule_gauges(runs.gauges)[3:] == 1
        present = int(np.bitwise_or.reduce(flags))
        if present & Flag.NON_FINITE.value:
            is_non_finite = flags & Flag.NON_FINITE.value != 0
            failed[:, columns["non-finite"]] = ~np.isfinite(runs.results) & is_non_finite[:, None]
        if present & _CUT_SHORT:
            has_ended = (flags & _CUT_SHORT == 0)[:, None]
            is_reached &= has_ended
            is_excused &= has_ended
            raising = np.flatnonzero(flags & Flag.RAISED.value)
            failed[:, columns["raised"]][raising, runs.raised[raising]] = True
            failed[:, columns["step-limit"]] = (flags & Flag.STEP_LIMIT.value != 0)[:, None]
        if present:
            failed[:, columns["rule"]] = (runs.broken_at > 0) & ~is_excused
            failed[:, columns["loop"]] = runs.unconverged
        if present & Flag.EXCLUDED.value:
            batch.excluded = flags & Flag.EXCLUDED.value != 0
            failed[batch.excluded] = False
        batch.held[:, columns["rule"]] = (runs.broken_at == 0) & is_reached
        margins[:, :gauged] = runs.gauges[:, :gauged]
        if self._until_loops:
            margins[:, self._passes_columns] = -runs.passes[:, self._until_loops]
        margins[:, self._size_columns] = 1 / np.abs(runs.results.take(self._gauged_results, axis=1))
        return batch

    def take_sizes(self, other: "Judges") -> None:
        """So that a few points of a like model are judged as a campaign judged its own."""
        self.sizes, self._has_sizes = other.sizes, True
        self.accuracy.has_tail = other.accuracy.has_tail

    def _fit_sizes(self, first: PilotSample, tools: Instruments) -> None:
        """Sizes then stay put, so that verdicts do too. For outside code, the first batch is the pilot."""
        pilot = first
        if not (self.model.outputs or self._has_pilot):
            self._has_pilot = True
            pilot = take_pilot(self._instrumented, self.space, tools.executor)
            pilot = pilot if len(pilot.points) else first
        usable, moduli = np.isfinite(pilot.results), self.accuracy.moduli(pilot.results)
        for result in np.flatnonzero(usable.any(axis=0)):
            self.sizes[result] = median_size(moduli[usable[:, result], result])
        if usable.any():
            shares = pilot.estimates / np.maximum(moduli, np.maximum(self.sizes, TINY))
            self.noise = np.fmax.reduce(shares, axis=0, initial=0.0)
            self.accuracy.settle_residuals(np.where(usable, pilot.results, np.nan), pilot.estimates)
            self.accuracy.find_tails(pilot, tools)
        self._has_sizes = len(pilot.points) > 0

    def _judge_relations(self, batch: Judged, runs: Runs, moves: list[Move], ledger: Ledger, sides: Floats) -> None:
        if len(moves) < len(self.relations.moves(jumps=False)):
            batch.unjudged[:] = True
        drifts = runs.gauges[:, self._instrumented.drifts]
        for index, verdict in self.relations.judge(batch, drifts, moves, self.sizes, ledger).items():
            column = self.causes.column("relation", index)
            batch.failed[:, column] = verdict.broken
            batch.held[:, column] = verdict.tested & ~verdict.broken & ~verdict.unjudged
            batch.margins[:, self._relation_columns.start + index] = verdict.margin
            batch.unjudged |= verdict.unjudged
            batch.partners[:, index], sides[:, :, index] = verdict.partner, verdict.sides

    def _judge_accuracy(self, batch: Judged, is_close_call: Bools, ledger: Ledger, witness_counts: Ints) -> None:
        limits = self.accuracy.limit(batch.results, self.sizes)
        headroom = np.log(limits / batch.estimates)
        headroom = np.where(self.accuracy.judged, np.minimum(np.maximum(headroom, -700), 700), np.nan)
        batch.margins[:, self._rounding_columns] = headroom.take(self._gauged_results, axis=1)

        columns, admitted = self.causes.columns["inaccurate"], ~batch.excluded[:, None]
        # Only an exact run can tell what a close call did.
        estimates = batch.estimates
        if np.count_nonzero(is_close_call):
            estimates = np.where(is_close_call[:, None], np.maximum(estimates, limits), estimates)
        doubtful = self.accuracy.doubtful(batch.results, estimates, limits) & admitted
        batch.held[:, columns] = np.isfinite(batch.results) & admitted & ~doubtful
        if not np.count_nonzero(doubtful):
            return
        is_failing = batch.failed.sum(axis=1) > 0
        doubtful[is_failing] &= witness_counts[columns] < ENOUGH_WITNESSES
        # The most doubtful go first, and last a few of those that fail already.
        rows = np.flatnonzero(doubtful.any(axis=1))
        least = np.where(doubtful[rows], without_nan(headroom[rows]), np.inf).min(axis=1, initial=np.inf)
        rows = rows[np.lexsort((least, is_failing[rows]))]
        if len(rows := rows[: int((~is_failing[rows]).sum()) + ENOUGH_WITNESSES // 4]):
            verdicts = self.accuracy.judge(batch, estimates, rows, self.sizes, ledger)
            batch.failed[rows, columns], batch.exact[rows] = verdicts.inaccurate, verdicts.exact
            batch.unjudged[rows] |= verdicts.unjudged
            batch.provisional[rows, columns] = verdicts.provisional
            batch.held[rows, columns] |= doubtful[rows] & ~verdicts.inaccurate & ~verdicts.unjudged[:, None]

    def _causes_behind(self, margin: Margin) -> list[int]:
        """The causes that a margin leads to. Failures of other kinds on the way are no reason to stop following it."""
        if margin.cause is not None:
            return [margin.cause]
        is_physical, causes = margin.kind in (MarginKind.DOMAIN, MarginKind.POLE), enumerate(self.causes.all)
        return [column for column, cause in causes if not is_physical or cause.may_follow_hazard]

    def _derived_margins(self) -> list[Margin]:
        """The margins that come from judging a run rather than from its gauges."""
        gauged = self._gauged_results.tolist()
        model, column, everything = self.model, self.causes.column, tuple(range(len(self.model.inputs)))
        results = [(each.span, self.flow.inputs_of(each.register)) for each in map(model.results.__getitem__, gauged)]
        relations, loops = enumerate(model.relations), [model.loops[index] for index in self._until_loops]
        groups = (
            [Margin(MarginKind.RELATION, each.span, everything, column("relation", at)) for at, each in relations],
            [
                Margin(MarginKind.ROUNDING, *each, column("inaccurate", at))
                for at, each in zip(gauged, results, strict=True)
            ],
            [Margin(MarginKind.PASSES, loop.span, everything, column("loop", loop.index)) for loop in loops],
            [Margin(MarginKind.SIZE, *each) for each in results],
        )
        ends = np.cumsum([len(self._instrumented.margins), *map(len, groups)]).tolist()
        self._relation_columns, self._rounding_columns, self._passes_columns, self._size_columns = (
            slice(start, end) for start, end in pairwise(ends)
        )
        return [margin for group in groups for margin in group]

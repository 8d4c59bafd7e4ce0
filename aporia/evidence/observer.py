"""Runs points and puts every channel's question to them."""

import copy
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

from aporia.evidence.accuracy import AccuracyJudge, median_size
from aporia.evidence.anomaly.fusion import Signal
from aporia.evidence.anomaly.measured import Meter
from aporia.evidence.causes import Causes
from aporia.evidence.instrument import MARGINS_PER_KIND, Instrumented
from aporia.evidence.ledger import Ledger
from aporia.evidence.margins import Margin, MarginKind
from aporia.evidence.observations import Judged, Observations, Point, Status
from aporia.evidence.policy import policy_for
from aporia.evidence.relations import Move, RelationJudge
from aporia.evidence.space import Space
from aporia.execute.executor import Bools, Flag, Floats, Ints, Runs
from aporia.ir.dataflow import Dataflow
from aporia.ir.formats import FORMATS
from aporia.ir.model import Model

# A point that already fails is put to the exact reference only until a result has this many inaccurate witnesses.
ENOUGH_WITNESSES = 16


class Observer:
    def __init__(self, model: Model, instrumented: Instrumented, ledger: Ledger, muted: Collection[str] = ()) -> None:
        self.model = model
        self.ledger = ledger
        self.policy = policy_for(model.precision)
        self.space = Space(model.inputs, model.precision)
        self.flow = flow = Dataflow(model)
        self.causes = Causes(model, flow)
        self.accuracy = AccuracyJudge(model, flow, self.policy)
        self.relations = RelationJudge(instrumented, self.space, self.policy)
        self.meter = Meter(model, self.space, self.policy, muted)
        self.sizes = np.zeros(len(model.results))  # each result's median size, once the first points have run
        self.anomalous: set[int] = set()  # the results for which every point is measured
        self.measurements: dict[int, list[Signal]] = {}  # by observation id
        self.errors: dict[int, str] = {}  # what outside code raised, by observation id
        self._clear_tallies()
        self._instrumented = instrumented
        self._has_sizes = False
        self._heard = np.array([cause.channel not in muted for cause in self.causes.all])
        self._until_loops = [loop.index for loop in model.loops if loop.until is not None]
        self._gauged_results = list(range(min(len(model.results), MARGINS_PER_KIND)))
        self.margins = [*instrumented.margins, *self._derived_margins(flow)]
        self.observations = self._no_observations()
        self.cause_inputs = [self._inputs_of(column) for column in range(len(self.causes.all))]

    def cause_results(self, cause: int) -> list[int]:
        """The results that a cause is about, and those that they feed."""
        own = self.flow.upstream(self.causes.all[cause].registers)
        results = [result.register for result in self.model.results]
        about = own.intersection(results)
        return [index for index, result in enumerate(results) if about & self.flow.upstream([result])]

    def _inputs_of(self, column: int) -> tuple[int, ...]:
        """The inputs that can bear on a cause; where that is not plain, all."""
        registers = self.causes.all[column].registers
        is_plain = registers and self.causes.all[column].kind != "relation" and len(self.causes.all) < 200
        return (
            self.flow.inputs_of(*registers, *self.flow.assumptions)
            if is_plain
            else tuple(range(len(self.model.inputs)))
        )

    def fork(self, ledger: Ledger) -> "Observer":
        """An observer that judges as this one now does, with its own ledger and no observations."""
        fork = copy.copy(self)
        fork.ledger, fork.observations = ledger, self._no_observations()
        fork.measurements, fork.errors = {}, {}
        fork._clear_tallies()
        fork.relations = copy.copy(self.relations)
        fork.relations.leads = []
        return fork

    def cost_per_point(self) -> int:
        """What a point is sure to cost."""
        return 1 + len(self._moves(jumps=False))

    def observe(self, points: Sequence[Point], jumps: bool = False) -> list[int]:
        """The observation id of each point, running those that are new; -1 once the budget has run out.

        With `jumps`, the points are also tested for `check continuous`.
        """
        known, moves = self.observations.ids, self._moves(jumps)
        fresh = [point for point in dict.fromkeys(points) if jumps or point not in known]
        if fresh := fresh[: self.ledger.remaining // (1 + len(moves))]:
            with np.errstate(all="ignore"):
                self._judge(fresh, moves)
        return [known.get(point, -1) for point in points]

    def strengths(self, observation: int, result: int) -> dict[str, float]:
        """What each measured channel says about one result of an observation."""
        signals = [signal for signal in self.measurements.get(observation, ()) if signal.claim[1] == result]
        return self.meter.evidence_model.strengths(signals)

    def measure(self, ids: Sequence[int], results: Collection[int]) -> list[int]:
        """Take the slopes of those observations where rounding is loud for one of the results; return them."""
        table, meter, ids = self.observations.table, self.meter, list(ids)
        with np.errstate(all="ignore"):
            steps = float(table.steps[ids].mean())
            signals = meter.rounding(table.points[ids], table.results[ids], self.sizes, steps, self.ledger)
            self.measurements.update(zip(ids, signals, strict=True))
            loud = [
                observation
                for observation in ids
                if any(self._is_loud(self.strengths(observation, result)) for result in results)
            ]
            slopes = meter.slopes(table.points[loud], table.results[loud], self.sizes, self.ledger)
        for observation, more in zip(loud, slopes, strict=True):
            self.measurements[observation] += more
            if not more:
                self.observations.doubt(observation)
        return loud

    def accuse_anomalies(self, ids: Sequence[int], results: Collection[int]) -> list[int]:
        """Record as failures those measured observations on which the channels agree; return them."""
        accused = []
        for observation in ids:
            for result in results:
                if self.meter.evidence_model.is_anomaly(self.strengths(observation, result)):
                    self.observations.accuse(observation, self.causes.column("anomaly", result))
                    self.anomalous.add(result)
                    accused.append(observation)
        return list(dict.fromkeys(accused))

    def _clear_tallies(self) -> None:
        """In how many runs each rule, relation and result's accuracy held."""
        self.rule_runs = np.zeros(len(self.model.rules), np.int64)
        self.relation_runs = np.zeros(len(self.model.relations), np.int64)
        self.accuracy_runs = np.zeros(len(self.model.results), np.int64)

    def _is_loud(self, strengths: dict[str, float]) -> bool:
        return max(strengths.values(), default=0.0) >= self.policy.loud_strength

    def _moves(self, jumps: bool) -> list[Move]:
        moves = self.relations.moves(jumps)
        return moves if len(moves) < self.ledger.budget else []

    def _judge(self, points: list[Point], moves: list[Move]) -> None:
        rows = np.array(points, float).reshape(len(points), len(self.model.inputs))
        runs = self.ledger.execute("sample", rows)
        batch = self._judge_physical(rows, runs)
        if not self._has_sizes:
            self._fit_sizes(batch)
        if self.model.relations:
            self._judge_relations(batch, runs, moves)
        self._judge_accuracy(batch)
        batch.failed &= self._heard

        first = len(self.observations)
        self.observations.append(points, batch)
        self.errors.update({first + row: error for row, error in enumerate(runs.errors) if error})
        quiet = [
            index for index in range(first, first + len(points)) if self.observations.status[index] != Status.FAILED
        ]
        if self.anomalous and quiet:
            results = sorted(self.anomalous)
            self.accuse_anomalies(self.measure(quiet, results), results)

    def _judge_physical(self, points: Floats, runs: Runs) -> Judged:
        count, columns, flags = len(points), self.causes.columns, runs.flags
        excluded = flags & Flag.EXCLUDED != 0
        failed = np.zeros((count, len(self.causes.all)), bool)
        if flags.any():
            failed[:, columns["raised"]] = (flags & Flag.RAISED != 0)[:, None]
            failed[:, columns["step-limit"]] = (flags & Flag.STEP_LIMIT != 0)[:, None]
            failed[:, columns["non-finite"]] = ~np.isfinite(runs.results) & (flags & Flag.NON_FINITE != 0)[:, None]
            failed[:, columns["rule"]] = runs.broken_at > 0
            failed[:, columns["loop"]] = runs.unconverged
            failed[excluded] = False
        self.rule_runs += (runs.broken_at[flags & (Flag.EXCLUDED | Flag.RAISED | Flag.STEP_LIMIT) == 0] == 0).sum(
            axis=0
        )
        gauged = len(self._instrumented.margins)
        margins = np.full((count, len(self.margins)), np.nan)
        margins[:, :gauged] = runs.gauges[:, :gauged]
        margins[:, self._passes_columns] = -runs.passes[:, self._until_loops]
        margins[:, self._size_columns] = 1 / np.abs(runs.results[:, self._gauged_results])
        unit = FORMATS[self.model.precision].unit
        estimates = unit * np.abs(runs.gauges[:, self._instrumented.estimates])
        return Judged(points, runs.results, estimates, runs.steps, margins, failed, excluded, np.zeros(count, bool))

    def _fit_sizes(self, batch: Judged) -> None:
        """The first points are spread evenly over the domain. Sizes then stay put, so that verdicts do too."""
        usable = np.isfinite(batch.results) & ~batch.excluded[:, None]
        for result in np.flatnonzero(usable.any(axis=0)):
            self.sizes[result] = median_size(batch.results[usable[:, result], result])
        self._has_sizes = not batch.excluded.all()

    def _judge_relations(self, batch: Judged, runs: Runs, moves: list[Move]) -> None:
        if len(moves) < len(self.relations.moves(jumps=False)):
            batch.unjudged[:] = True
        drifts = runs.gauges[:, self._instrumented.drifts]
        for index, verdict in self.relations.judge(batch, drifts, moves, self.sizes, self.ledger).items():
            batch.failed[:, self.causes.column("relation", index)] = verdict.broken
            batch.margins[:, self._relation_columns.start + index] = verdict.margin
            batch.unjudged |= verdict.unjudged
            self.relation_runs[index] += int(verdict.tested - (verdict.broken | verdict.unjudged).sum())

    def _judge_accuracy(self, batch: Judged) -> None:
        if self.ledger.instruments.reference is None:
            return
        headroom = np.log(self.accuracy.limit(batch.results, self.sizes) / batch.estimates)
        headroom = np.where(self.accuracy.judged, np.clip(headroom, -700, 700), np.nan)
        batch.margins[:, self._rounding_columns] = headroom[:, self._gauged_results]

        columns = self.causes.columns["inaccurate"]
        doubtful = self.accuracy.doubtful(batch.results, batch.estimates, self.sizes) & ~batch.excluded[:, None]
        self.accuracy_runs += (np.isfinite(batch.results) & ~doubtful)[~batch.excluded].sum(axis=0)
        if not doubtful.any():
            return
        already_failing = batch.failed.sum(axis=1) > 0
        doubtful[already_failing] &= self.observations.witness_counts[columns] < ENOUGH_WITNESSES
        if len(rows := self._most_doubtful_first(doubtful, headroom, already_failing)):
            verdicts = self.accuracy.judge(batch, rows, self.sizes, self.ledger)
            batch.failed[rows, columns] = verdicts.inaccurate
            batch.unjudged[rows] |= verdicts.unjudged
            self.accuracy_runs += (doubtful[rows] & ~verdicts.inaccurate)[~verdicts.unjudged].sum(axis=0)

    def _most_doubtful_first(self, doubtful: Bools, headroom: Floats, already_failing: Bools) -> Ints:
        rows = np.flatnonzero(doubtful.any(axis=1))
        least = np.where(doubtful[rows], np.nan_to_num(headroom[rows], nan=0.0), np.inf).min(axis=1, initial=np.inf)
        rows = rows[np.lexsort((least, already_failing[rows]))]
        spare = int((~already_failing[rows]).sum()) + ENOUGH_WITNESSES // 4
        return rows[:spare]

    def _derived_margins(self, flow: Dataflow) -> list[Margin]:
        """The margins that come from judging a run rather than from its gauges."""
        model, causes = self.model, self.causes
        results = [(index, model.results[index]) for index in self._gauged_results]
        feeding = [flow.inputs_of(result.register) for _, result in results]
        everything = tuple(range(len(model.inputs)))
        loops = [loop for loop in model.loops if loop.until is not None]
        groups = (
            [
                Margin(MarginKind.RELATION, relation.span, everything, causes.column("relation", index))
                for index, relation in enumerate(model.relations)
            ],
            [
                Margin(MarginKind.ROUNDING, result.span, feeding[index], causes.column("inaccurate", index))
                for index, result in results
            ],
            [Margin(MarginKind.PASSES, loop.span, everything, causes.column("loop", loop.index)) for loop in loops],
            [Margin(MarginKind.SIZE, result.span, feeding[index]) for index, result in results],
        )
        ends = np.cumsum([len(self._instrumented.margins), *map(len, groups)]).tolist()
        self._relation_columns, self._rounding_columns, self._passes_columns, self._size_columns = (
            slice(start, end) for start, end in pairwise(ends)
        )
        return [margin for group in groups for margin in group]

    def _no_observations(self) -> Observations:
        return Observations(len(self.model.inputs), len(self.model.results), len(self.margins), len(self.causes.all))

"""Many points at once, one NumPy call for each operation."""

from collections.abc import Callable, Sequence

import numpy as np

from aporia.execute.arrays import filled
from aporia.execute.executor import Bools, Checkpoint, Floats, Ints, Runs, keep_going
from aporia.execute.floats.lanes import Lanes, lane_table, pass_counts
from aporia.execute.floats.numbers import followed_by
from aporia.execute.plan import Plan
from aporia.execute.tally import Tally, checked_points, returned_registers
from aporia.execute.walk.domain import Action, LaneDomain
from aporia.execute.walk.state import WalkState
from aporia.execute.walk.walker import Lifetimes, Walker
from aporia.ir.limits import STEP_LIMIT
from aporia.ir.model import Assume, Loop, Model, Operation, Require, Watch

# More lanes than this gain nothing: their registers leave the cache, and take fresh pages from the system.
_MOST_LANES = 2048
# A model with fewer registers than this is spared the work of dropping their values: they take 16 MB at most.
_FEW_REGISTERS = 500
# Caps a batch's memory: lanes times the values that are alive together.
_MOST_BYTES = 50_000_000


class BatchExecutor:
    name = "batch"

    def __init__(self, model: Model, checkpoint: Checkpoint = keep_going) -> None:
        self._plan = Plan(model)
        self._checkpoint = checkpoint
        self._domain = _FloatDomain(self._plan)
        self._returned = returned_registers(self._plan)
        lifetimes = Lifetimes(self._returned) if model.register_count > _FEW_REGISTERS else None
        self._walker = Walker(self._plan, self._domain, checkpoint, lifetimes=lifetimes)
        held = len(self._plan.numbers) + lifetimes.most_alive if lifetimes else model.register_count
        self._lanes = min(1 + _MOST_BYTES // (8 * max(held, 1)), _MOST_LANES)

    def execute(self, points: Floats, trace_length: int = 0) -> Runs:
        points = checked_points(self._plan, points)
        tally = Tally(self._plan, len(points), trace_length)
        with np.errstate(all="ignore"):
            for start in range(0, len(points), self._lanes):
                self._checkpoint()
                self._run(points, tally, slice(start, start + self._lanes))
        return tally.runs()

    def _run(self, points: Floats, tally: Tally, rows: slice) -> None:
        walker, domain = self._walker, self._domain
        domain.begin(tally, rows)
        walker.run(list(points[rows].T.astype(self._plan.float_type, order="C")), len(domain.broken_at))
        if self._returned:
            tally.values[rows] = np.array([walker.registers[register] for register in self._returned]).T
        tally.excluded[rows], tally.halted[rows], tally.steps[rows] = walker.excluded, walker.halted, walker.steps
        tally.raised[rows] = walker.raised
        if self._plan.loops:
            tally.unconverged[rows], tally.passes[rows] = walker.unconverged, walker.passes
        for trace, visits in enumerate(domain.watched):
            tally.trace_lengths[rows, trace] = visits.of(walker.lanes)


class _Visits:
    """How often each lane has come to a rule or a watch. A visit by all lanes costs one addition."""

    def __init__(self, lanes: int) -> None:
        self.by_all = 0
        self._by_some = np.zeros(lanes, np.int64)

    def add(self, walker: WalkState) -> None:
        if walker.present is not None:
            self._by_some[walker.lanes] += walker.present
        elif len(walker.lanes) < len(self._by_some):
            self._by_some[walker.lanes] += 1
        else:
            self.by_all += 1

    def of(self, lanes: Ints) -> Ints:
        return self._by_some[lanes] + self.by_all


class _FloatDomain(LaneDomain[Lanes]):
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._table = lane_table(plan.float_type)
        self._numbers = np.array(list(plan.numbers.values()), plan.float_type)[:, None]

    def constants(self, lanes: int) -> Sequence[Lanes]:
        truths = [filled(lanes, truth, np.bool_) for truth in self._plan.truths.values()]
        return [*self._numbers.repeat(lanes, axis=1), *truths]

    def operation(self, operation: Operation) -> Callable[..., Lanes]:
        plan = self._plan
        compute = (lambda x, _: x * x) if plan.is_square(operation) else self._table[operation.operator]
        return followed_by(compute, self._table[plan.model.precision]) if plan.needs_rounding(operation) else compute

    def begin(self, tally: Tally, rows: slice) -> None:
        self.broken_at, self.traces = tally.broken_at[rows], tally.traces[rows]
        self.tests = [_Visits(len(self.broken_at)) for _ in self._plan.model.rules]
        self.watched = [_Visits(len(self.broken_at)) for _ in self._plan.model.traces]

    def statement(self, statement: Require | Assume | Watch, loop: Loop | None, walker: WalkState) -> Action:
        registers = walker.registers
        match statement:
            case Require(rule, condition):

                def perform() -> None:
                    holds = registers[condition]
                    self.tests[rule].add(walker)
                    if np.count_nonzero(holds) < len(holds):
                        broken_at, lanes = self.broken_at[:, rule], walker.lanes
                        fresh = lanes[walker.here(~(holds | walker.halted[lanes]) & (broken_at[lanes] == 0))]
                        broken_at[fresh] = self.tests[rule].of(fresh)

            case Assume(condition):

                def perform() -> None:
                    walker.excluded |= ~(registers[condition] | walker.halted)

            case Watch(trace, source):

                def perform() -> None:
                    visits, length = self.watched[trace], self.traces.shape[2]
                    if visits.by_all < length:
                        positions = visits.of(walker.lanes)
                        kept = walker.here(positions < length)
                        self.traces[walker.lanes[kept], trace, positions[kept]] = registers[source][kept]
                    visits.add(walker)

        return perform

    def verdict(self, truth: Lanes) -> bool | None:
        holding = np.count_nonzero(truth)
        return False if not holding else True if holding == len(truth) else None

    def outcomes(self, truth: Lanes) -> tuple[Bools, Bools]:
        return truth, ~truth

    def counts(self, count: Lanes) -> tuple[Ints, Ints]:
        counts = pass_counts(count, STEP_LIMIT + 1)
        return counts, counts

    def merge(self, truth: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
        return then if then is otherwise else np.where(truth, then, otherwise)

    def take(self, values: Sequence[Lanes], positions: Ints) -> list[Lanes]:
        return [value[positions] for value in values]

    def gather(self, parts: Sequence[Lanes], positions: Ints, lanes: int) -> Lanes:
        value = np.empty(lanes, parts[0].dtype)
        value[positions] = np.concatenate(parts)
        return value

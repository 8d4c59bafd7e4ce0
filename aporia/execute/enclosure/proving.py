"""The domain of boxes, with all that makes it tighter: orders, identities, mean-value forms and loop acceleration."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from aporia.execute.enclosure import reals
from aporia.execute.enclosure.acceleration import Acceleration, TrialPass, accelerate, errors_after
from aporia.execute.enclosure.boxes import BoxDomain
from aporia.execute.enclosure.flips import Decision
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.narrowing import intersect
from aporia.execute.enclosure.order import with_order
from aporia.execute.enclosure.propagation import ErrorBound
from aporia.execute.enclosure.rehearsal import Rehearsal
from aporia.execute.enclosure.roundoff import RoundOff
from aporia.execute.enclosure.taylor import ORDERS, TaylorForms, varying_inputs
from aporia.execute.enclosure.tightening import Tightener
from aporia.execute.executor import Bools, Checkpoint, Floats, Ints
from aporia.execute.plan import Plan, read, written
from aporia.execute.walk.domain import Entry, FinishedPass
from aporia.execute.walk.state import WalkState
from aporia.ir.dataflow import Dataflow
from aporia.ir.decisions import Decisions
from aporia.ir.facts import EVERYTHING, UnitRule
from aporia.ir.model import Branch, Copy, Loop, Operation, Register, walk
from aporia.ir.operators import OPERATORS

# What is remembered by identity is dropped past this many, which only loops come to.
_MOST_IDENTITIES = 200_000
# Acceleration multiplies matrices of this order at most.
_MOST_STATES = 64
# A trial pass and its powers cost as much as following so many instructions, and so many more for each of its own.
_TRIAL_WORK, _TRIAL_COST = 100, 8


class ProvingDomain(BoxDomain):
    def __init__(self, plan: Plan, work_cap: int, checkpoint: Checkpoint, registers: list[Any] | None = None) -> None:
        super().__init__(plan, work_cap, registers)
        self.tightener = Tightener(plan.format, self.encloser)
        self.accelerates = False  # loops, rather than following their passes
        self.measures = False  # the run is for values and their errors, and not for rules
        self._checkpoint = checkpoint
        self._flow = Dataflow(plan.model)
        self.decisions = Decisions(plan.model, self._flow)
        self.walker: WalkState | None = None  # the one that runs it, for its lanes
        self.attend_to(range(len(plan.model.rules)))
        self._looped = {register for loop in plan.loops for register in written(loop.body)}
        self._unrelated: set[int] = set()  # the identities of the values that no order says anything of

    def begin(self, lo: np.ndarray, hi: np.ndarray, remembers: bool = False) -> list[Interval]:
        if len(self.numbering) > _MOST_IDENTITIES + 2 * self._plan.model.register_count:
            self.numbering.forget()
            self.tightener.forget()
            self._unrelated.clear()
        self.trial_work = 0
        self.made: dict[Register, list[Decision]] = {}  # in a run that measures
        inputs = super().begin(lo, hi, remembers)
        specs = zip(self._plan.model.inputs, inputs, strict=False)
        counts = frozenset(value.identity for spec, value in specs if spec.kind == "count")
        self.errors = RoundOff(self._plan.format, counts)
        self.scratch_errors = RoundOff(self._plan.format, counts, from_scratch=True)
        self.tightener.begin(self.scratch_errors, self.measures)
        return inputs

    def taylor_forms(self) -> TaylorForms | None:
        """For the run that has begun. None if too many inputs vary."""
        varying = [self.inputs[index] for index in varying_inputs(self._plan)]
        return TaylorForms(varying, self._plan.format) if len(varying) in ORDERS else None

    def attend_to(self, rules: Iterable[int]) -> None:
        """Only the comparisons of these rules, and of guards, are worth tightening."""
        flow = self._flow
        self._tests = _tests(flow, [*(flow.conditions[rule] for rule in rules), *flow.guards.values()])

    def operation(self, operation: Operation) -> Callable[..., Interval]:
        compute, facts, site = super().operation(operation), OPERATORS[operation.operator], operation.target
        if operation.operator in ("sub", "div", "lt", "le", "gt", "ge") and site not in self._looped:
            compute = self._ordered(compute)
        if site in self.decisions.all:
            compute = self._noted(site, compute)
        is_test = site in self._tests
        has_hazard = facts.domain != EVERYTHING or facts.poles.at or operation.operator == "pow"
        if not (is_test or has_hazard) or self._plan.is_square(operation):
            return compute

        def tightened(*operands: Interval) -> Interval:
            value = compute(*operands)
            if is_test:
                return self.decide(site, value) if site in self._tests and not self.measures else value
            is_finite = np.count_nonzero(np.isfinite(value.ends)) == value.ends.size and not value.nan.any()
            return value if is_finite else self.tightener.operation(site, value, facts.argument)

        return tightened

    def decide(self, site: int, truth: Interval) -> Interval:
        """A comparison that a rule or a guard depends on, decided in as many boxes as can be."""
        return self.tightener.comparison(site, truth)

    def _noted(self, site: Register, compute: Callable[..., Interval]) -> Callable[..., Interval]:
        def noted(*operands: Interval) -> Interval:
            value, walker = compute(*operands), self.walker
            if self.measures and walker:
                is_reached = walker.here(np.ones(len(walker.lanes), np.bool_))
                decision = Decision(value, walker.lanes, is_reached, walker.divided[walker.lanes])
                self.made.setdefault(site, []).append(decision)
            return value

        return noted

    def _ordered(self, compute: Callable[..., Interval]) -> Callable[..., Interval]:
        def ordered(*operands: Interval) -> Interval:
            value = compute(*operands)
            if value.identity in self._unrelated:
                return value
            if (tighter := with_order(value.name, operands, value)) is None:
                self._unrelated.add(value.identity)
                return value
            return value.like(tighter.ends, value.nan)

        return ordered

    def enter(self, walker: WalkState, loop: Loop, carried: Sequence[Register], fewest: Ints, most: Ints) -> Entry:
        """Acceleration leaves the walker a single pass to make, from states that hold at the start of any pass."""
        if not self.accelerates:
            return Entry()
        registers = self.registers
        numbers = [register for register in carried if _is_number(registers[register])]
        for register in set(carried).difference(numbers):
            either = np.array([False, True])[:, None].repeat(len(most), axis=1)
            registers[register] = self._new(Interval(either, np.zeros(len(most), np.bool_)))
        if not numbers:
            return Entry()
        starts = [registers[register] for register in numbers]
        start = np.stack([reals.unknown_where(value.nan, reals.of(value)) for value in starts], axis=1)
        own = {each.target for each in walk(loop.body) if isinstance(each, Operation | Copy | Branch)}
        outer = {at: registers[at] for at in (read(loop.body) | set(carried)) - own - set(numbers)}
        apart = {at: value if value.name == "constant" else self.forgotten(value) for at, value in outer.items()}
        accelerated = Acceleration(np.zeros(len(most), np.bool_), start, start, ((), ()))
        if len(numbers) <= _MOST_STATES:
            accelerated = accelerate(start, fewest, most, self._trial(loop, numbers, apart), self._plan.format)
        fails = ~accelerated.holds
        self.overworked[walker.lanes] |= fails
        for at, register in enumerate(numbers):
            registers[register] = self._state(reals.unknown_where(fails, accelerated.during[:, at]), fails)

        def leave() -> None:
            for at, register in enumerate(numbers if loop.test is None else ()):
                lo, hi = reals.unknown_where(fails, accelerated.after[:, at]).astype(self._plan.float_type)
                registers[register] = intersect(registers[register], lo, hi, True)
            if self.measures and accelerated.holds.any():
                errors, zeros = self.errors, np.zeros(len(most))
                fixed = {apart[at].identity: errors.of(value).error for at, value in outer.items() if _is_number(value)}
                first = np.array([errors.of(value).total + zeros for value in starts])
                soonest = fewest if loop.test is None else np.zeros_like(fewest)
                last = errors_after(accelerated, first, fixed, soonest, most, self._plan.format)
                self.trial_work += _TRIAL_WORK + _TRIAL_COST * len(own) * min(len(numbers), _TRIAL_COST)
                for register, error in zip(numbers, last, strict=True):
                    registers[register] = self.forgotten(registers[register])
                    errors.given[registers[register].identity] = ErrorBound(0.0, error)

        return Entry(leave)

    def review(self, walker: WalkState, progress: FinishedPass[Interval]) -> Bools:
        return np.ones(len(walker.lanes), np.bool_) if self.accelerates else super().review(walker, progress)

    def _state(self, ends: Floats, nan: Bools) -> Interval:
        """A float between these ends stays between them when they are rounded to the nearest."""
        return self._new(Interval(ends.astype(self._plan.float_type), nan))

    @cached_property
    def rehearsal(self) -> Rehearsal:
        return Rehearsal(self._plan, self.numbering, self._work_cap, self._checkpoint)

    def _trial(self, loop: Loop, states: list[Register], fixed: dict[Register, Interval]) -> TrialPass:
        lanes, work = len(self.registers[states[0]].nan), _TRIAL_WORK + _TRIAL_COST * len(written(loop.body))

        def run(ends: Floats) -> tuple[list[Interval], list[Interval]]:
            self.trial_work += work
            before = [self._state(ends[:, at], np.zeros(lanes, np.bool_)) for at in range(len(states))]
            registers = self.rehearsal.run(loop, loop.body, fixed | dict(zip(states, before, strict=True)), lanes)
            return before, [registers[register] for register in states]

        return run


def _is_number(value: Interval) -> bool:
    return bool(value.ends.dtype != np.bool_)


def _tests(flow: Dataflow, conditions: Iterable[Sequence[Register]]) -> set[Register]:
    """The comparisons that decide these conditions."""
    pending = [each for registers in conditions for each in registers]
    seen, tests = set(), set()
    while pending:
        if (register := pending.pop()) in seen:
            continue
        seen.add(register)
        match flow.definitions.get(register):
            case Operation(_, name, operands) if OPERATORS[name].unit_rule is UnitRule.LOGIC:
                pending += operands
            case Operation(_, "lt" | "le" | "gt" | "ge" | "eq" | "ne" | "near"):
                tests.add(register)
            case Copy(_, source):
                pending += (source, *flow.advances.get(register, ()))
            case Branch(_, _, then, otherwise):
                pending += (then.value, otherwise.value)
    return tests

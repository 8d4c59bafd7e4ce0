"""The domain of boxes, with all that makes it tighter: orders, identities, mean-value forms and leaps over loops."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from aporia.execute.enclosure import reals
from aporia.execute.enclosure.boxes import BoxDomain
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.leaps import leap
from aporia.execute.enclosure.narrowing import intersect
from aporia.execute.enclosure.order import with_order
from aporia.execute.enclosure.roundoff import RoundOff
from aporia.execute.enclosure.tightening import Tightener
from aporia.execute.executor import Bools, Checkpoint, Floats, Ints
from aporia.execute.plan import Plan, advanced, read, written
from aporia.execute.walk.domain import Action, FinishedPass
from aporia.execute.walk.state import WalkState
from aporia.execute.walk.walker import Walker
from aporia.ir.dataflow import Dataflow
from aporia.ir.facts import EVERYTHING, UnitRule
from aporia.ir.model import Branch, Copy, Loop, Operation, Register, walk
from aporia.ir.operators import OPERATORS

# What is remembered by identity is dropped past this many, which only loops come to.
_MOST_IDENTITIES = 200_000
# A leap multiplies matrices of this order at most.
_MOST_STATES = 64
# A trial pass and its powers cost as much as following so many instructions, and so many more for each of its own.
_TRIAL_WORK, _TRIAL_COST = 100, 8


class ProvingDomain(BoxDomain):
    def __init__(self, plan: Plan, work_cap: int, checkpoint: Checkpoint, registers: list[Any] | None = None) -> None:
        super().__init__(plan, work_cap, registers)
        self.tightener = Tightener(plan.format, self.encloser)
        self.leaps = False  # over loops, rather than following their passes
        self.tightens_rules = True
        self._checkpoint = checkpoint
        self._tests = _tests(Dataflow(plan.model))
        self._looped = {register for loop in plan.loops for register in written(loop.body)}
        self._unrelated: set[int] = set()  # the identities of the values that no order says anything of
        self._trials: dict[int, list[Action]] = {}

    def begin(self, lo: np.ndarray, hi: np.ndarray, remembers: bool = False) -> list[Interval]:
        if len(self.numbering) > _MOST_IDENTITIES + 2 * self._plan.model.register_count:
            self.numbering.forget()
            self.tightener.forget()
            self._unrelated.clear()
        self.trial_work = 0
        inputs = super().begin(lo, hi, remembers)
        self.tightener.begin(self.round_off(from_scratch=True))
        return inputs

    def round_off(self, from_scratch: bool = False) -> RoundOff:
        inputs = zip(self._plan.model.inputs, self.inputs, strict=False)
        counts = frozenset(value.identity for spec, value in inputs if spec.kind == "count")
        return RoundOff(self._plan.format, counts, from_scratch)

    def operation(self, operation: Operation) -> Callable[..., Interval]:
        compute, facts, site = super().operation(operation), OPERATORS[operation.operator], operation.target
        if operation.operator in ("sub", "div", "lt", "le", "gt", "ge") and site not in self._looped:
            compute = self._ordered(compute)
        is_test = site in self._tests
        has_hazard = facts.domain != EVERYTHING or facts.poles.at or operation.operator == "pow"
        if not (is_test or has_hazard) or self._plan.is_square(operation):
            return compute

        def tightened(*operands: Interval) -> Interval:
            value = compute(*operands)
            if is_test:
                return self.tightener.comparison(site, value) if self.tightens_rules else value
            is_finite = np.count_nonzero(np.isfinite(value.ends)) == value.ends.size and not value.nan.any()
            return value if is_finite else self.tightener.operation(site, value, facts.argument)

        return tightened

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

    def enter(self, walker: WalkState, loop: Loop, carried: Sequence[Register], fewest: Ints, most: Ints) -> Action:
        """A leap leaves the walker a single pass to make, from states that hold at the start of any pass."""
        if not self.leaps:
            return lambda: None
        registers = self.registers
        numbers = [register for register in carried if registers[register].ends.dtype != np.bool_]
        for register in set(carried).difference(numbers):
            either = np.array([False, True])[:, None].repeat(len(most), axis=1)
            registers[register] = self._new(Interval(either, np.zeros(len(most), np.bool_)))
        if not numbers:
            return lambda: None
        start = np.stack([reals.unknown_where(registers[at].nan, reals.of(registers[at])) for at in numbers], axis=1)
        holds, during, after = np.zeros(len(most), np.bool_), start, start
        if len(numbers) <= _MOST_STATES:
            holds, during, after = leap(start, fewest, most, self._trial(loop, numbers, len(most)), self._plan.format)
        self.overworked[walker.lanes] |= ~holds
        for at, register in enumerate(numbers):
            registers[register] = self._state(reals.unknown_where(~holds, during[:, at]), ~holds)

        def leave() -> None:
            for at, register in enumerate(numbers if loop.test is None else ()):
                lo, hi = reals.unknown_where(~holds, after[:, at]).astype(self._plan.float_type)
                registers[register] = intersect(registers[register], lo, hi, True)

        return leave

    def review(self, walker: WalkState, progress: FinishedPass[Interval]) -> Bools:
        return np.ones(len(walker.lanes), np.bool_) if self.leaps else super().review(walker, progress)

    def _state(self, ends: Floats, nan: Bools) -> Interval:
        """A float between these ends stays between them when they are rounded to the nearest."""
        return self._new(Interval(ends.astype(self._plan.float_type), nan))

    @cached_property
    def _rehearsal(self) -> tuple[BoxDomain, Walker[Interval]]:
        """Trial passes are made apart, so that the rules which they break are not held against the run."""
        domain = BoxDomain(self._plan, self._work_cap)
        domain.numbering = self.numbering
        return domain, Walker(self._plan, domain, self._checkpoint, domain.registers)

    def _trial(
        self, loop: Loop, states: list[Register], lanes: int
    ) -> Callable[[Floats], tuple[list[Interval], list[Interval]]]:
        domain, walker = self._rehearsal
        if loop.index not in self._trials:
            self._trials[loop.index] = walker.prepare(loop.body, loop, loop.until)
        own = {each.target for each in walk(loop.body) if isinstance(each, Operation | Copy | Branch)}
        outer = {register: self.registers[register] for register in (read(loop.body) | set(advanced(loop.body))) - own}
        outer = {at: value if value.name == "constant" else self.forgotten(value) for at, value in outer.items()}

        def run(ends: Floats) -> tuple[list[Interval], list[Interval]]:
            self._checkpoint()
            self.trial_work += _TRIAL_WORK + _TRIAL_COST * len(own)
            domain.reset(lanes)
            walker.reset(lanes, 0)
            before = [self._state(ends[:, at], np.zeros(lanes, np.bool_)) for at in range(len(states))]
            walker.assign(outer | dict(zip(states, before, strict=True)))
            for action in self._trials[loop.index]:
                action()
            return before, [domain.registers[register] for register in states]

        return run


def _tests(flow: Dataflow) -> set[Register]:
    """The comparisons that decide whether a rule holds or a guard passes."""
    pending = [each for registers in (*flow.conditions.values(), *flow.guards.values()) for each in registers]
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

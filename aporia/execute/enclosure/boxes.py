"""The number domain of the enclosure: each lane is a box of inputs, and each value an interval."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np

from aporia.execute.enclosure.interval_library import LIBRARY_TABLE
from aporia.execute.enclosure.intervals import ARITHMETIC_TABLE, Interval, hull, select
from aporia.execute.enclosure.narrowing import TRANSPARENT, Facts, Narrowing, intersect
from aporia.execute.executor import Bools, Ints
from aporia.execute.floats.lanes import pass_counts
from aporia.execute.floats.numbers import followed_by
from aporia.execute.plan import Plan
from aporia.execute.walk.domain import Action, FinishedPass, SetDomain
from aporia.execute.walk.state import WalkState
from aporia.ir.limits import STEP_LIMIT
from aporia.ir.model import Assume, Guard, Loop, Operation, Register, Require, Watch

INTERVAL_TABLE = ARITHMETIC_TABLE | LIBRARY_TABLE

# What is known in an arm is kept in a register of its own, so that the walker restores it with the others.
_FACTS: Register = -1
# A loop too long to follow still gets these passes, in which its states may take their lasting signs.
_TRIAL_PASSES = 4


class BoxDomain(SetDomain[Interval]):
    """Its `registers` are for the walker. `work_cap` limits the instructions that one run follows in loops."""

    def __init__(self, plan: Plan, work_cap: int, registers: list[Any] | None = None) -> None:
        self.registers = [] if registers is None else registers
        self.registers.extend([None] * (plan.model.register_count + 1))
        self._plan = plan
        self._work_cap = work_cap
        self._fresh = count()
        self._identities: dict[tuple[object, ...], int] = {}
        # Adding a modest step to a number this large leaves it as it is, and its square does not overflow.
        large = 2.0 ** (2 * np.finfo(plan.float_type).nmant + 10)
        self._rungs = np.array([-np.inf, -large, 0, large, np.inf], plan.float_type)

    def begin(self, lo: np.ndarray, hi: np.ndarray) -> list[Interval]:
        """Start a run, and give its inputs."""
        boxes = len(lo)
        self._identities.clear()
        self.registers[_FACTS] = {}
        self.may_break = np.zeros(boxes, np.bool_)
        self.may_raise = np.zeros(boxes, np.bool_)
        self.must_break = np.zeros(boxes, np.bool_)
        self.may_exclude = np.zeros(boxes, np.bool_)
        self.overworked = np.zeros(boxes, np.bool_)
        self._never = np.zeros(boxes, np.bool_)
        ends = np.array((lo.T, hi.T), self._plan.float_type).swapaxes(0, 1)
        return [self._new(Interval(np.ascontiguousarray(pair), self._never)) for pair in ends]

    def constants(self, lanes: int) -> Sequence[Interval]:
        plan, made = self._plan, {}
        for constant in (*plan.numbers.values(), *plan.truths.values()):
            if repr(constant) not in made:
                ends = np.full((2, lanes), constant, np.bool_ if isinstance(constant, bool) else plan.float_type)
                made[repr(constant)] = self._new(Interval(ends, np.isnan(ends[0])))
        return [made[repr(constant)] for constant in (*plan.numbers.values(), *plan.truths.values())]

    def operation(self, operation: Operation) -> Callable[..., Interval]:
        name, registers, squared = operation.operator, self.registers, self._plan.is_square(operation)
        name = "mul" if squared else name
        enclose, transparent = INTERVAL_TABLE[name], name in TRANSPARENT or name == "mul"
        if self._plan.needs_rounding(operation):
            enclose = followed_by(enclose, INTERVAL_TABLE[self._plan.model.precision])

        def compute(*operands: Interval) -> Interval:
            if squared:
                operands = (operands[0], operands[0])
            value = enclose(*operands)
            value.identity = self._identify((name, *[operand.identity for operand in operands]))
            if transparent:
                value.recipe = name, operands
            fact = registers[_FACTS].get(value.identity)
            return value if fact is None else intersect(value, fact.lo, fact.hi, fact.nan)

        return compute

    def statement(self, statement: Require | Assume | Watch, loop: Loop | None, walker: WalkState) -> Action | None:
        if isinstance(statement, Watch):
            return None
        registers, condition = walker.registers, statement.condition

        def assume() -> None:
            must, may = registers[condition].ends
            self.may_exclude |= ~must
            walker.excluded |= ~(may | walker.halted | self.may_raise)
            walker.assign(self.narrow(registers[condition], True, range(self._plan.model.register_count)))

        return assume if isinstance(statement, Assume) else lambda: self._test(condition, self.may_break, walker)

    def guard(self, guard: Guard, walker: WalkState) -> Action:
        return lambda: self._test(guard.condition, self.may_raise, walker)

    def _test(self, condition: Register, may_fail: Bools, walker: WalkState) -> None:
        must, may = walker.registers[condition].ends
        if np.count_nonzero(must) < len(must):
            lanes = walker.lanes
            may_fail[lanes] |= walker.here(~must)
            self.must_break[lanes] |= walker.here(~(may | walker.divided[lanes]))

    def verdict(self, truth: Interval) -> bool | None:
        holding = np.count_nonzero(truth.ends)
        return False if not holding else True if holding == truth.ends.size else None

    def outcomes(self, truth: Interval) -> tuple[Bools, Bools]:
        return truth.hi, ~truth.lo

    def counts(self, count: Interval) -> tuple[Ints, Ints]:
        fewest, most = pass_counts(count.ends, STEP_LIMIT + 1)
        return np.where(count.nan, 0, fewest), most

    def merge(self, truth: Interval, then: Interval, otherwise: Interval) -> Interval:
        return self._new(select(truth, then, otherwise))

    def take(self, values: Sequence[Interval], positions: Ints) -> list[Interval]:
        taken = [Interval(value.ends.take(positions, axis=1), value.nan[positions]) for value in values]
        occasion = next(self._fresh)
        for value, part in zip(values, taken, strict=True):
            part.identity = self._identify((occasion, value.identity))
        return taken

    def gather(self, parts: Sequence[Interval], positions: Ints, lanes: int) -> Interval:
        ends = np.concatenate([part.ends for part in parts], axis=1)
        joined = Interval(np.empty((2, lanes), ends.dtype), np.zeros(lanes, np.bool_))
        joined.ends[:, positions] = ends
        np.fmin.at(joined.lo, positions, ends[0])
        np.fmax.at(joined.hi, positions, ends[1])
        joined.nan[positions[np.concatenate([part.nan for part in parts])]] = True
        return self._new(joined)

    def narrow(self, truth: Interval, outcome: bool, among: Iterable[Register]) -> dict[Register, Interval]:
        known: Facts = self.registers[_FACTS]
        narrowing = Narrowing(known, self._identify)
        narrowing.learn(truth, outcome)
        if not (facts := narrowing.facts):
            return {}
        narrowed = {
            register: intersect(value, fact.lo, fact.hi, fact.nan)
            for register in among
            if (value := self.registers[register]) is not None and (fact := facts.get(value.identity))
        }
        return {**narrowed, _FACTS: known | facts}  # type: ignore[dict-item]

    def detach(self, value: Interval) -> Interval:
        return self._new(Interval(value.ends, value.nan))

    def review(self, walker: WalkState, progress: FinishedPass[Interval]) -> Bools:
        states = [walker.registers[register] for register in progress.carried]
        settled, still = np.ones((2, len(walker.lanes)), np.bool_)
        hopeless = walker.halted[walker.lanes]
        for state, before in zip(states, progress.before, strict=True):
            inside = ((state.lo >= before.lo) & (state.hi <= before.hi)) | state.empty
            settled &= inside & (before.nan | ~state.nan)
            still &= (state.ends == before.ends).all(axis=0) | state.empty
            hopeless |= (state.lo == -np.inf) & (state.hi == np.inf)
        overworked = np.full(len(settled), walker.work > self._work_cap)
        if progress.loop.test is None and progress.done >= _TRIAL_PASSES:
            overworked |= (progress.most - progress.done) * progress.pass_work > self._work_cap
        self.overworked[walker.lanes] |= overworked & ~(settled & still) & (progress.fewest > progress.done)
        if np.count_nonzero(forced := (hopeless | overworked) & ~settled):
            for register, state, before in zip(progress.carried, states, progress.before, strict=True):
                walker.registers[register] = self._widen(state, before, forced)
        # States that are shrinking are worth following for as long as that is cheap.
        finished: Bools = settled & (still | hopeless | overworked)
        return finished

    def _widen(self, state: Interval, before: Interval, lanes: Bools) -> Interval:
        """Moves each end that is still growing out to the next rung, so that a few more passes settle it."""
        lo, hi = ends = hull(state.ends, before.ends)
        if ends.dtype != np.bool_:
            rungs = self._rungs
            lo = np.where(lo < before.lo, rungs.take(rungs.searchsorted(lo, "right") - 1), lo)
            hi = np.where(hi > before.hi, rungs.take(rungs.searchsorted(hi), mode="clip"), hi)
        return self._new(Interval(np.where(lanes, (lo, hi), state.ends), state.nan | (lanes & before.nan)))

    def _identify(self, recipe: tuple[object, ...]) -> int:
        return self._identities.setdefault(recipe, next(self._fresh))

    def _new(self, value: Interval) -> Interval:
        value.identity = next(self._fresh)
        return value

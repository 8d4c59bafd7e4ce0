"""The number domain of the enclosure: each lane is a box of inputs, and each value an interval.

A loop that is too long to follow is ended by widening: its states grow until one pass maps them into themselves.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from aporia.execute.enclosure.interval_library import LIBRARY_TABLE
from aporia.execute.enclosure.interval_targets import TARGET_TABLE
from aporia.execute.enclosure.intervals import ARITHMETIC_TABLE, Interval, hull, select
from aporia.execute.enclosure.narrowing import Facts, Narrowing, intersect
from aporia.execute.enclosure.order import with_interpolation
from aporia.execute.executor import Bools, Ints
from aporia.execute.floats.lanes import pass_counts
from aporia.execute.floats.numbers import followed_by
from aporia.execute.plan import Plan
from aporia.execute.walk.domain import Action, FinishedPass, SetDomain
from aporia.execute.walk.state import WalkState
from aporia.ir.formats import Format
from aporia.ir.limits import STEP_LIMIT
from aporia.ir.model import Assume, Guard, Loop, Operation, Register, Require, Watch

INTERVAL_TABLE = ARITHMETIC_TABLE | LIBRARY_TABLE | TARGET_TABLE

# What is known in an arm is kept in a register of its own, so that the walker restores it with the others.
_FACTS: Register = -1
_COMMUTES = frozenset({"add", "mul"})
# A loop too long to follow still gets these passes, in which its states may take their lasting signs.
_TRIAL_PASSES = 4
# Along a row of cells, each pass widens one more. After this many passes, and this many times the cap, all go at once.
_PATIENT_PASSES, _PATIENT_CAPS = 12, 8


class Numbering:
    """Value numbering: values that are computed alike get one identity, in every run."""

    def __init__(self) -> None:
        self._counter = itertools.count()
        self._identities: dict[tuple[object, ...], int] = {}

    def __len__(self) -> int:
        return len(self._identities)

    def fresh(self) -> int:
        """For a value that is not known to be any other."""
        return next(self._counter)

    def of(self, recipe: tuple[object, ...]) -> int:
        return self._identities.setdefault(recipe, next(self._counter))

    def of_operation(self, name: str, operands: list[int]) -> int:
        return self.of((name, *(sorted(operands) if name in _COMMUTES else operands)))

    def forget(self) -> None:
        """Between runs. No identity is given twice, so what was remembered under one stays true."""
        self._identities.clear()


class BoxDomain(SetDomain[Interval]):
    """Its `registers` are for the walker. `work_cap` limits the instructions that one run follows in loops."""

    def __init__(self, plan: Plan, work_cap: int, registers: list[Any] | None = None) -> None:
        self.registers = [] if registers is None else registers
        self.registers.extend([None] * (plan.model.register_count + 1))
        self.numbering = Numbering()
        self._plan = plan
        self.encloser = partial(_encloser, plan)
        self._work_cap = work_cap

    def begin(self, lo: np.ndarray, hi: np.ndarray, remembers: bool = False) -> list[Interval]:
        """Start a run, and give its inputs. If it `remembers`, the passes of loops keep their recipes if they can."""
        self.reset(len(lo), remembers)
        never = np.zeros(len(lo), np.bool_)
        ends = np.array((lo.T, hi.T), self._plan.float_type).swapaxes(0, 1)
        self.inputs = [
            self._leaf(Interval(np.ascontiguousarray(pair), never), "input", index) for index, pair in enumerate(ends)
        ]
        return self.inputs

    def reset(self, boxes: int, remembers: bool = False) -> None:
        """Nothing is kept of the last run: a value of it may share an identity with one of other boxes."""
        self.registers[:] = [None] * len(self.registers)
        self.registers[_FACTS] = {}
        self.may_break = np.zeros((len(self._plan.model.rules), boxes), np.bool_)
        self.may_raise = np.zeros((len(self._plan.model.errors), boxes), np.bool_)
        self.must_break, self.may_exclude, self.overworked = np.zeros((3, boxes), np.bool_)
        self._remembers, self.has_forgotten = remembers, False
        self._remembered: set[Interval] = set()  # the states that began a pass with their past known

    def constants(self, lanes: int) -> Sequence[Interval]:
        plan, made = self._plan, {}
        for constant in (*plan.numbers.values(), *plan.truths.values()):
            if repr(constant) not in made:
                ends = np.full((2, lanes), constant, np.bool_ if isinstance(constant, bool) else plan.float_type)
                made[repr(constant)] = self._leaf(Interval(ends, np.isnan(ends[0])), "constant", repr(constant))
        return [made[repr(constant)] for constant in (*plan.numbers.values(), *plan.truths.values())]

    def operation(self, operation: Operation) -> Callable[..., Interval]:
        registers, squared, identify = self.registers, self._plan.is_square(operation), self.numbering.of_operation
        name = "mul" if squared else operation.operator
        enclose = self.encloser(name, operation)
        # A compiler may fuse a product in one place, and round the same product in another.
        kind = f"{name} {operation.target}" if name in TARGET_TABLE else name

        def compute(*operands: Interval) -> Interval:
            if squared:
                operands = (operands[0], operands[0])
            value = enclose(*operands)
            value.identity = identify(kind, [operand.identity for operand in operands])
            if name == "inexact":  # it is another number in each pass of a loop
                value.identity = self.numbering.fresh()
            value.recipe, value.operation = (name, operands), operation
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
            walker.excluded |= ~(may | walker.halted | self.may_raise.any(axis=0))
            walker.assign(self.narrow(registers[condition], True, range(self._plan.model.register_count)))

        if isinstance(statement, Assume):
            return assume
        return lambda: self._test(condition, self.may_break[statement.rule], walker)

    def guard(self, guard: Guard, walker: WalkState) -> Action:
        return lambda: self._test(guard.condition, self.may_raise[guard.error], walker)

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
        value, operands = select(truth, then, otherwise), (truth, then, otherwise)
        value.identity = self.numbering.of_operation("select", [operand.identity for operand in operands])
        value.recipe = "select", operands
        return value

    def take(self, values: Sequence[Interval], positions: Ints) -> list[Interval]:
        taken = [Interval(value.ends.take(positions, axis=1), value.nan[positions]) for value in values]
        occasion = self.numbering.fresh()
        for value, part in zip(values, taken, strict=True):
            part.identity = self.numbering.of((occasion, value.identity))
            if self._remembers:
                part.recipe, part.lanes = ("take", (value,)), positions
        return taken

    def gather(self, parts: Sequence[Interval], positions: Ints, lanes: int) -> Interval:
        ends = np.concatenate([part.ends for part in parts], axis=1)
        joined = Interval(np.empty((2, lanes), ends.dtype), np.zeros(lanes, np.bool_))
        joined.ends[:, positions] = ends
        np.fmin.at(joined.lo, positions, ends[0])
        np.fmax.at(joined.hi, positions, ends[1])
        joined.nan[positions[np.concatenate([part.nan for part in parts])]] = True
        if self._remembers:
            joined.recipe, joined.lanes = ("gather", tuple(parts)), positions
        return self._new(joined)

    def narrow(self, truth: Interval, outcome: bool, among: Iterable[Register]) -> dict[Register, Interval]:
        known = self.facts
        narrowing = Narrowing(known, self.numbering.of)
        narrowing.learn(truth, outcome)
        if not (facts := narrowing.facts):
            return {}
        narrowed = {
            register: intersect(value, fact.lo, fact.hi, fact.nan)
            for register in among
            if (value := self.registers[register]) is not None and (fact := facts.get(value.identity))
        }
        return {**narrowed, _FACTS: known | facts}  # type: ignore[dict-item]

    @property
    def facts(self) -> Facts:
        """What is known at this point of the run."""
        facts: Facts = self.registers[_FACTS]
        return facts

    def assume(self, facts: Facts) -> None:
        """Values with these identities will lie in these intervals, whenever they are computed."""
        self.registers[_FACTS] = self.facts | facts

    def detach(self, value: Interval) -> Interval:
        if self._remembers:
            self._remembered.add(value)
            return value
        return self.forgotten(value)

    def forgotten(self, value: Interval) -> Interval:
        return self._new(Interval(value.ends, value.nan))

    def review(self, walker: WalkState, progress: FinishedPass[Interval]) -> Bools:
        settled, still, hopeless, overworked = _standing(walker, progress, self._work_cap)
        if not self._remembered.isdisjoint(progress.before):
            # A pass that knew its past says nothing of later ones.
            self.has_forgotten |= bool(overworked.any())
            self._remembers &= not (self.has_forgotten or hopeless.all())
            return np.zeros_like(settled)
        self.overworked[walker.lanes] |= overworked & ~(settled & still) & (progress.fewest > progress.done)
        if np.count_nonzero(forced := (hopeless | overworked) & ~settled):
            gives_up = _is_past_patience(walker, progress, self._work_cap)
            for register, before in zip(progress.carried, progress.before, strict=True):
                state = walker.registers[register]
                state = _anything(state, forced) if gives_up else _widened(state, before, forced, self._plan.format)
                walker.registers[register] = self._new(state)
        # States that are shrinking are worth following for as long as that is cheap.
        finished: Bools = settled & (still | hopeless | overworked)
        return finished

    def _leaf(self, value: Interval, kind: str, key: object) -> Interval:
        value.identity, value.recipe = self.numbering.of((kind, key)), (kind, ())
        return value

    def _new(self, value: Interval) -> Interval:
        value.identity = self.numbering.fresh()
        return value


class _Standing(NamedTuple):
    """Of each lane, after a pass."""

    settled: Bools  # the states lie inside what they were before it
    still: Bools  # they are just what they were
    hopeless: Bools
    overworked: Bools


def _standing(walker: WalkState, progress: FinishedPass[Interval], work_cap: int) -> _Standing:
    settled, still = np.ones((2, len(walker.lanes)), np.bool_)
    hopeless = walker.halted[walker.lanes]
    for register, before in zip(progress.carried, progress.before, strict=True):
        state = walker.registers[register]
        inside = ((state.lo >= before.lo) & (state.hi <= before.hi)) | state.empty
        settled &= inside & (before.nan | ~state.nan)
        still &= (state.ends == before.ends).all(axis=0) | state.empty
        hopeless |= (state.lo == -np.inf) & (state.hi == np.inf)
    overworked = np.full(len(settled), walker.work > work_cap)
    if progress.loop.test is None and progress.done >= _TRIAL_PASSES:
        overworked |= (progress.most - progress.done) * progress.pass_work > work_cap
    return _Standing(settled, still, hopeless, overworked)


def _is_past_patience(walker: WalkState, progress: FinishedPass[Interval], work_cap: int) -> bool:
    return progress.done > _PATIENT_PASSES and walker.work > _PATIENT_CAPS * work_cap


def _anything(state: Interval, lanes: Bools) -> Interval:
    is_truth = state.ends.dtype == np.bool_
    ends = np.array([[False], [True]] if is_truth else [[-np.inf], [np.inf]], state.ends.dtype)
    return Interval(np.where(lanes, ends, state.ends), state.nan | (lanes & (not is_truth)))


def _widened(state: Interval, before: Interval, lanes: Bools, format: Format) -> Interval:
    """Moves each end that is still growing out to the next rung, so that a few more passes settle it."""
    lo, hi = ends = hull(state.ends, before.ends)
    if ends.dtype != np.bool_:
        # Adding a modest step to a number this large leaves it as it is, and its square does not overflow.
        large = 2.0 ** min(2 * format.bits + 8, format.max_exponent)
        rungs = np.array([-np.inf, -large, 0, large, np.inf], ends.dtype)
        lo = np.where(lo < before.lo, rungs.take(rungs.searchsorted(lo, "right") - 1), lo)
        hi = np.where(hi > before.hi, rungs.take(rungs.searchsorted(hi), mode="clip"), hi)
    return Interval(np.where(lanes, (lo, hi), state.ends), state.nan | (lanes & before.nan))


def _encloser(plan: Plan, name: str, operation: Operation | None) -> Callable[..., Interval]:
    """An operator on intervals, with the rounding that this instruction gives it."""
    enclose = INTERVAL_TABLE[name]
    if operation and plan.needs_rounding(operation):
        enclose = followed_by(enclose, INTERVAL_TABLE[plan.model.precision])
    return with_interpolation(name, enclose)

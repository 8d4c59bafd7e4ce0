"""Interprets branches and loops for any number domain.

The model is turned into closures once. There are no masks: where lanes disagree at a branch, both arms run on
all of them and are merged, and lanes that leave a loop are dropped from its registers until it ends.
"""

from collections.abc import Sequence
from typing import Any, Generic, cast

import numpy as np

from aporia.execute.domain import Action, Domain, LaneDomain, Progress, SetDomain, Value
from aporia.execute.executor import Bools, Checkpoint, Ints
from aporia.execute.plan import Plan, advanced, block_steps, pass_steps, read, written
from aporia.ir.limits import STEP_LIMIT
from aporia.ir.model import Advance, Arm, Block, Branch, Constant, Copy, Loop, Operation, Register, walk

# Some 30 ms for the slowest domain.
_WORK_PER_CHECKPOINT = 1000
# Sorting and reviewing sets costs as much as this many instructions, so after the first few passes only some get it.
_WORK_PER_REVIEW = 30
_PASSES_PER_REVIEW = 8


class Walker(Generic[Value]):
    """After `run`, the attributes describe each lane. For a `SetDomain` they say what may happen."""

    def __init__(
        self, plan: Plan, domain: Domain[Value], checkpoint: Checkpoint, registers: list[Any] | None = None
    ) -> None:
        self.plan = plan
        self.domain = domain
        self.checkpoint = checkpoint
        self.registers: list[Any] = registers or [None] * plan.model.register_count
        self.current_pass = [0] * len(plan.loops)
        self._constants = [*plan.numbers, *plan.truths]
        self._cost = block_steps(plan.body)
        self._body = self.prepare(plan.body, None)

    def run(self, inputs: Sequence[Value], count: int) -> None:
        registers = self.registers
        for register, value in enumerate(inputs):
            registers[register] = value
        for register, value in zip(self._constants, self.domain.constants(count), strict=True):
            registers[register] = value
        self.lanes: Ints = np.arange(count)  # those that the registers hold now
        self.excluded: Bools = np.zeros(count, np.bool_)  # set by the domain; these skip every loop
        self.halted: Bools = np.zeros(count, np.bool_)
        self.halts = 0
        self.work = 0  # instructions followed in loops
        self.next_checkpoint = _WORK_PER_CHECKPOINT
        # Steps are kept as a bound for all lanes less what each has saved, so that most blocks cost one addition.
        self.most_steps = self._cost
        self.saved: Ints = np.zeros(count, np.int64)
        if self.plan.loops:
            shape = (count, len(self.plan.loops))
            self.halted_at: Ints = np.zeros(count, np.int64)
            self.divided: Bools = np.zeros(count, np.bool_)  # some of the lane's points have left a running loop
            self.unconverged: Bools = np.zeros(shape, np.bool_)
            self.passes: Ints = np.zeros(shape, np.int64)
            self.total_passes: Ints = np.zeros(shape, np.int64)  # of the entries that have ended
        for action in self._body:
            action()

    @property
    def steps(self) -> Ints:
        steps = self.most_steps - self.saved
        return np.where(self.halted[self.lanes], self.halted_at[self.lanes], steps) if self.halts else steps

    def visits(self, loop: Loop | None) -> Ints:
        """How often each lane has begun the block that is running."""
        if loop is None:
            return np.ones(len(self.lanes), np.int64)
        visits: Ints = self.total_passes[self.lanes, loop.index] + self.current_pass[loop.index]
        return visits

    def narrow(self, truth: Value, outcome: bool) -> dict[Register, Value]:
        """Tighten the registers for one outcome, and return what they held."""
        if not isinstance(self.domain, SetDomain):
            return {}
        narrowed = self.domain.narrow(self.registers, truth, outcome)
        before = {register: self.registers[register] for register in narrowed}
        self.assign(narrowed)
        return before

    def assign(self, values: dict[Register, Value]) -> None:
        for register, value in values.items():
            self.registers[register] = value

    def prepare(self, block: Block, loop: Loop | None) -> list[Action]:
        actions: list[Action] = []
        for instruction in block:
            match instruction:
                case Operation():
                    actions.append(self._operation(instruction))
                case Constant():
                    pass
                case Copy(target, source) | Advance(target, source):
                    actions.append(self._move(target, source))
                case Branch():
                    actions.append(self._branch(instruction, loop))
                case Loop():
                    actions.append(_LoopWalker(self, instruction).run)
                case _:
                    if action := self.domain.statement(instruction, loop, self):
                        actions.append(action)
        return actions

    def _operation(self, operation: Operation) -> Action:
        registers, target, compute = self.registers, operation.target, self.domain.operation(operation)
        a, b, c = (*operation.operands, 0, 0)[:3]

        def unary() -> None:
            registers[target] = compute(registers[a])

        def binary() -> None:
            registers[target] = compute(registers[a], registers[b])

        def ternary() -> None:
            registers[target] = compute(registers[a], registers[b], registers[c])

        return (unary, binary, ternary)[len(operation.operands) - 1]

    def _move(self, target: Register, source: Register) -> Action:
        registers = self.registers

        def move() -> None:
            registers[target] = registers[source]

        return move

    def _branch(self, branch: Branch, loop: Loop | None) -> Action:
        registers, domain = self.registers, cast(LaneDomain[Value], self.domain)
        changed = [*advanced((branch,)), branch.target]

        def prepare(arm: Arm) -> tuple[int, list[Action]]:
            return block_steps(arm.body), [*self.prepare(arm.body, loop), self._move(branch.target, arm.value)]

        arms = {True: prepare(branch.then), False: prepare(branch.otherwise)}

        def follow(outcome: bool) -> None:
            cost, actions = arms[outcome]
            self.most_steps += cost
            for action in actions:
                action()

        def explore(truth: Value, outcome: bool) -> tuple[list[Value], int, Ints]:
            """Run one arm, and undo it."""
            most_steps, saved = self.most_steps, self.saved
            before = {register: registers[register] for register in changed} | self.narrow(truth, outcome)
            follow(outcome)
            found = [registers[register] for register in changed], self.most_steps, self.saved
            self.assign(before)
            self.most_steps, self.saved = most_steps, saved
            return found

        def run() -> None:
            truth = registers[branch.condition]
            if (verdict := domain.verdict(truth)) is not None:
                follow(verdict)
                return
            then, then_steps, then_saved = explore(truth, True)
            otherwise, other_steps, other_saved = explore(truth, False)
            for register, a, b in zip(changed, then, otherwise, strict=True):
                registers[register] = domain.merge(truth, a, b)
            self.most_steps = most = max(then_steps, other_steps)
            if then_steps != other_steps or then_saved is not other_saved:
                may_hold, may_fail = domain.outcomes(truth)
                self.saved = np.minimum(
                    np.where(may_hold, then_saved + (most - then_steps), most),
                    np.where(may_fail, other_saved + (most - other_steps), most),
                )

        return run


class _LoopWalker(Generic[Value]):
    def __init__(self, walker: Walker[Value], loop: Loop) -> None:
        self._walker = walker
        self._domain = cast(LaneDomain[Value], walker.domain)  # lanes part ways only if it is one
        self._sets = walker.domain if isinstance(walker.domain, SetDomain) else None
        self._loop = loop
        self._body = walker.prepare(loop.body, loop)
        self._cost = pass_steps(loop)
        self._least_cost = walker.plan.least_pass_steps(loop)
        self._work = 1 + sum(not isinstance(instruction, Constant) for instruction in walk(loop.body))
        self._carried = advanced(loop.body)
        needed = read(loop.body) | ({loop.until} if loop.until is not None else set())
        computed = written(loop.body) - walker.plan.numbers.keys() - walker.plan.truths.keys()
        self._fixed = sorted(needed - computed)
        self._live = self._carried + self._fixed

    def run(self) -> None:
        walker, registers, body, cost = self._walker, self._walker.registers, self._body, self._cost
        index, until, verdict = self._loop.index, self._loop.until, self._domain.verdict
        lanes, sets = walker.lanes, self._sets
        self._on_entry = {register: registers[register] for register in self._fixed}
        divided = walker.divided[lanes]
        self._fewest, self._most = self._domain.counts(registers[self._loop.count])
        self._positions = np.arange(len(lanes))  # of the running lanes, among those that entered
        self._final_steps = np.zeros(len(lanes), np.int64)
        self._parts: list[tuple[Ints, list[Value]]] = []
        self._widened = False
        done = 0
        while self._sort_lanes(done):
            # Until the first of these limits, no lane can leave but by `until`.
            quiet_until, halts = int(self._fewest.min()), walker.halts
            if sets:
                quiet_until = min(
                    quiet_until, done + (1 if done < _PASSES_PER_REVIEW or self._widened else _PASSES_PER_REVIEW)
                )
            while True:
                if sets:
                    for register in self._carried:
                        registers[register] = sets.detach(registers[register])
                    self._before = [registers[register] for register in self._carried], walker.most_steps, walker.saved
                walker.current_pass[index] = done = done + 1
                walker.most_steps += cost
                for action in body:
                    action()
                walker.work += self._work
                if walker.work > walker.next_checkpoint:
                    walker.next_checkpoint = walker.work + _WORK_PER_CHECKPOINT
                    walker.checkpoint()
                if done >= quiet_until or walker.most_steps + cost > STEP_LIMIT or walker.halts != halts:
                    break
                if until is not None and verdict(registers[until]) is not False:
                    break
        walker.assign(self._on_entry)
        self._gather(len(lanes))
        walker.lanes = lanes
        walker.divided[lanes] = divided
        walker.most_steps = int(self._final_steps.max())
        walker.saved = walker.most_steps - self._final_steps

    def _sort_lanes(self, done: int) -> bool:
        """Between passes, set aside the lanes that leave. Returns whether any stay."""
        walker, loop, lanes = self._walker, self._loop, self._walker.lanes
        steps = walker.most_steps - walker.saved
        # A set that may have halted goes on, for the sake of its other points.
        running = ~(walker.excluded if self._sets else walker.excluded | walker.halted)[lanes]
        truth = walker.registers[loop.until] if done and loop.until is not None else None
        going, converged = running, None
        if truth is not None:
            may_hold, may_fail = self._domain.outcomes(truth)
            going, converged = running & may_fail, running & may_hold
        capped = going & (self._fewest <= done)
        staying = going & (self._most > done)
        needed: int | Ints = self._most * self._least_cost if not done and loop.until is None else self._cost
        if np.count_nonzero(over := staying & (steps + needed > STEP_LIMIT)):
            self._halt(over, steps)
            if not self._sets:
                staying, running = staying & ~over, running & ~over
        ended = capped | ~running
        exits = {register: walker.registers[register] for register in self._carried}

        if converged is not None and np.count_nonzero(converged):
            before = walker.narrow(cast(Value, truth), True)
            self._leave(converged, [walker.registers[register] for register in self._carried], steps, done)
            walker.assign(before)
            self._on_entry = walker.narrow(cast(Value, truth), False) | self._on_entry
        if self._sets:
            if done and np.count_nonzero(staying):
                settled, steps = self._settle(self._sets, staying, steps, done)
                capped, ended, staying = capped | settled, ended | settled, staying & ~settled
            walker.divided[lanes] |= staying & (ended if converged is None else ended | converged)
        if np.count_nonzero(ended):
            self._leave(ended, list(exits.values()), steps, done)
            if loop.until is not None:
                walker.unconverged[lanes[capped], loop.index] = True

        if not (count := np.count_nonzero(staying)):
            return False
        if count < len(lanes):
            self._keep(staying.nonzero()[0])
        return True

    def _settle(self, sets: SetDomain[Value], staying: Bools, steps: Ints, done: int) -> tuple[Bools, Ints]:
        """The lanes that need no more passes, and the steps with the passes that those skip."""
        walker, (before, most_steps, saved) = self._walker, self._before
        after = [walker.registers[register] for register in self._carried]
        progress = Progress(self._loop, self._carried, before, done, self._fewest, self._most, self._work)
        walker.work += _WORK_PER_REVIEW
        settled = staying & sets.review(walker, progress)
        self._widened = any(walker.registers[at] is not value for at, value in zip(self._carried, after, strict=True))
        if np.count_nonzero(settled):
            steps = steps + settled * (self._most - done) * (steps - (most_steps - saved))
            self._halt(steps > STEP_LIMIT, steps)
        return settled, np.minimum(steps, STEP_LIMIT)

    def _halt(self, over: Bools, steps: Ints) -> None:
        walker = self._walker
        if len(lanes := walker.lanes[over]):
            walker.halted[lanes] = True
            walker.halted_at[lanes] = steps[over]
            walker.halts += 1

    def _leave(self, leaving: Bools, values: list[Value], steps: Ints, done: int) -> None:
        walker, index, chosen = self._walker, self._loop.index, leaving.nonzero()[0]
        lanes, positions = walker.lanes[chosen], self._positions[chosen]
        self._parts.append((positions, values if len(chosen) == len(leaving) else self._domain.take(values, chosen)))
        self._final_steps[positions] = np.maximum(self._final_steps[positions], steps[chosen])
        passes = walker.passes[:, index]
        passes[lanes] = np.maximum(passes[lanes], done)
        walker.total_passes[:, index][lanes] += done

    def _keep(self, chosen: Ints) -> None:
        walker, registers = self._walker, self._walker.registers
        kept = self._domain.take([registers[register] for register in self._live], chosen)
        for register, value in zip(self._live, kept, strict=True):
            registers[register] = value
        walker.lanes, walker.saved = walker.lanes[chosen], walker.saved[chosen]
        self._positions, self._fewest, self._most = self._positions[chosen], self._fewest[chosen], self._most[chosen]

    def _gather(self, lanes: int) -> None:
        values = self._parts[0][1]
        if len(self._parts) > 1:
            positions = np.concatenate([positions for positions, _ in self._parts])
            columns = zip(*(values for _, values in self._parts), strict=True)
            values = [self._domain.gather(parts, positions, lanes) for parts in columns]
        self._walker.assign(dict(zip(self._carried, values, strict=True)))

"""Interprets branches and loops for any number domain.

The model is turned into closures once. There are no masks: where lanes disagree at a branch, both arms run on
all of them and are merged.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Any, Generic, cast

import numpy as np

from aporia.execute.executor import Bools, Checkpoint, Ints
from aporia.execute.plan import Plan, advanced, block_steps, read
from aporia.execute.walk.domain import Action, Domain, LaneDomain, SetDomain, Value
from aporia.execute.walk.lifetimes import Lifetimes
from aporia.execute.walk.loops import LoopWalker
from aporia.ir.model import Advance, Arm, Block, Branch, Constant, Copy, Loop, Operation, Register

# Some 30 ms for the slowest domain.
_WORK_PER_CHECKPOINT = 1000

# A target, the function that computes it, and its one to three operands.
_Computation = tuple[Register, Callable[..., Any], Register, Register | None, Register | None]


class Walker(Generic[Value]):
    """After `run`, the attributes describe each lane. For a `SetDomain` they say what may happen.

    Every register keeps its last value, unless `lifetimes` is given.
    """

    def __init__(
        self,
        plan: Plan,
        domain: Domain[Value],
        checkpoint: Checkpoint,
        registers: list[Any] | None = None,
        lifetimes: Lifetimes | None = None,
    ) -> None:
        self.plan = plan
        self.domain = domain
        self.registers: list[Any] = registers or [None] * plan.model.register_count
        self.current_pass = [0] * len(plan.loops)
        self._checkpoint = checkpoint
        self._lifetimes = lifetimes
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

    def pause(self) -> None:
        """For when `work` has passed `next_checkpoint`."""
        self.next_checkpoint = self.work + _WORK_PER_CHECKPOINT
        self._checkpoint()

    def narrow(self, truth: Value, outcome: bool, among: Iterable[Register]) -> dict[Register, Value]:
        """Tighten these registers for one outcome, and return what they held."""
        if not isinstance(self.domain, SetDomain):
            return {}
        narrowed = self.domain.narrow(truth, outcome, among)
        before = {register: self.registers[register] for register in narrowed}
        self.assign(narrowed)
        return before

    def assign(self, values: dict[Register, Value]) -> None:
        for register, value in values.items():
            self.registers[register] = value

    def prepare(self, block: Block, loop: Loop | None, read_after: Register | None = None) -> list[Action]:
        """`loop` is the innermost one that the block stands in."""
        if self._lifetimes is None:
            return self._actions(block, loop)
        actions = []
        for stretch, ending in self._lifetimes.stretches(block, read_after):
            actions += self._actions(stretch, loop)
            if ending:
                actions.append(self._forgetting(ending))
        return actions

    def _actions(self, block: Block, loop: Loop | None) -> list[Action]:
        actions: list[Action] = []
        working = (instruction for instruction in block if not isinstance(instruction, Constant))
        for computes, group in groupby(working, lambda each: isinstance(each, Operation | Copy | Advance)):
            computations = []
            for instruction in group:
                match instruction:
                    case Operation(target, _, operands):
                        a, b, c = (*operands, None, None)[:3]
                        computations.append((target, self.domain.operation(instruction), cast(Register, a), b, c))
                    case Copy(target, source) | Advance(target, source):
                        computations.append((target, _unchanged, source, None, None))
                    case Branch():
                        actions.append(self._branch(instruction, loop))
                    case Loop():
                        actions.append(LoopWalker(self, instruction).run)
                    case _:
                        if action := self.domain.statement(instruction, loop, self):
                            actions.append(action)
            if computes:
                actions.append(self._computing(computations))
        return actions

    def _computing(self, computations: Sequence[_Computation]) -> Action:
        """One action for a whole run of operations: a closure each would take five times the memory, and longer."""
        registers = self.registers

        def run() -> None:
            for target, compute, a, b, c in computations:
                if b is None:
                    registers[target] = compute(registers[a])
                elif c is None:
                    registers[target] = compute(registers[a], registers[b])
                else:
                    registers[target] = compute(registers[a], registers[b], registers[c])

        return run

    def _forgetting(self, ending: list[Register]) -> Action:
        registers = self.registers

        def run() -> None:
            for register in ending:
                registers[register] = None

        return run

    def _branch(self, branch: Branch, loop: Loop | None) -> Action:
        registers, domain = self.registers, cast(LaneDomain[Value], self.domain)
        changed = [*advanced((branch,)), branch.target]
        used = tuple(read((branch,))) if isinstance(domain, SetDomain) else ()

        def prepare(arm: Arm) -> tuple[int, list[Action]]:
            return block_steps(arm.body), self.prepare(
                (*arm.body, Advance(branch.target, arm.value, branch.span)), loop
            )

        arms = {True: prepare(branch.then), False: prepare(branch.otherwise)}

        def follow(outcome: bool) -> None:
            cost, actions = arms[outcome]
            self.most_steps += cost
            for action in actions:
                action()

        def explore(truth: Value, outcome: bool) -> tuple[list[Value], int, Ints]:
            """Run one arm, and undo it."""
            most_steps, saved = self.most_steps, self.saved
            before = {register: registers[register] for register in changed} | self.narrow(truth, outcome, used)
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


def _unchanged(value: Value) -> Value:
    return value

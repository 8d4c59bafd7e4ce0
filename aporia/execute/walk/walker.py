"""Interprets branches and loops for any number domain.

Each block is turned into a list of actions once, when it is first reached.
"""

import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any, Generic

from aporia.execute.executor import Checkpoint
from aporia.execute.plan import Footprints, Plan, block_steps, defined
from aporia.execute.walk.branches import BranchWalker, Deferred, prepared
from aporia.execute.walk.domain import Action, Domain, LaneDomain, SetDomain, Value
from aporia.execute.walk.loops import LoopWalker
from aporia.execute.walk.state import WalkState
from aporia.ir.model import Advance, Block, Branch, Constant, Copy, Guard, Loop, Operation, Register

# Values are dropped after this many instructions at a time, which costs next to nothing.
_STRETCH = 256
# An arm with no more registers than this may be counted whole among the values that are alive together.
_SMALL_ARM = 2000
_COMPUTING = Operation | Copy | Advance
# A target, the function that computes it, and its one to four operands.
_Computation = tuple[Register, Callable[..., Any], Register, Register | None, Register | None, Register | None]


class Lifetimes:
    """When a register's value is no longer needed, so that a long model holds only a few values at a time."""

    def __init__(self, returned: Collection[Register]) -> None:
        self.most_alive = 0  # of the blocks seen so far, constants and inputs apart
        self._alive = 0
        self._returned = frozenset(returned)

    def allow_for(self, size: int) -> None:
        """Counts so many values as alive at this place, for a block that is not looked into yet."""
        self.most_alive = max(self.most_alive, self._alive + size)

    def stretches(
        self, block: Block, read_after: Register | None, footprints: Footprints
    ) -> Iterator[tuple[Block, list[Register]]]:
        """The block in parts, each with those of the block's own registers that nothing touches afterwards.

        Blocks inside a part must be asked about before the next part is taken.
        """
        parts = [block[start : start + _STRETCH] for start in range(0, len(block), _STRETCH)]
        unfinished = defined(block) - self._returned - {read_after}
        endings = []
        for part in reversed(parts):
            footprint = footprints.of(part)
            endings.append(ending := list(unfinished & (footprint.read | footprint.advanced | defined(part))))
            unfinished.difference_update(ending)
        for part, ending in zip(parts, reversed(endings), strict=True):
            self._alive += len(defined(part))
            self.most_alive = max(self.most_alive, self._alive)
            yield part, ending
            self._alive -= len(ending)


class _GuardFailed(Exception):
    """Stops the walk of a single point at a guard, with the registers as they are there."""


class Walker(WalkState, Generic[Value]):
    """Every register keeps its last value, unless `lifetimes` is given."""

    def __init__(
        self,
        plan: Plan,
        domain: Domain[Value],
        checkpoint: Checkpoint,
        registers: list[Any] | None = None,
        lifetimes: Lifetimes | None = None,
    ) -> None:
        super().__init__(plan, checkpoint, registers)
        self.domain = domain
        self._lifetimes = lifetimes
        self._footprints = Footprints()
        self._constants = [*plan.numbers, *plan.truths]
        self._cost = block_steps(plan.body)
        # For its actions. With no cycle they are freed along with it, ten times sooner than the collector would.
        self.weakly: Walker[Value] = weakref.proxy(self)
        self._deferred_body = self._deferred(plan.body, None, plan.model.register_count)

    def run(self, inputs: Sequence[Value], count: int) -> None:
        registers = self.registers
        for register, value in enumerate(inputs):
            registers[register] = value
        for register, value in zip(self._constants, self.domain.constants(count), strict=True):
            registers[register] = value
        self.reset(count, self._cost)
        self._follow_body()

    def run_another(self, inputs: Sequence[Value]) -> None:
        """For a single point after a single point. It spares most of the setting up if the last run left no mark."""
        if self.plan.loops or self.halts or self.excluded[0]:
            self.run(inputs, 1)
            return
        self.registers[: len(inputs)] = inputs
        self.most_steps = self._cost
        self._follow_body()

    def _follow_body(self) -> None:
        try:
            for action in self._body:
                action()
        except _GuardFailed:
            return

    def prepare(self, block: Block, loop: Loop | None, read_after: Register | None = None) -> list[Action]:
        """`loop` is the innermost one that the block stands in."""
        if self._lifetimes is None:
            return self._actions(block, loop)
        actions = []
        for stretch, ending in self._lifetimes.stretches(block, read_after, self._footprints):
            actions += self._actions(stretch, loop)
            if ending:
                actions.append(self._forgetting(ending))
        return actions

    def _deferred(self, block: Block, loop: Loop | None, size: int) -> Deferred:
        """Most arms of a long model are never taken. The block defines at most `size` registers."""
        if self._lifetimes:
            if size > _SMALL_ARM:  # its lifetimes decide how many points a batch can hold
                return self.prepare(block, loop)
            self._lifetimes.allow_for(size)
        return partial(Walker.prepare, self.weakly, block, loop)

    @cached_property
    def _body(self) -> list[Action]:
        return prepared(self._deferred_body)

    def _actions(self, block: Block, loop: Loop | None) -> list[Action]:
        actions: list[Action] = []
        working = (instruction for instruction in block if not isinstance(instruction, Constant))
        for computes, group in groupby(working, lambda each: isinstance(each, _COMPUTING)):
            computations: list[Any] = []
            for instruction in group:
                match instruction:
                    case Operation():
                        compute = self.domain.operation(instruction)
                        computations.append((instruction.target, compute, *instruction.operands, None, None, None)[:6])
                    case Copy() | Advance():
                        computations.append((instruction.target, _unchanged, instruction.source, None, None, None))
                    case Branch():
                        actions.append(self._branch(instruction, loop))
                    case Loop():
                        body = self.prepare(instruction.body, instruction, instruction.until)
                        actions.append(LoopWalker(self.weakly, self.domain, instruction, body).run)
                    case Guard():
                        actions.append(self._guard(instruction))
                    case _:
                        if action := self.domain.statement(instruction, loop, self.weakly):
                            actions.append(action)
            if computes:
                actions.append(self._computing(computations))
        return actions

    def _computing(self, computations: Sequence[_Computation]) -> Action:
        """One action for a whole run of operations: a closure each would take five times the memory, and longer."""
        registers = self.registers

        def run() -> None:
            for target, compute, a, b, c, d in computations:
                if b is None:
                    registers[target] = compute(registers[a])
                elif c is None:
                    registers[target] = compute(registers[a], registers[b])
                elif d is None:
                    registers[target] = compute(registers[a], registers[b], registers[c])
                else:
                    registers[target] = compute(registers[a], registers[b], registers[c], registers[d])

        return run

    def _forgetting(self, ending: list[Register]) -> Action:
        registers = self.registers

        def run() -> None:
            for register in ending:
                registers[register] = None

        return run

    def _guard(self, guard: Guard) -> Action:
        walker, registers, domain = self.weakly, self.registers, self.domain
        if isinstance(domain, SetDomain):
            return domain.guard(guard, walker)

        def run() -> None:
            truth = registers[guard.condition]
            if domain.verdict(truth):
                return
            failing = walker.here(domain.outcomes(truth)[1]) & ~(walker.excluded | walker.halted)[walker.lanes]
            walker.raised[walker.lanes[failing]] = guard.error
            walker.halt(failing, walker.most_steps - walker.saved)
            if walker.halts and not isinstance(domain, LaneDomain):
                raise _GuardFailed

        return run

    def _branch(self, branch: Branch, loop: Loop | None) -> Action:
        footprint = self._footprints.of_whole(branch)
        then, otherwise = (
            self._deferred((*arm.body, Advance(branch.target, arm.value, branch.span)), loop, footprint.size + 1)
            for arm in (branch.then, branch.otherwise)
        )
        return BranchWalker(self.weakly, self.domain, branch, footprint, then, otherwise).run


def _unchanged(value: Value) -> Value:
    return value

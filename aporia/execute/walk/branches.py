"""Runs one branch for the walker.

Where lanes disagree, both arms compute on all of them and are merged. Loops and statements ask which lanes are present,
and an inner arm that no such lane takes is skipped.
"""

from collections.abc import Callable
from typing import Generic

import numpy as np

from aporia.execute.executor import Ints
from aporia.execute.plan import Footprint, block_steps
from aporia.execute.walk.domain import Action, Domain, LaneDomain, SetDomain, Value
from aporia.execute.walk.state import WalkState
from aporia.ir.model import Branch

# A block's actions, or what prepares them.
Deferred = list[Action] | Callable[[], list[Action]]


def prepared(block: Deferred) -> list[Action]:
    return block() if callable(block) else block


class BranchWalker(Generic[Value]):
    def __init__(
        self,
        walker: WalkState,
        domain: Domain[Value],
        branch: Branch,
        footprint: Footprint,
        then: Deferred,
        otherwise: Deferred,
    ) -> None:
        self._walker = walker
        self._domain: LaneDomain[Value] = domain  # type: ignore[assignment]  # lanes part ways only if it is one
        self._condition = branch.condition
        self._steps = block_steps(branch.otherwise.body), block_steps(branch.then.body)
        self._arms = [otherwise, then]
        self._changed = (*sorted(footprint.advanced), branch.target)
        self._has_sets = isinstance(domain, SetDomain)
        self._narrowed = tuple(footprint.read) if self._has_sets else ()
        self._is_watchful = footprint.has_effects or footprint.has_blocks or self._has_sets

    def run(self) -> None:
        walker, domain, registers = self._walker, self._domain, self._walker.registers
        truth = registers[self._condition]
        verdict = domain.verdict(truth)
        if verdict is None and walker.present is not None and not self._has_sets:
            verdict = domain.verdict(*domain.take([truth], walker.present.nonzero()[0]))
        if verdict is not None:
            self._follow(verdict)
            return
        then, then_steps, then_saved = self._explore(truth, True)
        otherwise, other_steps, other_saved = self._explore(truth, False)
        for register, a, b in zip(self._changed, then, otherwise, strict=True):
            registers[register] = domain.merge(truth, a, b)
        walker.most_steps = most = max(then_steps, other_steps)
        if then_steps != other_steps or then_saved is not other_saved:
            may_hold, may_fail = domain.outcomes(truth)
            walker.saved = np.minimum(
                np.where(may_hold, then_saved + (most - then_steps), most),
                np.where(may_fail, other_saved + (most - other_steps), most),
            )

    def _follow(self, outcome: bool) -> None:
        arm = 1 if outcome else 0
        actions = self._arms[arm] = prepared(self._arms[arm])
        self._walker.most_steps += self._steps[arm]
        for action in actions:
            action()

    def _explore(self, truth: Value, outcome: bool) -> tuple[list[Value], int, Ints]:
        """Runs one arm, and undoes it."""
        walker, domain, registers = self._walker, self._domain, self._walker.registers
        most_steps, saved, present = walker.most_steps, walker.saved, walker.present
        before = {register: registers[register] for register in self._changed}
        if self._narrowed:
            before |= walker.assign(domain.narrow(truth, outcome, self._narrowed))
        if self._is_watchful:
            holding, failing = domain.outcomes(truth)
            taking, others = (holding, failing) if outcome else (failing, holding)
            walker.present, divided = walker.here(taking), walker.divided[walker.lanes]
            walker.divided[walker.lanes] = divided | others
        self._follow(outcome)
        found = [registers[register] for register in self._changed], walker.most_steps, walker.saved
        walker.assign(before)
        walker.most_steps, walker.saved, walker.present = most_steps, saved, present
        if self._is_watchful:
            walker.divided[walker.lanes] = divided
        return found

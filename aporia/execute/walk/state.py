"""Where a walk stands: what the walker, its loops and the number domain all see."""

from typing import Any

import numpy as np

from aporia.execute.arrays import filled
from aporia.execute.executor import Bools, Checkpoint, Ints
from aporia.execute.plan import Plan
from aporia.ir.model import Register

# Some 30 ms for the slowest domain.
_WORK_PER_CHECKPOINT = 1000


class WalkState:
    """After a run, the attributes describe each lane. Where a lane stands for many points, they say what may happen."""

    def __init__(self, plan: Plan, checkpoint: Checkpoint, registers: list[Any] | None) -> None:
        self.plan = plan
        self.registers: list[Any] = registers or [None] * plan.model.register_count
        self.current_pass = [0] * len(plan.loops)
        self._checkpoint = checkpoint

    def reset(self, count: int, steps: int) -> None:
        self.lanes: Ints = np.arange(count)  # those that the registers hold now
        self.present: Bools | None = None  # which of those have come into the arm that is running; None for all
        self.divided: Bools = np.zeros(count, np.bool_)  # some of the lane's points are in another arm, or left a loop
        self.excluded: Bools = np.zeros(count, np.bool_)  # set by the domain; these skip every loop and guard
        self.halted: Bools = np.zeros(count, np.bool_)  # by the step limit or a guard
        self.halted_at: Ints = np.zeros(count, np.int64)
        self.raised: Ints = filled(count, -1, np.int64)  # index into `Model.errors`
        self.halts = 0
        self.work = 0  # instructions followed in loops
        self.next_checkpoint = _WORK_PER_CHECKPOINT
        # Steps are kept as a bound for all lanes less what each has saved, so that most blocks cost one addition.
        self.most_steps = steps
        self.saved: Ints = np.zeros(count, np.int64)
        if self.plan.loops:
            shape = (count, len(self.plan.loops))
            self.unconverged: Bools = np.zeros(shape, np.bool_)
            self.passes: Ints = np.zeros(shape, np.int64)
            self.total_passes: Ints = np.zeros(shape, np.int64)  # of the entries that have ended

    @property
    def steps(self) -> Ints:
        steps = self.most_steps - self.saved
        return np.where(self.halted[self.lanes], self.halted_at[self.lanes], steps) if self.halts else steps

    def here(self, chosen: Bools) -> Bools:
        """Those of the chosen lanes that have come into the block that is running."""
        return chosen if self.present is None else chosen & self.present

    def halt(self, chosen: Bools, steps: Ints) -> None:
        if len(lanes := self.lanes[chosen]):
            self.halted[lanes] = True
            self.halted_at[lanes] = steps[chosen]
            self.halts += 1

    def pause(self) -> None:
        """For when `work` has passed `next_checkpoint`."""
        self.next_checkpoint = self.work + _WORK_PER_CHECKPOINT
        self._checkpoint()

    def assign(self, values: dict[Register, Any]) -> dict[Register, Any]:
        """Returns what the registers held."""
        before = {register: self.registers[register] for register in values}
        for register, value in values.items():
            self.registers[register] = value
        return before

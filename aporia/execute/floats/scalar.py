"""One point at a time, in the plainest way. This defines what A-IR means, and shares no code with the walker."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aporia.execute.executor import Checkpoint, Floats, Runs, keep_going
from aporia.execute.floats.numbers import followed_by, number_table
from aporia.execute.plan import Plan, block_steps, pass_count, pass_steps
from aporia.execute.tally import Tally, checked_points, returned_registers
from aporia.ir import model as ir
from aporia.ir.limits import STEP_LIMIT
from aporia.ir.model import Block, Model, Operation

# A millisecond or so of work.
_STEPS_PER_CHECKPOINT = 2000


class _CutShort(Exception):
    pass


class _Run:
    """The state of one execution."""

    def __init__(self, registers: list[Any], tally: Tally, point: int) -> None:
        self.registers = registers
        self.tally = tally
        self.point = point
        self.steps = 0
        self.next_checkpoint = _STEPS_PER_CHECKPOINT
        self.tests = [0] * tally.broken_at.shape[1]
        self.watched = [0] * tally.traces.shape[1]


_Action = Callable[[list[Any], _Run], None]


class ScalarExecutor:
    name = "scalar"

    def __init__(self, model: Model, checkpoint: Checkpoint = keep_going) -> None:
        self._plan = plan = Plan(model)
        self._checkpoint = checkpoint
        self._body = _Actions(plan, checkpoint).of_block(plan.body)
        self._start: list[Any] = [None] * model.register_count
        for register, number in plan.numbers.items():
            self._start[register] = plan.float_type(number)
        for register, truth in plan.truths.items():
            self._start[register] = truth

    def execute(self, points: Floats, trace_length: int = 0) -> Runs:
        plan = self._plan
        points = checked_points(plan, points)
        tally = Tally(plan, len(points), trace_length)
        returned = returned_registers(plan)
        with np.errstate(all="ignore"):
            for point, row in enumerate(points.astype(plan.float_type)):
                self._checkpoint()
                run = _Run([*row, *self._start[plan.columns :]], tally, point)
                try:
                    self._body(run.registers, run)
                    tally.values[point] = [run.registers[register] for register in returned]
                except _CutShort:
                    tally.halted[point] = True
                tally.steps[point] = run.steps
                tally.trace_lengths[point] = run.watched
        return tally.runs()


class _Actions:
    """Makes a function of each instruction."""

    def __init__(self, plan: Plan, checkpoint: Checkpoint) -> None:
        self._plan = plan
        self._checkpoint = checkpoint
        self._table = number_table(plan.float_type)

    def of_block(self, block: Block) -> _Action:
        cost, actions = block_steps(block), list[_Action]()

        def perform(registers: list[Any], run: _Run) -> None:
            if not actions:  # it is prepared when it is first reached
                actions.extend([self._action(each) for each in block if not isinstance(each, ir.Constant)])
            run.steps += cost
            for action in actions:
                action(registers, run)

        return perform

    def _action(self, instruction: ir.Instruction) -> _Action:
        match instruction:
            case Operation():
                return self._operation(instruction)
            case ir.Branch():
                return self._branch(instruction)
            case ir.Loop():
                return self._loop(instruction)
            case ir.Copy(target, source) | ir.Advance(target, source):

                def perform(registers: list[Any], run: _Run) -> None:
                    registers[target] = registers[source]

            case ir.Require(rule, condition):

                def perform(registers: list[Any], run: _Run) -> None:
                    run.tests[rule] += 1
                    if not registers[condition] and not run.tally.broken_at[run.point, rule]:
                        run.tally.broken_at[run.point, rule] = run.tests[rule]

            case ir.Guard(error, condition):

                def perform(registers: list[Any], run: _Run) -> None:
                    if not registers[condition] and not run.tally.excluded[run.point]:
                        run.tally.raised[run.point] = error
                        raise _CutShort

            case ir.Assume(condition):

                def perform(registers: list[Any], run: _Run) -> None:
                    if not registers[condition]:
                        run.tally.excluded[run.point] = True

            case ir.Watch(trace, source):

                def perform(registers: list[Any], run: _Run) -> None:
                    if run.watched[trace] < run.tally.traces.shape[2]:
                        run.tally.traces[run.point, trace, run.watched[trace]] = registers[source]
                    run.watched[trace] += 1

        return perform

    def _operation(self, operation: Operation) -> _Action:
        target, operands, compute = operation.target, operation.operands, self._table[operation.operator]
        if self._plan.is_square(operation):
            operands, compute = (operands[0], operands[0]), self._table["mul"]
        if self._plan.needs_rounding(operation):
            compute = followed_by(compute, self._table[self._plan.model.precision])
        first, last = operands[0], operands[-1]

        def binary(registers: list[Any], run: _Run) -> None:
            registers[target] = compute(registers[first], registers[last])

        def general(registers: list[Any], run: _Run) -> None:
            registers[target] = compute(*[registers[operand] for operand in operands])

        return binary if len(operands) == 2 else general

    def _branch(self, branch: ir.Branch) -> _Action:
        then = self.of_block(branch.then.body), branch.then.value
        otherwise = self.of_block(branch.otherwise.body), branch.otherwise.value

        def perform(registers: list[Any], run: _Run) -> None:
            body, value = then if registers[branch.condition] else otherwise
            body(registers, run)
            registers[branch.target] = registers[value]

        return perform

    def _loop(self, loop: ir.Loop) -> _Action:
        body, cost, least = self.of_block(loop.body), pass_steps(loop), self._plan.least_pass_steps(loop)

        def perform(registers: list[Any], run: _Run) -> None:
            tally, count, done = run.tally, pass_count(registers[loop.count]), 0
            if tally.excluded[run.point]:
                return
            if loop.test is None and count and run.steps + count * least > STEP_LIMIT:
                raise _CutShort
            try:
                while done < count and (loop.while_ is None or registers[loop.while_]):
                    if run.steps + cost > STEP_LIMIT:
                        raise _CutShort
                    if run.steps > run.next_checkpoint:
                        run.next_checkpoint = run.steps + _STEPS_PER_CHECKPOINT
                        self._checkpoint()
                    done += 1
                    run.steps += 1
                    body(registers, run)
                    if loop.until is not None and registers[loop.until]:
                        return
                tally.unconverged[run.point, loop.index] |= loop.until is not None
            finally:
                tally.passes[run.point, loop.index] = max(tally.passes[run.point, loop.index], done)

        return perform

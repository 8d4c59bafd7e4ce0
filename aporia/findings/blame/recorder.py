"""Runs one point and keeps what each instruction did.

Every value is a `Step` that points to its operands. In a loop only the latest steps keep those links, so memory
does not grow with the passes; the blame for a NaN or for lost digits is handed forward and so reaches any distance.
"""

import math
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import field, replace
from typing import NamedTuple

import numpy as np
from flint import arb, ctx

from aporia.evidence.causes import Cause
from aporia.execute.arrays import stored
from aporia.execute.exact.balls import BallDomain, Pair
from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Bools, Checkpoint, Floats, Ints, Runs, keep_going
from aporia.execute.plan import Plan, advanced, pass_count
from aporia.execute.walk.domain import Action, Domain
from aporia.execute.walk.state import WalkState
from aporia.execute.walk.walker import Walker
from aporia.findings.blame.step import TO_WHOLE, Step, decided_value
from aporia.findings.finding import TraceValues, Value
from aporia.ir import model as ir
from aporia.ir.builder import Builder
from aporia.ir.dataflow import Dataflow
from aporia.ir.limits import STEP_LIMIT, TRACE_LIMIT
from aporia.ir.model import Block, Model, Operation, Register
from aporia.records import record
from aporia.source.spans import NOWHERE, Span

# How many steps of a loop keep their operands: some hundred passes of an ordinary one.
REMEMBERED_STEPS = 4000
# A longer trace is thinned. No plot has this many columns.
TRACE_VALUES = 10_000
# In values, which take 40 MB: a single trace of the longest run fits whole.
_ROOM_FOR_ALL_TRACES = STEP_LIMIT // 2
# The reference settles only the results. These bits are for the values on the way to them.
_SPARE_BITS = 128
_HARMFUL_GAIN = 10
# Watches that stand for no trace.
_END_OF_PASS, _BEFORE_GUARD = -1, -2


@record(frozen=False)
class Passes:
    """One entry of an `until` loop."""

    states: list[tuple[float, ...]] = field(default_factory=list)  # after each pass, those that `until` depends on
    last_test: Step | None = None


@record(frozen=False)
class Recording:
    model: Model
    registers: list[Step | None] = field(default_factory=list)  # as the run left them; None if never reached
    broken: dict[int, tuple[Step, int]] = field(default_factory=dict)  # by rule: its first false test, and the pass
    unconverged: dict[int, Passes] = field(default_factory=dict)  # by loop: the first entry that reached the cap
    raised: tuple[ir.Guard, Step, int] | None = None  # the guard that ended the run, the test that led there, the pass
    watched: list[list[float]] = field(default_factory=list)
    worst: dict[Register, Step] = field(default_factory=dict)  # of the operations in loops that did any harm
    lenient_assume: Span | None = None  # one that would rule the point out in exact arithmetic
    # The first test, and the first `floor` or the like, that exact operands would have decided otherwise: by register.
    close_calls: dict[Register, Step] = field(default_factory=dict)
    # By pass, the registers at the moment that a rule first broke, or that a loop first made a NaN or an infinity.
    moments: dict[int, list[Step | None]] = field(default_factory=dict)
    # The steps at which the exact value went its own way, by register; and, if it did, its registers at the end.
    turns: dict[Register, Step] = field(default_factory=dict)
    own_registers: list[Pair | None] = field(default_factory=list)

    def exact_of(self, register: Register, step: Step) -> float | None:
        """A step's own exact value follows the run. This one takes its own branches, as the exact reference does."""
        if not self.own_registers or step.is_truth:
            return step.exact
        own = self.own_registers[register]
        if own is None or step is not self.registers[register]:
            return None
        return decided_value(own[1], step.value)

    def step_of(self, operation: Operation) -> Step | None:
        return self.worst.get(operation.target) or self.registers[operation.target]

    def result(self, index: int) -> Step:
        step = self.registers[self.model.results[index].register]
        assert step is not None
        return step

    def fails_by(self, cause: Cause) -> bool:
        """For a cause that a run alone settles."""
        if cause.kind == "raised" or self.raised:
            return bool(self.raised)
        if cause.kind == "non-finite":
            return not math.isfinite(self.result(cause.index).value)
        return cause.index in (self.broken if cause.kind == "rule" else self.unconverged)

    def values(self, pass_number: int = 0, calls: tuple[Span, ...] = ()) -> tuple[Value, ...]:
        """Every named number, as the run left it or as it was in that pass. Of functions, only those of `calls`."""
        registers, units = self.moments.get(pass_number, self.registers), self.model.units
        return tuple(
            Value(
                variable.name,
                units[variable.register],
                variable.span,
                step.value,
                self.exact_of(variable.register, step),
                step.pass_number,
            )
            for variable in (*self.model.outputs, *self.model.variables)
            if (step := registers[variable.register]) and not step.is_truth
            if tuple(call.span for call in variable.calls) == calls[: len(variable.calls)]
        )


class Watched(NamedTuple):
    """One trace of one run."""

    values: Floats  # from the first pass on
    passes: int  # more than there are values, if the executor had no room for the rest


def trace_room(model: Model) -> int:
    """How many values of each trace to ask of an executor, for a run that is not recorded."""
    return max(TRACE_LIMIT, _ROOM_FOR_ALL_TRACES // len(model.traces)) if model.traces else 0


def watched_in(run: Recording | Runs) -> list[Watched]:
    """Of several runs, the first."""
    if isinstance(run, Recording):
        return [Watched(np.array(values), len(values)) for values in run.watched]
    lengths = run.trace_lengths[0].tolist()
    return [Watched(values[:length], length) for values, length in zip(run.traces[0], lengths, strict=True)]


def thinned_traces(model: Model, watched: Sequence[Watched]) -> tuple[TraceValues, ...]:
    traces = []
    for trace, (values, passes) in zip(model.traces, watched, strict=True):
        stride = max(-(-len(values) // TRACE_VALUES), 1)
        traces.append(TraceValues(trace.name, trace.unit, tuple(values[::stride].tolist()), stride, passes))
    return tuple(traces)


class Recorder:
    """Takes several microseconds a step, so callers look at a run's length first."""

    def __init__(self, model: Model, backend: str, checkpoint: Checkpoint = keep_going) -> None:
        self.model = model
        self.flow = Dataflow(model)
        self.constants: set[Register] = set()  # the registers that no input or state reaches
        self._branches: dict[Register, ir.Branch] = {}
        self._loop_of: dict[Register, int] = {}
        self._guards: list[ir.Guard] = []
        self._build = Builder(model.precision, model.units)
        body = self._mark(model.body, None)
        self._plan = Plan(replace(model, body=body, units=tuple(self._build.units)))
        self._reference = ExactReference(model, backend, checkpoint)
        self._domain = _StepDomain(self._plan, backend, self.flow, self._branches, self._loop_of, self._guards)
        self._walker = Walker(self._plan, self._domain, checkpoint)
        self._domain.passes, self._domain.registers = self._walker.current_pass, self._walker.registers

    def record(self, point: Sequence[float], given: Collection[Register] = (), *, true_way: bool = False) -> Recording:
        """`point` holds the inputs, then the outputs. The floats are those of the back end, bit for bit.

        The floats of the `given` registers are taken to be exact. With `true_way`, each test and each `floor` that
        rounding would decide goes the way of its exact operands.
        """
        row = stored(np.array([point], float).reshape(1, len(point)), self._plan.format)
        self._reference.evaluate(row)
        # A sum that an `assume` tests may need as many bits as lie between its terms.
        spread = int(np.ptp(np.frexp(np.append(row, 1))[1])) if self.flow.assumptions else 0
        precision, ctx.prec = ctx.prec, self._reference.bits + _SPARE_BITS + spread
        try:
            recording = self._domain.begin(self.model, given, true_way, self._reference.turns)
            recording.own_registers = list(self._reference.own_registers)
            self._walker.registers[:] = [None] * len(self._walker.registers)
            with np.errstate(all="ignore"):
                self._walker.run([Step((x, arb(float(x)))) for x in row[0].astype(self._plan.float_type)], 1)
        finally:
            ctx.prec = precision
        recording.registers = self._walker.registers[: self.model.register_count]
        return recording

    def _mark(self, block: Block, loop: int | None, arm_test: Register | None = None) -> Block:
        """Adds what the walker would not show: a step for each branch, and calls at guards and at the end of a pass."""
        instructions: list[ir.Instruction] = []
        for instruction in block:
            if isinstance(instruction, Operation | ir.Branch) and loop is not None:
                self._loop_of[instruction.target] = loop
            match instruction:
                case ir.Constant(target):
                    self.constants.add(target)
                case Operation(target, _, operands) if self.constants.issuperset(operands):
                    self.constants.add(target)
                case ir.Branch(target, condition, then, otherwise):
                    taken = self._build.register()
                    self._branches[target] = instruction
                    then, otherwise = (
                        ir.Arm(self._mark(arm.body, loop, condition), arm.value) for arm in (then, otherwise)
                    )
                    instructions.append(replace(instruction, target=taken, then=then, otherwise=otherwise))
                    instruction = Operation(target, "select", (condition, taken), NOWHERE)
                case ir.Guard(_, condition):
                    test = arm_test if condition in self.constants and arm_test is not None else condition
                    instructions.append(ir.Watch(_BEFORE_GUARD - len(self._guards), test, NOWHERE))
                    self._guards.append(instruction)
                case ir.Loop(index, count, body, until):
                    # The count may be a state that the loop itself advances.
                    instructions.append(ir.Copy(on_entry := self._build.register(), count, NOWHERE))
                    end = () if until is None else (ir.Watch(_END_OF_PASS, until, NOWHERE),)
                    instruction = replace(instruction, count=on_entry, body=self._mark(body, index) + end)
            instructions.append(instruction)
        return tuple(instructions)


class _StepDomain(Domain[Step]):
    def __init__(
        self,
        plan: Plan,
        backend: str,
        flow: Dataflow,
        branches: dict[Register, ir.Branch],
        loop_of: dict[Register, int],
        guards: list[ir.Guard],
    ) -> None:
        self.passes: list[int] = []  # the walker's, by loop
        self.registers: list[Step | None] = []  # likewise
        self._balls = BallDomain(plan, backend)
        self._flow = flow
        self._branches = branches
        self._loop_of = loop_of
        self._guards = guards
        self._unit = plan.format.unit

    def begin(self, model: Model, given: Collection[Register], true_way: bool, turns: dict[Register, int]) -> Recording:
        self._until_turn = dict(turns)
        self._given, self._true_way, self._is_finite = given, true_way, True
        self._recording = Recording(model, watched=[[] for _ in model.traces])
        self._recent: deque[Step] = deque()
        return self._recording

    def constants(self, lanes: int) -> Sequence[Step]:
        return [Step(pair) for pair in self._balls.constants(lanes)]

    def operation(self, operation: Operation) -> Callable[..., Step]:
        instruction = self._branches.get(operation.target, operation)
        compute = self._balls.operation(operation) if instruction is operation else lambda _, taken: taken
        loop, unit = self._loop_of.get(operation.target), self._unit

        target, is_whole = operation.target, operation.operator in TO_WHOLE
        decides = is_whole or instruction is not operation

        def record(*operands: Step) -> Step:
            pair = compute(*[operand.pair for operand in operands])
            if target in self._given:
                pair = pair[0], arb(float(pair[0]))
            step = Step(pair, instruction, operands, 0 if loop is None else self.passes[loop])
            if pair[1] is None:
                step.weigh_doubt()
            else:
                step.follow(unit)
            may_turn = self._true_way and (is_whole or (step.is_truth and not operands[0].is_truth))
            if may_turn and step.is_decided_by_rounding():
                step = Step(step.decided_exactly())
            elif decides:
                self._note_decision(step if instruction is operation else operands[0])
            if loop is not None:
                if step.gain > _HARMFUL_GAIN or step.non_finite_origin is step:
                    self._note_harm(target, step)
                self._recent.append(step)
                if len(self._recent) > REMEMBERED_STEPS:
                    self._recent.popleft().operands = ()
            if target in self._until_turn:
                self._until_turn[target] -= 1
                if not self._until_turn[target]:
                    self._recording.turns[target] = step
                    self._recent.clear()  # what led here is never forgotten
            return step

        return record

    def _note_decision(self, step: Step) -> None:
        calls = self._recording.close_calls
        if step.instruction and step.instruction.target not in calls and step.is_decided_by_rounding():
            calls[step.instruction.target] = step

    def _note_harm(self, target: Register, step: Step) -> None:
        worst, is_origin = self._recording.worst.get(target), step.non_finite_origin is step
        if not worst or (worst.non_finite_origin is not worst and (is_origin or step.gain > worst.gain)):
            self._recording.worst[target] = step
        if is_origin and self._is_finite:
            self._is_finite = False
            self._recording.moments.setdefault(step.pass_number, list(self.registers))

    def statement(
        self, statement: ir.Require | ir.Assume | ir.Watch, loop: ir.Loop | None, walker: WalkState
    ) -> Action:
        registers = walker.registers
        match statement:
            case ir.Require(rule, condition):

                def perform() -> None:
                    if not registers[condition].value and rule not in self._recording.broken:
                        self._recording.broken[rule] = registers[condition], self.passes[loop.index] if loop else 0
                        if loop:
                            self._recording.moments[self.passes[loop.index]] = list(registers)
                        self._recent.clear()  # what led here is never forgotten

            case ir.Assume(condition):

                def perform() -> None:
                    walker.excluded[0] |= not registers[condition].value
                    if registers[condition].holds_exactly() is False:
                        self._recording.lenient_assume = statement.span

            case ir.Watch(trace) if trace == _END_OF_PASS and loop:
                return self._end_of_pass(loop, statement.source, walker)
            case ir.Watch(trace, source) if trace <= _BEFORE_GUARD:
                guard = self._guards[_BEFORE_GUARD - trace]

                def perform() -> None:
                    if not registers[guard.condition].value:
                        self._recording.raised = guard, registers[source], self.passes[loop.index] if loop else 0

            case ir.Watch(trace, source):

                def perform() -> None:
                    self._recording.watched[trace].append(registers[source].value)

        return perform

    def _end_of_pass(self, loop: ir.Loop, until: Register, walker: WalkState) -> Action:
        registers = walker.registers
        states = sorted(self._flow.upstream([until]).intersection(advanced(loop.body)))
        entry = Passes()

        def perform() -> None:
            nonlocal entry
            if (done := self.passes[loop.index]) == 1:
                entry = Passes()
            entry.states.append(tuple([registers[state].value for state in states]))
            self._note_decision(registers[until])
            is_last = done >= pass_count(registers[loop.count].value)
            if is_last and not registers[until].value and loop.index not in self._recording.unconverged:
                entry.last_test = registers[until]
                self._recording.unconverged[loop.index] = entry
                self._recent.clear()

        return perform

    def verdict(self, truth: Step) -> bool:
        return bool(truth.value)

    def outcomes(self, truth: Step) -> tuple[Bools, Bools]:
        return self._balls.outcomes(truth.pair)

    def counts(self, count: Step) -> tuple[Ints, Ints]:
        return self._balls.counts(count.pair)

"""A loop as an iteration s' = F(s) with exits, and trial passes of it on boxes of states.

`until`, `while` and `break` all come to this form. F is the pass that takes no exit. It is run on the whole of a box,
even where the real loop would have left, so it has no seam at the test.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aporia.execute.enclosure import reals
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.rehearsal import Rehearsal
from aporia.execute.executor import Bools, Floats
from aporia.execute.plan import advanced
from aporia.ir.model import Advance, Block, Branch, Copy, Loop, Register, walk


class Exit(NamedTuple):
    condition: Register
    outcome: bool  # that ends the loop
    body: Block  # the whole of a pass that leaves here


class Iteration(NamedTuple):
    body: Block
    exits: tuple[Exit, ...]


def as_iteration(loop: Loop, truths: Mapping[Register, bool]) -> Iteration | None:
    """None if it holds another loop, or has an exit inside some other branch. `truths` are the model's constants."""
    inside = list(walk(loop.body))
    if any(isinstance(each, Loop) for each in inside):
        return None
    if loop.while_ is None:
        return Iteration(loop.body, () if loop.until is None else (Exit(loop.until, True, loop.body),))

    def stops(instruction: object) -> bool:
        is_flag = isinstance(instruction, Advance) and instruction.target == loop.while_
        return is_flag and truths.get(instruction.source) is False  # type: ignore[attr-defined]

    moving = {each.target for each in inside if isinstance(each, Advance)}
    body, exits, at = loop.body, [], 0
    while at < len(body):
        branch = body[at]
        if isinstance(branch, Branch) and any(map(stops, branch.then.body + branch.otherwise.body)):
            outcome = any(map(stops, branch.then.body))
            exits.append(Exit(branch.condition, outcome, _through_arm(body, at, branch, outcome)))
            body = _through_arm(body, at, branch, not outcome)
        else:
            at += 1
    is_restarted = any(isinstance(each, Advance) and each.target == loop.while_ and not stops(each) for each in inside)
    if is_restarted or loop.while_ in advanced(body) or any(each.condition in moving for each in exits):
        return None
    return Iteration(body, tuple(exits))


def _through_arm(body: Block, at: int, branch: Branch, outcome: bool) -> Block:
    arm = branch.then if outcome else branch.otherwise
    return (*body[:at], *arm.body, Copy(branch.target, arm.value, branch.span), *body[at + 1 :])


class Test(NamedTuple):
    """The condition of an exit."""

    truth: Interval
    outcome: bool

    @property
    def must_leave(self) -> Bools:
        return self.truth.lo if self.outcome else ~self.truth.hi

    @property
    def may_leave(self) -> Bools:
        return self.truth.hi if self.outcome else ~self.truth.lo


class Pass(NamedTuple):
    before: Sequence[Interval]
    after: Sequence[Interval]
    tests: Sequence[Test]


class Stepper:
    """Trial passes of one entry into a loop. A box of states is [end, state, lane].

    A box may have several times as many lanes as the run, to try that many boxes for each lane at once.
    """

    def __init__(
        self,
        rehearsal: Rehearsal,
        loop: Loop,
        iteration: Iteration,
        states: Sequence[Register],
        outer: dict[Register, Interval],
        lanes: int,
    ) -> None:
        """`outer` holds every other value that a pass reads."""
        self.rehearsal, self.format, self.lanes = rehearsal, rehearsal.plan.format, lanes
        self.states, self.exits, self.outer = states, iteration.exits, outer
        self._loop, self._body = loop, iteration.body
        self.fixed = _copied(outer, 1, rehearsal.domain.forgotten)  # without their past, which would only cost time
        self._repeated = {1: self.fixed}

    def on(self, box: Floats) -> Pass:
        times = box.shape[2] // self.lanes
        if times not in self._repeated:
            self._repeated[times] = _copied(self.fixed, times, self.rehearsal.domain.forgotten)
        return self.from_values(self.leaves(box), self._repeated[times])

    def from_values(self, before: Sequence[Interval], others: dict[Register, Interval]) -> Pass:
        registers = self.registers_after(self._body, before, others)
        tests = [Test(registers[each.condition], each.outcome) for each in self.exits]
        return Pass(before, [registers[state] for state in self.states], tests)

    def registers_after(
        self, body: Block, before: Sequence[Interval], others: dict[Register, Interval]
    ) -> Sequence[Interval]:
        values = others | dict(zip(self.states, before, strict=True))
        return self.rehearsal.run(self._loop, body, values, len(before[0].nan))

    def leaves(self, box: Floats) -> list[Interval]:
        return [self.rehearsal.leaf(box[:, at]) for at in range(len(self.states))]


def box_of(values: Iterable[Interval]) -> Floats:
    """It is unbounded for a value that may be NaN or infinite."""
    return np.stack([reals.unknown_where(value.nan, reals.of(value)) for value in values], axis=1)


def _copied(
    values: dict[Register, Interval], times: int, forgotten: Callable[[Interval], Interval]
) -> dict[Register, Interval]:
    """With their lanes repeated. Constants stay so, and one value in two registers stays one."""
    copies: dict[int, Interval] = {}
    for value in values.values():
        copy = value.like(np.tile(value.ends, times), np.tile(value.nan, times))
        copies[value.identity] = copy if value.name == "constant" else forgotten(copy)
    return {register: copies[value.identity] for register, value in values.items()}

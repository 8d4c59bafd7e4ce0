"""`for` and `while`. A short loop is unrolled, and a long one becomes a loop of A-IR.

For that, whatever a pass changes must be in variables. They are found by trial: follow a pass, merge the state that it
leaves with those seen before, take the pass back, and repeat from the merged state until the merge changes no more.
"""

import ast
import itertools
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from .expressions import assign, condition
from .heap import Snapshot
from .instructions import If, NotLifted, Repeat
from .iterators import if_present, stream
from .kinds import BOOL, INT
from .machine import Machine
from .merging import Merger
from .paths import Ended, Path
from .program import SIZE_LIMIT, Block
from .values import Number, Range, TooLarge, Value

# No more passes than this are unrolled unless they must be.
_FEW_PASSES = 12
# A `while` that indexes with its counter is unrolled if it ends within this many.
_MOST_WHILE_PASSES = 64
# A state that has not settled after so many trials grows, as a list does that each pass appends to.
_MOST_TRIALS = 8

# Follows one pass, given the value of the loop's counter.
Step = Callable[[Value], None]


def run_for(m: Machine, node: ast.For) -> None:
    def step(item: object) -> None:
        assign(m, node.target, item)
        m.execute(node.body)

    def passes(iterable: object) -> None:
        if isinstance(iterable, itertools.count) and m.unread.pop(id(iterable), None):
            numbers = re.fullmatch(r"count\((-?\d+)(?:, (-?\d+))?\)", repr(iterable))
            if not numbers:
                raise NotLifted("it counts without end in something other than integers")
            _Loop(m, step, int(numbers[1]), int(numbers[2] or 1), math.inf, True).run()
        elif isinstance(iterable, range):
            _Loop(m, step, iterable.start, iterable.step, len(iterable)).run()
        elif isinstance(iterable, Range):
            with m.implicit():
                from_zero = not isinstance(iterable.start, Number) and iterable.start == 0
                length = iterable.stop if from_zero else m.op("sub", iterable.stop, iterable.start)
                count = length if iterable.step == 1 else m.op("ceil", m.op("div", length, iterable.step))
            _Loop(m, step, iterable.start, iterable.step, m.number(count)).run()
        else:
            for item in stream(m, iterable):
                _follow(m, lambda item: if_present(m, item, step), item)

    _with_exits(m, node, lambda: m.each(passes, m.evaluate(node.iter)))


def run_while(m: Machine, node: ast.While) -> None:
    def step(_: object) -> None:
        m.fork(condition(m, node.test), lambda: None, lambda: m.leave("done"))
        m.execute(node.body)

    _with_exits(m, node, _Loop(m, step, None, 0, math.inf, isinstance(node.test, ast.Constant)).run)


def _with_exits(m: Machine, node: ast.For | ast.While, passes: Callable[[], Value]) -> None:
    since = len(m.waiting)
    ends = m.attempt(passes) + m.take("done", since)
    breaks = m.take("break", since)
    if node.orelse:
        ends = m.continued(ends, lambda _: m.execute(node.orelse))
    m.join(ends + breaks)


def _follow(m: Machine, step: Step, counter: object) -> None:
    since = len(m.waiting)
    m.join(m.attempt(lambda: step(counter)) + m.take("continue", since))


class _Mark:
    """A moment that the machine can be taken back to."""

    def __init__(self, m: Machine) -> None:
        self._m = m
        self.path = Path(m.block, m.heap.save(), m.facts)
        self._lengths = [(each, len(each)) for each in (m.block.code, m.waiting, m.named, m.refusals)]
        self._state = m.size, m.lookups, set(m.open)
        self._refusals = len(m.refusals)

    @property
    def size(self) -> int:
        """Of what has been written since."""
        return self._m.size - self._state[0]

    @property
    def troubles(self) -> int:
        """How often since then a fixed value would have served better."""
        return self._m.lookups - self._state[1] + len(self._m.refusals) - self._refusals

    def rewind(self) -> None:
        m = self._m
        for each, length in self._lengths:
            del each[length:]
        m.size, m.lookups, m.open = self._state[0], self._state[1], set(self._state[2])
        m.resume(self.path)


@contextmanager
def _inside(m: Machine, block: Block) -> Iterator[None]:
    m.floors.append(block)
    try:
        yield
    finally:
        m.floors.pop()


class _Loop:
    def __init__(
        self, m: Machine, step: Step, counter: Value, stride: int, count: Value, is_endless: bool = False
    ) -> None:
        """`counter` is None for a `while`, whose `count` is infinite. Only its body can end an endless loop."""
        self._m = m
        self._step = step
        self._counter = counter
        self._stride = stride
        self._count = count
        self._is_endless = is_endless

    def run(self) -> None:
        m = self._m
        while isinstance(self._count, Number) or self._count > _FEW_PASSES:
            mark, since = _Mark(m), len(m.waiting)
            with _inside(m, m.block):
                ends = m.attempt(lambda: _follow(m, self._step, self._counter))
            if isinstance(self._count, Number) or (ends and mark.size):
                samples = [mark.path.snapshot, *[end.snapshot for end in ends]]
                self._choose(mark, samples, {how for how, _ in m.waiting[since:]})
                return
            # A pass that wrote nothing, or that is the last, is kept.
            m.join(ends)
            self._count_off()
        self._unroll(self._count)

    def _choose(self, mark: _Mark, samples: list[Snapshot], exits: set[str]) -> None:
        """After a trial of the first pass. The loop is unrolled only if a fixed counter serves it better."""
        m, size, troubles = self._m, mark.size, mark.troubles
        mark.rewind()
        room, passes = (SIZE_LIMIT - m.size) // max(size, 1), self._count
        if isinstance(passes, Number) or "done" in exits:
            passes = 0
        elif passes == math.inf:
            passes = 0 if exits and self._is_endless else min(room // 2, _MOST_WHILE_PASSES)
        ends = self._roll(mark, samples)
        if 0 < passes <= room and (ends is None or mark.troubles > troubles):
            mark.rewind()
            if self._count < math.inf:
                self._unroll(passes)
                return
            counter = self._counter
            with _inside(m, m.block):
                if not m.attempt(lambda: self._unroll(passes)):
                    raise Ended
            mark.rewind()
            self._counter = counter
            ends = self._roll(mark, samples)
        if ends is not None:
            m.join(ends)
        elif passes > room:
            raise TooLarge(
                f"a loop of {passes:,} passes builds a list, so it must be unrolled, and is too large for that"
            )
        else:
            raise NotLifted("a loop whose length depends on the inputs builds a list, or changes the kind of a value")

    def _count_off(self) -> None:
        self._count -= 1
        if self._counter is not None:
            self._counter += self._stride

    def _unroll(self, passes: int) -> None:
        for _ in range(passes):
            _follow(self._m, self._step, self._counter)
            self._count_off()

    def _roll(self, mark: _Mark, samples: list[Snapshot]) -> list[Path] | None:
        """The path that runs out of passes, if there is one; or None if the state does not settle."""
        m, since = self._m, len(self._m.waiting)
        for _ in range(_MOST_TRIALS):
            head = Merger(m, m.heap, samples)
            snapshot, outside = head.snapshot(m.scopes), m.block
            counter = None if self._counter is None else m.variable(INT)
            going = m.variable(BOOL, holds_truth=True)
            for variable, sides in head.moves:
                m.set(variable, sides.get(0, False))
            with m.implicit():
                m.set(going, True)
                if counter is not None:
                    m.set(counter, self._counter)
                count = m.number(self._count)
            body = Block(outside)
            loop = Repeat(count.register, body.code, m.here())
            m.write(loop)
            m.resume(Path(body, snapshot, mark.path.facts))
            m.adopt(head, is_state=True)
            if "torn" in head.outline:
                m.lookups += 1
            m.is_conditional = True
            with _inside(m, body):
                ends = m.attempt(partial(_follow, m, self._step, counter))
            if ends:
                again = Merger(m, m.heap, [*samples, ends[0].snapshot])
                again.snapshot(m.scopes)
                if again.outline != head.outline:
                    samples.append(ends[0].snapshot)
                    mark.rewind()
                    continue
                m.resume(ends[0])
                self._advance(head, again, len(samples), counter)
            for _, path in m.waiting[since:]:
                m.block, path.floor, loop.going = path.block, outside, going.register
                with m.implicit():
                    m.set(going, False)
            if not isinstance(self._count, Number) and self._count == math.inf:
                return []
            m.block = after = outside
            if loop.going is not None:
                after = Block(outside)
                m.write(If(going.register, after.code, [], None))
            m.resume(Path(after, snapshot, mark.path.facts))
            return [m.suspend()]
        return None

    def _advance(self, head: Merger, again: Merger, side: int, counter: Number | None) -> None:
        m = self._m
        moves = [
            (variable, sides[side])
            for (variable, _), (_, sides) in zip(head.moves, again.moves, strict=True)
            if side in sides
        ]
        if counter is not None:
            with m.implicit():
                moves.append((counter, m.op("add", counter, self._stride)))
        targets = {variable.register for variable, _ in moves}
        origins = {id(value): scope.assigned_at.get(name) for scope, name, value in head.named}
        held = []
        for variable, value in moves:
            if isinstance(value, Number) and value.register in targets:
                if value.register == variable.register:
                    continue
                # All move at once, so a variable's old value is put aside first.
                aside = m.variable(value.types, value.is_truth)
                with m.implicit():
                    m.set(aside, value)
                value = aside
            held.append((variable, value))
        for variable, value in held:
            with m.moved(origins.get(id(variable))):
                m.set(variable, value)

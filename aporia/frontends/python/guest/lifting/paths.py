"""Follows every path through the code, and writes them all as nested branches.

A path is a place where the next instruction goes, and a state. An undecided condition splits it in two, one in each
arm. A path that returns, breaks or raises waits where it is, until the statement that it is bound for joins it with
the others. The joined path goes on in the innermost block around them all, under a flag if other paths pass there too.
So after `if x < 0: return 0` the rest of the function stands in the other arm, where proofs know that x >= 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import NoReturn

from .heap import Heap, Snapshot
from .instructions import Check, Compute, ExceptionSite, If, LoadConstant, Named, NotLifted, Origin, Select
from .kinds import BOOL, is_number, is_truth, types_of
from .merging import Merger
from .program import Block, Program
from .values import Array, Choice, Complex, Number, Scalar, Scope, TooLarge, Truth, Value

# Under A-IR's limit on nesting, with room for the flags that joins add.
_MOST_DEPTH = 48
# A larger array's elements get no names.
_MOST_NAMED_ELEMENTS = 16
# The least that an entry of a table takes: a constant, a comparison, a branch and an assignment.
_SIZE_OF_ENTRY = 4
_PURE = (LoadConstant, Compute, Select)


class Ended(Exception):
    """The path in hand has stopped, or waits to be joined."""


@dataclass(eq=False)
class Path:
    """One that is set aside, with the value that it brings."""

    block: Block
    snapshot: Snapshot
    facts: dict[int, bool]  # the outcomes of truth values, by key
    value: Value = None
    floor: Block | None = None  # where it comes out of the loops that it is leaving


class Paths(Program):
    def __init__(self, precision: str) -> None:
        super().__init__(precision)
        self.heap = Heap()
        self.scopes: list[Scope] = []  # those in use
        self.facts: dict[int, bool] = {}
        self.open: set[Path] = set()
        self.waiting: list[tuple[str, Path]] = []  # with "return", "break", "continue" or "raise"
        self.floors = [self.root]  # no path is moved out of the last of these, as what it holds may be taken back
        self.refusals: list[NotLifted] = []
        self.is_conditional = False  # some inputs do not get here
        self.is_ahead = False  # of Python, which may never run the code in hand
        self._aliases: dict[
            int, list[Value]
        ] = {}  # the objects that are one object on some of the paths that were joined

    def suspend(self, value: object = None) -> Path:
        path = Path(self.block, self.heap.save(), self.facts, value)
        self.open.add(path)
        return path

    def resume(self, path: Path) -> None:
        self.open.discard(path)
        self.block, self.facts = path.block, path.facts
        self.heap.load(path.snapshot)

    def leave(self, how: str, value: object = None) -> NoReturn:
        self.waiting.append((how, self.suspend(value)))
        raise Ended

    def take(self, how: str, since: int) -> list[Path]:
        """The paths that have left in this way since `waiting` had this length."""
        taken = [path for each, path in self.waiting[since:] if each == how]
        self.waiting[since:] = [(each, path) for each, path in self.waiting[since:] if each != how]
        return taken

    def attempt(self, run: Callable[[], Value]) -> list[Path]:
        """The path as `run` leaves it, unless it has ended."""
        try:
            return [self.suspend(run())]
        except TooLarge:
            raise
        except NotLifted as refusal:
            self.give_up(refusal)
        except Ended:
            pass
        return []

    def continued(self, paths: Sequence[Path], run: Callable[[Value], Value]) -> list[Path]:
        """Joins the paths, and attempts `run` on the value that they bring."""
        return self.attempt(lambda: run(self.join(paths)))

    def give_up(self, refusal: NotLifted) -> None:
        """Other paths may still be lifted."""
        origin = self.origin()
        if origin and refusal.place is None:
            refusal.place = origin.place
        self.refusals.append(refusal)
        self.guard(False, "NotLifted", refusal.reason)

    def guard(
        self, holds: Truth, exception: str, message: str, value: Scalar | None = None, deliberate: bool = False
    ) -> None:
        if self.is_ahead and exception != "NotLifted":
            message = f"an iterator may raise {exception} at an item that Python may never ask for"
            exception, deliberate = "NotLifted", False
        origin = self.numbered(self.origin())
        error = self.errors.setdefault(ExceptionSite(exception, message, origin, deliberate), len(self.errors))
        with self.implicit():
            condition = self.truth(holds)
        self.write(Check(error, condition.register, value.register if isinstance(value, Number) else None, origin))
        self.facts = _learned(self.facts, condition, True) if holds is condition else self.facts
        self.is_conditional = True

    def decided(self, truth: Truth) -> bool | None:
        if not isinstance(truth, Number):
            return bool(truth)
        if truth.key in self.facts or truth.logic is None:
            return self.facts.get(truth.key)
        operator, operands = truth.logic
        outcomes = [self.facts.get(operand.key) for operand in operands]
        if operator == "not":
            return None if outcomes[0] is None else not outcomes[0]
        deciding = operator == "or"
        return deciding if deciding in outcomes else None if None in outcomes else not deciding

    def fork(self, truth: Truth, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        """The value of `then() if truth else otherwise()`."""
        outcome = self.decided(truth)
        if outcome is not None:
            return then() if outcome else otherwise()
        assert isinstance(truth, Number)
        floor = self.floors[-1]
        # Paths that nest too deeply go on at the floor, under a flag.
        if self.block.depth - floor.depth > max((_MOST_DEPTH - floor.depth) // 2, 1):
            self.join([self.suspend()], floor)
        start, ends = self.suspend(), []
        self.open.remove(start)
        arms = [Path(Block(start.block), start.snapshot, _learned(start.facts, truth, each)) for each in (True, False)]
        self.write(If(truth.register, arms[0].block.code, arms[1].block.code, self.here()))
        self.open.update(arms)
        self.is_conditional = True
        for arm, run in zip(arms, (then, otherwise), strict=True):
            self.resume(arm)
            ends += self.attempt(run)
        if len(ends) == 2 and all(map(_only_computes, arms, ends)) and _can_be_picked(ends):
            self.open.difference_update(ends)
            self.resume(start)
            start.block.code[-1:] = arms[0].block.code + arms[1].block.code
            value = self.pick(truth, ends[0].value, ends[1].value)
            return (
                value.typed(*types_of(ends[0].value), *types_of(ends[1].value)) if isinstance(value, Number) else value
            )
        return self.join(ends)

    def join(self, paths: Sequence[Path], block: Block | None = None) -> Value:
        """Goes on with these paths as one, and gives the value that they bring."""
        if not paths:
            raise Ended
        if len(paths) == 1 and not (block or paths[0].floor):
            self.resume(paths[0])
            return paths[0].value
        block = block or _around([path.floor or path.block for path in paths])
        self.open.difference_update(paths)
        merger = Merger(self, self.heap, [path.snapshot for path in paths])
        values = [path.value for path in paths]
        value = merger.value(dict(enumerate(values)))
        snapshot = merger.snapshot(self.scopes, values)
        is_shared = block.is_leaky or any(block.holds(path.block) for path in self.open)
        flag = self.variable(BOOL, holds_truth=True)
        for side, path in enumerate(paths):
            self.block = path.block
            for variable, sides in merger.moves:
                if side in sides:
                    self.set(variable, sides[side])
            if is_shared:
                with self.implicit():
                    self.set(flag, True)
            for inner in path.block.chain[: path.block.depth - block.depth]:
                inner.is_leaky = True
        if is_shared:
            self.block, block = block, Block(block)
            self.write(If(flag.register, block.code, [], None))
        facts = dict(reduce(and_, [path.facts.items() for path in paths]))
        self.resume(Path(block, snapshot, facts))
        self.adopt(merger)
        return value

    def tabulated(self, entries: Sequence[Value], is_within: Callable[[int], Truth]) -> Value:
        """The first entry for whose position `is_within` holds, as a binary search finds it; or else the last.

        The entries are computed already and the test only computes. So all its paths have one state, and meet at once.
        """
        start, end = 0, len(entries) - 1
        while start < end and (outcome := self.decided(is_within((start + end) // 2))) is not None:
            start, end = (start, (start + end) // 2) if outcome else ((start + end) // 2 + 1, end)
        if start == end:
            return entries[start]
        self.need_room(_SIZE_OF_ENTRY * (end - start))
        merger = Merger(self, self.heap, [self.heap.save()] * len(entries))
        value = merger.value({position: entries[position] for position in range(start, end + 1)})

        def search(first: int, last: int) -> None:
            if first == last:
                for variable, sides in merger.moves:
                    if first in sides:
                        self.set(variable, sides[first])
                return
            middle, outer = (first + last) // 2, self.block
            test, early, late = self.truth(is_within(middle)), Block(outer), Block(outer)
            self.write(If(test.register, early.code, late.code, self.here()))
            try:
                self.block = early
                search(first, middle)
                self.block = late
                search(middle + 1, last)
            finally:  # a refusal ends the whole path
                self.block = outer

        search(start, end)
        self.adopt(merger)
        self.is_conditional = True
        return value

    def adopt(self, merger: Merger, is_state: bool = False) -> None:
        """Records the names and the aliases of a merge that is kept."""
        for scope, name, value in merger.named:
            self.name(name, value, scope.assigned_at.get(name), is_state)
        standing: dict[tuple[int, int], list[Value]] = {}
        for merged, sides in merger.copies:
            for side, original in sides.items():
                standing.setdefault((side, id(original)), [original]).append(merged)
        for group in standing.values():
            for member in group:
                self._aliases.setdefault(id(member), [member]).extend(group)

    def name(self, name: str, value: object, origin: Origin | None, is_state: bool = False) -> None:
        if isinstance(value, Choice):
            value = next((option for _, option in value.options if isinstance(option, Number)), None)
        if isinstance(value, Number) and origin:
            self.named.append(Named(name, value.register, self.numbered(origin), is_state))
        elif isinstance(value, Complex):
            self.name(f"{name}.real", value.real, origin, is_state)
            self.name(f"{name}.imag", value.imag, origin, is_state)
        elif isinstance(value, Array) and value.index.size <= _MOST_NAMED_ELEMENTS:
            for position, element in zip(value.positions(), value.elements(), strict=True):
                self.name(f"{name}[{position}]" if position else name, element, origin, is_state)

    def change(self, thing: object) -> None:
        """To be called before a mutable object is changed."""
        self.heap.check(thing)
        if id(thing) in self.heap.frozen:
            raise NotLifted(self.heap.frozen[id(thing)][1])
        aliases = {id(alias) for alias in self._aliases.get(id(thing), ()) if alias is not thing}
        if aliases and aliases & self.heap.reachable(self.scopes, self.heap.save()):
            raise NotLifted("it changes an object that has a second name on some paths only, or whose part has one")
        self.heap.touch(thing)

    def alias(self, copy: object, original: object) -> None:
        """A copy stands for a view. So neither may change while the other has a name."""
        for one, other in ((copy, original), (original, copy)):
            self._aliases.setdefault(id(one), [one]).append(other)

    def has_second_name(self, thing: object) -> bool:
        """Whether more than one variable or container holds it, or it outlives the call."""
        return id(thing) in self.heap.old or self.heap.holders(thing, self.scopes) > 1

    def may_be_same(self, a: object, b: object) -> bool:
        """Whether two objects are one on some of the paths that have been joined."""
        a, b = (each.cells if isinstance(each, Array) else each for each in (a, b))
        return a is not b and any(alias is b for alias in self._aliases.get(id(a), ()))

    def each(self, run: Callable[..., Value], *values: object) -> Value:
        """`run(*values)`, for each option of those that are a `Choice`."""
        for position, value in enumerate(values):
            if isinstance(value, Choice):
                options = [(flag, option) for flag, option in value.options if self.decided(flag) is not False]
                return self.among(
                    options, lambda option, at=position: self.each(run, *values[:at], option, *values[at + 1 :])
                )
            self.heap.check(value)
        return run(*values)

    def among(self, options: Sequence[tuple[Value, Value]], run: Callable[..., Value]) -> Value:
        """`run` of the first option whose truth value holds, or else of the last."""
        if not options:
            raise Ended
        (flag, option), *others = options
        return self.fork(flag, lambda: run(option), lambda: self.among(others, run)) if others else run(option)


def _learned(facts: dict[int, bool], truth: Number, outcome: bool) -> dict[int, bool]:
    facts, pending = dict(facts), [(truth, outcome)]
    while pending:
        truth, outcome = pending.pop()
        facts[truth.key] = outcome
        if truth.logic and truth.logic[0] in ("not", "and" if outcome else "or"):
            pending += [(operand, outcome != (truth.logic[0] == "not")) for operand in truth.logic[1]]
    return facts


def _only_computes(arm: Path, end: Path) -> bool:
    is_unchanged = end.snapshot.keys() == arm.snapshot.keys()
    is_unchanged = is_unchanged and all(end.snapshot[key] is contents for key, contents in arm.snapshot.items())
    return is_unchanged and end.block is arm.block and all(isinstance(each, _PURE) for each in end.block.code)


def _can_be_picked(ends: Sequence[Path]) -> bool:
    """Two truth values become `and` or `or`, from which a proof learns more than from a branch."""
    if all(is_truth(end.value) for end in ends):
        return True
    return all(is_number(end.value) and not end.block.code for end in ends) and ends[0].value is not ends[1].value


def _around(blocks: Sequence[Block]) -> Block:
    return next(block for block in blocks[0].chain if all(map(block.holds, blocks)))

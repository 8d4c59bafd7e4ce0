"""Executes statements. A loop is unrolled, or else becomes a loop of A-IR whose states are found by trial passes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from aporia.frontends.c.expressions import Expressions, Frame
from aporia.frontends.c.memory import MIXED
from aporia.frontends.c.paths import Path
from aporia.frontends.c.tree import LONG, Node, Symbol
from aporia.frontends.c.values import (
    FALSE,
    TRUE,
    Address,
    Cell,
    Content,
    MaybeSet,
    Memory,
    Number,
    Single,
    Storage,
    fixed,
    split,
)
from aporia.frontends.c.writing import Block, Ended
from aporia.frontends.python.guest.lifting import instructions as code
from aporia.records import record

# The most passes and instructions to which a loop is unrolled: one of a fixed length; one that also walks through an
# array; and one that walks through an array until the inputs end it.
_PLAIN, _WALKING, _WALKING_UNDECIDED = (16, 2000), (4096, 40_000), (64, 4000)
# Unrolled passes that may each be the last nest this deep, and then start again from the loop's own block.
_MOST_NESTED = 6


class Statements(Expressions):
    def execute(self, node: Node) -> None:
        self.spend()
        self.place, frame, parts = node.place, self.frames[-1], node.children
        match node.kind:
            case "block":
                self._block(parts)
            case "group":
                for each in parts:
                    self.execute(each)
            case "declare":
                self._declare(node)
            case "if":
                test = self.condition(parts[0])
                self.place = parts[0].place
                otherwise = partial(self.execute, parts[2]) if parts[2:] else lambda: None
                self.branch(test, partial(self.execute, parts[1]), otherwise)
            case "switch":
                self._switch(*parts)
            case "loop":
                _Loop(self, node).run()
            case "return":
                if parts:
                    value = self.cast(self.value(parts[0]), frame.result.type)
                    self.store(Address(frame.result, frame.result.type), value)
                self.jump(frame)
            case "break" | "continue":
                self.jump((frame.breaks if node.kind == "break" else frame.continues)[-1])
            case "goto":
                if node.text not in frame.labels:
                    self.refuse("a `goto` leads backwards, or into a block")
                self.jump(frame.labels[node.text])
            case "nothing":
                pass
            case _:
                self.discard(node)

    def _block(self, statements: Sequence[Node], cases: dict[Node, object] | None = None) -> None:
        """With the keys of its `cases`, it is entered only by those."""
        frame = self.frames[-1]
        frame.labels |= {each.text: object() for each in statements if each.kind == "label"}
        paths, earlier = [self.path] if cases is None else [], {path.block for _, path in self.waiting}
        for each in statements:
            if each.kind in ("label", "case", "default"):
                key = frame.labels.pop(each.text) if each.kind == "label" else (cases or {})[each]
                paths = self.follow(self.path, partial(self.arrive, key, paths))
            elif paths:
                paths = self.follow(paths[0], partial(self.execute, each))
        own = _storages_of(statements, frame)
        for index, (key, (block, memory)) in enumerate(self.waiting if own else ()):
            if key is not frame and block not in earlier:  # a jump out of it ends their lifetimes too
                self.waiting[index] = key, Path(block, self.without(memory, own))
        self.join(paths)
        if own:
            self.memory = self.without(self.memory, own)

    def _declare(self, node: Node) -> None:
        assert node.symbol
        if not node.symbol.is_static:
            storage = self.storage(node.symbol)
            for index in range(node.type.cells):
                self.memory.pop((storage, index), None)
            if node.children:
                value = self.initialised(node.type, node.children[0])
                self.store(Address(storage, node.type), value)
                self.name_value(node.symbol, value, node.symbol.place)

    def _switch(self, subject: Node, body: Node) -> None:
        cases = {each: object() for each in body.children if each.kind in ("case", "default")}
        if not set(_cases_in(body)) <= cases.keys():
            self.refuse("a `case` has a range, or stands in an inner block")
        value, done = self.number(self.value(subject)), object()

        def dispatch(numbered: Sequence[Node]) -> None:
            """By halves, so that many cases do not nest deeply."""
            if len(numbered) > 4:
                lower, upper = numbered[: len(numbered) // 2], numbered[len(numbered) // 2 :]
                with self.implicit():
                    is_low = self.test("lt", value, label(upper[0]))
                self.branch(is_low, partial(dispatch, lower), partial(dispatch, upper))
            elif numbered:
                file, line, column = numbered[0].place[:3]
                self.place = file, line, column, line, column + len("case")
                is_taken = self.test("eq", value, label(numbered[0]))
                self.branch(is_taken, partial(self.jump, cases[numbered[0]]), partial(dispatch, numbered[1:]))
            else:
                self.jump(next((key for each, key in cases.items() if each.kind == "default"), done))

        def label(case: Node) -> Number:
            return self.converted(fixed(case.value, LONG), value.type)

        self.place = subject.place
        numbered = sorted((each for each in cases if each.kind == "case"), key=lambda each: label(each).fixed)
        self.follow(self.path, partial(dispatch, numbered))
        self.frames[-1].breaks.append(done)
        ends = self.follow(self.path, partial(self._block, body.children, cases))
        self.frames[-1].breaks.pop()
        self.arrive(done, ends)


def _storages_of(statements: Sequence[Node], frame: Frame) -> set[Storage]:
    """Of a block's variables and compound literals."""
    owners: list[Symbol | Node | None] = [
        each.symbol for group in statements if group.kind == "group" for each in group.children
    ]
    if any(isinstance(each, Node) for each in frame.storages):
        owners += (node for each in statements for node in each.walk() if node.kind == "literal")
    return {frame.storages[each] for each in owners if each and each in frame.storages}


def _cases_in(node: Node) -> list[Node]:
    """Those of a switch's body, however deep, but not those of a switch inside it."""
    if node.kind in ("case", "default", "cases"):
        return [node]
    return [case for each in node.children if each.kind != "switch" for case in _cases_in(each)]


@record(frozen=False)
class _Counting:
    """A loop such as `for (i = a; i < b; i++)`, whose number of passes is known when it starts."""

    cell: Cell
    start: Number
    count: Number
    lo: float  # of the counter, within a pass
    hi: float
    step: int
    bound_cells: set[Cell]  # that the bound is computed from


class _Loop:
    def __init__(self, m: Statements, node: Node) -> None:
        self.m, self.node = m, node
        self.test, self.step, self.body = node.children
        self.start = Path(m.block, dict(m.memory))
        self.done, self.next = object(), object()
        self.marks = len(m.block.code), len(m.waiting), len(m.named), m.size

    def run(self) -> None:
        m, frame = self.m, self.m.frames[-1]
        frame.breaks.append(self.done)
        frame.continues.append(self.next)
        try:
            if not self._unrolled():
                self._roll()
        finally:
            del frame.breaks[-1], frame.continues[-1]
        m.arrive(self.done, [])

    def _rewind(self) -> None:
        m = self.m
        m.block, m.memory, m.place = self.start.block, dict(self.start.memory), self.node.place
        del m.block.code[self.marks[0] :], m.waiting[self.marks[1] :], m.named[self.marks[2] :]
        m.size = self.marks[3]

    def _leave_unless_true(self) -> None:
        m = self.m
        if self.test.kind != "nothing":
            truth = m.condition(self.test)
            m.place = self.test.place
            m.branch(truth, lambda: None, partial(m.jump, self.done))

    def _body(self) -> None:
        m = self.m
        m.arrive(self.next, m.follow(m.path, partial(m.execute, self.body)))

    def _pass(self) -> None:
        parts: list[Callable[[], None]] = [self._leave_unless_true, self._body, partial(self.m.execute, self.step)]
        for part in parts[1::-1] if self.node.text == "do" else parts:
            part()

    def _unrolled(self) -> bool:
        """Whether it ended within the passes that are worth writing out."""
        m, home, earlier = self.m, self.start.block, None
        for passes in range(1, _WALKING[0] + 2):
            first = len(m.lookups)
            if not m.follow(m.path, self._pass):
                return True
            lookups, is_undecided = m.lookups[first:], len(m.waiting) > self.marks[1]
            if lookups and lookups != earlier:  # in a loop of A-IR, each would be a tree of selections
                most_passes, most_size = _WALKING_UNDECIDED if is_undecided else _WALKING
            else:
                most_passes, most_size = (0, 0) if is_undecided else _PLAIN
            if passes > most_passes or m.size - self.marks[3] > most_size:
                return False
            earlier = lookups
            if len(m.block.chain) > len(home.chain) + _MOST_NESTED:
                m.join([m.path], home)
        return False

    def _roll(self) -> None:
        """Each trial pass shows more cells that a pass changes, until there are no more."""
        m, changing, may_count = self.m, dict[Cell, list[Content]](), True
        while True:
            self._rewind()
            counting = self._counting() if may_count else None
            outside = m.block
            states = {cell: self._state(cell, seen) for cell, seen in changing.items()}
            if counting:
                states[counting.cell] = counter = m.variable(counting.start.type, counting.lo, counting.hi)
                m.assign(counter, counting.start)
            head, going, body = m.memory | states, m.flag(), Block(outside)
            m.assign(going, TRUE)
            loop = code.Repeat(m.register(counting.count if counting else math.inf), body.code, m.origin())
            m.write(loop)
            self._name_states(states)
            ends = m.follow(Path(body, dict(head)), self._body if counting else self._pass)
            last = ends[0].memory if ends else head
            changed = [cell for cell in {**head, **last} if m.content(cell, head) != m.content(cell, last)]
            if counting and not {counting.cell, *counting.bound_cells}.isdisjoint(changed):
                may_count = False
                continue
            unforeseen = [
                cell for cell in changed if cell not in states or not _holds(states[cell], m.content(cell, last))
            ]
            for cell in unforeseen:
                changing.setdefault(cell, []).append(m.content(cell, last))
            if not unforeseen:
                break
        if ends:
            if counting:
                last[counting.cell] = m.whole("+", counter, fixed(counting.step))
            self._advance(states, last)
        if counting:  # it has made one more step by the time that the passes run out
            (least, most), start = counter.type.limits, counting.start
            lo, hi = max(least, min(start.lo, counter.lo - 1)), min(most, max(start.hi, counter.hi + 1))
            head[counting.cell] = replace(counter, lo=lo, hi=hi)
        self._leave(loop, going, outside, head if counting else None)

    def _counting(self) -> _Counting | None:
        m, test, step = self.m, self.test.bare, self.step.bare
        if self.node.text == "do" or test.kind != "binary" or not _is_step(step):
            return None
        direction, (left, right) = 1 if step.text[-1] == "+" else -1, test.children
        symbol = step.children[0].bare.symbol
        if not symbol or left.bare.symbol is not symbol or symbol.type.kind != "int" or left.type.kind != "int":
            return None
        has_effects = any(each.kind in ("call", "assign") or _is_step(each) for each in right.walk())
        if has_effects or test.text not in (("<", "<=") if direction > 0 else (">", ">=")):
            return None
        cell, first_read = (m.storage(symbol), 0), len(m.reads)
        start, bound = m.content(cell), m.number(m.value(right))
        cells = set(m.reads[first_read:])
        if not isinstance(start, Number) or cell in cells or (start.lo < 0 and not left.type.is_signed):
            return None
        end = m.whole("+", bound, fixed(direction)) if test.text[1:] else bound  # the first value that is not run
        lo, hi = symbol.type.limits
        if not max(lo, left.type.limits[0], -m.whole_limit) <= end.lo <= end.hi <= min(hi, m.whole_limit):
            return None  # the counter may overflow first
        first, second = (start, end) if direction > 0 else (end, start)
        least, most = (start.lo, end.hi - 1) if direction > 0 else (end.lo + 1, start.hi)
        if least > most:
            return None
        return _Counting(cell, start, m.whole("-", second, first), least, most, direction, cells)

    def _state(self, cell: Cell, seen: Sequence[Content]) -> Content:
        """Variables that start with what the cell holds, and can hold all that it was seen to."""
        m = self.m
        (first, is_set), *others = map(split, [m.content(cell), *seen])
        values = [each for each in (first, *(value for value, _ in others)) if each is not None]
        state: Single = MIXED
        if all(isinstance(each, Number) for each in values):
            type = m.number(values[0]).type
            lo, hi = (-math.inf, math.inf) if type.kind == "float" else type.limits
            state = m.variable(type, max(lo, -m.whole_limit), min(hi, m.whole_limit))
            state = replace(state, lo=lo, hi=hi) if type.kind == "float" else state
            m.assign(state, m.held(m.number(first)) if first and type.kind != "float" else m.number(first or FALSE))
        elif isinstance(values[0], Address) and all(_is_in_same_array(values[0], each) for each in values):
            state = replace(values[0], index=m.variable(LONG, -m.whole_limit, m.whole_limit))
            m.assign(state.index, values[0].index if first else FALSE)
        if is_set == TRUE and all(each == TRUE for _, each in others):
            return state
        flag = m.flag()
        m.assign(flag, is_set)
        return MaybeSet(state, flag)

    def _name_states(self, states: Memory) -> None:
        for symbol, storage in self.m.frames[-1].storages.items():
            value, _ = split(states.get((storage, 0)))
            if value and storage.type.is_number and not isinstance(symbol, Node):
                self.m.name_value(symbol, value, symbol.place, is_state=True)

    def _advance(self, states: Memory, last: Memory) -> None:
        """All at once, as one state's new value may be another's old one."""
        m, moves = self.m, []
        for cell, content in states.items():
            (state, flag), (value, is_set) = split(content), split(m.content(cell, last))
            if isinstance(state, Address) and isinstance(value, Address):
                state, value = state.index, value.index
            if isinstance(state, Number) and isinstance(value, Number):
                moves.append((state, value if state.type.kind == "float" else m.held(value)))
            if not flag.is_fixed:
                moves.append((flag, is_set))
        moves = [(state, value) for state, value in moves if state.register != value.register]
        moved = {state.register for state, _ in moves}
        for index, (state, value) in enumerate(moves):
            if value.register in moved:
                copy = m.variable(value.type, is_truth=value.is_truth)
                m.assign(copy, value)
                moves[index] = state, copy
        for state, value in moves:
            m.assign(state, value)

    def _leave(self, loop: code.Repeat, going: Number, outside: Block, after_all: Memory | None) -> None:
        """Brings the paths that left the loop out of its body. `after_all` is the memory if the passes run out."""
        m, groups = self.m, dict[object, list[Path]]()
        for key, path in m.waiting[self.marks[1] :]:
            groups.setdefault(key, []).append(path)
            m.assign(going, FALSE, path.block)
            loop.going = going.register
        del m.waiting[self.marks[1] :]
        m.block = outside
        for number, (key, paths) in enumerate(groups.items(), 1):
            memory, block = m.merged(paths), m.block
            if number < len(groups) or after_all is not None:
                with m.implicit():
                    (block, _), (m.block, _) = m.fork(m.flag_of(paths))
            m.waiting.append((key, Path(block, memory)))
        if after_all is not None:
            m.waiting.append((self.done, Path(m.block, after_all)))
        elif not groups:
            raise Ended


def _is_step(node: Node) -> bool:
    return node.kind == "unary" and node.text.endswith(("++", "--"))


def _is_in_same_array(a: Address, b: Single | None) -> bool:
    return isinstance(b, Address) and replace(a, index=b.index) == b


def _holds(state: Content, content: Content) -> bool:
    """Whether a loop's state can take this value."""
    (variable, flag), (value, is_set) = split(state), split(content)
    if flag == TRUE and is_set != TRUE:
        return False
    if isinstance(variable, Address) and value is not None:
        return _is_in_same_array(variable, value)
    return value is None or variable == MIXED or (isinstance(variable, Number) and isinstance(value, Number))

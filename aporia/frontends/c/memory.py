"""Reads and writes through pointers. An index that depends on the inputs becomes a tree of selections."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from aporia.frontends.c.arithmetic import Arithmetic
from aporia.frontends.c.tree import LONG, CType, Symbol
from aporia.frontends.c.values import (
    FALSE,
    NULL,
    TRUE,
    Address,
    Cell,
    Content,
    Either,
    MaybeSet,
    Memory,
    Number,
    Opaque,
    Pointer,
    Single,
    Storage,
    Value,
    fixed,
    split,
)
from aporia.frontends.real import NOT_LIFTED, UNDEFINED
from aporia.ir.formats import Precision
from aporia.outside.answers import Checkpoint

# An index that depends on the inputs may choose among this many elements.
_MOST_CHOICES = 4096
Evaluated = TypeVar("Evaluated")
MIXED = Opaque("it uses a value whose kind depends on the path taken")


class Addressing(Arithmetic):
    def __init__(self, precision: Precision, inputs: int, checkpoint: Checkpoint) -> None:
        super().__init__(precision, inputs, checkpoint)
        self.memory: Memory = {}  # of the path that is being followed
        self.reads: list[Cell] = []  # every one so far, on any path
        self.writes: list[Cell] = []
        self.written: dict[Storage, int] = {}  # on any path: one more than the last cell that was
        self.lookups: list[float] = []  # each fixed index of an array that was used

    def content(self, cell: Cell, memory: Memory | None = None) -> Content:
        memory = self.memory if memory is None else memory
        if cell in memory:
            return memory[cell]
        storage, index = cell
        return storage.initial[index] if index < len(storage.initial) else None

    def number(self, value: Value) -> Number:
        if not isinstance(value, Number):
            self.refuse(value.reason if isinstance(value, Opaque) else "it uses a pointer as a number")
        return value

    def pointer(self, value: Value) -> Pointer:
        if not isinstance(value, Address | Either):
            self.refuse(value.reason if isinstance(value, Opaque) else "it makes a pointer of a number")
        return value

    def is_true(self, value: Value) -> Number:
        if isinstance(value, Either):
            return self._picked_truth(value.condition, self.is_true(value.then), self.is_true(value.otherwise))
        if isinstance(value, Address | Symbol):
            return fixed(value != NULL)
        return self.truth(self.number(value))

    def each(self, pointer: Pointer, change: Callable[[Address], Pointer]) -> Pointer:
        if isinstance(pointer, Either):
            return Either(pointer.condition, self.each(pointer.then, change), self.each(pointer.otherwise, change))
        return pointer if pointer == NULL else change(pointer)

    def moved(self, pointer: Pointer, sign: str, steps: Number) -> Pointer:
        def move(address: Address) -> Address:
            is_plain = sign == "+" and address.index.is_fixed and not address.index.fixed
            index = steps if is_plain else self.held(self.whole(sign, address.index, steps))
            return replace(address, index=fixed(index.fixed) if index.is_fixed else replace(index, type=LONG))

        return self.each(pointer, move)

    def element(self, pointer: Pointer, when: Number = TRUE) -> Pointer:
        """What it points at, with each index fixed and within its bounds. `when` says which runs ask."""
        if isinstance(pointer, Either):
            with self.implicit():
                cases = self.both(when, pointer.condition), self.both(when, self.negated(pointer.condition))
            then, otherwise = self.element(pointer.then, cases[0]), self.element(pointer.otherwise, cases[1])
            return Either(pointer.condition, then, otherwise)
        storage, index, last = pointer.storage, pointer.index, pointer.length - 1
        if storage is None:
            self._require_when(when, FALSE, UNDEFINED, "a null pointer is followed")
            return pointer
        if pointer.length > 1 and index.is_fixed:
            self.lookups.append(index.fixed)
        with self.implicit():
            is_above, is_below = self.test("ge", index, 0), self.test("le", index, last)
            is_inside = self.both(is_above, is_below)
        if storage.is_open and pointer.length == storage.type.length:
            self._require_when(when, is_inside, NOT_LIFTED, f"the length of `{storage.name}` is not known")
        else:
            message = f"an index of `{storage.name}` is outside [0, {last}]"
            self._require_when(when, is_inside, UNDEFINED, message, index)
        lo, hi = int(min(max(index.lo, 0), last)), int(max(min(index.hi, last), 0))
        if hi - lo >= _MOST_CHOICES or (storage.is_open and lo < hi == last == storage.type.length - 1):
            self.refuse(f"an index that depends on the inputs may reach too many elements of `{storage.name}`")
        return self._among(pointer, lo, hi)

    def part(self, place: Pointer, offset: int, type: CType, length: int = 1) -> Pointer:
        """Of an `element`: one of its fields, or with a length the start of an array in it."""
        return self.each(place, lambda each: Address(each.storage, type, each.cell + offset, length))

    def load(self, place: Pointer, type: CType) -> Value:
        """`place` is an `element`. A struct may be copied though some of it was never set."""
        if type.is_aggregate:
            return tuple(self._gathered(place, offset) for offset in range(type.cells))
        storages = [each.storage for each, _ in self._addresses(place, FALSE) if each.storage]
        return self.definite(self._gathered(place, 0), *storages)

    def definite(self, content: Content, *storages: Storage) -> Single:
        """In the runs where the cell was set."""
        if content is not None and not isinstance(content, MaybeSet):
            return content
        unknown = next((each.unknown for each in storages if each.unknown), "")
        name = f"`{storages[0].name}`" if storages else "a value"
        exception, message = (NOT_LIFTED, unknown) if unknown else (UNDEFINED, f"{name} is read before it is set")
        self.require(content.is_set if content else FALSE, exception, message)
        assert content
        return content.value

    def store(self, place: Pointer, value: Value) -> None:
        contents = value if isinstance(value, tuple) else (value,)
        for address, when in self._addresses(place, TRUE):
            if address.storage is None:
                continue
            self.spend(len(contents))
            end = address.cell + len(contents)
            self.written[address.storage] = max(self.written.get(address.storage, 0), end)
            for index, content in enumerate(contents, address.cell):
                cell = address.storage, index
                self.writes.append(cell)
                self.memory[cell] = content if when.is_fixed else self._picked(when, content, self.content(cell))

    def in_any_order(self, steps: Sequence[Callable[[], Evaluated]]) -> list[Evaluated]:
        """C leaves the order of operands to the compiler, so none may change what another uses."""
        values, used, changed, start = [], set[Cell](), set[Cell](), len(self.writes)
        marks = [(len(self.reads), start)]
        for step in steps:
            values.append(step())
            marks.append((len(self.reads), len(self.writes)))
        for first, last in pairwise(marks) if len(self.writes) > start else ():
            reads, writes = set(self.reads[first[0] : last[0]]), set(self.writes[first[1] : last[1]])
            if shared := (writes & used) | (reads & changed):
                name = min(storage.name for storage, _ in shared)
                self.refuse(f"one operand changes `{name}` and another uses it, in an order that C leaves open")
            used |= reads | writes
            changed |= writes
        return values

    def without(self, memory: Memory, storages: Collection[Storage]) -> Memory:
        """As it is when their lifetime has ended."""
        kept = {cell: content for cell, content in memory.items() if cell[0] not in storages}
        self.spend(len(kept) // 50)
        for cell, content in kept.items():
            value = content.value if isinstance(content, MaybeSet) else content
            if isinstance(value, Address | Either):
                targets = (each.storage for each, _ in self._addresses(value, FALSE))
                if any(each in storages for each in targets):
                    kept[cell] = Opaque("it uses a pointer to a variable whose lifetime may have ended")
        return kept

    def _require_when(
        self, when: Number, condition: Number, exception: str, message: str, value: Number | None = None
    ) -> None:
        with self.implicit():
            condition = self.either(self.negated(when), condition)
        self.require(condition, exception, message, value)

    def _among(self, address: Address, lo: int, hi: int) -> Pointer:
        if lo == hi:
            return replace(address, index=fixed(lo))
        middle = (lo + hi) // 2
        with self.implicit():
            is_low = self.test("le", address.index, middle)
        return Either(is_low, self._among(address, lo, middle), self._among(address, middle + 1, hi))

    def _addresses(self, place: Pointer, when: Number) -> Iterator[tuple[Address, Number]]:
        """Each with the condition under which it is the one. From `FALSE`, no condition is computed."""
        if isinstance(place, Address):
            yield place, when
        elif when == FALSE:
            yield from (*self._addresses(place.then, when), *self._addresses(place.otherwise, when))
        else:
            with self.implicit():
                cases = self.both(when, place.condition), self.both(when, self.negated(place.condition))
            yield from self._addresses(place.then, cases[0])
            yield from self._addresses(place.otherwise, cases[1])

    def _gathered(self, place: Pointer, offset: int) -> Content:
        if isinstance(place, Either):
            then, otherwise = self._gathered(place.then, offset), self._gathered(place.otherwise, offset)
            return self._picked(place.condition, then, otherwise)
        if place.storage is None:
            return None
        self.reads.append((place.storage, place.cell + offset))
        return self.content((place.storage, place.cell + offset))

    def _picked(self, condition: Number, then: Content, otherwise: Content) -> Content:
        if then == otherwise:
            return then
        (a, has_a), (b, has_b) = split(then), split(otherwise)
        with self.implicit():
            value: Single = MIXED
            if a is None or b is None or a == b:
                value = a or b or MIXED
            elif isinstance(a, Number) and isinstance(b, Number):
                value = self.select(condition, a, b)
            elif isinstance(a, Address | Either) and isinstance(b, Address | Either):
                value = Either(condition, a, b)
            is_set = self._picked_truth(condition, has_a, has_b)
        return value if is_set == TRUE else MaybeSet(value, is_set)

    def _picked_truth(self, condition: Number, then: Number, otherwise: Number) -> Number:
        if then == otherwise:
            return then
        return self.either(self.both(condition, then), self.both(self.negated(condition), otherwise))

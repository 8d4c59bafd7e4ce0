"""Makes one state of those in which several paths arrive, with a variable for each number on which they differ."""

import copy
import dataclasses
from collections import OrderedDict, deque
from collections.abc import Sequence
from types import MethodType

from .heap import TORN, Contents, Heap, Snapshot, write
from .kinds import RECORD_TYPES, complex_type_of, is_array, is_complex, is_constant, is_number, is_truth, types_of
from .program import Program
from .values import (
    UNBOUND,
    WHOLE_LIMIT,
    Array,
    Choice,
    Closure,
    Complex,
    Number,
    Scope,
    Symbolic,
    Text,
    Value,
    from_ndarray,
    new_array,
)

# What each path has in one place, by the path's position. A path that has nothing there is left out.
Sides = dict[int, Value]
# So many values are compared in the time that it takes to follow one node.
_COMPARISONS_PER_NODE = 10


class Merger:
    def __init__(self, program: Program, heap: Heap, snapshots: Sequence[Snapshot]) -> None:
        self.moves: list[tuple[Number, Sides]] = []  # each new variable, and what each path must set it to
        self.named: list[tuple[Scope, str, Value]] = []  # the merged values that have a name
        self.outline: list[Value] = []  # two merges with one outline have the same variables in the same places
        self.copies: list[tuple[Value, Sides]] = []  # each new mutable object, and those that it stands for
        self._program = program
        self._heap = heap
        self._snapshots = snapshots
        self._done: dict[Value, tuple[int, Value]] = {}

    def snapshot(self, scopes: Sequence[Scope], carried: Sequence[Value] = ()) -> Snapshot:
        """`scopes` are those in use, and `carried` the value that each path brings."""
        heap, snapshots = self._heap, self._snapshots
        merged: Snapshot = {}
        alive = {id(scope) for scope in scopes} | heap.modules
        reachable: list[set[int]] = []
        keys = {key for snapshot in snapshots for key in snapshot}
        # In the order in which they were first changed, which unlike their addresses is the same in each run.
        for key in [key for key in heap.objects if key in keys]:
            thing = heap.objects[key]
            if isinstance(thing, Scope) and key not in alive and not thing.is_captured:
                continue
            sides = {side: heap.contents(thing, snapshot) for side, snapshot in enumerate(snapshots)}
            if key not in alive and any(contents is not sides[0] for contents in sides.values()):
                reachable = reachable or [
                    heap.reachable([*scopes, *carried[side : side + 1]], snapshot)
                    for side, snapshot in enumerate(snapshots)
                ]
                # What a path cannot reach is garbage there, or else belongs to a module.
                sides = {side: contents for side, contents in sides.items() if key in reachable[side]}
            merged[key] = self._contents(thing, sides) if sides else TORN
        return merged

    def value(self, sides: Sides) -> Value:
        first = next(iter(sides.values()))
        if all(_is_same(first, value) for value in sides.values()):
            self.outline.append(None)
            return first
        groups: dict[Value, Sides] = {}
        flags: dict[Value, Sides] = {}
        for side, value in sides.items():
            for flag, option in value.options if isinstance(value, Choice) else [(True, value)]:
                kind = self._kind(option, side)
                if kind not in groups:
                    groups[kind], flags[kind] = {}, dict.fromkeys(sides, False)
                groups[kind][side], flags[kind][side] = option, flag
        self.outline.append(list(groups))
        options = [self._alike(kind[0], group) for kind, group in groups.items()]
        if len(options) == 1:
            return options[0]
        return Choice([(self.value(flag), option) for flag, option in zip(flags.values(), options, strict=True)])

    def _contents(self, thing: object, sides: dict[int, Contents]) -> Contents:
        first = next(iter(sides.values()))
        if all(contents is first for contents in sides.values()):
            return first
        if any(contents is TORN for contents in sides.values()):
            return TORN
        is_container = isinstance(thing, list | deque | dict | set) and id(thing) not in self._heap.modules
        if is_container and any(list(each) != list(first) for each in sides.values()):
            self.outline.append("torn")
            return TORN
        merged = {}
        self._program.spend(len(first) * len(sides) // _COMPARISONS_PER_NODE)
        for name in {name: None for contents in sides.values() for name in contents}:
            moves = len(self.moves)
            merged[name] = self.value({side: contents.get(name, UNBOUND) for side, contents in sides.items()})
            if isinstance(thing, Scope) and len(self.moves) > moves:
                self.named.append((thing, name, merged[name]))
        return merged

    def _kind(self, value: Value, side: int) -> tuple[Value, ...]:
        """Values of one kind can be merged part by part."""
        if is_number(value) and not (type(value) is int and abs(value) > WHOLE_LIMIT):
            return ("number",)
        if is_complex(value):
            return "complex", complex_type_of(value)
        if isinstance(value, tuple):
            return "tuple", type(value), len(value)
        if is_array(value) and getattr(value, "mask", None) is None:
            kind, memory = (value.kind, value.index) if isinstance(value, Array) else (value.dtype.type, value)
            return "array", value.shape, kind, memory.flags.writeable, memory.flags.fnc
        if is_constant(value):
            return "other", type(value), repr(value)
        is_record = dataclasses.is_dataclass(value) and not isinstance(value, type | Symbolic)
        is_record = is_record or issubclass(type(value), tuple(RECORD_TYPES))
        if type(value) in (list, deque, dict, OrderedDict) or is_record or id(value) in self._heap.made:
            contents = self._heap.contents(value, self._snapshots[side])
            return (
                ("other", id(value)) if contents is TORN else ("mutable", type(value), tuple(contents), _limit(value))
            )
        if isinstance(value, Closure) and not (value.defaults or value.keyword_defaults):
            return "other", value.node, id(value.scope)
        if isinstance(value, Text):
            return ("text",)
        if isinstance(value, MethodType):
            return "other", id(value.__func__), id(value.__self__)
        return "other", value if type(value) is str else id(value)

    def _alike(self, kind: str, sides: Sides) -> Value:
        first = next(iter(sides.values()))
        if kind in ("other", "text") or all(_is_same(first, value) for value in sides.values()):
            self.outline.append(None)
            return first
        if kind == "number":
            types = frozenset().union(*map(types_of, sides.values()))
            variable = self._program.variable(types, all(map(is_truth, sides.values())))
            self.outline.append(types)
            self.moves.append((variable, sides))
            return variable
        if kind == "complex":
            real = self.value({side: _float_part(value.real) for side, value in sides.items()})
            imag = self.value({side: _float_part(value.imag) for side, value in sides.items()})
            is_fixed = not (isinstance(real, Number) or isinstance(imag, Number))
            return first if is_fixed else Complex(real, imag, complex_type_of(first))
        if kind == "tuple":
            parts = [self.value({side: value[at] for side, value in sides.items()}) for at in range(len(first))]
            return tuple.__new__(type(first), parts)
        # An object that stands in two places is still one object afterwards.
        identity = tuple((side, id(value)) for side, value in sides.items())
        if identity in self._done:
            position, merged = self._done[identity]
            self.outline.append(position)
            return merged
        return self._array(identity, sides) if kind == "array" else self._mutable(identity, sides)

    def _array(self, identity: object, sides: Sides) -> Array:
        arrays = {side: self._heap.own(each) for side, each in sides.items()}
        arrays = {side: each if isinstance(each, Array) else from_ndarray(each) for side, each in arrays.items()}
        columns = {}
        for side, array in arrays.items():
            cells = self._heap.contents(array.cells, self._snapshots[side])
            columns[side] = [cells[at] for at in array.index.ravel().tolist()]
        elements = [self.value(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)]
        first = next(iter(arrays.values()))
        merged = new_array(elements, first.shape, first.kind, like=first.index)
        merged.index.flags.writeable = first.index.flags.writeable
        self._done[identity] = len(self._done), merged
        self.copies.append((elements, {side: array.cells for side, array in arrays.items()}))
        return merged

    def _mutable(self, identity: object, sides: Sides) -> Value:
        first = next(iter(sides.values()))
        merged = copy.copy(first) if isinstance(first, list | deque | dict) else object.__new__(type(first))
        self._done[identity] = len(self._done), merged
        contents = {side: self._heap.contents(value, self._snapshots[side]) for side, value in sides.items()}
        if isinstance(merged, dict):
            merged.clear()
        elif not isinstance(merged, list | deque):
            self._heap.made[id(merged)] = merged
        write(merged, self._contents(merged, contents))
        self.copies.append((merged, sides))
        return merged


def _float_part(part: Value) -> Value:
    return part if isinstance(part, Number) else float(part)


def _limit(value: object) -> int | None:
    return value.maxlen if isinstance(value, deque) else None


def _is_same(a: object, b: object) -> bool:
    if a is b:
        return True
    if isinstance(a, Number):
        return isinstance(b, Number) and a.register == b.register and a.types == b.types
    return type(a) is type(b) and is_number(a) and bool(a == b) and (bool(a) or repr(a) == repr(b))

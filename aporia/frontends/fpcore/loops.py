"""FPCore's loops. `while` and a long `for` become a `loop`; tensors and the `for`s that index them are unrolled."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from aporia.frontends.fpcore.code import Code, Level, Listing, TooLarge, choice, infix, negation, number
from aporia.frontends.fpcore.reader import Inexpressible, Node, brief
from aporia.frontends.fpcore.tensors import Value, elements, mapped, shape_of, shaped

# `while` has no cap and `loop` needs one. A model that never settles pays this many passes at every point.
PASS_LIMIT = 10_000
# No text that the importer allows has room for more passes than this, written out.
_MOST_UNROLLED = 10_000

Scope = Mapping[str, Value]


class Expressions(Protocol):
    listing: Listing
    guard: Code | None  # holds when the arms that enclose this place are taken

    def value(self, node: Node, scope: Scope) -> Value: ...
    def scalar(self, node: Node, scope: Scope) -> Code: ...
    def condition(self, node: Node, scope: Scope) -> Code: ...
    def bind(self, wanted: str, value: Value) -> Value: ...


class Loop:
    """One loop's variables. Each method gives the scope, or the tensor, that the loop leaves."""

    def __init__(self, within: Expressions, bindings: Sequence[Node], scope: Scope, sequential: bool) -> None:
        self._within, self._listing = within, within.listing
        self._variables = named(bindings, parts=2)
        self._outer, self._sequential = scope, sequential

    def while_(self, condition: Node) -> Scope:
        if condition == "TRUE":
            raise Inexpressible("its loop never ends")
        within, listing, inner = self._within, self._listing, self._started(as_states=True)
        # `while` tests before each pass and `until` after, so the first test decides a loop of one pass around it.
        entered = within.condition(condition, inner)
        entered = infix(within.guard, "and", entered, Level.AND) if within.guard else entered
        guard, within.guard = within.guard, None
        entry = listing.loop = listing.add(f"loop (if {entered.at(Level.OR)} then 1 else 0) {{")
        header = listing.loop = listing.add("")
        self._advance_all(inner)
        header.text = f"loop {PASS_LIMIT} until {negation(within.condition(condition, inner)).text} {{"
        listing.loop, within.guard = entry.loop, guard
        return inner

    def for_(self, indices: Sequence[Node]) -> Scope:
        counts = self._counts(indices)
        updates = tuple(update for _, (_, update) in self._variables)
        if all(count.value is not None for _, count in counts) and _needs_constants(updates):
            inner = self._started(as_states=False)
            for position in self._positions(counts):
                inner = self._next(inner, position)
            return inner
        within, listing, inner = self._within, self._listing, self._started(as_states=True)
        guard, outer_loop, counters = within.guard, listing.loop, {}
        for name, count in counts:
            counters[name] = replace(self._state(name, number(0.0)), is_whole=True)
            count = count if count.is_whole else Code(f"ceil({count.text})")
            count = choice(within.guard, count, number(0.0)) if within.guard else count
            listing.loop, within.guard = listing.add(f"loop {count.at(Level.ATOM)} {{"), None
        self._advance_all(inner | counters)
        for counter in reversed(counters.values()):
            self._advance(counter, infix(counter, "+", number(1.0), Level.SUM))
            listing.loop = listing.loop and listing.loop.loop
        listing.loop, within.guard = outer_loop, guard
        return inner

    def tensor(self, indices: Sequence[Node], element: Node) -> Value:
        counts, inner, found = self._counts(indices), self._started(as_states=False), []
        for position in self._positions(counts):
            inner = self._next(inner, position)
            found.append(self._within.bind("element", self._within.value(element, inner | position)))
        return shaped(found, [_size(count) for _, count in counts])

    def _counts(self, indices: Sequence[Node]) -> list[tuple[str, Code]]:
        return [(name, self._within.scalar(count, self._outer)) for name, (count,) in named(indices, parts=1)]

    def _positions(self, counts: list[tuple[str, Code]]) -> Iterator[dict[str, Value]]:
        sizes = [_size(count) for _, count in counts]
        if max([math.prod(sizes), *sizes]) > _MOST_UNROLLED:
            raise TooLarge
        for position in itertools.product(*map(range, sizes)):
            yield {name: number(float(index)) for (name, _), index in zip(counts, position, strict=True)}

    def _started(self, as_states: bool) -> dict[str, Value]:
        inner = dict(self._outer)
        for name, (start, _) in self._variables:
            value = self._within.value(start, inner if self._sequential else self._outer)
            inner[name] = self._states(name, value) if as_states else self._within.bind(name, value)
        return inner

    def _next(self, inner: dict[str, Value], position: dict[str, Value]) -> dict[str, Value]:
        """One unrolled pass."""
        after = dict(inner)
        for name, (_, update) in self._variables:
            scope = (after if self._sequential else inner) | position
            after[name] = self._within.bind(name, self._within.value(update, scope))
        return after

    def _advance_all(self, inner: Scope) -> None:
        waiting = []
        for position, (name, (_, update)) in enumerate(self._variables, 1):
            value = self._within.value(update, inner)
            if shape_of(value) != shape_of(inner[name]):
                raise Inexpressible(f"`{brief(name)}` changes its shape from pass to pass")
            is_last = self._sequential or position == len(self._variables)
            if not (is_last and isinstance(value, Code)):
                value = mapped(value, lambda each: self._within.bind(f"next_{name}", replace(each, value=None)))  # noqa: B023
            pairs = list(zip(elements(inner[name]), elements(value), strict=True))
            if any(state.is_truth != each.is_truth for state, each in pairs):
                raise Inexpressible(f"`{brief(name)}` changes between a number and a condition")
            for pair in pairs if is_last else ():
                self._advance(*pair)
            waiting += [] if is_last else pairs
        for pair in waiting:
            self._advance(*pair)

    def _states(self, name: str, start: Value) -> Value:
        return mapped(start, lambda each: self._state(name, each))

    def _state(self, wanted: str, start: Code) -> Code:
        """A state is always a result, so in an arm that is not taken it must hold something harmless."""
        listing, guard = self._listing, self._within.guard
        state = Code(listing.fresh(wanted), is_truth=start.is_truth)
        idle = Code("false" if start.is_truth else "0")
        start = choice(guard, start, idle) if guard else start
        nested = listing.loop is not None
        listing.add_outside_loops(f"state {state.text} = {(idle if nested else start).text}", defines=state.text)
        if nested:
            self._advance(state, start)
        return state

    def _advance(self, state: Code, value: Code) -> None:
        self._listing.add(f"advance {state.text} = {value.text}", defines=state.text)


def named(bindings: Sequence[Node], parts: int) -> list[tuple[str, list[Node]]]:
    found = []
    for binding in bindings:
        match binding:
            case (str(name), *values) if len(values) == parts:
                found.append((name, values))
            case _:
                raise Inexpressible(f"the binding {brief(binding)} is malformed")
    return found


def _size(count: Code) -> int:
    if count.value is None or not math.isfinite(count.value):
        raise Inexpressible(f"a tensor's size must be a constant, and {brief(count.text)} is not")
    return max(math.ceil(count.value), 0)


def _needs_constants(node: Node) -> bool:
    """Whether it indexes or makes a tensor, for which an index that is known now is needed, or far shorter."""
    return isinstance(node, tuple) and (
        node[:1] in (("ref",), ("tensor",), ("tensor*",)) or any(map(_needs_constants, node))
    )

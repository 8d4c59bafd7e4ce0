"""Picks elements out of an array, and finds those that an `advance` changes."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from math import prod
from typing import NamedTuple

from aporia.frontends.ap.semantics import unit_rules
from aporia.frontends.ap.semantics.emitter import Emitter, unit_text
from aporia.frontends.ap.semantics.operations import require_data, require_kind, require_single, shape_text
from aporia.frontends.ap.semantics.values import Type, Value, of_parts, parts_of, unknown
from aporia.frontends.ap.syntax import tree
from aporia.ir import model as ir
from aporia.ir.elements import Shape
from aporia.ir.limits import ARRAY_LIMIT
from aporia.source.diagnostics import Refusal, error
from aporia.source.numerals import number

# Along one axis: a place, a run of places, or a place that is known only when the model runs.
Pick = int | range | Value


class Selection(NamedTuple):
    picks: list[Pick]  # one for each axis of the array
    shape: Shape  # of what is picked


def whole_constant(emitter: Emitter, node: tree.Node, what: str) -> int | None:
    """None if an error hides it. It leaves no code."""
    mark = emitter.mark()
    value = _plain_number(emitter, node, what)
    emitter.forget(mark)
    if value.type.kind == "unknown":
        return None
    if value.type.constant is None:
        note = "the shape of an array is fixed when the model is compiled"
        raise Refusal(error("not-constant", f"{what} must be a constant", node.span, note=note))
    return _whole(value.type.constant, node, what)


def run_of(emitter: Emitter, node: tree.Range) -> range | None:
    first, last = (whole_constant(emitter, end, "the end of a run") for end in (node.first, node.last))
    if first is None or last is None:
        return None
    require_size(last - first + 1, node)
    return range(first, last + 1)


def require_size(size: int, node: tree.Node) -> None:
    if size > ARRAY_LIMIT:
        raise Refusal(error("limit", f"an array may have at most {ARRAY_LIMIT:,} elements", node.span))


def select(emitter: Emitter, array: Value, indices: Sequence[tree.Node]) -> Selection | None:
    """None if an error hides it."""
    shape = array.type.shape
    picks = [_pick(emitter, node, size) for node, size in zip(indices, [*shape, *[None] * len(indices)], strict=False)]
    if len(indices) > len(shape) and array.type.kind != "unknown":
        require_data(array)
        message = (
            f"this is {shape_text(shape)}, so it takes {_INDICES.get(len(shape), f'at most {len(shape)} indices')}"
        )
        raise Refusal(error("shape", message, array.node.span))
    known = [pick for pick in picks if pick is not None]
    if len(known) < len(picks) or len(picks) > len(shape):
        return None
    known += map(range, shape[len(picks) :])
    return Selection(known, tuple(len(pick) for pick in known if isinstance(pick, range)))


_INDICES = {0: "no index", 1: "one index"}


def subscript(emitter: Emitter, array: Value, indices: Sequence[tree.Node], node: tree.Node) -> Value:
    selection = select(emitter, array, indices)
    if selection is None:
        return unknown(node)
    if array.type.kind == "complex":
        real, imag = (_selected(emitter, each, selection, node) for each in parts_of(array))
        return of_parts(real, imag, node)
    return _selected(emitter, array, selection, node)


def _selected(emitter: Emitter, array: Value, selection: Selection, node: tree.Node) -> Value:
    picks, shape = selection
    own = array.type
    if not any(isinstance(pick, Value) for pick in picks):
        return part(array, places(own.shape, picks), shape, node)
    slots = array.slots
    for axis, pick in reversed(list(enumerate(picks))):
        inner = prod(len(each) for each in picks[axis + 1 :] if isinstance(each, range))
        size = own.shape[axis]
        rows = [slots[start : start + size * inner] for start in range(0, len(slots), size * inner or 1)]
        if isinstance(pick, Value):
            columns = [row[offset::inner] for row in rows for offset in range(inner)]
            slots = _chosen(emitter, pick, size, columns, own, node)
        else:
            run = pick if isinstance(pick, range) else [pick]
            slots = [slot for row in rows for at in run for slot in row[at * inner : (at + 1) * inner]]
    return Value(slots, Type(own.kind, own.unit, own.bare, shape=shape, whole=own.whole), node)


def part(array: Value, chosen: Sequence[int], shape: Shape, node: tree.Node) -> Value:
    """The elements at these places, in this shape."""
    if array.type.kind == "complex":
        real, imag = (part(each, chosen, shape, node) for each in parts_of(array))
        return of_parts(real, imag, node)
    kind, unit, bare, _, _, elements, whole, *_ = array.type
    if not shape:
        own = Type(kind, unit, bare, elements[chosen[0]] if elements else None, whole=whole)
        return Value((array.slots[chosen[0]],), own, node)
    own = Type(kind, unit, bare, None, shape, tuple(elements[at] for at in chosen) if elements else None, whole)
    return Value([array.slots[at] for at in chosen], own, node)


def places(shape: Shape, picks: Sequence[Pick]) -> list[int]:
    """Row by row, for picks that are all constant."""
    found = [0]
    for size, pick in zip(shape, picks, strict=True):
        assert not isinstance(pick, Value)
        found = [start * size + at for start in found for at in (pick if isinstance(pick, range) else (pick,))]
    return found


def candidates(emitter: Emitter, shape: Shape, picks: list[Pick]) -> Iterator[tuple[int | None, list[int]]]:
    """Each set of places that the picks may mean, after the slot of the condition on which they do."""
    options: list[Sequence[tuple[int | None, Pick]]] = []
    for size, pick in zip(shape, picks, strict=True):
        if isinstance(pick, Value):
            _guard(emitter, pick, size, pick.node, None)
            build = emitter.at(pick.node)
            options.append(
                [(build("eq", pick.slot, build.literal(float(at))), at) for at in emitter.sample(range(size))]
            )
        else:
            options.append([(None, pick)])
    for choice in product(*options):
        tests = [test for test, _ in choice if test is not None]
        emitter.spend(3 * len(tests))
        test = reduce(lambda one, other: emitter.build("and", one, other), tests) if tests else None
        yield test, places(shape, [pick for _, pick in choice])


def _pick(emitter: Emitter, node: tree.Node, size: int | None) -> Pick | None:
    """One that is out of range is reported, and then moved into range, so that the unit is still known."""
    if isinstance(node, tree.Range):
        run = run_of(emitter, node)
        if run and size is not None and not (run[0] >= 0 and run[-1] < size):
            raise _outside(f"{run[0]}..{run[-1]}", size, node)
        return run
    mark = emitter.mark()
    value = _plain_number(emitter, node, "an index")
    if value.type.kind == "unknown" or size is None:
        return None
    if size == 0:
        raise Refusal(error("index", "this array is empty", node.span))
    if value.type.constant is None:
        if size > 2**emitter.build.format.bits:
            raise Refusal(error("index", f"a number of {emitter.precision} cannot count {size:,} elements", node.span))
        return value
    emitter.forget(mark)
    at = _whole(value.type.constant, node, "an index")
    if not 0 <= at < size:
        emitter.report(_outside(str(at), size, node).diagnostic)
        return 0
    return at


def _outside(text: str, size: int, node: tree.Node) -> Refusal:
    message = f"the index {text} is out of range: there are {size:,} elements, from 0 to {size - 1}"
    note = f"indices do not count from the end; the last is {size - 1}" if text.startswith("-") else ""
    return Refusal(error("index", message, node.span, note=note))


def _plain_number(emitter: Emitter, node: tree.Node, what: str) -> Value:
    value = emitter.lower(node)
    require_kind(value, "number")
    require_single(value, what)
    unit_rules.require_plain(value, what)
    return value


def _whole(value: float, node: tree.Node, what: str) -> int:
    if not value.is_integer():
        raise Refusal(error("index", f"{what} must be a whole number, not {number(value)}", node.span))
    return int(value)


def _chosen(
    emitter: Emitter, index: Value, size: int, columns: list[Sequence[int]], own: Type, node: tree.Node
) -> Sequence[int]:
    """From each column, the element at the index: a tree of selections."""
    build, tests = emitter.at(node), {}

    def among(column: Sequence[int], first: int, last: int) -> int:
        if first == last:
            return column[first]
        middle = (first + last + 1) // 2
        if middle not in tests:
            tests[middle] = build("lt", index.slot, build.literal(float(middle)))
        below, above = among(column, first, middle - 1), among(column, middle, last)
        if own.kind == "truth":
            return build("or", build("and", tests[middle], below), build("and", build("not", tests[middle]), above))
        return build("select", tests[middle], below, above, unit=unit_text(own))

    emitter.spend(size * (len(columns) + 2))
    slots = [among(column, 0, len(emitter.sample(column)) - 1) for column in columns]
    _guard(emitter, index, size, node, slots[0] if len(slots) == 1 and size > 1 else None)
    return slots


def _guard(emitter: Emitter, index: Value, size: int, node: tree.Node, value: int | None) -> None:
    build = emitter.at(node)
    low, high = build("ge", index.slot, build.literal(0.0)), build("le", index.slot, build.literal(size - 1.0))
    holds = build("and", low, high)
    if not index.type.whole:
        holds = build("and", holds, build("eq", build("floor", index.slot), index.slot))
    raised = ir.Error("IndexError", f"the index must be a whole number from 0 to {size - 1}", build.span, build.calls)
    emitter.fragment.errors[raised] = None
    build.guard(list(emitter.fragment.errors).index(raised), holds, value)

"""Lowers `if`: on a constant, on a single condition, and element by element."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

from aporia.frontends.ap.semantics import unit_rules
from aporia.frontends.ap.semantics.complexes import both_parts, spread
from aporia.frontends.ap.semantics.emitter import Emitter, PastLimit, unit_text
from aporia.frontends.ap.semantics.operations import common_shape, require_kind
from aporia.frontends.ap.semantics.values import TRUTH, UNKNOWN, Type, Value, parts_of, unknown
from aporia.frontends.ap.syntax import tree
from aporia.ir import model as ir
from aporia.ir.limits import BLOCK_LIMIT
from aporia.source.diagnostics import Refusal, error

_SHARED = -1


class _Arm(NamedTuple):
    body: list[ir.Instruction]
    value: Value


def choose(emitter: Emitter, node: tree.If) -> Value:
    mark = emitter.mark()
    condition = emitter.lower(node.condition)
    own = condition.type
    if own.kind == "truth" and own.counted:
        emitter.forget(mark)
        return _decided(emitter, *((node.then, node.otherwise) if own.constant else (node.otherwise, node.then)), node)
    if emitter.build.depth >= BLOCK_LIMIT:
        raise PastLimit(f"`if`s may nest at most {BLOCK_LIMIT} deep")
    is_open = own.kind == "unknown" or not emitter.expands_calls
    then = _arm(emitter, node.then, is_open or own.constant == 0)
    otherwise = _arm(emitter, node.otherwise, is_open or own.constant == 1)
    require_kind(condition, "truth")
    if then is None or otherwise is None:
        if is_open or (left := then or otherwise) is None:
            return unknown(node)
        emitter.build.block += left.body
        return left.value.at(node)
    if any(each.type.kind == "complex" for arm in (then, otherwise) for each in (arm.value, *arm.value.parts)):
        then, otherwise = _both_complex(emitter, condition, then, otherwise, node)
        return (_elementwise if own.shape else _together)(emitter, condition, then, otherwise, node)
    if then.value.parts or otherwise.value.parts or own.shape or then.value.type.shape or otherwise.value.type.shape:
        return (_elementwise if own.shape else _together)(emitter, condition, then, otherwise, node)
    result = _merged(then.value, otherwise.value, node)
    if own.whole and own.constant is not None and result.kind != "unknown":
        result = result._replace(constant=(then if own.constant else otherwise).value.type.constant)
    arms = ir.Arm(tuple(then.body), then.value.slot), ir.Arm(tuple(otherwise.body), otherwise.value.slot)
    return Value((emitter.at(node).branch(condition.slot, *arms, unit_text(result)),), result, node)


def _decided(emitter: Emitter, taken: tree.Node, skipped: tree.Node, node: tree.If) -> Value:
    emitter.skip(skipped)
    value = emitter.lower(taken).at(node)
    if value.type.bare and not isinstance(skipped, tree.Number):
        # The 0 of `if i == 0 then 0 else u[i - 1]` has the unit of `u`.
        with emitter.trial():
            other = emitter.lower(skipped).type
        if other.kind == "number" and not other.bare:
            return value._replace(type=value.type._replace(unit=other.unit, bare=False))
    return value


def _arm(emitter: Emitter, node: tree.Node, may_be_ruled_out: bool) -> _Arm | None:
    """None if it may be ruled out, and has an index or a shape that would otherwise be an error."""
    problems = emitter.fragment.problems
    before = len(problems)
    with emitter.build.nested() as body:
        mark = emitter.mark() if may_be_ruled_out else None
        value = emitter.lower(node)
        kept = [each for each in problems[before:] if each.diagnostic.code not in ("index", "shape")]
        if mark and len(kept) < len(problems) - before:
            problems[before:] = kept
            emitter.undo(mark)
            return None
    return _Arm(body, value)


def _both_complex(emitter: Emitter, condition: Value, then: _Arm, otherwise: _Arm, node: tree.If) -> tuple[_Arm, _Arm]:
    """Where one arm gives a complex value, both do, and of the whole shape."""
    columns = [list(arm.value.parts or (arm.value,)) for arm in (then, otherwise)]
    for at, pair in enumerate(zip(*columns, strict=False)):
        if "complex" in (pair[0].type.kind, pair[1].type.kind):
            shape = common_shape(node.span, (condition, *pair))
            for column, value in zip(columns, pair, strict=True):
                slots = [slot for each in both_parts(emitter, value) for slot in spread(each, prod(shape))]
                kind = value.type.varying._replace(kind="complex", shape=shape)
                column[at] = value if value.type.kind == "unknown" else Value(slots, kind, value.node)
    first, second = (
        _Arm(arm.body, replace(arm.value, parts=tuple(column)) if arm.value.parts else column[0])
        for arm, column in zip((then, otherwise), columns, strict=True)
    )
    return first, second


def _merged(then: Value, otherwise: Value, node: tree.If) -> Type:
    if "complex" in (then.type.kind, otherwise.type.kind):
        if "unknown" in (then.type.kind, otherwise.type.kind):
            return UNKNOWN
        return _merged(parts_of(then)[0], parts_of(otherwise)[0], node)._replace(kind="complex")
    kind = "truth" if "truth" in (then.type.kind, otherwise.type.kind) else "number"
    require_kind(then, kind)
    require_kind(otherwise, kind)
    if kind == "truth":
        return TRUTH
    result = unit_rules.common("choose between {} and {}", node.span, then, otherwise)
    return result._replace(whole=True) if then.type.whole and otherwise.type.whole else result


def _together(emitter: Emitter, condition: Value, then: _Arm, otherwise: _Arm, node: tree.If) -> Value:
    """One branch, whose arms advance a copy for each element."""
    firsts, seconds = (arm.value.parts or (arm.value,) for arm in (then, otherwise))
    if len(firsts) != len(seconds):
        if "unknown" in (then.value.type.kind, otherwise.value.type.kind):
            return unknown(node)
        raise Refusal(error("shape", f"one arm gives {len(firsts)} values, and the other {len(seconds)}", node.span))
    build, values = emitter.at(node), []
    for first, second in zip(firsts, seconds, strict=True):
        own = _merged(first, second, node)._replace(shape=common_shape(node.span, (first, second)))
        if own.kind == "unknown" and "complex" in (first.type.kind, second.type.kind):
            return unknown(node)
        start = build.literal(False if own.kind == "truth" else 0.0)

        def merge(one: int, other: int, start: int = start, unit: str = unit_text(own)) -> int:
            target = build.copy(start, unit)
            then.body.append(ir.Advance(target, one, build.span, build.calls))
            otherwise.body.append(ir.Advance(target, other, build.span, build.calls))
            return target

        values.append(Value(emitter.over(merge, first.slots, second.slots), own, node))
    build.branch(
        condition.slot, ir.Arm(tuple(then.body), condition.slot), ir.Arm(tuple(otherwise.body), condition.slot)
    )
    return values[0] if len(values) == 1 else Value((0,), Type("several"), node, tuple(values))


def _elementwise(emitter: Emitter, condition: Value, then: _Arm, otherwise: _Arm, node: tree.If) -> Value:
    """A branch for each element, which holds the code that only that element needs."""
    own = _merged(then.value, otherwise.value, node)
    own = own._replace(shape=common_shape(node.span, (condition, then.value, otherwise.value)))
    if own.kind == "unknown" and "complex" in (then.value.type.kind, otherwise.value.type.kind):
        return unknown(node)
    tests = (*condition.slots, *condition.slots) if own.kind == "complex" else condition.slots
    bodies = [_by_element(emitter, arm, own.size) for arm in (then, otherwise)]
    build, unit = emitter.at(node), unit_text(own)

    def branch(at: int, test: int, one: int, other: int) -> int:
        return build.branch(test, ir.Arm(tuple(bodies[0][at]), one), ir.Arm(tuple(bodies[1][at]), other), unit)

    return Value(emitter.over(branch, range(own.size), tests, then.value.slots, otherwise.value.slots), own, node)


def _by_element(emitter: Emitter, arm: _Arm, size: int) -> list[list[ir.Instruction]]:
    """What several elements need is computed before the branches."""
    for each in ir.walk(tuple(arm.body)):
        if isinstance(each, (ir.Require, ir.Guard)) or (isinstance(each, ir.Loop) and each.until is not None):
            message = "with an array as its condition, an arm cannot hold a rule, an `until` or an index that varies"
            note = "choose for one element at a time: `[if x[i] > 0 then f(x[i]) else 0 for i in 0..n]`"
            raise Refusal(error("misplaced", message, arm.value.node.span, note=note))
    owners: dict[int, int] = {}

    def claim(slot: int, owner: int) -> None:
        owners[slot] = owner if owners.get(slot, owner) == owner else _SHARED

    for at, slot in enumerate(arm.value.slots):
        claim(slot, at if arm.value.type.shape else _SHARED)
    bodies: list[list[ir.Instruction]] = [[] for _ in range(size + 1)]  # the last is the shared one
    for each in reversed(arm.body):
        is_movable = isinstance(each, (ir.Constant, ir.Operation, ir.Branch))
        owner = owners.get(getattr(each, "target", 0), _SHARED) if is_movable else _SHARED
        bodies[owner].append(each)
        for slot in _operands([each]):
            claim(slot, owner)
    emitter.build.block += reversed(bodies.pop())
    return [body[::-1] for body in bodies]


def _operands(block: Sequence[ir.Instruction]) -> Iterator[int]:
    for each in ir.walk(tuple(block)):
        match each:
            case ir.Operation():
                yield from each.operands
            case ir.Branch():
                yield from (each.condition, each.then.value, each.otherwise.value)
            case ir.Copy() | ir.Advance():
                yield each.source
            case ir.Loop():
                yield each.count

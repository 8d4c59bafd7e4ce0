"""`let`, `state`, `advance`, `require` and the count of a `loop`, which mean the same in a model and in a `fn`."""

from dataclasses import replace

from aporia.frontends.ap.semantics import unit_rules
from aporia.frontends.ap.semantics.arrays import rows_of
from aporia.frontends.ap.semantics.complexes import both_parts, promoted
from aporia.frontends.ap.semantics.emitter import Emitter, unit_text
from aporia.frontends.ap.semantics.indexing import candidates, select
from aporia.frontends.ap.semantics.operations import require_data, require_kind, require_single, shape_text
from aporia.frontends.ap.semantics.values import UNKNOWN, Type, Value, of_parts, parts_of, unknown
from aporia.frontends.ap.syntax import tree
from aporia.ir import model as ir
from aporia.ir.limits import STEP_LIMIT
from aporia.source.diagnostics import Label, Refusal, error, replacement


def define(emitter: Emitter, statement: tree.Definition) -> list[Value]:
    """A value for each name. A state's stays bare, as its unit is still to be inferred."""
    values = []
    for value in _unpacked(emitter, statement.value, len(statement.names)):
        for annotation in statement.units:
            value = _annotated(emitter, value, annotation, statement.name)
        if value.type.bare and statement.kind == "let":
            value = value._replace(type=value.type._replace(bare=False))
        emitter.show_unit(value)
        values.append(value)
    return values


def held(emitter: Emitter, value: Value, always: bool = False) -> Value:
    """With a copy of each element that a loop will change, or that is displayed in another unit."""
    if len(value.slots) == 1 and value.slots[0] >= 0 and not (always or emitter.moving):
        return value  # the statement has computed it itself, and is in no loop of its own
    unit = unit_text(value.type)

    def hold(slot: int) -> int:
        is_needed = always or emitter.moves(slot) or (slot < 0 and emitter.shown_unit(slot) != unit)
        return emitter.at(value.node).copy(slot, unit) if is_needed else slot

    return Value(emitter.over(hold, value.slots), value.type, value.node)


def advance(emitter: Emitter, statement: tree.Advance) -> list[Value]:
    """All values are computed before any state changes. Gives them."""
    values = _unpacked(emitter, statement.value, len(statement.targets))
    moves: dict[int, int] = {}
    renamed: dict[str, Value] = {}
    for target, value in zip(statement.targets, values, strict=True):
        name = target.name
        if not emitter.is_visible(name.text):
            emitter.missing(name)
            continue
        state = (renamed.get(name.text) or emitter.lower(name)).at(name)
        changes = _changes(emitter, target, state, value)
        own = state.type.varying
        if (own.bare or own.kind == "unknown") and value.type.kind in ("number", "complex") and not value.type.bare:
            own = Type("complex" if own.kind == "complex" else "number", value.type.unit, shape=own.shape)
        slots = state.slots
        if name.text in emitter.frame.states and not (slots and emitter.moves(state.slot)):
            # Outside a loop, and in one that is written out, the name just passes to the new value.
            slots = [changes.get(at, slot) for at, slot in enumerate(slots)]
        else:
            moves |= {slots[at]: source for at, source in changes.items()}
        renamed[name.text] = Value(slots, own, statement.value)
    for name_text in renamed.keys() & emitter.frame.states:
        value = renamed[name_text]
        is_looping = value.slots is emitter.frame.names[name_text].slots
        emitter.frame.names[name_text] = value if is_looping else held(emitter, value)
    build = emitter.at(statement)
    early = {source: build.copy(source, emitter.shown_unit(source)) for source in _overwritten(moves)}
    for slot, source in moves.items():
        build.advance(slot, early.get(source, source))
    return values


def demand(emitter: Emitter, statement: tree.Rule) -> None:
    frame, top, mark = emitter.frame, tree.ungrouped(statement.condition), emitter.mark()
    is_equality = statement.kind == "require" and isinstance(top, tree.Binary) and top.operator == "=="
    tolerances = tuple(emitter.lower(node) for node in (statement.tolerance, statement.absolute) if node)
    for tolerance in tolerances:
        require_kind(tolerance, "number")
        if not (is_equality or any(isinstance(node, tree.Binary) and node.operator == "~" for node in tree.walk(top))):
            raise Refusal(error("misplaced", "`within` needs a `~` or `==` to apply to", tolerance.node.span))
        if (tolerance.type.constant or 0) < 0:
            raise Refusal(error("misplaced", "a tolerance cannot be negative", tolerance.node.span))
    frame.tolerances, frame.equality = tolerances, top if is_equality else None
    condition = emitter.lower(statement.condition)
    frame.tolerances, frame.equality = (), None
    require_kind(condition, "truth")
    if emitter.build.calls and condition.type.counted and {"len()", "ndim()"} & {*statement.calls}:
        emitter.forget(mark)
        if not condition.type.constant:
            raise Refusal(error("shape", _unsuited(emitter, statement), statement.condition.span))
        return
    build, rules = emitter.at(statement.condition), emitter.fragment.rules
    for slot in emitter.sample(condition.slots):
        if statement.kind == "assume":
            build.assume(slot)
        else:
            rules.setdefault(build.span, ir.Rule(statement.text, build.span, statement.note))
            build.require(list(rules).index(build.span), slot)


def passes(emitter: Emitter, statement: tree.Loop) -> Value:
    count = single(emitter, statement.count, "number", "the number of passes")
    unit_rules.require_plain(count, "the number of passes")
    if (count.type.constant or 0) > STEP_LIMIT:
        limit, span = f"one execution may take at most {STEP_LIMIT:,} steps", count.node.span
        if statement.until is None:
            raise Refusal(error("limit", f"this loop can never finish: {limit}", span))
        note = "give the most passes that you would accept; a point that needs more is a `no-convergence` finding"
        raise Refusal(
            error("limit", f"this cap can never be reached: {limit}", span, replacement(span, "10_000"), note=note)
        )
    if count.type.kind == "number" and count.type.constant is None and not count.type.whole:
        # Written out, so that the exact value can round it for itself.
        return replace(count, slots=(emitter.at(statement.count)("floor", count.slot),))
    return count


def single(emitter: Emitter, node: tree.Node, kind: str, what: str) -> Value:
    value = emitter.lower(node)
    require_kind(value, kind)
    require_single(value, what)
    return value


def _unpacked(emitter: Emitter, node: tree.Node, count: int) -> list[Value]:
    value = emitter.lower(node)
    if value.type.kind == "unknown" and count > 1:
        return [unknown(node)] * count
    values = list(value.parts) or (rows_of(value) if value.type.shape and count > 1 else [value])
    if len(values) != count:
        given = "1 value" if len(values) == 1 else f"{len(values)} values"
        message = f"this gives {given}, for {count} {'names' if count > 1 else 'name'}"
        raise Refusal(error("shape", message, node.span))
    for each in values:
        require_data(each)
    return values


def _annotated(emitter: Emitter, value: Value, annotation: tree.UnitText, name: tree.Name) -> Value:
    """The annotation is believed even if the value is wrong."""
    if value.type.kind == "complex" or (annotation.is_complex and value.type.kind != "unknown"):
        if not annotation.factors:  # `complex` alone leaves the unit open
            return promoted(emitter, value)
        plain = replace(annotation, is_complex=False)
        real, imag = (_annotated(emitter, each, plain, name) for each in both_parts(emitter, value))
        return of_parts(real, imag, value.node)
    if annotation.is_complex:
        return value
    unit = emitter.unit(annotation)
    try:
        require_kind(value, "number")
        unit_rules.require_unit(value, unit, annotation.span, f"`{name.text}`")
    except Refusal as refusal:
        emitter.report(refusal.diagnostic)
        return value._replace(type=Type("number", unit, shape=value.type.shape))
    if value.type.kind == "unknown" and not value.type.shape:  # it may yet be an array
        return value._replace(type=Type("number", unit) if emitter.expands_calls else UNKNOWN)
    return value._replace(type=value.type._replace(kind="number", unit=unit, bare=False))


def _changes(emitter: Emitter, target: tree.Target, state: Value, value: Value) -> dict[int, int]:
    """The slot that each changed element takes its value from, by the element's place."""
    own, name = state.type, f"`{target.name.text}`"
    if own.kind == "complex" and value.type.kind != "unknown":
        pairs = zip(parts_of(state), both_parts(emitter, value), strict=True)
        real, imag = (_changes(emitter, target, *pair) for pair in pairs)
        return real | {own.size // 2 + at: slot for at, slot in imag.items()}
    if own.kind == "number" and value.type.kind == "complex":
        note = f"start it as a complex number: `state {target.name.text} : complex = ...`"
        raise Refusal(error("type-mismatch", f"{name} is real, but this is complex", value.node.span, note=note))
    selection = select(emitter, state, target.indices)
    if selection is None or "unknown" in (own.kind, value.type.kind):
        return {}
    require_kind(value, own.kind)
    if value.type.shape not in ((), selection.shape):
        subject, shapes = f"this part of {name}" if target.indices else name, (selection.shape, value.type.shape)
        message = f"{subject} is {shape_text(shapes[0])}, but this is {shape_text(shapes[1])}"
        raise Refusal(error("shape", message, value.node.span, labels=[Label(target.span, shape_text(shapes[0]))]))
    if not own.bare:
        unit_rules.require_unit(value, own.unit, target.name.span, name)
    changes = {}
    for test, places in candidates(emitter, own.shape, selection.picks):
        emitter.spend(len(places) - 1 if places else 0)
        for offset in emitter.sample(range(len(places))):
            at, source = places[offset], value.slots[offset if value.type.shape else 0]
            if test is not None:
                arms = ir.Arm((), source), ir.Arm((), state.slots[at])
                build = emitter.at(target)
                is_truth = own.kind == "truth"
                source = (
                    build.branch(test, *arms)
                    if is_truth
                    else build("select", test, source, state.slots[at], unit=unit_text(own))
                )
            changes[at] = source
    return changes


def _overwritten(moves: dict[int, int]) -> list[int]:
    """The sources that an earlier move of the same `advance` would spoil."""
    order = {slot: place for place, slot in enumerate(moves)}
    spoilt = (source for slot, source in moves.items() if order.get(source, len(order)) < order[slot])
    return list(dict.fromkeys(spoilt))


def _unsuited(emitter: Emitter, statement: tree.Rule) -> str:
    shapes = [
        f"`{name}` is {shape_text(emitter.frame.names[name].type.shape)}"
        for name in statement.reads
        if name in emitter.frame.names
    ]
    return (statement.note or f"`{statement.text}` must hold") + (f", but {' and '.join(shapes)}" if shapes else "")

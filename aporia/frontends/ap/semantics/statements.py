"""Checks one statement, knowing only the types of the names that it reads. That is what makes it cacheable."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from aporia.frontends.ap.caches import Memo
from aporia.frontends.ap.semantics import actions, indexing, unit_rules, units
from aporia.frontends.ap.semantics.bodies import lower_body
from aporia.frontends.ap.semantics.emitter import TOO_LARGE, PastLimit
from aporia.frontends.ap.semantics.expressions import Lowering
from aporia.frontends.ap.semantics.operations import require_kind, require_single
from aporia.frontends.ap.semantics.values import UNKNOWN, Callee, Fragment, Home, Meaning, Problem, Type, Value, unknown
from aporia.frontends.ap.stack import with_room
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.statements import TOO_DEEP
from aporia.ir.complex_parts import PARTS
from aporia.ir.elements import element_names
from aporia.ir.limits import SIZE_LIMIT
from aporia.ir.model import Precision
from aporia.source.diagnostics import Refusal, error


class Mode(NamedTuple):
    precision: Precision = "f64"
    sketch: bool = False  # see `emitter`


def check_statement(statement: tree.Statement, scope: Mapping[str, Meaning], mode: Mode) -> Fragment:
    return _check(statement, tuple(map(scope.get, statement.depends)), mode)


def expanded_size(statement: tree.Statement, scope: Mapping[str, Meaning]) -> int:
    """Without its arrays, but known at once: calls that double at each level are refused before they are tried."""
    size = statement.size
    for key in statement.calls:
        callee = scope.get(key)
        if isinstance(callee, Callee):
            size += callee.size
    return size


@Memo
def _check(statement: tree.Statement, meanings: tuple[Meaning | None, ...], mode: Mode) -> Fragment:
    scope = {key: meaning for key, meaning in zip(statement.depends, meanings, strict=True) if meaning is not None}
    try:
        return with_room(_fragment, statement, scope, mode)
    except RecursionError:
        return Fragment(problems=[Problem(error("limit", TOO_DEEP, statement.span))])


def _fragment(statement: tree.Statement, scope: dict[str, Meaning], mode: Mode) -> Fragment:
    lowering = Lowering(scope, mode.precision, mode.sketch)
    fragment = lowering.fragment
    try:
        if expanded_size(statement, scope) > SIZE_LIMIT:
            raise PastLimit(TOO_LARGE)
        _lower(lowering, statement, scope)
    except Refusal as refusal:
        lowering.report(refusal.diagnostic)
    except PastLimit as excess:
        fragment.problems.append(Problem(error("limit", str(excess), statement.span)))
    return fragment


def _lower(lowering: Lowering, statement: tree.Statement, scope: dict[str, Meaning]) -> None:
    fragment = lowering.fragment
    match statement:
        case tree.Definition():
            is_state = statement.kind == "state"
            lowering.needs_constants = not is_state
            values = [actions.held(lowering, value, is_state) for value in actions.define(lowering, statement)]
            fragment.values = [value._replace(type=value.type.varying) for value in values] if is_state else values
        case tree.Advance():
            fragment.values = actions.advance(lowering, statement)
        case tree.Rule():
            actions.demand(lowering, statement)
        case tree.Until():
            fragment.values = [actions.single(lowering, statement.condition, "truth", "the condition of `until`")]
        case tree.Watch():
            value = lowering.lower(statement.value)
            require_kind(value, "complex" if value.type.kind == "complex" else "number")
            fragment.values = [value]
        case tree.Assignment():
            value = lowering.lower(statement.value)
            fragment.values = [value._replace(type=value.type._replace(bare=False))]
        case tree.Loop():
            fragment.values = [actions.passes(lowering, statement)]
        case tree.Function() | tree.BlockFunction():
            _function(lowering, statement, scope)
        case tree.UnitDefinition():
            _unit(lowering, statement)
        case tree.Output():
            _declared(lowering, statement)
        case tree.Input():
            _declared(lowering, statement)
            for value in _constants(lowering, statement.values):
                declared = statement.unit.span if statement.unit else None
                unit_rules.require_unit(value, fragment.type.unit, declared, f"`{statement.name.text}`")
        case tree.Check():
            fragment.axes = [_axes(lowering, target) for target in statement.inputs]
            _constants(lowering, statement.parameters)


def _declared(lowering: Lowering, statement: tree.Input | tree.Output) -> None:
    unit = lowering.unit(statement.unit) if statement.unit and statement.unit.factors else units.PURE
    shape = []
    for node in statement.shape:
        if isinstance(node, tree.Name) and not lowering.is_visible(node.text) and units.describe_unit(node.text):
            raise Refusal(error("syntax", f"a unit follows a colon: `{statement.name.text} : {node.text}`", node.span))
        if (size := indexing.whole_constant(lowering, node, "a size")) is None:
            return
        if size < 1:
            raise Refusal(error("shape", "a size must be 1 or more", node.span))
        shape.append(size)
    indexing.require_size(math.prod(shape), statement)
    whole = isinstance(statement, tree.Input) and (
        bool(statement.unit and statement.unit.text in ("count", "counts"))
        or (
            statement.is_choice
            and all(isinstance(each, tree.Number) and each.text.isdigit() for each in statement.values)
        )
    )
    own = Type("number", unit, shape=tuple(shape), whole=whole)
    if statement.unit and statement.unit.is_complex:
        unit_rules.refuse_points(statement.unit.span, Value((), own, statement.unit))
        own = Type("complex", unit, shape=tuple(shape))
    lowering.fragment.values = [Value((), own, statement)]


def _constants(lowering: Lowering, nodes: tuple[tree.Node, ...]) -> list[Value]:
    values = [lowering.lower(node) for node in nodes]
    constants = []
    for value in values:
        require_kind(value, "number")
        require_single(value, "this")
        if value.type.kind == "unknown":
            return values
        if value.type.constant is None:
            raise Refusal(error("not-constant", "this must be a constant", value.node.span))
        if not math.isfinite(value.type.constant):
            raise Refusal(error("not-constant", "this must be a finite number", value.node.span))
        constants.append((value.type.constant, value.type))
    lowering.fragment.constants = tuple(constants)
    return values


def _axes(lowering: Lowering, target: tree.Target) -> list[str]:
    own = lowering.frame.scope.get(target.name.text)
    if not isinstance(own, Type) or own.kind == "unknown":
        return []
    names = element_names(target.name.text, own.shape)
    selection = indexing.select(lowering, Value((), own, target.name), target.indices)
    if selection and any(isinstance(pick, Value) for pick in selection.picks):
        raise Refusal(error("not-constant", "an index after `wrt` must be a constant", target.span))
    chosen = [names[at] for at in indexing.places(own.shape, selection.picks)] if selection else []
    return [f"{name}.{part}" for name in chosen for part in PARTS] if own.kind == "complex" else chosen


def _unit(lowering: Lowering, statement: tree.UnitDefinition) -> None:
    name, size, unit = statement.name, None, units.PURE
    if name.text in ("count", "counts", "rad"):
        raise Refusal(error("duplicate-name", f"`{name.text}` is a unit that cannot be declared again", name.span))
    if statement.value:
        (value,) = _constants(lowering, (statement.value,))
        size, unit = value.type.constant, value.type.unit
        if size is None:
            return
        unit_rules.refuse_points(value.node.span, value)
        if not 1e-100 < size * unit.scale < 1e100:
            raise Refusal(error("limit", "a unit must be between 1e-100 and 1e100 of its base units", value.node.span))
    lowering.fragment.meaning = units.declared(name.text, size, unit)


def _function(lowering: Lowering, statement: tree.Function | tree.BlockFunction, scope: dict[str, Meaning]) -> None:
    """Finds what is wrong whatever the arguments are. Units and shapes are checked at each call."""
    for parameter in statement.parameters:
        if parameter.text in lowering.frame.names:
            raise Refusal(error("duplicate-name", f"`{parameter.text}` is already a parameter", parameter.span))
        lowering.frame.names[parameter.text] = unknown(parameter)
    lowering.expands_calls = False
    lower_body(lowering, statement)
    body = statement.body if isinstance(statement, tree.BlockFunction) else ()
    is_whole = not any(isinstance(inner.statement, tree.Broken) for inner in tree.within(body))
    if is_whole and not lowering.fragment.has_errors() and all(scope.get(key) != UNKNOWN for key in statement.calls):
        home = Home(tree.function_key(statement.name.text))
        lowering.fragment.meaning = Callee(statement, scope, expanded_size(statement, scope), home)

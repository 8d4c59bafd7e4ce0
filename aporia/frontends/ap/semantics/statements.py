"""Checks one statement, knowing only the types of the names that it reads. That is what makes it cacheable."""

import math
from collections.abc import Mapping

from aporia.frontends.ap.caches import Memo
from aporia.frontends.ap.semantics import unit_rules, units
from aporia.frontends.ap.semantics.expressions import Lowering, TooDeep
from aporia.frontends.ap.semantics.operations import require_kind
from aporia.frontends.ap.semantics.values import NUMBER, UNKNOWN, Callee, Fragment, Meaning, Problem, Type, Value
from aporia.frontends.ap.syntax import tree
from aporia.ir.limits import SIZE_LIMIT, STEP_LIMIT
from aporia.ir.model import Precision
from aporia.source.diagnostics import Refusal, error, replacement


def check_statement(statement: tree.Statement, scope: Mapping[str, Meaning], precision: Precision) -> Fragment:
    return _check(statement, tuple(map(scope.get, statement.depends)), precision)


def expanded_size(statement: tree.Statement, scope: Mapping[str, Meaning]) -> int:
    size = statement.size
    for key in statement.calls:
        callee = scope.get(key)
        if isinstance(callee, Callee):
            size += callee.size
    return size


@Memo
def _check(statement: tree.Statement, meanings: tuple[Meaning | None, ...], precision: Precision) -> Fragment:
    scope = {key: meaning for key, meaning in zip(statement.depends, meanings, strict=True) if meaning is not None}
    lowering = Lowering(scope, precision)
    try:
        if expanded_size(statement, scope) > SIZE_LIMIT:
            raise TooDeep(f"with each `fn` call written out, a model may have at most {SIZE_LIMIT:,} terms")
        _lower(lowering, statement)
    except Refusal as refusal:
        lowering.report(refusal.diagnostic)
    except TooDeep as excess:
        lowering.fragment.problems.append(Problem(error("limit", str(excess), statement.span)))
    return lowering.fragment


def _lower(lowering: Lowering, statement: tree.Statement) -> None:
    fragment = lowering.fragment
    match statement:
        case tree.Definition():
            _definition(lowering, statement)
        case tree.Advance():
            _advance(lowering, statement)
        case tree.Rule():
            _rule(lowering, statement)
        case tree.Until():
            _value(lowering, statement.condition, "truth")
        case tree.Watch():
            _value(lowering, statement.value, "number")
        case tree.Assignment():
            fragment.type = lowering.lower(statement.value).type._replace(bare=False)
        case tree.Loop():
            _loop(lowering, statement)
        case tree.Function():
            _function(lowering, statement)
        case tree.Output():
            fragment.type = _declared(statement.unit)
        case tree.Input():
            fragment.type = _declared(statement.unit)
            for value in _constants(lowering, statement.values):
                declared = statement.unit.span if statement.unit else None
                unit_rules.require_unit(value, fragment.type.unit, declared, f"`{statement.name.text}`")
        case tree.Check():
            _constants(lowering, statement.parameters)


def _declared(unit: tree.UnitText | None) -> Type:
    return Type("number", units.resolve(unit)) if unit else NUMBER


def _value(lowering: Lowering, node: tree.Node, kind: str) -> Value:
    value = lowering.lower(node)
    require_kind(value, kind)
    lowering.fragment.slot, lowering.fragment.type = value.slot, value.type
    return value


def _constants(lowering: Lowering, nodes: tuple[tree.Node, ...]) -> list[Value]:
    values = [lowering.lower(node) for node in nodes]
    constants = []
    for value in values:
        require_kind(value, "number")
        if value.type.kind == "unknown":
            return values
        if value.type.constant is None:
            raise Refusal(error("not-constant", "this must be a constant", value.node.span))
        if not math.isfinite(value.type.constant):
            raise Refusal(error("not-constant", "this must be a finite number", value.node.span))
        constants.append((value.type.constant, value.type))
    lowering.fragment.constants = tuple(constants)
    return values


def _definition(lowering: Lowering, statement: tree.Definition) -> None:
    fragment = lowering.fragment
    value = lowering.lower(statement.value)
    for annotation in statement.units:
        unit = units.resolve(annotation)
        fragment.type = Type("number", unit)  # the annotation is believed even if the value is wrong
        require_kind(value, "number")
        unit_rules.require_unit(value, unit, annotation.span, f"`{statement.name.text}`")
        if value.type.kind != "unknown":
            value = value._replace(type=fragment.type._replace(constant=value.type.constant))
    result = fragment.type if statement.units and value.type.kind == "unknown" else value.type
    if statement.kind == "state":
        # It stays bare, to tell the builder that its unit is still to be inferred.
        fragment.type = result._replace(constant=None)
    else:
        fragment.type = result._replace(bare=False) if result.bare else result
    fragment.slot = value.slot
    if value.slot >= 0 and value.type.kind == "number" and fragment.units:
        fragment.units[value.slot] = units.display(result.unit)


def _advance(lowering: Lowering, statement: tree.Advance) -> None:
    state = lowering.scope.get(statement.name.text)
    if not isinstance(state, Type) or state.kind == "unknown":
        lowering.fragment.type = lowering.lower(statement.value).type
        return
    value = _value(lowering, statement.value, state.kind)
    unit_rules.require_unit(value, state.unit, statement.name.span, f"`{statement.name.text}`")


def _loop(lowering: Lowering, statement: tree.Loop) -> None:
    count = _value(lowering, statement.count, "number")
    unit_rules.require_plain(count, "the number of passes")
    if (count.type.constant or 0) > STEP_LIMIT:
        limit, span = f"one execution may take at most {STEP_LIMIT:,} steps", count.node.span
        if statement.until is None:
            raise Refusal(error("limit", f"this loop can never finish: {limit}", span))
        note = "give the most passes that you would accept; a point that needs more is a `no-convergence` finding"
        raise Refusal(
            error("limit", f"this cap can never be reached: {limit}", span, replacement(span, "10_000"), note=note)
        )


def _rule(lowering: Lowering, statement: tree.Rule) -> None:
    top = tree.ungrouped(statement.condition)
    if statement.kind == "require" and isinstance(top, tree.Binary) and top.operator == "==":
        lowering.equality = top
    if statement.tolerance:
        lowering.tolerance = tolerance = _value(lowering, statement.tolerance, "number")
        nodes = tree.walk(top)
        if not (lowering.equality or any(isinstance(node, tree.Binary) and node.operator == "~" for node in nodes)):
            raise Refusal(error("misplaced", "`within` needs a `~` or `==` to apply to", tolerance.node.span))
        if (tolerance.type.constant or 0) < 0:
            raise Refusal(error("misplaced", "a tolerance cannot be negative", tolerance.node.span))
    _value(lowering, statement.condition, "truth")


def _function(lowering: Lowering, statement: tree.Function) -> None:
    """Finds what is wrong whatever the arguments are. Units are checked at each call."""
    fragment, scope = lowering.fragment, lowering.scope
    for parameter in statement.parameters:
        if parameter.text in lowering.arguments:
            raise Refusal(error("duplicate-name", f"`{parameter.text}` is already a parameter", parameter.span))
        lowering.arguments[parameter.text] = Value(0, UNKNOWN, parameter)
    lowering.expands_calls = False
    lowering.lower(statement.value)
    varying = {name for name, own in scope.items() if isinstance(own, Type) and own != UNKNOWN and own.constant is None}
    for node in tree.walk(statement.value) if varying else ():
        if isinstance(node, tree.Name) and node.text in varying and node.text not in lowering.arguments:
            message = f"a `fn` reads only its parameters and constant `let`s; pass `{node.text}` as an argument"
            lowering.report(error("not-constant", message, node.span))
    if not fragment.has_errors() and all(scope.get(key) != UNKNOWN for key in statement.calls):
        fragment.callee = Callee(statement, scope, expanded_size(statement, scope))

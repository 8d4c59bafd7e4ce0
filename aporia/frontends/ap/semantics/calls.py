"""Calls of built-in functions and of `fn`s, which are written out in place."""

from aporia.frontends.ap.semantics import actions, arrays, complexes, unit_rules, units
from aporia.frontends.ap.semantics.bodies import lower_body
from aporia.frontends.ap.semantics.builtins import CONSTANTS, FUNCTIONS
from aporia.frontends.ap.semantics.emitter import Emitter, Frame
from aporia.frontends.ap.semantics.operations import require_kind
from aporia.frontends.ap.semantics.values import Callee, LibraryValue, Type, Value, unknown
from aporia.frontends.ap.syntax import tree
from aporia.ir.model import Call
from aporia.source.diagnostics import Diagnostic, Refusal, error, replacement
from aporia.source.spans import Span


def call(emitter: Emitter, node: tree.Call) -> Value:
    name, values = node.function.text, []
    for argument in node.arguments:
        values.append(_passed_function(emitter, argument) or emitter.lower(argument))
    parameter = emitter.frame.names.get(name)
    function = parameter.function if parameter and parameter.function else _function(emitter, name)
    if parameter and parameter.type.kind == "unknown":
        return unknown(node)
    if isinstance(function, Callee):
        _require_arguments(node, [each.text for each in function.definition.parameters])
        return expand(emitter, node, function, values)
    if function:
        return _built_in(emitter, function, values, node)
    if parameter:
        raise Refusal(
            error("type-mismatch", f"`{name}` is called here, but is a value, not a `fn`", node.function.span)
        )
    if tree.function_key(name) not in emitter.frame.scope:
        emitter.missing(node)
    return unknown(node)


def expand(emitter: Emitter, node: tree.Node, callee: Callee, values: list[Value]) -> Value:
    if not emitter.expands_calls:
        return unknown(node)
    outer, definition = (emitter.frame, emitter.build.calls), callee.definition
    emitter.build.calls += (Call(definition.name.text, emitter.at(node).span),)
    emitter.frame = Frame(callee.scope, callee.home)
    emitter.fragment.files[callee.home.file] = None
    try:
        for name, value in zip(definition.parameters, values, strict=True):
            emitter.bind(name, "let", value)
        result = lower_body(emitter, definition)
    finally:
        emitter.frame, emitter.build.calls = outer
    return Value(result.slots, result.type, node, tuple(part.at(node) for part in result.parts), result.function)


def library_value(emitter: Emitter, node: tree.Name, meaning: LibraryValue) -> Value:
    """It is computed once, at the start of the statement, where all of the statement can read it."""
    definition, build = meaning.definition, emitter.build
    if definition not in emitter.library_values:
        outer = emitter.frame, emitter.expands_calls, emitter.needs_constants, build.block, build.calls
        emitter.frame, emitter.expands_calls, emitter.needs_constants = Frame(meaning.scope, meaning.home), True, True
        build.block, build.calls = emitter.fragment.block, ()
        emitter.fragment.files[meaning.home.file] = None
        problems = len(emitter.fragment.problems)
        try:
            values = actions.define(emitter, definition)
            for name, value in zip(definition.names, values, strict=True):
                emitter.bind(name, "let", value)
        finally:
            emitter.frame, emitter.expands_calls, emitter.needs_constants, build.block, build.calls = outer
        # The library was sound in f64. What goes wrong in the model's precision is shown where the name is read.
        late, emitter.fragment.problems[problems:] = emitter.fragment.problems[problems:], []
        for diagnostic, *_ in late:
            message = f"in `{node.text}`: {diagnostic.message}"
            emitter.report(Diagnostic(diagnostic.code, diagnostic.severity, message, node.span))
        emitter.library_values[definition] = values
    return emitter.library_values[definition][meaning.place].at(node)


def _function(emitter: Emitter, name: str) -> Callee | str:
    """Empty if there is none, or if its definition has an error."""
    meaning = emitter.frame.scope.get(tree.function_key(name))
    if isinstance(meaning, Callee):
        return meaning
    return name if meaning is None and name in FUNCTIONS else ""


def _passed_function(emitter: Emitter, node: tree.Node) -> Value | None:
    if not isinstance(node, tree.Name) or emitter.is_visible(node.text) or node.text in CONSTANTS:
        return None
    if function := _function(emitter, node.text):
        return Value((0,), Type("function"), node, function=function)
    return unknown(node) if tree.function_key(node.text) in emitter.frame.scope else None


def _built_in(emitter: Emitter, name: str, values: list[Value], node: tree.Call) -> Value:
    if name in arrays.FOLDS and len(values) == 1 and (values[0].type.shape or values[0].type.kind == "unknown"):
        return arrays.fold(emitter, name, values[0], node)
    _require_arguments(node, list(FUNCTIONS[name].parameters))
    match name:
        case "sum" | "prod" | "all" | "any":
            return arrays.fold(emitter, name, values[0], node)
        case "len" | "ndim":
            return arrays.measure(emitter, name, values[0], node)
        case "complex" | "real" | "imag" | "conj" | "arg":
            return complexes.built_in(emitter, name, values, node)
        case "value" if values[0].type.kind == "complex":
            return Value(values[0].slots, values[0].type._replace(unit=units.PURE, bare=False), node)
        case "value":
            require_kind(value := values[0], "number")
            is_known = value.type.kind == "number" or emitter.expands_calls
            kind = value.type._replace(kind="number" if is_known else "unknown", unit=units.PURE, bare=False)
            return Value(value.slots, kind, node)
        case "clamp":
            value, lo, hi = values
            return emitter.apply("min", node, emitter.apply("max", node, value, lo).at(value.node), hi)
        case "lerp":
            start, end, share = values
            require_kind(start, "number")
            unit_rules.require_plain(share, "the last argument of `lerp`")
            step = emitter.apply("mul", node, emitter.apply("sub", node, end, start), share)
            return emitter.apply("add", node, start, step)
    return emitter.apply(name, node, *values)


def _require_arguments(node: tree.Call, parameters: list[str]) -> None:
    if len(node.arguments) != len(parameters):
        name, count = node.function.text, len(parameters)
        noun = "argument" if count == 1 else "arguments"
        message = f"`{name}({', '.join(parameters)})` takes {count} {noun}, not {len(node.arguments)}"
        commas = [
            Span(*left.span.end, *right.span.start)
            for left, right in zip(node.arguments, node.arguments[1:], strict=False)
            if isinstance(left, tree.Number) and isinstance(right, tree.Number)
            if left.span.end_column + 1 == right.span.column and (left.text + right.text).isdigit()
        ]
        if commas and len(node.arguments) - len(commas) == count:
            message += "; a decimal comma is written as a point"
            raise Refusal(error("decimal-comma", message, node.span, replacement(commas[0], ".")))
        wants_array = name in arrays.FOLDS and len(node.arguments) > 1
        note = f"for more values, pass an array: `{name}([a, b, c])`" if wants_array else ""
        raise Refusal(error("arguments", message, node.span, note=note))

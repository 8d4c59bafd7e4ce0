"""Checks an expression and lowers it, exactly as written, into a statement's fragment."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from aporia.frontends.ap.semantics import unit_rules, units
from aporia.frontends.ap.semantics.builtins import CONSTANTS, DEFAULT_TOLERANCE, FUNCTIONS
from aporia.frontends.ap.semantics.operations import require_kind, result_type
from aporia.frontends.ap.semantics.values import (
    NUMBER,
    TRUTH,
    UNKNOWN,
    Callee,
    Fragment,
    Meaning,
    Problem,
    Type,
    Value,
)
from aporia.frontends.ap.syntax import tree
from aporia.ir.builder import Builder
from aporia.ir.formats import FORMATS
from aporia.ir.limits import BLOCK_LIMIT, DEPTH_LIMIT
from aporia.ir.model import Arm, Call, Precision
from aporia.ir.operators import OPERATORS
from aporia.source.diagnostics import Diagnostic, Refusal, error, replacement, wrapping
from aporia.source.spans import Span, joined

_BINARY = {entry.symbol: name for name, entry in OPERATORS.items() if entry.arity == 2 and entry.symbol} | {"^": "pow"}


class TooDeep(Exception):
    pass


class Lowering:
    """After an error the value is `UNKNOWN`, so the rest is still checked; the instructions are then never used."""

    def __init__(self, scope: dict[str, Meaning], precision: Precision) -> None:
        self.build = Builder(precision)
        self.fragment = Fragment(self.build.block, self.build.units)
        self.scope = scope
        self.precision = precision
        self.arguments: dict[str, Value] = {}
        self.function = ""
        self.expands_calls = True
        self.tolerance: Value | None = None
        self.equality: tree.Node | None = None  # the `==` that means `~`
        self.read_slots: dict[str, int] = {}
        self.depth = 0

    def lower(self, node: tree.Node) -> Value:
        self.depth += 1
        if self.depth > DEPTH_LIMIT:
            raise TooDeep(f"an expression may nest at most {DEPTH_LIMIT} deep")
        try:
            return _HANDLERS[type(node)](self, node)
        except Refusal as refusal:
            self.report(refusal.diagnostic)
            return Value(0, UNKNOWN, node)
        finally:
            self.depth -= 1

    def report(self, diagnostic: Diagnostic) -> None:
        calls = self.build.calls
        self.fragment.problems.append(Problem(diagnostic, self.function, calls[0].span if calls else None))

    def emit(self, operator: str, operands: tuple[int, ...], result: Type, node: tree.Node) -> Value:
        return Value(self._at(node)(operator, *operands, unit=_unit_text(result)), result, node)

    def _at(self, node: tree.Node) -> Builder:
        self.build.span = Span(*node.span[:4], self.function) if self.function else node.span
        return self.build

    def _apply(self, name: str, node: tree.Node, *operands: Value) -> Value:
        try:
            result = result_type(name, node.span, operands)
        except Refusal as refusal:
            self.report(refusal.diagnostic)
            result = TRUTH if OPERATORS[name].gives_truth else UNKNOWN
        return self.emit(name, tuple([operand.slot for operand in operands]), result, node)

    def _constant(self, number: float, node: tree.Node) -> Value:
        return Value(self._at(node).literal(number), Type("number", units.PURE, True, number), node)

    def _number(self, node: tree.Number) -> Value:
        return self._literal(node.text, node)

    def _literal(self, text: str, node: tree.Node) -> Value:
        stored = FORMATS[self.precision].round(float(text))
        if math.isinf(stored) or (stored == 0 and text.lower().partition("e")[0].strip("-0._")):
            message = f"this number does not fit in {self.precision}, and is stored as {stored:g}"
            self.report(Diagnostic("number-range", "warning", message, node.span))
        return self._constant(float(text), node)

    def _truth(self, node: tree.Truth) -> Value:
        return Value(self._at(node).literal(node.value), TRUTH, node)

    def _name(self, node: tree.Name) -> Value:
        name = node.text
        if argument := self.arguments.get(name):
            return Value(argument.slot, argument.type, node)
        meaning = self.scope.get(name)
        if isinstance(meaning, Type):
            if name not in self.read_slots:
                self.fragment.reads.append(name)
                self.read_slots[name] = -len(self.fragment.reads)
            return Value(self.read_slots[name], meaning, node)
        if name in CONSTANTS:
            return self._constant(CONSTANTS[name], node)
        self.fragment.unresolved.append(node)
        return Value(0, UNKNOWN, node)

    def _group(self, node: tree.Group) -> Value:
        inner = self.lower(node.inner)
        return Value(inner.slot, inner.type, node)

    def _unary(self, node: tree.Unary) -> Value:
        operand = node.operand
        if node.operator == "-" and isinstance(operand, tree.Number):
            return self._literal("-" + operand.text, node)
        if node.operator == "-" and isinstance(operand, tree.WithUnit) and isinstance(operand.operand, tree.Number):
            return self._attach(self._literal("-" + operand.operand.text, node), operand.unit, node)
        value = self.lower(operand)
        if node.operator == "+":
            require_kind(value, "number")
            return Value(value.slot, value.type, node)
        return self._apply("neg" if node.operator == "-" else "not", node, value)

    def _binary(self, node: tree.Binary) -> Value:
        # A long sum is a tree that leans left; going down its spine in a loop needs no recursion.
        spine = [node]
        while isinstance(spine[-1].left, tree.Binary):
            spine.append(spine[-1].left)
        left = self.lower(spine[-1].left)
        for link in reversed(spine):
            right = self.lower(link.right)
            if link.operator == "~" or link is self.equality:
                left = self._near(link, left, right)
            elif link.operator == "/" and (problem := _two_readings(link, left)):
                self.report(problem)
                left = Value(0, UNKNOWN, link)
            else:
                left = self._apply(_BINARY[link.operator], link, left, right)
        return left

    def _near(self, node: tree.Binary, left: Value, right: Value) -> Value:
        tolerance = self.tolerance or self._constant(DEFAULT_TOLERANCE, node)
        for value, other in ((left, right), (right, left)):
            if _is_literal_zero(other.node):
                result_type("le", node.span, (left, right))
                size = self.emit("abs", (value.slot,), value.type, node)
                return self._apply("le", node, size._replace(node=value.node), tolerance)
        unit_rules.require_plain(tolerance, "a relative tolerance")
        return self._apply("near", node, left, right, tolerance)

    def _between(self, node: tree.Between) -> Value:
        value, lo, hi = self.lower(node.operand), self.lower(node.lo), self.lower(node.hi)
        require_kind(value, "number")
        return self._apply("and", node, self._apply("ge", node, value, lo), self._apply("le", node, value, hi))

    def _if(self, node: tree.If) -> Value:
        condition = self.lower(node.condition)
        if self.build.depth >= BLOCK_LIMIT:
            raise TooDeep(f"`if`s may nest at most {BLOCK_LIMIT} deep")
        with self.build.nested() as then_body:
            then = self.lower(node.then)
        with self.build.nested() as other_body:
            otherwise = self.lower(node.otherwise)
        arms = Arm(tuple(then_body), then.slot), Arm(tuple(other_body), otherwise.slot)
        require_kind(condition, "truth")
        kind = "truth" if "truth" in (then.type.kind, otherwise.type.kind) else "number"
        require_kind(then, kind)
        require_kind(otherwise, kind)
        result = TRUTH if kind == "truth" else unit_rules.common("choose between {} and {}", node.span, then, otherwise)
        return Value(self._at(node).branch(condition.slot, *arms, _unit_text(result)), result, node)

    def _with_unit(self, node: tree.WithUnit) -> Value:
        return self._attach(self.lower(node.operand), node.unit, node)

    def _attach(self, value: Value, written: tree.UnitText, node: tree.Node) -> Value:
        unit = units.resolve(written)
        require_kind(value, "number")
        if not value.type.unit.is_plain:
            message = (
                f"this is already {units.phrase(value.type.unit)}; convert with `to`, or drop the unit with `value`"
            )
            raise Refusal(error("unit-not-pure", message, value.node.span))
        if isinstance(value.node, (tree.Number, tree.Unary)):
            self.fragment.units[value.slot] = units.display(unit)
        return Value(value.slot, Type("number", unit, False, value.type.constant), node)

    def _convert(self, node: tree.Convert) -> Value:
        value = self.lower(node.operand)
        for index, factor in enumerate(() if node.unit.bracketed else node.unit.factors):
            is_variable = index > 0 and (factor.name in self.arguments or factor.name in self.scope)
            if is_variable or (factor.name != "1" and not factor.name.isidentifier()):
                raise Refusal(_unit_or_arithmetic(node, index))
        unit = units.resolve(node.unit)
        require_kind(value, "number")
        result = Type("number", unit)
        if value.type.kind == "unknown":
            return Value(0, result, node)
        slot, constant = value.slot, value.type.constant
        factor_and_offset = unit_rules.converted(value, unit, node.span)
        for operator, exact, identity in zip(("mul", "add"), factor_and_offset, (1, 0), strict=True):
            if exact != identity:
                number = self._stored(exact, node)
                slot = self.emit(operator, (slot, self._constant(number, node).slot), result, node).slot
                if constant is not None:
                    constant = constant * number if operator == "mul" else constant + number
        return Value(slot, result._replace(constant=constant), node)

    def _stored(self, exact: Fraction, node: tree.Node) -> float:
        if not (abs(exact) < 1e308 and 0 < abs(FORMATS[self.precision].round(float(exact))) < math.inf):
            raise Refusal(error("unit-conversion", f"the factor does not fit in {self.precision}", node.span))
        return float(exact)

    def _call(self, node: tree.Call) -> Value:
        name = node.function.text
        values = [self.lower(argument) for argument in node.arguments]
        callee = self.scope.get(tree.function_key(name))
        if isinstance(callee, Callee):
            _require_arguments(node, [parameter.text for parameter in callee.definition.parameters])
            return self._expand(node, callee, values) if self.expands_calls else Value(0, UNKNOWN, node)
        if callee is not None or name not in FUNCTIONS:
            if callee is None:
                self.fragment.unresolved.append(node)
            return Value(0, UNKNOWN, node)
        _require_arguments(node, list(FUNCTIONS[name].parameters))
        if name == "value":
            require_kind(values[0], "number")
            return Value(values[0].slot, NUMBER._replace(constant=values[0].type.constant), node)
        if name == "clamp":
            value, lo, hi = values
            return self._apply("min", node, self._apply("max", node, value, lo)._replace(node=value.node), hi)
        if name == "lerp":
            start, end, share = values
            require_kind(start, "number")
            unit_rules.require_plain(share, "the last argument of `lerp`")
            return self._apply(
                "add", node, start, self._apply("mul", node, self._apply("sub", node, end, start), share)
            )
        return self._apply(name, node, *values)

    def _expand(self, node: tree.Call, callee: Callee, values: list[Value]) -> Value:
        outer = self.scope, self.arguments, self.function, self.build.calls, self.tolerance
        definition = callee.definition
        self.build.calls += (Call(definition.name.text, self._at(node).span),)
        self.scope, self.function, self.tolerance = callee.scope, tree.function_key(definition.name.text), None
        self.arguments = {name.text: value for name, value in zip(definition.parameters, values, strict=True)}
        self.fragment.functions[self.function] = None
        result = self.lower(definition.value)
        self.scope, self.arguments, self.function, self.build.calls, self.tolerance = outer
        return Value(result.slot, result.type, node)


_HANDLERS: dict[type, Callable[[Lowering, Any], Value]] = {
    tree.Number: Lowering._number,
    tree.Truth: Lowering._truth,
    tree.Name: Lowering._name,
    tree.Group: Lowering._group,
    tree.Unary: Lowering._unary,
    tree.Binary: Lowering._binary,
    tree.Between: Lowering._between,
    tree.If: Lowering._if,
    tree.WithUnit: Lowering._with_unit,
    tree.Convert: Lowering._convert,
    tree.Call: Lowering._call,
}


def _unit_text(own: Type) -> str:
    return "" if own.unit is units.PURE else units.display(own.unit)


def _require_arguments(node: tree.Call, parameters: list[str]) -> None:
    if len(node.arguments) != len(parameters):
        name, count = node.function.text, len(parameters)
        message = (
            f"`{name}({', '.join(parameters)})` takes {count} argument{'s' * (count > 1)}, not {len(node.arguments)}"
        )
        commas = [
            Span(*left.span.end, *right.span.start)
            for left, right in zip(node.arguments, node.arguments[1:], strict=False)
            if isinstance(left, tree.Number) and isinstance(right, tree.Number)
            if left.span.end_column + 1 == right.span.column and (left.text + right.text).isdigit()
        ]
        if commas and len(node.arguments) - len(commas) == count:
            message += "; a decimal comma is written as a point"
            raise Refusal(error("decimal-comma", message, node.span, replacement(commas[0], ".")))
        raise Refusal(error("arguments", message, node.span))


def _is_literal_zero(node: tree.Node) -> bool:
    while isinstance(node, (tree.Group, tree.Unary, tree.WithUnit)):
        node = tree.children(node)[0]
    return isinstance(node, tree.Number) and float(node.text) == 0


def _two_readings(node: tree.Binary, left: Value) -> Diagnostic | None:
    """`1/2 [m]` parses as 1/(2 m), and is as often meant as half a metre."""
    right = node.right
    if not (isinstance(right, tree.WithUnit) and isinstance(right.operand, tree.Number)):
        return None
    top = node.left
    if not left.type.bare:
        if not (isinstance(top, tree.Binary) and top.operator == "*" and isinstance(top.right, tree.Number)):
            return None
        top = top.right
    return error(
        "unit-ambiguous",
        "the unit could belong to the whole fraction or to its divisor; add brackets",
        joined(top.span, right.span),
        wrapping("the whole fraction has the unit", joined(top.span, right.operand.span), "(", ")"),
        wrapping("the divisor has the unit", right.span, "(", ")"),
    )


def _unit_or_arithmetic(node: tree.Convert, index: int) -> Diagnostic:
    factors = node.unit.factors
    fixes = [wrapping("it is part of the unit", node.unit.span, "(", ")")]
    if index and "(" not in node.unit.text and factors[index - 1].power in (1, -1):
        fixes.insert(0, wrapping("convert first", joined(node.span, factors[index - 1].span), "(", ")"))
    message = f"`{factors[index].name}` could be part of the unit or of the arithmetic; add brackets"
    return error("unit-ambiguous", message, factors[index].span, *fixes)

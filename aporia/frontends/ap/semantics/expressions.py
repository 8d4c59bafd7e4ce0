"""Checks an expression and lowers it, exactly as written, into a statement's fragment."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from aporia.frontends.ap.semantics import arrays, branches, calls, complexes, indexing, unit_rules, units
from aporia.frontends.ap.semantics.builtins import CONSTANTS, default_tolerance
from aporia.frontends.ap.semantics.emitter import Emitter, PastLimit
from aporia.frontends.ap.semantics.operations import require_kind, result_type
from aporia.frontends.ap.semantics.values import (
    TRUTH,
    UNKNOWN,
    Callee,
    LibraryValue,
    Type,
    Value,
    of_parts,
    parts_of,
    unknown,
)
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.statements import TOO_DEEP
from aporia.ir.limits import DEPTH_LIMIT
from aporia.ir.operators import OPERATORS
from aporia.source.diagnostics import Diagnostic, Refusal, error, wrapping
from aporia.source.spans import joined

_BINARY = {entry.symbol: name for name, entry in OPERATORS.items() if entry.arity == 2 and entry.symbol} | {"^": "pow"}


class Lowering(Emitter):
    def lower(self, node: tree.Node) -> Value:
        self.depth += 1
        if self.depth > DEPTH_LIMIT:
            raise PastLimit(TOO_DEEP)
        self.spend(1)
        try:
            return _HANDLERS[type(node)](self, node)
        except Refusal as refusal:
            self.report(refusal.diagnostic)
            return unknown(node)
        finally:
            self.depth -= 1

    def apply(self, name: str, node: tree.Node, *operands: Value) -> Value:
        for operand in operands:
            if operand.type.kind == "complex":
                return complexes.apply(self, name, node, operands)
        try:
            result = result_type(name, node.span, operands)
        except Refusal as refusal:
            self.report(refusal.diagnostic)
            result = TRUTH if OPERATORS[name].gives_truth else UNKNOWN
        return self.emit(name, operands, result, node)

    def _number(self, node: tree.Number) -> Value:
        return self._literal(node.text, node)

    def _literal(self, text: str, node: tree.Node) -> Value:
        number = float(text)
        stored = self.build.format.round(number)
        if math.isinf(stored) or (stored == 0 and text.lower().partition("e")[0].strip("-0._")):
            message = f"this number does not fit in {self.precision}, and is stored as {stored:g}"
            self.report(Diagnostic("number-range", "warning", message, node.span))
        return self.constant(number, node)

    def _truth(self, node: tree.Truth) -> Value:
        return Value((self.at(node).literal(node.value),), Type("truth", constant=float(node.value), whole=True), node)

    def _name(self, node: tree.Name) -> Value:
        name = node.text
        if own := self.frame.names.get(name):
            return own.at(node) if own.slots or own.type.shape else self.count(own.type.constant or 0, node)
        meaning = self.frame.scope.get(name)
        if isinstance(meaning, Type):
            return self.read(node, meaning)
        if isinstance(meaning, LibraryValue):
            return calls.library_value(self, node, meaning)
        if name in CONSTANTS:
            return self.constant(CONSTANTS[name], node)
        self.missing(node)
        return unknown(node)

    def _group(self, node: tree.Group) -> Value:
        return self.lower(node.inner).at(node)

    def _several(self, node: tree.Several) -> Value:
        return Value((0,), Type("several"), node, tuple(map(self.lower, node.values)))

    def _unary(self, node: tree.Unary) -> Value:
        operand = node.operand
        if node.operator == "-" and isinstance(operand, tree.Number):
            return self._literal("-" + operand.text, node)
        if node.operator == "-" and isinstance(operand, tree.WithUnit) and isinstance(operand.operand, tree.Number):
            return self._attach(self._literal("-" + operand.operand.text, node), operand.unit, node)
        value = self.lower(operand)
        if node.operator == "+":
            require_kind(value, "complex" if value.type.kind == "complex" else "number")
            return value.at(node)
        return self.apply("neg" if node.operator == "-" else "not", node, value)

    def _binary(self, node: tree.Binary) -> Value:
        # A long sum is a tree that leans left; going down its spine in a loop needs no recursion.
        spine, first = [node], node.left
        while isinstance(first, tree.Binary):
            self.spend(1)
            spine.append(first)
            first = first.left
        left = self.lower(first)
        for link in reversed(spine):
            operator = link.operator
            if left.type.counted and left.type.kind == "truth" and operator == ("or" if left.type.constant else "and"):
                self.skip(link.right)  # as in `i > 0 and u[i - 1] > 0`
                left = left.at(link)
                continue
            right = self.lower(link.right)
            is_equality = link is self.frame.equality and not (left.type.counted and right.type.whole)
            if operator == "~" or is_equality:
                left = self._near(link, left, right)
            elif operator == "@":
                product = self.frame.scope.get(tree.function_key("@"))
                left = (
                    calls.expand(self, link, product, [left, right]) if isinstance(product, Callee) else unknown(link)
                )
            elif operator == "/" and (problem := _two_readings(link, left)):
                self.report(problem)
                left = unknown(link)
            else:
                left = self.apply(_BINARY[operator], link, left, right)
        return left

    def _near(self, node: tree.Binary, left: Value, right: Value) -> Value:
        relative, *absolute = self.frame.tolerances or [self.constant(default_tolerance(self.build.format), node)]
        if "complex" in (left.type.kind, right.type.kind):
            gap = self.apply("abs", node, self.apply("sub", node, left, right))
            if _is_literal_zero(left.node) or _is_literal_zero(right.node):
                holds = self.apply("le", node, gap, relative)
            else:
                unit_rules.require_plain(relative, "a relative tolerance")
                holds = self.apply("near", node, left, right, relative)
            return self.apply("or", node, holds, self.apply("le", node, gap, absolute[0])) if absolute else holds
        for value, other in ((left, right), (right, left)):
            if _is_literal_zero(other.node):
                result_type("le", node.span, (left, right))
                gap = self.emit("abs", [value], value.type.varying, node).at(value.node)
                holds = self.apply("le", node, gap, relative)
                break
        else:
            unit_rules.require_plain(relative, "a relative tolerance")
            holds = self.apply("near", node, left, right, relative)
            if absolute:
                own = unit_rules.common("compare {} with {}", node.span, left, right)
                own = own._replace(unit=units.difference(own.unit)) if own.unit.is_point else own
                gap = self.emit("abs", [self.emit("sub", [left, right], own, node)], own, node)
        return self.apply("or", node, holds, self.apply("le", node, gap, absolute[0])) if absolute else holds

    def _between(self, node: tree.Between) -> Value:
        value, lo, hi = self.lower(node.operand), self.lower(node.lo), self.lower(node.hi)
        require_kind(value, "number")
        return self.apply("and", node, self.apply("ge", node, value, lo), self.apply("le", node, value, hi))

    def _index(self, node: tree.Index) -> Value:
        return indexing.subscript(self, self.lower(node.operand), node.indices, node)

    def _with_unit(self, node: tree.WithUnit) -> Value:
        value = self.lower(node.operand)
        if node.index and self._is_index(node, value):
            self.fragment.indexed.add(node)
            return indexing.subscript(self, value, [node.index], node)
        return self._attach(value, node.unit, node)

    def _is_index(self, node: tree.WithUnit, value: Value) -> bool:
        names = [factor.name for factor in node.unit.factors if factor.name.isidentifier()]
        are_variables = all(map(self.is_visible, names))
        if not value.type.shape:
            return value.type.kind == "unknown" and are_variables
        if isinstance(node.operand, (tree.Array, tree.Comprehension, tree.Range)):
            return are_variables and not (names and node.spaced)
        return are_variables or not node.spaced

    def _attach(self, value: Value, written: tree.UnitText, node: tree.Node) -> Value:
        if value.type.kind == "complex":
            real, imag = (self._attach(part, written, node) for part in parts_of(value))
            return of_parts(real, imag, node)
        if written.text == "0" and not isinstance(value.node, tree.Number):
            raise Refusal(error("shape", "this is a single value, so it takes no index", value.node.span))
        unit = self.unit(written)
        require_kind(value, "number")
        if not value.type.unit.is_plain:
            message = (
                f"this is already {units.phrase(value.type.unit)}; convert with `to`, or drop the unit with `value`"
            )
            raise Refusal(error("unit-not-pure", message, value.node.span))
        result = Value(value.slots, self._in_unit(value.type, unit), node)
        if isinstance(value.node, (tree.Number, tree.Unary, tree.Array)):
            self.show_unit(result)
        return result

    def _in_unit(self, own: Type, unit: units.Unit) -> Type:
        """A parameter may be an array, so what is made of it stays unknown until the call."""
        kind = "number" if self.expands_calls else own.kind
        return Type(kind, unit, False, own.constant, own.shape, own.elements, own.whole)

    def _convert(self, node: tree.Convert) -> Value:
        value = self.lower(node.operand)
        for index, factor in enumerate(() if node.unit.bracketed else node.unit.factors):
            if (index > 0 and self.is_visible(factor.name)) or (factor.name != "1" and not factor.name.isidentifier()):
                raise Refusal(_unit_or_arithmetic(node, index))
        unit = self.unit(node.unit)
        if value.type.kind == "complex":
            real, imag = (self._converted(part, unit, node) for part in parts_of(value))
            unit_rules.refuse_points(node.span, real)
            return of_parts(real, imag, node)
        return self._converted(value, unit, node)

    def _converted(self, value: Value, unit: units.Unit, node: tree.Convert) -> Value:
        require_kind(value, "number")
        if value.type.kind != "unknown":
            factor_and_offset = unit_rules.converted(value, unit, node.span)
            for operator, exact, identity in zip(("mul", "add"), factor_and_offset, (1, 0), strict=True):
                if exact != identity:
                    number, constant = self._stored(exact, node), value.type.constant
                    if constant is not None:
                        constant = constant * number if operator == "mul" else constant + number
                    operands = value, self.constant(number, node)
                    value = self.emit(operator, operands, Type("number", unit, constant=constant), node)
        return Value(value.slots, self._in_unit(value.type, unit), node)

    def _stored(self, exact: Fraction, node: tree.Node) -> float:
        if not (abs(exact) < 1e308 and 0 < abs(self.build.format.round(float(exact))) < math.inf):
            raise Refusal(error("unit-conversion", f"the factor does not fit in {self.precision}", node.span))
        return float(exact)


_HANDLERS: dict[type, Callable[[Lowering, Any], Value]] = {
    tree.Number: Lowering._number,
    tree.Truth: Lowering._truth,
    tree.Name: Lowering._name,
    tree.Group: Lowering._group,
    tree.Several: Lowering._several,
    tree.Unary: Lowering._unary,
    tree.Binary: Lowering._binary,
    tree.Between: Lowering._between,
    tree.Index: Lowering._index,
    tree.WithUnit: Lowering._with_unit,
    tree.Convert: Lowering._convert,
    tree.If: branches.choose,
    tree.Call: calls.call,
    tree.Array: arrays.literal,
    tree.Range: arrays.counting,
    tree.Comprehension: arrays.comprehension,
}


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

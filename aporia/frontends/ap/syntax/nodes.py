"""The node that each rule of the grammar builds."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import lark

from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.tokens import Token, string_value
from aporia.source.diagnostics import Refusal, error
from aporia.source.limits import UNIT_POWER_LIMIT
from aporia.source.spans import Span, joined


def _span(first: Any, *others: Any) -> Span:
    """From the first token or node to the last one that is present."""
    last = next((other for other in reversed(others) if other is not None), first)
    start = first.span if isinstance(first, tree.Node) else first
    end = last.span if isinstance(last, tree.Node) else last
    return Span(start.line, start.column, end.end_line, end.end_column)


def _note(token: lark.Token | None) -> str:
    return string_value(token.value) if token else ""


def _raised(unit: tree.UnitText, power: Fraction) -> tuple[tree.UnitFactor, ...]:
    return tuple(tree.UnitFactor(factor.span, factor.name, factor.power * power) for factor in unit.factors)


class Nodes(lark.Transformer[lark.Token, tree.Statement]):
    """Texts of rules, relations and traces are left empty; the parser, which has the tokens, fills them in."""

    def __init__(self, as_unit: Callable[[Sequence[Token]], tree.UnitText | None]) -> None:
        super().__init__()
        self._as_unit = as_unit

    def header(self, parts: list[Any]) -> tree.Node:
        return tree.Header(_span(*parts), parts[1], _note(parts[2]))

    def input(self, parts: list[Any]) -> tree.Node:
        keyword, name, shape, unit, (values, is_choice, log, domain), note = parts
        span, sizes = _span(keyword, domain, note), shape.values if shape else ()
        return tree.Input(span, name, unit, values, is_choice, log, domain, _note(note), sizes)

    def interval(self, parts: list[Any]) -> object:
        return (parts[1], parts[2]), False, parts[4] is not None, _span(*parts)

    def choice(self, parts: list[Any]) -> object:
        return parts[1], True, False, _span(*parts)

    def output(self, parts: list[Any]) -> tree.Node:
        return tree.Output(_span(*parts), parts[1], parts[3], parts[2].values if parts[2] else ())

    def definition(self, parts: list[Any]) -> tree.Node:
        keyword, name, before, value, after = parts
        return tree.Definition(_span(*parts), keyword.value, name, tuple(filter(None, (before, after))), value)

    def function(self, parts: list[Any]) -> tree.Node:
        return tree.Function(_span(*parts), parts[1], parts[3] or (), parts[5])

    def definitions(self, parts: list[Any]) -> tree.Node:
        keyword, name, others, value = parts
        return tree.Definition(_span(*parts), keyword.value, name, (), value, others)

    def block_function(self, parts: list[Any]) -> tree.Node:
        return tree.BlockFunction(_span(*parts), parts[1], parts[3] or ())

    def give(self, parts: list[Any]) -> tree.Node:
        return tree.Return(_span(*parts), parts[1])

    def use(self, parts: list[Any]) -> tree.Node:
        return tree.Use(_span(*parts), _note(parts[1]), _span(parts[1]), parts[3] or ())

    def unit_definition(self, parts: list[Any]) -> tree.Node:
        return tree.UnitDefinition(_span(*parts), parts[1], parts[2])

    def precision(self, parts: list[Any]) -> tree.Node:
        return tree.Precision(_span(*parts), parts[1])

    def rule(self, parts: list[Any]) -> tree.Node:
        return tree.Rule(_span(*parts), parts[0].value, parts[1], None, "", _note(parts[2]))

    def rule_within(self, parts: list[Any]) -> tree.Node:
        return tree.Rule(_span(*parts), "require", parts[1], parts[2], "", _note(parts[4]), parts[3])

    def loop(self, parts: list[Any]) -> tree.Node:
        return tree.Loop(_span(*parts), parts[1], parts[3] and tree.Until(parts[3].span, parts[3]), parts[2])

    def advance(self, parts: list[Any]) -> tree.Node:
        return tree.Advance(_span(*parts), tuple(parts[1:-1]), parts[-1])

    def assignment(self, parts: list[Any]) -> tree.Node:
        return tree.Assignment(_span(*parts), parts[0], parts[1])

    def watch(self, parts: list[Any]) -> tree.Node:
        return tree.Watch(_span(*parts), parts[1] or tree.Name(parts[2].span, ""), parts[2])

    def check(self, parts: list[Any]) -> tree.Node:
        _, relation, _, subject, inputs, parameters, end, note = parts
        span, place, formula = _span(*parts), _span(relation, end), None
        if not isinstance(subject, tree.Name):
            formula = tree.Watch(subject.span, tree.Name(subject.span, ""), subject)
            subject = formula.name
        return tree.Check(span, relation, subject, inputs or (), parameters or (), "", place, _note(note), formula)

    def close(self, parts: list[Any]) -> tree.Node:
        return tree.Close(_span(*parts))

    def wrt_several(self, parts: list[Any]) -> object:
        return tuple(parts[1:-1])

    def shape(self, parts: list[Any]) -> tree.Node:
        return tree.Several(_span(*parts), parts[1])

    def target(self, parts: list[Any]) -> tree.Node:
        return tree.Target(_span(*parts), parts[0], parts[2] or ())

    def values(self, parts: list[Any]) -> object:
        return parts[0][0] if len(parts[0]) == 1 else tree.Several(_span(*parts[0]), parts[0])

    def range(self, parts: list[Any]) -> tree.Node:
        return tree.Range(_span(*parts), *parts)

    def comprehension(self, parts: list[Any]) -> tree.Node:
        return tree.Comprehension(_span(*parts), parts[0], tuple(parts[1:]))

    def clause(self, parts: list[Any]) -> tree.Node:
        return tree.Clause(_span(*parts), parts[1], parts[2], parts[4])

    def array(self, parts: list[Any]) -> tree.Node:
        return tree.Array(_span(*parts), tuple(parts[1:-1]))

    def generated(self, parts: list[Any]) -> object:
        parts[1].span = _span(*parts)
        return parts[1]

    def call_over(self, parts: list[Any]) -> tree.Node:
        return tree.Call(_span(*parts), parts[0], (parts[2],))

    def subscript(self, parts: list[Any]) -> tree.Node:
        operand, opener, indices, closer = parts
        inside = opener.value[opener.start_pos + 1 : closer.start_pos]
        if unit := self._as_unit(inside):
            spaced = operand.span.end != (opener.line, opener.column)
            return tree.WithUnit(_span(*parts), operand, unit, indices[0], spaced)
        return tree.Index(_span(*parts), operand, indices)

    def several(self, parts: list[Any]) -> object:
        return tuple(parts)

    def between(self, parts: list[Any]) -> tree.Node:
        return tree.Between(_span(*parts), parts[0], parts[2], parts[3])

    def name(self, parts: list[Any]) -> tree.Node:
        return tree.Name(_span(*parts), parts[0].value)

    def number(self, parts: list[Any]) -> tree.Node:
        return tree.Number(_span(*parts), parts[0].value)

    def truth(self, parts: list[Any]) -> tree.Node:
        return tree.Truth(_span(*parts), parts[0].value == "true")

    def branch(self, parts: list[Any]) -> tree.Node:
        return tree.If(_span(*parts), *parts[1:])

    def binary(self, parts: list[Any]) -> tree.Node:
        left, operator, right = parts
        return tree.Binary(joined(left.span, right.span), operator.value, left, right)

    def prefix(self, parts: list[Any]) -> tree.Node:
        return tree.Unary(_span(*parts), parts[0].value, parts[1])

    def convert(self, parts: list[Any]) -> tree.Node:
        return tree.Convert(_span(*parts), *parts)

    def with_unit(self, parts: list[Any]) -> tree.Node:
        return tree.WithUnit(_span(*parts), parts[0], parts[2])

    def call(self, parts: list[Any]) -> tree.Node:
        return tree.Call(_span(*parts), parts[0], parts[2] or ())

    def group(self, parts: list[Any]) -> tree.Node:
        return tree.Group(_span(*parts), parts[1])

    def declared_unit(self, parts: list[Any]) -> tree.Node:
        (unit,) = parts
        return tree.UnitText(unit.span, (), "", is_complex=True) if unit.text == "complex" else unit

    def complex_unit(self, parts: list[Any]) -> tree.Node:
        keyword, _, unit, _ = parts
        if keyword != "complex":
            raise Refusal(error("syntax", "only `complex` may have a unit in square brackets", _span(keyword)))
        return tree.UnitText(_span(*parts[1:]), unit.factors, unit.text, is_complex=True)

    def unit_name(self, parts: list[Any]) -> tree.Node:
        span, text = _span(*parts), parts[0].value
        return tree.UnitText(span, (tree.UnitFactor(span, text, Fraction(1)),), text)

    def unit_group(self, parts: list[Any]) -> tree.Node:
        return tree.UnitText(_span(*parts), parts[1].factors, f"({parts[1].text})", bracketed=True)

    def unit_root(self, parts: list[Any]) -> tree.Node:
        name, _, unit, _ = parts
        if name != "sqrt":
            raise Refusal(error("syntax", "`sqrt` is the only function in a unit; multiply with `*`", _span(name)))
        return tree.UnitText(_span(*parts), _raised(unit, Fraction(1, 2)), f"sqrt({unit.text})")

    def unit_product(self, parts: list[Any]) -> tree.Node:
        left, operator, right = parts
        factors = left.factors + _raised(right, Fraction(1 if operator == "*" else -1))
        if len(factors) > UNIT_POWER_LIMIT:
            raise Refusal(error("limit", f"a unit may have at most {UNIT_POWER_LIMIT} factors", _span(*parts)))
        return tree.UnitText(_span(*parts), factors, left.text + operator.value + right.text)

    def unit_power(self, parts: list[Any]) -> tree.Node:
        unit, _, exponent = parts
        span = _span(unit, exponent[-1])
        top, bottom, *_ = [float(token) for token in exponent if token.type == "NUMBER"] + [1.0]
        if not (bottom > 0 and top / bottom <= UNIT_POWER_LIMIT):
            raise Refusal(error("limit", f"a unit's power may be at most {UNIT_POWER_LIMIT}", span))
        power = tree.as_power(-top / bottom if "-" in exponent else top / bottom)
        return tree.UnitText(span, _raised(unit, power), f"{unit.text}^{''.join(exponent)}")

    def exponent(self, parts: list[Any]) -> object:
        return parts

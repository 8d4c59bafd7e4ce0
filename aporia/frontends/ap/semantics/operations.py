"""The type that each operation gives, from the types of its operands."""

import math
from fractions import Fraction

from aporia.frontends.ap.semantics import unit_rules, units
from aporia.frontends.ap.semantics.builtins import evaluate
from aporia.frontends.ap.semantics.values import NUMBER, TRUTH, UNKNOWN, Type, Value
from aporia.frontends.ap.syntax import tree
from aporia.ir.limits import UNIT_POWER_LIMIT
from aporia.ir.operators import OPERATORS, UnitRule
from aporia.source.diagnostics import Refusal, error
from aporia.source.spans import Span

_ROOTS = {"sqrt": Fraction(1, 2), "cbrt": Fraction(1, 3)}


def result_type(name: str, span: Span, operands: tuple[Value, ...]) -> Type:
    """Raises `Refusal` if the operands do not suit the operation."""
    operator = OPERATORS[name]
    kind = "truth" if operator.unit_rule is UnitRule.LOGIC else "number"
    pure = bare = constant = True
    for operand in operands:
        own = operand.type
        if own.kind != kind:
            require_kind(operand, kind)
            pure = False
        pure = pure and own.unit is units.PURE
        bare = bare and own.bare
        constant = constant and own.constant is not None
    try:
        result = NUMBER if pure else _with_units(name, operator.unit_rule, span, operands)
    except units.PowerTooLarge:
        raise Refusal(error("limit", f"a unit's power may be at most {UNIT_POWER_LIMIT}", span)) from None
    if operator.gives_truth:
        return TRUTH
    if result.kind == "unknown" or not (bare or constant):
        return result
    value = evaluate(name, *(operand.type.constant or 0.0 for operand in operands)) if constant else None
    return Type("number", result.unit, bare, value)


def require_kind(value: Value, kind: str) -> None:
    if value.type.kind not in (kind, "unknown"):
        if kind == "truth":
            raise Refusal(error("type-mismatch", "expected a condition such as `x > 0`, not a number", value.node.span))
        note = "to count with it, write `if condition then 1 else 0`"
        raise Refusal(error("type-mismatch", "expected a number, not a truth value", value.node.span, note=note))


def _with_units(name: str, rule: UnitRule, span: Span, operands: tuple[Value, ...]) -> Type:
    if rule is UnitRule.LOGIC:
        return TRUTH
    if name in ("add", "sub"):
        return unit_rules.summed(name, span, *operands)
    if rule is UnitRule.COMPARE or name in ("min", "max", "near"):
        return unit_rules.common("compare {} with {}", span, *operands[:2])
    if rule is UnitRule.PURE:
        for operand in operands:
            unit_rules.require_plain(operand, f"the argument of `{name}`")
        return NUMBER
    if OPERATORS[name].rounds_to:
        return operands[0].type._replace(constant=None)
    unit_rules.refuse_points(span, *operands)
    if rule is not UnitRule.OWN:
        agreed = unit_rules.common(f"take `{OPERATORS[name].symbol or name}` of {{}} and {{}}", span, *operands)
        return NUMBER if rule is UnitRule.RATIO else agreed
    if name == "fma":
        term = Value(0, result_type("mul", span, operands[:2]), tree.Node(span))
        return unit_rules.summed("add", span, term, operands[2])._replace(bare=False)
    if any(operand.type.kind == "unknown" for operand in operands):
        return UNKNOWN
    first = operands[0].type.unit
    if name == "copysign":
        return Type("number", first)
    if name in _ROOTS:
        return Type("number", units.raised(first, _ROOTS[name]))
    if name == "pow":
        return _power(*operands)
    return Type("number", units.product(first, operands[1].type.unit, 1 if name == "mul" else -1))


def _power(base: Value, exponent: Value) -> Type:
    unit_rules.require_plain(exponent, "an exponent")
    power = exponent.type.constant
    if power is None or base.type.unit.is_plain:
        unit_rules.require_plain(base, "the base of a power that is not constant")
        return NUMBER
    if not math.isfinite(power):
        raise Refusal(error("limit", f"a unit's power may be at most {UNIT_POWER_LIMIT}", exponent.node.span))
    return Type("number", units.raised(base.type.unit, tree.as_power(power)))

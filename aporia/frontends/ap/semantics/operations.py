"""The type that each operation gives, from the types of its operands."""

import math
import operator as python
from collections.abc import Callable, Sequence
from fractions import Fraction

from aporia.frontends.ap.semantics import unit_rules, units
from aporia.frontends.ap.semantics.builtins import evaluate
from aporia.frontends.ap.semantics.values import NUMBER, TRUTH, UNKNOWN, Type, Value, number_in
from aporia.frontends.ap.syntax import tree
from aporia.ir.elements import Shape
from aporia.ir.limits import UNIT_POWER_LIMIT
from aporia.ir.operators import OPERATORS, UnitRule
from aporia.source.diagnostics import Label, Refusal, error
from aporia.source.spans import Span

_ROOTS = {"sqrt": Fraction(1, 2), "cbrt": Fraction(1, 3)}
_LOGIC = frozenset(name for name, operator in OPERATORS.items() if operator.unit_rule is UnitRule.LOGIC)
_KEEP_WHOLE = frozenset({"add", "sub", "mul", "mod", "neg", "abs", "min", "max"})
_TESTS: dict[str, Callable[..., bool]] = {
    **{name: getattr(python, name) for name in ("lt", "le", "gt", "ge", "eq")},
    **{"and": lambda a, b: bool(a and b), "or": lambda a, b: bool(a or b), "not": python.not_},
    "ne": lambda a, b: a < b or a > b,
}


def result_type(name: str, span: Span, operands: tuple[Value, ...]) -> Type:
    """Raises `Refusal` if the operands do not suit the operation."""
    operator = OPERATORS[name]
    kind = "truth" if name in _LOGIC else "number"
    pure = bare = constant = whole = True
    counted = False
    for operand in operands:
        own = operand.type
        if own.kind != kind:
            require_kind(operand, kind)
            pure = False
        pure = pure and own.unit is units.PURE
        bare = bare and own.bare
        constant = constant and own.constant is not None
        whole = whole and own.whole
        counted = counted or own.counted
    try:
        result = NUMBER if pure else _with_units(name, operator.unit_rule, span, operands)
    except units.PowerTooLarge:
        raise Refusal(error("limit", f"a unit's power may be at most {UNIT_POWER_LIMIT}", span)) from None
    if operator.gives_truth and not (constant and name in _TESTS):
        return TRUTH
    if result.kind == "unknown" or not (bare or constant or whole or operator.whole):
        return result
    constants = [operand.type.constant or 0.0 for operand in operands]
    if operator.gives_truth:
        return Type("truth", constant=float(_TESTS[name](*constants)), whole=whole, counted=whole and counted)
    value = evaluate(name, *constants) if constant else None
    whole = operator.whole or (whole and (name in _KEEP_WHOLE if value is None else value.is_integer()))
    return Type("number", result.unit, bare, value, whole=whole, counted=constant and whole and counted)


def require_kind(value: Value, kind: str) -> None:
    own, span = value.type.kind, value.node.span
    if own in (kind, "unknown"):
        return
    if own == "function":
        raise Refusal(error("type-mismatch", "this is a function; call it, or pass it to a `fn`", span))
    if own == "several":
        note = "give each a name first, as in `let a, b = f(x)`"
        raise Refusal(error("shape", f"this gives {len(value.parts)} values, not one", span, note=note))
    if own == "complex" and kind == "number":
        note = "take `real(z)`, `imag(z)`, `abs(z)` or `arg(z)`"
        raise Refusal(error("type-mismatch", "expected a real number, not a complex one", span, note=note))
    if kind == "truth":
        raise Refusal(error("type-mismatch", "expected a condition such as `x > 0`, not a number", span))
    note = "to count with it, write `if condition then 1 else 0`"
    raise Refusal(error("type-mismatch", "expected a number, not a truth value", span, note=note))


def require_data(value: Value) -> None:
    """Numbers of either kind or truth values, as a name may hold."""
    require_kind(value, value.type.kind if value.type.kind in ("truth", "complex") else "number")


def require_single(value: Value, what: str) -> None:
    if value.type.shape:
        note = "`all` or `any` makes one condition of many" if value.type.kind == "truth" else ""
        message = f"{what} must be a single value, not {shape_text(value.type.shape)}"
        raise Refusal(error("shape", message, value.node.span, note=note))


def common_shape(span: Span, values: Sequence[Value]) -> Shape:
    """A single value spreads over an array."""
    first, *others = [value for value in values if value.type.shape] or values[:1]
    for other in others:
        if other.type.shape != first.type.shape:
            raise shape_error("combine {} and {}", span, first, other)
    return first.type.shape


def shape_error(what: str, span: Span, *values: Value) -> Refusal:
    labels = [Label(value.node.span, shape_text(value.type.shape)) for value in values]
    return Refusal(error("shape", "cannot " + what.format(*(label.message for label in labels)), span, labels=labels))


def shape_text(shape: Shape) -> str:
    return f"an array of shape {list(shape)}" if shape else "a single value"


def _with_units(name: str, rule: UnitRule, span: Span, operands: tuple[Value, ...]) -> Type:
    if name in ("mul", "div"):
        return _product(name, span, operands[0], operands[1])
    if name in ("add", "sub"):
        return unit_rules.summed(name, span, *operands)
    if name in _LOGIC:
        return TRUTH
    if rule is UnitRule.COMPARE or name in ("min", "max", "near"):
        return unit_rules.common("compare {} with {}", span, *operands[:2])
    if rule is UnitRule.PURE:
        for operand in operands:
            unit_rules.require_plain(operand, f"the argument of `{name}`")
        return NUMBER
    if OPERATORS[name].rounds_to:
        return Type(operands[0].type.kind, operands[0].type.unit)
    unit_rules.refuse_points(span, *operands)
    if rule is not UnitRule.OWN:
        agreed = unit_rules.common(f"take `{OPERATORS[name].symbol or name}` of {{}} and {{}}", span, *operands)
        return NUMBER if rule is UnitRule.RATIO else agreed
    if name == "fma":
        term = Value((0,), result_type("mul", span, operands[:2]), tree.Node(span))
        return unit_rules.summed("add", span, term, operands[2])._replace(bare=False)
    if any(operand.type.kind == "unknown" for operand in operands):
        return UNKNOWN
    first = operands[0].type.unit
    if name == "copysign":
        return number_in(first)
    return number_in(units.raised(first, _ROOTS[name])) if name in _ROOTS else _power(*operands)


def _product(name: str, span: Span, left: Value, right: Value) -> Type:
    unit_rules.refuse_points(span, left, right)
    first, second = left.type, right.type
    if first.kind == "unknown" or second.kind == "unknown":
        return UNKNOWN
    return number_in(units.product(first.unit, second.unit, 1 if name == "mul" else -1))


def _power(base: Value, exponent: Value) -> Type:
    unit_rules.require_plain(exponent, "an exponent")
    power = exponent.type.constant
    if power is None or base.type.unit.is_plain:
        unit_rules.require_plain(base, "the base of a power that is not constant")
        return NUMBER
    if not math.isfinite(power):
        raise Refusal(error("limit", f"a unit's power may be at most {UNIT_POWER_LIMIT}", exponent.node.span))
    return number_in(units.raised(base.type.unit, tree.as_power(power)))

"""Which units may meet, and what to tell the author when they may not. Each rule raises `Refusal`.

Python's units are checked by the same rules. So a message gives any advice on `.ap` last, after a semicolon.
"""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from aporia.frontends.ap.semantics import units
from aporia.frontends.ap.semantics.units import PURE, Unit, phrase
from aporia.frontends.ap.semantics.values import UNKNOWN, Type, Value, number_in
from aporia.frontends.ap.syntax import tree
from aporia.source.diagnostics import Diagnostic, Fix, Label, Refusal, error, wrapping
from aporia.source.edits import Edit
from aporia.source.spans import Span


def common(what: str, span: Span, *values: Value) -> Type:
    """The type of values that must agree. `what` completes "cannot ...", with {} for each of two operands."""
    firm = [value for value in values if not value.type.bare and value.type.kind == "number"]
    if not firm:
        return Type("number", bare=True) if all(value.type.bare for value in values) else UNKNOWN
    first = firm[0]
    unit = first.type.unit
    for other in firm[1:]:
        if other.type.unit is not unit:
            if not units.matches(unit, other.type.unit):
                raise _mismatch(what, span, first, other)
            if unit is PURE or (unit.is_difference and not other.type.unit.is_difference):
                unit = other.type.unit
    if len(firm) < len(values) and unit.is_ratio:
        for value in values:
            if value.type.bare and value.type.constant != 0:
                message = f"this constant could be in {unit.text} or a plain ratio"
                labels = [Label(first.node.span, f"a ratio of unlike scales, {unit.text}")]
                raise Refusal(error("unit-ambiguous", message, value.node.span, _to(first, "1"), labels=labels))
    return number_in(unit)


def summed(operator: str, span: Span, left: Value, right: Value) -> Type:
    for own, other in ((left, right), (right, left)):
        unit = other.type.unit
        if own.type.bare and own.type.constant != 0 and unit is not PURE and (unit.is_point or unit.is_share):
            meant = units.difference(unit).text
            fixes = [attach_unit(own.node, meant)]
            if unit.is_share:
                fixes.append(_to(other, "1"))
            if own.type.constant == 1:  # in `1 - share`, the whole
                fixes.reverse()
            if unit.is_point and operator == "sub":  # `t - 20` is mostly the distance from a point
                fixes.insert(0, attach_unit(own.node, unit.text))
            message = f"this constant has two readings beside {phrase(unit)}; give it a unit"
            if unit.is_point and operator == "add" and own.type.constant == float(unit.zero / unit.scale):
                absolute = "K" if unit.scale == 1 else "degR"
                message = f"adding the offset would leave this in {unit.text}; convert it with `to {absolute}`"
                sign_and_offset = Span(*left.node.span.end, *span.end)
                edits = (*_to(left, absolute).edits, Edit(sign_and_offset, ""))
                fixes = [Fix(f"convert with `to {absolute}`", edits)] if own is right else []
            raise Refusal(error("unit-ambiguous", message, own.node.span, *fixes, labels=[_label(other)]))
    if left.type.unit.is_point or right.type.unit.is_point:
        return _summed_points(operator, span, left, right)
    return common("add {} and {}" if operator == "add" else "subtract {1} from {0}", span, left, right)


def _summed_points(operator: str, span: Span, left: Value, right: Value) -> Type:
    if "unknown" in (left.type.kind, right.type.kind):
        return UNKNOWN
    point, other = (left, right) if left.type.unit.is_point else (right, left)
    unit, step = point.type.unit, units.difference(point.type.unit)
    if other.type.unit.dimension != unit.dimension and not other.type.bare:
        raise _mismatch("combine {} and {}", span, left, right)
    if other.type.unit.is_point and operator == "sub":
        common("subtract {1} from {0}", span, left, right)
        return Type("number", step)
    if (other.type.bare or other.type.unit.is_difference) and (operator == "add" or point is left):
        if not other.type.bare:
            common("combine {} and {}", span, point._replace(type=Type("number", step)), other)
        return Type("number", unit)
    raise _offset_error(span, left, right)


def refuse_points(span: Span, *values: Value) -> None:
    for value in values:
        if value.type.unit.is_point:
            raise _offset_error(span, *values)


def _offset_error(span: Span, *values: Value) -> Refusal:
    points = [value for value in values if value.type.unit.is_point]
    message = f"{points[0].type.unit.text} is a point on a scale that does not start at zero; convert it with `to K`"
    fix = Fix("convert with `to K`", tuple(edit for value in points for edit in _to(value, "K").edits))
    labels = [_label(value) for value in values if not value.type.bare]
    note = "a point can only be compared, converted, taken from its like, or moved by a difference such as delta_degC"
    return Refusal(error("offset-temperature", message, span, fix, labels=labels, note=note))


def require_plain(value: Value, needer: str) -> None:
    unit = value.type.unit
    if unit.is_plain:
        return
    message = f"{needer} must be an unscaled pure number, not {phrase(unit)}"
    if unit.dimension:
        note = "divide by a reference value, or take the number alone with `value(...)` for an empirical fit"
        raise Refusal(error("unit-not-pure", message, value.node.span, note=note))
    target = "1" if unit.is_share or unit.is_ratio else "rad"
    raise Refusal(
        error("unit-not-pure", f"{message}; convert it with `to {target}`", value.node.span, _to(value, target))
    )


def require_unit(value: Value, unit: Unit, declared: Span | None, subject: str) -> None:
    """For an annotation, a bound or an `advance`: here the unit is given, and only the value can yield."""
    own = value.type.unit
    if value.type.bare or value.type.kind != "number" or units.matches(own, unit):
        return
    message = f"{subject} is {phrase(unit)}, but this is {phrase(own)}{_factor(own, unit)}"
    fixes = [_to(value, unit.text, whole=True)] if _convertible(own, unit) else []
    if own.is_plain and unit.dimension:
        fixes = [attach_unit(value.node, unit.text)]
    labels = [_label(value)] + ([Label(declared, phrase(unit))] if declared else [])
    raise Refusal(error("unit-mismatch", message, value.node.span, *fixes, labels=labels))


def converted(value: Value, target: Unit, span: Span) -> tuple[Fraction, Fraction]:
    source = value.type.unit
    message = f"cannot convert {phrase(source)} to {phrase(target)}"
    if source.dimension != target.dimension:
        fixes = [attach_unit(value.node, target.text)] if source.is_plain else []
        note = _letter_note(source, target)
        raise Refusal(error("unit-conversion", message, span, *fixes, labels=[_label(value)], note=note))
    if units.confuses_turns(source, target):
        note = "a factor of 2 pi is at stake: write it out, as in `2 * pi * (f to 1/s)` or `(w to 1/s) / (2 * pi)`"
        raise Refusal(error("unit-conversion", f"cannot convert {source.text} to {target.text}", span, note=note))
    if not _convertible(source, target):
        raise Refusal(error("offset-temperature", f"{message}: one is a difference, the other a point", span))
    return units.conversion(source, target)


def without_advice(refusal: Refusal) -> Diagnostic:
    """What is wrong, with nothing on how to mend it in `.ap`."""
    found = refusal.diagnostic
    return replace(found, message=found.message.partition("; ")[0], notes=(), fixes=())


def attach_unit(node: tree.Node, unit: str) -> Fix:
    simple = isinstance(node, (tree.Name, tree.Number, tree.Group))
    return wrapping(
        f"give it the unit `[{unit}]`", node.span, "" if simple else "(", f"{'' if simple else ')'} [{unit}]"
    )


def _convertible(source: Unit, target: Unit) -> bool:
    crosses = (source.is_difference and target.is_point) or (source.is_point and target.is_difference)
    return source.dimension == target.dimension and not crosses and not units.confuses_turns(source, target)


def _mismatch(what: str, span: Span, left: Value, right: Value) -> Refusal:
    first, second = left.type.unit, right.type.unit
    message = "cannot " + what.format(phrase(first), phrase(second)) + _factor(second, first)
    fixes = []
    if _convertible(second, first):
        fixes = [_to(right, first.text), _to(left, second.text)]
        if first.is_point != second.is_point:
            fixes = [fixes[first.is_point]]
        elif set(second.factors) < set(first.factors):  # `m` is a likelier goal than `m*percent`
            fixes.reverse()
    labels = [_label(left), _label(right)]
    return Refusal(error("unit-mismatch", message, span, *fixes, labels=labels, note=_letter_note(first, second)))


def _letter_note(*met: Unit) -> str:
    if any(unit.text in ("C", "F") for unit in met) and any(unit.is_point or unit.text == "K" for unit in met):
        return "`C` is the coulomb and `F` the farad; the temperatures are `degC` and `degF`"
    return ""


def _factor(source: Unit, target: Unit) -> str:
    if not _convertible(source, target) or source.is_point or target.is_point:
        return ""
    factor = max(source.scale / target.scale, target.scale / source.scale)
    size = float(factor) if factor < 1e300 else Decimal(factor.numerator) / factor.denominator
    return f": the scales differ by a factor of {size:.6g}"


def _label(value: Value) -> Label:
    return Label(value.node.span, phrase(value.type.unit))


def _to(value: Value, unit: str, whole: bool = False) -> Fix:
    """A compound unit is bracketed, so that no part of it can be taken for a variable."""
    target = f"({unit})" if "*" in unit or "/" in unit else unit
    before, after = ("(", ")") if isinstance(value.node, tree.If) else ("", "")
    if not whole:
        return wrapping(f"convert with `to {unit}`", value.node.span, f"({before}", f"{after} to {target})")
    return wrapping(f"convert with `to {unit}`", value.node.span, before, f"{after} to {target}")

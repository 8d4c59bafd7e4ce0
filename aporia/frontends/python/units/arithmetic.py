"""The unit of each operation. The language's rules word a mistake, once no reading of the constants excuses it."""

import ast
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from aporia.frontends.ap.semantics import unit_rules, units
from aporia.frontends.ap.semantics.builtins import evaluate
from aporia.frontends.ap.semantics.units import PURE, Unit
from aporia.frontends.ap.syntax.tree import as_power
from aporia.frontends.python.units import literals
from aporia.frontends.python.units.literals import FIT, Agreement, agreement, is_exact, is_free, likely_unit
from aporia.frontends.python.units.mistakes import Mistakes
from aporia.frontends.python.units.values import (
    COMPARISON,
    MISTAKEN,
    PURE_NUMBER,
    SOME_NUMBER,
    UNKNOWN,
    Comparison,
    Constant,
    Declaration,
    Doubt,
    Factor,
    Items,
    Level,
    Literal,
    Operand,
    Quantity,
    Role,
    Value,
)
from aporia.ir.operators import OPERATORS, UnitRule
from aporia.source.diagnostics import Diagnostic, Fix, Label, error

# More declarations than this beside one operand would bury the mistake.
_ORIGINS = 4
# What a gas constant, Boltzmann's or Stefan's is called where it is an input. Its unit is that of a heat capacity too.
_THERMAL_NAME = re.compile(r"R(_?(s|d|u|gas|air|spec\w*))?|k_?[bB]|gas_constant|boltzmann")
# A constant under this is added to keep a divisor from zero, and makes no formula a fit.
_SMALLEST_INTERCEPT = 1e-3
_ROOTS = {"sqrt": 1 / 2, "cbrt": 1 / 3}
_LOGARITHMS = ("ln", "log2", "log10")
_TRIGONOMETRIC = ("sin", "cos", "tan")
_INVERSE_TRIGONOMETRIC = ("asin", "acos", "atan", "atan2")
_ZERO, _ONE = literals.literal(0.0), literals.literal(1.0)


class Arithmetic:
    def __init__(self, mistakes: Mistakes) -> None:
        self._mistakes = mistakes

    def apply(self, name: str, node: ast.AST, *operands: Operand) -> Value:
        """An operation of A-IR, on numbers or on each element of arrays."""
        if any(isinstance(each.value, Items) for each in operands):
            return self._on_elements(name, node, operands)
        operands = tuple(Operand(as_number(each.value), each.node) for each in operands)
        try:
            if all(isinstance(each.value, Constant) for each in operands) and not OPERATORS[name].gives_truth:
                return _folded(name, [each.value for each in operands if isinstance(each.value, Constant)])
            return self._apply(name, node, operands)
        except (units.PowerTooLarge, OverflowError, ZeroDivisionError):
            return UNKNOWN

    def agreed(self, what: str, node: ast.AST, *operands: Operand) -> Value:
        """For values that must have one unit. `what` completes "cannot ...", with {} for each of two."""

        def both(left: Operand, right: Operand) -> Operand:
            value = self._common(what, node, left, right)
            return Operand(value, right.node if value is right.value else left.node)

        return reduce(both, (Operand(as_number(element_of(each.value)), each.node) for each in operands)).value

    def chosen(self, node: ast.AST, left: Operand, right: Operand) -> Value:
        """One of two values, by a condition on the numbers."""
        self._mistakes.report(self.disagreement("choose between {} and {}", node, left, right))
        return joined(left.value, right.value)

    def disagreement(self, what: str, node: ast.AST, left: Operand, right: Operand) -> Diagnostic | None:
        first, second = left.value, right.value
        if not (isinstance(first, Quantity) and isinstance(second, Quantity)) or _may_agree(first, second):
            return None
        one, other = _shown_units(first, second)
        # The side to convert is the one that is not in SI, or else the second.
        is_first_odd = other.scale == units.coherent(other).scale and (one.scale != other.scale or one.is_point)
        is_first_odd = is_first_odd and not isinstance(node, ast.AugAssign)
        note, fix = self._advice(left, one, second, other) if is_first_odd else self._advice(right, other, first, one)
        span, operand = self._mistakes.span(node), self._mistakes.operand
        return self._mistakes.refused(
            lambda: unit_rules.common(what, span, operand(left.node, one), operand(right.node, other)),
            (first, second),
            note,
            fix,
        )

    def withdraw(self, node: ast.AST) -> None:
        self._mistakes.withdraw(node)

    def require(self, operand: Operand, declaration: Declaration, subject: str) -> None:
        """For a result, an argument or a variable whose unit is declared."""
        value, wanted = operand.value, quantity_of(declaration)
        if isinstance(value, Items):
            for element in operands_of(operand):
                self.require(element, declaration, subject)
        elif isinstance(value, Quantity) and not _may_agree(wanted, value):
            _, unit = _shown_units(wanted, value)
            own, span = self._mistakes.operand(operand.node, unit), declaration.label.span
            note, fix = self._advice(operand, unit, wanted, wanted.unit)
            rule = lambda: unit_rules.require_unit(own, wanted.unit, span, subject)  # noqa: E731
            self._mistakes.report(self._mistakes.refused(rule, (value,), note, fix))

    def _apply(self, name: str, node: ast.AST, operands: Sequence[Operand]) -> Value:
        rule, first = OPERATORS[name].unit_rule, operands[0]
        if name in ("add", "sub"):
            return self._sum(name, node, *operands)
        if name in ("mul", "div"):
            return self._product(node, first, operands[1], 1 if name == "mul" else -1)
        if name == "pow":
            return self._power(node, *operands)
        if name in _ROOTS:
            return self._power(node, first, Operand(literals.pure(_ROOTS[name]), node))
        if name == "fma":
            return self._sum("add", node, Operand(self._product(node, first, operands[1], 1), node), operands[2])
        if rule is UnitRule.PURE:
            return self._function(name, operands)
        if name == "copysign":
            return first.value
        what = "compare {} with {}" if rule is UnitRule.COMPARE else f"take `{name}` of {{}} and {{}}"
        agreed = self.agreed(what, node, *operands)
        if rule is UnitRule.COMPARE:
            return COMPARISON
        if rule is UnitRule.RATIO:
            return Quantity(units.parsed("rad")) if name in _INVERSE_TRIGONOMETRIC else PURE_NUMBER
        if isinstance(agreed, Quantity) and name in ("neg", "mod", "hypot"):
            return as_difference(agreed, Level.SHIFTED)
        return replace(agreed, value=None) if isinstance(agreed, Quantity) else agreed

    def _on_elements(self, name: str, node: ast.AST, operands: Sequence[Operand]) -> Value:
        arrays = [each.value for each in operands if isinstance(each.value, Items)]
        size = len(arrays[0].elements)
        if any(len(each.elements) != size or each.repeats for each in arrays):
            # It is not known how the shapes line up, which does not matter if all elements have one unit.
            return self.apply(name, node, *(Operand(element_of(each.value), each.node) for each in operands))
        columns = (operands_of(each) if isinstance(each.value, Items) else [each] * size for each in operands)
        return Items(tuple(self.apply(name, node, *row) for row in zip(*columns, strict=True)), is_array=True)

    def _common(self, what: str, node: ast.AST, left: Operand, right: Operand) -> Value:
        first, second = left.value, right.value
        if first is MISTAKEN or second is MISTAKEN:
            return MISTAKEN
        if isinstance(first, Constant) and isinstance(second, Constant):
            return joined(first, second)
        if not (isinstance(first, Quantity) and isinstance(second, Quantity)):
            known, other = (first, second) if isinstance(first, Quantity) else (second, first)
            is_sure = isinstance(other, Constant) or (isinstance(known, Quantity) and is_exact(known))
            return known if isinstance(known, Quantity) and is_sure else UNKNOWN
        if not _may_agree(first, second):
            # An iteration for the root of `area` may well start from `area / 2`.
            is_first_guess = self._mistakes.is_in_loop and len(_origins(first, second)) == 1
            if is_first_guess and first.unit.dimension != second.unit.dimension:
                self._mistakes.give_up()
            self._mistakes.report(self.disagreement(what, node, left, right))
            return MISTAKEN
        return _shared(first, second)

    def _sum(self, name: str, node: ast.AST, left: Operand, right: Operand) -> Value:
        first, second = left.value, right.value
        if _ZERO in (first, second):
            kept = first if second == _ZERO else second
            return as_difference(kept, Level.SHIFTED) if name == "sub" and isinstance(kept, Quantity) else kept
        if shifted := self._moved_zero(name, node, left, right):
            return shifted
        if any(isinstance(each, Quantity) and each.unit.is_point for each in (first, second)):
            return self._sum_with_point(name, node, left, right)
        if self._mistakes_the_whole(node, left, right):
            return UNKNOWN
        what = "add {} and {}" if name == "add" else "subtract {1} from {0}"
        total = self._common(what, node, left, right)
        if not isinstance(total, Quantity):
            return total
        terms = [each for each in (first, second) if isinstance(each, Quantity)]
        factors = tuple(each for each in total.factors if each.role is not Role.PURE)
        doubts = [each.doubt for each in terms if each.doubt]
        logarithms = sum(each.power == 0 for each in doubts)
        keeps_logarithm = logarithms and not (logarithms == 2 and name == "sub")
        if (keeps_logarithm or _is_intercept(first) or _is_intercept(second)) and FIT not in factors:
            factors = (*factors, FIT)
        # A difference of fourth powers is radiation. Any other sum may be a mean, or a polynomial in Celsius.
        is_radiation = len(terms) == 2 and all(map(is_exact, terms)) and {each.power for each in doubts} == {4}
        doubt = doubts[0] if is_radiation else None
        return Quantity(total.unit, factors, total.origins, _level_of_sum(name, first, second), doubt)

    def _moved_zero(self, name: str, node: ast.AST, left: Operand, right: Operand) -> Value | None:
        """For a sum such as `celsius + 273.15`; None for any other."""
        own, other = (right, left) if name == "add" and _number_in(left.value) else (left, right)
        temperature, offset = own.value, _number_in(other.value)
        if not (isinstance(temperature, Quantity) and is_exact(temperature) and offset):
            return None
        offset = offset if name == "add" else -offset
        for point, absolute in (map(units.parsed, pair) for pair in (("degC", "K"), ("degF", "degR"))):
            is_alike = units.matches(units.difference(temperature.unit), absolute)
            if not (is_alike and literals.close(abs(offset), float(point.zero / point.scale))):
                continue
            is_absolute = temperature.level is Level.ABSOLUTE and not temperature.unit.is_point
            if offset > 0 and not is_absolute:
                return Quantity(absolute, origins=temperature.origins, level=Level.ABSOLUTE)
            if offset < 0 and not temperature.unit.is_point:
                # `T - FREEZING` is as likely a difference in kelvin.
                if isinstance(other.value, Constant) and not other.value.factors[0].is_named:
                    return Quantity(point, origins=temperature.origins)
                return Quantity(absolute, origins=temperature.origins, level=Level.SHIFTED)
            action = "adding" if offset > 0 else "subtracting"
            message = f"{action} {abs(offset):g} converts to {temperature.unit.text}, but this already is in that unit"
            label = Label(self._mistakes.span(own.node), units.phrase(temperature.unit))
            found = error("offset-temperature", message, self._mistakes.span(node), labels=[label])
            if not self._mistakes.is_tested(own.node):
                self._mistakes.report(self._mistakes.described(found, (temperature,)))
            return UNKNOWN
        return None

    def _sum_with_point(self, name: str, node: ast.AST, left: Operand, right: Operand) -> Value:
        is_first = isinstance(left.value, Quantity) and left.value.unit.is_point
        own, other = (left, right) if is_first else (right, left)
        point, term = own.value, other.value
        assert isinstance(point, Quantity)
        step = as_difference(point, Level.SHIFTED)
        if not isinstance(term, Quantity) or is_free(term):
            return replace(step, factors=(FIT,))
        is_offset = not term.unit.is_point and term.level is Level.ABSOLUTE and name == "sub"
        if is_offset or agreement(step, as_difference(term, Level.SHIFTED)) in (Agreement.DIFFERS, Agreement.INVERTED):
            first, second = (point, term) if is_first else (term, point)
            span, operand = self._mistakes.span(node), self._mistakes.operand
            operands = operand(left.node, first.unit), operand(right.node, second.unit)
            is_temperature = is_offset or term.unit.is_point
            converted = (other, term.unit, point.unit) if term.unit.scale != 1 else (own, point.unit, term.unit)
            fix = self._mistakes.fixes.conversion(*converted) if is_temperature else None
            refused = self._mistakes.refused(lambda: unit_rules.summed(name, span, *operands), (first, second), "", fix)
            self._mistakes.report(refused)
            return UNKNOWN
        if term.unit.is_point:
            is_difference = name == "sub" and point.level is term.level
            return replace(
                step, level=Level.UNSTATED if is_difference else Level.SHIFTED, origins=_origins(point, term)
            )
        is_moved = term.level is not Level.SHIFTED and (name == "add" or is_first) and is_exact(term)
        return replace(point, value=None) if is_moved else step

    def _mistakes_the_whole(self, node: ast.AST, left: Operand, right: Operand) -> bool:
        """In `1 - share`, the 1 is the whole, so the share must not be in percent."""
        share = right.value
        if left.value != _ONE or not isinstance(share, Quantity):
            return False
        if not (share.unit.is_share and is_exact(share)) or _may_agree(PURE_NUMBER, share):
            return False
        one = self._mistakes.operand(left.node, PURE)
        one = one._replace(type=one.type._replace(bare=True, constant=1.0))
        span, other = self._mistakes.span(node), self._mistakes.operand(right.node, share.unit)
        note = f"it would be 1 {share.unit.text}, and not the whole"
        fix = self._mistakes.fixes.conversion(right, share.unit, PURE)
        mistake = self._mistakes.refused(lambda: unit_rules.summed("add", span, one, other), (share,), note, fix)
        self._mistakes.report(mistake)
        return True

    def _product(self, node: ast.AST, left: Operand, right: Operand, power: int) -> Value:
        if left.value == _ZERO or right.value == _ZERO:
            return _ZERO
        if power > 0 and _ONE in (left.value, right.value):  # written for its unit, as in `rate * 1.0` for one hour
            return SOME_NUMBER
        first, second = self._factor(node, left), self._factor(node, right)
        # A pole at 0 degC is no fit, unless a reference temperature in the same unit stands above it.
        is_reference = isinstance(left.value, Constant) and 1 < left.value.value < 100
        if second and second.doubt and second.doubt.power > 0 and power < 0:
            if is_reference:
                return UNKNOWN
            self._mistakes.report(second.doubt.mistake)
            return UNKNOWN
        if first is None or second is None:
            return UNKNOWN
        factors = literals.combined(first.factors, literals.raised(second.factors, power))
        doubt = first.doubt or second.doubt
        if first.doubt and second.doubt:  # a ratio of logarithms has the unit in both
            total = first.doubt.power + second.doubt.power
            doubt = first.doubt._replace(power=total) if total else None
        is_ratio = power < 0 and second.level is Level.ABSOLUTE and second.value is None
        if (
            doubt
            and doubt.power
            and (self._is_thermal(first, left.node) or self._is_thermal(second, right.node) or is_ratio)
        ):
            self._mistakes.report(doubt.mistake)
            return UNKNOWN
        level = Level.SHIFTED if Level.SHIFTED in (first.level, second.level) else Level.UNSTATED
        unit = units.product(first.unit, second.unit, power)
        product = Quantity(unit, factors, _origins(first, second), level, doubt)
        if not (isinstance(left.value, Constant) or isinstance(right.value, Constant)):
            return product
        if literals.is_converted_twice(product):
            own = left if isinstance(left.value, Quantity) else right
            message = f"this converts to {unit.text}, but the value already is {units.phrase(unit)}"
            found = error("unit-mismatch", message, self._mistakes.span(node))
            if isinstance(own.node, ast.Name):
                found = replace(found, labels=(Label(self._mistakes.span(own.node), units.phrase(unit)),))
            if not self._mistakes.is_tested(own.node):
                self._mistakes.report(self._mistakes.described(found, (product,)))
            return UNKNOWN
        return literals.settled(product)

    def _is_thermal(self, quantity: Quantity, node: ast.AST) -> bool:
        """Whether it holds a constant that multiplies only absolute temperatures."""
        sizes = [factor.value for factor in quantity.factors]
        if dict(quantity.unit.dimension).get("temperature", 0) < 0:
            if any(_THERMAL_NAME.fullmatch(getattr(each, "id", "")) for each in ast.walk(node)):
                return True
            sizes += (_number_in(each) or 0 for each in self._mistakes.values_in(node))
        return any(literals.close(size, constant) for size in sizes for constant in literals.THERMAL_CONSTANTS)

    def _factor(self, node: ast.AST, operand: Operand) -> Quantity | None:
        """An operand of a product or of a power."""
        value = operand.value
        if isinstance(value, Constant):
            return Quantity(PURE, value.factors, value=value.value)
        if not isinstance(value, Quantity):
            return None
        if not value.unit.is_point:
            return value
        span, own = self._mistakes.span(node), self._mistakes.operand(operand.node, value.unit)
        note = "a product, a ratio or a power needs an absolute temperature, or a difference of two"
        fix = self._mistakes.fixes.absolute_temperatures(node)
        mistake = self._mistakes.refused(lambda: unit_rules.refuse_points(span, own), (value,), note, fix)
        doubt = Doubt(mistake, 1) if mistake and value.level is Level.ABSOLUTE else None
        return replace(as_difference(value, Level.SHIFTED), doubt=doubt)

    def _power(self, node: ast.AST, base: Operand, exponent: Operand) -> Value:
        if base.value == literals.pure(math.e):
            return self._function("exp", [exponent])
        value, power = self._factor(node, base), _number_in(exponent.value)
        if value is None:
            return UNKNOWN
        if power is None:
            # `volume ** gamma` and `(1 + rate) ** years` are as they should be; `0.5 ** years` is not.
            is_ratio = isinstance(exponent.value, Quantity) and not exponent.value.unit.dimension
            if is_ratio or (isinstance(base.value, Constant) and is_exact(base.value)):
                self._mistakes.report(self._impurity("an exponent", exponent))
            return PURE_NUMBER if value.unit.is_plain and is_exact(value) else SOME_NUMBER
        doubt = value.doubt._replace(power=value.doubt.power * power) if value.doubt else None
        level = Level.SHIFTED if value.level is Level.SHIFTED else Level.UNSTATED
        unit = units.raised(value.unit, as_power(power))
        return Quantity(unit, literals.raised(value.factors, power), value.origins, level, doubt)

    def _function(self, name: str, operands: Sequence[Operand]) -> Value:
        """One that takes pure numbers."""
        result = Quantity(units.parsed("rad")) if name in _INVERSE_TRIGONOMETRIC else PURE_NUMBER
        for operand in operands:
            value = operand.value
            mistake = self._impurity(f"the argument of `{'log' if name == 'ln' else name}`", operand)
            if name in _LOGARITHMS and isinstance(value, Quantity) and not value.unit.is_plain:
                # pH, decibels and magnitudes are decimal logarithms of a value in an agreed unit.
                if name == "ln" and mistake:
                    return replace(result, doubt=Doubt(mistake, 0))
                return replace(result, factors=(FIT,)) if is_exact(value) else result
            self._mistakes.report(mistake)
            # `exp(20.4 - 5132 / T)` is a pressure: the constant term carries the unit.
            is_plain = isinstance(value, Quantity) and is_exact(value) and not value.doubt and not mistake
            if name in ("exp", "exp2", "expm1") and not is_plain:
                return SOME_NUMBER
        return result

    def _impurity(self, needer: str, operand: Operand) -> Diagnostic | None:
        value = operand.value
        if not isinstance(value, Quantity) or _may_agree(PURE_NUMBER, value):
            return None
        _, unit = _shown_units(PURE_NUMBER, value)
        note, fix = self._advice(operand, unit, PURE_NUMBER, PURE)
        if unit.dimension:
            note = "divide it by a reference value; in an empirical fit, write `# aporia: allow unit-not-pure`"
        own = self._mistakes.operand(operand.node, unit)
        return self._mistakes.refused(lambda: unit_rules.require_plain(own, needer), (value,), note, fix)

    def _advice(self, operand: Operand, unit: Unit, other: Quantity, target: Unit) -> tuple[str, Fix | None]:
        """A note and a fix, for an operand in this unit that should be in the target."""
        value = operand.value
        assert isinstance(value, Quantity)
        other, value = literals.with_known_constants(other, value)
        if is_exact(value) and is_exact(other):
            return "", self._mistakes.fixes.conversion(operand, unit, target)
        size = literals.conversion_size(value)
        if agreement(other, value) is Agreement.INVERTED:
            return "the conversion goes the wrong way", self._mistakes.fixes.inversion(operand.node, size)
        if likely_unit(value) and likely_unit(other):
            return "", self._mistakes.fixes.conversion(operand, unit, target)
        return "the constants here do not make that conversion" if unit.dimension == target.dimension else "", None


def standing_doubt(value: Value) -> Diagnostic | None:
    """Of a value that is returned. A constant may make it a fit, and `heat_capacity * celsius` counts from 0 degC."""
    if not (isinstance(value, Quantity) and value.doubt and is_exact(value)):
        return None
    if value.doubt.power != 1:
        return value.doubt.mistake
    # It is not known whether a temperature that was scaled is meant in kelvin.
    return replace(value.doubt.mistake, fixes=()) if value.unit.dimension == units.parsed("K").dimension else None


def quantity_of(declaration: Declaration, value: float | None = None) -> Quantity:
    unit = declaration.unit
    is_temperature = unit.dimension == units.parsed("K").dimension
    is_absolute = unit.is_point or (is_temperature and not unit.is_difference and not declaration.is_difference)
    return Quantity(unit, (), (declaration.label,), Level.ABSOLUTE if is_absolute else Level.UNSTATED, value=value)


def as_number(value: Value) -> Value:
    """A truth value counts as 0 or 1."""
    if isinstance(value, Comparison) or (isinstance(value, Literal) and isinstance(value.value, bool)):
        return literals.SOME_PURE_CONSTANT
    return value


def as_difference(value: Quantity, level: Level) -> Quantity:
    """Without a temperature's zero. `level` is what becomes of a point."""
    if value.unit.is_point:
        return Quantity(units.difference(value.unit), value.factors, value.origins, level)
    return replace(value, level=Level.SHIFTED if value.level is Level.SHIFTED else Level.UNSTATED, value=None)


def element_of(value: Value) -> Value:
    """Any one element. A quantity stands for an array of its like."""
    if isinstance(value, Items):
        # In `[position, 0]`, the 0 may be a speed.
        is_mixed = {Constant, Quantity} <= set(map(type, value.elements))
        return SOME_NUMBER if is_mixed else reduce(joined, value.elements) if value.elements else _ZERO
    return value if isinstance(value, Quantity | Constant | Comparison) else UNKNOWN


def operands_of(operand: Operand) -> list[Operand]:
    """The elements of `Items`, each with its own place in the text if it has one."""
    value, node = operand
    assert isinstance(value, Items)
    written = node.args[0] if isinstance(node, ast.Call) and node.args and value.is_array else node
    nodes = written.elts if isinstance(written, ast.Tuple | ast.List) else []
    if len(nodes) != len(value.elements):
        return [Operand(element, node) for element in value.elements]
    return list(map(Operand, value.elements, nodes))


def joined(first: Value, second: Value) -> Value:
    """What is known of a value that is either of two."""
    if first is second or first == second:
        return first
    match first, second:
        case Constant(), Constant():
            return literals.SOME_PURE_CONSTANT if is_exact(first) and is_exact(second) else literals.SOME_CONSTANT
        case Quantity(), Constant():
            return replace(first, value=None)
        case Constant(), Quantity():
            return replace(second, value=None)
        case Quantity(), Quantity():
            if not (units.matches(first.unit, second.unit) and _have_like_factors(first, second)):
                return SOME_NUMBER
            level = first.level
            if second.level is not level:
                level = Level.SHIFTED if Level.SHIFTED in (level, second.level) else Level.UNSTATED
            factors = max(first.factors, second.factors, key=lambda factors: FIT in factors)
            return Quantity(first.unit, factors, first.origins, level, first.doubt and second.doubt)
        case Items(), Items() if first.is_array == second.is_array:
            if len(first.elements) == len(second.elements) and first.repeats == second.repeats:
                return replace(first, elements=tuple(map(joined, first.elements, second.elements)))
            return Items((reduce(joined, (*first.elements, *second.elements)),), first.is_array, repeats=True)
        case (Comparison(), Literal(value=bool())) | (Literal(value=bool()), Comparison()):
            return COMPARISON
    return UNKNOWN


def _may_agree(first: Quantity, second: Quantity) -> bool:
    if first.unit.is_point or second.unit.is_point:
        # Only two sure temperatures have zeros to compare. People write degC for a difference too.
        is_sure = all(
            is_exact(each) and (each.unit.is_point or each.level is Level.ABSOLUTE) for each in (first, second)
        )
        if is_sure and first.unit.zero != second.unit.zero:
            return False
    return agreement(*literals.with_known_constants(first, second)) in (Agreement.AGREES, Agreement.EXCUSED)


def _shown_units(first: Quantity, second: Quantity) -> tuple[Unit, Unit]:
    first, second = literals.with_known_constants(first, second)
    one, other = likely_unit(first) or first.unit, likely_unit(second) or second.unit
    return (first.unit, second.unit) if units.matches(one, other) else (one, other)


def _shared(first: Quantity, second: Quantity) -> Quantity:
    """Of two that may agree, the unit that both then have."""
    if units.matches(first.unit, second.unit) and _have_like_factors(first, second):
        shared = joined(first, second)
        assert isinstance(shared, Quantity)
        return replace(shared, origins=_origins(first, second))
    exact = [each for each in (first, second) if is_exact(each)]
    if len(exact) == 1:
        return replace(exact[0], value=None)
    return SOME_NUMBER


def _have_like_factors(first: Quantity, second: Quantity) -> bool:
    if is_free(first) or is_free(second):
        return False
    one, other = ({each.role for each in own.factors if each != FIT} - {Role.PURE} for own in (first, second))
    return one == other and literals.close(literals.conversion_size(first), literals.conversion_size(second))


def _level_of_sum(name: str, first: Value, second: Value) -> Level:
    levels = [
        each.level if isinstance(each, Quantity) and is_exact(each) else Level.SHIFTED for each in (first, second)
    ]
    if name == "add" and set(levels) == {Level.ABSOLUTE, Level.UNSTATED}:
        return Level.ABSOLUTE
    is_shifted = any(each.level is Level.SHIFTED for each in (first, second) if isinstance(each, Quantity))
    return Level.SHIFTED if is_shifted else Level.UNSTATED


def _origins(first: Quantity, second: Quantity) -> tuple[Label, ...]:
    return tuple(dict.fromkeys((*first.origins, *second.origins)))[:_ORIGINS]


def _number_in(value: Value) -> float | None:
    """The value of a constant, if it is known."""
    number = value.value if isinstance(value, Constant | Quantity) else None
    return number if number is not None and math.isfinite(number) else None


def _is_intercept(value: Value) -> bool:
    if not isinstance(value, Constant) or any(factor.is_named for factor in value.factors):
        return False
    return abs(value.value) >= _SMALLEST_INTERCEPT and abs(value.value) != 1


def _folded(name: str, constants: Sequence[Constant]) -> Constant:
    value, first, last = evaluate(name, *(each.value for each in constants)), constants[0], constants[-1]
    if value == 0:
        return _ZERO
    if name in ("mul", "div"):
        second = literals.raised(last.factors, 1 if name == "mul" else -1)
        return Constant(value, literals.combined(first.factors, second))
    if name in ("neg", "abs"):
        return Constant(value, first.factors)
    if name == "pow" and first.value == 10:
        return literals.literal(value)
    if name in _ROOTS or (name == "pow" and math.isfinite(last.value)):
        return Constant(value, literals.raised(first.factors, _ROOTS.get(name, last.value)))
    if name in _TRIGONOMETRIC or all(map(is_exact, constants)):
        return literals.pure(value)
    return Constant(value, (Factor(abs(value), Role.FREE, is_named=True),))

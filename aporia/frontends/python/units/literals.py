"""The readings of a constant: as a pure number, as a conversion, or as a quantity of any unit."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from fractions import Fraction

from aporia.frontends.ap.semantics import units
from aporia.frontends.ap.semantics.units import Unit
from aporia.frontends.python.units.values import Constant, Factor, Level, Quantity, Role

PER_DEGREE = math.pi / 180
_PURE_NUMBERS = (0.5, 1.0, 2.0, 3.0, 4.0, math.pi, math.tau)
_CONVERSIONS = (3.6, 60.0, 3600.0, 86400.0)
# Conversions are written to four digits or so: 0.2778, 57.3, 273.
_TOLERANCE = 1e-3
# Every subset of a product's factors is tried as its conversion.
_FACTOR_LIMIT = 8
# `volume ** 0.333` is a length.
_POWER_TOLERANCE = 0.05
# The gas constant in J and in L atm, and for dry air; Boltzmann's in J and in eV; and Stefan's.
THERMAL_CONSTANTS = {
    **{8.314: "J/(mol*K)", 0.08206: "L*atm/(mol*K)", 287.05: "J/(kg*K)"},
    **{1.3806e-23: "J/K", 8.617e-5: "eV/K", 5.67e-8: "W/(m^2*K^4)"},
}
_KNOWN_CONSTANTS = THERMAL_CONSTANTS | {9.805: "m/s^2", 2.998e8: "m/s", 6.674e-11: "m^3/(kg*s^2)", 6.626e-34: "J*s"}
_ANY_FACTOR = Factor(math.nan, Role.FREE)
SOME_CONSTANT = Constant(math.nan, (_ANY_FACTOR,))
SOME_PURE_CONSTANT = Constant(math.nan, (Factor(math.nan, Role.PURE),))
# Excuses a dimension and no scale. `220 - age` is a pulse: in a fit, even a factor of 1 may carry a unit.
FIT = Factor(1.0, Role.CONVERSION)


class Agreement(Enum):
    AGREES = auto()
    EXCUSED = auto()  # only if a constant carries a unit
    DIFFERS = auto()
    INVERTED = auto()  # the constants are the inverse of the conversion that is needed


def literal(value: float) -> Constant:
    size = abs(value)
    if any(math.isclose(size, pure, rel_tol=1e-5) for pure in _PURE_NUMBERS):
        role = Role.PURE
    elif _is_conversion(size):
        role = Role.CONVERSION
    else:
        role = Role.FREE
    return Constant(value, (Factor(size, role),))


def pure(value: float) -> Constant:
    return Constant(value, (Factor(abs(value), Role.PURE),))


def named(constant: Constant, name: str) -> Constant:
    """`MASS = 2` is no pure number, though 2 is. `TWO_PI` is one."""
    if is_exact(constant) and "pi" in name.lower() and any(close(each.value, math.pi) for each in constant.factors):
        return constant
    size = abs(constant.value)
    return Constant(constant.value, (Factor(size, Role.CONVERSION if _is_conversion(size) else Role.FREE, True),))


def is_exact(value: Constant | Quantity) -> bool:
    """Whether its constants leave only one reading."""
    return all(factor.role is Role.PURE for factor in value.factors)


def is_free(value: Constant | Quantity) -> bool:
    return any(factor.role is Role.FREE for factor in value.factors)


def close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=_TOLERANCE)


def raised(factors: Iterable[Factor], power: float) -> tuple[Factor, ...]:
    return tuple(factor._replace(value=_power(factor.value, power)) for factor in factors)


def combined(first: Sequence[Factor], second: Sequence[Factor]) -> tuple[Factor, ...]:
    factors = [each for each in (*first, *second) if (each.value, each.role) != (1, Role.PURE)]
    if any(each.value == math.pi for each in factors):  # the quarter in the area of a circle
        factors = [Factor(0.25, Role.PURE) if each == Factor(0.25, Role.FREE) else each for each in factors]
    if len(factors) <= _FACTOR_LIMIT:
        return tuple(factors)
    others = _not_pure(factors)
    return tuple(others) if len(others) <= _FACTOR_LIMIT else (_ANY_FACTOR,)


def conversion_size(value: Constant | Quantity) -> float:
    """The product of the factors that need not be pure numbers."""
    return math.prod(factor.value for factor in _not_pure(value.factors))


def converts_by(factors: Sequence[Factor], size: float) -> bool:
    """Whether all that are not pure numbers, with some that are, multiply to this."""
    others = _not_pure(factors)
    product = math.prod(each.value for each in others)
    pure_numbers = [each for each in factors if each.role is Role.PURE]
    return bool(others) and any(close(product * each, size) for each in _subset_products(pure_numbers))


def settled(quantity: Quantity) -> Quantity:
    """With its factors read as a conversion, where they have no other likely reading."""
    unit, factors = quantity.unit, quantity.factors
    if is_exact(quantity):
        return quantity
    coherent = units.coherent(unit)
    size = float(unit.scale / coherent.scale)
    if not close(size, 1) and converts_by(factors, size):
        if not (_is_power_of_ten(size) or close(size, 60) or close(size, 1 / 60)):
            return replace(quantity, unit=coherent, factors=())
        # A round number may still be a pure one, as in `0.01 * length`; and 60 is often a rate.
        if _is_power_of_ten(size) and all(each.role is not Role.FREE and not each.is_named for each in factors):
            scales = (each if each.role is Role.PURE else each._replace(role=Role.SCALE) for each in factors)
            return replace(quantity, factors=factors if FIT in factors else tuple(scales))
    if (unit.is_plain or (close(size, 1) and units.is_angular(unit))) and converts_by(factors, 1 / PER_DEGREE):
        return replace(quantity, unit=units.in_degrees(unit), factors=())
    if units.matches(unit, units.parsed("m/s")) and converts_by(factors, 3.6):
        return replace(quantity, unit=units.parsed("km/h"), factors=(FIT,))
    return quantity


def is_converted_twice(quantity: Quantity) -> bool:
    """Whether its factors are an unmistakable conversion to the unit that it already has."""
    if is_exact(quantity):
        return False
    sizes = {"rad": PER_DEGREE, "deg": 1 / PER_DEGREE, "degree": 1 / PER_DEGREE, "m/s": 1 / 3.6}
    size = sizes.get(quantity.unit.text)
    # A fit in wind speed may well have a coefficient near 0.278.
    is_unmistakable = size != 1 / 3.6 or not is_free(quantity)
    return size is not None and is_unmistakable and converts_by(quantity.factors, size)


def likely_unit(quantity: Quantity) -> Unit | None:
    """The unit to show, if the constants leave a clear one."""
    if quantity.level is Level.SHIFTED and quantity.unit.dimension == units.parsed("K").dimension:
        return None
    if all(factor.role is Role.PURE or factor == FIT for factor in quantity.factors):
        return quantity.unit
    coherent = units.coherent(quantity.unit)
    size = float(quantity.unit.scale / coherent.scale)
    return coherent if not is_free(quantity) and not close(size, 1) and close(conversion_size(quantity), size) else None


def agreement(first: Quantity, second: Quantity) -> Agreement:
    """Whether some reading of their constants gives them one dimension and one scale."""
    factors = (*second.factors, *raised(first.factors, -1))
    others = _not_pure(factors)
    if first.unit.dimension != second.unit.dimension:
        # `exp(-millimetres / 1000)` divides by a reference length.
        needs_pure = not (first.unit.dimension and second.unit.dimension)
        is_excused = any(needs_pure or each.role is not Role.SCALE for each in others)
        return Agreement.EXCUSED if is_excused or _is_near(first.unit, second.unit) else Agreement.DIFFERS
    ratio = float(second.unit.scale / first.unit.scale)
    needed = [ratio]
    if units.counts_turns(first.unit) or units.counts_turns(second.unit):  # a turn is 1 as often as it is 2 pi
        needed += [ratio * math.tau**power for power in (-2, -1, 1, 2)]
    if close(needed[0], 1) or any(close(each, size) for each in _subset_products(factors) for size in needed):
        return Agreement.AGREES
    if converts_by(factors, 1 / needed[0]):
        return Agreement.INVERTED
    return Agreement.EXCUSED if any(each.role is Role.FREE for each in others) else Agreement.DIFFERS


def with_known_constants(first: Quantity, second: Quantity) -> tuple[Quantity, Quantity]:
    """With 9.81 read as m/s^2, and so on, if that is what makes their dimensions agree. Else as they are."""
    if first.unit.dimension == second.unit.dimension:
        return first, second
    one, other = _known(first), _known(second)
    return (one, other) if one.unit.dimension == other.unit.dimension else (first, second)


def _known(quantity: Quantity) -> Quantity:
    unit, factors = quantity.unit, []
    for factor in quantity.factors:
        readings = (
            units.raised(units.parsed(text), Fraction(power))
            for size, text in (_KNOWN_CONSTANTS.items() if factor.role is Role.FREE else ())
            for power in (1, -1, 0.5, -0.5)
            if close(factor.value, size**power)
        )
        if reading := next(readings, None):
            unit = units.product(unit, reading)
        else:
            factors.append(factor)
    return replace(quantity, unit=unit, factors=tuple(factors))


def _is_near(first: Unit, second: Unit) -> bool:
    powers, others = dict(first.dimension), dict(second.dimension)
    gaps = (float(powers.get(base, 0)) - float(others.get(base, 0)) for base in powers | others)
    return all(abs(gap) < _POWER_TOLERANCE for gap in gaps)


def _not_pure(factors: Iterable[Factor]) -> list[Factor]:
    return [factor for factor in factors if factor.role is not Role.PURE]


def _subset_products(factors: Iterable[Factor]) -> set[float]:
    products = {1.0}
    for factor in factors:
        if not math.isnan(factor.value):
            products |= {product * factor.value for product in products}
    return products


def _is_conversion(size: float) -> bool:
    """Not 10, which is gravity, or a dose for each kilogram, more often than a conversion."""
    if _is_power_of_ten(size):
        return not 0.05 < size < 20
    return any(math.isclose(size, each) or math.isclose(size * each, 1) for each in _CONVERSIONS)


def _is_power_of_ten(size: float) -> bool:
    return 0 < size < 1e300 and math.isclose(size, 10.0 ** round(math.log10(size)))


def _power(size: float, power: float) -> float:
    try:
        return math.pow(size, power)
    except (ValueError, OverflowError):
        return math.nan

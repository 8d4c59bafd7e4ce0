"""Units as products of named units, with exact scales."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache, lru_cache
from math import floor
from weakref import WeakValueDictionary

from aporia.frontends.ap.semantics.unit_names import (
    COMMON_UNITS,
    SHORT_FORMS,
    NamedUnit,
    OwnUnit,
    misreading,
    named_unit,
)
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.tokens import scan
from aporia.frontends.ap.syntax.unit_grammar import as_unit
from aporia.ir.limits import UNIT_POWER_LIMIT
from aporia.records import record
from aporia.source.diagnostics import Diagnostic, Refusal, closest, error, misspelt, replacement
from aporia.source.spans import Span

Powers = tuple[tuple[str, Fraction], ...]

# Scales are exact but for roots and pi, whose last digits must not make two equal scales differ.
_SCALE_TOLERANCE = Fraction(1, 10**12)
_SHORTEST_WORD = 5
# Enough for the distinct units of any one model.
_REMEMBERED = 1024


class PowerTooLarge(Exception):
    pass


@record(eq=False)
class Unit:
    """Equal units are one object, as every operation compares them and looks them up."""

    text: str  # can be written in a model
    factors: Powers  # these determine the rest. The text does not, as a model's own unit may have the name of another
    dimension: Powers
    scale: Fraction
    zero: Fraction  # not 0 only for a point on an offset scale, such as degC
    own: tuple[OwnUnit, ...] = ()  # among its factors
    is_point: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether this is an unscaled pure number."""
        return self is PURE or matches(self, PURE)

    @property
    def is_difference(self) -> bool:
        """Whether this is known to be a temperature difference; a kelvin value may be either."""
        return self.dimension == (("temperature", Fraction(1)),) and any(
            name.startswith("delta_") for name, _ in self.factors
        )

    @property
    def is_ratio(self) -> bool:
        """Whether this is a ratio of unlike scales, such as m/mm."""
        return not self.dimension and not self.is_plain and any(_named(name).dimension for name, _ in self.factors)

    @property
    def is_share(self) -> bool:
        """Whether this is a scaled pure number other than an angle, such as percent."""
        return not self.dimension and not self.is_plain and not is_angular(self)


PURE = Unit("1", (), (), Fraction(1), Fraction(0))
_ALL: WeakValueDictionary[Powers, Unit] = WeakValueDictionary()

_BASE_UNITS = {"mass": "kg", "length": "m", "time": "s", "temperature": "K", "current": "A", "substance": "mol"}
_FAMILIAR = {
    **{"m": "a length", "kg": "a mass", "s": "a time", "K": "a temperature", "A": "a current", "mol": "an amount"},
    **{"m^2": "an area", "m^3": "a volume", "m/s": "a speed", "m/s^2": "an acceleration", "1/s": "a rate"},
    **{"N": "a force", "Pa": "a pressure", "J": "an energy", "W": "a power", "kg*m/s": "a momentum"},
    **{"C": "a charge", "V": "a voltage", "ohm": "a resistance", "F": "a capacitance", "H": "an inductance"},
    **{"S": "a conductance", "T": "a magnetic field", "Wb": "a magnetic flux", "V/m": "an electric field"},
    **{"kg/m^3": "a density", "Pa*s": "a viscosity", "m^2/s": "a diffusivity", "N/m": "a stiffness"},
    **{"m^3/s": "a volume flow", "kg/s": "a mass flow", "W/m^2": "an energy flux", "1/m": "a wavenumber"},
    **{"J/K": "a heat capacity", "J/kg/K": "a specific heat", "J/kg": "a specific energy"},
    **{"W/m/K": "a thermal conductivity", "W/m^2/K": "a heat transfer coefficient", "J*s": "an angular momentum"},
    **{"kg*m^2": "a moment of inertia", "mol/m^3": "a concentration", "kg/mol": "a molar mass"},
}


def resolve(written: tree.UnitText, own: Mapping[str, OwnUnit]) -> Unit:
    """Raises `Refusal` for a name that is unknown or would be misread."""
    for factor in written.factors:
        if factor.name in own:
            continue
        if misread := misreading(factor.name):
            reason, meant = misread
            if meant and "*" in meant and len(written.factors) > 1:
                meant = f"({meant})"
            raise Refusal(
                error("unit-misread", reason, factor.span, *[replacement(factor.span, meant)] if meant else [])
            )
        if named_unit(factor.name) is None:
            raise Refusal(_unknown_unit(factor, written))
    try:
        factors = [(own.get(each.name, each.name), *each.power.as_integer_ratio()) for each in written.factors]
        return _written_unit(*factors)
    except PowerTooLarge:
        raise Refusal(error("limit", f"a unit's power may be at most {UNIT_POWER_LIMIT}", written.span)) from None


@lru_cache(_REMEMBERED)
def parsed(text: str) -> Unit:
    """A unit that stands alone. Raises `Refusal`, with a span in the text on line 0."""
    tokens = scan(text).tokens
    written = as_unit(tokens) if tokens else None
    if written is None:
        message = f"`{text}` is not a unit; write one as in `kg*m/s^2`"
        raise Refusal(error("unknown-unit", message, Span(0, 1, 0, len(text) + 1)))
    return resolve(written, {})


def declared(name: str, size: float | None, unit: Unit) -> OwnUnit:
    """`size` of `unit`; with no size, a unit of a dimension of its own."""
    if size is None:
        return OwnUnit(NamedUnit(name, ((f"[{name}]", Fraction(1)),), Fraction(1), Fraction(0), False))
    return OwnUnit(NamedUnit(name, unit.dimension, Fraction(repr(size)) * unit.scale, Fraction(0), is_angular(unit)))


def _unknown_unit(factor: tree.UnitFactor, written: tree.UnitText) -> Diagnostic:
    name, message = factor.name, f"`{factor.name}` is not a unit"
    if name.lower() in ("float", "double", "real", "number", "none", "unitless"):
        return error("unknown-unit", f"{message}; a pure number needs none", factor.span)
    meant = _written_out(name)
    if meant and not meant.isidentifier() and name != written.text and ("^" not in meant or "/" in meant):
        meant = f"({meant})"
    return misspelt("unknown-unit", message, factor.span, meant)


def _written_out(name: str) -> str | None:
    """`m3` and `Js` are closest to `m` and `J`, but mean `m^3` and `J*s`."""
    if name in SHORT_FORMS:
        return SHORT_FORMS[name]
    if "." in name:
        return name.replace(".", "*")
    stem = name.rstrip("0123456789")
    if stem != name:
        return f"{stem}^{name[len(stem) :]}" if stem.isidentifier() and named_unit(stem) else None
    similar = closest(name, COMMON_UNITS) or ""
    # `Kg` and `KW` are slips of case, not products with a kelvin. Between other short names, case is all the meaning.
    if similar.lower() == name.lower() and (len(name) > 2 or similar[0] == "k" or similar == "Hz"):
        return similar
    if name.islower() and name.removesuffix("s") in COMMON_UNITS and len(name) < _SHORTEST_WORD:
        return None  # `kms` may be a plural, a product or a speed
    products = [f"{first}*{name[len(first) :]}" for first in COMMON_UNITS if name.startswith(first)]
    # A word can be misspelt, but a symbol that is near another is just another symbol: `USD` is no microsecond.
    word = similar if len(similar) >= _SHORTEST_WORD and len(name) >= _SHORTEST_WORD - 1 else None
    return next((each for each in products if each.partition("*")[2] in COMMON_UNITS), word)


@lru_cache(_REMEMBERED)
def product(left: Unit, right: Unit, power: int = 1) -> Unit:
    """`left * right^power`."""
    unit = _compound((*left.factors, *((name, power * own) for name, own in right.factors)))
    return PURE if unit.is_plain and unit.text != "rad" else unit


@lru_cache(_REMEMBERED)
def raised(unit: Unit, power: Fraction) -> Unit:
    return PURE if unit.is_plain else _compound((name, own * power) for name, own in unit.factors)


def difference(point: Unit) -> Unit:
    return _compound(point.factors)


@lru_cache(_REMEMBERED)
def coherent(unit: Unit) -> Unit:
    """The SI unit of the same dimension, with no prefix; the unit itself if SI has none."""
    if any(base not in _BASE_UNITS for base, _ in unit.dimension):
        return unit
    factors = [(_BASE_UNITS[base], power) for base, power in unit.dimension]
    if is_angular(unit) and all(base == "time" for base, _ in unit.dimension):
        factors += [("rad", power) for name, power in unit.factors if _named(name).angular]
    return _compound(factors)


def in_degrees(unit: Unit) -> Unit:
    """For a unit that counts angles in radians."""
    return _compound([("deg", Fraction(1)), ("rad", Fraction(-1 if is_angular(unit) else 0)), *unit.factors])


def is_angular(unit: Unit) -> bool:
    return any(_named(name).angular for name, _ in unit.factors)


def counts_turns(unit: Unit) -> bool:
    return any(_named(name).canonical.startswith(("turn", "revolution")) for name, _ in unit.factors)


@lru_cache(_REMEMBERED)
def matches(left: Unit, right: Unit) -> bool:
    same_scale = abs(left.scale / right.scale - 1) < _SCALE_TOLERANCE
    return left.dimension == right.dimension and same_scale and left.zero == right.zero


def conversion(source: Unit, target: Unit) -> tuple[Fraction, Fraction]:
    """The factor, and the offset to add after it."""
    factor = source.scale / target.scale
    return Fraction(1) if abs(factor - 1) < _SCALE_TOLERANCE else factor, (source.zero - target.zero) / target.scale


def confuses_turns(source: Unit, target: Unit) -> bool:
    """Whether one counts cycles and the other radians, so that a factor of 2 pi is at stake."""

    def in_hertz(unit: Unit) -> bool:
        return any(_named(name).canonical.endswith("hertz") for name, _ in unit.factors) and not is_angular(unit)

    return (in_hertz(source) and is_angular(target)) or (in_hertz(target) and is_angular(source))


@lru_cache(_REMEMBERED)
def display(unit: Unit) -> str:
    """A short spelling: `Pa` for kg/(m*s^2), and nothing for a pure number."""
    if unit.is_plain:
        return "rad" if unit.text == "rad" else ""
    if len(unit.factors) > 1 and not is_angular(unit) and unit.text != "N*m":  # a torque is not shown in joules
        familiar, _ = _familiar().get(unit.dimension, (unit, ""))
        if matches(unit, familiar) and len(familiar.text) < len(unit.text):
            return familiar.text
    return unit.text


def familiar_name(unit: Unit) -> str:
    """Such as "a pressure"; empty if there is none."""
    if not unit.dimension:
        return "an angle" if is_angular(unit) else "a pure number" if unit.is_plain else "a scaled pure number"
    if unit.is_difference:
        return "a temperature difference"
    return _familiar().get(unit.dimension, (unit, ""))[1]


def phrase(unit: Unit) -> str:
    """Such as "a speed in km/h"."""
    shown, name = display(unit), familiar_name(unit)
    return f"{name or 'a quantity'} in {shown}" if shown else "a pure number"


def describe_unit(name: str) -> str | None:
    """One line on a unit's name, such as "kilometer: a length, 1000 m"; None if a model may not use it."""
    if not name or misreading(name) or (named := named_unit(name)) is None:
        return None
    unit = _written_unit((name, 1, 1))
    parts = [familiar_name(unit)]
    base = _familiar().get(unit.dimension, (unit, ""))[0] if unit.dimension else PURE
    if not matches(unit, base):
        base_text = display(base) or ("rad" if named.angular else "")
        size = f"{float(unit.scale / base.scale):.10g} {base_text}".strip()
        parts.append(f"steps of {size} from {float(unit.zero):.6g} K" if unit.is_point else size)
    return ": ".join(filter(None, (named.canonical.replace("_", " "), ", ".join(filter(None, parts)))))


def _named(name: str) -> NamedUnit:
    named = name.meaning if isinstance(name, OwnUnit) else named_unit(name)
    assert named is not None, name
    return named


@lru_cache(_REMEMBERED)
def _written_unit(*written: tuple[str, int, int]) -> Unit:
    """Each power is given as two integers, as a `Fraction` is slow to hash."""
    factors = tuple((name, Fraction(top, bottom)) for name, top, bottom in written)
    (name, power), *others = factors
    named = _named(name)
    if named.zero and power == 1 and not others:
        return _ALL.setdefault(factors, Unit(name, factors, named.dimension, named.scale, named.zero, is_point=True))
    return _compound(factors)


def _compound(factors: Iterable[tuple[str, Fraction]]) -> Unit:
    """Here an offset scale stands for its difference."""
    totals = _summed((_difference_name(name), power) for name, power in factors if name not in ("1", "count"))
    if not totals:
        return PURE
    if any(abs(power) > UNIT_POWER_LIMIT or power.denominator > 10**12 for _, power in totals):
        raise PowerTooLarge
    scale = Fraction(1)
    for name, power in totals:
        base = _named(name).scale
        scale *= base ** floor(power) * Fraction(float(base) ** float(power % 1))
    dimension = sorted(_summed((base, own * power) for name, power in totals for base, own in _named(name).dimension))
    above = [(name, power) for name, power in totals if power > 0]
    below = [(name, power) for name, power in totals if power < 0]
    text = _spelled(above) or "1"
    if below:
        text += f"/({_spelled(below)})" if len(below) > 1 else f"/{_spelled(below)}"
    own = tuple(name for name, _ in totals if isinstance(name, OwnUnit))
    unit = Unit(text, (*above, *below), tuple(dimension), scale, Fraction(0), own)
    return _ALL.setdefault(unit.factors, unit)


def _difference_name(name: str) -> str:
    named = _named(name)
    if not named.zero:
        return name
    return f"delta_{name if name in ('degC', 'degF') else named.canonical}"


def _summed(powers: Iterable[tuple[str, Fraction]]) -> list[tuple[str, Fraction]]:
    totals: dict[str, Fraction] = {}
    for name, power in powers:
        totals[name] = totals.get(name, 0) + power
    return [(name, power) for name, power in totals.items() if power]


def _spelled(factors: list[tuple[str, Fraction]]) -> str:
    def suffix(power: Fraction) -> str:
        if power == 1:
            return ""
        return f"^{float(power):.10g}" if 10**4 % power.denominator == 0 else f"^({power})"

    return "*".join(name + suffix(abs(power)) for name, power in factors)


@cache
def _familiar() -> dict[Powers, tuple[Unit, str]]:
    table = {}
    for text, name in _FAMILIAR.items():
        unit = parsed(text)
        table[unit.dimension] = unit, name
    return table

"""What a unit's name means. Only names go to pint, and what it says is kept on disk, as it is slow to start."""

import json
import os
import re
import zlib
from contextlib import suppress
from fractions import Fraction
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from aporia.source.files import cache_folder


class NamedUnit(NamedTuple):
    canonical: str  # pint's long name
    dimension: tuple[tuple[str, Fraction], ...]
    scale: Fraction  # in pint's root units: metre, gram, second and so on
    zero: Fraction  # where an offset scale starts, in kelvin
    angular: bool
    logarithmic: bool = False
    prefix: str = ""  # pint's long name for it, if it is written as a symbol


class OwnUnit(str):
    """The name of a unit that a model or a library declares. It carries its meaning, as no table holds that."""

    meaning: NamedUnit

    def __new__(cls, meaning: NamedUnit) -> "OwnUnit":
        name = super().__new__(cls, meaning.canonical)
        name.meaning = meaning
        return name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OwnUnit) and self.meaning == other.meaning

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


COMMON_UNITS = (
    *("m", "km", "cm", "mm", "um", "nm", "inch", "ft", "yd", "mile", "au", "L", "mL", "gal", "ha"),
    *("s", "ms", "us", "ns", "min", "h", "day", "yr", "Hz", "kHz", "MHz", "GHz", "rpm", "mph", "knot"),
    *("kg", "g", "mg", "tonne", "lb", "mol", "mmol", "N", "kN", "lbf", "Pa", "kPa", "MPa", "GPa", "bar", "atm", "psi"),
    *("J", "kJ", "MJ", "eV", "cal", "kcal", "kWh", "erg", "Btu", "W", "mW", "kW", "MW", "hp"),
    *("K", "degC", "degF", "delta_degC", "delta_degF", "A", "mA", "V", "mV", "kV", "ohm", "kohm", "S", "C", "F", "uF"),
    *("H", "mH", "T", "Wb", "cd", "rad", "deg", "sr", "percent", "ppm", "count"),
    *("meter", "metre", "second", "minute", "hour", "year", "gram", "kilogram", "litre", "foot", "degree", "radian"),
    *("newton", "pascal", "joule", "watt", "kelvin", "volt", "ampere", "hertz"),
)

# Names that pint reads in a way that no author means: its reading, and what was probably meant.
_MISREADINGS: dict[str, tuple[str, str | None]] = {
    "mil": ("an angle", "thou"),
    "k": ("Boltzmann's constant", "K"),
    "e": ("the elementary charge", None),
    "c": ("the speed of light", None),
    "R": ("the gas constant", "degR"),
    "mb": ("a millibarn", None),
    "pH": ("a picohenry", None),
    "AU": ("an absorbance unit", "au"),
    "pi": ("a number", None),
    "π": ("a number", None),
}
# Short forms that pint lacks. The nearest known name, such as `rpm` for `gpm`, would mean something else.
SHORT_FORMS = {
    **{"kmh": "km/h", "kmph": "km/h", "gpm": "gal/min", "lpm": "L/min", "cfm": "ft^3/min", "cfs": "ft^3/s"},
    **{"int": "count", "integer": "count", "kgs": "kg"},
}
_SMALL, _LARGE = "atto femto pico nano micro milli", "kilo mega giga tera"
# The prefixes that people put on each unit. Pint allows any on any, and so reads `ppt` as a picopint.
_PREFIXES = {
    unit: frozenset(prefixes.split())
    for units, prefixes in {
        "meter gram liter pascal newton mole gray": f"{_SMALL} centi deci deca hecto {_LARGE} peta",
        "watt joule hertz electron_volt watt_hour becquerel": f"{_SMALL} {_LARGE} peta exa zetta",
        "second ampere kelvin candela coulomb volt farad ohm weber tesla henry lumen lux sievert katal radian "
        "steradian volt_ampere ampere_hour calorie dalton curie gauss oersted bar torr": f"{_SMALL} {_LARGE}",
        "siemens": f"{_SMALL} deci kilo mega",
        "molar barn rem roentgen arcsecond degree enzyme_unit galileo": _SMALL,
        "poise stokes meter_Hg meter_H2O": "micro milli centi",
        "year parsec light_year metric_ton ton_TNT": _LARGE,
        "bit byte baud pixel": f"{_LARGE} peta exa kibi mebi gibi tebi pebi exbi",
        "foot force_pound pound pound_force_per_square_inch british_thermal_unit revolutions_per_minute gallon "
        "counts_per_second": "kilo",
        "inch": "micro",
    }.items()
    for unit in units.split()
}
_LOGARITHMIC = ("decibel", "neper", "octave", "decade")
# No unit's name is longer, and pint's search for a prefix is slow on one that is.
_LONGEST_NAME = 64


@lru_cache(maxsize=1024)
def misreading(name: str) -> tuple[str, str | None] | None:
    """Why a name that pint knows is refused, and what to write instead."""
    if name in _MISREADINGS:
        reading, meant = _MISREADINGS[name]
        return f"`{name}` would be read as {reading}", meant
    # Some versions of pint have a yarn count of this name.
    if torque := re.fullmatch("([mkM]?N)m(s?)", name):
        return f"`{name}` is not read as a product", f"{torque[1]}*m*s" if torque[2] else f"{torque[1]}*m"
    named = named_unit(name)
    if named is None:
        return None
    if named.logarithmic:
        return f"`{name}` is logarithmic, so it does not multiply like a unit; use a pure number", None
    unit = named.canonical.removeprefix(named.prefix)
    if named.prefix and named.prefix not in _PREFIXES.get(unit, ()):
        reading = f"{named.prefix}-{unit.replace('_', ' ')}"
        return f"`{name}` would be read as {reading}; if that is meant, write `{named.canonical}`", None
    # `hrs` and `lbs` are plurals, but `Pas` and `eVs` are products.
    stem = name.removesuffix("s")
    if stem not in (name, stem.lower()) and unit in _PREFIXES and len(stem) <= 4 and named_unit(stem) == named:
        return f"`{name}` would be read as the plural of `{stem}`", f"{stem}*s"
    return None


@lru_cache(maxsize=1024)
def named_unit(name: str) -> NamedUnit | None:
    if name in ("count", "rad"):
        return NamedUnit("radian" if name == "rad" else name, (), Fraction(1), Fraction(0), name == "rad")
    if name[0] in "0123456789.":
        return NamedUnit(name, (), Fraction(name), Fraction(0), False) if 0 < float(name) < float("inf") else None
    known = _stored()
    if name not in known:
        if len(name) > _LONGEST_NAME or (named := _ask_pint(name)) is None:
            return None
        known[name] = named
        # Starting pint is the whole cost, so learn now what the next model is likely to ask.
        known.update((other, unit) for other in COMMON_UNITS if other not in known and (unit := _ask_pint(other)))
        _store(known)
    return known[name]


def _ask_pint(name: str) -> NamedUnit | None:
    import pint
    from pint.util import to_units_container

    registry = _registry()
    try:
        canonical = registry.get_name(name)
        prefix = next((each for each, unit, _ in registry.parse_unit_name(name) if each + unit == canonical), "")
        if any(word in canonical for word in _LOGARITHMIC):
            return NamedUnit(canonical, (), Fraction(1), Fraction(0), False, logarithmic=True)
        scale, root = registry.get_root_units(canonical, check_nonmult=False)
        zero = registry.Quantity(Fraction(0), canonical).to_root_units().magnitude
        dimension = registry.get_dimensionality(canonical)
    except (pint.PintError, TypeError, ValueError):
        return None
    if scale <= 0:  # a physical constant such as a g-factor
        return None
    powers = tuple(sorted((base.strip("[]"), Fraction(power)) for base, power in dimension.items()))
    is_angular, prefix = "radian" in to_units_container(root), "" if name.startswith(prefix) else prefix
    return NamedUnit(canonical, powers, Fraction(scale), Fraction(zero), is_angular, prefix=prefix)


@cache
def _registry() -> Any:
    import pint

    # With floats, a foot would be 0.30479999999999996 m.
    return pint.UnitRegistry(non_int_type=Fraction)


@cache
def _file() -> Path:
    return cache_folder() / f"units-2-pint-{_pint_version()}.txt"


def _pint_version() -> str:
    """Read off the name of its metadata folder if possible, as `importlib.metadata` takes 15 ms to load."""
    spec = find_spec("pint")
    folders = list(Path(spec.origin).parents[1].glob("[Pp]int-*.dist-info")) if spec and spec.origin else []
    if len(folders) == 1:
        return folders[0].stem.partition("-")[2]
    from importlib.metadata import version

    return version("pint")


@cache
def _stored() -> dict[str, NamedUnit]:
    try:
        digest, _, text = _file().read_bytes().partition(b"\n")
    except OSError:
        return {}
    if digest != _digest(text):  # a damaged file may well be JSON still
        return {}
    return {
        name: NamedUnit(
            canonical, tuple((base, Fraction(power)) for base, power in powers), Fraction(scale), Fraction(zero), *rest
        )
        for name, (canonical, powers, scale, zero, *rest) in json.loads(text).items()
    }


def _store(known: dict[str, NamedUnit]) -> None:
    draft, text = _file().with_suffix(f".{os.getpid()}"), json.dumps(known, default=str).encode()
    with suppress(OSError):
        draft.write_bytes(_digest(text) + b"\n" + text)
        draft.replace(_file())


def _digest(text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(text)

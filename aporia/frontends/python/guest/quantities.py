"""A contract's units as pint and astropy write them.

Their names need not agree with Aporia's: astropy reads `ft` as a femtotonne. So a name is believed only if its size
and dimension are the contract's.
"""

import contextlib
import math
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from .failure import Failure
from .steps import UnitFacts

_BASE_UNITS = {
    "length": "m",
    "mass": "g",
    "time": "s",
    "current": "A",
    "temperature": "K",
    "substance": "mol",
    "luminosity": "cd",
}
# Wide enough for two editions of the physical constants.
_SAME_SIZE = 1e-6


def is_quantity(value: Any) -> bool:
    return _is_pints(value) or _is_astropys(value)


def magnitude_of(quantity: Any) -> Any:
    return quantity.magnitude if _is_pints(quantity) else quantity.value


def converter(quantity: Any, unit: UnitFacts | None, name: str) -> Callable[[Any], Any]:
    """From a magnitude in this quantity's unit to one in the declared unit of the result `name`.

    With none declared, a result keeps its own, unless that is a pure ratio.
    """
    own = quantity.units if _is_pints(quantity) else quantity.unit
    convert: Callable[[Any], Any]
    with contextlib.suppress(Exception):
        if _is_pints(quantity):
            registry = quantity._REGISTRY
            is_ratio = not registry.get_root_units(own)[1]._units
            wanted = pint_unit(registry, unit) if unit else "" if is_ratio else own
            convert = partial(registry.convert, src=own._units, dst=registry.Unit(wanted)._units)
        else:
            units = sys.modules["astropy.units"]
            wanted = astropy_unit(unit) if unit else "" if own.is_equivalent("") else own
            # Not between deg_C and K, as astropy cannot tell a temperature from a difference.
            convert = partial(own.to, units.Unit(wanted))
        if wanted is not None:
            convert(1.0)
            return convert
    declared = f"is in {unit['text']}" if unit and unit["text"] else "has no unit; declare one"
    raise Failure(f"returned a quantity in {own} for {name}, which {declared}")


def pint_registry_code(names: Mapping[str, Any]) -> tuple[str, str, Any]:
    """The registry that a module uses: an import, the code that names it, and itself."""
    pint = sys.modules["pint"]
    kinds = (pint.UnitRegistry, pint.ApplicationRegistry)
    own = {name: value for name, value in names.items() if not name.startswith("__")}
    for name, value in own.items():
        if issubclass(type(value), kinds):
            return "", name, value
    for name, value in own.items():
        if issubclass(type(value), (pint.Quantity, pint.Unit)) or _is_class(value, pint.Quantity):
            if hasattr(value, "_REGISTRY"):
                return "", f"{name}._REGISTRY", value._REGISTRY
        elif type(value) is type(sys) and value is not pint:
            for inner, part in vars(value).items():
                if issubclass(type(part), kinds):
                    return "", f"{name}.{inner}", part
    return "import pint", "pint.get_application_registry()", pint.get_application_registry()


def pint_unit(registry: Any, unit: UnitFacts) -> str | None:
    """None if the registry has no such unit."""
    if unit["text"] in ("", "1", "count"):
        return ""
    with contextlib.suppress(Exception):  # pint raises all sorts for a name that it does not know
        quantity = registry.Quantity(1.0, unit["text"])
        size = (quantity - registry.Quantity(0.0, unit["text"])).to(_in_base_units(unit)).magnitude
        if math.isclose(size, unit["scale"], rel_tol=_SAME_SIZE):
            return unit["text"]
    return None


def astropy_unit(unit: UnitFacts) -> str | None:
    """None if it has a dimension that astropy lacks."""
    units, text = sys.modules["astropy.units"], unit["text"]
    if text in ("", "1", "count"):
        return ""
    if text == "degC":
        return "deg_C"
    if text in ("degF", "degR") or any(name not in _BASE_UNITS for name, _ in unit["dimension"]):
        return None
    base = _in_base_units(unit)
    with contextlib.suppress(ValueError, TypeError):
        size = units.Unit(text).to(base, equivalencies=units.dimensionless_angles())
        if math.isclose(size, unit["scale"], rel_tol=_SAME_SIZE):
            return text
    return f"{unit['scale']!r} {base}".strip()


def _in_base_units(unit: UnitFacts) -> str:
    return " ".join(f"{_BASE_UNITS[name]}**({power:g})" for name, power in unit["dimension"])


def _is_class(value: Any, base: type) -> bool:
    return issubclass(type(value), type) and issubclass(value, base)


def _is_pints(value: Any) -> bool:
    return "pint" in sys.modules and isinstance(value, sys.modules["pint"].facets.plain.PlainQuantity)


def _is_astropys(value: Any) -> bool:
    return "astropy.units" in sys.modules and isinstance(value, sys.modules["astropy.units"].Quantity)

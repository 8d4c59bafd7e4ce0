"""pint is written in Python, so its own source is followed, with the inputs inside its own quantities.

That takes some thousand steps for each operation, so the plainest ones have a short cut.
"""

from functools import partial

import pint
from pint.facets.plain import PlainQuantity
from pint.registry import ApplicationRegistry
from pint.util import UnitsContainer

from ..calls import follow
from ..kinds import is_array, is_number
from ..machine import Machine
from ..objects import new_instance
from ..operators import binary
from ..registry import Library, always
from ..values import InUnit, Value


def _operated(name: str, m: Machine, quantity: Value, other: Value) -> Value:
    """Where no conversion is needed, pint does the operation on the magnitudes."""
    method = getattr(PlainQuantity, f"__{name}__")
    if m.heap.is_fixed([quantity, other]):
        return m.compute(method, quantity, other)
    is_quantity = type(other) is type(quantity) and other._REGISTRY is quantity._REGISTRY
    if not (_is_plain(quantity) and (_is_plain(other) if is_quantity else is_number(other))):
        return follow(m, method, (quantity, other), {})
    if name in ("add", "sub") and not (is_quantity and quantity._units == other._units):
        return follow(m, method, (quantity, other), {})
    sample = method(type(quantity)(1.0, quantity._units), type(other)(1.0, other._units) if is_quantity else 1.0)
    magnitude = binary(m, name, quantity._magnitude, other._magnitude if is_quantity else other)
    value = new_instance(m, type(quantity))
    value.__dict__.update(sample.__dict__, _magnitude=magnitude)
    return value


def _dimensionality(m: Machine, quantity: Value) -> Value:
    """Without pint's cache on the instance, which would make one quantity unlike the next."""
    return m.each(quantity._REGISTRY._get_dimensionality, quantity._units)


def _is_plain(quantity: Value) -> bool:
    """Whether it holds numbers in one unit that has no offset, and its registry changes neither by itself."""
    registry, units = quantity._REGISTRY, quantity._units
    options = ("auto_reduce_dimensions", "autoconvert_to_preferred", "force_ndarray", "force_ndarray_like")
    if any(getattr(registry, option, False) for option in options) or registry.non_int_type is not float:
        return False
    if not (isinstance(units, UnitsContainer) and (is_number(quantity._magnitude) or is_array(quantity._magnitude))):
        return False
    return bool(type(quantity)(1.0, units)._is_multiplicative)


def _open(m: Machine, value: object) -> Value:
    if not isinstance(value, PlainQuantity):
        return None

    def in_unit(units: Value) -> InUnit:
        sample = value._REGISTRY.Quantity(1.0, units)
        roots: list[Value] = [(*value._REGISTRY.get_root_units(name), power) for name, power in units.items()]
        factors = tuple((f"{root:~C}", float(size), float(power)) for size, root, power in roots)
        return InUnit(value._magnitude, sample, f"{sample.units:~C}", factors)

    return m.each(in_unit, value._units)


_EXAMPLE = "import pint\nq = pint.Quantity(x, 'km')\nreturn {}"
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/"}
_OPERATORS = {
    f"PlainQuantity.__{name}__": always(partial(_operated, name), _EXAMPLE.format(f"(q {sign} (q * y)).magnitude"))
    for name, sign in _SIGNS.items()
}

LIBRARY = Library(
    {
        "pint.facets.plain": {
            **_OPERATORS,
            "PlainQuantity.dimensionality.fget": always(_dimensionality, _EXAMPLE.format("x, len(q.dimensionality)")),
        }
    },
    pure=r"pint\..*",
    impure=r"\.(ito\w*|_?(define|load|add|remove|enable|disable|setup|set)\w*|\w*context\w*|fill|put)$"
    r"|\.__(init|i(add|sub|mul|pow|mod|truediv|floordiv)|set\w+)__$|\._i(add|mul)_",
    constants=(UnitsContainer, pint.Unit, pint.UnitRegistry, ApplicationRegistry),
    records=(PlainQuantity,),
    open=_open,
)

"""Finds where the user's code takes the bare number of a quantity whose unit hides a scale, as cm²/Mpc² does.

A unit that the user has named is taken to be meant: that of an input, of a conversion, or one that the code reads.
"""

import ast
import math

from .instructions import UnitMistake
from .machine import Machine
from .overriding import opened
from .values import InUnit, Value

_DROPPING = ("value", "magnitude", "m")
_READING = ("unit", "units", "u")
_NAMING = ("to", "Quantity")


def note_attribute(m: Machine, owner: Value, name: str) -> None:
    """To be called when an attribute is read."""
    if m.frame.shown_at or name not in (*_DROPPING, *_READING):
        return
    if name in _READING:
        note_named(m, owner)
        return
    contents, origin = opened(m, owner), m.origin()
    if isinstance(contents, InUnit) and origin and (scale := _hidden_scale(contents)):
        message = f"`.{name}` drops the unit {contents.unit}, which hides a factor of {scale:.3g}"
        m.dropped_units.setdefault(UnitMistake(message, origin.place), contents.unit)


def note_call(m: Machine, node: ast.Call, value: Value) -> None:
    """To be called with what a call has given."""
    name = node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
    if name in _NAMING and not m.frame.shown_at:
        note_named(m, value)


def note_named(m: Machine, value: Value) -> None:
    contents = opened(m, value)
    if isinstance(contents, InUnit):
        m.named_units.add(contents.unit)


def _hidden_scale(quantity: InUnit) -> float | None:
    """The size of those of its units that cancel but for their sizes, as km/m does. None if there are none.

    A rate is spared, as km/(s Mpc) and g/(kg s) are how their fields write them.
    """
    powers: dict[str, float] = {}
    for dimension, _, power in quantity.factors:
        powers[dimension] = powers.get(dimension, 0) + power
    if {dimension: power for dimension, power in powers.items() if power} == {"s": -1}:
        return None
    scale = math.prod(size**power for dimension, size, power in quantity.factors if not powers[dimension])
    return None if math.isclose(scale, 1) else scale


def unit_mistakes(m: Machine) -> list[UnitMistake]:
    return [mistake for mistake, unit in m.dropped_units.items() if unit not in m.named_units]

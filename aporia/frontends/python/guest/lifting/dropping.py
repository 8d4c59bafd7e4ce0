"""Finds where the user's code takes the bare number of a quantity whose unit hides a scale, as cm²/Mpc² does.

A unit that the user has named is taken to be meant: that of an input, of a conversion, or one that the code reads.
"""

import ast

from ..quantities import hidden_scale, unit_of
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
    if isinstance(contents, InUnit) and origin and (scale := hidden_scale(contents.sample)):
        unit = str(unit_of(contents.sample))
        message = f"`.{name}` drops the unit {unit}, which hides a factor of {scale:.3g}"
        m.dropped_units.setdefault(UnitMistake(message, origin.place), unit)


def note_call(m: Machine, node: ast.Call, value: Value) -> None:
    """To be called with what a call has given."""
    name = node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
    if name in _NAMING and not m.frame.shown_at:
        note_named(m, value)


def note_named(m: Machine, value: Value) -> None:
    contents = opened(m, value)
    if isinstance(contents, InUnit):
        m.named_units.add(str(unit_of(contents.sample)))


def unit_mistakes(m: Machine) -> list[UnitMistake]:
    return [mistake for mistake, unit in m.dropped_units.items() if unit not in m.named_units]

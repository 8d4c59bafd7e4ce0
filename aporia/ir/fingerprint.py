"""Tells an edit that changes the model from one that only moves it."""

import hashlib
from dataclasses import fields, is_dataclass
from functools import cache

from aporia.ir import model as ir

# Positions, and the wording of what the instructions already say.
_LAYOUT = ("span", "calls", "text")


def fingerprint(model: ir.Model) -> str:
    """Equal for models that differ only in spans, comments and layout, in any process."""
    return hashlib.sha256(ascii(_meaning(model)).encode()).hexdigest()


def _meaning(value: object) -> object:
    if isinstance(value, ir.Operation):  # most of any model
        return value.target, value.spelling, value.operands
    if isinstance(value, ir.Trace):  # an unnamed one is called by its expression
        return value.name.replace(" ", ""), value.unit
    if isinstance(value, tuple):
        return [_meaning(item) for item in value]
    if is_dataclass(value):
        kind: type = type(value)
        return kind.__name__, [_meaning(getattr(value, name)) for name in _meaningful(kind)]
    return value


@cache
def _meaningful(kind: type) -> list[str]:
    return [field.name for field in fields(kind) if field.name not in _LAYOUT]

"""Moved: import `aporia.evidence.space`."""

from aporia.evidence.space import Axis, Range, Space

__all__ = ["Axis", "Range", "Space"]

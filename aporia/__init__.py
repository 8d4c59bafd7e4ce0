"""Aporia: where a model breaks, which operation is to blame, and where it is proved safe.

The public API is what `__all__` names, and `aporia.testing`. Every other module is internal.
"""

import importlib
from typing import TYPE_CHECKING, Any

from aporia.garbage import collecting_rarely

if TYPE_CHECKING:
    from aporia.api import ModelError, Report, SettingsError, evaluate, load, run

__all__ = ["ModelError", "Report", "SettingsError", "evaluate", "load", "run"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'aporia' has no attribute {name!r}")
    with collecting_rarely():
        return getattr(importlib.import_module("aporia.api"), name)

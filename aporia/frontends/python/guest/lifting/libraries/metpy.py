"""MetPy is followed through its source, decorators and all. Only its `warn` cannot be, as it reads the stack."""

import warnings

from ..registry import Library, always

_WARN = always(
    lambda m, *arguments, **options: m.call(warnings.warn, *arguments, **options),
    "metpy._warnings.warn(str(x))\nreturn x",
)

LIBRARY = Library({"metpy._warnings": {"warn": _WARN}})

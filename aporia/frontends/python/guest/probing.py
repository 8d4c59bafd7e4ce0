"""The libraries that a proof rests on: their versions, and each function alone, so that its error can be measured."""

import importlib
import platform
import sys
from collections.abc import Callable, Sequence
from typing import Any


def library_probe(name: str) -> Callable[[Sequence[float]], Any]:
    """`name` is one such as `scipy.special.erfc`. The probe can be lifted, and takes a list of the arguments."""
    module, _, attribute = name.rpartition(".")
    function = getattr(importlib.import_module(module), attribute)

    def probe(x: Sequence[float]) -> Any:
        return function(*x).real

    return probe


def versions_of(packages: Sequence[str]) -> dict[str, Any]:
    libraries = {name: str(sys.modules[name].__version__) for name in packages if name not in sys.stdlib_module_names}
    # Elsewhere the C library comes with the system.
    libc = " ".join(platform.libc_ver()).strip() or f"{platform.system()} {platform.release()}"
    return {"version": platform.python_version(), "libraries": {"libc": libc, **libraries}}

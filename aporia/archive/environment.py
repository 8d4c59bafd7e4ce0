"""What could make the same run give other bits. Nothing here names a computer, a user or a path."""

import platform
from functools import cache
from importlib import metadata

import numpy as np

_PACKAGES = {
    "aporia": "aporia-dsl",
    "numpy": "numpy",
    "scipy": "scipy",
    "python-flint": "python-flint",
    "llvmlite": "llvmlite",
}


@cache
def this_environment() -> dict[str, str]:
    # NumPy and the C library choose their code for `exp` and the like by the processor's extensions.
    extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
    return {
        **{name: _version(package) for name, package in _PACKAGES.items()},
        "python": platform.python_version(),
        "system": platform.system(),
        "C library": " ".join(platform.libc_ver()).strip() or platform.release(),
        "processor": " ".join([platform.machine(), *extensions.get("baseline", ()), *extensions.get("found", ())]),
    }


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"

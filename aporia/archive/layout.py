"""The files of an archive, and the records in them. docs/archives.md describes the format.

A later release may add files, arrays, and fields that have defaults. Any other change needs a new `VERSION`.
"""

import platform
from dataclasses import field
from functools import cache
from importlib import metadata
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from aporia.ir.model import Precision
from aporia.records import record

Arrays = dict[str, NDArray[Any]]

FORMAT = "aporia.archive"
VERSION = 1

MANIFEST = "manifest.json"
# Not `.ap`, or `aporia run .` would take it for one more model and `aporia fmt .` would damage it.
SOURCE = "source.ap.txt"
IR = "model.air"
RUN = "run.json"
REPORT = "report.json"
SEARCH = "search.json"
EXECUTIONS = "executions.npz"
OBSERVATIONS = "observations.npz"
FILES = (SOURCE, IR, RUN, REPORT, SEARCH, EXECUTIONS, OBSERVATIONS)
OTHER_SOURCES = "sources.json"  # only if the model was made of several files

# In bytes. A campaign of the largest budget on an ordinary model stores about a tenth of these.
SIZE_LIMIT = 1_000_000_000
UNPACKED_LIMIT = 4_000_000_000
MANIFEST_LIMIT = 100_000

# The model's own numbers. Gauges belong to the engine, and an exact value's remainder to its working precision.
RUN_ARRAYS = ("results", "flags", "steps", "broken_at", "unconverged", "passes", "traces", "trace_lengths")
EXACT_ARRAYS = ("got", "value", "decided", "steps")
_PACKAGES = {
    "aporia": "aporia-dsl",
    "numpy": "numpy",
    "scipy": "scipy",
    "python-flint": "python-flint",
    "llvmlite": "llvmlite",
}


@record
class Series:
    """The executions that had one purpose, and what ran them. Its arrays are called `NAME.points` and so on."""

    name: str
    backend: Literal["scalar", "batch", "native", "opencl", "outside"]
    precision: Precision
    exact: bool = False
    follows_run: bool = True  # its exact values took every branch and whole number from the floating-point run


@record
class RunRecord:
    options: dict[str, Any]
    series: tuple[Series, ...]
    environment: dict[str, str] = field(default_factory=dict)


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

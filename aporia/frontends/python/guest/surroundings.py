"""All that this interpreter has read so far, and a digest that changes when any of it does."""

import hashlib
import os
import sys
from functools import cache
from types import ModuleType

from . import watching

# A larger file is known by its size and its time of writing.
_LARGEST_READ = 1 << 26
_SEPARATOR = "\0"


def read_so_far(recording: str | None) -> dict[str, str]:
    """The `paths` and the environment's `variables`, each joined into one text. A `recording` of calls is left out."""
    modules = (vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is ModuleType)
    paths = {*(file for file in modules if isinstance(file, str)), *watching.all_paths()}
    paths = {path for path in paths if not (recording and path.startswith(recording))}
    return {"paths": _SEPARATOR.join(sorted(paths)), "variables": _SEPARATOR.join(watching.variables_read())}


@cache
def digest_of_surroundings(paths: str, variables: str) -> str:
    """Takes what `read_so_far` gave, here or in an earlier process."""
    values = [watching.first_environment.get(name) for name in variables.split(_SEPARATOR)]
    contents = list(map(_content, paths.split(_SEPARATOR)))
    return hashlib.sha256(ascii([sys.version, watching.first_search_path, values, contents]).encode()).hexdigest()


@cache
def _content(path: str) -> object:
    try:
        if os.path.isdir(path):
            return sorted(set(os.listdir(path)) - {"__pycache__"})
        if not os.path.isfile(path):  # reading a pipe would wait
            return os.path.exists(path)
        if (status := os.stat(path)).st_size > _LARGEST_READ:
            return status.st_size, status.st_mtime_ns
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()
    except (OSError, ValueError):
        return None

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


def read_so_far() -> str:
    """The paths, joined into one text."""
    modules = (vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is ModuleType)
    return _SEPARATOR.join(sorted({*(file for file in modules if isinstance(file, str)), *watching.all_paths()}))


@cache
def digest_of_surroundings(paths: str) -> str:
    """Takes what `read_so_far` gave, here or in an earlier process."""
    contents = list(map(_content, paths.split(_SEPARATOR)))
    return hashlib.sha256(ascii([sys.version, watching.first_search_path, contents]).encode()).hexdigest()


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

"""Notes what the user's code depends on besides its imported modules, so that an editor can tell when that changes.

Files are seen through Python's audit hooks, so one that compiled code opens by itself is missed.
"""

import os
import sys
from typing import Any

from .failure import is_users_own

# An editor polls each of them.
_MOST_FILES = 2000
_WRITING = os.O_WRONLY | os.O_RDWR
_NO_DATA = ("/proc/", "/sys/", "/dev/")
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")

_read: set[str] = set()
_written: set[str] = set()
_not_found: set[str] = set()  # the paths at which a module would have been found


def start() -> None:
    sys.addaudithook(_on_event)
    sys.meta_path.append(_LastFinder)


def note_read(file: str) -> None:
    _read.add(os.path.abspath(file))


def watched_paths() -> list[str]:
    """Absolute, and perhaps not there: the files that were read or sought in vain, and the folders of packages.

    A file that the code also writes is its output or its cache, and is left out.
    """
    read = [path for path in sorted(_read - _written) if not path.startswith(_NO_DATA) and "__pycache__" not in path]
    own = [path for path in read if is_users_own(path) and not os.path.isdir(path)]
    missing = [path for path in sorted(_not_found) if is_users_own(path) and not os.path.exists(path)]
    packages = [folder for folder in sys.path if os.path.basename(folder) in _PACKAGE_FOLDERS]
    return [*own[:_MOST_FILES], *missing[:_MOST_FILES], *packages]


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(arguments[0], (str, bytes, os.PathLike)):
        try:
            path = os.path.abspath(os.fsdecode(arguments[0]))
        except OSError:  # the current folder has been deleted
            return
        (_written if arguments[2] & _WRITING else _read).add(path)


class _LastFinder:
    """Is asked only for the modules that no other finder has. Code may go on without one, and then do otherwise."""

    @staticmethod
    def find_spec(name: str, folders: Any = None, target: Any = None) -> None:
        if not _is_asked_by_library():
            for folder in folders or sys.path:
                stem = os.path.abspath(os.path.join(folder, name.rpartition(".")[2]))
                _not_found.update((stem, f"{stem}.py"))


def _is_asked_by_library() -> bool:
    """Libraries try hundreds of modules that are meant for other systems."""
    frame = sys._getframe(2)
    while frame.f_back and "importlib" in frame.f_globals.get("__name__", ""):
        frame = frame.f_back
    is_lifter = frame.f_globals.get("__name__", "").startswith(str(__package__))
    return not (is_lifter or is_users_own(frame.f_code.co_filename))

"""Notes what the user's code depends on besides its imported modules, so that a change of it can be noticed.

Files are seen through Python's audit hooks, so one that compiled code opens by itself is missed.
"""

import functools
import os
import pathlib
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

from .failure import is_users_own

# An editor polls each of them.
_MOST_FILES = 2000
_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL
_NO_DATA = ("/proc/", "/sys/", "/dev/")
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")
_EVENTS = frozenset(("open", "os.listdir", "os.scandir", "sqlite3.connect", "ctypes.dlopen"))
# These raise no audit event.
_EXISTENCE_TESTS = ((os.path, ("exists", "isfile", "isdir")), (pathlib.Path, ("exists", "is_file", "is_dir")))

_read: set[str] = set()
_written: set[str] = set()
_writable: dict[str, int | None] = {}  # opened to be both read and written: the time of writing that it had then
_listed: set[str] = set()
_sought: set[str] = set()  # the paths at which a module would be found
first_search_path: list[str] = []  # before any of the user's code ran


def start() -> None:
    first_search_path.extend(sys.path)
    sys.addaudithook(_on_event)
    sys.meta_path.insert(0, _FirstFinder)
    for owner, names in _EXISTENCE_TESTS:
        for name in names:
            setattr(owner, name, _noting(getattr(owner, name)))


def note_read(file: str) -> None:
    _read.add(os.path.abspath(file))


def watched_paths() -> list[str]:
    """Absolute, and perhaps not there: what was read, listed or sought in vain, and the folders of packages.

    A file that the code also writes is its output or its cache, and is left out. So is a folder that it writes to.
    """
    written = _all_written()
    read = [path for path in sorted({*_read, *_writable} - written) if _may_be_data(path) and not os.path.isdir(path)]
    listed = [path for path in sorted(_listed - set(map(os.path.dirname, written))) if _may_be_data(path)]
    missing = [path for path in sorted(_sought) if is_users_own(path) and not os.path.exists(path)]
    return [*[*read, *listed][:_MOST_FILES], *missing[:_MOST_FILES], *_package_folders()]


def all_paths() -> list[str]:
    """As `watched_paths`, with those of installed packages too, and with no limit."""
    paths = {*_read, *_writable, *_listed, *_sought, *_package_folders()} - _all_written()
    return list(filter(_is_lasting, paths))


def _all_written() -> set[str]:
    return _written | {path for path, time in _writable.items() if time != _written_at(path)}


def _package_folders() -> list[str]:
    return [folder for folder in sys.path if os.path.basename(folder) in _PACKAGE_FOLDERS]


def _is_lasting(path: str) -> bool:
    return not path.startswith(_NO_DATA) and "__pycache__" not in path


def _may_be_data(path: str) -> bool:
    return _is_lasting(path) and is_users_own(path)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not (path := _absolute(arguments[0])):
        return
    if event in ("os.listdir", "os.scandir"):
        if _is_for_user(sys._getframe(1)):
            _listed.add(path)
    elif event == "open" and arguments[2] & _WRITING:
        _written.add(path)
    elif event == "sqlite3.connect" or (event == "open" and arguments[2] & os.O_RDWR):
        _writable.setdefault(path, _written_at(path))
    else:
        _read.add(path)


def _noting(test: Callable[..., bool]) -> Callable[..., bool]:
    @functools.wraps(test)
    def noting(*arguments: Any, **keywords: Any) -> bool:
        if arguments and is_users_own(sys._getframe(1).f_code.co_filename) and (path := _absolute(arguments[0])):
            _read.add(path)
        return test(*arguments, **keywords)

    return noting


def _absolute(path: object) -> str:
    """Empty for what is no path, such as a descriptor."""
    if isinstance(path, (str, bytes, os.PathLike)):
        with suppress(OSError):  # the current folder has been deleted
            return os.path.abspath(os.fsdecode(path))
    return ""


def _written_at(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except (OSError, ValueError):
        return None


def _is_for_user(frame: FrameType | None) -> bool:
    """Whether the user's code has led to this frame, and not by an import: that lists every folder that it searches."""
    while frame and not _is_importer(frame):
        if is_users_own(frame.f_code.co_filename):
            return True
        frame = frame.f_back
    return False


def _is_importer(frame: FrameType) -> bool:
    return "importlib" in frame.f_globals.get("__name__", "")


class _FirstFinder:
    """Finds nothing. A new file may supply a module that the code went without, or hide the one that it had."""

    @staticmethod
    def find_spec(name: str, folders: Any = None, target: Any = None) -> None:
        if not _is_asked_by_library():
            for folder in folders or sys.path:
                if stem := _absolute(os.path.join(folder, name.rpartition(".")[2])):
                    package = os.path.join(stem, "__init__.py") if os.path.isdir(stem) else stem
                    _sought.update((package, f"{stem}.py"))


def _is_asked_by_library() -> bool:
    """Libraries import hundreds of modules, and try hundreds more that are meant for other systems."""
    frame = sys._getframe(2)
    while frame.f_back and _is_importer(frame):
        frame = frame.f_back
    is_lifter = frame.f_globals.get("__name__", "").startswith(str(__package__))
    return not (is_lifter or is_users_own(frame.f_code.co_filename))

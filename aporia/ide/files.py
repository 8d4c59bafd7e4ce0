"""Files as they stand now: an editor's buffer if there is one, and else the disk."""

import os
import stat
import zlib
from functools import lru_cache
from typing import Protocol

from aporia.analysis.config import settings_for
from aporia.analysis.settings import Settings
from aporia.errors import SettingsError
from aporia.frontends.languages import MODULES, language_of
from aporia.source.files import PACKAGE_FOLDERS
from aporia.source.sources import ModelError

# Changes whenever a file is written, or a folder gains or loses a name. None if it is missing.
Stamp = tuple[int, int, int] | None


class HasText(Protocol):
    @property
    def text(self) -> str: ...


class Files:
    """A key is a file's real path, or any other name for a buffer that was never saved. A notebook's is its
    path with `.py` added.

    The disk is remembered until `look_again`, so that a keystroke never waits for it.
    """

    def __init__(self) -> None:
        self.buffers: dict[str, HasText] = {}
        self._keys: dict[str, str] = {}  # by path
        self._stamps: dict[str, Stamp] = {}
        self._texts: dict[str, tuple[Stamp, str | None]] = {}
        self._projects: dict[str, Settings | None] = {}

    def text(self, key: str) -> str | None:
        """None if it cannot be read."""
        if buffer := self.buffers.get(key):
            return buffer.text
        stamp = self.stamp(key)
        if key not in self._texts or self._texts[key][0] != stamp:
            self._texts[key] = stamp, read_text(key)
        return self._texts[key][1]

    def text_at(self, path: str) -> str | None:
        return self.text(self.key(path))

    def key(self, path: str) -> str:
        if path not in self._keys:
            self._keys[path] = key_of(path)
        return self._keys[path]

    def stamp(self, key: str) -> Stamp:
        if key not in self._stamps:
            self._stamps[key] = stamp_of(key)
        return self._stamps[key]

    def project(self, path: str) -> Settings | None:
        """The defaults of the project that a file is in. None if they are unusable."""
        if path not in self._projects:
            try:
                self._projects[path] = settings_for(path or None)
            except SettingsError:
                self._projects[path] = None
        return self._projects[path]

    def look_again(self) -> None:
        self._keys.clear()
        self._stamps.clear()
        self._projects.clear()


def key_of(path: str | os.PathLike[str]) -> str:
    return os.path.realpath(path)


def is_notebook(path: str) -> bool:
    return path.endswith(MODULES.notebook_suffix)


def holds_packages(path: str) -> bool:
    return os.path.basename(path) in PACKAGE_FOLDERS  # noqa: PTH119


def shown_name(path: str) -> str:
    name = os.path.basename(path)  # noqa: PTH119
    return name.removesuffix(".py") if is_notebook(name) else name


def read_text(path: str) -> str | None:
    try:
        return language_of(path).read(path).removeprefix("\ufeff")
    except (ModelError, ValueError):
        return None


def stamp_of(path: str) -> Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116 (several times quicker, and this is polled)
    except (OSError, ValueError):
        return None
    # A package may be installed again under the same names.
    if stat.S_ISDIR(status.st_mode) and not holds_packages(path):
        return 0, _checksum_of_names(path, status.st_mtime_ns, status.st_size), status.st_ino
    return status.st_mtime_ns, status.st_size, status.st_ino


@lru_cache(4096)
def _checksum_of_names(folder: str, *_version: int) -> int:
    """Without those that editors and Python leave there. Saving a file must not count as a change to its folder."""
    try:
        names = sorted(os.listdir(folder))  # noqa: PTH208
    except OSError:
        return 0
    kept = (name for name in names if not (name.startswith(".") or name.endswith("~") or name == "__pycache__"))
    return zlib.crc32(os.fsencode("/".join(kept)))

"""Files as they stand now: an editor's buffer if there is one, and else the disk."""

import os
from typing import Protocol

from aporia.analysis.config import settings_for
from aporia.analysis.settings import Settings
from aporia.errors import SettingsError
from aporia.frontends.languages import MODULES, language_of
from aporia.source.sources import ModelError

Stamp = tuple[int, int, int] | None  # changes whenever a file is written; None if it is missing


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
    return status.st_mtime_ns, status.st_size, status.st_ino

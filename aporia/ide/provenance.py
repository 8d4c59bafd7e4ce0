"""All that a result came from, and what of that has changed since. Every view asks this."""

import shutil
import time
from collections.abc import Collection, Mapping
from dataclasses import field
from pathlib import Path

from aporia.analysis.settings import Settings
from aporia.frontends.languages import function_language_of
from aporia.ide.files import Files, Stamp, holds_packages, key_of, read_text, shown_name, stamp_of
from aporia.outside.code import OutsideCode, Program
from aporia.records import record
from aporia.source.sources import Sources
from aporia.source.spans import split_lines

_WRITTEN_MEANWHILE: Stamp = (-1, -1, -1)  # which no file has


@record
class Choices:
    """What decides a result, besides its files."""

    settings: Settings
    outside: OutsideCode | None = None
    interpreter: str | None = None


@record
class Provenance:
    keys: Mapping[str, str]  # for each `Span.file`
    texts: Mapping[str, str | None]  # by key, with the modules that were imported; None if it changed during the run
    choices: Choices | None  # None for what no choice affects
    stamps: Mapping[str, Stamp] = field(default_factory=dict)  # of data files, folders and outside programs
    # Each path by which the run reached a file, and that file's key. None for one that was not there.
    routes: Mapping[str, str | None] = field(default_factory=dict)

    def rerouted(self, files: Files) -> list[str]:
        """The paths that lead elsewhere now: a link was changed, or a file came or went, though it may be open."""
        return [path for path, key in self.routes.items() if not _leads_to(path, key, files)]

    def edited(self, files: Files) -> list[str]:
        """The keys of the texts that differ now."""
        return [key for key, text in self.texts.items() if not _is_same(text, files.text(key))]

    def objection(self, files: Files, choices: Choices | None, harmless: Collection[str] = ()) -> str:
        """Why the result is out of date, or nothing. The edits to `harmless` files are known to keep their meaning."""
        changed = [key for key in self.edited(files) if key not in harmless]
        changed += (key for key, stamp in self.stamps.items() if files.stamp(key) != stamp)
        changed += self.rerouted(files)
        if changed:
            is_packages = holds_packages(changed[0])
            return "the installed packages have changed" if is_packages else f"{shown_name(changed[0])} has changed"
        return "" if self.choices in (None, choices) else "the settings have changed"


class RunStart:
    """Made as a run begins, so that it can tell which files were written while it went on."""

    def __init__(self, key: str, choices: Choices | None, buffers: Mapping[str, str] | None = None) -> None:
        """`buffers` are the texts that the run imports in place of their files."""
        self._key, self._choices, self._buffers = key, choices, buffers or {}
        self._start = time.time_ns()
        self._program = _files_of(choices.outside) if choices and isinstance(choices.outside, Program) else []
        self._stamps = {path: stamp_of(path) for path in self._program}

    def provenance(self, sources: Sources, imported: Collection[str] = ()) -> Provenance:
        # Python names a notebook's cell, or code that it generated, in angle brackets.
        keys = {file: key_of(sources.path_of(file)) for file in sources.others if not file.startswith("<")}
        keys[""] = self._key
        texts: dict[str, str | None] = {key: sources.texts[file] for file, key in reversed(keys.items())}
        others = [key for key in map(key_of, imported) if key not in texts]
        texts |= {key: self._as_imported(key) for key in others if self._is_source(key)}
        # A later argument that the run has changed is one that the program writes to.
        stamps = {
            path: stamp for path, stamp in self._stamps.items() if path in self._program[:2] or stamp == stamp_of(path)
        }
        stamps |= {key: self._as_read(key) for key in others if key not in texts}
        paths = [*imported, *(sources.path_of(file) for file in keys if file)]
        routes = {path: key if stamp_of(path) else None for path in paths if (key := key_of(path)) != self._key}
        return Provenance(keys, texts, self._choices, stamps, routes)

    def _is_source(self, key: str) -> bool:
        return key in self._buffers or (function_language_of(key) is not None and stamp_of(key) is not None)

    def _as_read(self, key: str) -> Stamp:
        # Python's first start in an environment may itself add to a folder of packages.
        stamp, is_packages = stamp_of(key), holds_packages(key)
        return _WRITTEN_MEANWHILE if stamp and self._is_since_start(stamp[0]) and not is_packages else stamp

    def _is_since_start(self, nanoseconds: int) -> bool:
        return self._start < nanoseconds <= time.time_ns()

    def _as_imported(self, key: str) -> str | None:
        if key in self._buffers:
            return self._buffers[key]
        text, stamp = read_text(key), stamp_of(key)
        return None if stamp is None or self._is_since_start(stamp[0]) else text


def _files_of(program: Program) -> list[str]:
    """The executable, and then whatever each further word of the command may name."""
    first, *others = program.command.split() if isinstance(program.arguments, str) else program.arguments
    executable = shutil.which(Path(program.folder, first)) or shutil.which(first) or first
    return [key_of(Path(program.folder, word)) for word in (executable, *others)]


def _leads_to(path: str, key: str | None, files: Files) -> bool:
    stamp = files.stamp(path)
    return stamp is None if key is None else stamp is not None and stamp == files.stamp(key)


def _is_same(one: str | None, other: str | None) -> bool:
    if one is None or other is None:
        return False
    # An editor may have changed the line endings, and nothing else.
    return one == other or (("\r" in one or "\r" in other) and split_lines(one) == split_lines(other))

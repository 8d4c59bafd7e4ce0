"""Finding source files, and reading one."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from aporia.source.diagnostics import error
from aporia.source.limits import FILE_LIMIT
from aporia.source.sources import ModelError, Sources
from aporia.source.spans import Span, split_lines

PACKAGE_FOLDERS = ("site-packages", "dist-packages")


def is_installed(path: str) -> bool:
    return any(part in PACKAGE_FOLDERS for part in Path(path).parts)


def read_source(path: str | os.PathLike[str]) -> str:
    """The file's text exactly, with its byte-order mark and line endings."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(FILE_LIMIT + 1)
    except OSError as failure:
        raise _unusable(path, f"cannot be read: {(failure.strerror or str(failure)).lower()}") from None
    if len(data) > FILE_LIMIT:
        raise _unusable(path, f"the file is larger than the limit of {FILE_LIMIT:,} bytes", "limit")
    if b"\0" in data:
        raise _unusable(path, "the file is binary or UTF-16, not UTF-8 text; save it as UTF-8")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError as failure:
        line = len(split_lines(data[: failure.start].decode("utf-8")))
        message = f"the file is not UTF-8 (byte 0x{data[failure.start]:02x} on line {line}); save it as UTF-8"
        raise _unusable(path, message) from None


def read_other(sources: Sources, file: str, read: Callable[[str], str] = read_source) -> str:
    """A file that the model names: as `sources` hold it, or else from the disk."""
    if file in sources.others:
        return sources.others[file]
    path = sources.path_of(file)
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113 (a pipe could keep us waiting for ever)
        raise _unusable(path, "this is not a plain file")
    return read(path)


def as_saved(file: str, text: str) -> str:
    """A text that was read from the file, with the line endings that the file has, so that an edit keeps them."""
    try:
        saved = read_source(file).removeprefix("\ufeff")
    except (ModelError, ValueError):
        return text
    return saved if saved == text or split_lines(saved.rstrip()) == split_lines(text.rstrip()) else text


def shown_path(file: str) -> str:
    """Relative if it is under the current folder."""
    path = Path(file)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else file


def cache_folder() -> Path:
    """For what outlives the process. It may be missing or unwritable; callers then do without."""
    from platformdirs import user_cache_path

    folder = user_cache_path("aporia", appauthor=False)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def find_files(
    paths: Iterable[str | os.PathLike[str]], is_wanted: Callable[[Path], bool], lacking: str = "no .ap models"
) -> list[Path]:
    """Each file as given, and those wanted under each folder. Raises `ModelError` for a path that has none."""
    found: list[Path] = []
    for path in map(Path, paths):
        if not os.path.exists(path):  # noqa: PTH110 (`Path.exists` raises for a name that is too long)
            raise _unusable(path, "no such file or folder")
        files = sorted(filter(is_wanted, _files_under(path))) if path.is_dir() else [path]
        if not files:
            raise _unusable(path, f"this folder holds {lacking}")
        found += files
    return list(dict.fromkeys(found))


def _files_under(folder: Path) -> Iterable[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in files if not name.startswith("."))


def _unusable(path: str | os.PathLike[str], message: str, code: str = "unreadable") -> ModelError:
    return ModelError([error(code, message, Span(1, 1, 1, 1))], "", os.fspath(path))

"""Writes an archive whole or not at all, and never over anything."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aporia.analysis.load import LoadedModel
from aporia.analysis.run import Analysis
from aporia.analysis.settings import Settings
from aporia.archive.contents import contents
from aporia.archive.errors import ArchiveNotWritten
from aporia.archive.layout import MANIFEST
from aporia.archive.manifest import manifest_of


def check_destination(folder: str | os.PathLike[str]) -> None:
    """Raises `ArchiveNotWritten` unless the folder is new or empty and can be written. Ask before a long campaign."""
    folder = Path(folder)
    with _explained(folder):
        nearest = next(path for path in (folder, *folder.parents) if _is_there(path))
        if nearest == folder and (not folder.is_dir() or any(folder.iterdir())):
            raise _refusal(folder, "something is already there; choose a new or empty folder")
        if not nearest.is_dir():
            raise _refusal(folder, f"{nearest} is not a folder")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise _refusal(folder, f"{nearest} cannot be written to")


def write_archive(folder: str | os.PathLike[str], loaded: LoadedModel, settings: Settings, analysis: Analysis) -> None:
    write_contents(Path(folder), contents(loaded, settings, analysis))


def write_contents(folder: Path, files: Mapping[str, bytes]) -> None:
    check_destination(folder)
    files = {**files, MANIFEST: manifest_of(files)}
    with _explained(folder), ExitStack() as undo:
        if folder.is_dir():
            # It may be a mount point or someone's working folder, so it is filled rather than replaced.
            _fill(folder, files, undo)
        else:
            folder.parent.mkdir(parents=True, exist_ok=True)
            draft = folder.parent / f".aporia-partial-{secrets.token_hex(6)}"
            draft.mkdir()
            undo.callback(draft.rmdir)
            _fill(draft, files, undo)
            draft.rename(folder)  # fails if another archive got there first
        undo.pop_all()


def _is_there(path: Path) -> bool:
    """Unlike `exists`, it raises for a name that is too long or a folder that cannot be entered."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def _fill(folder: Path, files: Mapping[str, bytes], undo: ExitStack) -> None:
    """In order, each on the disk before the next, so that the manifest never arrives before what it lists."""
    for name, data in files.items():
        with (folder / name).open("xb") as file:
            undo.callback((folder / name).unlink)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _refusal(folder, (error.strerror or str(error)).lower()) from None


def _refusal(folder: Path, cause: str) -> ArchiveNotWritten:
    return ArchiveNotWritten(f"cannot write the archive {folder}: {cause}")

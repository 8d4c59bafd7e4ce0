"""Writing a file whole or not at all, so that a full disk costs neither a model nor an earlier page."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

import typer

from aporia.cli.status import ExitStatus, complain


def overwrite(file: Path, text: str | bytes, status: ExitStatus = ExitStatus.UNUSABLE_MODEL) -> None:
    """Ends the command with `status` if it cannot."""
    if not write_file(file, text):
        raise typer.Exit(status)


def overwrite_if_permitted(file: Path, text: str | bytes) -> None:
    """As `overwrite`; but a user whom the system lets write a read-only file, such as root, only gets a warning."""
    from aporia.render.diagnostics import printable

    if not (is_read_only(file) and os.access(file, os.W_OK)):
        overwrite(file, text)
    elif _write(file, text):
        typer.echo(f"warning: {printable(str(file))} is marked read-only; it was written, and keeps the mark", err=True)
    else:
        raise typer.Exit(ExitStatus.UNUSABLE_MODEL)


def write_file(file: Path, text: str | bytes) -> bool:
    if is_read_only(file):  # replacing it would get round that
        complain(f"cannot write {file}: it is read-only")
        return False
    return _write(file, text)


def is_read_only(file: Path) -> bool:
    with suppress(OSError):
        return file.is_file() and not file.stat().st_mode & stat.S_IWUSR
    return False


def _write(file: Path, text: str | bytes) -> bool:
    data = text if isinstance(text, bytes) else text.encode("utf-8", "replace")
    try:
        if file.exists() and not file.is_file():
            file.write_bytes(data)  # a pipe or a device, such as /dev/stdout, must stay one
        else:
            _replace(Path(os.path.realpath(file)), data)
    except OSError as error:
        complain(f"cannot write {file}: {error.strerror}")
        return False
    return True


def _replace(file: Path, data: bytes) -> None:
    if not file.parent.exists():  # if it is a file, the write says so more clearly
        file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".aporia-partial-{os.getpid()}")
    try:
        draft.write_bytes(data)
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)

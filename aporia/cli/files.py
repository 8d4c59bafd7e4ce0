"""Writing a file whole or not at all, so that a full disk costs neither a model nor an earlier page."""

import glob
import os
import shutil
import stat
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from aporia.cli.status import ExitStatus, complain, fail

if TYPE_CHECKING:
    from aporia.analysis.report import Report

# Characters, which hold the policy and the longest path.
_TOP_OF_A_PAGE = 30_000


def overwrite(file: Path, text: str | bytes, status: ExitStatus = ExitStatus.UNUSABLE_MODEL) -> None:
    """Ends the command with `status` if it cannot."""
    if not write_file(file, text):
        raise typer.Exit(status)


def overwrite_if_permitted(file: Path, text: str | bytes) -> None:
    """As `overwrite`; but a user whom the system lets write a read-only file, such as root, only gets a warning."""
    from aporia.render.diagnostics import printable

    if not (_is_read_only(file) and os.access(file, os.W_OK)):
        overwrite(file, text)
    elif _write(file, text):
        typer.echo(f"warning: {printable(str(file))} is marked read-only; it was written, and keeps the mark", err=True)
    else:
        raise typer.Exit(ExitStatus.UNUSABLE_MODEL)


def check_page_name(page: Path) -> None:
    if kind := {".ap": "model", ".py": "Python file"}.get(page.suffix.lower()):
        fail(f"--html takes the page to write, and {page} is the name of a {kind}")
    if os.path.isdir(page):  # noqa: PTH112 (never raises)
        fail(f"--html takes the page to write, and {page} is a folder")


def write_page(page: Path, report: "Report") -> bool:
    """Whether it was written. If not, the user has been told why."""
    from aporia.render.html import render_html

    return write_file(page, render_html(report))


def withdraw_pages(page: Path, causes: Mapping[str, str], written: Collection[Path], is_only_page: bool) -> bool:
    """Replaces the earlier pages about files that gave no report, with one that gives the cause."""
    from aporia.render.html import mark_of, render_failure

    names = [page, *page.parent.glob(f"{glob.escape(page.stem)}-*{glob.escape(page.suffix)}")]
    is_done = True
    for name in (name for name in names if name not in written):
        top = _top_of(name)
        for path, cause in causes.items():
            if mark_of(path) in top or (is_only_page and name == page and name != Path(path)):
                is_done &= write_file(name, render_failure(path, cause))
    return is_done


def _top_of(page: Path) -> str:
    with suppress(OSError):
        if page.is_file():
            with page.open(encoding="utf-8", errors="replace") as file:
                return file.read(_TOP_OF_A_PAGE)
    return ""


def write_file(file: Path, text: str | bytes) -> bool:
    if _is_read_only(file):  # replacing it would get round that
        complain(f"cannot write {file}: it is read-only")
        return False
    return _write(file, text)


def _is_read_only(file: Path) -> bool:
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

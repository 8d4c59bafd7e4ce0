"""Writing a file whole or not at all, so that a full disk costs neither a model nor an earlier page."""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from aporia.cli.status import ExitStatus, complain, fail

if TYPE_CHECKING:
    from aporia.analysis.report import Report


def overwrite(file: Path, text: str, status: ExitStatus = ExitStatus.UNUSABLE_MODEL) -> None:
    """Ends the command with `status` if it cannot."""
    if not write_file(file, text):
        raise typer.Exit(status)


def check_page_name(page: Path) -> None:
    if page.suffix.lower() == ".ap":
        fail(f"--html takes the page to write, and {page} is the name of a model")
    if os.path.isdir(page):  # noqa: PTH112 (never raises)
        fail(f"--html takes the page to write, and {page} is a folder")


def write_page(page: Path, report: "Report") -> bool:
    """Whether it was written. If not, the user has been told why."""
    from aporia.render.html import render_html

    return write_file(page, render_html(report))


def write_file(file: Path, text: str) -> bool:
    data = text.encode("utf-8", "replace")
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

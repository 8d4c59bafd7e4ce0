"""Exit statuses, and the one way to end a command with a message."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NoReturn

import typer


class Status(IntEnum):
    CLEAN = 0
    FINDINGS = 1
    USAGE = 2
    UNUSABLE_MODEL = 3
    PROGRAM_FAILED = 4
    ARCHIVE_DAMAGED = 5
    REPLAY_DISAGREES = 6
    ARCHIVE_NOT_WRITTEN = 7
    ARCHIVES_DIFFER = 8
    ARCHIVES_INCOMPARABLE = 9
    INCONCLUSIVE = 10


VERDICTS = {"clean": Status.CLEAN, "findings": Status.FINDINGS, "inconclusive": Status.INCONCLUSIVE}


def worst(statuses: Iterable[Status]) -> Status:
    """The status of a command over several models."""
    order = (
        Status.USAGE,
        Status.UNUSABLE_MODEL,
        Status.PROGRAM_FAILED,
        Status.ARCHIVE_NOT_WRITTEN,
        Status.FINDINGS,
        Status.INCONCLUSIVE,
    )
    seen = set(statuses)
    return next((status for status in order if status in seen), Status.CLEAN)


def complain(message: str) -> None:
    from aporia.render.diagnostics import printable

    typer.echo(f"error: {printable(message)}", err=True)


def fail(message: str, status: Status = Status.USAGE) -> NoReturn:
    complain(message)
    raise typer.Exit(status)

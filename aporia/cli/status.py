"""Exit statuses, and the one way to end a command with a message."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NoReturn

import typer


class ExitStatus(IntEnum):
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
    INTERNAL_ERROR = 70  # as in sysexits.h


VERDICTS = {"clean": ExitStatus.CLEAN, "findings": ExitStatus.FINDINGS, "inconclusive": ExitStatus.INCONCLUSIVE}


def worst(statuses: Iterable[ExitStatus]) -> ExitStatus:
    """The status of a command over several models."""
    order = (
        ExitStatus.INTERNAL_ERROR,
        ExitStatus.USAGE,
        ExitStatus.UNUSABLE_MODEL,
        ExitStatus.PROGRAM_FAILED,
        ExitStatus.ARCHIVE_NOT_WRITTEN,
        ExitStatus.FINDINGS,
        ExitStatus.INCONCLUSIVE,
    )
    seen = set(statuses)
    return next((status for status in order if status in seen), ExitStatus.CLEAN)


def complain(message: str) -> None:
    from aporia.render.diagnostics import printable

    typer.echo(f"error: {printable(message)}", err=True)


def own_fault(error: Exception) -> str:
    """Prints the traceback, for a bug report, and gives the message."""
    import traceback

    traceback.print_exception(error)
    return f"internal error, which is a fault in Aporia and no verdict: {type(error).__name__}: {error}"


def fail(message: str, status: ExitStatus = ExitStatus.USAGE) -> NoReturn:
    complain(message)
    raise typer.Exit(status)

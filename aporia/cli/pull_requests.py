"""The flags that `run` and `scan` share for pull requests: a baseline, `--since` and the cache."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from aporia.cli.status import ExitStatus
from aporia.errors import SettingsError
from aporia.records import record

if TYPE_CHECKING:
    from aporia.analysis.baseline import Baseline
    from aporia.analysis.cache import ResultCache
    from aporia.analysis.changes import Changes
    from aporia.analysis.report import Report

BaselineOption = Annotated[Path | None, Option(metavar="FILE", help="Accept the findings that this file records.")]
WriteBaselineOption = Annotated[Path | None, Option(metavar="FILE", help="Record the findings, for --baseline.")]
SinceOption = Annotated[
    str | None, Option(metavar="REF", help="Only what the changes since this git revision can affect.")
]
NoCacheOption = Annotated[bool, Option("--no-cache", help="Neither use nor keep the results of earlier commands.")]


@record
class History:
    """What a command knows of earlier ones."""

    baseline: "Baseline"
    new_baseline: Path | None
    changes: "Changes | None"
    cache: "ResultCache | None"
    is_gate: bool = False  # a baseline was named, even if it is empty

    def status_after_recording(self, reports: "Iterable[Report]", status: ExitStatus) -> ExitStatus:
        """Writes the new baseline, if one is asked for. What it records does not fail the command."""
        from aporia.analysis.baseline import baseline_text
        from aporia.cli.files import write_file
        from aporia.render.diagnostics import printable
        from aporia.render.phrases import counted

        if self.new_baseline is None:
            return status
        if status not in (ExitStatus.CLEAN, ExitStatus.FINDINGS, ExitStatus.INCONCLUSIVE):
            typer.echo(printable(f"{self.new_baseline} was not written, as not all could be judged"), err=True)
            return status
        reports = list(reports)
        if not write_file(self.new_baseline, baseline_text(reports)):
            return ExitStatus.USAGE
        count = sum(len(each.findings) + len(each.mistakes) for each in reports)
        typer.echo(printable(f"recorded {counted(count, 'finding')} in {self.new_baseline}"), err=True)
        return ExitStatus.CLEAN if status is ExitStatus.FINDINGS else status


def read_history(
    baseline: Path | None, new_baseline: Path | None, since: str | None, no_cache: bool, targets: list[str]
) -> History:
    """Raises `SettingsError`."""
    from aporia.analysis.baseline import read_baseline
    from aporia.analysis.cache import ResultCache

    if new_baseline and (since is not None or baseline):
        raise SettingsError("--write-baseline records every finding, so it goes with neither --since nor --baseline")
    if new_baseline and os.path.exists(new_baseline) and os.path.getsize(new_baseline):  # noqa: PTH110, PTH202
        read_baseline(new_baseline)  # any other file is not written over
    changes = None
    if since is not None:
        from aporia.analysis.changes import changes_since

        changes = changes_since(since, targets[0], [baseline] if baseline else [])
    accepted = read_baseline(baseline) if baseline else frozenset()
    return History(accepted, new_baseline, changes, None if no_cache else ResultCache.opened(), bool(baseline))

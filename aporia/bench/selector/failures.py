"""Sorts the failures in a file of timings, and finds rows that misreport theirs."""

from collections.abc import Iterator

from aporia.bench.selector.timings import EngineTiming, Row, Timings, error_flags

KINDS = {
    "unprepared": "models that could not be prepared",
    "warm_only": "warm-up-only failures",
    "timed": "timed failures",
    "recovered": "warm-ups that failed and recovered",
    "inconsistent": "rows whose flags disagree with their diagnostics",
    "undiagnosed": "failed rows without diagnostics",
}
_KIND_OF_STATUS = {"warm_error": "warm_only", "timed_error": "timed", "warm_error_recovered": "recovered"}
# Each status, with the warm and timed flags and the source of the result that it allows.
_CONSISTENT = {
    ("ok", False, False, "timed"),
    ("warm_error", True, False, "none"),
    ("warm_error_recovered", True, False, "timed"),
    ("timed_error", False, True, "warm"),
    ("timed_error", True, True, "none"),
}


def list_failures(timings: Timings) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for row in timings.rows:
        for kind, text in _failures(row):
            found[kind].append(f"{row.label}: {text}")
    return found


def _failures(row: Row) -> Iterator[tuple[str, str]]:
    if row.error:
        yield "unprepared", row.error
    for engine, run in row.engines.items():
        for kind, text in _engine_failures(run):
            yield kind, f"{engine}: {text}"
    for flag, expected in error_flags(row.error, row.engines).items():
        if getattr(row, flag) != expected:
            yield "inconsistent", f"{flag} should be {str(expected).lower()}"
    explained = row.error or any(run.warm_error or run.timed_error for run in row.engines.values())
    if (row.any_engine_error or not row.engines) and not explained:
        yield "undiagnosed", "no message"


def _engine_failures(run: EngineTiming) -> Iterator[tuple[str, str]]:
    if run.status != "ok":
        yield _KIND_OF_STATUS[run.status], run.timed_message or run.warm_message or "no message"
    if (run.status, run.warm_error, run.timed_error, run.result_source) not in _CONSISTENT:
        yield "inconsistent", f"status {run.status} does not fit its flags and result source"
    for phase, failed, message in (
        ("warm", run.warm_error, run.warm_message),
        ("timed", run.timed_error, run.timed_message),
    ):
        if failed and not message:
            yield "undiagnosed", f"{phase}_error has no message"
        if message and not failed:
            yield "inconsistent", f"{phase}_message is set, but {phase}_error is not"

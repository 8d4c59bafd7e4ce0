"""Aporia in a test suite."""

from typing import Any

from aporia.api import Report, Subject, run
from aporia.render.text import render_report

__all__ = ["assert_trusted"]


def assert_trusted(model: Subject, **options: Any) -> Report:
    """Run a campaign, with the options of `aporia.run`, and fail with the rendered report unless it is clean.

    An inconclusive campaign fails too, as does one whose outside code broke down.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    report = run(model, **options)
    if report.verdict != "clean":
        raise AssertionError(render_report(report, limit=None).plain)
    return report

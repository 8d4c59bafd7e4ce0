"""What the formats for CI say about one model file, before each escapes it in its own way."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from aporia.analysis.fingerprints import mistake_fingerprints
from aporia.analysis.report import Report
from aporia.findings.finding import Finding
from aporia.records import record
from aporia.render import phrases
from aporia.source.diagnostics import Diagnostic, Severity
from aporia.source.files import is_installed
from aporia.source.sources import STANDARD_FILE, outside_standard, path_beside
from aporia.source.spans import NOWHERE, Span

# Python's standard library, on Unix and on Windows, and the system's C headers.
_WITH_THE_LANGUAGE = re.compile(r"/lib(64)?/python3\.\d+t?/|/Python[\w.-]*/(x64/)?Lib/|^/usr/(local/)?include/")


@record
class Remark:
    code: str
    severity: Severity
    message: str
    span: Span | None = None  # None if it is about the whole file
    notes: tuple[str, ...] = ()
    related: tuple[tuple[Span, str], ...] = ()
    is_finding: bool = False  # any other error means that the model could not be judged
    is_accepted: bool = False
    fingerprint: str = ""


@record
class FileRemarks:
    path: str  # with forward slashes; relative if it is under the current folder, as CI services want it
    remarks: tuple[Remark, ...]
    report: Report | None = None

    def path_at(self, span: Span | None) -> str:
        return _shown(path_beside(self.path, span.file)) if span and span.file else self.path

    def place(self, span: Span | None) -> str:
        return f"{self.path_at(span)}:{span.line}:{span.column}" if span else self.path


def remarks_on(path: str, diagnostics: Iterable[Diagnostic], report: Report | None = None) -> FileRemarks:
    remarks = [_of_diagnostic(diagnostic) for diagnostic in diagnostics]
    if report:
        fingerprints = mistake_fingerprints(report.model, report.sources, report.mistakes)
        remarks += [
            replace(_of_diagnostic(mistake), is_finding=True, fingerprint=fingerprint)
            for mistake, fingerprint in zip(report.mistakes, fingerprints, strict=True)
        ]
        remarks += [_of_finding(report, finding, is_accepted=False) for finding in report.findings]
        remarks += [_of_finding(report, finding, is_accepted=True) for finding in report.accepted]
        remarks += [
            Remark("spared", "hint", each.message, each.span if each.span.line else None, (phrases.holding(each),))
            for each in report.spared
        ]
        remarks += map(_of_diagnostic, report.hints)
        if report.config.ranges:
            remarks.append(Remark("narrowed", "hint", phrases.verdict(report)))
        if not report.complete:
            remarks.append(Remark(report.stop, "error", phrases.incomplete(report)))
        elif report.verdict == "inconclusive":
            remarks.append(Remark("inconclusive", "error", phrases.verdict(report), notes=(phrases.shares(report),)))
    return FileRemarks(_shown(path), tuple(remarks), report)


def _shown(path: str) -> str:
    full = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its name)
    return (full.relative_to(Path.cwd()) if full.is_relative_to(Path.cwd()) else full).as_posix()


def _of_diagnostic(diagnostic: Diagnostic) -> Remark:
    notes = (*diagnostic.notes, *(f"fix: {fix.title}" for fix in diagnostic.fixes))
    related = tuple((label.span, label.message) for label in diagnostic.labels)
    span = diagnostic.span if diagnostic.span.line else None
    return Remark(diagnostic.code, diagnostic.severity, diagnostic.message, span, notes, related)


def places_in_project(report: Report, finding: Finding) -> tuple[Span, list[tuple[Span, str]]]:
    """Where to show it, and its related places. For an origin in a library, the user's call that leads there stands in.

    If the function that was checked is itself installed, nothing is the user's, and the origin stays.
    """
    blamed = phrases.blamed(finding)
    way = outside_standard(span for span in (finding.span, *finding.calls, blamed) if span.line)
    own = [span for span in way if not _is_in_library(report.sources.path_of(span.file))]
    place = (own or way or [NOWHERE])[-1]
    related = [*phrases.related(report, finding), (blamed, finding.blame or "it goes wrong here")]
    return place, [each for each in related if each[0] != place and each[0].line and each[0].file != STANDARD_FILE]


def _is_in_library(path: str) -> bool:
    full = os.path.abspath(path)  # noqa: PTH100
    return is_installed(full) or bool(_WITH_THE_LANGUAGE.search(Path(full).as_posix()))


def _of_finding(report: Report, finding: Finding, is_accepted: bool) -> Remark:
    origin, related = places_in_project(report, finding)
    blamed = phrases.blamed(finding)
    inside = f"inside this call, at {report.sources.place(blamed)}" if blamed.line and blamed != origin else ""
    notes = (": ".join(filter(None, [inside, finding.blame])), *phrases.notes_and_rerun(report, finding))
    return Remark(
        finding.code,
        "error",
        finding.message,
        origin if origin.line else None,
        tuple(filter(None, notes)),
        tuple(related),
        is_finding=True,
        is_accepted=is_accepted,
        fingerprint=finding.fingerprint,
    )

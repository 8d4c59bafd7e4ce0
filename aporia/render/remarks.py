"""What the formats for CI say about one model file, before each escapes it in its own way."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from aporia.analysis.fingerprints import mistake_fingerprints
from aporia.analysis.report import Report
from aporia.findings.finding import Finding
from aporia.render import phrases
from aporia.source.diagnostics import Diagnostic, Severity
from aporia.source.sources import STANDARD_FILE, outside_standard, path_beside
from aporia.source.spans import NOWHERE, Span


@dataclass(frozen=True)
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


@dataclass(frozen=True)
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
    """Its origin and its related places. For an origin in the standard library, the call that leads there stands in."""
    origin = outside_standard([finding.span, *finding.calls, phrases.blamed(finding)]) or [NOWHERE]
    related = [
        each for each in phrases.related(report, finding) if each[0] != origin[-1] and each[0].file != STANDARD_FILE
    ]
    return origin[-1], related


def _of_finding(report: Report, finding: Finding, is_accepted: bool) -> Remark:
    origin, related = places_in_project(report, finding)
    notes = (finding.blame, *phrases.notes_and_rerun(report, finding))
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

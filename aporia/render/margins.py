"""What the page and the dashboard write beside the lines of a model."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from aporia.analysis.report import Report
from aporia.findings.finding import Finding
from aporia.render import phrases
from aporia.source.spans import Span


class Note(NamedTuple):
    words: str
    kind: Literal["blame", "aside", "proved", "held", "fails", "untested"]
    finding: int | None = None  # its index, where the note needs to tell findings apart


Margin = defaultdict[tuple[str, int], list[Note]]  # by file and line


def report_margin(report: Report) -> Margin:
    margin: Margin = defaultdict(list)
    for index, finding in enumerate(report.findings):
        margin[_line(phrases.blamed(finding))].append(Note(finding.blame or finding.code, "blame", index))
    for finding in report.accepted:
        margin[_line(phrases.blamed(finding))].append(Note(f"accepted: {finding.code}", "aside"))
    for rule in report.rules:
        margin[rule.span.file, rule.span.end_line].append(Note(phrases.rule_outcome(report, rule), rule.status))
    return margin


def finding_margin(report: Report, finding: Finding) -> Margin:
    """It has an entry for each line that the finding is about, even with nothing to say there."""
    margin: Margin = defaultdict(list)
    margin[_line(phrases.blamed(finding))] = [Note(finding.blame, "blame")] if finding.blame else []
    for span, words in phrases.related(report, finding):
        margin[_line(span)].append(Note(words, "aside"))
    return margin


def by_file(report: Report, places: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    """The lines that the report has, in order, with the files in the order in which they first come."""
    files: dict[str, set[int]] = {}
    for file, line in places:
        if report.source and 0 < line <= len(report.sources.lines(file)):
            files.setdefault(file, set()).add(line)
    return {file: sorted(lines) for file, lines in files.items()}


def _line(span: Span) -> tuple[str, int]:
    return span.file, span.line

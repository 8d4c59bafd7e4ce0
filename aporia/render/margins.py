"""What the page and the dashboard write beside the lines of a model."""

from collections import defaultdict
from typing import Literal, NamedTuple

from aporia.analysis.report import Report
from aporia.findings.finding import Finding
from aporia.render import phrases


class Note(NamedTuple):
    words: str
    kind: Literal["blame", "aside", "proved", "held", "fails", "untested"]
    finding: int | None = None  # its index, where the note needs to tell findings apart


Margin = defaultdict[int, list[Note]]  # by line


def report_margin(report: Report) -> Margin:
    margin: Margin = defaultdict(list)
    for index, finding in enumerate(report.findings):
        margin[phrases.blamed(finding).line].append(Note(finding.blame or finding.code, "blame", index))
    for finding in report.accepted:
        margin[phrases.blamed(finding).line].append(Note(f"accepted: {finding.code}", "aside"))
    for rule in report.rules:
        margin[rule.span.end_line].append(Note(phrases.rule_outcome(report, rule), rule.status))
    return margin


def finding_margin(report: Report, finding: Finding) -> Margin:
    """It has an entry for each line that the finding is about, even with nothing to say there."""
    margin: Margin = defaultdict(list)
    margin[phrases.blamed(finding).line] += [Note(finding.blame, "blame")] * bool(finding.blame)
    for span, words in phrases.related(report, finding):
        margin[span.line].append(Note(words, "aside"))
    return margin

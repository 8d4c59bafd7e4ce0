"""A scan for a terminal, and as a page. Each leads with the findings, and ends with the counts."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import quote

from rich.text import Text

from aporia.analysis.report import Report
from aporia.findings.finding import Finding
from aporia.render import phrases
from aporia.render.diagnostics import printable, render_diagnostic
from aporia.render.html import plain_page
from aporia.render.html_sections import ranges_by_name
from aporia.render.html_source import excerpt
from aporia.render.html_tags import Html, tag
from aporia.render.text import ALARM, render_finding
from aporia.scan.gathering import ScanOutcome
from aporia.source.files import is_installed

_ALWAYS_COUNTED = ("proved finite", "clean", "with findings", "not lifted", "no example")
# Lines of each list that a terminal shows, so that the findings stay in reach.
_LISTED = 8


def render_scan(scan: ScanOutcome, lists_all: bool = False) -> Text:
    blocks = [
        Text("\n").join([_heading(each.report), render_diagnostic(mistake, each.report.sources)])
        for each in scan.functions
        for mistake in each.report.mistakes
    ]
    for report, finding in scan.findings:
        notes = (*finding.notes, f"ranges: {ranges(report)}")
        if repair := _repair(report, finding):
            notes += (f"repair: {repair}",)
        blocks.append(Text("\n").join([_heading(report), render_finding(report, replace(finding, notes=notes))]))
    for title, lines in _lists(scan).items():
        if len(lines) > _LISTED and not lists_all:
            lines = [*lines[:_LISTED], f"and {len(lines) - _LISTED:,} more; --all lists them"]
        rows = [Text(f"  {printable(line)}") for line in lines]
        blocks.append(Text("\n").join([Text(title, "bold"), *rows]))
    return Text("\n\n").join([*blocks, Text(counts(scan), "bold")])


def scan_page(scan: ScanOutcome, title: str, stamp: str, pages: Mapping[str, str], is_whole: bool = True) -> str:
    """`pages` has the file name of each function's own page, if it has one."""
    header = [tag("h1", title), tag("p.verdict", counts(scan))]
    if not is_whole:
        header.append(tag("p.verdict.incomplete", "incomplete: the scan did not run to its end"))
    body = [tag("header", *header, tag("p.note", stamp))]
    mistakes = [
        tag("li", f"{each.report.sources.place(mistake.span)}: {mistake.code}: {mistake.message}")
        for each in scan.functions
        for mistake in each.report.mistakes
    ]
    if mistakes:
        body.append(tag("section", tag("h2", "Unit mistakes"), tag("ul", *mistakes)))
    body += [_card(report, finding, pages.get(_name(report))) for report, finding in scan.findings]
    for heading, lines in _lists(scan).items():
        body.append(tag("section", tag("h2", heading), tag("ul", *(tag("li", line) for line in lines))))
    return plain_page(title, tag("body.scan", *body))


def _card(report: Report, finding: Finding, page: str | None) -> Html:
    notes = [*phrases.notes(report, finding), f"ranges: {ranges(report)}"]
    commands = filter(None, [phrases.rerun(report, finding), _repair(report, finding)])
    return tag(
        "article.finding",
        tag("h3", tag("a", _called(report), href=quote(page)) if page else _called(report)),
        tag("p.title", tag("span.kind", finding.code), ": ", finding.message),
        excerpt(report, finding, 0, names_file=True),
        tag("ul", *(tag("li", note) for note in notes)),
        *(tag("code.command", command) for command in commands),
    )


def counts(scan: ScanOutcome) -> str:
    parts = [f"{count:,} {name}" for name, count in scan.counts.items() if count or name in _ALWAYS_COUNTED]
    reports = [each.report for each in scan.functions]
    found = [phrases.counted(len(scan.findings), "finding")]
    if mistakes := sum(len(report.mistakes) for report in reports):
        found.append(phrases.counted(mistakes, "unit mistake"))
    if accepted := sum(len(report.accepted) for report in reports):
        found.append(f"{accepted:,} accepted")
    unaffected = f"; {scan.unaffected:,} more cannot be affected by the changes" if scan.unaffected else ""
    return f"{', '.join(found)} in {phrases.counted(len(reports), 'function')}: {', '.join(parts)}{unaffected}"


def ranges(report: Report) -> str:
    return ", ".join(ranges_by_name(report).values())


def stopped(scan: ScanOutcome) -> list[str]:
    """A line for each function that has effects."""
    return _reasons(scan, "with effects")


def _reasons(scan: ScanOutcome, *standings: str) -> list[str]:
    reports = [each.report for each in scan.functions if each.standing in standings]
    return [f"{_name(report)}: {report.function.reason}" for report in reports if report.function]


def _lists(scan: ScanOutcome) -> dict[str, list[str]]:
    run = [each.report for each in scan.functions if each.standing == "run"]
    boxes = [each.report for each in scan.functions if each.is_black_box and not each.report.findings]
    # Every function that crosses zero loses digits there, through no fault of its own.
    spared = [(report, each) for report in run for each in report.spared if each.reason != "ill-conditioned"]
    lists = {
        "Accepted, by the baseline or an `allow` comment": [
            f"{_name(report)}: {finding.message}" for report in run for finding in report.accepted
        ],
        "Spared, as far-fetched or negligible; --wide reports the far-fetched ones": [
            f"{_name(report)}: {each.message.partition('; spared')[0]}" for report, each in spared
        ],
        "Preconditions, where a function fails in exact arithmetic too or by its own `raise`": [
            f"{_name(report)}: {'; '.join(dict.fromkeys(_preconditions(report)))}"
            for report in run
            if report.preconditions
        ],
        "No finding on these ranges, with other parameters at their defaults. Finite does not mean accurate": [
            f"{_called(report)}: {ranges(report)}: {_proved(report)}"
            for report in run
            if report.verdict == "clean" and not report.accepted
        ],
        "Inconclusive": [
            f"{_name(report)}: {ranges(report)}: {report.verdict_reason}"
            for report in (each.report for each in scan.functions if each.standing == "run" and not each.is_black_box)
            if report.verdict_reason
        ],
        "Run as a black box, which shows exceptions but not whether a result is accurate": [
            f"{_name(report)}: {ranges(report)}: {report.function.reason}" for report in boxes if report.function
        ],
        "Not lifted": _reasons(scan, "not lifted"),
        "No example, and none could be made up": _reasons(scan, "no example"),
        "With effects, which were stopped; --allow-effects lets them happen": stopped(scan),
        "Over the limit": _reasons(scan, "over the limit"),
        "Could not be scanned": [*scan.unimported.values(), *_reasons(scan, "unusable", "internal error")],
        "Not numeric": _reasons(scan, "not numeric"),
        "Private, and so examined only through their callers; name one to scan it": list(scan.private),
    }
    return {title: lines for title, lines in lists.items() if lines}


def _proved(report: Report) -> str:
    if not all(cell.proved or cell.label == "EXCLUDED" for cell in report.cells):
        return "sampled"
    return "proved finite and accurate" if report.volume.proved_accurate == 1 else "proved finite; accuracy sampled"


def _heading(report: Report) -> Text:
    return Text(printable(_called(report)), f"bold {ALARM}")


def _repair(report: Report, finding: Finding) -> str:
    """The command, if one may help."""
    target = _name(report) if is_installed(report.path) else f"{report.path}:{report.model}"
    return shlex.join(["aporia", "fix", target]) if finding.culprit == "rounding" else ""


def _preconditions(report: Report) -> list[str]:
    return [f"assume {each.assume}" if each.assume else each.message for each in report.preconditions]


def _called(report: Report) -> str:
    return phrases.subject(report).removesuffix(", lifted")


def _name(report: Report) -> str:
    return report.function.function if report.function else report.model

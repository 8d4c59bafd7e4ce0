"""A scan for a terminal, and as a page. Each leads with the findings, and ends with the counts."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import quote

from rich.text import Text

from aporia.analysis.report import InputRange, Report
from aporia.analysis.targets import is_installed
from aporia.findings.finding import Finding
from aporia.findings.number_text import number
from aporia.ir.elements import read_whole
from aporia.render import phrases
from aporia.render.diagnostics import printable, render_diagnostic
from aporia.render.html_tags import Html, tag
from aporia.render.text import ALARM, render_finding
from aporia.scan.gathering import ScanOutcome

_ALWAYS_COUNTED = ("proved finite", "clean", "with findings", "not lifted", "no example")
# Lines of each list that a terminal shows, so that the findings stay in reach.
_LISTED = 8
_STYLE = (
    ":root{color-scheme:light dark}body{font:16px/1.5 system-ui,sans-serif;max-width:70rem;margin:2rem auto;"
    "padding:0 1rem}pre{overflow-x:auto;padding:.75rem;background:#8882;font-size:.85rem}li{overflow-wrap:anywhere}"
)


def render_scan(scan: ScanOutcome, lists_all: bool = False) -> Text:
    blocks = [
        Text("\n").join([_heading(each.report), render_diagnostic(mistake, each.report.sources)])
        for each in scan.functions
        for mistake in each.report.mistakes
    ]
    for report, finding in scan.findings:
        notes = (*finding.notes, f"ranges: {ranges(report)}", *_next_step(report, finding))
        blocks.append(Text("\n").join([_heading(report), render_finding(report, replace(finding, notes=notes))]))
    for title, lines in _lists(scan).items():
        if len(lines) > _LISTED and not lists_all:
            lines = [*lines[:_LISTED], f"and {len(lines) - _LISTED:,} more; --all lists them"]
        rows = [Text(f"  {printable(line)}") for line in lines]
        blocks.append(Text("\n").join([Text(title, "bold"), *rows]))
    return Text("\n\n").join([*blocks, Text(counts(scan), "bold")])


def scan_page(scan: ScanOutcome, title: str, pages: Mapping[str, str]) -> str:
    """`pages` has the file name of each function's own page, if it has one."""
    body = [tag("h1", title), tag("p", counts(scan))]
    for report, finding in scan.findings:
        page = pages.get(_name(report))
        body.append(tag("h2", tag("a", _called(report), href=quote(page)) if page else _called(report)))
        lines = render_finding(report, finding).plain.split("\n")
        body.append(tag("pre", *(part for line in lines for part in (line, Html("\n")))))
    for heading, lines in _lists(scan).items():
        body += [tag("h2", heading), tag("ul", *(tag("li", line) for line in lines))]
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
    )
    head += f"{tag('title', title)}<style>{_STYLE}</style>"
    return f'<!doctype html>\n<html lang="en">{head}{tag("body", *body)}</html>\n'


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
    """The elements of an array are named once."""
    wholes: dict[str, list[InputRange]] = {}
    for spec in report.inputs:
        wholes.setdefault(read_whole(spec.name), []).append(spec)
    parts = []
    for name, specs in wholes.items():
        lo, hi = min(each.lo for each in specs), max(each.hi for each in specs)
        parts.append(f"{name} in [{number(lo)}, {number(hi)}] {phrases.unit_text(specs[0].unit)}".rstrip())
    return ", ".join(parts)


def stopped(scan: ScanOutcome) -> list[str]:
    """A line for each function that has effects."""
    return _reasons(scan, "with effects")


def _reasons(scan: ScanOutcome, *standings: str) -> list[str]:
    reports = [each.report for each in scan.functions if each.standing in standings]
    return [f"{_name(report)}: {report.function.reason}" for report in reports if report.function]


def _lists(scan: ScanOutcome) -> dict[str, list[str]]:
    run = [each.report for each in scan.functions if each.standing == "run"]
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
        "No finding on these ranges. A proof that a result is finite says nothing of its accuracy": [
            f"{_name(report)}: {ranges(report)}: {_proved(report)}"
            for report in run
            if report.verdict == "clean" and not report.accepted
        ],
        "Inconclusive": [
            f"{_name(report)}: {ranges(report)}: {report.verdict_reason}" for report in run if report.verdict_reason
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


def _next_step(report: Report, finding: Finding) -> list[str]:
    if finding.culprit != "rounding":
        return []
    target = _name(report) if is_installed(report.path) else f"{report.path}:{report.model}"
    return [f"repair: {shlex.join(['aporia', 'fix', target])}"]


def _preconditions(report: Report) -> list[str]:
    return [f"assume {each.assume}" if each.assume else each.message for each in report.preconditions]


def _called(report: Report) -> str:
    return phrases.subject(report).removesuffix(", lifted")


def _name(report: Report) -> str:
    return report.function.function if report.function else report.model

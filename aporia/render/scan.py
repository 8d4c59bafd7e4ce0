"""A scan for a terminal, and as a page. Each leads with the findings, and ends with the counts."""

from collections.abc import Mapping
from urllib.parse import quote

from rich.text import Text

from aporia.analysis.report import Report
from aporia.render import phrases
from aporia.render.diagnostics import printable
from aporia.render.html_tags import Html, tag
from aporia.render.text import ALARM, render_finding
from aporia.scan.gathering import ScanOutcome

_ALWAYS_COUNTED = ("proved", "clean", "with findings", "not lifted", "no example")
# Lines of each list that a terminal shows, so that the findings stay in reach.
_LISTED = 15
_STYLE = (
    ":root{color-scheme:light dark}body{font:16px/1.5 system-ui,sans-serif;max-width:70rem;margin:2rem auto;"
    "padding:0 1rem}pre{overflow-x:auto;padding:.75rem;background:#8882;font-size:.85rem}li{overflow-wrap:anywhere}"
)


def render_scan(scan: ScanOutcome) -> Text:
    blocks = [
        Text("\n").join([Text(printable(_called(report)), f"bold {ALARM}"), render_finding(report, finding)])
        for report, finding in scan.findings
    ]
    for title, lines in _lists(scan).items():
        if len(lines) > _LISTED:
            lines = [*lines[:_LISTED], f"and {len(lines) - _LISTED:,} more; --json and --html give them all"]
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
    for heading, lines in _lists(scan, is_whole=True).items():
        body += [tag("h2", heading), tag("ul", *(tag("li", line) for line in lines))]
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">"
    )
    head += f"{tag('title', title)}<style>{_STYLE}</style>"
    return f'<!doctype html>\n<html lang="en">{head}{tag("body", *body)}</html>\n'


def counts(scan: ScanOutcome) -> str:
    parts = [f"{count:,} {name}" for name, count in scan.counts.items() if count or name in _ALWAYS_COUNTED]
    findings = phrases.counted(len(scan.findings), "finding")
    return f"{findings} in {phrases.counted(len(scan.functions), 'function')}: {', '.join(parts)}"


def stopped(scan: ScanOutcome) -> list[str]:
    """A line for each function that has effects."""
    return _reasons(scan, "with effects")


def _reasons(scan: ScanOutcome, *standings: str) -> list[str]:
    reports = [each.report for each in scan.functions if each.standing in standings]
    return [f"{_name(report)}: {report.function.reason}" for report in reports if report.function]


def _lists(scan: ScanOutcome, is_whole: bool = False) -> dict[str, list[str]]:
    run = [each.report for each in scan.functions if each.standing == "run"]
    lists = {
        "Preconditions, where a function fails in exact arithmetic too or by its own `raise`": [
            f"{_name(report)}: {'; '.join(dict.fromkeys(_preconditions(report)))}"
            for report in run
            if report.preconditions
        ],
        "Inconclusive": [f"{_name(report)}: {report.verdict_reason}" for report in run if report.verdict_reason],
        "Not lifted": _reasons(scan, "not lifted"),
        "With effects, which were stopped; --allow-effects lets them happen": stopped(scan),
        "Could not be scanned": [*scan.unimported.values(), *_reasons(scan, "unusable", "internal error")],
    }
    if is_whole:
        without = [each.report for each in scan.functions if each.standing == "no example"]
        lists["No example with a float"] = list(map(_name, without))
    return {title: lines for title, lines in lists.items() if lines}


def _preconditions(report: Report) -> list[str]:
    return [f"assume {each.assume}" if each.assume else each.message for each in report.preconditions]


def _called(report: Report) -> str:
    return phrases.subject(report).removesuffix(", lifted")


def _name(report: Report) -> str:
    return report.function.function if report.function else report.model

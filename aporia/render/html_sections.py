"""The parts of the page that need no script: the summary, the findings and their traces."""

from collections.abc import Sequence
from urllib.parse import quote

from aporia.analysis.report import Guessed, InputRange, Report
from aporia.findings.finding import Finding, TraceValues
from aporia.findings.number_text import number
from aporia.ir.elements import read_whole
from aporia.render import phrases
from aporia.render.html_source import excerpt
from aporia.render.html_tags import Html, tag
from aporia.render.traces import Plot, by_array, plot

# Narrower than the plot's pixels would gain nothing.
_COLUMNS = 400
# In pixels, from the top. Places across are in percent, so that the picture fills any width and its text stays whole.
_TOP, _BOTTOM, _HEIGHT = 20, 120, 138


def summary(report: Report, stamp: str, way_back: str) -> Html:
    lines = {
        f"p.verdict.{report.verdict}": [phrases.verdict(report)],
        "p.verdict.incomplete": [phrases.incomplete(report)],
        "p": [phrases.shares(report), phrases.proofs(report), phrases.blind_spots(report), *phrases.hints(report)],
        "p.note": [f"{report.path}: {phrases.spending(report)}", *phrases.closest_runs(report), stamp],
    }
    paragraphs = [tag(name, text) for name, texts in lines.items() for text in texts if text]
    back = [tag("nav", tag("a", "← The whole scan", href=quote(way_back)))] if way_back else []
    return tag("header", *back, tag("h1", report.model, " ", tag("span", phrases.subject(report))), *paragraphs)


def findings(report: Report) -> Html:
    sections = []
    if report.mistakes:
        items = [
            tag("li", f"{report.sources.place(each.span)}: {each.code}: {each.message}") for each in report.mistakes
        ]
        sections.append(tag("section", tag("h2", "Unit mistakes"), tag("ul", *items)))
    if report.findings:
        cards = [_finding(report, finding, index) for index, finding in enumerate(report.findings)]
        sections.append(tag("section", tag("h2", "Findings, loudest first"), *cards))
    if report.accepted:
        items = [tag("li", f"{finding.code}: {finding.message}") for finding in report.accepted]
        sections.append(tag("section", tag("h2", "Accepted, by the baseline or a comment"), tag("ul", *items)))
    if report.preconditions:
        sections.append(_preconditions(report))
    if report.guessed:
        sections.append(_guessed_ranges(report, report.guessed))
    return Html("".join(sections))


def _preconditions(report: Report) -> Html:
    meaning = (
        "Here the function fails in exact arithmetic too, or by its own `raise`. The guessed ranges may simply be too "
        "wide, so these are no findings, though they count as suspicious. Where nothing else fails, the map is violet."
    )
    items = [
        tag("li", *([tag("code", f"assume {each.assume}"), ", or else "] if each.assume else []), each.message)
        for each in report.preconditions
    ]
    return tag("section", tag("h2", "Preconditions"), tag("p.note", meaning), tag("ul", *items), id="preconditions")


def _guessed_ranges(report: Report, guessed: Guessed) -> Html:
    reasons = {read_whole(name): reason for name, reason in guessed.reasons.items()}
    items = [
        tag("li", tag("code", text), " ", tag("span.note", reasons.get(name, "")))
        for name, text in ranges_by_name(report).items()
    ]
    meaning = "It has no contract, so the scan guessed these. Nothing is said of other inputs."
    return tag("section", tag("h2", "Ranges"), tag("p.note", meaning), tag("ul", *items), id="ranges")


def ranges_by_name(report: Report) -> dict[str, str]:
    """Such as `x in [0, 1] m`. The elements of an array are named once."""
    wholes: dict[str, list[InputRange]] = {}
    for spec in report.inputs:
        wholes.setdefault(read_whole(spec.name), []).append(spec)
    texts = {}
    for name, specs in wholes.items():
        lo, hi = min(each.lo for each in specs), max(each.hi for each in specs)
        texts[name] = f"{name} in [{number(lo)}, {number(hi)}] {phrases.unit_text(specs[0].unit)}".rstrip()
    return texts


def _finding(report: Report, finding: Finding, index: int) -> Html:
    title = [tag("span.badge", str(index + 1)), tag("span.kind", finding.code), ": ", finding.message]
    parts = [
        tag("summary", *title, data_finding=index),
        excerpt(report, finding, index),
        tag("ul", *(tag("li", note) for note in phrases.notes(report, finding))),
    ]
    if command := phrases.rerun(report, finding):
        parts.append(tag("code.command", command))
    if finding.values:
        headings, *values = phrases.value_rows(finding)
        rows = [tag("tr", *(tag("td.code", text) for text in row)) for row in values]
        head = tag("tr", *(tag("th", text) for text in headings))
        parts += [tag("h3", "Values at the witness"), tag("table", head, *rows)]
    parts += [part for each in by_array(finding.traces) for part in trace_picture(each, finding.failing_pass)]
    if finding.evidence:
        rows = [_strength(channel, strength) for channel, strength in finding.evidence.items()]
        parts += [tag("h3", "Evidence by channel"), tag("table", *rows), tag("p.note", phrases.EVIDENCE_MEANS)]
    return tag("details.finding", *parts, id=f"finding-{index}", **({} if index else {"open": ""}))


def _strength(channel: str, strength: float) -> Html:
    bar = tag("svg.strength", *(tag("rect", width=f"{share:.0%}", height="100%") for share in (1, strength)))
    return tag("tr", tag("td", channel), tag("td", bar), tag("td", number(strength, 2)))


def trace_picture(elements: Sequence[TraceValues], failing_pass: int) -> list[Html]:
    drawn = plot(elements, _COLUMNS)
    if not any(drawn.columns):
        return [tag("h3", drawn.title)]
    strokes = [
        f"M{column + 0.5} {1 - heights[0]:.3f}V{1 - heights[1]:.3f}"
        for column, heights in enumerate(drawn.columns)
        if heights
    ]
    area = {"y": _TOP, "width": "100%", "height": _BOTTOM - _TOP}
    line = tag("path", d="".join(strokes), stroke_linecap="round")
    parts = [
        tag("rect.frame", **area),
        tag("svg", line, viewBox=f"0 0 {_COLUMNS} 1", preserveAspectRatio="none", overflow="visible", **area),
        tag("text", "pass 1", x=0, y=_BOTTOM + 14),
        tag("text", f"{drawn.passes:,}", x="100%", y=_BOTTOM + 14, text_anchor="end"),
        *_failing_mark(drawn, failing_pass),
    ]
    levels = {_TOP: drawn.highest, _BOTTOM: drawn.lowest}
    if drawn.zero is not None:
        height = round(_BOTTOM - drawn.zero * (_BOTTOM - _TOP))
        parts.append(tag("line.zero", x1=0, x2="100%", y1=height, y2=height))
        levels |= {height: "0"} if _TOP + 12 < height < _BOTTOM - 12 else {}
    labels = [tag("text", text, x="100%", y=height + 4, text_anchor="end") for height, text in levels.items()]
    gutter = tag("svg", *labels, width=7.5 * max(map(len, levels.values())), height=_HEIGHT)
    picture = tag("svg", *parts, height=_HEIGHT, role="img", aria_label=drawn.title)
    return [tag("h3", drawn.title), tag("div.trace", gutter, picture)]


def _failing_mark(drawn: Plot, failing_pass: int) -> list[Html]:
    if (across := drawn.across(failing_pass)) is None:
        return []
    x, side = f"{across:.2%}", "start" if across < 0.5 else "end"
    return [
        tag("line.failing", x1=x, x2=x, y1=_TOP - 3, y2=_BOTTOM),
        tag("text.failing", f"fails at pass {failing_pass:,}", x=x, y=_TOP - 6, text_anchor=side),
    ]

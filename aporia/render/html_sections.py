"""The parts of the page that need no script: the summary, the annotated source, the findings and their traces."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from aporia.analysis.report import Report
from aporia.findings.finding import Finding, TraceValues
from aporia.findings.number_text import number
from aporia.render import phrases
from aporia.render.html_tags import Html, tag
from aporia.render.margins import Margin, Note, by_file, finding_margin, report_margin
from aporia.render.traces import Plot, by_array, plot
from aporia.source.spans import Span, split_lines

# A span over a whole loop is shown by its first lines.
_EXCERPT_LINES = 4
# Narrower than the plot's pixels would gain nothing.
_COLUMNS = 400
# In pixels, from the top. Places across are in percent, so that the picture fills any width and its text stays whole.
_TOP, _BOTTOM, _HEIGHT = 20, 120, 138


def summary(report: Report) -> Html:
    lines = {
        f"p.verdict.{report.verdict}": [phrases.verdict(report)],
        "p.verdict.incomplete": [phrases.incomplete(report)],
        "p": [phrases.shares(report), phrases.proofs(report), phrases.blind_spots(report), *phrases.hints(report)],
        "p.note": [f"{report.path}: {phrases.spending(report)}", *phrases.closest_runs(report)],
    }
    paragraphs = [tag(name, text) for name, texts in lines.items() for text in texts if text]
    return tag("header", tag("h1", report.model, " ", tag("span", phrases.subject(report))), *paragraphs)


def source(report: Report) -> Html:
    if not report.source:
        return Html()
    marks: defaultdict[tuple[str, int], list[tuple[Span, int]]] = defaultdict(list)
    for index, origin in enumerate(map(phrases.blamed, report.findings)):
        marks[origin.file, origin.line].append((origin, index))
    margin = report_margin(report)
    others = by_file(report, [place for place in margin if place[0]])
    lines = [
        _line(place, text, marks["", place], margin["", place])
        for place, text in enumerate(split_lines(report.source.rstrip()), 1)
    ]
    listings = [tag("div.listing.code", *lines), *_listings(report, others, marks, margin)]
    return tag("section", tag("h2", "Source"), *listings, id="source")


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
        sections.append(tag("section", tag("h2", "Accepted by a comment"), tag("ul", *items)))
    return Html("".join(sections))


def _finding(report: Report, finding: Finding, index: int) -> Html:
    title = [tag("span.badge", str(index + 1)), tag("span.kind", finding.code), ": ", finding.message]
    parts = [
        tag("summary", *title, data_finding=index),
        _excerpt(report, finding, index),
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


def _excerpt(report: Report, finding: Finding, index: int) -> Html:
    origin, margin = phrases.blamed(finding), finding_margin(report, finding)
    marks = {(origin.file, line): [(origin, index)] for line in range(origin.line, origin.end_line + 1)}
    return Html("".join(_listings(report, by_file(report, [*margin, *[*marks][:_EXCERPT_LINES]]), marks, margin)))


def _listings(
    report: Report, files: dict[str, list[int]], marks: dict[tuple[str, int], list[tuple[Span, int]]], margin: Margin
) -> Iterator[Html]:
    for file, places in files.items():
        if any(files):
            yield tag("p.note", report.sources.path_of(file))
        lines = report.sources.lines(file)
        shown = [_line(place, lines[place - 1], marks.get((file, place), []), margin[file, place]) for place in places]
        yield tag("div.listing.code", *shown)


def _line(place: int, text: str, marks: list[tuple[Span, int]], notes: list[Note]) -> Html:
    """Where marks overlap, the first, which is the louder finding's, wins."""

    def owner(column: int) -> int | None:
        return next((index for span, index in marks if span.start <= (place, column + 1) < span.end), None)

    pieces: list[str] = []
    for index, columns in groupby(range(len(text)), owner) if marks else [(None, iter(range(len(text))))]:
        piece = "".join(text[column] for column in columns)
        pieces.append(piece if index is None else tag("mark", piece, data_finding=index))
    return tag("div.line", tag("span.number", str(place)), tag("span.text", *pieces, *map(_note, notes)))


def _note(note: Note) -> Html:
    name = f"span.remark.{note.kind}"
    if note.finding is None:
        return tag(name, note.words)
    return tag(name, tag("span.badge", str(note.finding + 1)), note.words, data_finding=note.finding)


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

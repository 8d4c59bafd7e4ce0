"""The source on a page: whole functions with their notes, and the few lines that one finding is about."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise

from aporia.analysis.report import Report
from aporia.findings.finding import Finding
from aporia.render import phrases
from aporia.render.html_tags import Html, tag
from aporia.render.margins import Margin, Note, by_file, finding_margin, report_margin
from aporia.source.spans import Span

Marks = dict[tuple[str, int], list[tuple[Span, int]]]  # by file and line: what to underline, and for which finding

# A span over a whole loop is shown by its first lines.
_EXCERPT_LINES = 4
# In C, a function is simply the outermost block.
_HEADER = re.compile(r"\s*(async def|def|fn)\s")
# A line that goes on with what an earlier one of the same indentation began.
_GOES_ON = re.compile(r"\s*[){}]")
_LONG_QUOTES = re.compile(r"""#.*|"{3}|'{3}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")


def source(report: Report) -> Html:
    """All of a model. Of any other file, the functions that the report points into."""
    if not report.source:
        return Html()
    marks: Marks = defaultdict(list)
    for index, origin in enumerate(map(phrases.blamed, report.findings)):
        marks[origin.file, origin.line].append((origin, index))
    margin = report_margin(report)
    spans = [spec.span for spec in report.inputs]
    spans += [span for finding in report.findings for span in (finding.span, *finding.calls)]
    files = {
        file: sorted({each for place in places for each in function_around(report.sources.lines(file), place)})
        for file, places in by_file(report, [*((span.file, span.line) for span in spans), *margin]).items()
    }
    own = files.pop("", [])
    if not (report.function and own):
        own = list(range(1, len(report.sources.lines()) + 1))
        while len(own) > 1 and not report.sources.lines()[own[-1] - 1].strip():
            own.pop()
    return tag("section", tag("h2", "Source"), *_listings(report, {"": own, **files}, marks, margin), id="source")


def excerpt(report: Report, finding: Finding, index: int, names_file: bool = False) -> Html:
    origin, margin = phrases.blamed(finding), finding_margin(report, finding)
    marks = {(origin.file, line): [(origin, index)] for line in range(origin.line, origin.end_line + 1)}
    files = by_file(report, [*margin, *[*marks][:_EXCERPT_LINES]])
    return Html("".join(_listings(report, files, marks, margin, names_file)))


def function_around(lines: list[str], place: int) -> range:
    """The numbers of the lines of the function at or just below line `place`, with the comments above it.

    It goes by indentation, as a report has texts but no syntax trees.
    """
    lines = list(_with_strings_indented(lines))
    code = list(_code_lines(lines))
    header = next((index for index in code if index >= place - 1), None)
    if header is None:
        return range(place, place + 1)
    for above in reversed([index for index in code if index < header]):
        goes_on = _GOES_ON.match(lines[header])
        if _HEADER.match(lines[header]) or not (_indent(lines[header]) or goes_on):
            break
        if _indent(lines[above]) < _indent(lines[header]) + bool(goes_on):
            header = above
    first = last = header
    while first and lines[first - 1].strip() and first - 1 not in code:
        first -= 1
    for below in (index for index in code if index > header):
        if _indent(lines[below]) < _indent(lines[header]) + (not _GOES_ON.match(lines[below])):
            break
        last = below
    return range(min(first + 1, place), max(last + 1, place) + 1)


def _with_strings_indented(lines: list[str]) -> Iterator[str]:
    """Each further line of a triple-quoted string stands under its first, so that its text is not taken for code."""
    quotes, indent = "", 0
    for line in lines:
        if quotes:
            yield " " * (indent + 1) + "text"
        else:
            indent = _indent(line)
            yield line
        quotes = _open_quotes(quotes + line)


def _open_quotes(line: str) -> str:
    """The triple quotes of a string that this line leaves open."""
    start = 0
    while token := _LONG_QUOTES.search(line, start):
        start = token.end()
        if token[0] in ('"""', "'''"):
            _, closing, rest = line[start:].partition(token[0])
            if not closing:
                return token[0]
            start = len(line) - len(rest)
    return ""


def _code_lines(lines: list[str]) -> Iterator[int]:
    """The indices of those that are no part of a comment or of a decorator, either of which may take several lines."""
    is_in_comment, open_brackets = False, 0
    for index, text in enumerate(map(str.strip, lines)):
        if is_in_comment or text.startswith("/*"):
            is_in_comment = "*/" not in text
        elif (open_brackets > 0 or text.startswith("@")) and not _HEADER.match(text):
            open_brackets += text.count("(") - text.count(")")
        elif text and not text.startswith(("#", "//")):
            open_brackets = 0
            yield index


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def _listings(
    report: Report, files: dict[str, list[int]], marks: Marks, margin: Margin, names_file: bool = False
) -> Iterator[Html]:
    for file, places in files.items():
        if names_file or any(files):
            yield tag("p.note", report.sources.path_of(file))
        lines, shown = report.sources.lines(file), []
        for before, place in pairwise([places[0] - 1, *places]):
            if place > before + 1:
                shown.append(tag("div.gap", "⋮"))
            shown.append(_line(place, lines[place - 1], marks.get((file, place), []), margin[file, place]))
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

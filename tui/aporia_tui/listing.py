"""A model's lines, wrapped to a pane, with the origin of a finding marked and notes beside them."""

from collections import defaultdict
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from aporia.analysis.report import Report
from aporia.findings.finding import Finding
from aporia.render import phrases
from aporia.render.diagnostics import printable
from aporia.render.margins import Margin, Note, by_file, finding_margin, report_margin
from aporia.render.text import ALARM, CALM
from aporia.source.spans import NOWHERE, Span, split_lines

NOTE_STYLES = {"blame": ALARM, "fails": ALARM, "proved": CALM, "held": "dim", "untested": "dim", "aside": "dim"}
_ORIGIN = f"bold underline {ALARM}"
# Deeper than a loop's body, so that the rest of a long line does not pass for a statement.
_HANGING = 6
_MEASURE = Console()  # `Text.wrap` asks for one; nothing is printed on it


def source(text: str, report: Report | None, chosen: int | None, width: int) -> Text:
    margin = report_margin(report) if report else defaultdict(list)
    origin = phrases.blamed(report.findings[chosen]) if report and chosen is not None else NOWHERE
    lines = split_lines(text.rstrip())
    return Text("\n").join(_listing("", lines, range(1, len(lines) + 1), origin, margin, width))


def excerpt(report: Report, finding: Finding, width: int) -> list[Text]:
    """The origin is marked in its line, not under it, so that a narrow pane can wrap it."""
    margin, rows = finding_margin(report, finding), []
    files = by_file(report, margin)
    for file, places in files.items():
        if any(files):
            rows.append(Text(printable(report.sources.path_of(file)), "dim"))
        rows += _listing(file, report.sources.lines(file), places, phrases.blamed(finding), margin, width)
    return [Text(), *rows, Text()] if rows else []


def hang(lead: str, text: Text, width: int, indent: int = 0) -> Text:
    """Wrapped clear of `lead`, with `indent` more for the rows after the first."""
    room = max(width - len(lead), indent + 10)
    if text.cell_len <= room:
        return Text.assemble((lead, "dim"), text)
    first = text.wrap(_MEASURE, room)[0]
    rest = text[len(first) :]
    rows = rest[len(rest) - len(rest.plain.lstrip()) :].wrap(_MEASURE, room - indent)
    return Text("\n" + " " * (len(lead) + indent)).join([Text.assemble((lead, "dim"), first), *rows])


def _listing(
    file: str, lines: list[str], places: Iterable[int], origin: Span, margin: Margin, width: int
) -> list[Text]:
    shown = []
    for place in places:
        line, start, end = lines[place - 1], 0, 0
        if origin.file == file and origin.line <= place <= origin.end_line:
            start = origin.column - 1 if place == origin.line else len(line) - len(line.lstrip())
            end = origin.end_column - 1 if place == origin.end_line else len(line)
        before, marked, after = map(printable, (line[:start], line[start:end], line[end:]))
        code, notes = Text.assemble(before, (marked, _ORIGIN), after), [_note(note) for note in margin[file, place]]
        lead = f"{place:>{len(str(len(lines)))}} "
        if (together := Text("  ").join([code, *notes])).cell_len + len(lead) <= width:
            code, notes = together, []
        shown.append(hang(lead, code, width, indent=_HANGING))
        shown += [hang(" " * (len(lead) + _HANGING), note, width, indent=2) for note in notes]
    return shown


def _note(note: Note) -> Text:
    number = "" if note.finding is None else f"({note.finding + 1}) "
    return Text(f"◂ {number}{printable(note.words)}", NOTE_STYLES[note.kind])

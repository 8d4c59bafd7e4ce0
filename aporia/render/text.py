"""A report for a terminal. Print it with `soft_wrap`, so that the command to rerun stays on one line."""

from rich.text import Text

from aporia.analysis.report import Report
from aporia.findings.finding import Finding
from aporia.render import phrases
from aporia.render.diagnostics import excerpt, heading, printable, render_diagnostic
from aporia.render.picture import caption, draw
from aporia.render.projection import Projection
from aporia.source.diagnostics import Label

# Readable on light and on dark, and the hues of the atlas.
ALARM = "#e07b00"
CALM = "#3d96d6"
VERDICT_STYLES = {"findings": f"bold {ALARM}", "clean": f"bold {CALM}", "inconclusive": "bold"}

# A picture that leaves the last finding on the same screen.
_PICTURE_WIDTH = 72
_MAP_ROWS = 10
_HINTS = 3  # of each kind; --json gives them all
_INDENT = "  "


def render_report(report: Report, width: int = 80, limit: int | None = 3) -> Text:
    """The `limit` loudest findings, or all of them for None; then the summary, and a picture of the atlas."""
    if report.error and not report.cost.evaluations:  # nothing was learnt, so there is nothing to draw
        return Text(printable(f"{report.path}: {phrases.incomplete(report)}"), f"bold {ALARM}")
    shown = report.findings[:limit]
    blocks = [render_diagnostic(mistake, report.sources) for mistake in report.mistakes]
    blocks += [render_finding(report, finding, place) for place, finding in enumerate(shown, 1)]
    if more := len(report.findings) - len(shown):
        blocks.append(Text(f"and {phrases.counted(more, 'quieter finding')}; --json and --html give them all", "dim"))
    blocks += [_summary(report), _picture(report, width)]
    return Text("\n\n").join(block for block in blocks if block)


def render_line(report: Report) -> Text:
    """A clean report among several: its verdict, how much is proved, and whatever limits that."""
    name = f"{report.path}:{report.model}" if report.function else report.path
    hints = len(report.spared) + len(report.hints)
    parts = [phrases.proved_share(report), phrases.blind_spots(report), phrases.counted(hints, "hint") if hints else ""]
    rest = "".join(f"; {part}" for part in parts if part)
    verdict = printable(phrases.verdict(report)), VERDICT_STYLES[report.verdict]
    return Text.assemble(printable(f"{name}: "), verdict, printable(rest))


def render_finding(report: Report, finding: Finding, place: int | None = None) -> Text:
    """`place` is the number that marks it in a picture."""
    head = heading("error", finding.code, finding.message)
    if place is not None:
        head.append(f"  ({place})", "dim")
    origin = phrases.blamed(finding)
    notes = phrases.notes_and_rerun(report, finding)
    if not (report.source and origin.line):
        return Text("\n").join([head, *(Text(f"{_INDENT}= {printable(note)}") for note in notes)])
    labels = [Label(origin, finding.blame), *(Label(*other) for other in phrases.related(report, finding))]
    return Text("\n").join([head, excerpt(report.sources, labels, notes)])


def _summary(report: Report) -> Text:
    lines = [
        (phrases.incomplete(report), f"bold {ALARM}"),
        (phrases.shares(report), ""),
        (phrases.proofs(report), ""),
        *((line, "dim") for line in phrases.unproved(report)[:_HINTS]),
        (phrases.blind_spots(report), ""),
        *((hint, "") for hint in phrases.hints(report)[:_HINTS]),
        *((line, "dim") for line in phrases.closest_runs(report)[:_HINTS]),
        (phrases.spending(report), "dim"),
    ]
    verdict = Text.assemble(
        f"{printable(report.path)}: ", (printable(phrases.verdict(report)), VERDICT_STYLES[report.verdict])
    )
    rest = [Text(_INDENT + printable(text), style) for text, style in lines if text]
    subject = phrases.subject(report)
    name = Text.assemble(_INDENT, (printable(report.model), "bold"), (f": {printable(subject)}" if subject else ""))
    return Text("\n").join([verdict, name, *rest])


def _picture(report: Report, width: int) -> Text:
    projection = Projection(report)
    if (view := projection.first_view()) is None:
        return Text()
    width = max(width - len(_INDENT), 20)
    drawing = draw(projection, view, min(width, _PICTURE_WIDTH), _MAP_ROWS if view.y else 1)
    lines = [*drawing.lines, *caption(projection, view, width)]
    return Text("\n").join(Text(_INDENT) + line for line in lines if line)

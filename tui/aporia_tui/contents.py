"""What the dashboard's text panes say. All of it is `Text`, which is never read as markup."""

from collections import defaultdict
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from aporia.analysis.report import PROVED_MEANS, Report
from aporia.analysis.settings import Settings
from aporia.analysis.sources import ModelError
from aporia.findings.finding import Finding
from aporia.findings.words import number, percent
from aporia.render import phrases
from aporia.render.diagnostics import printable, render_diagnostic
from aporia.render.tables import aligned
from aporia.render.text import ALARM, CALM, VERDICT_STYLES
from aporia.render.traces import braille
from aporia.syntax.spans import NOWHERE, Span, split_lines
from aporia_tui.entries import Entry

Remarks = defaultdict[int, list[tuple[str, str]]]  # by line: words and their style

_MEASURE = Console()  # `Text.wrap` asks for one; nothing is printed on it
_BAR_WIDTH = 20
_TRACE_ROWS = 6
# Deeper than a loop's body, so that the rest of a long line does not pass for a statement.
_HANGING = 6
_RULE_STYLES = {"proved": CALM, "fails": ALARM, "held": "dim", "untested": "dim"}
_ORIGIN = f"bold underline {ALARM}"


def status(entry: Entry) -> Text:
    """In a word or two."""
    if entry.error or entry.failure:
        return Text("error" if entry.error else "failed", f"bold {ALARM}")
    if entry.job:
        return Text(f"running {entry.progress.spent * 100 // entry.progress.budget}%" if entry.progress else "waiting")
    if (report := entry.report) is None:
        return Text("archive" if entry.archived else "not run", "dim")
    if entry.stale:
        return Text("edited", "dim")
    if report.findings:
        return Text(phrases.counted(len(report.findings), "finding"), VERDICT_STYLES["findings"])
    return Text(report.verdict, VERDICT_STYLES[report.verdict]) if report.complete else Text("incomplete", "bold")


def title(entry: Entry) -> Text:
    described = entry.loaded.model if entry.loaded else entry.report
    words = printable(described.title) if described and not entry.error else ""
    return Text.assemble((printable(entry.name), "bold"), "  ", status(entry), "  ", (words, "dim"))


def next_run(entry: Entry, settings: Settings) -> Text:
    if entry.archived:
        return Text("a stored run", "dim")
    budget = f", budget {settings.budget:,}" if settings.budget else ""
    return Text(f"{settings.strategy}, seed {settings.seed}{budget}", "dim")


def summary(entry: Entry) -> Text:
    warnings = [entry.failure]
    lines = []
    if (report := entry.report) and not entry.error:
        warnings += ["this is the model as it was before your edit"] * entry.stale
        warnings += [phrases.incomplete(report)] * (not entry.job)
        told = bool(report.accepted) or (report.verdict == "inconclusive" and report.complete)
        lines = [
            (phrases.verdict(report) * told, "bold"),
            (phrases.shares(report), ""),
            (PROVED_MEANS * phrases.says_proved(report), "dim"),
            (phrases.blind_spots(report), "dim"),
        ]
    styled = [*((warning, f"bold {ALARM}") for warning in warnings), *lines]
    return Text("\n").join(Text(printable(text), style) for text, style in styled if text)


def placeholder(entry: Entry) -> str:
    if entry.job:
        return "The campaign is running." if entry.progress else "The campaign is waiting to start."
    if entry.archived:
        return "" if entry.failure else "Reading the archive."
    if entry.needs_outside_code:
        return "Outside code supplies this model's outputs. Press r to name it; nothing starts until you do."
    return "Press r to run a campaign." if entry.loaded else "Reading the model."


def finding_line(index: int, finding: Finding) -> Text:
    return Text.assemble((f"{index + 1} ", "bold"), (finding.code, ALARM), " ", printable(finding.message))


def details(report: Report, index: int, width: int) -> Text:
    finding = report.findings[index]
    head = Text.assemble((f"error[{finding.code}]", f"bold {ALARM}"), (f": {printable(finding.message)}", "bold"))
    notes = [*phrases.notes(report, finding), f"rerun: {phrases.rerun(report, finding)}"]
    listed = [_hang("= ", Text(printable(note)), width) for note in notes]
    blocks = [Text("\n").join([head, *_excerpt(report, finding, width), *listed])]
    for trace in finding.traces:
        name, *lines = braille(trace, width, _TRACE_ROWS)
        blocks.append(_section(name, [Text(line, CALM) for line in lines]))
    if finding.values:
        headings, *rows = aligned(phrases.value_rows(finding))
        blocks.append(_section("Values at the witness", [Text(headings, "dim"), *map(Text, rows)]))
    if finding.evidence:
        bars = _bars({channel: (value, number(value, 2)) for channel, value in finding.evidence.items()}, ALARM)
        blocks.append(_section("Evidence by channel", [*bars, Text(phrases.EVIDENCE_MEANS, "dim")]))
    return Text("\n\n").join(blocks)


def rules(report: Report) -> Text:
    """Stands in for the details of a finding, where there is none."""
    outcomes = [
        Text.assemble(printable(rule.text), "  ", (phrases.rule_outcome(report, rule), _RULE_STYLES[rule.status]))
        for rule in report.rules
    ]
    accepted = [Text(printable(f"{finding.code}: {finding.message}")) for finding in report.accepted]
    sections = {"Rules": outcomes, "Accepted by a comment": accepted}
    blocks = [_section(name, lines) for name, lines in sections.items() if lines]
    return Text("\n\n").join([Text("No findings." if report.complete else "No findings so far."), *blocks])


def budget(report: Report) -> Text:
    families = {name: units for name, units in report.cost.by_family.items() if units}
    spent = sum(families.values())
    shares = {name: (units / spent, f"{units:>7,}  {percent(units / spent)}") for name, units in families.items()}
    return Text("\n").join([*_bars(shares, CALM), Text(printable(phrases.spending(report)), "dim")])


def source(text: str, report: Report | None, chosen: int | None, width: int) -> Text:
    """Each line, with the chosen finding's origin marked and each rule's outcome beside it."""
    remarks: Remarks = defaultdict(list)
    origin = NOWHERE
    if report:
        for index, finding in enumerate(report.findings):
            remarks[phrases.blamed(finding).line].append((f"({index + 1}) {finding.blame or finding.code}", ALARM))
        for rule in report.rules:
            remarks[rule.span.end_line].append((phrases.rule_outcome(report, rule), _RULE_STYLES[rule.status]))
        origin = NOWHERE if chosen is None else phrases.blamed(report.findings[chosen])
    lines = split_lines(text.rstrip())
    return Text("\n").join(_listing(lines, range(1, len(lines) + 1), origin, remarks, width))


def problems(error: ModelError) -> Text:
    return Text("\n\n").join(render_diagnostic(each, error.text, error.path) for each in error.diagnostics)


def _excerpt(report: Report, finding: Finding, width: int) -> list[Text]:
    """The origin is marked in its line, not under it, so that a narrow pane can wrap it."""
    lines, origin = split_lines(report.source), phrases.blamed(finding)
    remarks = defaultdict(list, {origin.line: [(finding.blame, ALARM)] * bool(finding.blame)})
    for span, words in phrases.related(report, finding):
        remarks[span.line].append((words, "dim"))
    places = [place for place in sorted(remarks) if report.source and 0 < place <= len(lines)]
    return [Text(), *_listing(lines, places, origin, remarks, width), Text()] if places else []


def _listing(lines: list[str], places: Iterable[int], origin: Span, remarks: Remarks, width: int) -> list[Text]:
    shown = []
    for place in places:
        line, start, end = lines[place - 1], 0, 0
        if origin.line <= place <= origin.end_line:
            start = origin.column - 1 if place == origin.line else len(line) - len(line.lstrip())
            end = origin.end_column - 1 if place == origin.end_line else len(line)
        before, marked, after = map(printable, (line[:start], line[start:end], line[end:]))
        code = Text.assemble(before, (marked, _ORIGIN), after)
        notes = [Text(f"◂ {printable(words)}", style) for words, style in remarks[place]]
        margin = f"{place:>{len(str(len(lines)))}} "
        if (together := Text("  ").join([code, *notes])).cell_len + len(margin) <= width:
            code, notes = together, []
        shown.append(_hang(margin, code, width, indent=_HANGING))
        shown += [_hang(" " * (len(margin) + _HANGING), note, width, indent=2) for note in notes]
    return shown


def _hang(margin: str, text: Text, width: int, indent: int = 0) -> Text:
    """Wrapped clear of its margin, with `indent` more for the rows after the first."""
    room = max(width - len(margin), indent + 10)
    if text.cell_len <= room:
        return Text.assemble((margin, "dim"), text)
    first = text.wrap(_MEASURE, room)[0]
    rest = text[len(first) :]
    rows = rest[len(rest) - len(rest.plain.lstrip()) :].wrap(_MEASURE, room - indent)
    return Text("\n" + " " * (len(margin) + indent)).join([Text.assemble((margin, "dim"), first), *rows])


def _section(name: str, lines: list[Text]) -> Text:
    return Text("\n").join([Text(printable(name), "bold"), *lines])


def _bars(rows: dict[str, tuple[float, str]], style: str) -> list[Text]:
    width = max(map(len, rows), default=0)
    lines = []
    for name, (share, figure) in rows.items():
        filled = min(max(round(share * _BAR_WIDTH), share > 0), _BAR_WIDTH)
        bar = ("━" * filled, style), ("─" * (_BAR_WIDTH - filled), "dim")
        lines.append(Text.assemble(printable(name).ljust(width + 1), *bar, f" {figure}"))
    return lines

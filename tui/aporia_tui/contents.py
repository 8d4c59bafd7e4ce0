"""What the dashboard's text panes say. All of it is `Text`, which is never read as markup."""

from rich.text import Text

from aporia.analysis.load import ModelError
from aporia.analysis.report import Report
from aporia.analysis.settings import Settings
from aporia.findings.finding import Finding
from aporia.findings.number_text import number, percent
from aporia.render import phrases
from aporia.render.diagnostics import printable, render_diagnostic
from aporia.render.tables import aligned
from aporia.render.text import ALARM, CALM, VERDICT_STYLES
from aporia.render.traces import braille, by_array
from aporia_tui.entries import Entry
from aporia_tui.listing import NOTE_STYLES, excerpt, hang

_BAR_WIDTH = 20
_TRACE_ROWS = 6


def status(entry: Entry) -> Text:
    """In a word or two."""
    if entry.error or entry.failure:
        return Text("error" if entry.error else "failed", f"bold {ALARM}")
    if entry.job:
        return Text(f"running {entry.progress.spent * 100 // entry.progress.budget}%" if entry.progress else "waiting")
    if (report := entry.report) is None:
        return Text("archive" if entry.archived else "not run", "dim")
    if entry.objection:
        return Text("out of date", "dim")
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
        if entry.objection:
            warnings.append(f"out of date: {entry.objection}")
        if not entry.job:
            warnings.append(phrases.incomplete(report))
        told = bool(report.accepted or report.config.ranges) or (report.verdict == "inconclusive" and report.complete)
        lines = [
            (phrases.verdict(report) * told, "bold"),
            # Without its first words it fits one row of 80 columns.
            (phrases.shares(report).removeprefix("of the "), ""),
            (phrases.proofs(report), "dim"),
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
    if entry.function:
        return "Press r to import this function and run a campaign; nothing is imported until you do."
    return "Press r to run a campaign." if entry.loaded else "Reading the model."


def finding_line(index: int, finding: Finding) -> Text:
    return Text.assemble((f"{index + 1} ", "bold"), (finding.code, ALARM), " ", printable(finding.message))


def details(report: Report, index: int, width: int) -> Text:
    finding = report.findings[index]
    head = Text.assemble((f"error[{finding.code}]", f"bold {ALARM}"), (f": {printable(finding.message)}", "bold"))
    notes = phrases.notes_and_rerun(report, finding)
    listed = [hang("= ", Text(printable(note)), width) for note in notes]
    blocks = [Text("\n").join([head, *excerpt(report, finding, width), *listed])]
    for elements in by_array(finding.traces):
        name, *lines = braille(elements, width, _TRACE_ROWS, finding.failing_pass)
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
        Text.assemble(printable(rule.text), "  ", (phrases.rule_outcome(report, rule), NOTE_STYLES[rule.status]))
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


def problems(error: ModelError) -> Text:
    return Text("\n\n").join(render_diagnostic(each, error.sources) for each in error.diagnostics)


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

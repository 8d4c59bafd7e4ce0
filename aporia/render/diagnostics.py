"""Diagnostics as excerpts of their source. Text is only ever appended, so none of it is read as markup."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.text import Text

from aporia.source.diagnostics import Diagnostic, Label
from aporia.source.sources import Sources
from aporia.source.spans import Span

STYLES = {"error": "bold red", "warning": "bold yellow", "hint": "bold cyan"}
FRAME = "bold blue"
# Characters shown of one line; a longer one is cut around the place that matters.
_WIDTH = 160
_BLANKS = {"\t": "    ", "\xa0": " ", "\u2009": " ", "\u202f": " "}


def render_diagnostic(diagnostic: Diagnostic, sources: Sources) -> Text:
    """With no text, as for a file that could not be read, this is one line."""
    message = diagnostic.message if sources.text else f"{sources.path}: {diagnostic.message}"
    head = heading(diagnostic.severity, diagnostic.code, message)
    if not sources.text:
        return head
    span, labels = diagnostic.span, diagnostic.labels
    notes = [*(f"note: {note}" for note in diagnostic.notes), *(f"fix: {fix.title}" for fix in diagnostic.fixes)]
    # Labels inside the span, such as the two operands of a sum, say more than one long underline.
    inner = [label for label in labels if span.covers(label.span)]
    marked = [*(inner or [Label(span, "")]), *(label for label in labels if label not in inner)]
    return Text("\n").join([head, excerpt(sources, marked, notes, STYLES[diagnostic.severity], at=span)])


def heading(severity: str, code: str, message: str) -> Text:
    return Text.assemble((f"{severity}[{code}]", STYLES[severity]), (f": {printable(message)}", "bold"))


def excerpt(
    sources: Sources,
    labels: Sequence[Label],
    notes: Iterable[str] = (),
    style: str = STYLES["error"],
    at: Span | None = None,
) -> Text:
    """The labelled lines, then each note after `=`. The first label, and any inside `at`, is marked with `^`."""
    at = at or labels[0].span
    shown = [label for label in labels if 1 <= label.span.line <= len(sources.lines(label.span.file))]
    margin = " " * len(str(max((label.span.line for label in shown), default=0)))
    bar = Text(f"{margin} |", FRAME)
    rows: list[Text] = []
    for file in dict.fromkeys([at.file, *(label.span.file for label in shown)]):
        own = [label for label in shown if label.span.file == file]
        arrow, place = ("-->", at) if file == at.file else (":::", own[0].span)
        if rows:
            rows.append(bar)
        rows += [Text.assemble((f"{margin}{arrow} ", FRAME), printable(sources.place(place))), bar]
        primary = [label for label in own if label is labels[0] or at.covers(label.span)]
        rows += _labelled_lines(sources.lines(file), own, primary, bar, style)
    footer = [Text.assemble((f"{margin} = ", FRAME), printable(note)) for note in notes]
    return Text("\n").join([*rows, bar, *footer] if footer else rows)


def _labelled_lines(lines: list[str], labels: list[Label], primary: list[Label], bar: Text, style: str) -> list[Text]:
    numbers, rows = sorted({label.span.line for label in labels}), []
    for index, number in enumerate(numbers):
        if index and number > numbers[index - 1] + 1:
            rows.append(Text("...", FRAME))
        source = lines[number - 1]
        here = [label for label in labels if label.span.line == number]
        start = max(0, here[0].span.column - _WIDTH // 2) if len(source) > _WIDTH else 0
        lead, window = ("..." if start else ""), source[start : start + _WIDTH]
        rest = "..." if len(source) > start + _WIDTH else ""
        rows.append(Text.assemble((f"{number:>{len(bar) - 2}} | ", FRAME), (lead + printable(window) + rest).rstrip()))
        for label in sorted(here, key=lambda label: label.span):
            span = label.span
            first = max(span.column - 1 - start, 0)
            last = max(span.end_column - 1 - start, 0) if span.end_line == number else len(window.rstrip())
            mark, colour = ("^", style) if label in primary else ("-", FRAME)
            marks = mark * max(cell_len(printable(window[first:last])), 1)
            pad = " " * (1 + cell_len(lead + printable(window[:first])))
            rows.append(Text.assemble(bar, pad, (f"{marks} {printable(label.message)}".rstrip(), colour)))
    return rows


def printable(text: str) -> str:
    """Nothing in the result can move the cursor, set a colour or reorder the line."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else _BLANKS.get(each, ascii(each)[1:-1]) for each in text)

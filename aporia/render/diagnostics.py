"""Diagnostics as excerpts of their source. Text is only ever appended, so none of it is read as markup."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from rich.cells import cell_len
from rich.text import Text

from aporia.source.diagnostics import Diagnostic, Label
from aporia.source.spans import Span, split_lines

STYLES = {"error": "bold red", "warning": "bold yellow", "hint": "bold cyan"}
FRAME = "bold blue"
# Characters shown of one line; a longer one is cut around the place that matters.
_WIDTH = 160
_BLANKS = {"\t": "    ", "\xa0": " ", "\u2009": " ", "\u202f": " "}


def render_diagnostic(diagnostic: Diagnostic, text: str, path: str) -> Text:
    """With no `text`, as for a file that could not be read, this is one line."""
    head = heading(
        diagnostic.severity, diagnostic.code, diagnostic.message if text else f"{path}: {diagnostic.message}"
    )
    if not text:
        return head
    span, labels = diagnostic.span, diagnostic.labels
    notes = [*(f"note: {note}" for note in diagnostic.notes), *(f"fix: {fix.title}" for fix in diagnostic.fixes)]
    # Labels inside the span, such as the two operands of a sum, say more than one long underline.
    inner = [label for label in labels if span.covers(label.span)]
    marked = [*(inner or [Label(span, "")]), *(label for label in labels if label not in inner)]
    return Text("\n").join([head, excerpt(text, path, marked, notes, STYLES[diagnostic.severity], at=span)])


def heading(severity: str, code: str, message: str) -> Text:
    return Text.assemble((f"{severity}[{code}]", STYLES[severity]), (f": {printable(message)}", "bold"))


def excerpt(
    text: str,
    path: str,
    labels: Sequence[Label],
    notes: Iterable[str] = (),
    style: str = STYLES["error"],
    at: Span | None = None,
) -> Text:
    """The labelled lines, then each note after `=`. The first label, and any inside `at`, is marked with `^`."""
    sources = _lines(text)
    at = at or labels[0].span
    shown = [label for label in labels if 1 <= label.span.line <= len(sources)]
    numbers = sorted({label.span.line for label in shown})
    margin = " " * len(str(max(numbers, default=0)))
    rows = [Text.assemble((f"{margin}--> ", FRAME), f"{printable(path)}:{at.line}:{at.column}")]
    bar = Text(f"{margin} |", FRAME)
    rows.append(bar)
    for index, number in enumerate(numbers):
        if index and number > numbers[index - 1] + 1:
            rows.append(Text("...", FRAME))
        source = sources[number - 1]
        here = [label for label in shown if label.span.line == number]
        start = max(0, here[0].span.column - _WIDTH // 2) if len(source) > _WIDTH else 0
        lead, window = "..." * bool(start), source[start : start + _WIDTH]
        rest = "..." * (len(source) > start + _WIDTH)
        rows.append(Text.assemble((f"{number:>{len(margin)}} | ", FRAME), (lead + printable(window) + rest).rstrip()))
        for label in sorted(here, key=lambda label: label.span):
            span = label.span
            first = max(span.column - 1 - start, 0)
            last = max(span.end_column - 1 - start, 0) if span.end_line == number else len(window.rstrip())
            primary = label is labels[0] or at.covers(span)
            marks = ("^" if primary else "-") * max(cell_len(printable(window[first:last])), 1)
            pad = " " * (1 + cell_len(lead + printable(window[:first])))
            rows.append(
                Text.assemble(bar, pad, (f"{marks} {printable(label.message)}".rstrip(), style if primary else FRAME))
            )
    footer = [Text.assemble((f"{margin} = ", FRAME), printable(note)) for note in notes]
    return Text("\n").join([*rows, bar, *footer] if footer else rows)


def printable(text: str) -> str:
    """Nothing in the result can move the cursor, set a colour or reorder the line."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else _BLANKS.get(each, ascii(each)[1:-1]) for each in text)


@lru_cache(maxsize=1)
def _lines(text: str) -> list[str]:
    return split_lines(text.removeprefix("\ufeff"))

from aporia.ide.snapshot import Snapshot
from aporia.source.spans import Span, split_lines

INPUTS = "  input v : m/s in [0, 10]\n  input t : s in [1, 2]\n"


def model(body):
    return f"model m {{\n{INPUTS}  {body}\n}}\n"


def cursor(marked):
    """The snapshot of a text, and the place of its ‸."""
    lines = split_lines(marked[: marked.index("‸")])
    return Snapshot(marked.replace("‸", "")), Span(len(lines), len(lines[-1]) + 1, len(lines), len(lines[-1]) + 1)


def selection(marked):
    """A text without its « and », and the span between them, if any."""
    if "«" not in marked:
        return marked, None
    start, end = split_lines(marked[: marked.index("«")]), split_lines(marked[: marked.index("»")].replace("«", ""))
    return marked.replace("«", "").replace("»", ""), Span(len(start), len(start[-1]) + 1, len(end), len(end[-1]) + 1)


def under(snapshot, span):
    return snapshot.lines[span.line - 1][span.column - 1 : span.end_column - 1]

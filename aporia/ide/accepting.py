"""The edit that accepts a known finding."""

from aporia.frontends.outline import Outline
from aporia.ide.snapshot import Snapshot
from aporia.source.diagnostics import Diagnostic, Fix
from aporia.source.edits import Edit
from aporia.source.spans import Span


def accept(snapshot: Snapshot, finding: Diagnostic) -> Fix:
    line = finding.span.line
    is_in_comment = bool(snapshot.document.lines[line - 1].after.open_comments)
    return _allowing(finding, line, snapshot.lines[line - 1], "" if is_in_comment else "  #")


def accept_in_function(source: Outline, finding: Diagnostic) -> Fix | None:
    """None if each of its lines ends in a backslash, which no comment may follow."""
    for line in range(finding.span.line, finding.span.end_line + 1):
        if not source.lines[line - 1].endswith("\\"):
            return _allowing(finding, line, source.lines[line - 1], f"  {source.opener}")
    return None


def _allowing(finding: Diagnostic, line: int, text: str, opener: str) -> Fix:
    column, comment = len(text.rstrip()) + 1, f"{opener} aporia: allow {finding.code}"
    return Fix(f"accept this finding: {finding.code}", (Edit(Span(line, column, line, column), comment),))

"""The edit that accepts a known finding."""

from aporia.ide.snapshot import Snapshot
from aporia.source.diagnostics import Diagnostic, Fix
from aporia.source.edits import Edit
from aporia.source.spans import Span


def accept(snapshot: Snapshot, finding: Diagnostic) -> Fix:
    line = finding.span.line
    text, scanned = snapshot.lines[line - 1], snapshot.document.lines[line - 1]
    column, comment = len(text.rstrip()) + 1, f"  # aporia: allow {finding.code}"
    if scanned.after.open_comments:
        comment = f" aporia: allow {finding.code}"
    return Fix(f"accept this finding: {finding.code}", (Edit(Span(line, column, line, column), comment),))

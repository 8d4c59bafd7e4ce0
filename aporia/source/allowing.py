"""Comments that accept a known finding. They read alike in every language."""

import re
from collections.abc import Iterable

from aporia.source.spans import Span

_ALLOW = re.compile(r"aporia:\s*allow\s+([a-z-]+(?:\s*,\s*[a-z-]+)*)")

Allowed = frozenset[tuple[str, int, str]]  # the file, line and code of each `# aporia: allow CODE`


def allowed_by(comments: Iterable[tuple[int, str]], file: str = "") -> Allowed:
    return frozenset(
        (file, line, code.strip())
        for line, comment in comments
        for codes in _ALLOW.findall(comment)
        for code in codes.split(",")
    )


def without_allowing(line: str) -> str:
    """A line that ends in a comment, less any `aporia: allow` and the sign that opens it."""
    return re.sub(rf"(?:#|//)\s*{_ALLOW.pattern}", "", line)


def is_allowed(code: str, spans: Iterable[Span], allowed: Allowed) -> bool:
    """Whether a comment on any line of a finding's places accepts it."""
    return any((span.file, line, code) in allowed for span in spans for line in range(span.line, span.end_line + 1))

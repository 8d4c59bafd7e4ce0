"""Comments that accept a known finding. They read alike in every language."""

import re
from collections.abc import Collection, Iterable

from aporia.source.spans import Span, split_lines

_ALLOW = re.compile(r"aporia:\s*allow\s+([a-z-]+(?:\s*,\s*[a-z-]+)*)")

# The mistakes in a text of functions that a comment can accept.
UNIT_CODES = ("unit-mismatch", "unit-not-pure", "unit-ambiguous", "offset-temperature")

Allowed = frozenset[tuple[str, int, str]]  # the file, line and code of each `# aporia: allow CODE`


def allowed_by(comments: Iterable[tuple[int, str]], file: str = "") -> Allowed:
    return frozenset(
        (file, line, code.strip())
        for line, comment in comments
        for codes in _ALLOW.findall(comment)
        for code in codes.split(",")
    )


def without_allowing(line: str) -> str:
    """A line that ends in a comment, less any `aporia: allow` of findings and the sign that opens it.

    One of `not-lifted` stays, as it accepts no finding but decides whether a run is conclusive.
    """
    return re.sub(rf"(?:#|//)\s*{_ALLOW.pattern}", lambda found: found[0] if "not-lifted" in found[1] else "", line)


def lines_allowing(codes: Collection[str], text: str) -> set[str]:
    """Those that accept any of these codes, without their blanks."""
    lines = (line for line in split_lines(text) if any(code in codes for _, _, code in allowed_by([(0, line)])))
    return {"".join(line.split()) for line in lines}


def is_allowed(code: str, spans: Iterable[Span], allowed: Allowed) -> bool:
    """Whether a comment on any line of a finding's places accepts it."""
    return any((span.file, line, code) in allowed for span in spans for line in range(span.line, span.end_line + 1))

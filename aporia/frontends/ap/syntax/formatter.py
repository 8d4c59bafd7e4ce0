"""One layout for every model. Only spaces and blank lines change: each token and comment stays on its line."""

from collections import defaultdict
from typing import NamedTuple

from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.parser import Document, parse
from aporia.frontends.ap.syntax.tokens import OPERAND_ENDS, Token
from aporia.source.spans import LINE_BREAK, split_lines

INDENT = "  "


class _Word(NamedTuple):
    token: Token
    gap: str  # before it, unless it starts its line
    level: int  # its indentation if it does


def format_source(text: str) -> str:
    """Keeps the byte-order mark and the kind of line ending. A text with a syntax error comes back unchanged."""
    document = parse(text)
    if document.diagnostics:
        return text
    sources = split_lines(text.removeprefix("\ufeff"))
    words, levels = _words(document)
    lines: list[str] = []
    in_comment = False
    after_open = True
    for number, (source, line) in enumerate(zip(sources, document.lines, strict=True), 1):
        row = words[number] + [_Word(comment, "  ", levels[number]) for comment in line.comments]
        row.sort(key=lambda word: word.token.span.column)
        if in_comment:
            lines.append(source)
        elif row:
            if row[0].token.kind == "CLOSE" and lines and not lines[-1]:
                lines.pop()
            lines.append(INDENT * row[0].level + _row(row, source, bool(line.after.open_comments)))
            after_open = bool(words[number]) and words[number][-1].token.kind == "OPEN"
        elif not after_open and lines[-1]:
            lines.append("")
        in_comment = bool(line.after.open_comments)
    ending = match[0] if (match := LINE_BREAK.search(text)) else "\n"
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    return mark + ending.join(lines).rstrip("\r\n") + ending


def _row(row: list[_Word], source: str, ends_in_comment: bool) -> str:
    parts = []
    for index, (token, gap, _) in enumerate(row):
        if token.text.startswith("/*") or (index and row[index - 1].token.kind == "COMMENT"):
            gap = gap if gap.startswith(";") else " "
        parts += [gap if index else "", source[token.span.column - 1 : token.span.end_column - 1]]
    return "".join(parts) if ends_in_comment else "".join(parts).rstrip()


def _words(document: Document) -> tuple[dict[int, list[_Word]], dict[int, int]]:
    """The words of each line, and the indentation of a comment that starts a line."""
    words: dict[int, list[_Word]] = defaultdict(list)
    levels: dict[int, int] = defaultdict(int)
    level = last_line = 0
    previous = None
    for placed in document.statements:
        levels.update(dict.fromkeys(range(last_line + 1, placed.line + 1), level))
        first = placed.tokens[0]
        level -= first.kind == "CLOSE"
        separated = previous not in ("OPEN", "CLOSE") and first.kind != "CLOSE" and placed.line == last_line
        words[placed.line].append(_Word(first, "; " if separated else " ", level))
        for token, gap in zip(placed.tokens[1:], _gaps(placed), strict=True):
            hangs = token.kind not in ("OPEN", ")", "]", "}")
            words[placed.line + token.span.line].append(_Word(token, gap, level + hangs))
        previous, last_line = placed.tokens[-1].kind, placed.line + placed.tokens[-1].span.line
        levels.update(dict.fromkeys(range(placed.line + 1, last_line + 1), level + 1))
        level += previous == "OPEN"
    return words, levels


def _gaps(placed: tree.Placed) -> list[str]:
    statement, tokens = placed.statement, placed.tokens
    nodes = [node for root in tree.roots(statement) for node in tree.walk(root)]
    unit_ends = {node.span.start: node.span.end for node in nodes if isinstance(node, tree.UnitText)}
    # Only the shapes tell `x [m]` from `u[i]`, so there the author's spacing stays.
    indexed = {
        node.operand.span.end
        for node in nodes
        if isinstance(node, tree.Index) or (isinstance(node, tree.WithUnit) and not node.spaced)
    }
    indexed |= {node.name.span.end for node in nodes if isinstance(node, tree.Target | tree.Input | tree.Output)}
    gaps = []
    unit_end = (0, 0)
    for index in range(1, len(tokens)):
        before, token = tokens[index - 1], tokens[index]
        unit_end = unit_ends.get(before.span.start, unit_end)
        is_sign = before.kind in ("+", "-") and tokens[index - 2].kind not in OPERAND_ENDS
        tight = (
            token.span.start < unit_end
            or is_sign
            or before.kind in ("(", "[", "{", "^", "..")
            or token.kind in (")", "]", "}", ",", "^", "..")
            or (token.kind == "[" and before.span.end in indexed)
            or (token.kind == "(" and before.kind == "NAME")
            or _in_tight_fraction(tokens, index if token.kind == "/" else index - 1)
        )
        gaps.append("" if tight else " ")
    return gaps


def _in_tight_fraction(tokens: tuple[Token, ...], index: int) -> bool:
    """`2/3` is one number to its author, who wrote it without spaces."""
    if tokens[index].kind != "/":
        return False
    top, slash, bottom = tokens[index - 1 : index + 2]
    return top.kind == bottom.kind == "NUMBER" and (top.span.end, slash.span.end) == (
        slash.span.start,
        bottom.span.start,
    )

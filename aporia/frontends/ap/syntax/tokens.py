"""One line of text as tokens. Spans here are on line 0; whoever knows the line shifts them."""

import re
import sys
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from aporia.records import record
from aporia.source.diagnostics import Diagnostic, error, replacement
from aporia.source.spans import Span, shifted

RESERVED = frozenset(
    {"model", "input", "state", "output", "let", "advance", "loop", "watch", "require", "check"}
    | {"in", "wrt", "and", "or", "not", "true", "false", "if", "then", "else"}
)
# Keywords only at the start of a statement, and only after an operand.
LEADING_WORDS = frozenset({"fn", "assume", "precision", "use", "unit", "return"})
TRAILING_WORDS = frozenset({"until", "within", "to", "log", "for", "as"})
STATEMENT_WORDS = LEADING_WORDS | (RESERVED - {"in", "wrt", "and", "or", "not", "true", "false", "if", "then", "else"})
BINARY_OPERATORS = frozenset({*"+-*/%^@<>~", "<=", ">=", "==", "!=", "and", "or"})
OPERAND_ENDS = frozenset({"NAME", "NUMBER", ")", "]", "true", "false"})


@record(slots=True)
class Token:
    kind: str  # NAME, NUMBER, STRING, COMMENT, OPEN or CLOSE (a block's braces), UNKNOWN, or else the word or sign
    text: str
    span: Span

    def shifted(self, lines: int) -> "Token":
        return Token(self.kind, self.text, shifted(self.span, lines))


class Scan(NamedTuple):
    tokens: list[Token]
    comments: list[Token]  # a comment over several lines has a token on each
    problems: list[Diagnostic]
    open_comments: int


_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_FOREIGN = r"\*\*|&&|\|\||<>|~=|=<|=>|:=|!(?!=)|\.[*/^]|\.{3,}|[°º][CF]?"
# The commonest come first. A name that holds a dot or is not ASCII is found by its first LETTER, as no pattern says
# where it ends.
_TOKEN = re.compile(
    rf"""\s*+(?:
      (?P<NAME>[A-Za-z_][A-Za-z0-9_]*+(?!\.|[^\x00-\x7f]))
    | (?P<SIGN>[-+%^@()\[\]{{}},;]|(?!//|/\*|{_FOREIGN})(?:[<>=!]=|\.\.|[*/<>~=:]))
    | (?P<NUMBER>(?:{_DIGITS}(?:\.(?!\.)(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+−]?{_DIGITS})?)
    | (?P<COMMENT>(?:\#|//).*)
    | (?P<BLOCK>/\*)
    | (?P<STRING>"(?:[^"\\]|\\.)*+"?)
    | (?P<QUOTED>[“”„][^“”"]*+[“”"]|[‘’'][^‘’']*+[‘’'])
    | (?P<RAISED>[⁻⁺]?[⁰¹²³⁴-⁹]+)
    | (?P<FOREIGN>{_FOREIGN})
    | (?P<LETTER>[^\W\d])
    | (?P<OTHER>\S)
    )""",
    re.VERBOSE,
)
_ASCII_WORD = re.compile(r"[A-Za-z0-9_]*")
_COMMENT_MARK = re.compile(r"/\*|\*/")
_ESCAPES = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}
_SPELLINGS = {
    **{"**": "^", "&&": "and", "||": "or", "&": "and", "|": "or", "!": "not", "<>": "!=", "~=": "!="},
    **{"=<": "<=", "=>": ">=", ":=": "=", "≤": "<=", "≥": ">=", "≠": "!=", "≈": "~", "÷": "/", "∕": "/", "⁄": "/"},
    **{"°C": "degC", "°F": "degF", "ºC": "degC", "ºF": "degF", "℃": "degC", "℉": "degF", "°": "deg", "º": "deg"},
    **{"∞": "inf", "‰": "permille", ".*": "*", "./": "/", ".^": "^"},
    **dict.fromkeys("−–—‐‑", "-"),
    **dict.fromkeys("×·⋅∗∙", "*"),
}
# Signs with no one spelling to put in their place.
_ADVICE = {
    ".": "functions have no prefix, so `np.sqrt` is `sqrt`; units are multiplied with `*`",
    "..": "a run of whole numbers is written `0..n`",
    "?": "a choice is written `if x > 0 then a else b`",
    "√": "write `sqrt(x)`",
    "|": "a magnitude is written `abs(x)`, and either of two conditions `a or b`",
    "!": "a factorial is written `factorial(n)`",
    "±": "a tolerance is written `a ~ b within 0.01`, or `a in [lo, hi]`",
    **dict.fromkeys("'′", "a name holds letters, digits and `_`, as in `y_prime`"),
}


def scan(line: str, open_comments: int = 0) -> Scan:
    """A habit from elsewhere is reported and read as what was meant, so that the rest of the line is checked."""
    tokens: list[Token] = []
    comments: list[Token] = []
    problems: list[Diagnostic] = []
    position = 0
    if open_comments:
        position, open_comments = _comment_end(line, 0, open_comments)
        comments.append(Token("COMMENT", line[:position], _columns(0, position)))
    while match := _TOKEN.match(line, position):
        kind = match.lastgroup or ""
        start, position = match.span(kind)
        if kind == "SIGN":
            tokens.append(_sign(line[start:position], start))
            continue
        if kind == "BLOCK":
            position, open_comments = _comment_end(line, position, 1)
        elif kind == "LETTER":
            kind, position = ("NAME", _name_end(line, start)) if line[start].isidentifier() else ("OTHER", position)
        text, span = line[start:position], _columns(start, position)
        if kind == "NAME":
            name = sys.intern(text if text.isascii() else unicodedata.normalize("NFC", text))  # quicker to look up
            tokens.append(Token(name if text in RESERVED else kind, name, span))
        elif kind == "NUMBER":
            tokens.append(Token(kind, text.replace("−", "-"), span))
            if "−" in text:
                problems.append(_respell("−", tokens[-1].text, span))
        elif kind in ("COMMENT", "BLOCK"):
            comments.append(Token("COMMENT", text, span))
        elif kind == "STRING":
            tokens.append(Token(kind, text, span))
            problems += _string_problems(text, span)
        else:
            meant, problem = _foreign(kind, text, span, line)
            tokens += meant
            is_repeat = not problem.fixes and any(problem.message == other.message for other in problems)
            if len(problems) < 20 and not is_repeat:  # a line of noise needs no more
                problems.append(problem)
    return Scan(tokens, comments, problems, open_comments)


def string_value(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text[1:-1])


def written(tokens: Iterable[Token]) -> str:
    """The tokens on one line, with one space wherever the author left a gap."""
    parts: list[str] = []
    previous = None
    for token in tokens:
        if previous and previous.span.end != token.span.start:
            parts.append(" ")
        parts.append(token.text)
        previous = token
    return "".join(parts)


@lru_cache(4096)
def _columns(start: int, end: int) -> Span:
    """As every line is line 0, a few thousand spans serve all the tokens of a text."""
    return Span(0, start + 1, 0, end + 1)


@lru_cache(4096)
def _sign(text: str, start: int) -> Token:
    """Half of all tokens are signs, and there are only so many of those in so many columns."""
    return Token(text, text, _columns(start, start + len(text)))


def _name_end(line: str, position: int) -> int:
    while True:
        match = _ASCII_WORD.match(line, position)
        position = match.end() if match else position
        following = line[position : position + 1]
        if following == "." and line[position + 1 : position + 2].isidentifier():  # an attribute: `self.rate`
            position += 1
            continue
        if following.isascii() or following in "·º" or not f"a{following}".isidentifier():
            return position
        position += 1


def _comment_end(line: str, position: int, depth: int) -> tuple[int, int]:
    for mark in _COMMENT_MARK.finditer(line, position):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end(), 0
    return len(line), depth


def _string_problems(text: str, span: Span) -> list[Diagnostic]:
    if not re.fullmatch(r'"(?:[^"\\]|\\.)*+"', text):
        closed = text.rstrip("”“") + '"'
        return [error("syntax", 'this string has no closing `"` on its line', span, replacement(span, closed))]
    for escape in re.finditer(r"\\(.)", text):
        if escape[1] not in _ESCAPES:
            place = Span(0, span.column + escape.start(), 0, span.column + escape.end())
            message = f"`{escape[0]}` is not an escape; a backslash is written `\\\\`"
            return [error("syntax", message, place, replacement(place, "\\" + escape[0]))]
    return []


def _foreign(kind: str, text: str, span: Span, line: str) -> tuple[list[Token], Diagnostic]:
    plain = unicodedata.normalize("NFKC", text).replace("−", "-")
    if kind == "QUOTED":
        meant = '"' + text[1:-1].replace("\\", "\\\\").replace('"', '\\"') + '"'
        message = f'{_named(text[0])} does not start a string; write `"`'
        return [Token("STRING", meant, span)], error("spelling", message, span, replacement(span, meant))
    if kind == "RAISED":
        meant = "^" + plain.lstrip("+")
    elif text in _SPELLINGS and not _is_mathematical(text, span, line):
        meant = _SPELLINGS[text]
    elif unicodedata.category(text[0]) == "Cf":
        return [], error("spelling", f"{_named(text)} is invisible and means nothing here", span, replacement(span, ""))
    elif plain != text and re.fullmatch(r"[-+*/=<>(),:\[\]]|[0-9]", plain):
        problem = _respell(text, plain, span)
        return [Token("UNKNOWN" if plain.isdigit() else plain, plain, span)], problem
    else:
        problem = error("syntax", f"{_named(text)} means nothing here", span, note=_ADVICE.get(text[:2], ""))
        return [Token("UNKNOWN", text, span)], problem
    tokens = [Token(token.kind, token.text, span) for token in scan(meant).tokens]
    if meant.isalpha():  # `a&&b` must not become one name
        before, after = line[span.column - 2 : span.column - 1], line[span.end_column - 1 : span.end_column]
        if before.isalnum() or before == ")":
            meant = f" {meant}"
        if after.isalnum() or after == "(":
            meant = f"{meant} "
    return tokens, _respell(text, meant, span)


def _is_mathematical(text: str, span: Span, line: str) -> bool:
    """`|x|` and `n!`, as opposed to C's `a | b` and `!done`."""
    before, after = line[span.column - 2 : span.column - 1], line[span.end_column - 1 : span.end_column]
    if text == "|":
        return (before.isalnum() or before == ")") != (after.isalnum() or after in ("(", "-"))
    return text == "!" and (before.isalnum() or before == ")")


def _respell(text: str, meant: str, span: Span) -> Diagnostic:
    return error("spelling", f"{_named(text)} is written `{meant.strip()}`", span, replacement(span, meant))


def _named(text: str) -> str:
    if text.isascii() and text.isprintable():
        return f"`{text}`"
    name = f"U+{ord(text[0]):04X} {unicodedata.name(text[0], 'control character').lower()}"
    return f"`{text}` ({name})" if text.isprintable() else name

"""What may be typed at the cursor."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from aporia.findings.number_text import number
from aporia.frontends.ap.semantics.builtins import CONSTANTS, FUNCTIONS, RELATIONS
from aporia.frontends.ap.semantics.symbols import Symbol
from aporia.frontends.ap.semantics.unit_names import COMMON_UNITS
from aporia.frontends.ap.semantics.units import describe_unit
from aporia.frontends.ap.syntax.tokens import OPERAND_ENDS, Token
from aporia.ide.cursor import in_comment_or_string, tokens_before
from aporia.ide.navigation import declaration
from aporia.ide.snapshot import Snapshot, extent
from aporia.ide.vocabulary import KEYWORDS, OUTSIDE_LOOPS, STATEMENTS
from aporia.ir.formats import FORMATS
from aporia.source.spans import Span

Kind = Literal["keyword", "variable", "constant", "function", "relation", "unit"]

_UNIT_PARTS = frozenset({"NAME", "NUMBER", "*", "/", "^", "(", ")"})
_NAMING = frozenset({"model", "input", "output", "let", "state", "fn"})
_AFTER_OPERAND = {"require": ("in", "within"), "assume": ("in",), "loop": ("until",)}


@dataclass(frozen=True)
class Completion:
    label: str
    kind: Kind
    detail: str = ""
    help: str = ""
    snippet: str = ""


def complete(snapshot: Snapshot, place: Span) -> list[Completion]:
    """The likeliest first. The editor narrows them down by the word that is being typed."""
    tokens = tokens_before(snapshot, place)
    if in_comment_or_string(snapshot, place, tokens):
        return []
    if tokens and tokens[-1].span.covers(place):
        if tokens[-1].kind == "NUMBER":
            return []
        if tokens[-1].text.isidentifier():
            tokens.pop()
    kinds = [token.kind for token in tokens]
    if not kinds:
        return _statements(snapshot, place)
    first, last = kinds[0], kinds[-1]
    symbols = [symbol for symbol in snapshot.compilation.symbols.definitions if symbol.visible.covers(place)]
    if last in _NAMING or first == "model" or (first == "fn" and "=" not in kinds):
        return []
    if last == "precision":
        return [Completion(name, "keyword") for name in FORMATS]
    if last == "advance":
        return _names(symbols, "state")
    if first == "check" and ("," not in kinds or kinds.count("(") - kinds.count(")") > 1):
        return _in_relation(tokens, symbols)
    if last in OPERAND_ENDS or last in ("log", "}", "STRING"):
        return _keywords(_following(kinds))
    if _in_unit(kinds):
        return [Completion(name, "unit", describe_unit(name) or "") for name in COMMON_UNITS]
    # An input's bounds are constants.
    return _values([] if first == "input" else symbols)


def _statements(snapshot: Snapshot, place: Span) -> list[Completion]:
    header = snapshot.header
    if header is None or place.start < header.end:
        return _keywords(["model"])
    ends = (placed.tokens[-1].kind for placed in snapshot.document.statements if extent(placed).end <= place.start)
    depth = sum((end == "OPEN") - (end == "CLOSE") for end in ends)
    barred = {"model"} | (OUTSIDE_LOOPS if depth > 1 else {"advance"})
    return _keywords(word for word in STATEMENTS if depth > 0 and word not in barred)


def _in_relation(tokens: list[Token], symbols: list[Symbol]) -> list[Completion]:
    if len(tokens) == 1:
        return [
            Completion(name, "relation", form.usage, form.help, _relation_snippet(form.usage, form.defaults))
            for name, form in RELATIONS.items()
        ]
    has_axis = any(token.kind == "wrt" for token in tokens)
    if tokens[-1].kind in OPERAND_ENDS:
        form = {str(name): form for name, form in RELATIONS.items()}.get(tokens[1].text)
        return _keywords(["wrt"] if form and form.inputs and not has_axis and len(tokens) > 2 else [])
    if has_axis:
        return _names(symbols, "input")
    return _names(symbols, "trace") if tokens[1].text == "conserved" else _names(symbols, "let", "state", "output")


def _relation_snippet(usage: str, defaults: tuple[float | None, ...]) -> str:
    name, _, arguments = usage.removesuffix(")").partition("(")
    numbers = iter(range(1, 10))
    required = arguments.rsplit(", ", len(defaults))[0]
    return name + "(" + re.sub(r"\b(?!wrt\b)\w+", lambda word: f"${{{next(numbers)}:{word[0]}}}", required) + ")"


def _following(kinds: list[str]) -> list[str]:
    """The words that can come after an operand."""
    if kinds[0] == "input":
        return ["in"] if "in" not in kinds else ["log"] if kinds[-1] == "]" else []
    if kinds[0] in ("output", "check") or (kinds[0] in ("let", "state", "advance") and "=" not in kinds):
        return []
    branches = [word for word, opener in (("then", "if"), ("else", "then")) if kinds.count(opener) > kinds.count(word)]
    return [*branches, "to", "and", "or", *(word for word in _AFTER_OPERAND.get(kinds[0], ()) if word not in kinds)]


def _in_unit(kinds: list[str]) -> bool:
    start = len(kinds) - 1
    while start > 0 and (kinds[start] in _UNIT_PARTS or (kinds[start] == "-" and kinds[start - 1] in ("^", "("))):
        start -= 1
    # In `(d to m) * `, the bracket has ended the unit.
    if min(accumulate((kind == "(") - (kind == ")") for kind in kinds[start:])) < 0:
        return False
    return kinds[start] in (":", "to") or (kinds[start] == "[" and kinds[start - 1] in OPERAND_ENDS)


def _values(symbols: list[Symbol]) -> list[Completion]:
    own_functions = [
        Completion(symbol.name, "function", declaration(symbol), "", _call_snippet(symbol.name, symbol.parameters))
        for symbol in symbols
        if symbol.kind == "fn"
    ]
    functions = [
        Completion(name, "function", f"{name}({', '.join(parameters)})", help, _call_snippet(name, parameters))
        for name, (parameters, help) in FUNCTIONS.items()
    ]
    names = _names(symbols, "parameter", "input", "output", "let", "state")
    hidden = {completion.label for completion in names}
    constants = [Completion(name, "constant", number(value)) for name, value in CONSTANTS.items() if name not in hidden]
    return [*names, *own_functions, *functions, *constants, *_keywords(["if", "not", "true", "false"])]


def _call_snippet(name: str, parameters: tuple[str, ...]) -> str:
    return f"{name}({', '.join(f'${{{index}:{each}}}' for index, each in enumerate(parameters, 1))})"


def _names(symbols: list[Symbol], *kinds: str) -> list[Completion]:
    return [
        Completion(symbol.name, "variable", declaration(symbol), symbol.note)
        for symbol in symbols
        if symbol.kind in kinds
    ]


def _keywords(words: Iterable[str]) -> list[Completion]:
    return [Completion(word, "keyword", *KEYWORDS[word]) for word in words]

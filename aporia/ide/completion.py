"""What may be typed at the cursor, and the signature of the call that it is in."""

import re
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Literal

from aporia.findings.number_text import number
from aporia.frontends.ap.semantics.builtins import CONSTANTS, FUNCTIONS, RELATIONS
from aporia.frontends.ap.semantics.symbols import Symbol
from aporia.frontends.ap.semantics.unit_names import COMMON_UNITS
from aporia.frontends.ap.semantics.units import describe_unit
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.tokens import OPERAND_ENDS, Token, string_value
from aporia.ide.cursor import in_comment_or_string, tokens_before
from aporia.ide.navigation import declaration
from aporia.ide.snapshot import Snapshot, extent
from aporia.ide.vocabulary import IN_FUNCTIONS, IN_LIBRARIES, KEYWORDS, OUTSIDE_LOOPS, STATEMENTS
from aporia.ir.formats import FORMATS
from aporia.records import record
from aporia.source.files import read_other
from aporia.source.sources import ModelError
from aporia.source.spans import Span

Kind = Literal["keyword", "variable", "constant", "function", "relation", "unit"]

_UNIT_PARTS = frozenset({"NAME", "NUMBER", "*", "/", "^", "(", ")"})
_NAMING = frozenset({"model", "input", "output", "let", "state", "fn", "unit", "for", "as"})
_AFTER_OPERAND = {"require": ("in", "within"), "assume": ("in",), "loop": ("as", "until")}


@record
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
    table = snapshot.compilation.symbols
    if first == "use":
        return _in_library(snapshot, tokens)
    visible = (symbol for symbol in (*table.definitions, *table.imported) if symbol.visible.covers(place))
    symbols = [*visible, *_counters(tokens, place)]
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
    if _in_unit(tokens, symbols):
        own = [Completion(each.name, "unit", declaration(each), each.note) for each in symbols if each.kind == "unit"]
        return [*own, *(Completion(name, "unit", describe_unit(name) or "") for name in COMMON_UNITS)]
    # An input's bounds are constants.
    found = _values([each for each in symbols if first != "input" or each.constant is not None])
    return list({(each.label, each.kind): each for each in reversed(found)}.values())[::-1]  # some hide others


def _statements(snapshot: Snapshot, place: Span) -> list[Completion]:
    header = snapshot.header
    before = [placed for placed in snapshot.document.statements if extent(placed).end <= place.start]
    open_blocks = [each for each in before if each.body is not None and not (each.end and each.end.end <= place.start)]
    if any(isinstance(placed.statement, tree.BlockFunction) for placed in open_blocks):
        return _keywords(IN_FUNCTIONS)
    if header is None or place.start < header.end:
        return _keywords(["model", *(["use", "unit"] if header else IN_LIBRARIES)])
    depth = sum((placed.tokens[-1].kind == "OPEN") - (placed.tokens[-1].kind == "CLOSE") for placed in before)
    barred = {"model", "return"} | (OUTSIDE_LOOPS if depth > 1 else {"advance"})
    return _keywords(word for word in STATEMENTS if depth > 0 and word not in barred)


def _in_library(snapshot: Snapshot, tokens: list[Token]) -> list[Completion]:
    """The names that a `use` can list."""
    if len(tokens) < 3 or tokens[-1].kind not in ("(", ","):
        return []
    file = string_value(tokens[1].text)
    try:
        text = read_other(snapshot.sources, file, snapshot.read)
        library = Snapshot(text, snapshot.sources.path_of(file), snapshot.read)
    except ModelError:
        return []
    kinds: dict[str, Kind] = {"fn": "function", "unit": "unit"}
    symbols = (each for each in library.compilation.symbols.definitions if not each.local)
    return [Completion(each.name, kinds.get(each.kind, "constant"), declaration(each)) for each in symbols]


def _counters(tokens: list[Token], place: Span) -> list[Symbol]:
    """Those of a comprehension that does not parse yet."""
    names = (name for word, name in pairwise(tokens) if word.kind == "for")
    return [Symbol(name.text, "counter", name.span, place, place, local=True) for name in names]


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
    last_for = len(kinds) - 1 - kinds[::-1].index("for") if "for" in kinds else 0
    if last_for and "in" not in kinds[last_for:]:
        return ["in"]
    if kinds.count("[") + kinds.count("(") > kinds.count("]") + kinds.count(")"):
        branches.append("for")
    return [*branches, "to", "and", "or", *(word for word in _AFTER_OPERAND.get(kinds[0], ()) if word not in kinds)]


def _in_unit(tokens: list[Token], symbols: list[Symbol]) -> bool:
    kinds = [token.kind for token in tokens]
    start = len(kinds) - 1
    while start > 0 and (kinds[start] in _UNIT_PARTS or (kinds[start] == "-" and kinds[start - 1] in ("^", "("))):
        start -= 1
    # In `(d to m) * `, the bracket has ended the unit.
    if min(accumulate((kind == "(") - (kind == ")") for kind in kinds[start:])) < 0:
        return False
    if kinds[start] != "[" or kinds[start - 1] not in OPERAND_ENDS:
        return kinds[start] in (":", "to")
    operand, bracket = tokens[start - 1 : start + 1]
    is_single = any(each.name == operand.text and each.type == "number" and not each.shape for each in symbols)
    return operand.kind == "NUMBER" or is_single or operand.span.end != bracket.span.start


def _values(symbols: list[Symbol]) -> list[Completion]:
    own_functions = [
        Completion(
            symbol.name, "function", declaration(symbol), symbol.note, _call_snippet(symbol.name, symbol.parameters)
        )
        for symbol in symbols
        if symbol.kind == "fn"
    ]
    functions = [
        Completion(name, "function", f"{name}({', '.join(parameters)})", help, _call_snippet(name, parameters))
        for name, (parameters, help) in FUNCTIONS.items()
    ]
    names = _names(symbols, "counter", "parameter", "input", "output", "let", "state")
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


@record
class Signature:
    label: str
    parameters: list[tuple[int, int]]  # where each stands in the label
    active: int
    help: str


def signature(snapshot: Snapshot, place: Span) -> Signature | None:
    tokens = tokens_before(snapshot, place)
    depth = passed = 0
    for index in range(len(tokens) - 1, 0, -1):
        kind, before = tokens[index].kind, tokens[index - 1]
        depth += (kind in (")", "]")) - (kind in ("(", "["))
        passed += depth == 0 and kind in (",", "wrt")
        if depth < 0 and kind == "(" and before.kind == "NAME":
            heads = tokens[0].kind if index == 2 else ""
            if heads != "fn" and (found := _usage(snapshot, before.text, heads == "check")):
                label, help = found
                words = re.compile(r"\b(?!wrt\b)\w+").finditer(label, len(before.text))
                return Signature(label, [word.span() for word in words], passed, help)
        if depth < 0:
            # Commas in other brackets count only in `symmetric(y wrt (a, b))`.
            depth, passed = 0, passed if before.kind == "wrt" else 0
    return None


def _usage(snapshot: Snapshot, name: str, is_relation: bool) -> tuple[str, str] | None:
    if is_relation:
        return next(((form.usage, form.help) for kind, form in RELATIONS.items() if kind == name), None)
    table = snapshot.compilation.symbols
    own = {
        each.name: (each.parameters, each.note) for each in (*table.imported, *table.definitions) if each.kind == "fn"
    }
    found = own.get(name) or FUNCTIONS.get(name)
    return found and (f"{name}({', '.join(found[0])})", found[1])

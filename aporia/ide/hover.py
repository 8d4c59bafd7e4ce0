"""What is known of the word under the cursor, as Markdown."""

import re
from collections.abc import Mapping
from math import prod

from aporia.findings.number_text import number
from aporia.frontends.ap.semantics.builtins import CONSTANTS, FUNCTIONS, RELATIONS
from aporia.frontends.ap.semantics.symbols import Symbol
from aporia.frontends.ap.semantics.units import describe_unit
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.tokens import Token, written
from aporia.ide.bounds import Bounds
from aporia.ide.navigation import declaration, symbol_at
from aporia.ide.results import Results
from aporia.ide.snapshot import Snapshot
from aporia.ide.vocabulary import KEYWORDS
from aporia.ir.elements import element_names
from aporia.source.sources import STANDARD_FILE
from aporia.source.spans import Span

# More witnesses than this would fill the screen.
_WITNESSES = 3
_ELEMENTS = 4


def hover(snapshot: Snapshot, place: Span, bounds: Bounds | None, results: Results | None) -> tuple[Span, str] | None:
    cases = [placed for placed in results.cases if not placed.accepted] if results and not results.stale else []
    token = _token_at(snapshot, place)
    parts = []
    if token and token.kind == "NAME" and (symbol := symbol_at(snapshot, token.span)):
        is_value = symbol.kind in ("input", "output", "let", "state") and not symbol.local
        values = [
            f"At the witness of {placed.case.code}: `{text}`"
            for placed in cases
            if is_value and (text := _at_witness(symbol, placed.case.values))
        ]
        parts = ["\n\n".join([*_symbol(snapshot, symbol, bounds), *values[:_WITNESSES]])]
        # Not every editor shows the tooltip of a hint.
        remarks = results.remarks() if results else []
        parts += (each.tooltip for each in remarks if each.kind == "inputs" and each.span.covers(symbol.span))
    elif token and (text := _builtin(snapshot, token)):
        parts = [text]
    if results:
        parts += at_findings(results, place)
    return (token.span if token else place, "\n\n---\n\n".join(parts)) if parts else None


def at_findings(results: Results, place: Span) -> list[str]:
    """The details of those whose origin, call or rule is under the cursor."""
    cases = [] if results.stale else [placed for placed in results.cases if not placed.accepted]
    here = [each for each in cases if any(span.covers(place) for span in each.places_here)]
    return [placed.case.details for placed in here[:_WITNESSES]]


def _at_witness(symbol: Symbol, values: Mapping[str, str]) -> str:
    texts = [values[name] for name in element_names(symbol.name, symbol.shape) if name in values]
    if not symbol.shape or len(texts) < prod(symbol.shape):
        return values.get(symbol.name, "")
    shown = texts if len(texts) <= _ELEMENTS else [*texts[: _ELEMENTS - 1], "...", texts[-1]]
    return f"[{'; '.join(shown)}]"


def _token_at(snapshot: Snapshot, place: Span) -> Token | None:
    placed = snapshot.statement_before(place)
    tokens = [token.shifted(placed.line) for token in placed.tokens] if placed else []
    touching = [token for token in tokens if token.span.covers(place)]
    return max(touching, key=lambda token: token.text.isidentifier(), default=None)


def _symbol(snapshot: Snapshot, symbol: Symbol, bounds: Bounds | None) -> list[str]:
    placed = None if symbol.span.file or symbol.local else snapshot.statement_before(symbol.span)
    is_whole = placed and isinstance(placed.statement, tree.Input | tree.Function | tree.UnitDefinition)
    parts = [_code(written(placed.tokens) if placed and is_whole else declaration(symbol))]
    if symbol.span.file:
        source = [] if symbol.span.file == STANDARD_FILE else [f"From {symbol.span.file}."]
        parts += [re.sub(r"[\\*_<\[!]", r"\\\g<0>", text) for text in (symbol.note, *source) if text]
    facts = [symbol.familiar[:1].upper() + symbol.familiar[1:]] if symbol.familiar else []
    if symbol.kind in ("let", "state") and symbol.type == "number":
        if found := bounds and placed and bounds.ranges.get(symbol.name):
            facts.append(f"over all inputs{' and elements' if symbol.shape else ''} `{found}`")
        elif symbol.constant is not None and symbol.kind == "let":
            facts.append(f"`= {number(symbol.constant)}`")
    return parts + ([", ".join(facts)] if facts else [])


def _builtin(snapshot: Snapshot, token: Token) -> str:
    table, name = snapshot.compilation.symbols, token.text
    mention = name, token.span
    if token.kind in KEYWORDS:
        return f"{_code(KEYWORDS[name].usage)}\n\n{KEYWORDS[name].help}"
    if mention in table.functions:
        return _usage(f"{name}({', '.join(FUNCTIONS[name].parameters)})", FUNCTIONS[name].help)
    if mention in table.constants:
        return _code(f"{name} = {number(CONSTANTS[name])}")
    if mention in table.units and (description := describe_unit(name)):
        return _usage(name, description)
    forms = [form for kind, form in RELATIONS.items() if kind == name and mention in table.relations]
    return _usage(forms[0].usage, forms[0].help) if forms else ""


def _usage(code: str, help: str) -> str:
    return _code(code) + "\n\n" + help.replace("*", r"\*")


def _code(text: str) -> str:
    # The text is one line and starts with a word, so nothing in it can close the fence.
    return f"```aporia\n{text}\n```"

"""Finding and renaming a model's own names."""

from aporia.frontends.ap.semantics.symbols import Symbol
from aporia.frontends.ap.syntax.tokens import scan
from aporia.ide.snapshot import Snapshot
from aporia.source.edits import Edit, apply_edits
from aporia.source.spans import Span


class RenameError(ValueError):
    """The message says why a name cannot be given."""


def symbol_at(snapshot: Snapshot, place: Span) -> Symbol | None:
    return snapshot.compilation.symbols.at(place.line, place.column)


def occurrences(snapshot: Snapshot, symbol: Symbol) -> list[Span]:
    """The declaration first. `watch x` names a trace after `x`, so the two go together."""
    spans = [symbol.span, *symbol.references]
    for other in snapshot.compilation.symbols.definitions:
        if other.name == symbol.name and (other.span in spans or symbol.span in other.references):
            spans += [other.span, *other.references]
    return list(dict.fromkeys(spans))


def declaration(symbol: Symbol) -> str:
    """Such as `input v : m/s`."""
    if symbol.kind == "fn":
        return f"fn {symbol.name}({', '.join(symbol.parameters)})"
    keyword = {"trace": "watch ", "parameter": ""}.get(symbol.kind, f"{symbol.kind} ")
    return keyword + symbol.name + f" : {symbol.unit}" * bool(symbol.unit)


def rename(snapshot: Snapshot, symbol: Symbol, name: str) -> list[Edit]:
    tokens, _, problems, _ = scan(name)
    if problems or not name.isidentifier() or [token.kind for token in tokens] != ["NAME"]:
        raise RenameError(f"{name!r} cannot be a name")
    edits = [Edit(span, name) for span in occurrences(snapshot, symbol)]
    # Trying it finds every way to go wrong: a duplicate, a captured parameter, a hidden constant.
    if _shape(Snapshot(apply_edits(snapshot.text, edits))) != _shape(snapshot):
        raise RenameError(f"{name!r} already means something else here")
    return edits


def _shape(snapshot: Snapshot) -> tuple[list[int], int]:
    compilation = snapshot.compilation
    errors = sum(diagnostic.severity == "error" for diagnostic in compilation.diagnostics)
    return [len(symbol.references) for symbol in compilation.symbols.definitions], errors

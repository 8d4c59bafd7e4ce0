"""Finding and renaming names, in a file and in all that share a library with it."""

import os
import posixpath
from collections.abc import Iterable
from pathlib import Path

from aporia.frontends.ap.semantics.symbols import Symbol
from aporia.frontends.ap.syntax import tree
from aporia.frontends.ap.syntax.tokens import scan
from aporia.ide.snapshot import Snapshot
from aporia.source.edits import Edit, apply_edits
from aporia.source.files import find_files
from aporia.source.sources import STANDARD_FILE, ModelError
from aporia.source.spans import Span, shifted


class RenameError(ValueError):
    """The message says why a name cannot be given."""


def symbol_at(snapshot: Snapshot, place: Span) -> Symbol | None:
    return snapshot.compilation.symbols.at(place.line, place.column)


def library_at(snapshot: Snapshot, place: Span) -> Span | None:
    """The start of the library whose path in a `use` is under the cursor."""
    placed = snapshot.statement_before(place)
    if placed and isinstance(use := placed.statement, tree.Use) and shifted(use.place, placed.line).covers(place):
        file = posixpath.normpath(use.path)
        return Span(1, 1, 1, 1, file) if snapshot.sources.others.get(file) else None
    return None


def occurrences(snapshot: Snapshot, symbol: Symbol) -> list[Span]:
    """The declaration, which may be in a library, and then those in this file.

    `watch x` names a trace after `x`, so the two go together.
    """
    spans = [symbol.span, *symbol.references]
    for other in snapshot.compilation.symbols.definitions:
        if other.name == symbol.name and (other.span in spans or symbol.span in other.references):
            spans += [other.span, *other.references]
    return list(dict.fromkeys(spans))


def references(snapshot: Snapshot, symbol: Symbol, places: Iterable[str] = ()) -> list[Span]:
    """Like `occurrences`, with those in the library and in its other users among these files and folders."""
    found = (_from(snapshot, other, span) for other, spans in _users(snapshot, symbol, places) for span in spans)
    return list(dict.fromkeys([symbol.span, *found]))


def declaration(symbol: Symbol) -> str:
    """Such as `input v[3] : m/s`."""
    if symbol.kind == "fn":
        return f"fn {symbol.name}({', '.join(symbol.parameters)})"
    keyword = {"trace": "watch ", "parameter": "", "counter": ""}.get(symbol.kind, f"{symbol.kind} ")
    shape = str(list(symbol.shape)) if symbol.shape else ""
    unit = f" : {symbol.unit}" if symbol.unit else ""
    return f"{keyword}{symbol.name}{shape}{unit}"


def rename(snapshot: Snapshot, symbol: Symbol, name: str, places: Iterable[str] = ()) -> list[Edit]:
    """`places` are as for `references`."""
    tokens, _, problems, _ = scan(name)
    if problems or not name.isidentifier() or [token.kind for token in tokens] != ["NAME"]:
        raise RenameError(f"{name!r} cannot be a name")
    if symbol.span.file == STANDARD_FILE:
        raise RenameError(f"`{symbol.name}` comes with Aporia")
    users = _users(snapshot, symbol, places)
    texts = {_key(user.path): apply_edits(user.text, [Edit(span, name) for span in spans]) for user, spans in users}
    # Trying it finds every way to go wrong: a duplicate, a captured parameter, a hidden constant.
    for user, _ in users:
        renamed = Snapshot(texts[_key(user.path)], user.path, lambda path: texts.get(_key(path)) or snapshot.read(path))
        if _shape(renamed) != _shape(user):
            raise RenameError(
                f"{name!r} already means something else {'here' if user is snapshot else f'in {user.path}'}"
            )
    return [Edit(_from(snapshot, user, span), name) for user, spans in users for span in spans]


def _users(snapshot: Snapshot, symbol: Symbol, places: Iterable[str]) -> list[tuple[Snapshot, list[Span]]]:
    """Each file that has the symbol, with its spans in that file."""
    home = snapshot.sources.path_of(symbol.span.file)
    is_shared = symbol.span.file != STANDARD_FILE and (symbol.span.file or snapshot.document.is_library)
    users = {_key(snapshot.path): snapshot}
    for path in [home, *_files(places)] if is_shared and not symbol.local else ():
        try:
            text = snapshot.read(path)
        except ModelError:
            continue
        if _key(path) not in users and (path == home or Path(home).name in text):
            users[_key(path)] = Snapshot(text, path, snapshot.read)
    found = []
    for user in users.values():
        table = user.compilation.symbols
        for each in [symbol] if user is snapshot else (*table.definitions, *table.imported):
            if each.span.start == symbol.span.start and _key(user.sources.path_of(each.span.file)) == _key(home):
                found.append((user, [span for span in occurrences(user, each) if not span.file]))
    return found


def _files(places: Iterable[str]) -> Iterable[str]:
    for place in places:
        try:
            yield from map(str, find_files([place], lambda path: path.suffix.lower() == ".ap"))
        except ModelError:
            continue


def _from(snapshot: Snapshot, user: Snapshot, span: Span) -> Span:
    """A span of another file, as this one names it."""
    if user is snapshot:
        return span
    return span._replace(file=Path(os.path.relpath(user.path, Path(snapshot.path).parent)).as_posix())


def _key(path: str) -> str:
    return os.path.realpath(path)


def _shape(snapshot: Snapshot) -> tuple[list[int], list[int], int]:
    compilation = snapshot.compilation
    table, errors = compilation.symbols, sum(each.severity == "error" for each in compilation.diagnostics)
    used = sorted(len(symbol.references) for symbol in table.imported if symbol.references)
    return [len(symbol.references) for symbol in table.definitions], used, errors

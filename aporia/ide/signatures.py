"""The call that the cursor is in."""

import re
from dataclasses import dataclass

from aporia.frontends.ap.semantics.builtins import FUNCTIONS, RELATIONS
from aporia.ide.cursor import tokens_before
from aporia.ide.snapshot import Snapshot
from aporia.source.spans import Span


@dataclass(frozen=True)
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

"""Edits of a function's contract, which stands in comments or else in a model's file."""

import re
from collections.abc import Sequence

from aporia.frontends.ap.editing import ModelEditor
from aporia.ir.model import Input
from aporia.source.edits import Edit
from aporia.source.numerals import number
from aporia.source.sources import Sources
from aporia.source.spans import LINE_BREAK, Span, end_of

_DOMAIN = re.compile(r"\bin\s*(?:\[\s*([^,\]]*?)\s*,\s*([^\]]*?)\s*\]|(\{[^}]*\}))")
_OPENER = re.compile(r"(\s*(?:#|//[/!]?))\s*aporia:")


def is_model_file(sources: Sources, file: str) -> bool:
    return sources.path_of(file).lower().endswith((".ap", "<text>"))


def narrowed(sources: Sources, spec: Input, values: Sequence[float]) -> Sources | None:
    """As `Editor.narrow`."""
    if is_model_file(sources, spec.span.file):
        return ModelEditor(sources).narrow(spec, values)
    line = sources.lines(spec.span.file)[spec.span.line - 1]
    domain = _DOMAIN.search(line, spec.span.end_column - 1)
    if not (domain and _OPENER.match(line)) or spec.element:
        return None
    if domain[3]:
        texts = {3: f"{{{', '.join(map(number, values))}}}"}
    else:
        bounds = zip((1, 2), (spec.lo, spec.hi), values, strict=False)
        texts = {at: number(new) for at, old, new in bounds if new != old}
    places = {at: spec.span._replace(column=domain.start(at) + 1, end_column=domain.end(at) + 1) for at in texts}
    return sources.edited(Edit(places[at], text) for at, text in texts.items())


def assumed(sources: Sources, condition: str, after: Span) -> Sources | None:
    """As `Editor.assume`."""
    if is_model_file(sources, after.file):
        return ModelEditor(sources).assume(condition, after)
    line = sources.lines(after.file)[after.line - 1]
    if not (opener := _OPENER.match(line)):
        return None
    ending = (LINE_BREAK.findall(sources.texts[after.file]) or ["\n"])[0]
    text = f"{ending}{opener[1]} aporia: assume {condition}"
    return sources.edited([Edit(end_of(after._replace(end_column=len(line) + 1)), text)])

"""Why a function could not be run, at the place in its own file that leads there."""

from dataclasses import replace
from pathlib import Path

from aporia.frontends.real import ImportTrail
from aporia.ide.files import key_of
from aporia.ide.provenance import Provenance
from aporia.records import record
from aporia.source.diagnostics import Diagnostic, Label, error
from aporia.source.sources import ModelError
from aporia.source.spans import Span


@record
class Setback:
    """It stands only while all that it came from is unchanged, so its spans never have to move."""

    provenance: Provenance
    diagnostics: tuple[Diagnostic, ...]  # at least one. A label may name another file, by its key

    @property
    def cause(self) -> str:
        return self.diagnostics[0].message


def at_import(trail: ImportTrail, key: str, header: Span) -> Diagnostic:
    """`key` is that of the function's file, and `header` its place there."""
    spans = [_seen_from(key, file, Span(*place)) for file, *place in trail.places if file and not file.startswith("<")]
    own = next((span for span in reversed(spans) if not span.file), header)
    return error("import", trail.cause, own, labels=[Label(span, "it fails here") for span in spans[-1:] if span.file])


def at_own_file(failure: ModelError, key: str, header: Span) -> list[Diagnostic]:
    """Its errors. One that has no place in the function's file stands at the `header`."""
    found = []
    for each in failure.diagnostics:
        span = _seen_from(key, failure.sources.path_of(each.span.file), each.span)
        plain = replace(each, labels=(), fixes=())
        if not span.line:
            found.append(replace(plain, span=header))
        elif span.file:
            message = f"in {Path(span.file).name}: {each.message}"
            found.append(replace(plain, message=message, span=header, labels=(Label(span, "it fails here"),)))
        else:
            found.append(replace(plain, span=span))
    return [each for each in found if each.severity == "error"]


def _seen_from(key: str, path: str, span: Span) -> Span:
    other = key_of(path)
    return span._replace(file="" if other == key else other)

"""Text to verified A-IR.

Each line is scanned, each statement parsed, and each statement checked and lowered by a pure function whose result
holds no line numbers and is remembered. So after an edit only what changed is redone, and the outcome is always
that of a fresh compilation. Giving the instructions their registers and lines finds no errors and costs as much
again, so it waits until someone asks for the model.

Even to look up each statement's result takes too long in thousands of lines. So for a keystroke the text is folded:
each run of `let`s, rules and `fn`s with no body is one statement, which is remembered in the same way, and so is each
run of those.
"""

from functools import cached_property
from typing import NamedTuple

from aporia.frontends.ap.semantics.assembly import Check, assemble, conclude
from aporia.frontends.ap.semantics.builder import Builder
from aporia.frontends.ap.semantics.libraries import Libraries, Reader, may_use_standard, standard_library
from aporia.frontends.ap.semantics.names import FoldedBindings
from aporia.frontends.ap.semantics.scope import Library
from aporia.frontends.ap.semantics.symbols import SymbolTable, symbol_table
from aporia.frontends.ap.syntax.parser import Document, parse
from aporia.garbage import collector_paused
from aporia.ir.model import Model
from aporia.ir.verify import verify
from aporia.records import record
from aporia.source.diagnostics import Diagnostic
from aporia.source.files import read_source
from aporia.source.sources import STANDARD_FILE


@record(eq=False)
class Compilation:
    diagnostics: tuple[Diagnostic, ...]  # in source order
    document: Document
    libraries: Libraries
    _builder: Builder
    _checks: list[Check]

    __repr__ = object.__repr__

    @property
    def library_texts(self) -> dict[str, str]:
        """By file. One that could not be read is empty."""
        return self.libraries.texts | ({STANDARD_FILE: standard_library().text} if self._builder.uses_standard else {})

    @property
    def has_errors(self) -> bool:
        return any(diagnostic.severity == "error" for diagnostic in self.diagnostics)

    @cached_property
    def model(self) -> Model | None:
        """Always verified; None if there is an error, and for a library or a sketch."""
        if self.has_errors or self.document.header is None or self._builder.mode.sketch:
            return None
        with collector_paused():
            model = assemble(self._builder, self._checks)
            verify(model)
        return model

    @cached_property
    def symbols(self) -> SymbolTable:
        """Available whatever the errors."""
        with collector_paused():
            return symbol_table(self._builder)


class CheckedText(NamedTuple):
    """All that a keystroke needs. The fields are those of a `Compilation`."""

    diagnostics: tuple[Diagnostic, ...]
    document: Document  # folded
    libraries: Libraries
    library_texts: dict[str, str]


def compile_source(text: str, read: Reader | None = None, sketch: bool = False) -> Compilation:
    """With no `read`, a library is looked for in the current folder."""
    with collector_paused():
        document, read = parse(text), read or read_source
        # The standard library takes 15 ms to check. A sketch lists its names, and an error may suggest one.
        if not (sketch or may_use_standard(text)):
            plain = _compiled(Builder(document), read, None)
            if not plain.has_errors:
                return plain
        return _compiled(Builder(document, sketch=sketch), read, standard_library())


def check_source(text: str, read: Reader) -> CheckedText:
    """What a sketch would tell, at a cost that hardly grows with the text once most of it has been seen."""
    with collector_paused():
        builder = Builder(parse(text, folds=True), sketch=True)
        builder.declared = FoldedBindings()
        folded = _compiled(builder, read, standard_library())
    return CheckedText(folded.diagnostics, folded.document, folded.libraries, folded.library_texts)


def _compiled(builder: Builder, read: Reader, standard: Library | None) -> Compilation:
    document, libraries = builder.document, Libraries(read)
    imports, problems = libraries.used_by(document)
    builder.build(standard, imports)
    checks = conclude(builder)
    found = dict.fromkeys(document.diagnostics + problems + builder.diagnostics)
    return Compilation(tuple(sorted(found, key=lambda each: each.span)), document, libraries, builder, checks)

"""Text to verified A-IR.

Each line is scanned, each statement parsed, and each statement checked and lowered by a pure function whose result
holds no line numbers and is remembered. So after an edit only what changed is redone, and the outcome is always
that of a fresh compilation. Giving the instructions their registers and lines finds no errors and costs as much
again, so it waits until someone asks for the model.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from aporia.frontends.ap.semantics.assembly import Conclusion, assemble, conclude
from aporia.frontends.ap.semantics.builder import Builder
from aporia.frontends.ap.semantics.symbols import SymbolTable, symbol_table
from aporia.frontends.ap.syntax.parser import Document, parse
from aporia.ir.model import Model
from aporia.ir.verify import verify
from aporia.source.diagnostics import Diagnostic


@dataclass(frozen=True, eq=False, repr=False)
class Compilation:
    diagnostics: tuple[Diagnostic, ...]  # in source order
    document: Document
    _builder: Builder
    _conclusion: Conclusion

    @property
    def has_errors(self) -> bool:
        return any(diagnostic.severity == "error" for diagnostic in self.diagnostics)

    @cached_property
    def model(self) -> Model | None:
        """Always verified; None if there is an error."""
        if self.has_errors:
            return None
        with _collector_paused():
            model = assemble(self._builder, self._conclusion)
            verify(model)
        return model

    @cached_property
    def symbols(self) -> SymbolTable:
        """Available whatever the errors."""
        with _collector_paused():
            return symbol_table(self._builder)


def compile_source(text: str) -> Compilation:
    with _collector_paused():
        document = parse(text)
        builder = Builder(document)
        builder.build()
        conclusion = conclude(builder)
    diagnostics = sorted(dict.fromkeys(document.diagnostics + builder.diagnostics), key=lambda each: each.span)
    return Compilation(tuple(diagnostics), document, builder, conclusion)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Thousands of new objects, none in a cycle, would set off passes over the whole heap that double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

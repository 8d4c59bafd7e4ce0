"""Text to verified A-IR.

Each line is scanned, each statement parsed, and each statement checked and lowered by a pure function whose result
holds no line numbers and is remembered. So after an edit only what changed is redone, and the outcome is always
that of a fresh compilation. What remains for each keystroke is to walk the statements, link and verify.
"""

from dataclasses import dataclass, field
from functools import cached_property

from aporia.ir.model import Model
from aporia.ir.verify import verify
from aporia.semantics.assembly import assemble
from aporia.semantics.builder import Builder
from aporia.semantics.symbols import SymbolTable, symbol_table
from aporia.syntax.diagnostics import Diagnostic
from aporia.syntax.parser import Document, parse


@dataclass(frozen=True)
class Compilation:
    model: Model | None  # None if any diagnostic is an error
    diagnostics: tuple[Diagnostic, ...]  # in source order
    document: Document = field(compare=False, repr=False)
    _builder: Builder = field(compare=False, repr=False)

    @cached_property
    def symbols(self) -> SymbolTable:
        """Available whatever the errors."""
        return symbol_table(self._builder)


def compile_source(text: str) -> Compilation:
    document = parse(text)
    builder = Builder(document)
    builder.build()
    model = assemble(builder)
    if model is not None:
        verify(model)
    diagnostics = sorted(dict.fromkeys(document.diagnostics + builder.diagnostics), key=lambda each: each.span)
    return Compilation(model, tuple(diagnostics), document, builder)

"""Changes an expression in a Python file, or a range in its contract, and nothing else."""

import ast
import io
import tokenize
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from aporia.frontends.contract_edits import assumed, is_model_file, narrowed
from aporia.frontends.editing import (
    ARRAY,
    Editor,
    Idiom,
    Replacement,
    Shape,
    Shift,
    Spelling,
)
from aporia.frontends.python.edited_file import PythonFile, Unwritable
from aporia.frontends.python.imports import ONLY_IN_SCIPY
from aporia.frontends.python.sequences import (
    sequences_of,
)
from aporia.frontends.python.tensor_idioms import tensor_idioms
from aporia.ir.elements import Array
from aporia.ir.model import Input
from aporia.ir.terms import parts_of
from aporia.source.files import is_installed
from aporia.source.sources import Sources
from aporia.source.spans import Span


class PythonEditor(Editor):
    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        self._file = cache(self._read)
        # `math.fma` is only in the newest Pythons, and a repair should bring in no new package.
        has_scipy = any("scipy" in text for text in sources.texts.values())
        self.lacking = frozenset({"fma"} if has_scipy else {"fma", *ONLY_IN_SCIPY})

    def shape(self, span: Span) -> Shape | None:
        file = self._file(span.file)
        op, operands = file.shape(node) if (node := file.expressions.get(span)) else (None, [])
        return None if op is None else Shape(op, tuple(map(file.span, operands)))

    def is_shared(self, span: Span) -> bool:
        return True

    def is_sole_source(self, name: str, value: Span, use: Span) -> bool:
        file = self._file(value.file)
        nodes = file.expressions.get(value), file.expressions.get(use)
        return bool(nodes[0] and nodes[1] and file.flow.is_sole_source(name, nodes[0], nodes[1]))

    def can_write_out(self, span: Span) -> bool:
        file = self._file(span.file)
        node = file.expressions[span]
        if isinstance(node, ast.Call):
            return not node.keywords and file.flow.is_pure(node)
        return bool(file.shape(node)[0])

    def raises_on_overflow(self, span: Span) -> bool:
        file = self._file(span.file)
        return not file.printer(file.expressions[span], Spelling()).is_for_arrays

    def words_in_scope(self, span: Span) -> str:
        file = self._file(span.file)
        return file.words_in_scope(file.expressions[span])

    def encoding(self, file: str) -> str:
        if not self._is_python(file):
            return "utf-8"
        top = "\n".join(self.sources.lines(file)[:2]).encode("ascii", "replace")
        return tokenize.detect_encoding(io.BytesIO(top).readline)[0]

    def whole(self, span: Span, within: Span | None = None) -> Span | None:
        return span if span in self._file(span.file).expressions else None

    def copy(self, span: Span) -> str:
        is_statement = isinstance(self._file(span.file).expressions.get(span), ast.AugAssign)
        return "" if is_statement else super().copy(span)

    def replace(self, replacements: Sequence[Replacement], spelling: Spelling) -> Sources | None:
        parts = parts_of(term for each in replacements for term in each.terms)
        if spelling.allows_empty and not any(part.text == "largest" for part in parts):
            return None
        if spelling.in_other_library and any(part.unit == ARRAY for part in parts):
            return None
        has_arms = any(part.op == "if" for part in parts)

        def spelling_of(replacement: Replacement) -> Spelling:
            """It is the arms that warn, if there are any."""
            is_silent = has_arms and all(part.op != "if" for part in parts_of(replacement.terms))
            return spelling._replace(is_quiet=False) if is_silent else spelling

        files = {each.span.file: PythonFile(self.sources, each.span.file) for each in replacements}
        try:
            edits = [edit for each in replacements for edit in files[each.span.file].replacing(each, spelling_of(each))]
        except Unwritable:
            return None
        sources = self.sources.edited([*edits, *(edit for file in files.values() for edit in file.imports.edits)])
        # Left in place, an assignment that nothing reads any more might still overflow, and raise.
        for path, file in files.items():
            sources = file.without_unread(sources)
            if Counter(file.comments.values()) - Counter(PythonFile(sources, path).comments.values()):
                return None
        return sources

    def idioms(self, origin: Span, framework: str) -> Iterable[Idiom]:
        return tensor_idioms(self.sources, origin, framework) if self.shape(origin) else ()

    def arrays_of(self, span: Span, known: Mapping[str, Array]) -> list[str]:
        function = self._file(span.file).function_at(span)
        return sequences_of(function, known) if function else []

    def shift(self, span: Span, shift: Shift, spelling: Spelling) -> Sources | None:
        file = PythonFile(self.sources, span.file)
        try:
            edits = list(file.shifting(span, shift, spelling))
        except Unwritable:
            return None
        return self.sources.edited([*edits, *file.imports.edits])

    def compensate(self, spans: Sequence[Span]) -> Sources | None:
        files = {span.file: PythonFile(self.sources, span.file) for span in spans if self.shape(span)}
        edits = [edit for span in spans if self.shape(span) for edit in files[span.file].compensating(span)]
        imports = [each for file in files.values() for each in file.imports.edits]
        return self.sources.edited([*edits, *imports]) if edits else None

    def narrow(self, spec: Input, values: Sequence[float]) -> Sources | None:
        return narrowed(self.sources, spec, values)

    def assume(self, condition: str, after: Span) -> Sources | None:
        return assumed(self.sources, condition, after)

    def _is_python(self, file: str) -> bool:
        return not is_model_file(self.sources, file)

    def _read(self, name: str) -> PythonFile:
        """A file that is not the user's to change counts as empty."""
        is_own = self._is_python(name) and not name.startswith("<") and not is_installed(name)
        return PythonFile(self.sources if is_own else Sources(""), name)

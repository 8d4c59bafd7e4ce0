"""The model language, as the rest of Aporia sees it. A worker that only unpickles a model imports nothing more."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from aporia.frontends.editing import Editor
from aporia.frontends.seam import IsLibrary, Language, LoadedModel, Term
from aporia.source.diagnostics import error
from aporia.source.edits import Edit
from aporia.source.files import read_other
from aporia.source.limits import FILE_LIMIT
from aporia.source.sources import ModelError, Sources
from aporia.source.spans import Span


class ModelLanguage(Language):
    name = "ap"
    suffixes = (".ap",)

    def is_target(self, file: Path) -> bool:
        return file.suffix.lower() in self.suffixes

    def load(self, sources: Sources) -> LoadedModel:
        from aporia.frontends.ap.semantics.compile import compile_source

        text = sources.text.removeprefix("\ufeff")
        compilation = compile_source(text, partial(read_other, sources))
        others = {file: each for file, each in compilation.library_texts.items() if each}
        if compilation.document.is_library and not compilation.has_errors:
            problem = error("library", "this file is a library: it holds no `model`", Span(1, 1, 1, 1))
            raise IsLibrary([problem, *compilation.diagnostics], text, sources.path, others)
        if compilation.model is None:
            raise ModelError(compilation.diagnostics, text if len(text) <= FILE_LIMIT else "", sources.path, others)
        return LoadedModel(compilation.model, Sources(text, sources.path, others), self, compilation.diagnostics)

    def with_rules(self, loaded: LoadedModel, rules: Sequence[str]) -> LoadedModel:
        """They go just before the closing brace, so that every line of the model keeps its number."""
        from aporia.frontends.ap.syntax.parser import parse

        header = parse(loaded.text).header
        assert header and header.end
        start = Span(*header.end.start, *header.end.start)
        return loaded.edited([Edit(start, "".join(f"\n  {rule}" for rule in rules) + "\n")])

    def spell(self, term: Term) -> str:
        from aporia.frontends.ap.printing import spell

        return spell(term)

    def editor(self, sources: Sources) -> Editor:
        from aporia.frontends.ap.editing import ModelEditor

        return ModelEditor(sources)

    def comments(self, text: str) -> list[tuple[int, str]]:
        from aporia.frontends.ap.syntax.parser import parse

        return [(comment.span.line, comment.text) for comment in parse(text).comments]

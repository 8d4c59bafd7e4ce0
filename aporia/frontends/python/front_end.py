"""Python, as the engine sees it. Loading a function takes an interpreter, so `analysis.python` adds that."""

from dataclasses import dataclass

from aporia.frontends.editing import Editor
from aporia.frontends.python.comments import PythonText
from aporia.frontends.seam import Term
from aporia.source.sources import Sources


@dataclass(frozen=True)
class PythonLanguage:
    def spell(self, term: Term) -> str:
        from aporia.frontends.python.printing import PythonPrinter

        return PythonPrinter().spell(term)

    def editor(self, sources: Sources) -> Editor:
        from aporia.frontends.python.editing import PythonEditor

        return PythonEditor(sources)

    def comments(self, text: str) -> list[tuple[int, str]]:
        return [(comment.line, comment.text) for comment in PythonText(text).comments()]

"""Python, as the engine sees it. Loading a function takes an interpreter, so `analysis.python` adds that."""

from dataclasses import dataclass

from aporia.frontends.python.comments import PythonText
from aporia.frontends.seam import Term


@dataclass(frozen=True)
class PythonLanguage:
    def spell(self, term: Term) -> str:
        from aporia.frontends.ap.printing import spell

        return spell(term)

    def comments(self, text: str) -> list[tuple[int, str]]:
        return [(comment.line, comment.text) for comment in PythonText(text).comments()]

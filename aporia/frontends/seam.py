"""All that the engine asks of a language. Past this module, nothing knows which one a model was written in."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from aporia.frontends.callers import Callers
from aporia.frontends.editing import Editor
from aporia.ir.model import Model
from aporia.ir.terms import Term as Term
from aporia.source.allowing import Allowed, allowed_by
from aporia.source.diagnostics import Diagnostic
from aporia.source.edits import Edit
from aporia.source.sources import Sources
from aporia.source.spans import NOWHERE, Span


class FrontEnd(Protocol):
    """Goes to workers with its model, so it must pickle, and should import its parser only when it is used."""

    def load(self, sources: Sources) -> "LoadedModel":
        """Raises `ModelError`. A file that is needed and is not among `sources` is read from the disk."""

    def spell(self, term: Term) -> str: ...

    def editor(self, sources: Sources) -> Editor: ...

    def callers(self, loaded: "LoadedModel") -> Callers | None:
        """None unless the model stands for a function that can really be called. Close it after use."""

    def comments(self, text: str) -> Iterable[tuple[int, str]]:
        """Each comment's line and text."""


Corner = tuple[float, ...]


@dataclass(frozen=True)
class Doubt:
    """Why a proof about a model need not hold for the real function that it stands for."""

    reason: str
    span: Span = NOWHERE
    # The lowest and highest corner of each box that it is confined to; None if it is not confined. With no box,
    # the enclosure itself keeps the place unproved, and only claims about the whole domain are in doubt.
    boxes: tuple[tuple[Corner, Corner], ...] | None = None


@dataclass(frozen=True)
class LoadedModel:
    model: Model
    sources: Sources  # every file that a span of the model names
    front_end: FrontEnd
    diagnostics: tuple[Diagnostic, ...] = ()  # warnings and hints
    doubts: tuple[Doubt, ...] = ()
    mistakes: tuple[Diagnostic, ...] = ()  # errors in the text that do not keep it from running, as in Python's units

    @property
    def text(self) -> str:
        return self.sources.text

    @property
    def path(self) -> str:
        return self.sources.path

    @cached_property
    def allowed(self) -> Allowed:
        marked = ((file, text) for file, text in self.sources.texts.items() if "aporia:" in text)
        return frozenset().union(*(allowed_by(self.front_end.comments(text), file) for file, text in marked))

    def edited(self, edits: Iterable[Edit]) -> "LoadedModel":
        """Loaded again with the edits made, in memory. Raises `ModelError`."""
        return self.front_end.load(self.sources.edited(edits))

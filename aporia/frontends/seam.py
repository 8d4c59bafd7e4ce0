"""All that the engine asks of a language. Past `languages`, which lists them, nothing knows which one it is."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar, get_args

from aporia.frontends.editing import Editor
from aporia.ir.model import Model, Target
from aporia.ir.terms import Term as Term
from aporia.records import record
from aporia.source.allowing import Allowed, allowed_by
from aporia.source.diagnostics import Diagnostic, error
from aporia.source.edits import Edit
from aporia.source.files import read_source
from aporia.source.sources import ModelError, Sources
from aporia.source.spans import NOWHERE, Span

Corner = tuple[float, ...]


@record
class Language:
    """Has no state, and goes to workers with its models. A method imports its parser only when it is called."""

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]  # of its files, in lower case
    # Matches a comment that means nothing, or else captures a word or a sign. An editor follows edits by these.
    words: ClassVar[re.Pattern[str]] = re.compile(r'(?:#|//).*|("(?:[^"\\]|\\.)*+"|\w+|\S)')

    def read(self, path: str) -> str:
        """Raises `ModelError`."""
        return read_source(path)

    def is_target(self, file: Path) -> bool:
        """Whether a folder that holds the file has it run."""
        return False

    def has_checks(self, file: Path) -> bool:
        """Whether a folder that holds the file has it checked."""
        return self.is_target(file)

    def load(self, sources: Sources) -> "LoadedModel":
        """A text that is one model. A file that it needs and that is not among `sources` is read from the disk.

        Raises `ModelError`.
        """
        raise NotImplementedError

    def with_rules(self, loaded: "LoadedModel", rules: Sequence[str]) -> "LoadedModel":
        """A whole model with further statements of the model language. Raises `ModelError`."""
        raise ModelError([error("contract", "--rule is for models and functions", NOWHERE)], "", loaded.path)

    def check(self, source: str, name: str) -> "LoadedModel | Checked":
        """A file, or one function in it, from its text alone. Raises `ModelError`."""
        try:
            return self.load(Sources(self.read(source), source))
        except IsLibrary as library:
            return Checked(library.sources, library.diagnostics[1:])

    def comments(self, text: str) -> Iterable[tuple[int, str]]:
        """The line and text of each comment that may speak to Aporia."""
        return ()

    def spell(self, term: Term) -> str:
        raise NotImplementedError

    def editor(self, sources: Sources) -> Editor:
        raise NotImplementedError


class IsLibrary(ModelError):
    """The file is sound, but there is nothing in it to run. Its first diagnostic says so."""


@record
class Doubt:
    """Why a proof about a model need not hold for the real function that it stands for."""

    reason: str
    span: Span = NOWHERE
    # The lowest and highest corner of each box that it is confined to; None if it is not confined. With no box,
    # the enclosure itself keeps the place unproved, and only claims about the whole domain are in doubt.
    boxes: tuple[tuple[Corner, Corner], ...] | None = None


@record
class Checked:
    """A text with no error, and with no model: a library, or a file of functions with contracts."""

    sources: Sources
    diagnostics: tuple[Diagnostic, ...]  # warnings and hints

    @property
    def text(self) -> str:
        return self.sources.text

    @property
    def path(self) -> str:
        return self.sources.path


@record
class LoadedModel:
    model: Model
    sources: Sources  # every file that a span of the model names
    language: Language
    diagnostics: tuple[Diagnostic, ...] = ()  # warnings and hints
    doubts: tuple[Doubt, ...] = ()  # what the model may not be trusted for
    mistakes: tuple[Diagnostic, ...] = ()  # errors in the text that do not keep it from running, as in Python's units
    imported: tuple[str, ...] = ()  # the absolute paths of all the user's files behind a real function
    framework: str = ""  # whose tensors a real function takes, if it was lifted through that
    baseline: frozenset[str] = frozenset()  # the fingerprints of findings that are accepted
    has_guessed_ranges: bool = False  # so it is expected to fail where its formula has no value
    # Points that a person might type, best first. A finding that fails at one of them takes it as its witness.
    preferred: tuple[Corner, ...] = ()
    built_for: Target = "strict"  # what the compiler of a real function may do

    @property
    def text(self) -> str:
        return self.sources.text

    @property
    def path(self) -> str:
        return self.sources.path

    @cached_property
    def allowed(self) -> Allowed:
        marked = ((file, text) for file, text in self.sources.texts.items() if "aporia:" in text)
        return frozenset().union(*(allowed_by(self.language.comments(text), file) for file, text in marked))

    def arithmetic(self, asked: Target) -> Target:
        """A setting may allow more than the real function's compiler flags do, but not less."""
        return max(asked, self.built_for, key=get_args(Target).index)

    def reloaded(self, sources: Sources) -> "LoadedModel":
        """Loaded in the same way from other texts, in memory. Raises `ModelError`."""
        return self.language.load(sources)

    def edited(self, edits: Iterable[Edit]) -> "LoadedModel":
        return self.reloaded(self.sources.edited(edits))

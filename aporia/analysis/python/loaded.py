"""A model that stands for a Python function."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from aporia.analysis.outside.real import RealFunction
from aporia.analysis.report import PythonFunction
from aporia.frontends.ap.front_end import ModelLanguage
from aporia.frontends.seam import Corner, Doubt, LoadedModel
from aporia.ir.model import Model
from aporia.source.allowing import Allowed, allowed_by
from aporia.source.files import read_source
from aporia.source.sources import ModelError, Sources
from aporia.source.spans import Span, split_lines

Description = Mapping[str, Any]  # see `guest.describing`


@dataclass(frozen=True, kw_only=True)
class LoadedFunction(LoadedModel):
    """If the function was not lifted, the model is its contract, and `real` supplies the outputs."""

    python: PythonFunction
    real: RealFunction
    description: Description = field(repr=False)
    own_file: str = ""  # as the interpreter names it, if the model's own file is Python
    contract: Model = field(repr=False)
    # A lifted function with every arm of its source, and with all that it returns as its results.
    compared: Model | None = field(default=None, repr=False)
    supplied: tuple[str, ...] = ()  # which of those results each output is
    unrun: Mapping[int, Doubt] = field(default_factory=dict)  # the doubts that a run through an arm would remove
    suspects: tuple[Corner, ...] = ()  # points that the lifted function does not account for, so a campaign runs them
    was_asked_as_black_box: bool = False
    twin: RealFunction | None = None
    is_reordered: bool = False  # the real code may add up in another order
    imported: tuple[str, ...] = ()  # the user's files that it came from
    allowed_throughout: Allowed = frozenset()  # by comments in the contract

    @cached_property
    def allowed(self) -> Allowed:
        allowed = self.allowed_throughout
        for file, text in self.sources.texts.items():
            if "aporia:" in text:
                is_model = self.sources.path_of(file).lower().endswith((".ap", "<text>"))
                allowed |= allowed_by((ModelLanguage() if is_model else self.front_end).comments(text), file)
        return allowed


class Files:
    """Gives each file that the interpreter names its place among a model's sources."""

    def __init__(self, sources: Sources, own: str = "") -> None:
        """`own` is the interpreter's name for the model's own file, if that is Python."""
        self._sources = sources
        self.own = own
        self._others = dict(sources.others)

    @property
    def sources(self) -> Sources:
        return Sources(self._sources.text, self._sources.path, dict(self._others))

    def file_of(self, name: str) -> str:
        if name == self.own or name.startswith("<"):
            return name * (name != self.own)
        try:
            return Path(os.path.relpath(name, Path(self._sources.path).parent)).as_posix()
        except ValueError:  # on another drive
            return name

    def add(self, texts: Mapping[str, str]) -> None:
        for name, text in texts.items():
            if (file := self.file_of(name)) and file not in self._others:
                self._others[file] = as_saved(name, text)

    def span(self, place: Any) -> Span:
        name, *numbers = place
        return Span(*numbers, self.file_of(name))  # type: ignore[call-arg]


def as_saved(file: str, text: str) -> str:
    """The text that was imported, with the line endings that the file has, so that an edit keeps them."""
    try:
        saved = read_source(file).removeprefix("\ufeff")
    except (ModelError, ValueError):
        return text
    return saved if split_lines(saved.rstrip()) == split_lines(text.rstrip()) else text


def shown_path(file: str) -> str:
    """Relative if it is under the current folder."""
    path = Path(file)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else file

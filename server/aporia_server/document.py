"""One open file, and what its text alone tells."""

from dataclasses import dataclass, field

from aporia.frontends.contracts import Contracts
from aporia.frontends.functions import FunctionLanguage, TextUnits
from aporia.frontends.languages import MODULES
from aporia.frontends.outline import Definition, Outline, definition_named
from aporia.ide.bounds import Bounds, Range
from aporia.ide.files import Files
from aporia.ide.hints import Hint
from aporia.ide.results import Results
from aporia.ide.snapshot import Snapshot
from aporia.source.diagnostics import Diagnostic
from aporia.source.files import read_source
from aporia.source.sources import Sources
from aporia.source.spans import Span
from aporia_server.buffer import Buffer
from aporia_server.notebooks import NotebookBuffer


@dataclass(eq=False)
class Document:
    uri: str
    path: str  # empty for a file that was never saved
    key: str  # see `Files`
    version: int  # -1 for a file that is not open, but has findings
    buffer: Buffer
    language: FunctionLanguage | None  # None for a model
    files: Files
    # These outlast a keystroke until the next pause, so that the hints do not blink.
    ranges: dict[str, Range] = field(default_factory=dict)
    last_hints: tuple[int, range, list[Hint]] | None = None  # with the version and the lines that they were for
    all_results: list[Results] = field(default_factory=list)  # of each campaign that reached this file, its own first
    _bounds: tuple[Snapshot, Bounds] | None = None
    _snapshot: Snapshot | None = None
    _libraries: dict[str, str | None] = field(default_factory=dict)  # by path, as the snapshot read them
    _contracts: tuple[str, Contracts] | None = None
    _outline: tuple[str, Outline] | None = None
    _definitions: dict[str, Definition | None] = field(default_factory=dict)  # by name, in that outline
    _units: TextUnits | None = None

    @property
    def text(self) -> str:
        return self.buffer.text

    @property
    def holds_functions(self) -> bool:
        return self.language is not None

    @property
    def parts(self) -> dict[str, int | None]:
        """The URI and version of each text that the client knows it by: its own, or those of a notebook's cells."""
        if isinstance(self.buffer, NotebookBuffer):
            return {cell.uri: cell.version for cell in self.buffer.cells}
        return {self.uri: self.version if self.version >= 0 else None}

    def uri_at(self, line: int) -> str:
        return self.buffer.cell_at(line).uri if isinstance(self.buffer, NotebookBuffer) else self.uri

    @property
    def snapshot(self) -> Snapshot:
        """Of a model."""
        last, text = self._snapshot, self.files.text_at
        if last is None or last.text != self.text or any(text(path) != old for path, old in self._libraries.items()):
            self._snapshot = last = Snapshot(self.text, self.path, self._read)
            self._libraries = {path: text(path) for path in map(last.sources.path_of, last.checked.libraries.texts)}
        return last

    def _read(self, path: str) -> str:
        text = self.files.text_at(path)
        return read_source(path) if text is None else text  # which says why it cannot be read

    @property
    def sources(self) -> Sources:
        return Sources(self.buffer.text, self.path) if self.holds_functions else self.snapshot.sources

    @property
    def contracts(self) -> Contracts:
        """Of a file of functions."""
        assert self.language
        if self._contracts is None or self._contracts[0] != self.buffer.text:
            self._contracts = self.buffer.text, self.language.contracts(self.buffer.text)
        return self._contracts[1]

    @property
    def outline(self) -> Outline:
        """Of a file of functions."""
        assert self.language
        if self._outline is None or self._outline[0] != self.text:
            self._outline, self._definitions = (self.text, self.language.outline(self.text)), {}
        return self._outline[1]

    def definition_named(self, name: str) -> Definition | None:
        outline = self.outline
        if name not in self._definitions:
            self._definitions[name] = definition_named(outline, name)
        return self._definitions[name]

    def bare_definition_at(self, line: int) -> Definition | None:
        """The function whose name is on this line, if it could have a contract and has none."""
        definition = self.outline.definition_below(line) if self.language and line > 0 else None
        is_here = definition and definition.span.line == line and not definition.is_nested
        return definition if definition and is_here and definition.name not in self.headers else None

    @property
    def can_guess(self) -> bool:
        """Whether a scan can give its functions their ranges."""
        return self.language is MODULES

    @property
    def units(self) -> TextUnits:
        """Of a file of functions."""
        assert self.language
        if self._units is None or not self._units.is_current(self.text):
            self._units = self.language.units(self.text, self.path, self.files.text_at, self._units)
        return self._units

    @property
    def headers(self) -> dict[str, Span]:
        """What can be run: each function with a contract, or the model, whose name here is empty."""
        if self.holds_functions:
            definitions = (contract.definition for contract in self.contracts.contracts)
            return {each.name: each.span for each in definitions if not each.is_nested}
        return {"": header} if (header := self.snapshot.header) else {}

    @property
    def bounds(self) -> Bounds | None:
        """Of the present text."""
        return self._bounds[1] if self._bounds and self._bounds[0] is self.snapshot else None

    @property
    def results(self) -> Results | None:
        return self.all_results[0] if self.all_results else None

    def keep_bounds(self, snapshot: Snapshot, bounds: Bounds) -> None:
        self._bounds, self.ranges = (snapshot, bounds), bounds.ranges

    def problems(self) -> list[Diagnostic]:
        """What is wrong with the text itself."""
        if self.holds_functions:
            return [*self.contracts.diagnostics(), *self.units.mistakes]
        return [*self.snapshot.checked.diagnostics, *(self.bounds.errors if self.bounds else ())]

    def errors_of(self, function: str) -> list[Diagnostic]:
        """The problems of the model, or of that function's contract, if any of them keeps it from running."""
        contracts = self.contracts.contracts if self.holds_functions else ()
        own = [contract for contract in contracts if contract.definition.name == function]
        problems = own[-1].diagnostics() if own else [] if function else self.problems()
        return problems if any(each.severity == "error" for each in problems) else []

    def function_at(self, line: int) -> str:
        """The last with a contract that starts at or before this line, or else the first."""
        contracts = self.contracts.contracts if self.holds_functions else ()
        before = [contract for contract in contracts if contract.top <= line] or contracts[:1]
        return before[-1].definition.name if before else ""

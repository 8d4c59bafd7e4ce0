"""One open file, and what its text alone tells."""

from dataclasses import dataclass, field

from aporia.frontends.contracts import Contracts
from aporia.frontends.functions import FunctionLanguage, TextUnits
from aporia.ide.bounds import Bounds, Range
from aporia.ide.files import Files, key_of
from aporia.ide.hints import Hint
from aporia.ide.results import Results
from aporia.ide.snapshot import Snapshot
from aporia.source.diagnostics import Diagnostic
from aporia.source.files import read_source
from aporia.source.sources import Sources
from aporia.source.spans import Span
from aporia_server.buffer import Buffer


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
    _libraries: dict[str, str | None] = field(default_factory=dict)  # by key, as the snapshot read them
    _contracts: tuple[str, Contracts] | None = None
    _units: TextUnits | None = None

    @property
    def text(self) -> str:
        return self.buffer.text

    @property
    def holds_functions(self) -> bool:
        return self.language is not None

    @property
    def snapshot(self) -> Snapshot:
        """Of a model."""
        last, text = self._snapshot, self.files.text
        if last is None or last.text != self.text or any(text(key) != old for key, old in self._libraries.items()):
            self._snapshot = last = Snapshot(self.text, self.path, self._read)
            keys = (key_of(last.sources.path_of(file)) for file in last.checked.libraries.texts)
            self._libraries = {key: text(key) for key in keys}
        return last

    def _read(self, path: str) -> str:
        text = self.files.text(key_of(path))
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
        problems = own[-1].diagnostics() if own else self.problems()
        return problems if any(each.severity == "error" for each in problems) else []

    def function_at(self, line: int) -> str:
        """The last with a contract that starts at or before this line, or else the first."""
        contracts = self.contracts.contracts if self.holds_functions else ()
        before = [contract for contract in contracts if contract.top <= line] or contracts[:1]
        return before[-1].definition.name if before else ""

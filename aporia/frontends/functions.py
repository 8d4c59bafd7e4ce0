"""All that is asked of a language of functions, whose contracts stand in comments. Loads no NumPy.

Such a language finds, reads, lifts, calls, prints and edits. Binding a function to its contract, comparing it with
what was lifted and confirming findings are written once, in `analysis.real`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from aporia.errors import SettingsError
from aporia.frontends.callers import Callers, Exact
from aporia.frontends.editing import Editor
from aporia.frontends.outline import Outline
from aporia.frontends.real import Argument, Host, RealFunction, Sample
from aporia.frontends.seam import Checked, Language, LoadedModel
from aporia.ir.formats import Precision
from aporia.outside.code import DEFAULT_TIMEOUT_MS, check_target, check_timeout
from aporia.records import record
from aporia.source.diagnostics import Diagnostic, error
from aporia.source.sources import ModelError, Sources
from aporia.source.spans import NOWHERE, Span

if TYPE_CHECKING:
    from aporia.frontends.ap.semantics.units import Unit
    from aporia.frontends.contracts import Contracts

Loaded = TypeVar("Loaded", bound=LoadedModel)


@record
class GivenRange:
    """The range of a parameter, or a narrower one for an input that has its own."""

    lo: float
    hi: float
    scale: Literal["", "log", "count"] = ""
    unit: str = ""


@record
class FunctionOptions:
    """What flags or arguments say about a function. A language passes over what does not concern it."""

    interpreter: str | None = None
    lift: bool = True
    reference: str | None = None  # an exact twin for a black box
    timeout_ms: float = DEFAULT_TIMEOUT_MS
    # By name. Each applies to the functions that have such a parameter; a range that a contract declares wins.
    ranges: Mapping[str, GivenRange] = field(default_factory=dict)
    arguments: Mapping[str, Argument] = field(default_factory=dict)
    is_one_point: bool = False  # each range is one value, and is a count if its parameter's default is an integer
    folder: str | None = None  # where code is imported from and runs, if not here
    texts: Mapping[str, str] = field(default_factory=dict)  # what to read in place of these files
    search: Sequence[str] = ()  # further folders to import from
    rules: tuple[str, ...] = ()  # statements to add to its contract, or to a model
    precision: Precision | None = None  # in place of its contract's
    cflags: str = ""  # how to read and build C, as a shell would take it
    setup: tuple[str, ...] = ()  # statements to run once after the import
    time: float | None = None  # the time limit of the run, which bounds lifting too

    def __post_init__(self) -> None:
        check_timeout(self.timeout_ms)
        for rule in self.rules:
            if not re.fullmatch(r"\s*(require|assume|check)\b[^\r\n]*", rule):
                raise SettingsError(f"--rule takes one line that starts with require, assume or check, not {rule!r}")
        if self.reference is not None:
            check_target(self.reference)


class Inferred(NamedTuple):
    span: Span
    unit: "Unit"
    name: str  # if it is a name or a parameter
    is_assigned: bool  # a name that gets a value here, with no declaration of its own


@record(frozen=False, eq=False)
class TextUnits:
    """The units that a text alone shows. As it stands here, for a language in which none are inferred."""

    text: str

    @property
    def mistakes(self) -> list[Diagnostic]:
        return []

    def is_current(self, text: str) -> bool:
        return text == self.text

    def inferred(self, lines: range) -> list[Inferred]:
        return []

    def at(self, place: Span) -> Inferred | None:
        return None


class FunctionLanguage(Language, ABC):
    """Its `name` is also that of the report's field that describes the function."""

    @abstractmethod
    def outline(self, text: str) -> Outline:
        """Runs on every keystroke, and on a text that may not parse."""

    @abstractmethod
    def host(self, source: str, options: FunctionOptions) -> Host:
        """For the functions of a file or module. Starts nothing. Raises `SettingsError`."""

    def start(self, host: Host) -> None:
        """Lets the host get ready while Aporia loads. It does not wait, and runs none of the user's code."""

    @abstractmethod
    def function(self, host: Host, target: str, options: FunctionOptions) -> RealFunction:
        """`target` is `source:name`. Starts nothing."""

    def prepare(self, host: Host, file: str, text: str) -> list[str]:
        """Imports or builds a file, and names its functions that need no comments to have a contract.

        Raises `ProgramFailed`.
        """
        return []

    @abstractmethod
    def argument(self, code: str) -> Argument:
        """The value that a `set` statement gives."""

    def skipped_lines(self, host: Host) -> list[range]:
        """The lines of the host's file that its build leaves out. Raises `ProgramFailed`."""
        return []

    def may_leave_unwritten(self, real: RealFunction) -> bool:
        """Whether a call may leave a result unwritten. It then gives the flags of `ir.unwritten` after its results."""
        return False

    def check_options(self, options: FunctionOptions) -> None:
        """Raises `SettingsError` for an option of its own that makes no sense, before anything is loaded."""

    def contracts(self, text: str) -> "Contracts":
        from aporia.frontends.contracts import Contracts, contracts_in

        return Contracts([(contracts_in(self.outline(text)), 0)])

    def comments(self, text: str) -> Iterator[tuple[int, str]]:
        return ((comment.line, comment.text) for comment in self.outline(text).comments())

    def is_target(self, file: Path) -> bool:
        """Whether it has a statement for Aporia, well placed or not."""
        try:
            found = self.contracts(self.read(str(file))) if b"aporia:" in file.read_bytes() else None
        except (OSError, ModelError):
            return False
        return bool(found and (found.contracts or found.strays))

    def check(self, source: str, name: str) -> Checked:
        text = self.read(source)
        found = self.contracts(text)
        named = [contract for contract in found.contracts if contract.definition.name == name]
        if name and not named:
            raise ModelError([error("contract", f"it has no contract for `{name}`", NOWHERE)], "", source)
        diagnostics = named[-1].diagnostics() if name else found.diagnostics()
        if any(each.severity == "error" for each in diagnostics):
            raise ModelError(diagnostics, text, source)
        return Checked(Sources(text, source), tuple(diagnostics))

    def editor_for(self, real: RealFunction, sources: Sources) -> Editor:
        """For a language whose texts cannot be read without knowing how the function is built."""
        return self.editor(sources)

    def callers(self, real: RealFunction, sources: Sources, sample: Sample, exact: Exact) -> Callers | None:
        """What tries a repair by real calls, outside the contract's ranges too. None if it cannot be tried."""
        return None

    def units(self, text: str, path: str, read: Callable[[str], str | None], earlier: TextUnits | None) -> TextUnits:
        """`read` gives the text of another file. What was inferred of an `earlier` text may serve again."""
        return TextUnits(text)

    def with_units(
        self, loaded: Loaded, name: str, arguments: Mapping[str, object], result_units: Mapping[str, str] | None
    ) -> Loaded:
        """A loaded function, with the units of its values and the `mistakes` in them."""
        return loaded

    def meaning(self, text: str) -> object:
        """Equal for two texts that differ only in layout, plain comments and allow comments. None if unknown."""
        return None

"""The user's own function, whatever its language: how it is described, lifted and called. Loads no NumPy."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, Self

from aporia.frontends.seam import Corner, Doubt
from aporia.ir.model import Input, Model, Precision, Target
from aporia.outside.answers import Answer, Checkpoint, ProgramFailed, Row, shortened
from aporia.outside.code import DEFAULT_TIMEOUT_MS
from aporia.records import record
from aporia.source.diagnostics import Diagnostic
from aporia.source.files import as_saved
from aporia.source.sources import Sources
from aporia.source.spans import NOWHERE, Span

# What a guard raises where the real function goes on with something that A-IR cannot hold.
NOT_LIFTED, COMPLEX, NO_RESULT = "NotLifted", "ComplexResult", "NoResult"
# In place of an exception, where a solver has returned a number that solves nothing.
NO_SOLUTION = "NoSolution"
# And where the language leaves open what happens, so that whatever a real call does agrees with it.
UNDEFINED = "UndefinedBehaviour"

# A value that is passed but not varied. `code` spells it, or is empty; `shown` is plain data for the report.
Argument = Mapping[str, Any]
# A file as the language's own tools name it, then a line, a column, an end line and an end column.
Place = Sequence[Any]
# Each request to a function's host, as plain data, with a digest of its answer; None if there was no answer.
Transcript = list[tuple[Mapping[str, Any], str | None]]


class ImportTrail(NamedTuple):
    """How far an import got."""

    cause: str
    places: Sequence[Place]  # from the first import to the line that failed
    files: Sequence[str]  # as `RealFunction.users_files`


class Refused(ProgramFailed):
    """The user's code cannot do what was asked."""

    def __init__(self, message: str, place: Place | None = None, trail: ImportTrail | None = None) -> None:
        super().__init__(message)
        self.place, self.trail = place, trail


class Misfit(Refused):
    """The function cannot be called as its contract says."""


class CallFailed(ProgramFailed):
    """A call gave no outcome. `row` is its point, if that is known."""

    def __init__(self, message: str, row: Row | None = None) -> None:
        super().__init__(message)
        self.row = row


class TimedOut(CallFailed):
    """`what` happened is told apart from the advice, which not every command can follow."""

    def __init__(self, what: str, row: Row | None = None) -> None:
        super().__init__(f"{what}; a slow one needs a longer --timeout", row)
        self.what = what

    def __reduce__(self) -> tuple[Any, ...]:
        return TimedOut, (self.what, self.row)


class Died(CallFailed):
    """The function ended the process that it ran in."""

    def __init__(self, message: str, how: str = "", row: Row | None = None) -> None:
        super().__init__(message, row)
        self.how = how  # such as "exited with status 3"


class Obstacle(Exception):
    """Why a function cannot be lifted, or why what was lifted cannot be believed. `points` show it."""

    def __init__(self, reason: str, span: Span = NOWHERE, points: Sequence[Corner] = ()) -> None:
        super().__init__(reason)
        self.span = span
        self.points = tuple(points)


@record
class Parameter:
    name: str
    kind: Literal["positional_only", "positional_or_keyword", "keyword_only", "var_positional", "var_keyword"] = (
        "positional_or_keyword"
    )
    required: bool = False
    default: float | None = None  # if that is a number
    has_whole_default: bool = False
    # What its type says: whether it is an integer, and its range.
    whole: bool = False
    lo: float = -float("inf")
    hi: float = float("inf")
    precision: Precision | None = None  # of its numbers, if its type fixes that
    fields: "tuple[Parameter, ...]" = ()  # each number of a struct, in order, with a name such as `.v[1]`


@record
class Description:
    module: str
    name: str
    file: str = ""  # empty if it has no source
    line: int = 0  # where its definition starts, with any decorators
    text: str = field(default="", repr=False)  # of the file
    parameters: tuple[Parameter, ...] | None = None  # None if they are not known: it then takes its inputs in order
    has_ranges: bool = False  # its parameters' types are a whole contract
    precision: Precision | None = None  # the widest that it computes in, if its types fix that


@record
class Outcome:
    """What one real call did. It returned, raised, or was still going when its time was up."""

    names: tuple[str, ...] | None = None  # of the numbers that it returned, such as `result[0]`
    values: tuple[float, ...] = ()
    raised: str = ""  # what went wrong, in words
    exception: str = ""  # its type, as the lifted function's guard names it
    frames: tuple[Place, ...] = ()  # the calls that led there, outermost first
    is_endless: bool = False
    unopened: tuple[str, ...] = ()  # the parts of what it returned that may hold further numbers


@record
class Versions:
    version: str  # of the interpreter or the compiler
    libraries: dict[str, str]  # the C library, and the packages whose arithmetic a lifted function uses


class LibraryFunction(NamedTuple):
    name: str  # such as `scipy.special.erfc`
    arity: int
    operators: frozenset[str]  # those of `ir.operators.LIBRARY` that it was lifted to
    version: str  # of all that its values depend on


@record
class Lifted:
    """A function as A-IR. Each model has the contract's inputs, no rules, and as results all that is returned."""

    model: Model
    # The same with every branch of the source, even one that changes no result. The real function must be run
    # through each arm that has a span.
    with_arms: Model
    versions: Versions
    libraries: tuple[LibraryFunction, ...] = ()  # each is measured before a proof may rest on its error bound
    is_reordered: bool = False  # the real code may add up in another order
    doubts: tuple[Doubt, ...] = ()  # what else the lifter cannot vouch for
    target: Target = "strict"  # what its compiler may do. The models are as written
    mistakes: tuple[Diagnostic, ...] = ()  # in its units, of those that only running it shows
    caveats: tuple[str, ...] = ()  # what a report must say is not judged
    framework: str = ""  # whose tensors it takes. That computes a gradient, which `RealFunction.gradient_of` asks for


@record
class Around:
    """A function that is lifted but for some compiled calls, whose values a real run supplies at each point.

    The model's outputs are the function's own results, then 1 or 0, and then what the calls return. With 0, its first
    results are just the first outputs; with 1, it computes them. Its other results are what the calls are given.
    """

    real: "RealFunction"  # gives those outputs
    model: Model
    calls: tuple[tuple[str, Span], ...]  # each by its name


class SourceFiles:
    """Gives each file that a language's own tools name its place among a model's sources."""

    def __init__(self, sources: Sources, own: str = "") -> None:
        """`own` is their name for the model's own file, if that holds the function."""
        self._sources = sources
        self.own = own
        self._others = dict(sources.others)

    @property
    def sources(self) -> Sources:
        return Sources(self._sources.text, self._sources.path, dict(self._others))

    def file_of(self, name: str) -> str:
        if name == self.own:
            return ""
        if name.startswith("<"):
            return name
        try:
            return Path(os.path.relpath(name, Path(self._sources.path).parent)).as_posix()
        except ValueError:  # on another drive
            return name

    def add(self, texts: Mapping[str, str]) -> None:
        for name, text in texts.items():
            file = self.file_of(name)
            if file and file not in self._others:
                self._others[file] = as_saved(name, text)

    def span(self, place: Place | None) -> Span:
        if not place:
            return NOWHERE
        name, line, column, end_line, end_column = place
        return Span(line, column, end_line, end_column, self.file_of(name))


class Host(Protocol):
    """Where the functions of one file or module run, such as a child process. It starts when it is first needed."""

    def close(self) -> None:
        """Leave nothing running. It can still be used afterwards."""


@record(kw_only=True)
class RealFunction(ABC):
    """Goes to workers, so it must pickle. A method that runs code may raise `ProgramFailed`.

    As a `Simulator`, it supplies a black box's outputs.
    """

    host: Host
    target: str = ""  # `module:name` or `file:name`; empty for a function in hand
    timeout_ms: float = DEFAULT_TIMEOUT_MS  # for each call
    # The rest is set when it is bound to a contract.
    inputs: tuple[Input, ...] = ()  # a row has a number for each. `v[0]` is an element of the parameter `v`
    passed_as: tuple[str, ...] = ()  # the parameters that get the inputs, if those have other names
    precision: Precision = "f64"
    arguments: Mapping[str, Argument] = field(default_factory=dict)
    outputs: Mapping[str, str] | None = None  # the names and units of the numbers wanted; None for all, as named
    output_units: Mapping[str, str] = field(default_factory=dict)  # of the outputs that the contract declares
    # The returned numbers that are given as two parts, even where they are real. `*` is any of a complex type.
    complex_results: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()  # the contract's statements to run before the first call
    vectorised: bool = False  # it takes and gives an array with a row for each point
    is_exact: bool = False  # it is a reference: each value is followed by what its rounding to a float left out
    # If given, its numbers are the framework's gradient of the sum of these: `gradient[2]` is that by the third input.
    gradient_of: tuple[str, ...] = ()
    widened_to: Precision | None = None  # the least precision that it is to be lifted in
    failure: str = ""  # why it cannot be called at all

    @abstractmethod
    def describe(self, checkpoint: Checkpoint) -> Description: ...

    @abstractmethod
    def lift(self, files: SourceFiles, checkpoint: Checkpoint) -> Lifted:
        """Adds each file that it reaches to `files`. Raises `Obstacle`."""

    @abstractmethod
    def outcomes(self, rows: Sequence[Row], checkpoint: Checkpoint, seconds: float | None = None) -> list[Outcome]:
        """Raises `Died` if a call ends its process. With `seconds`, one that takes longer `is_endless`."""

    @abstractmethod
    def probe(
        self, function: LibraryFunction, inputs: tuple[Input, ...], rows: Sequence[Row], checkpoint: Checkpoint
    ) -> tuple[Model, list[Outcome]]:
        """One of the library functions that it calls, alone: lifted, and really called. Raises `Obstacle`."""

    @abstractmethod
    def reproduction(self, description: Description, row: Row) -> str:
        """A line that a user can paste to call it at this point. Empty if there is none."""

    @abstractmethod
    def with_texts(self, texts: Mapping[str, str]) -> Self:
        """The same function, where these texts stand for the files at these absolute paths. Raises `Refused`."""

    def lift_around(self, files: SourceFiles, rows: Sequence[Row], checkpoint: Checkpoint) -> Around:
        """For a black box, which it may call at these points. Raises `Obstacle`."""
        raise Obstacle("nothing is lifted around a call")

    def evaluated(self, argument: Argument, checkpoint: Checkpoint) -> Argument:
        """Plain data in place of an expression that gives such. Raises `Refused` if it cannot be evaluated."""
        return argument

    def fitted(self, rows: Sequence[Row], may_call: bool, checkpoint: Checkpoint) -> Self:
        """Knowing how it takes its inputs, which calls at these points may show. Raises `Misfit`."""
        return self

    @property
    def late_inputs(self) -> Sequence[str]:
        """The attributes that are assigned after a constructor that may have derived others from them."""
        return ()

    @property
    def has_gradient(self) -> bool:
        """Whether it takes the tensors of a framework that has a backward pass."""
        return False

    def versions(self, checkpoint: Checkpoint) -> Versions | None:
        """What a black box runs on."""
        return None

    def users_files(self, checkpoint: Checkpoint) -> list[str]:
        """The absolute paths that it may depend on, though lifting did not reach them.

        They are of source, of data, of files that were sought in vain, and of folders of installed packages.
        """
        return []

    def texts(self, files: Sequence[str], checkpoint: Checkpoint) -> dict[str, str]:
        """Of files that an outcome's frames name. Each is empty if it cannot be had."""
        return dict.fromkeys(files, "")

    def transcribed(self) -> AbstractContextManager[Transcript | None]:
        """Gathers all that is asked of it meanwhile, for the cache. None if its results cannot be kept."""
        return nullcontext()

    def answers_alike(self, transcript: Transcript, checkpoint: Checkpoint) -> bool:
        """Whether it answers each request as it did then."""
        return False

    def results_for(self, returned: Sequence[str], outputs: Sequence[str]) -> list[str]:
        """Which of the numbers that it returns each output is. Raises `Obstacle`."""
        if len(returned) != len(outputs):
            raise Obstacle(f"it returns {len(returned)} numbers, but the model declares {', '.join(outputs)}")
        return list(returned)

    def evaluate(self, rows: Sequence[Row], checkpoint: Checkpoint) -> list[Answer]:
        return [Answer(each.values, raised=shortened(each.raised)) for each in self.outcomes(rows, checkpoint)]

    def close(self) -> None:
        self.host.close()


# Binds a function to its own contract, given the texts that stand for files, and draws some points of its domain.
Sample = Callable[[RealFunction, Mapping[str, str], Checkpoint], tuple[RealFunction, list[Row]]]

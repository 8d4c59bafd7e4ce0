"""What repairs ask of a language: how its expressions are written, and how to change them and nothing else."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from aporia.ir.elements import Array
from aporia.ir.model import Input
from aporia.ir.terms import Term
from aporia.source.sources import Sources
from aporia.source.spans import Span

# The `unit` of a term that stands for a whole array. A `call` of one of these takes an array, and gives a number.
ARRAY, REDUCTIONS = "[]", ("sum", "mean", "norm", "largest", "len")


class Shift(NamedTuple):
    """Takes one of its own elements from each of some arrays."""

    names: tuple[str, ...]
    centre: str  # `first`, `largest` or `smallest`
    is_restored: bool  # it is added to what the function returns


class Shape(NamedTuple):
    """One written expression. `op` is a key of `OPERATORS`, `if`, `number`, `name` or `call`; else it is empty."""

    op: str
    operands: tuple[Span, ...] = ()  # without brackets around them, like the spans of instructions


class Replacement(NamedTuple):
    span: Span
    term: Term
    lets: tuple[tuple[str, Term], ...] = ()  # new names that the term reads, each after those that it reads itself

    def without_lets(self) -> Term:
        term = self.term
        for text, value in reversed(self.lets):
            term = term.replaced({Term("name", text=text): value})
        return term


class Spelling(NamedTuple):
    """How to write new terms in a language whose functions take many kinds of number. The first is the plainest."""

    in_other_library: bool = False  # in NumPy where the code has `math`, or the reverse
    for_floats_only: bool = False  # any other kind of number keeps the old form
    is_quiet: bool = False  # an arm that is computed but not chosen gives no warning


class Editor(Protocol):
    """For one state of the sources. A change gives new sources, which need not load."""

    @property
    def sources(self) -> Sources: ...

    @property
    def lacking(self) -> frozenset[str]:
        """The operations that cannot be written."""

    def shape(self, span: Span) -> Shape | None:
        """None unless an expression stands there, in a file that is the user's to change."""

    def is_shared(self, span: Span) -> bool:
        """Whether code other than the model may call what stands there, with any arguments."""

    def is_sole_source(self, name: str, value: Span, use: Span) -> bool:
        """Whether the expression at `value` could stand for the name at `use`, for every caller."""

    def can_write_out(self, span: Span) -> bool:
        """Whether the operations behind an expression are all that it does, for every caller."""

    def raises_on_overflow(self, span: Span) -> bool:
        """Whether a library function that is written there raises an exception rather than give an infinity."""

    def encoding(self, file: str) -> str: ...

    def whole(self, span: Span, within: Span | None = None) -> Span | None:
        """The expression with whatever is written around it and computes nothing, such as a unit."""

    def copy(self, span: Span) -> str:
        """The text of an expression; empty if it cannot be written just anywhere, as one with a line break cannot."""

    def with_unit(self, number: str, unit: str) -> str: ...

    def replace(self, replacements: Sequence[Replacement], spelling: Spelling) -> Sources | None:
        """Adds the brackets and imports that the new terms need, and removes names that only the old ones read.

        None if they cannot be spelled so.
        """

    def arrays_of(self, span: Span, known: Mapping[str, Array]) -> list[str]:
        """The parameters of the function around the span that are arrays, or the model's inputs that are."""

    def shift(self, span: Span, shift: Shift) -> Sources | None:
        """At the start of the function around the span."""

    def compensate(self, spans: Sequence[Span]) -> Sources | None:
        """Has the sums of many terms at these places add their rounding errors back. None if there is none."""

    def narrow(self, spec: Input, values: Sequence[float]) -> Sources | None:
        """Gives an input these two bounds, or these choices."""

    def assume(self, condition: str, after: Span) -> Sources | None:
        """Adds a condition, given in the model language, below the declaration at `after`."""

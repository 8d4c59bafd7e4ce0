"""What repairs ask of a language: how its expressions are written, and how to change them and nothing else."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple, Self

from aporia.ir.elements import Array
from aporia.ir.model import Input
from aporia.ir.terms import Term
from aporia.source.edits import Edit
from aporia.source.sources import Sources
from aporia.source.spans import LINE_BREAK, Span

# The `unit` of a term that stands for a whole array. A `call` of one of these takes an array, and gives a number.
ARRAY, REDUCTIONS = "[]", ("sum", "mean", "norm", "largest", "smallest", "len")
# A longer line is broken at the parts of an `if` and the signs of a sum.
LONGEST_LINE = 100


class Shift(NamedTuple):
    """Takes a centre from each of some arrays, or divides each by its size."""

    names: tuple[str, ...]
    centre: str  # its `first`, `largest` or `smallest` element, its `mean`; or `size`, the largest magnitude
    is_restored: bool  # it is put back into what the function returns


class Shape(NamedTuple):
    """One written expression. `op` is a key of `OPERATORS`, `if`, `number`, `name` or `call`; else it is empty."""

    op: str
    operands: tuple[Span, ...] = ()  # without brackets around them, like the spans of instructions


class Replacement(NamedTuple):
    span: Span
    term: Term
    lets: tuple[tuple[str, Term], ...] = ()  # new names that the term reads, each after those that it reads itself
    stem: str = "value"  # of a name for the term itself, should it need one
    floats: frozenset[str] = frozenset()  # names in the old expression that hold floats in the model

    @property
    def terms(self) -> list[Term]:
        return [self.term, *(value for _, value in self.lets)]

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
    never_raises: bool = False  # nor does it raise, as a division or a power of plain floats can
    allows_empty: bool = False  # the largest element of an empty array counts as 0
    allows_infinity: bool = False  # and so does one that is infinite


class Idiom(NamedTuple):
    """A whole change that a language proposes for a function that takes tensors."""

    title: str
    sources: Sources
    gives_new_values: bool = False  # where the old code had none, as it does what a vanished epsilon was meant to do


class EditedFile(ABC):
    """One file's text. A language adds its syntax tree."""

    def __init__(self, sources: Sources, name: str) -> None:
        self.sources, self.name = sources, name
        self.text, self.lines = sources.texts.get(name, ""), sources.lines(name)
        self.line_ending = (LINE_BREAK.findall(self.text) or ["\n"])[0]

    def before(self, span: Span) -> str:
        """What stands before the span on its first line."""
        return self.lines[span.line - 1][: span.column - 1]

    def after(self, span: Span) -> str:
        """What stands after the span on its last line."""
        return self.lines[span.end_line - 1][span.end_column - 1 :]

    def whole_lines(self, span: Span) -> Span:
        return Span(span.line, 1, span.end_line + 1, 1, self.name)

    def without_unread(self, edited: Sources) -> Sources:
        """The edited sources, without the definitions that this text reads and they no longer do."""
        while edits := list(type(self)(edited, self.name).removing(self)):
            edited = edited.edited(edits)
        return edited

    @abstractmethod
    def removing(self, earlier: Self) -> Iterable[Edit]:
        """Removes each definition that the earlier text reads and this one does not."""


class Editor(ABC):
    """For one state of the sources. A change gives new sources, which need not load."""

    lacking: frozenset[str] = frozenset()  # the operations that cannot be written

    def __init__(self, sources: Sources) -> None:
        self.sources = sources

    @abstractmethod
    def shape(self, span: Span) -> Shape | None:
        """None unless an expression stands there, in a file that is the user's to change."""

    @abstractmethod
    def is_shared(self, span: Span) -> bool:
        """Whether code other than the model may call what stands there, with any arguments."""

    @abstractmethod
    def is_sole_source(self, name: str, value: Span, use: Span) -> bool:
        """Whether the expression at `value` could stand for the name at `use`, for every caller."""

    def can_write_out(self, span: Span) -> bool:
        """Whether the operations behind an expression are all that it does, for every caller."""
        return True

    def raises_on_overflow(self, span: Span) -> bool:
        """Whether a library function that is written there raises an exception rather than give an infinity."""
        return False

    def words_in_scope(self, span: Span) -> str:
        """A text with every name that a new one at the span must differ from."""
        return self.sources.texts[span.file]

    def encoding(self, file: str) -> str:
        return "utf-8"

    @abstractmethod
    def whole(self, span: Span, within: Span | None = None) -> Span | None:
        """The expression with whatever is written around it and computes nothing, such as a unit."""

    def copy(self, span: Span) -> str:
        """The text of an expression; empty if it cannot be written just anywhere, as one with a line break cannot."""
        return self.sources.text_at(span) if span.line == span.end_line else ""

    def with_unit(self, number: str, unit: str) -> str:
        return number

    @abstractmethod
    def replace(self, replacements: Sequence[Replacement], spelling: Spelling) -> Sources | None:
        """Adds the brackets and imports that the new terms need, and removes names that only the old ones read.

        None if they cannot be spelled so.
        """

    def idioms(self, origin: Span, framework: str) -> Iterable[Idiom]:
        """For the operation that is blamed, the likeliest first."""
        return ()

    @abstractmethod
    def arrays_of(self, span: Span, known: Mapping[str, Array]) -> list[str]:
        """The parameters of the function around the span that are arrays, or the model's inputs that are."""

    @abstractmethod
    def shift(self, span: Span, shift: Shift, spelling: Spelling) -> Sources | None:
        """At the start of the function around the span."""

    @abstractmethod
    def compensate(self, spans: Sequence[Span]) -> Sources | None:
        """Has the sums of many terms at these places add their rounding errors back. None if there is none."""

    @abstractmethod
    def narrow(self, spec: Input, values: Sequence[float]) -> Sources | None:
        """Gives an input these two bounds, or these choices."""

    @abstractmethod
    def assume(self, condition: str, after: Span) -> Sources | None:
        """Adds a condition, given in the model language, below the declaration at `after`."""


def free_name(stem: str, text: str, taken: set[str]) -> str:
    """`stem`, `stem2` or the like: one that is no word of the text, nor among `taken`, to which it is added."""
    words = taken.union(re.findall(r"\w+", text))
    candidates = (f"{stem}{n}" if n > 1 else stem for n in count(1))
    name = next(each for each in candidates if each not in words)
    taken.add(name)
    return name

"""The state of lowering one statement, and the steps that every construct is made of.

Arrays and calls are written out, so that the A-IR is scalar. A keystroke needs no A-IR, and cannot wait for a
thousand elements. So it asks for a sketch, which leaves out the instructions of arithmetic, and checks only the ends
of a long array, where an index goes wrong.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import field
from typing import Any, Literal, NamedTuple, TypeVar

from aporia.frontends.ap.semantics import units
from aporia.frontends.ap.semantics.builtins import CONSTANTS, FUNCTIONS, evaluate
from aporia.frontends.ap.semantics.operations import common_shape
from aporia.frontends.ap.semantics.unit_names import OwnUnit
from aporia.frontends.ap.semantics.values import (
    Fragment,
    Home,
    Meaning,
    Problem,
    Type,
    Value,
    named_slots,
    read_at,
    read_slots,
)
from aporia.frontends.ap.syntax import tree
from aporia.ir import model as ir
from aporia.ir.builder import Builder
from aporia.ir.limits import SIZE_LIMIT
from aporia.records import record
from aporia.source.diagnostics import Diagnostic
from aporia.source.sources import STANDARD_FILE
from aporia.source.spans import Span

Item = TypeVar("Item")

TOO_LARGE = f"with each array and `fn` call written out, a model may have at most {SIZE_LIMIT:,} terms"
# Terms that are lowered only to be dropped, such as indices, count against this.
_MOST_WORK = 3 * SIZE_LIMIT
# A sketch checks this many elements at each end.
_ENDS = 2
# A larger array inside a call gets no names, or each of n calls would name all n elements.
_MOST_NAMED = 16
_OWN_PLACE = Home()


class PastLimit(Exception):
    """Abandons the whole statement."""


@record(frozen=False, slots=True)
class Frame:
    """The statement itself, or one call of a `fn`."""

    scope: Mapping[str, Meaning]
    home: Home = _OWN_PLACE  # of the statement at hand
    names: dict[str, Value] = field(default_factory=dict)  # parameters and the like, which hide the scope
    states: set[str] = field(default_factory=set)  # among those
    tolerances: tuple[Value, ...] = ()  # after `within`
    equality: tree.Node | None = None  # the `==` that means `~`


class Mark(NamedTuple):
    """How much there was of each thing."""

    block: int
    outermost: int
    units: int
    variables: int
    size: int
    tables: tuple[int, ...]


class Emitter(ABC):
    """After an error the value is unknown, so the rest is still checked; the instructions are then never used."""

    def __init__(self, scope: Mapping[str, Meaning], precision: ir.Precision, sketch: bool) -> None:
        self.build = Builder(precision)
        self.fragment = Fragment(self.build.block, self.build.units)
        self.frame = Frame(scope)
        self.precision = precision
        self.sketch = sketch
        self.expands_calls = True
        self.needs_constants = True  # if not, a sketch may abridge a constant array too
        self.moving: set[int] = set()  # its own slots that a loop still changes
        self.library_values: dict[tree.Definition, list[Value]] = {}
        self.depth = self.trials = self._work = 0
        self._reads: dict[str, Value] = {}
        self._read_types: list[Type] = []
        self._skipped: set[tree.Node] = set()

    @abstractmethod
    def lower(self, node: tree.Node) -> Value: ...

    @abstractmethod
    def apply(self, name: str, node: tree.Node, *operands: Value) -> Value: ...

    def at(self, node: tree.Node) -> Builder:
        file, offset = self.frame.home
        line, column, end_line, end_column, _ = self.build.span = node.span
        if file or offset:
            self.build.span = Span(line + offset, column, end_line + offset, end_column, file)
        return self.build

    def report(self, diagnostic: Diagnostic) -> None:
        calls, call = self.build.calls, None
        if calls:
            names = [each.name for each in calls if each.span.file != STANDARD_FILE]
            call = ir.Call(names[-1], calls[0].span) if names else None
        problem = Problem(diagnostic, self.frame.home, call)
        if problem not in self.fragment.problems[-20:]:  # each element of an array would repeat it
            self.fragment.problems.append(problem)

    def has_failed(self, since: int) -> bool:
        """Whether there is an error after that many problems."""
        return any(problem.diagnostic.severity == "error" for problem in self.fragment.problems[since:])

    def missing(self, node: tree.Name | tree.Call) -> None:
        self.fragment.unresolved.append((node, self.frame.home.line))

    def spend(self, terms: int) -> None:
        self.fragment.size += terms
        self._work += terms
        if self.fragment.size > SIZE_LIMIT or self._work > _MOST_WORK:
            raise PastLimit(TOO_LARGE)

    def sample(self, items: Sequence[Item]) -> Sequence[Item]:
        """All of them, or in a sketch those at the ends."""
        if not self.sketch or len(items) <= 2 * _ENDS:
            return items
        return [*items[:_ENDS], *items[-_ENDS:]]

    def over(self, write: Callable[..., int], *columns: Sequence[int]) -> Sequence[int]:
        """The slots that `write` gives, element by element. A column of one spreads over the others."""
        size = max(map(len, columns)) if all(columns) else 0
        if size > 1:
            self.spend(size)
            if self.sketch:
                return (write(*(column[0] for column in columns)),) * size
        return tuple(map(write, *(column if len(column) == size else (*column,) * size for column in columns)))

    def constant(self, number: float, node: tree.Node) -> Value:
        own = Type("number", units.PURE, True, number, (), None, number.is_integer())
        return Value((self.build.register() if self.sketch else self.at(node).literal(number),), own, node)

    def count(self, number: float, node: tree.Node) -> Value:
        return Value((self.at(node).literal(float(number)),), counted(number), node)

    def emit(self, name: str, operands: Sequence[Value], result: Type, node: tree.Node) -> Value:
        """`result` is the type of one element."""
        for operand in operands:
            if operand.type.shape:
                return self._emit_array(name, operands, result, node)
        if self.sketch:
            return Value((self.build.register(),), result, node)
        slot = self.at(node)(name, *[operand.slots[0] for operand in operands], unit=unit_text(result))
        return Value((slot,), result, node)

    def _emit_array(self, name: str, operands: Sequence[Value], result: Type, node: tree.Node) -> Value:
        build, unit = self.at(node), unit_text(result)
        result = result._replace(shape=common_shape(node.span, operands), constant=None, counted=False)
        columns = [each.type.elements or (each.type.constant,) * result.size for each in operands]
        if result.kind == "number" and self.needs_constants and all(each and each[0] is not None for each in columns):
            result = result._replace(elements=tuple(evaluate(name, *row) for row in zip(*columns, strict=False)))
        slots = self.over(lambda *row: build(name, *row, unit=unit), *(operand.slots for operand in operands))
        return Value(slots, result, node)

    def read(self, name: tree.Name, own: Type) -> Value:
        """A name that another statement declares."""
        if value := self._reads.get(name.text):
            return value.at(name)
        slots = read_slots(len(self._reads), own.size)
        value = self._reads[name.text] = Value(slots, own._replace(moves=False) if own.moves else own, name)
        self._read_types.append(own)
        self.fragment.reads.append(name.text)
        return value

    def moves(self, slot: int) -> bool:
        return slot in self.moving if slot >= 0 else self._read_types[read_at(slot)[0]].moves

    def shown_unit(self, slot: int) -> str:
        return self.fragment.units[slot] if slot >= 0 else unit_text(self._read_types[read_at(slot)[0]])

    def show_unit(self, value: Value) -> None:
        """Gives the value's own registers its unit."""
        if value.type.kind in ("number", "complex") and self.fragment.units and not self.sketch:
            for slot in self.sample(value.slots):
                if slot >= 0:
                    self.fragment.units[slot] = unit_text(value.type)

    def bind(self, name: tree.Name, kind: Literal["let", "state"], value: Value) -> None:
        """Gives a name inside a call its value."""
        self.frame.names[name.text] = value
        if value.type.kind in ("number", "complex", "truth") and len(value.slots) <= _MOST_NAMED and not self.sketch:
            span, calls = self.at(name).span, self.build.calls
            for own, element, slot in named_slots(name.text, value.type, value.slots):
                self.fragment.variables.append(ir.Variable(own, kind, slot, span, True, calls, element))

    def is_visible(self, name: str) -> bool:
        return name in self.frame.names or name in self.frame.scope

    def unit(self, written: tree.UnitText) -> units.Unit:
        own = {}
        for factor in written.factors:
            if isinstance(meaning := self.frame.scope.get(tree.unit_key(factor.name)), OwnUnit):
                own[factor.name] = meaning
        return units.resolve(written, own)

    def skip(self, node: tree.Node) -> None:
        """Checks the names in an expression that is not lowered."""
        if node not in self._skipped and not self.build.calls:
            self._skipped.add(node)
            nodes = list(tree.walk(node))
            for name in tree.free_names(nodes):
                if not (self.is_visible(name.text) or name.text in CONSTANTS or self._is_function(name.text)):
                    self.missing(name)
            for call in nodes:
                if isinstance(call, tree.Call) and not self._is_function(call.function.text):
                    self.missing(call)

    def _is_function(self, name: str) -> bool:
        return name in FUNCTIONS or name in self.frame.names or tree.function_key(name) in self.frame.scope

    def mark(self) -> Mark:
        fragment = self.fragment
        lengths = len(self.build.block), len(fragment.block), len(fragment.units), len(fragment.variables)
        return Mark(*lengths, fragment.size, (len(fragment.rules), len(fragment.errors), len(self.library_values)))

    def undo(self, mark: Mark) -> None:
        """Drops all code since the mark."""
        fragment = self.fragment
        del self.build.block[mark.block :], fragment.block[mark.outermost :]
        del fragment.units[mark.units :], fragment.variables[mark.variables :]
        fragment.size = mark.size
        tables: tuple[dict[Any, Any], ...] = fragment.rules, fragment.errors, self.library_values
        for table, length in zip(tables, mark.tables, strict=True):
            while len(table) > length:
                table.popitem()

    def forget(self, mark: Mark) -> None:
        """Drops the code of a constant whose value is all that was wanted, unless that code does more."""
        if all(isinstance(each, (ir.Constant, ir.Operation)) for each in self.build.block[mark.block :]):
            self.undo(mark)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """What is lowered in here leaves only its types behind."""
        mark, problems, unresolved = self.mark(), len(self.fragment.problems), len(self.fragment.unresolved)
        self.trials += 1
        try:
            yield
        finally:
            self.trials -= 1
            self.undo(mark)
            del self.fragment.problems[problems:], self.fragment.unresolved[unresolved:]

    @contextmanager
    def naming(self, names: Iterable[tuple[str, Value]]) -> Iterator[None]:
        outer = self.frame.names
        self.frame.names = outer | dict(names)
        try:
            yield
        finally:
            self.frame.names = outer


def counted(number: float) -> Type:
    return Type("number", constant=float(number), whole=True, counted=True)


def unit_text(own: Type) -> str:
    return "" if own.unit is units.PURE else units.display(own.unit)

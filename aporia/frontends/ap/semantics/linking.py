"""Gives fragments their registers and their lines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeVar

from aporia.frontends.ap.caches import Memo
from aporia.frontends.ap.semantics.emitter import unit_text
from aporia.frontends.ap.semantics.names import Binding
from aporia.frontends.ap.semantics.values import Fragment, named_slots, read_at
from aporia.ir import model as ir
from aporia.ir.builder import Builder, relocated
from aporia.source.spans import Span

Key = TypeVar("Key")
Record = TypeVar("Record", ir.Error, ir.Variable)

_KINDS: dict[str, Literal["let", "state", "output"]] = {"state": "state", "counter": "state", "output": "output"}


class Part(NamedTuple):
    fragment: Fragment
    line: int
    bindings: Sequence[Binding] = ()  # one for each of its values


class LoopPart(NamedTuple):
    passes: Part
    counter: Binding | None
    body: "list[Part | LoopPart]"
    until: Part | None
    span: Span


class _Linked(NamedTuple):
    block: ir.Block
    values: list[tuple[int, ...]]
    variables: list[ir.Variable]


class Linker:
    """Collects all that a model holds besides its inputs and relations."""

    def __init__(self, precision: ir.Precision, declared: Mapping[str, Binding]) -> None:
        self.build = Builder(precision)
        self.variables: list[ir.Variable] = []
        self.elements: dict[Binding, list[ir.Variable]] = {}
        self.traces: list[ir.Trace] = []
        self.rules: dict[ir.Rule, int] = {}
        self.errors: dict[ir.Error, int] = {}
        self._declared = declared
        self._registers: dict[str, tuple[int, ...]] = {}

    def declare(self, binding: Binding) -> None:
        """An input or an output."""
        registers = tuple(self.build.register(unit_text(binding.type)) for _ in range(binding.type.size))
        # The two parts of a number are declared side by side.
        self._bind(binding, registers[::2] + registers[1::2] if binding.type.kind == "complex" else registers)

    def link(self, parts: list[Part | LoopPart]) -> None:
        for part in parts:
            if isinstance(part, Part):
                self._part(part)
            else:
                self._loop(part)

    def _loop(self, part: LoopPart) -> None:
        build, counter = self.build, part.counter
        count = self._part(part.passes)[0][0]
        if counter:
            # It is counted up as a pass starts, so that `until` reads the number of the pass that has just ended.
            build.span = counter.span
            self._bind(counter, (number := build.copy(build.literal(-1.0)),))
        with build.nested(is_loop=True) as body:
            if counter:
                build.advance(number, build("add", number, build.literal(1.0)))
            self.link(part.body)
            until = self._part(part.until)[0][0] if part.until else None
        build.span = part.span
        build.loop(count, body, until)

    def _part(self, part: Part) -> list[tuple[int, ...]]:
        """Gives the registers of its values."""
        fragment, line, bindings = part
        # A library's lines are true already.
        lines = (line, *[self._declared[key].placed.line if key in self._declared else 0 for key in fragment.files])
        place = _placing(fragment, lines) if fragment.rules or fragment.errors else _unmoved
        rules = [_index(self.rules, replace(rule, span=place(rule.span))) for rule in fragment.rules.values()]
        errors = [_index(self.errors, _placed(each, place)) for each in fragment.errors]
        reads = tuple([self._registers[name] for name in fragment.reads])
        linked = _link(fragment, len(self.build.units), reads, lines, tuple(rules), tuple(errors))
        self.build.units += fragment.units
        self.build.block += linked.block
        self.variables += linked.variables
        for binding, registers in zip(bindings, linked.values, strict=False):
            self._bind(binding, registers)
        return linked.values

    def _bind(self, binding: Binding, registers: tuple[int, ...]) -> None:
        named, unit = named_slots(binding.name, binding.type, registers), binding.type
        if binding.kind == "trace":
            self.build.span = binding.value_span
            for name, element, register in named:
                self.build.watch(len(self.traces), register)
                self.traces.append(ir.Trace(name, unit_text(unit), binding.span, element))
            return
        kind, local = _KINDS.get(binding.kind, "let"), binding.loop is not None
        self.elements[binding] = [
            ir.Variable(name, kind, register, binding.span, local, element=element) for name, element, register in named
        ]
        if binding.kind != "subject":
            self._registers[binding.name] = registers
        if binding.kind in ("let", "state", "counter"):
            self.variables += self.elements[binding]
        for register in registers if binding.kind == "state" else ():
            self.build.units[register] = unit_text(unit)  # it may have been inferred since


def _index(table: dict[Key, int], key: Key) -> int:
    return table.setdefault(key, len(table))


def _unmoved(span: Span) -> Span:
    return span


def _placing(fragment: Fragment, lines: tuple[int, ...]) -> Callable[[Span], Span]:
    starts = dict(zip(("", *fragment.files), lines, strict=True))

    def place(span: Span) -> Span:
        line, column, end_line, end_column, file = span
        start = starts[file]
        return tuple.__new__(Span, (line + start, column, end_line + start, end_column, "")) if start else span

    return place


def _placed(record: Record, place: Callable[[Span], Span]) -> Record:
    return replace(record, span=place(record.span), calls=tuple(ir.Call(name, place(at)) for name, at in record.calls))


@Memo
def _link(
    fragment: Fragment,
    first: int,
    reads: tuple[tuple[int, ...], ...],
    lines: tuple[int, ...],
    rules: tuple[int, ...],
    errors: tuple[int, ...],
) -> _Linked:
    def register(slot: int) -> int:
        if slot >= 0:
            return first + slot
        name, element = read_at(slot)
        return reads[name][element]

    place = _placing(fragment, lines)
    return _Linked(
        relocated(fragment.block, register, place, {"rule": rules, "error": errors}),
        [tuple(map(register, value.slots)) for value in fragment.values],
        [replace(_placed(each, place), register=register(each.register)) for each in fragment.variables],
    )

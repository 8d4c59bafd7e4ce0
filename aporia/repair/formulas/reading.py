"""Reads a formula off A-IR, in step with the text that it was written as."""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import NamedTuple

from aporia.frontends.editing import Editor, Shape
from aporia.ir.elements import arrays_by_element
from aporia.ir.formats import FORMATS
from aporia.ir.model import Branch, Calls, Constant, Copy, Operation, Register
from aporia.ir.operators import OPERATORS
from aporia.ir.terms import Term, apply, name, number
from aporia.records import record
from aporia.repair.formulas.layout import Layout, place_in, sources
from aporia.repair.search.programs import Program, names_in
from aporia.source.spans import NOWHERE, Span

# In operations, names and numbers. What lies beyond counts as a free name, and may be a formula of its own.
MOST_PARTS = 400
_MOST_PARTS_OF_A_CALL = 80
_DEEPEST = 60
# One text may be computed many times: in several calls, passes or elements. This many of them are sampled.
_MOST_INSTANCES = 8
_MOST_FORMULAS = 40
_TAKING_A_UNIT = ("add", "sub", "min", "max", "hypot")

Start = tuple[Register, Calls]  # a value, and the scope in whose names it is to be read


class WrittenTerm(NamedTuple):
    term: Term
    span: Span
    parts: tuple["WrittenTerm", ...] = ()  # one for each of `term.written`

    def walk(self) -> Iterator["WrittenTerm"]:
        yield self
        for part in self.parts:
            yield from part.walk()


class Instance(NamedTuple):
    register: Register
    free: dict[Term, Register]  # what each name with no definition stands for


@record
class Formula:
    program: Program
    placed: tuple[WrittenTerm, ...]  # one for each of its expressions
    instances: tuple[Instance, ...]
    scope: Calls
    is_shared: bool  # other code may call it, with any values of its free names
    read_elsewhere: tuple[Term, ...]  # those of its defined names that code outside it reads too
    floats: frozenset[str]  # those of its names that vary, and are no counts

    def holds(self, span: Span) -> bool:
        return any(each.span.covers(span) for each in self.placed)


def formulas_behind(registers: list[Register], layout: Layout, editor: Editor) -> list[Formula]:
    """The formulas that give these values, then those in the functions that they call and the states that they read."""
    pending: list[Start] = [(register, ()) for register in registers]
    seen, sites, formulas = set(pending), set(), list[Formula]()
    for register, scope in pending:
        if (definition := layout.definitions.get(register)) is None or register not in layout.varying:
            continue
        while (span := place_in(scope, definition)) is None:
            scope = scope[:-1]
        reader = _FormulaReader(layout, editor, register, scope)
        if span not in sites and len(formulas) < _MOST_FORMULAS and (program := reader.read()):
            sites.add(span)
            instances = _instances(reader, program, layout, editor)
            elsewhere, floats = reader.read_elsewhere(program), reader.floats()
            formulas.append(
                Formula(program, reader.placed, instances, scope, editor.is_shared(span), elsewhere, floats)
            )
            further = reader.further
        elif span in sites and len(pending) > MOST_PARTS:
            continue
        elif definition.calls != scope:
            further = [(register, definition.calls[: len(scope) + 1])]
        else:
            further = [(each, scope) for each in sources(definition)]
            further += [(each.source, each.calls) for each in layout.advances.get(register, ())]
        pending += [each for each in further if each not in seen]
        seen.update(further)
    return formulas


def _instances(first: "_FormulaReader", program: Program, layout: Layout, editor: Editor) -> tuple[Instance, ...]:
    others = [each for each in layout.instances(first.root, first.scope) if each[0] != first.root]
    readers = [_FormulaReader(layout, editor, *each) for each in others[:: -(-len(others) // _MOST_INSTANCES) or 1]]
    alike = [each for each in readers if each.read() == program]
    return tuple(Instance(each.root, each.free) for each in (first, *alike))


class _Unreadable(Exception):
    pass


class _FormulaReader:
    def __init__(self, layout: Layout, editor: Editor, root: Register, scope: Calls) -> None:
        self.root, self.scope = root, scope
        self.further: list[Start] = []
        self.free: dict[Term, Register] = {}
        self.placed: tuple[WrittenTerm, ...] = ()
        self._layout, self._editor = layout, editor
        self._registers: dict[Term, Register] = {}  # of each name
        self._position = self._root_position = layout.positions[root]
        self._size = 0
        self._e = FORMATS[layout.model.precision].round(math.e)

    def read(self) -> Program | None:
        """None if the value is not written as an expression that could be changed."""
        operation = self._layout.flow.operation(self.root)
        root = None if operation and OPERATORS[operation.operator].gives_truth else self._definition(self.root)
        if root is None or not root.term.args:
            return None
        defined: dict[Term, WrittenTerm] = {}
        # The latest first, so that a name which is given twice means its later value.
        while waiting := [each for each in self._registers if each not in defined and each not in self.free]:
            own = max(waiting, key=lambda each: self._layout.positions.get(self._registers[each], 0))
            register = self._registers[own]
            placed = self._definition(register, (own.text, root.span)) if register in self._layout.varying else None
            is_new = placed and all(placed.span != each.span for each in (root, *defined.values()))
            if placed and placed.term.args and is_new:
                defined[own] = placed
            elif self._can_be_watched(register):
                self.free[own] = register
                self.further.append((register, self.scope))
            else:
                return None
        self.placed = (*reversed(defined.values()), root)
        return Program(tuple(reversed(defined)), tuple(each.term for each in self.placed))

    def floats(self) -> frozenset[str]:
        layout = self._layout
        reals = {index for index, spec in enumerate(layout.model.inputs) if spec.kind == "real"}
        return frozenset(own.text for own, each in self._registers.items() if reals & layout.flow.upstream([each]))

    def read_elsewhere(self, program: Program) -> tuple[Term, ...]:
        layout = self._layout
        read = {result.register for result in layout.model.results}
        for register, definition in layout.definitions.items():
            place = place_in(self.scope, definition)
            if place and place != NOWHERE and not any(each.span.covers(place) for each in self.placed):
                read.update(layout.read_by(register))
        return tuple(each for each in program.names if self._registers[each] in read)

    def _definition(self, register: Register, use: tuple[str, Span] | None = None) -> WrittenTerm | None:
        """`use` is the name that stands for the value, and where the formula ends."""
        definition = self._layout.definitions.get(register)
        span = place_in(self.scope, definition)
        if span is None or isinstance(definition, Copy) or not (span := self._editor.whole(span)):
            return None
        if use and not self._editor.is_sole_source(use[0], span, use[1]):
            return None
        before = dict(self._registers), dict(self.free), self._size
        self._position = self._layout.positions[register]
        try:
            placed = self._placed(span, register, 0)
        except _Unreadable:
            placed = None
        if placed is None or not placed.term.args:
            self._registers, self.free, self._size = before
        return placed

    def _placed(self, span: Span, register: Register, depth: int) -> WrittenTerm:
        shape, definition = self._editor.shape(span), self._layout.definitions.get(register)
        self._size += 1
        if shape is None:
            raise _Unreadable
        if shape.op == "name":
            return WrittenTerm(self._name(self._editor.sources.text_at(span), register), span)
        if shape.op == "number" and isinstance(definition, Constant):
            return WrittenTerm(number(definition.value), span)
        before = dict(self._registers), dict(self.free)
        try:
            if self._size > MOST_PARTS or depth > _DEEPEST:
                raise _Unreadable
            is_shared = self._editor.is_shared(span)
            if is_shared and shape.op == "if":
                raise _Unreadable  # the author's guard stays as it is, and each arm is a formula of its own
            op, operands = _operation(definition)
            is_written_here = definition and (definition.span, definition.calls) == (span, self.scope)
            if op == shape.op and len(operands) == len(shape.operands) and is_written_here:
                parts = [self._placed(*each, depth + 1) for each in zip(shape.operands, operands, strict=True)]
                is_fixed_base = op == "pow" and (not is_shared or parts[0].term.op == "number")
                if is_fixed_base and self._layout.flow.constant(operands[0]) == self._e:
                    body, text = apply("exp", parts[1].term), self._editor.sources.text_at(span)
                    return WrittenTerm(Term("inlined", (body, parts[0].term, parts[1].term), text), span, tuple(parts))
                if op in _TAKING_A_UNIT:
                    parts = [self._with_unit(each, self._layout.model.units[register]) for each in parts]
                return WrittenTerm(apply(op, *(each.term for each in parts)), span, tuple(parts))
            placed = self._compound(span, register, "inlined" if shape.op else "sealed", depth)
            if is_shared and not self._holds_for_every_caller(placed, shape):
                raise _Unreadable
            return placed
        except _Unreadable:
            self._registers, self.free = before
            if not self._can_be_watched(register):
                raise
            self.free[own := self._name(self._editor.sources.text_at(span), register)] = register
            if register != self.root:
                self.further.append((register, self.scope))
            return WrittenTerm(own, span)

    def _holds_for_every_caller(self, compound: WrittenTerm, shape: Shape) -> bool:
        """The model has a default, a flag or a global only as its present value, which must not be written out."""
        if not self._editor.can_write_out(compound.span):
            return False
        operands = [span for span in shape.operands if not self._is_literal(span)]
        texts = {self._editor.sources.text_at(span) for span in operands}
        holes = {part.term for part in compound.parts if self._varies(part.term)}
        body = compound.term.args[0].replaced(dict.fromkeys(holes, number(0)))
        names = {part.text for part in names_in(body) if self._varies(part)}
        in_holes = {self._editor.sources.text_at(part.span) for part in compound.parts if part.term in holes}
        return len(names) == len(names_in(body)) and names | in_holes == texts

    def _varies(self, term: Term) -> bool:
        return any(self._registers.get(each) in self._layout.varying for each in names_in(term))

    def _is_literal(self, span: Span) -> bool:
        shape = self._editor.shape(span)
        if shape is None or shape.op in ("name", "call", ""):
            return False
        return all(map(self._is_literal, shape.operands))

    def _with_unit(self, part: WrittenTerm, unit: str) -> WrittenTerm:
        """A bare number has its unit from the term beside it, which a rewrite may take away."""
        if not (unit and part.term.op == "number" and part.term.value):
            return part
        bare = self._editor.sources.text_at(part.span)
        written = self._editor.with_unit(bare, unit)
        return part if written == bare else WrittenTerm(Term("sealed", (part.term,), written), part.span)

    def _compound(self, span: Span, register: Register, op: str, depth: int) -> WrittenTerm:
        """A call, a conversion or the like: the operations behind it, down to what is written inside it."""
        holes: dict[Register, WrittenTerm] = {}
        known: dict[Register, Term] = {}
        counted = count()

        def behind(value: Register) -> Term:
            if value not in known:
                if next(counted) > _MOST_PARTS_OF_A_CALL:
                    raise _Unreadable
                known[value] = read(value)
            return known[value]

        def read(value: Register) -> Term:
            definition = self._layout.definitions.get(value)
            place = span if definition and definition.span == NOWHERE else place_in(self.scope, definition)
            if place and place != span and span.covers(place):
                if any(each.span == place for each in holes.values()):
                    raise _Unreadable  # another element of an array
                holes[value] = self._placed(self._editor.whole(place, span) or place, value, depth + 1)
                return holes[value].term
            if isinstance(definition, Constant) and (place == span or not self._text_of(value, span)):
                return number(definition.value)
            if place != span:
                return self._name(self._text_of(value, span), value)
            if isinstance(definition, Copy) and value not in self._layout.advances:
                return behind(definition.source)
            operator, operands = _operation(definition)
            if not operator:
                raise _Unreadable
            return apply(operator, *map(behind, operands))

        body, definition = behind(register), self._layout.definitions.get(register)
        if definition and place_in(self.scope, definition) == span and definition.calls != self.scope:
            self.further.append((register, definition.calls[: len(self.scope) + 1]))
        parts = tuple(holes.values())
        return WrittenTerm(
            Term(op, (body, *(each.term for each in parts)), self._editor.sources.text_at(span)), span, parts
        )

    @cached_property
    def _elements(self) -> dict[str, str]:
        return arrays_by_element(self._layout.model)

    def _text_of(self, register: Register, within: Span) -> str:
        """One of its names; of several, one that is written within the span."""
        model = self._layout.model
        texts = [each.text for each, own in self._registers.items() if own == register]
        texts += [each.name for each in model.variables if each.register == register and each.calls in (self.scope, ())]
        if register < len(model.inputs):
            texts.append(model.inputs[register].name)
        words = re.findall(r"\w+", self._editor.sources.text_at(within))
        text = max(texts, key=words.__contains__, default="")
        return "" if text in self._elements else text  # a sum over an array is not to be written out by elements

    def _name(self, text: str, register: Register) -> Term:
        """Refused if the text would mean something else at the formula's end."""
        layout = self._layout
        if not text or (
            self._registers.setdefault(own := name(text), register) != register and not self._same(own, register)
        ):
            raise _Unreadable
        if layout.version(register, self._position) != layout.version(register, self._root_position):
            raise _Unreadable
        return own

    def _same(self, own: Term, register: Register) -> bool:
        first, second = (self._layout.definitions.get(each) for each in (self._registers[own], register))
        return isinstance(first, Constant) and isinstance(second, Constant) and first.value == second.value

    def _can_be_watched(self, register: Register) -> bool:
        """Whether its value can be had where the formula ends."""
        layout = self._layout
        around, blocks = layout.blocks.get(register, ()), layout.blocks[self.root]
        return blocks[: len(around)] == around or isinstance(layout.definitions[register], Constant)


def _operation(definition: object) -> tuple[str, tuple[Register, ...]]:
    if isinstance(definition, Operation):
        return "if" if definition.operator == "select" else definition.operator, definition.operands
    if isinstance(definition, Branch):
        return "if", (definition.condition, definition.then.value, definition.otherwise.value)
    return "", ()

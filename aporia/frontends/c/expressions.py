"""Evaluates expressions: names and their storage, operators, initialisers and calls."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import field, replace
from functools import partial
from typing import Any

from aporia.frontends.c.library import library_call
from aporia.frontends.c.paths import Path, Paths
from aporia.frontends.c.tree import INT, CType, Node, Symbol
from aporia.frontends.c.values import (
    FALSE,
    NULL,
    TRUE,
    Address,
    Content,
    Either,
    Number,
    Opaque,
    Pointer,
    Storage,
    Value,
    fixed,
    zero_of,
)
from aporia.frontends.c.writing import Block
from aporia.frontends.python.guest.lifting import instructions as code
from aporia.frontends.real import Refused
from aporia.ir.formats import Precision
from aporia.outside.answers import Checkpoint
from aporia.records import record

_MOST_CALLS = 48
# A larger object is refused: a table of this many numbers takes some seconds to read.
_MOST_CELLS = 100_000
_PLACES = ("name", "index", "member", "literal")


class TooDeep(code.NotLifted):
    """As a recursion is that only the inputs end."""


@record(frozen=False, eq=False)
class Frame:
    function: Node
    result: Storage
    storages: dict[Symbol | Node, Storage] = field(default_factory=dict)
    labels: dict[str, object] = field(default_factory=dict)  # that lie ahead in the open blocks, each with its key
    breaks: list[object] = field(default_factory=list)  # the keys of the loops and switches around
    continues: list[object] = field(default_factory=list)


class Expressions(Paths, ABC):
    cuts_recursion = False  # a function may call itself once, as for a reflection formula, and no more

    def __init__(
        self,
        precision: Precision,
        inputs: int,
        checkpoint: Checkpoint,
        defined: Callable[[Symbol], Symbol | None],
        changing: Collection[Symbol],
    ) -> None:
        """`defined` finds a symbol in the file that defines it. The `changing` statics start with no known value."""
        super().__init__(precision, inputs, checkpoint)
        self.frames: list[Frame] = []
        self.statics: dict[Symbol, Storage] = {}
        self.named: list[code.Named] = []
        self._defined, self._changing = defined, changing

    @abstractmethod
    def execute(self, node: Node) -> None: ...

    def value(self, node: Node) -> Value:
        self.spend()
        outer, self.place = self.place, node.place
        try:
            return self._value(node)
        finally:
            self.place = outer

    def discard(self, node: Node) -> Value:
        """Only its effects count, so `(void) unused;` reads nothing."""
        if node.bare.kind == "call":
            outer, self.place = self.place, node.bare.place
            self._called(node.bare, is_used=False)
            self.place = outer
        elif node.bare.kind != "name":
            self.value(node)
        return ()

    def condition(self, node: Node) -> Number:
        value = self.value(node)
        outer, self.place = self.place, node.place
        truth = self.is_true(value)
        self.place = outer
        return truth

    def storage(self, owner: Symbol | Node) -> Storage:
        """Of a variable or a compound literal."""
        if owner.type.cells > _MOST_CELLS:
            self.refuse(f"it has an object of over {_MOST_CELLS:,} values")
        if isinstance(owner, Symbol) and owner.is_static:
            return self._static(owner)
        storages = self.frames[-1].storages if self.frames else {}
        if owner not in storages:
            if not owner.type.cells:
                self.refuse("it has an array whose length is not a constant")
            storages[owner] = Storage(owner.name if isinstance(owner, Symbol) else "a literal", owner.type)
        return storages[owner]

    def initialised(self, type: CType, node: Node) -> Value:
        """The value that an initialiser gives an object of this type."""
        if node.kind != "list":
            if node.bare.kind == "string" and type.kind == "array":
                return (Opaque("it reads the characters of a string"),) * type.cells
            return self.cast(self.value(node), type)
        cells: list[Content] = [zero_of(leaf) for _, leaf in type.leaves]
        # What comes next in each aggregate that is being filled, outermost first. Inner braces may be left out.
        open_parts: list[Iterator[tuple[str, int, CType]]] = [_parts(type, 0)]
        for item in node.children:
            part = None
            if item.kind == "designated":
                if item.text:
                    self.refuse("an initialiser names a range")
                open_parts, part = self._designated(type, item.children[:-1])
                item = item.children[-1]
            while part is None and open_parts:
                part = next(open_parts[-1], None)
                if part is None:
                    open_parts.pop()
            if part is None:
                self.refuse("an initialiser has too many items")
            while part[2].is_aggregate and item.kind != "list" and item.type != part[2] and item.kind != "string":
                open_parts.append(_parts(part[2], part[1]))
                part = next(open_parts[-1])
            value = self.initialised(part[2], item)
            cells[part[1] : part[1] + part[2].cells] = value if isinstance(value, tuple) else [value]
        return tuple(cells) if type.is_aggregate else self.definite(cells[0])

    def cast(self, value: Value, type: CType) -> Value:
        if type.kind == "void":
            return ()
        if type.kind == "bool":
            return replace(self.is_true(value), type=type)
        if type.is_number:
            return self.converted(self.number(value), type)
        if type.kind == "other" and not isinstance(value, Symbol):
            self.refuse(f"it uses a `{type.name}`, which is not modelled")
        if isinstance(value, Number):
            return NULL if value.is_fixed and not value.fixed else self.pointer(value)
        if isinstance(value, Address | Either) and type.element and type.element.kind != "void":
            return self.each(value, partial(self._as_pointer_to, type.element))
        return value

    def name_value(self, symbol: Symbol | None, value: Value, place: code.Place, is_state: bool = False) -> None:
        """So that a finding can speak of the variable."""
        if symbol and isinstance(value, Number) and value.register is not None and not value.is_truth:
            self.named.append(code.Named(symbol.name, value.register, self.origin(place), is_state))

    def call(self, function: Node, arguments: Sequence[Value], is_used: bool = True) -> Value:
        """Of a definition. One whose result is not used need not return any."""
        *parameters, body = function.children
        assert function.symbol
        name = function.symbol.name
        if len(self.frames) == _MOST_CALLS:
            raise TooDeep(f"its calls go over {_MOST_CALLS} deep", self.place)
        if self.cuts_recursion and sum(each.function is function for each in self.frames) > 1:
            self.refuse(f"`{name}` calls itself, to a depth that depends on the inputs")
        if len(arguments) != len(parameters) and body.kind != "refused":
            self.refuse(f"it calls `{name}` with the wrong number of arguments")
        arguments = [self.cast(value, each.type) for value, each in zip(arguments, parameters, strict=False)]
        frame = Frame(function, Storage(f"the result of {name}", function.type))

        def run() -> None:
            if len(self.frames) > 1:
                self.calls = (*self.calls, (name, self.place))
            for parameter, value in zip(parameters, arguments, strict=False):
                assert parameter.symbol
                type = CType("pointer") if parameter.type.kind in ("array", "function") else parameter.type
                frame.storages[parameter.symbol] = storage = Storage(parameter.symbol.name, type)
                self.store(Address(storage, type), value)
            self.execute(body)

        self.frames.append(frame)
        ends = [*self.follow(self.path, run), *self.taken(frame)]
        self.frames.pop()
        own = {*frame.storages.values(), *([] if is_used else [frame.result])}
        self.join([Path(block, self.without(memory, own)) for block, memory in ends])
        return self._taken_out(frame.result) if is_used else ()

    def _taken_out(self, temporary: Storage) -> Value:
        contents = tuple(self.memory.pop((temporary, index), None) for index in range(temporary.type.cells))
        if temporary.type.kind == "void":
            return ()
        return contents if temporary.type.is_aggregate else self.definite(contents[0], temporary)

    def _value(self, node: Node) -> Value:
        operands = node.children
        if node.kind in _PLACES or (node.kind == "unary" and node.text == "*"):
            return self._read(node)
        match node.kind:
            case "number" if node.type.is_number:
                return fixed(node.value, node.type, self.origin())
            case "string":
                return Opaque("it reads the characters of a string", node.text)
            case "brackets":
                return self.value(operands[0])
            case "cast" if node.type.kind == "void":
                return self.discard(operands[0])
            case "cast":
                return self.cast(self.value(operands[0]), node.type)
            case "unary":
                return self._unary(node)
            case "binary" if node.text in ("&&", "||"):
                return self._logic(node)
            case "binary" if node.text == ",":
                self.value(operands[0])
                return self.value(operands[1])
            case "binary":
                return self._operated(node, node.text, *self._values(operands))
            case "assign":
                return self._assigned(node)
            case "choice":
                then, otherwise = (partial(self.value, each) for each in operands[1:])
                return self._chosen(node.type, self.condition(operands[0]), then, otherwise)
            case "call":
                return self._called(node)
            case "statements" if node.type.kind == "void":
                self.execute(operands[0])
                return ()
            case "statements":
                self.execute(replace(operands[0], kind="group", children=operands[0].children[:-1]))
                return self.value(operands[0].children[-1])
        return self.refuse(
            node.text if node.kind == "refused" else f"it uses a `{node.type.name}`, which is not modelled"
        )

    def _values(self, operands: Sequence[Node]) -> list[Value]:
        return self.in_any_order([partial(self.value, each) for each in operands])

    def _read(self, node: Node) -> Value:
        if node.type.kind == "function" or (node.symbol and node.symbol.type.kind == "function"):
            return node.symbol or self.value(node.children[0])
        place, type = self._place(node)
        if type.kind != "array":
            return self.load(place, type)
        assert type.element
        return self.part(place, 0, type.element, type.length)

    def _place(self, node: Node) -> tuple[Pointer, CType]:
        """The object that an expression stands for, and its type."""
        operands = node.children
        if node.kind == "brackets":
            return self._place(operands[0])
        outer, self.place = self.place, node.place
        if node.kind == "name" and node.symbol:
            storage = self.storage(node.symbol)
            found: tuple[Pointer, CType] = Address(storage, storage.type), storage.type
        elif node.kind == "member":
            found = self._member(node)
        elif node.kind == "index" or (node.kind == "unary" and node.text == "*"):
            found = self.element(self._pointed_at(node)), node.type
        else:  # a literal, or a struct that is only a value
            value = self.initialised(node.type, operands[0]) if node.kind == "literal" else self.value(node)
            found = Address(self.storage(node), node.type), node.type
            self.store(found[0], value)
        self.place = outer
        return found

    def _pointed_at(self, node: Node) -> Pointer:
        """Where an index, a `*` or a `->` leads, which need not be within bounds."""
        values = self._values(node.children)
        values.sort(key=lambda each: isinstance(each, Number))  # `2[v]` is `v[2]`
        pointer = self.pointer(values[0])
        if node.kind != "member":
            pointer = self.each(pointer, partial(self._as_pointer_to, node.type))
        return self.moved(pointer, "+", self.number(values[1])) if values[1:] else pointer

    def _member(self, node: Node) -> tuple[Pointer, CType]:
        owner = node.children[0]
        is_arrow = owner.type.kind in ("pointer", "array")
        type = owner.type.element if is_arrow else owner.type
        if type is None or type.kind != "struct":
            self.refuse("it uses a union, or a struct with a bit-field or an unnamed member")
        if is_arrow:
            place = self.element(self.each(self._pointed_at(node), partial(self._as_pointer_to, type)))
        else:
            place = self._place(owner)[0]
        offset, part = next((offset, part) for name, offset, part in type.parts() if name == f".{node.text}")
        return self.part(place, offset, part), part

    def _flattened(self, address: Address) -> Address:
        """`&m[0][0]` may walk through all the rows of a matrix, as every compiler allows."""
        whole = address.storage.type if address.storage else address.element
        row = whole
        while row.kind == "array" and row.element and row.element != address.element:
            row = row.element
        if row is whole or row.kind != "array":
            return address
        cells = address.element.cells
        flat = replace(address, start=0, length=whole.cells // cells)
        moved = self.moved(flat, "+", fixed(address.start // cells)) if address.start else flat
        assert isinstance(moved, Address)
        return moved

    def _as_pointer_to(self, type: CType, address: Address) -> Address:
        while address.element.kind == "array" and type.kind != "array" and address.index == FALSE:
            row = address.element  # as in `(double *) m`
            assert row.element
            address = self._flattened(Address(address.storage, row.element, address.start, row.length))
        if _shape(address.element) != _shape(type):
            self.refuse(f"it reads a `{address.element.name}` as a `{type.name}`")
        return address

    def _unary(self, node: Node) -> Value:
        sign, (operand,) = node.text, node.children
        if sign == "&":
            while operand.kind == "brackets":
                operand = operand.children[0]
            if operand.type.kind == "function":
                return self.value(operand)
            is_followed = operand.kind == "index" or (operand.kind == "unary" and operand.text == "*")
            return self.each(self._pointed_at(operand), self._flattened) if is_followed else self._place(operand)[0]
        if sign == "!":
            return replace(self.negated(self.condition(operand)), type=INT)
        if sign.removeprefix("x") in ("++", "--"):
            old, new = self._updated(node, sign[-1], lambda: fixed(1, INT, self.origin()))
            return old if sign[0] == "x" else new
        x = self.number(self.value(operand))
        if sign not in ("+", "-", "~"):
            self.refuse(f"`{sign}` is not modelled")
        return x if sign == "+" else self.negative(x) if sign == "-" else self.complement(x)

    def _assigned(self, node: Node) -> Value:
        target, source = node.children
        if node.text != "=":
            return self._updated(node, node.text[:-1], partial(self.value, source))[1]
        steps: list[Callable[[], Any]] = [partial(self.value, source), partial(self._place, target)]
        value, (place, type) = self.in_any_order(steps)
        value = self.cast(value, type)
        self.store(place, value)
        self.name_value(target.symbol, value, target.place)
        return value

    def _updated(self, node: Node, sign: str, operand: Callable[[], Value]) -> tuple[Value, Value]:
        target = node.children[0]

        def loaded() -> tuple[Pointer, CType, Value]:
            place, type = self._place(target)
            return place, type, self.load(place, type)

        steps: list[Callable[[], Any]] = [operand, loaded]
        right, (place, type, old) = self.in_any_order(steps)
        new = self.cast(self._operated(node, sign, old, right), type)
        self.store(place, new)
        self.name_value(target.symbol, new, target.place)
        return old, new

    def _operated(self, node: Node, sign: str, a: Value, b: Value) -> Value:
        if isinstance(a, Number) and isinstance(b, Number):
            return self.binary(sign, a, b)
        if sign in ("==", "!=") and NULL in (a, b):
            is_set = self.is_true(b if a == NULL else a)
            return is_set if sign == "!=" else self.negated(is_set)
        if any(each.type.element and each.type.element.kind == "void" for each in node.children):
            self.refuse("it computes with a pointer to `void`")
        if isinstance(a, Number) or isinstance(b, Number):
            pointer, steps = (b, a) if isinstance(a, Number) else (a, b)
            return self.moved(self.pointer(pointer), sign, self.number(steps))
        a, b = self.pointer(a), self.pointer(b)
        if isinstance(a, Address) and isinstance(b, Address):
            if replace(a, index=b.index) == b:
                return self.cast(self.binary(sign, a.index, b.index), node.type)
            is_inside = all(each.index.hi < each.length for each in (a, b))
            if a.storage is not b.storage and is_inside and sign in ("==", "!="):
                return fixed(sign == "!=")
        return self.refuse("it compares pointers that may be into different arrays")

    def _logic(self, node: Node) -> Value:
        left, is_and = self.condition(node.children[0]), node.text == "&&"
        right = partial(self.condition, node.children[1])
        if left.is_fixed:
            return replace(right() if bool(left.fixed) == is_and else left, type=INT)
        # If the right side only computes, it may as well be computed always, which proofs follow more easily.
        path, named, waiting = self.path, len(self.named), len(self.waiting)
        trial, found = Path(Block(self.block), dict(self.memory)), []
        ends = self.follow(trial, lambda: found.append(right()))
        is_pure = all(isinstance(each, code.Compute | code.LoadConstant | code.Select) for each in trial.block.code)
        self.block, self.memory = path
        if ends and is_pure and ends[0].memory == path.memory:
            self.block.code += trial.block.code
            return replace((self.both if is_and else self.either)(left, found[0]), type=INT)
        del self.named[named:], self.waiting[waiting:]

        def truth() -> Value:
            return replace(right(), type=INT)

        return self._chosen(INT, left, *((truth, lambda: FALSE) if is_and else (lambda: TRUE, truth)))

    def _chosen(self, type: CType, test: Number, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        type = CType("pointer") if type.kind == "array" else type  # as a parameter's is written
        temporary = Storage("a value", type)

        def keep(evaluate: Callable[[], Value]) -> None:
            self.store(Address(temporary, type), evaluate())

        self.branch(test, partial(keep, then), partial(keep, otherwise))
        return self._taken_out(temporary)

    def _called(self, node: Node, is_used: bool = True) -> Value:
        callee, *arguments = node.children
        symbol = self.value(callee)
        if not isinstance(symbol, Symbol):
            self.refuse("it calls through a pointer whose function is not known")
        values = self._values(arguments)
        if symbol.is_system and not symbol.definition:
            value = library_call(self, symbol.name, values)
            return value if isinstance(value, Opaque) else self.cast(value, node.type)
        function = self._definition(symbol).definition
        assert function
        if _shape(function.type) != _shape(node.type):
            self.refuse(f"`{symbol.name}` is declared with another type than it is defined with")
        return self.call(function, values, is_used)

    def _definition(self, symbol: Symbol) -> Symbol:
        try:
            found = self._defined(symbol)
        except Refused as refusal:
            self.refuse(str(refusal))
        return found or self.refuse(f"it uses `{symbol.name}`, whose source was not found")

    def _static(self, declared: Symbol) -> Storage:
        if declared.is_system and not declared.definition:
            unknown = Opaque(f"it reads `{declared.name}`, which belongs to a library")
            return self.statics.setdefault(declared, Storage(declared.name, declared.type, lambda: [unknown]))
        symbol = self._definition(declared)
        if symbol not in self.statics:
            assert symbol.definition
            type = symbol.definition.type
            self.statics[symbol] = storage = Storage(symbol.name, type)
            if any(each.is_volatile for each in (type, *(leaf for _, leaf in type.leaves))):
                storage.unknown = f"it reads `{symbol.name}`, which is volatile"
            elif symbol in self._changing:
                storage.unknown = f"it reads `{symbol.name}`, which an earlier call may have changed"
            else:
                storage.read_initial = partial(self._initial_contents, symbol.definition)
        return self.statics[symbol]

    def _initial_contents(self, declaration: Node) -> list[Content]:
        """An initialiser of a static is constant, so it is the same on any path."""
        if not declaration.children:
            return [zero_of(leaf) for _, leaf in declaration.type.leaves]
        calls, self.calls = self.calls, ()
        value = self.initialised(declaration.type, declaration.children[0])
        self.calls = calls
        contents: list[Content] = list(value) if isinstance(value, tuple) else [value]
        if any(isinstance(each, Number) and not each.is_fixed for each in contents):
            self.refuse("the initialiser of a static calls a function")
        if any(each.kind == "literal" and each.type.kind == "array" for each in declaration.walk()):
            self.refuse("the initialiser of a static points at a compound literal")
        return contents

    def _designated(
        self, type: CType, designators: Sequence[Node]
    ) -> tuple[list[Iterator[tuple[str, int, CType]]], tuple[str, int, CType]]:
        open_parts, part = [], ("", 0, type)
        for each in designators:
            name = f".{each.text}" if each.kind == "field" else f"[{self.number(self.value(each)).fixed}]"
            open_parts.append(_parts(part[2], part[1]))
            found = next((candidate for candidate in open_parts[-1] if candidate[0] == name), None)
            part = found or self.refuse("an initialiser names a range, or a member of a union")
        return open_parts, part


def _parts(type: CType, start: int) -> Iterator[tuple[str, int, CType]]:
    if not type.is_aggregate:  # `double x = {1};`
        return iter([("", start, type)])
    return ((name, start + offset, part) for name, offset, part in type.parts())


def _shape(type: CType) -> CType:
    """All pointers take one cell, and each knows for itself what it points at."""
    if type.kind == "array" and type.element:
        return replace(type, element=_shape(type.element))
    return CType("pointer") if type.kind == "pointer" else type

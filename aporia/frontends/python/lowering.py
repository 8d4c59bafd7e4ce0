"""Makes a model of a lifter's listing: tidies it as a tree, and fits its registers to the scopes of A-IR."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from aporia.frontends.python.guest.lifting.instructions import (
    Assign,
    Check,
    Compute,
    If,
    Instruction,
    Listing,
    LoadConstant,
    NotLifted,
    Place,
    Repeat,
    Select,
)
from aporia.ir import model as ir
from aporia.ir.builder import Builder
from aporia.ir.operators import OPERATORS
from aporia.ir.verify import InvalidModel, verify
from aporia.source.spans import NOWHERE, Span

# These give one value of the same operands, whatever a compiler or a library does.
_UNROUNDED = frozenset(name for name, facts in OPERATORS.items() if facts.exact or facts.gives_truth)


def lower(
    listing: Listing,
    inputs: tuple[ir.Input, ...],
    precision: ir.Precision,
    file_of: Callable[[str], str],
    keeps_arms: bool = False,
) -> ir.Model:
    """A verified model with no rules, or `NotLifted`. `file_of` gives the `Span.file` of a source's file name.

    With `keeps_arms` it is a model for finding the arms that the real function must be run through: every branch
    of the source stays, even one that changes no result, and a branch that holds none of the user's code has no span.
    """
    model = _Lowering(listing, inputs, precision, file_of, keeps_arms).model()
    try:
        verify(model)
    except InvalidModel as failure:
        raise NotLifted(f"it is past a limit of A-IR: {failure}") from None
    return model


class _Lowering:
    def __init__(
        self,
        listing: Listing,
        inputs: tuple[ir.Input, ...],
        precision: ir.Precision,
        file_of: Callable[[str], str],
        keeps_arms: bool,
    ) -> None:
        self.listing, self.inputs, self.precision = listing, inputs, precision
        self.files = {file: file_of(file) for file in listing.sources}
        self.build = Builder(precision, [spec.unit for spec in inputs])
        self.registers = {register: register for register in range(len(inputs))}  # A-IR's, by the lifter's
        self.errors: dict[int, int] = {}
        self.copies: set[ir.Register] = set()
        self.outermost: set[int] = set()  # the lifter's registers that are defined outside any arm or loop
        self.implied: dict[tuple[object, ...], ir.Register] = {}  # see `operation`
        self.chains: dict[object, ir.Calls] = {}
        self.origins: dict[int | None, tuple[Span, ir.Calls]] = {None: (NOWHERE, ())}
        results = [result.register for result in listing.results]
        self.root = _tidied(listing.body, results, keeps_arms)
        self.scopes = _Scopes(self.root, set(listing.truths), results)

    def model(self) -> ir.Model:
        listing = self.listing
        self.block(self.root)
        results = tuple(
            ir.Variable(result.name, "let", self.read(register), self.origin(result.origin)[0])
            for result, register in zip(listing.results, self.root.nodes[-1].reads, strict=True)
        )
        errors = []
        for error in self.errors:
            exception, message, origin, deliberate = listing.errors[error]
            errors.append(ir.Error(exception, message, *self.origin(origin), deliberate))
        variables = (*self.variables({result.name for result in results}), *results)
        return ir.Model(
            *(listing.name, "", self.precision, self.inputs, (), variables, results, (), (), ()),
            *(self.build.body(), tuple(self.build.units), self.span(listing.place)),
            errors=tuple(errors),
        )

    def variables(self, taken: set[str]) -> list[ir.Variable]:
        """A name is the model's own if the function itself gives it, for the last time, outside any arm or loop."""
        taken = taken | {spec.name for spec in self.inputs} | {"result"}
        named = [(each, *self.origin(each.origin)) for each in self.listing.named]
        left = Counter(each.name for each, _, calls in named if not calls)
        variables = {}
        for (name, own, _, is_state), span, calls in named:
            if not calls:
                left[name] -= 1
            register = self.registers.get(own)
            if register is not None:
                is_local = bool(calls or left[name]) or name in taken or own not in self.outermost
                is_state = is_state and register in self.copies
                variable = ir.Variable(name, "state" if is_state else "let", register, span, is_local, calls)
                variables[name, register, calls] = variable
        return list(variables.values())

    def span(self, place: Place) -> Span:
        return Span(*place[1:], self.files[place[0]])

    def origin(self, index: int | None) -> tuple[Span, ir.Calls]:
        if index is not None and index not in self.origins:
            place, calls = self.listing.origins[index]
            if calls not in self.chains:
                self.chains[calls] = tuple(ir.Call(name, self.span(site)) for name, site in calls)
            self.origins[index] = self.span(place), self.chains[calls]
        return self.origins[index]

    def read(self, register: int) -> ir.Register:
        """A variable that nothing has set is read only on paths that no run takes."""
        if register in self.registers:
            return self.registers[register]
        return self.build.constant(False if register in self.scopes.truths else 0.0)

    def define(self, own: int, register: ir.Register) -> None:
        self.registers[own] = register
        if not self.build.depth:
            self.outermost.add(own)

    def block(self, block: _Block, giving: int | None = None) -> ir.Register | None:
        """Returns the value that it gives, for an arm."""
        build, value = self.build, None
        outer, visible = (build.span, build.calls), len(self.implied)
        for node in block.nodes:
            for variable in self.scopes.declared_before.get(node, ()):
                build.span, build.calls = self.origin(None)
                self.start(variable, self.read(variable))
            build.span, build.calls = self.origin(node.origin)
            if node.kind is _Give or (node.kind is Assign and node.target == giving):
                value = self.read(node.reads[0])
            elif giving is not None and self.scopes.given_by.get(node) == giving:
                value = self.branch(node, giving)
            else:
                self.node(node)
        build.span, build.calls = outer
        while len(self.implied) > visible:
            self.implied.popitem()
        return value

    def start(self, variable: int, source: ir.Register) -> None:
        self.define(variable, self.build.copy(source))
        self.copies.add(self.registers[variable])

    def node(self, node: _Node) -> None:
        build, reads = self.build, [self.read(register) for register in node.reads]
        match node.instruction:
            case LoadConstant(target, value):
                self.define(target, build.constant(value) if node.origin is None else build.literal(value))
            case Compute(target, operator) if operator == self.precision and self.listing.precision:
                self.define(target, reads[0])  # every operation is rounded to that
            case Compute(target, operator, is_library_square=is_library_square):
                if operator not in OPERATORS and operator != ir.ADD_ANY_ORDER:
                    place = None if node.origin is None else self.listing.origins[node.origin].place
                    raise NotLifted(f"A-IR has no operation `{operator}`", place)
                if is_library_square:
                    # A-IR takes a constant power of 2 for `x * x`, and would prove the two equal.
                    with build.at(NOWHERE, ()):
                        reads[1] = build("abs", reads[1])
                self.define(target, self.operation(operator, reads))
            case Assign(variable) if variable in self.registers:
                build.advance(self.registers[variable], reads[0])
            case Assign(variable):
                self.start(variable, reads[0])
            case Check(error):
                condition = build("not", reads[0]) if node.is_negated else reads[0]
                build.guard(self.errors.setdefault(error, len(self.errors)), condition, *reads[1:])
            case Repeat():
                with build.nested(is_loop=True) as body:
                    self.block(node.blocks[0])
                build.loop(reads[0], body, while_=reads[1] if reads[1:] else None)
            case Select() | If():
                given = self.scopes.given_by.get(node)
                register = self.branch(node, given)
                own = node.target if given is None else given
                if own is not None:
                    self.define(own, register)

    def operation(self, operator: str, operands: list[ir.Register]) -> ir.Register:
        """The tests that a language makes by itself have no place in the source, so one of them serves for its like."""
        if self.build.span is not NOWHERE or operator not in _UNROUNDED or not self.copies.isdisjoint(operands):
            return self.build(operator, *operands)
        key = operator, *operands
        if key not in self.implied:
            self.implied[key] = self.build(operator, *operands)
        return self.implied[key]

    def branch(self, node: _Node, giving: int | None) -> ir.Register:
        condition = self.read(node.reads[0])

        def arm(block: _Block) -> ir.Register:
            value = self.block(block, giving)
            if value is not None:
                return value
            # An arm must give something, even where the branch stands only for its statements.
            return condition if giving is None else self.read(giving)

        then, otherwise = (self.build.arm(partial(arm, block)) for block in node.blocks)
        return self.build.branch(condition, then, otherwise)


def _gives_truth(node: _Node) -> bool:
    instruction = node.instruction
    if isinstance(instruction, Compute):
        return instruction.operator in OPERATORS and OPERATORS[instruction.operator].gives_truth
    return isinstance(instruction, LoadConstant) and isinstance(instruction.value, bool)


class _Give:
    """Ends an arm of a selection, and reads its value."""


class _End:
    """Ends the tree, and reads the results."""


_PURE = (LoadConstant, Compute, Select)


class _Node:
    """An instruction in the tree. Tidying changes its `reads` and `origin`, so the instruction's own do not count."""

    __slots__ = ("block", "blocks", "instruction", "is_negated", "kind", "origin", "reads", "target")
    block: _Block  # that it stands in

    def __init__(
        self,
        instruction: Instruction | _Give | _End,
        origin: int | None = None,
        target: int | None = None,
        reads: Sequence[int] = (),
        arms: Sequence[list[_Node]] = (),
    ) -> None:
        self.instruction, self.origin, self.target, self.reads = instruction, origin, target, reads
        self.kind: type = type(instruction)
        self.is_negated = False  # a check that fails if its condition holds
        self.blocks = [_Block(arm, self) for arm in arms] if arms else []


class _Block:
    __slots__ = ("nodes", "owner")

    def __init__(self, nodes: list[_Node], owner: _Node | None = None) -> None:
        self.nodes = nodes
        self.owner = owner
        for node in nodes:
            node.block = self

    def chain(self) -> list[_Block]:
        """From the outermost block to this one."""
        blocks = [self]
        while owner := blocks[-1].owner:
            blocks.append(owner.block)
        return blocks[::-1]

    def holder(self) -> _Node:
        assert self.owner
        return self.owner

    def walk(self, found: list[_Node] | None = None) -> list[_Node]:
        """Its nodes at every depth, in order."""
        found = [] if found is None else found
        for node in self.nodes:
            found.append(node)
            for block in node.blocks:
                block.walk(found)
        return found


def _around(blocks: Iterable[_Block]) -> _Block:
    """The innermost block that holds them all."""
    first, *others = set(blocks)
    if not others:
        return first
    chain = first.chain()
    depths = {block: depth for depth, block in enumerate(chain)}  # of the innermost block of the chain around each
    for block in others:
        climbed = []
        while block not in depths:
            climbed.append(block)
            block = block.holder().block
        depths.update(dict.fromkeys(climbed, depths[block]))
    return chain[min(depths[block] for block in others)]


def _readers_in(nodes: Iterable[_Node]) -> dict[int, list[_Node]]:
    readers: dict[int, list[_Node]] = defaultdict(list)
    for node in nodes:
        for register in node.reads:
            readers[register].append(node)
    return readers


def _tidied(code: Sequence[Instruction], results: Sequence[int], keeps_arms: bool) -> _Block:
    root = _Block([*_read(code), _Node(_End(), reads=results)])
    _drop_unneeded(root, keeps_arms)
    nodes = root.walk()
    selects = [node for node in nodes if node.kind is Select]
    if selects:
        _sink(root, _readers_in(nodes))
    if keeps_arms:
        for node in [node for node in selects if not _selects_code(node)]:
            node.origin = None
    return root


def _selects_code(select: _Node) -> bool:
    """Whether an arm computes something that is written elsewhere, as in `np.where(x > 0, np.log(x), 0)`."""
    inside = (node for block in select.blocks for node in block.walk())
    return any(node.kind is Compute and node.origin not in (None, select.origin) for node in inside)


def _read(code: Sequence[Instruction]) -> list[_Node]:
    nodes = []
    for each in code:
        if isinstance(each, Compute):
            nodes.append(_Node(each, each.origin, each.target, each.operands))
        elif isinstance(each, LoadConstant):
            nodes.append(_Node(each, each.origin, each.target))
        elif isinstance(each, Assign):
            nodes.append(_Node(each, each.origin, each.variable, [each.source]))
        elif isinstance(each, Check):
            reads = [each.condition] if each.value is None else [each.condition, each.value]
            nodes.append(_Node(each, each.origin, None, reads))
        elif isinstance(each, Select):
            arms = [[_Node(_Give(), reads=[given])] for given in (each.then, each.otherwise)]
            nodes.append(_Node(each, each.origin, each.target, [each.condition], arms))
        elif isinstance(each, Repeat):
            reads = [each.count] if each.going is None else [each.count, each.going]
            nodes.append(_Node(each, each.origin, None, reads, [_read(each.body)]))
        else:
            arms = [_read(each.then), _read(each.otherwise)]
            nodes += _as_guard(each.condition, *arms) or [_Node(each, each.origin, None, [each.condition], arms)]
    return nodes


def _as_guard(condition: int, then: list[_Node], otherwise: list[_Node]) -> list[_Node]:
    """`if c: raise` is a check of the condition itself, and what follows need stand in no arm."""
    for raising, other in ((otherwise, then), (then, otherwise)):
        if len(raising) < 2 or not all(node.kind in _PURE for node in raising[:-1]):
            continue
        failing, check = raising[-2].instruction, raising[-1]
        is_false = isinstance(failing, LoadConstant) and failing.value is False
        if check.kind is Check and is_false and raising[-2].target == check.reads[0]:
            check.reads, check.is_negated = [condition, *check.reads[1:]], raising is then
            return [check, *other]
    return []


def _drop_unneeded(root: _Block, keeps_arms: bool) -> None:
    writers: dict[int | None, list[_Node]] = defaultdict(list)
    for node in root.walk():
        writers[node.target].append(node)
    # A loop may never end, so it is needed even if its values are not.
    pending = [node for node in writers[None] if node.kind in (Check, Repeat, _End)]
    if keeps_arms:
        pending += [node for node in writers[None] if node.kind is If]
    needed: set[_Node] = set()
    while pending:
        node = pending.pop()
        if node not in needed:
            needed.add(node)
            pending += [writer for register in node.reads for writer in writers.pop(register, ())]
            if node.block.owner:
                pending.append(node.block.owner)
            if node.kind is Select:
                pending += [block.nodes[-1] for block in node.blocks]
    for block in [root, *(block for node in needed for block in node.blocks)]:
        block.nodes = [node for node in block.nodes if node in needed]


def _sink(block: _Block, readers: dict[int, list[_Node]]) -> None:
    """Moves into an arm of a selection what only that arm reads.

    In `np.where(x > 0, np.log(x), 0)` the logarithm then stands where it is known that x > 0.
    """
    staying = []
    for node in reversed(block.nodes):
        home = block
        if node.kind in _PURE and node.target is not None:
            around = _around([reader.block for reader in readers[node.target]])
            for inner in () if around is block else around.chain():
                if inner.owner and inner.owner.block is home and inner.owner.kind is Select:
                    home = inner
        elif node.kind in (If, Repeat):
            for inner in node.blocks:
                _sink(inner, readers)
        if home is block:
            staying.append(node)
        else:
            home.nodes.insert(0, node)
            node.block = home
    block.nodes = staying[::-1]


class _Scopes:
    """In A-IR nothing is read outside the block that defines it.

    This decides for each variable whether it is the value of a branch, or else where the copy that holds it stands.
    """

    def __init__(self, root: _Block, truths: set[int], preferred: Sequence[int]) -> None:
        """`truths` are the variables that hold truth values. `preferred` variables get a branch's one value first."""
        self.truths = truths
        self.given_by: dict[_Node, int] = {}  # the variable that each of these branches gives
        self.declared_before: dict[_Node, list[int]] = defaultdict(list)
        self.exports: dict[int, int] = {}
        readers = _readers_in(nodes := root.walk())
        for node in nodes:
            if node.kind in _PURE and node.target is not None:
                self._export(node, node.target, readers)
        setters: dict[int, list[_Node]] = defaultdict(list)
        for node in root.walk() if self.exports else nodes:
            if node.kind is Assign and node.target is not None:
                setters[node.target].append(node)
        first = {self.exports.get(register, register) for register in preferred}
        for variable in sorted(setters, key=lambda variable: (variable not in first, variable in truths)):
            self._place(variable, setters[variable], readers[variable])

    def _export(self, node: _Node, register: int, readers: dict[int, list[_Node]]) -> None:
        """Gives the node's register a variable, if it is read outside its block."""
        block = node.block
        outside = [each for each in readers[register] if each.block is not block and block not in each.block.chain()]
        if not outside:
            return
        # The lifter's registers count up from 0.
        self.exports[register] = variable = -1 - len(self.exports)
        if _gives_truth(node):
            self.truths.add(variable)
        setter = _Node(Assign(variable, register, None), None, variable, [register])
        setter.block = block
        block.nodes.insert(block.nodes.index(node) + 1, setter)
        readers[variable] = outside
        for reader in outside:
            reader.reads = [variable if each == register else each for each in reader.reads]

    def _place(self, variable: int, setters: list[_Node], readers: list[_Node]) -> None:
        home = _around(node.block for node in (*setters, *readers))
        holders = {_within(home, setter) for setter in setters}
        first = _within(home, setters[0])
        branches = self._branches(home, setters) if len(holders) == 1 else None
        if branches and all(_within(home, reader) is not first for reader in readers):
            self.given_by.update(dict.fromkeys(branches, variable))
        elif first.kind is not Assign:
            self.declared_before[first].append(variable)

    def _branches(self, home: _Block, setters: list[_Node]) -> set[_Node] | None:
        """Those between the setters and their home, if each is free to give one value from each arm."""
        holder_in: dict[_Block, _Node] = {}
        for node in setters:
            while node.block is not home:
                if holder_in.setdefault(node.block, node) is not node:
                    return None
                node = node.block.holder()
                if node.kind is not If or node in self.given_by:
                    return None
        return {block.owner for block in holder_in if block.owner}


def _within(block: _Block, node: _Node) -> _Node:
    """The node of this block that holds the given one."""
    while node.block is not block:
        node = node.block.holder()
    return node

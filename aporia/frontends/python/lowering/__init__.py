"""Makes a model of what the lifter hands back."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from aporia.frontends.python.guest.lifting import NotLifted
from aporia.frontends.python.lowering.scopes import Scopes
from aporia.frontends.python.lowering.tree import Block, Node, tidied
from aporia.ir import model as ir
from aporia.ir.builder import Builder
from aporia.ir.operators import OPERATORS
from aporia.ir.verify import InvalidModel, verify
from aporia.source.spans import NOWHERE, Span


def lower(
    lifted: Mapping[str, Any],
    inputs: tuple[ir.Input, ...],
    precision: ir.Precision,
    file_of: Callable[[str], str],
    keeps_arms: bool = False,
) -> ir.Model:
    """A verified model with no rules, or `NotLifted`. `file_of` gives the `Span.file` of a source's file name.

    With `keeps_arms` it is a model for finding the arms that the real function must be run through: every branch
    of the source stays, even one that changes no result, and a branch that holds none of the user's code has no span.
    """
    model = _Lowering(lifted, inputs, precision, file_of, keeps_arms).model()
    try:
        verify(model)
    except InvalidModel as failure:
        raise NotLifted(f"it is past a limit of A-IR: {failure}") from None
    return model


class _Lowering:
    def __init__(
        self,
        lifted: Mapping[str, Any],
        inputs: tuple[ir.Input, ...],
        precision: ir.Precision,
        file_of: Callable[[str], str],
        keeps_arms: bool,
    ) -> None:
        self.lifted, self.inputs, self.precision = lifted, inputs, precision
        self.files = {file: file_of(file) for file in lifted["sources"]}
        self.build = Builder(precision, [spec.unit for spec in inputs])
        self.registers = {register: register for register in range(len(inputs))}  # A-IR's, by the lifter's
        self.library_squares = set(lifted["library_squares"])
        self.errors: dict[int, int] = {}
        self.copies: set[ir.Register] = set()
        self.outermost: set[ir.Register] = set()
        self.origins: dict[int | None, tuple[Span, ir.Calls]] = {None: (NOWHERE, ())}
        results = [register for _, register, _ in lifted["results"]]
        self.root = tidied(lifted["body"], results, keeps_arms)
        truths: set[Any] = {*lifted["truths"], *(node.target for node in self.root.walk() if _gives_truth(node))}
        self.scopes = Scopes(self.root, truths, results)

    def model(self) -> ir.Model:
        lifted = self.lifted
        self.block(self.root)
        results = tuple(
            ir.Variable(name, "let", self.read(register), self.origin(origin)[0])
            for (name, _, origin), register in zip(lifted["results"], self.root.nodes[-1].reads, strict=True)
        )
        errors = []
        for error in self.errors:
            exception, message, origin, deliberate = lifted["errors"][error]
            errors.append(ir.Error(exception, message, *self.origin(origin), deliberate))
        variables = (*self.variables({result.name for result in results}), *results)
        return ir.Model(
            *(lifted["name"], "", self.precision, self.inputs, (), variables, results, (), (), ()),
            *(self.build.body(), tuple(self.build.units), self.span(lifted["place"])),
            errors=tuple(errors),
        )

    def variables(self, taken: set[str]) -> list[ir.Variable]:
        """A name is the model's own if the function itself gives it, for the last time, outside any arm or loop."""
        taken = taken | {spec.name for spec in self.inputs} | {"result"}
        named = [(name, kind, register, *self.origin(origin)) for name, kind, register, origin in self.lifted["named"]]
        left = Counter(name for name, *_, calls in named if not calls)
        variables = {}
        for name, kind, own, span, calls in named:
            left[name] -= not calls
            if (register := self.registers.get(own)) is not None:
                is_local = bool(calls or left[name]) or name in taken or register not in self.outermost
                is_state = kind == "state" and register in self.copies
                variable = ir.Variable(name, "state" if is_state else "let", register, span, is_local, calls)
                variables[name, register, calls] = variable
        return list(variables.values())

    def span(self, place: Sequence[Any]) -> Span:
        file, *numbers = place
        return Span(*numbers, self.files[file])  # type: ignore[call-arg]

    def origin(self, index: int | None) -> tuple[Span, ir.Calls]:
        if index not in self.origins:
            place, calls = self.lifted["origins"][index]
            self.origins[index] = self.span(place), tuple(ir.Call(name, self.span(site)) for name, site in calls)
        return self.origins[index]

    def read(self, register: int) -> ir.Register:
        """A variable that nothing has set is read only on paths that no run takes."""
        if register in self.registers:
            return self.registers[register]
        return self.build.constant(False if register in self.scopes.truths else 0.0)

    def define(self, own: int | None, register: ir.Register) -> None:
        assert own is not None
        self.registers[own] = register
        if not self.build.depth:
            self.outermost.add(register)

    def block(self, block: Block, giving: int | None = None) -> ir.Register | None:
        """Returns the value that it gives, for an arm."""
        build, value = self.build, None
        for node in block.nodes:
            for variable in self.scopes.declared_before.get(node, ()):
                with build.at(NOWHERE, ()):
                    self.start(variable, self.read(variable))
            with build.at(*self.origin(node.origin)):
                if node.kind == "give" or (node.kind == "set" and node.target == giving):
                    value = self.read(node.reads[0])
                elif giving is not None and self.scopes.given_by.get(node) == giving:
                    value = self.branch(node, giving)
                else:
                    self.node(node)
        return value

    def start(self, variable: int, source: ir.Register) -> None:
        self.define(variable, self.build.copy(source))
        self.copies.add(self.registers[variable])

    def node(self, node: Node) -> None:
        build, reads = self.build, [self.read(register) for register in node.reads]
        match node.kind:
            case "constant":
                self.define(node.target, build.literal(node.detail))
            case "operation":
                if node.detail not in OPERATORS:
                    place = None if node.origin is None else self.lifted["origins"][node.origin][0]
                    raise NotLifted(f"A-IR has no operation `{node.detail}`", place)
                if node.target in self.library_squares:
                    # A-IR takes a constant power of 2 for `x * x`, and would prove the two equal.
                    with build.at(NOWHERE, ()):
                        reads[1] = build("abs", reads[1])
                self.define(node.target, build(node.detail, *reads))
            case "set" if node.target in self.registers:
                build.advance(self.registers[node.target], reads[0])
            case "set":
                assert node.target is not None
                self.start(node.target, reads[0])
            case "guard":
                error, holds = node.detail
                condition = reads[0] if holds else build("not", reads[0])
                build.guard(self.errors.setdefault(error, len(self.errors)), condition, *reads[1:])
            case "loop":
                with build.nested(is_loop=True) as body:
                    self.block(node.blocks[0])
                build.loop(reads[0], body, while_=reads[1] if reads[1:] else None)
            case "select" | "branch":
                variable = self.scopes.given_by.get(node)
                register = self.branch(node, variable)
                if (own := node.target if variable is None else variable) is not None:
                    self.define(own, register)

    def branch(self, node: Node, giving: int | None) -> ir.Register:
        condition = self.read(node.reads[0])

        def arm(block: Block) -> ir.Register:
            value = self.block(block, giving)
            return value if value is not None else condition if giving is None else self.read(giving)

        then, otherwise = (self.build.arm(lambda block=block: arm(block)) for block in node.blocks)  # type: ignore[misc]
        return self.build.branch(condition, then, otherwise)


def _gives_truth(node: Node) -> bool:
    if node.kind == "operation":
        return node.detail in OPERATORS and OPERATORS[node.detail].gives_truth
    return node.kind == "constant" and isinstance(node.detail, bool)

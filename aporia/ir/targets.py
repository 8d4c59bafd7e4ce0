"""The arithmetic that a compiler may really use, as rewrites of A-IR. Each keeps every register and exact value.

`fma` fuses a product into the sum that uses it. A run can make only one choice, and makes that of GCC and Clang: the
first product, if it is in the sum's own block. Any other operand of a sum that may be a product is marked `fusable`
or `unrounded`, so that `covering` can stand for every choice.

`fast` does that too, after regrouping sums and dividing by reciprocals, and then flushes subnormals to zero.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterable
from dataclasses import replace

from aporia.ir import model as ir
from aporia.ir.builder import Builder
from aporia.ir.formats import FORMATS
from aporia.ir.model import Block, Model, Operation, Register, walk
from aporia.ir.operators import OPERATORS

_SUMS = ("add", "sub")
# A longer sum is regrouped in parts, which keeps the work in step with the model's length.
_MOST_TERMS = 8

# A register, and whether it is subtracted.
_Term = tuple[Register, bool]


def retarget(model: Model, target: ir.Target, only: Container[Register] | None = None) -> Model:
    """`only` limits the rewrite to the operations that define those registers."""
    if target == "strict":
        return model
    origins = {register: register for register in range(model.register_count)}
    for rewrite in (_Regrouping, _Fusing, _Flushing) if target == "fast" else (_Fusing,):
        model = rewrite(model, origins, only).run()
    return replace(model, target=target)


def is_provable(model: Model) -> bool:
    """Whether `covering` stands for all that the target allows. No model could for the regroupings of `fast`."""
    return model.target == "strict" or (model.target == "fma" and not FORMATS[model.precision].is_emulated)


def covering(model: Model) -> Model:
    """For proofs: each `fused` as the sum of a product that may or may not be rounded."""
    if model.target == "strict":
        return model
    build = Builder(model.precision, model.units)

    def write(instruction: ir.Instruction) -> None:
        if isinstance(instruction, Operation) and instruction.operator == "fused":
            a, b, c = instruction.operands
            match build.block[-1:]:
                case [Operation(negative, "neg", (factor,))] if negative == a:  # so that c - x * x keeps its square
                    instruction = replace(instruction, operator="sub", operands=(c, build("fusable", factor, b)))
                case _:
                    instruction = replace(instruction, operator="add", operands=(build("fusable", a, b), c))
        build.block.append(instruction)

    build.rewrite(model.body, write)
    return build.finish(model)


class _Rewrite:
    """Copies a model, and knows at each place which operations of the same block could be computed again."""

    def __init__(self, model: Model, origins: dict[Register, Register], only: Container[Register] | None) -> None:
        self.model, self.build = model, Builder(model.precision, model.units)
        self._origins, self._only = origins, only
        self.numbers = {each.target: each.value for each in walk(model.body) if isinstance(each, ir.Constant)}
        self.constants = set(self.numbers)
        self.states = {each.target for each in walk(model.body) if isinstance(each, ir.Advance)}
        self.known: dict[Register, Operation] = {}

    def run(self) -> Model:
        self._copy(self.model.body)
        return self.build.finish(self.model)

    def operation(self, operation: Operation) -> Operation:
        """What takes its place, after any instructions that it needs have been built."""
        raise NotImplementedError

    def reads(self, operation: Operation) -> Iterable[Register]:
        """What must not be advanced, if the operation is to stay known."""
        return operation.operands

    def _copy(self, block: Block) -> None:
        build, outer = self.build, self.known
        self.known = {}
        readers: dict[Register, list[Register]] = {}  # of each state, among the known
        for each in block:
            match each:
                case Operation():
                    each = self._rewritten(each)
                    self._learn(each.target, each, readers)
                case ir.Copy(target, source) if source in self.known:
                    self._learn(target, self.known[source], readers)
                case ir.Branch(_, _, then, otherwise):
                    arms = [ir.Arm(self._nested(arm.body), arm.value) for arm in (then, otherwise)]
                    each = replace(each, then=arms[0], otherwise=arms[1])
                case ir.Loop():
                    each = replace(each, body=self._nested(each.body))
            for advance in walk((each,)):
                if isinstance(advance, ir.Advance):
                    for register in (advance.target, *readers.pop(advance.target, ())):
                        self.known.pop(register, None)
            if isinstance(each, ir.Advance) and each.source in self.known:
                self._learn(each.target, self.known[each.source], readers)
            build.block.append(each)
        self.known = outer

    def _learn(self, register: Register, operation: Operation, readers: dict[Register, list[Register]]) -> None:
        self.known[register] = operation
        for state in self.states.intersection(self.reads(operation)):
            readers.setdefault(state, []).append(register)

    def _nested(self, block: Block) -> Block:
        with self.build.nested() as body:
            self._copy(block)
        return tuple(body)

    def _rewritten(self, operation: Operation) -> Operation:
        if self.constants.issuperset(operation.operands):  # a compiler computes it as written
            self.constants.add(operation.target)
            return operation
        origin, first = self._origins[operation.target], len(self.build.units)
        if self._only is None or origin in self._only:
            with self.build.at(operation.span, operation.calls):
                operation = self.operation(operation)
        self._origins.update(dict.fromkeys(range(first, len(self.build.units)), origin))
        return operation


class _Fusing(_Rewrite):
    def run(self) -> Model:
        self._products = _reached_by(self.model.body, lambda operation: self._factors(operation) is not None)
        return super().run()

    def operation(self, operation: Operation) -> Operation:
        if operation.operator not in _SUMS:
            return operation
        first, second = operation.operands
        terms = (first, False), (second, operation.operator == "sub")
        for (register, is_negative), (other, subtracts) in (terms, terms[::-1]):
            if register not in self.constants and (product := self._product(register)):
                a, b, flipped = product
                addend = self._negated(self._marked(other), subtracts)
                a = self._negated(a, is_negative ^ flipped)
                return replace(operation, operator="fused", operands=(a, b, addend))
        return replace(operation, operands=(self._marked(first), self._marked(second)))

    def _factors(self, operation: Operation) -> tuple[Register, ...] | None:
        if operation.operator == "pow" and self.numbers.get(operation.operands[1]) == 2:
            return operation.operands[:1] * 2
        return operation.operands if operation.operator == "mul" else None

    def _product(self, register: Register) -> tuple[Register, Register, bool] | None:
        """Its two factors, and whether it is the negative of their product."""
        flipped, operation = False, self.known.get(register)
        while operation and operation.operator == "neg":
            flipped, operation = not flipped, self.known.get(operation.operands[0])
        factors = self._factors(operation) if operation else None
        return (factors[0], factors[1], flipped) if factors else None

    def _marked(self, register: Register) -> Register:
        if product := self._product(register):
            return self._negated(self.build("fusable", *product[:2]), product[2])
        if register in self._products:  # its factors are out of reach here, but not once a loop is unrolled
            return self.build("unrounded", register)
        return register

    def _negated(self, register: Register, negate: bool) -> Register:
        return self.build("neg", register) if negate else register


class _Regrouping(_Rewrite):
    def run(self) -> Model:
        self._terms: dict[Register, list[_Term]] = {}
        return super().run()

    def operation(self, operation: Operation) -> Operation:
        build = self.build
        if operation.operator == "div":
            reciprocal = build("div", build.constant(1.0), operation.operands[1])
            return replace(operation, operator="mul", operands=(operation.operands[0], reciprocal))
        if operation.operator not in _SUMS:
            return operation
        first, second = operation.operands
        terms = self._opened(first, False) + self._opened(second, operation.operator == "sub")
        if not 2 < len(terms) <= _MOST_TERMS:
            terms = [(first, False), (second, operation.operator == "sub")]
        self._terms[operation.target] = terms = _cancelled(terms)
        # From the right, since the source is usually added from the left.
        *rest, (total, is_negative) = [(build.constant(0.0), False)] * (2 - len(terms)) + terms
        for register, subtracts in rest[:0:-1]:
            total, is_negative = build(_SUMS[subtracts != is_negative], register, total), subtracts
        head = build("neg", rest[0][0]) if rest[0][1] else rest[0][0]
        return replace(operation, operator=_SUMS[is_negative], operands=(head, total))

    def reads(self, operation: Operation) -> Iterable[Register]:
        return [register for register, _ in self._terms.get(operation.target, ())]

    def _opened(self, register: Register, subtracts: bool) -> list[_Term]:
        operation = self.known.get(register)
        terms = self._terms.get(operation.target) if operation else None
        if terms is None:
            return [(register, subtracts)]
        return [(term, is_negative != subtracts) for term, is_negative in terms]


class _Flushing(_Rewrite):
    def run(self) -> Model:
        self._flushed: set[Register] = set()
        return super().run()

    def operation(self, operation: Operation) -> Operation:
        facts = OPERATORS[operation.operator]
        if operation.operator in ("and", "or", "not", "select"):
            return operation
        safe = {each: self._safe(each) for each in operation.operands}
        operation = replace(operation, operands=tuple(safe[each] for each in operation.operands))
        self._flushed.add(operation.target)
        if facts.gives_truth or facts.exact:
            return operation
        return replace(operation, operator="flush", operands=(self.build(operation.operator, *operation.operands),))

    def _safe(self, register: Register) -> Register:
        return register if register in self._flushed or register in self.constants else self.build("flush", register)


def _cancelled(terms: list[_Term]) -> list[_Term]:
    """Without the pairs of one value added and subtracted."""
    pairs = Counter(terms) & Counter((register, not subtracts) for register, subtracts in terms)
    return list((Counter(terms) - pairs).elements())


def _reached_by(body: Block, is_source: Callable[[Operation], bool]) -> set[Register]:
    """The registers that may hold the value of such an operation, or its negative, handed on unchanged."""
    onward: dict[Register, list[Register]] = {}
    pending = []
    for each in walk(body):
        sources: tuple[Register, ...] = ()
        match each:
            case Operation() if is_source(each):
                pending.append(each.target)
            case Operation(_, "neg" | "select", operands):
                sources = operands
            case ir.Copy(_, source) | ir.Advance(_, source):
                sources = (source,)
            case ir.Branch(_, _, then, otherwise):
                sources = then.value, otherwise.value
        for source in sources:
            onward.setdefault(source, []).append(each.target)  # type: ignore[union-attr]
    reached = set(pending)
    while pending:
        fresh = set(onward.get(pending.pop(), ())) - reached
        reached |= fresh
        pending += fresh
    return reached

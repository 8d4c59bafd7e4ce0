"""The arithmetic that a compiler may really use, as rewrites of A-IR. Each keeps every register and exact value.

`fma` fuses a product into the sum that uses it. A run can make only one choice, and makes that of GCC and Clang: the
product that was computed first, if it is in the sum's own block. Any other operand of a sum that may be a product is
marked `fusable` or `unrounded`, so that `covering` can stand for every choice. A compiler simplifies before it fuses,
so a product is followed through every operation that may turn out to do nothing, such as `abs(x * x)` or `p / 1`.

`fast` does that too, after regrouping sums and dividing by reciprocals, and then flushes subnormals to zero.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from typing import NamedTuple

from aporia.ir import model as ir
from aporia.ir.builder import Builder
from aporia.ir.dataflow import reached
from aporia.ir.formats import FORMATS
from aporia.ir.model import Block, Model, Operation, Register, walk
from aporia.ir.operators import OPERATORS
from aporia.ir.sums import in_every_order

_SUMS = ("add", "sub")
# A longer sum is regrouped in parts, which keeps the work in step with the model's length.
_MOST_TERMS = 8

# A register, and whether it is subtracted.
_Addend = tuple[Register, bool]


class _FusionCandidate(NamedTuple):
    place: int  # of its instruction, in the order of computing
    a: Register
    b: Register
    is_negated: bool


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
    """For proofs: each `fused` as the sum of a product that may or may not be rounded, and each sum in every order."""
    model = in_every_order(model)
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


class _CompilerPass:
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
        if operation.any_order:  # a library adds it, and no compiler's choice changes what it may give
            return operation
        origin, first = self._origins[operation.target], len(self.build.units)
        if self._only is None or origin in self._only:
            with self.build.at(operation.span, operation.calls):
                operation = self.operation(operation)
        self._origins.update(dict.fromkeys(range(first, len(self.build.units)), origin))
        return operation


class _Fusing(_CompilerPass):
    def run(self) -> Model:
        operations = [each for each in walk(self.model.body) if isinstance(each, Operation)]
        self._places = {each.target: place for place, each in enumerate(operations)}
        self._written = {each.target: each for each in operations}
        for each in operations:
            if each.operator == "neg" and each.operands[0] in self.numbers:
                self.numbers[each.target] = -self.numbers[each.operands[0]]
        self._literals = _possible_literals(self.model)
        sources = [each.target for each in operations if self._may_be_product(each)]
        self._products = _reached_by(sources, self.model.body, self._may_hand_on)
        return super().run()

    def operation(self, operation: Operation) -> Operation:
        if operation.operator not in _SUMS or self._simplified(operation):
            return operation
        first, second = operation.operands
        terms = [(first, False), (second, operation.operator == "sub")]
        products = [
            (product, side)
            for side, (register, _) in enumerate(terms)
            if register not in self.constants and (product := self._product(register))
        ]
        if not products:
            return replace(operation, operands=(self._marked(first), self._marked(second)))
        product, side = min(products)
        other, subtracts = terms[1 - side]
        addend = self._negated(self._marked(other), subtracts)
        a, b = self._marked_factors(product)
        a = self._negated(a, terms[side][1] != product.is_negated)
        return replace(operation, operator="fused", operands=(a, b, addend))

    def _may_be(self, register: Register, *values: float) -> bool:
        """Whether a compiler may come to know that it has one of these values."""
        return self.numbers[register] in values if register in self.numbers else register in self._literals

    def _may_be_product(self, operation: Operation) -> bool:
        last = operation.operands[-1]
        if operation.operator == "div":
            return _is_power_of_two(self.numbers[last]) if last in self.numbers else last in self._literals
        return operation.operator == "mul" or (operation.operator == "pow" and self._may_be(last, 2))

    def _may_hand_on(self, operation: Operation) -> list[Register]:
        """The operands to which, or to whose negative, a compiler may simplify it."""
        name, first, last = operation.operator, operation.operands[0], operation.operands[-1]
        if name in ("neg", "abs", "select", "min", "max", self.model.precision):
            return list(operation.operands)
        if name in ("add", "sub", "mul"):
            neutral = (1, -1) if name == "mul" else (0,)
            return [own for own, other in ((first, last), (last, first)) if self._may_be(other, *neutral)]
        if name == "copysign" or (name in ("div", "pow") and self._may_be(last, 1, -1)):
            return [first]
        return []

    def _simplified(self, operation: Operation) -> _Addend | None:
        """The operand that every compiler puts in its place, and whether it is negated."""
        name, first, last = operation.operator, operation.operands[0], operation.operands[-1]
        if name == "neg":
            return first, True
        if name == "abs" and (product := self._product(first)) and self._is_same(product.a, product.b):
            return first, product.is_negated
        if (name == "sub" and self.numbers.get(last) == 0) or (name in ("min", "max") and self._is_same(first, last)):
            return first, False
        if name in ("mul", "div") and self.numbers.get(last) in (1, -1):
            return first, self.numbers[last] < 0
        if name == "mul" and self.numbers.get(first) in (1, -1):
            return last, self.numbers[first] < 0
        return None

    def _is_same(self, a: Register, b: Register) -> bool:
        """Whether they are one register, or one operation on the same registers."""
        first, second = self.known.get(a), self.known.get(b)
        if first is None or second is None:
            return a == b
        first, second = self._written[first.target], self._written[second.target]
        return (first.operator, first.operands) == (second.operator, second.operands)

    def _product(self, register: Register) -> _FusionCandidate | None:
        is_negated, operation = False, self.known.get(register)
        while operation and (simplified := self._simplified(operation)):
            is_negated, operation = is_negated != simplified[1], self.known.get(simplified[0])
        if operation is None:
            return None
        place, first, last = self._places[operation.target], operation.operands[0], operation.operands[-1]
        if operation.operator == "mul":
            return _FusionCandidate(place, first, last, is_negated)
        if operation.operator == "pow" and self.numbers.get(last) == 2:
            return _FusionCandidate(place, first, first, is_negated)
        if operation.operator == "div" and self._has_exact_reciprocal(last):
            return _FusionCandidate(place, first, self.build.constant(1 / self.numbers[last]), is_negated)
        return None

    def _has_exact_reciprocal(self, register: Register) -> bool:
        divisor, least = self.numbers.get(register, 0.0), self.build.format.smallest_normal
        return _is_power_of_two(divisor) and least <= abs(divisor) <= 1 / least

    def _marked(self, register: Register) -> Register:
        if product := self._product(register):
            return self._negated(self.build("fusable", *self._marked_factors(product)), product.is_negated)
        if register in self._products:  # its factors are out of reach here, but not once a compiler has simplified
            return self.build("unrounded", register)
        return register

    def _marked_factors(self, product: _FusionCandidate) -> list[Register]:
        """Where one factor turns out to be 1, the other is what the sum uses."""
        return [
            self.build("unrounded", own) if own in self._products and self._may_be(other, 1, -1) else own
            for own, other in ((product.a, product.b), (product.b, product.a))
        ]

    def _negated(self, register: Register, negate: bool) -> Register:
        return self.build("neg", register) if negate else register


class _Regrouping(_CompilerPass):
    def run(self) -> Model:
        self._terms: dict[Register, list[_Addend]] = {}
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
            total = build("add" if subtracts == is_negative else "sub", register, total)
            is_negative = subtracts
        head = build("neg", rest[0][0]) if rest[0][1] else rest[0][0]
        return replace(operation, operator="sub" if is_negative else "add", operands=(head, total))

    def reads(self, operation: Operation) -> Iterable[Register]:
        return [register for register, _ in self._terms.get(operation.target, ())]

    def _opened(self, register: Register, subtracts: bool) -> list[_Addend]:
        operation = self.known.get(register)
        terms = self._terms.get(operation.target) if operation else None
        if terms is None:
            return [(register, subtracts)]
        return [(term, is_negative != subtracts) for term, is_negative in terms]


class _Flushing(_CompilerPass):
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


def _cancelled(terms: list[_Addend]) -> list[_Addend]:
    """Without the pairs of one value added and subtracted."""
    pairs = Counter(terms) & Counter((register, not subtracts) for register, subtracts in terms)
    return list((Counter(terms) - pairs).elements())


def _is_power_of_two(number: float) -> bool:
    return abs(math.frexp(number)[0]) == 0.5


def _possible_literals(model: Model) -> set[Register]:
    """The registers whose value a compiler may know: in one arm, in one pass of an unrolled loop, or after a test."""
    literals = {index for index, spec in enumerate(model.inputs) if spec.lo == spec.hi}
    instructions, count = list(walk(model.body)), -1
    while count < len(literals):
        count = len(literals)
        for each in instructions:
            match each:
                case Operation(_, "eq" | "ne", operands) if not literals.isdisjoint(operands):
                    literals.update(operands)
                case Operation(target, "select" | "min" | "max", operands) if not literals.isdisjoint(operands):
                    literals.add(target)
                case Operation(target, _, operands) if literals.issuperset(operands):
                    literals.add(target)
                case ir.Copy(target, source) | ir.Advance(target, source) if source in literals:
                    literals.add(target)
                case ir.Branch(target, _, then, otherwise) if then.value in literals or otherwise.value in literals:
                    literals.add(target)
                case ir.Constant(target):
                    literals.add(target)
    return literals


def _reached_by(
    sources: Iterable[Register], body: Block, hands_on: Callable[[Operation], Iterable[Register]]
) -> set[Register]:
    """The registers that may hold the value of one of the sources, or its negative."""
    onward: dict[Register, list[Register]] = defaultdict(list)
    for each in walk(body):
        match each:
            case Operation(target):
                for operand in hands_on(each):
                    onward[operand].append(target)
            case ir.Copy(target, source) | ir.Advance(target, source):
                onward[source].append(target)
            case ir.Branch(target, _, then, otherwise):
                onward[then.value].append(target)
                onward[otherwise.value].append(target)
    return reached(sources, onward.__getitem__)

"""Turns a model's claims about gradients into rules, which every judge and proof then treats as any other.

A claim's rule holds where its results are not all finite, which is another failure, or else where every element of the
gradient is. A framework's own gradient is appended as it was lifted. Any other is that of the operations as written,
by forward-mode differentiation.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from aporia.ir import model as ir
from aporia.ir.builder import Builder, relocated
from aporia.ir.dataflow import Dataflow
from aporia.ir.formulas import Formula, evaluate, formula
from aporia.ir.model import Gradient, Model, Register
from aporia.ir.operators import OPERATORS
from aporia.ir.verify import InvalidModel, verify

DEFAULT_CLAIM = "the gradient is finite"  # the text of one that nobody asked for
# Where these fail, the derivative by that operand is 0, though its formula would give 0 * inf.
_CONDITIONS = {("pow", 0): formula("b != 0"), ("pow", 1): formula("a != 0")}


def with_derivatives(model: Model) -> Model:
    """Each claim is about the operations as written."""
    for index, claim in enumerate(model.gradients):
        differentiator = _Differentiator(model, claim)
        try:
            model = _with_rule(model, index, differentiator.build, differentiator.gradient())
        except InvalidModel as failure:
            model = with_obstacle(model, index, str(failure))
    return model


def with_lifted_gradient(model: Model, index: int, backward: Model, elements: Sequence[Register]) -> Model:
    """`backward` has the model's inputs, and no loops. It computes the `elements` of the gradient.

    Raises `InvalidModel`.
    """
    build, count = Builder(model.precision, model.units), len(model.inputs)
    build.block += model.body
    registers = {register: register for register in range(count)}
    # Both compute the forward pass. One copy is enough of what stands outside any arm.
    known = {
        replace(each, target=0): each.target for each in model.body if isinstance(each, ir.Constant | ir.Operation)
    }

    def register(old: Register) -> Register:
        if old not in registers:
            registers[old] = build.register()
        return registers[old]

    for each in backward.body:
        if isinstance(each, ir.Constant | ir.Operation):
            key = replace(each, target=0)
            if isinstance(key, ir.Operation):
                key = replace(key, operands=tuple(map(register, key.operands)))
            if key in known and not (isinstance(each, ir.Constant) and each.value in (0, 1)):  # -0 and true equal these
                registers[each.target] = known[key]
                continue
        build.block += relocated([each], register, lambda span: span)
    return _with_rule(model, index, build, [registers[element] for element in elements])


def with_obstacle(model: Model, index: int, obstacle: str) -> Model:
    return _with_claim(model, index, replace(model.gradients[index], obstacle=obstacle))


def _with_claim(model: Model, index: int, claim: Gradient) -> Model:
    return replace(model, gradients=(*model.gradients[:index], claim, *model.gradients[index + 1 :]))


def _with_rule(model: Model, index: int, build: Builder, elements: Sequence[Register]) -> Model:
    claim, rule = model.gradients[index], len(model.rules)

    def all_finite(registers: Iterable[Register]) -> Register:
        tests = [build("finite", register) for register in dict.fromkeys(registers)]
        return reduce(lambda both, test: build("and", both, test), tests) if tests else build.constant(True)

    has_no_value = build("not", all_finite(model.results[result].register for result in claim.results))
    holds = build("or", has_no_value, all_finite(elements))
    with build.at(claim.span):
        build.require(rule, holds)
    changed = build.finish(model, rules=(*model.rules, ir.Rule(claim.text, claim.span, claim.note)))
    verify(changed)
    return _with_claim(changed, index, replace(claim, rule=rule))


class _Tangent(NamedTuple):
    """A value's derivative by one input."""

    value: Register
    # Whether the value depends on the input along the path that the run took; None if it always does. Where it does
    # not, its derivative stays 0 through whatever follows, as in `sqrt(max(x, 0))` below 0.
    is_active: Register | None = None


class _Differentiator:
    def __init__(self, model: Model, claim: Gradient) -> None:
        self.build = Builder(model.precision, model.units)
        self._model, self._claim = model, claim
        flow = Dataflow(model)
        needed = flow.upstream(model.results[result].register for result in claim.results)
        self._varying = {each: flow.downstream([each]) & needed for each in claim.inputs}
        self._truths: set[Register] = set()
        self._tangents = {(each, each): _Tangent(self.build.constant(1.0)) for each in claim.inputs}
        self._none = _Tangent(self.build.constant(0.0), self.build.constant(False))

    def gradient(self) -> list[Register]:
        self._block(self._model.body)
        results = [self._model.results[result].register for result in self._claim.results]
        return [tangent.value for (register, _), tangent in self._tangents.items() if register in results]

    def _block(self, block: ir.Block) -> None:
        build = self.build
        for each in block:
            with build.at(each.span, (*each.calls, ir.Call(ir.BACKWARD, each.span))):
                if isinstance(each, ir.Branch):
                    self._branch(each)
                elif isinstance(each, ir.Loop):
                    with build.nested(is_loop=True) as body:
                        self._block(each.body)
                    build.block.append(replace(each, body=tuple(body)))
                else:
                    build.block.append(each)
                    self._simple(each)

    def _simple(self, instruction: ir.Instruction) -> None:
        match instruction:
            case ir.Constant(target, bool()):
                self._truths.add(target)
            case ir.Operation(target, operator) if OPERATORS[operator].gives_truth:
                self._truths.add(target)
            case ir.Copy(target, source) if source in self._truths:
                self._truths.add(target)
            case ir.Operation(target):
                for axis in self._axes(target):
                    self._operation(instruction, axis)
            case ir.Copy(target, source):
                for axis in self._axes(target):
                    self._start(target, axis, self._tangents.get((source, axis), self._none))
            case ir.Advance(target, source):
                self._advance(target, source)

    def _axes(self, register: Register) -> list[int]:
        """The inputs by which its derivative is needed."""
        return [] if register in self._truths else [axis for axis, own in self._varying.items() if register in own]

    def _start(self, register: Register, axis: int, tangent: _Tangent) -> None:
        is_active = self.build.constant(True) if tangent.is_active is None else tangent.is_active
        self._tangents[register, axis] = _Tangent(self.build.copy(tangent.value), self.build.copy(is_active))

    def _advance(self, register: Register, source: Register) -> None:
        for axis in self._axes(register):
            own, new = self._tangents[register, axis], self._tangents.get((source, axis), self._none)
            assert own.is_active is not None
            self.build.advance(own.value, new.value)
            self.build.advance(own.is_active, self.build.constant(True) if new.is_active is None else new.is_active)

    def _branch(self, branch: ir.Branch) -> None:
        """Its derivatives are states that stand before it, which each arm advances."""
        for axis in self._axes(branch.target):
            self._start(branch.target, axis, self._none)
        arms = []
        for arm in (branch.then, branch.otherwise):
            with self.build.nested() as body:
                self._block(arm.body)
                if arm.value in self._truths:
                    self._truths.add(branch.target)
                self._advance(branch.target, arm.value)
            arms.append(ir.Arm(tuple(body), arm.value))
        self.build.block.append(replace(branch, then=arms[0], otherwise=arms[1]))

    def _operation(self, operation: ir.Operation, axis: int) -> None:
        build, terms = self.build, []
        for position, operand in enumerate(operation.operands):
            tangent = self._tangents.get((operand, axis))
            if tangent and (term := self._term(operation, position, tangent)):
                terms.append(term)
        if terms:
            flags = [term.is_active for term in terms if term.is_active is not None]
            is_active = reduce(lambda a, b: build("or", a, b), flags) if len(flags) == len(terms) else None
            total = reduce(lambda a, b: build("add", a, b), [term.value for term in terms])
            self._tangents[operation.target, axis] = _Tangent(total, is_active)

    def _term(self, operation: ir.Operation, position: int, tangent: _Tangent) -> _Tangent | None:
        """What one operand adds to the derivative, by the chain rule. None if that is always 0."""
        build, facts = self.build, OPERATORS[operation.operator]
        partial = facts.derivative(position)
        if partial is None:
            raise InvalidModel(f"the derivative of `{operation.operator}` has no closed form")
        if partial == 0:
            return None

        def computed(part: Formula) -> Register:
            names = facts.names(operation.operands, operation.target)
            value: Register = evaluate(part, names, build, lambda number: build.constant(float(number)))
            return value

        conditions = [] if tangent.is_active is None else [tangent.is_active]
        if (operation.operator, position) in _CONDITIONS:
            conditions.append(computed(_CONDITIONS[operation.operator, position]))
        match partial:
            case 1:
                value = tangent.value
            case ("select", test, 1 | 0 as chosen, 1 | 0):  # it passes on one of its operands
                value = tangent.value
                conditions.append(computed(test if chosen else ("not", test)))
            case _:
                value = build("mul", computed(partial), tangent.value)
        if not conditions:
            return _Tangent(value)
        is_active = reduce(lambda a, b: build("and", a, b), conditions)
        return _Tangent(build("select", is_active, value, self._none.value), is_active)

"""The verifier: an executor may assume all that is checked here."""

import math

from aporia.ir import model as ir
from aporia.ir.formats import FORMATS
from aporia.ir.limits import BLOCK_LIMIT, INPUT_LIMIT
from aporia.ir.operators import OPERATORS, UnitRule

NUMBER, TRUTH = "number", "truth value"
# A register's kind before its definition, and after the end of the arm or loop that defined it.
_UNDEFINED, _OUT_OF_SCOPE = "undefined", "out of scope"

_SIGNATURES = {
    name: (
        [TRUTH, NUMBER, NUMBER]
        if name == "select"
        else [TRUTH if entry.unit_rule is UnitRule.LOGIC else NUMBER] * entry.arity,
        TRUTH if entry.gives_truth else NUMBER,
    )
    for name, entry in OPERATORS.items()
}
# The number of inputs and of parameters.
_RELATION_SHAPES = {
    **{"monotone_up": (1, 0), "monotone_down": (1, 0), "scales_as": (1, 1), "lipschitz": (1, 1)},
    **{"continuous": (1, 1), "symmetric": (2, 0), "conserved": (0, 1), "accurate": (0, 2)},
}


class InvalidModel(ValueError):
    """A-IR that must not be run."""


def verify(model: ir.Model) -> None:
    """Raises `InvalidModel` at the first broken rule."""
    _need(model.precision in FORMATS, f"the precision is none of {', '.join(FORMATS)}")
    _need(len(model.inputs) <= INPUT_LIMIT, "too many inputs")
    for declared in model.inputs:
        _verify_input(declared, model.precision)
    names = [each.name for each in model.inputs]
    names += [each.name for each in (*model.outputs, *model.variables) if not each.local]
    _need(len(set(names)) == len(names), "a name is declared twice")
    walk = _Walk(model)
    for register in range(len(model.inputs) + len(model.outputs)):
        walk.define(register, NUMBER)
    for register, output in enumerate(model.outputs, len(model.inputs)):
        _need(output.register == register, f"the output `{output.name}` is not in its register")
    walk.block(model.body, loops=0, branches=0)
    _need(walk.rules == set(range(len(model.rules))), "a rule has no `require`")
    _need(walk.traces == set(range(len(model.traces))), "a trace has no `watch`")
    _need(walk.errors == set(range(len(model.errors))), "an error has no guard")
    for variable in model.variables:
        kind = walk.kind(variable.register)
        if kind == _UNDEFINED or (kind == _OUT_OF_SCOPE and not variable.local):
            raise InvalidModel(f"the variable `{variable.name}` is {kind}")
        if variable.kind == "state":
            _need(variable.register in walk.copies, f"the state `{variable.name}` is not started by a copy")
    for register in (*(result.register for result in model.results), *model.gauges):
        walk.read(register, NUMBER)
    for relation in model.relations:
        _verify_relation(relation, model)
    for claim in model.gradients:
        _need(all(0 <= index < len(model.results) for index in claim.results), "a gradient is of no result")
        _need(all(0 <= index < len(model.inputs) for index in claim.inputs), "a gradient is by no input")
        _need(claim.rule is None or 0 <= claim.rule < len(model.rules), "a gradient has no such rule")


def _need(holds: bool, message: str) -> None:
    if not holds:
        raise InvalidModel(message)


def _fits(number: float, precision: str) -> bool:
    return math.isnan(number) or FORMATS[precision].round(number) == number


def _verify_input(declared: ir.Input, precision: str) -> None:
    numbers = (declared.lo, declared.hi, *declared.values)
    name = f"the input `{declared.name}`"
    _need(declared.kind in ("real", "count", "choice"), f"{name} is of an unknown kind")
    _need(all(map(math.isfinite, numbers)) and declared.lo <= declared.hi, f"{name} has no finite range")
    _need(all(_fits(number, precision) for number in numbers), f"{name} has a bound that is not {precision}")
    _need(declared.lo > 0 or not declared.log, f"{name} is logarithmic but reaches 0")
    if declared.kind == "count":
        _need(declared.lo % 1 == declared.hi % 1 == 0, f"{name} is a count with a fractional bound")
    if declared.kind == "choice":
        values = list(declared.values)
        ordered = bool(values) and values == sorted(set(values)) and (values[0], values[-1]) == numbers[:2]
        _need(ordered, f"{name} has values that do not ascend from bound to bound")


def _verify_relation(relation: ir.Relation, model: ir.Model) -> None:
    shape = len(relation.inputs), len(relation.parameters)
    has_tolerance = relation.kind.startswith("monotone") and shape == (1, 1)
    _need(
        has_tolerance or _RELATION_SHAPES.get(relation.kind) == shape,
        f"the relation `{relation.kind}` has the wrong form",
    )
    subjects = model.traces if relation.kind == "conserved" else model.results
    _need(0 <= relation.subject < len(subjects), "a relation has no subject")
    _need(all(0 <= index < len(model.inputs) for index in relation.inputs), "a relation varies what is not an input")
    _need(all(map(math.isfinite, relation.parameters)), "a relation has a parameter that is not finite")


class _Walk:
    def __init__(self, model: ir.Model) -> None:
        self.model = model
        self.kinds = dict.fromkeys(range(model.register_count), _UNDEFINED)
        self.defined: list[int] = []
        self.copies: set[int] = set()
        self.rules: set[int] = set()
        self.traces: set[int] = set()
        self.errors: set[int] = set()
        self.loop_count = 0

    def kind(self, register: int) -> str:
        if register not in self.kinds:
            raise InvalidModel(f"there is no register r{register}")
        return self.kinds[register]

    def define(self, register: int, kind: str) -> None:
        if self.kinds.get(register) is not _UNDEFINED:
            self.kind(register)
            raise InvalidModel(f"r{register} is defined twice")
        self.kinds[register] = kind
        self.defined.append(register)

    def read(self, register: int, needed: str | None = None) -> str:
        kind = self.kind(register)
        if kind in (_UNDEFINED, _OUT_OF_SCOPE):
            raise InvalidModel(f"r{register} is read while {kind}")
        if needed not in (None, kind):
            raise InvalidModel(f"r{register} is a {kind} where a {needed} is needed")
        return kind

    def block(self, block: ir.Block, loops: int, branches: int) -> None:
        _need(max(loops, branches) <= BLOCK_LIMIT, "blocks nest too deeply")
        kind_of, precision = self.kinds.get, self.model.precision
        for instruction in block:
            # Nearly all instructions are of these two kinds, and a keystroke verifies the whole model.
            if isinstance(instruction, ir.Operation):
                needed, kind = _SIGNATURES.get(instruction.operator, (None, NUMBER))
                if list(map(kind_of, instruction.operands)) != needed:
                    self._refuse(instruction)
                self.define(instruction.target, kind)
            elif isinstance(instruction, ir.Constant):
                if not _fits(instruction.value, precision):
                    raise InvalidModel(f"the constant r{instruction.target} is not {precision}")
                self.define(instruction.target, TRUTH if isinstance(instruction.value, bool) else NUMBER)
            else:
                self._other(instruction, loops, branches)

    def _refuse(self, operation: ir.Operation) -> None:
        _need(operation.operator in _SIGNATURES, f"there is no operator `{operation.operator}`")
        needed, _ = _SIGNATURES[operation.operator]
        _need(len(needed) == len(operation.operands), f"`{operation.operator}` takes {len(needed)} operands")
        for operand, kind in zip(operation.operands, needed, strict=True):
            self.read(operand, kind)

    def _other(self, instruction: ir.Instruction, loops: int, branches: int) -> None:
        match instruction:
            case ir.Copy():
                self.define(instruction.target, self.read(instruction.source))
                self.copies.add(instruction.target)
            case ir.Advance():
                _need(instruction.target in self.copies, f"r{instruction.target} is advanced but is no copy")
                _need(loops + branches > 0, "an advance stands outside any loop or arm")
                self.read(instruction.source, self.read(instruction.target))
            case ir.Branch():
                self.read(instruction.condition, TRUTH)
                kind = self._inner(instruction.then.body, instruction.then.value, None, loops, branches + 1)
                self._inner(instruction.otherwise.body, instruction.otherwise.value, kind, loops, branches + 1)
                self.define(instruction.target, kind)
            case ir.Loop():
                _need(instruction.index == self.loop_count, "loops are not numbered in source order")
                if instruction.while_ is not None:
                    _need(instruction.until is None, "a loop has two tests")
                    _need(instruction.while_ in self.copies, "a loop's `while` is no copy")
                    self.read(instruction.while_, TRUTH)
                self.loop_count += 1
                self.read(instruction.count, NUMBER)
                self._inner(instruction.body, instruction.until, TRUTH, loops + 1, branches)
            case ir.Require():
                self._claim(instruction.rule, self.rules, len(self.model.rules), "rule")
                self.read(instruction.condition, TRUTH)
            case ir.Guard():
                self._claim(instruction.error, self.errors, len(self.model.errors), "error")
                self.read(instruction.condition, TRUTH)
                if instruction.value is not None:
                    self.read(instruction.value)
            case ir.Assume():
                _need(loops + branches == 0, "an assumption stands in a loop or an arm")
                self.read(instruction.condition, TRUTH)
            case ir.Watch():
                _need(instruction.trace not in self.traces, f"trace {instruction.trace} is used twice")
                self._claim(instruction.trace, self.traces, len(self.model.traces), "trace")
                self.read(instruction.source, NUMBER)

    def _inner(self, body: ir.Block, value: int | None, needed: str | None, loops: int, branches: int) -> str:
        outer, self.defined = self.defined, []
        self.block(body, loops, branches)
        kind = TRUTH if value is None else self.read(value, needed)
        self.kinds.update(dict.fromkeys(self.defined, _OUT_OF_SCOPE))
        self.defined = outer
        return kind

    def _claim(self, index: int, claimed: set[int], count: int, what: str) -> None:
        _need(0 <= index < count, f"{what} {index} does not exist")
        claimed.add(index)

"""A checked model: three-address instructions with structured branches and counted loops.

Registers are numbered from 0: the inputs, then the outputs, then the rest. One instruction defines each
register, and only `Advance` changes one afterwards. A register defined in an arm or a loop is not read outside it.
Any instruction but `Assume` may stand in an arm or a loop. Each has an origin: its span, and the calls that lead there.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from aporia.ir.formats import Precision as Precision
from aporia.records import record
from aporia.source.spans import Span

Register = int
Target = Literal["strict", "fma", "fast"]
ADD_ANY_ORDER = "add_any_order"  # how front ends and the text form ask for `Operation.any_order`
BACKWARD = "(gradient)"  # the name of the last `Call` of an instruction that computes the derivative of what is there


class Call(NamedTuple):
    """A call that a front end replaced by the function's body."""

    name: str  # of the function
    span: Span


Calls = tuple[Call, ...]  # outermost first


@record(slots=True)
class Constant:
    target: Register
    value: float | bool  # a number is already rounded to the model's precision
    span: Span
    calls: Calls = ()


@record(slots=True)
class Operation:
    target: Register
    operator: str  # a key of `OPERATORS`
    operands: tuple[Register, ...]
    span: Span
    calls: Calls = ()
    any_order: bool = False  # of an `add`: a tree of such may really be added in any order, as `sums.py` explains

    @property
    def spelling(self) -> str:
        return ADD_ANY_ORDER if self.any_order else self.operator

    @classmethod
    def spelled(
        cls, target: Register, name: str, operands: tuple[Register, ...], span: Span, calls: Calls
    ) -> "Operation":
        if name == ADD_ANY_ORDER:
            return cls(target, "add", operands, span, calls, any_order=True)
        return cls(target, name, operands, span, calls)


@record(slots=True)
class Copy:
    """Starts a state, or holds the value that a state has here."""

    target: Register
    source: Register
    span: Span
    calls: Calls = ()


@record(slots=True)
class Advance:
    """Overwrites a register that a `Copy` defined. May stand in a loop or an arm."""

    target: Register
    source: Register
    span: Span
    calls: Calls = ()


@record(slots=True)
class Arm:
    body: "Block"
    value: Register


@record(slots=True)
class Branch:
    """Gives one value. Any more are copies that stand before it, and that its arms advance."""

    target: Register
    condition: Register
    then: Arm
    otherwise: Arm
    span: Span
    calls: Calls = ()


@record(slots=True)
class Loop:
    """Runs `floor(count)` passes (none if that is negative or NaN), or fewer by one of two tests.

    It ends after a pass that leaves `until` true, and it is a fault to run out of passes first.
    Or it ends before a pass that finds `while_` false, and to run out of passes is an ordinary end.
    """

    index: int  # loops are numbered in source order
    count: Register
    body: "Block"  # ends with the instructions that compute `until`
    until: Register | None
    span: Span  # the header, without the body
    calls: Calls = ()
    while_: Register | None = None  # a copy that stands before the loop, and that the body advances

    @property
    def test(self) -> Register | None:
        """The truth value that may end it early."""
        return self.while_ if self.until is None else self.until


@record(slots=True)
class Require:
    rule: int  # index into `Model.rules`; several may test one rule
    condition: Register
    span: Span
    calls: Calls = ()


@record(slots=True)
class Guard:
    """Ends the run as `raised` unless the condition holds."""

    error: int  # index into `Model.errors`; several may raise one error
    condition: Register
    span: Span
    calls: Calls = ()
    value: Register | None = None  # computed just before, and meaningless if this fails: a quotient, an element


@record(slots=True)
class Assume:
    condition: Register
    span: Span
    calls: Calls = ()


@record(slots=True)
class Watch:
    trace: int  # index into `Model.traces`
    source: Register
    span: Span
    calls: Calls = ()


Statement = Require | Guard | Assume | Watch
Instruction = Constant | Operation | Copy | Advance | Branch | Loop | Statement
Block = tuple[Instruction, ...]


@record(slots=True)
class Element:
    """Where a number stands in the array, or the complex value, that the author named."""

    whole: str  # the name of that
    index: tuple[int, ...] = ()
    part: Literal["", "real", "imag"] = ""

    @property
    def name(self) -> str:
        indexed = f"{self.whole}[{', '.join(map(str, self.index))}]" if self.index else self.whole
        return f"{indexed}.{self.part}" if self.part else indexed


class Named:
    """What inputs, variables and traces share."""

    __slots__ = ()
    name: str
    element: Element | None

    @property
    def array(self) -> str:
        """The name of the array that it is an element of; empty if there is none."""
        return self.element.whole if self.element and self.element.index else ""

    @property
    def whole_name(self) -> str:
        """The name that the author declared."""
        return self.element.whole if self.element else self.name


@record(slots=True)
class Input(Named):
    name: str
    unit: str  # as the author wrote it; empty for a pure number with no annotation
    kind: Literal["real", "count", "choice"]
    lo: float  # bounds and values are numbers of the model's precision; equal bounds pin the input
    hi: float
    span: Span  # of the name
    log: bool = False
    values: tuple[float, ...] = ()  # of a choice, ascending
    zero_offset: float = 0.0  # 273.15 for degC, 459.67 for degF
    note: str = ""
    element: Element | None = None
    precision: Precision | None = None  # of its values, if the model rounds them to a format narrower than its own


@record(slots=True)
class Variable(Named):
    name: str
    kind: Literal["let", "state", "output"]
    register: Register  # two `let`s may share one
    span: Span  # of the name
    # It stands in a loop, an arm or a call, or its name is given again later. So the name need not be unique,
    # and the register may be out of scope when the model ends.
    local: bool = False
    calls: Calls = ()  # its scope
    element: Element | None = None


@record(slots=True)
class Rule:
    text: str  # the condition as written, on one line
    span: Span  # of the condition
    note: str = ""


@record(slots=True)
class Error:
    """What a guard raises."""

    exception: str  # its type, such as "ZeroDivisionError"
    message: str
    span: Span
    calls: Calls = ()
    deliberate: bool = False  # by the author's own `raise` or `assert`

    @property
    def text(self) -> str:
        return f"{self.exception}: {self.message}" if self.message else self.exception


RelationKind = Literal[
    "monotone_up", "monotone_down", "scales_as", "lipschitz", "continuous", "symmetric", "conserved", "accurate"
]


@record(slots=True)
class Relation:
    kind: RelationKind
    subject: int  # index into `Model.results`; for `conserved`, into `Model.traces`
    inputs: tuple[int, ...]  # the inputs after `wrt`
    parameters: tuple[float, ...]  # in written order, with the defaults filled in
    text: str
    span: Span
    note: str = ""


@record(slots=True)
class Gradient:
    """A claim that the gradient of some results is finite. `gradients.py` gives it a rule."""

    results: tuple[int, ...]  # indices into `Model.results`
    inputs: tuple[int, ...]
    text: str
    span: Span
    note: str = ""
    is_asked: bool = True  # by `check differentiable`. If not, it is no fault to fail where there is no derivative
    rule: int | None = None  # index into `Model.rules`
    obstacle: str = ""  # why it has no rule


@record(slots=True)
class Trace(Named):
    name: str
    unit: str
    span: Span
    element: Element | None = None


@record
class Model:
    name: str
    title: str
    precision: Precision
    inputs: tuple[Input, ...]
    outputs: tuple[Variable, ...]
    variables: tuple[Variable, ...]  # every `let` and `state`, in source order
    results: tuple[Variable, ...]  # the numbers that are judged; never a truth value
    rules: tuple[Rule, ...]
    relations: tuple[Relation, ...]
    traces: tuple[Trace, ...]
    body: Block
    units: tuple[str, ...]  # one for each register, for display; empty for a pure number or a truth value
    span: Span  # of the name
    gauges: tuple[Register, ...] = ()  # further numbers that an executor returns; the engine adds these
    errors: tuple[Error, ...] = ()
    target: Target = "strict"  # the arithmetic that `targets.retarget` has rewritten it for
    gradients: tuple[Gradient, ...] = ()
    negligible_error: float = 0.0  # of any result, unless a `check accurate` says otherwise

    @property
    def register_count(self) -> int:
        return len(self.units)

    @cached_property
    def loops(self) -> tuple[Loop, ...]:
        return tuple([instruction for instruction in walk(self.body) if type(instruction) is Loop])

    def __getstate__(self) -> dict[str, object]:
        """A pickle is a cache's key, so it must not tell what has been asked of the model."""
        return {name: value for name, value in vars(self).items() if name != "loops"}


def walk(block: Block) -> Iterator[Instruction]:
    """Every instruction in source order, a branch after its arms and a loop before its body."""
    return iter(block) if is_straight(block) else _walk_nested(block)


def is_straight(block: Sequence[Instruction]) -> bool:
    """Whether it holds no branch and no loop."""
    return {Branch, Loop}.isdisjoint(map(type, block))


def _walk_nested(block: Block) -> Iterator[Instruction]:
    # With recursion, each instruction would be handed up through every block around it.
    pending: list[tuple[Iterator[Instruction], Branch | None]] = [(iter(block), None)]
    while pending:
        for instruction in pending[-1][0]:
            if type(instruction) is Branch:
                pending += (iter(instruction.otherwise.body), instruction), (iter(instruction.then.body), None)
                break
            yield instruction
            if type(instruction) is Loop:
                pending.append((iter(instruction.body), None))
                break
        else:
            if branch := pending.pop()[1]:
                yield branch


def operands_of(instruction: Instruction) -> tuple[Register, ...]:
    """The registers that it reads itself, apart from the instructions inside it."""
    match instruction:
        case Operation():
            return instruction.operands
        case Copy() | Advance() | Watch():
            return (instruction.source,)
        case Require() | Guard() | Assume():
            return (instruction.condition,)
        case Branch():
            return instruction.condition, instruction.then.value, instruction.otherwise.value
        case Loop(_, count):
            return (count,) if instruction.test is None else (count, instruction.test)
    return ()

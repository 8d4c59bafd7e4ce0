"""What every executor needs to know of a model before it runs it, and how steps are counted.

A block is charged on entry, one step for each of its own instructions, and each pass of a loop costs one more.
A run is cut short at the start of a pass that would take it past `STEP_LIMIT`, or on entering a loop without
a test whose passes are sure to.
"""

from operator import attrgetter
from typing import NamedTuple

from aporia.execute.arrays import float_type
from aporia.ir import model as ir
from aporia.ir.formats import FORMATS
from aporia.ir.limits import STEP_LIMIT
from aporia.ir.model import Block, Model, Operation, Register, operands_of, walk
from aporia.ir.operators import OPERATORS
from aporia.source.spans import NOWHERE

# A union that is written inside `isinstance` is built anew for each instruction.
_DEFINING = Operation | ir.Copy | ir.Branch
_WITH_TARGET = ir.Constant | Operation | ir.Copy | ir.Advance | ir.Branch
_span_of = attrgetter("span")


class Plan:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.format = FORMATS[model.precision]
        self.float_type = float_type(self.format)
        self.columns = len(model.inputs) + len(model.outputs)
        self.loops = model.loops
        self.body = _assume_first(model.body)
        constants = [instruction for instruction in walk(model.body) if isinstance(instruction, ir.Constant)]
        self.truths = {constant.target: constant.value for constant in constants if isinstance(constant.value, bool)}
        self.numbers = {
            constant.target: self.format.round(constant.value)
            for constant in constants
            if constant.target not in self.truths
        }

    def is_square(self, operation: Operation) -> bool:
        """Every back end computes `x^2` as `x * x`, which is the correctly rounded power."""
        return operation.operator == "pow" and self.numbers.get(operation.operands[1]) == 2

    def needs_rounding(self, operation: Operation) -> bool:
        """Whether the value, computed in `float_type`, has yet to be rounded to the model's format.

        The engine's own instructions keep the carrier's range and digits.
        """
        if not self.format.is_emulated:
            return False
        facts = OPERATORS[operation.operator]
        return operation.span != NOWHERE and not (facts.exact or facts.gives_truth)

    def least_pass_steps(self, loop: ir.Loop) -> int:
        """A lower bound on the cost of one pass, with the inner loops whose counts are known."""
        steps = pass_steps(loop)
        for inner in loop.body:
            if isinstance(inner, ir.Loop) and inner.test is None:
                steps += pass_count(self.numbers.get(inner.count, 0.0)) * self.least_pass_steps(inner)
        return min(steps, STEP_LIMIT + 1)


def block_steps(block: Block) -> int:
    return len(block) - list(map(_span_of, block)).count(NOWHERE)


def pass_steps(loop: ir.Loop) -> int:
    return block_steps(loop.body) + 1


def pass_count(count: float) -> int:
    """The passes that a count asks for, capped at a number that no run can reach."""
    return int(min(float(count), STEP_LIMIT + 1)) if count > 0 else 0


class Footprint(NamedTuple):
    """What a block does to the world outside it."""

    read: set[Register]  # from outside the block, and constants
    advanced: set[Register]  # from outside the block
    has_effects: bool  # running it leaves a mark, even if its values are thrown away
    has_blocks: bool  # it holds a branch or a loop
    size: int  # how many registers it defines, with those of the blocks inside it


class Footprints:
    """Visits each branch and loop once, however deeply it is nested and however often it is asked about."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[ir.Instruction, Footprint]] = {}  # by identity, as a hash would visit it all

    def of(self, block: Block) -> Footprint:
        reads, advances, has_effects, has_blocks = set[Register](), set[Register](), False, False
        own, inner_size = defined(block), 0
        for instruction in block:
            if isinstance(instruction, Operation):
                reads.update(instruction.operands)
            elif isinstance(instruction, ir.Branch | ir.Loop):
                inner = self.of_whole(instruction)
                reads |= inner.read
                advances |= inner.advanced
                has_effects |= inner.has_effects
                has_blocks, inner_size = True, inner_size + inner.size
            else:
                reads.update(operands_of(instruction))
                has_effects |= isinstance(instruction, ir.Statement)
                if isinstance(instruction, ir.Advance):
                    advances.add(instruction.target)
        return Footprint(reads - own, advances - own, has_effects, has_blocks, len(own) + inner_size)

    def of_whole(self, owner: ir.Branch | ir.Loop) -> Footprint:
        """Of what is inside it, and of its own operands."""
        if id(owner) not in self._known:
            body = owner.body if isinstance(owner, ir.Loop) else (*owner.then.body, *owner.otherwise.body)
            inner = self.of(body)
            inner.read.update(set(operands_of(owner)) - defined(body))
            self._known[id(owner)] = owner, inner._replace(has_effects=True) if isinstance(owner, ir.Loop) else inner
        return self._known[id(owner)][1]


def defined(block: Block) -> set[Register]:
    """By its own instructions, constants apart."""
    return {instruction.target for instruction in block if isinstance(instruction, _DEFINING)}


def has_effects(block: Block) -> bool:
    return Footprints().of(block).has_effects


def advanced(block: Block) -> list[Register]:
    """The registers from outside the block that it overwrites."""
    return sorted(Footprints().of(block).advanced)


def written(block: Block) -> set[Register]:
    return {instruction.target for instruction in walk(block) if isinstance(instruction, _WITH_TARGET)}


def read(block: Block) -> set[Register]:
    return {register for instruction in walk(block) for register in operands_of(instruction)}


def _assume_first(body: Block) -> Block:
    """Moves to the front each `assume` that needs no loop and no guarded value, with what it reads.

    An excluded point then skips the loops and guards, and the enclosure knows from the start what is assumed.
    """
    if ir.Assume not in map(type, body):
        return body
    sources = _movable(body)
    order: dict[int, None] = {}
    for index in (index for index in sources if isinstance(body[index], ir.Assume)):
        needed, pending = set(), [index]
        while pending:
            if (earlier := pending.pop()) not in needed and earlier not in order:
                needed.add(earlier)
                pending += sources[earlier]
        order |= dict.fromkeys(sorted(needed))
    return tuple(body[index] for index in order | dict.fromkeys(range(len(body))))


def _movable(body: Block) -> dict[int, list[int]]:
    """By position, the instructions that may run before every loop, and those that each must follow."""
    late = written(tuple(instruction for instruction in walk(body) if isinstance(instruction, ir.Loop)))
    late |= {each.value for each in walk(body) if isinstance(each, ir.Guard) and each.value is not None}
    already_read: set[Register] = set()
    last_writer: dict[Register, int] = {}
    sources = {}
    for index, instruction in enumerate(body):
        if any(isinstance(each, ir.Guard) and each.value is None for each in walk((instruction,))):
            break  # there is no telling what it guards
        reads, writes = read((instruction,)), written((instruction,))
        # An arm that advances a register needs the `Copy` that starts it, and must not overtake a reader of it.
        touched = reads | writes
        stays = isinstance(instruction, ir.Loop | ir.Branch) and has_effects((instruction,))
        if stays or touched & late or writes & already_read:
            late |= writes
        else:
            sources[index] = [last_writer[register] for register in touched if register in last_writer]
            last_writer.update(dict.fromkeys(writes, index))
        already_read |= reads
    return sources

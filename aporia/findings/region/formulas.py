"""The values that a model computes from its inputs alone, as formulas that can be worked out at any point."""

from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np

from aporia.execute.arrays import float_type
from aporia.execute.executor import Bools, Floats
from aporia.execute.floats.lanes import Lanes, lane_table
from aporia.execute.plan import advanced
from aporia.ir.formats import FORMATS
from aporia.ir.model import Advance, Assume, Block, Branch, Constant, Copy, Loop, Model, Operation, Register
from aporia.ir.operators import OPERATORS

# Fewer points are worked out at once where their values on the way would be more than this many.
_MOST_VALUES = 4_000_000
_serial = count()


class Formula:
    """An operator of A-IR on other formulas, or else `input` or `constant` with its index or value."""

    __slots__ = ("inputs", "is_truth", "operands", "operator", "serial", "size", "value")

    def __init__(self, operator: str, *operands: "Formula", value: float = 0) -> None:
        self.operator, self.operands, self.value = operator, operands, value
        self.serial = next(_serial)  # higher than those of its operands
        self.size: float = 1.0 + sum(operand.size for operand in operands)  # written out in full
        self.inputs: frozenset[int] = frozenset([int(value)] if operator == "input" else [])
        for operand in operands:
            self.inputs = self.inputs | operand.inputs if self.inputs else operand.inputs
        if operator == "select":
            self.is_truth: bool = operands[1].is_truth
        else:
            self.is_truth = OPERATORS[operator].gives_truth if operands else isinstance(value, bool)


class Formulas:
    """Both arms of an `if` are worked out, so that a value in one has a formula too. What a loop changes has none."""

    def __init__(self, model: Model) -> None:
        self.inputs = [Formula("input", value=index) for index in range(len(model.inputs))]
        self.of: dict[Register, Formula] = dict(enumerate(self.inputs))
        self.assumptions: list[Formula] = []
        self.knows_every_assumption = True
        self.format = FORMATS[model.precision]
        self._read(model.body, frozenset())

    def values(self, formulas: Sequence[Formula], points: Floats) -> Floats:
        """[point, formula], with the bits that a run gives."""
        order = parts_of(formulas)
        values = np.empty((len(points), len(formulas)), order="F")
        rows = max(_MOST_VALUES // max(len(order), 1), 1)
        for start in range(0, len(points), rows):
            known = self._compute(order, points[start : start + rows])
            for column, formula in enumerate(formulas):
                values[start : start + rows, column] = known[formula]
        return values

    def admits(self, points: Floats) -> Bools:
        """Whether each point meets the assumptions that have a formula."""
        return np.asarray(self.values(self.assumptions, points).all(axis=1))

    def _compute(self, order: list[Formula], points: Floats) -> dict[Formula, Lanes]:
        kind = float_type(self.format)
        table, known = lane_table(kind), dict[Formula, Lanes]()
        for formula in order:
            operator, operands = formula.operator, formula.operands
            if operator == "input":
                known[formula] = points[:, int(formula.value)].astype(kind)
            elif operator == "constant":
                known[formula] = np.full(len(points), formula.value, bool if formula.is_truth else kind)
            elif operator == "pow" and operands[1].operator == "constant" and operands[1].value == 2:
                known[formula] = known[operands[0]] * known[operands[0]]
            else:
                known[formula] = table[operator](*[known[operand] for operand in operands])
        return known

    def _read(self, block: Block, states: frozenset[Register]) -> None:
        known = self.of
        for instruction in block:
            match instruction:
                case Constant(target, value):
                    known[target] = Formula("constant", value=value)
                case Operation(target, operator, operands) if all(operand in known for operand in operands):
                    known[target] = Formula(operator, *(known[operand] for operand in operands))
                case Copy(target, source) | Advance(target, source):
                    self._set(target, None if target in states else known.get(source))
                case Branch():
                    self._read_branch(instruction, states)
                case Loop(_, _, body):
                    changed = states.union(advanced(body))
                    for state in changed:
                        known.pop(state, None)
                    self._read(body, changed)
                case Assume(condition) if condition in known:
                    self.assumptions.append(known[condition])
                case Assume():
                    self.knows_every_assumption = False

    def _read_branch(self, branch: Branch, states: frozenset[Register]) -> None:
        changed = advanced(branch.then.body + branch.otherwise.body)
        condition, before, ends = self.of.get(branch.condition), [self.of.get(each) for each in changed], []
        for arm in (branch.then, branch.otherwise):
            self._read(arm.body, states)
            ends.append([self.of.get(each) for each in (*changed, arm.value)])
            for register, formula in zip(changed, before, strict=True):
                self._set(register, formula)
        for register, then, otherwise in zip((*changed, branch.target), *ends, strict=True):
            self._set(register, condition and then and otherwise and Formula("select", condition, then, otherwise))

    def _set(self, register: Register, formula: Formula | None) -> None:
        if formula:
            self.of[register] = formula
        else:
            self.of.pop(register, None)


def parts_of(formulas: Iterable[Formula]) -> list[Formula]:
    """These and all that they are made of, each after its operands."""
    seen = set(formulas)
    pending = list(seen)
    while pending:
        for operand in pending.pop().operands:
            if operand not in seen:
                seen.add(operand)
                pending.append(operand)
    return sorted(seen, key=lambda formula: formula.serial)

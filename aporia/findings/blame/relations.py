"""Blames a broken relation, by setting side by side the two runs that show it."""

import math
from itertools import pairwise

import numpy as np

from aporia.execute.floats.numbers import number_table
from aporia.findings.blame.arithmetic import through_branches
from aporia.findings.blame.diagnosis import Diagnosis
from aporia.findings.blame.step import TO_WHOLE, Step
from aporia.findings.number_text import apart
from aporia.ir.model import RelationKind
from aporia.ir.operators import OPERATORS
from aporia.records import record

_STEPWISE = TO_WHOLE | {"sign"}
# Two points lie on either side of a cut if they differ by less than this share of their size.
_NEARBY = 1e-6


@record
class _Link:
    """One instruction in both runs, on the path by which most of the change came."""

    here: Step
    there: Step
    opposed: bool  # the step that reads it has another operand that pulls the other way

    @property
    def change(self) -> float:
        return self.there.value - self.here.value

    @property
    def share(self) -> float:
        size = max(abs(self.here.value), abs(self.there.value))
        return abs(self.change) / size if 0 < size < math.inf else 0.0


def blame_relation(base: Diagnosis, kind: RelationKind, here: Step, there: Step) -> Diagnosis:
    path = _path(here, there)
    if cut := next(filter(_crosses_cut, path), None):
        operation = cut.here.complex_operation
        reason = f"the {operation} crosses its branch cut" if operation else "atan2 crosses its branch cut"
        return base.at(cut.here, "jumps from {} to {}".format(*_ends(cut)), reason)
    last = path[-1]
    if last.here.operator in ("if", "select") and _parts_ways(last):
        reason = "an `if` changes branch" if last.here.operator == "if" else "another value is chosen"
        return base.at(last.here, "jumps from {} to {}".format(*_ends(last)), reason)
    if stepping := next((link for link in path if link.here.operator in _STEPWISE and link.change), None):
        blame = "steps from {} to {}".format(*_ends(stepping))
        return base.at(stepping.here, blame, f"{stepping.here.operator} takes a step")
    # Each link with the one that it reads; the last is an input, or lies too far back in a loop.
    pairs = list(pairwise(path))
    if pairs and kind == "continuous":
        link, _ = max(pairs, key=lambda pair: pair[0].share / max(pair[1].share, 1e-300))
        return base.at(link.here, "jumps from {} to {}".format(*_ends(link)))
    if kind in ("monotone_up", "monotone_down"):
        winners = [link for link in path if link.opposed and link.here.instruction]
        turns = [link for link, source in pairs if link.change * source.change < 0]
        link = (winners or turns or path)[0]
        way = "falls" if link.change < 0 else "rises"
        outweighs = ", and outweighs the rest" if link.opposed else ""
        return base.at(through_branches(link.here), "{} from {} to {}{}".format(way, *_ends(link), outweighs))
    return base.at(through_branches(here), "gives {} and {}".format(*_ends(path[0])))


def _ends(link: _Link) -> list[str]:
    return apart(link.here.value, link.there.value, digits=4)


def _crosses_cut(link: _Link) -> bool:
    """Across a cut, an operand and the value both change their signs, and the value does not pass through zero."""
    here, there = link.here, link.there
    if here.instruction is not there.instruction or not (here.complex_operation or here.operator == "atan2"):
        return False
    if here.operator not in OPERATORS or not OPERATORS[here.operator].jumps or here.value * there.value >= 0:
        return False
    pairs = zip(here.arguments, there.arguments, strict=True)
    moves = [abs(a - b) for a, b in pairs if math.copysign(1, a) != math.copysign(1, b)]
    size = max(map(abs, here.arguments))
    return bool(moves) and max(moves) < _NEARBY * size and abs(link.change) > _NEARBY**0.5 * min(size, 1 / size)


def _parts_ways(link: _Link) -> bool:
    return link.there.instruction is link.here.instruction and link.here.arguments[0] != link.there.arguments[0]


def _path(here: Step, there: Step) -> list[_Link]:
    """From the result down towards the input, through the operand that does most to move each step."""
    path, table = [_Link(here, there, False)], number_table(np.float64)
    while here.operands and there.operands and here.instruction is there.instruction:
        if here.operator in ("if", "select"):
            if _parts_ways(path[-1]):
                break
            index = 1 if here.operator == "if" or here.arguments[0] else 2
            opposed = False
        else:
            way, pulls = math.copysign(1, path[-1].change), []
            with np.errstate(all="ignore"):
                compute, arguments = table[here.operator], list(map(np.float64, here.arguments))
                for position, moved in enumerate(there.arguments):
                    value = compute(*arguments[:position], np.float64(moved), *arguments[position + 1 :])
                    pulls.append(float(np.nan_to_num(way * (value - compute(*arguments)))))
            if not max(pulls) > 0:
                break
            index, opposed = pulls.index(max(pulls)), min(pulls) < 0
        here, there = here.operands[index], there.operands[index]
        path.append(_Link(here, there, opposed))
    return path

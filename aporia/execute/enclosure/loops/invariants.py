"""The image of a box under one pass, and a box that holds the states of all later passes.

All of it rests on the mean value theorem for the floating-point pass F. For any two states s and t of a box,

    F(s) - F(t) is in J (s - t) + [-2e, 2e]

where J encloses the Jacobian over the box, and e bounds what the roundings of one pass add up to.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from aporia.execute.arrays import stored
from aporia.execute.enclosure import graph, reals
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.loops.iteration import Pass, Stepper, box_of
from aporia.execute.enclosure.propagation import SLACK, times
from aporia.execute.enclosure.rounding import rough_rounding
from aporia.execute.executor import Bools, Floats, Ints
from aporia.ir.formats import F64, Format
from aporia.ir.operators import OPERATORS

# In each try, an end that the image passes is moved on by at least this share of its size.
_GROWTHS = (0, 0, 0.05, 0.5, 2, 3, 7, 15)
# Or all ends are, by this share of the width. That counts as so many roundings at least.
_INFLATIONS, _LEAST_WIDTH = (0.1, 0.3, 1, 2, 3, 3, 3, 3), 64
_GENTLE_TRIES = 4  # after these, an end that falls towards zero goes all the way
_HOPELESS_SLOPE = 4  # where a state may magnify itself so much, no larger box will do
# A box that had to grow by much is shrunk again, three times over, to the least of so many sizes that will do.
_SIZES = 8


class Linearised(NamedTuple):
    jacobian: Floats  # [end, row, column, lane]
    rounding: Floats  # [row, lane]: 2e

    def change(self, moves: Floats) -> Floats:
        """Encloses F(s) - F(t), given s - t as a box."""
        total = reals.around(self.rounding)
        for column in range(moves.shape[1]):
            total = reals.add(total, reals.mul(self.jacobian[:, :, column], moves[:, None, column]))
        return total


class Step:
    """One pass from a box of states."""

    def __init__(self, stepper: Stepper, box: Floats) -> None:
        self.stepper, self.box = stepper, stored(box, stepper.format)
        self.trial = stepper.on(self.box)

    @cached_property
    def linearised(self) -> Linearised:
        return _linearised(self.trial, self.stepper.format)

    @cached_property
    def image(self) -> Floats:
        """F(s) is in F(c) + J (s - c) + [-2e, 2e]. Each end of each state gets the centre c that is best for it.

        That is Baumann's centre, which is a corner where F is monotone. The image is unbounded where F may be NaN.
        """
        plain, (jacobian, rounding) = box_of(self.trial.after), self.linearised
        _, states, lanes = self.box.shape
        lo, hi = self.box
        rises, falls = np.maximum(jacobian[1], 0.0), np.maximum(-jacobian[0], 0.0)
        shares = np.nan_to_num(np.array((falls, rises)) / (rises + falls))
        centres = np.nan_to_num(lo * (1 - shares) + hi * shares)  # [end, row, column, lane]
        centres = stored(centres, self.stepper.format).clip(lo, hi)
        points = centres.transpose(2, 0, 1, 3).reshape(states, -1)
        at_centres = box_of(self.stepper.on(np.array((points, points))).after).reshape(2, states, 2, states, lanes)
        found = np.empty_like(plain)
        for end in (0, 1):
            total = reals.add(np.einsum("eiil->eil", at_centres[:, :, end]), reals.around(rounding))
            offsets = reals.sub(self.box[:, None], np.array((centres[end], centres[end])))
            parts = reals.mul(jacobian, offsets)
            for column in range(states):
                total = reals.add(total, parts[:, :, column])
            found[end] = total[end]
        tightest = np.array((np.fmax(plain[0], found[0]), np.fmin(plain[1], found[1])))
        return reals.unknown_where(~reals.is_bounded(plain), stored(tightest, self.stepper.format))

    @cached_property
    def increments(self) -> dict[int, Floats]:
        """Of each counter or running sum, to which a pass adds what does not depend on it: how much that is."""
        found = (
            _increment(*pair, self.stepper.format) for pair in zip(self.trial.before, self.trial.after, strict=True)
        )
        return {at: increment for at, increment in enumerate(found) if increment is not None}

    def reached(self, start: Floats, fewest: Ints, most: Ints) -> Floats:
        """The states after `fewest` to `most` passes from `start`, if all those before were in this step's box.

        A running sum is then in start + passes * increment, and any other state in the image, or still at its start.
        """
        reached = np.where(fewest > 0, self.image, reals.hull(self.image, start))
        passes = np.array((fewest, most), np.float64)
        for at, increment in self.increments.items():
            reached[:, at] = reals.add(start[:, at], reals.mul(increment, passes))
        return stored(reals.unknown_where(~reals.is_bounded(self.image), reached), self.stepper.format)


def find_invariant(first: Step, passes: Ints, wanted: Bools) -> tuple[Step, Bools]:
    """A step on a box that holds the states of so many passes from the first step's box, and the lanes where it does.

    By induction on the passes, a box does so if it contains what `Step.reached` makes of it.
    """
    start, step, none = first.box, first, np.zeros_like(passes)
    is_open, held, has_grown = wanted.copy(), np.zeros_like(wanted), False
    for tries in range(len(_GROWTHS) + 1):
        reached = step.reached(start, none, passes)
        holds = is_open & _contains(step.box, reached)
        steepest = np.einsum("iil->il", reals.size(step.linearised.jacobian)).max(axis=0)
        is_open &= holds | (reals.is_bounded(reached).all(axis=0) & (steepest < _HOPELESS_SLOPE))
        has_grown |= tries >= _GENTLE_TRIES - 1 and bool((holds & ~held).any())
        held = holds
        if (holds == is_open).all() or tries == len(_GROWTHS):
            break
        grown = _grown(step, reached, start, tries)
        step = Step(first.stepper, np.where(is_open & ~holds, grown, step.box))
    if not has_grown:
        return step, holds
    inner, outer = start, step.box
    for _ in range(3):
        inner, outer = _shrunk(first, inner, outer, passes)
    step = Step(first.stepper, outer)
    return step, holds & _contains(step.box, step.reached(start, none, passes))


def _contains(box: Floats, reached: Floats) -> Bools:
    is_inside: Bools = (box[0] <= reached[0]) & (reached[1] <= box[1]) & reals.is_bounded(box)
    return np.asarray(is_inside.all(axis=0))


def _grown(step: Step, reached: Floats, start: Floats, tries: int) -> Floats:
    """The next box to try. Any larger one is sound, so this only guesses.

    Where F is monotone, each end is moved on its own, faster in each try. Elsewhere one end throws the image past
    another, so all are moved at once.
    """
    # Negated, a lower end is an upper one.
    end, reached, start = (np.array((-box[0], box[1])) for box in (step.box, reached, start))
    furthest, pace = np.maximum(end, reached), 3.0 ** (tries + 1)
    width = furthest.sum(axis=0)
    alone = furthest + np.maximum(pace * (reached - end), _GROWTHS[tries] * np.maximum(width, np.abs(end)))
    for threshold in start.swapaxes(0, 1)[:, :, None]:  # the two ends of a bisection stop at each other
        alone = np.where(reached <= threshold, np.minimum(alone, threshold), alone)
    together = furthest + _INFLATIONS[tries] * (width + _LEAST_WIDTH * step.stepper.format.unit * np.abs(end))
    is_monotone = (step.linearised.jacobian[0] >= 0).all(axis=(0, 1))
    grown = np.where(is_monotone, np.where(reached > end, alone, end), together)
    # An end that nears zero stops short of it at first, and then at it.
    grown = np.where(furthest <= 0, np.minimum(grown, furthest / pace if tries < _GENTLE_TRIES else 0.0), grown)
    return np.array((-grown[0], grown[1]))


def _shrunk(first: Step, inner: Floats, outer: Floats, passes: Ints) -> tuple[Floats, Floats]:
    """Of the boxes on the way from one that is too small to one that will do: the last that is, and the next."""
    shares = np.arange(_SIZES + 1)[:, None, None, None] / _SIZES
    boxes = stored(inner * (1 - shares) + outer * shares, first.stepper.format)
    boxes = np.where(inner == outer, outer, boxes)
    boxes[:, :, list(first.increments)] = outer[:, list(first.increments)]
    step, many = Step(first.stepper, np.concatenate(boxes[1:], axis=2)), np.tile(passes, _SIZES)
    holds = _contains(step.box, step.reached(np.tile(first.box, _SIZES), np.zeros_like(many), many))
    holds = holds.reshape(_SIZES, -1)
    holds[-1] = True
    least, lanes = holds.argmax(axis=0), np.arange(len(passes))
    return boxes[least, :, :, lanes].transpose(1, 2, 0), boxes[least + 1, :, :, lanes].transpose(1, 2, 0)


def _linearised(trial: Pass, format: Format) -> Linearised:
    """Both runs keep every node within its interval, so the derivatives need hold only there."""
    columns = {state.identity: at for at, state in enumerate(trial.before)}
    order = graph.ancestry(trial.after, lambda node: node.operands)
    varying: set[Interval] = set()
    for node in order:
        # A compiler may round a product in one pass, and not in the next.
        is_unsteady = node.name in OPERATORS and OPERATORS[node.name].internal and node.name != "select"
        if node.identity in columns or is_unsteady or not varying.isdisjoint(node.operands):
            varying.add(node)

    def edges(node: Interval) -> graph.Edges:
        if node.name == "select":
            pairs = zip(node.operands[1:], graph.choice_derivatives(node.operands[0]), strict=True)
            return [(arm, derivative[:, None]) for arm, derivative in pairs if arm in varying]
        if node.name in OPERATORS and OPERATORS[node.name].whole:
            return []
        operands = [reals.of(each) for each in node.operands]
        moving = [(at, each) for at, each in enumerate(node.operands) if each in varying]
        found = [(each, graph.derivative(node.name, at, operands)) for at, each in moving]
        return [(each, own if isinstance(own, int) else own[:, None]) for each, own in found]

    states, lanes = len(columns), len(trial.before[0].nan)
    rows = np.broadcast_to(np.eye(states)[:, None, :, None], (states, 2, states, lanes))
    seeds = [(node, row) for node, row in zip(trial.after, rows, strict=True) if node in varying]
    jacobian, rounding = np.zeros((2, states, states, lanes)), np.zeros((states, lanes))
    adjoints = graph.adjoints(order, seeds, edges)
    for node, adjoint in adjoints.items():
        if node.identity in columns:
            column = columns[node.identity]
            jacobian[:, :, column] = reals.add(jacobian[:, :, column], adjoint)
        else:
            own = rough_rounding(node.name, reals.size(reals.of(node)), format)
            own = np.where(node.nan | node.unbounded | _may_jump(node, varying), np.inf, own)
            rounding = rounding + times(reals.size(adjoint), own)
    return Linearised(jacobian, 2 * rounding * (SLACK + 2 * F64.unit * len(adjoints)))


def _may_jump(node: Interval, varying: set[Interval]) -> Bools:
    """Where two states of the box may take different arms of it, or round to different whole numbers."""
    step = node.operands[0] if node.name == "select" else node
    is_step = node.name == "select" or OPERATORS[node.name].whole
    may_differ: Bools = step.lo != step.hi
    return may_differ if is_step and step in varying else np.zeros_like(may_differ)


def _increment(before: Interval, after: Interval, format: Format) -> Floats | None:
    """Encloses after - before, if all that lies between them is adding values that do not depend on `before`."""
    depending: set[Interval] = set()
    for node in graph.ancestry([after], lambda each: each.operands):
        if node.identity == before.identity or not depending.isdisjoint(node.operands):
            depending.add(node)
    total, node = np.zeros(before.ends.shape), after
    while node.identity != before.identity:
        if node.name not in ("add", "sub") or len(depending.intersection(node.operands)) != 1:
            return None
        first, second = node.operands
        if first is second or (node.name == "sub" and second in depending):
            return None
        rest, term = (first, second) if first in depending else (second, first)
        added = reals.neg(reals.of(term)) if node.name == "sub" else reals.of(term)
        # fl(a + b) - a is within the sum's rounding of b. As a is a float, it also has the sign of b, or is zero.
        rounding = np.asarray(rough_rounding("add", reals.size(reals.of(node)), format))
        moved = reals.add(added, reals.around(rounding))
        signed = np.array((np.where(added[0] >= 0, 0.0, -np.inf), np.where(added[1] <= 0, 0.0, np.inf)))
        total, node = reals.add(total, reals.meet(moved, signed)), rest
    return total

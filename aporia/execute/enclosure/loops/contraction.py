"""Shows that an iteration converges, that its test then ends it, and what is small once it has ended.

Two kinds of gap obey a linear recurrence, whose powers bound them after any number of passes:

- The step d = F(s) - s has d' in J d + [-2e, 2e], by the mean value theorem of `invariants.py`. For Newton's method J
  is f f'' / f'^2, which vanishes at the root.
- An offset g = s - w, of a state from another or from a fixed value, has g' in q g +- error if algebra finds such a q.
  It is 1/2 for the ends of a bisection, and 1 - h s / K for logistic growth towards K.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aporia.execute.enclosure import reals
from aporia.execute.enclosure.acceleration import affine_orbit
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.loops.invariants import Step
from aporia.execute.enclosure.loops.iteration import Pass, Stepper, Test, box_of
from aporia.execute.enclosure.multiples import Gap, Multiples, sharpened
from aporia.execute.executor import Bools, Floats, Ints
from aporia.ir.formats import Format
from aporia.ir.model import Register

_MOST_OFFSETS = 24  # that are tried


class Offset(NamedTuple):
    """Of a state from another, or else from the value in a register outside the loop."""

    state: int
    other: int | None
    register: Register | None

    def pair(self, states: Sequence[Interval], others: dict[Register, Interval]) -> tuple[Interval, Interval]:
        return states[self.state], states[self.other] if self.other is not None else others[self.register]  # type: ignore[index]


class Contraction:
    """Of the passes from the first step's box on, all of which stay in the invariant step's."""

    def __init__(self, first: Step, invariant: Step) -> None:
        self._first, self._invariant, self._stepper = first, invariant, first.stepper

    def steps(self, fewest: Ints, most: Ints) -> Floats:
        """F(s) - s, after so many passes."""
        jacobian, rounding = self._invariant.linearised
        start = reals.sub(self._first.image, self._first.box)
        return affine_orbit(jacobian, reals.around(rounding), start, fewest, most)

    def offsets(self, fewest: Ints, most: Ints) -> dict[Offset, Floats]:
        found = {}
        for offset, (factor, error) in self._recurrences.items():
            start = reals.sub(*box_of(offset.pair(self._first.trial.before, self._stepper.fixed)).swapaxes(0, 1))
            found[offset] = affine_orbit(factor[:, None, None], error[:, None], start[:, None], fewest, most)[:, 0]
        return found

    def leaves_at(self, passes: Ints, wanted: Bools) -> Bools:
        """The lanes in which some exit is taken in that pass, which counts from 1, if none was taken before."""
        stepper, invariant, earlier = self._stepper, self._invariant, np.maximum(passes - 2, 0)
        trial = invariant.trial
        if invariant.increments:  # a test may read a counter
            box, sums = invariant.box.copy(), list(invariant.increments)
            box[:, sums] = reals.meet(box, invariant.reached(self._first.box, earlier, passes))[:, sums]
            trial = stepper.on(box)
        own = [(of_one_state(stepper, trial, test)[0], wanted) for test in trial.tests]
        # `while error > tolerance` tests what the pass before has left in a state.
        following = [(test, wanted & (passes > 1)) for test in stepper.from_values(trial.after, stepper.fixed).tests]
        leaves, multiples = np.zeros_like(wanted), Multiples(stepper.format)
        for find_gaps in (self._step_gaps, self._offset_gaps):
            gaps = find_gaps(trial, earlier, passes)
            for (truth, outcome), lanes in own + following:
                decided = sharpened(truth, gaps, multiples, stepper.rehearsal.domain.encloser)
                leaves |= lanes & Test(decided, outcome).must_leave
                if leaves[wanted].all():
                    return leaves
        return leaves

    def _step_gaps(self, trial: Pass, fewest: Ints, most: Ints) -> list[Gap]:
        return step_gaps(trial, self.steps(fewest, most))

    def _offset_gaps(self, trial: Pass, fewest: Ints, most: Ints) -> list[Gap]:
        offsets = self.offsets(fewest, most).items()
        return [Gap(offset.pair(trial.before, self._stepper.fixed), ends) for offset, ends in offsets]

    @cached_property
    def _recurrences(self) -> dict[Offset, tuple[Floats, Floats]]:
        """For each offset that has one: q, and the error."""
        stepper, trial = self._stepper, self._invariant.trial
        states = [at for at in range(len(stepper.states)) if at not in self._invariant.increments]
        numbers = {value: at for at, value in stepper.fixed.items() if value.ends.dtype != np.bool_}
        candidates = [Offset(state, other, None) for state, other in itertools.combinations(states, 2)]
        candidates += [Offset(state, None, register) for state in states for register in numbers.values()]
        multiples, found = Multiples(stepper.format), {}
        for offset in candidates[:_MOST_OFFSETS]:
            after = offset.pair(trial.after, stepper.fixed)
            factor = multiples.factor(after, offset.pair(trial.before, stepper.fixed))
            if factor is not None:
                found[offset] = factor, multiples.error(after)
        return found


def step_gaps(trial: Pass, steps: Floats) -> list[Gap]:
    return [Gap(pair, steps[:, at]) for at, pair in enumerate(zip(trial.after, trial.before, strict=True))]


def bounded_steps(step: Step, small: Sequence[Gap]) -> Floats:
    """F(s) - s, for those states of the step's box at which these gaps hold."""
    steps, multiples = reals.sub(box_of(step.trial.after), box_of(step.trial.before)), Multiples(step.stepper.format)
    for at, pair in enumerate(zip(step.trial.after, step.trial.before, strict=True)):
        for gap in small:
            if (ends := multiples.enclose(pair, gap)) is not None:
                steps[:, at] = reals.meet(steps[:, at], ends)
    return steps


def of_one_state(stepper: Stepper, trial: Pass, test: Test) -> tuple[Test, bool]:
    """The test as a formula of `trial.before`, and whether these now stand for the states after the pass.

    They do if the test reads no others. It then holds of those later states that lie in the trial's box.
    """
    leaves = {value.identity: value for value in stepper.fixed.values()}
    leaves |= {new.identity: old for old, new in zip(trial.before, trial.after, strict=True)}
    truth = stepper.rehearsal.rebuilt(test.truth, leaves)
    return (test, False) if truth is None else (Test(truth, test.outcome), True)


def known_small(truth: Interval, outcome: bool, format: Format) -> Iterator[Gap]:
    """What is bounded, wherever the truth value has this outcome."""
    name, operands = truth.name, truth.operands
    if name == "not":
        yield from known_small(operands[0], not outcome, format)
    elif name == ("and" if outcome else "or"):
        for operand in operands:
            yield from known_small(operand, outcome, format)
    elif name in ("lt", "le", "gt", "ge"):
        low, high = operands if (name in ("lt", "le")) == outcome else operands[::-1]
        size = np.maximum(reals.of(high)[1], -reals.of(low)[0])
        yield from _no_larger(low, np.where(low.nan | high.nan, np.inf, size), format)
    elif name == "near" and outcome:
        a, b, tolerance = (reals.size(reals.of(operand)) for operand in operands)
        limit = _unrounded(_unrounded(tolerance * np.maximum(a, b), format), format)
        yield Gap((operands[0], operands[1]), reals.around(limit))


def _no_larger(node: Interval, size: Floats, format: Format) -> Iterator[Gap]:
    """Given that |node| <= size: it, and the operands that are then bounded too."""
    name, operands, limit = node.name, node.operands, _unrounded(size, format)
    if name in ("abs", "neg", "hypot"):
        limits = [limit] * len(operands)
    elif name == "max":  # |a| <= max(a, b) if a >= 0
        limits = [np.where(operand.lo >= 0, limit, np.inf) for operand in operands]
    elif name == "add" and all((operand.lo >= 0).any() for operand in operands):  # and so |a| <= a + b, if b >= 0
        limits = [np.where((operands[0].lo >= 0) & (operands[1].lo >= 0), limit, np.inf)] * 2
    elif name == "sqrt":
        limits = [_unrounded(limit * limit, format)]
    elif name == "mul" and operands[0].identity == operands[1].identity:
        limits = [_unrounded(np.sqrt(limit), format)]
    else:
        yield Gap((node, None), reals.around(size))
        limits = [_unrounded(limit * reals.size(reals.of(operands[1])), format)] if name == "div" else []
    for operand, own in zip(operands, limits, strict=False):
        yield from _no_larger(operand, own, format)


def _unrounded(size: Floats, format: Format) -> Floats:
    """|z| is no larger than this, if z rounds to a float of that size, or a library gives one for it."""
    return size * (1 + 64 * format.unit) + 64 * format.smallest

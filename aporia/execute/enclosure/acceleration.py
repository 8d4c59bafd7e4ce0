"""Loop acceleration: encloses all the passes at once, at a cost that grows with the logarithm of their number.

Suppose that the states stay in a box. One trial pass on it gives a matrix of intervals such that each pass multiplies
the states by some matrix within it, rounding included. Its powers, found by squaring, enclose where the states can get.
If that lies inside the box, then by induction the supposition was true. If not, a larger box is tried.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from math import lcm
from typing import NamedTuple

import numpy as np
from flint import fmpz_mat

from aporia.execute.enclosure import reals
from aporia.execute.enclosure.algebra import Algebra
from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.linear import matrix_product, pass_matrix
from aporia.execute.enclosure.propagation import ErrorBound
from aporia.execute.enclosure.roundoff import RoundOff, total_of
from aporia.execute.executor import Bools, Floats, Ints
from aporia.execute.rational import FormTooLarge
from aporia.ir.formats import Format

_TRIES, _ERROR_TRIES = 7, 3
# An end that is still moving is taken this much further from zero, or this much nearer to it.
_AWAY, _TOWARDS = 1.1, 1 / 16

# Runs one pass from states within these ends [end, state, box], and gives the states before and after it.
TrialPass = Callable[[Floats], tuple[Sequence[Interval], Sequence[Interval]]]


class Acceleration(NamedTuple):
    """Ends are [end, state, box]."""

    holds: Bools  # the rest means nothing in the other boxes
    during: Floats  # at the start of any pass
    after: Floats  # once the count has run out
    states: tuple[Sequence[Interval], Sequence[Interval]]  # before and after a trial pass that stands for all


def accelerate(start: Floats, fewest: Ints, most: Ints, trial: TrialPass, format: Format) -> Acceleration:
    column = _column(start)
    box, is_open = start, reals.is_bounded(start).all(axis=0)
    for _ in range(_TRIES):
        before, after = trial(box)
        powers = _Powers(pass_matrix(before, after, format))
        during = _states(powers.any_up_to(np.maximum(most - 1, 0), column))
        sums = _conserved(before, after, start, most, format)
        during = _within_sums(during, sums)
        holds = is_open & ((during[0] >= box[0]) & (during[1] <= box[1])).all(axis=0) & powers.is_bounded
        is_open &= holds | (powers.is_bounded & reals.is_bounded(during).all(axis=0))
        if (holds == is_open).all():
            break
        box = np.where(is_open & ~holds, _enlarged(box, during), box)
    last = _states(powers.any_up_to(most - fewest, powers.exactly(fewest, column)))
    return Acceleration(holds, during, _within_sums(last, sums), (before, after))


def errors_after(
    accelerated: Acceleration, start: Floats, fixed: Mapping[int, ErrorBound], fewest: Ints, most: Ints, format: Format
) -> Floats:
    """Bounds [state, box] on the states' errors, from those at the start and those of the values that stay fixed.

    Errors too are multiplied by a matrix in each pass. Its slopes must hold for the exact values, so how far those
    stray is again supposed, and then shown.
    """
    before, after = accelerated.states
    column, positions = _column(reals.around(start)), {state.identity: at for at, state in enumerate(before)}
    supposed = 2 * start + format.unit**0.5 * reals.size(accelerated.during) + format.smallest
    for _ in range(_ERROR_TRIES):
        errors = RoundOff(format, frozenset())
        errors.given = {**fixed, **{identity: ErrorBound(0.0, supposed[at]) for identity, at in positions.items()}}
        matrix = np.zeros((2, len(most), len(before) + 1, len(before) + 1))
        matrix[:, :, -1, -1] = 1
        for row, state in enumerate(after):
            terms = errors.terms(state)
            for term in (term for term in terms if term.node.identity in positions):
                matrix[:, :, row, positions[term.node.identity]] = term.weight
            # e_next <= J e + added, where J holds the weights of the states and `added` is the rest.
            added = total_of([term for term in terms if term.node.identity not in positions]) + np.zeros(len(most))
            is_bounded = np.isfinite(errors.of(state).total + added)
            matrix[:, :, row, -1] = reals.around(np.where(is_bounded, added, np.inf))
        powers = _Powers(matrix)
        reached = reals.size(_states(powers.any_up_to(np.maximum(most - 1, 0), column)))
        holds = accelerated.holds & powers.is_bounded & (reached <= supposed).all(axis=0)
        if (holds | ~(accelerated.holds & np.isfinite(reached).all(axis=0))).all():
            break
        supposed = np.where(holds, supposed, np.fmax(supposed, 2 * reached))
    return np.where(holds, reals.size(_states(powers.any_up_to(most - fewest, powers.exactly(fewest, column)))), np.inf)


def affine_orbit(matrix: Floats, added: Floats, start: Floats, fewest: Ints, most: Ints) -> Floats:
    """Encloses x after `fewest` to `most` steps of x' in matrix x + added. The matrix is [end, row, column, box]."""
    _, states, boxes = start.shape
    extended = np.zeros((2, boxes, states + 1, states + 1))
    extended[:, :, :-1, :-1], extended[:, :, :-1, -1] = matrix.transpose(0, 3, 1, 2), added.transpose(0, 2, 1)
    extended[:, :, -1, -1] = 1
    powers = _Powers(reals.unknown_where(~reals.is_bounded(extended), extended))
    first = _column(reals.unknown_where(~reals.is_bounded(start), start))
    reached = _states(powers.any_up_to(most - fewest, powers.exactly(fewest, first)))
    return reals.unknown_where(~reals.is_bounded(reached), reached)


class _Powers:
    """Of a matrix [end, box, row, column], applied to a column of the same form."""

    def __init__(self, matrix: Floats) -> None:
        self.is_bounded = reals.is_bounded(matrix).all(axis=(1, 2))
        self._squares = [matrix]

    def exactly(self, counts: Ints, column: Floats) -> Floats:
        for bit in range(int(counts.max()).bit_length()):
            if np.count_nonzero(chosen := counts >> bit & 1):
                column = np.where(chosen[:, None, None], matrix_product(self._square(bit), column), column)
        return column

    def any_up_to(self, counts: Ints, column: Floats) -> Floats:
        """The hull of M^k c for k <= count. If c holds for k < 2^b, the hull of c and M^(2^b) c does for twice that."""
        covered = np.zeros_like(counts)
        for bit in range(int(counts.max() + 1).bit_length() - 1):
            chosen = covered + (1 << bit) <= counts
            chosen &= covered == (1 << bit) - 1
            further = reals.hull(column, matrix_product(self._square(bit), column))
            column = np.where(chosen[:, None, None], further, column)
            covered = np.where(chosen, covered + (1 << bit), covered)
        return reals.hull(column, self.exactly(counts - covered, column))

    def _square(self, times: int) -> Floats:
        while len(self._squares) <= times:
            self._squares.append(matrix_product(self._squares[-1], self._squares[-1]))
        return self._squares[times]


def _column(states: Floats) -> Floats:
    return np.concatenate((states, np.ones((2, 1, states.shape[2]))), axis=1).transpose(0, 2, 1)[..., None]


def _states(column: Floats) -> Floats:
    return column[:, :, :-1, 0].transpose(0, 2, 1)


def _enlarged(box: Floats, reached: Floats) -> Floats:
    lo, hi = np.where(np.isfinite(reached), reached, box)
    lower = np.where(lo < box[0], lo * np.where(lo < 0, _AWAY, _TOWARDS), box[0])
    return np.array((lower, np.where(hi > box[1], hi * np.where(hi > 0, _AWAY, _TOWARDS), box[1])))


# Whole weights of the states, and an enclosure of their weighted sum after any number of passes.
_Sum = tuple[list[int], Floats]


def _conserved(
    before: Sequence[Interval], after: Sequence[Interval], start: Floats, most: Ints, format: Format
) -> list[_Sum]:
    """The sums of states that an exact pass leaves as they are, such as the population of an epidemic."""
    try:
        algebra = Algebra()
        changes = [algebra.sub(algebra.form(new), algebra.form(old)) for old, new in zip(before, after, strict=True)]
    except FormTooLarge:
        return []
    bottom = reduce(lambda a, b: a * b / a.gcd(b), (change.bottom for change in changes))
    tops = [change.top * (bottom / change.bottom) for change in changes]
    rows = [[top[powers] for top in tops] for powers in dict.fromkeys(each for top in tops for each in top.monoms())]
    if not rows or algebra.not_negative:
        return []
    whole = [[int((factor * lcm(*(int(each.q) for each in row))).p) for factor in row] for row in rows]
    basis, count = fmpz_mat(whole).nullspace()
    errors, sums = RoundOff(format, frozenset(), from_scratch=True), []
    for index in range(count):
        weights = [int(basis[state, index]) for state in range(len(tops))]
        weights = [weight // int(np.gcd.reduce(np.array(weights, object))) for weight in weights]
        if max(map(abs, weights)) < 2**53:
            drifts = np.array([reals.around(errors.of(new).total + np.zeros(len(most))) for new in after])
            drift = reals.mul(_weighted(weights, drifts.swapaxes(0, 1)), np.array((most, most), float))
            sums.append((weights, reals.add(_weighted(weights, start), drift)))
    return sums


def _weighted(weights: Sequence[int], states: Floats) -> Floats:
    terms = (reals.mul(np.full((2, 1), float(weight)), states[:, at]) for at, weight in enumerate(weights) if weight)
    return reduce(reals.add, terms, np.zeros_like(states[:, 0]))


def _within_sums(states: Floats, sums: list[_Sum]) -> Floats:
    states = states.copy()
    for weights, total in sums:
        for at in (at for at, weight in enumerate(weights) if weight):
            rest = reals.sub(total, _weighted([*weights[:at], 0, *weights[at + 1 :]], states))
            states[:, at] = reals.meet(states[:, at], reals.div(rest, np.full((2, 1), float(weights[at]))))
    return states

"""Joins versions of a formula with `if`s, each used where it is the best."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aporia.execute.executor import Bools, Floats, Ints
from aporia.findings.model_text import roundest
from aporia.ir.terms import Term, apply, number
from aporia.repair.algebra.flat import SUMS, ZERO, factors, summands
from aporia.repair.search.programs import Program, length, names_in
from aporia.repair.search.sample import Sample

_MOST_TESTS = 24
_LONGEST_TEST = 9
# What an `if` costs beside its test, in operations: the formula is written twice. A test of a sign needs no explaining.
_COST_OF_AN_IF, _COST_OF_A_THRESHOLD = 8, 4
# How many of the best first splits are split further.
_TRIED = 3


class Test(NamedTuple):
    term: Term
    values: Floats
    order: Ints  # the rows by ascending value


class _Split(NamedTuple):
    total: float
    test: Test
    rows: Ints  # in the test's order
    below: int  # how many of them are on the lower side
    leeway: tuple[float, float]  # any threshold above the first and up to the second does about as well


def tests_for(sample: Sample) -> list[Test]:
    """What a regime might turn on: names, the terms of sums, the arguments of functions, and the sizes of these."""
    program = sample.original
    terms = [each for place in program.live[::-1] for each in sorted(names_in(program.expressions[place]), key=repr)]
    for part in (part for place in program.live[::-1] for part in program.expressions[place].parts()):
        if part.op in SUMS:
            parts = summands(part, {})
            terms += [part, *part.args, *(term for _, term in parts)]
        elif len(part.args) == 1 or part.op == "pow":
            terms += part.args
    return _tests_of(terms, sample, program)[:_MOST_TESTS]


def tests_of_new_forms(sample: Sample, versions: Sequence[Program]) -> list[Test]:
    """The size of each new `expm1`'s argument: small just where that is needed, and NaN where it has no value."""
    parts = (part for version in versions for place in version.live for part in version.expressions[place].parts())
    arguments = [part.args[0] for part in parts if part.op == "expm1" and part not in sample.original.parts]
    safe = [each for each in arguments if not any(part.op in sample.arithmetic.raising for part in each.parts())]
    return [test for test in _tests_of(safe, sample, sample.original) if test.term.op == "abs"][:_TRIED]


def _tests_of(terms: Sequence[Term], sample: Sample, program: Program) -> list[Test]:
    tests, seen = [], set()
    for term in sorted(dict.fromkeys(terms), key=lambda each: each.size):
        product = factors(term, {})
        term = next(iter(product.powers)) if list(product.powers.values()) == [1] else term
        values = sample.values(term, program)
        if term.size > _LONGEST_TEST or values.dtype == bool:
            continue
        for each, own, nan in ((term, values, -np.inf), (apply("abs", term), np.abs(values), np.inf)):
            own = np.nan_to_num(own.astype(float), nan=nan, posinf=np.inf, neginf=-np.inf)
            order = np.argsort(own, kind="stable")
            if (key := (order.tobytes(), int((own > 0).sum()))) not in seen and own.min() < own.max():
                seen.add(key)
                tests.append(Test(each, own, order))
    return tests


class Regimes:
    """`losses` is by version and row, `growths` by version. `price` is the loss that one more operation is worth."""

    def __init__(
        self, versions: Sequence[Program], losses: Floats, growths: Floats, tests: Sequence[Test], price: float
    ) -> None:
        self._versions, self._losses, self._tests, self._price = versions, losses, tests, price
        self._charges = price * np.maximum(growths, 0)

    def joined(self, rows: Bools, depth: int, tried: int = _TRIED) -> Iterator[tuple[float, Program]]:
        """The best one version for these rows, then joins of several, each after its total of loss and price."""
        totals = self._losses[:, rows].sum(axis=1) + self._charges
        yield float(totals.min()), self._versions[int(totals.argmin())]
        if not depth or totals.min() < self._price * _COST_OF_AN_IF:
            return
        splits = sorted((each for test in self._tests for each in self._splits(test, rows)), key=lambda s: s.total)
        for split in splits[:tried]:
            if split.total >= totals.min():
                return
            is_below = np.zeros_like(rows)
            is_below[split.rows[: split.below]] = True
            lows, highs = (list(self.joined(side, depth - 1, 1)) for side in (is_below, rows & ~is_below))
            overhead = split.total - lows[0][0] - highs[0][0]
            for (low_total, low), (high_total, high) in ((a, b) for a in lows for b in highs):
                yield overhead + low_total + high_total, _join(self._condition(split), low, high)

    def _splits(self, test: Test, rows: Bools) -> Iterator[_Split]:
        order = test.order[rows[test.order]]
        values = test.values[order]
        if len(order) < 2 or values[0] == values[-1]:
            return
        sums = np.cumsum(self._losses[:, order], axis=1)
        charges = self._charges[:, None]
        totals = (sums[:, :-1] + charges).min(axis=0) + (sums[:, -1:] - sums[:, :-1] + charges).min(axis=0)
        is_sign = (values[:-1] <= 0) & (values[1:] >= 0)
        totals += self._price * (_COST_OF_AN_IF + length(test.term) + np.where(is_sign, 0, _COST_OF_A_THRESHOLD))
        totals[values[:-1] == values[1:]] = np.inf
        # Of splits that are as good, the middle one is the furthest from both sides' trouble.
        best = int(totals.argmin())
        worse = np.flatnonzero(np.isfinite(totals) & (totals > totals[best] + self._price))
        first, last = worse[worse < best].max(initial=-1) + 1, worse[worse > best].min(initial=len(totals))
        level = first + np.flatnonzero(np.isfinite(totals[first:last]))
        middle = best if is_sign[best] else int(level[len(level) // 2])
        near = [middle] if is_sign[best] else level[len(level) // 4 : len(level) - len(level) // 4]
        yield _Split(
            float(totals[middle]), test, order, middle + 1, (float(values[near[0]]), float(values[near[-1] + 1]))
        )

    def _condition(self, split: _Split) -> Term:
        """True on the lower side."""
        term = split.test.term
        lo, hi = (float(split.test.values[split.rows[place]]) for place in (split.below - 1, split.below))
        if lo == 0:
            return apply("eq", *term.args, ZERO) if term.op == "abs" else apply("le", term, ZERO)
        lo, hi = max(lo, -1e300), min(hi, 1e300)
        middle = math.copysign(math.sqrt(abs(lo)) * math.sqrt(abs(hi)), hi)
        if lo * hi > 0 and split.leeway[0] * split.leeway[1] > 0:
            lo, hi = max(split.leeway[0], -1e300), min(split.leeway[1], 1e300)
        threshold = roundest(math.nextafter(lo, hi), hi, middle)
        decade = math.copysign(10.0 ** round(math.log10(abs(middle))), hi) if middle else 0.0
        return apply("lt", term, number(float(f"{decade:g}") if threshold and lo < decade <= hi else threshold))


def _join(condition: Term, then: Program, otherwise: Program) -> Program:
    """The test goes into each expression in which they differ, as far in as the difference lies."""
    joined = then.changed(0, then.expressions[0], otherwise.reasons)
    for place in otherwise.live:
        if place not in then.live:
            joined = joined.changed(place, otherwise.expressions[place])
        elif then.expressions[place] is not otherwise.expressions[place]:
            test = condition
            for later in reversed(range(place, len(then.names))):
                test = test.replaced({then.names[later]: otherwise.expressions[later]})
            joined = joined.changed(place, _either(test, then.expressions[place], otherwise.expressions[place]))
    return joined


def _either(condition: Term, then: Term, otherwise: Term) -> Term:
    # An `if` in the midst of a short formula is harder to read than the formula twice.
    if (part := _only_difference(then, otherwise)) and (then.text or then.size - part[0].size > _COST_OF_AN_IF):
        return then.replaced({part[0]: _either(condition, *part)})
    if condition.op == "le":
        return apply("if", apply("gt", *condition.args), otherwise, then)
    return apply("if", condition, then, otherwise)


def _only_difference(first: Term, second: Term) -> tuple[Term, Term] | None:
    """The largest parts in which two terms differ, if there is just one such pair, and it is a number."""
    if (first.op, first.text) != (second.op, second.text):
        return None
    pairs = [(a, b) for a, b in zip(first.written, second.written, strict=True) if a is not b]
    if len(pairs) != 1 or (first.op == "if" and pairs[0][0] is first.args[0]):
        return None
    return pairs[0] if first.replaced(dict(pairs)) is second else None

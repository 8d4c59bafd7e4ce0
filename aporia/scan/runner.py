"""Runs a lifted function at any numbers, and tells how each run ended."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from aporia.analysis.real.arms import with_pass_limit
from aporia.evidence.instrument import instrument
from aporia.execute.executor import Bools, Checkpoint, Flag, Floats, Runs
from aporia.execute.floats.batch import BatchExecutor
from aporia.frontends.real import NO_RESULT, NOT_LIFTED
from aporia.ir import model as ir
from aporia.ir.dataflow import Dataflow
from aporia.ir.formats import FORMATS
from aporia.scan.merit import NEAR_ONE
from aporia.scan.places import spread
from aporia.scan.ranges import Guess
from aporia.source.spans import NOWHERE

_DECADES = (*range(-17, 0), *range(1, 18))
_COUNTS = (0, 1, 2, 3, 4, 5, 10, 20, 30, 50, 100, 200, 500, 1000)
# A probe whose loop makes this many passes is given up.
_MOST_PASSES = 400
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
# What is raised for a number out of range. Any other exception may be a mistake in the code.
RANGE_ERRORS = ("ZeroDivisionError", "ValueError", "OverflowError", "FloatingPointError", "ComplexResult")


class Runner:
    """`model` is the function as it was lifted. Its own ranges are not used."""

    def __init__(self, model: ir.Model, checkpoint: Checkpoint) -> None:
        format = FORMATS[model.precision]
        inputs = tuple(replace(spec, lo=-format.largest, hi=format.largest, log=False) for spec in model.inputs)
        model = replace(model, inputs=inputs)
        self.model = with_pass_limit(model, _MOST_PASSES) if model.loops else model
        self.checkpoint, self.format, self.flow = checkpoint, format, Dataflow(self.model)
        self.instrumented = instrument(self.model, ranks=False)
        self.executor = BatchExecutor(self.instrumented.model, checkpoint)
        # One more of each, for the index -1 of a run that raises nothing.
        self.is_refusal = np.array([*map(is_refusal, model.errors), False])
        self.is_gap = np.array([*(each.exception == NOT_LIFTED for each in model.errors), False])
        self.is_mistake = np.array([*(each.exception not in RANGE_ERRORS for each in model.errors), False])
        self.may_overflow = np.array([*(each.exception == "OverflowError" for each in model.errors), True])

    def run(self, points: Floats) -> Runs:
        return self.executor.execute(self.stored(points))

    def stored(self, points: Floats) -> Floats:
        return points if self.model.precision == "f64" else np.vectorize(self.format.round, otypes=[float])(points)

    def has_ended(self, runs: Runs) -> Bools:
        return np.asarray((runs.passes.max(axis=1, initial=0) < _MOST_PASSES) & (runs.flags & Flag.STEP_LIMIT == 0))

    def works(self, runs: Runs) -> Bools:
        return np.asarray((runs.raised < 0) & np.isfinite(runs.results).all(axis=1))

    def is_up_to_arithmetic(self, runs: Runs) -> Bools:
        """Whether a run gave its results, or was stopped by nothing but a number out of range."""
        has_other_cause: Bools = (self.is_refusal | self.is_gap | self.is_mistake)[runs.raised]
        return self.has_ended(runs) & ~has_other_cause

    @cached_property
    def thresholds(self) -> list[list[float]]:
        """For each input, the constants that the function compares it with."""
        # The tests that stand for Python's own errors, such as a division by zero, are not the author's.
        implied = {each.span for each in self.model.errors if not each.deliberate and each.exception != NOT_LIFTED}
        implied.add(NOWHERE)
        found = [set[float]() for _ in self.model.inputs]
        for test in ir.walk(self.model.body):
            if isinstance(test, ir.Operation) and test.operator in _COMPARISONS and test.span not in implied:
                constants = [each for each in map(self.flow.constant, test.operands) if each is not None]
                for index in (each for each in test.operands if each < len(found)):
                    found[index].update(filter(math.isfinite, constants))
        return [sorted(each)[:16] for each in found]

    def lines(self, guesses: Sequence[Guess]) -> Iterator[Floats]:
        """For each input, the values that it is moved through, in order."""
        for index, guess in enumerate(guesses):
            thresholds = self.thresholds[index]
            values = [guess.base, *guess.seen[:32], *_COUNTS, *spread(guess, np.linspace(0, 1, 9))]
            values += [each * factor for each in thresholds for factor in (0.5, 0.9, 1, 1.1, 2)]
            if not guess.is_whole:
                scale = 10.0 ** round(math.log10(abs(guess.base) or 1))
                sizes = [float(f"{scale * 10.0**decade:.0e}") for decade in _DECADES] + [0.5, 20, 40, 750]
                values += [sign * size for size in (*sizes, *_COUNTS) for sign in (1, -1)]
                values += [*NEAR_ONE, *(other.base for other in guesses)]
                ends = [each for each in guess.kind.limits if 0 < abs(each) < math.inf]
                values += [end * (1 - 10.0**-digits) for end in ends for digits in (*range(2, 16), math.inf)]
            line = np.unique(np.round(values) if guess.is_whole else [float(f"{each:.15g}") for each in values])
            yield np.union1d(line[np.isfinite(guess.oddness(line))], [guess.base])


def is_refusal(error: ir.Error) -> bool:
    """Whether the author has chosen to give no number there. An exact run that went on would have none to give."""
    return error.deliberate or error.exception == NO_RESULT


def is_iteration(model: ir.Model) -> bool:
    """One that overflows has run away. Its exact result means nothing, as its own test would have given up."""
    return any(loop.test is not None for loop in model.loops)

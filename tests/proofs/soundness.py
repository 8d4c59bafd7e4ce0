"""Sets all that is proved of a box against runs, and exact runs, of points in it.

For a long run: python -m tests.proofs.soundness FIRST_SEED BOXES BOXES_PER_MODEL [iterations]
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np

from aporia.execute.arrays import stored
from aporia.execute.enclosure.encloser import Enclosure
from aporia.execute.enclosure.loops.induction import InductionDomain
from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Flag
from aporia.ir.dataflow import Dataflow
from aporia.ir.formats import FORMATS
from aporia.ir.operators import OPERATORS
from aporia.ir.text import to_text
from tests.execute.helpers import awkward_numbers, awkward_points, run
from tests.proofs.subjects import iteration, subject

STOPPED = Flag.EXCLUDED | Flag.RAISED | Flag.STEP_LIMIT
# The exact reference is right to this share of a value.
REFERENCE_ERROR = 2.0**-68


class Unsound(AssertionError):
    pass


def check(seed, count, write=subject, usual_means=True, dear_means=False):
    """Counts what was claimed, and so could have been wrong."""
    model, rng = with_every_value(write(seed)), np.random.default_rng(seed)
    with np.errstate(all="ignore"):
        lo, hi = aimed_boxes(model, rng, count)
        # The second point differs from the first in the first input alone, for the sake of slopes.
        first = points_in(model, lo, hi, rng)
        second = np.column_stack([points_in(model, lo, hi, rng)[:, 0], first[:, 1:]])
        claims = Counter(boxes=count)

        def expect(kind, claimed, holds):
            claims[kind] += int(np.count_nonzero(claimed))
            if len(wrong := np.argwhere(claimed & ~holds)):
                box = wrong[0][-1]
                place = f"from {lo[box].tolist()} to {hi[box].tolist()}, at {first[box].tolist()} or {second[box, 0]!r}"
                raise Unsound(f"seed {seed}: {kind} is wrong {place}\n{to_text(model)}")

        enclosure = Enclosure(model)
        more = [points_in(model, lo, hi, rng) for _ in range(6)]
        runs = run(model, "batch", np.concatenate([first, second, *more]))
        if dear_means:
            check_dear_means(model, enclosure, lo, hi, runs, expect)
        if usual_means:
            check_verdicts(enclosure.enclose(lo, hi), runs, expect)
            for accelerates in {False, bool(model.loops)}:
                check_errors(model, enclosure.measure(lo, hi, accelerates), runs, first, second, expect)
    return claims


def with_every_value(model):
    flow = Dataflow(model)
    named = [
        each
        for each in model.variables
        if not each.local
        and (operation := flow.operation(each.register))
        and not OPERATORS[operation.operator].gives_truth
    ]
    return replace(model, results=tuple(dict.fromkeys([*model.results, *named])))


def aimed_boxes(model, rng, count):
    """Around corners, zeros, subnormals, thresholds of overflow, powers of two and points where inputs are equal."""
    format, shape = FORMATS[model.precision], (count, len(model.inputs))
    least, most = np.array([(spec.lo, spec.hi) for spec in model.inputs]).T
    awkward = awkward_numbers(model.precision, rng, shape[0] * shape[1]).reshape(shape).astype(float)
    edges = rng.choice([-1, 1, 1], shape) * 2.0 ** rng.integers(-3, 4, shape)
    subnormal = rng.integers(-40, 40, shape) * rng.choice([format.smallest, format.smallest_normal**0.5 / 8], shape)
    pools = [awkward_points(model, rng, count), rng.uniform(-2, 4, shape), awkward, edges, subnormal]
    centres = np.choose(rng.choice(5, shape, p=[0.35, 0.3, 0.15, 0.12, 0.08]), pools)
    centres = np.where(rng.random((count, 1)) < 0.1, centres[:, :1], centres).clip(least, most)
    widths = rng.choice([0, 4 * format.unit, 1e3 * format.unit, 1e-3, 0.05, 0.5, 3], (count, 1))
    scales = np.where(rng.random(shape) < 0.8, np.abs(centres), 1.0)
    lo, hi = (centres + side * scales * (widths * rng.choice([0, 1, 1], shape)) for side in (-1, 1))
    return (snapped(model, ends.clip(least, most)) for ends in (lo, hi))


def snapped(model, points):
    is_whole = [spec.kind != "real" for spec in model.inputs]
    return stored(np.where(is_whole, np.round(points), points), FORMATS[model.precision]) + 0.0


def points_in(model, lo, hi, rng):
    share = np.where(rng.random(lo.shape) < 0.3, rng.integers(0, 2, lo.shape), rng.random(lo.shape))
    return snapped(model, (lo * (1 - share) + hi * share).clip(lo, hi))


def check_verdicts(verdicts, runs, expect):
    flags = runs.flags.reshape(-1, len(verdicts.ends))
    is_out = flags & Flag.EXCLUDED != 0
    expect("an end", verdicts.ends & ~is_out, flags & ~Flag.RULE_BROKEN == 0)
    expect("a failure", verdicts.fails, flags & (Flag.RULE_BROKEN | Flag.NON_FINITE | Flag.RAISED) != 0)
    expect("an exclusion", verdicts.excluded, is_out)
    for proved, broken in zip(verdicts.rules.T, runs.broken_at.T, strict=True):
        expect("a rule", proved & ~is_out, broken.reshape(flags.shape) == 0)


def check_dear_means(model, enclosure, lo, hi, runs, expect):
    """Each on the boxes as they are, though a campaign tries them only where the others fail."""

    def expect_of(means):
        return lambda kind, claimed, holds: expect(f"{kind}, by {means}", claimed, holds)

    registers = [result.register for result in model.results]
    for attempt in enclosure.attempts:
        is_inductive = isinstance(attempt.runner[0], InductionDomain)
        check_verdicts(attempt.run(lo, hi), runs, expect_of("induction" if is_inductive else "Taylor models"))
    if enclosure.suits_induction:
        check_ranges(enclosure.by_induction(lo, hi, registers), runs, expect_of("induction"))
    if not model.loops:
        check_verdicts(enclosure.enclose(lo, hi), runs, expect)
        check_ranges(map(enclosure.measure(lo, hi).best_conditioned, registers), runs, expect_of("a better form"))


def check_ranges(ranges, runs, expect):
    for ends, values in zip(ranges, runs.results.T, strict=True):
        has_ended = (runs.flags & STOPPED == 0).reshape(-1, len(ends.nan))
        values = values.reshape(has_ended.shape)
        expect("a range", has_ended, np.where(np.isnan(values), ends.nan, (ends.lo <= values) & (values <= ends.hi)))


def check_errors(model, measures, runs, first, second, expect):
    check_ranges([measures.tightest(result.register) for result in model.results], runs, expect)
    count = len(first)
    bounds = np.array([measures.absolute(result.register) for result in model.results]).reshape(-1, count)
    has_ended = (runs.flags[: 2 * count] & STOPPED == 0).reshape(2, count)
    rows = np.flatnonzero(has_ended & np.isfinite(bounds).any(axis=0))
    exact = ExactReference(model).evaluate(np.concatenate([first, second])[rows])
    for column, (result, bound) in enumerate(zip(model.results, bounds, strict=True)):
        got, value, rest = np.full((3, 2 * count), np.nan)
        got[rows], value[rows], rest[rows] = (each[:, column] for each in (exact.got, exact.value, exact.remainder))
        got, value, rest = (each.reshape(2, count) for each in (got, value, rest))
        is_known = ~np.isnan(value) & np.isfinite(bound)
        error = np.abs(got - value - rest) * (1 - 2.0**-50) - REFERENCE_ERROR * np.abs(value)
        expect("an absolute error", is_known, error <= bound)
        relative, absolute = measures.error(result.register)
        expect("a forward error", is_known, error <= relative * np.abs(got) + absolute)
        share = measures.relative(result.register, bound, measures.value(result.register))
        expect("a relative error", is_known & np.isfinite(share), error <= share * np.abs(value))

        least, most = measures.slope(result.register, 0)
        step, rise = second[:, 0] - first[:, 0], (value[1] - value[0]) + (rest[1] - rest[0])
        doubt = (REFERENCE_ERROR * np.abs(value).max(axis=0) + 2.0**-50 * np.abs(rise) + 1e-322) / np.abs(step) + 1e-322
        is_claimed = (
            is_known.all(axis=0) & np.isfinite(rise / step + doubt + step) & (np.isfinite(least) | np.isfinite(most))
        )
        expect("a slope", is_claimed, (least <= rise / step + doubt) & (rise / step - doubt <= most))


if __name__ == "__main__":
    seed, total = int(sys.argv[1]), Counter()
    while total["boxes"] < int(sys.argv[2]):
        try:
            total += check(
                seed, int(sys.argv[3]), iteration if sys.argv[4:] == ["iterations"] else subject, dear_means=True
            )
        except Exception as error:
            total["faults"] += 1
            print(f"{seed}: {type(error).__name__}: {str(error).splitlines()[0]}", flush=True)
        seed += 1
    print(f"up to seed {seed - 1}:", dict(total))

"""The exact value: real arithmetic on the stored inputs, along the path that the floating-point run took."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from flint import arb, ctx

from aporia.execute.exact.balls import BallDomain
from aporia.execute.executor import Bools, Checkpoint, Floats, Ints, keep_going
from aporia.execute.plan import Plan
from aporia.execute.tally import checked_points
from aporia.execute.walk.walker import Walker
from aporia.ir.model import Model, Operation, walk
from aporia.ir.operators import LIBRARY

# A result is decided when its ball's radius is under 2^-70 of it, or too small for any float to show.
_RELATIVE_BITS = 70
_ABSOLUTE_BITS = 1100
# A drift is only set against a tolerance.
_DRIFT_RELATIVE_BITS = 30
_DRIFT_ABSOLUTE_BITS = 100
_SPARE_BITS = 32

# Up to here Python's overhead hides the cost of the arithmetic. Loops lose bits as they go, so they start higher.
_FIRST_BITS = 192
_FIRST_BITS_WITH_LOOPS = 384
# Enough to cancel across the whole range of f64 twice, and for a loop that loses a byte in every pass.
_CAP_BITS = 5000
_CAP_BITS_PER_PASS = 8
# A step costs (bits / 3500)^1.6 microseconds more than at low precision, and a library function 70 times that.
# The cap keeps the sum to about a second.
_MICROSECOND_BITS = 3500
_COST_EXPONENT = 1.6
_LIBRARY_COST = 70
_MOST_MICROSECONDS = 1e6


@dataclass(frozen=True)
class ExactRuns:
    got: Floats  # [point, result]: the floating-point run
    value: Floats  # [point, result]: the exact value is `value + remainder`; NaN unless decided
    remainder: Floats
    decided: Bools  # [point, result]: False after a domain error, at the precision cap, or if the run did not finish
    trace_drift: Floats  # [point, trace]: max |q - first| / |first|, or absolute if first is 0; NaN if undecided
    steps: Ints


class ExactReference:
    def __init__(
        self,
        model: Model,
        backend: str = "batch",
        checkpoint: Checkpoint = keep_going,
        domain: Callable[[Plan, str], BallDomain] = BallDomain,
    ) -> None:
        self._model = model
        self._plan = plan = Plan(model)
        self._checkpoint = checkpoint
        self.domain = domain(plan, backend)
        self.walker = Walker(plan, self.domain, checkpoint)
        self._conserved = {relation.subject for relation in model.relations if relation.kind == "conserved"}
        looped = [instruction for loop in plan.loops for instruction in walk(loop.body)]
        calls = sum(
            isinstance(instruction, Operation) and instruction.operator in LIBRARY and not plan.is_square(instruction)
            for instruction in looped
        )
        self._step_cost = 1 + _LIBRARY_COST * calls / max(len(looped), 1)

    def evaluate(self, points: Floats, shifts: Floats | None = None) -> ExactRuns:
        """`shifts` [point, input] moves the exact inputs, and leaves the floating-point run where it is."""
        points = checked_points(self._plan, points)
        shape = (len(points), len(self._model.results))
        runs = ExactRuns(
            got=np.full(shape, np.nan),
            value=np.full(shape, np.nan),
            remainder=np.zeros(shape),
            decided=np.zeros(shape, np.bool_),
            trace_drift=np.full((len(points), len(self._model.traces)), np.nan),
            steps=np.zeros(len(points), np.int64),
        )
        precision = ctx.prec
        try:
            with np.errstate(all="ignore"):
                for point, row in enumerate(points.astype(self._plan.float_type)):
                    self._settle(runs, point, list(row), [] if shifts is None else shifts[point].tolist())
        finally:
            ctx.prec = precision
        return runs

    def _settle(self, runs: ExactRuns, point: int, row: list[np.floating], shifts: list[float]) -> None:
        walker, results = self.walker, self._model.results
        bits = _FIRST_BITS_WITH_LOOPS if self._plan.loops else _FIRST_BITS
        while bits:
            self._checkpoint()
            ctx.prec = bits
            inputs = [(number, arb(float(number))) for number in row]
            for index, shift in enumerate(shifts):
                if shift:
                    inputs[index] = (row[index], inputs[index][1] + shift)
            self.domain.begin()
            walker.run(inputs, 1)
            runs.steps[point] = steps = int(walker.halted_at[0]) if walker.halts else walker.most_steps
            if walker.halts:
                return
            pairs = [walker.registers[result.register] for result in results]
            runs.got[point] = [number for number, _ in pairs]
            if walker.excluded[0]:
                return
            wanted = []
            for index, (_, ball) in enumerate(pairs):
                if missing := _missing_bits(ball, _RELATIVE_BITS, _ABSOLUTE_BITS):
                    wanted.append(missing)
                    continue
                runs.decided[point, index] = True
                runs.value[point, index] = value = float(ball)
                runs.remainder[point, index] = float(ball - value) if math.isfinite(value) else 0.0
            for trace in range(len(self._model.traces)):
                drift = self._drift(trace)
                if not (missing := _missing_bits(drift, _DRIFT_RELATIVE_BITS, _DRIFT_ABSOLUTE_BITS)):
                    runs.trace_drift[point, trace] = float(drift)
                elif trace in self._conserved:
                    wanted.append(missing)
            bits = self._next_precision(bits, wanted, steps) if wanted else 0

    def _drift(self, trace: int) -> arb:
        if trace not in self.domain.firsts:
            return arb(0)
        first, departure = self.domain.firsts[trace], self.domain.departures[trace]
        return departure if first.is_zero() or abs(first) < arb(2) ** -_ABSOLUTE_BITS else departure / abs(first)

    def _next_precision(self, bits: int, wanted: list[float], steps: int) -> int:
        """The precision to try next, or 0 to give up."""
        passes = int(self.walker.total_passes.sum()) if self._plan.loops else 0
        affordable = _MICROSECOND_BITS * (_MOST_MICROSECONDS / (steps * self._step_cost + 1)) ** (1 / _COST_EXPONENT)
        cap = int(min(_CAP_BITS + _CAP_BITS_PER_PASS * passes, affordable))
        # A radius that has run away, as it does once it is squared, says nothing of the bits that were lost.
        telling = [missing for missing in wanted if missing < 2 * cap]
        target = bits + int(max(telling)) + _SPARE_BITS if telling else 0
        if len(telling) < len(wanted) and not self.domain.left_domain:
            target = max(target, 6 * bits)
        return min(max(target, 2 * bits), cap) if target and 1.25 * bits < cap else 0


def _missing_bits(ball: arb, relative: int, absolute: int) -> float:
    """How many more bits would decide the ball, if its radius shrinks in step. Zero if it is decided."""
    if not ball.is_finite():
        return 0 if ball.is_exact() and not ball.is_nan() else math.inf
    accuracy = ball.rel_accuracy_bits()
    if accuracy > relative:
        return 0
    mantissa, exponent = ball.rad().man_exp()
    to_vanish = max(int(exponent) + int(mantissa).bit_length() + absolute, 0)
    return min(to_vanish, relative + 1 - accuracy) if accuracy > 0 else to_vanish

"""The exact value: real arithmetic on the stored inputs, with its own branches and whole numbers."""

import math
from functools import cached_property
from itertools import islice

import numpy as np
from flint import arb, ctx

from aporia.execute.exact.balls import BallDomain, Pair
from aporia.execute.exact.deciding import CheckingDomain, DecidingDomain
from aporia.execute.executor import Bools, Checkpoint, Floats, Ints, keep_going
from aporia.execute.plan import Plan
from aporia.execute.tally import checked_points
from aporia.execute.walk.walker import Walker
from aporia.ir.decisions import Decisions
from aporia.ir.model import Model, Operation, Register, walk
from aporia.ir.operators import LIBRARY
from aporia.records import record

# A result is decided when its ball's radius is under 2^-70 of it, or too small for any float to show.
_RELATIVE_BITS = 70
_ABSOLUTE_BITS = 1100
_NO_DOUBT = arb(2.0**-_RELATIVE_BITS)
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
# On its own path, the exact value may follow so many times the run's instructions in loops, and so many more.
_LONGEST_DETOUR, _SPARE_WORK = 4, 20_000
# A step with the inputs moved costs about as much as this many plain ones.
_DECIDING_COST = 5


@record
class ExactRuns:
    got: Floats  # [point, result]: the floating-point run
    value: Floats  # [point, result]: the exact value is `value + remainder`; NaN unless decided
    remainder: Floats
    decided: Bools  # [point, result]: False after a domain error, at the precision cap, or if the run did not finish
    trace_drift: Floats  # [point, trace]: max |q - first| / |first|, or absolute if first is 0; NaN if undecided
    steps: Ints  # of the floating-point run


class _TooLong(Exception):
    """The exact value's own path is far longer than the run's."""


class ExactReference:
    """With `follows_run`, every decision is the floating-point run's, as in archives of the first release."""

    def __init__(
        self, model: Model, backend: str = "batch", checkpoint: Checkpoint = keep_going, follows_run: bool = False
    ) -> None:
        self._model, self._backend = model, backend
        self._plan = plan = Plan(model)
        self._checkpoint = checkpoint
        self._follows_run = follows_run
        self.extra_steps = 0  # what the runs on a path of their own have cost so far
        # Of the last point: the precision that it took; `DecidingDomain.turns`; and, if there were any, its registers.
        self.bits = _FIRST_BITS
        self.turns: dict[Register, int] = {}
        self.own_registers: list[Pair | None] = []
        self.left_domain: list[bool] = []  # for each point of the last batch: real arithmetic left a function's domain
        self._results = list(enumerate(result.register for result in model.results))
        self._conserved = {relation.subject for relation in model.relations if relation.kind == "conserved"}
        looped = [instruction for loop in plan.loops for instruction in walk(loop.body)]
        calls = sum(
            isinstance(instruction, Operation) and instruction.operator in LIBRARY and not plan.is_square(instruction)
            for instruction in looped
        )
        self._step_cost = 1 + _LIBRARY_COST * calls / max(len(looped), 1)

    @cached_property
    def _decisions(self) -> Decisions:
        return Decisions(self._model)

    @cached_property
    def domain(self) -> CheckingDomain:
        """It waits for the first point, as a model that is proved accurate has none."""
        return CheckingDomain(self._plan, self._backend, self._decisions, is_checking=not self._follows_run)

    @cached_property
    def walker(self) -> Walker[Pair]:
        return Walker(self._plan, self.domain, self._checkpoint)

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
        precision, self.left_domain = ctx.prec, []
        try:
            with np.errstate(all="ignore"):
                numbers, width = points.astype(self._plan.float_type).ravel(), points.shape[1]
                pairs = zip(numbers, map(arb, numbers.tolist()), strict=True)
                for point in range(len(points)):
                    moves = [] if shifts is None else shifts[point].tolist()
                    self._settle(runs, point, list(islice(pairs, width)), moves)
                    self.left_domain.append(self.domain.left_domain)
        finally:
            ctx.prec = precision
        return runs

    def _settle(self, runs: ExactRuns, point: int, row: list[Pair], shifts: list[float]) -> None:
        walker = self.walker
        bits = _FIRST_BITS_WITH_LOOPS if self._plan.loops else _FIRST_BITS
        is_retry = False
        while bits:
            self._checkpoint()
            ctx.prec = self.bits = bits
            self.turns, self.own_registers = {}, []
            inputs = row.copy()
            for index, shift in enumerate(shifts):
                if shift:
                    inputs[index] = (row[index][0], row[index][1] + shift)
            self.domain.begin()
            if point or is_retry:
                walker.run_another(inputs)
            else:
                walker.run(inputs, 1)
            runs.steps[point] = steps = int(walker.halted_at[0]) if walker.halts else walker.most_steps
            if walker.halts:
                return
            for index, register in self._results:
                runs.got[point, index] = walker.registers[register][0]
            if walker.excluded[0]:
                return
            if is_retry:
                runs.decided[point], runs.value[point], runs.trace_drift[point] = False, np.nan, np.nan
            domain, registers = self.domain, walker.registers
            if domain.disagrees:
                if not self._run_own_path(inputs):
                    return
                domain, registers = self._deciding[0], self._deciding[1].registers
            wanted = []
            is_sure = domain.doubt.is_zero()
            if not is_sure and (missing := _missing_bits(arb(0, domain.doubt), 0, _ABSOLUTE_BITS)):
                wanted.append(missing)
            # A position that stays this near its jump, however many bits it is given, lies on it.
            if is_sure or domain.doubt < _NO_DOUBT:
                wanted += self._read(runs, point, domain, registers)
            bits = self._next_precision(bits, wanted, steps, domain.left_domain) if wanted else 0
            is_retry = True

    @cached_property
    def _deciding(self) -> tuple[DecidingDomain, Walker[Pair]]:
        outer_checkpoint, following = self._checkpoint, self.walker

        def checkpoint() -> None:
            outer_checkpoint()
            if deciding.work > _LONGEST_DETOUR * following.work + _SPARE_WORK:
                raise _TooLong

        domain = DecidingDomain(self._plan, self._backend, self._decisions)
        walker = Walker(self._plan, domain, checkpoint)
        deciding = walker.weakly
        return domain, walker

    def _run_own_path(self, inputs: list[Pair]) -> bool:
        """Whether it gets to the end."""
        domain, walker = self._deciding
        domain.begin()
        walker.registers[:] = [None] * len(walker.registers)
        try:
            walker.run(domain.inputs(inputs, self.domain.seen), 1)
        except _TooLong:
            return False
        finally:
            self.extra_steps += _DECIDING_COST * walker.most_steps
            self.turns = domain.turns
        self.own_registers = walker.registers if domain.turns else []
        return not walker.halts

    def _read(self, runs: ExactRuns, point: int, domain: BallDomain, registers: list[Pair]) -> list[float]:
        """Fills in the results and drifts that are decided, and gives the bits that each of the others lacks."""
        wanted = []
        for index, register in self._results:
            ball = registers[register][1]
            if missing := _missing_bits(ball, _RELATIVE_BITS, _ABSOLUTE_BITS):
                wanted.append(missing)
                continue
            runs.decided[point, index] = True
            runs.value[point, index] = value = float(ball)
            runs.remainder[point, index] = float(ball - value) if math.isfinite(value) else 0.0
        for trace in range(len(self._model.traces)):
            drift = _drift(domain, trace)
            if not (missing := _missing_bits(drift, _DRIFT_RELATIVE_BITS, _DRIFT_ABSOLUTE_BITS)):
                runs.trace_drift[point, trace] = float(drift)
            elif trace in self._conserved:
                wanted.append(missing)
        return wanted

    def _next_precision(self, bits: int, wanted: list[float], steps: int, left_domain: bool) -> int:
        """The precision to try next, or 0 to give up."""
        passes = int(self.walker.total_passes.sum()) if self._plan.loops else 0
        affordable = _MICROSECOND_BITS * (_MOST_MICROSECONDS / (steps * self._step_cost + 1)) ** (1 / _COST_EXPONENT)
        cap = int(min(_CAP_BITS + _CAP_BITS_PER_PASS * passes, affordable))
        # A radius that has run away, as it does once it is squared, says nothing of the bits that were lost.
        telling = [missing for missing in wanted if missing < 2 * cap]
        target = bits + int(max(telling)) + _SPARE_BITS if telling else 0
        if len(telling) < len(wanted) and not left_domain:
            target = max(target, 6 * bits)
        return min(max(target, 2 * bits), cap) if target and 1.25 * bits < cap else 0


def _drift(domain: BallDomain, trace: int) -> arb:
    if trace not in domain.firsts:
        return arb(0)
    first, departure = domain.firsts[trace], domain.departures[trace]
    return departure if first.is_zero() or abs(first) < arb(2) ** -_ABSOLUTE_BITS else departure / abs(first)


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

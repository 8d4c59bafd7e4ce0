"""Runs a model on boxes of inputs. What it proves holds for the floating-point run on every back end."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from aporia.execute.enclosure.boxes import BoxDomain
from aporia.execute.enclosure.intervals import Interval, finite
from aporia.execute.executor import Bools, Checkpoint, Floats, keep_going
from aporia.execute.plan import Plan
from aporia.execute.tally import checked_points
from aporia.execute.walk.walker import Walker
from aporia.ir.model import Model, Operation
from aporia.ir.operators import OPERATORS, order_hazards

# The instructions followed in loops before their states are widened: some 40 ms of work, and 10 for the editor.
_WORK_CAP = 5000
_RANGES_WORK_CAP = 1000
# Every register keeps its interval, so a long model encloses fewer boxes at once: some 50 MB of intervals.
_MOST_INTERVALS = 3_000_000

HazardKind = Literal["domain", "pole"]


@dataclass(frozen=True)
class Enclosures:
    """One entry for each box. False always means "cannot tell"."""

    holds: Bools  # at every admitted point, the rules hold, nothing raises, loops end in time and results are finite
    fails: Bools  # every point is admitted, and breaks a rule, raises or has a result that is not finite
    excluded: Bools  # no point is admitted
    admitted: Bools  # every point is
    gave_up: Bools  # a loop was too long to follow, so smaller boxes will not help


@dataclass(frozen=True)
class Hazard:
    operation: Operation
    kind: HazardKind  # an operand may be outside the domain, or at a pole such as a divisor of zero


@dataclass(frozen=True)
class Ranges:
    """One entry for each register, over all inputs and passes. A truth value is 0 or 1."""

    lo: Floats  # both ends are NaN if the register is always NaN or is never reached
    hi: Floats
    may_be_nan: Bools
    hazards: tuple[Hazard, ...]  # in source order


class Enclosure:
    def __init__(self, model: Model, checkpoint: Checkpoint = keep_going) -> None:
        self._model = model
        self._plan = Plan(model)
        self._checkpoint = checkpoint

    @cached_property
    def _prepared(self) -> tuple[BoxDomain, Walker[Interval]]:
        domain = BoxDomain(self._plan, _WORK_CAP)
        return domain, Walker(self._plan, domain, self._checkpoint, domain.registers)

    def enclose(self, lo: Floats, hi: Floats) -> Enclosures:
        """`lo` and `hi` are [box, input]. Nothing can be told of a model with outputs."""
        if self._model.outputs or not len(lo):
            return Enclosures(*np.zeros((5, len(lo)), np.bool_))
        lo, hi = checked_points(self._plan, lo), checked_points(self._plan, hi)
        boxes = _MOST_INTERVALS // (self._model.register_count + 1)
        parts = [self._verdicts(lo[at : at + boxes], hi[at : at + boxes]) for at in range(0, len(lo), boxes)]
        return Enclosures(*np.concatenate(parts, axis=1))

    def _verdicts(self, lo: Floats, hi: Floats) -> tuple[Bools, ...]:
        """The fields of `Enclosures`, in order."""
        domain, walker = self._prepared
        self._checkpoint()
        with np.errstate(all="ignore"):
            walker.run(domain.begin(lo, hi), len(lo))
        may_fail, must_fail = domain.may_break | domain.may_raise | walker.halted, domain.must_break
        for result in self._model.results:
            must_be_finite, may_be_finite = finite(walker.registers[result.register]).ends
            may_fail, must_fail = may_fail | ~must_be_finite, must_fail | ~may_be_finite
        if self._plan.loops:
            may_fail |= walker.unconverged.any(axis=1)
        holds = ~may_fail | walker.excluded
        fails = must_fail & ~domain.may_exclude & ~walker.halted
        return holds, fails, walker.excluded, ~domain.may_exclude, domain.overworked & ~holds & ~fails

    def ranges(self) -> Ranges:
        """An output may be anything, NaN included."""
        model, registers = self._model, _JoinedRegisters()
        domain = _HazardDomain(self._plan, _RANGES_WORK_CAP, registers)
        bounds = [(spec.lo, spec.hi) for spec in model.inputs] + [(-np.inf, np.inf)] * len(model.outputs)
        lo, hi = np.array(bounds).reshape(-1, 2).T
        with np.errstate(all="ignore"):
            inputs = domain.begin(lo[None], hi[None])
            for output in inputs[len(model.inputs) :]:
                output.nan = np.ones(1, np.bool_)
            Walker(self._plan, domain, self._checkpoint, registers).run(inputs, 1)
        lows, highs = np.full((2, model.register_count), np.nan)
        may_be_nan = np.zeros(model.register_count, np.bool_)
        for register, joined in registers.joined.items():
            lows[register], highs[register], may_be_nan[register] = joined
        hazards = sorted(domain.hazards.values(), key=lambda hazard: hazard.operation.span)
        return Ranges(lows, highs, may_be_nan, tuple(hazards))


class _JoinedRegisters(list[Any]):
    """Remembers the hull of all that each register has held, for a single box."""

    def __init__(self) -> None:
        self.joined: dict[int, tuple[float, float, bool]] = {}

    def __setitem__(self, register: Any, value: Any) -> None:
        super().__setitem__(register, value)
        if isinstance(value, Interval):
            lo, hi = value.ends.ravel().tolist()
            least, most, nan = self.joined.get(register, (lo, hi, False))
            if least != least:
                least, most = lo, hi
            self.joined[register] = min(least, lo), max(most, hi), nan or bool(value.nan[0])


class _HazardDomain(BoxDomain):
    def __init__(self, plan: Plan, work_cap: int, registers: list[Any]) -> None:
        super().__init__(plan, work_cap, registers)
        self.hazards: dict[int, Hazard] = {}

    def operation(self, operation: Operation) -> Callable[..., Interval]:
        compute = super().operation(operation)

        def watched(*operands: Interval) -> Interval:
            if operation.target not in self.hazards and (kind := _hazard(operation.operator, operands)):
                self.hazards[operation.target] = Hazard(operation, kind)
            return compute(*operands)

        return watched


def _hazard(name: str, operands: tuple[Interval, ...]) -> HazardKind | None:
    facts = OPERATORS[name]
    lo, hi = operands[facts.argument].ends.ravel().tolist()
    is_outside, at_pole = lo < facts.domain[0] or hi > facts.domain[1], facts.poles.within(lo, hi)
    if facts.order is not None:
        needs_sign, has_pole = order_hazards(*operands[facts.order].ends.ravel().tolist())
        is_outside, at_pole = needs_sign and lo < 0, has_pole and lo <= 0 <= hi
    return "domain" if is_outside else "pole" if at_pole else None

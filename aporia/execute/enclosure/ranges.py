"""What every register can hold over the whole domain, and the operations that may leave theirs."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from aporia.execute.enclosure.intervals import Interval
from aporia.execute.enclosure.proving import ProvingDomain
from aporia.execute.executor import Bools, Checkpoint, Floats
from aporia.execute.plan import Plan
from aporia.execute.walk.walker import Walker
from aporia.ir.model import Operation
from aporia.ir.operators import OPERATORS, order_hazards
from aporia.records import record

# The instructions followed in loops before their states are widened: some 10 ms, as the editor is waiting.
_WORK_CAP = 1000

HazardKind = Literal["domain", "pole"]


@record
class Hazard:
    operation: Operation
    kind: HazardKind  # an operand may be outside the domain, or at a pole such as a divisor of zero


@record
class Ranges:
    """One entry for each register, over all inputs and passes. A truth value is 0 or 1."""

    lo: Floats  # both ends are NaN if the register is always NaN or is never reached
    hi: Floats
    may_be_nan: Bools
    hazards: tuple[Hazard, ...]  # in source order


def find_ranges(plan: Plan, checkpoint: Checkpoint) -> Ranges:
    """An output may be anything, NaN included."""
    followed, is_overworked = _ranges(plan, checkpoint, accelerates=False)
    if not is_overworked:
        return followed
    accelerated, _ = _ranges(plan, checkpoint, accelerates=True)
    return Ranges(
        np.maximum(followed.lo, accelerated.lo),
        np.minimum(followed.hi, accelerated.hi),
        followed.may_be_nan & accelerated.may_be_nan,
        tuple(
            each for each in followed.hazards if any(each.operation is other.operation for other in accelerated.hazards)
        ),
    )


def _ranges(plan: Plan, checkpoint: Checkpoint, accelerates: bool) -> tuple[Ranges, bool]:
    model, registers = plan.model, _JoinedRegisters()
    domain = _HazardDomain(plan, checkpoint, registers)
    domain.accelerates = accelerates
    bounds = [(spec.lo, spec.hi) for spec in model.inputs] + [(-np.inf, np.inf)] * len(model.outputs)
    lo, hi = np.array(bounds).reshape(-1, 2).T
    with np.errstate(all="ignore"):
        inputs = domain.begin(lo[None], hi[None])
        for output in inputs[len(model.inputs) :]:
            output.nan = np.ones(1, np.bool_)
        Walker(plan, domain, checkpoint, registers).run(inputs, 1)
    lows, highs = np.full((2, model.register_count), np.nan)
    may_be_nan = np.zeros(model.register_count, np.bool_)
    for register, joined in registers.joined.items():
        lows[register], highs[register], may_be_nan[register] = joined
    hazards = sorted(domain.hazards.values(), key=lambda hazard: hazard.operation.span)
    return Ranges(lows, highs, may_be_nan, tuple(hazards)), bool(domain.overworked[0])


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


class _HazardDomain(ProvingDomain):
    def __init__(self, plan: Plan, checkpoint: Checkpoint, registers: list[Any]) -> None:
        super().__init__(plan, _WORK_CAP, checkpoint, registers)
        self.hazards: dict[int, Hazard] = {}

    def operation(self, operation: Operation) -> Callable[..., Interval]:
        compute, is_square = super().operation(operation), self._plan.is_square(operation)

        def watched(*operands: Interval) -> Interval:
            value = compute(*operands)
            is_new = not is_square and operation.target not in self.hazards
            if is_new and (kind := _hazard(operation.operator, value.operands)):
                self.hazards[operation.target] = Hazard(operation, kind)
            return value

        return watched


def _hazard(name: str, operands: tuple[Interval, ...]) -> HazardKind | None:
    facts = OPERATORS[name]
    lo, hi = operands[facts.argument].ends.ravel().tolist()
    is_outside, at_pole = lo < facts.domain[0] or hi > facts.domain[1], facts.poles.within(lo, hi)
    if facts.order is not None:
        needs_sign, has_pole = order_hazards(*operands[facts.order].ends.ravel().tolist())
        is_outside, at_pole = needs_sign and lo < 0, has_pole and lo <= 0 <= hi
    return "domain" if is_outside else "pole" if at_pole else None

"""How much work of each kind a campaign gives an executor. The selector prices each kind."""

import numpy as np

from aporia.execute.executor import Cancelled
from aporia.execute.floats.scalar import ScalarExecutor
from aporia.execute.native.emitter import WIDTH
from aporia.execute.plan import Plan, pass_count, pass_steps
from aporia.ir.model import Block, Branch, Constant, Loop, Model, Operation
from aporia.ir.operators import LIBRARY
from aporia.records import record

# Where in each input's range the probes lie; each further input takes the next share.
_PROBE_SHARES = (0.5, 0.15, 0.85, 0.35, 0.65)
# The probes stop after this many checkpoints, some 20,000 steps. A model that needs more is worth compiling.
_PROBE_CHECKPOINTS = 14
_STEPS_IF_UNFINISHED = 10_000

FEATURES = {
    "start": "once for each campaign",
    "instructions": "instructions to prepare or compile",
    "library_sites": "library calls to prepare or compile",
    "rounds": "calls of the executor",
    "points": "executions",
    "dispatches": "instructions that the slowest lane of each round follows",
    "branch_dispatches": "branches that the slowest lane of each round meets",
    "loop_exits": "times that some lanes leave a loop",
    "point_instructions": "instructions over all executions",
    "point_library_calls": "library calls over all executions",
    "group_instructions": "instructions over all groups of SIMD lanes",
}


@record(frozen=False)
class _Counts:
    instructions: float = 0
    library_calls: float = 0
    branches: float = 0
    loop_entries: float = 0


class ModelProfile:
    """Depends on the model alone, never on a clock."""

    def __init__(self, model: Model) -> None:
        self._plan = plan = Plan(model)
        mean, most, self._spread = _passes(plan)
        self._written = self._count(plan.body, [1.0] * len(mean), 1.0, _Counts())
        self._mean = self._count(plan.body, mean, 1.0, _Counts()) if mean else self._written
        self._most = self._count(plan.body, most, 1.0, _Counts()) if most != mean else self._mean

    def features(self, lanes: int, rounds: int) -> dict[str, float]:
        return {
            "start": 1.0,
            "instructions": self._written.instructions,
            "library_sites": self._written.library_calls,
            "rounds": float(rounds),
            "points": float(rounds * lanes),
            "dispatches": rounds * self._most.instructions,
            "branch_dispatches": rounds * self._most.branches,
            "loop_exits": rounds * self._most.loop_entries * min(lanes, 1 + self._spread),
            "point_instructions": rounds * lanes * self._mean.instructions,
            "point_library_calls": rounds * lanes * self._mean.library_calls,
            "group_instructions": rounds * -(-lanes // WIDTH) * self._most.instructions,
        }

    def _count(self, block: Block, passes: list[float], visits: float, counts: _Counts) -> _Counts:
        for instruction in block:
            counts.instructions += 0 if isinstance(instruction, Constant) else visits
            match instruction:
                case Operation(_, operator) if operator in LIBRARY and not self._plan.is_square(instruction):
                    counts.library_calls += visits
                case Branch():
                    counts.branches += visits
                    self._count(instruction.then.body + instruction.otherwise.body, passes, visits, counts)
                case Loop():
                    counts.loop_entries += visits
                    self._count(instruction.body, passes, visits * passes[instruction.index], counts)
        return counts


def _passes(plan: Plan) -> tuple[list[float], list[float], float]:
    """Each loop's mean and most passes on one entry, and how far apart lanes leave a loop."""
    loops = sorted(plan.loops, key=lambda loop: loop.index)
    fixed = {loop.index: float(pass_count(plan.numbers[loop.count])) for loop in loops if loop.count in plan.numbers}
    if all(loop.test is None and loop.index in fixed for loop in loops):
        return [*fixed.values()], [*fixed.values()], 0.0
    probed = _probe(plan.model)
    if probed is None:
        most = [min(fixed.get(loop.index, np.inf), _STEPS_IF_UNFINISHED / pass_steps(loop)) for loop in loops]
        for loop in loops:
            if loop.test is None and loop.index in fixed:
                most[loop.index] = fixed[loop.index]
        return most, most, max(most)
    return probed.mean(axis=0).tolist(), probed.max(axis=0).astype(float).tolist(), float(np.ptp(probed, axis=0).max())


def _probe(model: Model) -> np.ndarray | None:
    """The passes [point, loop] at a few points, or None if they take long."""
    allowance = iter(range(_PROBE_CHECKPOINTS))

    def checkpoint() -> None:
        if next(allowance, None) is None:
            raise Cancelled

    points = np.ones((len(_PROBE_SHARES), len(model.inputs) + len(model.outputs)))
    for index, spec in enumerate(model.inputs):
        shares = np.roll(_PROBE_SHARES, index)
        if spec.values:
            points[:, index] = np.take(spec.values, (shares * len(spec.values)).astype(int))
        else:
            values = (
                spec.lo ** (1 - shares) * spec.hi**shares if spec.log else spec.lo * (1 - shares) + spec.hi * shares
            )
            points[:, index] = values.round() if spec.kind == "count" else values
    try:
        passes = ScalarExecutor(model, checkpoint).execute(points).passes
    except Cancelled:
        return None
    # An excluded point makes no pass, and says nothing of the others.
    return passes[passes.any(axis=1)] if passes.any() else None

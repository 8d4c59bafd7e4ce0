"""The behavioral channel's absolute fact: a `check` that does not hold.

Each relation is tested at a point, against a companion: the point nudged along one input, moved to the next
float, or with two inputs swapped. So a relation fails at places and has a margin, just as a rule does.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from aporia.evidence.instrument import Instrumented
from aporia.evidence.ledger import Ledger
from aporia.evidence.observations import Judged
from aporia.evidence.policy import Policy
from aporia.evidence.space import Space
from aporia.execute.executor import Bools, Flag, Floats, Ints, Runs
from aporia.ir.formats import FORMATS
from aporia.ir.model import Relation

# After this many breaches have survived in exact arithmetic, one that dwarfs its rounding estimate needs no more.
CONFIRMATIONS = 4
CLEAR_OF_NOISE = 1000

Move = tuple[Literal["nudge", "next", "swap"], tuple[int, ...]]


@dataclass(frozen=True)
class RelationVerdict:
    margin: Floats
    broken: Bools
    unjudged: Bools
    tested: Bools


def move_for(relation: Relation) -> Move | None:
    if relation.kind in ("conserved", "accurate"):
        return None
    if relation.kind == "symmetric":
        return "swap", relation.inputs
    return "next" if relation.kind == "continuous" else "nudge", relation.inputs


def companions(move: Move, points: Floats, space: Space, policy: Policy) -> Floats:
    """The point that each one is compared with; the point itself where the domain has none."""
    kind, inputs = move
    moved = points.copy()
    if kind == "swap":
        moved[:, inputs] = points[:, inputs[::-1]]
        inside = [all(space.axes[index].snap(row[index]) == row[index] for index in inputs) for row in moved.tolist()]
        return np.where(np.array(inside, bool)[:, None], moved, points)
    axis, values = space.axes[inputs[0]], points[:, inputs[0]]
    if kind == "next" or axis.discrete:
        moved[:, inputs[0]] = [axis.step(value, 1 if value < axis.hi else -1) for value in values.tolist()]
    else:
        positions = axis.positions(values)
        moved[:, inputs[0]] = axis.values_at(positions + np.where(positions + policy.nudge > 1, -1, 1) * policy.nudge)
    return moved


class RelationJudge:
    def __init__(self, instrumented: Instrumented, space: Space, policy: Policy) -> None:
        self._instrumented = instrumented
        self._relations = instrumented.model.relations
        self._space = space
        self._policy = policy
        self._unit = FORMATS[instrumented.model.precision].unit
        self._confirmed = [0] * len(self._relations)

    def moves(self, jumps: bool) -> list[Move]:
        """The companions to pay for. Jumps are tested only on request until one is found: most points have none."""
        wanted = [
            move_for(relation)
            for relation, confirmed in zip(self._relations, self._confirmed, strict=True)
            if relation.kind != "continuous" or jumps or confirmed
        ]
        return list(dict.fromkeys(move for move in wanted if move))

    def judge(
        self, batch: Judged, drifts: Floats, moves: list[Move], sizes: Floats, ledger: Ledger
    ) -> dict[int, RelationVerdict]:
        pairs = {move: self._run_companions(move, batch, ledger) for move in moves}
        verdicts = {}
        for index, relation in enumerate(self._relations):
            if relation.kind == "conserved":
                verdicts[index] = self._judge_drift(index, batch, drifts[:, relation.subject], ledger)
            elif (move := move_for(relation)) in pairs:
                verdicts[index] = self._judge_pairs(index, batch, *pairs[move], sizes[relation.subject], ledger)
        return verdicts

    def _run_companions(self, move: Move, batch: Judged, ledger: Ledger) -> tuple[Ints, Floats, Runs]:
        others = companions(move, batch.points, self._space, self._policy)
        rows = np.flatnonzero(~batch.excluded & (others != batch.points).any(axis=1))
        runs = ledger.execute("companion", others[rows])
        fresh = (runs.flags != 0) & (runs.flags & Flag.EXCLUDED == 0) & ~batch.failed[rows].any(axis=1)
        batch.leads += map(tuple, others[rows[fresh]].tolist())
        return rows, others[rows], runs

    def _judge_pairs(
        self, index: int, batch: Judged, rows: Ints, others: Floats, runs: Runs, size: float, ledger: Ledger
    ) -> RelationVerdict:
        relation = self._relations[index]
        subject, axis = relation.subject, relation.inputs[0]
        x, other_x = batch.points[rows, axis], others[:, axis]
        y, other_y = batch.results[rows, subject], runs.results[:, subject]
        usable = np.isfinite(y) & np.isfinite(other_y) & (runs.flags & Flag.EXCLUDED == 0)
        margin, breach = self._measure(relation, x, other_x, y, other_y, size)
        other_estimates = self._unit * np.abs(runs.gauges[:, self._instrumented.estimates][:, subject])
        clear = breach > CLEAR_OF_NOISE * (batch.estimates[rows, subject] + other_estimates)
        broken = usable & (breach > 0)
        unjudged = np.zeros(len(rows), bool)

        runs_each = 4 if relation.kind == "continuous" else 2
        to_confirm, unjudged[:] = self._to_confirm(index, broken, clear, runs_each, batch.steps[rows], ledger)
        if len(to_confirm):
            here, there = batch.points[rows[to_confirm]], others[to_confirm]
            broken[to_confirm], unjudged[to_confirm] = self._survives(relation, here, there, size, ledger)
            self._confirmed[index] += int(broken[to_confirm].sum())
        elif ledger.instruments.reference is None and relation.kind == "continuous":
            self._confirm_jumps_in_floats(index, batch.points[rows], others, broken, unjudged, size, ledger)

        count = len(batch.points)
        verdict = RelationVerdict(np.full(count, np.nan), *np.zeros((3, count), bool))
        verdict.margin[rows] = np.where(usable, margin, np.nan)
        verdict.broken[rows] = broken & ~unjudged
        verdict.unjudged[rows], verdict.tested[rows] = unjudged, usable
        return verdict

    def _judge_drift(self, index: int, batch: Judged, drift: Floats, ledger: Ledger) -> RelationVerdict:
        relation = self._relations[index]
        tolerance = relation.parameters[0]
        broken = ~batch.excluded & (drift > tolerance)
        clear = drift > CLEAR_OF_NOISE * self._unit * batch.steps
        to_confirm, unjudged = self._to_confirm(index, broken, clear, 1, batch.steps, ledger)
        if len(to_confirm):
            exact = ledger.execute_exactly(batch.points[to_confirm]).trace_drift[:, relation.subject]
            broken[to_confirm], unjudged[to_confirm] = exact > tolerance, np.isnan(exact)
            self._confirmed[index] += int((exact > tolerance).sum())
        unjudged |= np.isnan(drift)
        return RelationVerdict(tolerance - drift, broken & ~unjudged, unjudged, ~batch.excluded)

    def _to_confirm(
        self, index: int, broken: Bools, clear: Bools, runs_each: int, steps: Ints, ledger: Ledger
    ) -> tuple[Ints, Bools]:
        """The breaches to put to the exact reference, and those that need it but cannot be paid for."""
        unpaid = np.zeros(len(broken), bool)
        if ledger.instruments.reference is None or not broken.any():
            return np.empty(0, np.int64), unpaid
        confirmed = self._confirmed[index]
        # The first breach is always worth its steps.
        affordable = ledger.exact_runs_left(float(steps[broken].mean()))
        if not confirmed and ledger.exact_evaluations < 64:
            affordable = max(affordable, min(ledger.remaining, runs_each))
        may_skip = self._relations[index].kind != "continuous" and confirmed >= (CONFIRMATIONS if affordable else 1)
        wanted = np.flatnonzero(broken & ~clear if may_skip else broken)
        unpaid[wanted[affordable // runs_each :]] = True
        return wanted[: affordable // runs_each], unpaid

    def _survives(
        self, relation: Relation, here: Floats, there: Floats, size: float, ledger: Ledger
    ) -> tuple[Bools, Bools]:
        """Whether each breach survives in exact arithmetic, and whether that is undecided."""
        axis = relation.inputs[0]
        groups = [here, there, *self._beyond(axis, here, there)] if relation.kind == "continuous" else [here, there]
        exact = ledger.execute_exactly(np.concatenate(groups))
        values = exact.value[:, relation.subject].reshape(len(groups), -1)
        decided = np.logical_and(*exact.decided[:, relation.subject].reshape(len(groups), -1)[:2])
        broken = self._measure(relation, here[:, axis], there[:, axis], values[0], values[1], size)[1] > 0
        if relation.kind == "continuous":
            broken &= self._is_jump(values)
        return broken & decided, ~decided

    def _confirm_jumps_in_floats(
        self, index: int, here: Floats, there: Floats, broken: Bools, unjudged: Bools, size: float, ledger: Ledger
    ) -> None:
        """With no exact values, a jump must also be too large to be one step of rounding."""
        relation = self._relations[index]
        rows = np.flatnonzero(broken)
        unjudged[rows[ledger.remaining // 4 :]] = True
        if len(rows := rows[: ledger.remaining // 4]):
            groups = [here[rows], there[rows], *self._beyond(relation.inputs[0], here[rows], there[rows])]
            values = ledger.execute("companion", np.concatenate(groups)).results[:, relation.subject].reshape(4, -1)
            broken[rows] = self._is_jump(values) & (np.abs(values[1] - values[0]) > relation.parameters[0] * size)
            self._confirmed[index] += int(broken[rows].sum())

    def _beyond(self, index: int, here: Floats, there: Floats) -> list[Floats]:
        """The floats on either side of each pair."""
        axis = self._space.axes[index]
        before, after = here.copy(), there.copy()
        for row, direction in enumerate(np.sign(there[:, index] - here[:, index]).astype(int).tolist()):
            before[row, index] = axis.step(here[row, index], -direction)
            after[row, index] = axis.step(there[row, index], direction)
        return [before, after]

    def _is_jump(self, values: Floats) -> Bools:
        """A steep slope or a zero crossing moves as much at the next float; a jump does not, nor a pole's flip."""
        here, there, before, after = values
        beside = np.fmax(np.abs(here - before), np.abs(after - there))
        flips = (here * there < 0) & (np.abs(here) > np.abs(before)) & (np.abs(there) > np.abs(after))
        is_jump: Bools = flips | ~(np.abs(there - here) <= self._policy.jump_factor * beside)
        return is_jump

    def _measure(
        self, relation: Relation, x: Floats, other_x: Floats, y: Floats, other_y: Floats, size: float
    ) -> tuple[Floats, Floats]:
        """The relation's margin, and by how much the values breach it (positive if they do)."""
        policy = self._policy
        run, rise = other_x - x, other_y - y
        larger = np.maximum(np.abs(y), np.abs(other_y))
        slack = policy.relation_slack * larger
        match relation.kind:
            case "monotone_up" | "monotone_down":
                gain = rise * np.sign(run) * (1 if relation.kind == "monotone_up" else -1)
                return gain / np.abs(run), -gain - slack
            case "lipschitz":
                steepest = relation.parameters[0]
                return steepest - np.abs(rise / run), np.abs(rise) - steepest * np.abs(run) - slack
            case "scales_as":
                stretch = np.log(other_x / x)
                tolerance = policy.exponent_tolerance * max(1.0, abs(relation.parameters[0]))
                miss = np.abs(np.log(other_y / y) / stretch - relation.parameters[0])
                # Zero has no logarithm, and a value that has underflowed has no slope.
                has_slope = (np.minimum(np.abs(y), np.abs(other_y)) > self._unit**4 * size) & np.isfinite(stretch)
                miss = np.where(has_slope, miss, np.nan)
                return tolerance - miss, (miss - tolerance) * np.abs(stretch) * larger - slack
            case "continuous":
                allowed = np.maximum(relation.parameters[0] * larger, policy.relation_slack * size)
                return np.full(len(x), np.nan), np.abs(rise) - allowed
        allowed = policy.relation_slack * np.maximum(larger, size)
        return allowed - np.abs(rise), np.abs(rise) - allowed

"""The behavioral channel's absolute fact: a `check` that does not hold.

Each relation is tested at a point, against a companion: the point nudged along one input, moved to the next
float, or with two inputs swapped. So a relation fails at places and has a margin, just as a rule does.
"""

import copy
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

import numpy as np

from aporia.evidence.instrument import Instrumented
from aporia.evidence.ledger import Ledger
from aporia.evidence.observations import Judged, Point
from aporia.evidence.policy import Policy
from aporia.evidence.space import Space
from aporia.execute.executor import Bools, Flag, Floats, Ints
from aporia.ir.formats import FORMATS
from aporia.ir.model import Relation
from aporia.ir.unwritten import flag_columns
from aporia.records import record

# After this many breaches have survived in exact arithmetic, one that dwarfs its rounding estimate needs no more.
CONFIRMATIONS = 4
CLEAR_OF_NOISE = 1000
# The relations that a jump can break. A nudge may step over it: the rise beside a small drop outweighs the drop.
_BROKEN_BY_JUMPS = ("continuous", "monotone_up", "monotone_down", "lipschitz")
# Shares of the range over which a fall is followed, where a monotone check has a tolerance.
_FALL_REACHES = 3.0 ** -np.arange(8)
_SMALLEST_JUMP = 1e-6  # of the result's size, where there is no exact value to tell a jump from rounding

Move = tuple[Literal["nudge", "next", "swap"], tuple[int, ...]]


@record
class RelationVerdict:
    """One entry for each point."""

    margin: Floats
    partner: Floats  # the input's value at the companion
    sides: Floats  # [slack or left or right, point]
    broken: Bools
    unjudged: Bools
    tested: Bools

    @classmethod
    def blank(cls, count: int) -> "RelationVerdict":
        numbers, flags = np.full((5, count), np.nan), np.zeros((3, count), bool)
        return cls(numbers[0], numbers[1], numbers[2:], flags[0], flags[1], flags[2])


class _Pairs(NamedTuple):
    """Some rows of a batch, and their companions' runs."""

    rows: Ints
    others: Floats
    results: Floats  # NaN where `assume` rules the companion out
    estimates: Floats


def move_for(relation: Relation) -> Move | None:
    if relation.kind in ("conserved", "accurate"):
        return None
    if relation.kind == "symmetric":
        return "swap", relation.inputs
    return "next" if relation.kind == "continuous" else "nudge", relation.inputs


def companion_of(relation: Relation, point: Point, partner: float) -> Point:
    """The point that an observation was judged against, from its entry in `Judged.partners`."""
    values = list(point)
    values[relation.inputs[-1]] = point[relation.inputs[0]]
    values[relation.inputs[0]] = partner
    return tuple(values)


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
        self._flag_columns = flag_columns(instrumented.model)
        self.proved: set[int] = set()  # the relations that need no more companions
        self._space = space
        self._policy = policy
        self._unit = FORMATS[instrumented.model.precision].unit
        self._confirmed: Counter[tuple[int, bool]] = Counter()  # breaches, by relation and whether they were jumps

    @contextmanager
    def measuring_all(self) -> Iterator[None]:
        """For a while, the relations that are proved get their companions too."""
        proved, self.proved = self.proved, set()
        try:
            yield
        finally:
            self.proved = proved

    def moves(self, jumps: bool) -> list[Move]:
        """The companions to pay for. Jumps are tested only on request until one is found: most points have none."""
        return list(dict.fromkeys(move for index in range(len(self._relations)) for move in self._moves(index, jumps)))

    def judge(
        self, batch: Judged, drifts: Floats, moves: list[Move], sizes: Floats, ledger: Ledger
    ) -> dict[int, RelationVerdict]:
        admitted = np.flatnonzero(~batch.excluded)
        pairs = {
            move: self._run(
                batch, admitted, companions(move, batch.points[admitted], self._space, self._policy), ledger
            )
            for move in moves
        }
        verdicts = {}
        for index, relation in enumerate(self._relations):
            if relation.kind == "conserved":
                verdicts[index] = self._judge_drift(index, batch, drifts[:, relation.subject], ledger)
            for move in [move for move in self._moves(index, jumps=True) if move in pairs]:
                verdict = verdicts.setdefault(index, RelationVerdict.blank(len(batch.points)))
                chosen = pairs[move]
                if move[0] == "nudge" and relation.kind.startswith("monotone") and _tolerance(relation):
                    chosen = self._follow_falls(relation, batch, chosen, verdict, ledger)
                self._judge_pairs(index, move[0] == "next", batch, chosen, verdict, sizes[relation.subject], ledger)
        return verdicts

    def _moves(self, index: int, jumps: bool) -> list[Move]:
        if index in self.proved:
            return []
        relation = self._relations[index]
        move = move_for(relation)
        moves = [move] if move and move[0] != "next" else []
        tests_jumps = relation.kind in _BROKEN_BY_JUMPS and (jumps or self._confirmed[index, True])
        if tests_jumps and not self._space.axes[relation.inputs[0]].discrete:
            moves.append(("next", relation.inputs))
        return moves

    def _run(self, batch: Judged, rows: Ints, others: Floats, ledger: Ledger) -> _Pairs:
        differs = (others != batch.points[rows]).any(axis=1)
        rows, others = rows[differs], others[differs]
        runs = ledger.execute("companion", others)
        admitted = runs.flags & Flag.EXCLUDED == 0
        batch.leads += map(tuple, others[(runs.flags != 0) & admitted & ~batch.failed[rows].any(axis=1)].tolist())
        estimates = self._unit * np.abs(runs.gauges[:, self._instrumented.estimates])
        return _Pairs(rows, others, np.where(admitted[:, None], self._written(runs.results), np.nan), estimates)

    def _written(self, results: Floats) -> Floats:
        """With NaN for each that the function never wrote, so that nothing is compared with it."""
        results = results.copy()
        for column, flag in self._flag_columns.items():
            results[results[:, flag] == 0, column] = np.nan
        return results

    def _follow_falls(
        self, relation: Relation, batch: Judged, pairs: _Pairs, verdict: RelationVerdict, ledger: Ledger
    ) -> _Pairs:
        """A gentle fall passes any tolerance in the end. Where the value does not rise, go on to its lowest."""
        index, sign = relation.inputs[0], 1 if relation.kind == "monotone_up" else -1
        axis, points = self._space.axes[index], batch.points[pairs.rows]
        rise = sign * (pairs.results - batch.results[pairs.rows])[:, relation.subject]
        falling = np.flatnonzero((rise * np.sign(pairs.others - points)[:, index] <= 0) & (points[:, index] < axis.hi))
        paid = ledger.remaining // len(_FALL_REACHES)
        verdict.unjudged[pairs.rows[falling[paid:]]] = True
        rows = np.repeat(pairs.rows[falling[:paid]], len(_FALL_REACHES))
        others = batch.points[rows]
        others[:, index] = axis.values_at(axis.positions(others[:, index]) + np.resize(_FALL_REACHES, len(rows)))
        far = self._run(batch, rows, others, ledger)
        heights = np.nan_to_num(sign * far.results[:, relation.subject], nan=np.inf, neginf=np.inf)
        order = np.lexsort((heights, far.rows))
        lowest = order[np.unique(far.rows[order], return_index=True)[1]]
        places, merged = np.searchsorted(pairs.rows, far.rows[lowest]), copy.deepcopy(pairs)
        for mine, theirs in zip(merged, far, strict=True):
            mine[places] = theirs[lowest]
        return merged

    def _judge_pairs(
        self,
        index: int,
        is_jump: bool,
        batch: Judged,
        pairs: _Pairs,
        verdict: RelationVerdict,
        size: float,
        ledger: Ledger,
    ) -> None:
        """Add to the verdict. A point that has already broken the relation keeps its companion."""
        relation, fresh = self._relations[index], ~verdict.broken[pairs.rows]
        subject, axis = relation.subject, relation.inputs[0]
        rows, others, other_y = pairs.rows[fresh], pairs.others[fresh], pairs.results[fresh, subject]
        here, y = batch.points[rows], self._written(batch.results[rows])[:, subject]
        usable = np.isfinite(y) & np.isfinite(other_y)
        margin, breach, sides = self._measure(relation, is_jump, here[:, axis], others[:, axis], y, other_y, size)
        clear = breach > CLEAR_OF_NOISE * (batch.estimates[rows, subject] + pairs.estimates[fresh, subject])
        broken = usable & (breach > 0)

        key, runs_each = (index, is_jump), 4 if relation.kind == "continuous" else 2
        asked, unjudged = self._to_confirm(key, broken, clear & (not is_jump), runs_each, batch.steps[rows], ledger)
        if len(asked):
            broken[asked], unjudged[asked] = self._survives(relation, is_jump, here[asked], others[asked], size, ledger)
            self._confirmed[key] += int(broken[asked].sum())
        elif not ledger.instruments.knows_exact_function and is_jump:
            self._confirm_jumps_in_floats(index, here, others, broken, unjudged, size, ledger)

        broken &= ~unjudged
        verdict.broken[rows] = broken
        verdict.unjudged[rows] |= unjudged
        # Between neighbouring floats a slope is mostly rounding, so only a breach there is worth keeping.
        kept = usable & (broken | (not is_jump) | (relation.kind == "continuous"))
        verdict.tested[rows[kept]] = True
        verdict.margin[rows[kept]], verdict.partner[rows[kept]] = margin[kept], others[kept, axis]
        verdict.sides[:, rows[kept]] = sides[:, kept]

    def _judge_drift(self, index: int, batch: Judged, drift: Floats, ledger: Ledger) -> RelationVerdict:
        relation = self._relations[index]
        tolerance = relation.parameters[0]
        broken = ~batch.excluded & (drift > tolerance)
        clear = drift > CLEAR_OF_NOISE * self._unit * batch.steps
        to_confirm, unjudged = self._to_confirm((index, False), broken, clear, 1, batch.steps, ledger)
        if len(to_confirm):
            exact = ledger.execute_exactly(batch.points[to_confirm]).trace_drift[:, relation.subject]
            broken[to_confirm], unjudged[to_confirm] = exact > tolerance, np.isnan(exact)
            self._confirmed[index, False] += int((exact > tolerance).sum())
        unjudged |= np.isnan(drift)
        sides = np.array([tolerance - drift, drift, np.full_like(drift, tolerance)])
        return RelationVerdict(
            sides[0], np.full_like(drift, np.nan), sides, broken & ~unjudged, unjudged, ~batch.excluded
        )

    def _to_confirm(
        self, key: tuple[int, bool], broken: Bools, clear: Bools, runs_each: int, steps: Ints, ledger: Ledger
    ) -> tuple[Ints, Bools]:
        """The breaches to put to the exact reference, and those that need it but cannot be paid for."""
        unpaid = np.zeros(len(broken), bool)
        if not ledger.instruments.knows_exact_function or not broken.any():
            return np.empty(0, np.int64), unpaid
        confirmed = self._confirmed[key]
        # The first breach is always worth its steps.
        affordable = ledger.exact_runs_left(float(steps[broken].mean()))
        if not confirmed and ledger.exact_evaluations < 64:
            affordable = max(affordable, min(ledger.remaining, runs_each))
        may_skip = confirmed >= (CONFIRMATIONS if affordable else 1)
        wanted = np.flatnonzero(broken & ~clear if may_skip else broken)
        unpaid[wanted[affordable // runs_each :]] = True
        return wanted[: affordable // runs_each], unpaid

    def _survives(
        self, relation: Relation, is_jump: bool, here: Floats, there: Floats, size: float, ledger: Ledger
    ) -> tuple[Bools, Bools]:
        """Whether each breach survives in exact arithmetic, and whether that is undecided."""
        axis = relation.inputs[0]
        groups = [here, there, *self._beyond(axis, here, there)] if relation.kind == "continuous" else [here, there]
        exact = ledger.execute_exactly(np.concatenate(groups))
        values = exact.value[:, relation.subject].reshape(len(groups), -1)
        decided = np.logical_and(*exact.decided[:, relation.subject].reshape(len(groups), -1)[:2])
        broken = self._measure(relation, is_jump, here[:, axis], there[:, axis], values[0], values[1], size)[1] > 0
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
            least = relation.parameters[0] if relation.kind == "continuous" else _SMALLEST_JUMP
            broken[rows] = self._is_jump(values) & (np.abs(values[1] - values[0]) > least * size)
            self._confirmed[index, True] += int(broken[rows].sum())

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
        self, relation: Relation, is_jump: bool, x: Floats, other_x: Floats, y: Floats, other_y: Floats, size: float
    ) -> tuple[Floats, Floats, Floats]:
        """The relation's margin, by how much the values breach it (positive if they do), and its slack and sides."""
        policy, run, rise = self._policy, other_x - x, other_y - y
        larger = np.maximum(np.abs(y), np.abs(other_y))
        # Two formulas that meet at zero do so only to within the rounding of their literals.
        slack = policy.relation_slack * (
            np.maximum(larger, size) if is_jump or relation.kind == "symmetric" else larger
        )
        left, right = y, other_y
        match relation.kind:
            case "monotone_up" | "monotone_down":
                gain = rise * np.sign(run) * (1 if relation.kind == "monotone_up" else -1)
                margin, breach = gain / np.abs(run), -gain - slack - _tolerance(relation)
                margin = -breach if _tolerance(relation) else margin
                left, right = np.where(run > 0, y, other_y), np.where(run > 0, other_y, y)
            case "lipschitz":
                left, right = np.abs(rise / run), np.full(len(x), relation.parameters[0])
                margin, breach = right - left, np.abs(rise) - right * np.abs(run) - slack
            case "scales_as":
                stretch = np.log(other_x / x)
                left, right = np.log(other_y / y) / stretch, np.full(len(x), relation.parameters[0])
                tolerance = policy.exponent_tolerance * max(1.0, abs(relation.parameters[0]))
                # Zero has no logarithm, and a value that has underflowed has no slope.
                has_slope = (np.minimum(np.abs(y), np.abs(other_y)) > self._unit**4 * size) & np.isfinite(stretch)
                margin = np.where(has_slope, tolerance - np.abs(left - right), np.nan)
                breach = -margin * np.abs(stretch) * larger - slack
            case "continuous":
                allowed = np.maximum(relation.parameters[0] * larger, policy.relation_slack * size)
                return (
                    np.full(len(x), np.nan),
                    np.abs(rise) - allowed,
                    np.array([1 - np.abs(rise) / allowed, y, other_y]),
                )
            case _:
                margin, breach = slack - np.abs(rise), np.abs(rise) - slack
        return margin, breach, np.array([margin, left, right])


def _tolerance(relation: Relation) -> float:
    """Of a monotone check: the fall that it ignores."""
    return relation.parameters[0] if relation.parameters else 0.0

"""Finds a fault's condition: fits one to the runs so far, tests it on fresh points, and fits again with those."""

from dataclasses import replace

import numpy as np

from aporia.execute.executor import Floats
from aporia.findings.faults import Fault
from aporia.findings.number_text import number
from aporia.findings.oracle import Oracle
from aporia.findings.region import fitting
from aporia.findings.region.condition import Condition, as_seam, holds, limit_of
from aporia.findings.region.probes import Prober
from aporia.findings.region.quantities import Quantity
from aporia.ir.terms import parts_of
from aporia.records import record

# A condition passes when this share of fresh points in it fail. One that held at only 90% would get there 1 time in
# 10,000 with 256 points, and 1 time in 100 with 96.
STATED_RATE = 0.965
FEWEST_FRESH = 32
ROUNDS = 3
# Rounding frays an edge over up to this many roundings. A relation's is frayed by the step to its second point too.
FRAYING, RELATION_FRAYING = 1000, 1e-5
# To leave out a ragged rim, a condition may give up this share of the failing volume; more, where rounding makes
# the fault a matter of degree. It is tested if the passing volume left in it is under this share of the failing.
RIM, RIM_IF_FRAYED, _PROMISING = 0.06, 0.4, 0.15
# So many single limits are compared, and one whose bound is not round costs this much more.
_ALTERNATIVES, _UNROUND, _UNROUND_SEAM = 8, 0.7, 2.0


@record
class Seen:
    """Points that show a fault and points that are known not to, with the share of the domain that each stands for."""

    failing: Floats
    passing: Floats
    failing_volumes: Floats
    passing_volumes: Floats


@record
class TestedCondition:
    condition: Condition
    is_sharp: bool = False  # no run contradicts it
    failed: int = 0  # of the fresh points in it
    passed: int = 0
    hidden: int = 0  # failed by another fault
    rate: float = 0.0  # in its worst clause
    rim: Condition = ()  # holds the failures that it leaves out too

    @property
    def is_passed(self) -> bool:
        return self.rate >= STATED_RATE and self.failed >= FEWEST_FRESH - 1


class ConditionSearch:
    def __init__(
        self, prober: Prober, fault: Fault, seen: Seen, quantities: list[Quantity], oracle: Oracle | None, count: int
    ) -> None:
        """`count` fresh points are put to the oracle for each test. Without one, nothing is run."""
        self.seen = seen
        self._prober, self._graph, self._format = prober, prober.graph, prober.graph.format
        self._fault, self._quantities, self._oracle, self._count = fault, quantities, oracle, count
        self._is_input = np.array([each.formula.op == "input" for each in quantities], bool)
        is_relation = fault.cause.kind == "relation" and not fault.cause.is_jump
        fraying = max(FRAYING * self._format.unit, RELATION_FRAYING if is_relation else 0)
        failing = self._values(seen.failing)
        self._table = fitting.ValueTable(
            failing,
            self._values(seen.passing),
            # That a value is infinite is the fault itself, and not where it lies.
            np.where(np.isinf(failing).all(axis=0), np.inf, [each.cost for each in quantities]),
            np.array([0 if each.is_stepped else fraying for each in quantities]),
            np.array([0.0 if is_relation else each.size for each in quantities]),
        )

    def sharp(self) -> TestedCondition | None:
        """A condition that holds at every failing run and at no passing one, or at very few."""
        best = None
        # One that passed its test has only a few points against it, so it is worth one more fit.
        for turn in range(ROUNDS + 1):
            if (turn == ROUNDS and not best) or not (condition := self._separate(is_last=turn >= ROUNDS - 1)):
                break
            if (trial := self._test(condition, is_sharp=True)).is_sharp:
                return trial
            best = trial if trial.is_passed else best
        return best

    def ragged(self) -> TestedCondition:
        """Passing points lie among the failing ones. There may still be a core in which nearly all fail."""
        share = RIM_IF_FRAYED if self._fault.cause.is_frayed else RIM
        for _ in range(2 if self._oracle else 0):
            volumes = self.seen.failing_volumes, self.seen.passing_volumes
            if not (hull := fitting.enclose(self._table, *volumes)):
                break
            core = self._condition([fitting.trim(self._table, hull, *volumes, share)])
            if volumes[1][holds(core, self._graph, self.seen.passing)].sum() > _PROMISING * volumes[0].sum():
                break
            if (trial := self._test(core)).is_passed:
                is_whole = holds(core, self._graph, self.seen.failing).all()
                return trial if is_whole else replace(trial, rim=self._hull())
        return self._test(self._hull())

    def seam(self, wrt: int) -> TestedCondition:
        """A jump is where one quantity has one value, and shows only between two neighbouring floats of an input."""
        table = self._table
        least, greatest = table.failing.min(axis=0), table.failing.max(axis=0)
        is_thin = greatest - least <= table.blur * np.maximum(np.abs(greatest), table.sizes)
        seams = [
            ((as_seam(quantity, least[column], greatest[column], self._format),),)
            for column, quantity in enumerate(self._quantities)
            if is_thin[column] and wrt in quantity.formula.inputs and quantity.text
        ]
        if not seams:
            return TestedCondition(self._hull())
        seam = min(seams, key=lambda each: _cost(each, _UNROUND_SEAM))
        if not self._oracle or not len(places := self._prober.seams(seam[0], wrt, FEWEST_FRESH)):
            return TestedCondition(seam)
        answers = self._oracle.judge(places.reshape(-1, places.shape[2]))
        fails, passes = (kind.reshape(places.shape[:2]).any(axis=1) for kind in (answers.fails, answers.passes))
        failed, passed = int(fails.sum()), int((passes & ~fails).sum())
        return TestedCondition(seam, not passed, failed, passed, rate=failed / max(failed + passed, 1))

    def smoothest(self, condition: Condition) -> Condition:
        """`abs(u) <= 1` is drawn as `u in [-1, 1]`, which has no kink in the middle."""
        if len(condition) > 1 or len(condition[0]) > 1 or self._fault.cause.is_jump:
            return condition
        parts = set(parts_of([condition[0][0].formula]))
        sizes = [each.formula.size if each.formula in parts else np.inf for each in self._quantities]
        clauses = fitting.alone(replace(self._table, costs=np.array(sizes)))
        return self._condition(clauses) if clauses else condition

    def _separate(self, is_last: bool) -> Condition:
        table = self._table
        singles = [self._condition([ranges]) for ranges in fitting.alone(table, _ALTERNATIVES)]
        # If it takes so many tries, several limits only happen to fit: one that does the work alone is better.
        if singles and is_last:
            return min(singles, key=_cost)
        # Nor is it worth setting against quantities that the model does not have.
        if singles:
            table = table.priced(np.array([not each.is_invented for each in self._quantities]))
        clauses = fitting.separate(table, self._is_input)
        if singles and (
            not clauses or len(clauses) == len(clauses[0]) == 1 or table.cost(clauses) > min(map(_cost, singles))
        ):
            return min(singles, key=_cost)
        return self._condition(clauses or [])

    def _hull(self) -> Condition:
        return self._condition([fitting.enclose(self._table, self.seen.failing_volumes, self.seen.passing_volumes)])

    def _test(self, condition: Condition, is_sharp: bool = False) -> TestedCondition:
        """Runs points in the condition, and for a sharp one points beside it too. All are kept for the next fit."""
        if not self._oracle:
            return TestedCondition(condition, is_sharp)
        each = self._count // min(len(condition), 2)
        groups = [self._prober.inside(clause, self.seen.failing, each) for clause in condition]
        edges = len([end for clause in condition for limit in clause for end in (limit.low, limit.high) if end])
        pairs = zip(condition, groups, strict=True) if is_sharp else ()
        points = np.vstack([*groups, *(self._prober.beside(*pair, each // (2 * edges) + 1) for pair in pairs)])
        answers, is_inside = self._oracle.judge(points), holds(condition, self._graph, points)
        self._learn(points[answers.is_alike], points[answers.passes], is_inside[answers.passes] / each)
        is_sharp = is_sharp and not np.where(is_inside, answers.passes, answers.is_alike).any()
        ends = np.cumsum([len(group) for group in groups])
        failed, passed, hidden = (
            np.array([part.sum() for part in np.split(kind, ends)[:-1]])
            for kind in (answers.is_alike, answers.passes, answers.fails & ~answers.is_alike)
        )
        rates = np.where(failed + passed >= FEWEST_FRESH / 2, failed / np.maximum(failed + passed, 1), 0)
        return TestedCondition(
            condition, is_sharp, int(failed.sum()), int(passed.sum()), int(hidden.sum()), float(rates.min())
        )

    def _learn(self, failing: Floats, passing: Floats, shares: Floats) -> None:
        """`shares` holds what each passing point stands for, beside all that fails."""
        seen, table = self.seen, self._table
        self.seen = Seen(
            np.vstack([seen.failing, failing]),
            np.vstack([seen.passing, passing]),
            np.pad(seen.failing_volumes, (0, len(failing))),
            np.append(seen.passing_volumes, shares * seen.failing_volumes.sum()),
        )
        self._table = replace(
            table,
            failing=np.vstack([table.failing, self._values(failing)]),
            passing=np.vstack([table.passing, self._values(passing)]),
        )

    def _condition(self, clauses: list[fitting.FailingRanges]) -> Condition:
        return tuple(
            tuple(limit_of(self._quantities[each.column], each, self._prober.space, self._format) for each in clause)
            for clause in sorted(clauses, key=lambda clause: [(each.column, each.least) for each in clause])
        )

    def _values(self, points: Floats) -> Floats:
        return self._graph.values([each.formula for each in self._quantities], points)


def _cost(single: Condition, unround: float = _UNROUND) -> float:
    """Of one limit: `r > 0.5` says more than the `dt > 0.0012345` that it comes to. A stretch of an input is plain."""
    limit = single[0][0]
    is_round = all(number(end.value, 3) == number(end.value, 7) for end in (limit.low, limit.high) if end)
    is_stretch = limit.axis is not None and limit.low and limit.high and not limit.is_equation
    return limit.quantity.cost if is_round or is_stretch else limit.quantity.cost + unround

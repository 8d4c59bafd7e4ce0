"""Judges fresh points for one fault, as the campaign did, on a ledger of its own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Literal

import numpy as np

from aporia.evidence.ledger import Ledger
from aporia.evidence.observations import Point
from aporia.evidence.observer import Observer
from aporia.execute.executor import Bools, Floats, Ints
from aporia.findings.faults import Fault
from aporia.findings.witnesses import Witness, relative_errors, slacks
from aporia.records import record

# The same point, measured again, may differ in the last places of its strengths.
_SAME_RISK = 1e-9


@record
class Answers:
    """A point that neither fails nor passes was ruled out, was cut short, or could not be paid for."""

    fails: Bools
    is_alike: Bools  # fails by this fault's operation, as far as the margins tell, and not by another's
    passes: Bools


class Oracle:
    """An anomaly has no absolute fact to ask about: there the campaign's frozen evidence model is asked."""

    def __init__(self, fault: Fault, executions: int) -> None:
        self.name: Literal["rule", "risk"] = "risk" if fault.cause.kind == "anomaly" else "rule"
        self.queries = 0
        tools = fault.witness.observer.ledger.instruments
        # A physical fact needs no exact value, and the exact reference is the slowest instrument.
        self.ledger = Ledger(replace(tools, reference=None) if fault.cause.provable else tools, executions)
        self.observer = fault.witness.observer.fork(self.ledger)
        self._fault = fault
        self._failing: set[int] = set()
        self._asked: dict[Point, int] = {}

    def judge(self, points: Floats | Sequence[Point]) -> Answers:
        ids = self._observe(list(map(tuple, points.tolist())) if isinstance(points, np.ndarray) else points)
        if not (was_run := ids >= 0).any():
            return Answers(was_run, was_run, was_run)
        table, fault, rows = self.observer.observations.table, self._fault, ids.clip(0)
        fails = np.array([each in self._failing for each in ids.tolist()], bool)
        passes = known_to_pass(self.observer, fault)[rows]
        return Answers(fails, fails & fault.is_alike(table, rows), was_run & passes & ~fails)

    def ask(self, points: Sequence[Point], severity: float = 0.0) -> list[bool | None]:
        """Whether each point shows the fault; None if `assume` rules it out.

        An inaccuracy must have a relative error of over `severity`, and a rule must miss by more than that.
        """
        shows, ids = self.judge(points).is_alike, self._observe(points)
        if severity and shows.any() and self._fault.cause.kind == "rule":
            shows &= slacks(self.observer, self._fault.column, ids.clip(0)) < -severity
        elif severity and shows.any():
            shows &= relative_errors(self.observer, self._fault.columns, ids.clip(0)).max(axis=1) > severity
        excluded = self.observer.observations.table.excluded
        return [None if each >= 0 and excluded[each] else bool(fails) for each, fails in zip(ids, shows, strict=True)]

    def reproduces(self, witness: Witness) -> bool:
        if not self.ask([witness.point])[0]:
            return False
        fuse = self.observer.judges.meter.evidence_model.fuse
        again = self.witness(witness.point)
        return self.name == "rule" or abs(fuse(self._strengths(again)) - fuse(self._strengths(witness))) <= _SAME_RISK

    def witness(self, point: Point) -> Witness:
        return Witness(self.observer, self._asked[point])

    def failing_points(self) -> Floats:
        ids, table = np.array(sorted(self._failing), np.int64), self.observer.observations.table
        return table.points[ids[self._fault.is_alike(table, ids)]]

    def _observe(self, points: Sequence[Point]) -> Ints:
        if fresh := [point for point in dict.fromkeys(points) if point not in self._asked]:
            self.queries += len(fresh)
            ids = self.observer.observe(fresh, jumps=self._fault.cause.is_jump)
            self._asked.update(zip(fresh, ids, strict=True))
            table = self.observer.observations.table
            if admitted := [each for each in ids if each >= 0 and not table.excluded[each]]:
                self._failing.update(self._flagged(admitted) if self.name == "risk" else self._failed(admitted))
        return np.array([self._asked[point] for point in points], np.int64)

    def _failed(self, ids: list[int]) -> list[int]:
        failed = self.observer.observations.table.failed[ids][:, self._fault.columns]
        return list(compress(ids, map(any, failed.tolist())))

    def _flagged(self, ids: list[int]) -> list[int]:
        is_anomaly = self.observer.judges.meter.evidence_model.is_anomaly
        loud = self.observer.measure(ids, [self._fault.cause.index])
        return [each for each in loud if is_anomaly(self._strengths(Witness(self.observer, each)))]

    def _strengths(self, witness: Witness) -> dict[str, float]:
        """Without the behavioral channel, which needs the campaign's other points."""
        strengths = witness.observer.strengths(witness.id, self._fault.cause.index)
        return {channel: strength for channel, strength in strengths.items() if channel != "behavioral"}


def known_to_pass(observer: Observer, fault: Fault) -> Bools:
    """The observations that are known not to show the fault."""
    observations, causes, cause = observer.observations, observer.causes, fault.cause
    table, count = observations.table, len(observations)
    failed = table.failed[:count]
    if cause.provable:
        # A run that was cut short never got to the rest.
        hiding = np.r_[fault.columns, causes.columns["raised"], causes.columns["step-limit"]]
        return np.logical_not(failed[:, hiding].any(axis=1) | table.excluded[:count])
    if cause.is_jump or cause.kind == "anomaly":
        return observations.passing() & ~table.unjudged[:count]
    held = observations.held(fault.columns)
    if cause.kind == "inaccurate":
        # An error that is near the limit has no verdict, and is no failure either.
        results = [causes.all[column].index for column in fault.columns]
        is_measured = ~np.isnan(observations.exact(np.arange(count), results)) & ~failed[:, fault.columns]
        held = held | is_measured | failed[:, [causes.column("non-finite", result) for result in results]]
    return np.asarray(held.all(axis=1))

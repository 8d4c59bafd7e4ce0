"""The questions that the minimiser may ask of a point: does the fact still hold, or is it still flagged?"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from aporia.evidence.ledger import Ledger
from aporia.evidence.observations import Point
from aporia.findings.blame.by_cause import Witness
from aporia.findings.signature import Signature

# The same point, measured again, may differ in the last places of its strengths.
_SAME_RISK = 1e-9


class Oracle(ABC):
    """Judges new points as the campaign did, on a ledger of its own."""

    name: Literal["rule", "risk"]

    def __init__(self, witness: Witness, column: int, executions: int) -> None:
        self.queries = 0
        tools = witness.observer.ledger.instruments
        # A physical fact needs no exact value, and the exact reference is the slowest instrument.
        is_physical = witness.observer.causes.all[column].provable
        self.ledger = Ledger(replace(tools, reference=None) if is_physical else tools, executions)
        self.observer = witness.observer.fork(self.ledger)
        self._column = column
        self._cause = self.observer.causes.all[column]
        self._original = witness
        self._answers: dict[Point, bool | None] = {}

    def ask(self, points: Sequence[Point]) -> list[bool | None]:
        """For each point whether it fails; None if `assume` rules it out. What cannot be paid for does not fail."""
        if fresh := [point for point in dict.fromkeys(points) if point not in self._answers]:
            self.queries += len(fresh)
            ids = self.observer.observe(fresh, jumps=self._cause.is_jump)
            excluded = self.observer.observations.table.excluded
            admitted = [each for each in ids if each >= 0 and not excluded[each]]
            failing = self._failing(admitted) if admitted else set()
            for point, each in zip(fresh, ids, strict=True):
                self._answers[point] = None if each >= 0 and excluded[each] else each in failing
        return [self._answers[point] for point in points]

    def reproduces(self) -> bool:
        """Whether the finding's own witness fails under this oracle."""
        return bool(self.ask([self._original.point])[0])

    def witness(self, point: Point) -> Witness:
        return Witness(self.observer, self.observer.observations.ids[point])

    @abstractmethod
    def _failing(self, ids: list[int]) -> set[int]: ...


class RuleOracle(Oracle):
    """The finding's absolute fact holds, and by the same operation as far as the margins tell."""

    name = "rule"

    @cached_property
    def _signature(self) -> Signature:
        return Signature(self.observer, self._cause)

    def _failing(self, ids: list[int]) -> set[int]:
        table, original = self.observer.observations.table, self._original
        wanted = self._signature.of(original.observer.observations.table, np.array([original.id]))
        fails = table.failed[ids, self._column] & (self._signature.of(table, np.array(ids)) == wanted)
        return {each for each, failed in zip(ids, fails.tolist(), strict=True) if failed}


class RiskOracle(Oracle):
    """The campaign's evidence model, frozen, flags the point. The behavioral channel is left out."""

    name = "risk"

    def reproduces(self) -> bool:
        if not super().reproduces():
            return False
        fuse = self.observer.judges.meter.evidence_model.fuse
        again = self._strengths(self.witness(self._original.point))
        return abs(fuse(again) - fuse(self._strengths(self._original))) <= _SAME_RISK

    def _failing(self, ids: list[int]) -> set[int]:
        model = self.observer.judges.meter.evidence_model
        loud = self.observer.measure(ids, [self._cause.index])
        return {each for each in loud if model.is_anomaly(self._strengths(Witness(self.observer, each)))}

    def _strengths(self, witness: Witness) -> dict[str, float]:
        strengths = witness.observer.strengths(witness.id, self._cause.index)
        return {channel: strength for channel, strength in strengths.items() if channel != "behavioral"}


def oracle_for(witness: Witness, column: int, executions: int) -> Oracle:
    """An anomaly has no absolute fact to ask about; every other finding has."""
    is_measured = witness.observer.causes.all[column].kind == "anomaly"
    return (RiskOracle if is_measured else RuleOracle)(witness, column, executions)

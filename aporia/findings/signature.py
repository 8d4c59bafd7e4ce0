"""Tells apart, from what a campaign has recorded anyway, the points that fail one cause by different operations."""

import numpy as np

from aporia.evidence.causes import Cause
from aporia.evidence.margins import MarginKind
from aporia.evidence.observations import Judged
from aporia.evidence.observer import Observer
from aporia.execute.executor import Ints
from aporia.ir.dataflow import Dataflow
from aporia.ir.model import Model, Register


def registers_of(model: Model, flow: Dataflow, cause: Cause) -> list[Register]:
    """The value or the condition that fails."""
    if cause.kind == "rule":
        return flow.conditions[cause.index][:1]
    if cause.kind == "loop" and (until := model.loops[cause.index].until) is not None:
        return [until]
    if cause.kind in ("non-finite", "inaccurate", "anomaly"):
        return [model.results[cause.index].register]
    if cause.kind == "relation" and (relation := model.relations[cause.index]).kind != "conserved":
        return [model.results[relation.subject].register]
    return []


def tests_jumps(model: Model, cause: Cause) -> bool:
    return cause.kind == "relation" and model.relations[cause.index].kind == "continuous"


class Signature:
    """Equal signatures prove nothing; different ones are worth a look each."""

    def __init__(self, observer: Observer, flow: Dataflow, cause: Cause) -> None:
        model = observer.model
        feeding = flow.upstream(registers_of(model, flow, cause) if cause.provable else [])
        spans = {operation.span for register in feeding if (operation := flow.operation(register))}
        margins = [(column, margin.kind) for column, margin in enumerate(observer.margins) if margin.span in spans]
        self._domains = [column for column, kind in margins if kind is MarginKind.DOMAIN]
        self._poles = [column for column, kind in margins if kind is MarginKind.POLE]
        self._read = [
            index
            for index, result in enumerate(model.results)
            if result.register in feeding and cause.kind != "non-finite"
        ]

    def troubles(self, table: Judged, ids: Ints) -> Ints:
        """How many operands are outside their domain or at a pole."""
        margins = table.margins[ids]
        count: Ints = (margins[:, self._domains] <= 0).sum(axis=1) + (margins[:, self._poles] == 0).sum(axis=1)
        return count

    def of(self, table: Judged, ids: Ints) -> Ints:
        margins = table.margins[ids]
        # Outside a domain; else at a pole, or on the edge of a domain, where a logarithm is infinite; else neither.
        troubles = [
            margins[:, self._domains] < 0,
            margins[:, self._domains + self._poles] == 0,
            np.ones(len(ids), bool),
        ]
        is_finite = np.isfinite(table.results[ids][:, self._read]).all(axis=1)
        signatures: Ints = 2 * np.column_stack(troubles).argmax(axis=1) + is_finite
        return signatures

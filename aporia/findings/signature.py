"""Tells apart, from what a campaign has recorded anyway, the points that fail one cause by different operations."""

import numpy as np

from aporia.evidence.causes import Cause
from aporia.evidence.margins import MarginKind
from aporia.evidence.observations import Judged
from aporia.evidence.observer import Observer
from aporia.execute.executor import Ints


class Signature:
    """Equal signatures prove nothing; different ones are worth a look each."""

    def __init__(self, observer: Observer, cause: Cause) -> None:
        model, flow = observer.model, observer.flow
        feeding = flow.upstream(cause.registers[:1] if cause.provable else [])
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

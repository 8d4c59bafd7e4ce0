"""Tells apart, from what a campaign has recorded anyway, the points that fail one cause by different operations."""

from collections.abc import Sequence

import numpy as np

from aporia.evidence.margins import MarginKind
from aporia.evidence.observations import Judged
from aporia.evidence.observer import Observer
from aporia.execute.executor import Bools, Ints
from aporia.source.spans import Span

# A rule of more characters than this, with an `and` in it, gives a finding for each part that fails.
LONG_RULE = 44
# A witness of a jump is at a seam when its gap there is under this share of the widest.
_AT_SEAM = 1e-6


class Signature:
    """Equal signatures prove nothing; different ones are worth a look each."""

    def __init__(self, observer: Observer, columns: Sequence[int]) -> None:
        """The causes are of one kind: one alone, or those of an array's elements."""
        model, flow, causes = observer.model, observer.flow, [observer.causes.all[column] for column in columns]
        self.observer, cause = observer, causes[0]
        feeding = flow.upstream(
            register for each in causes for register in each.registers if cause.provable or cause.kind == "inaccurate"
        )
        spans = {operation.span for register in feeding if (operation := flow.operation(register))}
        margins = [(column, margin) for column, margin in enumerate(observer.margins) if margin.span in spans]
        self._domains = [column for column, margin in margins if margin.kind is MarginKind.DOMAIN]
        self._poles = [column for column, margin in margins if margin.kind is MarginKind.POLE]
        ranks = _ranks(observer, self._domains + self._poles)
        self._keys = np.concatenate([ranks[: len(self._domains)], ranks + len(ranks), [2 * len(ranks)]])
        self._read = [
            index
            for index, result in enumerate(model.results)
            if result.register in feeding and cause.provable and cause.kind != "non-finite"
        ]
        text = model.rules[cause.index].text if cause.kind == "rule" else ""
        is_long = len(text) > LONG_RULE and " and " in text
        self.parts = [
            column for column, margin in enumerate(observer.margins) if is_long and margin.cause == columns[0]
        ]
        self._seams: list[int] | None = None
        if cause.is_jump:
            self._seams = [column for column, margin in enumerate(observer.margins) if margin.kind is MarginKind.SEAM]
            gaps = np.abs(observer.observations.table.margins[: len(observer.observations), self._seams])
            self._keys = np.append(_ranks(observer, self._seams), -1)
            self._widest = np.where(np.isfinite(gaps), gaps, 0).max(axis=0, initial=1e-300)

    def troubles(self, table: Judged, ids: Ints) -> Ints:
        """How many operands are outside their domain or at a pole, and how many parts of a long rule fail."""
        margins = table.margins[ids]
        count: Ints = (margins[:, self._domains + self.parts] <= 0).sum(axis=1)
        count += (margins[:, self._poles] == 0).sum(axis=1)
        return count

    def of(self, table: Judged, ids: Ints) -> Ints:
        margins = table.margins[ids]
        if self._seams is not None:
            nearness = np.nan_to_num(np.abs(margins[:, self._seams]) / self._widest, nan=np.inf)
            return self._keys[_first(nearness == nearness.min(axis=1, initial=_AT_SEAM)[:, None])]
        # Outside a domain; else at a pole, or on the edge of a domain, where a logarithm is infinite; else neither.
        trouble = _first(margins[:, self._domains] < 0, margins[:, self._domains + self._poles] == 0)
        is_finite = np.isfinite(table.results[ids][:, self._read]).all(axis=1)
        kinds: Ints = 2 * self._keys[trouble] + is_finite
        return kinds * (len(self.parts) + 1) + self.part_of(table, ids)

    def part_of(self, table: Judged, ids: Ints) -> Ints:
        """The first part of a long rule that fails; the number of parts if the margins do not tell."""
        slack = table.margins[ids][:, self.parts]
        broken = _first(slack < 0)
        return np.where(broken < len(self.parts), broken, _first(slack == 0))


def _ranks(observer: Observer, margins: list[int]) -> Ints:
    """One number for each place in the source, which the elements of an array share."""
    places: dict[tuple[Span, int], int] = {}
    keys = [(observer.margins[column].span, observer.margins[column].kind) for column in margins]
    return np.array([places.setdefault(key, len(places)) for key in keys], np.int64)


def _first(*blocks: Bools) -> Ints:
    """In each row, the first column that holds, or else the number of columns."""
    first: Ints = np.column_stack([*blocks, np.ones(len(blocks[0]), bool)]).argmax(axis=1)
    return first

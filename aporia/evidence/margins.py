"""Margins: numbers that say how close a run came to trouble, for the search to follow."""

from dataclasses import dataclass
from enum import IntEnum

from aporia.ir.model import Register
from aporia.source.spans import Span


class MarginKind(IntEnum):
    """In the order in which the search takes them up."""

    RULE = 0  # the slack of a `require`
    RELATION = 1  # the slack of a `check`
    DOMAIN = 2  # how far an operand is from making NaN or overflowing
    POLE = 3  # a divisor
    ASSUMPTION = 4  # the slack of an `assume`
    SEAM = 5  # the gap at an `if`, an `until`, a `min` or a `max`
    STEP = 6  # what a `floor`, a `round` or a `%` steps with; it does so at whole numbers, not only at zero
    ROUNDING = 7  # how many e-folds the rounding estimate is under the limit
    PEAK = 8  # the argument of a function that is flat away from zero
    CANCELLATION = 9  # a sum or a difference
    PASSES = 10  # minus the passes of an `until` loop
    SIZE = 11  # one over the size of a result

    @property
    def fails_below_zero(self) -> bool:
        return self <= MarginKind.DOMAIN

    @property
    def is_provable(self) -> bool:
        """Whether a proof rules out all that it leads to, so that it is not worth following in a proved cell."""
        return self in (MarginKind.RULE, MarginKind.PASSES)

    @property
    def two_sided(self) -> bool:
        """Whether it is zero itself that matters, from either side."""
        return self not in (MarginKind.RULE, MarginKind.RELATION, MarginKind.DOMAIN, *_ONLY_FALLING)


_ONLY_FALLING = (MarginKind.STEP, MarginKind.ROUNDING, MarginKind.PASSES, MarginKind.SIZE)


@dataclass(frozen=True)
class Margin:
    kind: MarginKind
    span: Span
    inputs: tuple[int, ...]  # those that it depends on
    cause: int | None = None  # the column of the cause that it leads to, where that is certain
    about: tuple[Register, ...] = ()  # the model's own values that it measures
    in_loop: bool = False  # it is the worst of many passes

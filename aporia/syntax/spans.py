"""Places in a source text."""

from typing import NamedTuple


class Span(NamedTuple):
    """Lines and columns count from 1, in characters; the end is exclusive."""

    line: int
    column: int
    end_line: int
    end_column: int

    def covers(self, other: "Span") -> bool:
        return self[:2] <= other[:2] and other[2:] <= self[2:]


# Marks an instruction that the engine added. It counts as no step and is never blamed.
NOWHERE = Span(0, 0, 0, 0)

"""Whether a function of columns works row by row, so that a column of one row can stand for any."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from .calling import Caller, Outcome, Row, values_at
from .failure import Failure
from .steps import Preparation, variable_of
from .subjects import Subject

# Wide enough for an iteration that goes on until all its rows have converged.
_TOLERANCE = 1e-5
_POINTS = 3


def check_rows_are_independent(
    subject: Subject,
    arguments: Mapping[str, Any],
    call: Mapping[str, Any],
    preparation: Preparation,
    rows: Sequence[Row],
) -> None:
    """Raises `Failure` if a row's result changes when a second row stands before or after it."""

    def outcome(steps: Preparation, row: Row) -> Outcome:
        try:
            return Caller(subject, subject, arguments, {**call, "preparation": steps, "outputs": None}).outcomes([row])[
                0
            ]
        except Failure:
            return {}

    scalars = [each["name"] for each in call["inputs"] if not each["shape"]]
    for row, other in list(itertools.pairwise(rows))[: _POINTS if scalars else 0]:
        alone = outcome(preparation, row)
        if "names" not in alone or _differs(alone, outcome(preparation, row), 0):
            continue
        for position in (0, 1):
            if _differs(alone, outcome(_with_second_row(preparation, values_at(other, call), position), row), position):
                raise Failure(
                    "its result for one row depends on the other rows, so one row cannot stand for a column; "
                    f"give its columns a length, as in `input {scalars[0]}[5]`"
                )


def _with_second_row(preparation: Preparation, other: Mapping[str, Any], position: int) -> Preparation:
    """`position` is that of the first."""
    longer = preparation.copy()
    longer["is_column"] = False
    for name, value in other.items():
        if isinstance(value, (int, float)):
            own = variable_of(name)
            both = f"[{value}, {own}]" if position else f"[{own}, {value}]"
            longer["steps"] = [step.replace(f"[{own}]", both) for step in longer["steps"]]
    return longer


def _differs(alone: Outcome, together: Outcome, position: int) -> bool:
    """A function that refuses two rows says nothing."""
    found = dict(zip(together.get("names", ()), together.get("values", ()), strict=False))
    for name, value in zip(alone["names"], alone["values"], strict=False):
        spellings = (f"{name}[{position}]", f"{name[:-1]}, {position}]", name)
        other = next((found[each] for each in spellings if each in found), value)
        if repr(other) != repr(value) and not math.isclose(other, value, rel_tol=_TOLERANCE, abs_tol=1e-12):
            return True
    return False

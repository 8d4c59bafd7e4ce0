"""What outside code says of one point, and the line of JSON that carries it."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from aporia.ir.model import Input
from aporia.records import record

# A million answers of this many steps still add up within 64 bits.
STEPS_LIMIT = 10**12
# Past this, a float does not hold every whole number.
_WHOLE_LIMIT = 2.0**53
_NON_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
# Enough of the other side's text to recognise it, on one line.
_QUOTED_LENGTH = 200

Checkpoint = Callable[[], None]  # as in `executor`, which would load NumPy into every worker
Row = Sequence[float]  # the inputs in declared order; a count is an `int`


class ProgramFailed(Exception):
    """Outside code cannot go on, or its answers cannot be relied on. The message says why."""


@record(slots=True)
class Answer:
    values: tuple[float, ...] = ()  # none if it raised
    steps: int = 0
    raised: str = ""


@record
class Signature:
    """What a model gives outside code, and what it expects back."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


class Simulator(Protocol):
    """Outside code that is ready to be asked. Each method may raise `ProgramFailed`."""

    def evaluate(self, rows: Sequence[Row], checkpoint: Checkpoint) -> list[Answer]: ...

    def close(self) -> None:
        """Leave nothing running."""


def is_whole(spec: Input) -> bool:
    """Such an input is handed over as an integer, so that it can index a list or bound a loop."""
    is_whole = spec.kind == "count" or (spec.kind == "choice" and all(value % 1 == 0 for value in spec.values))
    return is_whole and max(-spec.lo, spec.hi) <= _WHOLE_LIMIT


def read_answer(line: bytes, outputs: Sequence[str]) -> Answer:
    """The message of the `ProgramFailed` has no subject: "answered ..."."""
    text = line.decode("utf-8-sig", "replace").strip()
    try:
        fields = json.loads(text, parse_int=float)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        advice = "logs and banners belong on standard error"
        if text.startswith("{"):
            advice = 'an answer is one whole line, and writes "NaN", "Infinity" and "-Infinity" as strings'
        raise ProgramFailed(f"printed {shortened(text)!r}, which is not a JSON object; {advice}")
    if fields.get("error") is not None:
        raise ProgramFailed(f"reported an error: {shortened(str(fields['error']))}")
    if fields.get("raised") is not None:
        return Answer(raised=shortened(str(fields["raised"])) or "raised")
    values, steps = fields.get("y"), fields.get("steps", 0.0)
    if not isinstance(values, list):
        raise ProgramFailed(f'answered {shortened(text)}, which has no list "y"')
    if len(values) != len(outputs):
        raise ProgramFailed(f"answered {miscount(len(values), outputs)}")
    if not (isinstance(steps, float) and steps.is_integer() and 0 <= steps <= STEPS_LIMIT):
        raise ProgramFailed(f'answered {shortened(text)}; "steps" must be a whole number from 0 to {STEPS_LIMIT:.0e}')
    return Answer(tuple(map(_number, values, outputs)), int(steps))


def json_line(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields).encode() + b"\n"


def place_of(inputs: Sequence[str], row: Row) -> str:
    """What a failure's message starts with."""
    values = ", ".join(f"{name} = {value!r}" for name, value in zip(inputs, row, strict=True))
    return f"at {values} " if values else ""


def miscount(count: int, outputs: Sequence[str]) -> str:
    return f"{count} value{'s' if count != 1 else ''}, but the model declares {len(outputs)}: {', '.join(outputs)}"


def shortened(text: str) -> str:
    # A lone surrogate, which JSON and file names allow, cannot be written out later.
    line = " ".join(text[: 4 * _QUOTED_LENGTH].encode(errors="replace").decode().split())
    return line if len(line) <= _QUOTED_LENGTH else line[:_QUOTED_LENGTH] + "..."


def _number(value: Any, name: str) -> float:
    if isinstance(value, float):
        return value
    if isinstance(value, str) and value in _NON_FINITE:
        return _NON_FINITE[value]
    shown = "a list" if isinstance(value, list) else "an object" if isinstance(value, dict) else json.dumps(value)
    raise ProgramFailed(f'answered {shortened(shown)} for {name}, not a number, "NaN", "Infinity" or "-Infinity"')

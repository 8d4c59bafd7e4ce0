"""The user's function itself, and how a point of a model becomes a call of it. Loads no NumPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from aporia.analysis.outside.hosts import IMPORT_SECONDS, Host, Refused
from aporia.analysis.outside.hosts import Answer as Reply
from aporia.ir.elements import split_element
from aporia.ir.model import Input
from aporia.outside.answers import Answer, Checkpoint, ProgramFailed, Row, is_whole, place_of, shortened
from aporia.outside.code import DEFAULT_TIMEOUT_MS

Outcome = dict[str, Any]  # see `guest.calling`
Argument = Mapping[str, Any]  # see `guest.arguments`


class Died(ProgramFailed):
    """The function ended the process that it ran in."""

    def __init__(self, message: str, how: str = "") -> None:
        super().__init__(message)
        self.how = how  # such as "exited with status 3"


@dataclass(frozen=True)
class RealFunction:
    """As a `Simulator`, it supplies a black box's outputs."""

    host: Host
    target: str = ""  # `module:name` or `file.py:name`; empty for a function in hand
    arguments: Mapping[str, Argument] = field(default_factory=dict)  # passed, but not varied
    call: Mapping[str, Any] = field(default_factory=dict)  # as `guest.calling.Caller` takes it
    timeout_ms: float = DEFAULT_TIMEOUT_MS  # for each call
    failure: str = ""  # why it cannot be called at all

    @property
    def vectorised(self) -> bool:
        return bool(self.call.get("vectorised"))

    def calling(self, **changes: Any) -> "RealFunction":
        return replace(self, call={**self.call, **changes})

    def ask(self, do: str, checkpoint: Checkpoint, seconds: float = IMPORT_SECONDS, **more: Any) -> Reply:
        request = {"do": do, "target": self.target, "arguments": self.arguments, "call": self.call, **more}
        return self.host.ask(request, seconds, checkpoint)

    def outcomes(self, rows: Sequence[Row], checkpoint: Checkpoint) -> list[Outcome]:
        """Raises `ProgramFailed`."""
        if self.failure:
            raise ProgramFailed(self.failure)
        outcomes = []
        for batch in [rows] if self.vectorised else [[row] for row in rows]:
            try:
                outcomes += self.ask("call", checkpoint, self.timeout_ms / 1000, rows=batch)["outcomes"]
            except TimeoutError:
                how = f"gave no answer in {self.timeout_ms:g} ms; a slow one needs a longer --timeout"
                raise ProgramFailed(f"{self._at(batch)}the function {how}") from None
            except Refused as error:
                if not str(error).startswith(("returned", "needs")):
                    raise
                raise ProgramFailed(f"{self._at(batch)}the function {error}") from None
            except ProgramFailed as error:
                raise Died(f"{self._at(batch)}the function {error}", str(error)) from None
        return outcomes

    def evaluate(self, rows: Sequence[Row], checkpoint: Checkpoint) -> list[Answer]:
        outcomes = self.outcomes(rows, checkpoint)
        return [Answer(tuple(each.get("values", ())), raised=shortened(each.get("raised", ""))) for each in outcomes]

    def close(self) -> None:
        self.host.close()

    def _at(self, rows: Sequence[Row]) -> str:
        return place_of(self.call["names"], rows[0]) if len(rows) == 1 else ""


def call_of(inputs: Sequence[Input], precision: str, containers: Mapping[str, str] | None = None) -> dict[str, Any]:
    """Gathers the elements `v[0]`, `v[1]` and so on into one parameter, an array unless `containers` says otherwise."""
    parameters = []
    for name, group in groupby(inputs, lambda spec: split_element(spec.name)[0]):
        elements = list(group)
        parameters.append(
            {
                "name": name,
                "shape": [index + 1 for index in split_element(elements[-1].name)[1]],
                "whole": all(map(is_whole, elements)),
                "container": (containers or {}).get(name, "array"),
                "lo": min(spec.lo for spec in elements),
                "hi": max(spec.hi for spec in elements),
            }
        )
    return {"inputs": parameters, "names": [spec.name for spec in inputs], "precision": precision, "outputs": None}

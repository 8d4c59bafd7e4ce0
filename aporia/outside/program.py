"""The line protocol: one long-lived child, one JSON object per line each way."""

import contextlib
from collections.abc import Sequence

from aporia.outside.answers import (
    Answer,
    Checkpoint,
    ProgramFailed,
    Row,
    Signature,
    json_line,
    place_of,
    read_answer,
    shortened,
)
from aporia.outside.child import Child


class ProgramSimulator:
    """Starts the program when it is first needed, and again after a request was abandoned."""

    def __init__(self, command: str | list[str], folder: str | None, names: Signature, timeout_ms: float) -> None:
        self._command = command
        self._folder = folder
        self._names = names
        self._timeout_ms = timeout_ms
        self._child: Child | None = None

    def evaluate(self, rows: Sequence[Row], checkpoint: Checkpoint) -> list[Answer]:
        answers: list[Answer] = []
        place = ""
        try:
            if (child := self._child) is None:
                child = self._child = Child(self._command, self._folder)
            for row in rows:
                place = place_of(self._names.inputs, row)
                child.send(json_line({"x": row}))
                answers.append(self._receive(child, checkpoint))
                if line := child.unasked():
                    raise ProgramFailed(_surplus(line))
        except BaseException as error:
            # An answer may still be on its way, and would be taken for that of the next request.
            if self._child:
                self._child.kill()
                self._child = None
            if isinstance(error, ProgramFailed):
                raise ProgramFailed(f"{place}the program {error}") from None
            raise
        return answers

    def close(self) -> None:
        child, self._child = self._child, None
        # A farewell does no harm, but an answer too many means that answers were paired with the wrong points.
        if child and (surplus := [line for line in child.finish() if self._is_answer(line)]):
            raise ProgramFailed(f"the program {_surplus(surplus[0])}")

    def _receive(self, child: Child, checkpoint: Checkpoint) -> Answer:
        try:
            return read_answer(child.receive(self._timeout_ms / 1000, checkpoint), self._names.outputs)
        except TimeoutError:
            advice = "it must flush its output after each line, and a slow one needs a longer --timeout"
            raise ProgramFailed(f"gave no answer in {self._timeout_ms:g} ms; {advice}") from None

    def _is_answer(self, line: bytes) -> bool:
        with contextlib.suppress(ProgramFailed):
            return bool(read_answer(line, self._names.outputs))
        return False


def _surplus(line: bytes) -> str:
    return f"printed {shortened(line.decode(errors='replace'))!r} unasked; each request gets exactly one line"

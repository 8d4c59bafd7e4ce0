"""The line protocol: one long-lived child, one JSON object per line each way."""

import contextlib
import json
from collections.abc import Sequence

from aporia.execute.external.answers import (
    Answer,
    Checkpoint,
    Names,
    ProgramFailed,
    Row,
    json_line,
    read_answer,
    shortened,
)
from aporia.execute.external.child import Child

# Importing a large library from a cold disk takes many seconds, which is no fault of the function's.
IMPORT_SECONDS = 120


class ProgramSimulator:
    """Starts the program when it is first needed, and again after a request was abandoned."""

    subject = "the program"

    def __init__(self, command: str | list[str], folder: str | None, names: Names, timeout_ms: float) -> None:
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
                self._greet(child, checkpoint)
            for request, asked in self._requests(rows):
                place = self._place(asked)
                child.send(request)
                answers += [self._receive(child, checkpoint) for _ in asked]
                if line := child.unasked():
                    raise ProgramFailed(_surplus(line))
        except BaseException as error:
            # An answer may still be on its way, and would be taken for that of the next request.
            if self._child:
                self._child.kill()
                self._child = None
            if isinstance(error, ProgramFailed):
                raise ProgramFailed(f"{place}{self.subject} {error}") from None
            raise
        return answers

    def close(self) -> None:
        child, self._child = self._child, None
        # A farewell does no harm, but an answer too many means that answers were paired with the wrong points.
        if child and (surplus := [line for line in child.finish() if self._is_answer(line)]):
            raise ProgramFailed(f"{self.subject} {_surplus(surplus[0])}")

    def _greet(self, child: Child, checkpoint: Checkpoint) -> None:
        pass

    def _requests(self, rows: Sequence[Row]) -> list[tuple[bytes, Sequence[Row]]]:
        return [(json_line({"x": row}), [row]) for row in rows]

    def _receive(self, child: Child, checkpoint: Checkpoint) -> Answer:
        try:
            return self._read(child.receive(self._timeout_ms / 1000, checkpoint), self._names.outputs)
        except TimeoutError:
            raise ProgramFailed(f"gave no answer in {self._timeout_ms:g} ms; {self._timeout_advice()}") from None

    def _read(self, line: bytes, outputs: Sequence[str]) -> Answer:
        return read_answer(line, outputs)

    def _timeout_advice(self) -> str:
        return "it must flush its output after each line, and a slow one needs a longer --timeout"

    def _place(self, asked: Sequence[Row]) -> str:
        if len(asked) > 1 or not self._names.inputs:
            return ""
        return f"at {', '.join(f'{name} = {value!r}' for name, value in zip(self._names.inputs, *asked, strict=True))} "

    def _is_answer(self, line: bytes) -> bool:
        with contextlib.suppress(ProgramFailed):
            return bool(read_answer(line, self._names.outputs))
        return False


class HostedSimulator(ProgramSimulator):
    """A Python function in a child of its own, where it can print, hang or crash without harm.

    The host first says that it has loaded the function. It takes `{"rows": [...]}`, and answers a line for each.
    In place of any line it may say `{"failed": "..."}`.
    """

    subject = "the function"

    def __init__(
        self, command: list[str], folder: str | None, names: Names, timeout_ms: float, vectorised: bool
    ) -> None:
        super().__init__(command, folder, names, timeout_ms)
        self._vectorised = vectorised

    def _greet(self, child: Child, checkpoint: Checkpoint) -> None:
        try:
            self._read(child.receive(IMPORT_SECONDS, checkpoint), ())
        except TimeoutError:
            raise ProgramFailed(f"was not imported after {IMPORT_SECONDS} s") from None

    def _requests(self, rows: Sequence[Row]) -> list[tuple[bytes, Sequence[Row]]]:
        batches = [rows] if self._vectorised else [[row] for row in rows]
        return [(json_line({"rows": batch}), batch) for batch in batches]

    def _read(self, line: bytes, outputs: Sequence[str]) -> Answer:
        if line.startswith(b'{"failed"'):
            raise ProgramFailed(json.loads(line)["failed"])
        return read_answer(line, outputs)

    def _timeout_advice(self) -> str:
        return "a slow one needs a longer --timeout"


def _surplus(line: bytes) -> str:
    return f"printed {shortened(line.decode(errors='replace'))!r} unasked; each request gets exactly one line"

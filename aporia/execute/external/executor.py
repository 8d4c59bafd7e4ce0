"""The executor of a model whose `output`s come from outside code."""

from dataclasses import replace

import numpy as np

from aporia.execute.arrays import stored
from aporia.execute.executor import Checkpoint, Executor, Flag, Floats, Runs
from aporia.ir.formats import FORMATS
from aporia.ir.model import Model
from aporia.outside.answers import Answer, Row, Simulator, is_whole


class ExternalExecutor:
    """`inner` runs the model on rows of inputs and outputs. `screen` runs the `assume`s that read no output."""

    name = "external"

    def __init__(
        self, model: Model, inner: Executor, screen: Executor | None, simulator: Simulator, checkpoint: Checkpoint
    ) -> None:
        self._model = model
        self._inner = inner
        self._screen = screen
        self._simulator = simulator
        self._checkpoint = checkpoint
        self._types = [int if is_whole(spec) else float for spec in model.inputs]

    def execute(self, points: Floats, trace_length: int = 0) -> Runs:
        inputs, count = len(self._model.inputs), len(points)
        rows = np.hstack([points, np.full((count, len(self._model.outputs)), np.nan)])
        excluded = self._screen.execute(rows).flags & Flag.EXCLUDED != 0 if self._screen else np.zeros(count, bool)

        answers = [Answer()] * count
        if asked := np.flatnonzero(~excluded).tolist():
            given = self._simulator.evaluate(list(map(self._typed, points[asked].tolist())), self._checkpoint)
            for index, answer in zip(asked, given, strict=True):
                answers[index] = answer
                rows[index, inputs:] = answer.values or np.nan
        rows = stored(rows, FORMATS[self._model.precision])

        runs = self._inner.execute(rows, trace_length)
        raised = np.array([bool(answer.raised) for answer in answers], bool)
        # Whatever the model made of the NaN that stood in for a missing output means nothing.
        void = (raised | excluded)[:, None]
        return replace(
            runs,
            results=np.where(void, np.nan, runs.results),
            flags=np.where(excluded, Flag.EXCLUDED, np.where(raised, Flag.RAISED, runs.flags)),
            steps=runs.steps + np.array([answer.steps for answer in answers], np.int64),
            broken_at=np.where(void, 0, runs.broken_at),
            unconverged=runs.unconverged & ~void,
            raised=np.where(void[:, 0], -1, runs.raised),
            errors=tuple(
                answer.raised or own for answer, own in zip(answers, runs.errors or [""] * count, strict=True)
            ),
        )

    def _typed(self, point: list[float]) -> Row:
        return [kind(value) for kind, value in zip(self._types, point, strict=True)]

"""Tries a change as the function's callers would: both versions are built, and called inside and outside the ranges."""

import itertools
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from aporia.errors import SettingsError
from aporia.frontends.c.comments import CText
from aporia.frontends.c.function import CFunction, Workshop
from aporia.frontends.c.project import Project
from aporia.frontends.c.signature import Passed
from aporia.frontends.c.tree import FLOAT, CType
from aporia.frontends.callers import Breakage, CallReport, Exact
from aporia.frontends.contracts import contracts_in
from aporia.frontends.real import Died, Obstacle, Outcome, Sample, SourceFiles
from aporia.ir.formats import F32, F64, Format
from aporia.outside.answers import Checkpoint, ProgramFailed, Row
from aporia.source.numerals import number
from aporia.source.sources import ModelError, Sources

_SIZES = (0.0, 1e-300, 1e-30, 1e-8, 1e-3, 0.3, 0.5, 1.0, 2.0, 3.7, 30.0, 1e3, 1e8, 1e30, 1e300, math.inf)
_COUNTS = (0, 1, 2, 3, 7, -1, -2)
_MOST_ROWS, _MIXED_ROWS, _MOST_OTHER_CONTRACTS = 1500, 200, 20
# A call outside the ranges may never end.
_SECONDS_OF_A_CALL = 0.05
# The old version is taken to be right where it is within this many roundings of its exact value. The new one must
# then be within some more.
_RIGHT, _ALLOWED = 64, 4096


class CCallers:
    def __init__(self, real: CFunction, sources: Sources, sample: Sample, exact: Exact) -> None:
        self._real, self._sources, self._sample, self._exact = real, sources, sample, exact
        self._hosts: list[Workshop] = []
        self._others: list[tuple[CFunction, list[Row]]] | None = None

    def try_change(self, changed: Sources, points: Sequence[Row], checkpoint: Checkpoint) -> CallReport:
        old = self._sources.texts
        edited = {file: text for file, text in changed.texts.items() if text != old.get(file, text)}
        texts = {os.path.realpath(changed.path_of(file)): text for file, text in edited.items()}
        real = _with_all_varied(self._real)
        rows = list(_rows(real, [[*point, *self._real.signature.constants] for point in points]))
        calls = contracts = 0
        try:
            breakage = _first_breakage(real, texts, rows, self._exact, checkpoint)
            for other, own_rows in () if breakage else self._other_contracts(checkpoint):
                if not breakage and not texts.keys().isdisjoint(other.users_files(checkpoint)):
                    breakage = _first_breakage(other, texts, own_rows, self._exact, checkpoint)
                    calls, contracts = calls + len(own_rows), contracts + 1
        except (ProgramFailed, Obstacle) as failure:
            return CallReport((Breakage("untried", f"it could not be tried outside the ranges: {failure}"),))
        varied = tuple(each.name for each in real.signature.parameters if each.columns)
        breakages = (Breakage("value", breakage),) if breakage else ()
        return CallReport(breakages, len(rows) + calls, varied, contracts=contracts)

    def close(self) -> None:
        for host in (self._real.host, *self._hosts):
            host.close()

    def _other_contracts(self, checkpoint: Checkpoint) -> list[tuple[CFunction, list[Row]]]:
        """Those in the project's files that reach a function which this one does."""
        if self._others is None:
            self._others, project = [], self._real.host.project
            own = {each.place for each in project.reached(self._real.definition)}
            for path, name in itertools.islice(_contracts_near(project), _MOST_OTHER_CONTRACTS):
                self._hosts.append(Workshop(Project(path, project.cflags, project.folder, project.texts)))
                other = CFunction(host=self._hosts[-1], target=f"{path}:{name}")
                with suppress(ModelError, SettingsError, ProgramFailed):
                    reached = {each.place for each in other.host.project.reached(other.definition)}
                    if other.definition.place != self._real.definition.place and not own.isdisjoint(reached):
                        bound, rows = self._sample(other, project.texts, checkpoint)
                        assert isinstance(bound, CFunction)
                        self._others.append((bound, rows))
        return self._others


def _contracts_near(project: Project) -> Iterator[tuple[str, str]]:
    for path in dict.fromkeys([project.file, *itertools.chain(*project.neighbours())]):
        if "aporia:" in project.text(path):
            yield from ((path, each.definition.name) for each in contracts_in(CText(project.text(path))).contracts)


def _with_all_varied(real: CFunction) -> CFunction:
    """With each number that is passed as an input of any size, so that it is lifted for every caller."""
    signature, template = real.signature, real.inputs[0]
    inputs = [replace(spec, kind="real") for spec in real.inputs]
    for passed in signature.parameters:
        cells = (cell for cell, column in passed.columns.items() if column >= len(real.inputs))
        inputs += (replace(template, name=_name(passed, cell), kind="real", element=None) for cell in cells)
    pointers = {each.name for each in signature.parameters if each.is_null}
    arguments = {name: each for name, each in real.arguments.items() if name in pointers}
    return replace(real, inputs=tuple(inputs), arguments=arguments)


def _name(passed: Passed, cell: int) -> str:
    return passed.cell_name(cell) if passed.type.is_aggregate else passed.name


def _rows(real: CFunction, points: Sequence[Row]) -> Iterator[Row]:
    """The points; each with one number changed; and mixtures of odd values."""
    types = {
        column: each.type.leaves[cell][1] for each in real.signature.parameters for cell, column in each.columns.items()
    }
    choices = [_values_of(types[column]) for column in sorted(types)]
    changed = (
        [*point[:column], value, *point[column + 1 :]]
        for point in points[:3]
        for column, values in enumerate(choices)
        for value in (*values, -point[column] if types[column].kind == "float" else point[column])
    )
    yield from points
    yield from itertools.islice(changed, _MOST_ROWS)
    random = np.random.default_rng(0)
    yield from ([float(random.choice(values)) for values in choices] for _ in range(_MIXED_ROWS if choices[1:] else 0))


def _values_of(type: CType) -> list[float]:
    if type.kind != "float":
        return [float(each) for each in _COUNTS if type.limits[0] <= each <= type.limits[1]]
    format = F32 if type == FLOAT else F64
    sizes = (*_SIZES, format.largest, format.smallest_normal)
    return sorted({format.round(sign * size) + 0.0 for size in sizes for sign in (1, -1)})


def _first_breakage(
    old: CFunction, texts: dict[str, str], rows: Sequence[Row], exact: Exact, checkpoint: Checkpoint
) -> str:
    """Wherever the old version is right, the new one must be too."""
    new = old.with_texts(texts)
    try:
        suspects = []
        for row in rows:
            before = _outcome(old, row, checkpoint)
            if before.names is not None or before.exception == "SIGABRT":
                after = _outcome(new, row, checkpoint)
                if repr(before) != repr(after):
                    suspects.append((row, before, after))
        return _first_worse(old, suspects, exact, checkpoint) if suspects else ""
    finally:
        new.close()


def _outcome(function: CFunction, row: Row, checkpoint: Checkpoint) -> Outcome:
    try:
        return function.outcomes([row], checkpoint, _SECONDS_OF_A_CALL)[0]
    except Died as death:
        return Outcome(raised=f"its process {death.how}")


def _first_worse(
    old: CFunction, suspects: Sequence[tuple[Row, Outcome, Outcome]], exact: Exact, checkpoint: Checkpoint
) -> str:
    model = old.lift(SourceFiles(Sources("")), checkpoint).model
    exact_values = exact(model, [row for row, _, _ in suspects], checkpoint)
    is_narrow = model.precision == "f32" or any(each.type == FLOAT for each in old.definition.walk())
    for (row, before, after), truths in zip(suspects, exact_values, strict=True):
        triples = zip(before.values, after.values, truths, strict=False)
        if before.names != after.names or any(_is_worse(*each, F32 if is_narrow else F64) for each in triples):
            call = ", ".join(f"{spec.name} = {number(value)}" for spec, value in zip(old.inputs, row, strict=True))
            return f"{model.name} at {call} gives {_shown(before)}, and would give {_shown(after)}"
    return ""


def _is_worse(before: float, after: float, exact: float, format: Format) -> bool:
    if math.isnan(before) or before == after:
        return False
    if not math.isfinite(exact):  # at an infinity or a pole, or where the model cannot say: the old value stands
        return not math.isclose(before, after, rel_tol=_ALLOWED * format.unit) and (
            math.isfinite(before) or math.isnan(after) or math.isinf(exact)
        )
    rounding = format.unit * max(abs(exact), format.smallest_normal)
    error, allowed = abs(before - exact), _ALLOWED * rounding
    is_roughly_right = error <= abs(exact) / 100 or error <= _RIGHT * rounding
    return is_roughly_right and not abs(after - exact) <= max(_RIGHT * error, allowed)


def _shown(outcome: Outcome) -> str:
    return outcome.raised or ", ".join(map(number, outcome.values)) or "no answer"

"""Runs an archive's points again on its own A-IR, and compares the model's numbers bit for bit.

Neither the compiler, the search nor the engine's gauges take part, so a release may change them all.
"""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aporia.archive import layout
from aporia.archive.layout import Arrays, Series, this_environment
from aporia.archive.read import Archive, blaming, open_archive
from aporia.execute.backends import BackendUnavailable, build_executor
from aporia.execute.exact.reference import ExactReference
from aporia.execute.executor import Checkpoint, keep_going
from aporia.ir.formats import FORMATS, Format
from aporia.ir.limits import TRACE_LIMIT
from aporia.ir.model import Model
from aporia.render.replay import Disagreement, Replay


def replay(folder: str | os.PathLike[str], checkpoint: Checkpoint = keep_going) -> Replay:
    """Raises `ArchiveDamaged` before anything is run."""
    archive = open_archive(folder)
    stored = _stored_series(archive)
    if archive.model.outputs:
        return Replay(0, not_replayed="outside code supplied its outputs, and an archive never runs code")
    here = this_environment()
    changes = [
        f"{name} was {then} and is {here[name]}"
        for name, then in archive.run.environment.items()
        if here.get(name, then) != then
    ]
    disagreements: list[Disagreement] = []
    for series, arrays in stored.items():
        model = replace(archive.model, precision=series.precision)
        try:
            again = _execute(model, series, arrays, checkpoint, archive.report.config.device)
        except BackendUnavailable as error:
            library = "" if series.backend == "opencl" else ", which calls the same C library,"
            changes.append(f"{error}; scalar{library} stood in")
            again = _execute(model, replace(series, backend="scalar"), arrays, checkpoint)
        disagreements += _disagreements(model, series, arrays, again)
    return Replay(archive.report.cost.evaluations, tuple(disagreements), tuple(dict.fromkeys(changes)))


def _stored_series(archive: Archive) -> dict[Series, Arrays]:
    executions, model = archive.executions(), archive.model
    stored: dict[Series, Arrays] = {}
    with blaming(archive.folder, layout.EXECUTIONS):
        for series in archive.run.series:
            if (series.backend == "outside") != bool(model.outputs):
                raise ValueError(f"the back end {series.backend} does not fit the model")
            stored[series] = _checked_arrays(model, series, executions)
        count, claimed = sum(len(arrays["points"]) for arrays in stored.values()), archive.report.cost.evaluations
        if count != claimed:
            raise ValueError(f"it holds {count:,} executions, and the report counts {claimed:,}")
    return stored


def _checked_arrays(model: Model, series: Series, executions: Arrays) -> Arrays:
    def stored(name: str) -> NDArray[Any]:
        if f"{series.name}.{name}" not in executions:
            raise ValueError(f"{series.name}.{name} is missing")
        return executions[f"{series.name}.{name}"]

    inputs, results, loops, traces = len(model.inputs), len(model.results), len(model.loops), len(model.traces)
    kept = 0 if series.exact else min(stored("traces").shape[-1], TRACE_LIMIT)
    forms: dict[str, tuple[Any, ...]] = {
        **dict.fromkeys(("points", "shifts"), (np.float64, inputs)),
        **dict.fromkeys(("results", "got", "value"), (np.float64, results)),
        **dict.fromkeys(("flags", "steps"), (np.int64,)),
        "decided": (np.bool_, results),
        "broken_at": (np.int64, len(model.rules)),
        "unconverged": (np.bool_, loops),
        "passes": (np.int64, loops),
        "traces": (np.float64, traces, kept),
        "trace_lengths": (np.int64, traces),
    }
    arrays = {}
    for name in ("points", "shifts", *layout.EXACT_ARRAYS) if series.exact else ("points", *layout.RUN_ARRAYS):
        (kind, *shape), array = forms[name], stored(name)
        if array.dtype.type is not kind or array.shape != (len(stored("points")), *shape):
            raise ValueError(f"{series.name}.{name} does not fit the model")
        arrays[name] = np.ascontiguousarray(array, kind)
    return arrays


def _execute(model: Model, series: Series, stored: Arrays, checkpoint: Checkpoint, device: str = "") -> Arrays:
    if not series.exact:
        executor = build_executor(model, series.backend, checkpoint, device=device)
        runs = executor.execute(stored["points"], stored["traces"].shape[2])
        return {name: getattr(runs, name) for name in layout.RUN_ARRAYS}
    reference = ExactReference(model, series.backend, checkpoint, series.follows_run)
    exact = reference.evaluate(stored["points"], stored["shifts"])
    # A later release may decide a value that this one gave up on, which contradicts nothing.
    value = np.where(stored["decided"], exact.value, np.nan)
    return {"got": exact.got, "value": value, "decided": exact.decided & stored["decided"], "steps": exact.steps}


def _disagreements(model: Model, series: Series, stored: Arrays, again: Arrays) -> Iterator[Disagreement]:
    for name, new in again.items():
        old = stored[name]
        is_number = old.dtype == np.float64
        differs = old != new
        if is_number:
            differs = (differs | (np.signbit(old) != np.signbit(new))) & ~(np.isnan(old) & np.isnan(new))
        if not differs.any():
            continue
        places, worst, ulps = np.argwhere(differs), 0, None
        if is_number:
            format = FORMATS["f64" if name == "value" else model.precision]
            distances = [_ulps(a, b, format) for a, b in zip(old[differs].tolist(), new[differs].tolist(), strict=True)]
            worst = distances.index(max(distances))
            ulps = int(distances[worst]) if math.isfinite(distances[worst]) else None
        place = tuple(places[worst].tolist())
        point = dict(zip((spec.name for spec in model.inputs), stored["points"][place[0]].tolist(), strict=True))
        count = len(np.unique(places[:, 0]))
        quantity = _quantity(model, name, place[1] if place[1:] else 0)
        yield Disagreement(series.name, quantity, count, point, float(old[place]), float(new[place]), ulps)


def _ulps(first: float, second: float, format: Format) -> float:
    """How many floats apart; infinite where either is not finite."""
    return abs(format.rank(first) - format.rank(second)) if math.isfinite(first) and math.isfinite(second) else math.inf


def _quantity(model: Model, array: str, column: int) -> str:
    match array:
        case "results" | "got":
            return model.results[column].name
        case "value":
            return f"the exact value of {model.results[column].name}"
        case "decided":
            return f"the exact value of {model.results[column].name} (whether it has one)"
        case "traces" | "trace_lengths":
            return f"the {'trace' if array == 'traces' else 'length of the trace'} {model.traces[column].name}"
        case "broken_at":
            return f"the first breach of `{model.rules[column].text}`"
        case "unconverged" | "passes":
            what = "pass count" if array == "passes" else "convergence"
            return f"the {what} of the loop on line {model.loops[column].span.line}"
    return {"flags": "the set of flags", "steps": "the step count"}[array]

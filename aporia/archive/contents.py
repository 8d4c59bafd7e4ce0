"""A campaign as the files of an archive."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from aporia.analysis.load import LoadedModel
from aporia.analysis.report import plain
from aporia.analysis.run import Analysis
from aporia.analysis.settings import Settings
from aporia.archive import layout
from aporia.archive.errors import ArchiveNotWritten
from aporia.archive.layout import Arrays, RunRecord, Series, this_environment
from aporia.evidence.observer import Observer
from aporia.ir.text import to_text
from aporia.search.campaign import Campaign


def contents(loaded: LoadedModel, settings: Settings, analysis: Analysis) -> dict[str, bytes]:
    observer = analysis.campaign.observer
    series, executions = _executions(observer)
    options = vars(settings) | {"ranges": dict(settings.ranges)}
    files = {
        layout.SOURCE: loaded.text.encode(),
        layout.IR: to_text(observer.model).encode(),
        layout.RUN: _json(plain(RunRecord(options, series, this_environment())), indent=1),
        layout.REPORT: _json(analysis.report.to_dict()),
        layout.SEARCH: _json(plain(_search(analysis.campaign))),
        layout.EXECUTIONS: _packed(executions),
        layout.OBSERVATIONS: _packed(_observations(observer)),
    }
    if analysis.report.other_sources:
        files[layout.OTHER_SOURCES] = _json(dict(analysis.report.other_sources), indent=1)
    _check_size(sum(map(len, files.values())), layout.SIZE_LIMIT)
    return files


def _executions(observer: Observer) -> tuple[tuple[Series, ...], Arrays]:
    series: dict[Series, None] = {}
    parts: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)
    for each, arrays in _batches(observer):
        series[each] = None
        for name, array in arrays.items():
            parts[f"{each.name}.{name}"].append(array)
    return tuple(series), {name: np.concatenate(arrays) for name, arrays in parts.items()}


def _batches(observer: Observer) -> Iterator[tuple[Series, Arrays]]:
    model, ledger, tools = observer.model, observer.ledger, observer.ledger.instruments
    special = {"lower-precision": tools.lower_precision, "other-backend": tools.other_backend}
    for execution in ledger.log:
        backend = "outside" if model.outputs else (special.get(execution.purpose) or tools.executor).name
        precision = "f32" if execution.purpose == "lower-precision" else model.precision
        arrays = {name: getattr(execution.runs, name) for name in layout.RUN_ARRAYS}
        yield Series(execution.purpose, cast(Any, backend), precision), {"points": execution.points, **arrays}
    for exact in ledger.exact_log:
        shifts = np.zeros(exact.points.shape) if exact.shifts is None else exact.shifts
        arrays = {name: getattr(exact.runs, name) for name in layout.EXACT_ARRAYS}
        series = Series(
            "exact",
            cast(Any, "outside" if model.outputs else tools.executor.name),
            model.precision,
            exact=True,
            follows_run=False,
        )
        yield series, {"points": exact.points, "shifts": shifts, **arrays}


def _observations(observer: Observer) -> Arrays:
    table, count = observer.observations.table, len(observer.observations)
    return {name: getattr(table, name)[:count] for name in ("points", "failed", "excluded", "unjudged")}


def _search(campaign: Campaign) -> dict[str, Any]:
    observer = campaign.observer
    evidence = observer.judges.meter.evidence_model
    return {
        "causes": [{"code": cause.code, "span": cause.span} for cause in observer.causes.all],
        "raised": {str(observation): error for observation, error in observer.errors.items()},
        "decisions": campaign.decisions,
        "calibration": {
            "sizes": observer.judges.sizes.tolist(),
            "noise": evidence.noise,
            "scales": [
                {"channel": channel, "result": int(result), "input": int(axis), "scale": scale}
                for (channel, result, axis), scale in evidence.scales.items()
            ],
            "correlations": [{"channels": pair, "value": value} for pair, value in evidence.correlations.items()],
        },
    }


def _json(value: Any, indent: int | None = None) -> bytes:
    return json.dumps(value, indent=indent, allow_nan=False).encode() + b"\n"


def _packed(arrays: Arrays) -> bytes:
    _check_size(sum(array.nbytes for array in arrays.values()), layout.UNPACKED_LIMIT // 2)
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **cast(Any, arrays))
    return buffer.getvalue()


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise ArchiveNotWritten(f"the archive would take {size:,} bytes, over the limit of {limit:,}; lower the budget")

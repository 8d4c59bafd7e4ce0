"""Audits results for anomalies: points where rounding and slope are loud together."""

import numpy as np

from aporia.evidence.anomaly.fusion import CALIBRATION_SAMPLES
from aporia.evidence.space import TINY
from aporia.search import tuning
from aporia.search.state import Search
from aporia.search.tasks import Task


def audit(search: Search) -> Task:
    """Measure the points most likely to be anomalous, for results that have no absolute fact against them."""
    observer, judges, meter = search.observer, search.judges, search.judges.meter
    found = np.flatnonzero(search.observations.witness_counts).tolist()
    explained = {result for cause in found for result in judges.cause_results(cause)}
    eligible = np.flatnonzero(judges.accuracy.judged & ~judges.accuracy.declared).tolist()
    results = [result for result in eligible if result not in explained]
    if results and search.ledger.instruments.reference and (candidates := _candidates(search, results)):
        loud = observer.measure(candidates, results)
        is_affordable = meter.cost_per_point() * CALIBRATION_SAMPLES < search.ledger.remaining / 2
        # With budget and time to spare the scales are fitted anyway, so that the run's record shows them.
        has_plenty = search.width > 1 and search.observations.table.steps[search.spread].mean() < tuning.BRIEF_RUN
        if not meter.calibrated and is_affordable and (loud or has_plenty):
            passing = search.observations.passing()
            spread = [sample for sample in dict.fromkeys(search.spread) if passing[sample]]
            observer.calibrate(spread[: CALIBRATION_SAMPLES * min(search.width, tuning.CALIBRATION_WIDTHS)])
        if meter.calibrated and observer.report_anomalies(loud, results):
            _measure_again(search, set(loud))
    yield []
    return tuning.AUDIT_GAIN


def _candidates(search: Search, results: list[int]) -> list[int]:
    """The spread samples with the largest rounding estimates, and the points with the largest values."""
    table, usable = search.observations.table, search.observations.passing()
    usable[list(search.observer.measurements)] = False
    sizes = np.maximum(search.judges.sizes[results], TINY)
    values = np.abs(table.results[: len(usable), results])
    noise = np.nan_to_num(table.estimates[: len(usable), results] / np.maximum(values, sizes)).max(axis=1)
    height = np.nan_to_num(values / sizes).max(axis=1)
    spread = np.array([sample for sample in search.spread if usable[sample]], int)
    most = search.width + (search.ledger.budget >= tuning.SMALL_BUDGET)
    noisiest = spread[np.argsort(-noise[spread], kind="stable")[:most]]
    peaks = np.flatnonzero(usable & (height > tuning.PEAK_HEIGHT))
    return list(dict.fromkeys([*noisiest.tolist(), *peaks[np.argsort(-height[peaks], kind="stable")[:most]].tolist()]))


def _measure_again(search: Search, done: set[int]) -> None:
    """Points that were called quiet before anyone knew to measure them, as far as they can be paid for."""
    observer, results = search.observer, sorted(search.observer.anomalous)
    passing = [sample for sample in np.flatnonzero(search.observations.passing()).tolist() if sample not in done]
    most = int(tuning.REMEASURE_SHARE * search.ledger.remaining)
    for sample in passing[most:]:
        search.observations.doubt(sample)
    if passing[:most]:
        observer.report_anomalies(observer.measure(passing[:most], results), results)

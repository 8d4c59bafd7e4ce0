"""A point that fails, and the choice of the one that shows a fault best."""

from collections.abc import Sequence

import numpy as np

from aporia.evidence.observations import Point
from aporia.evidence.observer import Observer
from aporia.execute.executor import Floats, Ints
from aporia.ir.formats import FORMATS
from aporia.records import record

# Distances are measured between at most this many witnesses and passing points.
_COMPARED = 96


@record
class Witness:
    """A failing observation, of the campaign or of an oracle."""

    observer: Observer
    id: int

    @property
    def point(self) -> Point:
        return self.observer.observations.points[self.id]

    @property
    def results(self) -> list[float]:
        results: list[float] = self.observer.observations.table.results[self.id].tolist()
        return results

    @property
    def steps(self) -> int:
        return int(self.observer.observations.table.steps[self.id])

    def worst_of(self, columns: Sequence[int]) -> int:
        """Of these causes, the first that it fails; of inaccuracies, the greatest."""
        severity = self.observer.observations.table.failed[self.id, columns].astype(float)
        if len(columns) > 1 and self.observer.causes.all[columns[0]].kind == "inaccurate":
            severity *= 1 + relative_errors(self.observer, columns, np.array([self.id]))[0]
        return columns[int(severity.argmax())]


def relative_errors(observer: Observer, columns: Sequence[int], ids: Ints) -> Floats:
    """[observation, cause]: the error of each inaccurate result, as a share of its exact value and at most 1."""
    table, results = observer.observations.table, [observer.causes.all[column].index for column in columns]
    errors = np.abs(table.results[ids][:, results] / observer.observations.exact(ids, results) - 1)
    return np.where(table.failed[ids][:, columns], np.nan_to_num(errors).clip(max=1), 0.0)


def worst(observer: Observer, columns: Sequence[int], ids: Ints) -> Ints:
    """Those that keep the fewest digits, or are the most erratic. Other failures have no such size."""
    cause, severity = observer.causes.all[columns[0]], np.zeros(len(ids))
    if cause.kind == "inaccurate":
        # A whole digit that is wrong counts as one, so errors of 0.2 and 1 are alike.
        severity = np.ceil(np.log10(relative_errors(observer, columns, ids).max(axis=1).clip(1e-20)))
    elif cause.kind == "anomaly":
        fuse = observer.judges.meter.evidence_model.fuse
        severity = np.array([round(fuse(observer.strengths(each, cause.index)), 2) for each in ids.tolist()])
    ids = np.compress(severity == severity.max(), ids)
    return _ordinary(observer, ids) if cause.kind == "inaccurate" else ids


def _ordinary(observer: Observer, ids: Ints) -> Ints:
    """Those whose real inputs are neither subnormal nor whole numbers, or all if there are none such.

    The true function often has a zero or a pole at a whole number, as every huge float is, and no digits to lose.
    """
    real = [index for index in observer.space.free if not observer.space.axes[index].discrete]
    sizes = np.abs(observer.observations.table.points[ids][:, real])
    is_subnormal = sizes < FORMATS[observer.model.precision].smallest_normal
    is_ordinary = ~(is_subnormal | (sizes % 1 == 0)).any(axis=1)
    return ids[is_ordinary] if is_ordinary.any() else ids


def most_central(observer: Observer, ids: Ints) -> Witness:
    """The one that is furthest from all that passes."""
    observations = observer.observations
    ids, passing = _some(ids), _some(np.flatnonzero(observations.passing()))
    places = observations.positions(ids.tolist())
    if not len(passing):
        return Witness(observer, int(ids[((places - 0.5) ** 2).sum(axis=1).argmin()]))
    others = observations.positions(passing.tolist())
    distances = (places**2).sum(axis=1)[:, None] - 2 * places @ others.T + (others**2).sum(axis=1)
    return Witness(observer, int(ids[distances.min(axis=1).argmax()]))


def slacks(observer: Observer, column: int, ids: Ints) -> Floats:
    """The least margin of a rule at each observation: below zero where it fails, and infinite if there is none."""
    own = [index for index, margin in enumerate(observer.margins) if margin.cause == column]
    least: Floats = np.fmin.reduce(observer.observations.table.margins[ids][:, own], axis=1, initial=np.inf)
    return least


def deepest(observer: Observer, column: int, ids: Ints) -> Witness | None:
    """The one that breaks a rule by most, if its margins tell."""
    slack = np.nan_to_num(slacks(observer, column, ids), neginf=0)
    return Witness(observer, int(ids[slack.argmin()])) if slack.min() < 0 else None


def _some(ids: Ints) -> Ints:
    return ids[:: -(-len(ids) // _COMPARED) or 1]

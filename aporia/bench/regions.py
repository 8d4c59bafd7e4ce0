"""A declared region, placed in a model's input space."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from aporia.bench import conditions
from aporia.bench.truth import TrueRegion
from aporia.evidence.space import Space
from aporia.execute.executor import Bools, Floats
from aporia.records import record

# Declared edges are rounded, so this share of an axis on either side of one is left open.
EDGE_SLACK = 1e-5


@record
class NamedRange:
    """An input of a model or of a report."""

    name: str
    kind: str
    log: bool
    lo: float
    hi: float
    values: tuple[float, ...] = ()

    @staticmethod
    def of(fields: dict[str, Any]) -> "NamedRange":
        bounds = fields["lo"], fields["hi"]
        return NamedRange(fields["name"], fields["kind"], fields["log"], *bounds, tuple(fields.get("values", ())))

    def narrowed(self, lo: float, hi: float) -> "NamedRange":
        """Raises `ValueError` if no value is left."""
        lo, hi = max(lo, self.lo), min(hi, self.hi)
        values = tuple(value for value in self.values if lo <= value <= hi)
        if self.kind == "choice":
            lo, hi = min(values, default=math.inf), max(values, default=-math.inf)
        if self.kind == "count":
            lo, hi = math.ceil(lo), math.floor(hi)
        if lo > hi:
            raise ValueError(f"it holds no value that `{self.name}` can take")
        return NamedRange(self.name, self.kind, self.log, lo, hi, values)


class PlacedRegion:
    """Raises `ValueError` if the declaration does not fit the inputs."""

    def __init__(self, region: TrueRegion, inputs: Sequence[NamedRange], precision: str = "f64") -> None:
        self.codes, self.where = region.codes, region.where
        self._names = [spec.name for spec in inputs]
        if unknown := [name for name in region.axes if name not in self._names]:
            raise ValueError(f"the model has no input `{unknown[0]}`")
        self._domain = Space(inputs, precision)
        self.box = Space([spec.narrowed(*region.axes.get(spec.name, (spec.lo, spec.hi))) for spec in inputs], precision)
        self.extent = extents(self._domain, np.array([self.box.lo]), np.array([self.box.hi]))[0]
        self.meets_condition(np.array([self.box.lo]))
        # A region that is narrower than the slack is still held to its middle half.
        continuous = [not axis.discrete for axis in self._domain.axes]
        self._slack = np.minimum(EDGE_SLACK, (self.extent[:, 1] - self.extent[:, 0]) / 4) * continuous

    def meets_condition(self, points: Floats) -> Bools:
        if not self.where:
            return np.ones(len(points), bool)
        return np.broadcast_to(conditions.holds(self.where, dict(zip(self._names, points.T, strict=True))), len(points))

    def holds(self, points: Floats) -> Bools:
        in_box = np.asarray(((points >= self.box.lo) & (points <= self.box.hi)).all(axis=1))
        return in_box & self.meets_condition(points)

    def holds_firmly(self, points: Floats) -> Bools:
        """Inside, and clear of the rounded edges."""
        firm = self.holds(points)
        for moved in self._neighbours(points, self._slack):
            firm &= self.holds(moved)
        return firm

    def is_near(self, points: Floats, reach: float) -> Bools:
        """Within this share of each axis of the box, and that close to meeting the condition."""
        positions = self._domain.positions(points)
        near: Bools = ((positions >= self.extent[:, 0] - reach) & (positions <= self.extent[:, 1] + reach)).all(axis=1)
        meets = self.meets_condition(points)
        for distance in (EDGE_SLACK, reach):
            for moved in self._neighbours(points, np.where(self._slack > 0, distance, 0)):
                meets = meets | self.meets_condition(moved)
        return near & meets

    def _neighbours(self, points: Floats, distances: Floats) -> list[Floats]:
        neighbours = []
        for index in np.flatnonzero(distances):
            axis = self._domain.axes[index]
            for shift in (-distances[index], distances[index]):
                neighbours.append(points.copy())
                neighbours[-1][:, index] = axis.values_at(axis.positions(points[:, index]) + shift)
        return neighbours


def extents(space: Space, lo: Floats, hi: Floats) -> Floats:
    """Boxes as positions from 0 to 1, in which volume is a plain product: [box, axis, end]."""
    rows = [
        [axis.extent(start, end) for axis, start, end in zip(space.axes, starts, ends, strict=True)]
        for starts, ends in zip(lo.tolist(), hi.tolist(), strict=True)
    ]
    return np.array(rows, float).reshape(*lo.shape, 2)

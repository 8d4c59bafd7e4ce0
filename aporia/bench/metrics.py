"""Scores one report against an entry's truth. It reads only the report's JSON, as an outside scorer would."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from aporia.bench.direct import PLAIN_CODES
from aporia.bench.regions import NamedRange, PlacedRegion, extents
from aporia.bench.stored import Stored
from aporia.bench.truth import TrueBoundary, Truth
from aporia.evidence.space import Space
from aporia.execute.executor import Bools, Floats, Ints
from aporia.records import record

# Where a region is not a plain box, its volume is sampled: this many points over its box, and some in each cell.
REGION_SAMPLES = 40_000
CELL_SAMPLES = 128
# A cell with this share of its volume inside a region localises it.
LOCALISED_SHARE = 0.5


class Score(Stored):
    """A metric that does not apply to the entry is None."""

    volume: dict[str, float]
    findings: int
    evaluations: int
    enclosures: int
    instruction_steps: int
    minimised_executions: tuple[int, ...]  # one for each finding that has a smaller case
    verified: int  # how many of those cases verify under their oracle
    clean: bool | None = None
    detected: bool | None = None
    localised: bool | None = None
    false_proof: bool | None = None
    overlap: float | None = None
    false_trust: float | None = None
    false_positive: float | None = None
    boundary_hits: tuple[bool, ...] = ()
    boundary_errors: tuple[float, ...] = ()


def score(report: Mapping[str, Any], truth: Truth) -> Score:
    minimised = [finding["minimised"] for finding in report["findings"] if finding.get("minimised")]
    common: dict[str, Any] = {
        name: report["cost"][name] for name in ("evaluations", "enclosures", "instruction_steps")
    } | {
        "volume": report["volume"],
        "findings": len(report["findings"]),
        "minimised_executions": tuple(case["executions"] for case in minimised),
        "verified": sum(case["verified"] for case in minimised),
    }
    if truth.control:
        alarmed = report["findings"] or any(cell["label"] == "SUSPICIOUS" for cell in report["cells"])
        return Score(**common, clean=not alarmed)
    inputs = [NamedRange.of(fields) for fields in report["inputs"]]
    regions = [PlacedRegion(region, inputs) for region in truth.regions]
    return Score(
        **common,
        **_region_metrics(_Cells.of(report["cells"], inputs), regions),
        **_boundary_metrics(report["bands"], truth.boundaries, inputs),
    )


@record
class _Cells:
    space: Space
    lo: Floats
    hi: Floats
    extents: Floats
    labels: Any
    proved: Bools
    # Of a cell's constraint: its weights, its two ends, and the label of what it leaves out. Without one, all is in.
    weights: Floats
    ends: Floats
    outside: Any

    @staticmethod
    def of(cells: Sequence[Mapping[str, Any]], inputs: Sequence[NamedRange]) -> "_Cells":
        bounds = np.array([[cell["bounds"].get(s.name, (s.lo, s.hi)) for s in inputs] for cell in cells], float)
        lo, hi = bounds.reshape(len(cells), len(inputs), 2).transpose(2, 0, 1)
        space, labels = Space(inputs), np.array([cell["label"] for cell in cells])
        proved = np.array([cell["proved"] for cell in cells]) & (labels != "EXCLUDED")
        constraints = [cell.get("constraint") or {"weights": {}, "lo": 0, "hi": 0, "outside": ""} for cell in cells]
        weights = np.array([[each["weights"].get(spec.name, 0) for spec in inputs] for each in constraints], float)
        ends = np.array([(each["lo"], each["hi"]) for each in constraints], float)
        outside = np.array([each["outside"] for each in constraints])
        return _Cells(space, lo, hi, extents(space, lo, hi), labels, proved, weights.reshape(lo.shape), ends, outside)

    def sample(self, owners: Ints, boxes: Floats) -> tuple[Floats, Bools]:
        """For each owner, a point of its box that lies in that cell, and whether it meets the cell's constraint."""
        start, end = boxes[owners].transpose(2, 0, 1)
        positions = start + np.random.default_rng(0).random(start.shape) * (end - start)
        first, last = self.extents[owners].transpose(2, 0, 1)
        sums = (self.weights[owners] * (positions - first) / np.where(last > first, last - first, 1)).sum(axis=1)
        points = np.clip(self.space.points_at(positions), self.lo[owners], self.hi[owners])
        return points, (self.ends[owners, 0] <= sums) & (sums <= self.ends[owners, 1])


@record
class _Meeting:
    """How each cell meets one region."""

    touches: Bools
    inside: Floats  # the volume in common
    unshared: Floats  # that volume, less what earlier regions already count
    left_out: Floats  # the part of that which the cell's constraint leaves out
    enters: Bools  # reaches past the region's rounded edges


def _region_metrics(cells: _Cells, regions: Sequence[PlacedRegion]) -> dict[str, Any]:
    meetings = [_meet(cells, region, regions[:index]) for index, region in enumerate(regions)]
    volumes, suspicious = _volume(cells.extents), cells.labels == "SUSPICIOUS"
    declared = np.sum([meeting.unshared for meeting in meetings], axis=0)
    left_out, is_constrained = np.sum([meeting.left_out for meeting in meetings], axis=0), cells.outside != ""
    both = (declared - left_out)[suspicious].sum()
    owners = np.repeat(np.flatnonzero(is_constrained), CELL_SAMPLES)
    points, is_flagged = cells.sample(owners, cells.extents)
    is_false = is_flagged & ~np.any([region.holds(points) for region in regions], axis=0)
    flagged = (
        both + (volumes - declared)[suspicious & ~is_constrained].sum() + volumes[owners][is_false].sum() / CELL_SAMPLES
    )
    candidates = suspicious & (volumes > 0)
    metrics: dict[str, Any] = {
        "detected": any(meeting.touches[suspicious].any() for meeting in meetings),
        "localised": all((meeting.inside / LOCALISED_SHARE >= volumes)[candidates].any() for meeting in meetings),
        "false_proof": any(
            meeting.enters[cells.proved].any()
            for meeting, region in zip(meetings, regions, strict=True)
            if region.codes[0] in PLAIN_CODES
        ),
    }
    if declared.sum() > 0:
        metrics["overlap"] = float(both / (flagged + declared.sum() - both))
        trusted = declared[cells.labels == "TRUSTED"].sum() + left_out[cells.outside == "TRUSTED"].sum()
        metrics["false_trust"] = float(trusted / declared.sum())
        metrics["false_positive"] = float(max(1 - both / flagged, 0)) if flagged else None
    return metrics


def _meet(cells: _Cells, region: PlacedRegion, earlier: Sequence[PlacedRegion]) -> _Meeting:
    lo, hi = np.maximum(cells.lo, region.box.lo), np.minimum(cells.hi, region.box.hi)
    touches = np.asarray((lo <= hi).all(axis=1))
    common = _intersect(cells.extents, region.extent)
    in_box = _volume(common) * touches
    overlapping = [other for other in earlier if _volume(_intersect(other.extent, region.extent)) > 0]
    if not region.where and not overlapping and not cells.weights[touches].any():
        # Of the part in common, the point closest to the region's centre lies deepest in it.
        deepest = np.clip(region.box.points_at(np.full((1, lo.shape[1]), 0.5)), lo, hi)
        return _Meeting(touches, in_box, in_box, 0 * in_box, touches & region.holds_firmly(deepest))

    counts = touches * (CELL_SAMPLES + (REGION_SAMPLES * in_box / (in_box.sum() or 1)).astype(int))
    owners = np.repeat(np.arange(len(counts)), counts)
    points, is_flagged = cells.sample(owners, common)
    points = np.clip(points, lo[owners], hi[owners])

    def share(chosen: Bools) -> Floats:
        return np.asarray(np.bincount(owners[chosen], minlength=len(counts)) / np.maximum(counts, 1))

    inside = region.meets_condition(points)
    unshared = inside & ~np.any([other.holds(points) for other in overlapping], axis=0)
    enters = inside & cells.proved[owners]
    enters[enters] = region.holds_firmly(points[enters])
    left_out = in_box * share(unshared & ~is_flagged)
    return _Meeting(share(inside) > 0, in_box * share(inside), in_box * share(unshared), left_out, share(enters) > 0)


def _intersect(boxes: Floats, box: Floats) -> Floats:
    return np.stack([np.maximum(boxes[..., 0], box[:, 0]), np.minimum(boxes[..., 1], box[:, 1])], axis=-1)


def _volume(boxes: Floats) -> Floats:
    return np.asarray(np.maximum(boxes[..., 1] - boxes[..., 0], 0).prod(axis=-1))


def _boundary_metrics(
    bands: Sequence[Mapping[str, Any]], boundaries: Sequence[TrueBoundary], inputs: Sequence[NamedRange]
) -> dict[str, Any]:
    widths = {spec.name: spec.hi - spec.lo for spec in inputs}
    hits, errors = [], []
    for edge in boundaries:
        offsets = [(band["lo"] - edge.at, band["hi"] - edge.at) for band in bands if band["axis"] == edge.axis]
        hits.append(any(max(abs(lo), abs(hi)) <= edge.tolerance for lo, hi in offsets))
        if offsets:
            errors.append(min(max(lo, -hi, 0) for lo, hi in offsets) / widths[edge.axis])
    return {"boundary_hits": tuple(hits), "boundary_errors": tuple(errors)}

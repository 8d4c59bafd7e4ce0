"""Checks an entry's declared truth against direct evaluation on a dense grid."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict

import numpy as np

from aporia.analysis.load import ModelError, load_text
from aporia.bench.corpus import Entry
from aporia.bench.direct import PLAIN_CODES, failures
from aporia.bench.regions import NamedRange, PlacedRegion
from aporia.bench.truth import TrueBoundary, Truth
from aporia.evidence.space import Space
from aporia.execute.executor import Bools, Floats
from aporia.findings.number_text import number
from aporia.ir.model import Model
from aporia.ir.targets import retarget

GRID_POINTS = 20_000
# Relations, accuracy and anomalies call on the exact reference, which is hundreds of times slower.
OBSERVED_GRID_POINTS = 500
# A failure may lie this share of an axis outside a declared box.
REACH = 0.02
# An anomaly comes and goes from one float to the next, and a jump shows at only one of the two floats that
# make up its region. There, this share of the points must fail; anywhere else, all must.
RAGGED_SHARE = 1 / 3
# How many failing points a declared boundary is crossed from, and in how many steps.
BOUNDARY_LINES = 40
BOUNDARY_STEPS = 9


def verify(entry: Entry) -> list[str]:
    """Each way in which the declaration is wrong; nothing if it holds."""
    try:
        model = retarget(load_text(entry.source, entry.name).model, entry.truth.target)
    except ModelError as error:
        return [] if entry.truth.static else [f"the model is refused: {error}"]
    if entry.truth.static:
        return ["it is declared static, but the model is accepted"]
    if model.outputs:
        return ["the model has `output`s, and the harness runs no outside code"]
    if entry.truth.control:
        return list(_check_control(model))
    inputs = [NamedRange.of(asdict(spec)) for spec in model.inputs]
    regions = []
    for position, region in enumerate(entry.truth.regions, 1):
        try:
            regions.append(PlacedRegion(region, inputs, model.precision))
        except ValueError as error:
            return [f"region {position}: {error}"]
    return list(_check_faulty(model, entry.truth, regions))


def _check_control(model: Model) -> Iterator[str]:
    for codes in (tuple(PLAIN_CODES), ("relation-broken", "inaccurate")):
        points = _grid(Space(model.inputs, model.precision), _grid_size(codes))
        if (failed := failures(model, points, codes)[0]).any():
            yield f"it is declared a control, but {_example(model, points, failed, 'fail')}"


def _check_faulty(model: Model, truth: Truth, regions: Sequence[PlacedRegion]) -> Iterator[str]:
    domain = Space(model.inputs, model.precision)
    failing = []
    for codes in dict.fromkeys(region.codes for region in regions):
        alike = [region for region in regions if region.codes == codes]
        size = _grid_size(codes)
        points = np.concatenate([_grid(domain, size), *(_grid(region.box, size // len(alike)) for region in alike)])
        failed, excluded = failures(model, points, codes)
        failing.append(points[failed])
        for region in alike:
            inside = ~excluded & (region.holds(points) if truth.degenerate else region.holds_firmly(points))
            needed = RAGGED_SHARE if truth.degenerate or truth.scattered or "anomaly" in codes else 1
            if not inside.any():
                yield f"region {regions.index(region) + 1} holds no point of the grid"
            elif failed[inside].mean() < needed:
                example = _example(model, points[inside], ~failed[inside], f"show no {' or '.join(codes)}")
                yield f"in region {regions.index(region) + 1}, {example}"
        covering = [region for region in regions if set(region.codes) & set(codes)]
        stray = failed & ~np.any([region.is_near(points, REACH) for region in covering], axis=0)
        if stray.any() and not truth.curved:
            yield f"outside every region, {_example(model, points, stray, 'fail')}"
    every_code = {code for region in regions for code in region.codes}
    for boundary in truth.boundaries:
        yield from _check_boundary(model, domain, boundary, np.concatenate(failing), every_code)


def _check_boundary(
    model: Model, domain: Space, boundary: TrueBoundary, failing: Floats, codes: Collection[str]
) -> Iterator[str]:
    """Some line along the axis must both fail and pass within the tolerance."""
    names = [spec.name for spec in model.inputs]
    if boundary.axis not in names:
        yield f"a boundary is on `{boundary.axis}`, which is not an input"
    elif len(failing):
        index = names.index(boundary.axis)
        axis = domain.axes[index]
        across = [axis.snap(boundary.at + boundary.tolerance * step) for step in np.linspace(-1, 1, BOUNDARY_STEPS)]
        across += [axis.step(axis.snap(boundary.at), direction) for direction in (-1, 1)]
        closest = failing[np.argsort(np.abs(failing[:, index] - boundary.at), kind="stable")[:BOUNDARY_LINES]]
        starts = np.concatenate([closest, np.random.default_rng(0).choice(failing, BOUNDARY_LINES)])
        lines = np.repeat(starts[:, None], len(across), axis=1)
        lines[:, :, index] = across
        failed = failures(model, lines.reshape(-1, len(names)), codes)[0].reshape(len(starts), -1)
        if not (failed.any(axis=1) & ~failed.all(axis=1)).any():
            yield f"nothing changes within {number(boundary.tolerance)} of {boundary.axis} = {number(boundary.at)}"


def _grid_size(codes: Collection[str]) -> int:
    return GRID_POINTS if set(codes) <= PLAIN_CODES.keys() else OBSERVED_GRID_POINTS


def _grid(space: Space, size: int) -> Floats:
    """Half on a lattice that takes in the faces and corners, and half at random, which a lattice's period misses."""
    rng, dimensions, half = np.random.default_rng(0), len(space.axes), max(size // 2, 16)
    if not dimensions:
        return np.empty((1, 0))
    side = max(2, int(half ** (1 / dimensions)))
    if side**dimensions <= half:
        lattice = np.indices((side,) * dimensions).reshape(dimensions, -1).T
    else:
        lattice = rng.integers(side, size=(half, dimensions))
    return space.points_at(np.concatenate([lattice / (side - 1), rng.random((half, dimensions))]))


def _example(model: Model, points: Floats, chosen: Bools, verb: str) -> str:
    values = zip(model.inputs, points[chosen][0], strict=True)
    point = " ".join(f"{spec.name}={number(value)}" for spec, value in values)
    return f"{chosen.sum()} of {len(points)} points {verb}, such as {point or 'the only one'}"

"""Probes beside the places where a divisor, or the gap at a comparison, passes through zero."""

from collections.abc import Iterator, Sequence

import numpy as np

from aporia.evidence.margins import MarginKind
from aporia.execute.executor import Floats, Ints
from aporia.scan.merit import LIMIT, is_short
from aporia.scan.places import base_of
from aporia.scan.ranges import Guess
from aporia.scan.runner import Runner

# A bracket is cut into so many parts, so many times, and then interpolated. That leaves an error near the last digit.
_PARTS, _CUTS, _MOST_ROOTS = 16, 3, 24
_BESIDE_ROOT = (-3, -2, -1, 0, 1, 2, 3)  # in floats


def beside_roots(runner: Runner, guesses: Sequence[Guess], lines: Sequence[Floats]) -> Iterator[Floats]:
    """The floats around each such place on the lines."""
    margins = enumerate(runner.instrumented.margins)
    columns = [column for column, margin in margins if margin.kind in (MarginKind.POLE, MarginKind.SEAM)]
    brackets = []
    runs = runner.run(np.vstack(lines))
    by_line = np.split(runs.gauges[:, columns], np.cumsum([len(line) for line in lines]))
    for axis, (guess, points, gauges) in enumerate(zip(guesses, lines, by_line, strict=False)):
        # A margin is infinite where a run did not reach it, which may be just at the root.
        for column in range(0 if guess.is_whole else len(columns)):
            rows = np.flatnonzero(np.isfinite(gauges[:, column]) & (gauges[:, column] != 0))
            signs, values = np.sign(gauges[rows, column]), points[rows, axis]
            for at in np.flatnonzero((signs[:-1] != signs[1:]) & (values[:-1] * values[1:] > 0)).tolist():
                oddness = float(guess.oddness(values[at : at + 2]).min())
                brackets.append((oddness, axis, columns[column], values[at], values[at + 1]))
            # An equality has no sign: `ratio == 1` only touches zero.
            for value in points[gauges[:, column] == 0, axis][:2].tolist():
                yield _beside(runner, guesses, axis, value)
    if brackets := [each for each in sorted(brackets) if each[0] <= LIMIT][:_MOST_ROOTS]:
        _, axes, gauged, lo, hi = map(np.array, zip(*brackets, strict=True))
        for axis, root in zip(axes.tolist(), _roots(runner, base_of(guesses), axes, gauged, lo, hi), strict=True):
            yield _beside(runner, guesses, axis, root)


def _beside(runner: Runner, guesses: Sequence[Guess], axis: int, root: float) -> Floats:
    typed = float(f"{root:.4g}")
    root = typed if is_short(root, 1e-9) else root
    points = np.tile(base_of(guesses), (len(_BESIDE_ROOT), 1))
    points[:, axis] = root + runner.format.spacing(root) * np.array(_BESIDE_ROOT)
    return points if root else points[:0]


def _roots(runner: Runner, base: Floats, axes: Ints, columns: Ints, lo: Floats, hi: Floats) -> list[float]:
    """One in each bracket, for the gauge of that column along that axis."""
    each, shares = np.arange(len(axes)), np.linspace(0, 1, _PARTS + 1)
    for _ in range(_CUTS + 1):
        values = lo[:, None] + (hi - lo)[:, None] * shares
        points = np.tile(base, (len(axes), len(shares), 1))
        points[each, :, axes] = values
        gauges = runner.run(points.reshape(-1, len(base))).gauges.reshape(len(axes), len(shares), -1)[each, :, columns]
        first = (np.sign(gauges) != np.sign(gauges[:, :1])).argmax(axis=1).clip(1)
        lo, hi, below, above = (
            values[each, first - 1],
            values[each, first],
            gauges[each, first - 1],
            gauges[each, first],
        )
    share = np.nan_to_num(below / (below - above), nan=1.0).clip(0, 1)
    return list(np.where(np.isfinite(above), lo + (hi - lo) * share, hi).tolist())

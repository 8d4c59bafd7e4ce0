"""A trace, thinned to the width of a plot without losing a spike."""

from dataclasses import dataclass

import numpy as np

from aporia.findings.finding import TraceValues
from aporia.findings.number_text import apart, number
from aporia.render.phrases import counted, with_unit

# The dots of a Braille character, by column and by row from the top.
_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))
_BLANK = 0x2800


@dataclass(frozen=True)
class Plot:
    title: str
    lowest: str
    highest: str
    # For each column, the heights from 0 to 1 that the line passes through. None where it is not finite.
    columns: list[tuple[float, float] | None]


def plot(trace: TraceValues, columns: int) -> Plot:
    values = np.array(trace.values, dtype=np.float64)
    finite = np.isfinite(values)
    about, count = "about " * (trace.stride > 1), len(values) * trace.stride
    title = f"{with_unit(trace.name, trace.unit)} over {about}{count:,} {'pass' if count == 1 else 'passes'}"
    if not finite.all():
        first = int(finite.argmin())
        spoilt = counted(int((~finite).sum()) * trace.stride, "value")
        title += f"; {number(values[first])} at {about}pass {first * trace.stride + 1:,}, {about}{spoilt} not finite"
    if not finite.any():
        return Plot(title, "", "", [None] * columns)
    lo, hi = values[finite].min(), values[finite].max()
    # Halved, so that a trace from -1e308 to 1e308 does not overflow.
    reach = hi / 2 - lo / 2
    heights = np.where(finite, (values / 2 - lo / 2) / reach if reach else 0.5, np.nan)
    # A column covers the line where it enters and leaves, and every pass in between.
    edges = np.linspace(0, len(values) - 1, columns + 1)
    crossings = np.interp(edges, np.arange(len(values)), heights)
    covered = []
    for column in range(columns):
        passes = heights[int(np.ceil(edges[column])) : int(edges[column + 1]) + 1]
        inside = np.concatenate([crossings[column : column + 2], passes])
        inside = inside[np.isfinite(inside)]
        covered.append((float(inside.min()), float(inside.max())) if len(inside) else None)
    lowest, highest = apart(float(lo), float(hi))
    return Plot(title, lowest, highest, covered)


def braille(trace: TraceValues, width: int, rows: int) -> list[str]:
    """The title, then `rows` lines of plot with the extremes beside them, if any value is finite."""
    labels = plot(trace, 1)
    if not any(labels.columns):
        return [labels.title]
    gutter = max(len(labels.lowest), len(labels.highest))
    width = max(width - gutter - 2, 1)
    grid = [[_BLANK] * width for _ in range(rows)]
    for column, heights in enumerate(plot(trace, 2 * width).columns):
        if heights:
            bottom, top = (round((1 - height) * (4 * rows - 1)) for height in heights)
            for dot in range(top, bottom + 1):
                grid[dot // 4][column // 2] |= _DOTS[column % 2][dot % 4]
    sides = [f"{labels.highest} ┤", *["│"] * (rows - 2), f"{labels.lowest} ┤"]
    lines = [side.rjust(gutter + 2) + "".join(map(chr, row)) for side, row in zip(sides, grid, strict=True)]
    return [labels.title, *(line.replace(chr(_BLANK), " ").rstrip() for line in lines)]

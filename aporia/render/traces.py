"""A trace, thinned to the width of a plot without losing a spike. The elements of an array make one picture."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from aporia.execute.executor import Floats
from aporia.findings.finding import TraceValues
from aporia.findings.number_text import apart, number
from aporia.ir.elements import read_whole
from aporia.records import record
from aporia.render.phrases import counted, with_unit

# The dots of a Braille character, by column and by row from the top.
_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))
_BLANK = 0x2800
# If half of the passes are this much smaller than the largest, a linear scale would show them as a flat line.
_FLAT = 1e-3


@record
class Plot:
    title: str
    passes: int
    lowest: str = ""
    highest: str = ""
    # For each column, the heights from 0 to 1 that the line passes through. None where it is not finite.
    columns: Sequence[tuple[float, float] | None] = ()
    zero: float | None = None  # its height, if the values have both signs

    def across(self, pass_number: int) -> float | None:
        """From 0 to 1. None for a pass that it does not have."""
        return (pass_number - 1) / max(self.passes - 1, 1) if 1 <= pass_number <= self.passes else None


def by_array(traces: Iterable[TraceValues]) -> list[list[TraceValues]]:
    groups: dict[tuple[str, int], list[TraceValues]] = {}
    for trace in traces:
        if trace.values:
            groups.setdefault((read_whole(trace.name), len(trace.values)), []).append(trace)
    return list(groups.values())


def plot(elements: Sequence[TraceValues], columns: int) -> Plot:
    """Of several elements, a column runs from the lowest to the highest."""
    values = np.array([trace.values for trace in elements], dtype=np.float64)
    finite, passes = np.isfinite(values), _passes_drawn(elements[0])
    title = _title(elements, values)
    if not finite.any():
        return Plot(title, passes)
    lo, hi = values[finite].min(), values[finite].max()
    scale, is_log = _scale(np.where(finite, values, np.nan))
    bottom, top, zero = scale(np.array([lo, hi, 0.0]))
    heights = np.where(finite, (scale(values) - bottom) / (top - bottom) if top > bottom else 0.5, np.nan)
    lines = np.fmin.reduce(heights), np.fmax.reduce(heights)
    # A column covers the line where it enters and leaves, and every pass in between.
    edges = np.linspace(0, values.shape[1] - 1, columns + 1)
    crossings = [np.interp(edges, np.arange(values.shape[1]), line) for line in lines]
    covered = []
    for column in range(columns):
        within = slice(int(np.ceil(edges[column])), int(edges[column + 1]) + 1)
        inside = np.concatenate([*(each[column : column + 2] for each in crossings), *(each[within] for each in lines)])
        inside = inside[np.isfinite(inside)]
        covered.append((float(inside.min()), float(inside.max())) if len(inside) else None)
    zero_height = float((zero - bottom) / (top - bottom)) if lo < 0 < hi and top > bottom else None
    lowest, highest = apart(float(lo), float(hi))
    return Plot(title + ("; log scale" if is_log else ""), passes, lowest, highest, covered, zero_height)


def braille(elements: Sequence[TraceValues], width: int, rows: int, failing_pass: int = 0) -> list[str]:
    """The title, then `rows` lines of plot with the extremes beside them, if any value is finite."""
    labels = plot(elements, 1)
    if not any(labels.columns):
        return [labels.title]
    gutter = max(len(labels.lowest), len(labels.highest))
    width = max(width - gutter - 2, 1)
    grid = [[_BLANK] * width for _ in range(rows)]
    for column, heights in enumerate(plot(elements, 2 * width).columns):
        if heights:
            bottom, top = (round((1 - height) * (4 * rows - 1)) for height in heights)
            for dot in range(top, bottom + 1):
                grid[dot // 4][column // 2] |= _DOTS[column % 2][dot % 4]
    sides = [f"{labels.highest} ┤", *["│"] * (rows - 2), f"{labels.lowest} ┤"]
    if labels.zero is not None and 0 < (row := round((1 - labels.zero) * (4 * rows - 1)) // 4) < rows - 1:
        sides[row] = "0 ┤"
    lines = [side.rjust(gutter + 2) + "".join(map(chr, row)) for side, row in zip(sides, grid, strict=True)]
    if (across := labels.across(failing_pass)) is not None:
        place, words = gutter + 2 + min(int(across * width), width - 1), f"fails at pass {failing_pass:,}"
        lines.append(f"{words} ↑".rjust(place + 1) if place > len(words) else " " * place + f"↑ {words}")
    return [labels.title, *(line.replace(chr(_BLANK), " ").rstrip() for line in lines)]


def _passes_drawn(trace: TraceValues) -> int:
    covered = len(trace.values) * trace.stride
    return min(covered, trace.passes or covered)


def _title(elements: Sequence[TraceValues], values: Floats) -> str:
    first, is_array = elements[0], len(elements) > 1
    about, count = ("about " if first.stride > 1 else ""), _passes_drawn(first)
    name = with_unit(read_whole(first.name) if is_array else first.name, first.unit)
    title = name + (f", from the lowest to the highest of {len(elements):,} elements," if is_array else "")
    if first.passes > count:
        title += f" over the first {count:,} of {first.passes:,} passes"
    else:
        title += f" over {'' if first.passes else about}{count:,} {'pass' if count == 1 else 'passes'}"
    if (spoilt := ~np.isfinite(values)).any():
        index = int(spoilt.any(axis=0).argmax())
        value, total = values[:, index][spoilt[:, index]][0], counted(int(spoilt.sum()) * first.stride, "value")
        title += f"; {number(value)} at {about}pass {index * first.stride + 1:,}, {about}{total} not finite"
    return title


def _scale(values: Floats) -> tuple[Callable[[Floats], Floats], bool]:
    """What is drawn evenly, and whether that is by decades. Those run outwards from zero, on either side."""
    sizes = np.fmax.reduce(np.abs(values))
    sizes = sizes[sizes > 0]
    if not len(sizes) or np.sort(sizes)[len(sizes) // 2] >= _FLAT * sizes.max():
        return lambda values: values / 2, False  # halved, so that a trace from -1e308 to 1e308 does not overflow
    least = sizes.min()
    return lambda values: np.sign(values) * (1 + np.log10(np.maximum(np.abs(values), least)) - np.log10(least)), True

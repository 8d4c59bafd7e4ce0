"""A view of the atlas in characters, with its axes. `aporia run` and the dashboard both draw this."""

import math
from itertools import groupby

import numpy as np
from rich.text import Text

from aporia.evidence.space import Axis
from aporia.findings.number_text import apart, number
from aporia.records import record
from aporia.render.diagnostics import printable
from aporia.render.phrases import DEPTH_NAMES, SHADE_NAMES, axis_title, quantity
from aporia.render.projection import DEPTHS, Projection, Shade, View

# Orange against blue, at different lightness, stays apart under every common kind of colour blindness.
GLYPHS = {Shade.SUSPICIOUS: "█", Shade.UNKNOWN: "?", Shade.TRUSTED: "·", Shade.PROVED: "=", Shade.EXCLUDED: "╱"}
STYLES = {
    Shade.SUSPICIOUS: "#f08c1a on #f08c1a",
    Shade.UNKNOWN: "#b4b8bf on #55595f",
    Shade.TRUSTED: "#0b3a5c on #7dbfe8",
    Shade.PROVED: "#4a94cf on #0b5a9c",
    Shade.EXCLUDED: "#777777",
}
# A worst case over other inputs is often suspicious everywhere, so it also shows how much of them is: by `DEPTHS`.
_DEPTH_LOOKS = (("░", "#f08c1a on #fbd9ac"), ("▒", "#f08c1a on #f8c584"), ("█", STYLES[Shade.SUSPICIOUS]))
_MARKER = "bold #000000 on #f08c1a"
_CHOSEN_MARKER = "bold #000000 on #ffffff"

# The lines round the pixels: a ruler, its labels and the title of x; a map also has the title of y on top.
STRIP_FRAME_LINES = 3
MAP_FRAME_LINES = 4
# Room for a short label and a gap; and a blank row or two between labels.
_COLUMNS_PER_TICK = 11
_ROWS_PER_TICK = 3
# The labels of y take at least this, so that the map does not jump about as they change.
_GUTTER = 6


@record
class Drawing:
    lines: list[Text]
    left: int  # where the pixels start among the lines
    top: int
    columns: int
    rows: int


def draw(projection: Projection, view: View, width: int, rows: int, chosen: int | None = None) -> Drawing:
    """`rows` of pixels in their frame. Findings are numbered at their witnesses, and `chosen` stands out."""
    labels = {} if view.y is None else _row_labels(projection.axis(view, view.y), rows)
    gutter = max([_GUTTER, *map(len, labels.values())]) + 2 if view.y else 0
    columns = max(width - gutter, 1)
    picture = projection.picture(view, columns, rows)
    markers = _markers(projection, view, picture.tolist(), chosen)
    if projection.flattened(view):
        levels = np.digitize(projection.depth(view, columns, rows), DEPTHS)
        picture = np.where(picture == Shade.SUSPICIOUS, len(Shade) + levels, picture)
    lines = [] if view.y is None else [_title(projection, view, view.y, "↑ ")]
    top = len(lines)
    for row, shades in enumerate(picture.tolist()):
        edge = f"{labels[row]} ┤" if row in labels else ("│" if gutter else "")
        lines.append(Text.assemble((edge.rjust(gutter), "dim"), *_runs(shades, markers.get(row, {}))))
    ruler, figures = _ruler(projection.axis(view, view.x), columns)
    lines.append(Text(("└" if gutter else "").rjust(gutter) + ruler, "dim"))
    lines.append(Text((" " * gutter + figures).rstrip(), "dim"))
    lines.append(Text(" " * gutter) + _title(projection, view, view.x, "→ "))
    return Drawing(lines, gutter, top, columns, rows)


def caption(projection: Projection, view: View, width: int) -> list[Text]:
    """The key to the report's shades, and what the picture does about the inputs that it does not show."""
    keys = [Text.assemble((GLYPHS[each], STYLES[each]), " ", SHADE_NAMES[each]) for each in projection.shades_present]
    sliced = [spec for name, spec in projection.inputs.items() if name in view.slices and name not in view.shown]
    cuts = [f"{spec.name} = {quantity(view.slices[spec.name], spec.unit, 6)}" for spec in sliced]
    hidden = [Text(printable(f"slice at {', '.join(cuts)}"))] if cuts else []
    if flattened := projection.flattened(view):
        hidden.append(Text(printable(f"worst case over {', '.join(flattened)}")))
        if Shade.SUSPICIOUS in projection.shades_present:
            depths = [Text.assemble(look, f" {name}") for look, name in zip(_DEPTH_LOOKS, DEPTH_NAMES, strict=True)]
            hidden.append(Text.assemble("(suspicious for ", Text(" ").join(reversed(depths)), ")"))
    return [*_packed(keys, width), *_packed(hidden, width)]


def _packed(pieces: list[Text], width: int) -> list[Text]:
    lines: list[Text] = []
    for piece in pieces:
        fits = bool(lines) and lines[-1].cell_len + 2 + piece.cell_len <= width
        lines.append(Text("  ").join([lines.pop(), piece]) if fits else piece)
    return lines


def ticks(axis: Axis, most: int) -> list[tuple[float, str]]:
    """Round values on the axis, as positions from 0 to 1 and labels."""
    values = _round_values(axis, max(most, 2))
    values = sorted({value for value in values if axis.lo <= value <= axis.hi})
    if len(values) < 2:
        values = sorted({axis.lo, axis.hi})
        labels = apart(*values)
    else:
        labels = [number(value) for value in values]
    return list(zip(axis.positions(np.array(values)).tolist(), labels, strict=True))


def _round_values(axis: Axis, most: int) -> list[float]:
    if axis.values:
        return list(axis.values[:: math.ceil(len(axis.values) / most)])
    if axis.log and axis.hi / axis.lo >= 10:
        first, last = math.floor(math.log10(axis.lo)), math.floor(math.log10(axis.hi))
        figures = (1, 2, 5) if 3 * (last - first) <= most else (1,)
        stride = math.ceil((last - first) / most)
        return [
            float(f"{figure}e{power}") for power in range(first, last + 1) if not power % stride for figure in figures
        ]
    least = max(axis.hi / most - axis.lo / most, axis.discrete)
    # A window a few floats wide has no round values in it.
    if least <= 4 * math.ulp(max(abs(axis.lo), abs(axis.hi))):
        return []
    power = math.floor(math.log10(least))
    figure = next(figure for figure in (1, 2, 5, 10) if float(f"{figure}e{power}") >= least * (1 - 1e-9))
    step = float(f"{figure}e{power}")
    return [float(f"{k * figure}e{power}") for k in range(math.floor(axis.lo / step), math.ceil(axis.hi / step) + 1)]


def _row_labels(axis: Axis, rows: int) -> dict[int, str]:
    most = rows if axis.values else max(rows // _ROWS_PER_TICK, 3)
    return {rows - 1 - min(int(place * rows), rows - 1): label for place, label in ticks(axis, most)}


def _ruler(axis: Axis, columns: int) -> tuple[str, str]:
    ruler, figures = ["─"] * columns, ""
    for place, label in ticks(axis, columns // _COLUMNS_PER_TICK):
        column = min(int(place * columns), columns - 1)
        start = max(min(column - len(label) // 2, columns - len(label)), 0)
        if not figures or start > len(figures):
            ruler[column] = "┬"
            figures = figures.ljust(start) + label
    return "".join(ruler), figures


def _title(projection: Projection, view: View, name: str, arrow: str) -> Text:
    spec, window = projection.inputs[name], projection.window(view, name)
    lo, hi = apart(*window, digits=4)
    zoomed = "" if window == (spec.lo, spec.hi) else ", zoomed"
    return Text.assemble((arrow, "dim"), (printable(axis_title(spec)), "bold"), (f"  {lo} to {hi}{zoomed}", "dim"))


def _markers(
    projection: Projection, view: View, picture: list[list[int]], chosen: int | None
) -> dict[int, dict[int, tuple[str, str]]]:
    """By row and column. Only single digits fit a pixel; a later finding is marked when it is the chosen one."""
    findings, markers = projection.report.findings, dict[int, dict[int, tuple[str, str]]]()
    for index in [*reversed(range(min(len(findings), 9))), *([] if chosen is None else [chosen])]:
        pixel = projection.pixel_of(view, len(picture[0]), len(picture), findings[index].witness)
        if pixel is None:
            continue
        column, row = pixel
        # A witness on the very edge of its region may round to the pixel beside it.
        near = [(column + dx, row + dy) for dy in (0, -1, 1) for dx in (0, -1, 1)]
        for column, row in near:
            if 0 <= row < len(picture) and 0 <= column < len(picture[0]) and picture[row][column] == Shade.SUSPICIOUS:
                glyph = str(index + 1) if index < 9 else "+"
                markers.setdefault(row, {})[column] = glyph, _CHOSEN_MARKER if index == chosen else _MARKER
                break
    return markers


def _runs(shades: list[int], markers: dict[int, tuple[str, str]]) -> list[tuple[str, str]]:
    looks = [*((GLYPHS[shade], STYLES[shade]) for shade in Shade), *_DEPTH_LOOKS]
    pixels = [markers.get(column) or looks[shade] for column, shade in enumerate(shades)]
    return [(glyph * len(list(run)), style) for (glyph, style), run in groupby(pixels)]

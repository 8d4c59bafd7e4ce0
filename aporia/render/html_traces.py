"""A trace on the page: its line, its extremes, zero, the passes, and the pass at which the finding begins."""

from collections.abc import Sequence

from aporia.findings.finding import TraceValues
from aporia.render.html_tags import Html, tag
from aporia.render.traces import Plot, plot

# Narrower than the plot's pixels would gain nothing.
_COLUMNS = 400
# In pixels, from the top. Places across are in percent, so that the picture fills any width and its text stays whole.
_TOP, _BOTTOM, _HEIGHT = 20, 120, 138


def trace_picture(elements: Sequence[TraceValues], failing_pass: int) -> list[Html]:
    drawn = plot(elements, _COLUMNS)
    if not any(drawn.columns):
        return [tag("h3", drawn.title)]
    strokes = [
        f"M{column + 0.5} {1 - heights[0]:.3f}V{1 - heights[1]:.3f}"
        for column, heights in enumerate(drawn.columns)
        if heights
    ]
    area = {"y": _TOP, "width": "100%", "height": _BOTTOM - _TOP}
    line = tag("path", d="".join(strokes), stroke_linecap="round")
    parts = [
        tag("rect.frame", **area),
        tag("svg", line, viewBox=f"0 0 {_COLUMNS} 1", preserveAspectRatio="none", overflow="visible", **area),
        tag("text", "pass 1", x=0, y=_BOTTOM + 14),
        tag("text", f"{drawn.passes:,}", x="100%", y=_BOTTOM + 14, text_anchor="end"),
        *_failing_mark(drawn, failing_pass),
    ]
    levels = {_TOP: drawn.highest, _BOTTOM: drawn.lowest}
    if drawn.zero is not None:
        height = round(_BOTTOM - drawn.zero * (_BOTTOM - _TOP))
        parts.append(tag("line.zero", x1=0, x2="100%", y1=height, y2=height))
        levels |= {height: "0"} if _TOP + 12 < height < _BOTTOM - 12 else {}
    labels = [tag("text", text, x="100%", y=height + 4, text_anchor="end") for height, text in levels.items()]
    gutter = tag("svg", *labels, width=7.5 * max(map(len, levels.values())), height=_HEIGHT)
    picture = tag("svg", *parts, height=_HEIGHT, role="img", aria_label=drawn.title)
    return [tag("h3", drawn.title), tag("div.trace", gutter, picture)]


def _failing_mark(drawn: Plot, failing_pass: int) -> list[Html]:
    if (across := drawn.across(failing_pass)) is None:
        return []
    x, side = f"{across:.2%}", "start" if across < 0.5 else "end"
    return [
        tag("line.failing", x1=x, x2=x, y1=_TOP - 3, y2=_BOTTOM),
        tag("text.failing", f"fails at pass {failing_pass:,}", x=x, y=_TOP - 6, text_anchor=side),
    ]

"""Lines of `Text` as Textual draws them. Going straight to strips takes a fraction of the time of a `Static`."""

from collections.abc import Iterable

from rich.segment import Segment
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget


def strips(widget: Widget, lines: Iterable[Text]) -> list[Strip]:
    style, console, width = widget.rich_style, widget.app.console, widget.size.width
    # `Text.render` leaves out the style of the text as a whole, which `assemble` turns into a span.
    rows = (Segment.apply_style(Text.assemble(line).render(console), style) for line in lines)
    return [Strip(Segment.adjust_line_length(list(row), width, style), width) for row in rows]

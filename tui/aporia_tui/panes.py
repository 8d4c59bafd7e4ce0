"""The dashboard's lists and text panes."""

from collections.abc import Callable

from rich.cells import cell_len, set_cell_size
from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import OptionList, Static

from aporia.findings.finding import Finding
from aporia.render.diagnostics import printable
from aporia_tui import contents
from aporia_tui.entries import Entry
from aporia_tui.strips import strips

# A gap, "inconclusive", the padding, the border and a scroll bar.
_STATUS_ROOM = 19


class ModelList(OptionList):
    def __init__(self, entries: list[Entry], id: str) -> None:
        super().__init__(id=id)
        self._entries = entries
        self._longest = 0

    def show_all(self) -> None:
        highlighted, self._longest = self.highlighted, max(cell_len(printable(each.name)) for each in self._entries)
        self.styles.max_width = self._longest + _STATUS_ROOM
        self.set_options([self._line(entry) for entry in self._entries])
        self.highlighted = highlighted or 0

    def show(self, entry: Entry) -> None:
        self.replace_option_prompt_at_index(self._entries.index(entry), self._line(entry))

    def on_resize(self) -> None:
        for entry in self._entries[: self.option_count]:
            self.show(entry)

    def _line(self, entry: Entry) -> Text:
        status, name = contents.status(entry), printable(entry.name)
        room = max(min(self.scrollable_content_region.width - len(status) - 1, self._longest + 1), 8)
        if len(name) > room:
            name = f"{name[: room // 3]}…{name[room // 3 + 1 - room :]}"
        return Text.assemble(set_cell_size(name, room), " ", status)


class FindingList(OptionList):
    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._findings: tuple[Finding, ...] = ()

    def show(self, findings: tuple[Finding, ...], chosen: int | None) -> None:
        with self.prevent(OptionList.OptionHighlighted):
            if findings is not self._findings:
                self._findings = findings
                self.set_class(bool(findings), "found")
                self.set_options([contents.finding_line(*numbered) for numbered in enumerate(findings)])
            self.highlighted = chosen


class BudgetPane(Static, can_focus=True):
    """It takes the focus so that it can be a page of a small terminal."""


class TextPane(ScrollView, can_focus=True):
    """Text that is made for the pane's width, and only while the pane can be seen."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._make: Callable[[int], Text] = lambda width: Text()
        self._line = 0
        self._rows: list[Text] = []
        self._strips: dict[int, Strip] = {}

    def show(self, make: Callable[[int], Text], line: int = 0, scroll: bool = False) -> None:
        """`scroll`, or a new size, brings into view the row that has `line` in its margin, or else the top."""
        self._make, self._line, scroll = make, line, scroll or line != self._line
        self._fill(scroll)

    def on_resize(self) -> None:
        self._fill(scroll=True)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips = {}

    def render_line(self, y: int) -> Strip:
        row = min(y + self.scroll_offset.y, len(self._rows))
        if row not in self._strips:
            self._strips.update(enumerate(strips(self, [*self._rows, Text()][row : row + self.size.height + 1]), row))
        return self._strips[row]

    def _fill(self, scroll: bool) -> None:
        width = self.scrollable_content_region.width - 1  # a gap before the scroll bar
        if width <= 0:
            return
        lines, console = self._make(width).split(), self.app.console
        rows = [row for line in lines for row in (line.wrap(console, width) if line.cell_len > width else [line])]
        if rows != self._rows or width != self.virtual_size.width:
            self._rows, self._strips, self.virtual_size = rows, {}, Size(width, len(rows))
            self.refresh()
        if scroll:
            margins = [row.plain.lstrip().partition(" ")[0] for row in self._rows]
            row = margins.index(str(self._line)) if self._line and str(self._line) in margins else 0
            self.call_after_refresh(self.scroll_to, y=max(row - self.size.height // 2, 0), animate=False)

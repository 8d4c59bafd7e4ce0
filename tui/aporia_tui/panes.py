"""The dashboard's lists and text panes."""

from collections.abc import Callable

from rich.cells import cell_len, set_cell_size
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import OptionList, Static

from aporia.findings.finding import Finding
from aporia.render.diagnostics import printable
from aporia_tui import contents
from aporia_tui.entries import Entry


class ModelList(OptionList):
    def __init__(self, entries: list[Entry], id: str) -> None:
        super().__init__(id=id)
        self._entries = entries
        self._longest = 0

    def show_all(self) -> None:
        highlighted, self._longest = self.highlighted, max(cell_len(printable(each.name)) for each in self._entries)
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
                self.set_options([contents.finding_line(*numbered) for numbered in enumerate(findings)])
            self.highlighted = chosen


class TextPane(VerticalScroll):
    """Text that is made for the pane's width, and only while the pane can be seen."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._make: Callable[[int], Text] = lambda width: Text()
        self._wanted_line: int | None = None

    def compose(self) -> ComposeResult:
        yield Static()

    def show(self, make: Callable[[int], Text], scroll: bool = False, line: int = 0) -> None:
        """With `scroll`, it shows the row that is numbered `line` in its margin, or else the top."""
        self._make, self._wanted_line = make, line if scroll else self._wanted_line
        self.on_resize()

    def on_resize(self) -> None:
        if width := self.scrollable_content_region.width:
            text = self._make(width)
            self.query_one(Static).update(text)
            if self._wanted_line is not None:
                margins = [row.lstrip().partition(" ")[0] for row in text.plain.split("\n")]
                row = (
                    margins.index(str(self._wanted_line))
                    if self._wanted_line and str(self._wanted_line) in margins
                    else 0
                )
                self.call_after_refresh(self.scroll_to, y=max(row - self.size.height // 2, 0), animate=False)
                self._wanted_line = None

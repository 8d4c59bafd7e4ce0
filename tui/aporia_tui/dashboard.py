"""The main screen. A wide terminal shows every pane; a small one shows them as pages, turned with tab."""

import os
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, Vertical
from textual.screen import Screen
from textual.widgets import OptionList, Static

from aporia.analysis.load import ModelError
from aporia.analysis.report import Report
from aporia.analysis.settings import STRATEGIES
from aporia.archive.errors import ArchiveDamaged
from aporia.bench.stored import BenchError
from aporia.errors import SettingsError
from aporia.render import phrases
from aporia_tui import contents, listing, outside
from aporia_tui.atlas import AtlasPane
from aporia_tui.bench import newest_results, read_bench
from aporia_tui.commands import COMMANDS, footer
from aporia_tui.dialogs import BadEntry, Help, Question
from aporia_tui.entries import Entry, find_entries
from aporia_tui.panes import BudgetPane, FindingList, ModelList, TextPane
from aporia_tui.workspace import Workspace

# From this size on there is room for a map and a finding side by side.
_WIDE_COLUMNS, _WIDE_ROWS = 130, 32
_PANE_TITLES = {
    "models": "Models",
    "problems": "Errors",
    "atlas": "Atlas",
    "findings": "Findings",
    "details": "Details",
    "source": "Source",
    "budget": "Budget by family",
}


class Dashboard(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        *(command.binding for commands in COMMANDS.values() for command in commands),
        *(Binding(str(digit), f"jump_to({digit - 1})", show=False) for digit in range(1, 10)),
    ]
    AUTO_FOCUS = ""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.entry = workspace.entries[0]
        self._chosen: int | None = None
        self._visited = False  # whether the atlas has been taken to the chosen finding
        self._page = "models" if len(workspace.entries) > 1 else "atlas"
        self._is_paged = False
        self._shown: tuple[object, ...] = ()  # what the text panes were last made from
        self._place: tuple[Entry, int | None] | None = None  # the model and the finding that they were scrolled for

    @property
    def report(self) -> Report | None:
        return None if self.entry.error else self.entry.report

    def compose(self) -> ComposeResult:
        with Horizontal(id="top"):
            yield Static(id="title")
            yield Static(id="settings")
        yield Static(id="pages")
        yield Static(id="summary")
        with Horizontal(id="body"):
            yield ModelList(self.workspace.entries, id="models")
            yield TextPane(id="problems")
            with Container(id="results"):
                with Vertical(id="left"):
                    yield AtlasPane(id="atlas")
                    yield TextPane(id="source")
                with Vertical(id="right"):
                    yield FindingList(id="findings")
                    yield TextPane(id="details")
                    yield BudgetPane(id="budget")
        # Textual's own footer builds its widgets again at each change of focus, which a user can feel.
        yield Static(footer(), id="keys")

    def on_mount(self) -> None:
        for pane, title in _PANE_TITLES.items():
            self.query_one(f"#{pane}").border_title = title
        self.query_one(ModelList).show_all()
        self.workspace.on_change = self._on_change
        self.entry.wanted = len(self.workspace.entries) == 1
        self._show()
        self.run_worker(self.workspace.watch(), name="watch files")

    def on_resize(self, event: events.Resize) -> None:
        self._is_paged = event.size.width < _WIDE_COLUMNS or event.size.height < _WIDE_ROWS
        self._turn_to(self._page)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget is self.focused and event.widget.id in self._pages() and event.widget.id != self._page:
            self._turn_to(event.widget.id)

    @on(OptionList.OptionHighlighted, "#models")
    def _choose_model(self, event: OptionList.OptionHighlighted) -> None:
        if (entry := self.workspace.entries[event.option_index]) is not self.entry:
            self.entry, self._chosen, self._visited = entry, None, False
            self._show()

    @on(OptionList.OptionSelected, "#models")
    def _open_model(self) -> None:
        entry = self.entry
        if not entry.job and (entry.report is None or entry.objection):
            self.workspace.run(entry)
        self._turn_to("atlas")

    @on(OptionList.OptionHighlighted, "#findings")
    def _choose_finding(self, event: OptionList.OptionHighlighted) -> None:
        self._chosen, self._visited = event.option_index, False
        self._show()

    @on(OptionList.OptionSelected, "#findings")
    def _open_finding(self, event: OptionList.OptionSelected) -> None:
        self.action_jump_to(event.option_index)

    @on(AtlasPane.Picked)
    def _pick_finding(self, event: AtlasPane.Picked) -> None:
        self._chosen, self._visited = event.finding, True
        self._show()

    def action_run(self, extend: bool = False) -> None:
        entry = self.entry

        def start(answer: str) -> None:
            try:
                self.workspace.run(entry, outside.read_answer(answer), extend)
            except SettingsError as error:
                raise BadEntry(error) from None
            entry.outside = answer

        if entry.archived:
            self.notify("This is a stored run. Open its model to run it again.")
        elif entry.needs_outside_code:
            self.app.push_screen(Question(outside.QUESTION, entry.outside, start))
        else:
            self.workspace.run(entry, extend=extend)

    def action_run_all(self) -> None:
        for entry in self.workspace.entries:
            if not (entry.archived or entry.job):
                self.workspace.run(entry)

    def action_cancel(self) -> None:
        for entry in self.workspace.entries:
            if entry.job:
                self.workspace.cancel(entry)

    def action_ask_number(self, setting: str) -> None:
        def choose(answer: str) -> None:
            try:
                self.workspace.choose(**{setting: int(answer)})
            except SettingsError as error:
                raise BadEntry(error) from None
            except ValueError:
                raise BadEntry(f"the {setting} must be a whole number, in digits alone") from None
            self._settings_changed()

        now = getattr(self.workspace.settings(self.entry), setting)
        self.app.push_screen(
            Question(f"The {setting} for campaigns from now on", "" if now is None else str(now), choose)
        )

    def action_next_strategy(self) -> None:
        now = STRATEGIES.index(self.workspace.settings(self.entry).strategy)
        self.workspace.choose(strategy=STRATEGIES[(now + 1) % len(STRATEGIES)])
        self._settings_changed()

    def action_ask_path(self) -> None:
        self.app.push_screen(Question("Open a model, a folder of models, or an archive", "", self._open))

    def action_bench(self) -> None:
        def show(answer: str) -> None:
            try:
                self.app.call_later(self.app.push_screen, read_bench(_typed_path(answer)))
            except BenchError as error:
                raise BadEntry(error) from None

        self.app.push_screen(Question("The results file that `aporia bench run` wrote", newest_results(), show))

    def action_help(self) -> None:
        self.app.push_screen(Help())

    async def action_atlas(self, action: str) -> None:
        await self.query_one(AtlasPane).run_action(action)
        if self._is_paged:
            self._turn_to("atlas")

    def action_jump_by(self, step: int) -> None:
        if self.report and self._chosen is not None:
            step *= self._visited or step < 0
            self.action_jump_to((self._chosen + step) % len(self.report.findings))

    def action_jump_to(self, index: int) -> None:
        if self.report and index < len(self.report.findings):
            self._chosen, self._visited = index, True
            self._show()
            self.query_one(AtlasPane).jump_to(index)
            if self._page == "models":
                self._turn_to("atlas")

    def action_turn_page(self, step: int) -> None:
        pages = self._pages()
        self._turn_to(pages[(pages.index(self._page) + step) % len(pages)])

    def _pages(self) -> list[str]:
        models = ["models"] if len(self.workspace.entries) > 1 else []
        if self.entry.error:
            return [*models, "problems"]
        findings = ["findings"] if self.report and self.report.findings and not self._is_paged else []
        budget = ["budget"] if self.report and self._is_paged else []
        return [*models, "atlas", *findings, "details", "source", *budget]

    def _turn_to(self, page: str) -> None:
        pages = self._pages()
        self._page = page if page in pages else "problems" if self.entry.error else "atlas"
        states = {
            "paged": self._is_paged,
            f"on-{self._page}": self._is_paged,
            "many": len(self.workspace.entries) > 1,
            "broken": self.entry.error,
            "unmapped": self._is_paged and not self.query_one(AtlasPane).is_map,
        }
        # Each change of class restyles every pane, so they change together, and only if they must.
        if (classes := {name for name, holds in states.items() if holds}) != self.classes:
            self.set_classes(classes)
        tabs = [Text(f" {_PANE_TITLES[name]} ", "bold reverse" if name == self._page else "dim") for name in pages]
        self._update("#pages", Text(" ").join(tabs))
        self.set_focus(self.query_one(f"#{self._page}"), scroll_visible=False)

    def _open(self, answer: str) -> None:
        entries = self.workspace.entries
        try:
            found = find_entries(_typed_path(answer))
        except (ModelError, ArchiveDamaged) as error:
            raise BadEntry(error) from None
        known = [entry.identity for entry in entries]
        entries += [entry for entry in found if entry.identity not in known]
        models = self.query_one(ModelList)
        models.show_all()
        models.highlighted = [entry.identity for entry in entries].index(found[0].identity)

    def _settings_changed(self) -> None:
        self.workspace.run(self.entry)
        self._show()

    def _on_change(self, entry: Entry) -> None:
        if self.is_attached and self.app.is_running:
            self.query_one(ModelList).show(entry)
            if entry is self.entry:
                self._show()

    def _show(self) -> None:
        entry, report = self.entry, self.report
        findings = report.findings if report else ()
        entry.wanted |= entry.archived
        self._chosen = chosen = min(self._chosen or 0, len(findings) - 1) if findings else None
        self._update("#title", contents.title(entry))
        self._update("#settings", contents.next_run(entry, self.workspace.settings(entry)))
        self._update("#summary", contents.summary(entry))
        self.query_one(AtlasPane).show(report, chosen, contents.placeholder(entry))
        # A campaign reports its progress ten times a second, and mostly changes none of the rest.
        shown = (entry, entry.sources, entry.error, report, chosen, len(self.workspace.entries))
        if len(shown) == len(self._shown) and all(new is old for new, old in zip(shown, self._shown, strict=True)):
            return
        moved = self._place != (entry, chosen)
        self._shown, self._place = shown, (entry, chosen)
        self.query_one(FindingList).show(findings, chosen)
        self._update("#budget", contents.budget(report) if report else Text())
        self._show_texts(report, chosen, moved)
        self._turn_to(self._page)

    def _show_texts(self, report: Report | None, chosen: int | None, moved: bool) -> None:
        error, sources = self.entry.error, self.entry.sources
        problems = contents.problems(error) if error else Text()
        self.query_one("#problems", TextPane).show(lambda width: problems)
        details, line = self.query_one("#details", TextPane), 0
        if report and chosen is not None:
            details.show(partial(contents.details, report, chosen), scroll=moved)
            line = phrases.blamed(report.findings[chosen]).line
        else:
            details.show(lambda width: contents.rules(report) if report else Text("Nothing to show yet.", "dim"))
        text = report.source if report else sources.text if sources else ""
        source = self.query_one("#source", TextPane)
        source.show(partial(listing.source, text, report, chosen), scroll=moved, line=line)

    def _update(self, selector: str, text: Text) -> None:
        pane = self.query_one(selector, Static)
        if not isinstance(pane.content, Text) or pane.content != text:
            # The title's size never changes, and a campaign rewrites it ten times a second.
            pane.update(text, layout=selector != "#title")
            pane.set_class(not text, "empty")


def _typed_path(answer: str) -> Path:
    return Path(os.path.expanduser(answer))  # noqa: PTH111 (`Path.expanduser` raises for an unknown user)

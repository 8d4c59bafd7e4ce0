"""The key help, and a question that takes one line."""

from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from aporia.render.diagnostics import printable
from aporia.render.text import CALM
from aporia_tui.commands import COMMANDS, GESTURES


class BadEntry(Exception):
    """An answer cannot be used. The message is for the user."""


class Question(ModalScreen[None]):
    """Stays open, with the reason, for as long as `act` refuses the answer."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(self, question: str, answer: str, act: Callable[[str], None]) -> None:
        super().__init__()
        self._question, self._answer, self._act = question, answer, act

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(Text(self._question))
            yield Input(printable(self._answer))
            yield Static(Text("enter confirms, escape leaves it", "dim"), id="reply")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self._act(event.value.strip())
        except BadEntry as refusal:
            self.query_one("#reply", Static).add_class("refused").update(Text(printable(str(refusal))))
        else:
            self.dismiss()


class Help(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,f1,q", "dismiss")]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as dialog, Horizontal():
            dialog.border_title, dialog.border_subtitle = "Keys", "escape closes"
            yield Static(Text("\n\n").join([_keys("Campaign"), _keys("Dashboard")]))
            yield Static(_keys("Atlas"))


def _keys(group: str) -> Text:
    rows = [(command.shown, command.title) for command in COMMANDS[group]] + GESTURES.get(group, [])
    width = max(len(keys) for keys, _ in rows) + 2
    lines = [Text.assemble((keys.ljust(width), f"bold {CALM}"), title) for keys, title in rows]
    return Text("\n").join([Text(group, "bold"), *lines])

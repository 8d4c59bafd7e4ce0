"""Every command once: the key bindings, the key help and the palette are all made from this table."""

from typing import NamedTuple

from rich.text import Text
from textual.binding import Binding

from aporia.render.text import CALM


class Command(NamedTuple):
    keys: str  # as Textual names them
    shown: str  # as the help shows them
    action: str
    title: str
    footer: str = ""

    @property
    def binding(self) -> Binding:
        return Binding(self.keys, self.action, self.title)


COMMANDS = {
    "Campaign": [
        Command("r", "r", "run", "Run a campaign", "run"),
        Command("R", "R", "run_all", "Run every model"),
        Command("c", "c", "cancel", "Cancel all campaigns", "cancel"),
        Command("e", "e", "run(True)", "Extend to twice the budget", "extend"),
        Command("s", "s", "ask_number('seed')", "Change the seed"),
        Command("B", "B", "ask_number('budget')", "Change the budget"),
        Command("t", "t", "next_strategy", "Change the strategy"),
    ],
    "Atlas": [
        Command("n", "n", "jump_by(1)", "Jump to the next finding", "finding"),
        Command("p", "p", "jump_by(-1)", "Jump to the previous finding"),
        Command("plus,equals_sign", "+", "atlas('zoom(0.5)')", "Zoom in", "zoom"),
        Command("minus", "-", "atlas('zoom(2)')", "Zoom out"),
        Command("0", "0", "atlas('whole')", "Show the whole range"),
        Command("x", "x", "atlas('turn(True)')", "Change the input across"),
        Command("y", "y", "atlas('turn(False)')", "Change the input up"),
        Command("w", "w", "atlas('toggle_slices')", "Slice, or worst case"),
        Command("left_square_bracket", "[", "atlas('slide(-1)')", "Move the slice down"),
        Command("right_square_bracket", "]", "atlas('slide(1)')", "Move the slice up"),
        Command("z", "z", "atlas('next_slice')", "Choose the slice to move"),
    ],
    "Dashboard": [
        Command("tab", "tab", "turn_page(1)", "Next pane", "pane"),
        Command("shift+tab", "shift+tab", "turn_page(-1)", "Previous pane"),
        Command("o", "o", "ask_path", "Open a model or archive"),
        Command("b", "b", "bench", "Show bench results"),
        Command("question_mark,f1", "?", "help", "Show the keys", "keys"),
        Command("q", "q", "app.quit", "Quit", "quit"),
    ],
}

# Keys and gestures that are no command of the palette.
GESTURES = {
    "Atlas": [("1 to 9", "Jump to that finding"), ("arrows", "Pan; or drag"), ("wheel", "Zoom at the mouse")],
    "Dashboard": [("enter", "Open what is chosen"), ("ctrl+p", "Command palette")],
}


def footer() -> Text:
    named = [command for commands in COMMANDS.values() for command in commands if command.footer]
    return Text("  ").join(Text.assemble((command.shown, f"bold {CALM}"), " ", command.footer) for command in named)

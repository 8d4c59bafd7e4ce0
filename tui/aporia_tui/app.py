"""The application: its screens, its palette, and the end of its worker."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from aporia.bench.corpus import bundled_corpus
from aporia.ide.jobs import warm_up
from aporia.workers.background import Worker
from aporia_tui.bench import BenchScreen, read_bench
from aporia_tui.commands import COMMANDS
from aporia_tui.dashboard import Dashboard
from aporia_tui.entries import find_entries
from aporia_tui.workspace import Workspace


def open_app(path: Path | None, interpreter: str | None = None) -> "AporiaApp":
    """Raises `ModelError`, `ArchiveDamaged` or `BenchError` if the path cannot be opened."""
    is_results = path is not None and path.suffix.lower() == ".json"
    bench = read_bench(path) if path and is_results else None
    entries = find_entries(bundled_corpus() if path is None or is_results else path)
    return AporiaApp(Workspace(entries, Worker(warm_up), interpreter), bench)


class AporiaApp(App[None]):
    TITLE = "Aporia"
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "quit", "quit"), Binding("ctrl+c", "quit", show=False)]

    def __init__(self, workspace: Workspace, bench: BenchScreen | None = None) -> None:
        super().__init__()
        self.workspace = workspace
        self._bench = bench

    def get_default_screen(self) -> Screen[None]:
        return Dashboard(self.workspace)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if isinstance(screen, Dashboard):
            for group, commands in COMMANDS.items():
                for command in commands:
                    run = partial(screen.run_action, command.action)
                    yield SystemCommand(command.title, f"{group}, key {command.shown}", run)
        yield SystemCommand("Change the theme", "Light, dark and others", self.action_change_theme)

    def on_mount(self) -> None:
        if self._bench:
            self.push_screen(self._bench)

    def on_unmount(self) -> None:
        self.workspace.close()

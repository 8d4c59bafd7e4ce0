"""The bench screen: the results of `aporia bench run`, as a ladder of budgets by entry and strategy."""

from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import DataTable, Footer, Static

from aporia.bench.results import Results, Row, Summary, group_by, summarise
from aporia.bench.stored import read_json
from aporia.findings.number_text import percent
from aporia.render.diagnostics import printable
from aporia.render.text import ALARM, CALM

_RUNGS = {
    "localised": ("●", CALM),
    "by some seeds": ("◐", CALM),
    "only detected": ("○", ""),
    "missed": ("·", "dim"),
    "clean control": ("✓", CALM),
    "false alarm or proof": ("!", f"bold {ALARM}"),
}


class BenchScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,b", "app.pop_screen", "back")]

    def __init__(self, results: Results, name: str) -> None:
        super().__init__(name=name)
        self._results = results
        self._entries = group_by("entry", results.campaigns)

    def compose(self) -> ComposeResult:
        plan = self._results.plan
        budgets, seeds = (", ".join(map(str, numbers)) for numbers in (sorted(plan.budgets), plan.seeds))
        keys = [Text.assemble(look, " ", name) for name, look in _RUNGS.items()]
        lines = [
            Text.assemble(("Bench ", "bold"), printable(self.name or ""), no_wrap=True, overflow="ellipsis"),
            *(_totals(strategy, summary) for strategy, summary in self._results.summaries.items()),
            Text(f"A mark for each budget ({budgets}) over seeds {seeds}; then the overlap.", "dim"),
            Text("  ").join(keys[:4]),
            Text("  ").join(keys[4:]),
        ]
        yield Static(Text("\n").join(lines), id="totals")
        yield DataTable(cursor_type="row", cursor_foreground_priority="renderable")
        yield Footer(show_command_palette=False)

    def on_mount(self) -> None:
        table, strategies = self.query_one(DataTable), self._results.summaries
        table.add_columns("entry", *(Text(printable(strategy)) for strategy in strategies))
        for entry, rows in self._entries.items():
            by_strategy = group_by("strategy", rows)
            table.add_row(Text(printable(entry)), *(self._ladder(by_strategy.get(name, [])) for name in strategies))
        table.focus()

    def _ladder(self, rows: list[Row]) -> Text:
        if not rows:
            return Text()
        rungs = [[row for row in rows if row.budget == budget] for budget in sorted(self._results.plan.budgets)]
        overlap = summarise(rows).overlap
        marks = [_RUNGS[_outcome(summarise(rung))] if rung else " " for rung in rungs]
        return Text.assemble(*marks, "" if overlap is None else f" {overlap:4.0%}")


def read_bench(path: Path) -> BenchScreen:
    """Raises `BenchError`."""
    return BenchScreen(read_json(path, Results), path.name)


def newest_results() -> str:
    """Among those that `aporia bench run` wrote to its default folder. Empty if there is none."""
    return str(max(Path("bench-results").glob("*.json"), key=lambda path: path.lstat().st_mtime, default=""))


def _outcome(summary: Summary) -> str:
    if summary.false_proofs or summary.controls_clean < summary.controls:
        return "false alarm or proof"
    if summary.controls:
        return "clean control"
    if summary.localised:
        return "localised" if summary.localised == summary.sweeps else "by some seeds"
    return "only detected" if summary.detected else "missed"


def _totals(strategy: str, summary: Summary) -> Text:
    parts = [f"{summary.localised} of {summary.sweeps} sweeps localised"] if summary.sweeps else []
    if summary.controls:
        parts.append(f"{summary.controls_clean} of {summary.controls} controls clean")
    if summary.false_trust:
        parts.append(f"{percent(summary.false_trust)} of faulty volume trusted")
    return Text.assemble((printable(strategy).ljust(11), "bold"), ", ".join(parts))

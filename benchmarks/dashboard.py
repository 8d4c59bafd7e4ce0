"""How quickly the dashboard answers, at 160x50: from a key to the finished frame that shows its effect.

    python benchmarks/dashboard.py

The frame is made into terminal escapes as usual; only writing them to a terminal is left out.
"""

import asyncio
import inspect
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, product
from pathlib import Path

from rich.console import RenderableType
from textual import events
from textual.screen import Screen

from aporia.analysis.report import LabelledCell, Report
from aporia.garbage import collect_rarely
from aporia.ide.jobs import warm_up
from aporia.workers.background import Worker
from aporia_tui.app import AporiaApp
from aporia_tui.entries import find_entries
from aporia_tui.workspace import Workspace

Times = tuple[float, float]  # milliseconds on the clock, and of this process's own work

TARGET_MS = 100
SAMPLES = 120
# A brisk typist's pause between keys.
PAUSE_SECONDS = 0.08
KEYS = ("plus", "x", "y", "minus", "w", "w")
MODEL = """model orbit {
  input x in [0, 40]
  input y in [0, 50]
  input z in [0, 10]
  let root = sqrt(900 - x * x - y * y / 2 + 9 * z * sin(x))
  require root < 29
}
"""


class TimedApp(AporiaApp):
    CSS_PATH = Path(inspect.getfile(AporiaApp)).with_name("app.tcss")
    waits_for_view = True  # else for a new report

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.on_frame: Callable[[], None] = lambda: None

    def _display(self, screen: Screen[object], renderable: RenderableType | None) -> None:
        if renderable is not None:
            renderable.render_segments(self.console)  # type: ignore[union-attr]
            self.on_frame()

    async def time_to_frame(self, act: Callable[[], object]) -> Times:
        atlas, drawn = self.screen.query_one("#atlas"), asyncio.Event()
        before = atlas.view, atlas.projection

        def on_frame() -> None:
            # A campaign draws frames of its own, which do not count.
            changed = atlas.view is not before[0] if self.waits_for_view else atlas.projection is not before[1]
            if changed and atlas._lines is not None:
                drawn.set()

        self.on_frame, start = on_frame, (time.perf_counter(), time.process_time())
        act()
        await drawn.wait()
        return 1000 * (time.perf_counter() - start[0]), 1000 * (time.process_time() - start[1])

    async def time_keys(self) -> list[Times]:
        times = []
        for _, key in zip(range(SAMPLES), cycle(KEYS), strict=False):
            await asyncio.sleep(PAUSE_SECONDS)
            times.append(await self.time_to_frame(lambda key=key: self.post_message(events.Key(key, None))))
        return times


def with_many_cells(report: Report, turn: int) -> Report:
    """Each turn changes the map and the findings, so that no pane can keep what it drew."""
    labels = ("TRUSTED", "TRUSTED", "UNKNOWN", "SUSPICIOUS")
    cells = tuple(
        LabelledCell(
            labels[(x * x + y * y + 20 * z + 70 * turn) // 200 % 4],
            x < 20,
            9,
            {"x": (x, x + 1), "y": (y, y + 1), "z": (z, z + 1)},
            "",
        )
        for x, y, z in product(range(40), range(50), range(10))
    )
    findings = tuple(replace(each, blame=f"{each.blame} {turn}") for each in report.findings)
    return replace(report, cells=cells, findings=findings)


def show(name: str, samples: list[Times]) -> None:
    times, own = zip(*samples, strict=True)
    high = statistics.quantiles(times, n=20)[-1]
    print(
        f"{name:<42} median {statistics.median(times):4.0f} ms, 95th percentile {high:4.0f} ms, "
        f"worst {max(times):4.0f} ms; 95th over the target of {TARGET_MS} ms: {high / TARGET_MS:.2f}\n"
        f"{'  of which processor time':<42} median {statistics.median(own):4.0f} ms, "
        f"95th percentile {statistics.quantiles(own, n=20)[-1]:4.0f} ms, worst {max(own):4.0f} ms"
    )


async def main(path: Path) -> None:
    workspace = Workspace(find_entries(path), Worker(warm_up))
    workspace.choose(budget=1_000_000)
    app, entry = TimedApp(workspace), workspace.entries[0]
    collect_rarely()  # as `aporia tui` does
    async with app.run_test(size=(160, 50)):
        while entry.report is None:
            assert not entry.failure, entry.failure
            await asyncio.sleep(0.05)
        times = await app.time_keys()
        assert entry.job, "the campaign ended before the keys did"
        show(f"key during a campaign, to {len(entry.report.cells):,} cells", times)
        workspace.cancel(entry)
        while entry.job:
            await asyncio.sleep(0.05)
        workspace.close()

        last, times, app.waits_for_view = entry.report, [], False
        for turn in range(SAMPLES // 3):
            large = with_many_cells(last, turn)
            await asyncio.sleep(PAUSE_SECONDS)
            entry.report = large
            times.append(await app.time_to_frame(lambda: workspace.on_change(entry)))
        show(f"new report of {len(large.cells):,} cells", times)
        app.waits_for_view = True
        show(f"key on {len(large.cells):,} cells", await app.time_keys())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "orbit.ap")
        model.write_text(MODEL, encoding="utf-8")
        asyncio.run(main(model))

"""Real keys and a real mouse, on fixed reports."""

from dataclasses import replace

import pytest

from aporia.workers.background import JobError
from aporia_tui.atlas import AtlasPane
from tests.render import reports
from tests.render.reports import ROOT, SPRING
from tests.tui.helpers import SMALL, ScriptedWorker, dashboard, save, screen_text, see


@pytest.fixture
def worker():
    return ScriptedWorker(reports.root(), reports.spring())


@pytest.fixture
def root(tmp_path):
    save(tmp_path, root=ROOT)
    return tmp_path / "root.ap"


@pytest.fixture
def spring(tmp_path):
    save(tmp_path, spring=SPRING)
    return tmp_path / "spring.ap"


async def test_a_folder_lists_its_models_and_runs_them_on_request(tmp_path, worker):
    save(tmp_path, root=ROOT, spring=SPRING, typo="model typo {\n let y = sqr(2)\n}")
    async with dashboard(tmp_path, worker, SMALL) as pilot:
        await see(pilot, "root.ap    not run", "typo.ap    error")
        await pilot.press("R")
        await see(pilot, "root.ap    1 finding", "spring.ap  2 findings")
        await pilot.press("down", "enter")
        await see(pilot, "worst case over steps, mass")
        assert len(worker.jobs) == 2


async def test_the_atlas_fills_in_and_a_cancel_keeps_what_was_found(root):
    worker = ScriptedWorker()
    async with dashboard(root, worker, SMALL) as pilot:
        await see(pilot, "waiting")
        worker.jobs[0].advance(160, 640, reports.root())
        await see(pilot, "running 25%", "44.4% suspicious")
        await pilot.press("c")
        await see(pilot, "incomplete: cancelled", "44.4% suspicious")


async def test_seed_strategy_and_budget_reach_the_campaign(root, worker):
    async with dashboard(root, worker, SMALL) as pilot:
        await see(pilot, "1 finding")
        await pilot.press("e")
        assert worker.jobs[-1].work.choices.settings.budget == 1280
        await pilot.press("s", "x", "enter")
        await see(pilot, "the seed must be a whole number")
        await pilot.press("backspace", "7", "enter", "t", "B", "0", "enter")
        await see(pilot, "the budget must be a whole number from 1")
        await pilot.press("backspace", "9", "9", "enter")
        await see(pilot, "stratified, seed 7, budget 99")
        settings = worker.jobs[-1].work.choices.settings
        assert (settings.strategy, settings.seed, settings.budget) == ("stratified", 7, 99)


async def test_an_extension_keeps_the_old_map_until_it_has_caught_up(root, worker):
    async with dashboard(root, worker, SMALL) as pilot:
        await see(pilot, "1 finding")
        worker.reports.clear()
        await pilot.press("e")
        early = replace(reports.root(), findings=(), cost=replace(reports.root().cost, by_family={"coverage": 128}))
        worker.jobs[-1].advance(128, 1280, early)
        assert "root keeps 0 of 16 digits" in await see(pilot, "running 10%")


async def test_a_failed_campaign_says_why(root):
    worker = ScriptedWorker()
    async with dashboard(root, worker, SMALL) as pilot:
        await see(pilot, "waiting")
        worker.jobs[0].outcome.set_exception(JobError("the worker process ended with status -9"))
        await see(pilot, "failed", "the worker process ended with status -9")


async def test_a_save_shows_errors_in_place_and_a_mended_model_runs_again(root, worker):
    async with dashboard(root, worker, SMALL) as pilot:
        await see(pilot, "1 finding")
        save(root.parent, root=ROOT.replace("sqrt", "sqr"))
        assert "suspicious" not in await see(pilot, "let disc = sqr(b", "did you mean")
        save(root.parent, root=ROOT.replace("4e-3", "5e-3"))
        await see(pilot, "out of date: root.ap has changed", "waiting")
        assert "5e-3" in worker.jobs[-1].work.sources.text
        root.unlink()
        await see(pilot, "error[unreadable]")


async def test_one_key_reaches_a_needle(spring, worker):
    async with dashboard(spring, worker, SMALL) as pilot:
        await see(pilot, "2 findings")
        await pilot.press("2")
        await see(pilot, "dt [s]  0.0199999 to 0.0200002, zoomed")
        await pilot.press("n")
        await see(pilot, "dt [s]  0 to 0.1")
        await pilot.press("p", "tab")
        await see(pilot, "divides by 0", "called here")


async def test_zoom_pan_axes_and_slices_by_key(spring, worker):
    async with dashboard(spring, worker, SMALL) as pilot:
        await see(pilot, "2 findings")
        for keys, expected in [
            (["+"], "dt [s]  0.045 to 0.095, zoomed"),
            (["down", "down"], "dt [s]  0.02 to 0.07, zoomed"),
            (["0"], "dt [s]  0 to 0.1"),
            (["w"], "slice at steps = 120, mass = 1 kg"),
            (["z", "]"], "slice at steps = 120, mass = 2 kg"),
            (["x"], "slice at k = 800 N/m, mass = 2 kg"),
            (["w", "y"], "worst case over k, dt"),
        ]:
            await pilot.press(*keys)
            await see(pilot, expected)


async def test_the_mouse_inspects_picks_zooms_and_drags(spring, worker):
    from textual import events

    async with dashboard(spring, worker) as pilot:
        lines = (await see(pilot, "2 findings", "░2░")).splitlines()
        row = next(index for index, line in enumerate(lines) if "░2░" in line)
        needle = (lines[row].index("░2░"), row)
        await pilot.hover(offset=needle)
        await see(pilot, "SUSPICIOUS: 3 of 12 samples failed", "dt 0.02 to 0.0200001")
        await pilot.click(offset=needle)
        await see(pilot, "error[non-finite]")
        atlas = pilot.app.screen.query_one(AtlasPane)
        await pilot._post_mouse_events([events.MouseScrollUp], offset=needle)
        lo, hi = atlas.view.windows["dt"]
        assert hi - lo == pytest.approx(0.1 / 1.5) and lo < 0.02 < hi
        await pilot.mouse_down(offset=(needle[0], row - 5))
        await pilot.hover(offset=needle)
        await pilot.mouse_up(offset=needle)
        assert atlas.view.windows["dt"][0] > lo


async def test_the_palette_runs_a_command(root, worker):
    async with dashboard(root, worker, SMALL) as pilot:
        await see(pilot, "1 finding")
        await pilot.press("ctrl+p", *"strat")
        await see(pilot, "Change the strategy")
        await pilot.press("enter")
        await see(pilot, "stratified, seed 1")


async def test_another_path_can_be_opened(root, worker, monkeypatch):
    monkeypatch.chdir(root.parent)
    save(root.parent, s=SPRING)
    async with dashboard(root, worker) as pilot:
        await pilot.press("o", "s", "enter")
        await see(pilot, "s: no such file or folder")
        await pilot.press(*".ap", "enter")
        await see(pilot, "a mass on a spring", "Press r to run")


async def test_hostile_text_stays_text(tmp_path):
    source = ROOT.replace("the small root of a quadratic", "[bold]loud[/bold] [/] </script>")
    (tmp_path / "[red]a.ap").write_text(source, encoding="utf-8")
    save(tmp_path, z=ROOT)
    worker = ScriptedWorker()
    worker.reports[source] = reports.hostile()
    async with dashboard(tmp_path, worker, (240, 60)) as pilot:
        await see(pilot, "[red]a.ap  not run  [bold]loud[/bold] [/] </script>")
        await pilot.press("r")
        await see(pilot, "suspicious")
        await pilot.hover("#atlas", offset=(20, 2))
        assert "TRUSTED: </script>" in screen_text(pilot.app)
        assert screen_text(pilot.app).count("[bold]loud[/bold]") >= 8
        assert screen_text(pilot.app).replace("\n", "").isprintable()


async def test_no_key_breaks_a_tiny_terminal_or_an_empty_model(tmp_path, worker):
    empty = "model empty {\n let y = 1 / 0\n}"
    save(tmp_path, a=empty, spring=SPRING)
    worker.reports[empty] = replace(reports.no_inputs(), source=empty)
    async with dashboard(tmp_path, worker, (20, 6)) as pilot:
        while not all(entry.loaded for entry in pilot.app.workspace.entries):
            await pilot.pause(0.02)
        await pilot.press("enter", *"n+xw]9", *["tab"] * 4, "down", "enter", *"n+xw]", "tab", "tab")
        assert [entry.report.model for entry in pilot.app.workspace.entries] == ["model", "spring"]

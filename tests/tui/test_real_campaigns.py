"""The dashboard with the real worker, outside code, archives and bench results."""

import asyncio
import shlex
import sys

import psutil
import pytest
from typer.testing import CliRunner

from aporia.cli.main import build_app
from aporia.ide.jobs import warm_up
from aporia.workers.background import Worker
from aporia_tui.entries import find_entries
from tests.render.reports import ROOT
from tests.tui.helpers import SMALL, ScriptedWorker, dashboard, save, see

SQUARE_ROOT = "model root {\n input x in [-1, 1]\n let y = sqrt(x)\n}\n"
OUTSIDE = "model outside {\n input x in [0, 1]\n output y\n require y < 0.5\n}\n"


def aporia(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)))


async def answer(pilot, text):
    pilot.app.screen.query_one("Input").value = text
    await pilot.press("enter")


async def test_a_real_campaign_then_outside_code_and_no_process_left(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path, a=SQUARE_ROOT, b=OUTSIDE)
    (tmp_path / "aporia.toml").write_text("budget = 200\nseed = 4\n")
    (tmp_path / "code.py").write_text("def same(x):\n    return x\n")
    (tmp_path / "stuck.py").write_text("import pathlib, time\npathlib.Path('started').touch()\ntime.sleep(600)\n")
    worker = Worker(warm_up)
    async with dashboard(tmp_path, worker) as pilot:
        await pilot.press("enter")
        await see(pilot, "1 finding", "error[non-finite]", "seed 4, budget 200")
        await pilot.press("shift+tab", "down")
        await see(pilot, "Outside code supplies")
        await pilot.press("r")
        await answer(pilot, "--python code.py:same")
        await see(pilot, "error[rule-violated]", "rerun: from code import same")
        await pilot.press("r")
        await answer(pilot, shlex.join([sys.executable, "stuck.py"]))
        while not (tmp_path / "started").exists():
            await asyncio.sleep(0.02)
        family = [psutil.Process(worker.pid), *psutil.Process(worker.pid).children(recursive=True)]
        assert len(family) >= 2
        await pilot.press("q")
    _, alive = psutil.wait_procs(family, timeout=1)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


async def test_outside_code_starts_only_when_it_is_typed_or_confirmed(tmp_path):
    save(tmp_path, b=OUTSIDE)
    worker = ScriptedWorker()
    async with dashboard(tmp_path, worker, SMALL) as pilot:
        await see(pilot, "Outside code supplies")
        await pilot.press("R", "t", "r", "enter")
        await see(pilot, "is not a command")
        assert not worker.jobs
        await answer(pilot, "./simulate")
        save(tmp_path, b=OUTSIDE.replace("0.5", "0.75"))
        await see(pilot, "y < 0.75")
        await pilot.press("R", "t", "e")
        await see(pilot, "./simulate")
        await pilot.press("escape")
        assert len(worker.jobs) == 1
        await pilot.press("r", "enter")
        assert [job.work.choices.outside.command for job in worker.jobs] == ["./simulate"] * 2


async def test_a_bad_project_file_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path, root=ROOT)
    (tmp_path / "aporia.toml").write_text("budgte = 5\n")
    async with dashboard(tmp_path, ScriptedWorker()) as pilot:
        await see(pilot, "aporia.toml", "did you mean budget?")


async def test_archives_open_without_running_and_damage_is_told(tmp_path):
    save(tmp_path, root=SQUARE_ROOT)
    for name in ("a", "b"):
        aporia("run", tmp_path / "root.ap", "--budget", 100, "--archive", tmp_path / "runs" / name)
    (tmp_path / "runs" / "b" / "report.json").write_text("{}")
    worker = ScriptedWorker()
    async with dashboard(tmp_path / "runs", worker) as pilot:
        await see(pilot, "a stored run", "error[non-finite]")
        await pilot.press("r", "e", "t", "R", "down")
        await see(pilot, "failed", "report.json")
        assert not worker.jobs
    assert aporia("tui", tmp_path / "runs" / "b").exit_code == 5


@pytest.mark.parametrize(
    ("name", "status", "cause"),
    [("missing", 3, "no such file"), ("bad.json", 2, "bad.json"), ("root.ap", 2, "needs a terminal")],
)
def test_what_cannot_be_opened_gets_one_line(tmp_path, name, status, cause):
    save(tmp_path, root=ROOT)
    (tmp_path / "bad.json").write_text("[1")
    result = aporia("tui", tmp_path / name)
    assert (result.exit_code, result.stderr.count("\n")) == (status, 1)
    assert cause in result.stderr


def test_a_folder_lists_its_models_and_not_their_libraries(tmp_path):
    save(tmp_path, root=SQUARE_ROOT, air="let g = 9.81\n")
    assert [entry.name for entry in find_entries(tmp_path)] == ["root.ap"]

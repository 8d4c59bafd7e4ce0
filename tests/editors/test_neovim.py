import subprocess
from pathlib import Path

import pytest

import aporia
from tests.editors.helpers import ROOT, WHEEL, environment, tool

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]


def test_from_a_typing_error_to_a_verified_repair(tmp_path):
    model, init = tmp_path / "wheel.ap", tmp_path / "init.lua"
    model.write_text(WHEEL)
    init.write_text(f"vim.opt.runtimepath:append([[{ROOT / 'editors' / 'neovim'}]])")
    script = Path(__file__).with_name("neovim.lua")
    env = environment() | {"XDG_STATE_HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    command = [tool("nvim"), "--headless", "-n", "-u", init, "-l", script, model]
    ended = subprocess.run(command, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert ended.returncode == 0, ended.stderr
    assert "input slope : deg in [0, 30" in model.read_text()
    assert aporia.run(model, budget=640).verdict == "clean"

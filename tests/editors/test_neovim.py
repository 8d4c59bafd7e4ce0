import os
import subprocess
from pathlib import Path

import pytest

import aporia
from tests.editors.helpers import DECAY, DECAY_IN_C, LOSS, ROOT, TRAVEL, WHEEL, environment, tool

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]


def follow(script, file):
    init = file.with_name("init.lua")
    init.write_text(f"vim.opt.runtimepath:append([[{ROOT / 'editors' / 'neovim'}]])")
    env = environment() | {"XDG_STATE_HOME": str(file.parent), "XDG_CONFIG_HOME": str(file.parent)}
    command = [tool("nvim"), "--headless", "-n", "-u", init, "-l", Path(__file__).with_name("neovim") / script, file]
    ended = subprocess.run(command, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert ended.returncode == 0, ended.stderr


def test_from_a_typing_error_to_a_verified_repair(tmp_path):
    model = tmp_path / "wheel.ap"
    model.write_text(WHEEL)
    follow("model.lua", model)
    assert "input slope : deg in [0, 30" in model.read_text()
    assert aporia.run(model, budget=640).verdict == "clean"


def test_from_a_python_contract_to_an_applied_repair(tmp_path):
    source = tmp_path / "decay.py"
    source.write_text(DECAY)
    follow("python.lua", source)
    assert source.read_text() == DECAY.replace("1 - math.exp(-t)", "-math.expm1(-t)")


def test_units_in_python_are_hinted_underlined_and_converted(tmp_path):
    source = tmp_path / "travel.py"
    source.write_text(TRAVEL)
    follow("units.lua", source)
    assert source.read_text() == TRAVEL.replace("return start", "return start + speed / 3.6 * t")


def test_a_c_function_is_run_and_repaired(tmp_path):
    source = tmp_path / "decay.c"
    source.write_text(DECAY_IN_C)
    follow("c.lua", source)
    assert source.read_text() == DECAY_IN_C.replace("1 - exp(-x)", "-expm1(-x)")


@pytest.mark.skipif("APORIA_LIBRARIES_PYTHON" not in os.environ, reason="needs a Python with PyTorch")
def test_a_pytorch_loss_with_no_contract_is_checked_and_given_one(tmp_path):
    source = tmp_path / "loss.py"
    source.write_text(LOSS.replace("# aporia: input error[2] in [-1, 1]\n", ""))
    follow("torch.lua", source)
    assert source.read_text() == LOSS

"""The real editors that `.ci/install-editors` provides."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import psutil

ROOT = Path(__file__).parents[2]
TOOLS = Path(os.environ.get("APORIA_TOOLS") or Path.home() / ".cache" / "aporia-tools")
APORIA = Path(sys.executable).with_name("aporia")
# Far longer than anything takes, as tests share their cores.
PATIENCE = 120

# Nothing in the way, and nothing that calls out.
QUIET = {
    "workbench.startupEditor": "none",
    "workbench.enableExperiments": False,
    "chat.disableAIFeatures": True,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "files.autoSave": "off",
    "telemetry.telemetryLevel": "off",
    "json.schemaDownload.enable": False,
    "npm.fetchOnlinePackageInfo": False,
    "extensions.autoCheckUpdates": False,
}

WHEEL = """\
model wheel "a cart that brakes on a slope" {
  input v : m/s in [1, 30]
  input slope : deg in [0, 45]
  let g = 9.81 [m/s^2]
  let a = slope to rad
  let braking = g * (0.6 * cos(a) - sin(a))
  let time = v / 5 [m/s^2]

  require braking > 0 "the cart slows down"
  require time < 10
}
"""
TWO_RULES = WHEEL.replace("time < 10", "time < 5")

DECAY = """\
import math


# aporia: input t in [1e-18, 1] log
def decayed(t):
    return 1 - math.exp(-t)
"""

DECAY_IN_C = """\
#include <math.h>

// aporia: input x in [1e-18, 1] log
double decayed(double x) {
    return 1 - exp(-x);
}
"""

LOSS = """\
import torch


# aporia: input error[2] in [-1, 1]
def loss(error: torch.Tensor) -> torch.Tensor:
    size = torch.sqrt(error)
    return torch.where(error > 0.25, size, 2 * error).sum()
"""

# No contract: the annotations are all that it says.
TRAVEL = """\
from typing import Annotated


def travel(start: Annotated[float, "m"], speed: Annotated[float, "km/h"], t: Annotated[float, "s"]):
    area = start * start
    return start, area
"""


def tool(name):
    found = shutil.which(name, path=os.pathsep.join([str(TOOLS / name / "bin"), os.environ["PATH"]]))
    assert found, f"{name} is missing: run .ci/install-editors"
    return found


def environment(*folders):
    """With this Python's `aporia` on PATH."""
    path = [*map(str, folders), str(Path(sys.executable).parent), os.environ["PATH"]]
    return os.environ | {"PATH": os.pathsep.join(path)}


@contextmanager
def vscode(home, model, settings=None, size=(1280, 720)):
    """A browser page on VS Code, with the extension installed and `model` open."""
    # VS Code takes PATH from a login shell, so the server is offered where a project would have it.
    (model.parent / ".venv" / "bin").mkdir(parents=True)
    (model.parent / ".venv" / "bin" / "aporia").symlink_to(APORIA)
    with code_server(home, settings, size) as window, window(model, folder=model.parent) as page:
        yield page


@contextmanager
def code_server(home, settings=None, size=(1280, 720)):
    """Gives a way to open windows: `window(file, folder=PATH)`, or with `workspace=PATH`, or with neither."""
    from playwright.sync_api import expect, sync_playwright

    package = ROOT / "editors" / "vscode" / "aporia.vsix"
    assert package.exists(), "the extension is not built: run .ci/install-editors"
    (home / "User").mkdir(parents=True, exist_ok=True)
    (home / "User" / "settings.json").write_text(json.dumps(QUIET))
    # code-server is a remote host, whose settings such as `aporia.serverPath` count only in the machine's file.
    (home / "Machine").mkdir()
    (home / "Machine" / "settings.json").write_text(json.dumps(QUIET | (settings or {})))
    program = tool("code-server")
    command = [program, "--user-data-dir", home, "--extensions-dir", home / "extensions", "--config", home / "config"]
    env = environment(Path(program).parent) | {"EXTENSIONS_GALLERY": "{}"}
    subprocess.run([*command, "--install-extension", package], env=env, check=True, capture_output=True)
    command += ["--bind-addr", "127.0.0.1:0", "--auth", "none"]
    command += ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"]
    log = home / "log"
    with log.open("w") as output:
        server = psutil.Popen(command, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE
        while not (address := re.search(r"listening on http://(127\.0\.0\.1:\d+)", log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        with sync_playwright() as playwright:
            expect.set_options(timeout=PATIENCE * 1000)
            with closing(playwright.chromium.launch(executable_path=tool("chromium"))) as browser:
                yield partial(_window, browser, address[1], home, size)
    finally:
        for process in [*server.children(recursive=True), server] if server.poll() is None else []:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


@contextmanager
def _window(browser, address, home, size, file, **opened):
    page = browser.new_page(viewport={"width": size[0], "height": size[1]}, device_scale_factor=1.5)
    page.set_default_timeout(PATIENCE * 1000)
    payload = f'[["openFile","vscode-remote://{address}{file.as_posix()}"]]'
    page.goto(f"http://{address}/?{urlencode((opened or {'ew': 'true'}) | {'payload': payload})}")
    try:
        yield page
    finally:
        page.screenshot(path=home / "last.png")
        page.close()

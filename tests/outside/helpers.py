"""Runs the command, and small outside programs for it."""

import json
import shlex
import sys
import textwrap
import time
from pathlib import Path

import psutil
from typer.testing import CliRunner

from aporia.cli.main import build_app

ROOT = Path(__file__).parents[2]
APORIA = [sys.executable, "-c", "from aporia.cli.main import main; main()"]

CLEAN = "model calm {\n  input x in [1, 2]\n  let y = x + 1\n  require y > 0\n}\n"
FAILING = "model root {\n  input x in [-1, 1]\n  let y = sqrt(x)\n}\n"
UNUSABLE = "model half {\n  input x in [0, 1]\n  let y = x +\n"
OUTSIDE = "model probe {\n  input x in [0, 1]\n  output y\n  require y < 0.75\n}\n"

_PRELUDE = """\
import json, os, subprocess, sys, time
def say(text): print(text, flush=True)
def answer(*values): say(json.dumps({"y": values}))
def note(pid): open(__file__ + ".pids", "a").write(f"{pid}\\n")
def requests(): return enumerate(json.loads(line)["x"] for line in sys.stdin)
note(os.getpid())
"""


def aporia(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)


def strict_json(line):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(line, parse_constant=refuse)


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def program(folder, body):
    """The command of a program with this body. It notes its process id, which `noted` reads back."""
    script = write(folder, "program.py", _PRELUDE + textwrap.dedent(body))
    return shlex.join([sys.executable, "-S", str(script)])


def noted(folder):
    file = folder / "program.py.pids"
    return list(map(int, file.read_text().split())) if file.exists() else []


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def assert_all_end(pids):
    assert pids
    wait_until(lambda: not any(map(is_running, pids)), 5)

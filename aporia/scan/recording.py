"""Runs the command of `--calls`, with each Python process that it starts recording calls."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from aporia.analysis.outside.code import Program
from aporia.errors import SettingsError
from aporia.frontends.python.guest import recording


def record_calls(command: str, interpreter: str, files: Iterable[str], folder: Path) -> int:
    """Into `folder`. Gives the command's exit status; what it prints goes to standard error. Raises `SettingsError`."""
    shutil.copy(recording.__file__, folder / "sitecustomize.py")
    (folder / "files.txt").write_text("\n".join(map(os.path.realpath, files)), encoding="utf-8")
    # `python` and `pytest` are then those of the interpreter that is to read the recording.
    firsts = {"PYTHONPATH": str(folder), "PATH": str(Path(interpreter).parent)}
    paths = {name: os.pathsep.join(filter(None, [first, os.environ.get(name)])) for name, first in firsts.items()}
    try:
        return subprocess.call(Program(command).arguments, env=os.environ | paths, stdout=sys.__stderr__)
    except OSError as error:
        raise SettingsError(f"the command of --calls could not be started: {error.strerror}: {command}") from None

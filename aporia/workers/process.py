"""One worker process, as its parent sees it. `local` keeps a pool of them, and `background` one for an editor."""

import base64
import math
import os
import pickle
import sys
from collections.abc import Callable
from typing import Any

from aporia.outside.answers import ProgramFailed
from aporia.outside.child import Child
from aporia.workers.children import as_line

# It imports what this process can. PYTHONPATH would do that too, but would reach the user's own programs.
_START = "import sys; sys.path[:] = sys.argv[1:]; from aporia.workers.children import serve; serve()"
_UNLIMITED = sys.maxsize - 1


class WorkerDied(Exception):
    """The message says how, with no subject: "exited with status 7"."""


class WorkerProcess(Child):
    """Each line is a pickle. Raises `ProgramFailed` if it cannot be started."""

    def __init__(self, is_quiet: bool = False) -> None:
        """If it `is_quiet`, what it prints does not reach the terminal, where it would tear a dashboard's screen."""
        command = [sys.executable, "-P", "-c", _START, *map(os.path.realpath, sys.path)]
        super().__init__(command, None, line_limit=_UNLIMITED, log_limit=0 if is_quiet else _UNLIMITED)

    def submit(self, work: bytes | None) -> None:
        """A pickled function of no arguments, or None to cancel the last one."""
        self.send(as_line(work or b""))

    def result(self, on_progress: Callable[[Any], object] = lambda _: None) -> Any:
        """Waits for what the work returns. Raises what it raised, or `WorkerDied`."""
        while True:
            try:
                line = self.receive(math.inf, lambda: None)
                if not line.endswith(b"\n"):  # it died as it wrote, which the next call reports
                    continue
            except ProgramFailed as death:
                self.kill()
                raise WorkerDied(str(death)) from None
            kind, value = pickle.loads(base64.b64decode(line))
            if kind == "result":
                return value
            if kind == "error":
                raise value
            on_progress(value)

"""One worker process, as its parent sees it. `local` keeps a pool of them, and `background` one for an editor."""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from aporia.workers.children import kill_family

# It imports what this process can. PYTHONPATH would do that too, but would reach the user's own programs.
_START = "import sys; sys.path[:] = sys.argv[1:]; from aporia.workers.children import serve; serve()"
_LAST_WORDS_BYTES = 300


class WorkerDied(Exception):
    """The message says how, with no subject: "with status 7"."""


class WorkerProcess:
    """It ends with its standard input, so it cannot outlive its parent. Raises `OSError` if it cannot be started."""

    def __init__(self, keep_log: bool = False) -> None:
        """With `keep_log`, what it prints does not reach the terminal, where it would tear a dashboard's screen."""
        self._log = tempfile.TemporaryFile() if keep_log else None  # noqa: SIM115 (`reap` closes it)
        command = [sys.executable, "-P", "-c", _START, *map(os.path.realpath, sys.path)]
        # In a session of its own, it leaves Ctrl-C to this process.
        self._child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, start_new_session=True
        )
        self.pid = self._child.pid

    @property
    def is_alive(self) -> bool:
        return self._child.poll() is None

    def send(self, work: bytes | None) -> None:
        """A pickled function of no arguments, or None to cancel the last one."""
        assert self._child.stdin
        with contextlib.suppress(OSError, ValueError):  # it has died, which `receive` reports
            pickle.dump(work, self._child.stdin)
            self._child.stdin.flush()

    def receive(self, on_progress: Callable[[Any], object] = lambda _: None) -> Any:
        """Waits for what the work returns. Raises what it raised, or `WorkerDied`."""
        assert self._child.stdout
        while True:
            try:
                kind, value = pickle.load(self._child.stdout)
            except (EOFError, pickle.UnpicklingError, OSError, ValueError):
                raise WorkerDied(self.reap()) from None
            if kind == "result":
                return value
            if kind == "error":
                raise value
            on_progress(value)

    def kill(self) -> None:
        if self.is_alive:
            kill_family(self.pid)
            self._child.wait()

    def reap(self) -> str:
        """Says how it ended."""
        with contextlib.suppress(OSError), self._child:
            pass
        last_words = []
        if self._log and not self._log.closed:
            with self._log as log:
                log.seek(max(0, log.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES))
                last_words = log.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"with status {self._child.wait()}", *last_words])

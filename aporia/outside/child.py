"""A child process that is spoken to in lines: the user's program or interpreter, or one of Aporia's own workers.

No behaviour of the child can block the caller or fill its memory, and it cannot outlive the caller.
"""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import IO

import psutil

from aporia.outside.answers import Checkpoint, ProgramFailed, shortened

# An answer takes some 25 bytes for each output.
LINE_LIMIT = 1 << 20
# The child's standard error is passed on up to this size, which is more than anyone reads.
LOG_LIMIT = 1 << 20
_POLL_SECONDS = 0.04
# How long a child has to exit once it should, and its last words to arrive once it has.
_EXIT_SECONDS = 1.0
_UNREAD_LINES = 16


class Child:
    """The message of each `ProgramFailed` has no subject: "exited with ..."."""

    def __init__(
        self, command: str | list[str], folder: str | None, line_limit: int = LINE_LIMIT, log_limit: int = LOG_LIMIT
    ) -> None:
        self._log_limit = log_limit
        self._line_limit = line_limit
        pipe = subprocess.PIPE
        try:
            # In a session of its own it does not get the terminal's Ctrl-C, and its descendants can be found.
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, start_new_session=True
            )
        except OSError as error:
            raise ProgramFailed(f"could not be started: {error.strerror}: {error.filename or command}") from None
        self.pid = self._process.pid
        self._undertaker = _undertaker(self.pid)
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._lines: queue.Queue[bytes] = queue.Queue(_UNREAD_LINES)  # an empty one marks the end
        self._last_words = ""
        self._is_killed = False
        _start(self._write, self._process.stdin)
        _start(self._read, self._process.stdout)
        self._logger = _start(self._pass_on_log, self._process.stderr)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, line: bytes) -> None:
        self._requests.put(line)

    def receive(self, seconds: float, checkpoint: Checkpoint) -> bytes:
        """Raises `TimeoutError` if no line comes in time."""
        deadline, has_exited = time.monotonic() + seconds, False
        while True:
            checkpoint()
            try:
                line = self._lines.get(timeout=min(_POLL_SECONDS, seconds))
            except queue.Empty:
                # A descendant may hold the pipe open after the child has gone.
                if has_exited:
                    raise ProgramFailed(self._ending()) from None
                has_exited = not self.is_alive
                if time.monotonic() > deadline and not has_exited:
                    raise TimeoutError from None
                continue
            if not line:
                raise ProgramFailed(self._ending())
            if len(line) > self._line_limit:
                raise ProgramFailed(f"flooded its output: a line is longer than {self._line_limit:,} bytes")
            return line

    def unasked(self) -> bytes:
        """A line that is waiting to be read, if there is one."""
        with self._lines.mutex:
            return self._lines.queue[0] if self._lines.queue else b""

    def finish(self) -> list[bytes]:
        """End its input and give it a moment to exit. Returns the first lines that it printed meanwhile."""
        lines: list[bytes] = []
        try:
            descendants = self._descendants()
            self._requests.put(None)
            deadline = time.monotonic() + _EXIT_SECONDS
            with contextlib.suppress(queue.Empty, subprocess.TimeoutExpired):
                while len(lines) < _UNREAD_LINES and (line := self._lines.get(timeout=_until(deadline))):
                    lines.append(line)
                self._process.wait(_until(deadline))
            kill_each(descendants)
        finally:
            self.kill()
        return lines

    def kill(self) -> None:
        """Stop it and all that it started."""
        if self._is_killed:
            return
        self._is_killed = True
        descendants = self._descendants()
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        self._process.kill()
        kill_each(descendants)
        if self._undertaker:
            with self._undertaker:
                self._undertaker.kill()
        self._process.wait()
        self._requests.put(None)
        self._logger.join(_POLL_SECONDS)

    def _descendants(self) -> list[psutil.Process]:
        return descendants_of(self.pid) if self.is_alive else []

    def _ending(self) -> str:
        try:
            status = self._process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            return "closed its standard output"
        self._logger.join(_EXIT_SECONDS)
        how = f"exited with status {status}" if status >= 0 else f"was ended by a signal ({signal.strsignal(-status)})"
        return how + (f", saying: {self._last_words}" if self._last_words else "")

    def _write(self, stream: IO[bytes]) -> None:
        for line in iter(self._requests.get, None):
            stream.write(line)
            stream.flush()

    def _read(self, stream: IO[bytes]) -> None:
        line = b"?"
        while line and not self._is_killed:
            line = stream.readline(self._line_limit + 1)
            while not self._is_killed:
                with contextlib.suppress(queue.Full):
                    self._lines.put(line, timeout=_POLL_SECONDS)
                    break

    def _pass_on_log(self, stream: IO[bytes]) -> None:
        room = self._log_limit
        while line := stream.readline(LINE_LIMIT):
            text = line.decode(errors="replace")
            self._last_words = shortened(text) or self._last_words
            if room > 0:
                room -= len(line)
                cut = "" if room > 0 else "\n(the rest of the outside code's log is not shown)\n"
                with contextlib.suppress(OSError, ValueError):
                    print(text, end=cut, file=sys.stderr, flush=True)


def _undertaker(group: int) -> "subprocess.Popen[bytes] | None":
    """A shell that kills the child's process group if its own pipe closes, as when this process is killed."""
    if sys.platform == "win32":
        return None
    command = ["/bin/sh", "-c", 'read _; kill -s KILL -- "-$0"', str(group)]
    with contextlib.suppress(OSError):
        quiet = subprocess.DEVNULL
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
    return None


def _start(tend: Callable[[IO[bytes]], None], stream: IO[bytes] | None) -> threading.Thread:
    def run() -> None:
        assert stream
        with contextlib.suppress(OSError), stream:  # the child has died, which `receive` reports
            tend(stream)

    thread = threading.Thread(target=run, name="aporia-outside", daemon=True)
    thread.start()
    return thread


def _until(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0)


def descendants_of(pid: int) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def kill_each(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()

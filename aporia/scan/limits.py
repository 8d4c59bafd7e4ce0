"""Keeps one function from holding a scan up."""

import time

import psutil

from aporia.errors import SettingsError
from aporia.execute.executor import Checkpoint
from aporia.frontends.python.hosts import Interpreter
from aporia.records import record

# Processor time does not depend on the load. But a function may also wait, so the clock has a limit too.
_CLOCK_FACTOR = 4
# About how many operations of a model can be probed, compared and proved in a second.
_REGISTERS_A_SECOND = 750
_POLL_SECONDS = 0.1


class OverLimit(BaseException):
    """No `Exception`, which the engine might take for a fault of the function's."""

    def __init__(self, message: str, is_repeatable: bool = True) -> None:
        super().__init__(message)
        self.is_repeatable = is_repeatable


@record
class Limits:
    seconds: float = 20
    megabytes: float = 500

    def __post_init__(self) -> None:
        if not (self.seconds > 0 and self.megabytes > 0):
            raise SettingsError("--time and --memory take positive numbers")

    @property
    def registers(self) -> float:
        """The size of the largest model that is worth starting on."""
        return _REGISTERS_A_SECOND * self.seconds

    def watching(self, host: Interpreter, checkpoint: Checkpoint) -> Checkpoint:
        """A checkpoint that also raises `OverLimit`, for what this thread and the host spend from now on."""
        own = psutil.Process()

        def spent() -> tuple[float, float]:
            seconds, size = host.usage()
            return time.thread_time() + seconds, (own.memory_info().rss + size) / 1e6

        started = polled = time.monotonic()
        seconds_before, megabytes_before = spent()

        def watch() -> None:
            nonlocal polled
            checkpoint()
            if time.monotonic() < polled + _POLL_SECONDS:
                return
            polled, (seconds, megabytes) = time.monotonic(), spent()
            if megabytes - megabytes_before > self.megabytes:
                raise OverLimit(f"it needs more than {self.megabytes:g} MB; --memory allows more")
            is_slow = seconds - seconds_before > self.seconds
            if is_slow or polled - started > _CLOCK_FACTOR * self.seconds:
                raise OverLimit(f"it needs more than {self.seconds:g} s; --time allows more", is_slow)

        return watch

"""Turns Ctrl-C into a cancelled checkpoint, so that a command can hand in what it has."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from aporia.execute.executor import Cancelled

# What a shell reports for a command that a signal ended is this plus the signal's number.
_SIGNAL_STATUS = 128


class Interruption:
    def __init__(self) -> None:
        self.status = 0  # the exit status, once a signal has come

    def checkpoint(self) -> None:
        if self.status:
            raise Cancelled

    def notice(self, number: int, _frame: object) -> None:
        if self.status and number == signal.SIGINT:
            raise KeyboardInterrupt  # a second Ctrl-C does not wait for a report
        self.status = _SIGNAL_STATUS + number


@contextmanager
def interruptible() -> Iterator[Interruption]:
    """A CI runner stops a job with SIGTERM and a closed terminal sends SIGHUP; each would leave children behind."""
    interruption = Interruption()
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    numbers = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    before = {number: signal.signal(number, interruption.notice) for number in numbers}
    try:
        yield interruption
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
